//! The protocol for one attempt to inline.
//!
//! 1. [`Inlining::admit`] asks the policy, charges the budget and adds an entry to the table.
//! 2. The caller tries trivial inlining, and reports success with [`Inlining::note_trivial`].
//! 3. Otherwise [`Inlining::may_generate`] fails the attempt for a trivial-only target.
//! 4. Otherwise the caller generates IR. If that fails before writing any, it calls
//!    [`Inlining::abandon`]. If it fails later, it calls [`Inlining::ban`] and starts the function
//!    again from [`Inliner::begin`].
//!
//! A failed attempt leaves no entry, and costs no budget.

use inlay_base::{Error, Id, IdVec, Limits, Map, OutOfMemory, Result};
use inlay_ic::{MethodId, MethodProfile, Profile, State};
use inlay_ir::loops::LoggedLoop;

use crate::node::{Context, NOWHERE, Node};
use crate::plan::{Plan, Planned};
use crate::{
    Binding, Budget, Decision, Entry, InlineTable, Location, Log, Methods, Outcome, Policy,
    Variants, Verdict,
};

/// See [`Verdict::Force`].
const FORCED_SIZE: u32 = 4;

/// A call in the function being built.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    /// The method, or inlined copy, that it is in.
    pub caller: Entry,
    /// Its position there.
    pub pos: u32,
    /// How many of that method's loops are around it.
    pub loop_depth: u32,
    /// See [`Candidate::known_args`](crate::Candidate::known_args).
    pub known_args: bool,
    /// See [`Candidate::closure_arg`](crate::Candidate::closure_arg).
    pub closure_arg: bool,
}

/// A method that a call reaches.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// The method.
    pub method: MethodId,
    /// How it was found.
    pub binding: Binding,
    /// How many of the call's runs went there, if not all.
    pub count: Option<u64>,
}

/// An entry of the table, with what admitting it changed.
#[derive(Clone, Copy)]
struct Admitted {
    node: Node,
    planned: Planned,
    call: Location,
    /// Its index in the log, and the budget as it was before.
    decision: usize,
    before: Spending,
}

#[derive(Clone, Copy, Default)]
struct Spending {
    spent: u32,
    reserved: u32,
}

/// Keeps the state of inlining, one compilation at a time. Reuse it: once warm, it stops allocating.
#[derive(Default)]
pub struct Inliner {
    table: InlineTable,
    log: Log,
    plan: Plan,
    root: Option<(Node, Planned)>,
    entries: IdVec<Entry, Admitted>,
    spending: Spending,
    banned: Map<(Location, MethodId), &'static str>,
    has_given_up: bool,
    limits: Limits,
}

impl Inliner {
    /// An inliner that keeps within `limits`, whatever a policy asks for.
    pub fn with_limits(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// Prepares to compile `root`, and shares out the budget by the profile.
    pub fn plan(
        &mut self,
        methods: &mut dyn Methods,
        policy: &dyn Policy,
        profile: Option<&Profile>,
        root: MethodId,
    ) -> Result<()> {
        self.banned.clear();
        (self.root, self.has_given_up) = (None, false);
        let info = methods.info(root);
        let own = profile.and_then(|profile| profile.method(root, info.fingerprint));
        let node = Node {
            method: root,
            size: info.size,
            profile: own.map(MethodProfile::index),
            ..NOWHERE
        };
        let cx = Context::new(policy, profile, &self.limits);
        self.root = Some((node, self.plan.grow(cx, methods, node)?));
        Ok(())
    }

    /// Starts the planned compilation, or starts it again, with the same policy and profile.
    pub fn begin<'a>(
        &'a mut self,
        policy: &'a dyn Policy,
        profile: Option<&'a Profile>,
    ) -> Result<Inlining<'a>> {
        let (node, planned) = self
            .root
            .ok_or(Error::Invalid { operation: "begin", cause: "no compilation was planned" })?;
        self.table.remove_from(Entry::ROOT);
        self.table.add(node.method, node.size, Default::default())?;
        self.log.decisions.clear();
        self.log.loops.clear();
        self.log.root = Some(node.method);
        self.spending = Spending { spent: 0, reserved: self.plan.reserved };
        self.entries.clear();
        let call = Location { method: node.method, pos: 0 };
        self.entries.push(Admitted {
            node,
            planned,
            call,
            decision: usize::MAX,
            before: self.spending,
        })?;
        Ok(Inlining { cx: Context::new(policy, profile, &self.limits), inliner: self })
    }

    /// Refuses every later attempt in this compilation, so that starting again comes to an end.
    pub fn give_up(&mut self) {
        self.has_given_up = true;
    }

    /// The table so far.
    pub fn table(&self) -> &InlineTable {
        &self.table
    }

    /// The decisions so far.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// Adds the loops of the finished function to the log.
    pub fn log_loops(&mut self, loops: &[LoggedLoop]) -> Result<(), OutOfMemory> {
        self.log.loops.extend_from_slice(loops)
    }

    /// Moves out the decisions, to keep them past the next compilation.
    pub fn take_log(&mut self) -> Log {
        core::mem::take(&mut self.log)
    }
}

