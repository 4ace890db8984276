//! Ordering moves that should happen all at once.
//!
//! A move can run as soon as no other still reads its destination. What remains then are cycles, and
//! each is broken by parking one value in a free register, or else in a spare slot.

use inlay_base::{Id, Vec};

use super::state::Step;
use super::{Loc, Move};
use crate::machine::{INT_SCRATCH, VReg};
use crate::reg::{Reg, RegSet};

/// The group whose slot parks a value. It stands for no value, so it is otherwise unused.
pub const SPARE: VReg = INT_SCRATCH;

/// What is known of a location while moves are ordered. Between uses, every one is zero.
#[derive(Clone, Copy, Default)]
struct Node {
    readers: u32,
    /// One more than the index of the waiting move that writes it.
    writer: u32,
}

#[derive(Default)]
pub struct Sequencer {
    moves: Vec<Move>,
    nodes: Vec<Node>,
    /// Whether the spare slot was used.
    pub parked: bool,
}

/// Only registers and spill slots are ever both read and written.
#[inline(always)]
fn node_of(loc: Loc) -> Option<usize> {
    match loc {
        Loc::Reg(reg) => Some(reg.index()),
        Loc::Spill(group) => Some(Reg::COUNT + group.index()),
        _ => None,
    }
}

impl Sequencer {
    pub fn clear(&mut self) {
        if !self.moves.is_empty() {
            // A failed allocation left work half done.
            self.moves.clear();
            self.nodes.clear();
        }
        self.parked = false;
    }

    #[inline]
    pub fn add(&mut self, mv: Move) -> Step {
        if mv.to == mv.from { Ok(()) } else { self.moves.push(mv) }
    }

    /// Hands the moves to `emit` in a safe order. It may overwrite the `free` registers.
    #[inline]
    pub fn finish(&mut self, free: RegSet, mut emit: impl FnMut(Move) -> Step) -> Step {
        match *self.moves {
            [] => return Ok(()),
            [only] => through_register(only, free, &mut emit)?,
            _ => self.order(free, &mut emit)?,
        }
        self.moves.clear();
        Ok(())
    }

    fn order(&mut self, free: RegSet, emit: &mut impl FnMut(Move) -> Step) -> Step {
        for (index, mv) in self.moves.iter().enumerate() {
            let (to, from) = (node_of(mv.to), node_of(mv.from));
            let needed = to.max(from).map_or(0, |node| node + 1);
            if needed > self.nodes.len() {
                self.nodes.resize(needed, Node::default())?;
            }
            if let Some(node) = from {
                self.nodes[node].readers += 1;
            }
            if let Some(node) = to {
                self.nodes[node].writer = index as u32 + 1;
            }
        }
        for index in 0..self.moves.len() {
            let to = node_of(self.moves[index].to).map(|node| self.nodes[node]);
            if to.is_none_or(|node| node.writer != 0 && node.readers == 0) {
                self.run_chain(self.moves[index], free, emit)?;
            }
        }
        for index in 0..self.moves.len() {
            let mv = self.moves[index];
            let (Some(to), Some(from)) = (node_of(mv.to), node_of(mv.from)) else { continue };
            if self.nodes[to].writer == 0 {
                continue;
            }
            let reg = (free & RegSet::class_of(mv.ty)).first();
            let parking = reg.map_or(Loc::Spill(SPARE), Loc::Reg);
            self.parked |= reg.is_none();
            let free = free - reg.unwrap_or(Reg::NONE);
            emit(Move { to: parking, ..mv })?;
            self.nodes[to].writer = 0;
            self.nodes[from].readers = 0;
            self.run_chain(self.moves[self.nodes[from].writer as usize - 1], free, emit)?;
            emit(Move { from: parking, ..mv })?;
        }
        Ok(())
    }

    /// Runs `mv`, then the move that was waiting for it to read its source, and so on.
    fn run_chain(
        &mut self,
        mut mv: Move,
        free: RegSet,
        emit: &mut impl FnMut(Move) -> Step,
    ) -> Step {
        loop {
            through_register(mv, free, emit)?;
            if let Some(node) = node_of(mv.to) {
                self.nodes[node].writer = 0;
            }
            let Some(node) = node_of(mv.from).map(|node| &mut self.nodes[node]) else {
                return Ok(());
            };
            node.readers -= 1;
            if node.readers != 0 || node.writer == 0 {
                return Ok(());
            }
            mv = self.moves[node.writer as usize - 1];
        }
    }
}

/// Emits `mv`, through a free register if it goes from memory to memory.
#[inline]
fn through_register(mv: Move, free: RegSet, emit: &mut impl FnMut(Move) -> Step) -> Step {
    if let (Loc::Spill(_), Some(reg)) = (mv.from, (free & RegSet::class_of(mv.ty)).first())
        && !matches!(mv.to, Loc::Reg(_))
    {
        emit(Move { to: Loc::Reg(reg), ..mv })?;
        return emit(Move { from: Loc::Reg(reg), ..mv });
    }
    emit(mv)
}
