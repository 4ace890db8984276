//! Analyses of the control-flow graph.
//!
//! Dominators come from Lengauer and Tarjan's algorithm with path compression. The better-known
//! iterative one is quadratic on shapes that programs really have, such as a long chain of blocks
//! that each branch to one exit.

use inlay_base::{Id, IdVec, OutOfMemory, Span, Vec, id};

use crate::{Block, Body, EdgeData};

id! {
    /// A block's position in depth-first preorder.
    struct Rank = "#";
}

/// A depth-first walk from block 0. Reuse it to reuse its memory.
#[derive(Debug, Default)]
pub struct DepthFirst {
    ranks: IdVec<Block, Rank>,
    /// Each reached block, and the rank of the one that it was reached from.
    visits: IdVec<Rank, (Block, Rank)>,
    postorder: Vec<Block>,
    /// The rank after those of each block's descendants.
    ends: IdVec<Block, Rank>,
    stack: Vec<(Block, Span)>,
}

impl DepthFirst {
    /// Walks a graph of `blocks` blocks, in which `succs` gives the numbers of the edges out of a
    /// block and `target` the block that an edge enters. Later edges are followed first, so that
    /// reverse postorder lists the targets of a branch as they are written.
    pub fn walk(
        &mut self,
        blocks: usize,
        succs: impl Fn(Block) -> Span,
        target: impl Fn(usize) -> Block,
    ) -> Result<(), OutOfMemory> {
        self.ranks.reset(blocks, Rank::NONE)?;
        self.ends.reset(blocks, Rank::NONE)?;
        self.visits.clear();
        self.postorder.clear();
        self.stack.clear();
        let mut next = (blocks > 0).then_some((Block::new(0), Rank::NONE));
        loop {
            if let Some((block, parent)) = next.take().filter(|&(block, _)| !self.reaches(block)) {
                self.ranks[block] = self.visits.add((block, parent))?;
                self.stack.push((block, succs(block)))?;
            }
            let Some((block, edges)) = self.stack.last_mut() else { return Ok(()) };
            if edges.is_empty() {
                self.postorder.push(*block)?;
                self.ends[*block] = self.visits.next_id();
                self.stack.pop();
            } else {
                edges.end -= 1;
                next = Some((target(edges.end as usize), self.ranks[*block]));
            }
        }
    }

    /// Whether the walk came to `block`.
    pub fn reaches(&self, block: Block) -> bool {
        self.ranks[block] != Rank::NONE
    }

    /// Whether the walk came to `block` while it was at `above`. An edge to such an ancestor closes
    /// a cycle.
    #[inline]
    pub(crate) fn descends(&self, above: Block, block: Block) -> bool {
        (self.ranks[above]..self.ends[above]).contains(&self.ranks[block])
    }

    /// The reached blocks, in the order in which the walk left them.
    pub fn postorder(&self) -> &[Block] {
        &self.postorder
    }
}

/// The working state of one block.
#[derive(Clone, Copy, Debug, Default)]
struct Node {
    semi: Rank,
    /// The parent in the forest of finished nodes, or a higher ancestor once compressed.
    ancestor: Rank,
    /// The node with the lowest `semi` on the way to `ancestor`.
    best: Rank,
    idom: Rank,
    /// The first of the waiting nodes whose `semi` this is, and the next one beside this node.
    bucket: Rank,
    next: Rank,
}

/// A block's place in the dominator tree. Its subtree is numbered `first..first + size`.
#[derive(Clone, Copy, Debug)]
struct Subtree {
    idom: Block,
    first: u32,
    size: u32,
    /// The number for its next child.
    free: u32,
}

/// The dominator tree of a function. Reuse it to reuse its memory.
#[derive(Debug, Default)]
pub struct Dominators {
    walk: DepthFirst,
    nodes: IdVec<Rank, Node>,
    path: Vec<Rank>,
    tree: IdVec<Block, Subtree>,
}

