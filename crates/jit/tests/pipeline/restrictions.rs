//! What an environment forbids: refused when it is asked for, and absent from the code.

use inlay_debug::{Audit, audit};
use inlay_jit::aarch64::{self, Aarch64};
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Abi, Code, Compiler, Environment, Indirect, Reg, RegSet, Symbol, Target};
use inlay_testkit::check::hardened;
use inlay_testkit::seeded_module;

use crate::native::{DEOPT_STUB, checked_settings, parse};

pub fn with<T: Target>(target: T, change: impl FnOnce(&mut Environment)) -> T {
    let mut env = *target.env();
    change(&mut env);
    target.with_env(env)
}

pub fn kernel<T: Target>(target: T) -> T {
    with(target, |env| *env = env.kernel(1))
}

/// The code of the first function.
pub fn compiled<T: Target>(target: T, source: &str) -> Result<Code, String> {
    let module = parse(source);
    let (mut compiler, function) = (Compiler::new(target), module.functions().next().unwrap().1);
    let code = compiler.compile(function, &checked_settings()).map_err(|e| e.to_string())?;
    Ok(code.try_clone().unwrap())
}

fn audit_random_modules<T: Audit + Default>() {
    let mut audited = 0;
    for seed in 0..120 {
        let target = with(hardened(T::default(), seed), |env| {
            env.soft_float = seed % 2 == 0;
            env.abi = if seed % 3 == 0 { Abi::Microsoft } else { Abi::Standard };
            if seed % 5 == 0 {
                (env.indirect, env.return_thunk) = (Indirect::Thunk(Symbol(90)), Some(Symbol(91)));
            }
        });
        let (mut compiler, mut settings) = (Compiler::new(target), checked_settings());
        settings.frame_pointer = seed % 4 != 0;
        settings.stack_limit = (seed % 7 < 3).then_some(inlay_jit::StackLimit::Symbol(Symbol(92)));
        audit(&target, compiler.runtime_stub(DEOPT_STUB, &settings).unwrap()).unwrap();
        for (symbol, function) in seeded_module(seed.into(), 50).functions() {
            match compiler.compile(function, &settings) {
                Ok(code) => {
                    assert_eq!(audit(&target, code), Ok(()), "{} {seed} {symbol:?}", T::NAME);
                    audited += 1;
                }
                Err(error) => assert!(error.to_string().ends_with("at most one value"), "{error}"),
            }
        }
    }
    assert!(audited > 200, "{audited}");
}

#[test]
fn random_modules_pass_the_audit() {
    audit_random_modules::<X86_64>();
    audit_random_modules::<Aarch64>();
}

const BUSY: &str = "
func fast @f(i: i32, callee: i64) -> i64 {
    switch i, other, [first, second]
first:
    r: i64 = try_call callee(), done, other
done:
    return r
second:
    bits = popcnt callee
    return bits
other:
    return 0
}";

#[test]
fn general_registers_suffice_without_floats() {
    fn check<T: Audit>(target: T) {
        let target = kernel(target);
        assert_eq!(audit(&target, &compiled(target, BUSY).unwrap()), Ok(()));
        let mut compiler = Compiler::new(target);
        let stub = compiler.runtime_stub(DEOPT_STUB, &checked_settings()).unwrap();
        assert_eq!(audit(&target, stub), Ok(()));
    }
    check(X86_64::default());
    check(Aarch64::new(aarch64::Features::SIMD));
}

#[test]
fn the_audit_finds_what_an_environment_would_forbid() {
    fn finds<T: Audit + Default>(source: &str, demand: fn(&mut Environment), cause: &str) {
        let code = compiled(T::default(), source).unwrap();
        assert_eq!(audit(&T::default(), &code), Ok(()));
        let breach = audit(&with(T::default(), demand), &code).unwrap_err();
        assert!(breach.cause.contains(cause), "{breach}");
    }
    let float = "func @f(x: f64) -> f64 {\n y = fadd x, x\n return y\n}";
    for finds in [finds::<X86_64>, finds::<Aarch64>] {
        finds(float, |env| env.general_only = true, "forbidden register");
        finds(BUSY, |env| env.reserved = RegSet::of(&[Reg::int(0)]), "forbidden register");
        finds(BUSY, |env| env.landing_pads = true, "entry has no pad");
    }
    finds::<X86_64>(BUSY, |env| env.indirect = Indirect::Retpoline, "is indirect");
    finds::<Aarch64>(BUSY, |env| env.sign_returns = true, "without a signature");
}

