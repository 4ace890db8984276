//! The same input gives the same bytes, whatever came before it and wherever it is compiled.

use std::sync::LazyLock;

use inlay_jit::aarch64::{self, Aarch64};
use inlay_jit::x86_64::{self, X86_64};
use inlay_jit::{Error, Limits, Signature, Target};

use crate::context::{Context, SHAPES, Source};

/// `INLAY_SEEDS` sets how many random modules and programs there are.
static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| {
    let seeds = std::env::var("INLAY_SEEDS").map_or(6, |count| count.parse().unwrap());
    let bytes = |seed| inlay_testkit::seeded_bytes(seed, 1000);
    let modules = (0..seeds).flat_map(|seed| {
        [inlay_testkit::seeded_module(seed, 80), inlay_testkit::loops::unoptimised(&bytes(seed))]
    });
    let bytecode = Source::bytecode(12).take(2 * seeds as usize);
    let shapes = SHAPES.map(|shape| Source::Shape(shape, 16));
    modules.flat_map(Source::functions).chain(bytecode).chain(shapes).collect()
});

/// With every feature and mitigation, so that there is the most state to go stale.
fn hardened<T: Target>(target: T) -> T {
    let mut env = target.env().kernel(7);
    (env.general_only, env.stack_align) = (false, 16);
    target.with_env(env)
}

macro_rules! for_each_target {
    ($check:ident) => {
        $check(X86_64::default());
        $check(Aarch64::default());
        $check(hardened(X86_64::new(x86_64::Features::all())));
        $check(hardened(Aarch64::new(aarch64::Features::all())));
    };
}

fn fresh(target: impl Target) -> Vec<u64> {
    SOURCES.iter().map(|source| Context::new(target, false).run(source).unwrap()).collect()
}

/// `cargo xtask test` compares what this prints on the two hosts.
#[test]
fn fresh_contexts_agree_on_any_thread() {
    fn check<T: Target + Send + Sync>(target: T) {
        let (here, there) = std::thread::scope(|scope| {
            let other = scope.spawn(|| fresh(target));
            (fresh(target), other.join().unwrap())
        });
        assert_eq!(here, there);
        for (index, hash) in here.iter().enumerate() {
            println!("code {index} for {}: {hash:016x}", T::NAME);
        }
    }
    for_each_target!(check);
}

#[test]
fn much_larger_functions_and_other_settings_leave_no_trace() {
    fn check(target: impl Target) {
        let mut context = Context::new(target, false);
        let usual = context.settings;
        // Checking a large function takes long.
        context.settings.self_check = false;
        (context.settings.pinned, context.settings.frame_pointer) = (2, false);
        let large = SHAPES.map(|shape| Source::Shape(shape, 400));
        for source in large.into_iter().chain(Source::bytecode(100).take(1)) {
            context.run(&source).unwrap();
        }
        context.settings = usual;
        let reused = SOURCES.iter().rev().map(|source| context.run(source).unwrap());
        assert!(reused.eq(fresh(target).into_iter().rev()));
    }
    for_each_target!(check);
}

#[test]
fn errors_leave_no_trace() {
    fn check(target: impl Target) {
        let mut limits = Limits::default();
        limits.instructions = 600;
        let (new, mut failures) = (|| Context::new(target, false).limited(limits), [0; 3]);
        let (mut context, mut rng) = (new(), fastrand::Rng::with_seed(1));
        let too_large = Vec::from_iter(Source::bytecode(300).take(2));
        for (index, source) in SOURCES.iter().enumerate() {
            let (usual, other) = (context.settings, rng.choice(&*SOURCES).unwrap());
            let shape = Source::Shape(rng.choice(SHAPES).unwrap(), 600);
            let outcome = match index % 3 {
                // Each of these limits stops the compiler at another stage.
                0 => {
                    let limits = &mut context.settings.limits;
                    let all =
                        [&mut limits.operands, &mut limits.frame_bytes, &mut limits.code_bytes];
                    *rng.choice(all).unwrap() = rng.u32(..64);
                    context.run(other)
                }
                1 => context.run(rng.choice(&too_large).unwrap()),
                _ => context.run(&shape),
            };
            failures[index % 3] += usize::from(matches!(outcome, Err(Error::Limit { .. })));
            // This one is abandoned half way.
            context.builder.begin(Signature::c(&[], &[]));
            let head = context.builder.loop_label();
            context.builder.bind(head);
            context.settings = usual;
            assert_eq!(context.run(source), new().run(source), "source {index}");
        }
        assert!(failures.iter().all(|&count| count > 3), "{failures:?}");
    }
    for_each_target!(check);
}
