//! The inlining table, which turns a source position into its chain of methods.

use inlay_base::{Id, IdVec, OutOfMemory, id};
use inlay_ic::MethodId;
use inlay_ir::SourcePos;

use crate::Location;

id! {
    /// The compiled method, or one inlined copy of a method.
    pub struct Entry = "entry";
}

impl Entry {
    /// The compiled method.
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct EntryData {
    method: MethodId,
    /// The source position of its position 0.
    base: u32,
    /// The source position of the call that it replaces.
    call: SourcePos,
}

/// Each entry owns a run of source positions, one for each position in its method. The compiled
/// method's start at 0, so they equal its own.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct InlineTable {
    entries: IdVec<Entry, EntryData>,
    end: u32,
}

impl InlineTable {
    /// The source position that stands for `pos` in the method of `entry`.
    #[inline]
    pub fn position(&self, entry: Entry, pos: u32) -> SourcePos {
        SourcePos(self.entries.lookup(entry).map_or(pos, |entry| entry.base.wrapping_add(pos)))
    }

    /// The method and position that `position` stands for, then the call that it is inlined at, and
    /// so on out to the compiled method.
    pub fn chain(&self, position: SourcePos) -> impl Iterator<Item = Location> + Clone {
        let find = |SourcePos(position)| {
            let index =
                self.entries.partition_point(|entry| entry.base <= position).checked_sub(1)?;
            Some((index, position - self.entries[Entry::new(index)].base))
        };
        let entry = |index| &self.entries[Entry::new(index)];
        core::iter::successors(find(position), move |&(index, _)| {
            // A table that was stored may be damaged, and must not lead round in a circle.
            find(entry(index).call).filter(|&(outer, _)| outer < index)
        })
        .map(move |(index, pos)| Location { method: entry(index).method, pos })
    }

    /// The method of each entry, the compiled one first.
    pub fn methods(&self) -> impl ExactSizeIterator<Item = MethodId> {
        self.entries.iter().map(|entry| entry.method)
    }

    /// The total size of those methods.
    pub fn total_size(&self) -> u32 {
        self.end
    }

    /// A copy, to keep beside the installed code.
    pub fn try_clone(&self) -> Result<Self, OutOfMemory> {
        let mut copy = Self { end: self.end, ..Self::default() };
        copy.entries.extend_from_slice(&self.entries)?;
        Ok(copy)
    }

    /// What each entry was [added](Self::add) with, in order.
    pub fn entries(&self) -> impl Iterator<Item = (MethodId, u32, SourcePos)> {
        let ends = self.entries.iter().skip(1).map(|next| next.base).chain([self.end]);
        self.entries.iter().zip(ends).map(|(it, end)| (it.method, end - it.base, it.call))
    }

    /// Adds an entry for a method of this size, unless the positions have run out. After the first,
    /// `call` must lie in an earlier entry.
    pub fn add(
        &mut self,
        method: MethodId,
        size: u32,
        call: SourcePos,
    ) -> Result<Option<Entry>, OutOfMemory> {
        let Some(end) = self.end.checked_add(size.max(1)) else { return Ok(None) };
        let entry = self.entries.add(EntryData { method, base: self.end, call })?;
        self.end = end;
        Ok(Some(entry))
    }

    /// Removes `entry` and all later ones.
    pub(crate) fn remove_from(&mut self, entry: Entry) {
        self.end = self.entries.lookup(entry).map_or(self.end, |entry| entry.base);
        self.entries.truncate(entry.index());
    }
}
