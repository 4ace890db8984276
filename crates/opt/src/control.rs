//! Labels, branches and the blocks that they make.
//!
//! A block begins when its label is bound. By then it has all of its forward edges, so its
//! dominator is known at once, and a label that nothing reaches never becomes a block.

use inlay_base::{Id, IdVec, Limit, Span, Vec, id};
use inlay_ir::{Block, BlockData, Edge, EdgeData, Inst, Opcode, TrapCode, Type, Value};

use crate::builder::{Builder, Step};
use crate::dominance::Dominance;

id! {
    /// A place that branches can go to.
    pub struct Label = "label";
}

/// Which edges a label accepts after it is bound.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// None.
    Plain,
    /// Those from the blocks that it dominates.
    Loop,
    /// Those from the blocks that this one dominates.
    Irreducible(Block),
}

/// The edges into a label or block, linked through [`Control::next_in`] in order.
#[derive(Clone, Copy, Default)]
pub(crate) struct Incoming {
    pub first: Edge,
    last: Edge,
}

#[derive(Clone, Copy)]
struct LabelData {
    kind: Kind,
    cold: bool,
    bound: bool,
    closed: bool,
    block: Block,
    incoming: Incoming,
}

#[derive(Clone, Copy)]
pub(crate) struct Flow {
    pub first_in: Edge,
    pub kind: Kind,
    /// The newest block, up to this one, that could still get edges when this one began.
    pub enclosing: Block,
    /// Whether it has all of its edges, and so does every loop that began inside it.
    pub complete: bool,
    /// No load before this instruction is still valid at the end of the block.
    pub memory_floor: Value,
}

#[derive(Default)]
pub(crate) struct Control {
    labels: IdVec<Label, LabelData>,
    pub flow: IdVec<Block, Flow>,
    pub next_in: IdVec<Edge, Edge>,
    pub dominance: Dominance,
    /// The bound labels that can still get edges, oldest first.
    open: Vec<Label>,
    /// The newest block of those.
    pub enclosing: Block,
    /// While an irreducible label is open, no edge may be dropped: it could be the only forward
    /// way into a block that a later edge also reaches.
    irreducible: u32,
}

impl Control {
    pub fn clear(&mut self) {
        self.labels.clear();
        self.flow.clear();
        self.next_in.clear();
        self.dominance.clear();
        self.open.clear();
        self.enclosing = Block::new(0);
        self.irreducible = 0;
    }
}

impl Builder {
    /// A label for forward branches.
    #[inline]
    pub fn label(&mut self) -> Label {
        self.new_label(Kind::Plain)
    }

    /// A label for the head of a loop. Once bound, it also accepts branches from code that can be
    /// reached only through it.
    pub fn loop_label(&mut self) -> Label {
        self.new_label(Kind::Loop)
    }

    /// A label for a loop that has other entries too. Make it at a point that every path to it
    /// passes, such as the start of the function: only values from before that point can be used
    /// after it directly. Until it is closed, branches on constants are kept.
    pub fn irreducible_label(&mut self) -> Label {
        self.control.irreducible += 1;
        self.new_label(Kind::Irreducible(self.current))
    }

    /// Marks a label, before it is bound, as rarely reached. Its code goes out of line.
    pub fn set_cold(&mut self, label: Label) {
        self.attempt((), |b| {
            if b.label_data("set_cold", label)?.bound {
                return Err(b.misuse("set_cold", "the label is already bound"));
            }
            b.control.labels[label].cold = true;
            Ok(())
        });
    }

    /// Puts `label` here. The code before it falls through, unless it ended in a terminator. If
    /// nothing has reached the label by now, the code after it is dropped.
    pub fn bind(&mut self, label: Label) {
        self.attempt((), |b| b.bind_label(label));
    }

