//! Chooses what to do with a loop, by what each trip would save and by how much code that takes.

use inlay_base::Span;
use inlay_ir::loops::Loop;
use inlay_ir::{Body, Effect, Inst, IntCond, Opcode, Value};

use super::LoopPass;
use super::count::Test;
use super::motion::{Ahead, Classifier, Fate};
use super::survey::Survey;
use crate::builder::Step;
use crate::passes::{Gate, Graph, Pass, is_check};

pub const PASSES: [Pass; 6] =
    [Pass::Rotate, Pass::Hoist, Pass::Peel, Pass::Predicate, Pass::Split, Pass::Unroll];
/// Clones may add this many instructions, and as many again as the function has.
pub const FREE_GROWTH: usize = 800;
/// A larger loop is never cloned.
const MOST_CLONED: usize = 240;
/// A clone must save one instruction of each trip for so many that it adds.
const CLONED_PER_SAVING: usize = 24;
/// The same, for a loop that is not known to be hot.
const CLONED_ON_A_GUESS: usize = 8;
/// Splitting slows a loop that turns out short, and the more so with more checks.
const MOST_CHECKS_ON_A_GUESS: usize = 4;
/// A trip must shrink by one part in so many for the function to be copied.
const NOTICEABLE: usize = 12;
/// In a function with no weights or frame states, nothing says that a loop is hot. It is left alone
/// if it has more instructions than this.
pub const MOST_ON_A_GUESS: usize = 400;
/// Loops with fewer trips than these are not peeled or predicated, not split, and not unrolled.
const LEAST_TRIPS: [u32; 3] = [3, 8, 16];
/// The most instructions in all the trips that are unrolled into one.
const MOST_UNROLLED: usize = 56;

#[derive(Clone, Copy)]
pub struct Plan {
    pub survey: Survey,
    pub ahead: Ahead,
    /// Whether the peeled trip is a pre loop.
    pub splits: bool,
    pub predicates: bool,
    /// The test that says how long the loop runs at most.
    pub exit: Option<Test>,
    /// How many trips the main loop makes in one, if there is one.
    pub unrolling: Option<u32>,
    pub tests: Span,
    /// About how many instructions each trip saves.
    pub saved: usize,
}

impl Plan {
    /// Whether this alone is worth copying the function for.
    pub fn is_worth_a_copy(&self) -> bool {
        self.saved * NOTICEABLE >= self.survey.size
    }
}

impl LoopPass {
    /// `room` is how many more instructions clones may add.
    pub(super) fn plan_loop(
        &mut self,
        body: &Body,
        graph: &Graph,
        id: Loop,
        gate: &mut Gate,
        room: &mut usize,
    ) -> Step<Option<Plan>> {
        if body.blocks[graph.loops.all[id].head].cold {
            return Ok(None);
        }
        let (mut survey, first_test) = (Survey::of(body, graph, id), self.tests.len());
        let [is_looping, is_long, is_very_long] =
            LEAST_TRIPS.map(|least| survey.trips.is_none_or(|trips| trips >= least));
        survey.anchor = survey.anchor.filter(|_| is_looping);
        let (size, motions, tests) = (survey.size, &mut self.motions, &mut self.tests);
        let mut c = Classifier { body, graph, survey: &survey, motions, tests, first_test };
        let pressure = c.pressure();
        let most_added = if survey.is_hot { CLONED_PER_SAVING } else { CLONED_ON_A_GUESS };
        let pays = |saved: usize, clones: usize, room: usize| {
            size <= MOST_CLONED && clones * size <= room && saved * most_added >= size
        };

        // Each choice rests on the last, so that any first few of them make a plan.
        let rotates = survey.can_rotate && gate.admits(Pass::Rotate);
        let mut ahead = Ahead { peels: false, rotates, hoists: gate.allows(Pass::Hoist) };
        let saved = c.classify(ahead, pressure)?;
        if ahead.hoists
            && is_looping
            && pays(size, 1, *room)
            && gate.allows(Pass::Peel)
            && c.repeats_itself()
        {
            let more = c.classify(Ahead { peels: true, ..ahead }, pressure)?.saturating_sub(saved);
            ahead.peels = more >= 2 && pays(more, 1, *room) && gate.admits(Pass::Peel);
            if !ahead.peels {
                c.classify(ahead, pressure)?;
            }
        }
        if !ahead.peels && ahead.hoists && !(c.hoisted() > 0 && gate.admits(Pass::Hoist)) {
            ahead.hoists = false;
            c.classify(ahead, pressure)?;
        }

        let is_exit = |test: &Test| test.on_spine && body.insts[test.at].op == Opcode::Branch;
        let is_guard = |test: &Test| test.on_spine && body.insts[test.at].op == Opcode::DeoptIf;
        let first_exit = c.tests[first_test..].iter().find(|test| is_exit(test));
        let is_bounded = first_exit.is_some_and(|exit| exit.linear.extension == Value::NONE);
        let can_predicate = survey.anchor.is_some() && is_bounded && gate.allows(Pass::Predicate);
        let guards =
            c.tests[first_test..].iter().filter(|it| can_predicate && is_guard(it)).count();
        // The main loop has a test of its own.
        let others = (c.tests.len() - first_test - guards).saturating_sub(1);
        let is_long = is_long && (survey.is_hot || others <= MOST_CHECKS_ON_A_GUESS);
        let splits =
            others > guards && is_long && pays(2 * others, 2, *room) && gate.admits(Pass::Split);
        if splits {
            ahead = Ahead { peels: true, rotates: false, hoists: gate.passes.has(Pass::Hoist) };
            c.classify(ahead, pressure)?;
        }
        let exit = c.tests[first_test..].iter().copied().find(is_exit);
        let predicates = guards > 0 && !splits && gate.admits(Pass::Predicate);

        let (mut left, mut is_counted) = (size.saturating_sub(c.hoisted()), false);
        for test in &c.tests[first_test..] {
            let fate = match predicates {
                true if is_guard(test) => Fate::Predicated,
                _ if splits || exit.is_some_and(|exit| exit.at == test.at) => Fate::Counted,
                _ => continue,
            };
            c.motions[test.at].fate = fate;
            is_counted |= fate == Fate::Counted;
            left = left.saturating_sub(if body.insts[test.at].state().is_some() { 4 } else { 2 });
        }
        *room -= size * (usize::from(ahead.peels) + usize::from(splits)).min(*room / size);
        let fits = |&factor: &usize| factor * left <= MOST_UNROLLED && factor * size <= *room;
        // A loop that only computes waits for its results, so on a guess it is not worth the copies.
        let is_access = |value: Value| matches!(body.insts[value].op, Opcode::Load | Opcode::Store);
        let may_gain = || !survey.calls && (survey.is_hot || splits || c.values().any(is_access));
        let factor = [4, 2]
            .into_iter()
            .find(fits)
            .filter(|_| is_counted && is_very_long && may_gain() && gate.admits(Pass::Unroll));
        if let Some(factor) = factor {
            *room -= factor * size;
        }
        c.find_stepped_accesses();

        let unrolling = factor.map(|factor| factor as u32).or(splits.then_some(1));
        let is_changed = ahead.rotates || ahead.peels || ahead.hoists || predicates;
        let tests = Span::new(first_test, self.tests.len());
        let saved = size - left + usize::from(ahead.rotates) + factor.unwrap_or(0);
        let plan = Plan { survey, ahead, splits, predicates, exit, unrolling, tests, saved };
        Ok((is_changed || unrolling.is_some()).then_some(plan))
    }
}

