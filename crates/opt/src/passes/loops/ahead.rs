//! What is computed and checked once, ahead of a loop.

use inlay_ir::{Effect, IntCond, State, Value};

use super::count::{Test, alike, least};
use super::emit::Emitter;
use super::motion::{Fate, Motion};
use crate::builder::Step;

impl Emitter<'_, '_> {
    /// Computes what is hoisted, and makes the checks that the anchor allows, in the loop's own order.
    pub fn invariants(&mut self) -> Step {
        let source = self.c.source;
        self.c.begin_era();
        self.c.read_params(self.head);
        for value in self.blocks.iter().flat_map(|&block| source.blocks[block].insts.ids()) {
            let (inst, motion) = (&source.insts[value], self.motions[value]);
            match motion.fate {
                _ if inst.op.effect() == Effect::Floating => {}
                Fate::Hoisted | Fate::Kept => {
                    self.compute(value)?;
                    self.motions[value].copy = self.c.operand(value);
                }
                Fate::Guarded => {
                    self.compute(inst.args[0])?;
                    let fails = self.c.operand(inst.args[0]);
                    self.deopt_if(fails)?;
                }
                _ if motion.is_tried => {
                    let mut tests = self.tests.iter().filter(|test| test.at == value);
                    tests.try_for_each(|test| self.deopt_unless(test))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives a value of the loop, which changes in a known way, the copy that it has on the coming trip.
    fn compute(&mut self, value: Value) -> Step {
        let (source, id) = (self.c.source, self.plan.survey.id);
        let mut next = Some(value);
        while let Some(value) = next.or_else(|| self.waiting.pop()) {
            let is_missing = |&value: &Value| {
                self.motions
                    .lookup(value)
                    .is_some_and(|it| it.owner == id && it.fate != Fate::Kept && !it.is_computed)
                    && source.insts[value].op.effect() != Effect::Floating
            };
            next = source
                .insts
                .lookup(value)
                .filter(|_| is_missing(&value))
                .and_then(|inst| inst.args.into_iter().find(is_missing));
            if next.is_some() {
                self.waiting.push(value)?;
            } else if is_missing(&value) {
                self.motions[value].is_computed = true;
                self.c.instruction(self.head, value)?;
            }
        }
        Ok(())
    }

    /// Computes what a test compares.
    pub fn prepare(&mut self, test: &Test) -> Step {
        test.inputs().into_iter().try_for_each(|value| self.compute(value))
    }

    /// Whether the copy of the head has made a test for the coming trip.
    pub fn has_passed(&self, test: &Test) -> bool {
        self.plan.ahead.rotates && test.at <= self.c.source.terminator(self.head)
    }

    fn deopt_if(&mut self, condition: Value) -> Step {
        if let Some(anchor) = self.plan.survey.anchor {
            let state = self.c.state(anchor.state().unwrap_or(State::NONE))?;
            self.c.b.deopt_if(condition, state, anchor.reason());
        }
        Ok(())
    }

    fn deopt_unless(&mut self, test: &Test) -> Step {
        self.prepare(test)?;
        let fails = test.fails(self.c);
        self.deopt_if(fails)
    }

    /// Deoptimises unless the predicated checks will pass on every trip before `exit` ends the loop.
    pub fn predicate(&mut self, exit: &Test) -> Step {
        let (tests, done) = (self.tests, self.c.b.label());
        // The main loop needs this too, so it must not be left on one side of a branch.
        self.prepare(exit)?;
        // The checks before the exit test are made once more than those after it.
        let mut further = [Value::NONE; 2];
        for (is_after, further) in [false, true].into_iter().zip(&mut further) {
            if is_after && !self.has_passed(exit) {
                let ends = exit.fails(self.c);
                self.c.b.branch_if(ends, done);
            }
            for test in tests.iter().filter(|test| (test.at > exit.at) == is_after) {
                let Motion { fate: Fate::Predicated, is_tried, .. } = self.motions[test.at] else {
                    continue;
                };
                self.prepare(test)?;
                if !is_tried && !self.has_passed(test) {
                    self.deopt_unless(test)?;
                }
                let passes = test.further_passes(self.c);
                *further = least(self.c.b, *further, passes);
            }
        }
        let trips = exit.further_passes(self.c);
        let goes_on = exit.passes_after(self.c, trips);
        self.deopt_if(goes_on)?;
        for (further, cond) in further.into_iter().zip([IntCond::Ule, IntCond::Ult]) {
            if further != Value::NONE {
                let [further, trips] = alike(self.c.b, [further, trips]);
                let is_short = self.c.b.icmp(cond, further, trips);
                self.deopt_if(is_short)?;
            }
        }
        self.c.b.bind(done);
        Ok(())
    }
}
