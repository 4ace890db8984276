//! The loop tree.
//!
//! A block heads a loop if one of its descendants in a depth-first walk has an edge to it. The loop
//! is whatever reaches such an edge from among those descendants, and it is irreducible if anything
//! else enters it. Inner loops are found first, and then stand for all of their blocks.

mod log;

use inlay_base::{Id, IdVec, OutOfMemory, Span, Vec, id};
pub use log::{LoggedLoop, LoopLog, Part, xml};

use crate::cfg::DepthFirst;
use crate::{Block, Body};

id! {
    /// A loop. It has a lower number than those around it.
    pub struct Loop = "loop";
}

/// One loop.
#[derive(Clone, Copy, Debug)]
pub struct LoopData {
    /// The block that each trip starts in.
    pub head: Block,
    /// The loop around it, if there is one.
    pub parent: Loop,
    /// Whether it has no loop inside.
    pub is_innermost: bool,
    /// Whether it can be entered elsewhere than at its head.
    pub is_irreducible: bool,
    /// A loop around it, or itself if none has been found yet.
    around: Loop,
    blocks: Span,
}

/// The loops of a function. Reuse it to reuse its memory.
#[derive(Debug, Default)]
pub struct Loops {
    /// Every loop.
    pub all: IdVec<Loop, LoopData>,
    /// The innermost loop of each block, if it has one.
    pub of: IdVec<Block, Loop>,
    blocks: Vec<Block>,
}

impl Loops {
    /// Finds the loops in near-linear time, from a walk of `body`.
    pub fn compute(&mut self, body: &Body, walk: &DepthFirst) -> Result<(), OutOfMemory> {
        self.all.clear();
        self.of.reset(body.blocks.len(), Loop::NONE)?;
        for &head in walk.postorder() {
            self.blocks.clear();
            let from = body.edges_in(head).iter().map(|&edge| body.edges[edge].from);
            self.blocks.extend(from.filter(|&from| walk.descends(head, from)))?;
            if !self.blocks.is_empty() {
                self.gather(body, walk, head)?;
            }
        }
        self.list_blocks()
    }

    /// The blocks of a loop that are in no loop inside it, in order.
    pub fn own_blocks(&self, id: Loop) -> &[Block] {
        &self.blocks[self.all[id].blocks.range()]
    }

    /// Makes a loop of `head` and of whatever leads from there to `self.blocks`.
    fn gather(&mut self, body: &Body, walk: &DepthFirst, head: Block) -> Result<(), OutOfMemory> {
        let (id, parent, blocks) = (self.all.next_id(), Loop::NONE, Span::default());
        let (is_innermost, is_irreducible) = (true, false);
        self.all.push(LoopData {
            head,
            parent,
            is_innermost,
            is_irreducible,
            around: id,
            blocks,
        })?;
        self.of[head] = id;
        while let Some(mut block) = self.blocks.pop() {
            if !walk.descends(head, block) {
                self.all[id].is_irreducible = true;
                continue;
            }
            match self.of[block].some().map(|inner| self.outermost(inner)) {
                None => self.of[block] = id,
                Some(inner) if inner == id => continue,
                Some(inner) => {
                    self.all[id].is_innermost = false;
                    self.all[inner] = LoopData { parent: id, around: id, ..self.all[inner] };
                    block = self.all[inner].head;
                }
            }
            self.blocks.extend(body.edges_in(block).iter().map(|&edge| body.edges[edge].from))?;
        }
        Ok(())
    }

    fn outermost(&mut self, mut id: Loop) -> Loop {
        while self.all[id].around != id {
            // Halving the path keeps deep nests near-linear.
            let above = self.all[self.all[id].around].around;
            self.all[id].around = above;
            id = above;
        }
        id
    }

    fn list_blocks(&mut self) -> Result<(), OutOfMemory> {
        for id in self.of.iter().filter_map(|id| id.some()) {
            self.all[id].blocks.end += 1;
        }
        let mut end = 0;
        for data in self.all.iter_mut() {
            let start = end;
            end += data.blocks.end as usize;
            data.blocks = Span::new(start, start);
        }
        self.blocks.reset(end, Block::NONE)?;
        for (index, id) in self.of.iter().enumerate().filter(|(_, id)| **id != Loop::NONE) {
            let span = &mut self.all[*id].blocks;
            self.blocks[span.end as usize] = Block::new(index);
            span.end += 1;
        }
        Ok(())
    }
}
