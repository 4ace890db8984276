//! An allocator that fails on request.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// How many more of this thread's allocations succeed.
    static ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) };
    /// What that becomes once one has failed.
    static AFTER_FAILURE: Cell<usize> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The `#[global_allocator]` of a test that uses this module.
pub struct Rationed;

// SAFETY: the memory is the system allocator's.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(left) = ALLOWED.get().checked_sub(1) else {
            ALLOWED.set(AFTER_FAILURE.take());
            return std::ptr::null_mut();
        };
        ALLOWED.set(left);
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(layout.size()));
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(layout.size()));
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Does `work`, in which every allocation of this thread after the first `allowed` fails.
pub fn with_allocations<R>(allowed: usize, work: impl FnOnce() -> R) -> R {
    ALLOWED.set(allowed);
    let result = work();
    ALLOWED.set(usize::MAX);
    result
}

/// As [`with_allocations`], but only one fails, so a later failure cannot hide that it was ignored.
/// The flag says whether `work` got that far.
pub fn with_one_failure<R>(allowed: usize, work: impl FnOnce() -> R) -> (R, bool) {
    AFTER_FAILURE.set(usize::MAX);
    (with_allocations(allowed, work), AFTER_FAILURE.take() == 0)
}

/// The bytes that this thread has allocated less those that it has freed, modulo the word size.
pub fn live_bytes() -> usize {
    LIVE_BYTES.get()
}
