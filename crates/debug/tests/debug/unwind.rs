//! Stops code at each instruction in turn, and has the system's unwinder find the caller's registers.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;

use inlay_codegen::{Abi, Code, Compiler, Settings, StackLimit};
use inlay_debug::{Compiled, Debugger, Decoded, Disassemble, Named, Unwinder};
use inlay_ir::Symbol;
use inlay_runtime::{Catch, CodeSpace, Host, Image, SystemMemory, signal_pc};

const STUB: Symbol = Symbol(0);
const MAIN: Symbol = Symbol(1);
const HELPER: Symbol = Symbol(100);
const LIMIT: Symbol = Symbol(101);

core::cfg_select! {
    target_arch = "x86_64" => {
        const STOP: &[u8] = &[0x06];
        /// DWARF's numbers for the callee-saved registers. The first gets the stack pointer.
        const KEPT: &[c_int] = &[3, 6, 12, 13, 14, 15];

        /// Gives each other one its own number, calls `function` and stops.
        #[unsafe(naked)]
        unsafe extern "C" fn enter(function: usize) -> ! {
            naked_asm!(
                "push rax; mov rbx, rsp; mov ebp, 6",
                ".irp n, 12,13,14,15; mov r\\n, \\n; .endr",
                "call rdi; ud2",
            )
        }
    }
    _ => {
        const STOP: &[u8] = &0xd420_0000_u32.to_le_bytes();
        const KEPT: &[c_int] = &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79];

        #[unsafe(naked)]
        unsafe extern "C" fn enter(function: usize) -> ! {
            naked_asm!(
                "mov x19, sp",
                ".irp n, 20,21,22,23,24,25,26,27,28,29; mov x\\n, \\n; .endr",
                ".irp n, 8,9,10,11,12,13,14,15; mov x1, 64 + \\n; fmov d\\n, x1; .endr",
                "blr x0; udf 0",
            )
        }
    }
}

type Visit = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visit, argument: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
    fn _Unwind_GetGR(frame: *mut c_void, register: c_int) -> usize;
}

thread_local! {
    static CATCH: Catch = Catch::new();
    /// Once the unwinder reaches `enter`, the first register that it has wrong, if any.
    static FOUND: Cell<Option<Result<(), c_int>>> = const { Cell::new(None) };
}

fn entering() -> Range<usize> {
    let start = enter as *const () as usize;
    start..start + if cfg!(target_arch = "x86_64") { 42 } else { 120 }
}

unsafe extern "C" fn visit(frame: *mut c_void, _: *mut c_void) -> c_int {
    const STOP_WALKING: c_int = 4;
    // SAFETY: the unwinder passes a frame, and these are among the registers that it tracks.
    unsafe {
        if !entering().contains(&_Unwind_GetIP(frame)) {
            return 0;
        }
        let expected = |reg| if reg == KEPT[0] { _Unwind_GetCFA(frame) } else { reg as usize };
        let wrong = KEPT.iter().find(|&&reg| _Unwind_GetGR(frame, reg) != expected(reg));
        FOUND.set(Some(wrong.map_or(Ok(()), |&reg| Err(reg))));
    }
    STOP_WALKING
}

unsafe extern "C" fn stopped(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: only code that `run` has entered raises these signals, and it has nothing to drop.
    unsafe {
        _Unwind_Backtrace(visit, std::ptr::null_mut());
        CATCH.with(|catch| catch.unwind_after_signal(context, signal_pc(context)));
    }
}

