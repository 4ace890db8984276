//! Branches between instructions, and returns.

use inlay_base::{Error, Result};
use inlay_ic::MethodProfile;
use inlay_ir::{Block, IntCond, Reason, Value};
use inlay_opt::Label;

use crate::{Parse, emit};

/// A branch that ran less often than this says too little about its sides.
const LEAST_EVIDENCE: u64 = 16;

impl<'a> Parse<'a> {
    /// Goes to the instruction at `target`.
    pub fn goto(&mut self, target: u32) {
        if let Some(label) = self.label_at(target) {
            self.b.jump(label);
        }
    }

    /// Goes to the instruction at `target` if the integer `condition` is not zero. The profile's
    /// counts for this position weigh the two sides, and one that it never saw deoptimises.
    pub fn goto_if(&mut self, condition: Value, target: u32) {
        if let Some(bits) = self.b.constant_of(condition).filter(|_| self.counters.is_none()) {
            return if bits != 0 {
                self.goto(target)
            };
        }
        let pos = self.site().pos;
        self.counters()
            .into_iter()
            .for_each(|counters| emit::record_branch(self.b, counters, pos, condition));
        let counts = self.profile().and_then(|profile| profile.branch(pos));
        let (taken, passed) = counts.map_or((0, 0), |counts| (counts.taken, counts.not_taken));
        if taken.min(passed) == 0 && self.may_prune(taken.max(passed)) {
            let unseen =
                self.b.icmp_imm(if taken == 0 { IntCond::Ne } else { IntCond::Eq }, condition, 0);
            self.deopt_if(unseen, Reason::UNREACHED);
            return if taken != 0 {
                self.goto(target)
            };
        }
        if let Some(label) = self.label_at(target) {
            let (next, [taken, passed]) = (self.b.label(), emit::weights([taken, passed]));
            self.b.branch_weighted(condition, (label, taken), (next, passed));
            self.b.bind(next);
        }
    }

    /// Goes to the instruction at `cases[index]`, or at `default` if the unsigned `i32` is past the
    /// last case. The profile weighs the cases as it does a branch's sides.
    pub fn goto_case(&mut self, index: Value, cases: &[u32], default: u32) {
        if let Some(bits) = self.b.constant_of(index).filter(|_| self.counters.is_none()) {
            return self.goto(*cases.get(bits as usize).unwrap_or(&default));
        }
        let pos = self.site().pos;
        self.counters()
            .into_iter()
            .for_each(|counters| emit::record_case(self.b, counters, pos, index));
        let switched = self.switch(index, cases, default);
        self.note(switched);
    }

    /// Returns from the current method. The builder's own `ret` would leave the whole compiled
    /// function, so a method that uses it is never inlined.
    pub fn leave(&mut self, results: &[Value]) {
        if self.depth == 0 {
            return self.b.ret(results);
        }
        self.expect_no_watch();
        let returned = self.s.frames[self.depth - 1].dispatch.arrive(self.b, results);
        self.note(returned);
    }

    fn switch(&mut self, index: Value, cases: &[u32], default: u32) -> Result<()> {
        let counts = self.profile().and_then(|profile| profile.switch(self.site().pos));
        let count_of = |place: usize| {
            counts.map_or(0, |counts| {
                if place < cases.len() { counts.case(place as u32) } else { counts.default }
            })
        };
        let total = counts.map_or(0, |counts| counts.total);
        let prunes = self.may_prune(total) && (0..=cases.len()).any(|place| count_of(place) == 0);
        let unseen = if prunes { self.b.label() } else { Label::NONE };
        self.s.labels.clear();
        self.s.weights.clear();
        for (place, &target) in cases.iter().chain([&default]).enumerate() {
            let count = emit::weight(count_of(place), total);
            let label = if prunes && count == 0 { Some(unseen) } else { self.label_at(target) };
            let Some(label) = label else { return Ok(()) };
            self.s.labels.push(label)?;
            self.s.weights.push((label, count))?;
        }
        let (labels, default) = self.s.labels.split_at(cases.len());
        self.b.switch_weighted(index, labels, default[0], &self.s.weights);
        if prunes {
            self.b.bind(unseen);
            self.deopt(Reason::UNREACHED);
        }
        Ok(())
    }

    fn may_prune(&self, evidence: u64) -> bool {
        evidence >= LEAST_EVIDENCE
            && !self.frame().has_set_local
            && self.may_speculate(Reason::UNREACHED)
    }

    /// The profile of the current method, as this caller sees it.
    pub fn profile(&self) -> Option<MethodProfile<'a>> {
        self.inlining.profile(self.frame().entry)
    }

    /// The current method's counters, if the code is to record a profile.
    pub fn counters(&self) -> Option<&'a inlay_ic::Counters> {
        self.counters?(self.site().method)
    }

    /// The label for an edge from here to the instruction at `target`, unless none is needed.
    fn label_at(&mut self, target: u32) -> Option<Label> {
        let frame = self.frame();
        let block = frame.outline.block_at(target).filter(|&block| {
            // An edge that the analyses did not see would make them wrong.
            frame.instructions.len() == 1 && frame.outline.leads_to(frame.block, block)
        });
        self.expect_no_watch();
        let block = block.ok_or(Error::Invalid {
            operation: "bytecode",
            cause: "an instruction branches where its outline does not",
        });
        let label = block.and_then(|block| self.edge_to(block));
        self.note(label).flatten()
    }

    pub(crate) fn edge_to(&mut self, block: Block) -> Result<Option<Label>> {
        if !self.b.is_reachable() {
            return Ok(None);
        }
        let frame = &mut self.s.frames[self.depth];
        self.work.spend(frame.stack.len() + core::mem::take(&mut frame.liveness.sets.steps))?;
        frame.flush_stack(self.b)?;
        frame.edge_to(self.b, block).map(Some)
    }

    pub(crate) fn jump_to(&mut self, block: Block) -> Result<()> {
        self.edge_to(block).map(|label| label.into_iter().for_each(|label| self.b.jump(label)))
    }
}
