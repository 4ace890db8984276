//! Joining the blocks' registers with moves, and deciding where each value is stored.

use inlay_base::{Id, Result, Sort, Span};
use inlay_ir::{Block, Edge};

use super::state::{Pass, Planned, Step};
use super::{Edit, Loc};
use crate::machine::VReg;
use crate::reg::{Reg, RegSet};

impl Pass<'_> {
    pub fn join_blocks(&mut self) -> Result<()> {
        self.t.edges.reset(self.body.edges.len(), Default::default())?;
        for block in self.body.blocks.ids() {
            let mut loaded = false;
            for edge in self.body.edges_out(block) {
                if self.is_join(self.body.edges[edge].to) {
                    if !core::mem::replace(&mut loaded, true) {
                        self.load_held(self.t.blocks[block].exit);
                    }
                    self.plan_edge(edge)?;
                }
            }
            self.clear_registers();
        }
        self.choose_stores();
        self.find_needed_registers()?;
        self.note_reloads()?;
        self.t.out.moves.clear();
        self.t.out.edge_moves.reset(self.body.edges.len(), Span::default())?;
        for edge in self.body.edges.ids() {
            if !self.t.edges[edge].plans.is_empty() {
                self.write_edge(edge)?;
            }
        }
        Ok(())
    }

    /// Lists the moves that `edge` might need. The model holds the registers of its source.
    fn plan_edge(&mut self, edge: Edge) -> Step {
        let (to, start) = (self.body.edges[edge].to, self.t.edge_plans.len());
        // The registers whose values stay in one that counts as dirty, and so need no store.
        let mut carried = RegSet::EMPTY;
        for index in self.t.blocks[to].entry.range() {
            let held = self.t.held[index];
            if self.m.vregs.lookup(held.vreg).is_some_and(|data| data.block != to) {
                self.plan_move(edge, held.vreg, Loc::Reg(held.reg))?;
                carried |= if held.dirty { self.t.lives[held.vreg].reg } else { Reg::NONE };
            }
        }
        let mut stored = RegSet::EMPTY;
        for reg in (self.dirty - carried).iter() {
            if self.is_live_in(to, self.holds[reg.index()]) {
                stored |= reg;
            }
        }
        for (param, arg) in self.m.blocks[to].params.range().zip(self.m.edge_args[edge].range()) {
            let (param, arg) = (self.m.lists[param], self.m.lists[arg]);
            let life = &self.t.lives[param];
            let (reg, group) = (life.def_reg, life.group);
            if life.last_use == 0 {
                continue;
            } else if reg != Reg::NONE {
                self.plan_move(edge, arg, Loc::Reg(reg))?;
                continue;
            }
            self.need_slot(param)?;
            if self.t.lives[arg].group == group {
                self.need_slot(arg)?;
                stored |= self.dirty & self.t.lives[arg].reg;
            } else {
                self.plan_move(edge, arg, Loc::Spill(group))?;
            }
        }
        for reg in stored.iter() {
            let store = self.eviction(self.holds[reg.index()], reg, 0, self.flow.edges[edge])?;
            self.t.edge_plans.push(store)?;
        }
        self.t.edges[edge].plans = Span::new(start, self.t.edge_plans.len());
        Ok(())
    }

    #[inline(always)]
    fn plan_move(&mut self, edge: Edge, vreg: VReg, to: Loc) -> Step {
        match self.location(vreg) {
            Loc::Reg(reg) if to == Loc::Reg(reg) => self.t.edges[edge].same |= reg,
            from => {
                let edit = Edit { before: 0, mv: self.mv(vreg, to, from) };
                self.t.edge_plans.push(Planned { edit, vreg, evicts: false })?;
            }
        }
        Ok(())
    }

    /// Stores each evicted value at its definition if that runs no more often than its evictions.
    fn choose_stores(&mut self) {
        let t = &mut *self.t;
        for &vreg in &t.evicted {
            let (life, block) = (&mut t.lives[vreg], self.m.vregs[vreg].block);
            // An approximate value may be evicted where it is not even defined.
            life.stored_at_def =
                life.is_approximate() || self.flow.blocks[block].freq <= life.evict_cost;
            if life.stored_at_def && life.is_param {
                t.blocks[block].needed |= life.def_reg;
            }
        }
        for &(block, reg, vreg) in &t.entry_evictions {
            if !t.lives[vreg].stored_at_def {
                t.blocks[block].needed |= reg;
            }
        }
    }

    /// Finds the registers whose content on entry to a block is ever read.
    fn find_needed_registers(&mut self) -> Result<()> {
        let (mut worklist, mut work) = (core::mem::take(&mut self.t.worklist), self.work);
        let solved = super::liveness::solve(&mut worklist, &mut work, self.body, |block| {
            let at_end = self
                .body
                .edges_out(block)
                .fold(RegSet::EMPTY, |set, edge| set | self.read_by(edge));
            let state = &mut self.t.blocks[block];
            let needed = state.needed | at_end & state.untouched;
            core::mem::replace(&mut state.needed, needed) != needed
        });
        self.t.worklist = worklist;
        solved
    }

    /// The registers that must be right when control takes `edge`.
    #[inline]
    fn read_by(&self, edge: Edge) -> RegSet {
        let (to, state) = (self.body.edges[edge].to, &self.t.edges[edge]);
        if !self.is_join(to) {
            return self.t.blocks[to].needed;
        }
        let plans =
            self.t.edge_plans[state.plans.range()].iter().filter(|plan| self.is_wanted(plan, to));
        plans.fold(self.t.blocks[to].needed & state.same, |set, plan| match plan.edit.mv.from {
            Loc::Reg(reg) => set | reg,
            _ => set,
        })
    }

    #[inline]
    fn is_wanted(&self, plan: &Planned, to: Block) -> bool {
        match plan.edit.mv.to {
            Loc::Reg(reg) => self.t.blocks[to].needed.has(reg),
            _ => !plan.evicts || !self.t.lives[plan.vreg].stored_at_def,
        }
    }

    /// Notes which slots the edges read. Only then is it known which stores matter.
    fn note_reloads(&mut self) -> Step {
        for edge in self.body.edges.ids() {
            for index in self.t.edges[edge].plans.range() {
                let plan = self.t.edge_plans[index];
                if matches!(plan.edit.mv.from, Loc::Spill(_))
                    && self.is_wanted(&plan, self.body.edges[edge].to)
                {
                    self.need_slot(plan.vreg)?;
                }
            }
        }
        Ok(())
    }

    fn write_edge(&mut self, edge: Edge) -> Step {
        let (to, state) = (self.body.edges[edge].to, self.t.edges[edge]);
        let start = self.t.out.moves.len();
        let mut busy = self.t.blocks[to].needed;
        for index in state.plans.range() {
            let plan = self.t.edge_plans[index];
            if !self.is_wanted(&plan, to) {
                continue;
            }
            if !plan.evicts {
                if let Loc::Reg(reg) = plan.edit.mv.from {
                    busy |= reg;
                }
                self.t.sequencer.add(plan.edit.mv)?;
            } else if self.t.lives[plan.vreg].needs_slot {
                // No other move on the edge reads this slot, so the store can go first.
                self.t.out.moves.push(plan.edit.mv)?;
            }
        }
        let (free, t) = (self.paid_for() - busy, &mut *self.t);
        t.sequencer.finish(free, |mv| t.out.moves.push(mv))?;
        t.out.edge_moves[edge] = Span::new(start, t.out.moves.len());
        Ok(())
    }

    /// Merges the planned moves that still matter with the stores at definitions.
    pub fn place_edits(&mut self) -> Step {
        let t = &mut *self.t;
        t.keys.clear();
        let stored = t.spilled.iter().filter(|&&vreg| t.lives[vreg].stored_at_def);
        t.keys.extend(
            stored.map(|&vreg| u64::from(t.lives[vreg].after_def) << 32 | vreg.index() as u64),
        )?;
        t.keys.order();
        t.out.edits.clear();
        t.out.block_edits.clear();

        let mut stores = t
            .keys
            .iter()
            .map(|&key| {
                let vreg = VReg::new(key as u32 as usize);
                let life = &t.lives[vreg];
                let mv = super::Move {
                    ty: self.m.vregs[vreg].ty,
                    to: Loc::Spill(life.group),
                    from: Loc::Reg(life.def_reg),
                };
                Edit { before: life.after_def, mv }
            })
            .peekable();
        let matters = |plan: &&Planned| match t.lives.lookup(plan.vreg) {
            Some(life) => !plan.evicts || life.needs_slot && !life.stored_at_def,
            None => false,
        };
        for plan in t.planned.iter().filter(matters) {
            while let Some(store) = stores.next_if(|store| store.before <= plan.edit.before) {
                t.out.edits.push(store)?;
            }
            t.out.edits.push(plan.edit)?;
        }
        t.out.edits.extend(stores)?;

        let mut end = 0;
        for block in self.m.blocks.iter() {
            let start = end;
            end += t.out.edits[start..]
                .iter()
                .take_while(|edit| edit.before < block.insts.end)
                .count();
            t.out.block_edits.push(Span::new(start, end))?;
        }
        Ok(())
    }
}
