//! The buffer that encoders write to, and branch relaxation.
//!
//! Branches and padding take no room in the buffer: they are gaps, listed beside it. A position is a
//! `Mark`, which counts both the bytes and the gaps before it. At the end every branch starts at
//! its longest size and shrinks if its label is near enough. Distances only fall, so any number of
//! rounds gives correct code, and two leave almost nothing to gain.
//!
//! Methods do not return errors. A failed allocation is remembered, and reported at the end.

use inlay_base::{Error, Id, IdVec, Limit, Limits, OutOfMemory, Result, Vec, id};
use inlay_ir::{SourcePos, Symbol, TrapCode};

use crate::{Code, Reloc, RelocKind, Target, TrapSite, Unwind};

id! {
    /// A position in the code.
    pub struct Label = "L";
}

const SHRINKING_ROUNDS: usize = 2;
/// Most runs of bytes between gaps are no longer than this, and a copy of a fixed size is quicker.
const SHORT_RUN: usize = 64;
/// How far back to look for a literal or trap stub to share.
const SHARING_WINDOW: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Mark {
    bytes: u32,
    gaps: u32,
}

#[derive(Clone, Copy)]
struct Gap {
    /// The bytes before it.
    at: u32,
    /// The total size of the gaps before it.
    shift: u32,
    size: u32,
    /// A branch's destination; none for padding.
    label: Label,
    /// The target's code for a branch, or the alignment that padding reaches.
    code: u32,
}

/// Four bytes that hold the distance from `base` to `label`.
struct Distance {
    at: Mark,
    base: Mark,
    label: Label,
}

#[derive(Clone, Copy)]
pub(crate) struct TrapStub {
    pub label: Label,
    pub code: TrapCode,
    pub pos: SourcePos,
}

/// Machine code under construction.
#[derive(Default)]
pub struct Asm {
    /// Longer than the code, so that a write can always be eight bytes wide.
    buffer: Vec<u8>,
    len: usize,
    /// Where [`Self::straight_line`] starts.
    line_start: usize,
    gaps: Vec<Gap>,
    labels: IdVec<Label, Mark>,
    distances: Vec<Distance>,
    relocs: Vec<(Mark, RelocKind, Symbol)>,
    traps: Vec<(Mark, TrapCode, SourcePos)>,
    data: Vec<(Mark, Mark)>,
    notes: Vec<(Mark, Unwind)>,
    pub(crate) keeps_notes: bool,
    literals: Vec<(Label, u64)>,
    /// Jump tables that wait for the end: each one's label and number of entries.
    tables: Vec<(Label, usize)>,
    table_entries: Vec<Label>,
    pub(crate) trap_stubs: Vec<TrapStub>,
    /// The source position that trap sites get.
    pub(crate) pos: SourcePos,
    align: u32,
    failed: bool,
}

impl Asm {
    /// Empties the buffer for the next function.
    pub fn clear(&mut self) {
        (self.len, self.line_start) = (0, 0);
        self.gaps.clear();
        self.labels.clear();
        self.distances.clear();
        self.relocs.clear();
        self.traps.clear();
        self.data.clear();
        self.notes.clear();
        self.literals.clear();
        self.tables.clear();
        self.table_entries.clear();
        self.trap_stubs.clear();
        self.align = 1;
        self.failed = false;
    }

    /// Appends the low `len` bytes of `bits`, least significant first.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn put(&mut self, bits: u64, len: usize) {
        match self.buffer.get_mut(self.len..self.len + 8) {
            Some(place) => {
                place.copy_from_slice(&bits.to_le_bytes());
                self.len += len;
            }
            None => self.grow_and_put(bits, len),
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_put(&mut self, bits: u64, len: usize) {
        if !self.failed && self.buffer.resize(2 * self.len + 256, 0).is_ok() {
            self.put(bits, len);
        } else {
            self.failed = true;
        }
    }

    /// How many bytes have been appended.
    pub fn position(&self) -> usize {
        self.len
    }

    /// A label that is not bound yet.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn label(&mut self) -> Label {
        let label = self.labels.add(Mark::default());
        self.failed |= label.is_err();
        label.unwrap_or_default()
    }

    /// Makes labels 0 to `count - 1`, in an empty buffer.
    pub(crate) fn reserve_labels(&mut self, count: usize) -> Result<(), OutOfMemory> {
        self.labels.reset(count, Mark::default())
    }

    /// Puts `label` here.
    #[inline]
    pub fn bind(&mut self, label: Label) {
        let mark = self.mark();
        if let Some(place) = self.labels.get_mut(label.index()) {
            *place = mark;
        }
        self.end_straight_line();
    }