impl Dominators {
    /// Computes the tree in near-linear time. The blocks and edges of `body` must be well formed.
    pub fn compute(&mut self, body: &Body) -> Result<(), OutOfMemory> {
        let edges: &[EdgeData] = &body.edges;
        self.walk.walk(body.blocks.len(), |block| body.blocks[block].succs, |e| edges[e].to)?;
        self.find_semidominators(body)?;

        let leaf = Subtree { idom: Block::NONE, first: 0, size: 1, free: 1 };
        self.tree.reset(body.blocks.len(), leaf)?;
        for rank in self.nodes.ids().skip(1) {
            let Node { mut idom, semi, .. } = self.nodes[rank];
            if idom != semi {
                idom = self.nodes[idom].idom;
                self.nodes[rank].idom = idom;
            }
            self.tree[self.walk.visits[rank].0].idom = self.walk.visits[idom].0;
        }
        for &(block, _) in self.walk.visits.iter().skip(1).rev() {
            let Subtree { idom, size, .. } = self.tree[block];
            self.tree[idom].size += size;
        }
        for &(block, _) in self.walk.visits.iter().skip(1) {
            let Subtree { idom, size, .. } = self.tree[block];
            let first = self.tree[idom].free;
            self.tree[idom].free += size;
            self.tree[block] = Subtree { idom, first, size, free: first + 1 };
        }
        Ok(())
    }

    /// Leaves each node's `idom` either final and equal to its `semi`, or naming an earlier node
    /// that has the same immediate dominator.
    fn find_semidominators(&mut self, body: &Body) -> Result<(), OutOfMemory> {
        self.nodes.clear();
        let fresh = |rank| Node { semi: rank, best: rank, ..Node::default() };
        self.nodes.extend(self.walk.visits.ids().map(fresh))?;
        for rank in self.nodes.ids().skip(1).rev() {
            let (block, parent) = self.walk.visits[rank];
            let mut semi = parent;
            for &edge in body.edges_in(block) {
                let best = self.best_above(self.walk.ranks[body.edges[edge].from])?;
                semi = semi.min(self.nodes[best].semi);
            }
            let next = core::mem::replace(&mut self.nodes[semi].bucket, rank);
            self.nodes[rank] = Node { semi, next, ancestor: parent, ..self.nodes[rank] };

            let mut waiting = core::mem::take(&mut self.nodes[parent].bucket);
            while waiting != Rank::NONE {
                let best = self.best_above(waiting)?;
                self.nodes[waiting].idom =
                    if self.nodes[best].semi < parent { best } else { parent };
                waiting = self.nodes[waiting].next;
            }
        }
        Ok(())
    }

    /// The node with the lowest `semi` from `start` up to, but without, the root of its tree.
    fn best_above(&mut self, start: Rank) -> Result<Rank, OutOfMemory> {
        self.path.clear();
        let mut rank = start;
        while let Some(ancestor) = self.nodes[rank].ancestor.some()
            && self.nodes[ancestor].ancestor != Rank::NONE
        {
            self.path.push(rank)?;
            rank = ancestor;
        }
        for &rank in self.path.iter().rev() {
            let above = self.nodes[self.nodes[rank].ancestor];
            if self.nodes[above.best].semi < self.nodes[self.nodes[rank].best].semi {
                self.nodes[rank].best = above.best;
            }
            self.nodes[rank].ancestor = above.ancestor;
        }
        Ok(self.nodes[start].best)
    }

    /// The walk that the tree was computed from.
    pub fn walk(&self) -> &DepthFirst {
        &self.walk
    }

    /// Whether every cycle of `body` is entered through one block.
    pub(crate) fn is_reducible(&self, body: &Body) -> bool {
        let mut closing = body.edges.iter().filter(|edge| self.walk.descends(edge.to, edge.from));
        closing.all(|edge| self.dominates(edge.to, edge.from))
    }

    /// The nearest other block that every path to `block` passes. The entry has none.
    pub fn immediate(&self, block: Block) -> Option<Block> {
        self.tree[block].idom.some()
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.tree[b].first.wrapping_sub(self.tree[a].first) < self.tree[a].size
    }
}
