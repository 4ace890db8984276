//! The order of blocks in the code: the IR's own, without the empty ones, and with cold ones last.

use inlay_base::{Id, IdVec, OutOfMemory, Vec};
use inlay_ir::{Block, Body, Edge};

use crate::flow::{ENTRY, Flow};
use crate::machine::{Kind, Machine};
use crate::regalloc::Allocation;

/// A longer loop gains too little from starting on a boundary.
const MAX_ALIGNED_INSTS: u32 = 48;

#[derive(Default)]
pub struct Layout {
    pub order: Vec<Block>,
    /// How many of those are warm.
    pub warm: usize,
    /// Where a jump to each block really goes.
    pub forward: IdVec<Block, Block>,
}

impl Layout {
    pub fn arrange(
        &mut self,
        body: &Body,
        flow: &Flow,
        machine: &Machine,
        allocation: &Allocation,
    ) -> Result<(), OutOfMemory> {
        self.forward.reset(body.blocks.len(), Block::NONE)?;
        for block in body.blocks.ids().rev() {
            let insts = machine.blocks[block].insts;
            let edge = Edge::new(body.blocks[block].succs.start as usize);
            // The head of a loop stays, so forwarding cannot go round in a circle.
            let is_empty = machine.insts[insts.start as usize].kind == Kind::Jump
                && flow.blocks[block].head != block
                && allocation.edits_in(block).is_empty()
                && allocation.moves_on(edge).is_empty();
            self.forward[block] = match is_empty.then(|| body.edges[edge].to) {
                Some(to) => self.forward[to].some().unwrap_or(to),
                None => block,
            };
        }
        self.order.clear();
        for cold in [false, true] {
            self.warm = self.order.len();
            let kept = body.blocks.ids().filter(|&block| self.forward[block] == block);
            self.order.extend(kept.filter(|&block| flow.blocks[block].cold == cold))?;
        }
        Ok(())
    }

    /// Whether `block` heads a short, hot, innermost loop.
    #[inline]
    pub fn wants_alignment(&self, flow: &Flow, machine: &Machine, block: Block) -> bool {
        let data = &flow.blocks[block];
        data.head == block
            && !data.has_inner_loop
            && data.freq > ENTRY
            && machine.blocks[data.loop_end].insts.end - machine.blocks[block].insts.start
                <= MAX_ALIGNED_INSTS
    }
}
