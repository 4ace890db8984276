//! Code memory from Linux.
//!
//! A page that holds running code can be neither made writable nor taken away. So a write builds
//! a copy of the pages that it touches elsewhere, turns the copy from writable to executable, and
//! moves it over the original with `mremap`. That is one step as other threads see it: one that
//! faults meanwhile waits in the kernel, then finds the same code at the same address.
//!
//! A second, writable mapping would be cheaper, but it would leave code open to stray writes, and
//! it would have to be shared memory, which a forked child and its parent would both overwrite.

use core::ffi::c_void;
use core::ops::Range;
use core::ptr::null_mut;

use rustix::io::Errno;
use rustix::mm::{self, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use rustix::param::page_size;
use rustix::thread::{MembarrierCommand, membarrier};

use crate::{Chunk, CodeMemory, MemoryError, Patch, host};

/// The smallest chunk. Its pages cost nothing until they are written.
const CHUNK_BYTES: usize = 256 << 10;

/// The kernel keeps each moved range as a mapping of its own, and limits their number. A write that
/// reaches a new page therefore takes along the pages before it, back to a multiple of this.
const MERGE_BYTES: usize = 64 << 10;

/// The default [`CodeMemory`].
///
/// No page is ever writable and executable at once, even through different addresses. Other threads
/// keep running while code is installed. After a `fork`, each process has its own copy of the code.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemMemory;

impl SystemMemory {
    /// Does now what the process's first write would. Call it before you start a thread: Linux then
    /// takes microseconds over it, and afterwards about ten milliseconds.
    pub fn prepare() {
        // A write reports any failure that matters.
        _ = sync_cores();
    }
}

// SAFETY: each chunk is a private mapping of its own, and `write` keeps the bytes around its range.
unsafe impl CodeMemory for SystemMemory {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        let len = bytes.max(CHUNK_BYTES).checked_next_multiple_of(page_size());
        let len = len.ok_or(Errno::NOMEM).map_err(failed("mmap"))?;
        // `perf` hears of no move, so it must know the whole chunk as code from the start.
        map(len, ProtFlags::READ | ProtFlags::EXEC, MapFlags::empty())
    }

    unsafe fn write(
        &mut self,
        chunk: Chunk,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), MemoryError> {
        let (page, end) = (page_size(), offset + bytes.len());
        let unit = if offset.next_multiple_of(page) < end { MERGE_BYTES.max(page) } else { page };
        // SAFETY: the caller's guarantees carry over.
        unsafe { replace(chunk, offset..end, bytes.len(), unit, |copy, at| copy.store(at, bytes)) }
    }

    unsafe fn patch(
        &mut self,
        chunk: Chunk,
        patches: &mut dyn Iterator<Item = Patch<'_>>,
        range: Range<usize>,
    ) -> Result<(), MemoryError> {
        let start = range.start;
        // SAFETY: the caller's guarantees carry over, and every patch lies in the range.
        unsafe {
            replace(chunk, range, 0, page_size(), |copy, at| {
                patches.for_each(|patch| copy.store(at + patch.offset - start, patch.bytes));
            })
        }
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        // SAFETY: the caller guarantees that the mapping is ours and unused. Unmapping fails only
        // at the limit on mappings, and then there is nothing to do but leave it.
        let _ = unsafe { mm::munmap(chunk.run as *mut c_void, chunk.len) };
    }
}

/// A quicker [`CodeMemory`] for a VM with one thread. A write makes its pages writable in place, and
/// then executable again, so they are never both.
#[derive(Debug)]
pub struct SingleThreadMemory(());

impl SingleThreadMemory {
    /// The provider.
    ///
    /// # Safety
    /// Only the thread that installs and invalidates the code may run it. After an error from
    /// `mprotect`, code that shares a page with the failed write may no longer be executable.
    pub unsafe fn new() -> Self {
        Self(())
    }
}

