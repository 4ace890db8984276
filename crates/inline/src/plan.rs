//! Sharing the size budget, hottest call first.
//!
//! Inlining happens while parsing, in the order of the bytecode. So that an early, cool call cannot
//! starve a later, hot one, the tree is first grown from the profile alone, and each method in it
//! reserves its size. Parsing then decides afresh, with what it knows by then, and draws on those
//! reservations. What is left over serves the calls that only parsing can find.

use core::cmp::Reverse;

use inlay_base::{Heap, IdVec, Map, OutOfMemory, Vec, id};
use inlay_ic::MethodId;

use crate::node::{Context, Node};
use crate::{Binding, CallSite, Entry, Location, Methods, Target, Variants, Verdict};

id! {
    /// A method that the plan has room for.
    pub struct Planned = "planned";
}

/// The share of the budget, in quarters, that the plan may reserve.
const QUARTERS: u32 = 3;

#[derive(Default)]
pub struct Plan {
    nodes: IdVec<Planned, Node>,
    children: Map<(Planned, u32, MethodId), Planned>,
    /// The calls that wait for a decision, and the index of each by frequency.
    waiting: Vec<(Planned, u32, Target)>,
    queue: Heap<(u64, Reverse<usize>)>,
    /// The total size reserved.
    pub reserved: u32,
}

impl Plan {
    pub fn child(&self, parent: Planned, pos: u32, callee: MethodId) -> Planned {
        self.children.get(&(parent, pos, callee)).copied().unwrap_or_default()
    }

    /// Grows the tree below `root`, and gives that its place in it.
    pub fn grow(
        &mut self,
        cx: Context<'_>,
        methods: &mut dyn Methods,
        root: Node,
    ) -> Result<Planned, OutOfMemory> {
        self.nodes.clear();
        self.children.clear();
        self.waiting.clear();
        self.queue.clear();
        self.reserved = 0;
        let first = self.nodes.add(root)?;
        self.list_calls(cx, methods, first)?;
        let budget = cx.policy.budget();
        while let Some((_, Reverse(index))) = self.queue.pop() {
            let (parent, pos, target) = self.waiting[index];
            let around = core::iter::successors(self.nodes.lookup(parent), |node| {
                self.nodes.get(node.parent as usize)
            });
            let (candidate, child) = cx.consider(methods, around, call_at(pos), target);
            let verdict = cx.policy.judge(&candidate);
            let room = (budget.size.min(cx.max_size) / 4 * QUARTERS).saturating_sub(self.reserved);
            if matches!(verdict, Verdict::Veto(_))
                || child.size > room
                || child.refusal(&candidate, verdict, budget, cx).is_some()
            {
                continue;
            }
            self.reserved += child.size;
            let child = self.nodes.add(Node { parent: parent.0, ..child })?;
            self.children.insert((parent, pos, target.method), child)?;
            if !methods.trivial_inlining_only(target.method) {
                self.list_calls(cx, methods, child)?;
            }
        }
        Ok(first)
    }

    fn list_calls(
        &mut self,
        cx: Context<'_>,
        methods: &mut dyn Methods,
        caller: Planned,
    ) -> Result<(), OutOfMemory> {
        let node = self.nodes[caller];
        let Some(profile) = cx.profile_of(&node) else { return Ok(()) };
        for site in profile.calls().filter(|site| site.count() > 0) {
            let call = Location { method: node.method, pos: site.position() };
            let variants =
                site.cache().map(|cache| Variants::of(methods, call, cache)).unwrap_or_default();
            let fixed = site.cache().is_none().then(|| methods.resolve(call, None)).flatten();
            let fixed = fixed.map(|method| Target {
                method,
                binding: Binding::Static,
                count: Some(site.count()),
            });
            for target in variants.iter().map(|variant| variant.target).chain(fixed) {
                self.queue.push((
                    node.frequency_of(target.count.unwrap_or(0), profile),
                    Reverse(self.waiting.len()),
                ))?;
                self.waiting.push((caller, call.pos, target))?;
            }
        }
        Ok(())
    }
}

fn call_at(pos: u32) -> CallSite {
    CallSite { caller: Entry::NONE, pos, loop_depth: 0, known_args: false, closure_arg: false }
}
