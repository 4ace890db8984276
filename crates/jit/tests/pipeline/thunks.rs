//! The ways out of x86-64 code that a host supplies: thunks, and helpers in the Microsoft convention.

use std::arch::naked_asm;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use inlay_jit::Type::I64;
use inlay_jit::code::metadata::Dump;
use inlay_jit::{
    Abi, Catch, CodeCache, CodeInfo, CodeSpace, Compiler, Exit, Host, Indirect, Settings,
    Signature, Symbol, SystemMemory, Target, Thread, Thrown, VmContext, detect_host,
};

use crate::native::parse;
use crate::restrictions::with;

static JUMPS: AtomicU64 = AtomicU64::new(0);
static RETURNS: AtomicU64 = AtomicU64::new(0);

// SAFETY: only compiled code calls it, with its target in `rax` and nothing in the flags.
#[unsafe(naked)]
unsafe extern "C" fn indirect_thunk() {
    naked_asm!("inc qword ptr [rip + {}]", "jmp rax", sym JUMPS)
}

// SAFETY: only compiled code jumps to it, in the place of a return.
#[unsafe(naked)]
unsafe extern "C" fn return_thunk() {
    naked_asm!("inc qword ptr [rip + {}]", "ret", sym RETURNS)
}

struct Vm(Thread);

impl VmContext for Vm {
    fn thread(&mut self) -> &mut Thread {
        &mut self.0
    }
}

#[test]
fn every_indirect_branch_and_return_goes_through_the_hosts_thunks() {
    let module = parse(
        "extern @check
        func fast @f(x: i64, a: i64, b: i64, c: i64, d: i64, e: i64, on_stack: i64) -> i64 {
            call runtime @check(x)
            return on_stack
        }",
    );
    let (jump, ret) = (Symbol(10), Symbol(11));
    let target = with(detect_host(), |env| {
        (env.indirect, env.return_thunk) = (Indirect::Thunk(jump), Some(ret))
    });
    let (compiler, mut settings) = (&mut Compiler::new(target), Settings::default());
    settings.pinned = 1;
    let mut cache = CodeCache::new(SystemMemory).unwrap();
    cache.define(jump, indirect_thunk as *const () as usize).unwrap();
    cache.define(ret, return_thunk as *const () as usize).unwrap();
    let check =
        |_: &mut Vm, exit: &mut Exit| if exit.arg::<u64>(0) == 0 { Err(Thrown) } else { Ok(()) };
    cache.install_helper(compiler, &settings, Symbol(0), check).unwrap();
    let entry =
        cache.install_entry(compiler, &settings, Signature::fast(&[I64; 7], &[I64])).unwrap();
    let code = compiler.compile(module.function(Symbol(1)).unwrap(), &settings).unwrap();
    let address = cache.install(code, CodeInfo::default(), |_| None, |_| true).unwrap().address();

    let mut vm = Vm(cache.thread().unwrap());
    let mut call = |x| {
        let mut result = [0];
        // SAFETY: the function has the entry's signature, and both are in the thread's cache.
        let outcome = unsafe { entry.call(&mut vm, address, &[x, 0, 0, 0, 0, 0, 42], &mut result) };
        (outcome.map(|()| result[0]), JUMPS.swap(0, Relaxed), RETURNS.swap(0, Relaxed))
    };
    // The stub, the function and the entry return; or the stub jumps to the entry's handler.
    assert_eq!(call(1), (Ok(42), 1, 3));
    assert_eq!(call(0), (Err(Thrown), 2, 1));
}

thread_local! {
    static CATCH: Catch = Catch::new();
}

/// Uses its home space, as a callee may, and then does what `then` does.
macro_rules! homing {
    ($name:ident, $then:ident) => {
        // SAFETY: the caller owes it these 32 bytes, and the arguments are left as they came.
        #[unsafe(naked)]
        unsafe extern "win64" fn $name() {
            naked_asm!(
                "pcmpeqd xmm4, xmm4",
                "movaps [rsp + 8], xmm4",
                "movaps [rsp + 24], xmm4",
                "jmp {}",
                sym $then,
            )
        }
    };
}

extern "win64" fn decrement(dump: &mut Dump) {
    let runtime = &Host::REGISTERS.runtime;
    dump.registers[runtime.results.int[0].index()] =
        dump.registers[runtime.args.int[0].index()] - 1;
}

extern "win64" fn on_trap(site: usize, pin0: usize) -> ! {
    // SAFETY: the catch lasts as long as the thread, is active, and has only compiled frames above it.
    unsafe { (*CATCH.with(std::ptr::from_ref)).unwind(site + pin0) }
}

homing!(homing_decrement, decrement);
homing!(homing_on_trap, on_trap);

#[test]
fn stubs_and_traps_call_in_the_microsoft_convention() {
    let module = parse(
        "extern @decrement
        func @f(x: i64, y: i64) -> i64 {
            set_pinned pin0, 7
            less: i64 = call runtime @decrement(x)
            quotient = udiv y, less
            return quotient
        }",
    );
    let mut compiler = Compiler::new(with(detect_host(), |env| env.abi = Abi::Microsoft));
    let (mut settings, mut space) = (Settings::default(), CodeSpace::new(SystemMemory));
    (settings.pinned, settings.trap_handler) = (1, Some(Symbol(9)));
    let stub = compiler.runtime_stub(Symbol(0), &settings).unwrap();
    let stub = space.install(None, stub, |_| Some(homing_decrement as *const () as usize)).unwrap();
    let code = compiler.compile(module.function(Symbol(1)).unwrap(), &settings).unwrap();
    let resolve = |symbol| {
        Some(if symbol == Symbol(0) {
            stub.address()
        } else {
            homing_on_trap as *const () as usize
        })
    };
    let code = space.install(None, code, resolve).unwrap();
    // SAFETY: that is its signature, and `space` outlives the calls.
    let f: extern "win64" fn(u64, u64) -> u64 = unsafe { code.function(0) };
    assert_eq!(f(4, 36), 12);
    let trapped = CATCH.with(|catch| catch.run(|| f(1, 36))).unwrap_err();
    assert!(space.trap_site(trapped.address - 7).is_some());
}
