//! The allocator's tables, and the questions that every step asks of them.

use inlay_base::{Id, IdVec, Limits, OutOfMemory, Span, Vec, Work, Worklist, id};
use inlay_ir::{Block, Body, Edge, State};

use super::liveness::{Bit, Draft, LiveSet};
use super::moves::Sequencer;
use super::sites::Sites;
use super::{Allocation, Edit, Input, Loc, Move};
use crate::abi::Registers;
use crate::flow::{Flow, Freq};
use crate::machine::{Machine, VReg};
use crate::reg::{Reg, RegSet};

pub type Step<T = ()> = Result<T, OutOfMemory>;

/// A point in the function. Instructions are even, and a block's edges follow its terminator.
pub type Pos = u32;

#[inline(always)]
pub fn pos_of(inst: u32) -> Pos {
    2 * inst + 2
}

id! {
    pub struct Use = "use";
}

/// Ends every list of uses.
pub const NO_USE: Use = Use(0);

#[derive(Clone, Copy)]
pub struct UseData {
    pub pos: Pos,
    pub next: Use,
    /// How often it runs.
    pub freq: Freq,
}

/// What is known of a value. Each entry also serves as a group, and a few serve as nothing else.
#[derive(Clone, Copy)]
pub struct Life {
    /// The first use that the walk has not passed, or an earlier one.
    pub next: Use,
    /// The same for uses in frame states, which only keep it alive. Each block lists its last.
    pub weak: Use,
    /// The blocks at whose end it may be live. This is empty for a value that stays in its block.
    pub blocks: Span,
    /// Its place in the live sets.
    pub bit: u8,
    /// Where it is now.
    pub reg: Reg,
    /// Where a fixed use wants it.
    pub hint: Reg,
    /// Where its definition puts it; none for a parameter in memory.
    pub def_reg: Reg,
    pub is_constant: bool,
    pub is_param: bool,
    /// Whether anything reads its spill slot.
    pub needs_slot: bool,
    /// Whether it is stored at its definition, rather than at its evictions.
    pub stored_at_def: bool,
    /// The instruction before which a store of the definition would go.
    pub after_def: u32,
    pub last_use: Pos,
    /// How often it is live across a call.
    pub call_cost: Freq,
    /// The next value that has the same bit.
    pub next_owner: VReg,
    /// How often stores at its evictions would run.
    pub evict_cost: Freq,
    /// The parameter that it flows into in the end.
    pub partner: VReg,
    pub group: VReg,
    /// Marks it as visited, with a number from [`Pass::new_stamp`].
    pub stamp: u32,

    /// Of a group: the member that was live last.
    pub holder: VReg,
    /// Of a group: the best register for a member.
    pub home: Reg,
    /// Of a group: the loop whose head expects a member in `home`.
    pub resident_in: Block,
    /// Of a group: how far off that loop's need for it counts.
    pub reluctance: u16,
}

impl Life {
    pub const NEW: Self = Self {
        next: NO_USE,
        weak: NO_USE,
        blocks: Span { start: 0, end: 0 },
        bit: LiveSet::ALWAYS,
        reg: Reg::NONE,
        hint: Reg::NONE,
        def_reg: Reg::NONE,
        is_constant: false,
        is_param: false,
        needs_slot: false,
        stored_at_def: false,
        after_def: 0,
        last_use: 0,
        call_cost: 0,
        next_owner: VReg::NONE,
        evict_cost: 0,
        partner: VReg::NONE,
        group: VReg::NONE,
        stamp: 0,
        holder: VReg::NONE,
        home: Reg::NONE,
        resident_in: Block::NONE,
        reluctance: 0,
    };

    /// Notes that it is live across `calls` calls of this frequency.
    #[inline(always)]
    pub fn charge(&mut self, freq: Freq, calls: u32) {
        self.call_cost = self.call_cost.saturating_add(freq.saturating_mul(calls));
    }

    /// Whether it crosses blocks but found no place in the live sets.
    #[inline]
    pub fn is_approximate(&self) -> bool {
        self.bit == LiveSet::ALWAYS && !self.blocks.is_empty()
    }
}

/// One register's content at the start or end of a block.
#[derive(Clone, Copy)]
pub struct Held {
    /// None if the entry was withdrawn.
    pub vreg: VReg,
    pub reg: Reg,
    /// Whether the spill slot may lack the value.
    pub dirty: bool,
    /// At the head of a loop: see [`Life::reluctance`], or [`Held::IDLE`].
    pub reluctance: u16,
}

impl Held {
    /// The loop does not use the value.
    pub const IDLE: u16 = u16::MAX;
}

