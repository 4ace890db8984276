//! Uses, liveness and hints.
//!
//! Sets of live values would cost blocks times values. Instead, each value that crosses blocks gets a
//! range of blocks that surely covers its life, and values whose ranges are apart share one bit of a
//! small fixed set. Data flow on those bits is exact and cheap. A value that finds no bit counts as
//! live throughout its range, which is safe, and only happens when most values are spilled anyway.

use core::cell::Cell;

use inlay_base::{Id, IdVec, Limit, Result, Sort, Span, Work, Worklist};
use inlay_ir::{Block, Body, CallConv, State, Type};

use super::state::{NO_USE, Pass, Pos, Step, Tables, UseData, pos_of};
use crate::abi::Passed;
use crate::flow::Freq;
use crate::machine::{ConstantId, Kind, Rules, Transfer, VReg};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LiveSet([u64; 4]);

impl LiveSet {
    /// The bit of the values that have none of their own. Every set has it.
    pub const ALWAYS: u8 = u8::MAX;
    pub const EMPTY: Self = Self([0, 0, 0, 1 << 63]);

    #[inline(always)]
    pub fn has(&self, bit: u8) -> bool {
        self.0[usize::from(bit / 64)] >> (bit % 64) & 1 != 0
    }

    #[inline(always)]
    fn add(&mut self, bit: u8) {
        self.0[usize::from(bit / 64)] |= 1 << (bit % 64);
    }

