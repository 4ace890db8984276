//! Writing the metadata, once every label has its offset.

use inlay_base::{Result, Span, Vec};
use inlay_ir::{Resume, State, Type};

use super::Writer;
use super::sites::Site;
use crate::abi::{Assigner, Passed};
use crate::frame::Saved;
use crate::machine::{MInst, Transfer};
use crate::metadata::{self, CallEntry, FrameEntry, LayoutEntry, Located, Location, Patch};
use crate::reg::{Reg, RegSet};
use crate::regalloc::Found;
use crate::{Source, Target};

#[derive(Default)]
pub struct Description {
    writer: metadata::Writer,
    // Scratch space for one entry at a time.
    saved: Vec<(Reg, u32)>,
    results: Vec<(Type, Reg)>,
    slots: Vec<u32>,
    values: Vec<Option<Located>>,
    states: Vec<(State, Span)>,
}

impl<T: Target> Writer<'_, T> {
    pub(super) fn describe(&self, d: &mut Description, out: &mut Vec<u8>) -> Result<()> {
        let (asm, marks) = (&self.e.asm, &self.e.marks);
        if marks.sites.is_empty() && marks.positions.is_empty() {
            return Ok(());
        }
        d.writer.clear();
        let mut has_exits = false;
        for &site in &marks.sites {
            let inst = &self.machine.insts[site.inst as usize];
            has_exits |= inst.kind.is_exit();
            match inst.kind.transfer() {
                Some(transfer) => self.describe_call(d, site, inst, transfer)?,
                None => self.describe_exit(d, site, inst)?,
            }
        }
        if !marks.sites.is_empty() {
            self.describe_frame(d, has_exits)?;
        }
        for &(watch, exit) in &marks.watches {
            let offset = asm.offset_of(watch);
            let bytes = T::watch_patch(asm.offset_of(exit).wrapping_sub(offset) as i32);
            d.writer.patch(Patch { offset, bytes: bytes.as_ref() })?;
        }
        let mut changes =
            marks.positions.iter().map(|&(at, pos)| (asm.offset_of(at), pos)).peekable();
        let mut last = None;
        while let Some((offset, pos)) = changes.next() {
            let covers_code = changes.peek().is_none_or(|next| next.0 != offset);
            if covers_code && last.replace(pos) != Some(pos) {
                d.writer.position(offset, pos)?;
            }
        }
        Ok(d.writer.finish(out)?)
    }

    fn describe_frame(&self, d: &mut Description, has_exits: bool) -> Result<()> {
        let (frame, conv) = (&self.frame, self.body.conv);
        let (mut return_address, mut pushed) = (0, Ok(()));
        d.saved.clear();
        T::saved_places(frame, |what, offset| match what {
            Saved::Register(reg) => pushed = pushed.and(d.saved.push((reg, offset))),
            Saved::ReturnAddress => return_address = offset,
        });
        pushed?;
        d.results.clear();
        let mut assigner = Assigner::new(&self.target.registers().convention(conv).results);
        for &ty in self.body.results.iter().filter(|_| has_exits) {
            if let Passed::Reg(reg) = assigner.next(ty) {
                d.results.push((ty, reg))?;
            }
        }
        let (size, popped, saved, results) = (frame.size, frame.popped, &*d.saved, &*d.results);
        Ok(d.writer.layout(LayoutEntry { conv, size, popped, return_address, saved, results })?)
    }

    fn describe_call(
        &self,
        d: &mut Description,
        site: Site,
        inst: &MInst,
        transfer: Transfer,
    ) -> Result<()> {
        let found = self.allocation.found_at(site.inst);
        d.slots.clear();
        d.slots
            .extend(found.iter().filter(|found| found.in_slot).map(|found| self.slot_of(found)))?;
        Ok(d.writer.call(CallEntry {
            offset: self.e.asm.offset_of(site.returns_to),
            pos: self.body.positions[inst.origin],
            arg_bytes: self.machine.transfers[transfer].arg_bytes,
            landing: site.landing.map(|label| self.e.asm.offset_of(label)),
            registers: found.iter().fold(RegSet::EMPTY, |set, found| set | found.reg),
            slots: &d.slots,
        })?)
    }

    fn describe_exit(&self, d: &mut Description, site: Site, inst: &MInst) -> Result<()> {
        let mut symbols = (0..).step_by(8);
        d.values.clear();
        d.values.extend(self.allocation.found_at(site.inst).iter().map(|found| {
            let ty = self.machine.vregs.lookup(found.vreg)?.ty;
            let location = match (found.reg.some(), self.constant_of(found)) {
                (Some(reg), _) => Location::Register(reg),
                (_, None) => Location::Stack(self.slot_of(found)),
                (_, Some(Source::Bits(bits))) => Location::Constant(bits),
                // An object is rebuilt into its slot before anything reads the frames.
                (_, Some(Source::FrameAddr(offset))) if ty == Type::Ref => Location::Stack(offset),
                (_, Some(Source::FrameAddr(offset))) => Location::FrameAddress(offset),
                (_, Some(_)) => Location::Stack(symbols.next()?),
            };
            Some(Located { ty, location })
        }))?;
        d.states.clear();
        let mut end = 0;
        d.states.extend(self.body.state_chain(inst.state(self.body)).map(|state| {
            let start = end;
            end += self.body.states[state].values.len();
            (state, Span::new(start, end))
        }))?;
        // Objects change less from exit to exit than the innermost frame does, so they go outermost,
        // where they can be shared.
        let is_object = |it: &&(State, Span)| self.body.states[it.0].resume == Resume::Rebuild;
        let objects = d.states.iter().take_while(is_object).count();
        d.states.reverse();
        let frames = d.states.len() - objects;
        for place in (frames..d.states.len()).chain(0..frames) {
            let (state, values) = d.states[place];
            let (data, own) = (&self.body.states[state], &d.values[values.range()]);
            let (locals, stack) = own.split_at(data.locals as usize);
            let frame = FrameEntry {
                method: data.method,
                pos: data.pos,
                resume: data.resume,
                locals,
                stack,
            };
            if place + 1 == frames {
                let offset = self.e.asm.offset_of(site.returns_to);
                d.writer.exit(offset, self.body.insts[inst.origin].reason(), frame)?;
            } else {
                d.writer.outer_frame(frame)?;
            }
        }
        Ok(())
    }

    fn slot_of(&self, found: &Found) -> u32 {
        self.spill_offset(self.allocation.group_of[found.vreg])
    }
}
