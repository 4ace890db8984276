//! Trap recovery for embedders that pin no context.

use crate::{Catch, Trapped};

std::thread_local! {
    static CATCH: Catch = Catch::new();
}

/// Calls `body`, and returns its result or the trap with which [`trap_handler`] ended it. This is
/// [`Catch::run`] on a catch that belongs to the thread.
pub fn catch_traps<R>(body: impl FnOnce() -> R) -> Result<R, Trapped> {
    CATCH.with(|catch| catch.run(body))
}

/// The function to resolve [`Settings::trap_handler`](inlay_codegen::Settings::trap_handler) to.
/// It ends the innermost [`catch_traps`] of the thread, and aborts if there is none.
///
/// # Safety
/// No frame entered since that call may have a destructor to run.
pub unsafe extern "C" fn trap_handler(site: usize, _pin0: usize) -> ! {
    // SAFETY: the catch has no destructor, so it lasts as long as the thread.
    let catch = unsafe { &*CATCH.with(core::ptr::from_ref) };
    assert!(catch.is_active(), "compiled code trapped at {site:#x}, outside `catch_traps`");
    // SAFETY: the catch is active on this thread, and the caller vouches for the frames.
    unsafe { catch.unwind(site) }
}
