//! The front end and the inliner, on random toy programs, against the toy's interpreter.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use inlay_jit::front::{History, Parsed, Parser, Request};
use inlay_jit::ic::{ClassId, MethodId, Profile};
use inlay_jit::inline::{Budget, Candidate, DefaultPolicy, Location, NoInlining, Policy, Verdict};
use inlay_jit::{Error, Limit, Limits, Passes, Reason};
use inlay_testkit::Dice;
use inlay_testkit::toy::{
    self, Frame, Generated, LACKING, LOCALS, Machine, Program, RUNNING, Runner, SIGNATURE, Shape,
    Toy,
};

use crate::{Seen, compile};

const ROOT: MethodId = MethodId(0);
/// Makes frame states so large that speculation must end.
const HUGE_STRIDE: u32 = 5000;

/// A few large methods, with any graph of branches and handlers.
pub fn graphs(bytes: &[u8], seen: &mut Seen) {
    let mut dice = Dice::new(bytes);
    let shape = Shape { methods: dice.range(1..=2), statements: 70 };
    check(&mut dice, shape, seen);
}

/// Many small methods, in random hierarchies.
pub fn inlining(bytes: &[u8], seen: &mut Seen) {
    let mut dice = Dice::new(bytes);
    let shape = Shape { methods: dice.pick(&[6, 3, 9]), statements: 12 };
    check(&mut dice, shape, seen);
}

/// The default policy with random sizes, or a policy whose answers follow no reason.
struct Whims {
    default: DefaultPolicy,
    seed: Option<u8>,
}

impl Policy for Whims {
    fn judge(&self, candidate: &Candidate) -> Verdict {
        let Some(seed) = self.seed else { return self.default.judge(candidate) };
        let mut hasher = DefaultHasher::new();
        (seed, candidate.call, candidate.callee, candidate.depth).hash(&mut hasher);
        match hasher.finish() % 8 {
            0 if candidate.depth < 3 => Verdict::Force("a whim"),
            1 | 2 => Verdict::Veto("a whim"),
            _ => Verdict::Inline("a whim"),
        }
    }

    fn budget(&self) -> Budget {
        self.default.budget
    }
}

/// Everything about one case but the program.
struct Setting {
    variant: u16,
    policy: Whims,
    limits: Limits,
    /// The arguments of each run, and how long the code stays valid in it. The first two are trained.
    runs: [([i64; 2], u32); 5],
    start: Option<u8>,
    speculates: bool,
    claims: bool,
    closure: Option<ClassId>,
    analyses: u8,
    stride: u32,
}

impl Setting {
    fn new(dice: &mut Dice<'_>) -> Self {
        let (size, depth) = (dice.range(0..=500), dice.range(0..=6));
        let budget = Budget { size, depth, recursion: dice.range(0..=2) };
        let default = DefaultPolicy { tiny_size: dice.range(0..=10), budget, ..Default::default() };
        let mut limits = Limits::default();
        match dice.below(16) {
            13 => limits.instructions = dice.range(20..=600),
            14 => limits.blocks = dice.range(4..=100),
            15 => limits.operands = dice.range(4..=400),
            9 | 10 | 12 => limits.work = dice.range(20..=1500),
            11 => {
                (limits.inlined_size, limits.inline_depth) =
                    (dice.range(0..=200), dice.range(0..=3))
            }
            _ => {}
        }
        let mut run = || (dice.any::<[i8; 2]>().map(i64::from), dice.range(0..=12));
        Self {
            runs: [(); 5].map(|()| run()),
            variant: dice.any(),
            policy: Whims { default, seed: dice.one_in(3).then(|| dice.any()) },
            limits,
            start: dice.one_in(3).then(|| dice.any()),
            speculates: !dice.one_in(5),
            claims: dice.one_in(3),
            closure: dice.one_in(3).then(|| ClassId(dice.range(0..=7))),
            analyses: dice.pick(&[0, 2, 20]),
            // With more locals, the front end changes how it keeps sets, states and loops.
            stride: if dice.one_in(4) { dice.pick(&[13, 13, 60, 60, 210, HUGE_STRIDE]) } else { 1 },
        }
    }
}

