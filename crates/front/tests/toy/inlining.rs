//! What is inlined, and how.

use std::fmt::Write;

use inlay_front::{History, Parsed, Parser, Request};
use inlay_ic::{ClassId, MethodId, Profile, ProfileBuilder};
use inlay_inline::info::MethodFlags;
use inlay_inline::{
    Assumption, Budget, Candidate, Declared, DefaultPolicy, Hint, Location, MethodKind, NoInlining,
    Policy, Standing, StaticImpl, Verdict,
};
use inlay_ir::{Function, Opcode, Reason};
use inlay_testkit::toy::Op::*;
use inlay_testkit::toy::{CHECK, Machine, Method, Op, Program, Runner, SIGNATURE, Toy, Trivial};

/// A method of `size` instructions that adds `marker` to its second argument.
pub fn leaf(marker: i64, size: usize) -> Method {
    let mut code = vec![Load(2), Const(marker), Add];
    code.resize(size - 1, Check);
    code.push(Return);
    code.into()
}

pub fn forward(call: Op) -> Method {
    vec![Load(1), Load(2), call, Return].into()
}

fn name(method: MethodId, out: &mut dyn Write) -> std::fmt::Result {
    write!(out, "m{}", method.0)
}

#[derive(Default)]
pub struct Options<'a> {
    pub profile: Option<&'a Profile>,
    pub history: Option<&'a History>,
    pub policy: Option<&'a dyn Policy>,
    pub declared: Option<Declared>,
    pub closure: Option<ClassId>,
}

/// Parses method 0, checks it against the interpreter, and hands it on.
pub fn with_parsed<T>(
    program: &Program,
    options: Options<'_>,
    inspect: impl FnOnce(Parsed<'_>, &Toy<'_>) -> T,
) -> T {
    let (mut parser, mut toy, default) =
        (Parser::new(), Toy::new(program), DefaultPolicy::default());
    let mut passes = inlay_opt::Passes::ALL;
    passes.keep_snapshots = true;
    parser.set_passes(passes);
    (toy.declared, toy.closure) = (options.declared, options.closure);
    let mut request = Request::new(MethodId(0), SIGNATURE);
    (request.profile, request.history) = (options.profile, options.history);
    let parsed = parser.parse(&mut toy, options.policy.unwrap_or(&default), request).unwrap();
    for args in (0..16).map(|a| [a, 3 * a + 1]) {
        assert_eq!(
            Runner::new(program).run(parsed.function, &args),
            Machine::new(program).call(0, args, None)
        );
    }
    inspect(parsed, &toy)
}

/// Each decision as its indented target, binding, outcome and reason.
pub fn decisions(program: &Program, options: Options<'_>) -> Vec<String> {
    with_parsed(program, options, |parsed, _| {
        let lines = parsed.log.decisions().iter().map(|decision| {
            let target = decision.target.map_or("?".to_owned(), |(method, binding)| {
                format!("m{} {}", method.0, binding.name())
            });
            format!(
                "{}{target} {}: {}",
                " ".repeat(decision.level as usize),
                decision.outcome.name(),
                decision.reason
            )
        });
        lines.collect()
    })
}

fn count(function: &Function, op: Opcode) -> usize {
    function.insts.iter().filter(|inst| inst.op == op).count()
}

fn profiled(profile: &Profile) -> Options<'_> {
    Options { profile: Some(profile), ..Options::default() }
}

pub fn with_table(methods: Vec<Method>, table: [u32; 8]) -> Program {
    Program { methods, tables: vec![table] }
}

fn loop_over(body: Vec<Op>) -> Program {
    let code = [vec![Load(1), New(2), Store(3)], body, vec![Loop(3), Load(2), Return]].concat();
    with_table(vec![code.into(), leaf(1, 4), leaf(2, 4)], [1, 1, 2, 1, 1, 1, 1, 1])
}

