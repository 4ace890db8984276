//! The VM's handle on a parse: locals, the operand stack and errors.

use core::sync::atomic::AtomicU32;

use inlay_base::{Error, Limits, Map, Vec, Work};
use inlay_ic::{Counters, MethodId};
use inlay_inline::{Assumption, Inlining, Location};
use inlay_ir::{Type, Value};
use inlay_opt::{Builder, Var, Watch};

use crate::History;
use crate::facts::FactTable;
use crate::frame::Frame;
use crate::invoke::{Late, Undecided};

/// What lasts from one parse to the next, so that it need not be allocated again.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The frames around the current one, outermost first, and then unused ones.
    pub frames: Vec<Frame>,
    pub analyses: crate::analyses::Analyses,
    pub facts: FactTable,
    pub assumptions: Vec<Assumption>,
    pub watches: Vec<Watch>,
    pub undecided: Vec<Undecided>,
    pub late: Map<u64, Late>,
    pub values: Vec<Value>,
    pub labels: Vec<inlay_opt::Label>,
    pub weights: Vec<(inlay_opt::Label, u32)>,
}

/// A method in the middle of being parsed, as [`Bytecode`](crate::Bytecode) sees it.
///
/// Compute with the builder [`b`](Self::b). Go through these methods for locals, the operand stack,
/// branches between instructions, and calls. Like the builder's, they do not return errors: the first
/// is kept, and ends the parse after the current instruction.
pub struct Parse<'a> {
    /// The builder of the function that all frames go into.
    pub b: &'a mut Builder,
    pub(crate) s: &'a mut Scratch,
    pub(crate) inlining: Inlining<'a>,
    pub(crate) history: Option<&'a History>,
    pub(crate) counters: Option<&'a dyn Fn(MethodId) -> Option<&'a Counters>>,
    pub(crate) fuse: Option<&'a AtomicU32>,
    pub(crate) limits: Limits,
    pub(crate) work: Work,
    /// How many frames are around the current one.
    pub(crate) depth: usize,
    /// Carries an exception to its handler, with its type.
    pub(crate) exception: Option<(Var, Type)>,
    /// Where an exception goes that no frame handles.
    pub(crate) uncaught: inlay_opt::Label,
    /// Whether a call since the last watch may have invalidated the code.
    pub(crate) must_watch: bool,
    /// Whether the code has any guard.
    pub(crate) has_guard: bool,
    /// How many values frame states have listed, and whether that has ended speculation.
    pub(crate) described: usize,
    pub(crate) is_sparing: bool,
    pub(crate) error: Option<Error>,
    /// The local that the error is about.
    pub(crate) misused: Option<u32>,
}

impl Parse<'_> {
    /// The method and position being translated.
    #[inline]
    pub fn site(&self) -> Location {
        self.frame().site()
    }

    /// Whether the current method is inlined in another.
    pub fn is_inlined(&self) -> bool {
        self.depth > 0
    }

    /// Gives up on the current method, as returning a [`Refusal`](crate::Refusal) does. The result
    /// stands in for whatever value was wanted.
    #[cold]
    #[inline(never)]
    pub fn refuse(&mut self, cause: &'static str) -> Value {
        self.fail(Error::Invalid { operation: "bytecode", cause });
        Value::NONE
    }

    #[cold]
    #[inline(never)]
    fn refuse_local(&mut self, local: u32, cause: &'static str) -> Value {
        if self.status().is_ok() {
            self.misused = Some(local);
        }
        self.refuse(cause)
    }

    /// Pushes a value on the operand stack.
    #[inline]
    pub fn push(&mut self, value: Value) {
        let pushed = self.frame_mut().stack.push(value);
        self.note(pushed);
    }

    /// Pops a value from the operand stack.
    #[inline]
    pub fn pop(&mut self) -> Value {
        let frame = self.frame_mut();
        let Some(value) = frame.stack.pop() else {
            return self.refuse("the operand stack is empty");
        };
        if frame.stack.len() < frame.untouched {
            frame.untouched = frame.stack.len();
            let kept = frame.popped.push(value);
            self.note(kept);
        }
        value
    }

    /// Pops `N` values, and gives the deepest first.
    #[inline]
    pub fn pop_many<const N: usize>(&mut self) -> [Value; N] {
        let mut values = [Value::NONE; N];
        values.iter_mut().rev().for_each(|value| *value = self.pop());
        values
    }

    /// The operand stack, bottom first.
    #[inline]
    pub fn stack(&self) -> &[Value] {
        &self.frame().stack
    }

    /// The value that has `above` others above it on the operand stack.
    #[inline]
    pub fn peek(&mut self, above: usize) -> Value {
        let value = self.stack().iter().nth_back(above).copied();
        value.unwrap_or_else(|| self.refuse("the operand stack is too shallow"))
    }

    /// The value of a local.
    #[inline]
    pub fn local(&mut self, local: u32) -> Value {
        let frame = &mut self.s.frames[self.depth];
        if local >= frame.outline.locals || !frame.declares(local, false) && !frame.is_live(local) {
            return self
                .refuse_local(local, "an instruction reads a local that its outline does not");
        }
        let Some(var) = frame.var_of(self.b, local) else {
            return self.refuse_local(local, "a local is read before it is written");
        };
        self.b.get(var)
    }

    /// Sets a local. It may change type, so long as paths that merge agree wherever it is live.
    #[inline]
    pub fn set_local(&mut self, local: u32, value: Value) {
        let frame = &mut self.s.frames[self.depth];
        if !frame.declares(local, true) {
            self.refuse_local(local, "an instruction writes a local that its outline does not");
        } else if local < frame.outline.locals {
            // Anything else is an argument that the method never looks at.
            let ty = self.b.type_of(value).unwrap_or(Type::I32);
            let var = frame.cells[local as usize].var(self.b, ty);
            frame.has_set_local = true;
            self.b.set(var, value);
            let typed = frame.set_type(local, Some(ty));
            self.note(typed);
        }
    }

    /// Whether the value of a local, before the current instruction, can still be read.
    pub fn is_live(&self, local: u32) -> bool {
        self.frame().is_live(local)
    }

    #[inline(always)]
    pub(crate) fn frame(&self) -> &Frame {
        &self.s.frames[self.depth]
    }

    #[inline(always)]
    pub(crate) fn frame_mut(&mut self) -> &mut Frame {
        &mut self.s.frames[self.depth]
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn fail(&mut self, error: Error) {
        // What follows a failure of the builder is only its echo.
        self.error = self.error.or(self.b.error()).or(Some(error));
    }

    #[inline(always)]
    pub(crate) fn note<T, E: Into<Error>>(&mut self, result: Result<T, E>) -> Option<T> {
        result.map_err(|error| self.fail(error.into())).ok()
    }

    /// The first error of the parse or of its builder.
    #[inline(always)]
    pub(crate) fn status(&self) -> Result<(), Error> {
        self.error.or(self.b.error()).map_or(Ok(()), Err)
    }
}
