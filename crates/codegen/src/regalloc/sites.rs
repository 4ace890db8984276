//! Where exits find the values of their frame states, and safepoints the live references.
//!
//! The walk only keeps a copy of the registers at each site, because a loop may later withdraw a value
//! from them. Afterwards each value is looked up in that copy. One that is there counts as read, so
//! that the edges before it do fill the register, and one that is not needs its spill slot.
//!
//! A collector must also update the slot of a reference that is in a register, if that slot may be
//! read without being written again. Which slots those are is known only once the stores are placed.

use inlay_base::{Id, Limit, Sort, Span, Vec};
use inlay_ir::cfg::Dominators;
use inlay_ir::{Block, Type};

use super::Found;
use super::liveness::LiveSet;
use super::state::{Pass, Step};
use crate::machine::{Constant, VReg};
use crate::reg::{Reg, RegSet};

/// The model at one site.
#[derive(Clone, Copy)]
struct Snapshot {
    block: Block,
    held: Span,
    untouched: RegSet,
}

#[derive(Default)]
pub struct Sites {
    /// One for each of the allocation's sites.
    snapshots: Vec<Snapshot>,
    /// How many frames and values the sites have. Past the limit, no more are recorded.
    pub values: usize,
    /// Whether the function has any reference.
    pub has_references: bool,
    /// The references that outlived the last safepoint, and its block and instruction.
    references: Vec<VReg>,
    last_safepoint: (Block, u32),
    /// The references with no bit in the live sets whose ranges have not begun, the earliest last.
    waiting: Vec<VReg>,
    /// Those whose ranges have begun, and had not ended at the last safepoint.
    in_range: Vec<VReg>,
    dominators: Dominators,
}

impl Sites {
    pub fn clear(&mut self) {
        self.snapshots.clear();
        self.waiting.clear();
        self.in_range.clear();
        (self.values, self.has_references, self.last_safepoint) = Default::default();
    }
}

