//! The record of failed speculation, which keeps a VM from recompiling for ever.

use inlay_base::{OutOfMemory, Vec};
use inlay_ic::MethodId;
use inlay_inline::Location;
use inlay_ir::Reason;

/// Which speculations have failed. Each is tried at most once a site, and a method whose code has
/// been thrown away [`Self::MAX_FAILURES`] times gets none at all.
#[derive(Debug, Default)]
pub struct History {
    /// Both of these are sorted.
    failed: Vec<(Location, Reason)>,
    failures: Vec<(MethodId, u32)>,
    /// Whether a failure could not be recorded, so that anything may have failed.
    incomplete: bool,
}

impl History {
    /// How often a method's code may be thrown away before it stops speculating.
    pub const MAX_FAILURES: u32 = 24;

    /// Records that the code compiled for `root` deoptimised at `site`, its innermost frame. If there
    /// is no memory for that, all speculation stops.
    pub fn record(&mut self, root: MethodId, site: Location, reason: Reason) {
        // Invalidated code stops wherever it happens to be, which says nothing of that site.
        if reason != Reason::INVALIDATED {
            self.forbid(site, reason);
        }
        self.record_invalidation(root);
    }

    /// Rules out a speculation before any code has failed at it, as when the interpreter takes a slow
    /// path. This counts against no method.
    pub fn forbid(&mut self, site: Location, reason: Reason) {
        if let Err(place) = self.failed.binary_search(&(site, reason)) {
            self.incomplete |= self.failed.insert(place, (site, reason)).is_err();
        }
    }

    /// Records that the code compiled for `root` was thrown away because an assumption broke.
    pub fn record_invalidation(&mut self, root: MethodId) {
        match self.failures.binary_search_by_key(&root, |entry| entry.0) {
            Ok(place) => self.failures[place].1 = self.failures[place].1.saturating_add(1),
            Err(place) => self.incomplete |= self.failures.insert(place, (root, 1)).is_err(),
        }
    }

    /// How often the code compiled for `root` has been thrown away.
    pub fn failures(&self, root: MethodId) -> u32 {
        self.failures
            .binary_search_by_key(&root, |entry| entry.0)
            .map_or(0, |place| self.failures[place].1)
    }

    /// Whether code compiled for `root` may speculate at `site` for `reason`.
    pub fn allows(&self, root: MethodId, site: Location, reason: Reason) -> bool {
        !self.incomplete
            && self.failures(root) < Self::MAX_FAILURES
            && self.failed.binary_search(&(site, reason)).is_err()
    }

    /// A copy, such as for a compiler on another thread.
    pub fn try_clone(&self) -> Result<Self, OutOfMemory> {
        let (failed, failures) = (Vec::from_slice(&self.failed)?, Vec::from_slice(&self.failures)?);
        Ok(Self { failed, failures, incomplete: self.incomplete })
    }
}