#[test]
fn a_local_that_a_loop_leaves_alone_keeps_its_class() {
    let program = loop_over(vec![Load(3), Load(2), Virtual(0), Store(2)]);
    assert_eq!(decisions(&program, Options::default()), ["m2 exact inlined: tiny"]);
    // Only the fuel and the sum go round.
    let as_built = |parsed: Parsed<'_>, _: &Toy<'_>| count(&parsed.snapshots[0].1, Opcode::Param);
    assert_eq!(with_parsed(&program, Options::default(), as_built), 2);
}

#[test]
fn a_class_that_every_path_round_a_loop_agrees_on_binds_late() {
    let body = |class| vec![Load(3), Load(2), Virtual(0), Store(2), Load(2), New(class), Store(3)];
    assert_eq!(decisions(&loop_over(body(2)), Options::default()), ["m2 late inlined: tiny"]);
    assert_eq!(decisions(&loop_over(body(1)), Options::default()), ["? called: no profile"]);
}

#[test]
fn an_irreducible_loop_does_not_keep_the_first_entrys_class() {
    // Both entries set local 3, to different classes, and the loop never does.
    let code = vec![
        Load(2),
        New(2),
        Store(3),
        Load(1),
        If(9),
        Load(2),
        New(1),
        Store(3),
        Goto(13),
        Load(3),
        Load(2),
        Virtual(0),
        Store(2),
        Loop(9),
        Load(2),
        Return,
    ];
    let program = Program {
        methods: [vec![code.into()], loop_over(vec![]).methods[1..].to_vec()].concat(),
        ..loop_over(vec![])
    };
    assert_eq!(decisions(&program, Options::default()), ["? called: no profile"]);
}

#[test]
fn facts_pass_through_merges_arguments_and_results() {
    let maker = vec![Load(1), If(5), Load(1), New(2), Return, Load(2), New(2), Return];
    let root = vec![Load(1), Load(2), Call(3), Load(2), Call(4), Return];
    let program = with_table(
        vec![root.into(), leaf(1, 4), leaf(2, 4), maker.into(), forward(Virtual(0))],
        [1, 1, 2, 1, 1, 1, 1, 1],
    );
    let expected =
        ["m3 static inlined: tiny", "m4 static inlined: tiny", " m2 exact inlined: tiny"];
    assert_eq!(decisions(&program, Options::default()), expected);
}

fn polymorphic() -> (Program, Profile) {
    let program = with_table(
        vec![forward(Virtual(0)), leaf(10, 4), leaf(20, 4), leaf(30, 4)],
        [3, 1, 1, 1, 2, 3, 3, 3],
    );
    let classes = [[1; 20], [3; 20], [4; 20], [4; 20], [4; 20]].concat();
    let profile = program.profile(classes.into_iter().map(|class| [class, 0]), false);
    (program, profile)
}

#[test]
fn classes_are_tested_by_frequency_in_ranges_with_one_body_each() {
    let (program, profile) = polymorphic();
    assert_eq!(
        decisions(&program, profiled(&profile)),
        ["m2 profiled inlined: tiny", "m1 profiled inlined: tiny"]
    );
    with_parsed(&program, profiled(&profile), |parsed, _| {
        // One class load, two tests, and one call for the rest.
        assert_eq!(
            [Opcode::Wrap, Opcode::Branch, Opcode::Call].map(|op| count(parsed.function, op)),
            [1, 2, 1]
        );
        let calls = |class| {
            let mut runner = Runner::new(&program);
            runner.run(parsed.function, &[class, 0]).unwrap();
            runner.calls
        };
        // Class 2 was never seen, but lies in the range.
        assert_eq!([0, 1, 2, 3, 4, 5].map(calls), [1, 0, 0, 0, 0, 1]);
    });
}

#[test]
fn a_speculation_that_failed_is_not_made_again() {
    let (mut program, profile) = polymorphic();
    program.methods[2] = leaf(20, 5);
    let mut history = History::default();
    let mut reasons = Vec::new();
    while let Some((site, reason)) = with_parsed(
        &program,
        Options { history: Some(&history), ..profiled(&profile) },
        |parsed, _| {
            [[0, 0], [4, 4]].iter().find_map(|args| {
                let mut runner = Runner::new(&program);
                runner.run(parsed.function, args).unwrap();
                runner.exit
            })
        },
    ) {
        history.record(MethodId(0), site, reason);
        reasons.push((site.method.0, reason));
    }
    assert_eq!(reasons, [(0, Reason::RECEIVER), (2, CHECK)]);
}

