//! The dominator tree of the blocks begun so far.

use inlay_base::{OutOfMemory, Vec};
use inlay_ir::Block;

use crate::ladder::Ladder;

#[derive(Default)]
pub struct Dominance {
    pub tree: Ladder<Block>,
    /// The dominators of the newest block, by depth.
    path: Vec<Block>,
}

impl Dominance {
    pub fn clear(&mut self) {
        self.tree.clear();
        self.path.clear();
    }

    /// Adds the next block below its immediate dominator.
    pub fn enter(&mut self, dominator: Option<Block>) -> Result<(), OutOfMemory> {
        let mut block = self.tree.add(dominator)?;
        let depth = self.tree.depth(block);
        self.path.resize(depth + 1, Block::NONE)?;
        for place in self.path.iter_mut().rev() {
            if *place == block {
                break;
            }
            *place = block;
            block = self.tree.parent(block);
        }
        Ok(())
    }

    /// Whether `block` dominates the newest block.
    #[inline(always)]
    pub fn covers(&self, block: Block) -> bool {
        self.path.get(self.tree.depth(block)) == Some(&block)
    }
}
