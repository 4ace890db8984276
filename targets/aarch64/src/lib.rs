//! The AArch64 back end.

#![deny(unsafe_code)]
#![cfg_attr(not(any(test, feature = "fuzzing")), no_std)]

#[cfg(any(target_arch = "aarch64", test))]
mod cache;
mod encode;
mod features;
#[cfg(target_arch = "aarch64")]
pub mod host;
mod immediate;
mod link;
mod registers;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod samples;
mod select;
mod target;
#[cfg(test)]
mod tests;
mod word;

pub use features::Features;

use inlay_codegen::Environment;

/// The AArch64 target. The default uses no optional extension. Its environment is this program's if
/// that runs on AArch64, and otherwise [`Environment::HOSTED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aarch64 {
    /// The extensions that code may use.
    pub features: Features,
    /// Where code will run.
    pub env: Environment,
}

impl Aarch64 {
    /// The target with these extensions, in the default environment.
    pub const fn new(features: Features) -> Self {
        let mut env = Environment::HOSTED;
        if cfg!(target_arch = "aarch64") {
            env.soft_float = cfg!(any(target_abi = "softfloat", not(target_feature = "neon")));
            env.general_only = env.soft_float;
            // As Rust does, allow for an MMU that is off.
            env.strict_align = cfg!(target_os = "none");
        }
        Self { features, env }
    }
}

impl Default for Aarch64 {
    fn default() -> Self {
        Self::new(Features::empty())
    }
}
