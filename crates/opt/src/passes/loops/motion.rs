//! How each value of a loop changes from one trip to the next, and what can therefore leave the loop.
//!
//! Nothing in the IR says which check makes a load safe. So a load moves out only if it has been done
//! already, in a peeled trip or a cloned head, or if the first trip is sure to come to it.

use inlay_base::{Id, IdVec, Vec};
use inlay_ir::loops::Loop;
use inlay_ir::{Block, Body, Edge, Effect, Inst, Opcode, Shape, Value};

use super::count::Test;
use super::survey::Survey;
use crate::builder::Step;
use crate::passes::{Graph, is_check};

/// Once a loop needs this many registers, cheap arithmetic stays in it.
const REGISTERS: usize = 11;
/// Each test costs some arithmetic ahead of the loop.
const MOST_TESTS: usize = 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Stays,
    /// It is computed ahead of the loop.
    Hoisted,
    /// It has been computed ahead of the loop, where it must not be computed again.
    Kept,
    /// It is a check, or a branch out of the loop, that is known to pass.
    Passed,
    /// It is a guard that is checked ahead of the loop, at the anchor.
    Guarded,
    /// It is a test that the main loop leaves out.
    Counted,
    /// It is a check that every trip leaves out.
    Predicated,
    /// It is an access whose index does not wrap in the main loop, so later trips can add to its offset.
    /// Its index may be this much more than another, which then serves instead.
    Stepped(i8),
}

/// A value that changes by `stride` on each trip, as long as the operand of `extension` does not wrap.
#[derive(Clone, Copy, Default)]
pub struct Linear {
    pub stride: i64,
    pub extension: Value,
}

#[derive(Clone, Copy, Default)]
pub struct Motion {
    /// The loop that the rest is about. To any other, the value is from outside.
    pub owner: Loop,
    /// The last loop that was seen to need it from outside.
    user: Loop,
    pub linear: Option<Linear>,
    pub fate: Fate,
    /// For a guard, whether its first trip is checked at the anchor.
    pub is_tried: bool,
    /// Whether it has been computed ahead of the loop, for the coming trip.
    pub is_computed: bool,
    /// For a branch out of the loop, the edge that stays in.
    pub stay: Edge,
    /// Its copy ahead of the loop; for a stepped access, that of its index in the first trip.
    pub copy: Value,
}

/// What is done ahead of a loop.
#[derive(Clone, Copy)]
pub struct Ahead {
    pub peels: bool,
    pub rotates: bool,
    pub hoists: bool,
}

pub struct Classifier<'a> {
    pub body: &'a Body,
    pub graph: &'a Graph,
    pub survey: &'a Survey,
    pub motions: &'a mut IdVec<Value, Motion>,
    pub tests: &'a mut Vec<Test>,
    /// Where this loop's tests start.
    pub first_test: usize,
}

