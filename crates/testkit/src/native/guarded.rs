//! Code memory in which a missing landing pad faults, on a processor that can tell.

use inlay_jit::{Chunk, CodeMemory, Environment, MemoryError, SystemMemory};

const HWCAP2_BTI: u64 = 1 << 17;
const PROT_BTI: i32 = 0x10;

pub struct GuardedMemory {
    enforces: bool,
}

impl GuardedMemory {
    pub fn new(env: &Environment) -> Self {
        // SAFETY: this only reads what the kernel passed to the program.
        let has_bti = unsafe { libc::getauxval(libc::AT_HWCAP2) } & HWCAP2_BTI != 0;
        Self { enforces: cfg!(target_arch = "aarch64") && has_bti && env.landing_pads }
    }
}

// SAFETY: the memory is the default provider's, and stays readable and executable.
unsafe impl CodeMemory for GuardedMemory {
    fn allocate(&mut self, bytes: usize) -> Result<Chunk, MemoryError> {
        SystemMemory.allocate(bytes)
    }

    unsafe fn write(&mut self, chunk: Chunk, at: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.write(chunk, at, bytes) }?;
        if self.enforces {
            let guarded = libc::PROT_READ | libc::PROT_EXEC | PROT_BTI;
            // SAFETY: the chunk is a mapping of its own.
            assert_eq!(unsafe { libc::mprotect(chunk.run as *mut _, chunk.len, guarded) }, 0);
        }
        Ok(())
    }

    unsafe fn release(&mut self, chunk: Chunk) {
        // SAFETY: the caller's guarantees carry over.
        unsafe { SystemMemory.release(chunk) }
    }
}
