//! Blocks, loops, conditionals and branches.
//!
//! A branch puts its values in its target's variables, and the target reads them back. A block that
//! nothing branches to costs nothing: it gets no label, and its results stay on the stack.

use inlay_jit::{Label, Type};
use wasmparser::{BlockType, BrTable};

use super::Translator;
use crate::{TrapKind, ValType};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Block,
    Loop,
    /// An `if` before its `else`, after which it is a block.
    If,
}

#[derive(Clone, Copy)]
pub struct Frame<'m> {
    kind: Kind,
    /// Where branches go, once there is one.
    label: Label,
    /// Where an `if` goes when its condition is false.
    otherwise: Label,
    params: u32,
    results: &'m [Type],
    /// The height of the stack below the parameters.
    height: u32,
    first_carrier: u32,
    /// The last branch table that passed values to it.
    filled_by: u32,
}

impl Frame<'_> {
    /// The positions of the variables that a branch to it fills.
    fn carriers(&self) -> core::ops::Range<usize> {
        let count = if self.kind == Kind::Loop { self.params as usize } else { self.results.len() };
        self.first_carrier as usize..self.first_carrier as usize + count
    }
}

impl<'m> Translator<'m> {
    pub(super) fn begin_body(&mut self, results: &'m [Type]) {
        self.push_frame(Kind::Block, &[], results);
    }

    pub(super) fn open(&mut self, kind: Kind, ty: BlockType) {
        if self.dead != 0 {
            self.dead += 1;
            return;
        }
        let (params, results): (&[Type], &[Type]) = match ty {
            BlockType::Empty => (&[], &[]),
            BlockType::Type(ty) => (&[], core::slice::from_ref(single(ValType::of(ty).ir()))),
            BlockType::FuncType(index) => {
                let signature = self.info.types[index as usize].signature();
                (signature.params, signature.results)
            }
        };
        let condition = (kind == Kind::If).then(|| self.pop());
        let depth = self.push_frame(kind, params, results);
        if let Some(condition) = condition {
            // The first arm works on a copy of the parameters, and leaves these for the second.
            self.copy_parameters();
            let otherwise = self.b.label();
            self.frames[depth].otherwise = otherwise;
            if self.scope.is_guided {
                self.counted_branch(condition, false, otherwise);
            } else {
                self.b.branch_unless(condition, otherwise);
            }
        } else if kind == Kind::Loop {
            self.frames[depth].label = self.b.loop_label();
            self.send(depth);
            self.receive(self.frames[depth]);
            self.restate_constants();
            self.meter();
        }
    }

    /// Pushes the parameters of the innermost frame again. They must be on top of the stack.
    #[inline]
    pub(super) fn copy_parameters(&mut self) {
        self.stack.extend_from_within(self.frames[self.target(0)].height as usize..);
    }

    pub(super) fn push_frame(&mut self, kind: Kind, params: &[Type], results: &'m [Type]) -> usize {
        let first_carrier = self.carriers.len() as u32;
        for &ty in if kind == Kind::Loop { params } else { results } {
            self.carriers.push(self.b.var(ty));
        }
        self.passed += params.len() + results.len();
        self.frames.push(Frame {
            kind,
            label: Label::NONE,
            otherwise: Label::NONE,
            params: params.len() as u32,
            results,
            height: (self.stack.len() - params.len()) as u32,
            first_carrier,
            filled_by: 0,
        });
        self.frames.len() - 1
    }

    pub(super) fn otherwise(&mut self) {
        if self.dead > 1 {
            return;
        }
        if self.dead == 0 {
            let label = self.send(self.target(0));
            self.b.jump(label);
        }
        let depth = self.target(0);
        let frame = &mut self.frames[depth];
        (frame.kind, self.dead) = (Kind::Block, 0);
        self.stack.truncate((frame.height + frame.params) as usize);
        self.b.bind(frame.otherwise);
    }