fn check(dice: &mut Dice<'_>, shape: Shape, seen: &mut Seen) {
    let (setting, source) = (Setting::new(dice), dice.below(8));
    let Generated { program, starts } = toy::generate(dice, shape);
    let trained = [setting.runs[0].0, setting.runs[1].0];
    let profile = match source {
        0..4 => Some(program.profile(trained.repeat(16), source % 2 == 0)),
        4..6 => Some(toy::lies(dice, &program)),
        6 => None,
        _ => return recording(program, &setting),
    };
    let start = setting.start.map(|index| starts[usize::from(index) % starts.len()]);
    let (mut parser, mut passes) = (Parser::with_limits(setting.limits), Passes::ALL);
    (passes.verify, passes.log_loops) = (true, setting.variant % 2 == 0);
    parser.set_passes(passes);
    let (mut parser, mut history) = (parser.keeping_analyses(setting.analyses), History::default());
    let (mut failed, mut toy) = (Vec::new(), Toy::new(&program));
    (toy.claims, toy.closure, toy.stride) = (setting.claims, setting.closure, setting.stride);

    // As a VM would, this compiles again after each failed speculation. That must come to an end.
    for round in 0..=History::MAX_FAILURES {
        let mut request = Request::new(ROOT, if start.is_some() { RUNNING } else { SIGNATURE });
        (request.start, request.profile) = (start, profile.as_ref());
        request.history = setting.speculates.then_some(&history);
        let mut outcome = |parser: &mut Parser| {
            let parsed = parser.parse(&mut toy, &setting.policy, request);
            parsed.map(|parsed| parsed.function.try_clone().unwrap()).map_err(|error| error.error)
        };
        if round == 0 && setting.analyses > 0 {
            assert!(
                outcome(&mut parser) == outcome(&mut parser),
                "a warm parser differs\n{program:?}"
            );
        }
        let parsed = match parser.parse(&mut toy, &setting.policy, request) {
            Ok(parsed) => parsed,
            Err(error) => {
                let is_due = |limit| match limit {
                    Limit::InlinedSize | Limit::InlineDepth => false,
                    Limit::Operands if setting.stride == HUGE_STRIDE => true,
                    _ => setting.limits.max(limit) < Limits::default().max(limit),
                };
                let is_due = matches!(error.error, Error::Limit { limit, .. } if is_due(limit));
                assert!(is_due, "{error}\n{program:?}");
                let alone = parser.parse(&mut toy, &NoInlining, request);
                assert!(alone.is_err(), "{error}, but it fits without inlining\n{program:?}");
                return seen.note("past a limit");
            }
        };
        assert!(toy.outlined.iter().all(|&method| !program.methods[method as usize].trivial_only));
        assert_eq!(parsed.table.methods().len(), 1 + parsed.log.inlined());
        let size = parsed.table.total_size() - program.methods[0].code.len() as u32;
        let depth = |(_, _, call)| parsed.table.chain(call).count() as u32;
        let depth = parsed.table.entries().skip(1).map(depth).max().unwrap_or(0);
        assert!(size <= setting.limits.inlined_size && depth <= setting.limits.inline_depth);
        if round == 0 && setting.stride < HUGE_STRIDE {
            compile::anywhere(parsed.function, setting.variant, seen);
            observe(&program, parsed, seen);
        }
        let exits = setting.runs.map(|run| compare(&program, parsed, start, run));
        let exit = exits.into_iter().flatten().find(|exit| exit.1 != Reason::INVALIDATED);
        seen.add("exits", exits.iter().flatten().count());
        let Some((site, reason)) = exit else { return };
        assert!(!failed.contains(&(site, reason)), "{reason} again at {site:?}\n{program:?}");
        failed.push((site, reason));
        history.record(ROOT, site, reason);
        seen.note("recompiled");
    }
    panic!("recompiling never ends\n{program:?}");
}

fn observe(program: &Program, parsed: Parsed<'_>, seen: &mut Seen) {
    seen.add("inlined", parsed.log.inlined());
    seen.note_if("locals in the frame", !parsed.function.slots.is_empty());
    seen.add("blocks", parsed.function.blocks.len());
    let names = |method: MethodId, out: &mut dyn Write| write!(out, "<{}>", method.0);
    let xml = parsed.log.xml(&names).to_string();
    assert_eq!(xml.matches("<call ").count(), parsed.log.decisions().len(), "{xml}");
    assert!(parsed.log.tree(&names).to_string().lines().count() > parsed.log.decisions().len());
    for decision in parsed.log.decisions() {
        seen.note(decision.outcome.name());
        let Some((target, binding)) = decision.target else { continue };
        seen.note(binding.name());
        let method = &program.methods[target.0 as usize];
        let is_inlined = parsed.table.methods().any(|method| method == target);
        let returns = method.code.iter().position(|op| *op == toy::Op::Return);
        let throws = method.code.iter().position(|op| *op == toy::Op::Throw);
        seen.note_if(
            "a callee that throws early",
            is_inlined && throws.is_some() && throws < returns,
        );
        let is_partial = |table: &[u32; 8]| table.contains(&target.0) && table.contains(&LACKING);
        let is_guarded = binding.name() == "profiled" && program.tables.iter().any(is_partial);
        seen.note_if("a guard beside a class that lacks the method", is_guarded);
    }
}

/// Runs the IR and the interpreter, and gives where and why the IR deoptimised.
fn compare(
    program: &Program,
    parsed: Parsed<'_>,
    start: Option<u32>,
    ([a, b], valid_for): ([i64; 2], u32),
) -> Option<(Location, Reason)> {
    let (mut machine, mut runner) = (Machine::new(program), Runner::new(program));
    runner.valid_for = if valid_for < 10 { valid_for } else { u32::MAX };
    let (expected, found) = match start {
        Some(pos) => {
            let running = [3, a, b, a ^ b, 7, a + b, b];
            let locals = running[..LOCALS].iter().copied().map(Some).collect();
            let frame = Frame { method: 0, pos, locals, stack: vec![b] };
            (machine.run(frame, None, None), runner.run(parsed.function, &running))
        }
        None => (machine.call(0, [a, b], None), runner.run(parsed.function, &[a, b])),
    };
    let (found, expected) = ((found, &runner.machine.trace), (expected, &machine.trace));
    assert_eq!(found, expected, "for {a} and {b}\n{program:?}\n{}", parsed.function);
    runner.exit
}

/// Code that records must make the profile that the interpreter does.
fn recording(mut program: Program, setting: &Setting) {
    // A method that is replaced by a few instructions is never entered.
    program.methods.iter_mut().for_each(|method| method.trivial = toy::Trivial::Declines);
    let program = &program;
    let (counters, args) = (program.counters(), setting.runs.map(|run| run.0));
    let record = |method: MethodId| counters.get(method.0 as usize);
    let (mut parser, mut request) = (Parser::new(), Request::new(ROOT, SIGNATURE));
    request.record = Some(&record);
    let parsed = parser.parse(&mut Toy::new(program), &setting.policy, request).unwrap();
    let mut runner = Runner::new(program);
    runner.machine.counters = &counters;
    args.iter().for_each(|args| _ = runner.run(parsed.function, args));
    let recorded = Profile::from_counters(&counters).unwrap();
    assert_eq!(recorded.to_string(), program.profile(args, false).to_string(), "{program:?}");
}
