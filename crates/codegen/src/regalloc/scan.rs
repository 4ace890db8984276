//! The forward walk, and the allocation of one ordinary instruction.

use inlay_base::Span;
use inlay_ir::Block;

use super::Loc;
use super::registers::FAR;
use super::state::{Held, Pass, Step, pos_of};
use crate::abi::Fixed;
use crate::machine::{INT_SCRATCH, MInst, Rules, VReg};
use crate::reg::{Reg, RegSet};

impl Pass<'_> {
    pub fn scan(&mut self) -> Step {
        for block in self.body.blocks.ids() {
            let insts = self.m.blocks[block].insts;
            (self.block, self.freq) = (block, self.flow.blocks[block].freq);
            (self.now, self.block_end) = (pos_of(insts.start) - 1, self.end_of(block));
            self.t.blocks[block].first_edit = self.t.planned.len() as u32;
            self.enter_block(block)?;
            (self.untouched, self.needed) = (self.occupied, RegSet::EMPTY);
            for at in insts.start..insts.end {
                self.now = pos_of(at);
                let mut inst = self.m.insts[at as usize];
                match inst.kind.transfer() {
                    Some(transfer) => self.transfer(at, inst.kind, transfer)?,
                    None => {
                        self.instruction(at, &mut inst)?;
                        let out = &mut self.m.insts[at as usize];
                        (out.dst_reg, out.src_regs) = (inst.dst_reg, inst.src_regs);
                    }
                }
            }
            self.leave_block(block)?;
        }
        self.clear_registers();
        // Moves may pass through any register that is paid for.
        self.t.out.written = self.paid_for();
        Ok(())
    }

    fn leave_block(&mut self, block: Block) -> Step {
        if !self.body.blocks[block].succs.is_empty() {
            self.t.blocks[block].exit = self.record_registers()?;
        }
        let state = &mut self.t.blocks[block];
        (state.needed, state.untouched) = (self.needed, self.untouched);
        while let Some(&head) = self.t.open_loops.last()
            && self.flow.blocks[head].loop_end == block
        {
            self.t.open_loops.pop();
            self.close_loop(head);
        }
        Ok(())
    }

    #[inline]
    pub fn record_registers(&mut self) -> Step<Span> {
        let start = self.t.held.len();
        for reg in self.occupied.iter() {
            self.t.held.push(Held {
                vreg: self.holds[reg.index()],
                reg,
                dirty: self.dirty.has(reg),
                reluctance: 0,
            })?;
        }
        Ok(Span::new(start, self.t.held.len()))
    }

    #[inline(always)]
    fn instruction(&mut self, at: u32, inst: &mut MInst) -> Step {
        let fixed = inst.rules.fixed_index().map(|index| &self.registers.fixed[index]);
        let clobbers = fixed.map_or(RegSet::EMPTY, |fixed| fixed.clobbers);

        // Usually every source is in a register already.
        let (mut locked, mut complete) = (RegSet::EMPTY, fixed.is_none());
        for place in 0..3 {
            if let Some(life) = self.t.lives.lookup(inst.src[place]) {
                inst.src_regs[place] = life.reg;
                locked |= life.reg;
                complete &= life.reg != Reg::NONE;
            }
        }
        self.needed |= self.untouched & locked;
        if !complete {
            self.fetch_sources(at, inst, fixed, locked)?;
        }

        let (mut forbidden, mut reuse) = (RegSet::EMPTY, RegSet::EMPTY);
        for place in 0..3 {
            let (vreg, reg) = (inst.src[place], inst.src_regs[place]);
            if reg == Reg::NONE {
                continue;
            }
            if !vreg.is_value() || !inst.rules.allows_sharing(place) {
                forbidden |= reg;
            } else if inst.rules.contains(Rules::REUSE)
                && (place == 0 || place == 1 && inst.rules.contains(Rules::EITHER))
            {
                reuse |= reg;
            }
            // A source that lay in a clobbered register may have moved by now.
            if let Some(now) = self.t.lives[vreg].reg.some()
                && !self.lives_on(vreg)
            {
                self.release(now);
            }
        }
        if inst.dst == VReg::NONE {
            return if inst.kind.is_exit() { self.note_exit(at) } else { Ok(()) };
        }

        if inst.rules.contains(Rules::TIED) && inst.src_regs[0] == inst.src_regs[1] {
            forbidden -= inst.src_regs[0];
        }
        match fixed.and_then(|fixed| fixed.output) {
            Some(output) => reuse = output.into(),
            None => forbidden |= clobbers,
        }
        self.join_group(inst.dst)?;
        let goal = self.goal(inst.dst);
        if (self.occupied - forbidden).has(goal) {
            self.make_way(
                goal,
                inst.src_regs.into_iter().fold(clobbers, |set, reg| set | reg),
                at,
            )?;
        }
        let free = self.make_room(self.class(inst.dst) - forbidden, at)?;
        inst.dst_reg = self.choose(inst.dst, free, reuse);
        self.define(inst.dst, inst.dst_reg, at + 1);
        Ok(())
    }

    /// Frees `reg` if its value only waits for an edge, which would move it elsewhere anyway. Making
    /// that move now saves the edge from exchanging it with the value that is about to be defined.
    fn make_way(&mut self, reg: Reg, busy: RegSet, at: u32) -> Step {
        let vreg = self.holds[reg.index()];
        let is_here = self.next_use(vreg).pos <= self.block_end;
        let Some(param) = is_here.then(|| self.param_of(self.t.lives[vreg].next)).flatten() else {
            return Ok(());
        };
        let wanted =
            self.t.lives[self.t.lives[param].group].home.some().unwrap_or(self.goal(param));
        let is_exposed = self.m.blocks[self.block].calls > 0 || self.is_live_out(vreg);
        if (self.class(vreg) - self.occupied - busy).has(wanted)
            && !(is_exposed && self.crosses_calls(vreg))
        {
            let mv = self.relocate(reg, wanted);
            self.plan(at, mv, vreg)?;
        }
        Ok(())
    }

    /// Puts a new value in a free register. Its store would go before instruction `after_def`.
    #[inline(always)]
    pub fn define(&mut self, vreg: VReg, reg: Reg, after_def: u32) {
        self.assign(vreg, reg);
        self.dirty |= reg;
        let life = &mut self.t.lives[vreg];
        (life.def_reg, life.after_def) = (reg, after_def);
        if life.last_use == 0 {
            self.release(reg);
        }
    }

    /// Loads the sources that are absent, provides scratch registers and vacates the clobbered ones.
    fn fetch_sources(
        &mut self,
        at: u32,
        inst: &mut MInst,
        fixed: Option<&Fixed>,
        mut locked: RegSet,
    ) -> Step {
        let clobbers = fixed.map_or(RegSet::EMPTY, |fixed| fixed.clobbers);
        let input = fixed.and_then(|fixed| fixed.input);
        if !clobbers.is_empty() {
            locked = self.vacate(at, inst, clobbers, input.map(|(place, _)| place), locked)?;
        }
        let mut may_use_slot = true;
        for place in 0..3 {
            let vreg = inst.src[place];
            if vreg == VReg::NONE || inst.src_regs[place] != Reg::NONE {
                continue;
            }
            let reg = if !vreg.is_value() {
                let class = if vreg == INT_SCRATCH { RegSet::INT } else { RegSet::FLOAT };
                let free = self.make_room((self.available & class) - locked - clobbers, at)?;
                self.plainest(free)
            } else if let Some(reg) = self.t.lives[vreg].reg.some() {
                reg
            } else if may_use_slot && inst.rules.allows_slot(place) && self.prefers_slot(vreg, inst)
            {
                may_use_slot = false;
                self.need_slot(vreg)?;
                continue;
            } else if let Some((_, reg)) =
                input.filter(|input| input.0 == place && !locked.has(input.1))
            {
                // The instruction destroys this copy, so the model does not keep it.
                let from = self.read(vreg)?;
                self.plan(at, self.mv(vreg, Loc::Reg(reg), from), vreg)?;
                reg
            } else {
                self.reload(vreg, self.class(vreg) - locked - clobbers, at)?
            };
            inst.src_regs[place] = reg;
            locked |= reg;
            self.written |= reg;
        }
        Ok(())
    }

    /// Whether to leave `vreg` in memory for an instruction that can read it there.
    fn prefers_slot(&mut self, vreg: VReg, inst: &MInst) -> bool {
        let life = &self.t.lives[vreg];
        if life.is_constant || inst.src.iter().filter(|&&src| src == vreg).count() > 1 {
            return false;
        }
        let has_room = !((self.class(vreg) & self.paid_for()) - self.occupied).is_empty();
        let is_wanted = self.is_resident(life.group) || self.next_use(vreg).pos < self.block_end;
        !(has_room && is_wanted && self.lives_on(vreg))
    }

    fn reload(&mut self, vreg: VReg, allowed: RegSet, at: u32) -> Step<Reg> {
        let free = self.make_room(allowed, at)?;
        let reg = if self.lives_on(vreg) {
            self.choose(vreg, free, RegSet::EMPTY)
        } else {
            self.plainest(free)
        };
        let from = self.read(vreg)?;
        self.plan(at, self.mv(vreg, Loc::Reg(reg), from), vreg)?;
        self.assign(vreg, reg);
        Ok(reg)
    }

    /// Moves what is still needed out of `clobbers`. Source `input` may go on being read there.
    fn vacate(
        &mut self,
        at: u32,
        inst: &mut MInst,
        clobbers: RegSet,
        input: Option<usize>,
        mut locked: RegSet,
    ) -> Step<RegSet> {
        self.written |= clobbers;
        for reg in (clobbers & self.occupied).iter() {
            let vreg = self.holds[reg.index()];
            let must_move = |place: usize| inst.src[place] == vreg && Some(place) != input;
            let allowed = self.class(vreg) - clobbers - locked;
            let free = if (0..3).any(must_move) {
                self.make_room(allowed, at)?
            } else if !self.lives_on(vreg) {
                self.release(reg);
                continue;
            } else if self.distance(vreg) >= FAR {
                RegSet::EMPTY
            } else {
                (allowed & self.paid_for()) - self.occupied
            };
            if free.is_empty() {
                self.evict(reg, at)?;
                continue;
            }
            let to = self.choose(vreg, free, RegSet::EMPTY);
            let mv = self.relocate(reg, to);
            self.plan(at, mv, vreg)?;
            for place in (0..3).filter(|&place| must_move(place)) {
                inst.src_regs[place] = to;
                locked |= to;
            }
        }
        Ok(locked)
    }

    /// Puts a value that is being defined in its partner's group, if no other member is live.
    #[inline(always)]
    pub fn join_group(&mut self, vreg: VReg) -> Step {
        let life = &self.t.lives[vreg];
        if life.partner == VReg::NONE && !life.is_approximate() {
            self.t.lives[vreg].holder = vreg;
            return Ok(());
        }
        let wanted = self.t.lives.lookup(life.partner).map_or(VReg::NONE, |partner| partner.group);
        self.join_first_free(vreg, [wanted, vreg])
    }

    /// Puts a value that is being defined in the first of `groups` with no live member.
    pub fn join_first_free<const N: usize>(&mut self, vreg: VReg, groups: [VReg; N]) -> Step {
        // An approximate life has no holes for others to fill.
        let candidates = if self.t.lives[vreg].is_approximate() { &[][..] } else { &groups };
        let is_free = |group: &VReg| {
            self.t
                .lives
                .lookup(*group)
                .map(|group| group.holder)
                .is_some_and(|holder| holder == VReg::NONE || !self.lives_on(holder))
        };
        let group = match candidates.iter().copied().find(is_free) {
            Some(group) => group,
            None => self.new_group()?,
        };
        self.t.lives[vreg].group = group;
        self.t.lives[group].holder = vreg;
        Ok(())
    }
}
