//! A caller and a callee in assembly, which set and show every register.

use std::arch::naked_asm;
use std::cell::RefCell;
use std::mem::offset_of;

use super::model::Place;

/// More words than any signature passes on the stack. Those past its arguments must not change.
const STACK_WORDS: usize = 48;

/// The stack pointer and the link register have no meaning here.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
pub struct Registers {
    pub ints: [u64; 32],
    pub floats: [[u64; 2]; 32],
}

/// What a function is entered with, or leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct State {
    pub stack: [u64; STACK_WORDS],
    pub registers: Registers,
}

impl State {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        let [ints, low, high] = [(); 3].map(|()| [(); 32].map(|()| rng.u64(..)));
        let floats = std::array::from_fn(|index| [low[index], high[index]]);
        Self { stack: [(); _].map(|()| rng.u64(..)), registers: Registers { ints, floats } }
    }

    pub fn at(&mut self, place: Place) -> &mut u64 {
        match place {
            Place::Int(number) => &mut self.registers.ints[number],
            Place::Float(number) => &mut self.registers.floats[number][0],
            Place::Stack(index) => &mut self.stack[index],
        }
    }
}

/// What the callee does. It is told whether the stack was aligned to 16 bytes at the call.
pub type Answer = Box<dyn FnMut(&mut State, bool)>;

thread_local! {
    pub static ANSWER: RefCell<Option<Answer>> = const { RefCell::new(None) };
}

extern "C" fn answer(registers: &mut Registers, stack: &mut [u64; STACK_WORDS]) {
    let (mut state, is_aligned) =
        (State { stack: *stack, registers: *registers }, stack.as_ptr().addr().is_multiple_of(16));
    ANSWER.with_borrow_mut(|answer| answer.as_mut().map(|answer| answer(&mut state, is_aligned)));
    (*stack, *registers) = (state.stack, state.registers);
}

/// Moves every register to or from the [`Registers`] at an offset from the stack pointer.
#[cfg(target_arch = "x86_64")]
macro_rules! each_register {
    (save $at:literal) => {
        each_register!($at, "mov [rsp+", "], \\r", "movups [rsp+", "], xmm\\n")
    };
    (load $at:literal) => {
        each_register!($at, "mov \\r, [rsp+", "]", "movups xmm\\n, [rsp+", "]")
    };
    ($at:literal, $a:literal, $b:literal, $c:literal, $d:literal) => {
        concat!(
            ".set .Lplace, 0\n",
            ".irp r, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n",
            ".ifnc \\r,rsp\n",
            $a,
            $at,
            "+.Lplace",
            $b,
            "\n.endif\n.set .Lplace, .Lplace+8\n.endr\n",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n",
            $c,
            $at,
            "+256+16*\\n",
            $d,
            "\n.endr",
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! each_register {
    (save $at:literal) => { each_register!($at, "str") };
    (load $at:literal) => { each_register!($at, "ldr") };
    ($at:literal, $op:literal) => {
        concat!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n",
            ".if \\n < 30\n", $op, " x\\n, [sp, #", $at, "+8*\\n]\n.endif\n",
            $op, " q\\n, [sp, #", $at, "+256+16*\\n]\n.endr",
        )
    };
}

/// A function of any signature, which does what [`ANSWER`] says.
///
/// # Safety
/// At least `STACK_WORDS` words of the stack must lie above the call.
#[unsafe(naked)]
pub unsafe extern "C" fn callee() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "sub rsp, {size}+8",
        each_register!(save "0"),
        "mov rdi, rsp",
        "lea rsi, [rsp+{size}+16]",
        "call {answer}",
        each_register!(load "0"),
        "add rsp, {size}+8",
        "ret",
        size = const size_of::<Registers>(),
        answer = sym answer,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "sub sp, sp, #{size}+16",
        "str x30, [sp, #{size}]",
        each_register!(save "0"),
        "mov x0, sp",
        "add x1, sp, #{size}+16",
        "bl {answer}",
        each_register!(load "0"),
        "ldr x30, [sp, #{size}]",
        "add sp, sp, #{size}+16",
        "ret",
        size = const size_of::<Registers>(),
        answer = sym answer,
    );
}

/// Calls `code` in `state`, and replaces that with the state in which it returns. The frame has a copy
/// of the state, then the caller's own registers, among which are this function's arguments.
///
/// # Safety
/// `code` must be a function that returns, and is safe to call in that state.
#[unsafe(naked)]
pub unsafe extern "C" fn call(state: &mut State, code: usize) {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        "sub rsp, {own}+{size}+8",
        each_register!(save "{own}"),
        "mov rsi, rdi",
        "mov rdi, rsp",
        "mov ecx, {own}",
        "rep movsb",
        each_register!(load "{registers}"),
        "call [rsp+{own}+8*6]",
        each_register!(save "{registers}"),
        "mov rsi, rsp",
        "mov rdi, [rsp+{own}+8*7]",
        "mov ecx, {own}",
        "rep movsb",
        each_register!(load "{own}"),
        "add rsp, {own}+{size}+8",
        "ret",
        own = const size_of::<State>(),
        size = const size_of::<Registers>(),
        registers = const offset_of!(State, registers),
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        "sub sp, sp, #{own}+{size}+16",
        "str x30, [sp, #{own}+{size}]",
        each_register!(save "{own}"),
        "mov x1, x0",
        "mov x0, sp",
        "bl 2f",
        each_register!(load "{registers}"),
        "ldr x30, [sp, #{own}+8]",
        "blr x30",
        each_register!(save "{registers}"),
        "mov x1, sp",
        "ldr x0, [sp, #{own}]",
        "bl 2f",
        each_register!(load "{own}"),
        "ldr x30, [sp, #{own}+{size}]",
        "add sp, sp, #{own}+{size}+16",
        "ret",
        // Copies a state from `x1` to `x0`.
        "2: mov x2, #{own}",
        "3: subs x2, x2, #8",
        "ldr x3, [x1, x2]",
        "str x3, [x0, x2]",
        "b.ne 3b",
        "ret",
        own = const size_of::<State>(),
        size = const size_of::<Registers>(),
        registers = const offset_of!(State, registers),
    );
}
