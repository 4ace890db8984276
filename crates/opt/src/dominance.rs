//! The dominator tree of the blocks begun so far.
//!
//! Nearly every question is about the newest block, so its dominators are kept in an array. Blocks
//! that hop between distant parts of a deep tree would each rewrite most of it. So that work is
//! rationed, and whatever the array then lacks is found by climbing the tree.

use core::ops::Range;

use inlay_base::{OutOfMemory, Vec};
use inlay_ir::Block;

use crate::ladder::Ladder;

/// How many entries of the array may be rewritten for each block, on average.
const STEPS_PER_BLOCK: usize = 32;

#[derive(Default)]
pub struct Dominance {
    pub tree: Ladder<Block>,
    /// The dominators of the newest block, by depth, at the depths in `known`.
    path: Vec<Block>,
    /// It ends with the newest block itself.
    known: Range<usize>,
    steps_left: usize,
}

impl Dominance {
    pub fn clear(&mut self) {
        self.tree.clear();
        self.path.clear();
        (self.known, self.steps_left) = (0..0, 0);
    }

    /// Adds the next block below its immediate dominator.
    pub fn enter(&mut self, dominator: Option<Block>) -> Result<(), OutOfMemory> {
        let mut block = self.tree.add(dominator)?;
        let depth = self.tree.depth(block);
        if depth == self.path.len() {
            self.path.push(block)?;
        }
        self.path[depth] = block;
        self.steps_left += STEPS_PER_BLOCK;
        let mut at = depth;
        while at > 0 && self.steps_left > 0 {
            (block, at) = (self.tree.parent(block), at - 1);
            self.steps_left -= 1;
            if core::mem::replace(&mut self.path[at], block) == block && self.known.contains(&at) {
                at = self.known.start;
                block = self.path[at];
            }
        }
        self.known = at..depth + 1;
        Ok(())
    }

    /// Whether `block` dominates the newest block.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn covers(&self, block: Block) -> bool {
        match self.tree.depth(block) {
            depth if depth < self.known.start => self.covers_from_afar(block),
            depth => depth < self.known.end && self.path[depth] == block,
        }
    }

    #[cold]
    fn covers_from_afar(&self, block: Block) -> bool {
        self.dominates(block, self.path[self.known.start])
    }

    /// Whether every path to `block` passes `above`.
    pub fn dominates(&self, above: Block, block: Block) -> bool {
        above <= block && self.tree.climb(block, |up| up >= above) == above
    }
}

#[cfg(test)]
mod tests {
    use inlay_base::Id;

    use super::*;

    #[test]
    fn blocks_that_hop_between_long_chains_get_true_answers() {
        const CHAINS: usize = 3;
        let (mut dominance, mut fell_behind) = (Dominance::default(), false);
        dominance.enter(None).unwrap();
        for newest in 1..900_usize {
            // The chains grow in turn, and then the last goes on alone.
            let parent = newest.saturating_sub(if newest < 800 { CHAINS } else { 1 });
            dominance.enter(Some(Block::new(parent))).unwrap();
            fell_behind |= dominance.known.start > 0;
            let mut ancestor = Block::new(newest);
            for block in (0..=newest).rev().map(Block::new) {
                assert_eq!(dominance.covers(block), block == ancestor, "{block} over {newest}");
                if block == ancestor {
                    ancestor = dominance.tree.parent(block);
                }
            }
        }
        assert!(fell_behind && dominance.known.start == 0);
    }
}
