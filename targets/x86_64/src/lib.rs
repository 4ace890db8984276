//! The x86-64 back end.

#![no_std]

mod encode;
mod features;
#[cfg(target_arch = "x86_64")]
pub mod host;
mod link;
mod op;
mod regs;
mod select;
mod target;

pub use features::Features;

/// The x86-64 target. The default uses no optional extension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct X86_64 {
    /// The extensions that code may use.
    pub features: Features,
}
