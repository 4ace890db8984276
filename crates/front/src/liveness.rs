//! Which locals are live, and which each loop stores to.

use inlay_base::{Id, OutOfMemory, Worklist};
use inlay_ir::Block;

use crate::bits::BitRows;
use crate::order::Order;
use crate::outline::Outline;

#[derive(Default)]
pub struct Liveness {
    /// A row for each block.
    pub live_in: BitRows,
    /// A row for each block: what it stores to, or for a head what its loop does.
    pub stored: BitRows,
    current: BitRows,
    worklist: Worklist,
}

impl Liveness {
    pub fn compute(&mut self, outline: &mut Outline, order: &Order) -> Result<(), OutOfMemory> {
        let (blocks, locals) = (outline.blocks.len(), outline.locals as usize);
        self.live_in.reset(blocks, locals)?;
        self.stored.reset(blocks, locals)?;
        self.current.reset(1, locals)?;
        let preds = |place: usize| {
            let preds = &order.preds[order.blocks[order.sequence[place]].preds.range()];
            preds.iter().map(|&pred| order.blocks[pred].place as usize)
        };
        let mut worklist = core::mem::take(&mut self.worklist);
        let solved = worklist.solve(order.sequence.len(), preds, |place| {
            self.update(outline, order.sequence[place])
        });
        self.worklist = worklist;
        solved?;
        for &block in order.sequence.iter().rev() {
            if let Some(head) = order.blocks[block].outer.some() {
                self.stored.add_row(head.index(), block.index());
            }
        }
        Ok(())
    }

    /// Walks a block backwards from its successors' sets, and says whether its own changed.
    fn update(&mut self, outline: &mut Outline, block: Block) -> bool {
        let extent = outline.blocks[block];
        let (ordinary, handlers) = outline.succs[extent.succs.range()]
            .split_at((extent.first_handler - extent.succs.start) as usize);
        self.current.row_mut(0).fill(0);
        ordinary
            .iter()
            .for_each(|succ| _ = self.current.add(0, self.live_in.row(succ.block.index())));
        let instructions = &outline.instructions[extent.instructions.range()];
        if let (Some(first), Some(last)) = (instructions.first(), instructions.last()) {
            let (live, stored) = (self.current.row_mut(0), self.stored.row_mut(block.index()));
            for access in outline.accesses
                [first.accesses.start as usize..last.accesses.end as usize]
                .iter_mut()
                .rev()
            {
                let (word, bit) = (access.local as usize / 64, 1 << (access.local % 64));
                let written = if access.writes { bit } else { 0 };
                access.live_after = live[word] & bit != 0;
                live[word] = (live[word] | bit) ^ written;
                stored[word] |= written;
            }
        }
        // A handler may be reached before any of the block's stores.
        handlers
            .iter()
            .for_each(|succ| _ = self.current.add(0, self.live_in.row(succ.block.index())));
        self.live_in.add(block.index(), self.current.row(0))
    }
}
