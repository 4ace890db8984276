//! A table of records in order of code offset.
//!
//! A record starts with its distance from the one before, and a two-bit kind. Its other numbers may
//! be changes from the last record of its group. The index has the offset and the place of each
//! group after the first, so a lookup is a binary search and a short scan.

use inlay_base::Vec;

use super::bytes::{Reader, Written, put};

const GROUP: u32 = 8;

/// The numbers that a group's records are written as changes from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Last {
    pub source_pos: u32,
    pub frame_pos: u32,
    pub pool: u32,
}

#[derive(Default)]
pub struct TableWriter {
    pub index: Vec<u8>,
    pub records: Vec<u8>,
    pub last: Last,
    offset: u32,
    count: u32,
}

impl TableWriter {
    pub fn clear(&mut self) {
        self.index.clear();
        self.records.clear();
        (self.last, self.offset, self.count) = Default::default();
    }

    pub fn start_record(&mut self, offset: u32, kind: u8) -> Written {
        if self.count > 0 && self.count.is_multiple_of(GROUP) {
            let entry = [offset, self.records.len() as u32].map(u32::to_le_bytes);
            self.index.extend_from_slice(entry.as_flattened())?;
            self.last = Last::default();
        }
        self.count += 1;
        let distance = offset.wrapping_sub(core::mem::replace(&mut self.offset, offset));
        put(&mut self.records, u64::from(distance) << 2 | u64::from(kind))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Table<'a> {
    pub index: Reader<'a>,
    pub records: Reader<'a>,
}

impl<'a> Table<'a> {
    pub fn start(&self) -> Cursor<'a> {
        Cursor { rest: self.records, ..Cursor::default() }
    }

    /// The start of the last group that begins at or before `offset`, or else of the first.
    #[inline]
    pub fn seek(&self, offset: u32) -> Cursor<'a> {
        let entries: &[[[u8; 4]; 2]] = self.index.0.as_chunks().0.as_chunks().0;
        let before = entries.partition_point(|entry| u32::from_le_bytes(entry[0]) <= offset);
        let Some(entry) = entries[..before].last() else { return self.start() };
        let [first, place] = entry.map(u32::from_le_bytes);
        let rest = self.records.at(place);
        Cursor {
            rest,
            offset: first.wrapping_sub(({ rest }.wide() >> 2) as u32),
            ..Cursor::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor<'a> {
    pub rest: Reader<'a>,
    pub last: Last,
    offset: u32,
    count: u32,
}

impl Cursor<'_> {
    /// The offset and kind of the next record. The caller reads the rest of it.
    #[inline]
    pub fn start_record(&mut self) -> Option<(u32, u8)> {
        self.rest.0.first()?;
        if self.count.is_multiple_of(GROUP) {
            self.last = Last::default();
        }
        let head = self.rest.wide();
        (self.offset, self.count) = (self.offset.wrapping_add((head >> 2) as u32), self.count + 1);
        Some((self.offset, head as u8 & 3))
    }
}
