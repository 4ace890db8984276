//! Emission: laying out blocks, and handing each instruction and move to the target's encoder.

mod describe;
mod layout;
mod sites;

use inlay_base::{Id, IdVec, Result, Vec};
use inlay_ir::{Block, Body, Edge, Slot, Type};

use crate::asm::{Asm, Label};
use crate::flow::Flow;
use crate::frame::Frame;
use crate::machine::{Constant, Kind, MInst, Machine, Packed, Transfer, VReg};
use crate::reg::Reg;
use crate::regalloc::{Allocation, Input, Loc, Move};
use crate::select::Selection;
use crate::{Callee, Code, Operands, Place, Settings, Source, Target, Unwind};
use describe::Description;
use layout::Layout;
use sites::Marks;

#[derive(Default)]
pub struct Emitter {
    pub assembly: Assembly,
    description: Description,
}

#[derive(Default)]
pub struct Assembly {
    pub asm: Asm,
    marks: Marks,
    layout: Layout,
    slot_offsets: IdVec<Slot, u32>,
    /// Edges whose moves wait for the end of the warm or cold code, and whether a pad comes first.
    stubs: Vec<(Label, Edge, bool)>,
    /// The label of each edge out of a switch, and then of each case.
    labels: Vec<Label>,
}

impl Emitter {
    pub fn emit<T: Target>(
        &mut self,
        target: T,
        Input { body, flow, .. }: Input<'_>,
        selection: &Selection<T>,
        allocation: &Allocation,
        settings: &Settings,
        code: &mut Code,
    ) -> Result<()> {
        let (machine, e) = (&selection.machine, &mut self.assembly);
        let frame = Frame::new(&target, body, machine, allocation, settings, &mut e.slot_offsets)?;
        e.layout.arrange(body, flow, machine, allocation)?;
        e.stubs.clear();
        e.marks.clear();
        e.asm.clear();
        e.asm.keeps_notes = settings.unwind;
        // A block's label has the block's number.
        e.asm.reserve_labels(body.blocks.len())?;
        e.asm.align(T::FUNCTION_ALIGN);
        let handler = settings.trap_handler.map(|_| e.asm.label());

        let mut writer = Writer {
            target,
            body,
            flow,
            machine,
            selection,
            allocation,
            frame,
            handler,
            traps: false,
            falls_into: Block::NONE,
            settings,
            e,
        };
        writer.blocks()?;
        writer.exits()?;
        writer.trap_stubs()?;
        (code.frame_bytes, code.veneer) = (frame.size, target.env().veneer());
        writer.e.asm.finish::<T>(&settings.limits, code)?;
        writer.describe(&mut self.description, &mut code.metadata)
    }
}

struct Writer<'a, T: Target> {
    target: T,
    body: &'a Body,
    flow: &'a Flow,
    machine: &'a Machine,
    selection: &'a Selection<T>,
    allocation: &'a Allocation,
    frame: Frame,
    /// The code that calls the trap handler, if there is one.
    handler: Option<Label>,
    traps: bool,
    /// The latest block that is entered only from the code just before it, and so needs no label.
    falls_into: Block,
    settings: &'a Settings,
    e: &'a mut Assembly,
}

