//! What a back end supplies.

use core::fmt::Debug;

use inlay_ir::{Symbol, Type, Value};

use crate::abi::Registers;
use crate::asm::{Asm, Label};
use crate::frame::{Frame, Saved};
use crate::machine::VReg;
use crate::reg::Reg;
use crate::select::{Selector, Test};
use crate::{Environment, Relocate};

/// The registers that the allocator gave one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Operands {
    /// For the result.
    pub dst: Reg,
    /// For each source. One that is absent, or is read from its spill slot, has [`Reg::NONE`].
    pub src: [Reg; 3],
    /// The offset from the stack pointer of the source that is read from its spill slot.
    pub slot: u32,
}

/// Where a move puts its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A register.
    Reg(Reg),
    /// This offset from the stack pointer, which is a multiple of 8.
    Stack(u32),
}

/// Where a move finds its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// In a register of the destination's class, or on the stack.
    Place(Place),
    /// A constant.
    Bits(u64),
    /// The address of a symbol.
    Symbol(Symbol),
    /// The stack pointer plus this offset.
    FrameAddr(u32),
}

/// What a call goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A symbol.
    Direct(Symbol),
    /// The address in [`Registers::callee`].
    Indirect,
}

/// An instruction set. It works on any host.
///
/// Selection turns IR into `Op`s on virtual registers, and encoding turns those into bytes once they
/// have real ones. Every operation that yields an `i32` must leave zeros above it.
pub trait Target: Relocate + Copy + Send + Sync {
    /// A selected operation, without its register operands.
    type Op: Copy + Debug;
    /// Something that a branch can test.
    type Cond: Copy + Debug;

    /// The usual name of the architecture.
    const NAME: &'static str;
    /// Its registers and conventions in [`Environment::HOSTED`]. The pins, the frame pointer and the
    /// `runtime` convention are the same in all.
    const REGISTERS: &'static Registers;
    /// The alignment that the stack has whatever the environment says.
    const LEAST_STACK_ALIGN: u32;
    /// The scratch registers that [`Self::switch`] gets as sources 1 and 2.
    const SWITCH_SCRATCH: [VReg; 2];
    /// The alignment of a function's entry.
    const FUNCTION_ALIGN: u32;
    /// The alignment of the head of a hot loop.
    const LOOP_ALIGN: u32;

    /// Where its code will run.
    fn env(&self) -> &Environment;

    /// The same processor in another environment.
    #[must_use]
    fn with_env(self, env: Environment) -> Self;

    /// Its registers and conventions in that environment.
    fn registers(&self) -> &'static Registers;

    /// Selects a copy of the bits of `src` to `dst`, which has type `ty` and is of the other class.
    fn select_bitcast(s: &mut Selector<'_, Self>, ty: Type, dst: VReg, src: VReg);

    /// Selects instructions for `value`, which is arithmetic, a comparison, a choice, an access to
    /// memory, a fence, or a conversion other than `zext`, `wrap` and `refcast`.
    fn select(&self, s: &mut Selector<'_, Self>, value: Value);

    /// Selects whatever must precede a branch that is taken if `condition` is not zero.
    fn select_test(&self, s: &mut Selector<'_, Self>, condition: Value) -> Test<Self::Cond>;

    /// Encodes an operation.
    fn encode(&self, asm: &mut Asm, op: &Self::Op, operands: Operands);

    /// Copies a value of type `ty` without touching another allocatable register. If `keep_flags` is
    /// set, the condition flags survive too. Moving an `i32` to a register, even its own, clears the
    /// upper half.
    fn copy(&self, asm: &mut Asm, ty: Type, to: Place, from: Source, keep_flags: bool);

    /// Goes to `label` if `cond` gives `when`.
    fn branch(&self, asm: &mut Asm, cond: Self::Cond, operands: Operands, when: bool, label: Label);

    /// Goes to `label`.
    fn jump(&self, asm: &mut Asm, label: Label);

    /// Goes to the case that source 0 indexes, or to `default` if it is past the last.
    fn switch(&self, asm: &mut Asm, operands: Operands, cases: &[Label], default: Label);

    /// Whether [`Self::switch`] reaches its cases by an indirect jump.
    fn uses_jump_tables(&self) -> bool {
        true
    }

    /// The instruction that lets an indirect jump arrive here.
    fn landing_pad(&self, asm: &mut Asm);

    /// The size of the branch that was given to [`Asm::branch`] as `code`, when its label is
    /// `distance` bytes from its start. The size never grows as the distance shrinks.
    fn branch_size(code: u32, distance: i32) -> u8;

    /// Fills `place`, which has one of the sizes that [`Self::branch_size`] gives, with that branch.
    fn write_branch(code: u32, distance: i32, place: &mut [u8]);

    /// Fills `place` with instructions that do nothing.
    fn write_padding(place: &mut [u8]);

    /// The stack that a call and the prologue use for the return address, the frame pointer and
    /// `frame.saved`. [`Frame::locals`] is not known yet.
    fn saved_bytes(frame: &Frame) -> u32;

    /// Visits what the frame of a function that calls keeps of its caller, with each one's offset.
    fn saved_places(frame: &Frame, visit: impl FnMut(Saved, u32));

    /// Builds the frame, probing each page of a large one, and checks the stack limit.
    fn prologue(&self, asm: &mut Asm, frame: &Frame);

    /// Takes down the frame and returns.
    fn ret(&self, asm: &mut Asm, frame: &Frame);

    /// Calls. The callee returns to what is written next.
    fn call(&self, asm: &mut Asm, callee: Callee);

    /// Reserves again the `bytes` that a callee took off the stack.
    fn lower_stack(&self, asm: &mut Asm, bytes: u32);

    /// Goes to `label` unless all 64 bits of `reg` are zero.
    fn branch_unless_zero(&self, asm: &mut Asm, reg: Reg, label: Label);

    /// Loads the stack pointer from this offset, and jumps to the address in [`Registers::callee`].
    fn resume(&self, asm: &mut Asm, stack_pointer: u32);

    /// One instruction that changes nothing but the flags, until its patch makes it go to `label`.
    fn watch(&self, asm: &mut Asm, label: Label);

    /// The new first bytes of a [`watch`](Self::watch) whose label is `distance` from its start.
    fn watch_patch(distance: i32) -> impl AsRef<[u8]>;

    /// Takes down the frame and jumps. The `arg_bytes` at the stack pointer replace the function's
    /// own stack arguments, and end where those ended.
    fn tail_call(&self, asm: &mut Asm, frame: &Frame, callee: Callee, arg_bytes: u32);

    /// One instruction that raises a trap: a call to `handler` if there is one, or else an undefined
    /// instruction.
    fn trap(&self, asm: &mut Asm, handler: Option<Label>);

    /// The code that [`Self::trap`] calls. It aligns the stack, and calls `handler` with the address
    /// of the instruction that came here and the first pinned register.
    fn trap_handler(&self, asm: &mut Asm, handler: Symbol);
}