#[test]
fn the_audit_finds_a_damaged_instruction() {
    /// Replaces each occurrence of `old` after the entry in turn, and gives what is found.
    fn damage<T: Audit + Default>(old: &[u8], new: &[u8]) -> Vec<&'static str> {
        let target = with(T::default(), |env| env.landing_pads = true);
        let code = compiled(target, BUSY).unwrap();
        let places = (1..code.bytes.len()).filter(|&at| code.bytes[at..].starts_with(old));
        let causes = places.map(|at| {
            let mut code = code.try_clone().unwrap();
            code.bytes[at..at + new.len()].copy_from_slice(new);
            audit(&target, &code).map_or_else(|breach| breach.cause, |()| "nothing")
        });
        causes.collect()
    }
    const NO_PAD: &str = "the target of an indirect jump has no pad";
    const BELOW: &str = "an access lies below the stack pointer";
    const MISALIGNED: &str = "the stack pointer is misaligned";

    // The pads are those of the default, the two cases and the handler. The first needs none.
    let x86_64 = |new: [u8; 4]| damage::<X86_64>(&[0xf3, 0x0f, 0x1e, 0xfa], &new);
    let count = |causes: Vec<_>, cause| causes.into_iter().filter(|&found| found == cause).count();
    assert_eq!(count(x86_64([0x90; 4]), NO_PAD), 3);
    // mov eax, [rsp - 8]
    assert_eq!(x86_64([0x8b, 0x44, 0x24, 0xf8]), [BELOW; 4]);
    // The call, after a `push` in the place of the move to `rax`.
    assert_eq!(
        damage::<X86_64>(&[0x48, 0x8b, 0xc6, 0xff, 0xd0], &[0x50, 0x90, 0x90]),
        [MISALIGNED]
    );

    let aarch64 = |new: u32| damage::<Aarch64>(&0xd503_249f_u32.to_le_bytes(), &new.to_le_bytes());
    assert_eq!(count(aarch64(0xd503_201f), NO_PAD), 3);
    // ldur x0, [sp, #-8]; sub sp, sp, #8; mov x18, x0
    assert_eq!(aarch64(0xf85f_83e0), [BELOW; 4]);
    assert_eq!(aarch64(0xd100_23ff), [MISALIGNED; 4]);
    assert_eq!(aarch64(0xaa00_03f2), ["x18 is used"; 4]);
}

#[test]
fn what_an_environment_lacks_is_refused_by_name() {
    fn refuses<T: Target>(target: T, source: &str, message: &str) {
        let error = compiled(target, source).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
    fn on_both<T: Target>(target: T) {
        let float = "a float needs vector registers";
        let sum =
            "func @f(p: i64) {\n x: f32 = load [p]\n y = fadd x, x\n store [p], y\n return\n}";
        refuses(kernel(target), sum, &format!("fadd: {float}"));
        refuses(kernel(target), "func @f(x: f64) {\n return\n}", &format!("arg: {float}"));
        refuses(kernel(target), "func @f() -> f64 {\n trap user0\n}", &format!("return: {float}"));
        let reserving = |reg: Reg| with(target, |env| env.reserved = reg.into());
        refuses(reserving(T::REGISTERS.callee), BUSY, "compile: a reserved register has a fixed");
        refuses(
            reserving(T::REGISTERS.pins[3]),
            BUSY,
            "compile: a reserved register is also pinned",
        );
        refuses(
            with(target, |env| env.stack_align = 4),
            BUSY,
            "compile: the stack must be aligned",
        );
    }
    on_both(X86_64::default());
    on_both(Aarch64::default());

    let slot = "func @f() -> i64 {\n s = slot 16 align 16\n return s\n}";
    refuses(kernel(X86_64::default()), slot, "slot: the stack is aligned to only 8 bytes");
    assert!(compiled(kernel(Aarch64::default()), slot).is_ok());

    let microsoft = with(X86_64::default(), |env| env.abi = Abi::Microsoft);
    let pair = "func @f(x: i64) -> i64, i64 {\n return x, x\n}";
    refuses(microsoft, pair, "return: the C convention of this environment returns at most one");
    let pair = "func @f(x: i64) {\n a: i64, b: i64 = call x()\n return\n}";
    refuses(microsoft, pair, "call: the C convention of this environment returns at most one");
}
