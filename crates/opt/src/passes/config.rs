//! Which optimisations run, and the counter that finds the one at fault.

inlay_ir::named_enum! {
    /// An optimisation that can be switched off.
    Pass {
        /// Drops a store that a later one overwrites unseen.
        DeadStores = "dead-stores",
        /// Drops and merges the checks of [`Builder::check_bounds`](crate::Builder::check_bounds).
        Bounds = "bounds",
        /// Drops checks and branches that earlier ones decide.
        Ranges = "ranges",
        /// Keeps the fields of objects that do not escape in variables.
        Objects = "objects",
        /// Turns short unpredictable branches into selects.
        Selects = "selects",
        /// Clones a loop's head, so that its test comes last.
        Rotate = "rotate",
        /// Moves what does not change out of a loop.
        Hoist = "hoist",
        /// Runs a loop's first trip ahead of it, so that the others can rely on its checks.
        Peel = "peel",
        /// Checks ahead of a loop that its range checks will pass, or else deoptimises.
        Predicate = "predicate",
        /// Splits a loop into pre, main and post loops, of which the main one has no range checks.
        Split = "split",
        /// Makes several trips of a short loop in one.
        Unroll = "unroll",
    }
}

/// What a [`Builder`](crate::Builder) does beyond folding. By default, everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Passes {
    enabled: u16,
    /// Makes only this many transformations, counted over all functions since these were set. To find
    /// a wrong one, search for the least number that gives the wrong result.
    pub bisect: Option<u32>,
    /// Runs the verifier after each pass, and checks that it made no irreducible loop. This is on in
    /// builds with debug assertions.
    pub verify: bool,
    /// Records the loops of each function, for [`Builder::loop_log`](crate::Builder::loop_log).
    pub log_loops: bool,
    /// Keeps a copy of the function after each pass, for [`Builder::snapshots`](crate::Builder::snapshots).
    pub keep_snapshots: bool,
}

impl Default for Passes {
    fn default() -> Self {
        Self::ALL
    }
}

impl Passes {
    /// Every pass.
    pub const ALL: Self = Self { enabled: (1 << Pass::ALL.len()) - 1, ..Self::NONE };
    /// No passes at all.
    pub const NONE: Self = Self {
        enabled: 0,
        bisect: None,
        verify: cfg!(debug_assertions),
        log_loops: false,
        keep_snapshots: false,
    };

    /// These, with `pass` on.
    pub const fn with(self, pass: Pass) -> Self {
        Self { enabled: self.enabled | 1 << pass as u16, ..self }
    }

    /// These, with `pass` off.
    pub const fn without(self, pass: Pass) -> Self {
        Self { enabled: self.enabled & !(1 << pass as u16), ..self }
    }

    /// Whether `pass` is on.
    #[inline]
    pub const fn has(self, pass: Pass) -> bool {
        self.enabled >> pass as u16 & 1 != 0
    }
}

/// Lets transformations through, and counts them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gate {
    pub passes: Passes,
    pub count: u32,
    pub last: Option<Pass>,
}

impl Gate {
    /// Whether a transformation would be let through.
    #[inline]
    pub fn allows(&self, pass: Pass) -> bool {
        self.passes.has(pass) && self.passes.bisect.is_none_or(|most| self.count < most)
    }

    /// Whether to make one transformation. If so, it is counted.
    #[inline]
    pub fn admits(&mut self, pass: Pass) -> bool {
        let allowed = self.allows(pass);
        if allowed {
            (self.count, self.last) = (self.count.saturating_add(1), Some(pass));
        }
        allowed
    }
}
