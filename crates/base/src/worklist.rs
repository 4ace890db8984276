//! The driver of backward data flow.
//!
//! After one sweep, what remains is to carry sets round loops. No one order suits every deep nest:
//!
//! - Loops that test at their heads need each change followed to its end, as one *wave*, from the
//!   outermost loop in. Otherwise the inner loops settle anew for each loop around them.
//! - Branches out of many loops at once need later nodes to go first, whatever their wave.
//! - A switch to many earlier nodes must wait for all of them.
//!
//! So waves go first, for as long as they cost about what the sweep did, and wide nodes go last.

use crate::{Heap, Result, Vec, Work};

/// A node with more successors than this is wide.
const WIDE: usize = 32;
/// Waves end once the nodes have run again so many times on average.
const RUNS_IN_WAVES: usize = 4;

/// The ranks of nodes in the queue. Those above these two are waves.
const LAST: u64 = 0;
const IN_ORDER: u64 = 1;

/// Runs backward data flow to a fixed point, over nodes that are numbered in a forward order.
#[derive(Debug, Default)]
pub struct Worklist {
    queued: Vec<bool>,
    /// Each node, below its rank.
    again: Heap<u64>,
}

impl Worklist {
    /// Calls `update` on each of `count` nodes, last first, and again on the `preds` of any that it
    /// says has changed. `succs` counts the edges out of a node.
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
        let (mut sweep, mut runs_left) = ((0..count).rev(), RUNS_IN_WAVES * count);
        loop {
            let (node, rank) = match sweep.next() {
                Some(node) => (node, None),
                None => {
                    let Some(key) = self.again.pop() else { return Ok(()) };
                    let node = key as u32 as usize;
                    work.spend(1 + succs(node))?;
                    runs_left = runs_left.saturating_sub(1);
                    (node, Some(if runs_left > 0 { IN_ORDER.max(key >> 32) } else { IN_ORDER }))
                }
            };
            self.queued[node] = false;
            if !update(node, work)? {
                continue;
            }
            for pred in preds(node) {
                if !core::mem::replace(&mut self.queued[pred], true) {
                    let rank = rank.unwrap_or(IN_ORDER + 1 + pred as u64);
                    let rank = if succs(pred) > WIDE { LAST } else { rank };
                    self.again.push(rank << 32 | pred as u64)?;
                }
            }
        }
    }
}
