//! One compilation: parsing a method, again if need be, until the result stands.
//!
//! Nothing is ever undone in place. When an attempt to inline fails half way, or a call's target
//! becomes known late, the method is parsed afresh with that knowledge. Both are rare, and a parse is
//! quick.

use core::fmt;
use core::sync::atomic::AtomicU32;

use inlay_base::{Error, Limits, Work};
use inlay_ic::{Counters, MethodId, Profile};
use inlay_inline::{Assumption, InlineTable, Inliner, Location, Log, Policy};
use inlay_ir::{Function, Signature};
use inlay_opt::{Builder, Label, Pass, Passes, Snapshot};

use crate::invoke::Interrupt;
use crate::parse::Scratch;
use crate::{Bytecode, History, Parse};

/// How many parses may look for targets that become known late.
const LATE_ROUNDS: u32 = 3;
/// After this many parses, one that passes a limit ends all inlining.
const LIMIT_ROUNDS: u32 = 2;
/// After this many parses, nothing more is inlined.
const MAX_ROUNDS: u32 = 16;

/// What to compile, and from what knowledge.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The method.
    pub method: MethodId,
    /// The signature of the compiled function. Only a [`fast`](Signature::fast) one can deoptimise.
    pub signature: Signature<'a>,
    /// For on-stack replacement, the position at which to enter the running method.
    pub start: Option<u32>,
    /// The profile. Whatever it says, the code is correct.
    pub profile: Option<&'a Profile>,
    /// If present, the code may speculate, and so the VM must be able to deoptimise it.
    pub history: Option<&'a History>,
    /// If present, the code records a profile in each method's counters, which must outlive it.
    pub record: Option<&'a dyn Fn(MethodId) -> Option<&'a Counters>>,
    /// For testing a VM: each guard that runs takes one from this, and fails if that leaves zero. It
    /// must outlive the code. Such a failure is not one for the [`History`].
    pub fuse: Option<&'a AtomicU32>,
}

impl<'a> Request<'a> {
    /// A request for the whole of `method`, with no profile and no speculation.
    pub fn new(method: MethodId, signature: Signature<'a>) -> Self {
        Self {
            method,
            signature,
            start: None,
            profile: None,
            history: None,
            record: None,
            fuse: None,
        }
    }
}

/// A parsed method, ready to compile.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Parsed<'a> {
    /// The IR.
    pub function: &'a Function,
    /// With [`Passes::keep_snapshots`], each form that it went through.
    pub snapshots: &'a [Snapshot],
    /// The chain of methods behind each of its source positions.
    pub table: &'a InlineTable,
    /// What must stay true for the code to be right, in order.
    pub assumptions: &'a [Assumption],
    /// Each inlining decision, with its reason.
    pub log: &'a Log,
}

/// Why a method could not be parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct ParseError {
    /// The instruction at fault.
    pub site: Location,
    /// The local that it misused, if that is what went wrong.
    pub local: Option<u32>,
    /// What went wrong.
    pub error: Error,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "method {}, position {}", self.site.method.0, self.site.pos)?;
        if let Some(local) = self.local {
            write!(f, ", local {local}")?;
        }
        write!(f, ": {}", self.error)
    }
}

/// Turns bytecode into IR. Reuse it: once warm, it stops allocating.
#[derive(Default)]
pub struct Parser {
    builder: Builder,
    inliner: Inliner,
    scratch: Scratch,
    limits: Limits,
}

pub(crate) fn cause_of(error: Error) -> &'static str {
    match error {
        Error::Invalid { cause, .. } | Error::Internal(cause) => cause,
        _ => "a limit was reached",
    }
}

impl Parser {
    /// A parser with the default limits. This does not allocate.
    pub fn new() -> Self {
        Self::default()
    }

    /// A parser that refuses functions past `limits`.
    pub fn with_limits(limits: Limits) -> Self {
        let (builder, inliner) = (Builder::with_limits(limits), Inliner::with_limits(limits));
        Self { builder, inliner, scratch: Scratch::default(), limits }
    }

