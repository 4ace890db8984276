//! The pipeline when an allocation fails, and when it should need none.

use inlay_jit::aarch64::Aarch64;
use inlay_jit::ir::Module;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Compiler, Error, Host, Target};
use inlay_testkit::ration::{live_bytes, with_allocations, with_one_failure};

use crate::context::{Context, SHAPES, Source, hash};
use crate::native::checked_settings;
use crate::shapes;

fn ir_sources() -> impl Iterator<Item = Source> {
    let speculates = |module: &Module| module.functions().any(|(_, f)| f.states.len() > 3);
    let modules = (1..).map(|seed| inlay_testkit::seeded_module(seed, 80));
    let modules =
        [false, true].map(|wanted| modules.clone().find(|it| speculates(it) == wanted).unwrap());
    let shapes = SHAPES.map(|shape| Source::Shape(shape, 16));
    shapes.into_iter().chain(modules.into_iter().flat_map(Source::functions))
}

fn sources() -> Vec<Source> {
    ir_sources().chain(Source::bytecode(4).take(1)).collect()
}

fn fails_cleanly<T: Target>(target: T) {
    let other = &Source::Shape(shapes::variables, 16);
    let expected_other = Context::new(target, false).run(other);
    for source in &sources() {
        let expected = Context::new(target, true).run(source);
        assert!(expected.is_ok());
        let before = live_bytes();
        for allowed in 0.. {
            let mut context = Context::new(target, true);
            let (result, failed) = with_one_failure(allowed, || context.run(source));
            if !failed {
                assert!(result == expected && allowed > 50);
                break;
            }
            assert_eq!(result, Err(Error::OutOfMemory), "allocation {allowed}");
            // What the failure left behind might harm only a different function.
            if allowed % 2 == 0 {
                assert_eq!(context.run(other), expected_other, "after allocation {allowed}");
            }
            assert_eq!(context.run(source), expected, "after allocation {allowed}");
        }
        assert_eq!(live_bytes(), before);
    }
}

#[test]
fn each_failed_allocation_is_an_error_for_x86_64() {
    fails_cleanly(X86_64::default());
}

#[test]
fn each_failed_allocation_is_an_error_for_aarch64() {
    fails_cleanly(Aarch64::default());
}

fn stops_allocating<T: Target>(target: T) {
    let (sources, mut context) = (sources(), Context::new(target, false));
    sources.iter().for_each(|source| _ = context.run(source).unwrap());
    for source in sources.iter().rev() {
        let fresh = Context::new(target, false).run(source);
        assert_eq!(with_allocations(0, || context.run(source)), fresh);
    }
}

#[test]
fn a_warm_context_allocates_nothing_and_yields_what_a_new_one_does() {
    stops_allocating(X86_64::default());
    stops_allocating(Aarch64::default());
}

#[test]
fn a_frugal_compiler_yields_the_same_and_keeps_only_the_code() {
    for source in ir_sources() {
        let mut context = Context::new(Host::default(), false);
        // The bound below leaves no room for unwind notes.
        context.settings = checked_settings();
        let (expected, mut frugal) = (context.run(&source).unwrap(), context.settings);
        frugal.frugal = true;
        let function = context.copier.take();
        let (before, mut compiler) = (live_bytes(), Compiler::new(Host::default()));
        for _ in 0..2 {
            assert_eq!(compiler.compile(&function, &frugal).map(hash), Ok(expected));
        }
        let kept = live_bytes().wrapping_sub(before);
        let code = compiler.compile(&function, &frugal).unwrap();
        assert!(kept <= 4 * (code.bytes.len() + code.metadata.len()) + 1024, "{kept} bytes");
    }
}
