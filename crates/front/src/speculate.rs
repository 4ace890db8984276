//! Guards, assumptions and the frame states that they need.

use inlay_base::{OutOfMemory, Sort};
use inlay_inline::Assumption;
use inlay_ir::{Reason, Resume, State, Value};
use inlay_opt::FrameState;

use crate::frame::Frame;
use crate::{Parse, emit};

/// Frame states may list so many values before speculation ends, and so many more for each
/// instruction. Each lists every local, so they can cost locals times guards.
const FREE_VALUES: usize = 1 << 20;
const VALUES_PER_INSTRUCTION: usize = 64;

impl Parse<'_> {
    /// Whether this instruction may deoptimise for `reason`. It may not if speculation is off, if
    /// that has failed here before, if the method keeps failing, or if its frame states have grown
    /// out of proportion.
    pub fn may_speculate(&self, reason: Reason) -> bool {
        let history = self.history.filter(|_| !self.is_sparing);
        history.is_some_and(|history| history.allows(self.s.frames[0].method, self.site(), reason))
    }

    /// Ends speculation if its states cost too much. This comes only between instructions and at a
    /// watch, so that the answer holds while a VM acts on it.
    #[inline]
    pub(crate) fn review_speculation(&mut self) {
        if let Some(excess) = self.described.checked_sub(FREE_VALUES) {
            self.is_sparing |= excess / VALUES_PER_INSTRUCTION > self.b.progress()
                || self.described > self.limits.operands as usize / 4;
        }
    }

    /// Whether the code has no assumption, and never will.
    fn needs_no_watches(&self) -> bool {
        self.is_sparing && self.s.assumptions.is_empty()
    }

    /// If the integer `condition` is not zero, has the interpreter execute this instruction from its
    /// start. So it must come before the instruction's effects, though it may follow pushes and pops.
    ///
    /// Ask [`may_speculate`](Self::may_speculate) first, or each new version will fail here again.
    pub fn deopt_if(&mut self, condition: Value, reason: Reason) {
        if self.b.constant_of(condition) != Some(0) {
            let state = self.state_before();
            let condition = self.fuse.map_or(condition, |fuse| emit::burn(self.b, fuse, condition));
            self.b.deopt_if(condition, state, reason);
        }
    }

    /// Has the interpreter execute this instruction from its start.
    pub fn deopt(&mut self, reason: Reason) {
        let state = self.state_before();
        self.b.deopt(state, reason);
    }

    /// Makes the code depend on `assumption`. Ask [`may_speculate`](Self::may_speculate) with
    /// [`Reason::INVALIDATED`] first.
    pub fn assume(&mut self, assumption: Assumption) {
        if self.history.is_none() || self.needs_no_watches() {
            self.refuse("an assumption needs speculation to be on");
        }
        let added = self.s.assumptions.push(assumption);
        self.note(added);
    }

    /// Says that a call in this instruction may break assumptions. The code will then deoptimise
    /// right after the instruction if it has been invalidated, so the instruction must fall through.
    /// [`call_code`](Self::call_code) says so by itself.
    pub fn may_invalidate(&mut self) {
        self.must_watch |= self.history.is_some() && self.b.is_reachable();
    }

    /// The state in which the interpreter would execute the current instruction.
    pub(crate) fn state_before(&mut self) -> State {
        self.has_guard = true;
        let Some(here) = self.b.current_block() else { return State::NONE };
        if self.history.is_none() {
            self.refuse("deoptimising needs speculation to be on");
        } else if self.frame().has_set_local {
            self.refuse("an instruction cannot deoptimise after it has set a local");
        }
        match self.frame().state_before {
            Some((state, block)) if block == here || self.b.dominates(block, here) => state,
            _ => {
                let state = self.state(Resume::Execute);
                self.frame_mut().state_before = Some((state, here));
                state
            }
        }
    }

    pub(crate) fn state(&mut self, resume: Resume) -> State {
        let parent = self.parent_state();
        let state = self.describe_frame(self.depth, resume, parent);
        self.note(state).unwrap_or_default()
    }

    /// The state of the frames around the current one. They stand still until it returns, so they
    /// can be described at any time, and again wherever an earlier description is out of reach.
    pub(crate) fn parent_state(&mut self) -> Option<State> {
        let here = self.b.current_block()?;
        let usable = |frame: &Frame| {
            frame.parent_state.filter(|it| it.1 == here || self.b.dominates(it.1, here))
        };
        let frames = &self.s.frames[..=self.depth];
        let known = frames.iter().rposition(|frame| usable(frame).is_some()).unwrap_or(0);
        let mut parent = frames[known].parent_state.map(|it| it.0);
        for depth in known..self.depth {
            let state = self.describe_frame(depth, Resume::InCall, parent);
            parent = self.note(state);
            self.s.frames[depth + 1].parent_state = parent.map(|state| (state, here));
        }
        parent
    }

    fn describe_frame(
        &mut self,
        depth: usize,
        resume: Resume,
        parent: Option<State>,
    ) -> Result<State, OutOfMemory> {
        let (frame, values) = (&mut self.s.frames[depth], &mut self.s.values);
        frame.live_values(self.b, resume, values)?;
        if resume == Resume::Execute {
            values.extend_from_slice(&frame.stack[..frame.untouched])?;
            values.extend(frame.popped.iter().rev().copied())?;
        } else {
            values.extend_from_slice(&frame.stack)?;
        }
        self.described = self.described.saturating_add(values.len());
        let (locals, stack) = values.split_at(frame.locals());
        let (method, pos) = (frame.method.0, frame.pos);
        Ok(self.b.frame_state(FrameState { parent, method, pos, resume, locals, stack }))
    }

    /// There is no state to resume in half way through an instruction, so nowhere to put a watch.
    pub(crate) fn expect_no_watch(&mut self) {
        if self.must_watch && self.b.is_reachable() {
            self.refuse(
                "after a call that may invalidate the code, an instruction can only fall through",
            );
        }
    }

    /// Deoptimises here if the code has been invalidated.
    pub(crate) fn watch(&mut self, resume: Resume) {
        self.must_watch = false;
        self.review_speculation();
        if self.history.is_some() && self.b.is_reachable() && !self.needs_no_watches() {
            let state = self.state(resume);
            let added = self.s.watches.push(self.b.watch(state));
            self.note(added);
        }
    }

    /// Removes the watches that nothing needs. The first keeps failed code from being entered again,
    /// and the others protect assumptions.
    pub(crate) fn prune_watches(&mut self) {
        self.s.assumptions.order();
        let mut last = None;
        self.s.assumptions.retain(|&mut assumption| last.replace(assumption) != Some(assumption));
        if self.s.assumptions.is_empty() {
            self.s
                .watches
                .iter()
                .skip(self.has_guard.into())
                .for_each(|&watch| self.b.unwatch(watch));
        }
    }
}
