//! The entry, calls and returns: moving values to and from the places that a convention fixes.

use inlay_ir::CallConv;

use super::moves::SPARE;
use super::registers::FAR;
use super::state::{Life, Pass, Planned, Step};
use super::{Edit, Loc};
use crate::abi::Passed;
use crate::machine::{Kind, Transfer, VReg};
use crate::reg::{Reg, RegSet};

impl Pass<'_> {
    pub fn transfer(&mut self, at: u32, kind: Kind, transfer: Transfer) -> Step {
        let data = self.m.transfers[transfer];
        let mut busy = self.occupied;
        for index in data.uses.range() {
            let (vreg, place) = self.m.passed[index];
            let to = match (place, kind) {
                (Passed::Reg(reg), _) => {
                    busy |= reg;
                    self.written |= reg;
                    Loc::Reg(reg)
                }
                (Passed::Stack(offset), Kind::Return(_)) => Loc::Incoming(offset),
                (Passed::Stack(offset), _) => Loc::Outgoing(offset),
            };
            let from = self.read(vreg)?;
            self.t.sequencer.add(self.mv(vreg, to, from))?;
        }
        if matches!(kind, Kind::Call(_)) {
            for index in data.uses.range() {
                let vreg = self.m.passed[index].0;
                if let Some(reg) = self.t.lives[vreg].reg.some()
                    && !self.lives_on(vreg)
                {
                    self.release(reg);
                }
            }
            let clobbers = self.available & data.clobbers;
            self.written |= clobbers;
            if data.conv == CallConv::Runtime {
                self.step_aside(clobbers, at)?;
            } else {
                self.take_shelter(clobbers, at)?;
            }
            if data.is_safepoint && self.t.sites.has_references {
                self.note_safepoint(at)?;
            }
        }
        let free = self.paid_for() - busy - self.occupied;
        let t = &mut *self.t;
        t.sequencer.finish(free, |mv| {
            t.planned.push(Planned { edit: Edit { before: at, mv }, vreg: SPARE, evicts: false })
        })?;

        for index in data.defs.range() {
            if let (vreg, Passed::Reg(reg)) = self.m.passed[index] {
                self.join_group(vreg)?;
                self.define(vreg, reg, at + 1);
            }
        }
        for index in data.defs.range() {
            self.shelter_early(self.m.passed[index].0, at + 1)?;
        }
        Ok(())
    }

    /// Empties `clobbers`. The values needed soonest move to registers that survive the call.
    fn take_shelter(&mut self, clobbers: RegSet, at: u32) -> Step {
        let mut exposed = self.occupied & clobbers;
        while !(self.call_safe - self.occupied).is_empty() {
            let mut best: Option<(u32, Reg, RegSet)> = None;
            for reg in exposed.iter() {
                let vreg = self.holds[reg.index()];
                let free = (self.shelters(vreg) & self.class(vreg)) - self.occupied;
                let is_worth_it = !free.is_empty() && !self.t.lives[vreg].is_constant;
                let distance = if is_worth_it { self.distance(vreg) } else { FAR };
                if distance >= FAR {
                    exposed -= reg;
                } else if best.is_none_or(|(nearest, ..)| distance < nearest) {
                    best = Some((distance, reg, free));
                }
            }
            let Some((_, reg, free)) = best else { break };
            exposed -= reg;
            let to = self.choose(self.holds[reg.index()], free, RegSet::EMPTY);
            let mv = self.relocate(reg, to);
            self.t.sequencer.add(mv)?;
        }
        (self.occupied & clobbers).iter().try_for_each(|reg| self.evict(reg, at))
    }

    /// Empties the few registers that a runtime call needs, and leaves no mark on later choices.
    fn step_aside(&mut self, clobbers: RegSet, at: u32) -> Step {
        for reg in (self.occupied & clobbers).iter() {
            let vreg = self.holds[reg.index()];
            let free = (self.class(vreg) & self.paid_for()) - clobbers - self.occupied;
            let Life { is_constant, group, .. } = self.t.lives[vreg];
            if is_constant || free.is_empty() {
                self.evict(reg, at)?;
                continue;
            }
            let home = self.t.lives[group].home;
            let mv = self.relocate(reg, self.plainest(free));
            self.t.lives[group].home = home;
            self.t.sequencer.add(mv)?;
        }
        Ok(())
    }

    /// Moves a new value that will cross calls to safety now, so that all paths agree on where it is.
    fn shelter_early(&mut self, vreg: VReg, before: u32) -> Step {
        let life = &self.t.lives[vreg];
        let free = (self.shelters(vreg) & self.class(vreg)) - self.occupied;
        if life.reg == Reg::NONE
            || life.blocks.is_empty()
            || life.call_cost < self.freq
            || free.is_empty()
        {
            return Ok(());
        }
        let (from, to) = (life.reg, self.choose(vreg, free, RegSet::EMPTY));
        let mv = self.relocate(from, to);
        self.plan(before, mv, vreg)
    }
}
