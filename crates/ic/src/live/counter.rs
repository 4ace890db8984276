//! One saturating count.

use core::ptr;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

/// An aligned 32-bit count that stops at `u32::MAX`.
///
/// An increment is a plain load and store, so threads that race may lose counts, but never gain
/// any. Compiled code does the same at [`Self::address`]: load, add one, store unless that is zero.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Counter(AtomicU32);

impl Counter {
    /// A count of zero.
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Adds one.
    #[inline(always)]
    pub fn increment(&self) {
        self.add(1);
    }

    /// Adds `count`.
    #[inline(always)]
    pub fn add(&self, count: u32) {
        self.0.store(self.get().saturating_add(count), Relaxed);
    }

    /// The count.
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// The counter's address, for compiled code.
    pub fn address(&self) -> usize {
        ptr::from_ref(self).expose_provenance()
    }
}
