//! Questions about the function so far, for analyses that run beside the builder.

use inlay_ir::{Block, Edge, Opcode, Value};

use crate::builder::Builder;

impl Builder {
    /// The block being written, unless the code is unreachable.
    #[inline]
    pub fn current_block(&self) -> Option<Block> {
        self.current.some()
    }

    /// A number that grows whenever anything but a constant is added to the function.
    pub fn progress(&self) -> usize {
        let (floating, all) = (self.numbering.floating, self.func.insts.len());
        if floating.end as usize == all { floating.start as usize } else { all }
    }

    /// Whether the latest instruction returns from the function or makes a tail call.
    pub fn has_just_returned(&self) -> bool {
        let last = self.func.insts.last();
        last.is_some_and(|inst| matches!(inst.op, Opcode::Return | Opcode::TailCall))
    }

    /// Whether every path to `block` passes `above`. It is false unless both have begun.
    pub fn dominates(&self, above: Block, block: Block) -> bool {
        self.control.flow.lookup(block).is_some() && self.control.dominance.dominates(above, block)
    }

    /// The value that `value` has turned out to be. That is itself, unless it was read from a variable
    /// in a loop that never changed it.
    pub fn settled(&mut self, value: Value) -> Value {
        if self.type_of(value).is_some() { self.resolve(value) } else { value }
    }

    /// If `value` merges others and all of them are known, gives each with the block that it comes
    /// from. That is not so for a value at the head of a loop that is still open.
    pub fn sources(&mut self, value: Value) -> Option<impl Iterator<Item = (Block, Value)>> {
        let flow = *self.control.flow.lookup(self.facts.lookup(value)?.block)?;
        if self.func.insts[value].op != Opcode::Param || flow.last == Block::NONE {
            return None;
        }
        self.attempt(None, |b| b.fill(value).map(Some)).filter(|()| !self.is_in_memory(value))?;
        let edges = core::iter::successors(Some(flow.first_in), |&edge: &Edge| {
            self.control.next_in[edge].some()
        });
        let args = self.func.list(self.func.insts[value].span()).iter().copied();
        Some(edges.map(|edge| self.func.edges[edge].from).zip(args))
    }
}
