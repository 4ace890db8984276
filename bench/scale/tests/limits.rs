//! A function past a limit gets an error that names it, under a cap on memory and processor time.

use inlay_jit::Type::{I32, Ref};
use inlay_jit::front::Parser;
use inlay_jit::inline::{Budget, DefaultPolicy, Outcome};
use inlay_jit::x86_64::X86_64;
use inlay_jit::{
    Builder, Compiler, Error, FrameState, Limit, Limits, Opcode, Reason, Resume, Signature, Symbol,
};
use inlay_scale::heap::{Metered, capped};
use inlay_scale::program::{Method, Op};
use inlay_scale::{Program, Route, bytecode, shapes};
use rustix::process::{Resource, getrlimit, setrlimit};

#[global_allocator]
static HEAP: Metered = Metered;

const MEGABYTE: usize = 1 << 20;

/// The cap on time is far above what an emulator needs. It only ends a test that would take hours.
fn under_caps<R>(megabytes: usize, work: impl FnOnce() -> R) -> R {
    let mut seconds = getrlimit(Resource::Cpu);
    seconds.current = Some(seconds.current.unwrap_or(u64::MAX).min(900));
    setrlimit(Resource::Cpu, seconds).unwrap();
    capped(megabytes * MEGABYTE, work)
}

fn program(name: &str, size: u32) -> Program {
    (shapes::named(name).unwrap().write)(size)
}

fn with(change: fn(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

fn past(limit: Limit, limits: &Limits) -> Error {
    Error::Limit { limit, max: limits.max(limit) }
}

#[test]
fn every_route_names_the_limit_that_the_embedder_set() {
    let cases = [
        ("chain", Limit::Instructions, with(|it| it.instructions = 500)),
        ("switch", Limit::Operands, with(|it| it.operands = 500)),
        ("nested-ifs", Limit::Blocks, with(|it| it.blocks = 500)),
        ("locals", Limit::Locals, with(|it| it.locals = 500)),
        ("locals", Limit::FrameBytes, with(|it| it.frame_bytes = 500)),
        ("chain", Limit::CodeBytes, with(|it| it.code_bytes = 500)),
        ("nested-loops", Limit::Work, with(|it| it.work = 500)),
    ];
    for (name, limit, limits) in cases {
        let program = program(name, 1000);
        // Text IR has values, and no locals.
        for route in
            Route::ALL.into_iter().filter(|&it| (it, limit) != (Route::Text, Limit::Locals))
        {
            let mut input = route.prepare(&program).unwrap();
            let error = under_caps(16, || input.compile(X86_64::default(), limits)).unwrap_err();
            let expected = past(limit, &limits).to_string();
            assert!(error.to_string().contains(&expected), "{route:?}: {error}");
        }
    }
}

#[test]
fn an_endless_function_stops_at_the_default_limits() {
    type Step = fn(&mut Builder);
    let steps: [(Limit, Step); 3] = [
        (Limit::Instructions, |b| _ = b.call(Symbol(0), Signature::fast(&[], &[I32; 8]), &[])),
        (Limit::Locals, |b| _ = b.var(I32)),
        (Limit::Blocks, |b| {
            let head = b.loop_label();
            b.bind(head);
        }),
    ];
    for (limit, step) in steps {
        let error = under_caps(1024, || {
            let mut b = Builder::new();
            b.begin(Signature::fast(&[], &[]));
            while b.error().is_none() {
                step(&mut b);
            }
            b.finish().unwrap_err()
        });
        assert_eq!(error, past(limit, &Limits::default()));
    }
}

#[test]
fn one_instruction_cannot_ask_for_billions_of_locals() {
    let mut method = Method::default();
    method.add(Op::Return(u32::MAX - 1));
    let (methods, mut parser) = ([method], Parser::new());
    let mut vm = bytecode::Vm::new(&methods);
    let error = under_caps(1, || vm.parse(&mut parser, &DefaultPolicy::default(), 0).err());
    assert_eq!(error, Some(past(Limit::Locals, &Limits::default())));
}

/// The function is small, but each of its exits has to record every value of the one state.
#[test]
fn a_large_frame_state_at_many_exits_stops_early() {
    const COUNT: i64 = 20_000;
    let mut b = Builder::new();
    b.begin(Signature::fast(&[I32], &[]));
    let values = Vec::from_iter((0..COUNT).map(|n| b.binary_imm(Opcode::Xor, b.arg(0), n)));
    let (resume, locals) = (Resume::Execute, &values[..]);
    let state =
        b.frame_state(FrameState { parent: None, method: 0, pos: 0, resume, locals, stack: &[] });
    for &value in &values {
        let next = b.label();
        b.branch_if(value, next);
        b.deopt(state, Reason::UNREACHED);
        b.bind(next);
    }
    b.ret(&[]);
    let (function, limits) = (b.finish().unwrap(), with(|it| it.operands = 1 << 20));
    let (mut compiler, settings) =
        (Compiler::new(X86_64::default()), inlay_scale::settings(limits));
    let error = under_caps(128, || compiler.compile(function, &settings).err());
    assert_eq!(error, Some(past(Limit::Operands, &limits)));
}

/// References cannot move to memory, so nothing else ends their search.
#[test]
fn references_times_merges_stop_at_the_limit_on_work() {
    const COUNT: usize = 20_000;
    let limits = with(|it| it.work = 1 << 20);
    let error = under_caps(128, || {
        let mut b = Builder::with_limits(limits);
        b.begin(Signature::fast(&[Ref, I32], &[]));
        let (vars, exit) = (Vec::from_iter((0..COUNT).map(|_| b.var(Ref))), b.label());
        for (&var, key) in vars.iter().zip(0..) {
            b.set(var, b.arg(0));
            let is_found = b.icmp_imm(inlay_jit::IntCond::Eq, b.arg(1), key);
            b.branch_if(is_found, exit);
        }
        b.bind(exit);
        vars.into_iter().for_each(|var| _ = b.get(var));
        b.ret(&[]);
        b.finish().err()
    });
    assert_eq!(error, Some(past(Limit::Work, &limits)));
}

/// How many calls a policy with no budget of its own inlines, and why the last of the others is not.
fn inlined(shape: &str, limits: Limits) -> (usize, &'static str) {
    let budget = Budget { size: u32::MAX, depth: u32::MAX, recursion: u32::MAX };
    let (policy, program) =
        (DefaultPolicy { budget, ..DefaultPolicy::default() }, program(shape, 300));
    under_caps(64, || {
        let (mut parser, mut vm) = (Parser::with_limits(limits), bytecode::Vm::new(&program));
        let parsed = vm.parse(&mut parser, &policy, 0).unwrap();
        let refused = parsed.log.decisions().iter().rfind(|it| it.outcome == Outcome::Called);
        (parsed.table.methods().len() - 1, refused.map_or("", |it| it.reason))
    })
}

#[test]
fn inlining_stops_at_its_limits_and_the_log_names_them() {
    let too_deep = "too deep for the limit on the depth of inlining";
    assert_eq!(inlined("call-chain", Limits::default()), (48, too_deep));
    assert_eq!(inlined("call-chain", with(|it| it.inline_depth = 200)), (200, too_deep));
    assert_eq!(inlined("call-chain", with(|it| it.inline_depth = 300)), (300, ""));

    let size = program("call-tree", 1)[0].code.len();
    let too_large = "past the limit on the size of inlined methods";
    assert_eq!(inlined("call-tree", with(|it| it.inlined_size = 9000)), (9000 / size, too_large));
}