#[test]
fn a_forbidden_speculation_is_never_made_and_is_no_failure() {
    let (program, mut history) = (with_table(vec![leaf(1, 6)], [0; 8]), History::default());
    let guards = |history: &History| {
        let options = Options { history: Some(history), ..Options::default() };
        with_parsed(&program, options, |parsed, _| count(parsed.function, Opcode::DeoptIf))
    };
    let mut forbid = |pos, reason| {
        history.forbid(Location { method: MethodId(0), pos }, reason);
        (guards(&history), history.failures(MethodId(0)))
    };
    // The two checks are alike, so one guard serves while either may speculate.
    assert_eq!([forbid(3, CHECK), forbid(4, Reason::RECEIVER)], [(1, 0); 2]);
    assert_eq!(forbid(4, CHECK), (0, 0));
}

#[test]
fn the_log_tells_a_stale_profile_from_none() {
    let root = vec![Load(1), Load(2), Virtual(0), Return];
    let program = with_table(vec![root.into(), leaf(1, 4), leaf(2, 4)], [1, 2, 1, 1, 1, 1, 1, 1]);
    let reason = |method, fingerprint| {
        let mut builder = ProfileBuilder::new();
        builder.method(MethodId(method), fingerprint).unwrap().entries(1);
        decisions(&program, profiled(&builder.finish().unwrap()))
    };
    assert_eq!(reason(0, 7), ["? called: stale profile"]);
    assert_eq!([reason(0, 0), reason(1, 7)], [["? called: no profile"]; 2]);
}

#[test]
fn a_parser_counts_transformations_for_bisecting() {
    let program = loop_over(vec![Load(2), Load(1), Load(1), Add, Xor, Store(2)]);
    let made = |bisect| {
        let (mut parser, mut passes) = (Parser::new(), inlay_opt::Passes::ALL);
        passes.bisect = bisect;
        parser.set_passes(passes);
        let request = Request::new(MethodId(0), SIGNATURE);
        parser.parse(&mut Toy::new(&program), &NoInlining, request).unwrap();
        parser.transformations()
    };
    assert_eq!(made(Some(0)), (0, None));
    assert!(matches!((made(Some(1)), made(None)), ((1, Some(_)), (1.., Some(_)))));
}

#[test]
fn a_method_that_keeps_failing_stops_speculating() {
    let ((program, profile), mut history) = (polymorphic(), History::default());
    let guards = |history: &History| {
        with_parsed(
            &program,
            Options { history: Some(history), ..profiled(&profile) },
            |parsed, _| count(parsed.function, Opcode::DeoptIf),
        )
    };
    (1..History::MAX_FAILURES).for_each(|_| history.record_invalidation(MethodId(0)));
    assert_eq!(guards(&history), 1);
    history.record_invalidation(MethodId(0));
    assert_eq!(guards(&history), 0);
}

#[test]
fn a_branch_that_was_never_taken_becomes_an_exit() {
    let program = with_table(
        vec![vec![Load(1), If(4), Load(2), Return, Load(2), Trace, Return].into()],
        [0; 8],
    );
    let (profile, history) = (program.profile([[0, 0]; 50], false), History::default());
    let shape = |history| {
        with_parsed(&program, Options { history, ..profiled(&profile) }, |parsed, _| {
            [Opcode::DeoptIf, Opcode::Call].map(|op| count(parsed.function, op))
        })
    };
    assert_eq!((shape(Some(&history)), shape(None)), ([1, 0], [0, 1]));
}

#[test]
fn only_code_with_assumptions_watches_after_its_calls() {
    let history = History::default();
    let watches = |table| {
        let root = vec![Load(1), Trace, Load(2), Virtual(0), Return];
        let program = with_table(vec![root.into(), leaf(1, 4), leaf(2, 4)], table);
        with_parsed(
            &program,
            Options { history: Some(&history), ..Options::default() },
            |parsed, _| (parsed.assumptions.len(), count(parsed.function, Opcode::Watch)),
        )
    };
    assert_eq!((watches([1; 8]), watches([1, 2, 1, 1, 1, 1, 1, 1])), ((1, 2), (0, 0)));
}

