//! Memory for code, from one fixed range.

use alloc::boxed::Box;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use inlay_jit::{Chunk, CodeMemory, MemoryError};
use inlay_vm_wasm::Platform;

const CHUNK_BYTES: usize = 64 << 10;
pub const POOL_BYTES: usize = CHUNK_BYTES * u32::BITS as usize;

/// A bit for each chunk that is lent out.
static LENT: AtomicU32 = AtomicU32::new(0);

/// Where the one pool of code and the stack are.
#[derive(Clone, Copy)]
pub struct Machine {
    pub write: usize,
    pub run: usize,
    pub stack_floor: usize,
}

pub fn is_all_returned() -> bool {
    LENT.load(Relaxed) == 0
}

// SAFETY: the pool is mapped for good at both addresses, and each chunk has one borrower.
unsafe impl CodeMemory for Machine {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        let index = LENT.load(Relaxed).trailing_ones();
        if bytes > CHUNK_BYTES || index == u32::BITS {
            return Err(MemoryError { operation: "allocate", code: 0 });
        }
        LENT.fetch_or(1 << index, Relaxed);
        let offset = index as usize * CHUNK_BYTES;
        Ok(Chunk { run: self.run + offset, write: self.write + offset, len: CHUNK_BYTES })
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, code: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller passes an unused range of the chunk, or a patch.
        unsafe { chunk.store(at, code) };
        Ok(())
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        LENT.fetch_and(!(1 << ((chunk.run - self.run) / CHUNK_BYTES)), Relaxed);
    }
}

// SAFETY: there is one stack, and it reaches the floor.
unsafe impl Platform for Machine {
    fn code_memory(&self) -> Box<dyn CodeMemory + Send + Sync> {
        Box::new(*self)
    }

    fn stack_floor(&self, _: usize) -> usize {
        self.stack_floor
    }
}