#[derive(Clone, Copy, Default)]
pub struct BlockState {
    /// In `held`. Only a block that [is a join](Pass::is_join) has one.
    pub entry: Span,
    pub exit: Span,
    pub is_join: bool,
    /// Its first entry in `planned`.
    pub first_edit: u32,
    /// How often the blocks before it call.
    pub calls_before: u64,
    /// The registers whose content on entry is read. Later, that includes by its successors.
    pub needed: RegSet,
    /// The registers that it leaves as they were.
    pub untouched: RegSet,
}

/// A move that may yet be dropped.
#[derive(Clone, Copy)]
pub struct Planned {
    pub edit: Edit,
    /// The value that it reads, or none if it was withdrawn. Moves for a call name no real value.
    pub vreg: VReg,
    /// Whether it is the store of an eviction.
    pub evicts: bool,
}

#[derive(Clone, Copy, Default)]
pub struct EdgeState {
    /// In `edge_plans`.
    pub plans: Span,
    /// The registers that need no move.
    pub same: RegSet,
}

#[derive(Default)]
pub struct Tables {
    pub out: Allocation,
    pub lives: IdVec<VReg, Life>,
    pub drafts: IdVec<VReg, Draft>,
    pub uses: IdVec<Use, UseData>,
    /// The uses on edges, in order, each with the parameter that it is the argument of.
    pub arguments: Vec<(Use, VReg)>,
    pub live_in: IdVec<Block, LiveSet>,
    /// What each block defines, of the values that have a bit.
    pub defined: IdVec<Block, LiveSet>,
    /// The value that each bit of the live sets stands for at present.
    pub owners: Vec<VReg>,
    pub bits: Vec<Bit>,
    pub blocks: IdVec<Block, BlockState>,
    pub edges: IdVec<Edge, EdgeState>,
    pub held: Vec<Held>,
    pub planned: Vec<Planned>,
    pub edge_plans: Vec<Planned>,
    /// The values that were evicted while dirty.
    pub evicted: Vec<VReg>,
    /// The evictions that read what a register held on entry to their block.
    pub entry_evictions: Vec<(Block, Reg, VReg)>,
    /// The values that need a slot.
    pub spilled: Vec<VReg>,
    pub open_loops: Vec<Block>,
    /// The block whose uses last listed each frame state.
    pub listed_states: IdVec<State, Block>,
    pub sites: Sites,
    pub worklist: Worklist,
    pub sequencer: Sequencer,
    // Scratch space for one step at a time.
    pub vregs: Vec<VReg>,
    pub votes: Vec<(Freq, Reg)>,
    pub keys: Vec<u64>,
    pub more_keys: Vec<u64>,
    pub candidates: Vec<super::loops::Candidate>,
    pub ranges: IdVec<VReg, Span>,
}

impl Tables {
    #[cold]
    #[inline(never)]
    pub fn keep_only_output(&mut self) {
        let out = core::mem::take(&mut self.out);
        crate::compiler::free(self);
        self.out = out;
    }
}

/// The allocation of one function.
pub struct Pass<'a> {
    pub body: &'a Body,
    pub flow: &'a Flow,
    pub registers: &'static Registers,
    pub available: RegSet,
    pub limits: &'a Limits,
    pub work: Work,
    pub m: &'a mut Machine,
    pub t: &'a mut Tables,
    /// The available registers that the prologue must save before they can be used.
    pub callee_saved: RegSet,
    /// Those that survive every call in the function.
    pub call_safe: RegSet,
    pub written: RegSet,

    pub block: Block,
    pub freq: Freq,
    pub now: Pos,
    /// What is live at the end of the current block.
    pub live_out: LiveSet,
    /// The position of the current block's edges.
    pub block_end: Pos,
    /// While uses are listed, how many calls of the block follow.
    pub calls_after: u32,
    /// The innermost loop around the current block, and the position of its end.
    pub head: Block,
    pub loop_end: Pos,
    /// The registers in which that loop's head expects values.
    pub reserved: RegSet,

    pub holds: [VReg; Reg::COUNT],
    pub occupied: RegSet,
    pub dirty: RegSet,
    /// See [`BlockState::untouched`] and [`BlockState::needed`].
    pub untouched: RegSet,
    pub needed: RegSet,
    stamp: u32,
}