    pub(super) fn end(&mut self) {
        if self.dead > 1 {
            self.dead -= 1;
            return;
        }
        let depth = self.target(0);
        if self.frames[depth].kind == Kind::If {
            match self.frames[depth] {
                Frame { label: Label::NONE, results: [], otherwise, .. } => {
                    self.frames[depth].label = otherwise;
                }
                _ => self.otherwise(),
            }
        }
        if depth == 0 && self.dead == 0 && self.frames[0].label == Label::NONE {
            self.ret();
        }
        let frame = self.frames[depth];
        if frame.kind != Kind::Loop && frame.label != Label::NONE {
            if self.dead == 0 {
                self.send(depth);
            }
            self.receive(frame);
            self.dead = 0;
            if depth == 0 {
                self.ret();
            }
        } else if frame.kind == Kind::Loop {
            self.b.close_loop(frame.label);
        }
        // If control neither falls out of the frame nor branches to its end, the code stays dead.
        self.dead *= u32::from(depth != 0);
        self.carriers.truncate(frame.first_carrier as usize);
        self.frames.pop();
    }

    pub(super) fn br(&mut self, relative: u32) {
        self.leave_for(self.target(relative));
    }

    /// In live code, branches to the frame at `depth`. The outermost is left by returning.
    pub(super) fn leave_for(&mut self, depth: usize) {
        if self.dead != 0 {
            return;
        }
        if depth == 0 {
            self.b.ret(&self.stack[self.stack.len() - self.frames[0].results.len()..]);
        } else if let Some(&(_, test)) = self.tests.last().filter(|test| test.0 == depth) {
            self.return_to_test(test);
        } else {
            let label = self.send(depth);
            self.b.jump(label);
        }
        self.dead = 1;
    }

    pub(super) fn br_if(&mut self, relative: u32) {
        let condition = self.pop();
        let label = self.send(self.target(relative));
        if self.scope.is_guided {
            self.counted_branch(condition, true, label);
        } else {
            self.b.branch_if(condition, label);
        }
    }

    pub(super) fn br_table(&mut self, table: &BrTable<'_>) -> wasmparser::Result<()> {
        let index = self.pop();
        self.serial += 1;
        self.cases.clear();
        for relative in table.targets() {
            let label = self.case(relative?);
            self.cases.push(label);
        }
        let default = self.case(table.default());
        self.counted_switch(index, default);
        self.dead = 1;
        Ok(())
    }

    fn case(&mut self, relative: u32) -> Label {
        let depth = self.target(relative);
        if core::mem::replace(&mut self.frames[depth].filled_by, self.serial) != self.serial {
            self.send(depth);
        }
        self.frames[depth].label
    }

    pub(super) fn ret(&mut self) {
        self.leave_for(self.scope.exit);
    }

    pub(super) fn trap(&mut self, kind: TrapKind) {
        self.b.trap(kind.code());
        self.dead = 1;
    }

    /// The position of the frame that a branch names.
    #[inline]
    fn target(&self, relative: u32) -> usize {
        self.frames.len() - 1 - relative as usize
    }

    /// Passes the top of the stack to a frame, and returns its label. This is harmless if the
    /// branch is then not taken: whatever does reach the label will have passed its own values.
    #[inline]
    fn send(&mut self, depth: usize) -> Label {
        let frame = &mut self.frames[depth];
        self.passed += frame.carriers().len();
        for (&var, &value) in
            self.carriers[frame.carriers()].iter().rev().zip(self.stack.iter().rev())
        {
            self.b.set(var, value);
        }
        if frame.label == Label::NONE {
            frame.label = self.b.label();
        }
        frame.label
    }

    /// Binds a frame's label, and leaves what branches have passed it on the stack.
    #[inline]
    fn receive(&mut self, frame: Frame<'_>) {
        self.b.bind(frame.label);
        self.stack.truncate(frame.height as usize);
        for &var in &self.carriers[frame.carriers()] {
            self.stack.push(self.b.get(var));
        }
    }
}

/// A type that outlives any frame.
fn single(ty: Type) -> &'static Type {
    &Type::ALL[ty as usize]
}
