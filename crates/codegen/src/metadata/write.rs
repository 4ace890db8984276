//! Writing metadata.

use inlay_base::{OutOfMemory, Vec};
use inlay_ir::{CallConv, Reason, Resume, SourcePos, Type};

use super::bytes::{Written, put, put_change};
use super::table::TableWriter;
use super::value::put_values;
use super::{CALL, EXIT, Located, Patch, TRY_CALL};
use crate::reg::{Reg, RegSet};

const RECENT_BITS: u32 = 8;

/// What becomes a [`FrameInfo`](super::FrameInfo), which describes the fields.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct LayoutEntry<'a> {
    pub conv: CallConv,
    pub size: u32,
    pub popped: u32,
    pub return_address: u32,
    pub saved: &'a [(Reg, u32)],
    pub results: &'a [(Type, Reg)],
}

/// What becomes the [`Site`](super::Site) of a call, which describes the fields.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct CallEntry<'a> {
    pub offset: u32,
    pub pos: SourcePos,
    pub arg_bytes: u32,
    pub landing: Option<u32>,
    pub registers: RegSet,
    pub slots: &'a [u32],
}

/// What becomes a [`VirtualFrame`](super::VirtualFrame), which describes the fields.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct FrameEntry<'a> {
    pub method: u32,
    pub pos: u32,
    pub resume: Resume,
    pub locals: &'a [Option<Located>],
    pub stack: &'a [Option<Located>],
}

/// Writes the metadata of one function at a time. Sites, patches and positions must each come in
/// order of offset.
#[derive(Default)]
pub struct Writer {
    frame: Vec<u8>,
    sites: TableWriter,
    pool: Vec<u8>,
    /// Where in the pool the latest entry with each hash starts.
    recent: Vec<u32>,
    /// One more than the place in the pool of the last outer frame of the coming exit.
    parent: u32,
    patches: Vec<u8>,
    last_patch: u32,
    positions: TableWriter,
}

impl Writer {
    /// Starts on another function.
    pub fn clear(&mut self) {
        self.frame.clear();
        self.sites.clear();
        self.pool.clear();
        self.recent.clear();
        self.patches.clear();
        self.positions.clear();
        (self.parent, self.last_patch) = (0, 0);
    }

    /// Describes the function's own frame.
    pub fn layout(&mut self, entry: LayoutEntry<'_>) -> Result<(), OutOfMemory> {
        let out = &mut self.frame;
        out.push(entry.conv as u8)?;
        for bytes in [entry.size, entry.popped, entry.return_address] {
            put(out, bytes / 8)?;
        }
        put(out, entry.results.len() as u64)?;
        out.extend(entry.results.iter().flat_map(|&(ty, reg)| [ty as u8, reg.index() as u8]))?;
        entry.saved.iter().try_for_each(|&(reg, offset)| {
            out.push(reg.index() as u8)?;
            put(out, entry.size.wrapping_sub(offset) / 8)
        })
    }

    /// Adds the site of a call.
    pub fn call(&mut self, entry: CallEntry<'_>) -> Result<(), OutOfMemory> {
        let map = self.pooled(|out| {
            put(out, entry.arg_bytes / 8)?;
            put(out, entry.registers.bits())?;
            put(out, entry.slots.len() as u64)?;
            entry.slots.iter().try_for_each(|offset| put(out, offset / 8))
        })?;
        self.sites.start_record(entry.offset, entry.landing.map_or(CALL, |_| TRY_CALL))?;
        let TableWriter { records, last, .. } = &mut self.sites;
        put_change(records, &mut last.pool, map)?;
        put_change(records, &mut last.source_pos, entry.pos.0)?;
        entry.landing.map_or(Ok(()), |landing| put_change(records, &mut { entry.offset }, landing))
    }

    /// Adds a frame around that of the next [`exit`](Self::exit). They come outermost first.
    pub fn outer_frame(&mut self, frame: FrameEntry<'_>) -> Result<(), OutOfMemory> {
        let base = self.base(frame)?;
        let place = self.pooled(|out| {
            put(out, base)?;
            put(out, frame.pos)?;
            put_stack(out, frame)
        })?;
        self.parent = place + 1;
        Ok(())
    }

    /// Adds the site of an exit, with its innermost frame.
    pub fn exit(
        &mut self,
        offset: u32,
        reason: Reason,
        frame: FrameEntry<'_>,
    ) -> Result<(), OutOfMemory> {
        let base = self.base(frame)?;
        self.parent = 0;
        self.sites.start_record(offset, EXIT)?;
        let TableWriter { records, last, .. } = &mut self.sites;
        put_change(records, &mut last.pool, base)?;
        records.push(reason.0)?;
        put_change(records, &mut last.frame_pos, frame.pos)?;
        put_stack(records, frame)
    }

    /// Adds the patch of a `watch`.
    pub fn patch(&mut self, patch: Patch<'_>) -> Result<(), OutOfMemory> {
        put_change(&mut self.patches, &mut self.last_patch, patch.offset)?;
        put(&mut self.patches, patch.bytes.len() as u64)?;
        self.patches.extend_from_slice(patch.bytes)
    }

    /// Notes that the code from `offset` on has this source position.
    pub fn position(&mut self, offset: u32, pos: SourcePos) -> Result<(), OutOfMemory> {
        self.positions.start_record(offset, 0)?;
        put_change(&mut self.positions.records, &mut self.positions.last.source_pos, pos.0)
    }

    /// Replaces the contents of `out` with the metadata.
    pub fn finish(&self, out: &mut Vec<u8>) -> Result<(), OutOfMemory> {
        let Self { frame, sites, pool, patches, positions, .. } = self;
        let sized = [frame, &sites.index, &sites.records, pool, patches, &positions.index];
        out.clear();
        sized.iter().try_for_each(|section| put(out, section.len() as u64))?;
        sized.iter().try_for_each(|section| out.extend_from_slice(section))?;
        out.extend_from_slice(&positions.records)
    }

    /// The place in the pool of a frame's parent, method and locals.
    fn base(&mut self, frame: FrameEntry<'_>) -> Written<u32> {
        let parent = self.parent;
        self.pooled(|out| {
            put(out, parent)?;
            put(out, frame.method)?;
            put(out, frame.locals.len() as u64)?;
            put_values(out, frame.locals)
        })
    }

    /// The place in the pool of what `write` appends, or of an earlier copy.
    fn pooled(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Written) -> Written<u32> {
        self.recent.resize(1 << RECENT_BITS, 0)?;
        let start = self.pool.len();
        write(&mut self.pool)?;
        let (old, new) = self.pool.split_at(start);
        let mix = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x9e37_79b1);
        let recent = &mut self.recent[(new.iter().fold(1, mix) >> (32 - RECENT_BITS)) as usize];
        if old[*recent as usize..].starts_with(new) {
            self.pool.truncate(start);
        } else {
            *recent = start as u32;
        }
        Ok(*recent)
    }
}

fn put_stack(out: &mut Vec<u8>, frame: FrameEntry<'_>) -> Written {
    put(out, frame.stack.len() as u64 * Resume::ALL.len() as u64 + frame.resume as u64)?;
    put_values(out, frame.stack)
}
