//! One thread's context, and its stack.

use core::ffi::c_void;

use inlay_jit::{Pin, Thread, VmContext};

use crate::cache::{inlay_cache, inlay_code_id};
use crate::error::inlay_status;
use crate::ffi::Numbered;
use crate::heap::{create, destroy};
use crate::parser::inlay_location;

/// What Inlay keeps for a thread. Make it the first member of the VM's own state for the thread:
/// while compiled code runs, pinned register 0 points to it.
#[repr(C)]
pub struct inlay_context {
    /// Inlay's own.
    pub thread: *mut Thread,
}

impl VmContext for inlay_context {
    fn thread(&mut self) -> &mut Thread {
        // SAFETY: `inlay_context_init` made it, and it belongs to this context alone.
        unsafe { &mut *self.thread }
    }
}

/// Registers a thread that will run the code of `cache`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_context_init(
    context: *mut inlay_context,
    cache: &mut inlay_cache,
) -> inlay_status {
    // SAFETY: the API's contract.
    unsafe { create(&raw mut (*context).thread, core::ptr::null_mut(), cache.cache.thread()) }
}

/// Undoes that. The context may also be all zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_context_destroy(context: &mut inlay_context) {
    // SAFETY: the API's contract.
    unsafe { destroy(core::mem::take(&mut context.thread)) }
}

/// What compiled code last had in pinned register 1 to 3, or what was set since. Any other is 0.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_context_pin(context: &mut inlay_context, pin: u8) -> u64 {
    Pin::decode(pin).map_or(0, |pin| context.thread().pin(pin))
}

/// Sets pinned register 1 to 3 for the next compiled code that is entered or returned to.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_context_set_pin(
    context: &mut inlay_context,
    pin: u8,
    value: u64,
) -> inlay_status {
    let Ok(pin @ (Pin::P1 | Pin::P2 | Pin::P3)) = Pin::decode(pin) else {
        return inlay_status::INLAY_INVALID;
    };
    context.thread().set_pin(pin, value);
    inlay_status::INLAY_OK
}

/// How many helpers are in progress.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_context_depth(context: &mut inlay_context) -> usize {
    context.thread().depth()
}

/// Visits each live reference of the compiled frames once. `visit` may change it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_context_roots(
    context: &mut inlay_context,
    visit: unsafe extern "C" fn(data: *mut c_void, reference: *mut u64),
    data: *mut c_void,
) {
    // SAFETY: the API's contract.
    context.thread().roots(|reference| unsafe { visit(data, reference) });
}

/// A call in progress in compiled code.
#[repr(C)]
pub struct inlay_frame {
    /// The function that has the frame.
    pub code: inlay_code_id,
    /// Where the call is. If the code has no inlining table, the method is `INLAY_NONE`.
    pub at: inlay_location,
    /// An interpreted frame is newer if it began at this `inlay_context_depth` or a greater one.
    pub depth: usize,
}

/// Visits the calls in progress, inlined ones included, newest first, until `visit` returns false.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_context_frames(
    context: &mut inlay_context,
    visit: unsafe extern "C" fn(data: *mut c_void, frame: *const inlay_frame) -> bool,
    data: *mut c_void,
) {
    context.thread().frames().all(|frame| {
        let mut calls = frame.inlined().map(inlay_location::from);
        let plain = inlay_location { method: crate::compiler::INLAY_NONE, pos: frame.pos().0 };
        core::iter::once(calls.next().unwrap_or(plain)).chain(calls).all(|at| {
            let frame = inlay_frame { code: frame.code().into(), at, depth: frame.depth() };
            // SAFETY: the API's contract.
            unsafe { visit(data, &frame) }
        })
    });
}

/// Tells the cache which code this thread is in, so that it can reclaim the rest. The thread
/// promises never again to call an invalidated function through its address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn inlay_context_report(context: &mut inlay_context) {
    // SAFETY: the caller makes that promise.
    unsafe { context.thread().report() }
}