    #[inline(always)]
    fn union(&self, other: &Self) -> Self {
        Self(core::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[inline(always)]
    fn without(&self, other: &Self) -> Self {
        Self(core::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    /// Visits the bits that `other` lacks.
    #[inline(always)]
    pub fn beyond(&self, other: &Self, mut visit: impl FnMut(usize)) {
        for (word, mut bits) in self.without(other).0.into_iter().enumerate() {
            while bits != 0 {
                visit(64 * word + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }
}

/// One bit of the live sets. Its owners are linked through `Life::next_owner`.
#[derive(Clone, Copy, Default)]
pub struct Bit {
    /// The first block of its first owner.
    free_before: u32,
    first_owner: VReg,
}

/// Calls `update` on each block until it says that none has changed.
#[inline]
pub fn solve(
    worklist: &mut Worklist,
    work: &mut Work,
    body: &Body,
    mut update: impl FnMut(Block) -> bool,
) -> Result<()> {
    let succs = |block| body.blocks[Block::new(block)].succs.len();
    // Until the first sweep ends, at the entry, only a backward edge leads to a block that has run.
    let has_swept = Cell::new(false);
    let preds = |block| {
        let (edges, from) =
            (body.edges_in(Block::new(block)), |&edge| body.edges[edge].from.index());
        let matter = has_swept.get() || edges.last().is_some_and(|last| from(last) >= block);
        if matter { edges } else { &[] }.iter().map(from)
    };
    worklist.solve(body.blocks.len(), work, succs, preds, |block, _| {
        has_swept.set(has_swept.get() | (block == 0));
        Ok(update(Block::new(block)))
    })
}

#[inline]
fn gather(body: &Body, live_in: &IdVec<Block, LiveSet>, block: Block) -> LiveSet {
    body.edges_out(block).fold(LiveSet::EMPTY, |set, edge| set.union(&live_in[body.edges[edge].to]))
}

/// What only the analysis needs to know of a value.
#[derive(Clone, Copy, Default)]
pub struct Draft {
    /// How many calls of a block follow its last use there, and in the end its definition.
    calls_after: u32,
    /// How often it takes the first step towards its partner.
    partner_freq: Freq,
}

impl Pass<'_> {
    pub fn analyse(&mut self) -> Result<()> {
        let count = self.body.blocks.len();
        // Until the data flow runs, this holds what each block uses.
        self.t.live_in.reset(count, LiveSet::EMPTY)?;
        self.t.defined.reset(count, LiveSet::EMPTY)?;
        self.t.drafts.reset(self.m.vregs.len(), Draft::default())?;
        self.t.bits.clear();
        for (vreg, life) in self.m.vregs.ids().zip(self.t.lives.iter_mut()) {
            life.group = vreg;
            life.is_constant = self.m.vregs[vreg].constant != ConstantId::NONE;
            self.t.sites.has_references |= self.m.vregs[vreg].ty == Type::Ref;
        }
        for block in self.body.blocks.ids() {
            let params = self.m.params(block);
            params.iter().for_each(|&param| self.t.lives[param].is_param = true);
            self.t.blocks[block].is_join =
                (self.body.blocks[block].preds.len() > 1) | !params.is_empty();
        }
        // The loops that are still open, going backwards: those whose ranges end last come first.
        self.t.keys.clear();
        let heads = self.body.blocks.ids().filter(|&block| self.flow.blocks[block].head == block);
        let key = |head: Block| {
            (self.flow.blocks[head].loop_end.index() as u64) << 32
                | u64::from(!(head.index() as u32))
        };
        self.t.keys.extend(heads.map(key))?;
        self.t.keys.order();
        for block in self.body.blocks.ids().rev() {
            while let Some(&key) = self.t.keys.last()
                && key >> 32 == block.index() as u64
            {
                self.t.keys.pop();
                self.t.open_loops.push(Block::new(!(key as u32) as usize))?;
            }
            self.list_uses(block)?;
            if self.t.open_loops.last() == Some(&block) {
                self.t.open_loops.pop();
            }
        }
        // The walk counts these again, as it records each exit.
        self.limits.check(Limit::Operands, core::mem::take(&mut self.t.sites.values))?;
        self.solve_liveness()?;
        Ok(self.count_calls_crossed()?)
    }

    fn list_uses(&mut self, block: Block) -> Step {
        (self.block, self.freq) = (block, self.flow.blocks[block].freq);
        (self.block_end, self.calls_after) = (self.end_of(block), 0);
        for edge in self.body.edges_out(block) {
            let (to, freq) = (self.body.edges[edge].to, self.flow.edges[edge].max(1));
            for (param, arg) in self.m.blocks[to].params.range().zip(self.m.edge_args[edge].range())
            {
                let (param, arg) = (self.m.lists[param], self.m.lists[arg]);
                self.t.arguments.push((self.t.uses.next_id(), param))?;
                self.add_use(arg, self.block_end)?;
                self.pair(arg, param, to, freq);
            }
        }
        let (has_calls, has_states) =
            (self.m.blocks[block].calls > 0, !self.body.states.is_empty());
        for at in self.m.blocks[block].insts.range().rev() {
            let (inst, pos) = (self.m.insts[at], pos_of(at as u32));
            if let Some(transfer) = inst.kind.transfer() {
                self.list_transfer(transfer, pos, matches!(inst.kind, Kind::Call(_)))?;
                continue;
            }
            if has_calls {
                self.note_def(inst.dst);
            }
            if has_states && inst.kind.is_exit() {
                // The state is read once the instruction's own sources have been.
                self.list_state(inst.state(self.body), pos + 1)?;
            }
            for (place, &vreg) in inst.src.iter().enumerate().filter(|(_, vreg)| vreg.is_value()) {
                let is_last = self.t.lives[vreg].next == NO_USE;
                self.add_use(vreg, pos)?;
                if is_last
                    && place == 0
                    && inst.rules.contains(Rules::REUSE)
                    && self.t.lives[vreg].weak == NO_USE
                {
                    self.inherit(vreg, inst.dst);
                }
            }
            if let Some(index) = inst.rules.fixed_index()
                && let Some((place, reg)) = self.registers.fixed[index].input
            {
                self.t.lives[inst.src[place]].hint = reg;
            }
        }
        if has_calls {
            self.m.blocks[block]
                .params
                .range()
                .for_each(|index| self.note_def(self.m.lists[index]));
        }
        Ok(())
    }

    fn list_transfer(&mut self, transfer: Transfer, pos: Pos, returns: bool) -> Step {
        let data = self.m.transfers[transfer];
        data.defs.range().for_each(|index| self.note_def(self.m.passed[index].0));
        let is_runtime = data.conv == CallConv::Runtime;
        if returns && !is_runtime {
            self.calls_after += 1;
            self.call_safe &= self.registers.convention(data.conv).callee_saved;
        }
        let gives_hints = !is_runtime || !self.flow.blocks[self.block].cold;
        for index in data.uses.range() {
            let (vreg, place) = self.m.passed[index];
            self.add_use(vreg, pos)?;
            if let (Passed::Reg(reg), true) = (place, gives_hints) {
                self.t.lives[vreg].hint = reg;
            }
        }
        Ok(())
    }

    /// Lists the weak uses of an exit, apart from those that a later one in the block repeats.
    #[inline(never)]
    fn list_state(&mut self, state: State, pos: Pos) -> Step {
        for state in self.body.state_chain(state) {
            let listed_in = core::mem::replace(&mut self.t.listed_states[state], self.block);
            if listed_in == self.block || !self.has_room_for_sites() {
                break;
            }
            self.t.sites.values += 1 + self.body.states[state].values.len();
            for index in self.body.states[state].values.range() {
                let vreg = self.m.state_lists[index];
                let Some(life) = self.t.lives.get_mut(vreg.index()) else { continue };
                if !life.is_constant && self.t.uses[life.weak].pos > self.block_end {
                    let next = core::mem::replace(&mut life.weak, self.t.uses.next_id());
                    life.last_use = life.last_use.max(pos);
                    self.t.uses.push(UseData { pos, next, freq: 0 })?;
                    if self.m.vregs[vreg].block < self.block {
                        self.make_live_in(vreg)?;
                    }
                }
            }
        }
        Ok(())
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn add_use(&mut self, vreg: VReg, pos: Pos) -> Step {
        let life = &mut self.t.lives[vreg];
        let next = core::mem::replace(&mut life.next, self.t.uses.next_id());
        life.last_use = life.last_use.max(pos);
        let is_last_here = self.t.uses[next].pos > self.block_end;
        self.t.uses.push(UseData { pos, next, freq: self.freq })?;
        if !is_last_here {
            return Ok(());
        }
        self.t.drafts[vreg].calls_after = self.calls_after;
        if self.m.vregs[vreg].block < self.block {
            life.charge(self.freq, self.m.blocks[self.block].calls - self.calls_after);
            self.make_live_in(vreg)?;
        }
        Ok(())
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn make_live_in(&mut self, vreg: VReg) -> Step {
        if self.t.lives[vreg].blocks.is_empty() {
            self.give_range(vreg, self.m.vregs[vreg].block)?;
        }
        self.t.live_in[self.block].add(self.t.lives[vreg].bit);
        Ok(())
    }

    /// Gives a range and a bit to a value whose last use is in the current block.
    fn give_range(&mut self, vreg: VReg, def: Block) -> Step {
        // It stays live around every loop that holds the use but not the definition.
        let outside = self.t.open_loops.partition_point(|&head| head <= def);
        let last = self
            .t
            .open_loops
            .get(outside)
            .map_or(self.block, |&head| self.flow.blocks[head].loop_end);
        let blocks = Span::new(def.index(), last.index() + 1);

        let bits = &mut self.t.bits;
        let bit = bits.iter().position(|bit| bit.free_before >= blocks.end).unwrap_or(bits.len());
        if bit < LiveSet::ALWAYS.into() {
            bits.resize(bits.len().max(bit + 1), Bit::default())?;
            self.t.lives[vreg].next_owner = bits[bit].first_owner;
            bits[bit] = Bit { free_before: blocks.start, first_owner: vreg };
            self.t.defined[def].add(bit as u8);
        }
        let life = &mut self.t.lives[vreg];
        (life.blocks, life.bit) = (blocks, bit as u8);
        Ok(())
    }

    /// Makes `arg` aim for where `param`, of the block `to`, ends up.
    fn pair(&mut self, arg: VReg, param: VReg, to: Block, freq: Freq) {
        let goal = self.t.lives[param];
        let partner = if to > self.block { goal.partner.some().unwrap_or(param) } else { param };
        let life = &mut self.t.lives[arg];
        let is_sibling = life.is_param && self.m.vregs[arg].block == self.m.vregs[partner].block;
        if !life.is_constant && !is_sibling && freq > self.t.drafts[arg].partner_freq {
            (life.partner, self.t.drafts[arg].partner_freq) = (partner, freq);
            life.hint = life.hint.some().unwrap_or(goal.hint);
        }
    }

    /// Makes `vreg`, which dies where `result` is born, aim for the same register.
    #[inline]
    fn inherit(&mut self, vreg: VReg, result: VReg) {
        let Some(&goal) = self.t.lives.lookup(result) else { return };
        let same_type = self.m.vregs[vreg].ty == self.m.vregs[result].ty;
        let life = &mut self.t.lives[vreg];
        if life.is_constant || life.is_param {
            return;
        }
        life.hint = goal.hint;
        if same_type {
            life.partner = goal.partner;
            self.t.drafts[vreg].partner_freq = self.t.drafts[result].partner_freq;
        }
    }

    /// Charges a value for the calls between its definition and its last use in the block.
    #[inline]
    fn note_def(&mut self, vreg: VReg) {
        let Some(life) = self.t.lives.get_mut(vreg.index()) else { return };
        if self.t.uses[life.next].pos <= self.block_end {
            life.charge(self.freq, self.calls_after - self.t.drafts[vreg].calls_after);
        }
        self.t.drafts[vreg].calls_after = self.calls_after;
    }

    fn solve_liveness(&mut self) -> Result<()> {
        let (body, Tables { worklist, live_in, defined, .. }) = (self.body, &mut *self.t);
        solve(worklist, &mut self.work, body, |block| {
            let set = live_in[block].union(&gather(body, live_in, block).without(&defined[block]));
            core::mem::replace(&mut live_in[block], set) != set
        })
    }

    /// What is live at the end of `block`.
    #[inline]
    pub fn live_after(&self, block: Block) -> LiveSet {
        gather(self.body, &self.t.live_in, block)
    }

    /// Charges each call to the values that outlive its block.
    fn count_calls_crossed(&mut self) -> Step {
        self.rewind_owners()?;
        let mut total = 0;
        for block in self.body.blocks.ids() {
            let (calls, freq) = (self.m.blocks[block].calls, self.flow.blocks[block].freq);
            self.t.blocks[block].calls_before = total;
            total += u64::from(calls) * u64::from(freq);
            if calls > 0 {
                let live = self.live_after(block);
                live.beyond(&LiveSet::EMPTY, |bit| {
                    let vreg = self.owner(bit, block);
                    let life = &mut self.t.lives[vreg];
                    // A value that only frame states use is as well off in its slot.
                    life.charge(
                        if life.next == NO_USE { 0 } else { freq },
                        if self.m.vregs[vreg].block == block {
                            self.t.drafts[vreg].calls_after
                        } else {
                            calls
                        },
                    );
                });
            }
        }
        self.rewind_owners()
    }

    fn rewind_owners(&mut self) -> Step {
        self.t.owners.clear();
        self.t.owners.extend(self.t.bits.iter().map(|bit| bit.first_owner))
    }

    /// The value that a live bit stands for in `block`. Blocks must be asked about in order.
    #[inline]
    pub fn owner(&mut self, bit: usize, block: Block) -> VReg {
        let owner = &mut self.t.owners[bit];
        while self.t.lives[*owner].blocks.end as usize <= block.index() {
            *owner = self.t.lives[*owner].next_owner;
        }
        *owner
    }
}
