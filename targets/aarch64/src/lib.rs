//! The AArch64 back end.

#![cfg_attr(not(test), no_std)]

mod branch;
mod encode;
mod features;
mod frame;
#[cfg(target_arch = "aarch64")]
pub mod host;
mod immediate;
mod indexed;
mod link;
mod moves;
mod registers;
mod select;
mod target;
#[cfg(test)]
mod tests;
mod word;

pub use features::Features;

/// The AArch64 target. The default uses no optional extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Aarch64 {
    /// The extensions that code may use.
    pub features: Features,
}
