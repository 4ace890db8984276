//! The interface through which the embedder supplies memory for code.

use core::ops::Range;

use crate::{MemoryError, sync_code};

/// A change to code that threads may be running: one byte, or one aligned four-byte word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patch<'a> {
    /// The position in the chunk.
    pub offset: usize,
    /// What to put there.
    pub bytes: &'a [u8],
}

impl Patch<'_> {
    pub(crate) fn is_one_store(&self) -> bool {
        matches!((self.bytes.len(), self.offset % 4), (1, _) | (4, 0))
    }
}

/// A range of memory for code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk {
    /// The address that its first byte runs at: a multiple of
    /// [`Code::MAX_ALIGN`](inlay_codegen::Code::MAX_ALIGN).
    pub run: usize,
    /// The address that its first byte is written through. Only the provider uses this.
    pub write: usize,
    /// Its size in bytes.
    pub len: usize,
}

impl Chunk {
    /// Stores `bytes` at `offset` through the write address, and does the cache maintenance that
    /// lets this core run them. Other cores have yet to synchronise.
    ///
    /// # Safety
    /// That range must be writable at [`Self::write`] and readable at [`Self::run`]. It must be
    /// unused, or else be a [`Patch`], which is stored in one access.
    pub unsafe fn store(&self, offset: usize, bytes: &[u8]) {
        let write = self.write + offset;
        // SAFETY: the caller guarantees both mappings, and that nothing else writes the range.
        unsafe {
            match *bytes {
                [byte] => (write as *mut u8).write_volatile(byte),
                [a, b, c, d] if write.is_multiple_of(4) => {
                    (write as *mut u32).write_volatile(u32::from_ne_bytes([a, b, c, d]));
                }
                _ => (write as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
            }
            sync_code(write, self.run + offset, bytes.len());
        }
    }
}

/// A source of memory for a [`CodeSpace`](crate::CodeSpace).
///
/// This one serves a single core from one range that is mapped twice:
///
/// ```
/// use inlay_runtime::{Chunk, CodeMemory, MemoryError};
///
/// struct Firmware(Option<Chunk>);
///
/// // SAFETY: the chunk is mapped for good, and is lent to one borrower at a time.
/// unsafe impl CodeMemory for Firmware {
///     fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
///         let full = MemoryError { operation: "allocate", code: 0 };
///         self.0.take_if(|chunk| chunk.len >= bytes).ok_or(full)
///     }
///
///     unsafe fn write(&mut self, chunk: Chunk, at: usize, code: &[u8]) -> Result<(), MemoryError> {
///         // SAFETY: the caller passes an unused range of the chunk, or a patch.
///         unsafe { chunk.store(at, code) };
///         Ok(())
///     }
///
///     unsafe fn release(&mut self, chunk: Chunk) {
///         self.0 = Some(chunk);
///     }
/// }
/// ```
///
/// # Safety
/// Chunks must not overlap. Bytes that were written must stay readable and executable at their run
/// address until they are overwritten or their chunk is released.
pub unsafe trait CodeMemory {
    /// Provides a chunk of at least `bytes`. Later functions fill whatever is left over.
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError>;

    /// Puts `bytes` at `offset` in the chunk, so that every core can run them on return. Other
    /// threads may be running the code around them, on the same page, throughout.
    ///
    /// # Safety
    /// The chunk must be a live one from this provider, and the range within it. The range must be
    /// unused, unless this is the default [`Self::patch`] at work.
    unsafe fn write(
        &mut self,
        chunk: Chunk,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), MemoryError>;

    /// Changes code that threads may be running. On success no core runs the old bytes any more.
    /// On failure any of the patches may have been made. None is ever seen half made.
    ///
    /// The default passes each to [`Self::write`], which is right if that uses [`Chunk::store`].
    /// Override it to synchronise the cores only once.
    ///
    /// # Safety
    /// The chunk must be a live one from this provider, `range` within it and the patches within
    /// that. Each must be a change that the processor allows in running code.
    unsafe fn patch(
        &mut self,
        chunk: Chunk,
        patches: &mut dyn Iterator<Item = Patch<'_>>,
        range: Range<usize>,
    ) -> Result<(), MemoryError> {
        let _ = range;
        for patch in patches {
            // SAFETY: the caller's guarantees carry over.
            unsafe { self.write(chunk, patch.offset, patch.bytes)? };
        }
        Ok(())
    }

    /// Takes a chunk back.
    ///
    /// # Safety
    /// The chunk must be a live one from this provider, and no longer in use.
    unsafe fn release(&mut self, chunk: Chunk);
}

/// Makes a pointer to a provider a provider too.
macro_rules! forward {
    ($pointer:ty $(, $provider:ident)?) => {
        // SAFETY: each method passes straight on to a provider.
        unsafe impl$(<$provider: CodeMemory + ?Sized>)? CodeMemory for $pointer {
            fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
                (**self).allocate(bytes)
            }

            unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
                // SAFETY: the caller's guarantees carry over.
                unsafe { (**self).write(chunk, at, bytes) }
            }

            unsafe fn patch(
                &mut self,
                chunk: Chunk,
                patches: &mut dyn Iterator<Item = Patch<'_>>,
                range: Range<usize>,
            ) -> Result<(), MemoryError> {
                // SAFETY: the caller's guarantees carry over.
                unsafe { (**self).patch(chunk, patches, range) }
            }

            unsafe fn release(&mut self, chunk: Chunk) {
                // SAFETY: the caller's guarantees carry over.
                unsafe { (**self).release(chunk) }
            }
        }
    };
}

forward!(&mut M, M);
forward!(alloc::boxed::Box<dyn CodeMemory + Send + Sync>);
