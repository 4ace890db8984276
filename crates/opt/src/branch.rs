//! Conditional branches, switches and traps, and dropping the ways that they cannot go.

use core::ops::Range;

use arrayvec::ArrayVec;
use inlay_base::{Id, Limit, Span};
use inlay_ir::{Edge, Inst, IntCond, Opcode, TrapCode, Type, Value};

use crate::builder::{Builder, Step};
use crate::control::{Kind, Label, LabelData};

/// Up to so many comparisons are quicker than a jump through a table, and shorter.
const MOST_COMPARISONS: usize = 3;

/// Neighbouring cases of a switch that go to one label.
type Run = (Label, Range<usize>);

/// The runs that do not go to `default`, if comparisons can tell them apart.
fn few_runs(
    cases: impl Iterator<Item = Label>,
    default: Label,
) -> Option<ArrayVec<Run, MOST_COMPARISONS>> {
    let mut runs = ArrayVec::<Run, _>::new();
    for (place, label) in cases.enumerate().filter(|case| case.1 != default) {
        match runs.last_mut() {
            Some((last, cases)) if (*last, cases.end) == (label, place) => cases.end += 1,
            _ => runs.try_push((label, place..place + 1)).ok()?,
        }
    }
    Some(runs)
}

impl Builder {
    /// Goes to `then` if the integer `condition` is not zero, and to `otherwise` if it is.
    pub fn branch(&mut self, condition: Value, then: Label, otherwise: Label) {
        self.branch_weighted(condition, (then, 0), (otherwise, 0));
    }

    /// Goes to `then` if the integer `condition` is not zero, and carries on if it is.
    pub fn branch_if(&mut self, condition: Value, then: Label) {
        let next = self.label_besides("branch", then);
        self.branch(condition, then, next);
        self.bind(next);
    }

    /// Goes to `otherwise` if the integer `condition` is zero, and carries on if it is not.
    pub fn branch_unless(&mut self, condition: Value, otherwise: Label) {
        let next = self.label_besides("branch", otherwise);
        self.branch(condition, next, otherwise);
        self.bind(next);
    }

    /// A new label. One from another function could have the same number, and so pass for it.
    #[inline]
    fn label_besides(&mut self, operation: &'static str, other: Label) -> Label {
        _ = self.label_data(operation, other);
        self.label()
    }

    /// As [`branch`](Self::branch), with how often each side is taken relative to the other.
    pub fn branch_weighted(
        &mut self,
        condition: Value,
        then: (Label, u32),
        otherwise: (Label, u32),
    ) {
        self.attempt((), |b| {
            b.check(&Inst::new(Opcode::Branch, Type::I32, [condition]))?;
            b.label_data("branch", then.0)?;
            b.label_data("branch", otherwise.0)?;
            if then.0 == otherwise.0 || !b.is_reachable() {
                return b.jump_to(then.0);
            }
            let (condition, inverted) = b.plain_condition(condition);
            let (then, otherwise) = if inverted { (otherwise, then) } else { (then, otherwise) };
            if let Some(holds) =
                b.decided(condition).map(|bits| bits != 0).or_else(|| b.tested(condition))
            {
                return b.jump_to(if holds { then.0 } else { otherwise.0 });
            }
            b.add_edge("branch", then.0, then.1)?;
            b.add_edge("branch", otherwise.0, otherwise.1)?;
            b.end_block(Inst::new(Opcode::Branch, Type::I32, [condition]))
        });
    }

    /// Goes to `cases[index]`, or to `default` if the unsigned `i32` is past the last case.
    pub fn switch(&mut self, index: Value, cases: &[Label], default: Label) {
        self.weighted_switch(index, cases.iter().copied(), default, core::iter::empty());
    }

    /// As [`switch`](Self::switch), with how often some labels are reached relative to each other.
    /// The weights given for one label add up.
    pub fn switch_weighted(
        &mut self,
        index: Value,
        cases: &[Label],
        default: Label,
        weights: &[(Label, u32)],
    ) {
        self.weighted_switch(index, cases.iter().copied(), default, weights.iter().copied());
    }

