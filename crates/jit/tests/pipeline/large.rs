//! Long and deep functions compile on a small stack, and run.

use inlay_jit::Opcode::{And, Sub};
use inlay_jit::Type::{F64, I64};
use inlay_jit::aarch64::Aarch64;
use inlay_jit::ir::Module;
use inlay_jit::ir::interpret::{Interpreter, Stop};
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Builder, Compiler, FloatCond, Function, IntCond, TrapCode, Value, detect_host};
use inlay_testkit::pages::{SMALL_STACK, stack_used};

use crate::native::{Native, checked_settings, compile, compile_everywhere};
use crate::shapes::{self, Shape, build};

/// Requires that compiled code does what the interpreter does.
fn agrees(function: Function, inputs: &[u64]) {
    let mut module = Module::default();
    let symbol = module.declare("f").unwrap();
    module.define(symbol, function).unwrap();
    let mut settings = checked_settings();
    settings.self_check = false;
    let native = Native::with(&module, &[], detect_host(), &settings);
    for &input in inputs {
        let expected = match Interpreter::default().run(&module, &mut (), symbol, &[input]) {
            Ok(results) => Ok(results.to_vec()),
            Err(Stop::Trap { code, .. }) => Err(code),
            Err(stop) => panic!("{stop}"),
        };
        // SAFETY: it touches no memory.
        assert_eq!(unsafe { native.call("f", &[input]) }, expected, "{input}");
    }
}

fn fits_a_small_stack(shape: Shape, n: usize) {
    // An embedder with a small stack keeps its contexts elsewhere.
    let (mut b, mut copier) = <(Builder, Builder)>::default();
    let (mut x86, mut arm) = (Compiler::new(X86_64::default()), Compiler::new(Aarch64::default()));
    let used = stack_used(|| {
        let function = copier.optimize(build(&mut b, shape, n).unwrap()).unwrap();
        x86.compile(function, &checked_settings()).unwrap();
        arm.compile(function, &checked_settings()).unwrap();
    });
    assert!((500..SMALL_STACK).contains(&used), "{used} bytes");
    agrees(copier.take(), &[0, 5, n as u64 - 2, 0x9e37_79b9_7f4a_7c15, -77_i64 as u64]);
}

macro_rules! shapes {
    ($($name:ident $size:literal)*) => {$(
        #[test]
        fn $name() {
            fits_a_small_stack(shapes::$name, $size);
        }
    )*};
}

shapes! {
    chain 100_000
    nested_blocks 30_000
    scattered_exits 10_000
    nested_loops 30_000
    switch_in_loop 30_000
    variables 30_000
    rotation 1000
    checks 30_000
    guards 30_000
    inlined_frames 30_000
    irreducible 10_000
}

#[test]
fn random_functions_fit_a_small_stack() {
    let modules: Vec<_> = (0..30).map(|seed| inlay_testkit::seeded_module(seed, 150)).collect();
    let (mut b, settings) = (Builder::new(), checked_settings());
    let (mut x86, mut arm) = (Compiler::new(X86_64::default()), Compiler::new(Aarch64::default()));
    let used = stack_used(|| {
        for (_, function) in modules.iter().flat_map(Module::functions) {
            let function = b.optimize(function).unwrap();
            x86.compile(function, &settings).unwrap();
            arm.compile(function, &settings).unwrap();
        }
    });
    assert!((500..SMALL_STACK).contains(&used), "{used} bytes");
}

/// Every kind of branch, a trap and a float constant, each with `n` operations to cross.
fn far_apart(b: &mut Builder, n: usize) -> Value {
    let (input, var, trips) = (b.arg(0), b.var(I64), b.var(I64));
    let (head, ends) = (b.loop_label(), [(); 6].map(|()| b.label()));
    let (float, bound) = (b.stof(F64, input), b.f64(1000.123));
    let conditions = [
        b.icmp_imm(IntCond::Eq, input, 0),
        b.binary_imm(And, input, 1 << 40),
        b.icmp_imm(IntCond::Slt, input, -9),
        b.fcmp(FloatCond::Gt, float, bound),
    ];
    conditions.into_iter().zip(ends).for_each(|(condition, end)| b.branch_if(condition, end));
    let is_bad = b.icmp_imm(IntCond::Eq, input, 7);
    b.trap_if(is_bad, TrapCode::INTEGER_OVERFLOW);
    let (index, near) = (b.wrap(input), b.label());
    b.switch(index, &[near, ends[4], near, ends[5], ends[4], near], near);
    b.bind(near);

    b.set(trips, input);
    b.bind(head);
    let (value, left) = (b.get(var), b.get(trips));
    let (value, left) = (shapes::chain_from(b, value, n), b.binary_imm(Sub, left, 1));
    b.set(var, value);
    b.set(trips, left);
    b.branch_if(left, head);
    for end in ends {
        b.bind(end);
        let value = b.get(var);
        let value = shapes::chain_from(b, value, 3);
        b.set(var, value);
    }
    b.get(var)
}

#[test]
fn branches_cross_more_than_a_mebibyte() {
    let (mut b, settings) = (Builder::new(), checked_settings());
    // The shortest branches run out first.
    for (n, least_bytes) in [(10_000, 1 << 15), (300_000, 1 << 20)] {
        let function = build(&mut b, far_apart, n).unwrap();
        compile_everywhere(function, &settings);
        let mut compiler = Compiler::new(detect_host());
        assert!(compile(&mut compiler, function, &settings, |code| code.bytes.len()) > least_bytes);
        agrees(b.take(), &[0, 1 << 40, 1 << 63, 2000, 7, 1, 2, 3, 4, 6]);
    }
}
