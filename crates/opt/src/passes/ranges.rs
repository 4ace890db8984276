//! Drops the checks and branches that earlier ones decide.
//!
//! Each branch taken and each check passed leaves a fact about its operands, which holds wherever that
//! place dominates. A comparison of two integers has five outcomes: equal, or any pairing of a signed
//! and an unsigned order. Facts about the same two values strike some out, and so do their ranges. If
//! those that are left all give one answer, the comparison is decided.
//!
//! So `i < n`, with `i` counting up from zero, decides the bounds check `i <u n`.

use inlay_base::{Id, IdVec, Vec, id};
use inlay_ir::{Block, Body, Edge, Inst, IntCond, Opcode, Overflow, Type, Value, edit};

use super::{Graph, Pass, is_check};
use crate::builder::{Builder, Step};

/// How many facts about one value are looked at, newest first.
const MOST_FACTS: usize = 12;
/// How many values a range may be derived through.
const DEPTH: u32 = 3;

/// A set of outcomes. Beside `EQUAL`, the names give the signed and then the unsigned order.
type Outcomes = u8;
const EQUAL: Outcomes = 1;
const LESS_LESS: Outcomes = 2;
const LESS_MORE: Outcomes = 4;
const MORE_LESS: Outcomes = 8;
const MORE_MORE: Outcomes = 16;
const ANY: Outcomes = 31;
/// The outcomes that are less, and more, in the unsigned order and then in the signed one.
const LESS: [Outcomes; 2] = [LESS_LESS | MORE_LESS, LESS_LESS | LESS_MORE];
const MORE: [Outcomes; 2] = [LESS_MORE | MORE_MORE, MORE_LESS | MORE_MORE];

fn outcomes(cond: IntCond) -> Outcomes {
    use IntCond::*;
    let order = usize::from(cond.is_signed());
    match cond {
        Eq => EQUAL,
        Ne => ANY & !EQUAL,
        Slt | Ult => LESS[order],
        Sle | Ule => LESS[order] | EQUAL,
        Sgt | Ugt => MORE[order],
        Sge | Uge => MORE[order] | EQUAL,
    }
}

/// The least and greatest that a value can be, as unsigned and then as signed. The signed ends have
/// their sign bit flipped, so that both kinds compare alike.
#[derive(Clone, Copy)]
struct Range([[u64; 2]; 2]);

impl Range {
    fn unsigned(ty: Type, low: u64, high: u64) -> Self {
        Self([[low, high], [0, ty.mask()]]).shared(ty)
    }

    /// Lets each order learn from the other, where the range does not cross the other's ends.
    fn shared(mut self, ty: Type) -> Self {
        for order in [0, 1] {
            let [low, high] = self.0[order].map(|end| end ^ ty.sign_bit());
            if (low ^ high) & ty.sign_bit() == 0 {
                self.narrow(1 - order, low, high);
            }
        }
        self
    }

    fn narrow(&mut self, order: usize, low: u64, high: u64) {
        self.0[order] = [self.0[order][0].max(low), self.0[order][1].min(high)];
    }

    /// The outcomes of comparing a value in this range with one in `other`.
    fn outcomes(self, other: Self, ty: Type) -> Outcomes {
        let mut possible = ANY;
        for order in [0, 1] {
            let ([low, high], [other_low, other_high]) = (self.0[order], other.0[order]);
            possible &= if low >= other_high { !LESS[order] } else { ANY };
            possible &= if high <= other_low { !MORE[order] } else { ANY };
            possible &= if high < other_low || low > other_high { !EQUAL } else { ANY };
        }
        // The two orders differ only if the lesser as signed is negative, and the other is not.
        let differs = |a: Self, b: Self| a.0[1][0] < ty.sign_bit() && b.0[1][1] >= ty.sign_bit();
        possible &= if differs(self, other) { ANY } else { !LESS_MORE };
        possible & if differs(other, self) { ANY } else { !MORE_LESS }
    }
}

id! {
    struct Fact = "fact";
}

#[derive(Clone, Copy)]
struct FactData {
    /// How the value compares with `other`, which is none for zero.
    outcomes: Outcomes,
    other: Value,
    block: Block,
    earlier: Fact,
}

/// A comparison. An absent right side is zero.
#[derive(Clone, Copy)]
struct Comparison(Value, IntCond, Value);

impl Comparison {
    /// What it means that `condition` is, or is not, zero.
    fn of(body: &Body, condition: Value, holds: bool) -> Self {
        let Self(left, cond, right) = match &body.insts[condition] {
            inst if inst.op == Opcode::ICmp => Self(inst.args[0], inst.int_cond(), inst.args[1]),
            _ => Self(condition, IntCond::Ne, Value::NONE),
        };
        Self(left, if holds { cond } else { cond.inverse() }, right)
    }

