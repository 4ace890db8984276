//! The model of the registers: taking one, giving it up, and choosing what to evict.

use inlay_ir::Block;

use super::state::{Pass, Planned, Step};
use super::{Edit, Loc, Move};
use crate::flow::ENTRY;
use crate::machine::VReg;
use crate::reg::{Reg, RegSet};

/// The distance of a value that the current loop has no more use for, and beyond.
pub const FAR: u32 = 1 << 24;

impl Pass<'_> {
    /// Puts `vreg` in the free register `reg`.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn occupy(&mut self, vreg: VReg, reg: Reg) {
        self.holds[reg.index()] = vreg;
        self.occupied |= reg;
        self.t.lives[vreg].reg = reg;
    }

    /// As [`Self::occupy`], for a register that is being written. Its group will prefer it.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn assign(&mut self, vreg: VReg, reg: Reg) {
        self.occupy(vreg, reg);
        self.written |= reg;
        let group = self.t.lives[vreg].group;
        if !self.is_resident(group) {
            self.t.lives[group].home = reg;
        }
    }

    /// Frees an occupied register, and returns what it held.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn release(&mut self, reg: Reg) -> VReg {
        let vreg = self.holds[reg.index()];
        self.t.lives[vreg].reg = Reg::NONE;
        self.occupied -= reg;
        self.dirty -= reg;
        self.untouched -= reg;
        vreg
    }

    /// Moves the model's content of `from` to the free register `to`.
    pub fn relocate(&mut self, from: Reg, to: Reg) -> Move {
        self.note_read(from);
        let was_dirty = self.dirty.has(from);
        let vreg = self.release(from);
        self.assign(vreg, to);
        if was_dirty {
            self.dirty |= to;
        }
        self.mv(vreg, Loc::Reg(to), Loc::Reg(from))
    }

    #[inline(always)]
    pub fn note_read(&mut self, reg: Reg) {
        self.needed |= self.untouched & reg;
    }

    /// Where `vreg` is, for something that reads it there.
    #[inline]
    pub fn read(&mut self, vreg: VReg) -> Step<Loc> {
        let loc = self.location(vreg);
        match loc {
            Loc::Reg(reg) => self.note_read(reg),
            Loc::Spill(_) => self.need_slot(vreg)?,
            _ => {}
        }
        Ok(loc)
    }

    /// Plans a move before instruction `before`.
    #[inline]
    pub fn plan(&mut self, before: u32, mv: Move, vreg: VReg) -> Step {
        self.t.planned.push(Planned { edit: Edit { before, mv }, vreg, evicts: false })
    }

    /// Frees a register whose value is still live, before instruction `before`.
    pub fn evict(&mut self, reg: Reg, before: u32) -> Step {
        if self.dirty.has(reg) {
            let vreg = self.holds[reg.index()];
            if self.untouched.has(reg) {
                self.t.entry_evictions.push((self.block, reg, vreg))?;
            }
            let store = self.eviction(vreg, reg, before, self.freq)?;
            self.t.planned.push(store)?;
        }
        self.release(reg);
        Ok(())
    }

    /// The store that an eviction may need, with its cost noted.
    pub fn eviction(&mut self, vreg: VReg, reg: Reg, before: u32, freq: u32) -> Step<Planned> {
        let life = &mut self.t.lives[vreg];
        let (group, cost) = (life.group, life.evict_cost);
        // Even a store that never runs takes up room.
        life.evict_cost = cost.saturating_add(freq + ENTRY / 32);
        if cost == 0 {
            self.t.evicted.push(vreg)?;
        }
        let mv = self.mv(vreg, Loc::Spill(group), Loc::Reg(reg));
        Ok(Planned { edit: Edit { before, mv }, vreg, evicts: true })
    }

    /// Whether the head of the current loop expects a member of `group` in a register.
    #[inline(always)]
    pub fn is_resident(&self, group: VReg) -> bool {
        self.head != Block::NONE && self.t.lives[group].resident_in == self.head
    }

    /// How long `vreg` can be done without. A use that runs less often counts as further away.
    pub fn distance(&mut self, vreg: VReg) -> u32 {
        let mut next = self.next_use(vreg);
        let life = &self.t.lives[vreg];
        let ease = if life.is_constant { 4 } else { 1 };
        if next.pos < self.block_end {
            return ((next.pos - self.now) * ease).min(FAR - 1);
        }
        let mut best = FAR + (next.pos - self.now).min(FAR);
        for _ in 0..3 {
            if next.pos > self.loop_end {
                break;
            }
            let rarity = (self.freq / next.freq).clamp(1, 256);
            best = best.min((next.pos - self.now + 16).min(FAR / 512) * rarity);
            next = self.t.uses[next.next];
        }
        if self.is_resident(life.group) {
            let to_end = self.loop_end.saturating_sub(self.now).min(128);
            best = best.min(to_end + u32::from(self.t.lives[life.group].reluctance));
        }
        if best < FAR { (best * ease).min(FAR - 1) } else { best }
    }

    /// The occupied register of `among` whose value is needed last, and that distance.
    pub fn victim(&mut self, among: RegSet) -> Option<(Reg, u32)> {
        let distances =
            (among & self.occupied).iter().map(|reg| (reg, self.distance(self.holds[reg.index()])));
        distances.max_by_key(|&(_, distance)| distance)
    }

    /// The free registers of `allowed`, after evicting before instruction `before` if there are none.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn make_room(&mut self, allowed: RegSet, before: u32) -> Step<RegSet> {
        if (allowed - self.occupied).is_empty()
            && let Some((reg, _)) = self.victim(allowed)
        {
            self.evict(reg, before)?;
        }
        Ok(allowed - self.occupied)
    }

    /// Whether `vreg` crosses calls often enough to be better off in a callee-saved register.
    #[inline(always)]
    pub fn crosses_calls(&self, vreg: VReg) -> bool {
        self.t.lives[vreg].call_cost > self.freq / 4
    }

    /// The registers that survive calls and are worth their price for `vreg`.
    #[inline(always)]
    pub fn shelters(&self, vreg: VReg) -> RegSet {
        let pays = self.t.lives[vreg].call_cost >= ENTRY / 2;
        self.call_safe & if pays { self.available } else { self.paid_for() }
    }

    /// The register in which the parameter that `vreg` flows into is expected, if any.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn goal(&self, vreg: VReg) -> Reg {
        let partner = self.t.lives.lookup(self.t.lives[vreg].partner);
        partner.map_or(Reg::NONE, |partner| self.t.lives[partner.group].home)
    }

    /// The best of the `free` registers for `vreg`. Those in `reuse` would save a move.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn choose(&self, vreg: VReg, free: RegSet, reuse: RegSet) -> Reg {
        let life = &self.t.lives[vreg];
        let home = self.t.lives[life.group].home;
        if let Some(reg) = (free & self.goal(vreg)).first() {
            return reg;
        }
        let shelters = free & self.shelters(vreg);
        if self.crosses_calls(vreg) && !shelters.is_empty() {
            return (shelters & home)
                .first()
                .or((shelters & reuse).first())
                .unwrap_or_else(|| self.plainest(shelters));
        }
        let wanted =
            (free & home).first().or((free & life.hint).first()).or((free & reuse).first());
        wanted.unwrap_or_else(|| self.plainest(free))
    }

    /// The register of `free` that other values are least likely to want.
    #[inline(always)]
    pub fn plainest(&self, mut free: RegSet) -> Reg {
        for wanted in [
            self.paid_for(),
            self.available - self.reserved,
            self.available - self.call_safe,
            self.registers.preferred,
        ] {
            if !(free & wanted).is_empty() {
                free &= wanted;
            }
        }
        free.first().unwrap_or(Reg::NONE)
    }
}
