//! Checking what exits and safepoints record.

use inlay_base::{Result, Sort};
use inlay_ir::Type;

use super::Proof;
use crate::machine::{MInst, VReg};
use crate::regalloc::{Found, Loc};

impl<'a> Proof<'a> {
    /// Lists the locations that a reference can ever be in during a call.
    pub(super) fn find_reference_places(&mut self) -> Result<()> {
        self.t.reference_places.clear();
        let moves = self.out.edits.iter().map(|edit| &edit.mv).chain(&self.out.moves);
        let slots = moves.filter(|mv| mv.ty == Type::Ref && matches!(mv.to, Loc::Spill(_)));
        for loc in self.input.available.iter().map(Loc::Reg).chain(slots.map(|mv| mv.to)) {
            let location = self.number(loc);
            self.t.reference_places.extend(location)?;
        }
        keep_each_once(&mut self.t.reference_places);
        Ok(())
    }

    /// Each value of the frame state must be where the exit says.
    pub(super) fn exit(&mut self, at: u32, inst: &MInst) -> Result<()> {
        let (found, body) = (self.out.found_at(at), self.input.body);
        let agree =
            found.iter().map(|found| found.vreg).eq(self.m.state_values(body, inst.state(body)));
        self.require(agree, "an exit records other values than its frame state", VReg::NONE, None)?;
        for found in found {
            if found.vreg != VReg::NONE && !self.is_constant(found.vreg) {
                let place = self.places(found).next();
                self.require(
                    place.is_some(),
                    "an exit has no place for a value",
                    found.vreg,
                    None,
                )?;
                place.map_or(Ok(()), |loc| self.read(loc, found.vreg))?;
            }
        }
        Ok(())
    }

    /// Each listed place must hold a current reference, and every other copy of one becomes stale.
    pub(super) fn safepoint(&mut self, at: u32) -> Result<()> {
        self.t.locations.clear();
        for found in self.out.found_at(at) {
            let (vreg, cause) = (found.vreg, "a stack map lists what is not a reference");
            self.require(self.can_move(vreg), cause, vreg, None)?;
            for loc in self.places(found) {
                self.read(loc, vreg)?;
                let location = self.number(loc);
                self.t.locations.extend(location)?;
            }
        }
        let listed = self.t.locations.len();
        keep_each_once(&mut self.t.locations);
        let once = self.t.locations.len() == listed;
        self.require(once, "a stack map lists a place twice", VReg::NONE, None)?;
        for index in 0..self.t.reference_places.len() {
            let location = self.t.reference_places[index];
            let store = &self.t.store;
            let moves =
                store.members(store.get(self.state, location)).any(|vreg| self.can_move(vreg));
            if moves && self.t.locations.binary_search(&location).is_err() {
                // A constant that a reference happened to equal is still there.
                let mut kept = core::mem::take(&mut self.t.members);
                let store = &self.t.store;
                kept.clear();
                kept.extend(
                    store
                        .members(store.get(self.state, location))
                        .filter(|&vreg| !self.can_move(vreg)),
                )?;
                let set = self.t.store.set_of(&kept)?;
                self.t.members = kept;
                self.put(location, set)?;
            }
        }
        Ok(())
    }

    fn can_move(&self, vreg: VReg) -> bool {
        self.m.vregs[vreg].ty == Type::Ref && !self.is_constant(vreg)
    }

    fn places(&self, found: &Found) -> impl Iterator<Item = Loc> + use<'a> {
        let slot = found.in_slot.then(|| self.slot(found.vreg));
        found.reg.some().map(Loc::Reg).into_iter().chain(slot)
    }
}

fn keep_each_once(locations: &mut inlay_base::Vec<usize>) {
    let mut last = None;
    locations.order();
    locations.retain(|&mut location| last.replace(location) != Some(location));
}