/// Inlining into one function.
pub struct Inlining<'a> {
    inliner: &'a mut Inliner,
    cx: Context<'a>,
}

/// A judged target: the node that it would be, and why it may or may not be that.
struct Judgement {
    node: Node,
    planned: Planned,
    decision: Decision,
}

impl<'a> Inlining<'a> {
    /// The table so far.
    #[inline]
    pub fn table(&self) -> &InlineTable {
        &self.inliner.table
    }

    /// Whether [giving up](Inliner::give_up) could save any work. Even a failed attempt costs some.
    pub fn can_give_up(&self) -> bool {
        !self.inliner.has_given_up && !self.inliner.log.decisions().is_empty()
    }

    /// The profile of an entry's method: its caller's own copy if there is one, else the shared one.
    #[inline]
    pub fn profile(&self, entry: Entry) -> Option<MethodProfile<'a>> {
        self.cx.profile_of(&self.inliner.entries.lookup(entry)?.node)
    }

    /// The targets that a virtual or indirect call should test for. Those that would not be inlined
    /// are left out, since a test gains little for them.
    pub fn variants(&mut self, methods: &mut dyn Methods, call: CallSite) -> Result<Variants> {
        let Some(caller) = self.inliner.entries.lookup(call.caller).map(|caller| caller.node)
        else {
            return Ok(Variants::default());
        };
        let cache = self
            .profile(call.caller)
            .and_then(|profile| profile.classes(call.pos).or(profile.targets(call.pos)));
        let location = Location { method: caller.method, pos: call.pos };
        let mut variants =
            cache.map(|cache| Variants::of(methods, location, cache)).unwrap_or_default();
        if variants.is_empty() {
            let reason = match cache.map(|cache| cache.state) {
                None if self.cx.is_stale(&caller) => "stale profile",
                None => "no profile",
                Some(State::Uninitialized) => "never ran",
                Some(State::Megamorphic) => "megamorphic",
                Some(State::MissingTypes) => "missing types",
                Some(_) => "no profiled class resolves",
            };
            let (level, count) = (caller.level, cache.map(|cache| cache.total));
            let decision = Decision {
                level,
                caller: caller.method,
                pos: call.pos,
                target: None,
                size: 0,
                count,
                outcome: Outcome::Called,
                reason,
            };
            self.inliner.log.decisions.push(decision)?;
        }
        let mut logged = Ok(());
        variants.retain(|variant| {
            let Judgement { decision, .. } = self.judge(methods, call, variant.target);
            if decision.outcome == Outcome::Called {
                logged = logged.and(self.inliner.log.decisions.push(decision));
            }
            decision.outcome != Outcome::Called
        });
        Ok(logged.map(|()| variants)?)
    }

    /// Logs that a call is not bound to `target`, and why.
    pub fn decline(
        &mut self,
        methods: &mut dyn Methods,
        call: CallSite,
        target: Target,
        reason: &'static str,
    ) -> Result<()> {
        let decision = self.judge(methods, call, target).decision;
        Ok(self.inliner.log.decisions.push(Decision {
            outcome: Outcome::Called,
            reason,
            ..decision
        })?)
    }

    /// Begins an attempt to inline `target`, if the policy and the budget allow it.
    pub fn admit(
        &mut self,
        methods: &mut dyn Methods,
        call: CallSite,
        target: Target,
    ) -> Result<Option<Entry>> {
        let Judgement { node, planned, decision } = self.judge(methods, call, target);
        let Inliner { table, log, entries, spending, .. } = &mut *self.inliner;
        log.decisions.push(decision)?;
        let Some(caller) =
            entries.lookup(call.caller).filter(|_| decision.outcome != Outcome::Called)
        else {
            return Ok(None);
        };
        let location = Location { method: caller.node.method, pos: call.pos };
        let admitted = Admitted {
            node,
            planned,
            call: location,
            decision: log.decisions.len() - 1,
            before: *spending,
        };
        let entry = entries.add(admitted)?;
        spending.spent = spending.spent.saturating_add(node.size);
        spending.reserved =
            spending.reserved.saturating_sub(planned.some().map_or(0, |_| node.size));
        if table.add(node.method, node.size, table.position(call.caller, call.pos))?.is_none() {
            self.abandon(entry, "no source positions are left");
            return Ok(None);
        }
        Ok(Some(entry))
    }

    fn judge(&self, methods: &mut dyn Methods, call: CallSite, target: Target) -> Judgement {
        let Inliner { entries, plan, spending, banned, has_given_up, .. } = &*self.inliner;
        let caller = entries.lookup(call.caller);
        let around =
            core::iter::successors(caller, |entry| entries.get(entry.node.parent as usize));
        let (candidate, node) =
            self.cx.consider(methods, around.map(|entry| &entry.node), call, target);
        let planned = caller
            .map_or(Planned::NONE, |caller| plan.child(caller.planned, call.pos, target.method));
        let (verdict, budget) = (self.cx.policy.judge(&candidate), self.cx.policy.budget());
        let (limit, promised) = match verdict {
            Verdict::Force(_) => {
                (budget.size.max(Budget::default().size).saturating_mul(FORCED_SIZE), 0)
            }
            // What was forced may have overdrawn the budget, but a reservation still holds.
            _ if planned != Planned::NONE => (budget.size.saturating_mul(FORCED_SIZE), 0),
            _ => (budget.size, spending.reserved),
        };
        let total = spending.spent.saturating_add(node.size);
        let (is_over, is_past_limit) =
            (total.saturating_add(promised) > limit, total > self.cx.max_size);
        let (outcome, reason) = match verdict {
            Verdict::Veto(reason) => (Outcome::Called, reason),
            Verdict::Inline(reason) | Verdict::Force(reason) => {
                let refusal = (banned.get(&(candidate.call, target.method)).copied())
                    .or(has_given_up.then_some("too many attempts failed"))
                    .or(node.refusal(&candidate, verdict, budget, self.cx))
                    .or(is_over.then_some("over budget"))
                    .or(is_past_limit.then_some("past the limit on the size of inlined methods"));
                refusal.map_or((Outcome::Inlined, reason), |reason| (Outcome::Called, reason))
            }
        };
        let (level, target) = (node.level - 1, Some((target.method, target.binding)));
        let decision = Decision {
            level,
            caller: candidate.call.method,
            pos: call.pos,
            target,
            size: candidate.info.size,
            count: candidate.count,
            outcome,
            reason,
        };
        Judgement { node: Node { parent: call.caller.index() as u32, ..node }, planned, decision }
    }

    /// Ends an attempt in which the VM replaced the call without generating the target's IR.
    pub fn note_trivial(&mut self, entry: Entry) {
        if let Some(decision) = self.decision_of(entry) {
            decision.outcome = Outcome::Trivial;
        }
    }

    /// Whether IR may be generated for an entry's method. If not, the attempt has failed.
    pub fn may_generate(&mut self, methods: &mut dyn Methods, entry: Entry) -> bool {
        let allowed = self
            .inliner
            .entries
            .lookup(entry)
            .is_some_and(|entry| !methods.trivial_inlining_only(entry.node.method));
        if !allowed {
            self.abandon(entry, "only trivial inlining is allowed");
        }
        allowed
    }

    /// Fails an attempt that has written no IR, removing its entry and all later ones.
    pub fn abandon(&mut self, entry: Entry, reason: &'static str) {
        let Some(decision) = self.decision_of(entry) else { return };
        (decision.outcome, decision.reason) = (Outcome::Called, reason);
        let inliner = &mut *self.inliner;
        inliner.log.decisions.truncate(inliner.entries[entry].decision + 1);
        inliner.spending = inliner.entries[entry].before;
        inliner.entries.truncate(entry.index());
        inliner.table.remove_from(entry);
    }

    /// Fails an attempt that has written IR. Once the function is begun again, it will be refused.
    pub fn ban(&mut self, entry: Entry, reason: &'static str) -> Result<()> {
        if let Some(admitted) = self.inliner.entries.lookup(entry) {
            self.inliner.banned.insert((admitted.call, admitted.node.method), reason)?;
        }
        Ok(())
    }

    fn decision_of(&mut self, entry: Entry) -> Option<&mut Decision> {
        self.inliner.log.decisions.get_mut(self.inliner.entries.lookup(entry)?.decision)
    }
}