impl Pass<'_> {
    /// Records an exit, and frees the registers that only its state still needed.
    #[inline(never)]
    pub fn note_exit(&mut self, at: u32) -> Step {
        if self.has_room_for_sites() {
            let (start, state) =
                (self.t.out.found.len(), self.m.insts[at as usize].state(self.body));
            self.t.out.found.extend(self.m.state_values(self.body, state).map(unplaced))?;
            self.t.sites.values += self.body.state_chain(state).count();
            self.add_site(at, start)?;
        }
        self.now += 1;
        for reg in self.occupied.iter() {
            if !self.lives_on(self.holds[reg.index()]) {
                self.release(reg);
            }
        }
        Ok(())
    }

    /// Records a safepoint, once the model has only what the call preserves.
    #[inline(never)]
    pub fn note_safepoint(&mut self, at: u32) -> Step {
        if !self.has_room_for_sites() || self.work.spend(0).is_err() {
            return Ok(());
        }
        let mut references = core::mem::take(&mut self.t.sites.references);
        let updated = self.update_references(&mut references, at);
        self.t.sites.references = references;
        updated?;
        if self.t.sites.references.is_empty() {
            return Ok(());
        }
        let start = self.t.out.found.len();
        self.t.out.found.extend(self.t.sites.references.iter().copied().map(unplaced))?;
        self.add_site(at, start)
    }

    pub fn has_room_for_sites(&self) -> bool {
        self.t.sites.values <= self.limits.max(Limit::Operands) as usize
    }

    fn add_site(&mut self, at: u32, start: usize) -> Step {
        let (found, held) = (Span::new(start, self.t.out.found.len()), self.record_registers()?);
        self.t.sites.values += found.len();
        self.t.out.sites.push((at, found))?;
        self.t.sites.snapshots.push(Snapshot { block: self.block, held, untouched: self.untouched })
    }

    /// Adds what has been defined since the last safepoint, and drops what has died.
    fn update_references(&mut self, references: &mut Vec<VReg>, at: u32) -> Step {
        let (block, mut since) =
            core::mem::replace(&mut self.t.sites.last_safepoint, (self.block, at));
        if block == Block::NONE {
            self.find_approximate_references()?;
        }
        if block != self.block {
            since = self.m.blocks[self.block].insts.start;
            self.list_live_in(references)?;
        }
        for inst in &self.m.insts[since as usize..at as usize] {
            let passed =
                inst.kind.transfer().map_or(Span::default(), |id| self.m.transfers[id].defs);
            let defs = self.m.passed[passed.range()].iter().map(|def| def.0);
            references.extend(defs.chain(inst.dst.some()))?;
        }
        references.retain(|&mut vreg| self.m.vregs[vreg].ty == Type::Ref && self.lives_on(vreg));
        Ok(())
    }

    fn find_approximate_references(&mut self) -> Step {
        let (t, vregs) = (&mut *self.t, &self.m.vregs);
        let is_wanted = |&vreg: &VReg| {
            vregs[vreg].ty == Type::Ref
                && t.lives[vreg].is_approximate()
                && !t.lives[vreg].is_constant
        };
        t.sites.waiting.extend(vregs.ids().filter(is_wanted))?;
        t.sites.waiting.order_by_key(|&vreg| core::cmp::Reverse((vregs[vreg].block, vreg)));
        if t.sites.waiting.is_empty() { Ok(()) } else { t.sites.dominators.compute(self.body) }
    }

    /// Lists the values that are live as the current block begins, with every reference among them.
    fn list_live_in(&mut self, values: &mut Vec<VReg>) -> Step {
        let (block, live) = (self.block, self.t.live_in[self.block]);
        let mut pushed = Ok(());
        values.clear();
        live.beyond(&LiveSet::EMPTY, |bit| {
            pushed = pushed.and(values.push(self.owner(bit, block)))
        });
        pushed?;
        let (lives, sites) = (&self.t.lives, &mut self.t.sites);
        let home = |vreg: VReg| self.m.vregs[vreg].block;
        while let Some(&vreg) = sites.waiting.last()
            && home(vreg) < block
        {
            sites.waiting.pop();
            sites.in_range.push(vreg)?;
        }
        self.work.add(sites.in_range.len());
        sites.in_range.retain(|&mut vreg| block.index() < lives[vreg].blocks.end as usize);
        // Elsewhere in its range, such a value may never have been defined.
        let is_defined = |&vreg: &VReg| sites.dominators.dominates(home(vreg), block);
        values.extend(sites.in_range.iter().copied().filter(is_defined))?;
        values.extend_from_slice(self.m.params(block))
    }

    /// Looks up each site's values in its registers, and notes what it reads.
    pub fn read_at_sites(&mut self) -> Step {
        for site in 0..self.t.out.sites.len() {
            let ((at, found), snapshot) = (self.t.out.sites[site], self.t.sites.snapshots[site]);
            let is_exit = self.m.insts[at as usize].kind.is_exit();
            let (mut read, mut symbol_bytes) = (RegSet::EMPTY, 0);
            self.load_held(snapshot.held);
            for index in found.range() {
                let vreg = self.t.out.found[index].vreg;
                let Some(data) = self.m.vregs.lookup(vreg) else { continue };
                if let Some(constant) = self.m.constants.lookup(data.constant) {
                    symbol_bytes += if matches!(constant, Constant::Symbol(_)) { 8 } else { 0 };
                    continue;
                }
                let reg = self.t.lives[vreg].reg;
                read |= reg;
                if reg == Reg::NONE {
                    self.need_slot(vreg)?;
                }
                let in_slot = reg == Reg::NONE || !is_exit && !self.dirty.has(reg);
                self.t.out.found[index] = Found { vreg, reg, in_slot };
            }
            self.clear_registers();
            self.t.blocks[snapshot.block].needed |= snapshot.untouched & read;
            self.m.outgoing_bytes = self.m.outgoing_bytes.max(symbol_bytes);
        }
        Ok(())
    }

    /// Settles which references in registers are in their slots too. So far, the clean ones say so.
    pub fn list_second_copies(&mut self) {
        let t = &mut *self.t;
        for &(at, span) in &t.out.sites {
            if self.m.insts[at as usize].kind.is_exit() {
                continue;
            }
            for found in &mut t.out.found[span.range()] {
                let life = &t.lives[found.vreg];
                found.in_slot = life.needs_slot && (found.in_slot || life.stored_at_def);
            }
        }
    }
}

fn unplaced(vreg: VReg) -> Found {
    Found { vreg, reg: Reg::NONE, in_slot: false }
}
