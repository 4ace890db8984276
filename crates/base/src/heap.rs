//! A priority queue whose growth can fail.

use alloc::collections::BinaryHeap;

use crate::OutOfMemory;

/// A queue that yields its greatest item first.
#[derive(Debug)]
pub struct Heap<T>(BinaryHeap<T>);

impl<T: Ord> Heap<T> {
    /// Adds an item.
    pub fn push(&mut self, item: T) -> Result<(), OutOfMemory> {
        self.0.try_reserve(1).map_err(|_| OutOfMemory)?;
        self.0.push(item);
        Ok(())
    }

    /// Removes the greatest item.
    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    /// Drops every item and keeps the capacity.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<T: Ord> Default for Heap<T> {
    fn default() -> Self {
        Self(BinaryHeap::new())
    }
}