    /// Promises that a loop gets no more branches. This is optional, and lets the code after the
    /// loop see through the variables that the loop left alone.
    pub fn close_loop(&mut self, label: Label) {
        self.attempt((), |b| {
            let data = b.label_data("close_loop", label)?;
            if !data.bound || data.closed || data.kind == Kind::Plain {
                return Err(b.misuse("close_loop", "the label is not an open loop"));
            }
            b.control.labels[label].closed = true;
            b.control.irreducible -= u32::from(data.kind != Kind::Loop);
            // A loop stays open, for variables, until every loop that began inside it is closed.
            while let Some(&top) = b.control.open.last()
                && b.control.labels[top].closed
            {
                b.control.open.pop();
                let outer = b.control.open.last();
                b.control.enclosing = outer.map_or(Block::new(0), |&l| b.control.labels[l].block);
                b.control.flow[b.control.labels[top].block].complete = true;
                b.settle_loop(b.control.labels[top].block)?;
            }
            Ok(())
        });
    }

    /// Goes to `label`.
    pub fn jump(&mut self, label: Label) {
        self.attempt((), |b| b.jump_to(label));
    }

    /// Goes to `then` if the integer `condition` is not zero, and to `otherwise` if it is.
    pub fn branch(&mut self, condition: Value, then: Label, otherwise: Label) {
        self.branch_weighted(condition, (then, 0), (otherwise, 0));
    }

    /// Goes to `then` if the integer `condition` is not zero, and carries on if it is.
    pub fn branch_if(&mut self, condition: Value, then: Label) {
        let next = self.label();
        self.branch(condition, then, next);
        self.bind(next);
    }

