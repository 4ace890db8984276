//! The symbolic checker: a proof that an allocation computes what the machine form does.
//!
//! It runs the allocated code on names instead of numbers. Each register and stack word holds the
//! set of values that it is known to equal. A move copies a set, a definition replaces one, and
//! every read must find its value. Where paths merge, only what holds on all of them is kept, and
//! blocks are run again until nothing changes. Sets only shrink, so a read that fails on the way
//! would fail in the end too.
//!
//! A value that is defined again in a loop has no stale copies: the first path to its definition
//! knows of none, and merging adds nothing. A parameter is known to be wherever every edge, after
//! its moves, has that edge's argument.
//!
//! An exit reads the places that it records. So does a safepoint, and then every copy of a reference
//! that it does not record is forgotten, since the collector would have left it behind.
//!
//! The proof uses the contract between selection, allocation and emission, and nothing of how the
//! allocator works.

mod edges;
mod insts;
mod sites;
mod store;
#[cfg(test)]
mod tests;

use core::fmt;

use inlay_base::{Error, Id, IdVec, Result, Span, Vec, Work};
use inlay_ir::{Block, Edge};

use super::{Allocation, Input, Loc};
use crate::abi::Passed;
use crate::machine::{MInst, Machine, VReg};
use crate::reg::Reg;
use store::{Set, State, Store};

/// The work of running a block, beside that of its instructions and merges.
const STEPS_PER_BLOCK: usize = 4;

/// A broken rule, and where.
#[derive(Clone, Copy)]
pub(crate) struct Violation {
    cause: &'static str,
    site: Site,
    vreg: VReg,
    loc: Option<Loc>,
}

#[derive(Clone, Copy)]
enum Site {
    /// An instruction, or the moves before it.
    Inst(Block, u32, MInst),
    Edge(Edge, Block, Block),
    Block(Block),
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: value {}", self.cause, self.vreg)?;
        if let Some(loc) = self.loc {
            write!(f, " in {loc:?}")?;
        }
        match self.site {
            Site::Inst(block, at, inst) => write!(f, ", at instruction {at} of {block}, {inst:?}"),
            Site::Edge(edge, from, to) => write!(f, ", on {edge} from {from} to {to}"),
            Site::Block(block) => write!(f, ", in {block}"),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct ValueInfo {
    defined_in: Block,
    /// Its place among that block's parameters, if it is one.
    param: Option<u32>,
    /// It is dead in every later block. None if a loop may keep it alive.
    last_block: Block,
    /// Whether it is in the set that is being compared.
    marked: bool,
}

#[derive(Clone, Copy, Default)]
struct BlockInfo {
    /// What holds on entry. None until an edge has reached it.
    entry: Option<State>,
    /// The locations that may hold its parameters, in [`Checker::homes`].
    homes: Span,
}

#[derive(Default)]
pub(crate) struct Checker {
    store: Store,
    values: IdVec<VReg, ValueInfo>,
    blocks: IdVec<Block, BlockInfo>,
    homes: Vec<usize>,
    /// A bit for each block that must be run again.
    stale: Vec<u64>,
    /// The words of the outgoing area that hold something.
    outgoing: Vec<usize>,
    /// The locations that may hold a reference during a call, in order.
    reference_places: Vec<usize>,
    // Scratch space for one edge or site at a time.
    locations: Vec<usize>,
    members: Vec<VReg>,
    /// What the last check found.
    pub violation: Option<Violation>,
}

impl Checker {
    pub fn check(&mut self, input: Input<'_>, m: &Machine, out: &Allocation) -> Result<()> {
        let mut prove = |crowd| {
            self.violation = None;
            let site = Site::Block(Block::new(0));
            let (state, work) = (State::NONE, Work::new(input.limits));
            let mut proof = Proof { input, m, out, t: self, state, site, crowd, work };
            proof.prepare().and_then(|()| proof.solve())
        };
        // Forgetting is sound, but a failure counts only if nothing was forgotten.
        match prove(Reg::COUNT) {
            Err(Error::Internal(_)) => prove(usize::MAX),
            result => result,
        }
    }
}

/// The check of one function. Locations are numbered: the registers, the spill slots, then the words
/// of the outgoing and incoming areas.
struct Proof<'a> {
    input: Input<'a>,
    m: &'a Machine,
    out: &'a Allocation,
    t: &'a mut Checker,
    state: State,
    site: Site,
    /// A register that more parameters arrive in counts as crowded.
    crowd: usize,
    /// A deep nest of loops can take a sweep for each.
    work: Work,
}

impl Proof<'_> {
    fn prepare(&mut self) -> Result<()> {
        let (body, m) = (self.input.body, self.m);
        let locations = self.first_incoming() + m.incoming_bytes as usize / 8;
        self.t.store.reset(m.vregs.len(), locations)?;
        self.t.values.reset(m.vregs.len(), ValueInfo::default())?;
        self.t.blocks.reset(body.blocks.len(), BlockInfo::default())?;
        self.t.stale.reset(body.blocks.len().div_ceil(64), 0)?;
        self.t.homes.clear();
        self.t.outgoing.clear();
        self.find_reference_places()?;

        let mut last_head = Block::new(0);
        for block in body.blocks.ids() {
            self.site = Site::Block(block);
            if body.edges_in(block).iter().any(|&edge| body.edges[edge].from >= block) {
                last_head = block;
            }
            for (place, &param) in (0..).zip(m.params(block)) {
                self.note_definition(param, block, Some(place))?;
            }
            for at in m.blocks[block].insts.range() {
                let (inst, recorded) = (&m.insts[at], self.out.found_at(at as u32));
                let (uses, defs) = self.passed(inst);
                let recorded = recorded.iter().map(|found| found.vreg);
                for vreg in uses.iter().map(|used| used.0).chain(inst.src).chain(recorded) {
                    self.note_use(vreg, block, last_head);
                }
                for vreg in defs.iter().map(|def| def.0).chain(inst.dst.some()) {
                    self.note_definition(vreg, block, None)?;
                }
            }
            for &arg in body.edges_out(block).flat_map(|edge| m.args(edge)) {
                self.note_use(arg, block, last_head);
            }
        }
        Ok(())
    }

