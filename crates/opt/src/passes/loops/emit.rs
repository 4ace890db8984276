//! Writes a loop as its plan says.

use inlay_base::{Id, Sort};
use inlay_ir::loops::Part;
use inlay_ir::{Block, Effect, Inst, IntCond, Mem, Opcode, State, Type, Value};

use super::LoopPass;
use super::count::{Test, advance, alike, least};
use super::motion::{Fate, Motion};
use super::plan::Plan;
use crate::Label;
use crate::builder::Step;
use crate::copy::Copier;

/// How long a pre loop waits for the checks to pass. After that, the post loop does everything.
const MOST_PRE_TRIPS: i64 = 8;
/// How many of its counters a main loop looks after.
const MOST_COUNTERS: usize = 4;

/// Which copy of the loop's blocks is being written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trip {
    /// One ahead of the loop, which leaves nothing out.
    First,
    /// This one of those that the main loop makes in a row.
    Main(u32),
    /// The loop itself.
    Rest,
}

struct Emitter<'e, 'a> {
    c: &'e mut Copier<'a>,
    plan: &'e Plan,
    head: Block,
    blocks: &'e [Block],
    motions: &'e mut inlay_base::IdVec<Value, Motion>,
    tests: &'e [Test],
}

impl LoopPass {
    pub(super) fn emit(&mut self, c: &mut Copier<'_>, plan: &Plan, blocks: &[Block]) -> Step {
        let (head, tests) = (plan.survey.head, &self.tests[plan.tests.range()]);
        if plan.ahead.peels || plan.unrolling.is_some() {
            blocks.iter().for_each(|&block| c.make_clonable(block));
        } else if plan.ahead.rotates {
            c.make_clonable(head);
        }
        c.begin_block(head);
        let mut e = Emitter { c, plan, head, blocks, motions: &mut self.motions, tests };
        let mut pre = None;
        if plan.splits {
            pre = e.pre_loop()?;
        } else {
            if plan.ahead.peels {
                e.trip(Trip::First)?;
            }
            if plan.ahead.rotates {
                let stays = e.c.b.label();
                e.c.redirect(blocks[1], stays);
                e.head(Trip::First)?;
                e.c.b.bind(stays);
            }
            e.invariants()?;
        }

        let rest = e.c.b.loop_label();
        let main = plan.unrolling.map(|factor| e.main_loop(factor, rest)).transpose()?.flatten();
        let post = e.rest(rest)?;
        if let Some(main) = main {
            let parts =
                [(pre, Part::Pre(main)), (Some(main), Part::Main), (post, Part::Post(main))];
            self.parts.extend(parts.into_iter().filter_map(|(head, part)| Some((head?, part))))?;
        }
        c.b.numbering.floor = Value::new(0);
        c.redirect(head, Label::NONE);
        c.begin_era();
        Ok(())
    }
}

impl Emitter<'_, '_> {
    /// Writes one trip, and goes on where it would go round.
    fn trip(&mut self, trip: Trip) -> Step {
        let next = self.c.b.label();
        self.relabel(next);
        self.head(trip)?;
        self.body(trip)?;
        self.c.b.bind(next);
        Ok(())
    }

    /// Prepares for another copy of the blocks, whose backward edges go to `next`.
    fn relabel(&mut self, next: Label) {
        self.c.redirect(self.head, next);
        for &block in &self.blocks[1..] {
            let label = self.c.b.label();
            self.c.redirect(block, label);
        }
    }

    fn head(&mut self, trip: Trip) -> Step {
        self.c.begin_era();
        self.c.read_params(self.head);
        self.instructions(self.head, trip)
    }

    fn body(&mut self, trip: Trip) -> Step {
        self.blocks[1..].iter().try_for_each(|&block| {
            self.c.begin_block(block);
            self.instructions(block, trip)
        })
    }

    fn instructions(&mut self, block: Block, trip: Trip) -> Step {
        let source = self.c.source;
        for value in source.blocks[block].insts.ids() {
            let (inst, motion) = (&source.insts[value], &self.motions[value]);
            match (motion.fate, trip) {
                _ if inst.op.effect() == Effect::Floating || inst.op == Opcode::Anchor => {}
                (Fate::Stays, _)
                | (_, Trip::First)
                | (Fate::Counted | Fate::Stepped, Trip::Rest) => {
                    self.c.instruction(block, value)?
                }
                (Fate::Hoisted | Fate::Kept, _) => self.c.define(value, motion.copy),
                (Fate::Stepped, Trip::Main(number)) => self.stepped(block, value, number)?,
                _ if inst.op == Opcode::Branch => self.c.follow(motion.stay),
                _ => {}
            }
        }
        Ok(())
    }

