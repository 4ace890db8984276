//! Real calls, and the way from a throw to its handler.
//!
//! A block that has handlers gets one cold landing, after its last instruction. That tries them in
//! order, and passes on what is left to the nearest frame around it that has any. So an exception that
//! stays within the inlined frames is just a few branches.

use inlay_base::{Result, Span};
use inlay_ic::DispatchCache;
use inlay_ir::{AliasClass, CallConv, Resume, Signature, TrapCode, Type, Value};
use inlay_opt::{Builder, CallOptions, Callee, Label, Values};

use crate::frame::Frame;
use crate::{Bytecode, Parse, emit};

fn cold_label(b: &mut Builder, label: &mut Label) -> Label {
    if *label == Label::NONE {
        *label = b.label();
        b.set_cold(*label);
    }
    *label
}

impl Parse<'_> {
    /// Calls compiled code or a runtime stub, which may throw, write any memory and invalidate this
    /// code.
    pub fn call_code(
        &mut self,
        callee: impl Into<Callee>,
        signature: Signature<'_>,
        args: &[Value],
    ) -> Values {
        let results = self.call_helper(callee, signature, args, Some(AliasClass::ANY));
        self.may_invalidate();
        results
    }

    /// Calls something that may throw, but that breaks no assumption, such as an allocator's slow
    /// path. It writes only the memory in `writes`.
    pub fn call_helper(
        &mut self,
        callee: impl Into<Callee>,
        signature: Signature<'_>,
        args: &[Value],
        writes: Option<AliasClass>,
    ) -> Values {
        let can_throw = signature.conv != CallConv::C && self.b.is_reachable();
        let handler = can_throw.then(|| self.edge_to_handlers(|frame| &mut frame.raised)).flatten();
        self.b.call_with(callee, signature, args, CallOptions { handler, writes })
    }

    /// The address to call for a receiver of class `class`, through a cache that is held in data.
    /// `miss` writes the cold code that asks the VM for it instead, and the VM then fills the cache.
    pub fn dispatch(
        &mut self,
        cache: &DispatchCache<'_>,
        class: Value,
        miss: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        emit::dispatch(self, |p| p.b, cache, class, miss)
    }

    /// Throws `exception` from the current instruction.
    pub fn throw(&mut self, exception: Value) {
        if !self.b.is_reachable() {
            return;
        }
        self.expect_no_watch();
        let ty = self.b.type_of(exception).unwrap_or(Type::Ref);
        let (var, _) = *self.exception.get_or_insert_with(|| (self.b.var(ty), ty));
        self.b.set(var, exception);
        let caught = self.edge_to_handlers(|frame| &mut frame.caught);
        let label = caught.unwrap_or_else(|| cold_label(self.b, &mut self.uncaught));
        self.b.jump(label);
    }

    /// One of the labels of the innermost frame whose current block has handlers.
    fn edge_to_handlers(&mut self, which: fn(&mut Frame) -> &mut Label) -> Option<Label> {
        let mut frames = self.s.frames[..=self.depth].iter_mut();
        let frame = frames.rfind(|frame| !frame.handlers.is_empty())?;
        let (noted, label) = (frame.note_throw(), cold_label(self.b, which(frame)));
        self.note(noted);
        Some(label)
    }

    /// Writes the landing of the block that has just ended, if anything in it can throw.
    pub(crate) fn land(&mut self, vm: &mut dyn Bytecode) -> Result<()> {
        let frame = self.frame_mut();
        if !frame.can_throw() {
            return Ok(());
        }
        frame.keep_only_handlers_locals();
        // Whatever the VM calls from here on is outside the handlers' range.
        let handlers = core::mem::take(&mut frame.handlers);
        if let Some(raised) = core::mem::take(&mut frame.raised).some() {
            self.b.bind(raised);
            self.watch(Resume::Throw);
            let exception = vm.take_exception(self);
            self.frame_mut().handlers = handlers;
            self.throw(exception);
            self.frame_mut().handlers = Span::default();
        }
        let caught = core::mem::take(&mut self.frame_mut().caught);
        let Some(exception) = self.receive(caught) else {
            return Ok(());
        };
        for index in handlers.range() {
            let (handler, method) = (self.frame().outline.succs[index], self.frame().method);
            let catches = vm.catches(self, method, handler.handler, exception);
            self.expect_no_watch();
            self.push(exception);
            match (self.edge_to(handler.block)?, catches) {
                (Some(label), Some(condition)) => self.b.branch_if(condition, label),
                (Some(label), None) => self.b.jump(label),
                (None, _) => {}
            }
            self.pop();
        }
        self.throw(exception);
        Ok(())
    }

    /// Writes the code that throws out of the function, if anything needs it.
    pub(crate) fn throw_uncaught(&mut self, vm: &mut dyn Bytecode) {
        self.frame_mut().handlers = Span::default();
        if let Some(exception) = self.receive(self.uncaught) {
            vm.rethrow(self, exception);
            self.b.trap(TrapCode::UNREACHABLE);
        }
    }

    /// Binds a label that [`Self::throw`] has gone to, and gives the exception.
    fn receive(&mut self, label: Label) -> Option<Value> {
        let (label, (var, _)) = label.some().zip(self.exception)?;
        self.b.bind(label);
        Some(self.b.get(var))
    }
}
