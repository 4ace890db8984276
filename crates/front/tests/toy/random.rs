//! Random programs, with arbitrary graphs, against the toy's interpreter.

use fastrand::Rng;
use inlay_codegen::{Compiler, Settings};
use inlay_front::{History, Parser, Request};
use inlay_ic::{ClassId, MethodId, Profile, ProfileBuilder};
use inlay_inline::{Budget, DefaultPolicy, Hint, MethodKind};
use inlay_ir::{Function, Symbol};
use inlay_testkit::ration;

use crate::jit::{RUNNING, Runner, SIGNATURE, Toy};
use crate::vm::{Frame, LOCALS, Machine, Method, Op, Program, Trivial};

const METHODS: u32 = 6;

/// A method of statements that each leave one value on the stack. It calls only later methods, and
/// only `Loop` goes backwards, so it ends. The positions of its statements come with it.
fn method(rng: &mut Rng, id: u32) -> (Method, Vec<u32>) {
    let count = rng.u32(1..12);
    let local = |rng: &mut Rng| rng.u32(1..LOCALS as u32);
    let (mut code, mut starts) = (vec![Op::Load(1)], Vec::new());
    for at in 0..count {
        starts.push(code.len() as u32);
        let later = |rng: &mut Rng| rng.u32(at + 1..=count);
        let (load, store) = (Op::Load(local(rng)), Op::Store(local(rng)));
        code.extend(match rng.u32(0..if id + 1 < METHODS { 28 } else { 16 }) {
            0 | 1 => vec![load, Op::Add],
            2 => vec![Op::Const(rng.i64(-9..9)), Op::Xor],
            3 => vec![store, load],
            4 | 5 => vec![load, Op::New(rng.u32(0..3)), store],
            6 | 7 => vec![load, Op::If(later(rng))],
            8 => vec![load, Op::Switch([0; 3].map(|_| later(rng)))],
            9..=11 => vec![Op::Loop(rng.u32(0..=at))],
            12 => vec![Op::Trace],
            13 => vec![Op::Check],
            14 => vec![
                rng.choice([Op::Goto(later(&mut rng.clone())), Op::Return, Op::Throw, Op::Throw])
                    .unwrap(),
            ],
            15 => vec![if id > 0 && rng.u32(0..3) == 0 { Op::Refuse } else { Op::Trace }],
            kind => {
                let call = match kind {
                    ..=20 => Op::Call(rng.u32(id + 1..METHODS)),
                    _ => Op::Virtual(rng.usize(id as usize..METHODS as usize - 1)),
                };
                match rng.bool() {
                    true => vec![load, Op::Load(local(rng)), call, Op::Xor],
                    false => vec![Op::Registers(call.into(), [0; 3].map(|_| local(rng)))],
                }
            }
        });
    }
    starts.push(code.len() as u32);
    code.push(Op::Return);
    for op in &mut code {
        match op {
            Op::If(target) | Op::Goto(target) | Op::Loop(target) => {
                *target = starts[*target as usize]
            }
            Op::Switch(targets) => *targets = targets.map(|target| starts[target as usize]),
            _ => {}
        }
    }
    let handler = |rng: &mut Rng| {
        let (first, target) = (rng.usize(0..count as usize), rng.usize(1..=count as usize));
        (starts[first]..starts[rng.usize(0..=target)], starts[target], rng.bool())
    };
    let handlers = (0..rng.u32(0..3)).map(|_| handler(rng)).collect();
    let kind =
        rng.choice([MethodKind::Normal, MethodKind::Normal, MethodKind::Dispatcher]).unwrap();
    let hint = rng.choice([Hint::None, Hint::None, Hint::None, Hint::Always, Hint::Never]).unwrap();
    let trivial = if rng.u32(0..8) == 0 { Trivial::GivesUpHalfWay } else { Trivial::Declines };
    let (trivial_only, traces_entry) = (id > 0 && rng.u32(0..10) == 0, rng.u32(0..8) == 0);
    (Method { code, handlers, kind, hint, trivial, trivial_only, traces_entry }, starts)
}

fn program(rng: &mut Rng) -> (Program, Vec<u32>) {
    let (methods, starts): (Vec<_>, Vec<_>) = (0..METHODS).map(|id| method(rng, id)).unzip();
    let tables = (1..METHODS).map(|first| [0; 8].map(|_| rng.u32(first..METHODS))).collect();
    (Program { methods, tables }, starts[0].clone())
}

/// Counts that have nothing to do with the program.
fn lies(rng: &mut Rng) -> Profile {
    let mut builder = ProfileBuilder::new();
    let count = |rng: &mut Rng| rng.choice([0, 0, 1, 100, 5000, u64::MAX]).unwrap();
    for method in 0..METHODS {
        let mut method = builder.method(MethodId(method), 0).unwrap();
        method.entries(count(rng));
        for pos in 0..50 {
            method.branch(pos, count(rng), count(rng)).unwrap();
            let classes: Vec<_> =
                (0..rng.u32(0..6)).map(|_| (ClassId(rng.u32(0..10)), count(rng))).collect();
            method.virtual_call(pos, classes).unwrap();
        }
    }
    builder.finish().unwrap()
}

