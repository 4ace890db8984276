//! The record of one compilation's decisions.

use inlay_base::{OutOfMemory, Vec};
use inlay_ic::MethodId;
use inlay_ir::loops::LoggedLoop;

use crate::{Binding, Location};

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// IR was generated for the target.
    Inlined,
    /// The VM replaced the call with a few instructions.
    Trivial,
    /// It stays a call.
    Called,
}

impl Outcome {
    /// The word that logs use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inlined => "inlined",
            Self::Trivial => "trivial",
            Self::Called => "called",
        }
    }
}

/// One decision about one target of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// How many inlined methods are around the call.
    pub level: u32,
    /// The method that the call is in.
    pub caller: MethodId,
    /// The call's position there.
    pub pos: u32,
    /// The target and how it was found, unless none is known.
    pub target: Option<(MethodId, Binding)>,
    /// The target's size.
    pub size: u32,
    /// How often it ran, if there is a profile.
    pub count: Option<u64>,
    /// The result.
    pub outcome: Outcome,
    /// Why.
    pub reason: &'static str,
}

impl Decision {
    /// Where the call is.
    pub fn call(&self) -> Location {
        Location { method: self.caller, pos: self.pos }
    }
}

/// The inlining tree of one compilation, and its loops.
#[derive(Debug, Default)]
pub struct Log {
    pub(crate) root: Option<MethodId>,
    pub(crate) decisions: Vec<Decision>,
    pub(crate) loops: Vec<LoggedLoop>,
}

impl Log {
    /// Every decision. Those within an inlined method follow it, one level deeper.
    pub fn decisions(&self) -> &[Decision] {
        &self.decisions
    }

    /// The loops, in each round of optimising them.
    pub fn loops(&self) -> &[LoggedLoop] {
        &self.loops
    }

    /// The method that was compiled.
    pub fn root(&self) -> Option<MethodId> {
        self.root
    }

    /// A copy, to keep past the next compilation.
    pub fn try_clone(&self) -> Result<Self, OutOfMemory> {
        let (decisions, loops) = (Vec::from_slice(&self.decisions)?, Vec::from_slice(&self.loops)?);
        Ok(Self { root: self.root, decisions, loops })
    }

    /// How many calls were inlined, trivially or not.
    pub fn inlined(&self) -> usize {
        self.decisions.iter().filter(|decision| decision.outcome != Outcome::Called).count()
    }
}