    /// Writes an access as that of the first trip in the row, with a larger offset.
    fn stepped(&mut self, block: Block, value: Value, number: u32) -> Step {
        let inst = self.c.source.insts[value];
        let (mem, mut args) = (inst.mem(), inst.args.map(|arg| self.c.operand(arg)));
        if number == 0 {
            self.motions[value].copy = args[1];
        }
        let stride = self.motions[inst.args[1]].linear.map_or(0, |linear| linear.stride);
        let distance = (i128::from(stride) * i128::from(number)) << mem.shift;
        let offset =
            i32::try_from(i128::from(mem.offset) + distance).map_or(mem.offset, |offset| {
                args[1] = self.motions[value].copy;
                offset
            });
        self.c.rebuild(block, value, Inst { args, ..inst }.with(Mem { offset, ..mem }.to_bits()))
    }

    /// Works out what is known of the coming trip, and makes the checks that the anchor allows.
    fn invariants(&mut self) -> Step {
        let source = self.c.source;
        self.c.begin_era();
        self.c.read_params(self.head);
        for &block in self.blocks {
            for value in source.blocks[block].insts.ids() {
                let (inst, motion) = (&source.insts[value], self.motions[value]);
                match motion.fate {
                    _ if inst.op.effect() == Effect::Floating => continue,
                    Fate::Kept => {}
                    Fate::Guarded => {
                        let fails = self.c.operand(inst.args[0]);
                        self.deopt_if(fails)?;
                    }
                    _ if motion.is_tried => {
                        let test = self.tests.iter().find(|test| test.at == value);
                        test.map(|test| test.fails(self.c))
                            .map_or(Ok(()), |it| self.deopt_if(it))?;
                    }
                    _ if motion.linear.is_some() => self.c.instruction(block, value)?,
                    _ => {}
                }
                if matches!(motion.fate, Fate::Hoisted | Fate::Kept) {
                    self.motions[value].copy = self.c.operand(value);
                }
            }
        }
        self.plan.predicates_by.map_or(Ok(()), |exit| self.predicate(&exit))
    }

    fn deopt_if(&mut self, condition: Value) -> Step {
        if let Some(anchor) = self.plan.survey.anchor {
            let state = self.c.state(anchor.state().unwrap_or(State::NONE))?;
            self.c.b.deopt_if(condition, state, anchor.reason());
        }
        Ok(())
    }

