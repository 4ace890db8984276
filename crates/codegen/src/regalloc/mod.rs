//! Register allocation: one forward walk over SSA, with the spill code decided afterwards.
//!
//! 1. [`liveness`] lists each value's uses, finds where it is live, and passes hints backwards.
//! 2. [`scan`] walks the blocks in order with a model of the registers. A value that is needed but
//!    absent is reloaded, and when no register is free the value whose next use is furthest away
//!    leaves. [`entry`] chooses what the registers hold where paths merge and where loops begin,
//!    and [`calls`] moves values to where a convention wants them.
//! 3. [`edges`] decides where each value is stored, and joins the blocks' states with moves.
//! 4. [`slots`] gives frame slots to the values that turned out to need one.
//!
//! Beside these, [`sites`] notes where each exit finds its values and each safepoint its references.
//!
//! The walk commits to as little as it can. An eviction only notes that a store could go there. Once
//! all of a value's evictions are known, it is stored at those or at its definition, whichever runs
//! less often, and not at all if nothing reloads it. Likewise a register is filled on an edge only
//! if something later reads it. So in
//!
//! ```text
//! loop:  i = param(0, j)
//!        if rare { call f }
//!        j = i + 1
//! ```
//!
//! `i` is saved before the call and restored after it, and the hot path has no spill code.
//!
//! Values that flow into one block parameter form a *group*, as far as their lives do not overlap. A
//! group has one spill slot and one preferred register, so most edges need no moves.

mod calls;
mod check;
mod edges;
mod entry;
mod liveness;
mod loops;
mod moves;
mod registers;
mod scan;
mod sites;
mod slots;
mod state;

use inlay_base::{IdVec, Limit, Limits, Result, Span, Vec};
use inlay_ir::{Block, Body, Edge, Type};

pub(crate) use check::Checker;

use crate::abi::Registers;
use crate::compiler::free;
use crate::flow::Flow;
use crate::machine::{Machine, VReg};
use crate::reg::{Reg, RegSet};
use state::{Pass, Tables};

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loc {
    Reg(Reg),
    /// The spill slot of this group.
    Spill(VReg),
    /// This offset in the area for a callee's stack arguments.
    Outgoing(u32),
    /// This offset in the area for the function's own stack arguments and results.
    Incoming(u32),
    /// Nowhere: this constant is made anew.
    Constant(VReg),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Move {
    pub ty: Type,
    pub to: Loc,
    pub from: Loc,
}

/// A move that goes before an instruction.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edit {
    pub before: u32,
    pub mv: Move,
}

/// Where a site finds one value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Found {
    /// None for a dead value of a frame state. A constant is in neither place.
    pub vreg: VReg,
    pub reg: Reg,
    /// Whether it is in its spill slot. Only a safepoint lists both copies.
    pub in_slot: bool,
}

/// The allocator's output, beside the registers that it writes into the instructions. Moves run in
/// order. An edge's moves put each argument where the next block expects its parameter.
#[derive(Debug, Default)]
pub(crate) struct Allocation {
    pub edits: Vec<Edit>,
    pub block_edits: IdVec<Block, Span>,
    pub moves: Vec<Move>,
    pub edge_moves: IdVec<Edge, Span>,
    /// Each exit, and each safepoint that has live references, by instruction, with its part of `found`.
    pub sites: Vec<(u32, Span)>,
    pub found: Vec<Found>,
    /// The slot of each group that needs one.
    pub slot_of: IdVec<VReg, u32>,
    /// The group of each spilled value, for sources that are read from their slots.
    pub group_of: IdVec<VReg, VReg>,
    /// The number of eight-byte spill slots.
    pub slots: u32,
    /// Every available register that the function, or a callee, may change.
    pub written: RegSet,
}

impl Allocation {
    #[inline]
    pub fn edits_in(&self, block: Block) -> &[Edit] {
        &self.edits[self.block_edits[block].range()]
    }

    /// The values of an exit's frame state, or the references that outlive a safepoint.
    pub fn found_at(&self, inst: u32) -> &[Found] {
        let site = self.sites.binary_search_by_key(&inst, |site| site.0);
        site.map_or(&[], |index| &self.found[self.sites[index].1.range()])
    }

    #[inline]
    pub fn moves_on(&self, edge: Edge) -> &[Move] {
        &self.moves[self.edge_moves[edge].range()]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    /// The source of the blocks and edges.
    pub body: &'a Body,
    pub flow: &'a Flow,
    pub registers: &'static Registers,
    pub available: RegSet,
    pub limits: &'a Limits,
}

#[derive(Default)]
pub(crate) struct Allocator {
    tables: Tables,
}

impl Allocator {
    pub fn allocate(
        &mut self,
        input: Input<'_>,
        machine: &mut Machine,
        frugal: bool,
    ) -> Result<&Allocation> {
        let mut pass = Pass::new(input, machine, &mut self.tables)?;
        pass.analyse()?;
        if frugal {
            free(&mut pass.t.drafts);
            free(&mut pass.t.defined);
            free(&mut pass.t.worklist);
        }
        pass.scan()?;
        if frugal {
            free(&mut pass.t.uses);
        }
        input.limits.check(Limit::Operands, pass.t.sites.values)?;
        pass.work.spend(0)?;
        pass.read_at_sites()?;
        pass.join_blocks()?;
        pass.list_second_copies();
        pass.place_edits()?;
        if frugal {
            free(&mut pass.t.held);
            free(&mut pass.t.live_in);
        }
        pass.assign_slots()?;
        if frugal {
            self.tables.keep_only_output();
        }
        Ok(&self.tables.out)
    }
}
