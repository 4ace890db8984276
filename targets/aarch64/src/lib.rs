//! The AArch64 back end.

#![no_std]

mod branch;
mod encode;
mod features;
mod frame;
#[cfg(target_arch = "aarch64")]
pub mod host;
mod immediate;
mod link;
mod moves;
mod registers;
mod select;
mod target;
mod word;

pub use features::Features;

/// The AArch64 target. The default uses no optional extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Aarch64 {
    /// The extensions that code may use.
    pub features: Features,
}
