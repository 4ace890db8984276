//! The heap, which is the embedder's, and the objects that C holds in it.

use core::alloc::{GlobalAlloc, Layout};
use core::ffi::c_void;

use inlay_jit::OutOfMemory;

use crate::error::{Failure, inlay_error, inlay_status, report};

unsafe extern "C" {
    /// The embedder defines this. It returns `size` bytes at a multiple of `align`, or NULL if it
    /// has none. The size is never 0.
    fn inlay_host_alloc(size: usize, align: usize) -> *mut c_void;

    /// The embedder defines this. It takes back a block, with the size and alignment asked for.
    fn inlay_host_free(block: *mut c_void, size: usize, align: usize);
}

struct Hooks;

#[global_allocator]
static HEAP: Hooks = Hooks;

// SAFETY: the hooks promise what an allocator must.
unsafe impl GlobalAlloc for Hooks {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller never asks for nothing.
        unsafe { inlay_host_alloc(layout.size(), layout.align()).cast() }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc`, with this layout.
        unsafe { inlay_host_free(block.cast(), layout.size(), layout.align()) }
    }
}

/// Moves `value` to the heap.
pub fn boxed<T>(value: T) -> Result<*mut T, OutOfMemory> {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the layout is not empty, and the block is checked before it is written.
    unsafe {
        let block = HEAP.alloc(Layout::new::<T>()).cast::<T>();
        if block.is_null() {
            return Err(OutOfMemory);
        }
        block.write(value);
        Ok(block)
    }
}

/// Hands a new object to C, or else null and the cause.
///
/// # Safety
/// `out` must be valid for writes, and so must `error` unless it is null.
pub unsafe fn create<T>(
    out: *mut *mut T,
    error: *mut inlay_error,
    value: Result<T, impl Into<Failure>>,
) -> inlay_status {
    let object = value.map_err(Into::into).and_then(|value| Ok(boxed(value)?));
    // SAFETY: the caller guarantees both.
    unsafe {
        out.write(object.unwrap_or_default());
        report(object.map(drop), error)
    }
}

/// As [`create`], for an object that only memory can be lacking for.
///
/// # Safety
/// `out` must be valid for writes.
pub unsafe fn place<T>(out: *mut *mut T, value: T) -> inlay_status {
    // SAFETY: the caller guarantees it.
    unsafe { create(out, core::ptr::null_mut(), Ok::<_, OutOfMemory>(value)) }
}

/// Drops an object, unless it is null.
///
/// # Safety
/// It must come from [`boxed`], and not be used again.
pub unsafe fn destroy<T>(object: *mut T) {
    if !object.is_null() {
        // SAFETY: the caller guarantees it.
        unsafe {
            object.drop_in_place();
            HEAP.dealloc(object.cast(), Layout::new::<T>());
        }
    }
}