#[test]
fn the_hottest_call_gets_the_budget_wherever_it_stands() {
    let root = vec![Load(1), Load(2), Call(1), Load(2), Call(2), Loop(3), Return];
    let program = with_table(vec![root.into(), leaf(1, 60), forward(Call(3)), leaf(3, 60)], [0; 8]);
    let profile = program.profile([[1, 1]; 100], false);
    let policy = DefaultPolicy {
        budget: Budget { size: 100, ..Budget::default() },
        ..DefaultPolicy::default()
    };
    let expected =
        ["m1 static called: over budget", "m2 static inlined: tiny", " m3 static inlined: hot"];
    assert_eq!(
        decisions(&program, Options { policy: Some(&policy), ..profiled(&profile) }),
        expected
    );
}

#[test]
fn recursion_ends() {
    let code = [
        vec![Load(1), If(4), Load(2), Return, Const(0), Load(2), Xor, New(0), Load(2), Call(0)],
        vec![Check; 3],
        vec![Return],
    ]
    .concat();
    let mut program = with_table(vec![code.into()], [0; 8]);
    assert_eq!(
        decisions(&program, Options::default()),
        ["m0 static inlined: small", " m0 static called: too recursive"]
    );
    program.methods[0].hint = Hint::Always;
    assert_eq!(
        decisions(&program, Options::default()).last().unwrap(),
        "    m0 static called: too recursive"
    );
}

#[test]
fn dispatchers_and_intrinsics_pass_the_depth_limit() {
    let special = |kind, method| Method { kind, ..method };
    let methods = vec![
        forward(Call(1)),
        forward(Virtual(0)),
        special(MethodKind::Dispatcher, forward(Call(5))),
        special(MethodKind::Intrinsic, leaf(3, 50)),
        leaf(4, 4),
        leaf(5, 4),
    ];
    let program = with_table(methods, [2, 3, 4, 4, 4, 4, 4, 4]);
    let profile = program.profile([[0, 0], [0, 0], [1, 0], [2, 0]].repeat(40), false);
    let policy = DefaultPolicy {
        tiny_size: 0,
        budget: Budget { depth: 1, ..Budget::default() },
        ..DefaultPolicy::default()
    };
    let expected = [
        "m1 static inlined: small",
        " m4 profiled called: too deep",
        " m2 profiled inlined: dispatcher",
        "  m5 static inlined: small",
        " m3 profiled inlined: intrinsic",
    ];
    assert_eq!(
        decisions(&program, Options { policy: Some(&policy), ..profiled(&profile) }),
        expected
    );
}

#[test]
fn a_policy_can_veto_and_force() {
    struct Contrary;
    impl Policy for Contrary {
        fn judge(&self, candidate: &Candidate) -> Verdict {
            if candidate.info.size > 100 {
                Verdict::Force("the larger the better")
            } else {
                Verdict::Veto("too small")
            }
        }

        fn budget(&self) -> Budget {
            Budget { size: 0, depth: 0, recursion: 0 }
        }
    }
    let program = with_table(
        vec![
            vec![Load(1), Load(2), Call(1), Load(2), Call(2), Return].into(),
            leaf(1, 4),
            leaf(2, 500),
        ],
        [0; 8],
    );
    let by = |policy| decisions(&program, Options { policy: Some(policy), ..Options::default() });
    assert_eq!(
        by(&Contrary),
        ["m1 static called: too small", "m2 static inlined: the larger the better"]
    );
    assert_eq!(
        by(&NoInlining),
        ["m1 static called: inlining is off", "m2 static called: inlining is off"]
    );
}

