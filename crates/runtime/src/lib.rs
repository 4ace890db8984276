//! Puts compiled code in memory, and gets control back when it traps.
//!
//! A [`CodeSpace`] links and installs one [`Code`](inlay_codegen::Code), or an [`Image`] of many,
//! in memory that a [`CodeMemory`] supplies. A [`Catch`] is the point that a trap returns to.
//!
//! The crate is empty on a machine for which Inlay has no back end.

#![no_std]
#![cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]

#[cfg(feature = "std")]
extern crate std;

mod catch;
mod error;
mod gaps;
mod image;
mod memory;
mod space;
#[cfg(all(feature = "std", target_os = "linux"))]
mod system;
#[cfg(feature = "std")]
mod thread;

pub use catch::{Catch, Trapped};
pub use error::{InstallError, MemoryError};
#[cfg(all(feature = "std", target_os = "linux"))]
pub use host::signal_pc;
pub use host::{detect as detect_host, stack_pointer, sync_code};
pub use image::Image;
pub use memory::{Chunk, CodeMemory};
pub use space::{CodeSpace, Installed};
#[cfg(all(feature = "std", target_os = "linux"))]
pub use system::SystemMemory;
#[cfg(feature = "std")]
pub use thread::{catch_traps, trap_handler};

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