    /// The latest bytes, all of which run before the next instruction does. Branches, which were
    /// not taken, are left out.
    #[inline]
    pub fn straight_line(&self) -> &[u8] {
        self.buffer.get(self.line_start..self.len).unwrap_or_default()
    }

    /// Empties [`Self::straight_line`].
    #[inline]
    pub fn end_straight_line(&mut self) {
        self.line_start = self.len;
    }

    /// Appends a branch to `label`. The target gets `code` back when the distance is known.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn branch(&mut self, code: u32, label: Label) {
        let gap = Gap { at: self.len as u32, shift: 0, size: 0, label, code };
        self.failed |= self.gaps.push(gap).is_err();
    }

    /// Pads up to a multiple of `align`, a power of two.
    pub fn align(&mut self, align: u32) {
        self.align = self.align.max(align);
        self.branch(align, Label::NONE);
    }

    /// Notes that the next bytes refer to `symbol`.
    #[inline]
    pub fn reloc(&mut self, kind: RelocKind, symbol: Symbol) {
        self.failed |= self.relocs.push((self.mark(), kind, symbol)).is_err();
    }

    /// Notes that the next instruction can trap.
    #[inline]
    pub fn trap_site(&mut self, code: TrapCode) {
        self.failed |= self.traps.push((self.mark(), code, self.pos)).is_err();
    }

    /// Notes what the last instruction did to the frame.
    #[inline(always)]
    pub fn note(&mut self, change: Unwind) {
        if self.keeps_notes {
            self.keep_note(change);
        }
    }

    #[cold]
    #[inline(never)]
    fn keep_note(&mut self, change: Unwind) {
        self.failed |= self.notes.push((self.mark(), change)).is_err();
    }

    /// A label, out of line, that raises a trap for the current source position.
    pub fn trap_label(&mut self, code: TrapCode) -> Label {
        let mut recent = self.trap_stubs.iter().rev().take(SHARING_WINDOW);
        if let Some(stub) = recent.find(|stub| (stub.code, stub.pos) == (code, self.pos)) {
            return stub.label;
        }
        let label = self.label();
        self.failed |= self.trap_stubs.push(TrapStub { label, code, pos: self.pos }).is_err();
        label
    }

    /// A label, after the code, on eight aligned bytes that hold `bits`.
    pub fn literal(&mut self, bits: u64) -> Label {
        let mut recent = self.literals.iter().rev().take(SHARING_WINDOW);
        if let Some(&(label, _)) = recent.find(|literal| literal.1 == bits) {
            return label;
        }
        let label = self.label();
        self.failed |= self.literals.push((label, bits)).is_err();
        label
    }

    /// Appends four bytes that hold the distance from their own end to `label`.
    pub fn distance_to(&mut self, label: Label) {
        let at = self.mark();
        self.put(0, 4);
        self.failed |= self.distances.push(Distance { at, base: self.mark(), label }).is_err();
    }

    /// Appends a jump table: for each case, four bytes that hold its distance from the table.
    pub fn table(&mut self, cases: &[Label]) {
        let base = self.mark();
        for &label in cases {
            self.failed |= self.distances.push(Distance { at: self.mark(), base, label }).is_err();
            self.put(0, 4);
        }
        self.failed |= self.data.push((base, self.mark())).is_err();
    }

    /// A label, after the code, on an aligned [`table`](Self::table).
    pub fn distant_table(&mut self, cases: &[Label]) -> Label {
        let label = self.label();
        self.failed |= self.table_entries.extend_from_slice(cases).is_err()
            || self.tables.push((label, cases.len())).is_err();
        label
    }

    /// Adds the literals and tables, sizes the branches, and writes the result to `code`.
    pub fn finish<T: Target>(&mut self, limits: &Limits, code: &mut Code) -> Result<()> {
        self.append_data();
        // A last, empty gap gives every mark a gap to take its shift from.
        self.align(1);
        if self.failed {
            return Err(Error::OutOfMemory);
        }
        limits.check(Limit::CodeBytes, self.len + self.gaps.len() - 1)?;
        let size = self.len + self.size_gaps::<T>() as usize;
        limits.check(Limit::CodeBytes, size)?;

        code.align = self.align;
        code.metadata.clear();
        code.bytes.reset(size, 0)?;
        self.write::<T>(&mut code.bytes);
        code.relocs.clear();
        let relocs = self.relocs.iter();
        code.relocs.extend(relocs.map(|&(at, kind, symbol)| Reloc {
            offset: self.offset(at),
            kind,
            symbol,
        }))?;
        code.traps.clear();
        let traps = self.traps.iter();
        code.traps.extend(traps.map(|&(at, code, pos)| TrapSite {
            offset: self.offset(at),
            code,
            pos,
        }))?;
        code.unwind.clear();
        code.unwind.extend(self.notes.iter().map(|&(at, change)| (self.offset(at), change)))?;
        code.data.clear();
        Ok(code
            .data
            .extend(self.data.iter().map(|&(start, end)| self.offset(start)..self.offset(end)))?)
    }

    /// A new label, bound here, that is only for metadata. It leaves the straight line whole, so
    /// asking for source positions does not change the code.
    pub(crate) fn here(&mut self) -> Label {
        let (label, line_start) = (self.label(), self.line_start);
        self.bind(label);
        self.line_start = line_start;
        label
    }

    /// The offset of a label, after [`Self::finish`].
    pub(crate) fn offset_of(&self, label: Label) -> u32 {
        self.offset(self.labels[label])
    }

    #[inline(always)]
    fn mark(&self) -> Mark {
        Mark { bytes: self.len as u32, gaps: self.gaps.len() as u32 }
    }

    #[inline(always)]
    fn offset(&self, mark: Mark) -> u32 {
        mark.bytes + self.gaps[mark.gaps as usize].shift
    }

    fn append_data(&mut self) {
        if !self.literals.is_empty() {
            self.align(8);
            let start = self.mark();
            for index in 0..self.literals.len() {
                let (label, bits) = self.literals[index];
                self.bind(label);
                self.put(bits, 8);
            }
            self.failed |= self.data.push((start, self.mark())).is_err();
        } else if !self.tables.is_empty() {
            self.align(4);
        }
        let entries = core::mem::take(&mut self.table_entries);
        let mut rest = &*entries;
        for index in 0..self.tables.len() {
            let (label, len) = self.tables[index];
            self.bind(label);
            self.table(rest.split_off(..len).unwrap_or_default());
        }
        self.table_entries = entries;
    }

    /// Gives every gap its final size and shift, and returns their total.
    fn size_gaps<T: Target>(&mut self) -> u32 {
        let mut shift = 0;
        for gap in self.gaps.iter_mut() {
            gap.size = gap
                .label
                .some()
                .map_or(gap.code.wrapping_sub(1), |_| T::branch_size(gap.code, i32::MAX).into());
            gap.shift = shift;
            shift += gap.size;
        }
        for _ in 0..SHRINKING_ROUNDS {
            shift = 0;
            for index in 0..self.gaps.len() {
                let gap = self.gaps[index];
                self.gaps[index].shift = shift;
                if let Some(&mark) = self.labels.lookup(gap.label) {
                    // The gaps up to this one have their new shifts, and the rest their old ones.
                    let here = gap.at + if mark.gaps as usize > index { gap.shift } else { shift };
                    let distance = self.offset(mark).wrapping_sub(here) as i32;
                    self.gaps[index].size = gap.size.min(T::branch_size(gap.code, distance).into());
                }
                shift += self.gaps[index].size;
            }
        }
        // Until now, padding has been as long as it can be.
        shift = 0;
        for gap in self.gaps.iter_mut() {
            if gap.label == Label::NONE {
                gap.size = (gap.at + shift).wrapping_neg() & (gap.code - 1);
            }
            gap.shift = shift;
            shift += gap.size;
        }
        shift
    }

    fn write<T: Target>(&self, out: &mut [u8]) {
        let mut copied = 0;
        for gap in &self.gaps {
            let (end, start) = (gap.at as usize, (gap.at + gap.shift) as usize);
            let (to, from) = (&mut out[copied + gap.shift as usize..], &self.buffer[copied..]);
            match (to.first_chunk_mut::<SHORT_RUN>(), from.first_chunk()) {
                // What follows overwrites the excess.
                (Some(to), Some(from)) if end - copied <= SHORT_RUN => *to = *from,
                _ => to[..end - copied].copy_from_slice(&from[..end - copied]),
            }
            copied = end;
            let place = &mut out[start..start + gap.size as usize];
            match self.labels.lookup(gap.label) {
                Some(&mark) => {
                    T::write_branch(gap.code, self.offset(mark) as i32 - start as i32, place)
                }
                None => T::write_padding(place),
            }
        }
        for &Distance { at, base, label } in &self.distances {
            let distance = self.offset(self.labels[label]).wrapping_sub(self.offset(base));
            out[self.offset(at) as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
    }
}