    pub(crate) fn weighted_switch(
        &mut self,
        index: Value,
        cases: impl Iterator<Item = Label> + Clone,
        default: Label,
        weights: impl Iterator<Item = (Label, u32)> + Clone,
    ) {
        self.attempt((), |b| {
            let inst = Inst::new(Opcode::Switch, Type::I32, [index]);
            b.check(&inst)?;
            cases
                .clone()
                .chain([default])
                .chain(weights.clone().map(|(label, _)| label))
                .try_for_each(|case| b.label_data("switch", case).map(drop))?;
            if let Some(bits) = b.decided(index) {
                return b.jump_to(cases.clone().nth(bits as usize).unwrap_or(default));
            }
            if !b.is_reachable() || cases.clone().all(|case| case == default) {
                return b.jump_to(default);
            }
            if weights.clone().next().is_none()
                && let Some(runs) = few_runs(cases.clone(), default)
            {
                b.compare_in_turn(index, &runs);
                return b.jump_to(default);
            }
            let first = b.add_edge("switch", default, 0)?;
            // Cases with one label share an edge, so block arguments are not repeated.
            let shared = |data: LabelData| data.incoming.last.some().filter(|&edge| edge >= first);
            let start = b.func.cases.len();
            for case in cases {
                let edge = match shared(b.control.labels[case]) {
                    Some(edge) => edge,
                    None => b.add_edge("switch", case, 0)?,
                };
                b.within(Limit::Operands, b.func.cases.len() + 1)?;
                b.body().cases.push((edge.index() - first.index()) as u32)?;
            }
            for (label, weight) in weights {
                let Some(edge) = shared(b.control.labels[label]) else {
                    return Err(
                        b.misuse("switch", "a weight is for a label that it does not go to")
                    );
                };
                let total = &mut b.body().edges[edge].weight;
                *total = total.saturating_add(weight);
            }
            b.end_block(inst.with_span(Span::new(start, b.func.cases.len())))
        });
    }

    /// Traps.
    pub fn trap(&mut self, code: TrapCode) {
        self.attempt((), |b| if b.is_reachable() { b.end_with_trap(code) } else { Ok(()) });
    }

    /// Traps if the integer `condition` is not zero.
    pub fn trap_if(&mut self, condition: Value, code: TrapCode) {
        let inst = Inst::new(Opcode::TrapIf, Type::I32, [condition]).with(code.to_byte().into());
        self.checked(inst, |b, inst| b.leave_if(inst, Opcode::Trap));
    }

    /// Appends a `trap_if` or `deopt_if`, or else `always` if its condition is sure to hold.
    pub(crate) fn leave_if(&mut self, mut inst: Inst, always: Opcode) -> Step<Value> {
        if let (plain, false) = self.plain_condition(inst.args[0]) {
            inst.args[0] = plain;
        }
        match (self.constant_of(inst.args[0]), self.decided(inst.args[0])) {
            (Some(0), _) => {}
            (_, Some(_)) => self.end_block(Inst::new(always, Type::I32, []).with(inst.imm))?,
            _ => self.number_check(inst)?,
        }
        Ok(Value::NONE)
    }

    /// Ends the block with a `try_call`, and begins the one that it returns to.
    pub(crate) fn end_with_handler(&mut self, call: Inst, handler: Label) -> Step {
        let returned = self.label_besides("try_call", handler);
        self.add_edge("try_call", returned, 1)?;
        self.add_edge("try_call", handler, 0)?;
        self.end_block(call)?;
        self.bind_label(returned)
    }

    /// The constant that decides a branch, if edges may be dropped.
    #[inline]
    fn decided(&self, value: Value) -> Option<u64> {
        self.constant_of(value).filter(|_| self.control.irreducible == 0)
    }

    fn compare_in_turn(&mut self, index: Value, runs: &[Run]) {
        for &(label, ref cases) in runs {
            let is_case = if cases.len() == 1 {
                self.icmp_imm(IntCond::Eq, index, cases.start as i64)
            } else {
                let place = self.binary_imm(Opcode::Sub, index, cases.start as i64);
                self.icmp_imm(IntCond::Ult, place, cases.len() as i64)
            };
            self.branch_if(is_case, label);
        }
    }

    /// Whether `condition` holds here, if its own block branched on it and only one side leads here.
    #[inline]
    fn tested(&self, condition: Value) -> Option<bool> {
        let (block, control) = (self.facts[condition].block, &self.control);
        if block == self.current || control.irreducible != 0 {
            return None;
        }
        let last = &self.func.insts[self.func.terminator(block)];
        if (last.op, last.args[0]) != (Opcode::Branch, condition) {
            return None;
        }
        let side = self.func.edges_out(block).position(|edge| {
            let to = self.func.edges[edge].to;
            control.flow.lookup(to).is_some_and(|flow| {
                (flow.kind, flow.first_in, control.next_in[edge]) == (Kind::Plain, edge, Edge::NONE)
                    && control.dominance.covers(to)
            })
        });
        side.map(|side| side == 0)
    }

    fn end_with_trap(&mut self, code: TrapCode) -> Step {
        self.end_block(Inst::new(Opcode::Trap, Type::I32, []).with(code.to_byte().into()))
    }
}
