//! Carrying what is known across an edge.

use inlay_base::{Result, Span};
use inlay_ir::{Block, Edge};

use super::store::{Set, State};
use super::{Proof, Site};
use crate::machine::{Kind, VReg};

impl Proof<'_> {
    pub(super) fn edge(&mut self, edge: Edge) -> Result<()> {
        let data = self.input.body.edges[edge];
        self.site = Site::Edge(edge, data.from, data.to);
        let first = &self.m.insts[self.m.blocks[data.to].insts.start as usize];
        let is_clear =
            !matches!(first.kind, Kind::Results(_)) || self.out.moves_on(edge).is_empty();
        self.require(is_clear, "a move comes between a call and its results", VReg::NONE, None)?;
        self.out.moves_on(edge).iter().try_for_each(|&mv| self.copy(mv))?;
        self.forget_outgoing()?;
        let only_way_in = self.input.body.edges_in(data.to).len() == 1;
        match self.t.blocks[data.to].entry {
            Some(entry) if !only_way_in || !self.m.args(edge).is_empty() => {
                self.meet(edge, data.to, entry)
            }
            _ => self.bind_params(edge, data.to),
        }
    }

    /// Enters `block` for the first time. Each parameter joins its argument in the registers and in
    /// its own slot.
    ///
    /// Loops often start many parameters at one value. Each claim that two of them stay equal may
    /// take a sweep to refute, so claims that no read is likely to need are not made: a slot keeps
    /// only its own values, and a crowded register loses the parameters that are in their slots.
    fn bind_params(&mut self, edge: Edge, block: Block) -> Result<()> {
        let pairs = self.m.params(block).iter().copied().zip(self.m.args(edge).iter().copied());
        let (start, mut members) = (self.t.homes.len(), core::mem::take(&mut self.t.members));
        let in_own_slot = |proof: &Self, &(param, arg): &(VReg, VReg)| {
            proof.number(proof.slot(param)).filter(|&slot| proof.holds(slot, arg))
        };
        // Leaving out the dead keeps a chain of parameters from piling up in one place.
        let from = self.input.body.edges[edge].from;
        let is_live = |proof: &Self, vreg: VReg| proof.t.values[vreg].last_block >= from;

        for reg in self.input.available.iter().filter(|_| pairs.len() > 0) {
            let set = self.t.store.get(self.state, reg.index());
            if set == Set::NONE {
                continue;
            }
            self.mark(set, true);
            let arrivals = pairs.clone().filter(|&(_, arg)| self.t.values[arg].marked);
            let is_crowded = arrivals.clone().count() > self.crowd;
            let admitted = arrivals.filter(|pair| !is_crowded || in_own_slot(self, pair).is_none());
            members.clear();
            members.extend(admitted.map(|(param, _)| param))?;
            self.mark(set, false);
            if !members.is_empty() {
                members.extend(self.t.store.members(set).filter(|&vreg| is_live(self, vreg)))?;
                self.settle(reg.index(), &members)?;
            }
        }
        for pair in pairs {
            let Some(slot) = in_own_slot(self, &pair) else { continue };
            let old = self.t.store.members(self.t.store.get(self.state, slot));
            let belongs = |&vreg: &VReg| self.number(self.slot(vreg)) == Some(slot);
            members.reset(1, pair.0)?;
            members.extend(old.filter(belongs).filter(|&vreg| is_live(self, vreg)))?;
            self.settle(slot, &members)?;
        }
        self.t.members = members;
        self.t.blocks[block].homes = Span::new(start, self.t.homes.len());
        self.enter(block, self.state);
        Ok(())
    }

    /// Fills a location with values that include a parameter.
    fn settle(&mut self, location: usize, members: &[VReg]) -> Result<()> {
        self.t.homes.push(location)?;
        let set = self.t.store.set_of(members)?;
        self.put(location, set)
    }

    /// Keeps of `entry` what also holds after `edge`.
    fn meet(&mut self, edge: Edge, block: Block, entry: State) -> Result<()> {
        let (t, args) = (&mut *self.t, self.m.args(edge));
        t.store.freeze();
        t.locations.clear();
        t.locations.extend_from_slice(&t.homes[t.blocks[block].homes.range()])?;
        t.store.changes(entry, self.state, &mut t.locations)?;
        self.work.spend(t.locations.len())?;

        let mut kept = entry;
        while let Some(location) = self.t.locations.pop() {
            let arriving = self.t.store.get(self.state, location);
            self.mark(arriving, true);
            let t = &mut *self.t;
            let source = |vreg: VReg| match t.values[vreg] {
                info if info.defined_in == block => info.param.map_or(vreg, |at| args[at as usize]),
                _ => vreg,
            };
            let expected = t.store.get(kept, location);
            t.members.clear();
            t.members
                .extend(t.store.members(expected).filter(|&vreg| t.values[source(vreg)].marked))?;
            if t.members.len() < t.store.members(expected).count() {
                let set = t.store.set_of(&t.members)?;
                t.store.put(&mut kept, location, set)?;
            }
            self.mark(arriving, false);
        }
        if kept != entry {
            self.enter(block, kept);
        }
        Ok(())
    }

    fn mark(&mut self, set: Set, marked: bool) {
        let t = &mut *self.t;
        t.store.members(set).for_each(|vreg| t.values[vreg].marked = marked);
    }
}