    fn note_definition(&mut self, vreg: VReg, block: Block, param: Option<u32>) -> Result<()> {
        let is_new = self.t.values[vreg].defined_in == Block::NONE && !self.is_constant(vreg);
        self.t.values[vreg] =
            ValueInfo { defined_in: block, param, last_block: block, marked: false };
        self.require(is_new, "a value is defined twice", vreg, None)
    }

    fn note_use(&mut self, vreg: VReg, block: Block, last_head: Block) {
        if let Some(info) = self.t.values.get_mut(vreg.index()) {
            let outside_loops = (last_head..=block).contains(&info.defined_in);
            info.last_block = if outside_loops { block } else { Block::NONE };
        }
    }

    /// Sweeps over the stale blocks in order until there are none.
    fn solve(&mut self) -> Result<()> {
        self.enter(Block::new(0), State::NONE);
        while let Some(first) = self.t.stale.iter().position(|&word| word != 0) {
            for word in first..self.t.stale.len() {
                let mut ahead = u64::MAX;
                while let Some(bit) = core::num::NonZero::new(self.t.stale[word] & ahead) {
                    let bit = bit.trailing_zeros();
                    self.t.stale[word] &= !(1 << bit);
                    ahead = (u64::MAX - 1) << bit;
                    self.block(Block::new(64 * word + bit as usize))?;
                }
            }
        }
        Ok(())
    }

    /// Records what now holds on entry to `block`.
    fn enter(&mut self, block: Block, state: State) {
        self.t.store.freeze();
        self.t.blocks[block].entry = Some(state);
        self.t.stale[block.index() / 64] |= 1 << (block.index() % 64);
    }

    fn block(&mut self, block: Block) -> Result<()> {
        self.state = self.t.blocks[block].entry.unwrap_or_default();
        self.work.spend(STEPS_PER_BLOCK + self.m.blocks[block].insts.len())?;
        self.instructions(block)?;
        self.forget_outgoing()?;
        self.t.store.freeze();
        let exit = self.state;
        for edge in self.input.body.edges_out(block) {
            self.state = exit;
            self.edge(edge)?;
        }
        Ok(())
    }

    fn require(
        &mut self,
        holds: bool,
        cause: &'static str,
        vreg: VReg,
        loc: Option<Loc>,
    ) -> Result<()> {
        if holds { Ok(()) } else { Err(self.violate(cause, vreg, loc)) }
    }

    #[cold]
    fn violate(&mut self, cause: &'static str, vreg: VReg, loc: Option<Loc>) -> Error {
        self.t.violation = Some(Violation { cause, site: self.site, vreg, loc });
        Error::Internal(cause)
    }

    fn is_constant(&self, vreg: VReg) -> bool {
        self.m.vregs.lookup(vreg).is_some_and(|data| data.constant.some().is_some())
    }

    fn first_outgoing(&self) -> usize {
        Reg::COUNT + self.out.slots as usize
    }

    fn first_incoming(&self) -> usize {
        self.first_outgoing() + self.m.outgoing_bytes as usize / 8
    }

    /// The number of a location, if the function may use it.
    fn number(&self, loc: Loc) -> Option<usize> {
        let word = |first: usize, offset: u32, size: u32| {
            (offset.is_multiple_of(8) && offset < size).then_some(first + offset as usize / 8)
        };
        match loc {
            Loc::Reg(reg) => self.input.available.has(reg).then_some(reg.index()),
            Loc::Spill(group) => {
                let slot = self.out.slot_of.lookup(group).filter(|&&slot| slot < self.out.slots)?;
                Some(Reg::COUNT + *slot as usize)
            }
            Loc::Outgoing(offset) => word(self.first_outgoing(), offset, self.m.outgoing_bytes),
            Loc::Incoming(offset) => word(self.first_incoming(), offset, self.m.incoming_bytes),
            Loc::Constant(_) => None,
        }
    }

    /// The spill slot that `vreg` is read from.
    fn slot(&self, vreg: VReg) -> Loc {
        Loc::Spill(self.out.group_of.lookup(vreg).copied().unwrap_or_default())
    }

    fn holds(&self, location: usize, vreg: VReg) -> bool {
        let store = &self.t.store;
        store.members(store.get(self.state, location)).any(|member| member == vreg)
    }

    fn put(&mut self, location: usize, set: Set) -> Result<()> {
        if (self.first_outgoing()..self.first_incoming()).contains(&location) {
            self.t.outgoing.push(location)?;
        }
        Ok(self.t.store.put(&mut self.state, location, set)?)
    }

    fn forget_outgoing(&mut self) -> Result<()> {
        while let Some(location) = self.t.outgoing.pop() {
            self.t.store.put(&mut self.state, location, Set::NONE)?;
        }
        Ok(())
    }
}

/// Values, and where a convention puts them.
type Places<'a> = &'a [(VReg, Passed)];

impl<'a> Proof<'a> {
    /// What an entry, call or return reads and defines.
    fn passed(&self, inst: &MInst) -> (Places<'a>, Places<'a>) {
        let Some(transfer) = inst.kind.transfer() else { return (&[], &[]) };
        let data = &self.m.transfers[transfer];
        (&self.m.passed[data.uses.range()], &self.m.passed[data.defs.range()])
    }
}