    /// Goes to `otherwise` if the integer `condition` is zero, and carries on if it is not.
    pub fn branch_unless(&mut self, condition: Value, otherwise: Label) {
        let next = self.label();
        self.branch(condition, next, otherwise);
        self.bind(next);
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
            if let Some(bits) = b.decided(condition) {
                return b.jump_to(if bits != 0 { then.0 } else { otherwise.0 });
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
        let returned = self.label();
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

    #[inline]
    fn new_label(&mut self, kind: Kind) -> Label {
        let (block, incoming) = Default::default();
        let data = LabelData { kind, cold: false, bound: false, closed: false, block, incoming };
        self.attempt(Label::NONE, |b| Ok(b.control.labels.add(data)?))
    }

    #[inline]
    fn label_data(&mut self, operation: &'static str, label: Label) -> Step<LabelData> {
        let data = self.control.labels.lookup(label).copied();
        data.ok_or_else(|| self.misuse(operation, "the label is not one of this function's"))
    }

    fn end_with_trap(&mut self, code: TrapCode) -> Step {
        self.end_block(Inst::new(Opcode::Trap, Type::I32, []).with(code.to_byte().into()))
    }

    fn jump_to(&mut self, label: Label) -> Step {
        if !self.is_reachable() {
            return self.label_data("jump", label).map(drop);
        }
        self.add_edge("jump", label, 0)?;
        self.end_block(Inst::new(Opcode::Jump, Type::I32, []))
    }

    fn add_edge(&mut self, operation: &'static str, label: Label, weight: u32) -> Step<Edge> {
        let data = self.label_data(operation, label)?;
        let dominated_by = |block| block != Block::NONE && self.control.dominance.covers(block);
        let rule = match data.kind {
            Kind::Plain if data.bound => Err("a backward branch needs a loop label"),
            _ if data.closed => Err("the loop is closed"),
            _ if data.bound && data.block == Block::NONE => {
                Err("nothing had reached the label when it was bound")
            }
            Kind::Loop if data.bound && !dominated_by(data.block) => {
                Err("a loop with a second entry needs an irreducible label")
            }
            Kind::Irreducible(origin) if !dominated_by(origin) => {
                Err("a path to an irreducible label avoids the point where it was made")
            }
            _ => Ok(()),
        };
        self.require(operation, rule)?;

        let from = self.current;
        let edge = self.body().edges.add(EdgeData { from, to: data.block, position: 0, weight })?;
        self.control.next_in.push(Edge::NONE)?;
        let incoming = &mut self.control.labels[label].incoming;
        match core::mem::replace(&mut incoming.last, edge).some() {
            Some(last) => self.control.next_in[last] = edge,
            None => incoming.first = edge,
        }
        Ok(edge)
    }

    pub(crate) fn end_block(&mut self, terminator: Inst) -> Step {
        self.append_to(Block::NONE, terminator, 0)?;
        let block = core::mem::take(&mut self.current);
        let body = self.body();
        body.blocks[block].insts.end = body.insts.len() as u32;
        body.blocks[block].succs.end = body.edges.len() as u32;
        Ok(())
    }

    pub(crate) fn begin_entry(&mut self) -> Step {
        let (enclosing, memory_floor) = (Block::new(0), Value::new(0));
        let flow = Flow {
            first_in: Edge::NONE,
            kind: Kind::Plain,
            enclosing,
            complete: true,
            memory_floor,
        };
        self.begin_block(flow, None, false)
    }

    fn begin_block(&mut self, flow: Flow, dominator: Option<Block>, cold: bool) -> Step {
        self.within(Limit::Blocks, self.func.blocks.len() + 1)?;
        self.control.flow.push(flow)?;
        self.control.dominance.enter(dominator)?;
        let body = self.body();
        let insts = Span::new(body.insts.len(), body.insts.len());
        let succs = Span::new(body.edges.len(), body.edges.len());
        self.current = body.blocks.add(BlockData { insts, succs, cold, ..Default::default() })?;
        Ok(())
    }

    fn bind_label(&mut self, label: Label) -> Step {
        let data = self.label_data("bind", label)?;
        if data.bound {
            return Err(self.misuse("bind", "the label is already bound"));
        }
        let joins_nothing = data.kind == Kind::Plain && !data.cold && self.carry_on(data.incoming);
        if joins_nothing {
            // Its edge, if it had one, is gone, and the next edge will have the same number.
            self.control.labels[label].incoming = Incoming::default();
        } else {
            self.jump_to(label)?;
        }
        self.control.labels[label].bound = true;
        let first_in = self.control.labels[label].incoming.first;
        if first_in == Edge::NONE {
            return Ok(());
        }

        let block = self.func.blocks.next_id();
        let (mut dominator, mut memory_floor) = (Block::NONE, Value::new(0));
        let mut edge = first_in;
        while edge != Edge::NONE {
            self.body().edges[edge].to = block;
            let from = self.func.edges[edge].from;
            dominator =
                dominator.some().map_or(from, |d| self.control.dominance.tree.meet(d, from));
            memory_floor = memory_floor.max(self.control.flow[from].memory_floor);
            edge = self.control.next_in[edge];
        }
        if let Kind::Irreducible(origin) = data.kind {
            dominator = origin;
        }
        if data.kind != Kind::Plain {
            // The loop's own stores are not known yet.
            memory_floor = self.facts.next_id();
            self.control.open.push(label)?;
            self.control.enclosing = block;
        }
        self.control.labels[label].block = block;
        let flow = Flow {
            first_in,
            kind: data.kind,
            enclosing: self.control.enclosing,
            complete: data.kind == Kind::Plain,
            memory_floor,
        };
        self.begin_block(flow, Some(dominator), data.cold)
    }

    /// Continues the newest block, if that is the only way into a label with these edges.
    fn carry_on(&mut self, incoming: Incoming) -> bool {
        if self.is_reachable() || incoming.first == Edge::NONE {
            return incoming.first == Edge::NONE;
        }
        let newest = Block::new(self.func.blocks.len() - 1);
        let jump = self.func.terminator(newest);
        if self.func.edges[incoming.first].from != newest
            || self.func.insts[jump].op != Opcode::Jump
        {
            return false;
        }
        self.control.next_in.pop();
        let body = self.body();
        body.edges.pop();
        body.insts[jump].op = Opcode::Nop;
        self.current = newest;
        true
    }
}
