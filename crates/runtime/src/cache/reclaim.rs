//! Frees invalid code.
//!
//! One counter orders events. Invalidating a function stamps it with the time. A thread's report
//! stamps each function on its stack, and then publishes the time. So a function whose stamp is older
//! than every thread's last report is on no stack, and each thread has promised not to enter it. Only
//! a direct call could still reach it, so it also waits for its callers to be freed.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use inlay_base::{OutOfMemory, Shared, Sort};

use super::{CodeCache, CodeId, Record};
use crate::{CodeMemory, Thread};

/// Orders invalidations and reports.
#[derive(Debug, Default)]
pub(crate) struct Clock(AtomicU64);

impl Clock {
    /// A time later than any before. What preceded an earlier tick is visible after this one.
    pub fn tick(&self) -> u64 {
        self.0.fetch_add(1, AcqRel)
    }
}

impl Record {
    pub fn used_at(&self, time: u64) {
        self.last_use.fetch_max(time, Relaxed);
    }
}

impl<M: CodeMemory> CodeCache<M> {
    /// Registers a thread that will run the code. Until the result is dropped, code that is
    /// invalidated from now on waits for its [report](Thread::report).
    pub fn thread(&mut self) -> Result<Thread, OutOfMemory> {
        self.forget_ended_threads();
        let report = Shared::new(AtomicU64::new(self.common.clock.tick()))?;
        self.reports.push(report.clone())?;
        Ok(Thread::new(self.common.clone(), report))
    }

    /// How many functions are invalid and not yet freed.
    pub fn unreclaimed(&self) -> usize {
        self.dead.len()
    }

    /// Frees each invalid function that nothing can reach, and tells `freed`. It does not allocate.
    ///
    /// A function stays until every thread has [reported](Thread::report) since its invalidation
    /// and since a report last found it on a stack, and until each function that refers to it is
    /// freed.
    pub fn reclaim(&mut self, mut freed: impl FnMut(CodeId)) {
        self.forget_ended_threads();
        let reports = self.reports.iter().map(|report| report.load(Acquire));
        let horizon = reports.min().unwrap_or(u64::MAX);
        // Callers are younger than their callees, so going from the youngest takes one pass.
        self.dead.order();
        for position in (0..self.dead.len()).rev() {
            if let Some(unit) = self.units.get(&self.dead[position])
                && unit.callers == 0
                && unit.record.last_use.load(Relaxed) < horizon
            {
                let id = unit.record.id;
                self.dead.swap_remove(position);
                self.remove(id);
                freed(id);
            }
        }
    }

    fn forget_ended_threads(&mut self) {
        self.reports.retain(|report| !report.is_unique());
    }
}
