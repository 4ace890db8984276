//! The x86-64 back end.

#![no_std]
#![deny(unsafe_code)]

mod encode;
mod features;
#[cfg(target_arch = "x86_64")]
pub mod host;
mod link;
mod op;
mod regs;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod samples;
mod select;
mod target;

pub use features::Features;

use inlay_codegen::{Abi, Environment};

/// The x86-64 target. The default uses no optional extension. Its environment is this program's if
/// that runs on x86-64, and otherwise [`Environment::HOSTED`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct X86_64 {
    /// The extensions that code may use.
    pub features: Features,
    /// Where code will run.
    pub env: Environment,
}

impl X86_64 {
    /// The target with these extensions, in the default environment.
    pub const fn new(features: Features) -> Self {
        let mut env = Environment::HOSTED;
        if cfg!(target_arch = "x86_64") {
            if cfg!(any(windows, target_os = "cygwin", target_os = "uefi")) {
                env.abi = Abi::Microsoft;
            }
            // No `cfg` names the float ABI. These systems keep a soft one even if SSE is turned on.
            env.soft_float =
                cfg!(any(not(target_feature = "sse2"), target_os = "none", target_os = "uefi"));
            env.general_only = env.soft_float;
        }
        Self { features, env }
    }
}

impl Default for X86_64 {
    fn default() -> Self {
        Self::new(Features::empty())
    }
}
