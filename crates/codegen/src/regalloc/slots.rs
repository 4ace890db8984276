//! Giving spill slots to groups. Two share a slot if their ranges of positions are apart.

use inlay_base::{Id, Sort, Span};
use inlay_ir::Block;

use super::state::{Pass, Step, pos_of};
use crate::machine::VReg;
use crate::reg::Reg;

impl Pass<'_> {
    pub fn assign_slots(&mut self) -> Step {
        // The spare slot, if it is used, is the first.
        self.t.out.slots = u32::from(self.t.sequencer.parked);
        if self.t.spilled.is_empty() && !self.t.sequencer.parked {
            return Ok(());
        }
        self.t.out.slot_of.reset(self.t.lives.len(), 0)?;
        self.t.out.group_of.reset(self.m.vregs.len(), VReg::NONE)?;
        self.t.ranges.reset(self.t.lives.len(), Span::default())?;
        self.t.vregs.clear();
        for index in 0..self.t.spilled.len() {
            let vreg = self.t.spilled[index];
            let (own, group) = (self.range_of(vreg), self.t.lives[vreg].group);
            self.t.out.group_of[vreg] = group;
            let range = &mut self.t.ranges[group];
            if range.end == 0 {
                *range = own;
                self.t.vregs.push(group)?;
            } else {
                *range = Span { start: range.start.min(own.start), end: range.end.max(own.end) };
            }
        }

        let t = &mut *self.t;
        let key = |pos: u32, group: VReg| u64::from(pos) << 32 | group.index() as u64;
        let group_of = |key: u64| VReg::new(key as u32 as usize);
        t.keys.clear();
        t.keys.extend(t.vregs.iter().map(|&group| key(t.ranges[group].start, group)))?;
        t.keys.order();
        t.more_keys.clear();
        t.more_keys.extend(t.vregs.iter().map(|&group| key(t.ranges[group].end, group)))?;
        t.more_keys.order();
        // Each group that has ended hands its slot on, once.
        let mut ended = t.more_keys.iter().peekable();
        for &start in &t.keys {
            t.out.slot_of[group_of(start)] = match ended.next_if(|&&end| end >> 32 < start >> 32) {
                Some(&end) => t.out.slot_of[group_of(end)],
                None => {
                    t.out.slots += 1;
                    t.out.slots - 1
                }
            };
        }
        Ok(())
    }

    /// The first and last positions at which the slot of `vreg` matters.
    fn range_of(&self, vreg: VReg) -> Span {
        let life = &self.t.lives[vreg];
        let mut range = Span { start: pos_of(life.after_def) - 2, end: life.last_use };
        if !life.blocks.is_empty() {
            range.end = self.end_of(Block::new(life.blocks.end as usize - 1));
        }
        if life.def_reg == Reg::NONE {
            // Every edge into its block may write the slot.
            for &edge in self.body.edges_in(self.m.vregs[vreg].block) {
                let pos = self.end_of(self.body.edges[edge].from);
                range = Span { start: range.start.min(pos), end: range.end.max(pos) };
            }
        }
        range
    }
}
