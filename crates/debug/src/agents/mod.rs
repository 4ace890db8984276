//! The debuggers for a Linux process. Each speaks to a table that the whole process shares.

mod gdb;
mod perf;
mod unwinder;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use gdb::Gdb;
#[cfg(target_arch = "aarch64")]
use inlay_aarch64::Aarch64 as Host;
#[cfg(target_arch = "x86_64")]
use inlay_x86_64::X86_64 as Host;
pub use perf::PerfMap;
pub use unwinder::Unwinder;

/// No code that can panic runs under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
