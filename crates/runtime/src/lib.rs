//! Puts compiled code in memory, and gets control back when it traps.
//!
//! A [`CodeSpace`] links and installs one [`Code`](inlay_codegen::Code), or an [`Image`] of many,
//! in memory that a [`CodeMemory`] supplies. A [`Catch`] is the point that a trap returns to.
//!
//! A VM that speculates, collects or throws keeps its code in a [`CodeCache`] instead. It goes in
//! through an [`Entry`], comes out through helpers that get an [`Exit`] or a [`Deopt`], and sees its
//! stack through a [`Thread`]. `docs/speculation.md` is the guide.
//!
//! The crate is empty on a machine for which Inlay has no back end.

#![no_std]
#![cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

// Installing code, and getting control back from a trap.
mod catch;
mod error;
mod gaps;
mod image;
#[cfg(feature = "std")]
mod local_catch;
mod memory;
mod space;
mod suitable;
#[cfg(all(feature = "std", target_os = "linux"))]
mod system;

// Speculation: the cache, the ways into and out of its code, and the stack.
mod adapter;
mod cache;
mod deopt;
mod entry;
mod exit;
mod rebuild;
mod thread;
mod walk;

pub use cache::{CodeCache, CodeId, CodeInfo};
pub use catch::{Catch, Trapped};
pub use deopt::{Deopt, DeoptFrame, DeoptFrames, DeoptValues, Finished, Typed};
pub use entry::Entry;
pub use error::{InstallError, MemoryError};
pub use exit::{Exit, Thrown, Word};
#[cfg(all(feature = "std", target_os = "linux"))]
pub use host::signal_pc;
pub use host::{confine, detect as detect_host, stack_pointer, sync_code};
pub use image::Image;
#[cfg(feature = "std")]
pub use local_catch::{catch_traps, trap_handler};
pub use memory::{Chunk, CodeMemory, Patch};
pub use rebuild::Rebuilt;
pub use space::{CodeSpace, Installed};
pub use suitable::check_host;
#[cfg(all(feature = "std", target_os = "linux"))]
pub use system::{SingleThreadMemory, SystemMemory};
pub use thread::{Thread, VmContext};
pub use walk::Frame;

core::cfg_select! {
    target_arch = "aarch64" => {
        pub use inlay_aarch64::Aarch64 as Host;
        use inlay_aarch64::host;
    }
    target_arch = "x86_64" => {
        pub use inlay_x86_64::X86_64 as Host;
        use inlay_x86_64::host;
    }
}