#[test]
fn a_shared_method_uses_its_callers_own_cache() {
    let pass = |class| vec![Const(class), Load(1), New(0), Xor, Load(2), Call(1)];
    let root = [pass(2), pass(3), vec![Add, Return]].concat();
    let program = with_table(
        vec![root.into(), forward(Virtual(0)), leaf(2, 4), leaf(3, 4)],
        [2, 2, 2, 3, 3, 3, 3, 3],
    );
    let inner = |per_caller| {
        let profile = program.profile([[1, 1]; 50], per_caller);
        decisions(&program, profiled(&profile))
            .iter()
            .filter_map(|line| Some(line.strip_prefix(' ')?[..2].to_owned()))
            .collect::<Vec<_>>()
    };
    assert_eq!(inner(false), ["m2", "m3", "m2", "m3"]);
    assert_eq!(inner(true), ["m2", "m3"]);
}

#[test]
fn a_trivial_only_target_never_has_ir_generated() {
    let native = |trivial| Method {
        trivial,
        trivial_only: true,
        ..vec![Load(1), Load(2), Add, Return].into()
    };
    let late = loop_over(vec![Load(3), Load(2), Virtual(0), Store(2), Load(2), New(2), Store(3)])
        .methods[0]
        .clone();
    for (trivial, outcome) in [
        (Trivial::Transforms, "trivial: tiny"),
        (Trivial::Declines, "called: only trivial inlining is allowed"),
    ] {
        for (root, binding) in [
            (forward(Call(1)), "static"),
            (forward(Virtual(0)), "profiled"),
            (late.clone(), "late"),
        ] {
            let program = with_table(vec![root, native(trivial)], [1; 8]);
            let profile = program.profile([[2, 2]; 50], false);
            assert_eq!(
                decisions(&program, profiled(&profile)),
                [format!("m1 {binding} {outcome}")]
            );
            with_parsed(&program, profiled(&profile), |_, toy| assert!(!toy.outlined.contains(&1)));
        }
    }
}

#[test]
fn a_failed_attempt_leaves_no_trace() {
    let failing = [
        (Method::from(vec![Load(1), Load(2), Call(2), Trace, Refuse, Return]), "the toy refuses"),
        (
            Method { trivial: Trivial::GivesUpHalfWay, ..leaf(1, 4) },
            "trivial inlining gave up half way",
        ),
        (
            Method::from(vec![Load(1), Return, Goto(77)]),
            "a branch, handler or entry does not lead to an instruction",
        ),
    ];
    for (callee, reason) in failing {
        let root = vec![Load(1), Load(2), Call(1), Load(2), Call(2), Return];
        let mut program = with_table(vec![root.into(), callee, leaf(2, 4)], [0; 8]);
        let result = |program: &Program| {
            with_parsed(program, Options::default(), |parsed, _| {
                (parsed.function.to_string(), parsed.table.try_clone().unwrap())
            })
        };
        assert_eq!(
            decisions(&program, Options::default()),
            [format!("m1 static called: {reason}"), "m2 static inlined: tiny".to_owned()]
        );
        let failed = result(&program);
        program.methods[1].hint = Hint::Never;
        assert_eq!(failed, result(&program));
    }
}

#[test]
fn a_position_gives_its_chain_of_methods() {
    let program = with_table(
        vec![
            forward(Call(1)),
            vec![Const(0), Load(1), Load(2), Call(2), Return].into(),
            vec![Load(1), Trace, Return].into(),
        ],
        [0; 8],
    );
    with_parsed(&program, Options::default(), |Parsed { function, table, .. }, _| {
        let call =
            function.insts.ids().find(|&value| function.insts[value].op == Opcode::Call).unwrap();
        let chain: Vec<_> =
            table.chain(function.positions[call]).map(|site| (site.method.0, site.pos)).collect();
        assert_eq!(chain, [(2, 1), (1, 3), (0, 2)]);
    });
}

