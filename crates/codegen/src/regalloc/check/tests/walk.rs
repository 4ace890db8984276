//! An oracle for the checker: runs allocated code along one random path, with a new number for
//! each value that is computed.

use super::std::collections::HashMap;
use super::std::vec::Vec;

use fastrand::Rng;
use inlay_base::Id;
use inlay_ir::{Block, Edge};

use super::{Case, Toy};
use crate::Target;
use crate::abi::Passed;
use crate::machine::{Kind, MInst, Packed, VReg};
use crate::reg::{Reg, RegSet};
use crate::regalloc::{Found, Loc, Move};

const MAX_BLOCKS: usize = 200;

#[derive(PartialEq, Eq, Hash)]
enum Cell {
    Reg(usize),
    Slot(u32),
    Outgoing(u32),
    Incoming(u32),
    Value(VReg),
}

struct Walk<'a> {
    case: &'a Case<'a>,
    cells: HashMap<Cell, usize>,
    /// Constants have the numbers of their virtual registers, which are below this.
    next_number: usize,
}

/// Whether every read on one path finds the right number.
pub fn reads_are_right(case: &Case<'_>, rng: &mut Rng) -> bool {
    let mut walk = Walk { case, cells: HashMap::new(), next_number: case.m.vregs.len() };
    let mut block = Block::new(0);
    for _ in 0..MAX_BLOCKS {
        for at in case.m.blocks[block].insts.range() {
            let edits = case.out.edits_in(block).iter().filter(|edit| edit.before as usize == at);
            edits.for_each(|edit| walk.copy(edit.mv));
            if !walk.execute(&case.m.insts[at], case.out.found_at(at as u32)) {
                return false;
            }
        }
        let Some(edge) = rng.choice(case.body.edges_out(block)) else { break };
        block = walk.follow(edge);
    }
    true
}

impl Walk<'_> {
    fn cell(&self, loc: Loc) -> Cell {
        match loc {
            Loc::Reg(reg) => Cell::Reg(reg.index()),
            Loc::Spill(group) => Cell::Slot(self.case.out.slot_of[group]),
            Loc::Outgoing(offset) => Cell::Outgoing(offset),
            Loc::Incoming(offset) => Cell::Incoming(offset),
            Loc::Constant(vreg) => Cell::Value(vreg),
        }
    }

    fn get(&self, cell: Cell) -> usize {
        let unwritten = if let Cell::Value(vreg) = cell { vreg.index() } else { usize::MAX };
        self.cells.get(&cell).copied().unwrap_or(unwritten)
    }

    fn copy(&mut self, mv: Move) {
        self.cells.insert(self.cell(mv.to), self.get(self.cell(mv.from)));
    }

    fn define(&mut self, vreg: VReg, reg: Reg) {
        self.next_number += 1;
        self.cells.insert(Cell::Value(vreg), self.next_number);
        self.cells.insert(Cell::Reg(reg.index()), self.next_number);
    }

    fn execute(&mut self, inst: &MInst, found: &[Found]) -> bool {
        let (m, registers) = (&self.case.m, Toy::REGISTERS);
        let (mut reads, mut defs) = (Vec::new(), Vec::new());
        let mut lost =
            inst.rules.fixed_index().map_or(RegSet::EMPTY, |at| registers.fixed[at].clobbers);
        for (vreg, reg) in inst.src.into_iter().zip(inst.src_regs) {
            match reg.some() {
                _ if !vreg.is_value() => lost |= reg,
                Some(reg) => reads.push((vreg, Loc::Reg(reg))),
                None => reads.push((vreg, Loc::Spill(self.case.out.group_of[vreg]))),
            }
        }
        let recorded = found.iter().flat_map(|found| {
            let slot = found.in_slot.then(|| Loc::Spill(self.case.out.group_of[found.vreg]));
            found.reg.some().map(Loc::Reg).into_iter().chain(slot).map(|loc| (found.vreg, loc))
        });
        reads.extend(recorded);
        defs.extend(inst.dst.some().map(|dst| (dst, inst.dst_reg)));
        if let Some(data) = inst.kind.transfer().map(|transfer| m.transfers[transfer]) {
            reads.extend(m.passed[data.uses.range()].iter().map(|&(vreg, place)| match place {
                Passed::Reg(reg) => (vreg, Loc::Reg(reg)),
                Passed::Stack(at) if matches!(inst.kind, Kind::Return(_)) => {
                    (vreg, Loc::Incoming(at))
                }
                Passed::Stack(at) => (vreg, Loc::Outgoing(at)),
            }));
            for &(vreg, place) in &m.passed[data.defs.range()] {
                let Passed::Reg(reg) = place else { unreachable!() };
                defs.push((vreg, reg));
            }
            lost = data.clobbers;
        }
        let right = |&(vreg, loc): &(_, _)| self.get(self.cell(loc)) == self.get(Cell::Value(vreg));
        let all_right = reads.iter().all(right);
        if inst.kind.transfer().is_some() {
            self.cells.retain(|cell, _| !matches!(cell, Cell::Outgoing(_)));
        }
        lost.iter().for_each(|reg| _ = self.cells.remove(&Cell::Reg(reg.index())));
        defs.into_iter().for_each(|(vreg, reg)| self.define(vreg, reg));
        if let Kind::ReadResult(Packed(offset)) = inst.kind {
            // The result stays where it arrived, which may be where the next call wants it.
            self.cells.insert(Cell::Outgoing(offset), self.next_number);
        }
        all_right
    }

    fn follow(&mut self, edge: Edge) -> Block {
        let Case { body, m, out, .. } = self.case;
        out.moves_on(edge).iter().for_each(|&mv| self.copy(mv));
        let to = body.edges[edge].to;
        let args: Vec<_> = m.args(edge).iter().map(|&arg| self.get(Cell::Value(arg))).collect();
        self.cells.extend(m.params(to).iter().map(|&param| Cell::Value(param)).zip(args));
        to
    }
}
