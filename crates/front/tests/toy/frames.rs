//! Inlined frames: their states, their handlers, their positions and their cost.

use inlay_base::{Error, Limits};
use inlay_codegen::{Compiler, Settings, Target};
use inlay_front::{History, Parsed, Parser, Request};
use inlay_ic::MethodId;
use inlay_inline::{DefaultPolicy, Hint};
use inlay_ir::{Resume, Value};
use inlay_testkit::toy::Op::*;
use inlay_testkit::toy::{Method, Program, Runner, SIGNATURE, Toy};

use crate::inlining::{Options, forward, leaf, with_parsed, with_table};

/// Method 0 has `code`, and a handler for `range` that returns local 1. Method 1 throws odd numbers.
fn catching(
    mut code: Vec<inlay_testkit::toy::Op>,
    range: std::ops::Range<u32>,
    hint: Hint,
) -> Program {
    let handlers = vec![(range, code.len() as u32, false)];
    code.extend([Load(1), Return]);
    let callee = vec![Load(1), If(4), Const(9), Return, Const(7), Throw];
    with_table(vec![Method { handlers, ..code.into() }, Method { hint, ..callee.into() }], [1; 8])
}

#[test]
fn a_handler_sees_a_local_with_the_type_that_it_had_at_the_throw() {
    let history = History::default();
    for (hint, history) in
        [(Hint::Never, None), (Hint::Never, Some(&history)), (Hint::Always, None)]
    {
        let code = vec![Load(1), Load(2), Call(1), StoreAsFloat(1), Load(1), Return];
        let options = Options { history, ..Options::default() };
        with_parsed(&catching(code, 0..4, hint), options, |_, _| {});
    }
}

#[test]
fn throws_to_one_handler_must_agree_on_a_live_locals_type() {
    let call = [Load(1), Load(2), Call(1)];
    let code = [&call[..], &[StoreAsFloat(1)], &call, &[Return]].concat();
    let (program, request) =
        (catching(code, 0..7, Hint::Never), Request::new(MethodId(0), SIGNATURE));
    let mut parser = Parser::new();
    let parsed = parser.parse(&mut Toy::new(&program), &DefaultPolicy::default(), request);
    assert!(matches!(parsed.err().unwrap().error, Error::Invalid { operation: "merge", .. }));
}

#[test]
fn a_call_in_progress_keeps_its_result_local_only_for_a_handler() {
    let history = History::default();
    for (range, is_kept) in [(0..0, false), (0..1, true)] {
        let code = vec![Registers(Call(1).into(), [1, 2, 1]), Load(1), Return];
        let options = Options { history: Some(&history), ..Options::default() };
        with_parsed(
            &catching(code, range, Hint::Always),
            options,
            |Parsed { function, .. }, _| {
                let state = function.states.iter().find(|state| state.resume == Resume::InCall);
                assert_eq!(function.list(state.unwrap().values)[1] != Value::NONE, is_kept);
            },
        );
    }
}

#[test]
fn invalidation_on_entering_an_inlined_method_stops_it_before_its_first_instruction() {
    let callee = Method { traces_entry: true, ..vec![Goto(1), Load(2), Return].into() };
    let program = with_table(vec![forward(Virtual(0)), callee], [1; 8]);
    let history = History::default();
    let options = Options { history: Some(&history), ..Options::default() };
    with_parsed(&program, options, |parsed, _| {
        let mut runner = Runner::new(&program);
        runner.valid_for = 1;
        assert_eq!(
            (runner.run(parsed.function, &[3, 4]), &*runner.machine.trace),
            (Ok(4), &[3][..])
        );
        assert_eq!(runner.exit.map(|(site, _)| (site.method.0, site.pos)), Some((1, 0)));
    });
}

#[test]
fn a_method_that_fits_the_limits_only_without_inlining_is_compiled() {
    let mut code = vec![Load(1), Load(2), Call(1)];
    code.extend((0..200).map(|_| Trace).chain([Return]));
    let callee = [vec![Load(1)], vec![Trace; 30], vec![Return]].concat();
    let program = with_table(vec![code.into(), callee.into()], [1; 8]);
    let parse = |instructions| {
        let mut limits = Limits::default();
        limits.instructions = instructions;
        let (mut parser, request) =
            (Parser::with_limits(limits), Request::new(MethodId(0), SIGNATURE));
        let parsed = parser.parse(&mut Toy::new(&program), &DefaultPolicy::default(), request);
        parsed.map(|parsed| parsed.log.inlined()).ok()
    };
    assert_eq!([300, 225, 100].map(parse), [Some(1), Some(0), None]);
}

