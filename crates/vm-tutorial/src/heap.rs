//! A copying collector with two spaces.
//!
//! An object is a header and then its slots. The header has the class in its low half and the number
//! of slots in its high half. Once the object has been copied, it has `MOVED` and the copy's index.

use alloc::vec::Vec;

use inlay_jit::ic::ClassId;

use crate::value::Value;

const MOVED: u32 = u32::MAX;
const FIRST_WORDS: usize = 1 << 15;

pub fn header(class: ClassId, slots: usize) -> u64 {
    (slots as u64) << 32 | u64::from(class.0)
}

#[derive(Default)]
pub struct Heap {
    /// The address of the next object. Compiled code advances it too.
    pub top: usize,
    /// The address that `top` may reach before the next collection.
    pub limit: usize,
    space: Vec<u64>,
    spare: Vec<u64>,
}

impl Heap {
    fn index(&self, address: usize) -> usize {
        (address - self.space.as_ptr().addr()) / 8
    }

    fn address(&mut self, index: usize) -> usize {
        self.space.as_mut_ptr().expose_provenance() + 8 * index
    }

    pub fn class_of(&self, value: Value) -> ClassId {
        match value.is_object() {
            true => ClassId(self.space[self.index(value.0 as usize)] as u32),
            false => value.immediate_class(),
        }
    }

    /// The fields of an object, or the elements of an array.
    pub fn slots(&mut self, object: Value) -> &mut [u64] {
        let index = self.index(object.0 as usize);
        let len = (self.space[index] >> 32) as usize;
        &mut self.space[index + 1..][..len]
    }

    pub fn has_room(&self, slots: usize) -> bool {
        slots < (self.limit - self.top) / 8
    }

    /// Makes an object whose slots the caller must fill. There must be room.
    pub fn allocate(&mut self, class: ClassId, slots: usize) -> Value {
        let (index, object) = (self.index(self.top), Value(self.top as u64 + 1));
        self.space[index] = header(class, slots);
        self.top += 8 * (slots + 1);
        object
    }

    /// Collects, and grows up to `most_bytes` a space until `slots` more leave it half empty.
    /// `roots` must show its visitor every value that is outside the heap.
    pub fn collect(
        &mut self,
        slots: usize,
        most_bytes: usize,
        mut roots: impl FnMut(&mut dyn FnMut(&mut u64)),
    ) {
        let live = self.copy(self.space.len(), &mut roots);
        let wanted = live.saturating_add(slots).saturating_add(1).saturating_mul(2);
        if wanted > self.space.len() {
            let most = (most_bytes / 8).min(MOVED as usize).max(self.space.len());
            let words = wanted.max(2 * self.space.len()).max(FIRST_WORDS).min(most);
            self.copy(words, &mut roots);
        }
        self.restrict(most_bytes);
    }

    /// Leaves no room beyond `most_bytes`, even in a space that was allowed to grow further.
    pub fn restrict(&mut self, most_bytes: usize) {
        if most_bytes / 8 < self.space.len() {
            self.limit = self.address(most_bytes / 8).max(self.top);
        }
    }

    /// Moves what is live to a space of `words`, if that can be had, and says how many it fills.
    fn copy(&mut self, words: usize, roots: &mut impl FnMut(&mut dyn FnMut(&mut u64))) -> usize {
        let used = if self.space.is_empty() { 0 } else { self.index(self.top) };
        if self.spare.try_reserve_exact(words.saturating_sub(self.spare.len())).is_err() {
            return used;
        }
        self.spare.resize(words, 0);
        core::mem::swap(&mut self.space, &mut self.spare);
        (self.top, self.limit) = (self.address(0), self.address(words));
        roots(&mut |root| *root = self.forward(*root));
        let mut scan = 0;
        while scan < self.index(self.top) {
            let end = scan + 1 + (self.space[scan] >> 32) as usize;
            (scan + 1..end).for_each(|slot| self.space[slot] = self.forward(self.space[slot]));
            scan = end;
        }
        scan
    }

    fn forward(&mut self, value: u64) -> u64 {
        if !Value(value).is_object() {
            return value;
        }
        let old = (value as usize - self.spare.as_ptr().addr()) / 8;
        if self.spare[old] as u32 != MOVED {
            let (new, words) = (self.index(self.top), 1 + (self.spare[old] >> 32) as usize);
            self.space[new..][..words].copy_from_slice(&self.spare[old..][..words]);
            self.spare[old] = header(ClassId(MOVED), new);
            self.top += 8 * words;
        }
        self.address((self.spare[old] >> 32) as usize) as u64 + 1
    }
}
