//! The walk over frames, blocks and instructions.

use inlay_base::{Error, Id, Result};
use inlay_ic::MethodId;
use inlay_inline::Entry;
use inlay_ir::{Block, Reason, Resume, Value};

use crate::frame::{Frame, OpenLoop};
use crate::invoke::Interrupt;
use crate::{Bytecode, Parse, Refusal, emit};

/// A frame with no more locals than this is cheap to describe.
const FEW_LOCALS: usize = 256;

pub(crate) fn refused(Refusal(cause): Refusal) -> Error {
    Error::Invalid { operation: "bytecode", cause }
}

impl Parse<'_> {
    /// Parses `method`, from `start` if that is given, into the function that the builder has begun.
    pub(crate) fn run(
        &mut self,
        vm: &mut dyn Bytecode,
        method: MethodId,
        start: Option<u32>,
        args: usize,
    ) -> Result<(), Interrupt> {
        self.prepare_frame(vm, 0, method, start)?;
        let frame = &mut self.s.frames[0];
        (frame.entry, frame.path, frame.parent_state) = (Entry::ROOT, 0, None);
        self.mark_position();
        // The root has no caller to hold its arguments, so its own call's list stands in.
        let mut values = core::mem::take(&mut self.frame_mut().dispatch.args);
        values.clear();
        values.extend((0..args).map(|index| self.b.arg(index)))?;
        match start {
            Some(_) => vm.enter_running(self, self.site(), &values).map_err(refused)?,
            None => self.enter(vm, method, &values),
        }
        self.frame_mut().dispatch.args = values;
        self.must_watch = true;
        self.begin_body()?;

        loop {
            self.status()?;
            if self.frame().dispatch.is_pending {
                let depth = self.depth;
                self.continue_call(vm)?;
                if self.depth == depth {
                    self.end_instruction()?;
                }
            } else if self.has_instruction() {
                self.translate_run(vm)?;
            } else if !self.next_block(vm)? {
                let Some(caller) = self.depth.checked_sub(1) else { break };
                self.depth = caller;
            }
        }
        self.throw_uncaught(vm);
        Ok(self.status()?)
    }

    #[inline]
    fn has_instruction(&self) -> bool {
        !self.frame().instructions.is_empty() && self.b.is_reachable()
    }

    /// Translates instructions up to the end of the block, or to one that makes a call.
    #[inline]
    fn translate_run(&mut self, vm: &mut dyn Bytecode) -> Result<()> {
        loop {
            self.mark_position();
            vm.translate(self, self.site()).map_err(refused)?;
            if self.frame().dispatch.is_pending {
                if self.frame().top() != self.frame().dispatch.below {
                    self.refuse("an instruction cannot push or pop after its call");
                }
                return Ok(());
            }
            self.end_instruction()?;
            if !self.has_instruction() {
                return Ok(());
            }
        }
    }

    #[inline]
    pub(crate) fn mark_position(&mut self) {
        let frame = self.frame();
        self.b.set_pos(self.inlining.table().position(frame.entry, frame.pos));
    }

    /// Analyses `method` in the frame at `depth`. This writes no IR.
    fn prepare_frame(
        &mut self,
        vm: &mut dyn Bytecode,
        depth: usize,
        method: MethodId,
        start: Option<u32>,
    ) -> Result<()> {
        if self.s.frames.len() == depth {
            self.s.frames.push(Frame::default())?;
        }
        let frame = &mut self.s.frames[depth];
        (frame.method, frame.pos) = (method, start.unwrap_or(0));
        if self.s.analyses.exchange(frame, start.is_none().then_some(method))? {
            // It counts again, so that the outcome does not depend on what was kept.
            self.work.spend(frame.cost)?;
            return frame.begin(start);
        }
        // A method that fails here costs the inliner's budget nothing, and is tried at every call.
        self.work.spend(0)?;
        let before = self.work.done();
        frame.outline.clear();
        let outlined = vm.outline(method, &mut frame.outline);
        self.work.add(frame.outline.steps());
        outlined.map_err(refused)?;
        if let Some(last) = frame.outline.instructions.last()
            && last.pos >= vm.info(method).size
        {
            frame.pos = last.pos;
            return Err(refused(Refusal(
                "an instruction's position is not below the method's size",
            )));
        }
        let analysed = frame.analyse(start, &self.limits, &mut self.work);
        analysed.inspect_err(|_| frame.pos = frame.outline.blamed.unwrap_or(frame.pos))?;
        self.work.spend(0)?;
        (frame.analysed, frame.cost) =
            (start.is_none().then_some(method), self.work.done() - before);
        frame.begin(start)
    }

    /// Begins to inline `method` at the current call. If this fails, no IR has been written.
    pub(crate) fn push_frame(
        &mut self,
        vm: &mut dyn Bytecode,
        method: MethodId,
        entry: Entry,
        path: u64,
    ) -> Result<()> {
        self.prepare_frame(vm, self.depth + 1, method, None)?;
        let args = core::mem::take(&mut self.frame_mut().dispatch.args);
        self.depth += 1;
        let frame = self.frame_mut();
        (frame.entry, frame.path, frame.parent_state) = (entry, path, None);
        // Made here, one state of the caller serves all of the callee. A large one waits for a use.
        if self.history.is_some()
            && self.s.frames[..self.depth].iter().all(|it| it.locals() <= FEW_LOCALS)
        {
            self.parent_state();
        }
        self.mark_position();
        self.enter(vm, method, &args);
        self.s.frames[self.depth - 1].dispatch.args = args;
        let begun = self.begin_body();
        self.note(begun);
        Ok(())
    }

    fn enter(&mut self, vm: &mut dyn Bytecode, method: MethodId, args: &[Value]) {
        self.counters().into_iter().for_each(|counters| emit::record_entry(self.b, counters));
        vm.enter(self, method, args);
    }

    fn begin_body(&mut self) -> Result<()> {
        self.frame_mut().begin_instruction();
        if self.must_watch {
            self.watch(Resume::Execute);
        }
        let frame = &mut self.s.frames[self.depth];
        if frame.order.has_tangle {
            // Any merge outside the proper loops may get an edge after it has been parsed.
            for &block in &frame.order.sequence {
                let placing = &frame.order.blocks[block];
                if placing.outer == Block::NONE && placing.preds.len() > 1 {
                    frame.visits[block].label = self.b.irreducible_label();
                    frame.tangled.push((block, frame.visits[block].label))?;
                }
            }
        }
        let first = frame.outline.successors(Block::new(0))[0].block;
        self.jump_to(first)
    }

    #[inline]
    fn end_instruction(&mut self) -> Result<()> {
        if self.must_watch {
            self.watch(Resume::AfterCall);
        }
        // An error must be reported while the position is still this instruction's.
        self.status()?;
        let frame = self.frame_mut();
        let stops = frame.outline.instructions[frame.instructions.start as usize].stops;
        frame.end_instruction()?;
        if !frame.instructions.is_empty() {
            frame.begin_instruction();
            self.review_speculation();
            Ok(())
        } else if !stops {
            let next = Block::new(frame.block.index() + 1);
            self.jump_to(next)
        } else if self.b.is_reachable() {
            Err(refused(Refusal(
                "an instruction falls through, and its outline says that it stops",
            )))
        } else if self.depth > 0 && self.b.has_just_returned() {
            Err(refused(Refusal("an inlined method must return with `Parse::leave`")))
        } else {
            Ok(())
        }
    }

    /// Ends the current block and begins the next that has been reached. Says whether there was one.
    fn next_block(&mut self, vm: &mut dyn Bytecode) -> Result<bool> {
        self.land(vm)?;
        let frame = &mut self.s.frames[self.depth];
        loop {
            while let Some(open) = frame.loops.last().filter(|open| open.end <= frame.cursor) {
                self.b.close_loop(core::mem::replace(
                    &mut frame.visits[open.head].label,
                    open.entrance,
                ));
                if let Some((_, label)) = frame.reentry.take_if(|it| it.0 == open.head) {
                    self.b.close_loop(label);
                }
                frame.loops.pop();
            }
            let Some(&block) = frame.order.sequence.get(frame.cursor) else {
                if core::mem::take(&mut frame.must_sweep_again) {
                    self.work.spend(core::mem::take(&mut frame.cursor))?;
                    continue;
                }
                frame.close_tangle(self.b);
                return Ok(false);
            };
            frame.cursor += 1;
            if frame.visits[block].stack.is_some() && !frame.visits[block].is_parsed {
                self.begin_block(vm, block)?;
                return Ok(true);
            }
        }
    }

    fn begin_block(&mut self, vm: &mut dyn Bytecode, block: Block) -> Result<()> {
        self.review_speculation();
        let frame = &mut self.s.frames[self.depth];
        let (visit, placing) = (frame.visits[block], frame.order.blocks[block]);
        frame.visits[block].is_parsed = true;
        frame.types = visit.types;
        self.b.bind(visit.label);
        let is_optimised_loop = placing.loop_size > 0 && frame.can_afford_loop();
        if placing.loop_size > 0 {
            self.begin_loop(block, is_optimised_loop)?;
        }
        let frame = &mut self.s.frames[self.depth];
        frame.restore_stack(self.b, visit.stack.unwrap_or_default())?;
        frame.focus(block)?;
        if placing.is_revisited && self.b.is_reachable() {
            self.mark_position();
            if is_optimised_loop && self.may_speculate(Reason::PREDICATE) {
                let state = self.state_before();
                self.b.anchor(state, Reason::PREDICATE);
            }
            vm.enter_loop(self, self.site());
            if self.must_watch {
                self.watch(Resume::Execute);
            }
        }
        Ok(())
    }

    /// With `restates`, a live local that the loop never stores to is read before its head and set
    /// again after it. So it gets no parameter there, and keeps its facts.
    fn begin_loop(&mut self, head: Block, restates: bool) -> Result<()> {
        let (frame, values) = (&mut self.s.frames[self.depth], &mut self.s.values);
        frame.listed.clear();
        if restates {
            frame.list_invariants(head)?;
        }
        values.clear();
        for index in 0..frame.listed.len() {
            values.push(frame.value_of(self.b, frame.listed[index]))?;
        }
        // Entered from the interpreter, an inner loop would share its head with those around it, and
        // its counter would not be one. Edges from earlier in the method get a head of their own.
        if frame.start.is_some() && head == frame.outline.successors(Block::new(0))[0].block {
            let outer = self.b.loop_label();
            self.b.bind(outer);
            frame.reentry = Some((head, outer));
        }
        let label = self.b.loop_label();
        self.b.bind(label);
        for (index, &value) in values.iter().enumerate() {
            if let Some(var) = frame.var_of(self.b, frame.listed[index]) {
                self.b.set(var, value);
            }
        }
        let entrance = core::mem::replace(&mut frame.visits[head].label, label);
        let end = frame.cursor - 1 + frame.order.blocks[head].loop_size as usize;
        Ok(frame.loops.push(OpenLoop { head, entrance, end })?)
    }
}