/// Each of `depth` methods calls the next in a loop, in a handler's range, and the last is a leaf.
fn nest(depth: u32) -> Program {
    let method = |id| {
        let code = vec![
            Registers(Call(id + 1).into(), [1, 2, 2]),
            Load(2),
            Trace,
            If(5),
            Loop(0),
            Load(2),
            Return,
        ];
        let code = code.into_iter().map(|op| if op == Loop(0) && id > 2 { Goto(5) } else { op });
        Method {
            handlers: vec![(0..1, 6, true)],
            hint: Hint::Always,
            ..code.collect::<Vec<_>>().into()
        }
    };
    with_table((0..depth).map(method).chain([leaf(1, 4)]).collect(), [0; 8])
}

#[test]
#[cfg(target_os = "linux")]
fn the_deepest_inlining_fits_a_small_stack() {
    use inlay_testkit::pages::{SMALL_STACK, stack_used};

    let (program, history) = (nest(60), History::default());
    let (profile, mut parser, mut toy) =
        (program.profile([[1, 2]; 20], true), Parser::new(), Toy::new(&program));
    let request = || {
        let mut request = Request::new(MethodId(0), SIGNATURE);
        (request.profile, request.history) = (Some(&profile), Some(&history));
        request
    };
    let used = stack_used(|| {
        let parsed = parser.parse(&mut toy, &DefaultPolicy::default(), request()).unwrap();
        assert_eq!(parsed.log.inlined(), 48);
    });
    assert!((500..SMALL_STACK).contains(&used), "{used} bytes");
    let function = parser.parse(&mut toy, &DefaultPolicy::default(), request()).unwrap().function;
    assert_eq!(
        Runner::new(&program).run(function, &[5, 8]),
        inlay_testkit::toy::Machine::new(&program).call(0, [5, 8], None)
    );
}

#[test]
fn every_code_address_has_its_chain_of_methods() {
    fn check(target: impl Target, Parsed { function, table, .. }: Parsed<'_>) {
        let (mut settings, mut compiler) = (Settings::default(), Compiler::new(target));
        settings.positions = true;
        let code = compiler.compile(function, &settings).unwrap();
        let mut traces = std::collections::BTreeSet::new();
        for offset in 0..code.bytes.len() as u32 {
            let position = code.metadata().position(offset).unwrap();
            let chain: Vec<_> = table.chain(position).map(|at| (at.method.0, at.pos)).collect();
            // Each method is called by the one before it, at position 0.
            assert!(chain[1..].iter().copied().eq((0..chain[0].0).rev().map(|id| (id, 0))));
            traces.extend((chain[0].1 == 2).then_some(chain[0].0));
        }
        assert!((0..4).all(|method| traces.contains(&method)), "{traces:?}");
    }
    with_parsed(&nest(4), Options::default(), |parsed, _| {
        check(inlay_x86_64::X86_64::default(), parsed);
        check(inlay_aarch64::Aarch64::default(), parsed);
    });
}

#[test]
fn speculation_ends_within_a_block_before_its_states_pass_the_limit() {
    let checks = (0..4000).flat_map(|_| [Load(2), Add, Check]);
    let code = [Load(1)].into_iter().chain(checks).chain([Return]);
    let program = Program { methods: vec![Vec::from_iter(code).into()], tables: Vec::new() };
    let (mut parser, history) = (Parser::new(), History::default());
    let mut request = Request::new(MethodId(0), SIGNATURE);
    request.history = Some(&history);
    let mut toy = Toy { stride: 1000, ..Toy::new(&program) };
    let function = parser.parse(&mut toy, &DefaultPolicy::default(), request).unwrap().function;
    assert!((100..1000).contains(&function.states.len()), "{}", function.states.len());
    assert_eq!(Runner::new(&program).run(function, &[1, 8]), Ok(32_001));
}