/// Runs `MAIN`, and says whether it stopped on its way. Wherever it did, the tables must be right.
fn run(functions: &[Compiled], limit: usize, place: &str) -> bool {
    extern "C" fn helper() {}
    for signal in [libc::SIGILL, libc::SIGTRAP] {
        // SAFETY: zeros are a valid action, and the handler has the signature of `SA_SIGINFO`.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) =
                (stopped as *const () as usize, libc::SA_SIGINFO);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
    let (mut image, mut space) = (Image::new(), CodeSpace::new(SystemMemory));
    let placed =
        functions.iter().map(|it| (image.append(it.symbol, &it.code).unwrap(), it.routine()));
    let placed = Vec::from_iter(placed);
    // SAFETY: it is told of each function where the image has it, and hears when the space goes.
    static UNWINDER: Unwinder = unsafe { Unwinder::new() };
    space.set_debugger(Some(&UNWINDER as &dyn Debugger));
    let resolve = |symbol| {
        Some(if symbol == LIMIT { &raw const limit as usize } else { helper as *const () as usize })
    };
    let code = space.install_image(&mut image, resolve).unwrap();
    space.announce(&code, &placed, &Named("test"));

    FOUND.set(None);
    let main = code.address() + image.offset(MAIN).unwrap() as usize;
    // SAFETY: `main` takes and returns nothing, and the catch restores what `enter` overwrites.
    let end = CATCH.with(|catch| catch.run(|| unsafe { enter(main) })).unwrap_err();
    let has_stopped = !entering().contains(&end.address);
    assert!(!has_stopped || FOUND.get() == Some(Ok(())), "{place}: {:?}", FOUND.get());
    has_stopped
}

fn instructions(code: &Code) -> impl Iterator<Item = usize> {
    let end = code.data.first().map_or(code.bytes.len(), |data| data.start as usize);
    let next = move |&at: &usize| {
        Some(at + Host::decode(&code.bytes[at..], at)?.size()).filter(|&next| next < end)
    };
    std::iter::successors(Some(0), next)
}

/// Calls with saved registers of both classes, stack arguments, tail calls that change the size of
/// those, moves between slots, frames that are probed, and the runtime stub.
fn program() -> String {
    let list = |count: usize, item: &dyn Fn(usize) -> String| {
        Vec::from_iter((0..count).map(item)).join(", ")
    };
    let params = |count| list(count, &|n| format!("a{n}: i64"));
    let args = |count| list(count, &|n| format!("a{}", (n + 1) % 14));
    let floats = list(8, &|n| format!("x{n}: f64"));
    format!(
        "extern @stub
        func @main() {{
            r = call @busy({}, {})
            call @large()
            call fast @medium:i64()
            return
        }}
        func fast @busy({}, {floats}) -> i64 {{
            call runtime @stub()
            r = call @more({})
            s = call @more({})
            call @floats({})
            tail_call @fewer({})
        }}
        func fast @more({}) -> i64 {{
            tail_call @most({}, 0x123456789abc:i64, @main)
        }}
        func fast @most({}) -> i64 {{
            tail_call @fewer({})
        }}
        func fast @fewer({}) -> i64 {{
            branch a0, early, late
        early:
            return a1
        late:
            return a2
        }}
        func @floats({floats}) {{
            return
        }}
        func fast @large() {{
            room = slot 40000 align 8
            store [room], 1:i64
            return
        }}
        func fast @medium() {{
            room = slot 5000 align 8
            store [room], 1:i64
            tail_call fast @large:i64()
        }}",
        list(16, &|n| format!("{n}:i64")),
        list(8, &|n| format!("{n}.5:f64")),
        params(16),
        args(14),
        args(14),
        list(8, &|n| format!("x{n}")),
        args(3),
        params(14),
        args(18),
        params(20),
        args(3),
        params(3),
    )
}

fn variants() -> impl Iterator<Item = (Host, Settings)> {
    let mut plain = Settings::default();
    plain.stack_limit = Some(StackLimit::Symbol(LIMIT));
    let mut unlinked = plain;
    unlinked.frame_pointer = false;
    let [host, mut hardened, mut microsoft] = [Host::default(); 3];
    hardened.env = host.env.kernel(7);
    hardened.env.general_only = false;
    microsoft.env.abi = Abi::Microsoft;
    [(host, plain), (host, unlinked), (hardened, plain), (hardened, unlinked), (microsoft, plain)]
        .into_iter()
}

fn compile(target: Host, source: &str, mut settings: Settings) -> Vec<Compiled> {
    let mut functions = crate::compile(target, source, settings);
    settings.unwind = true;
    let stub = Compiler::new(target).runtime_stub(HELPER, &settings).unwrap().try_clone();
    functions.push(Compiled::new(STUB, stub.unwrap()));
    functions
}

#[test]
fn the_caller_is_found_from_every_instruction() {
    for (variant, (target, settings)) in variants().enumerate() {
        let mut functions = compile(target, &program(), settings);
        let (mut tried, mut reached) = (0, 0);
        for index in 0..functions.len() {
            let whole = functions[index].code.try_clone().unwrap();
            for offset in instructions(&whole) {
                let code = &mut functions[index].code;
                *code = whole.try_clone().unwrap();
                code.bytes[offset..][..STOP.len()].copy_from_slice(STOP);
                code.relocs.retain(|reloc| reloc.offset as usize != offset);
                let place = format!("variant {variant}, function {index}, offset {offset:#x}");
                reached += usize::from(run(&functions, 0, &place));
                tried += 1;
            }
            functions[index].code = whole;
        }
        assert!(reached > 300 && reached * 10 > tried * 8, "{reached} of {tried}");
    }
}

#[test]
fn the_caller_is_found_from_a_stack_overflow() {
    for (target, settings) in variants() {
        for bytes in [16, 40_000] {
            let source = format!(
                "extern @stub\nfunc @main() {{\n s = slot {bytes} align 8\n call @stub(s)\n return\n}}"
            );
            assert!(run(&compile(target, &source, settings), usize::MAX, &source));
        }
    }
}

#[test]
fn notes_change_no_code_and_are_kept_only_on_request() {
    let module = inlay_ir::text::parse_with_lines(&program(), &Default::default()).unwrap();
    for (target, settings) in variants() {
        let described = crate::compile(target, &program(), settings);
        for ((_, function), described) in module.functions().zip(described) {
            let mut compiler = Compiler::new(target);
            let plain = compiler.compile(function, &settings).unwrap();
            assert!(plain.bytes == described.code.bytes && plain.unwind.is_empty());
        }
    }
}
