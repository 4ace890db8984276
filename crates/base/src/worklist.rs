//! The driver of backward data flow.

use crate::{Heap, Result, Vec, Work};

/// A node with more successors than this is wide.
const WIDE: usize = 32;
/// The bit that puts the other nodes ahead of those in the queue.
const NARROW: u32 = 1 << 31;

/// Runs backward data flow to a fixed point, over nodes that are numbered in a forward order.
#[derive(Debug, Default)]
pub struct Worklist {
    queued: Vec<bool>,
    again: Heap<u32>,
}

impl Worklist {
    /// Calls `update` on each of `count` nodes, last first, and again on the `preds` of any that it
    /// says has changed. Later nodes go first, so an inner loop settles before what precedes it. A
    /// node with many `succs` goes last, or each of them that comes earlier would run it again.
    #[inline]
    pub fn solve<P: IntoIterator<Item = usize>>(
        &mut self,
        count: usize,
        work: &mut Work,
        succs: impl Fn(usize) -> usize,
        preds: impl Fn(usize) -> P,
        mut update: impl FnMut(usize, &mut Work) -> Result<bool>,
    ) -> Result<()> {
        self.queued.reset(count, true)?;
        self.again.clear();
        let mut sweep = (0..count).rev();
        loop {
            let node = match sweep.next() {
                Some(node) => node,
                None => {
                    let Some(key) = self.again.pop() else { return Ok(()) };
                    let node = (key & !NARROW) as usize;
                    work.spend(1 + succs(node))?;
                    node
                }
            };
            self.queued[node] = false;
            if !update(node, work)? {
                continue;
            }
            for pred in preds(node) {
                if !core::mem::replace(&mut self.queued[pred], true) {
                    self.again.push(pred as u32 | if succs(pred) > WIDE { 0 } else { NARROW })?;
                }
            }
        }
    }
}
