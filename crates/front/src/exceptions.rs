//! The way from a throw to its handler.
//!
//! A block that has handlers gets one cold landing, after its last instruction. That tries them in
//! order, and passes on what is left to the nearest frame around it that has any. So an exception that
//! stays within the inlined frames is just a few branches.

use inlay_base::{Result, Span};
use inlay_ir::{Resume, TrapCode, Type, Value};
use inlay_opt::{Builder, Label};

use crate::frame::Frame;
use crate::{Bytecode, Parse};

fn cold_label(b: &mut Builder, label: &mut Label) -> Label {
    if *label == Label::NONE {
        *label = b.label();
        b.set_cold(*label);
    }
    *label
}

impl Parse<'_> {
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
    pub(crate) fn edge_to_handlers(
        &mut self,
        which: fn(&mut Frame) -> &mut Label,
    ) -> Option<Label> {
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
