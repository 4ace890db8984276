//! Carrying what is known across an edge.

use inlay_base::{Result, Span};
use inlay_ir::{Block, Edge};

use super::store::{Set, State};
use super::{Proof, Site};
use crate::machine::VReg;

impl Proof<'_> {
    pub(super) fn edge(&mut self, edge: Edge) -> Result<()> {
        let data = self.input.body.edges[edge];
        self.site = Site::Edge(edge, data.from, data.to);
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
    /// its own slot. Other slots are left out, or many parameters that all start as zero would each
    /// be in the slots of all the others.
    fn bind_params(&mut self, edge: Edge, block: Block) -> Result<()> {
        let pairs = self.m.params(block).iter().copied().zip(self.m.args(edge).iter().copied());
        let start = self.t.homes.len();
        for reg in self.input.available.iter().filter(|_| pairs.len() > 0) {
            let set = self.t.store.get(self.state, reg.index());
            if set == Set::NONE {
                continue;
            }
            self.mark(set, true);
            let t = &mut *self.t;
            t.members.clear();
            let arrivals = pairs.clone().filter(|&(_, arg)| t.values[arg].marked);
            t.members.extend(arrivals.map(|(param, _)| param))?;
            self.mark(set, false);
            self.admit(reg.index(), edge)?;
        }
        for (param, arg) in pairs {
            if let Some(slot) = self.number(self.slot(param)).filter(|&at| self.holds(at, arg)) {
                self.t.members.reset(1, param)?;
                self.admit(slot, edge)?;
            }
        }
        self.t.blocks[block].homes = Span::new(start, self.t.homes.len());
        self.enter(block, self.state);
        Ok(())
    }

    /// Adds the parameters in `members` to a location. Values that died before `edge` leave it, so
    /// that a chain of parameters does not pile up there.
    fn admit(&mut self, location: usize, edge: Edge) -> Result<()> {
        let t = &mut *self.t;
        if t.members.is_empty() {
            return Ok(());
        }
        let from = self.input.body.edges[edge].from;
        let old = t.store.members(t.store.get(self.state, location));
        t.members.extend(old.filter(|&vreg| t.values[vreg].last_block >= from))?;
        t.homes.push(location)?;
        let set = t.store.set_of(&t.members)?;
        self.put(location, set)
    }

    /// Keeps of `entry` what also holds after `edge`.
    fn meet(&mut self, edge: Edge, block: Block, entry: State) -> Result<()> {
        let (t, args) = (&mut *self.t, self.m.args(edge));
        t.store.freeze();
        t.locations.clear();
        t.locations.extend_from_slice(&t.homes[t.blocks[block].homes.range()])?;
        t.store.changes(entry, self.state, &mut t.locations)?;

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
