//! The pipeline when an allocation fails, and when it should need none.

use std::hash::{DefaultHasher, Hash, Hasher};

use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{
    Builder, Code, CodeSpace, Compiler, Error, Function, Host, InstallError, Module, SystemMemory,
    Target,
};
use inlay_testkit::ration::{live_bytes, with_allocations, with_one_failure};

use crate::native::checked_settings;
use crate::shapes::{self, Shape, build};

const SHAPES: [Shape; 7] = [
    shapes::switch_in_loop,
    shapes::nested_loops,
    shapes::variables,
    shapes::rotation,
    shapes::checks,
    shapes::guards,
    shapes::irreducible,
];

#[derive(Clone, Copy)]
enum Source<'a> {
    Shape(Shape),
    Function(&'a Function),
}

fn sources(modules: &[Module]) -> impl Iterator<Item = Source<'_>> {
    let functions = modules.iter().flat_map(Module::functions).map(|(_, function)| function);
    SHAPES.map(Source::Shape).into_iter().chain(functions.map(Source::Function))
}

fn modules() -> Vec<Module> {
    let speculates = |module: &Module| module.functions().any(|(_, f)| f.states.len() > 3);
    let modules = (1..).map(|seed| inlay_testkit::seeded_module(seed, 80));
    [false, true]
        .iter()
        .filter_map(|&wanted| modules.clone().find(|it| speculates(it) == wanted))
        .collect()
}

struct Context<T: Target> {
    builder: Builder,
    copier: Builder,
    compiler: Compiler<T>,
    space: Option<CodeSpace<SystemMemory>>,
}

impl<T: Target> Context<T> {
    fn new(target: T, installs: bool) -> Self {
        let space = (installs && T::NAME == Host::NAME).then(|| CodeSpace::new(SystemMemory));
        let (builder, copier) = Default::default();
        Self { builder, copier, compiler: Compiler::new(target), space }
    }

    /// Takes a function all the way, and returns a hash of its code.
    fn run(&mut self, source: Source) -> Result<u64, Error> {
        let function = match source {
            Source::Shape(shape) => build(&mut self.builder, shape, 16)?,
            Source::Function(function) => function,
        };
        let code = self.compiler.compile(self.copier.optimize(function)?, &checked_settings())?;
        if let Some(space) = &mut self.space {
            match space.install(None, code, |_| Some(1 << 20)) {
                Err(InstallError::OutOfMemory) => return Err(Error::OutOfMemory),
                installed => space.free(installed.unwrap()).unwrap(),
            }
        }
        Ok(hash(code))
    }
}

fn hash(code: &Code) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&*code.bytes, &*code.metadata, &*code.data, code.align, code.frame_bytes).hash(&mut hasher);
    code.relocs.iter().for_each(|reloc| (reloc.offset, reloc.symbol.0).hash(&mut hasher));
    code.traps.iter().for_each(|site| (site.offset, site.code, site.pos.0).hash(&mut hasher));
    hasher.finish()
}

fn fails_cleanly<T: Target>(target: T) {
    let modules = modules();
    let other = Source::Shape(shapes::variables);
    let expected_other = Context::new(target, false).run(other);
    for source in sources(&modules) {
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
    let (modules, mut context) = (modules(), Context::new(target, false));
    let sources: Vec<_> = sources(&modules).collect();
    sources.iter().for_each(|&source| _ = context.run(source).unwrap());
    for &source in sources.iter().rev() {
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
    let (modules, mut frugal) = (modules(), checked_settings());
    frugal.frugal = true;
    for source in sources(&modules) {
        let mut context = Context::new(Host::default(), false);
        let expected = context.run(source).unwrap();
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
