//! A method's place in an inlining tree: how deep it lies, how hot it is and which profile it reads.

use inlay_base::{Limit, Limits};
use inlay_ic::{MethodId, MethodIndex, MethodProfile, Profile};

use crate::{Budget, CallSite, Candidate, Location, MethodKind, Methods, Policy, Target, Verdict};

/// See [`Verdict::Force`].
const FORCED_RECURSION: u32 = 3;
/// Without a profile, each loop around a call is taken to run two to this power times.
const TRIPS_LOG: u32 = 3;

/// One method in an inlining tree.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub method: MethodId,
    pub size: u32,
    /// The index of its caller.
    pub parent: u32,
    pub level: u32,
    pub depth: u32,
    pub frequency: u64,
    /// How often it was entered from here, if that is known.
    pub entries: Option<u64>,
    pub profile: Option<MethodIndex>,
}

impl Node {
    /// `amount`, which belongs to each entry of the method, for something that ran `count` times.
    fn scale(amount: u64, count: u64, profile: MethodProfile<'_>) -> u64 {
        let scaled = u128::from(amount) * u128::from(count) / u128::from(profile.entries().max(1));
        u64::try_from(scaled).unwrap_or(u64::MAX)
    }

    pub fn frequency_of(&self, count: u64, profile: MethodProfile<'_>) -> u64 {
        Self::scale(self.frequency, count, profile)
    }

    /// Why the tree's shape has no place for this node.
    pub fn refusal(
        &self,
        candidate: &Candidate,
        verdict: Verdict,
        budget: Budget,
        cx: Context<'_>,
    ) -> Option<&'static str> {
        let forced = matches!(verdict, Verdict::Force(_));
        if candidate.recursion
            > budget.recursion.saturating_add(if forced { FORCED_RECURSION } else { 0 })
        {
            Some("too recursive")
        } else if !forced && candidate.depth >= budget.depth {
            Some("too deep")
        } else if self.level > cx.max_depth {
            Some("too deep for the limit on the depth of inlining")
        } else {
            None
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub policy: &'a dyn Policy,
    pub profile: Option<&'a Profile>,
    /// The embedder's limits, which hold whatever the policy says.
    pub max_size: u32,
    pub max_depth: u32,
}

impl<'a> Context<'a> {
    pub fn new(policy: &'a dyn Policy, profile: Option<&'a Profile>, limits: &Limits) -> Self {
        let (max_size, max_depth) =
            (limits.max(Limit::InlinedSize), limits.max(Limit::InlineDepth));
        Self { policy, profile, max_size, max_depth }
    }

    pub fn profile_of(&self, node: &Node) -> Option<MethodProfile<'a>> {
        self.profile?.at(node.profile?)
    }

    /// Whether the node's method has only profiles of other bytecode.
    pub fn is_stale(&self, node: &Node) -> bool {
        node.profile.is_none()
            && self.profile.is_some_and(|profile| profile.versions(node.method).next().is_some())
    }

    /// Describes a target of a call in the first node of `around`, and the node that it would be.
    pub fn consider<'n>(
        &self,
        methods: &mut dyn Methods,
        around: impl Iterator<Item = &'n Node> + Clone,
        call: CallSite,
        target: Target,
    ) -> (Candidate, Node) {
        let info = methods.info(target.method);
        let caller = around.clone().next().copied().unwrap_or(NOWHERE);
        let profile = self.profile_of(&caller);
        let measured = profile
            .and_then(|profile| Some((target.count.or(profile.call_count(call.pos))?, profile)));
        let guess = caller.frequency.saturating_mul(1 << (TRIPS_LOG * call.loop_depth.min(4)));
        let frequency =
            measured.map_or(guess, |(count, profile)| caller.frequency_of(count, profile));
        // A shared profile counts the calls from every caller, of which these are a share.
        let count = measured.map(|(count, profile)| match caller.entries {
            Some(entries) if count > 0 => Node::scale(entries, count, profile).clamp(1, count),
            _ => count,
        });
        let candidate = Candidate {
            call: Location { method: caller.method, pos: call.pos },
            callee: target.method,
            info,
            binding: target.binding,
            depth: caller.depth,
            recursion: around.filter(|node| node.method == target.method).count() as u32,
            frequency,
            count,
            known_args: call.known_args,
            closure_arg: call.closure_arg,
        };
        let own =
            profile.and_then(|profile| profile.callee(call.pos, target.method, info.fingerprint));
        let shared = || self.profile?.method(target.method, info.fingerprint);
        let node = Node {
            method: target.method,
            size: info.size.max(1),
            parent: u32::MAX,
            level: caller.level + 1,
            depth: if info.kind == MethodKind::Dispatcher { 0 } else { caller.depth + 1 },
            frequency,
            entries: count,
            profile: own.filter(|own| own.entries() > 0).or_else(shared).map(MethodProfile::index),
        };
        (candidate, node)
    }
}

pub const NOWHERE: Node = Node {
    method: MethodId(u32::MAX),
    size: 0,
    parent: u32::MAX,
    level: 0,
    depth: 0,
    frequency: Candidate::ONCE,
    entries: None,
    profile: None,
};