impl Classifier<'_> {
    /// How `value` changes, if that is known.
    pub fn linear(&self, value: Value) -> Option<Linear> {
        match self.motions.lookup(value) {
            Some(motion) if motion.owner == self.survey.id => motion.linear,
            _ => Some(Linear::default()),
        }
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.linear(value).is_some_and(|linear| linear.stride == 0)
    }

    /// How many values the loop carries or needs from outside.
    pub fn pressure(&mut self) -> usize {
        let (body, id) = (self.body, self.survey.id);
        let mut pressure = body.block_params(self.survey.head).len();
        let start = body.blocks[self.survey.head].insts.start as usize;
        for &block in self.graph.loops.own_blocks(id).iter().filter(|&&it| !body.blocks[it].cold) {
            let insts = (**body.insts)[body.blocks[block].insts.range()].iter();
            for arg in insts.flat_map(|inst| inst.args).filter(|arg| arg.index() < start) {
                let is_new = core::mem::replace(&mut self.motions[arg].user, id) != id;
                let inst = &body.insts[arg];
                pressure += usize::from(is_new && !inst.op.is_constant() && !inst.ty.is_float());
            }
        }
        pressure
    }

    /// Settles every instruction's fate, lists the tests, and gives how much each trip saves.
    pub fn classify(&mut self, ahead: Ahead, mut pressure: usize) -> Step<usize> {
        let (body, survey) = (self.body, self.survey);
        self.tests.truncate(self.first_test);
        // Whether the first trip is sure to come this far, if the checks ahead of the loop pass.
        let (mut is_sure, mut saved) = (true, 0);
        for &block in self.graph.loops.own_blocks(survey.id) {
            for &param in body.block_params(block) {
                let stride =
                    (block == survey.head).then(|| survey.stride_of(body, param)).flatten();
                self.set(param, stride.map(|stride| Linear { stride, extension: Value::NONE }));
            }
            let on_spine = self.graph.dominates(block, survey.last_on_spine);
            let is_done = on_spine && (ahead.peels || ahead.rotates && block == survey.head);
            let (is_warm, stay) =
                (!body.blocks[block].cold, survey.staying_edge(body, self.graph, block));
            for value in body.blocks[block].insts.ids() {
                let inst = &body.insts[value];
                if inst.op.effect() == Effect::Floating {
                    continue;
                }
                let is_exit = inst.op == Opcode::Branch && stay.is_some();
                let is_fixed = ahead.hoists && inst.args.iter().all(|&arg| self.is_invariant(arg));
                let can_anchor = ahead.hoists
                    && on_spine
                    && inst.op == Opcode::DeoptIf
                    && survey.anchor.is_some();
                let linear = self.arithmetic(value, inst);
                let fate = match inst.op {
                    Opcode::Load if !is_fixed || survey.writes.reach(inst.mem().alias) => {
                        Fate::Stays
                    }
                    Opcode::Load if is_done => Fate::Kept,
                    Opcode::Load if on_spine && is_sure && !inst.must_run() => Fate::Hoisted,
                    op if (is_check(op) || is_exit) && is_fixed && is_done => Fate::Passed,
                    _ if can_anchor && is_fixed => Fate::Guarded,
                    op if op.effect() == Effect::Traps && op.has_value() && is_fixed && is_done => {
                        Fate::Kept
                    }
                    _ if ahead.hoists && is_warm && linear.is_some_and(|it| it.stride == 0) => {
                        if is_worth_a_register(inst, pressure) {
                            Fate::Hoisted
                        } else {
                            Fate::Stays
                        }
                    }
                    _ => Fate::Stays,
                };
                let is_out = matches!(fate, Fate::Hoisted | Fate::Kept);
                self.set(value, if is_out { Some(Linear::default()) } else { linear });
                pressure += usize::from(is_out && !inst.ty.is_float());
                saved += match fate {
                    Fate::Stays => 0,
                    Fate::Hoisted if !on_spine => 0,
                    Fate::Hoisted | Fate::Kept if inst.op.effect() != Effect::Traps => 1,
                    _ => 2,
                };

                let mut is_tried = false;
                if fate == Fate::Stays && is_warm && (is_check(inst.op) || is_exit) {
                    let passes_if = is_exit && stay == body.edges_out(block).next();
                    let is_test = self.add_test(value, block, passes_if)?;
                    is_tried = is_test && can_anchor && is_sure && !is_done;
                    saved += 2 * usize::from(is_test && !is_exit);
                }
                let motion = &mut self.motions[value];
                (motion.fate, motion.is_tried, motion.stay) =
                    (fate, is_tried, stay.unwrap_or_default());
                is_sure &=
                    is_done || is_tried || fate == Fate::Guarded || !self.may_leave(block, inst);
            }
        }
        Ok(saved)
    }

    fn set(&mut self, value: Value, linear: Option<Linear>) {
        let user = self.motions[value].user;
        self.motions[value] = Motion { owner: self.survey.id, user, linear, ..Motion::default() };
    }

    fn may_leave(&self, block: Block, inst: &Inst) -> bool {
        let leaves = |edge| self.graph.loops.of[self.body.edges[edge].to] != self.survey.id;
        match inst.op {
            Opcode::Store => inst.mem().trap.is_some(),
            Opcode::Jump | Opcode::Branch | Opcode::Switch => {
                self.body.edges_out(block).any(leaves)
            }
            _ => inst.must_run(),
        }
    }

    fn add_test(&mut self, at: Value, block: Block, passes_if: bool) -> Step<bool> {
        let has_room = self.tests.len() - self.first_test < MOST_TESTS;
        let on_spine = self.graph.dominates(block, self.survey.last_on_spine);
        let test = Test::of(self, at, passes_if, on_spine).filter(|_| has_room);
        self.tests.extend(test)?;
        Ok(test.is_some())
    }

    /// How the result of an instruction that only computes changes.
    fn arithmetic(&self, value: Value, inst: &Inst) -> Option<Linear> {
        use Opcode::*;
        if inst.op.effect() != Effect::Pure && (inst.op != RefCast || self.survey.has_safepoint) {
            return None;
        }
        let [a, b, c] =
            [self.linear(inst.args[0])?, self.linear(inst.args[1])?, self.linear(inst.args[2])?];
        if [a, b, c].iter().all(|it| it.stride == 0) {
            return Some(Linear::default());
        }
        let (constant, mut extension) =
            (self.body.constant(inst.args[1]), a.extension.min(b.extension));
        let stride = match inst.op {
            _ if ![a, b]
                .iter()
                .all(|it| it.extension == extension || it.extension == Value::NONE) =>
            {
                return None;
            }
            Add => a.stride.wrapping_add(b.stride),
            Sub => a.stride.wrapping_sub(b.stride),
            Mul => a.stride.wrapping_mul(constant? as i64),
            Shl => a.stride << (constant? % u64::from(inst.ty.bits())),
            Wrap | RefCast => a.stride,
            Zext | Sext if extension == Value::NONE => {
                extension = value;
                a.stride
            }
            // The low bits that the stride has none of, such as a tag, never change.
            And if a.stride.trailing_zeros() >= u64::BITS - constant?.leading_zeros() => 0,
            _ => return None,
        };
        let stride = inst.ty.signed(stride as u64);
        (stride != 0 || extension == Value::NONE).then_some(Linear { stride, extension })
    }
}

/// Whether an invariant that only computes should be kept in a register throughout the loop.
fn is_worth_a_register(inst: &Inst, pressure: usize) -> bool {
    match inst.op.shape() {
        // These are part of the branch or select that uses them.
        Shape::IntCompare | Shape::FloatCompare | Shape::Overflow => false,
        _ if matches!(inst.op, Opcode::Zext | Opcode::Wrap | Opcode::RefCast) => false,
        _ if matches!(inst.op, Opcode::Mul | Opcode::SMulHi | Opcode::UMulHi) => true,
        _ => inst.ty.is_float() || pressure < REGISTERS,
    }
}
