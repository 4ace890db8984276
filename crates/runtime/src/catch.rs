//! Returns control from a trap to the code that called into compiled code.

use core::cell::Cell;

use crate::host::{self, Landing};

/// Compiled code stopped at a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("trap at {address:#x}")]
pub struct Trapped {
    /// What was passed to [`Catch::unwind`]: as a rule the address of the trap site, which
    /// [`CodeSpace::trap_site`](crate::CodeSpace::trap_site) describes.
    pub address: usize,
}

/// The point that a trap returns to. Keep one for each thread, where the trap handler can find it:
/// as a rule in the context that the first pinned register points to.
///
/// ```
/// use inlay_runtime::{Catch, Trapped};
///
/// let catch = Catch::new();
/// assert_eq!(catch.run(|| 7), Ok(7));
/// // SAFETY: `run` is in progress, and the closure has nothing to drop.
/// assert_eq!(catch.run(|| unsafe { catch.unwind(64) }), Err::<(), _>(Trapped { address: 64 }));
/// ```
#[derive(Debug, Default)]
pub struct Catch {
    landing: Cell<Landing>,
    active: Cell<bool>,
    address: Cell<usize>,
}

impl Catch {
    /// A catch that is not in use.
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls `body`, and returns its result or the trap that ended it. Calls may nest, and a trap
    /// ends the innermost. A panic in `body` aborts, as one below compiled code does.
    pub fn run<R>(&self, body: impl FnOnce() -> R) -> Result<R, Trapped> {
        let outer = (self.landing.get(), self.active.replace(true));
        let (mut body, mut result) = (Some(body), None);
        let mut call = || result = body.take().map(|body| body());
        // SAFETY: the pointer is to a cell, which is always valid for writes.
        let returned = unsafe { host::enter(self.landing.as_ptr(), &mut call) };
        self.landing.set(outer.0);
        self.active.set(outer.1);
        result.filter(|_| returned).ok_or(Trapped { address: self.address.get() })
    }

    /// Whether a [`Self::run`] is in progress.
    pub fn is_active(&self) -> bool {
        self.active.get()
    }

    /// Makes the innermost [`Self::run`] return `address` as a trap.
    ///
    /// # Safety
    /// The catch must be active on this thread. The frames entered since `run` are discarded, so
    /// none of them may have a destructor to run, or be inside the `run` of another catch.
    pub unsafe fn unwind(&self, address: usize) -> ! {
        self.address.set(address);
        // SAFETY: the caller's guarantees are the ones that `leave` needs.
        unsafe { host::leave(self.landing.get()) }
    }

    /// From a signal handler, arranges that its return acts as [`Self::unwind`]. Returning lets
    /// the kernel restore the signal mask and leave the alternate stack.
    ///
    /// # Safety
    /// As for [`Self::unwind`]. `context` must be the third argument of the running `SA_SIGINFO`
    /// handler.
    #[cfg(all(feature = "std", target_os = "linux"))]
    pub unsafe fn unwind_after_signal(&self, context: *mut core::ffi::c_void, address: usize) {
        self.address.set(address);
        // SAFETY: the caller's guarantees are the ones that `leave_after_signal` needs.
        unsafe { host::leave_after_signal(context, self.landing.get()) }
    }
}
