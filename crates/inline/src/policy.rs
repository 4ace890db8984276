//! Which calls are worth inlining.

use inlay_ic::MethodId;

use crate::{Hint, Location, MethodInfo, MethodKind};

/// How a call's target was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// The bytecode names it.
    Static,
    /// The receiver's class is known.
    ExactClass,
    /// The receiver's class became known after a first parse.
    Late,
    /// Inline info says that it, or the receiver's class, is effectively final.
    Final,
    /// It is the static implementation of a trait's method that is so.
    Trait,
    /// It is the only one while an assumption holds.
    Assumed,
    /// The profile has it, and a test guards it.
    Profiled,
}

impl Binding {
    /// The word that logs use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Static => "static",
            Self::ExactClass => "exact",
            Self::Late => "late",
            Self::Final => "final",
            Self::Trait => "trait",
            Self::Assumed => "assumed",
            Self::Profiled => "profiled",
        }
    }
}

/// A target that could be inlined at one place in the inlining tree.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// The call.
    pub call: Location,
    /// The target.
    pub callee: MethodId,
    /// What the VM says of it.
    pub info: MethodInfo,
    /// How it was found.
    pub binding: Binding,
    /// How many inlined methods are around the call, since the last dispatcher.
    pub depth: u32,
    /// How many of the methods around the call are the target itself.
    pub recursion: u32,
    /// How often it runs for each entry of the compiled method, in units of [`Self::ONCE`]. Without a
    /// profile, this is a guess from the loops around it.
    pub frequency: u64,
    /// How often it ran in all, if there is a profile.
    pub count: Option<u64>,
    /// Whether an argument is constant, or one besides the receiver has an exact class.
    pub known_args: bool,
    /// Whether an argument besides the receiver is a closure whose class is known.
    pub closure_arg: bool,
}

impl Candidate {
    /// The frequency of something that runs once for each entry.
    pub const ONCE: u64 = 1 << 10;
}

/// A policy's answer, with its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Inline it if the [`Budget`] allows.
    Inline(&'static str),
    /// Inline it beyond the budget, up to limits that only ensure an end: four times the size, three
    /// levels of recursion more, and the embedder's [`Limits`](inlay_base::Limits).
    Force(&'static str),
    /// Do not inline it.
    Veto(&'static str),
}

/// Bounds on one whole inlining tree. With a profile, the hottest calls are served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The total size of the inlined methods.
    pub size: u32,
    /// How deeply they nest.
    pub depth: u32,
    /// How often a method may be inlined within itself.
    pub recursion: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self { size: 4000, depth: 12, recursion: 1 }
    }
}

/// Decides what to inline. It may be asked about one candidate several times, and for a compilation
/// to be repeatable it must answer the same.
pub trait Policy {
    /// Judges one candidate.
    fn judge(&self, candidate: &Candidate) -> Verdict;

    /// The bounds on each tree.
    fn budget(&self) -> Budget {
        Budget::default()
    }
}

/// Inlines nothing, and so makes no tests for profiled classes either.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoInlining;

impl Policy for NoInlining {
    fn judge(&self, _: &Candidate) -> Verdict {
        Verdict::Veto("inlining is off")
    }
}

/// Inlines larger methods the hotter their calls are. Its sizes suit a bytecode whose instructions
/// take about two units each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DefaultPolicy {
    /// Up to this size a method is no larger than its call, and is always inlined.
    pub tiny_size: u32,
    /// Up to this size it is inlined wherever the call runs at all often.
    pub small_size: u32,
    /// Up to this size it is inlined at a hot call, or half of it at one that only looks promising.
    pub hot_size: u32,
    /// A call that ran less often than this is not hot.
    pub hot_count: u64,
    /// The bounds on each tree.
    pub budget: Budget,
}

impl Default for DefaultPolicy {
    fn default() -> Self {
        Self {
            tiny_size: 10,
            small_size: 40,
            hot_size: 330,
            hot_count: 64,
            budget: Budget::default(),
        }
    }
}

impl Policy for DefaultPolicy {
    fn judge(&self, candidate: &Candidate) -> Verdict {
        let Candidate { info: MethodInfo { size, kind, hint, .. }, frequency, count, .. } =
            *candidate;
        let is_hot =
            count.is_some_and(|count| count >= self.hot_count) && frequency >= Candidate::ONCE / 8;
        match (kind, hint) {
            (_, Hint::Never) => Verdict::Veto("marked no-inline"),
            (_, Hint::Always) => Verdict::Force("marked inline"),
            (MethodKind::Dispatcher, _) => Verdict::Force("dispatcher"),
            (MethodKind::Intrinsic, _) => Verdict::Force("intrinsic"),
            _ if size <= self.tiny_size && candidate.recursion == 0 => Verdict::Force("tiny"),
            _ if count == Some(0) => Verdict::Veto("never ran"),
            _ if frequency < Candidate::ONCE / 128 => Verdict::Veto("too cold"),
            _ if size <= self.small_size => Verdict::Inline("small"),
            _ if size > self.hot_size => Verdict::Veto("too large"),
            _ if candidate.closure_arg => Verdict::Inline("handed a closure"),
            _ if is_hot => Verdict::Inline("hot"),
            _ if size > self.hot_size / 2 => Verdict::Veto("not hot enough for its size"),
            _ if candidate.known_args => Verdict::Inline("known arguments"),
            _ if count.is_none() && frequency > Candidate::ONCE => Verdict::Inline("in a loop"),
            _ => Verdict::Veto("not hot enough for its size"),
        }
    }

    fn budget(&self) -> Budget {
        self.budget
    }
}
