//! Calls between methods: binding, polymorphic tests and inlining.
//!
//! A virtual call binds by the receiver's exact class, or else by inline info, or else by an
//! assumption, or else by testing for the classes in its profile. Inlining a target pushes a frame,
//! and the call carries on here when that frame is done, so nothing recurses.
//!
//! A receiver's class may become known only once the loops around it are closed. The next parse then
//! takes that class on trust, and proves it again at its own end.

use inlay_base::{Error, Result};
use inlay_ic::{ClassId, MethodId};
use inlay_inline::{Binding, CallSite, Entry, Standing, Target};
use inlay_ir::{Block, IntCond, Reason, Resume, Type, Value};

use crate::dispatch::Plan;
use crate::facts::Fact;
use crate::{Bytecode, Call, Facts, Parse, emit};

/// A virtual call's receiver, or another value, that had no exact class when it was parsed.
#[derive(Clone, Copy)]
pub(crate) struct Undecided {
    path: u64,
    receiver: Value,
    block: Block,
    time: Fact,
}

/// What an earlier parse found out about such a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Late {
    Exact(ClassId),
    Disproved,
}

/// Why a parse ended early.
pub(crate) enum Interrupt {
    /// The attempt to inline this entry wrote IR and then failed.
    Undo(Entry, &'static str),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Interrupt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

fn mix(path: u64, step: u32) -> u64 {
    (path.rotate_left(21) ^ u64::from(step)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Parse<'_> {
    /// Calls `target` with the top `args` values of the operand stack, and replaces them with its
    /// results. This must be the last thing that the instruction does: the results are there only once
    /// [`Bytecode::translate`] has returned.
    pub fn invoke(&mut self, target: MethodId, args: usize) {
        self.begin_call(Plan::Bound(target, Binding::Static), args);
    }

    /// As [`invoke`](Self::invoke), with the target that [`Methods::resolve`] gives for the class of
    /// the first argument. The VM has already dealt with a null one.
    ///
    /// A class that has been tested for becomes a [fact](Facts) about the receiver. So if an object's
    /// class can change, use [`invoke_by_class`](Self::invoke_by_class) instead.
    ///
    /// [`Methods::resolve`]: inlay_inline::Methods::resolve
    pub fn invoke_virtual(&mut self, args: usize) {
        if args == 0 {
            self.refuse("a virtual call needs a receiver");
        }
        self.begin_call(Plan::Resolve, args);
    }

    /// As [`invoke_virtual`](Self::invoke_virtual), for a receiver whose class can change, as a hidden
    /// class does when a property is added. `class` is its [`ClassId`] now, as an `i32`.
    /// [`Bytecode::class_of`] is not asked, and no fact about the receiver is used or learnt.
    pub fn invoke_by_class(&mut self, class: Value, args: usize) {
        if self.b.type_of(class) != Some(Type::I32) {
            self.refuse("`invoke_by_class` takes the class as an i32");
        }
        self.invoke_virtual(args);
        self.frame_mut().dispatch.given = Some(class);
    }

    /// For register bytecode: sends the result of the call just made to a local, not to the stack.
    pub fn store_result(&mut self, local: u32) {
        self.frame_mut().dispatch.result_local = Some(local);
    }

    fn begin_call(&mut self, plan: Plan, args: usize) {
        self.expect_no_watch();
        let frame = self.frame_mut();
        if frame.dispatch.is_pending || frame.instructions.is_empty() {
            self.refuse("only an instruction can make a call, and only one");
            return;
        }
        let Some(first) = frame.stack.len().checked_sub(args) else {
            self.refuse("the operand stack is too shallow");
            return;
        };
        frame.dispatch.begin(plan);
        let copied = frame.dispatch.args.extend_from_slice(&frame.stack[first..]);
        self.note(copied);
        (0..args).for_each(|_| _ = self.pop());
        self.frame_mut().dispatch.below = self.frame().top();
    }

    /// Lowers the current frame's call until it is done, or until a callee's frame has been pushed.
    pub(crate) fn continue_call(&mut self, vm: &mut dyn Bytecode) -> Result<(), Interrupt> {
        let depth = self.depth;
        while self.depth == depth {
            self.status()?;
            self.mark_position();
            if let Some(missed) = core::mem::take(&mut self.frame_mut().dispatch.missed).some() {
                self.b.bind(missed);
            }
            match core::mem::take(&mut self.frame_mut().dispatch.plan) {
                _ if !self.b.is_reachable() => return Ok(self.end_call()?),
                Plan::Done => return Ok(self.end_call()?),
                Plan::Resolve => self.resolve(vm)?,
                Plan::Bound(method, binding) => {
                    let pos = self.site().pos;
                    self.counters()
                        .into_iter()
                        .for_each(|counters| emit::record_call(self.b, counters, pos));
                    self.reach(vm, Target { method, binding, count: None })?;
                }
                Plan::Test(index) => self.test(vm, index)?,
            }
        }
        Ok(())
    }

    fn end_call(&mut self) -> Result<()> {
        let frame = &mut self.s.frames[self.depth];
        frame.dispatch.merge(self.b, &mut frame.stack)?;
        if let Some(local) = frame.dispatch.result_local.filter(|_| self.b.is_reachable()) {
            let result = self.pop();
            self.set_local(local, result);
        }
        Ok(())
    }

    fn call_site(&mut self, vm: &mut dyn Bytecode) -> CallSite {
        let (mut known_args, mut closure_arg) = (false, false);
        for index in 0..self.frame().dispatch.args.len() {
            let dispatch = &self.frame().dispatch;
            let (arg, is_receiver) = (dispatch.args[index], index == 0 && dispatch.has_receiver);
            let class = if is_receiver { None } else { self.facts(arg).exact };
            known_args |= self.b.constant_of(arg).is_some() || index > 0 && class.is_some();
            closure_arg |= class.is_some_and(|class| vm.is_closure(class));
        }
        let frame = self.frame();
        CallSite {
            caller: frame.entry,
            pos: frame.pos,
            loop_depth: frame.order.blocks[frame.block].loop_depth,
            known_args,
            closure_arg,
        }
    }

    fn resolve(&mut self, vm: &mut dyn Bytecode) -> Result<()> {
        let (site, receiver) = (self.site(), self.frame().dispatch.args[0]);
        if let Some(cache) = self.counters().and_then(|counters| emit::cache_at(counters, site.pos))
        {
            let class = self.load_class(vm, receiver);
            emit::record_key(self.b, cache, class);
        }
        let given = self.frame().dispatch.given;
        let facts = match given.map(|class| self.b.constant_of(class)) {
            None => self.facts(receiver),
            Some(bits) => Facts { exact: bits.map(|it| ClassId(it as u32)), ..Facts::default() },
        };
        let known = match facts.exact {
            Some(class) => Some((class, Binding::ExactClass)),
            None if given.is_some() => None,
            None => self.late_class(receiver, 0)?.map(|class| (class, Binding::Late)),
        };
        let mut bound = known
            .and_then(|(class, binding)| Some((vm.resolve(site, Some(class.into()))?, binding)));
        if known.is_none() {
            bound = self.bind_declared(vm, receiver, facts.bound)?;
        }
        if bound.is_none()
            && self.may_speculate(Reason::INVALIDATED)
            && let Some((method, assumption)) = vm.sole_target(site, facts.bound)
        {
            self.assume(assumption);
            bound = Some((method, Binding::Assumed));
        }
        if let Some((method, binding)) = bound {
            self.frame_mut().dispatch.plan = Plan::Bound(method, binding);
            return Ok(());
        }

        let call = self.call_site(vm);
        let variants =
            if known.is_some() { Default::default() } else { self.inlining.variants(vm, call)? };
        let class = if variants.is_empty() { Value::NONE } else { self.load_class(vm, receiver) };
        let dispatch = &mut self.frame_mut().dispatch;
        (dispatch.plan, dispatch.variants, dispatch.class) = (Plan::Test(0), variants, class);
        Ok(())
    }

    fn load_class(&mut self, vm: &mut dyn Bytecode, receiver: Value) -> Value {
        let given = self.frame().dispatch.given;
        let class = given.unwrap_or_else(|| vm.class_of(self, self.site(), receiver));
        if self.b.type_of(class).is_some_and(|ty| ty != Type::I32) {
            self.refuse("`class_of` must give an i32");
        }
        class
    }

    /// The target that inline info gives, if the loaded classes bear it out.
    fn bind_declared(
        &mut self,
        vm: &mut dyn Bytecode,
        receiver: Value,
        bound: Option<ClassId>,
    ) -> Result<Option<(MethodId, Binding)>> {
        let site = self.site();
        let Some(declared) = vm.declared(site, bound) else { return Ok(None) };
        let Some((method, binding)) = declared.target() else { return Ok(None) };
        let assumption = match declared.standing {
            Standing::Sealed => None,
            Standing::Until(it) if self.may_speculate(Reason::INVALIDATED) => Some(it),
            Standing::Until(_) => return Ok(None),
            Standing::Contradicted => {
                let (call, target) = (self.call_site(vm), Target { method, binding, count: None });
                let reason = "an override contradicts its inline info";
                self.inlining.decline(vm, call, target, reason)?;
                return Ok(None);
            }
        };
        if let (Binding::Trait, Some(static_impl)) = (binding, declared.static_impl) {
            if !vm.check_self(self, site, receiver, static_impl.self_type) {
                return Ok(None);
            }
            if bound.is_none() && self.frame().dispatch.given.is_none() {
                self.learn(receiver, Facts::bound(static_impl.self_type));
            }
        }
        assumption.into_iter().for_each(|assumption| self.assume(assumption));
        Ok(Some((method, binding)))
    }

    /// The exact class of `value`, as in [`facts`](Self::facts). This also finds one that holds on
    /// every trip round the loops that are still open, at the cost of parsing the method again. Ask it
    /// before a type check.
    pub fn exact_class(&mut self, value: Value) -> Option<ClassId> {
        self.frame_mut().questions += 1;
        let known = self.facts(value).exact;
        if known.is_some() || !self.b.is_reachable() {
            return known;
        }
        let late = self.late_class(value, self.frame().questions);
        self.note(late).flatten()
    }

    /// The class that an earlier parse found for this instruction's question number `question`. A
    /// call's receiver is number 0.
    fn late_class(&mut self, receiver: Value, question: u32) -> Result<Option<ClassId>> {
        let path = mix(mix(self.frame().path, self.frame().pos), question);
        let block = self.b.current_block().unwrap_or_default();
        self.s.undecided.push(Undecided { path, receiver, block, time: self.s.facts.now() })?;
        let Some(&Late::Exact(class)) = self.s.late.get(&path) else { return Ok(None) };
        self.learn(receiver, Facts { exact: Some(class), ..Facts::default() });
        Ok(Some(class))
    }

    /// Checks the classes that were taken on trust, looks for more if `explore` is set, and says
    /// whether the method should be parsed again.
    pub(crate) fn review_late_classes(&mut self, explore: bool) -> Result<bool> {
        let mut again = false;
        for &Undecided { path, receiver, block, time } in &self.s.undecided {
            self.work.spend(0)?;
            let proven = self
                .s
                .facts
                .ask(self.b, receiver, block, time, &mut self.work)?
                .exact
                .map(Late::Exact);
            let news = match self.s.late.get(&path).copied() {
                None => proven.filter(|_| explore),
                Some(Late::Disproved) => None,
                trusted => (trusted != proven).then_some(Late::Disproved),
            };
            if let Some(news) = news {
                self.s.late.insert(path, news)?;
                again = true;
            }
        }
        Ok(again)
    }

    fn test(&mut self, vm: &mut dyn Bytecode, index: usize) -> Result<(), Interrupt> {
        let dispatch = &self.s.frames[self.depth].dispatch;
        let (receiver, variants) = (dispatch.args[0], &dispatch.variants);
        let Some(variant) = variants.get(index) else { return Ok(self.real_call(vm, None)?) };
        let target = variant.target;
        let only_key = variant.only_key().filter(|_| dispatch.given.is_none());
        let hit = emit::matches(self.b, variant, dispatch.class);
        let is_last = index + 1 == variants.len() && variants.others == 0;
        if is_last && !self.frame().has_set_local && self.may_speculate(Reason::RECEIVER) {
            let missed = self.b.icmp_imm(IntCond::Eq, hit, 0);
            self.deopt_if(missed, Reason::RECEIVER);
        } else {
            let dispatch = &mut self.s.frames[self.depth].dispatch;
            dispatch.missed = emit::branch_on_variant(self.b, &dispatch.variants, index, hit);
            dispatch.plan = Plan::Test(index + 1);
        }
        if let Some(key) = only_key {
            self.learn(receiver, Facts::exact(key.class()));
        }
        if self.b.is_reachable() { self.reach(vm, target) } else { Ok(()) }
    }

    /// Inlines one target, or else calls it.
    fn reach(&mut self, vm: &mut dyn Bytecode, target: Target) -> Result<(), Interrupt> {
        let call = self.call_site(vm);
        if let Some(entry) = self.inlining.admit(vm, call, target)? {
            if self.try_trivial(vm, entry, target.method)? {
                return Ok(());
            }
            if self.inlining.may_generate(vm, entry) {
                let path = mix(mix(self.frame().path, call.pos), target.method.0);
                match self.push_frame(vm, target.method, entry, path) {
                    Ok(()) => return Ok(()),
                    Err(Error::OutOfMemory) => return Err(Error::OutOfMemory.into()),
                    Err(error) => self.inlining.abandon(entry, crate::parser::cause_of(error)),
                }
            }
        }
        Ok(self.real_call(vm, Some(target.method))?)
    }

    fn try_trivial(
        &mut self,
        vm: &mut dyn Bytecode,
        entry: Entry,
        method: MethodId,
    ) -> Result<bool, Interrupt> {
        let traces = |p: &Self| {
            (
                p.b.progress(),
                p.s.assumptions.len(),
                p.s.facts.now(),
                p.frame().stack.len(),
                p.frame().popped.len(),
            )
        };
        let (before, height) = (traces(self), self.stack().len());
        let transformed = self.with_args(|p, args| vm.try_inline_trivial(p, method, args));
        match self.status() {
            Err(Error::OutOfMemory) => Err(Error::OutOfMemory.into()),
            Err(error) => Err(Interrupt::Undo(entry, crate::parser::cause_of(error))),
            Ok(()) if transformed => {
                self.inlining.note_trivial(entry);
                self.arrive_from_stack(height)?;
                Ok(true)
            }
            Ok(()) if traces(self) != before => {
                Err(Interrupt::Undo(entry, "trivial inlining gave up half way"))
            }
            Ok(()) => Ok(false),
        }
    }

    fn real_call(&mut self, vm: &mut dyn Bytecode, target: Option<MethodId>) -> Result<()> {
        let (site, height) = (self.site(), self.stack().len());
        self.with_args(|p, args| vm.call(p, Call { site, target, args }));
        self.arrive_from_stack(height)
    }

    fn with_args<T>(&mut self, hook: impl FnOnce(&mut Self, &[Value]) -> T) -> T {
        let args = core::mem::take(&mut self.frame_mut().dispatch.args);
        let result = hook(self, &args);
        self.frame_mut().dispatch.args = args;
        result
    }

    /// Ends one target's path, with the results that the VM pushed above `height`.
    fn arrive_from_stack(&mut self, height: usize) -> Result<()> {
        if self.must_watch {
            self.watch_with_results(height);
        }
        let frame = &mut self.s.frames[self.depth];
        let results = frame.stack.get(height..).ok_or(Error::Invalid {
            operation: "call",
            cause: "it popped more than its arguments",
        })?;
        frame.dispatch.arrive(self.b, results)?;
        frame.stack.truncate(height);
        Ok(())
    }

    /// The state after a call has the result where the instruction puts it. The other targets still
    /// need the local's old value, so it is put back.
    fn watch_with_results(&mut self, height: usize) {
        let frame = self.frame();
        let Some(local) = frame.dispatch.result_local.filter(|_| frame.stack.len() > height) else {
            return self.watch(Resume::AfterCall);
        };
        let old_type = (local < frame.outline.locals).then(|| frame.type_of(local));
        let had_set_local = frame.has_set_local;
        let result = self.pop();
        self.set_local(local, result);
        self.watch(Resume::AfterCall);
        self.push(result);
        let frame = self.frame_mut();
        frame.has_set_local = had_set_local;
        if let Some(ty) = old_type {
            let restored = frame.set_type(local, ty);
            self.note(restored);
        }
    }
}
