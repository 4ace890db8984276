//! Which locals are live, and which each loop stores to.

use inlay_base::{IdVec, OutOfMemory, Result, Work, Worklist};
use inlay_ir::Block;

use crate::order::Order;
use crate::outline::{Outline, Succ};
use crate::sets::{Keep, Set, Sets};

#[derive(Clone, Copy, Default)]
pub struct BlockLocals {
    pub live_in: Set,
    /// What it stores to, or for a head what its loop does.
    pub stored: Set,
}

#[derive(Default)]
pub struct Liveness {
    pub blocks: IdVec<Block, BlockLocals>,
    /// Parsing adds its own sets after these, which end at `mark`.
    pub sets: Sets,
    pub mark: usize,
    worklist: Worklist,
}

impl Liveness {
    pub fn compute(&mut self, outline: &mut Outline, order: &Order, work: &mut Work) -> Result<()> {
        self.blocks.reset(outline.blocks.len(), BlockLocals::default())?;
        self.sets.reset(outline.locals)?;
        let placing = |place: usize| &order.blocks[order.sequence[place]];
        let preds = |place| {
            let preds = &order.preds[placing(place).preds.range()];
            preds.iter().map(|&pred| order.blocks[pred].place as usize)
        };
        let succs = |place| placing(place).succs as usize;
        let mut worklist = core::mem::take(&mut self.worklist);
        let solved = worklist.solve(order.sequence.len(), work, succs, preds, |place, work| {
            let changed = self.update(outline, order.sequence[place])?;
            work.spend(core::mem::take(&mut self.sets.steps)).map(|()| changed)
        });
        self.worklist = worklist;
        solved?;
        for &block in order.sequence.iter().rev() {
            if let Some(head) = order.blocks[block].outer.some() {
                let (outer, own) = (self.blocks[head].stored, self.blocks[block].stored);
                self.blocks[head].stored = self.sets.combine(Keep::Either, outer, own)?;
            }
        }
        self.mark = self.sets.mark();
        work.spend(self.sets.steps)
    }

    /// `live`, and whatever is live at any of `succs`.
    #[inline]
    pub fn with_live_in(&mut self, live: Set, succs: &[Succ]) -> Result<Set, OutOfMemory> {
        succs.iter().try_fold(live, |live, succ| {
            self.sets.combine(Keep::Either, live, self.blocks[succ.block].live_in)
        })
    }

    /// Walks a block backwards from its successors' sets, and says whether its own changed.
    fn update(&mut self, outline: &mut Outline, block: Block) -> Result<bool, OutOfMemory> {
        let extent = outline.blocks[block];
        let (ordinary, handlers) = outline.succs[extent.succs.range()]
            .split_at((extent.first_handler - extent.succs.start) as usize);
        let mut live = self.with_live_in(0, ordinary)?;
        let BlockLocals { live_in: before, mut stored } = self.blocks[block];
        let instructions = &outline.instructions[extent.instructions.range()];
        if let (Some(first), Some(last)) = (instructions.first(), instructions.last()) {
            let accesses =
                &mut outline.accesses[first.accesses.start as usize..last.accesses.end as usize];
            self.sets.steps += accesses.len();
            for access in accesses.iter_mut().rev() {
                access.live_after = self.sets.put(&mut live, access.local, !access.writes)?;
                if access.writes {
                    self.sets.put(&mut stored, access.local, true)?;
                }
            }
        }
        // A handler may be reached before any of the block's stores.
        let live = self.with_live_in(live, handlers)?;
        let live_in = self.sets.combine(Keep::Either, before, live)?;
        self.blocks[block] = BlockLocals { live_in, stored };
        Ok(live_in != before)
    }
}
