//! The order in which blocks are parsed: reverse postorder, with each loop kept in one piece.
//!
//! An edge that does not go forward in reverse postorder marks a head. Walking backwards from it
//! finds the loop, innermost first. If that walk gets past the head, the loop has another entry, so
//! it is irreducible: it and the loops around it are then *tangled*, and are not treated as loops.

use inlay_base::{Id, IdVec, OutOfMemory, Span, Vec};
use inlay_ir::Block;
use inlay_ir::cfg::DepthFirst;

use crate::outline::Outline;

#[derive(Clone, Copy, Default)]
pub struct Placing {
    /// Its place in plain reverse postorder.
    rank: u32,
    /// Its place in the sequence.
    pub place: u32,
    pub preds: Span,
    /// How many edges leave it.
    pub succs: u32,
    /// The head of the innermost loop around it, apart from one that it heads.
    pub outer: Block,
    /// For a head, how many blocks its loop has. It is zero for any other block.
    pub loop_size: u32,
    pub loop_depth: u32,
    /// Whether an edge leads back to it, in a loop or a tangle.
    pub is_revisited: bool,
    /// The head of the largest loop around it that has been found so far.
    root: Block,
    is_tangled: bool,
    /// For a head, the next free place in the order.
    cursor: u32,
}

#[derive(Default)]
pub struct Order {
    pub blocks: IdVec<Block, Placing>,
    /// The reachable blocks.
    pub sequence: Vec<Block>,
    pub preds: Vec<Block>,
    pub has_tangle: bool,
    walk: DepthFirst,
    members: Vec<Block>,
}

impl Order {
    pub fn compute(&mut self, outline: &Outline) -> Result<(), OutOfMemory> {
        self.walk.walk(
            outline.blocks.len(),
            |block| outline.blocks[block].succs,
            |edge| outline.succs[edge].block,
        )?;
        self.blocks.reset(outline.blocks.len(), Placing::default())?;
        self.list_preds(outline)?;
        self.has_tangle = false;
        for index in 0..self.walk.postorder().len() {
            self.find_loop(self.walk.postorder()[index])?;
        }

        self.sequence.reset(self.walk.postorder().len(), Block::NONE)?;
        let mut outside = 0;
        for &block in self.walk.postorder().iter().rev() {
            let Placing { outer, loop_size, .. } = self.blocks[block];
            let (cursor, depth) = match self.blocks.get_mut(outer.index()) {
                Some(head) => (&mut head.cursor, head.loop_depth),
                None => (&mut outside, 0),
            };
            let place = core::mem::replace(cursor, *cursor + loop_size.max(1));
            self.sequence[place as usize] = block;
            self.blocks[block].place = place;
            (self.blocks[block].cursor, self.blocks[block].loop_depth) =
                (place + 1, depth + u32::from(loop_size > 0));
        }
        Ok(())
    }

    fn list_preds(&mut self, outline: &Outline) -> Result<(), OutOfMemory> {
        let edges = || {
            self.walk
                .postorder()
                .iter()
                .flat_map(|&from| outline.successors(from).iter().map(move |to| (from, to.block)))
        };
        edges().for_each(|(_, to)| self.blocks[to].preds.end += 1);
        let mut end = 0;
        for (rank, &block) in (0..).zip(self.walk.postorder().iter().rev()) {
            let placing = &mut self.blocks[block];
            let start = end;
            end += placing.preds.end;
            (placing.rank, placing.preds) = (rank, Span { start, end: start });
            placing.succs = outline.blocks[block].succs.len() as u32;
        }
        self.preds.reset(end as usize, Block::NONE)?;
        for (from, to) in edges() {
            let preds = &mut self.blocks[to].preds;
            self.preds[preds.end as usize] = from;
            preds.end += 1;
        }
        Ok(())
    }

    /// The block that stands for `block` now that the loops found so far count as single blocks.
    fn root(&mut self, mut block: Block) -> Block {
        while let Some(up) = self.blocks[block].root.some() {
            self.blocks[block].root = self.blocks[up].root.some().unwrap_or(up);
            block = self.blocks[block].root;
        }
        block
    }

    fn find_loop(&mut self, head: Block) -> Result<(), OutOfMemory> {
        let rank = self.blocks[head].rank;
        self.members.clear();
        let (mut next, mut visiting, mut tangled) = (0, head, false);
        loop {
            for index in self.blocks[visiting].preds.range() {
                let pred = self.root(self.preds[index]);
                if self.blocks[pred].rank < rank {
                    tangled |= visiting != head;
                    continue;
                }
                self.blocks[head].is_revisited = true;
                tangled |= self.blocks[pred].is_tangled;
                if !tangled && pred != head && self.blocks[pred].outer == Block::NONE {
                    self.blocks[pred].outer = head;
                    self.members.push(pred)?;
                }
            }
            match self.members.get(next) {
                Some(&member) if !tangled => (next, visiting) = (next + 1, member),
                _ => break,
            }
        }
        let mut size = 1;
        for &member in &self.members {
            let placing = &mut self.blocks[member];
            size += placing.loop_size.max(1);
            if tangled {
                (placing.outer, placing.is_tangled) = (Block::NONE, true)
            } else {
                placing.root = head
            }
        }
        let placing = &mut self.blocks[head];
        placing.is_tangled |= tangled;
        placing.loop_size = if placing.is_revisited && !tangled { size } else { 0 };
        self.has_tangle |= tangled;
        Ok(())
    }
}
