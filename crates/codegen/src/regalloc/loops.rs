//! Choosing the registers at the head of a loop.
//!
//! Values are ranked by how often the loop uses them. The best get registers, callee-saved ones if
//! they cross the loop's calls. A value that the loop does not use may stay where it is on trial: if
//! the loop turns out to need that register, it is withdrawn from the whole loop afterwards.

use inlay_base::{Id, Sort};
use inlay_ir::Block;

use super::liveness::LiveSet;
use super::state::{Held, Pass, Step};
use crate::flow::{Freq, TRIPS};
use crate::machine::VReg;
use crate::reg::{Reg, RegSet};

/// How many uses are added up for one value.
const MAX_USES: u32 = 512;
/// The same in a deep nest, where every loop around a use would count it again.
const MAX_DEEP_USES: u32 = 8;
/// Withdrawing walks the loop, so deeper loops take no value on trial. They count as a deep nest.
const MAX_TRIAL_DEPTH: usize = 16;

#[derive(Clone, Copy)]
pub struct Candidate {
    vreg: VReg,
    weight: Freq,
    /// Where it is before the loop.
    reg: Reg,
    dirty: bool,
    /// The registers that it was admitted to, if any.
    allowed: RegSet,
}

impl Pass<'_> {
    /// Makes `head` the loop whose wishes guide the choices that follow.
    #[inline]
    pub fn focus_on_loop(&mut self, head: Block) {
        if head == self.head {
            return;
        }
        (self.head, self.reserved) = (head, RegSet::EMPTY);
        if head == Block::NONE {
            self.loop_end = u32::MAX - 1;
            return;
        }
        self.loop_end = self.end_of(self.flow.blocks[head].loop_end);
        for held in &self.t.held[self.t.blocks[head].entry.range()] {
            if held.reluctance != Held::IDLE && held.vreg != VReg::NONE {
                let group = self.t.lives[held.vreg].group;
                let group = &mut self.t.lives[group];
                (group.resident_in, group.home, group.reluctance) =
                    (head, held.reg, held.reluctance);
                self.reserved |= held.reg;
            }
        }
    }

    /// Replaces the registers that the merge chose with those that the loop wants.
    pub fn arrange_loop(&mut self, head: Block) -> Step {
        let last = self.flow.blocks[head].loop_end;
        let last_calls =
            u64::from(self.m.blocks[last].calls) * u64::from(self.flow.blocks[last].freq);
        let calls =
            self.t.blocks[last].calls_before + last_calls - self.t.blocks[head].calls_before;
        let calls = Freq::try_from(calls).unwrap_or(Freq::MAX);
        self.rank_candidates(head, calls)?;
        self.clear_registers();
        self.admit(calls);

        let mut on_trial = RegSet::EMPTY;
        for index in 0..self.t.candidates.len() {
            let candidate = self.t.candidates[index];
            if candidate.allowed.has(candidate.reg) {
                self.settle(candidate, candidate.reg);
            } else if candidate.weight == 0 {
                on_trial |= candidate.reg;
            }
        }
        let fixed =
            self.registers.fixed.iter().fold(RegSet::EMPTY, |set, fixed| set | fixed.clobbers);
        for index in 0..self.t.candidates.len() {
            let candidate = self.t.candidates[index];
            let mut free = candidate.allowed - self.occupied;
            if self.t.lives[candidate.vreg].reg != Reg::NONE || free.is_empty() {
                continue;
            }
            for unwanted in [on_trial, fixed] {
                if !(free - unwanted).is_empty() {
                    free -= unwanted;
                }
            }
            let home = self.t.lives[self.t.lives[candidate.vreg].group].home;
            self.settle(candidate, (free & home).first().unwrap_or_else(|| self.plainest(free)));
        }
        if self.t.open_loops.len() < MAX_TRIAL_DEPTH {
            let safe = if calls >= self.freq / TRIPS { self.call_safe } else { self.available };
            for index in 0..self.t.candidates.len() {
                let candidate = self.t.candidates[index];
                if candidate.weight == 0 && (safe - self.occupied).has(candidate.reg) {
                    self.settle(candidate, candidate.reg);
                }
            }
        }
        Ok(())
    }

    fn settle(&mut self, candidate: Candidate, reg: Reg) {
        self.occupy(candidate.vreg, reg);
        self.written |= reg;
        if candidate.dirty {
            self.dirty |= reg;
        }
        let life = &mut self.t.lives[candidate.vreg];
        if life.is_constant {
            life.blocks.start = self.block.index() as u32;
            life.blocks.end = self.flow.blocks[self.block].loop_end.index() as u32 + 1;
        }
    }

    /// Lists everything that could be in a register, the most used first.
    fn rank_candidates(&mut self, head: Block, calls: Freq) -> Step {
        self.t.more_keys.clear();
        let mut pushed = Ok(());
        let live = self.t.live_in[head];
        live.beyond(&LiveSet::EMPTY, |bit| {
            let vreg = self.owner(bit, head);
            pushed = pushed.and(self.t.more_keys.push(vreg.index() as u64));
        });
        pushed?;
        let t = &mut *self.t;
        let unlisted = self.occupied.iter().map(|reg| self.holds[reg.index()]).filter(|&vreg| {
            t.lives[vreg].is_approximate()
                && !t.lives[vreg].is_constant
                && self.m.vregs[vreg].block != head
        });
        let params =
            self.m.params(head).iter().copied().filter(|&param| t.lives[param].last_use != 0);
        t.more_keys.extend(unlisted.chain(params).map(|vreg| vreg.index() as u64))?;

        let flow = &self.flow.blocks[head];
        if !flow.has_inner_loop && calls < self.freq / TRIPS {
            let stamp = self.new_stamp();
            let insts = self.m.blocks[head].insts.start as usize
                ..self.m.blocks[flow.loop_end].insts.end as usize;
            for &vreg in self.m.insts[insts].iter().flat_map(|inst| &inst.src) {
                if let Some(life) = self.t.lives.get_mut(vreg.index())
                    && life.is_constant
                    && core::mem::replace(&mut life.stamp, stamp) != stamp
                {
                    self.t.more_keys.push(vreg.index() as u64)?;
                }
            }
        }

        for index in 0..self.t.more_keys.len() {
            let weight = self.weight_in_loop(VReg::new(self.t.more_keys[index] as usize), head)?;
            self.t.more_keys[index] |= u64::from(!weight) << 32;
        }
        self.t.more_keys.order();
        let t = &mut *self.t;
        t.candidates.clear();
        t.candidates.extend(t.more_keys.iter().map(|&key| {
            let vreg = VReg::new(key as u32 as usize);
            let reg = t.lives[vreg].reg;
            Candidate {
                vreg,
                weight: !((key >> 32) as Freq),
                reg,
                dirty: self.dirty.has(reg),
                allowed: RegSet::EMPTY,
            }
        }))
    }

    /// How often the loop uses `vreg`, or a parameter that it flows into.
    fn weight_in_loop(&mut self, vreg: VReg, head: Block) -> Step<Freq> {
        let last = self.flow.blocks[head].loop_end;
        let (end, stamp) = (self.end_of(last), self.new_stamp());
        let is_deep =
            self.t.open_loops.len() >= MAX_TRIAL_DEPTH && self.flow.blocks[head].has_inner_loop;
        let (mut weight, mut budget) = (0 as Freq, if is_deep { MAX_DEEP_USES } else { MAX_USES });
        self.t.vregs.clear();
        let mut current = Some(vreg);
        while let Some(value) = current {
            let mut next = self.next_use(value);
            let mut id = self.t.lives[value].next;
            while next.pos <= end && budget > 0 {
                budget -= 1;
                let param = self.param_of(id);
                weight = weight.saturating_add(if param.is_none() { next.freq } else { 1 });
                if let Some(param) = param
                    && head < self.m.vregs[param].block
                    && self.m.vregs[param].block <= last
                    && !self.t.lives[vreg].is_constant
                    && core::mem::replace(&mut self.t.lives[param].stamp, stamp) != stamp
                {
                    self.t.vregs.push(param)?;
                }
                (id, next) = (next.next, self.t.uses[next.next]);
            }
            current = self.t.vregs.pop();
        }
        Ok(match &self.t.lives[vreg] {
            // Making a constant again is cheaper than loading a value.
            life if life.is_constant => weight.div_ceil(2),
            // A parameter in memory is stored as well as loaded.
            _ if self.m.vregs[vreg].block == head => weight.saturating_add(weight / 2).max(1),
            _ => weight,
        })
    }

    /// Decides which candidates get registers, and of which sort. Some are left for the loop's own
    /// short-lived values, and more so against a candidate that is seldom used.
    fn admit(&mut self, calls: Freq) {
        // For each class, how many registers remain that survive calls, and how many that do not.
        let mut left = [RegSet::INT, RegSet::FLOAT].map(|class| {
            [self.call_safe, self.available - self.call_safe].map(|set| (set & class).size())
        });
        for index in 0..self.t.candidates.len() {
            let Candidate { vreg, weight, reg, .. } = self.t.candidates[index];
            let [safe, exposed] = &mut left[usize::from(self.m.vregs[vreg].ty.is_float())];
            let spare = match self.freq / weight.max(1) {
                _ if weight == 0 => break,
                0..=1 => 2,
                2..=7 => 4,
                _ => 6,
            };
            if *safe + *exposed <= spare {
                continue;
            }
            let crossings = self.t.lives[vreg].call_cost.min(calls);
            let wants_safety = crossings >= self.freq / TRIPS
                || self.call_safe.has(reg) && calls < self.freq / TRIPS
                || *exposed <= 2;
            let sort = if wants_safety && *safe > 0 {
                *safe -= 1;
                self.call_safe
            } else if weight > crossings && *exposed > 2 {
                *exposed -= 1;
                self.available - self.call_safe
            } else {
                continue;
            };
            self.t.candidates[index].allowed = sort & self.class(vreg);
        }
    }

    /// Notes the head's wishes beside its registers, once those are recorded.
    pub fn open_loop(&mut self, head: Block) -> Step {
        let entry = self.t.blocks[head].entry;
        for candidate in &self.t.candidates {
            let Some(reg) = self.t.lives[candidate.vreg].reg.some() else { continue };
            let place = (self.occupied & RegSet::range(Reg::int(0), reg)).size() - 1;
            self.t.held[(entry.start + place) as usize].reluctance = match candidate.weight {
                0 => Held::IDLE,
                weight => (256 * u64::from(self.freq) / u64::from(weight)).min(1 << 14) as u16,
            };
        }
        self.focus_on_loop(head);
        self.t.open_loops.push(head)
    }

    /// Whether a block in the loop's range carries on from one before it. Withdrawing moves a value's
    /// stores to the edges into the range, and such an edge has no place for one.
    fn has_side_entry(&self, head: Block) -> bool {
        let range = head.index() + 1..=self.flow.blocks[head].loop_end.index();
        range.map(Block::new).filter(|&block| !self.is_join(block)).any(|block| {
            self.body.edges_in(block).iter().any(|&edge| self.body.edges[edge].from < head)
        })
    }

    /// Withdraws the unused values that the loop would otherwise reload as it goes round.
    pub fn close_loop(&mut self, head: Block) {
        let entry = self.t.blocks[head].entry;
        let (stamp, mut any) = (self.new_stamp(), false);
        for index in entry.range() {
            let Held { vreg, reluctance, .. } = self.t.held[index];
            if reluctance != Held::IDLE || vreg == VReg::NONE {
                continue;
            }
            let reloads = self.body.edges_in(head).iter().filter(|&&edge| {
                let from = self.body.edges[edge].from;
                from >= head
                    && !self.t.held[self.t.blocks[from].exit.range()]
                        .iter()
                        .any(|held| held.vreg == vreg)
            });
            if reloads.fold(0 as Freq, |sum, &edge| sum.saturating_add(self.flow.edges[edge]))
                > self.flow.blocks[head].freq / TRIPS
            {
                if !any && self.has_side_entry(head) {
                    return;
                }
                self.t.lives[vreg].stamp = stamp;
                any = true;
                if let Some(reg) = self.t.lives[vreg].reg.some() {
                    self.release(reg);
                }
            }
        }
        if !any {
            return;
        }
        let t = &mut *self.t;
        let held = t.held[entry.start as usize..].iter_mut().map(|held| &mut held.vreg);
        let planned = t.planned[t.blocks[head].first_edit as usize..]
            .iter_mut()
            .map(|planned| &mut planned.vreg);
        for vreg in held.chain(planned) {
            if t.lives.lookup(*vreg).is_some_and(|life| life.stamp == stamp) {
                *vreg = VReg::NONE;
            }
        }
    }
}
