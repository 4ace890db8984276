//! `Jit` and `Pipeline`. The `register_vm` example tests what they do at a deoptimisation.

use inlay_jit::debug::Named;
use inlay_jit::front::{History, Request};
use inlay_jit::ic::MethodId;
use inlay_jit::inline::{Assumption, DefaultPolicy, NoInlining};
use inlay_jit::{
    Error, Exit, Host, InstallError, Jit, JitError, Origin, Passes, Pipeline, Settings, Signature,
    Symbol, SystemMemory, Thread, VmContext, detect_host,
};
use inlay_testkit::ration::{live_bytes, sweep};
use inlay_testkit::toy::Op::*;
use inlay_testkit::toy::{Program, RUNNING, SIGNATURE, Toy};

const DEOPT: Symbol = Symbol(0);
const CALLER: MethodId = MethodId(1);
/// That the caller's virtual call has one target.
const SOLE: Assumption = Assumption(0);

fn program() -> Program {
    let callee = vec![Load(2), Const(1), Add, Return];
    let caller = vec![Load(1), Load(2), Virtual(0), Return];
    Program {
        methods: vec![callee.into(), caller.into(), vec![Refuse, Return].into()],
        tables: vec![[0; 8]],
    }
}

fn pipeline(deopt_stub: Option<Symbol>) -> Pipeline<Host> {
    let mut settings = Settings::default();
    (settings.pinned, settings.deopt_stub) = (1, deopt_stub);
    Pipeline::new(detect_host(), settings)
}

/// None of its code runs, so any address will do for the toy's symbols.
fn jit(deopt_stub: Option<Symbol>) -> Jit<SystemMemory> {
    let mut jit = Jit::new(pipeline(deopt_stub), SystemMemory).unwrap();
    (0..6).for_each(|symbol| jit.cache.define(Symbol(symbol), 64).unwrap());
    jit
}

#[test]
fn a_broken_assumption_discards_the_code_and_counts_against_its_method() {
    let (program, mut jit) = (program(), jit(Some(DEOPT)));
    let mut origins = Vec::new();
    for (signature, start) in [(SIGNATURE, None), (RUNNING, Some(0))] {
        let mut request = Request::new(CALLER, signature);
        request.start = start;
        let (code, output) =
            jit.compile(&mut Toy::new(&program), &DefaultPolicy::default(), request).unwrap();
        assert_eq!(output.parsed.assumptions, [SOLE]);
        assert_eq!([Origin::of(code), output.origin], [Origin { method: CALLER, start }; 2]);
        origins.push(output.origin);
    }
    let mut died = Vec::new();
    jit.invalidate_assumption(SOLE, |code| died.push(Origin::of(code))).unwrap();
    assert_eq!((died, jit.history.failures(CALLER)), (origins, 2));
}

#[test]
fn with_no_stub_to_deoptimise_through_nothing_is_assumed() {
    let (program, mut jit) = (program(), jit(None));
    let request = Request::new(CALLER, SIGNATURE);
    let compiled = jit.compile(&mut Toy::new(&program), &DefaultPolicy::default(), request);
    assert_eq!(compiled.unwrap().1.parsed.assumptions, []);
}

#[test]
fn code_from_another_thread_is_installed_only_if_its_assumptions_hold() {
    let compile = || {
        let (program, history, mut pipeline) =
            (program(), History::default(), pipeline(Some(DEOPT)));
        let mut request = Request::new(CALLER, SIGNATURE);
        request.history = Some(&history);
        let output = pipeline.compile(&mut Toy::new(&program), &DefaultPolicy::default(), request);
        output.unwrap().try_to_owned().unwrap()
    };
    let (output, mut jit) = (std::thread::spawn(compile).join().unwrap(), jit(Some(DEOPT)));
    let refused = jit.install(&Named("toy"), &output, |_| false);
    assert_eq!(refused, Err(JitError::Install(InstallError::Broken(SOLE))));
    let code = jit.install(&Named("toy"), &output, |_| true).unwrap();
    assert_eq!(Origin::of(code), Origin { method: CALLER, start: None });
    jit.invalidate_assumption(SOLE, drop).unwrap();
    assert!(!jit.cache.is_valid(code));
}

