//! Running one block's moves and instructions, and checking the rules of each.

use inlay_base::Result;
use inlay_ir::{Block, Type};

use super::store::Set;
use super::{Proof, Site};
use crate::abi::Passed;
use crate::machine::{Kind, MInst, Packed, Rules, VReg};
use crate::reg::{Reg, RegSet};
use crate::regalloc::{Loc, Move};

impl Proof<'_> {
    pub(super) fn instructions(&mut self, block: Block) -> Result<()> {
        let (mut edits, span) = (self.out.edits_in(block), self.m.blocks[block].insts);
        let insts = &self.m.insts[span.range()];
        // Arguments and results are in place from the start, so no move can go before them.
        let first =
            span.start + u32::from(matches!(insts[0].kind, Kind::Entry(_) | Kind::Results(_)));
        let in_order = edits.is_sorted_by_key(|edit| edit.before)
            && edits.iter().all(|edit| (first..span.end).contains(&edit.before));
        self.site = Site::Block(block);
        self.require(in_order, "a move is out of order", VReg::NONE, None)?;

        for (place, (at, inst)) in (span.start..).zip(insts).enumerate() {
            self.site = Site::Inst(block, at, *inst);
            while let [edit, rest @ ..] = edits
                && edit.before == at
            {
                self.copy(edit.mv)?;
                edits = rest;
            }
            match inst.kind.transfer() {
                Some(_) => self.transfer(at, inst, &insts[place + 1..])?,
                None => self.instruction(inst)?,
            }
            if inst.kind.is_exit() {
                self.exit(at, inst)?;
            }
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, Move { ty, to, from }: Move) -> Result<()> {
        let set = match from {
            Loc::Constant(vreg) => {
                self.require(self.is_constant(vreg), "a remade value is not constant", vreg, None)?;
                Set::only(vreg)
            }
            _ => {
                let location = self.locate(from, ty, VReg::NONE)?;
                self.t.store.get(self.state, location)
            }
        };
        // A move of another width loses bits, or brings in unknown ones. It may be of a dead value,
        // so only a later read is at fault. All members of a set have one type.
        let held = self.t.store.members(set).next().map(|vreg| self.m.vregs[vreg].ty);
        let shape = |ty: Type| (ty.is_float(), ty.bytes());
        self.write(to, ty, if held.map(shape) == Some(shape(ty)) { set } else { Set::NONE })
    }

    fn instruction(&mut self, inst: &MInst) -> Result<()> {
        self.sources(inst)?;
        self.sharing(inst)?;
        match inst.kind {
            Kind::ReadArg(Packed(offset)) => self.read(Loc::Incoming(offset), inst.dst)?,
            Kind::ReadResult(Packed(offset)) => self.read(Loc::Outgoing(offset), inst.dst)?,
            _ => {}
        }
        let mut destroyed = self.fixed_registers(inst)?;
        for (vreg, reg) in inst.src.into_iter().zip(inst.src_regs) {
            destroyed |= if vreg.is_value() { Reg::NONE } else { reg };
        }
        self.destroy(destroyed)?;
        match inst.dst.some() {
            Some(dst) => self.write(Loc::Reg(inst.dst_reg), self.m.vregs[dst].ty, Set::only(dst)),
            None => self.absent(inst.dst_reg),
        }
    }

    fn sources(&mut self, inst: &MInst) -> Result<()> {
        let mut slot_is_taken = false;
        for (place, (vreg, reg)) in inst.src.into_iter().zip(inst.src_regs).enumerate() {
            let loc = Loc::Reg(reg);
            if vreg == VReg::NONE {
                self.absent(reg)?;
            } else if !vreg.is_value() {
                self.locate(loc, self.m.vregs[vreg].ty, vreg)?;
                let users = inst.src_regs.into_iter().chain([inst.dst_reg]).filter(|&r| r == reg);
                self.require(users.count() == 1, "a scratch register is shared", vreg, Some(loc))?;
            } else if reg == Reg::NONE {
                let allowed = inst.rules.allows_slot(place) && !slot_is_taken;
                self.require(allowed, "a source needs a register", vreg, None)?;
                slot_is_taken = true;
                self.read(self.slot(vreg), vreg)?;
            } else {
                self.read(loc, vreg)?;
            }
        }
        Ok(())
    }

    fn sharing(&mut self, inst: &MInst) -> Result<()> {
        let (dst, src, rules) = (inst.dst_reg, inst.src_regs, inst.rules);
        // Writing over source 0 is what a tied instruction does, even if source 1 is there too.
        let as_first = |place| place == 1 && src[0] == src[1] && !rules.contains(Rules::EARLY);
        let clash = (0..3).find(|&place| {
            src[place].some() == Some(dst) && !rules.allows_sharing(place) && !as_first(place)
        });
        let cause = "a result shares the register of a source that is still needed";
        clash.map_or(Ok(()), |place| Err(self.violate(cause, inst.src[place], Some(Loc::Reg(dst)))))
    }

    /// Checks that the operands avoid the registers that `inst` overwrites, and returns those.
    fn fixed_registers(&mut self, inst: &MInst) -> Result<RegSet> {
        let Some(index) = inst.rules.fixed_index() else { return Ok(RegSet::EMPTY) };
        let fixed = &self.input.registers.fixed[index];
        let sources = (0..3).filter(|&place| fixed.input.is_none_or(|input| input.0 != place));
        let result = fixed.output.is_none().then_some((inst.dst, inst.dst_reg));
        for (vreg, reg) in sources.map(|at| (inst.src[at], inst.src_regs[at])).chain(result) {
            let cause = "an operand is in a register that its instruction overwrites";
            self.require(!fixed.clobbers.has(reg), cause, vreg, Some(Loc::Reg(reg)))?;
        }
        Ok(fixed.clobbers & self.input.available)
    }

    /// The entry, a call or a return, which the instructions in `later` follow.
    fn transfer(&mut self, at: u32, inst: &MInst, later: &[MInst]) -> Result<()> {
        let (uses, defs) = self.passed(inst);
        let is_call = matches!(inst.kind, Kind::Call(_) | Kind::Results(_) | Kind::TailCall(_));
        let loc = |place| match place {
            Passed::Reg(reg) => Loc::Reg(reg),
            Passed::Stack(offset) if is_call => Loc::Outgoing(offset),
            Passed::Stack(offset) => Loc::Incoming(offset),
        };
        uses.iter().try_for_each(|&(vreg, place)| self.read(loc(place), vreg))?;
        if let Kind::Call(Packed(transfer)) = inst.kind {
            let data = &self.m.transfers[transfer];
            self.destroy(self.input.available & data.clobbers)?;
            self.forget_outgoing()?;
            if data.is_safepoint {
                self.safepoint(at)?;
            }
        }
        // What arrives on the stack is named by the instruction that fetches it.
        let fetches = later.iter().take_while(|inst| inst.kind.transfer().is_none());
        let on_stack = fetches.filter_map(|fetch| match (fetch.kind, is_call) {
            (Kind::ReadResult(Packed(offset)), true) | (Kind::ReadArg(Packed(offset)), false) => {
                Some((fetch.dst, Passed::Stack(offset)))
            }
            _ => None,
        });
        for (vreg, place) in defs.iter().copied().chain(on_stack) {
            let location = self.locate(loc(place), self.m.vregs[vreg].ty, vreg)?;
            self.put(location, Set::only(vreg))?;
        }
        Ok(())
    }

    fn absent(&mut self, reg: Reg) -> Result<()> {
        let cause = "an absent operand has a register";
        self.require(reg == Reg::NONE, cause, VReg::NONE, Some(Loc::Reg(reg)))
    }

    /// The number of a location that is to hold something of type `ty`.
    fn locate(&mut self, loc: Loc, ty: Type, vreg: VReg) -> Result<usize> {
        let cause = match (loc, self.number(loc)) {
            (Loc::Reg(_), None) => "a register is not available",
            (_, None) => "a place on the stack is outside its area",
            (Loc::Reg(reg), _) if !RegSet::class_of(ty).has(reg) => {
                "a register has the wrong class"
            }
            (_, Some(location)) => return Ok(location),
        };
        Err(self.violate(cause, vreg, Some(loc)))
    }

    pub(super) fn read(&mut self, loc: Loc, vreg: VReg) -> Result<()> {
        let location = self.locate(loc, self.m.vregs[vreg].ty, vreg)?;
        let cause = match loc {
            Loc::Reg(_) => "a register does not hold the value that is read from it",
            _ => "the stack does not hold the value that is read from it",
        };
        self.require(self.holds(location, vreg), cause, vreg, Some(loc))
    }

    fn write(&mut self, loc: Loc, ty: Type, set: Set) -> Result<()> {
        let vreg = self.t.store.members(set).next().unwrap_or_default();
        let location = self.locate(loc, ty, vreg)?;
        if let Loc::Reg(reg) = loc {
            self.require_listed(reg.into())?;
        }
        self.put(location, set)
    }

    fn destroy(&mut self, regs: RegSet) -> Result<()> {
        self.require_listed(regs)?;
        regs.iter().try_for_each(|reg| self.put(reg.index(), Set::NONE))
    }

    /// The prologue saves only the registers that the allocation lists as written.
    fn require_listed(&mut self, regs: RegSet) -> Result<()> {
        let missing = (regs - self.out.written).first().map(Loc::Reg);
        self.require(missing.is_none(), "a written register is not listed", VReg::NONE, missing)
    }
}
