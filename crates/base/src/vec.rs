//! A vector whose growth can fail.

use core::fmt;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut, Index, IndexMut};
use core::slice::SliceIndex;

use crate::OutOfMemory;

/// A growable array. Every method that may allocate returns a `Result`, and leaves the contents
/// valid when it fails. Clearing keeps the capacity, so a reused vector stops allocating.
#[derive(PartialEq, Eq)]
pub struct Vec<T>(ManuallyDrop<alloc::vec::Vec<T>>);

/// This only lets a build for size free each table of a context with one call.
impl<T> Drop for Vec<T> {
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    fn drop(&mut self) {
        drop(core::mem::take(&mut *self.0));
    }
}

impl<T> Vec<T> {
    /// An empty vector. This does not allocate.
    pub const fn new() -> Self {
        Self(ManuallyDrop::new(alloc::vec::Vec::new()))
    }

    /// Makes room for `extra` more items.
    #[inline]
    pub fn reserve(&mut self, extra: usize) -> Result<(), OutOfMemory> {
        if self.0.capacity() - self.0.len() < extra { self.grow(extra) } else { Ok(()) }
    }

    /// Makes room for `extra` more items, and no more.
    pub fn reserve_exact(&mut self, extra: usize) -> Result<(), OutOfMemory> {
        self.0.try_reserve_exact(extra).map_err(|_| OutOfMemory)
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, extra: usize) -> Result<(), OutOfMemory> {
        // A build for size would rather copy more often than leave half of each table empty.
        let grown = if cfg!(small) {
            let step = self.0.len() / 16 + 4;
            self.0.try_reserve_exact(extra.max(step))
        } else {
            self.0.try_reserve(extra)
        };
        grown.map_err(|_| OutOfMemory)
    }

    /// Appends an item.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn push(&mut self, item: T) -> Result<(), OutOfMemory> {
        // The loop lets the optimiser see that the standard `push` cannot grow.
        while self.0.len() == self.0.capacity() {
            self.grow(1)?;
        }
        self.0.push(item);
        Ok(())
    }

    /// Appends every item of an iterator.
    #[inline]
    pub fn extend(&mut self, items: impl IntoIterator<Item = T>) -> Result<(), OutOfMemory> {
        items.into_iter().try_for_each(|item| self.push(item))
    }

    /// Inserts an item at `index`, moving the later ones up.
    pub fn insert(&mut self, index: usize, item: T) -> Result<(), OutOfMemory> {
        self.reserve(1)?;
        self.0.insert(index, item);
        Ok(())
    }

    /// Removes the last item.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }

    /// Removes the item at `index`, moving the later ones down.
    pub fn remove(&mut self, index: usize) -> T {
        self.0.remove(index)
    }

    /// Removes the item at `index` and puts the last one in its place.
    #[inline]
    pub fn swap_remove(&mut self, index: usize) -> T {
        self.0.swap_remove(index)
    }

    /// Keeps the items that `keep` accepts, in order.
    #[inline]
    pub fn retain(&mut self, keep: impl FnMut(&mut T) -> bool) {
        self.0.retain_mut(keep);
    }

    /// Drops every item from `len` on.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// Drops every item.
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<T: Copy> Vec<T> {
    /// A vector with a copy of `items`.
    pub fn from_slice(items: &[T]) -> Result<Self, OutOfMemory> {
        let mut vec = Self::new();
        vec.extend_from_slice(items)?;
        Ok(vec)
    }

    /// Gives back the unused capacity, if there is the memory for a copy.
    #[cold]
    pub fn trim(&mut self) {
        let mut copy = alloc::vec::Vec::new();
        if copy.try_reserve_exact(self.0.len()).is_ok() {
            copy.extend_from_slice(&self.0);
            *self.0 = copy;
        }
    }

    /// Appends a copy of `items`.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result<(), OutOfMemory> {
        self.reserve(items.len())?;
        self.0.extend_from_slice(items);
        Ok(())
    }

    /// Sets the length, filling any new places with `item`.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn resize(&mut self, len: usize, item: T) -> Result<(), OutOfMemory> {
        self.reserve(len.saturating_sub(self.0.len()))?;
        if cfg!(small) {
            self.truncate(len);
            return (self.0.len()..len).try_for_each(|_| self.push(item));
        }
        self.0.resize(len, item);
        Ok(())
    }

    /// Replaces the contents with `len` copies of `item`.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn reset(&mut self, len: usize, item: T) -> Result<(), OutOfMemory> {
        self.clear();
        self.resize(len, item)
    }
}

impl<T> Default for Vec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Deref for Vec<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for Vec<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

/// A slice's own failure takes the index, the length and the place, which at a thousand places is
/// a twentieth of the library. Only a build with debug assertions pays for that.
#[cold]
#[inline(never)]
fn out_of_range() -> ! {
    panic!("an index is out of range")
}

impl<T, I: SliceIndex<[T]>> Index<I> for Vec<T> {
    type Output = I::Output;

    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn index(&self, index: I) -> &I::Output {
        if cfg!(debug_assertions) {
            return &self.0[index];
        }
        match self.0.get(index) {
            Some(found) => found,
            None => out_of_range(),
        }
    }
}

impl<T, I: SliceIndex<[T]>> IndexMut<I> for Vec<T> {
    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn index_mut(&mut self, index: I) -> &mut I::Output {
        if cfg!(debug_assertions) {
            return &mut self.0[index];
        }
        match self.0.get_mut(index) {
            Some(found) => found,
            None => out_of_range(),
        }
    }
}

impl<'a, T> IntoIterator for &'a Vec<T> {
    type Item = &'a T;
    type IntoIter = core::slice::Iter<'a, T>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl<T: fmt::Debug> fmt::Debug for Vec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (*self.0).fmt(f)
    }
}
