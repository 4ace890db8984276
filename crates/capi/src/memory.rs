//! The embedder's memory for code.

use core::ffi::{c_int, c_void};
use core::ops::Range;

use inlay_jit::{Chunk, CodeMemory, Error, MemoryError, Patch};

use crate::error::invalid;

/// A range of memory for code.
#[repr(C)]
pub struct inlay_chunk {
    /// The address that its first byte runs at: a multiple of 64.
    pub run: usize,
    /// The address that its first byte is written through.
    pub write: usize,
    pub len: usize,
}

impl From<Chunk> for inlay_chunk {
    fn from(Chunk { run, write, len }: Chunk) -> Self {
        Self { run, write, len }
    }
}

/// A source of memory for code. Inlay stores the bytes and maintains the caches. A callback that
/// returns an `int` returns 0, or else a number for the cause of its failure.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct inlay_code_memory {
    pub context: *mut c_void,
    /// Provides a chunk of at least `bytes`, which overlaps no other.
    pub allocate: Option<
        unsafe extern "C" fn(context: *mut c_void, bytes: usize, out: *mut inlay_chunk) -> c_int,
    >,
    /// Takes a chunk back.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void, chunk: *const inlay_chunk)>,
    /// Makes a range writable at the chunk's `write` address. NULL if it always is.
    pub unprotect: inlay_range_hook,
    /// Follows each write, even a patch: undoes `unprotect`, and has every other core synchronise.
    /// NULL if there is nothing to do.
    pub publish: inlay_range_hook,
}

/// Acts on `len` bytes at `offset` in a chunk. Other threads may be running the chunk throughout.
pub type inlay_range_hook = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        chunk: *const inlay_chunk,
        offset: usize,
        len: usize,
    ) -> c_int,
>;

fn outcome(operation: &'static str, code: c_int) -> Result<(), MemoryError> {
    if code == 0 { Ok(()) } else { Err(MemoryError { operation, code }) }
}

impl inlay_code_memory {
    /// Runs `store` between the two hooks.
    fn edit(
        &self,
        chunk: Chunk,
        range: Range<usize>,
        store: impl FnOnce(),
    ) -> Result<(), MemoryError> {
        // SAFETY: the embedder gave the hooks for this.
        let call = |hook: inlay_range_hook| unsafe {
            hook.map_or(0, |hook| hook(self.context, &chunk.into(), range.start, range.len()))
        };
        outcome("unprotect", call(self.unprotect))?;
        store();
        outcome("publish", call(self.publish))
    }
}

// SAFETY: the header asks of the callbacks what the trait does.
unsafe impl CodeMemory for inlay_code_memory {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        let mut chunk = inlay_chunk { run: 0, write: 0, len: 0 };
        // SAFETY: the embedder gave the callback for this.
        let code = self.allocate.map_or(-1, |it| unsafe { it(self.context, bytes, &mut chunk) });
        let inlay_chunk { run, write, len } = chunk;
        outcome("allocate", code).map(|()| Chunk { run, write, len })
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller vouches for the range, and the first hook has made it writable.
        self.edit(chunk, at..at + bytes.len(), || unsafe { chunk.store(at, bytes) })
    }

    unsafe fn patch(
        &mut self,
        chunk: Chunk,
        patches: &mut dyn Iterator<Item = Patch<'_>>,
        range: Range<usize>,
    ) -> Result<(), MemoryError> {
        // SAFETY: likewise.
        let store = |patch: Patch<'_>| unsafe { chunk.store(patch.offset, patch.bytes) };
        self.edit(chunk, range, || patches.for_each(store))
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        if let Some(release) = self.release {
            // SAFETY: the embedder gave the callback for this.
            unsafe { release(self.context, &chunk.into()) }
        }
    }
}

/// The embedder's provider, or the system's.
pub enum Provider {
    Given(inlay_code_memory),
    #[cfg(all(feature = "std", target_os = "linux"))]
    System(inlay_jit::SystemMemory),
}

impl Provider {
    pub fn new(memory: Option<&inlay_code_memory>) -> Result<Self, Error> {
        match memory {
            Some(&given) if given.allocate.is_some() && given.release.is_some() => {
                Ok(Self::Given(given))
            }
            #[cfg(all(feature = "std", target_os = "linux"))]
            None => Ok(Self::System(inlay_jit::SystemMemory)),
            _ => Err(invalid("code memory", "`allocate` and `release` are needed")),
        }
    }

    fn get(&mut self) -> &mut dyn CodeMemory {
        match self {
            Self::Given(memory) => memory,
            #[cfg(all(feature = "std", target_os = "linux"))]
            Self::System(memory) => memory,
        }
    }
}

// SAFETY: each method passes straight on to a provider.
unsafe impl CodeMemory for Provider {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        self.get().allocate(bytes)
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller's guarantees carry over.
        unsafe { self.get().write(chunk, at, bytes) }
    }

    unsafe fn patch(
        &mut self,
        chunk: Chunk,
        patches: &mut dyn Iterator<Item = Patch<'_>>,
        range: Range<usize>,
    ) -> Result<(), MemoryError> {
        // SAFETY: the caller's guarantees carry over.
        unsafe { self.get().patch(chunk, patches, range) }
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        // SAFETY: the caller's guarantees carry over.
        unsafe { self.get().release(chunk) }
    }
}
