//! Calls and exits, and the labels from which their metadata is written.

use inlay_base::{Id, Result, Vec};
use inlay_ir::{Block, CallConv, Edge, SourcePos, Type};

use super::{Writer, callee};
use crate::asm::Label;
use crate::machine::{MInst, Transfer};
use crate::regalloc::{Found, Loc};
use crate::{Callee, Place, Source, Target, Unwind};

/// A call that gets a site.
#[derive(Clone, Copy)]
pub struct Site {
    pub inst: u32,
    pub returns_to: Label,
    pub landing: Option<Label>,
}

/// What waits for offsets to be known.
#[derive(Default)]
pub struct Marks {
    pub sites: Vec<Site>,
    /// Each `watch`, and its exit.
    pub watches: Vec<(Label, Label)>,
    pub positions: Vec<(Label, SourcePos)>,
    /// The exits that go out of line, with their instructions.
    exits: Vec<(Label, u32)>,
    /// Where every exit returns from.
    epilogue: Option<Label>,
}

impl Marks {
    pub fn clear(&mut self) {
        self.sites.clear();
        self.watches.clear();
        self.positions.clear();
        self.exits.clear();
        self.epilogue = None;
    }
}

impl<T: Target> Writer<'_, T> {
    /// Sets the source position of the code that follows.
    #[inline(always)]
    pub(super) fn set_pos(&mut self, pos: SourcePos) -> Result<()> {
        self.e.asm.pos = pos;
        if self.settings.positions { self.mark_pos(pos) } else { Ok(()) }
    }

    #[inline(never)]
    fn mark_pos(&mut self, pos: SourcePos) -> Result<()> {
        if self.e.marks.positions.last().is_none_or(|last| last.1 != pos) {
            self.e.marks.positions.push((self.e.asm.here(), pos))?;
        }
        Ok(())
    }

    /// Writes the call that is instruction `at`, and its edges if it ends `block`.
    pub(super) fn call(
        &mut self,
        at: u32,
        transfer: Transfer,
        block: Block,
        next: Block,
    ) -> Result<()> {
        let data = &self.machine.transfers[transfer];
        let catches = at + 1 == self.machine.blocks[block].insts.end;
        let returned = Edge::new(self.body.blocks[block].succs.start as usize);
        self.target.call(&mut self.e.asm, callee(self.machine, transfer));
        if data.is_safepoint {
            let (thrown, padded) = (Edge::new(returned.index() + 1), self.frame.padded);
            let landing = catches.then(|| self.padded_label_of(thrown, padded)).transpose()?;
            self.e.marks.sites.push(Site { inst: at, returns_to: self.e.asm.here(), landing })?;
        }
        if data.conv == CallConv::Fast {
            self.e.asm.note(Unwind::CalleePopped(data.arg_bytes));
            self.target.lower_stack(&mut self.e.asm, data.arg_bytes);
        }
        if catches {
            self.follow(returned, next);
        }
        Ok(())
    }

    /// A label, out of line, that deoptimises as instruction `at` says. It is the last one's if that
    /// would do just the same.
    pub(super) fn exit_label(&mut self, at: u32) -> Result<Label> {
        let key = |at: u32| {
            let inst: &MInst = &self.machine.insts[at as usize];
            let registers = self.allocation.found_at(at).iter().map(|found| found.reg);
            (self.body.insts[inst.origin].imm, registers)
        };
        if let Some(&(label, last)) = self.e.marks.exits.last()
            && let ((old, old_registers), (new, registers)) = (key(last), key(at))
            && old == new
            && old_registers.eq(registers)
        {
            return Ok(label);
        }
        let label = self.e.asm.label();
        self.e.marks.exits.push((label, at))?;
        Ok(label)
    }

    pub(super) fn watch(&mut self, at: u32) -> Result<()> {
        let exit = self.exit_label(at)?;
        self.e.marks.watches.push((self.e.asm.here(), exit))?;
        self.target.watch(&mut self.e.asm, exit);
        Ok(())
    }

    /// Whether nothing will lie between `block` and the epilogue of the exits.
    pub(super) fn is_before_epilogue(&self, block: Block) -> bool {
        let waiting = self.e.stubs.len() + self.e.marks.exits.len();
        waiting == 0 && self.e.layout.order.last() == Some(&block)
    }

    /// Deoptimises here, and then goes to the epilogue unless that `follows`.
    pub(super) fn exit(&mut self, at: u32, follows: bool) -> Result<()> {
        // Metadata is not linked, so the addresses of symbols go to the lowest words of the frame.
        let mut offset = 0;
        for found in self.allocation.found_at(at) {
            if let Some(from @ Source::Symbol(_)) = self.constant_of(found) {
                self.target.copy(&mut self.e.asm, Type::I64, Place::Stack(offset), from, false);
                offset += 8;
            }
        }
        let (asm, marks) = (&mut self.e.asm, &mut self.e.marks);
        if let Some(stub) = self.settings.deopt_stub {
            self.target.call(asm, Callee::Direct(stub));
        }
        marks.sites.push(Site { inst: at, returns_to: asm.here(), landing: None })?;
        let epilogue = *marks.epilogue.get_or_insert_with(|| asm.label());
        if !follows {
            self.target.jump(asm, epilogue);
        }
        Ok(())
    }

    /// Writes the exits that went out of line, and the epilogue that all exits share.
    pub(super) fn exits(&mut self) -> Result<()> {
        let count = self.e.marks.exits.len();
        for index in 0..count {
            let (label, at) = self.e.marks.exits[index];
            self.e.asm.bind(label);
            self.set_pos(self.body.positions[self.machine.insts[at as usize].origin])?;
            self.exit(at, index + 1 == count)?;
        }
        if let Some(epilogue) = self.e.marks.epilogue {
            self.e.asm.bind(epilogue);
            self.target.ret(&mut self.e.asm, &self.frame);
            self.e.asm.note(Unwind::AsBuilt);
        }
        Ok(())
    }

    /// How to make a value of a frame state, if it is a constant.
    #[inline]
    pub(super) fn constant_of(&self, found: &Found) -> Option<Source> {
        let constant = self.machine.vregs.lookup(found.vreg)?.constant.some();
        constant.map(|_| self.source(Loc::Constant(found.vreg)))
    }
}
