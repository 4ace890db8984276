//! The driver of backward data flow.

use crate::{Heap, OutOfMemory, Vec};

/// Runs backward data flow to a fixed point, over nodes that are numbered in a forward order.
#[derive(Debug, Default)]
pub struct Worklist {
    queued: Vec<bool>,
    again: Heap<u32>,
}

impl Worklist {
    /// Calls `update` on each of `count` nodes, last first, and again on the `preds` of any that it
    /// says has changed. Later nodes always go first, so a switch waits for all of its arms.
    #[inline]
    pub fn solve<P: IntoIterator<Item = usize>>(
        &mut self,
        count: usize,
        preds: impl Fn(usize) -> P,
        mut update: impl FnMut(usize) -> bool,
    ) -> Result<(), OutOfMemory> {
        self.queued.reset(count, true)?;
        self.again.clear();
        let mut sweep = (0..count).rev();
        while let Some(node) = sweep.next().or_else(|| self.again.pop().map(|node| node as usize)) {
            self.queued[node] = false;
            if !update(node) {
                continue;
            }
            for pred in preds(node) {
                if !core::mem::replace(&mut self.queued[pred], true) {
                    self.again.push(pred as u32)?;
                }
            }
        }
        Ok(())
    }
}