    fn swapped(self) -> Self {
        Self(self.2, self.1.swapped(), self.0)
    }
}

#[derive(Default)]
pub struct Ranges {
    facts: IdVec<Fact, FactData>,
    newest: IdVec<Value, Fact>,
    /// The decided checks and branches, with their conditions' values.
    decided: Vec<(Value, bool)>,
}

/// A question about one place in a function.
struct Asker<'a> {
    ranges: &'a Ranges,
    b: &'a Builder,
    graph: &'a Graph,
    here: Block,
}

impl Ranges {
    /// Says whether it has left edges that cannot be taken, for a copy to drop.
    pub fn run(&mut self, b: &mut Builder, graph: &Graph) -> Step<bool> {
        self.facts.clear();
        self.decided.clear();
        self.newest.reset(b.func.insts.len(), Fact::NONE)?;
        let body = &b.func;
        for here in body.blocks.ids() {
            if let &[edge] = body.edges_in(here)
                && let Some(taken) = comparison_on(body, edge)
            {
                self.learn(body, taken, here)?;
            }
            for value in body.blocks[here].insts.ids() {
                let Inst { op, args: [condition, ..], .. } = body.insts[value];
                if !is_check(op) && op != Opcode::Branch {
                    continue;
                }
                match (Asker { ranges: self, b, graph, here }).decide(condition) {
                    Some(holds) if !holds || op == Opcode::Branch => {
                        self.decided.push((value, holds))?
                    }
                    _ if op == Opcode::Branch => {}
                    _ => self.learn(body, Comparison::of(body, condition, false), here)?,
                }
            }
        }
        let mut has_dead_edges = false;
        for &(value, holds) in &self.decided {
            if !b.gate.admits(Pass::Ranges) {
                break;
            } else if b.func.insts[value].op == Opcode::Branch {
                let constant = b.int(Type::I32, holds.into())?;
                edit(&mut b.func).insts[value].args[0] = constant;
                has_dead_edges = true;
            } else {
                edit(&mut b.func).insts[value] = Inst::new(Opcode::Nop, Type::I32, []);
            }
        }
        Ok(has_dead_edges)
    }

    fn learn(&mut self, body: &Body, comparison: Comparison, block: Block) -> Step {
        for Comparison(value, cond, other) in [comparison, comparison.swapped()] {
            if body.insts.lookup(value).is_some_and(|inst| inst.op != Opcode::Const) {
                let (outcomes, earlier) = (outcomes(cond), self.newest[value]);
                self.newest[value] =
                    self.facts.add(FactData { outcomes, other, block, earlier })?;
            }
        }
        Ok(())
    }
}

/// What holds along an edge out of a branch.
fn comparison_on(body: &Body, edge: Edge) -> Option<Comparison> {
    let from = body.edges[edge].from;
    let (branch, is_first) = (
        &body.insts[body.terminator(from)],
        edge.index() == body.blocks[from].succs.start as usize,
    );
    (branch.op == Opcode::Branch).then(|| Comparison::of(body, branch.args[0], is_first))
}