    /// Deoptimises unless the predicated checks will pass on every trip before `exit` ends the loop.
    fn predicate(&mut self, exit: &Test) -> Step {
        let (tests, done) = (self.tests, self.c.b.label());
        // The checks before the exit test are made once more than those after it.
        let mut further = [Value::NONE; 2];
        for (is_after, further) in [false, true].into_iter().zip(&mut further) {
            let head_test = self.c.source.terminator(self.head);
            if is_after && !(self.plan.ahead.rotates && exit.at == head_test) {
                let ends = exit.fails(self.c);
                self.c.b.branch_if(ends, done);
            }
            for test in tests.iter().filter(|test| (test.at > exit.at) == is_after) {
                let Motion { fate: Fate::Predicated, is_tried, .. } = self.motions[test.at] else {
                    continue;
                };
                if !is_tried {
                    let fails = test.fails(self.c);
                    self.deopt_if(fails)?;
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

    /// Makes trips until the checks pass, at least one. Gives the head.
    fn pre_loop(&mut self) -> Step<Option<Block>> {
        let b = &mut *self.c.b;
        let (top, again, ready, trips) = (b.loop_label(), b.label(), b.label(), b.var(Type::I32));
        let zero = b.i32(0);
        b.set(trips, zero);
        b.bind(top);
        let head = b.current_block();
        self.trip(Trip::First)?;
        self.invariants()?;
        for test in self.tests {
            let fails = test.fails(self.c);
            self.c.b.branch_if(fails, again);
        }
        let b = &mut *self.c.b;
        b.jump(ready);
        b.set_cold(again);
        b.bind(again);
        let made = b.get(trips);
        let made = b.binary_imm(Opcode::Add, made, 1);
        b.set(trips, made);
        let is_early = b.icmp_imm(IntCond::Ult, made, MOST_PRE_TRIPS);
        b.branch(is_early, top, ready);
        b.close_loop(top);
        b.bind(ready);
        Ok(head)
    }

    /// Makes the trips on which every counted test is sure to pass, `factor` at a time. Gives the head.
    fn main_loop(&mut self, factor: u32, rest: Label) -> Step<Option<Block>> {
        let (source, weights) = (self.c.source, self.plan.survey.trips);
        let skip_if = |c: &mut Copier<'_>, condition| {
            let next = c.b.label();
            c.b.branch_weighted(
                condition,
                (rest, weights.map_or(0, |_| 1)),
                (next, weights.map_or(0, |_| 63)),
            );
            c.b.bind(next);
        };
        let mut further = Value::NONE;
        for test in self.tests.iter().filter(|test| self.motions[test.at].fate == Fate::Counted) {
            let fails = test.fails(self.c);
            skip_if(self.c, fails);
            let passes = test.further_passes(self.c);
            further = least(self.c.b, further, passes);
        }
        let is_short = self.c.b.icmp_imm(IntCond::Ult, further, i64::from(factor) - 1);
        skip_if(self.c, is_short);

        // The loop ends when a counter has the value that it has after that many trips. If that
        // wraps, it may end sooner, which does no harm.
        let mut counters = [(0, 0_i64); MOST_COUNTERS];
        let strides = source.block_params(self.head).iter().map(|&it| self.motions[it].linear);
        let found = strides.enumerate().filter_map(|(place, linear)| Some((place, linear?.stride)));
        counters.iter_mut().zip(found.filter(|it| it.1 != 0)).for_each(|(slot, it)| *slot = it);
        counters.order_by_key(|&(place, stride)| (stride.trailing_zeros(), place));
        let (place, stride) = counters[0];
        let start = self.counter(place);
        let [further, _] = alike(self.c.b, [further, start]);
        let trips = self.c.b.binary_imm(Opcode::Add, further, 1);
        let trips = self.c.b.binary_imm(Opcode::And, trips, -i64::from(factor));
        let end = advance(self.c.b, start, stride, trips);

        let top = self.c.b.loop_label();
        self.c.b.bind(top);
        self.c.b.numbering.floor = self.c.b.facts.next_id();
        let head = self.c.b.current_block();
        let starts = counters.map(|(place, _)| self.c.b.get(self.c.param_var(self.head, place)));
        for number in 0..factor {
            self.trip(Trip::Main(number))?;
            // Each counter is one addition from the start of the row, rather than a chain of them.
            for (start, (place, stride)) in starts.into_iter().zip(counters) {
                if stride != 0 && self.c.b.type_or_any(start).is_int() {
                    let distance = stride.wrapping_mul(i64::from(number) + 1);
                    let next = self.c.b.binary_imm(Opcode::Add, start, distance);
                    self.c.b.set(self.c.param_var(self.head, place), next);
                }
            }
        }
        let now = self.counter(place);
        let goes_on = self.c.b.icmp(IntCond::Ne, now, end);
        let rounds = weights.map_or(0, |trips| (trips / factor).max(1));
        self.c.b.branch_weighted(goes_on, (top, rounds), (rest, rounds.min(1)));
        self.c.b.close_loop(top);
        Ok(head)
    }

    /// The bits that a parameter of the head has on the coming trip.
    fn counter(&mut self, place: usize) -> Value {
        let value = self.c.b.get(self.c.param_var(self.head, place));
        match self.c.b.type_of(value) {
            Some(Type::Ref) => self.c.b.bitcast(Type::I64, value),
            _ => value,
        }
    }

    /// Writes the loop itself at `top`. Gives the head.
    fn rest(&mut self, top: Label) -> Step<Option<Block>> {
        self.c.b.numbering.floor = self.c.b.facts.next_id();
        let mut head = None;
        if self.plan.ahead.rotates && self.plan.unrolling.is_none() {
            let bottom = self.c.b.label();
            self.relabel(bottom);
            self.c.redirect(self.blocks[1], top);
            self.c.begin_era();
            self.body(Trip::Rest)?;
            self.c.b.bind(bottom);
            self.head(Trip::Rest)?;
        } else {
            self.c.b.bind(top);
            head = self.c.b.current_block();
            self.relabel(top);
            self.head(Trip::Rest)?;
            self.body(Trip::Rest)?;
        }
        self.c.b.close_loop(top);
        Ok(head)
    }
}
