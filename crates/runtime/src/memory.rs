//! The interface through which the embedder supplies memory for code.

use crate::{MemoryError, sync_code};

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
    /// That range must be writable at [`Self::write`], readable at [`Self::run`], and not in use.
    pub unsafe fn store(&self, offset: usize, bytes: &[u8]) {
        let write = self.write + offset;
        // SAFETY: the caller guarantees both mappings, and that nothing else uses the range.
        unsafe {
            (write as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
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
///         // SAFETY: the caller passes an unused range of the chunk.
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
    /// The chunk must be a live one from this provider, and the range within it and not in use.
    unsafe fn write(
        &mut self,
        chunk: Chunk,
        offset: usize,
        bytes: &[u8],
    ) -> Result<(), MemoryError>;

    /// Takes a chunk back.
    ///
    /// # Safety
    /// The chunk must be a live one from this provider, and no longer in use.
    unsafe fn release(&mut self, chunk: Chunk);
}
