//! An allocator that measures each thread's heap, and can cap it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
    static CAP: Cell<isize> = const { Cell::new(isize::MAX) };
}

/// The `#[global_allocator]` of a program that calls [`peak_of`].
pub struct Metered;

/// Counts a change, and says whether the cap allows it.
fn count(bytes: isize) -> bool {
    let live = LIVE.get().saturating_add(bytes);
    if live <= CAP.get() {
        LIVE.set(live);
        PEAK.set(PEAK.get().max(live));
    }
    live <= CAP.get()
}

// SAFETY: the memory is the system allocator's.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !count(layout.size() as isize) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if !count(size as isize - layout.size() as isize) {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's guarantees carry over.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

/// Does `work`, and gives the most bytes that it held at once.
pub fn peak_of<R>(work: impl FnOnce() -> R) -> (R, usize) {
    let before = LIVE.get();
    PEAK.set(before);
    (work(), (PEAK.get() - before) as usize)
}

/// Does `work`, in which an allocation fails if it would hold more than `bytes` at once.
pub fn capped<R>(bytes: usize, work: impl FnOnce() -> R) -> R {
    CAP.set(LIVE.get() + bytes as isize);
    let result = work();
    CAP.set(isize::MAX);
    result
}