fn inputs(rng: &mut Rng) -> [i64; 2] {
    [rng.i64(-20..20), rng.i64(-20..20)]
}

fn check_code(function: &Function) {
    let mut settings = Settings::default();
    (settings.self_check, settings.deopt_stub) = (true, Some(Symbol(9)));
    Compiler::new(inlay_x86_64::X86_64::default()).compile(function, &settings).unwrap();
    Compiler::new(inlay_aarch64::Aarch64::default()).compile(function, &settings).unwrap();
}

#[test]
fn compiled_code_does_what_the_interpreter_does() {
    let (mut parser, history) = (Parser::new(), History::default());
    let (mut inlined, mut exits) = (0, 0);
    let seeds = std::env::var("INLAY_SEEDS").map_or(600, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let rng = &mut Rng::with_seed(seed);
        let (program, starts) = program(rng);
        let trained = [inputs(rng), inputs(rng)];
        let profile =
            if seed % 4 == 0 { lies(rng) } else { program.profile(trained.repeat(20), rng.bool()) };
        let budget = Budget { size: rng.u32(0..400), depth: rng.u32(0..5), recursion: 1 };
        let policy =
            DefaultPolicy { tiny_size: rng.u32(0..10), budget, ..DefaultPolicy::default() };

        let start = rng.choice(starts).filter(|_| seed % 3 == 0);
        let mut request =
            Request::new(MethodId(0), if start.is_some() { RUNNING } else { SIGNATURE });
        (request.start, request.profile, request.history) = (
            start,
            Some(&profile).filter(|_| seed % 7 != 0),
            Some(&history).filter(|_| seed % 5 != 0),
        );
        let mut toy = Toy::new(&program);
        let parsed = parser
            .parse(&mut toy, &policy, request)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{program:?}"));
        assert!(toy.outlined.iter().all(|&method| !program.methods[method as usize].trivial_only));
        assert_eq!(parsed.table.methods().len(), 1 + parsed.log.inlined());
        inlined += parsed.log.inlined();
        check_code(parsed.function);

        for [a, b] in trained.into_iter().chain([inputs(rng), inputs(rng), inputs(rng)]) {
            let (mut machine, mut runner) = (Machine::new(&program), Runner::new(&program));
            runner.valid_for = rng.u32(0..12);
            let running = [3, a, b, a ^ b, 7, a + b, b];
            let frame = |pos| Frame {
                method: 0,
                pos,
                locals: running[..LOCALS].iter().copied().map(Some).collect(),
                stack: vec![b],
            };
            let (expected, found) = match start {
                Some(pos) => {
                    (machine.run(frame(pos), None, None), runner.run(parsed.function, &running))
                }
                None => (machine.call(0, [a, b], None), runner.run(parsed.function, &[a, b])),
            };
            assert_eq!(
                (found, &runner.machine.trace),
                (expected, &machine.trace),
                "seed {seed}\n{program:?}\n{}",
                parsed.function
            );
            exits += u64::from(runner.exit.is_some());
        }
    }
    assert!(inlined as u64 > seeds && exits > seeds / 4, "{inlined} inlined, {exits} exits");
}

#[test]
fn compiled_code_records_the_interpreters_profile() {
    let mut parser = Parser::new();
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let (program, _) = program(rng);
        let (counters, args) = (program.counters(), [inputs(rng), inputs(rng), inputs(rng)]);
        let record = |method: MethodId| counters.get(method.0 as usize);
        let mut request = Request::new(MethodId(0), SIGNATURE);
        request.record = Some(&record);
        let parsed =
            parser.parse(&mut Toy::new(&program), &DefaultPolicy::default(), request).unwrap();
        let mut runner = Runner::new(&program);
        runner.machine.counters = &counters;
        args.iter().for_each(|args| _ = runner.run(parsed.function, args));
        let recorded = Profile::from_counters(&counters).unwrap();
        assert_eq!(recorded.to_string(), program.profile(args, false).to_string(), "seed {seed}");
    }
}

#[global_allocator]
static ALLOCATOR: ration::Rationed = ration::Rationed;

#[test]
fn each_failed_allocation_is_an_error_and_a_warm_parser_makes_none() {
    let (history, policy) = (History::default(), DefaultPolicy::default());
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let (program, _) = program(rng);
        let profile = program.profile([inputs(rng)].repeat(80), true);
        let mut request = Request::new(MethodId(0), SIGNATURE);
        (request.profile, request.history) = (Some(&profile), Some(&history));
        let parse = |parser: &mut Parser, allowed| {
            let mut toy = Toy { outlined: Vec::with_capacity(10_000), ..Toy::new(&program) };
            let parsed =
                ration::with_allocations(allowed, || parser.parse(&mut toy, &policy, request));
            parsed.map(|parsed| parsed.function.to_string()).map_err(|error| error.error)
        };
        let expected = parse(&mut Parser::new(), usize::MAX);
        for allowed in 0.. {
            let mut parser = Parser::new();
            let first = parse(&mut parser, allowed);
            assert_eq!(parse(&mut parser, usize::MAX), expected);
            if first.is_ok() {
                assert_eq!((&first, &parse(&mut parser, 0)), (&expected, &expected));
                break;
            }
            assert_eq!(first, Err(inlay_base::Error::OutOfMemory));
        }
    }
}
