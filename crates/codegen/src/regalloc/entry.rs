//! What the registers hold when a block begins.
//!
//! A block with one predecessor carries on from it. Where paths merge, the most frequent one sets the
//! registers, and a value stays only if the others would seldom have to reload it.

use inlay_base::{Id, Span};
use inlay_ir::{Block, Edge};

use super::state::{Pass, Step};
use crate::flow::Freq;
use crate::machine::VReg;
use crate::reg::{Reg, RegSet};

impl Pass<'_> {
    pub fn enter_block(&mut self, block: Block) -> Step {
        let after = self.live_after(block);
        let before = core::mem::replace(&mut self.live_out, after);
        let Some(&first) = self.body.edges_in(block).first() else { return Ok(()) };
        // A value that was dead at the end of the last block may be live again.
        let live = self.t.live_in[block];
        live.beyond(&before, |bit| {
            let vreg = self.owner(bit, block);
            let group = self.t.lives[vreg].group;
            self.t.lives[group].holder = vreg;
        });

        let is_head = self.flow.blocks[block].head == block;
        self.focus_on_loop(if is_head {
            self.flow.blocks[block].outer
        } else {
            self.flow.blocks[block].head
        });
        if !self.is_join(block) {
            self.resume(self.body.edges[first].from);
            for reg in self.occupied.iter() {
                if !self.is_live_in(block, self.holds[reg.index()]) {
                    self.release(reg);
                }
            }
            return Ok(());
        }

        self.merge(block)?;
        if is_head {
            self.arrange_loop(block)?;
        }
        let start = self.m.blocks[block].insts.start;
        for index in self.m.blocks[block].params.range() {
            let life = &mut self.t.lives[self.m.lists[index]];
            (life.def_reg, life.after_def) = (life.reg, start);
            self.dirty |= life.reg;
        }
        self.t.blocks[block].entry = self.record_registers()?;
        if is_head { self.open_loop(block) } else { Ok(()) }
    }

    #[inline]
    pub fn clear_registers(&mut self) {
        self.occupied.iter().for_each(|reg| self.t.lives[self.holds[reg.index()]].reg = Reg::NONE);
        (self.occupied, self.dirty) = (RegSet::EMPTY, RegSet::EMPTY);
    }

    /// Makes the registers what `block` left.
    #[inline]
    fn resume(&mut self, block: Block) {
        if block.index() + 1 != self.block.index() {
            self.clear_registers();
            self.load_held(self.t.blocks[block].exit);
        }
    }

    #[inline]
    pub fn load_held(&mut self, held: Span) {
        for index in held.range() {
            let held = self.t.held[index];
            if held.vreg != VReg::NONE {
                self.occupy(held.vreg, held.reg);
                if held.dirty {
                    self.dirty |= held.reg;
                }
            }
        }
    }

    fn merge(&mut self, block: Block) -> Step {
        let (body, flow) = (self.body, self.flow);
        let forward =
            body.edges_in(block).iter().copied().filter(|&edge| body.edges[edge].from < block);
        let main = forward.clone().max_by_key(|&edge| flow.edges[edge]).unwrap_or_default();
        self.resume(body.edges[main].from);

        // For each register's value, and each parameter, how often it arrives in a register.
        let mut arrives = [0 as Freq; Reg::COUNT];
        let mut total: Freq = 0;
        self.t.votes.clear();
        self.t.votes.extend(self.m.args(main).iter().map(|&arg| (0, self.t.lives[arg].reg)))?;
        // Beside a warm path, a cold one has no say: it reloads whatever it lacks.
        let least = Freq::from(flow.edges[main] == 0);
        for edge in forward {
            let (freq, stamp) = (flow.edges[edge].max(least), self.new_stamp());
            total = total.saturating_add(freq);
            for held in &self.t.held[self.t.blocks[body.edges[edge].from].exit.range()] {
                let Some(life) = self.t.lives.get_mut(held.vreg.index()) else { continue };
                life.stamp = stamp;
                if let Some(reg) = life.reg.some() {
                    arrives[reg.index()] = arrives[reg.index()].saturating_add(freq);
                    self.dirty |= if held.dirty { reg } else { Reg::NONE };
                }
            }
            for (vote, &arg) in self.t.votes.iter_mut().zip(self.m.args(edge)) {
                let life = &self.t.lives[arg];
                if life.stamp == stamp || life.is_constant {
                    vote.0 = vote.0.saturating_add(freq);
                }
            }
        }
        for reg in self.occupied.iter() {
            let (vreg, missing) = (self.holds[reg.index()], total - arrives[reg.index()]);
            if !self.is_live_in(block, vreg)
                || missing > 0 && !self.is_worth_reloading(vreg, missing, total)
            {
                self.release(reg);
            }
        }
        self.place_params(block, main, total)
    }

    /// Whether the paths that lack `vreg` should reload it before they merge.
    fn is_worth_reloading(&mut self, vreg: VReg, missing: Freq, total: Freq) -> bool {
        if self.is_resident(self.t.lives[vreg].group) {
            return missing <= total / 2;
        }
        let next = self.next_use(vreg);
        let need =
            if next.pos <= self.loop_end { next.freq.max(self.t.uses[next.next].freq) } else { 0 };
        missing <= total.min(need) / 2
    }

    fn place_params(&mut self, block: Block, main: Edge, total: Freq) -> Step {
        let (params, args) = (self.m.blocks[block].params, self.m.edge_args[main]);
        for (place, index) in params.range().enumerate() {
            let (param, arg) = (self.m.lists[index], self.m.lists[args.start as usize + place]);
            let group_of = |vreg: VReg| {
                self.t
                    .lives
                    .lookup(vreg)
                    .filter(|life| !life.is_constant)
                    .map_or(VReg::NONE, |life| life.group)
            };
            let partner = self.t.lives[param].partner;
            let (inherited, goal) = (group_of(arg), group_of(partner));
            let goal_is_settled =
                self.m.vregs.lookup(partner).is_some_and(|data| data.block < block);
            let settled = if goal_is_settled { goal } else { VReg::NONE };
            self.join_first_free(param, [settled, inherited, goal, param])?;

            // First, those that can stay where they already are.
            let group = self.t.lives[param].group;
            let home = if self.is_resident(group) { self.t.lives[group].home } else { Reg::NONE };
            let (votes, arrives_in) = self.t.votes[place];
            let free = self.available - self.occupied;
            if self.wants_register(param, votes, total)
                && let Some(reg) = (free & home).first().or((free & arrives_in).first())
            {
                self.assign(param, reg);
            }
        }
        for (place, index) in params.range().enumerate() {
            let param = self.m.lists[index];
            if self.t.lives[param].reg != Reg::NONE
                || !self.wants_register(param, self.t.votes[place].0, total)
            {
                continue;
            }
            let class = self.class(param);
            if (class - self.occupied).is_empty() {
                // The edges will store whatever leaves.
                let own = self.distance(param);
                match self.victim(class) {
                    Some((reg, distance)) if distance > own => self.release(reg),
                    _ => continue,
                };
            }
            self.assign(param, self.choose(param, class - self.occupied, RegSet::EMPTY));
        }
        Ok(())
    }

    fn wants_register(&mut self, param: VReg, votes: Freq, total: Freq) -> bool {
        self.t.lives[param].last_use != 0
            && (votes >= total.div_ceil(2) || self.next_use(param).pos < self.block_end)
    }
}