    /// Keeps the analyses of up to `count` methods from one parse to the next, which makes inlining
    /// them again quicker. A method's id must then stand for the same outline for good.
    pub fn keeping_analyses(mut self, count: u8) -> Self {
        self.scratch.analyses = crate::analyses::Analyses::default();
        self.scratch.analyses.size = count.into();
        self
    }

    /// Chooses the optimisations, as [`Builder::set_passes`] does.
    pub fn set_passes(&mut self, passes: Passes) {
        self.builder.set_passes(passes);
    }

    /// The counter for [`Passes::bisect`], as [`Builder::transformations`] gives it.
    pub fn transformations(&self) -> (u32, Option<Pass>) {
        self.builder.transformations()
    }

    /// Parses a method, and inlines what `policy` asks for. The result stays valid until the next.
    pub fn parse(
        &mut self,
        vm: &mut dyn Bytecode,
        policy: &dyn Policy,
        request: Request<'_>,
    ) -> Result<Parsed<'_>, ParseError> {
        let root = Location { method: request.method, pos: request.start.unwrap_or(0) };
        let at_root = |error| ParseError { site: root, local: None, error };
        self.scratch.late.clear();
        self.inliner.plan(vm, policy, request.profile, request.method).map_err(at_root)?;
        let mut round = 0;
        while self.round(vm, policy, request, round)? {
            round += 1;
        }
        self.inliner.log_loops(self.builder.loop_log()).map_err(|error| at_root(error.into()))?;
        Ok(Parsed {
            function: self.builder.finished().map_err(at_root)?,
            snapshots: self.builder.snapshots(),
            table: self.inliner.table(),
            assumptions: &self.scratch.assumptions,
            log: self.inliner.log(),
        })
    }

    /// Parses once, and either finishes the function or says that this must be done again.
    fn round(
        &mut self,
        vm: &mut dyn Bytecode,
        policy: &dyn Policy,
        request: Request<'_>,
        round: u32,
    ) -> Result<bool, ParseError> {
        let root = Location { method: request.method, pos: request.start.unwrap_or(0) };
        let s = &mut self.scratch;
        s.facts.clear();
        s.assumptions.clear();
        s.watches.clear();
        s.undecided.clear();
        if round >= MAX_ROUNDS {
            s.late.clear();
            self.inliner.give_up();
        }
        self.builder.begin(request.signature);
        let inlining = self.inliner.begin(policy, request.profile).map_err(|error| ParseError {
            site: root,
            local: None,
            error,
        })?;
        let record = |method| request.record?(method);
        let mut p = Parse {
            b: &mut self.builder,
            s,
            inlining,
            history: request.history,
            counters: request.record.map(|_| &record as _),
            fuse: request.fuse,
            limits: self.limits,
            work: Work::new(&self.limits),
            depth: 0,
            exception: None,
            uncaught: Label::NONE,
            must_watch: false,
            has_guard: false,
            described: 0,
            is_sparing: false,
            error: None,
            misused: None,
        };
        let parsed = p.run(vm, request.method, request.start, request.signature.params.len());
        let outcome = match parsed {
            Ok(()) => {
                p.prune_watches();
                match p.review_late_classes(round < LATE_ROUNDS) {
                    Ok(false) => p.b.finish().map(|_| false),
                    other => other,
                }
            }
            Err(Interrupt::Undo(entry, cause)) => p.inlining.ban(entry, cause).map(|()| true),
            Err(Interrupt::Error(error)) => Err(p.status().err().unwrap_or(error)),
        };
        let outcome = match outcome {
            // The method may fit without what was inlined in it. Each attempt can cost as much as the
            // limits allow, so few calls get the blame one at a time.
            Err(Error::Limit { .. })
                if (p.depth == 0 || round >= LIMIT_ROUNDS) && p.inlining.can_give_up() =>
            {
                self.inliner.give_up();
                return Ok(true);
            }
            Err(error) if p.depth > 0 && error != Error::OutOfMemory => {
                p.inlining.ban(p.frame().entry, cause_of(error)).map(|()| true)
            }
            other => other,
        };
        let site =
            p.s.frames
                .get(p.depth)
                .filter(|frame| frame.method == request.method)
                .map_or(root, |frame| frame.site());
        outcome.map_err(|error| ParseError { site, local: p.misused, error })
    }
}