impl Asker<'_> {
    /// Whether `condition` is sure to hold, or sure not to.
    fn decide(&self, condition: Value) -> Option<bool> {
        let body = &self.b.func;
        let inst = &body.insts[condition];
        if inst.op == Opcode::Overflows && self.cannot_overflow(inst) {
            return Some(false);
        }
        let Comparison(left, cond, right) = Comparison::of(body, condition, true);
        let constant = |value: Value| value.some().map_or(Some(0), |value| body.constant(value));
        let is_same =
            |other| other == right || constant(other).is_some_and(|it| Some(it) == constant(right));
        let ty = body.ty(left);
        let known = self.facts(left).filter(|fact| is_same(fact.other));
        let mut possible = known.fold(ANY, |possible, fact| possible & fact.outcomes);
        if ty.is_int() {
            possible &= self.range(left, ty, DEPTH).outcomes(self.range(right, ty, DEPTH - 1), ty);
        }
        match (possible & outcomes(cond), possible & !outcomes(cond)) {
            (0, _) => Some(false),
            (_, 0) => Some(true),
            _ => None,
        }
    }

    fn cannot_overflow(&self, test: &Inst) -> bool {
        use Overflow::*;
        let (ty, operation) = (self.b.func.ty(test.args[0]), test.overflow());
        let is_signed = matches!(operation, SAdd | SSub | SMul);
        let bias = if is_signed { i128::from(ty.sign_bit()) } else { 0 };
        let [left, right] = [0, 1].map(|place| {
            self.range(test.args[place], ty, DEPTH).0[usize::from(is_signed)]
                .map(|end| i128::from(end) - bias)
        });
        // Each operation is monotonic in each operand, so its extremes lie at the corners.
        left.iter().flat_map(|&a| right.map(|b| (a, b))).all(|(a, b)| {
            let exact = match operation {
                SAdd | UAdd => a + b,
                SSub | USub => a - b,
                SMul | UMul => a.saturating_mul(b),
            };
            (-bias..=i128::from(ty.mask()) - bias).contains(&exact)
        })
    }

    fn facts(&self, value: Value) -> impl Iterator<Item = &FactData> {
        let Ranges { facts, newest, .. } = self.ranges;
        let chain =
            core::iter::successors(facts.lookup(newest[value]), |it| facts.lookup(it.earlier));
        chain.take(MOST_FACTS).filter(|fact| self.graph.dominates(fact.block, self.here))
    }

    /// The range of `value` here. This calls itself with less `depth`, until there is none.
    fn range(&self, value: Value, ty: Type, depth: u32) -> Range {
        let body = &self.b.func;
        if let Some(bits) = value.some().map_or(Some(0), |value| body.constant(value)) {
            return Range::unsigned(ty, bits, bits);
        }
        let mut range = Range::unsigned(ty, 0, self.b.upper_bound(value));
        let Some(depth) = depth.checked_sub(1) else { return range };
        let inst = &body.insts[value];
        match (inst.op, body.constant(inst.args[1])) {
            (Opcode::Add, Some(bits)) => {
                for (order, ends) in self.range(inst.args[0], ty, depth).0.into_iter().enumerate() {
                    let [low, high] = ends.map(|end| end.wrapping_add(bits) & ty.mask());
                    if low <= high {
                        range.narrow(order, low, high);
                    }
                }
            }
            (Opcode::And, Some(mask)) => range.narrow(0, 0, mask),
            (Opcode::URem, Some(divisor)) => range.narrow(0, 0, divisor.wrapping_sub(1)),
            (Opcode::Zext, _) => {
                let [low, high] = self.range(inst.args[0], Type::I32, depth).0[0];
                range.narrow(0, low, high);
            }
            (Opcode::Param, _) => {
                range.narrow(1, self.least_of_counter(value, depth).unwrap_or(0), ty.mask())
            }
            _ => {}
        }
        for fact in self.facts(value) {
            // Looking further through every fact would multiply the work.
            let (other, step) =
                (self.range(fact.other, ty, 0), u64::from(fact.outcomes & EQUAL == 0));
            for (order, [low, high]) in other.0.into_iter().enumerate() {
                if fact.outcomes & MORE[order] == 0 {
                    range.narrow(order, 0, high.saturating_sub(step));
                }
                if fact.outcomes & LESS[order] == 0 {
                    range.narrow(order, low.saturating_add(step).min(ty.mask()), ty.mask());
                }
            }
        }
        range.shared(ty)
    }

    /// If `param` goes up by one for as long as it is less than something, so that it cannot wrap, gives
    /// the signed low end of the range that it starts in.
    fn least_of_counter(&self, param: Value, depth: u32) -> Option<u64> {
        let (body, head) = (&self.b.func, self.b.facts[param].block);
        let &[entry, back] = body.edges_in(head) else { return None };
        let (next, ty) = (body.edge_arg(back, param), body.ty(param));
        let step = &body.insts[next];
        if (step.op, step.args[0], body.constant(step.args[1])) != (Opcode::Add, param, Some(1)) {
            return None;
        }
        let start = Asker { here: body.edges[entry].from, ..*self };
        let [low, high] = start.range(body.edge_arg(entry, param), ty, depth).0[1];
        // The edges that every trip takes, from the last one up.
        let above = |&block: &Block| self.graph.dominators.immediate(block).filter(|&it| it > head);
        let blocks = core::iter::successors(Some(body.edges[back].from), above).take(MOST_FACTS);
        let only_edges = blocks.filter_map(|block| match body.edges_in(block) {
            &[edge] => Some(edge),
            _ => None,
        });
        let is_bounded =
            only_edges.chain([back]).filter_map(|edge| comparison_on(body, edge)).any(|it| {
                [it, it.swapped()].iter().any(|&Comparison(value, cond, _)| {
                    cond == IntCond::Slt && (value == param || value == next && high < ty.mask())
                })
            });
        (is_bounded && self.graph.dominates(head, body.edges[back].from)).then_some(low)
    }
}