#[test]
fn a_refusal_is_an_error_of_parsing() {
    let (program, mut jit) = (program(), jit(Some(DEOPT)));
    let request = Request::new(MethodId(2), SIGNATURE);
    let failed = jit.compile(&mut Toy::new(&program), &DefaultPolicy::default(), request).err();
    let refusal = Error::Invalid { operation: "bytecode", cause: "the toy refuses" };
    assert!(matches!(failed, Some(JitError::Parse(it)) if it.error == refusal), "{failed:?}");
}

#[test]
fn code_that_could_not_deoptimise_is_refused() {
    let (program, history) = (program(), History::default());
    let mut bare = Jit::new(pipeline(Some(DEOPT)), SystemMemory).unwrap();
    (1..6).for_each(|symbol| bare.cache.define(Symbol(symbol), 64).unwrap());
    let c = Signature::c(SIGNATURE.params, SIGNATURE.results);
    for (mut jit, signature, cause) in
        [(jit(Some(DEOPT)), c, "`Signature::fast`"), (bare, SIGNATURE, "`install_deopt_helper`")]
    {
        let (toy, policy) = (&mut Toy::new(&program), DefaultPolicy::default());
        let error = jit.compile(toy, &policy, Request::new(CALLER, signature)).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
        let mut request = Request::new(CALLER, signature);
        request.history = Some(&history);
        let output = jit.pipeline.compile(toy, &policy, request).unwrap().try_to_owned().unwrap();
        assert_eq!(jit.install(&Named("toy"), &output, |_| true), Err(error));
    }
    // With no guard and no assumption, any convention will do.
    let request = Request::new(MethodId(0), c);
    jit(None).compile(&mut Toy::new(&program), &NoInlining, request).unwrap();
}

#[test]
fn a_helper_is_called_only_in_the_runtime_convention() {
    struct Vm(Thread);

    impl VmContext for Vm {
        fn thread(&mut self) -> &mut Thread {
            &mut self.0
        }
    }

    // The toy makes its real calls in the `fast` convention.
    let (program, mut jit) = (program(), Jit::new(pipeline(None), SystemMemory).unwrap());
    for symbol in 0..6 {
        jit.install_helper(Symbol(symbol), |_: &mut Vm, _: &mut Exit| Ok(())).unwrap();
    }
    let request = Request::new(CALLER, SIGNATURE);
    let error = jit.compile(&mut Toy::new(&program), &NoInlining, request).err().unwrap();
    assert_eq!(error.to_string(), "call: a helper must be called with `Signature::runtime`");
}

#[test]
fn each_failed_allocation_is_the_same_error() {
    let program = program();
    let new = || {
        let mut toy = Toy::new(&program);
        toy.outlined.reserve(16);
        (jit(Some(DEOPT)), toy)
    };
    let allocations = sweep(JitError::OutOfMemory, new, |(jit, toy)| {
        let request = Request::new(CALLER, SIGNATURE);
        let (_, output) = jit.compile(toy, &DefaultPolicy::default(), request)?;
        Ok((output.code.bytes.len(), output.try_to_owned()?.log.inlined()))
    });
    assert!(allocations > 50, "{allocations}");
}

#[test]
fn a_pipeline_is_small_and_gives_back_all_that_it_took() {
    assert!(size_of::<Jit<SystemMemory>>() <= 1024);
    let (program, before) = (program(), live_bytes());
    let mut passes = Passes::ALL;
    passes.keep_snapshots = true;
    let mut pipeline = pipeline(None).with_passes(passes);
    for _ in 0..2 {
        assert_eq!(live_bytes(), before);
        let request = Request::new(CALLER, SIGNATURE);
        let output = pipeline.compile(&mut Toy::new(&program), &DefaultPolicy::default(), request);
        assert!(!output.unwrap().parsed.snapshots.is_empty());
        pipeline.release();
    }
}
