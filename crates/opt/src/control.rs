//! Labels, edges and the blocks that they make.
//!
//! A block begins when its label is bound. By then it has all of its forward edges, so its
//! dominator is known at once, and a label that nothing reaches never becomes a block.

use inlay_base::{Id, IdVec, Limit, Span, Vec, id};
use inlay_ir::{Block, BlockData, Edge, EdgeData, Inst, Opcode, Type, Value};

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
    pub last: Edge,
}

#[derive(Clone, Copy)]
pub(crate) struct LabelData {
    kind: Kind,
    cold: bool,
    bound: bool,
    closed: bool,
    block: Block,
    pub incoming: Incoming,
}

#[derive(Clone, Copy)]
pub(crate) struct Flow {
    pub first_in: Edge,
    pub kind: Kind,
    /// The newest block before this one that could still get edges when this one began.
    pub enclosing: Block,
    /// Once it has all of its edges, and so does every loop that began inside it, the newest block
    /// at that time. No path leads back to it from a later one.
    pub last: Block,
    /// No load before this instruction is still valid at the end of the block.
    pub memory_floor: Value,
}

#[derive(Default)]
pub(crate) struct Control {
    pub labels: IdVec<Label, LabelData>,
    pub flow: IdVec<Block, Flow>,
    pub next_in: IdVec<Edge, Edge>,
    pub dominance: Dominance,
    /// The bound labels that can still get edges, oldest first.
    open: Vec<Label>,
    /// The newest block of those.
    pub enclosing: Block,
    /// While an irreducible label is open, no edge may be dropped: it could be the only forward
    /// way into a block that a later edge also reaches.
    pub irreducible: u32,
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
                let newest = Block::new(b.func.blocks.len() - 1);
                b.control.flow[b.control.labels[top].block].last = newest;
                b.settle_loop(b.control.labels[top].block)?;
            }
            Ok(())
        });
    }

    /// Goes to `label`.
    pub fn jump(&mut self, label: Label) {
        self.attempt((), |b| b.jump_to(label));
    }

    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    fn new_label(&mut self, kind: Kind) -> Label {
        let (block, incoming) = Default::default();
        let data = LabelData { kind, cold: false, bound: false, closed: false, block, incoming };
        self.attempt(Label::NONE, |b| Ok(b.control.labels.add(data)?))
    }

    #[inline]
    pub(crate) fn label_data(&mut self, operation: &'static str, label: Label) -> Step<LabelData> {
        let data = self.control.labels.lookup(label).copied();
        data.ok_or_else(|| self.misuse(operation, "the label is not one of this function's"))
    }

    pub(crate) fn jump_to(&mut self, label: Label) -> Step {
        if !self.is_reachable() {
            return self.label_data("jump", label).map(drop);
        }
        self.add_edge("jump", label, 0)?;
        self.end_block(Inst::new(Opcode::Jump, Type::I32, []))
    }

    pub(crate) fn add_edge(
        &mut self,
        operation: &'static str,
        label: Label,
        weight: u32,
    ) -> Step<Edge> {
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
            last: enclosing,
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

    pub(crate) fn bind_label(&mut self, label: Label) -> Step {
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
        let (enclosing, mut last) = (self.control.enclosing, block);
        if data.kind != Kind::Plain {
            // The loop's own stores are not known yet.
            (memory_floor, last) = (self.facts.next_id(), Block::NONE);
            self.control.open.push(label)?;
            self.control.enclosing = block;
        }
        self.control.labels[label].block = block;
        let flow = Flow { first_in, kind: data.kind, enclosing, last, memory_floor };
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