// SAFETY: the chunks are those of `SystemMemory`, and nothing runs while their pages are writable.
unsafe impl CodeMemory for SingleThreadMemory {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        SystemMemory.allocate(bytes)
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        let patch = &mut core::iter::once(Patch { offset: at, bytes });
        // SAFETY: the caller's guarantees carry over, and `patch` takes bytes of any length.
        unsafe { self.patch(chunk, patch, at..at + bytes.len()) }
    }

    unsafe fn patch(
        &mut self,
        chunk: Chunk,
        patches: &mut dyn Iterator<Item = Patch<'_>>,
        range: Range<usize>,
    ) -> Result<(), MemoryError> {
        let first = range.start - range.start % page_size();
        let (start, len) = ((chunk.run + first) as *mut c_void, range.end - first);
        // SAFETY: the pages are the chunk's, and the one thread that runs them is here.
        unsafe {
            let allow = |flags| mm::mprotect(start, len, MprotectFlags::READ | flags);
            allow(MprotectFlags::WRITE).map_err(failed("mprotect"))?;
            patches.for_each(|patch| chunk.store(patch.offset, patch.bytes));
            allow(MprotectFlags::EXEC).map_err(failed("mprotect"))
        }
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.release(chunk) }
    }
}

/// Replaces the pages that `range` touches, and those before it back to a multiple of `unit`, with a
/// copy. `edit` gets the copy and the position of the range in it, and must write the first
/// `overwritten` bytes of the range.
///
/// # Safety
/// The range must lie in a live chunk, and the edit must suit whatever runs there.
unsafe fn replace(
    chunk: Chunk,
    range: Range<usize>,
    overwritten: usize,
    unit: usize,
    edit: impl FnOnce(Chunk, usize),
) -> Result<(), MemoryError> {
    let first = range.start - range.start % unit;
    let len = range.end.next_multiple_of(page_size()) - first;
    let copy = map(len, ProtFlags::READ | ProtFlags::WRITE, MapFlags::POPULATE)?;
    // SAFETY: the chunk is whole readable pages, which only this function changes, and the copy is
    // new. The copy differs from the pages that it replaces only by the edit.
    unsafe {
        // Reading a page that was never written would cost a fault.
        for kept in [first..range.start, range.start + overwritten..first + len] {
            let bytes = core::slice::from_raw_parts((chunk.run + kept.start) as _, kept.len());
            copy.store(kept.start - first, bytes);
        }
        edit(copy, range.start - first);
        seal_and_move(copy, chunk.run + first).inspect_err(|_| SystemMemory.release(copy))?;
        // An instruction cache may be indexed by virtual address.
        host::sync_code(chunk.run + range.start, chunk.run + range.start, range.len());
    }
    sync_cores()
}

fn map(len: usize, protection: ProtFlags, flags: MapFlags) -> Result<Chunk, MemoryError> {
    // SAFETY: the kernel chooses an unused address.
    let start =
        unsafe { mm::mmap_anonymous(null_mut(), len, protection, flags | MapFlags::PRIVATE) };
    let start = start.map_err(failed("mmap"))? as usize;
    Ok(Chunk { run: start, write: start, len })
}

/// Makes `copy` executable and moves it to `to`.
///
/// # Safety
/// `copy` must be an unused mapping, and fit to replace whatever is at `to`.
unsafe fn seal_and_move(copy: Chunk, to: usize) -> Result<(), MemoryError> {
    let (from, len) = (copy.run as *mut c_void, copy.len);
    // SAFETY: the caller guarantees both ranges.
    unsafe {
        mm::mprotect(from, len, MprotectFlags::READ | MprotectFlags::EXEC)
            .map_err(failed("mprotect"))?;
        mm::mremap_fixed(from, len, len, MremapFlags::MAYMOVE, to as *mut c_void)
            .map_err(failed("mremap"))?;
    }
    Ok(())
}

/// Makes every other thread of the process discard the instructions that it has fetched.
fn sync_cores() -> Result<(), MemoryError> {
    let sync = || membarrier(MembarrierCommand::PrivateExpeditedSyncCore);
    // The first call in a process is refused, because it has not yet registered.
    let register = || membarrier(MembarrierCommand::RegisterPrivateExpeditedSyncCore);
    match sync().or_else(|_| register().and_then(|()| sync())) {
        // Some sandboxes lack the call. With coherent caches, the TLB flush of the move has already
        // left no core a way to fetch the old bytes.
        Err(_) if host::COHERENT_CACHES => Ok(()),
        result => result.map_err(failed("membarrier")),
    }
}

fn failed(operation: &'static str) -> impl Fn(Errno) -> MemoryError {
    move |errno| MemoryError { operation, code: errno.raw_os_error() }
}