impl<T: Target> Writer<'_, T> {
    fn blocks(&mut self) -> Result<()> {
        self.set_pos(self.body.positions[Id::new(0)])?;
        self.e.asm.note(Unwind::Pops(self.frame.popped));
        self.target.prologue(&mut self.e.asm, &self.frame);
        self.e.asm.note(Unwind::Built);
        let count = self.e.layout.order.len();
        for place in 0..count {
            let block = self.e.layout.order[place];
            let last_of_its_part = place + 1 == self.e.layout.warm || place + 1 == count;
            let next = if last_of_its_part { Block::NONE } else { self.e.layout.order[place + 1] };
            if self.e.layout.wants_alignment(self.flow, self.machine, block) {
                self.e.asm.align(T::LOOP_ALIGN);
            }
            if block != self.falls_into {
                self.e.asm.bind(Label::new(block.index()));
            }
            self.block(block, next)?;
            while last_of_its_part && let Some((label, edge, padded)) = self.e.stubs.pop() {
                self.e.asm.bind(label);
                self.set_pos(
                    self.body.positions[self.body.terminator(self.body.edges[edge].from)],
                )?;
                if padded {
                    self.target.landing_pad(&mut self.e.asm);
                }
                self.follow(edge, Block::NONE);
            }
        }
        Ok(())
    }

    fn trap_stubs(&mut self) -> Result<()> {
        for index in 0..self.e.asm.trap_stubs.len() {
            let stub = self.e.asm.trap_stubs[index];
            self.e.asm.bind(stub.label);
            self.set_pos(stub.pos)?;
            if index == 0 && self.frame.limit.is_some() && !self.frame.is_small() {
                // A large frame is checked before it is built.
                self.e.asm.note(Unwind::AsEntered);
            }
            self.trap(stub.code);
        }
        if let (true, Some(label), Some(symbol)) =
            (self.traps, self.handler, self.settings.trap_handler)
        {
            self.e.asm.bind(label);
            self.e.asm.note(Unwind::Lost);
            self.target.trap_handler(&mut self.e.asm, symbol);
        }
        Ok(())
    }

    fn trap(&mut self, code: inlay_ir::TrapCode) {
        self.traps = true;
        self.e.asm.trap_site(code);
        if self.handler.is_some() {
            self.e.asm.note(Unwind::Lost);
        }
        self.target.trap(&mut self.e.asm, self.handler);
        self.e.asm.note(Unwind::AsBuilt);
    }

    /// Writes a block that `next` follows.
    fn block(&mut self, block: Block, next: Block) -> Result<()> {
        let mut edits = self.allocation.edits_in(block);
        let insts = self.machine.blocks[block].insts;
        for (at, inst) in (insts.start..).zip(&self.machine.insts[insts.range()]) {
            self.set_pos(self.body.positions[inst.origin])?;
            while let [edit, rest @ ..] = edits
                && edit.before == at
            {
                self.copy(edit.mv, inst.rules.contains(crate::machine::Rules::READS_FLAGS));
                edits = rest;
            }
            match inst.kind {
                Kind::Op(Packed(op)) => {
                    let operands = self.operands(inst);
                    self.target.encode(&mut self.e.asm, &self.selection.ops[op as usize], operands);
                }
                _ => self.core_inst(at, inst, block, next)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn operands(&self, inst: &MInst) -> Operands {
        let spilled =
            |place: usize| inst.src_regs[place] == Reg::NONE && inst.src[place] != VReg::NONE;
        let slot = [0, 1]
            .into_iter()
            .find(|&place| spilled(place))
            .map_or(0, |place| self.spill_offset(self.allocation.group_of[inst.src[place]]));
        Operands { dst: inst.dst_reg, src: inst.src_regs, slot }
    }

    fn core_inst(&mut self, at: u32, inst: &MInst, block: Block, next: Block) -> Result<()> {
        let (target, operands) = (self.target, self.operands(inst));
        let first_edge = Edge::new(self.body.blocks[block].succs.start as usize);
        let dst = Place::Reg(inst.dst_reg);
        let src = operands.src[0].some().map_or(Place::Stack(operands.slot), Place::Reg);
        let ty = |vreg: VReg| self.machine.vregs[vreg].ty;
        let asm = &mut self.e.asm;
        let mut copy = |ty, to, from| target.copy(asm, ty, to, Source::Place(from), false);
        match inst.kind {
            Kind::Op(_) | Kind::Entry(_) | Kind::Results(_) => {}
            Kind::Copy if dst == src => {}
            Kind::Copy => copy(ty(inst.src[0]), dst, src),
            Kind::Wrap => copy(Type::I32, dst, src),
            Kind::ReadPinned(pin) => copy(Type::I64, dst, Place::Reg(pin)),
            Kind::WritePinned(pin) => copy(Type::I64, Place::Reg(pin), src),
            Kind::ReadArg(Packed(offset)) => {
                copy(ty(inst.dst), dst, Place::Stack(self.frame.size + offset))
            }
            Kind::ReadResult(Packed(offset)) => copy(ty(inst.dst), dst, Place::Stack(offset)),
            Kind::TrapIf(Packed(cond), code) => {
                let label = asm.trap_label(code);
                target.branch(asm, self.selection.conds[cond as usize], operands, true, label);
            }
            Kind::DeoptIf(Packed(cond)) => {
                let (cond, label) = (self.selection.conds[cond as usize], self.exit_label(at)?);
                target.branch(&mut self.e.asm, cond, operands, true, label);
            }
            Kind::Watch => self.watch(at)?,
            Kind::Deopt => self.exit(at, self.is_before_epilogue(block))?,
            Kind::Call(Packed(transfer)) => self.call(at, transfer, block, next)?,
            Kind::TailCall(Packed(transfer)) => {
                let arg_bytes = self.machine.transfers[transfer].arg_bytes;
                target.tail_call(asm, &self.frame, callee(self.machine, transfer), arg_bytes);
                asm.note(Unwind::AsBuilt);
            }
            Kind::Return(_) => {
                target.ret(asm, &self.frame);
                asm.note(Unwind::AsBuilt);
            }
            Kind::Trap(code) => self.trap(code),
            Kind::Jump => self.follow(first_edge, next),
            Kind::Branch(Packed(cond)) => {
                self.branch(self.selection.conds[cond as usize], operands, first_edge, next)?
            }
            Kind::Switch => self.switch(operands, block)?,
        }
        Ok(())
    }

    fn destination(&self, edge: Edge) -> Block {
        self.e.layout.forward[self.body.edges[edge].to]
    }

    /// Writes an edge's moves here, and jumps unless it leads to `next`.
    fn follow(&mut self, edge: Edge, next: Block) {
        self.allocation.moves_on(edge).iter().for_each(|&mv| self.copy(mv, false));
        let to = self.destination(edge);
        if to != next {
            self.target.jump(&mut self.e.asm, Label::new(to.index()));
        } else if self.body.edges_in(to) == [edge] {
            self.falls_into = to;
        }
    }

    /// A label that takes an edge: its block's, or a stub's if it has moves.
    fn label_of(&mut self, edge: Edge) -> Result<Label> {
        self.padded_label_of(edge, false)
    }

    /// As `label_of`. If `padded` is set, an indirect jump may go there.
    #[inline]
    fn padded_label_of(&mut self, edge: Edge, padded: bool) -> Result<Label> {
        if self.allocation.moves_on(edge).is_empty() && !padded {
            return Ok(Label::new(self.destination(edge).index()));
        }
        let label = self.e.asm.label();
        self.e.stubs.push((label, edge, padded))?;
        Ok(label)
    }

    fn branch(&mut self, cond: T::Cond, operands: Operands, then: Edge, next: Block) -> Result<()> {
        let otherwise = Edge::new(then.index() + 1);
        let has_moves = |edge| !self.allocation.moves_on(edge).is_empty();
        // The conditional branch takes one edge, and the code after it takes the other.
        let rank = |edge| {
            (
                self.destination(edge) == next,
                has_moves(edge),
                core::cmp::Reverse(self.flow.edges[edge]),
            )
        };
        let (taken, rest) =
            if rank(then) > rank(otherwise) { (otherwise, then) } else { (then, otherwise) };
        let is_hot =
            self.flow.edges[taken] > self.flow.edges[rest] / 2 || self.destination(rest) != next;
        if has_moves(taken) && is_hot {
            // Going out of line and back would cost the hot edge a second jump.
            let skip = if has_moves(rest) { self.e.asm.label() } else { self.label_of(rest)? };
            self.target.branch(&mut self.e.asm, cond, operands, rest == then, skip);
            self.follow(taken, Block::NONE);
            if skip.index() >= self.body.blocks.len() {
                self.e.asm.bind(skip);
                self.follow(rest, next);
            }
        } else {
            let label = self.label_of(taken)?;
            self.target.branch(&mut self.e.asm, cond, operands, taken == then, label);
            self.follow(rest, next);
        }
        Ok(())
    }

    fn switch(&mut self, operands: Operands, block: Block) -> Result<()> {
        self.e.labels.clear();
        let padded = self.frame.padded && self.target.uses_jump_tables();
        for edge in self.body.edges_out(block) {
            let label = self.padded_label_of(edge, padded)?;
            self.e.labels.push(label)?;
        }
        let Assembly { labels, asm, .. } = &mut *self.e;
        let edges = labels.len();
        for &case in &self.body.cases[self.body.insts[self.body.terminator(block)].span().range()] {
            labels.push(labels[case as usize])?;
        }
        self.target.switch(asm, operands, &labels[edges..], labels[0]);
        Ok(())
    }

    #[inline]
    fn spill_offset(&self, group: VReg) -> u32 {
        self.frame.spills + 8 * self.allocation.slot_of[group]
    }

    #[inline]
    fn source(&self, loc: Loc) -> Source {
        Source::Place(match loc {
            Loc::Reg(reg) => Place::Reg(reg),
            Loc::Spill(group) => Place::Stack(self.spill_offset(group)),
            Loc::Outgoing(offset) => Place::Stack(offset),
            Loc::Incoming(offset) => Place::Stack(self.frame.size + offset),
            Loc::Constant(vreg) => {
                return match self.machine.constants[self.machine.vregs[vreg].constant] {
                    Constant::Bits(bits) => Source::Bits(bits),
                    Constant::Symbol(symbol) => Source::Symbol(symbol),
                    Constant::Slot(slot) => Source::FrameAddr(self.e.slot_offsets[slot]),
                };
            }
        })
    }

    fn copy(&mut self, mv: Move, keep_flags: bool) {
        if let (Source::Place(to), from) = (self.source(mv.to), self.source(mv.from)) {
            self.target.copy(&mut self.e.asm, mv.ty, to, from, keep_flags);
        }
    }
}

fn callee(machine: &Machine, transfer: Transfer) -> Callee {
    machine.transfers[transfer].callee.map_or(Callee::Indirect, Callee::Direct)
}
