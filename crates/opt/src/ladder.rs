//! A growing forest in which any ancestor is a logarithmic number of steps away.
//!
//! Beside its parent, each node has one longer link, whose lengths follow the skew-binary numbers.

use inlay_base::{Id, IdVec, OutOfMemory};

#[derive(Clone, Copy)]
struct Rung<I> {
    parent: I,
    jump: I,
    depth: u32,
}

/// The forest. A root is its own parent.
pub struct Ladder<I>(IdVec<I, Rung<I>>);

impl<I> Default for Ladder<I> {
    fn default() -> Self {
        Self(IdVec::default())
    }
}

impl<I: Id + Eq> Ladder<I> {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn add(&mut self, parent: Option<I>) -> Result<I, OutOfMemory> {
        let Some(parent) = parent else {
            let id = self.0.next_id();
            return self.0.add(Rung { parent: id, jump: id, depth: 0 });
        };
        let near = self.0[parent];
        let far = self.0[near.jump];
        let even = near.depth - far.depth == far.depth - self.0[far.jump].depth;
        self.0.add(Rung {
            parent,
            jump: if even { far.jump } else { parent },
            depth: near.depth + 1,
        })
    }

    #[inline(always)]
    pub fn parent(&self, node: I) -> I {
        self.0[node].parent
    }

    #[inline(always)]
    pub fn depth(&self, node: I) -> usize {
        self.0[node].depth as usize
    }

    /// The highest ancestor for which `holds` is true. It must hold for `node`, and never again
    /// above a node for which it fails.
    #[inline]
    pub fn climb(&self, mut node: I, holds: impl Fn(I) -> bool) -> I {
        loop {
            let rung = self.0[node];
            if rung.parent == node || !holds(rung.parent) {
                return node;
            }
            node = if holds(rung.jump) { rung.jump } else { rung.parent };
        }
    }

    /// The lowest common ancestor of two nodes of one tree.
    pub fn meet(&self, a: I, b: I) -> I {
        let depth = self.depth(a).min(self.depth(b));
        let [mut a, mut b] = [a, b].map(|node| self.climb(node, |up| self.depth(up) >= depth));
        while a != b {
            let (x, y) = (self.0[a], self.0[b]);
            (a, b) = if x.jump == y.jump { (x.parent, y.parent) } else { (x.jump, y.jump) };
        }
        a
    }
}
