//! What each location is known to hold, in a form that blocks can share.
//!
//! A [`State`] is a tree of fixed depth whose leaves are [`Set`]s of values. Writing copies only the
//! path to one leaf, so keeping a state for each block costs what the block changed, however many
//! spill slots there are, and comparing two states skips all that they share.

use inlay_base::{Id, IdVec, OutOfMemory, Vec, id};

use crate::machine::VReg;

const BITS: u32 = 3;
const WIDTH: usize = 1 << BITS;

id! {
    /// Values that are all equal, as a linked list. None is the empty set.
    pub struct Set = "set";
}

id! {
    /// A set for each location. None is the state in which all are empty.
    pub struct State = "state";
}

impl Set {
    pub fn only(vreg: VReg) -> Self {
        Self::new(vreg.index())
    }
}

#[derive(Default)]
pub struct Store {
    /// It begins with the set of each value alone.
    cells: IdVec<Set, (VReg, Set)>,
    /// The entries are sets in the lowest level, and nodes above it.
    nodes: IdVec<State, [u32; WIDTH]>,
    /// The nodes from this one on belong to a single state, and can change in place.
    private: usize,
    levels: u32,
    /// Subtrees that wait to be compared, with their first location and their height.
    pending: Vec<(State, State, usize, u32)>,
}

impl Store {
    pub fn reset(&mut self, vregs: usize, locations: usize) -> Result<(), OutOfMemory> {
        self.nodes.clear();
        self.private = 0;
        self.levels = (locations - 1).ilog2() / BITS + 1;
        self.cells.clear();
        self.cells.extend((0..vregs).map(|index| (VReg::new(index), Set::NONE)))
    }

    /// The members, newest first.
    pub fn members(&self, mut set: Set) -> impl Iterator<Item = VReg> {
        core::iter::from_fn(move || {
            let &(vreg, rest) = self.cells.lookup(set)?;
            set = rest;
            Some(vreg)
        })
    }

    /// The set of `members`, which come newest first.
    pub fn set_of(&mut self, members: &[VReg]) -> Result<Set, OutOfMemory> {
        let Some((&oldest, rest)) = members.split_last() else { return Ok(Set::NONE) };
        rest.iter().try_rfold(Set::only(oldest), |set, &vreg| self.cells.add((vreg, set)))
    }

    /// Makes every state so far permanent, so that it can be kept or used twice.
    pub fn freeze(&mut self) {
        self.private = self.nodes.len();
    }

    fn entries(&self, node: State) -> [u32; WIDTH] {
        self.nodes.lookup(node).copied().unwrap_or([State::NONE.0; WIDTH])
    }

    pub fn get(&self, state: State, location: usize) -> Set {
        let down = |node, level| self.entries(State(node))[digit(location, level)];
        Set((0..self.levels).rev().fold(state.0, down))
    }

    pub fn put(&mut self, state: &mut State, location: usize, set: Set) -> Result<(), OutOfMemory> {
        if self.get(*state, location) == set {
            return Ok(());
        }
        *state = self.own(*state)?;
        let mut node = *state;
        for level in (1..self.levels).rev() {
            let child = self.own(State(self.nodes[node][digit(location, level)]))?;
            self.nodes[node][digit(location, level)] = child.0;
            node = child;
        }
        self.nodes[node][digit(location, 0)] = set.0;
        Ok(())
    }

    fn own(&mut self, node: State) -> Result<State, OutOfMemory> {
        let is_private = (self.private..self.nodes.len()).contains(&node.index());
        if is_private { Ok(node) } else { self.nodes.add(self.entries(node)) }
    }

    /// Appends the locations at which `old` holds something, and `new` may not hold the same.
    pub fn changes(
        &mut self,
        old: State,
        new: State,
        locations: &mut Vec<usize>,
    ) -> Result<(), OutOfMemory> {
        self.pending.reset(1, (old, new, 0, self.levels))?;
        while let Some((old, new, first, height)) = self.pending.pop() {
            let pairs = self.entries(old).into_iter().zip(self.entries(new)).enumerate();
            for (place, (old, new)) in pairs.filter(|&(_, (a, b))| a != b && a != State::NONE.0) {
                match height - 1 {
                    0 => locations.push(first + place)?,
                    below => {
                        let first = first + (place << (BITS * below));
                        self.pending.push((State(old), State(new), first, below))?;
                    }
                }
            }
        }
        Ok(())
    }
}

fn digit(location: usize, level: u32) -> usize {
    (location >> (BITS * level)) % WIDTH
}