impl<'a> Pass<'a> {
    pub fn new(input: Input<'a>, m: &'a mut Machine, t: &'a mut Tables) -> Step<Self> {
        let Input { body, flow, registers, available, limits } = input;
        t.lives.reset(m.vregs.len(), Life::NEW)?;
        t.blocks.reset(body.blocks.len(), BlockState::default())?;
        t.uses.clear();
        t.arguments.clear();
        t.uses.push(UseData { pos: Pos::MAX, next: NO_USE, freq: 0 })?;
        t.held.clear();
        t.planned.clear();
        t.edge_plans.clear();
        t.evicted.clear();
        t.entry_evictions.clear();
        t.spilled.clear();
        t.open_loops.clear();
        t.sequencer.clear();
        t.listed_states.reset(body.states.len(), Block::NONE)?;
        t.sites.clear();
        t.out.sites.clear();
        t.out.found.clear();
        let callee_saved = available & registers.convention(body.conv).callee_saved;
        Ok(Self {
            body,
            flow,
            registers,
            available,
            limits,
            work: Work::new(limits),
            m,
            t,
            callee_saved,
            call_safe: available & registers.fast.callee_saved,
            written: RegSet::EMPTY,
            block: Block::NONE,
            freq: 0,
            now: 0,
            live_out: LiveSet::EMPTY,
            block_end: 0,
            calls_after: 0,
            head: Block::NONE,
            loop_end: Pos::MAX - 1,
            reserved: RegSet::EMPTY,
            holds: [VReg::NONE; Reg::COUNT],
            occupied: RegSet::EMPTY,
            dirty: RegSet::EMPTY,
            untouched: RegSet::EMPTY,
            needed: RegSet::EMPTY,
            stamp: 0,
        })
    }

    pub fn new_stamp(&mut self) -> u32 {
        self.stamp += 1;
        self.stamp
    }

    /// The position of a block's edges.
    #[inline(always)]
    pub fn end_of(&self, block: Block) -> Pos {
        pos_of(self.m.blocks[block].insts.end) - 1
    }

    /// Whether a block chooses its own registers, rather than carrying on from its one predecessor.
    #[inline(always)]
    pub fn is_join(&self, block: Block) -> bool {
        self.t.blocks[block].is_join
    }

    /// The first use of `vreg` after now.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn next_use(&mut self, vreg: VReg) -> UseData {
        let next = &mut self.t.lives[vreg].next;
        loop {
            let data = self.t.uses[*next];
            if data.pos > self.now {
                return data;
            }
            *next = data.next;
        }
    }

    /// The parameter that a use is the argument of, if it is on an edge.
    #[inline]
    pub fn param_of(&self, id: Use) -> Option<VReg> {
        if self.t.uses[id].pos.is_multiple_of(2) {
            return None;
        }
        let index = self.t.arguments.binary_search_by_key(&id, |argument| argument.0).ok()?;
        Some(self.t.arguments[index].1)
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn is_live_in(&self, block: Block, vreg: VReg) -> bool {
        let (life, index) = (&self.t.lives[vreg], block.index() as u32);
        life.blocks.start < index && index < life.blocks.end && self.t.live_in[block].has(life.bit)
    }

    /// Whether `vreg` is needed after now.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn lives_on(&mut self, vreg: VReg) -> bool {
        self.next_use(vreg).pos <= self.block_end
            || self.is_live_out(vreg)
            || self.t.lives[vreg].weak != NO_USE && self.is_in_later_state(vreg)
    }

    /// Whether a later block needs `vreg`, other than through a parameter.
    #[inline(always)]
    pub fn is_live_out(&self, vreg: VReg) -> bool {
        let life = &self.t.lives[vreg];
        life.blocks.range().contains(&self.block.index()) && self.live_out.has(life.bit)
    }

    /// Whether an exit after now, in this block, has `vreg` in its frame state.
    fn is_in_later_state(&mut self, vreg: VReg) -> bool {
        let weak = &mut self.t.lives[vreg].weak;
        while self.t.uses[*weak].pos <= self.now {
            *weak = self.t.uses[*weak].next;
        }
        self.t.uses[*weak].pos <= self.block_end
    }

    /// The available registers of the class of `vreg`.
    #[inline(always)]
    pub fn class(&self, vreg: VReg) -> RegSet {
        self.available & RegSet::class_of(self.m.vregs[vreg].ty)
    }

    /// The available registers that cost nothing more to use.
    #[inline(always)]
    pub fn paid_for(&self) -> RegSet {
        self.available - (self.callee_saved - self.written)
    }

    /// Where `vreg` can be read now.
    #[inline(always)]
    pub fn location(&self, vreg: VReg) -> Loc {
        let life = &self.t.lives[vreg];
        match life.reg.some() {
            Some(reg) => Loc::Reg(reg),
            None if life.is_constant => Loc::Constant(vreg),
            None => Loc::Spill(life.group),
        }
    }

    #[inline(always)]
    pub fn mv(&self, vreg: VReg, to: Loc, from: Loc) -> Move {
        Move { ty: self.m.vregs[vreg].ty, to, from }
    }

    /// Notes that the spill slot of `vreg` is read.
    #[inline]
    pub fn need_slot(&mut self, vreg: VReg) -> Step {
        if core::mem::replace(&mut self.t.lives[vreg].needs_slot, true) {
            Ok(())
        } else {
            self.t.spilled.push(vreg)
        }
    }

    /// A group with no members.
    pub fn new_group(&mut self) -> Step<VReg> {
        self.t.lives.add(Life { group: self.t.lives.next_id(), ..Life::NEW })
    }
}
