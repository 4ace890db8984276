//! A fixed heap that counts, and that can be made smaller.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::{Cell, UnsafeCell};
use core::ptr::{NonNull, null_mut};

/// The heap of a boot test.
pub const HEAP_BYTES: usize = 1 << 20;

pub struct Heap {
    blocks: UnsafeCell<linked_list_allocator::Heap>,
    /// The bytes in use.
    pub live: Cell<usize>,
    /// The most that they have been.
    pub peak: Cell<usize>,
    /// The most that they may be.
    pub limit: Cell<usize>,
    /// How many blocks have been asked for.
    pub requests: Cell<usize>,
}

// SAFETY: there is one core, and no interrupt handler allocates.
unsafe impl Sync for Heap {}

#[global_allocator]
pub static HEAP: Heap = Heap {
    blocks: UnsafeCell::new(linked_list_allocator::Heap::empty()),
    live: Cell::new(0),
    peak: Cell::new(0),
    limit: Cell::new(usize::MAX),
    requests: Cell::new(0),
};

impl Heap {
    /// # Safety
    /// The memory must be unused, and this must be called once.
    pub unsafe fn init(&self, start: usize, bytes: usize) {
        // SAFETY: the caller guarantees both.
        unsafe { (*self.blocks.get()).init(start as *mut u8, bytes) }
    }
}

// SAFETY: the blocks are those of another allocator, and only one call is ever in progress.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.requests.update(|count| count + 1);
        let live = self.live.get() + layout.size();
        if live > self.limit.get() {
            return null_mut();
        }
        // SAFETY: see above.
        let block = unsafe { (*self.blocks.get()).allocate_first_fit(layout) };
        block.map_or(null_mut(), |block| {
            self.live.set(live);
            self.peak.update(|peak| peak.max(live));
            block.as_ptr()
        })
    }

    /// The peak counts a block that moves only once, as if it had grown in place.
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let peak = self.peak.get();
        // SAFETY: the caller guarantees the block and the size.
        unsafe {
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            self.peak.set(peak.max(self.live.get()));
            new
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.live.update(|live| live - layout.size());
        // SAFETY: the block came from `alloc`.
        unsafe { (*self.blocks.get()).deallocate(NonNull::new_unchecked(block), layout) }
    }
}
