//! The order of blocks in the code.
//!
//! It is the IR's own, without the empty blocks, and with cold ones last. Where branches have weights,
//! a block's likeliest successor is pulled up behind it, so that the hot path falls through.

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
    placed: IdVec<Block, bool>,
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
        self.placed.reset(body.blocks.len(), false)?;
        for cold in [false, true] {
            self.warm = self.order.len();
            for first in body.blocks.ids().filter(|&block| flow.blocks[block].cold == cold) {
                let mut next = Some(first)
                    .filter(|&block| self.forward[block] == block && !self.placed[block]);
                while let Some(block) = next {
                    self.placed[block] = true;
                    self.order.push(block)?;
                    next = if flow.is_measured && !cold {
                        self.follower(body, flow, block)
                    } else {
                        None
                    };
                }
            }
        }
        Ok(())
    }

    /// The successor to fall through to: the likeliest that is free, if it is mostly reached from here.
    fn follower(&self, body: &Body, flow: &Flow, block: Block) -> Option<Block> {
        let target = |edge| self.forward[body.edges[edge].to];
        let free = body
            .edges_out(block)
            .filter(|&edge| !self.placed[target(edge)] && !flow.blocks[target(edge)].cold);
        let edge = free.rev().max_by_key(|&edge| flow.edges[edge])?;
        let to = &flow.blocks[target(edge)];
        (to.head == target(edge) || flow.edges[edge] >= to.freq / 5 * 3).then(|| target(edge))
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
