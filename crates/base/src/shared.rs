//! A counted pointer whose allocation can fail.

use core::ops::Deref;

use crate::OutOfMemory;

/// A value on the heap that threads share. It never moves, and the last clone drops it.
#[derive(Debug)]
pub struct Shared<T>(triomphe::Arc<T>);

impl<T> Shared<T> {
    /// Moves `value` to the heap.
    pub fn new(value: T) -> Result<Self, OutOfMemory> {
        triomphe::Arc::try_new(value).map(Self).map_err(|_| OutOfMemory)
    }

    /// Whether every other clone is gone. If so, whatever their owners did is visible.
    pub fn is_unique(&self) -> bool {
        self.0.is_unique()
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}