#[test]
fn logs_keep_names_as_text() {
    let program = with_table(vec![forward(Call(1)), forward(Virtual(0)), leaf(2, 4)], [2; 8]);
    with_parsed(&program, Options::default(), |parsed, _| {
        let tree =
            "m0\n  @2 m1 (static, size 4): inlined, tiny\n    @2 (virtual): called, no profile\n";
        assert_eq!(parsed.log.tree(&name).to_string(), tree);
        let awkward = |_: MethodId, out: &mut dyn Write| out.write_str("<a&\"\n\0>");
        let xml = "<compilation method=\"N\">\n  \
            <call pos=\"2\" method=\"N\" binding=\"static\" size=\"4\" outcome=\"inlined\" reason=\"tiny\">\n    \
            <call pos=\"2\" outcome=\"called\" reason=\"no profile\"/>\n  </call>\n</compilation>\n";
        assert_eq!(
            parsed.log.xml(&awkward).to_string(),
            xml.replace('N', "&#60;a&#38;&#34;&#10;\u{fffd}&#62;")
        );
        assert_eq!(parsed.log.tree(&awkward).to_string().lines().count(), 3);
    });
}

#[test]
fn bytecode_that_contradicts_itself_is_an_error() {
    let cases = [
        (vec![Load(1), If(3), Const(1), Const(2), Return], "paths disagree on the operand stack"),
        (vec![Load(1), If(4), Const(1), Store(9), Load(9), Return], "only one sets it"),
        (vec![Add, Return], "the operand stack is empty"),
        (vec![Load(9), Return], "read before it is written"),
        (vec![Load(1)], "must not fall through"),
        (vec![Load(1), Refuse, Return], "method 0, position 1: bytecode: the toy refuses"),
    ];
    let mut parser = Parser::new();
    for (code, cause) in cases {
        let program = with_table(vec![code.into()], [0; 8]);
        let error = parser
            .parse(&mut Toy::new(&program), &NoInlining, Request::new(MethodId(0), SIGNATURE))
            .err()
            .unwrap();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn inline_info_binds_a_call_only_while_it_stands() {
    // Methods 1 and 2 are forwarders to 3, so any of them gives the right result.
    let methods = vec![forward(Virtual(0)), forward(Call(3)), forward(Call(3)), leaf(1, 4)];
    let (program, history) = (with_table(methods, [1, 2, 1, 2, 1, 2, 1, 2]), History::default());
    let outcome = |declared, history| {
        let options = || Options { declared: Some(declared), history, ..Options::default() };
        let assumptions = with_parsed(&program, options(), |parsed, _| parsed.assumptions.len());
        (decisions(&program, options()).remove(0), assumptions)
    };
    let implemented =
        |self_type| Some(StaticImpl { method: MethodId(3), self_type: ClassId(self_type) });
    let (method, flags, standing) = (MethodId(1), MethodFlags::FINAL, Standing::Sealed);
    let sealed = Declared { method, flags, class_is_final: false, static_impl: None, standing };
    let open = Declared { flags: MethodFlags::empty(), ..sealed };
    let assumed = Declared { standing: Standing::Until(Assumption(9)), ..sealed };
    let in_trait = Declared { flags: flags | MethodFlags::STATIC_IMPL, ..sealed };
    let (bound, unbound) = ("m1 final inlined: tiny", "? called: no profile");
    for (declared, history, expected) in [
        (sealed, None, (bound, 0)),
        (open, None, (unbound, 0)),
        (Declared { class_is_final: true, ..open }, None, (bound, 0)),
        (assumed, Some(&history), (bound, 1)),
        (assumed, None, (unbound, 0)),
        (in_trait, None, (unbound, 0)),
        (Declared { static_impl: implemented(0), ..in_trait }, None, ("m3 trait inlined: tiny", 0)),
        (Declared { static_impl: implemented(1), ..in_trait }, None, (unbound, 0)),
        (
            Declared { standing: Standing::Contradicted, ..sealed },
            None,
            ("m1 final called: an override contradicts its inline info", 0),
        ),
    ] {
        let (decision, assumptions) = outcome(declared, history);
        assert_eq!((&*decision, assumptions), expected);
    }
}

#[test]
fn a_callee_that_is_handed_a_closure_is_favoured() {
    let root = vec![Load(1), Load(2), New(5), Call(1), Return];
    let program = with_table(vec![root.into(), leaf(1, 300)], [0; 8]);
    let with = |class| {
        decisions(&program, Options { closure: Some(ClassId(class)), ..Options::default() })
    };
    assert_eq!(with(5), ["m1 static inlined: handed a closure"]);
    assert_eq!(with(4), ["m1 static called: not hot enough for its size"]);
}