impl Classifier<'_> {
    fn values(&self) -> impl Iterator<Item = Value> {
        let blocks = self.graph.loops.own_blocks(self.survey.id).iter();
        let values = blocks.flat_map(|&block| self.body.blocks[block].insts.ids());
        values.filter(|&value| self.body.insts[value].op.effect() != Effect::Floating)
    }

    /// Whether a load, check or branch stays although its operands never change. Only then can
    /// peeling gain anything.
    fn repeats_itself(&self) -> bool {
        self.values().any(|value| {
            let Inst { op, args, .. } = self.body.insts[value];
            (matches!(op, Opcode::Load | Opcode::Branch)
                || op.effect() == Effect::Traps
                || is_check(op))
                && self.motions[value].fate == Fate::Stays
                && args.iter().all(|&arg| self.is_invariant(arg))
        })
    }

    /// How many instructions leave the loop, with a guard's comparison and state.
    fn hoisted(&self) -> usize {
        let size = |value| match self.motions[value].fate {
            Fate::Hoisted | Fate::Kept => 1,
            Fate::Passed | Fate::Guarded => 4,
            _ => 0,
        };
        self.values().map(size).sum()
    }

    fn find_stepped_accesses(&mut self) {
        let (body, graph, survey) = (self.body, self.graph, self.survey);
        let blocks = graph.loops.own_blocks(survey.id).iter();
        let spine = blocks.filter(|&&block| graph.dominates(block, survey.last_on_spine));
        for value in spine.flat_map(|&block| body.blocks[block].insts.ids::<Value>()) {
            let (inst, index) = (&body.insts[value], body.insts[value].args[1]);
            let Some(linear) =
                self.linear(index).filter(|_| matches!(inst.op, Opcode::Load | Opcode::Store))
            else {
                continue;
            };
            if linear.stride == 0 || linear.extension != Value::NONE {
                continue;
            }
            let sum = &body.insts[index];
            let added = body.constant(sum.args[1]).filter(|_| sum.op == Opcode::Add);
            // What is less than something is not the greatest number, so nothing wraps next to it.
            let extra = match added.map(|bits| sum.ty.signed(bits)) {
                Some(-1) if self.is_tested(index, &[IntCond::Ult]) => -1,
                Some(1) if self.is_tested(sum.args[0], &[IntCond::Ult]) => 1,
                _ if sum.ty.is_wide() || self.is_tested(index, &[IntCond::Ult, IntCond::Ule]) => 0,
                _ if self.dropped().any(|test| extends(body, test, index)) => 0,
                _ => continue,
            };
            self.motions[value].fate = Fate::Stepped(extra);
        }
    }

    /// The tests that are sure to pass throughout the main loop.
    fn dropped(&self) -> impl Iterator<Item = &Test> {
        self.tests[self.first_test..].iter().filter(|it| self.motions[it.at].fate != Fate::Stays)
    }

    fn is_tested(&self, value: Value, conds: &[IntCond]) -> bool {
        self.dropped().any(|test| test.value == value && conds.contains(&test.cond))
    }
}

/// Whether a test counts on the zero-extension of `value`, and so on its not wrapping.
fn extends(body: &Body, test: &Test, value: Value) -> bool {
    let extension = body.insts.lookup(test.linear.extension);
    extension.is_some_and(|inst| (inst.op, inst.args[0]) == (Opcode::Zext, value))
}
