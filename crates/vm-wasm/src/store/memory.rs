//! Linear memories.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use alloc::format;
use alloc::vec::Vec;
use core::ptr::NonNull;
use core::slice;

use super::{Store, Word};
use crate::module::layout::CONFINED_PADDING;
use crate::types::PAGE_BYTES;
use crate::{Config, Error, Memory, Result, SizeRange};

/// The most pages that a 32-bit address can reach.
const MAX_PAGES: u32 = 1 << 16;

/// Zeroed bytes from the global allocator.
struct Buffer {
    base: NonNull<u8>,
    layout: Layout,
    /// How many bytes at the end the memory never grows into.
    padding: usize,
}

impl Buffer {
    fn new(capacity: usize, padding: usize) -> Option<Self> {
        let layout = Layout::from_size_align((capacity + padding).max(1), 16).ok()?;
        // SAFETY: the size is not zero.
        Some(Self { base: NonNull::new(unsafe { alloc_zeroed(layout) })?, layout, padding })
    }

    /// Makes room for `wanted` bytes, and keeps the first `used`. It doubles where it can, up to
    /// `most`, so that growing page by page takes linear time.
    fn reserve(&mut self, used: usize, wanted: usize, most: usize) -> Option<()> {
        static ZEROS: [u8; 4096] = [0; 4096];
        let capacity = self.layout.size() - self.padding;
        if wanted <= capacity {
            return Some(());
        }
        let roomy = (capacity * 2).clamp(wanted, most);
        let new = Self::new(roomy, self.padding).or_else(|| Self::new(wanted, self.padding))?;
        // SAFETY: the buffers are distinct and initialised, and both have `used` bytes.
        let (from, to) = unsafe {
            let to = slice::from_raw_parts_mut(new.base.as_ptr(), used);
            (slice::from_raw_parts(self.base.as_ptr(), used), to)
        };
        // Pages that were never written then need never be backed.
        for (from, to) in from.chunks(ZEROS.len()).zip(to.chunks_mut(ZEROS.len())) {
            if from != ZEROS {
                to.copy_from_slice(from);
            }
        }
        *self = new;
        Some(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with the same layout.
        unsafe { dealloc(self.base.as_ptr(), self.layout) }
    }
}

enum Storage {
    Heap(Buffer),
    #[cfg(feature = "std")]
    Guarded(crate::os::Reservation),
}

pub struct MemoryData {
    storage: Storage,
    pub size: SizeRange,
    /// The most pages that it may grow to.
    limit: u32,
    /// Where each instance that uses it keeps its address and size.
    views: Vec<Word>,
}

impl MemoryData {
    fn new(size: SizeRange, config: &Config) -> Option<Self> {
        let padding = if config.target.env.confine { CONFINED_PADDING as usize } else { 0 };
        let storage = match () {
            #[cfg(feature = "std")]
            () if config.uses_signals() => Storage::Guarded(crate::os::Reservation::new()?),
            () => Storage::Heap(Buffer::new(0, padding)?),
        };
        let limit = size.max.unwrap_or(MAX_PAGES).min(config.max_memory_pages);
        let empty = SizeRange { min: 0, ..size };
        let mut memory = Self { storage, size: empty, limit, views: Vec::new() };
        memory.grow(size.min).map(|_| memory)
    }

    fn base(&self) -> *mut u8 {
        match &self.storage {
            Storage::Heap(buffer) => buffer.base.as_ptr(),
            #[cfg(feature = "std")]
            Storage::Guarded(reservation) => reservation.base(),
        }
    }

    fn len(&self) -> usize {
        bytes(self.size.min)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the storage has this many initialised bytes. Compiled code writes to them only
        // during a call, which borrows the store mutably.
        unsafe { slice::from_raw_parts(self.base(), self.len()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`.
        unsafe { slice::from_raw_parts_mut(self.base(), self.len()) }
    }

    /// Adds zeroed pages, and returns how many there were.
    pub fn grow(&mut self, extra: u32) -> Option<u32> {
        let old = self.size.min;
        let new = old.checked_add(extra).filter(|&pages| pages <= self.limit)?;
        match &mut self.storage {
            Storage::Heap(buffer) => buffer.reserve(bytes(old), bytes(new), bytes(self.limit))?,
            #[cfg(feature = "std")]
            Storage::Guarded(reservation) => reservation.open(bytes(old)..bytes(new))?,
        }
        self.size.min = new;
        self.views.iter().for_each(|view| view.publish(self.base(), self.len()));
        Some(old)
    }

    pub(super) fn add_view(&mut self, view: Word) {
        view.publish(self.base(), self.len());
        self.views.push(view);
    }
}

fn bytes(pages: u32) -> usize {
    pages as usize * PAGE_BYTES as usize
}

impl Store {
    /// A new memory, filled with zeros, for a module to import.
    pub fn new_memory(&mut self, size: SizeRange) -> Result<Memory> {
        if !(size.min..=MAX_PAGES).contains(&size.max.unwrap_or(MAX_PAGES)) {
            return Err(Error::usage("a memory's maximum must lie between its size and 65536"));
        }
        let (config, pages) = (self.engine.config(), size.min);
        self.memories.push(MemoryData::new(size, config).ok_or_else(|| {
            Error::Resources(match config.max_memory_pages {
                limit if pages > limit => {
                    format!("a memory of {pages} pages exceeds the limit of {limit}")
                }
                _ if config.uses_signals() => format!(
                    "cannot map a memory of {pages} pages within 8 GiB of address space; \
                     explicit bounds checks need no reservation"
                ),
                _ => format!("cannot allocate a memory of {pages} pages"),
            })
        })?);
        Ok(Memory(self.handle(self.memories.len() - 1)))
    }

    /// The bytes of a memory.
    pub fn memory(&self, memory: Memory) -> Result<&[u8]> {
        Ok(self.memories[self.index(memory.0)?].bytes())
    }

    /// The bytes of a memory, to change.
    pub fn memory_mut(&mut self, memory: Memory) -> Result<&mut [u8]> {
        let index = self.index(memory.0)?;
        Ok(self.memories[index].bytes_mut())
    }

    /// Adds pages to a memory, and returns how many it had.
    pub fn grow_memory(&mut self, memory: Memory, pages: u32) -> Result<u32> {
        let index = self.index(memory.0)?;
        let old = self.memories[index].grow(pages);
        old.ok_or_else(|| Error::Resources(format!("the memory cannot grow by {pages} pages")))
    }
}
