//! Writes a loop as its plan says.

use inlay_base::{Id, IdVec, Vec};
use inlay_ir::loops::Part;
use inlay_ir::{Block, Effect, Inst, Mem, Opcode, Value};

use super::LoopPass;
use super::count::Test;
use super::motion::{Fate, Motion};
use super::plan::Plan;
use crate::Label;
use crate::builder::Step;
use crate::copy::Copier;

/// Which copy of the loop's blocks is being written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trip {
    /// One ahead of the loop, which leaves nothing out.
    First,
    /// This one of those that the main loop makes in a row.
    Main(u32),
    /// The loop itself.
    Rest,
}

pub struct Emitter<'e, 'a> {
    pub c: &'e mut Copier<'a>,
    pub plan: &'e Plan,
    pub head: Block,
    pub blocks: &'e [Block],
    pub motions: &'e mut IdVec<Value, Motion>,
    pub tests: &'e [Test],
    /// The values that wait for their operands to be computed ahead of the loop.
    pub waiting: &'e mut Vec<Value>,
}

impl LoopPass {
    pub(super) fn emit(&mut self, c: &mut Copier<'_>, plan: &Plan, blocks: &[Block]) -> Step {
        let (head, tests) = (plan.survey.head, &self.tests[plan.tests.range()]);
        for value in blocks.iter().flat_map(|&block| c.source.blocks[block].insts.ids()) {
            let (inst, fate) = (&c.source.insts[value], self.motions[value].fate);
            let is_dropped =
                matches!(fate, Fate::Passed | Fate::Guarded | Fate::Counted | Fate::Predicated);
            if is_dropped && self.motions[inst.args[0]].owner == plan.survey.id {
                c.defer(inst.args[0]);
            }
        }
        if plan.ahead.peels || plan.unrolling.is_some() {
            blocks.iter().for_each(|&block| c.make_clonable(block));
        } else if plan.ahead.rotates {
            c.make_clonable(head);
        }
        c.begin_block(head);
        let mut e = Emitter {
            c,
            plan,
            head,
            blocks,
            motions: &mut self.motions,
            tests,
            waiting: &mut self.waiting,
        };
        let rest = e.c.b.loop_label();
        let (pre, further) = if plan.splits { e.pre_loop(rest)? } else { (None, e.prelude(rest)?) };
        let main =
            plan.unrolling.map(|factor| e.main_loop(factor, further, rest)).transpose()?.flatten();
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
    /// Writes what comes ahead of a loop that is not split. If it is unrolled, gives how many trips
    /// are sure to follow the first.
    fn prelude(&mut self, rest: Label) -> Step<Value> {
        if self.plan.ahead.peels {
            self.trip(Trip::First)?;
        }
        if self.plan.ahead.rotates {
            let stays = self.c.b.label();
            self.c.redirect(self.blocks[1], stays);
            self.head(Trip::First)?;
            self.c.b.bind(stays);
        }
        self.invariants()?;
        let Some(exit) = self.plan.exit else { return Ok(Value::NONE) };
        if self.plan.predicates {
            self.predicate(&exit)?;
        }
        if self.plan.unrolling.is_none() {
            return Ok(Value::NONE);
        }
        self.prepare(&exit)?;
        if !self.has_passed(&exit) {
            let ends = exit.fails(self.c);
            self.skip_if(ends, rest);
        }
        Ok(exit.further_passes(self.c))
    }

    /// Writes one trip, and goes on where it would go round.
    pub fn trip(&mut self, trip: Trip) -> Step {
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
                | (Fate::Counted | Fate::Stepped(_), Trip::Rest) => {
                    self.c.instruction(block, value)?
                }
                (Fate::Hoisted | Fate::Kept, _) => self.c.define(value, motion.copy),
                (Fate::Stepped(extra), Trip::Main(number)) => {
                    self.stepped(block, value, number, extra)?
                }
                _ if inst.op == Opcode::Branch => self.c.follow(motion.stay),
                _ => {}
            }
        }
        Ok(())
    }

    /// Writes an access as that of the first trip in the row, with a larger offset.
    fn stepped(&mut self, block: Block, value: Value, number: u32, extra: i8) -> Step {
        let inst = self.c.source.insts[value];
        let ([base, index, stored], mem) = (inst.args, inst.mem());
        if number == 0 {
            let first = if extra == 0 { index } else { self.c.source.insts[index].args[0] };
            self.motions[value].copy = self.c.operand(first);
        }
        let stride = self.motions[index].linear.map_or(0, |linear| linear.stride);
        let distance = (i128::from(stride) * i128::from(number) + i128::from(extra)) << mem.shift;
        let Ok(offset) = i32::try_from(i128::from(mem.offset) + distance) else {
            return self.c.instruction(block, value);
        };
        let args = [self.c.operand(base), self.motions[value].copy, self.c.operand(stored)];
        self.c.rebuild(block, value, Inst { args, ..inst }.with(Mem { offset, ..mem }.to_bits()))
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
