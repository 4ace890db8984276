//! Inlay: an optimising JIT code generator for x86-64 and AArch64.
//!
//! This is the one crate that an embedder depends on. It holds the IR and its builder, the
//! compiler, the back ends and the runtime that installs code.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `std` | on | Profile files, `catch_traps`, and on Linux `SystemMemory` and recovery from signals |
//! | `self-check` | with `std` | The verifier and the allocator's checker, in a release build |
//! | `x86_64`, `aarch64` | on | That back end. The machine's own is always there, as `Host` |
//! | `disasm` | off | `audit`, `disassemble` |
//! | `agents`, `elf`, `html`, `store` | off | The other tools in [`debug`] |

#![no_std]
#![forbid(unsafe_code)]

pub use inlay_base::{self as base, Error, Id, Limit, Limits, OutOfMemory, Result};
pub use inlay_codegen::reg::{Reg, RegSet};
pub use inlay_codegen::{
    Abi, Code, Compiler, Environment, Indirect, Reloc, RelocKind, Relocate, STACK_SLACK, Settings,
    StackLimit, Stage, Target, TrapSite, Veneer, metadata,
};
pub use inlay_debug as debug;
#[cfg(feature = "disasm")]
pub use inlay_debug::{Audit, Breach, Disassemble, audit, disassemble};
pub use inlay_front as front;
pub use inlay_ic as ic;
pub use inlay_inline as inline;
pub use inlay_ir::*;
pub use inlay_opt::*;
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
pub use inlay_runtime::*;

/// Hides the IR's function of this name, so that embedders change IR only through the builder.
///
/// ```compile_fail
/// use inlay_jit::edit;
/// ```
#[expect(hidden_glob_reexports, dead_code)]
fn edit() {}

/// Runs the examples of the guide.
#[cfg(all(doctest, feature = "std", target_os = "linux"))]
#[doc = include_str!("../../../docs/speculation.md")]
struct Guide;

#[cfg(all(doctest, feature = "std", target_os = "linux"))]
#[doc = include_str!("../../../docs/debugging.md")]
struct Tools;

/// Runs the examples of the guide to hardening.
#[cfg(all(doctest, feature = "std", target_os = "linux"))]
#[doc = include_str!("../../../docs/hardening.md")]
struct Hardening;

/// The AArch64 back end.
#[cfg(any(feature = "aarch64", target_arch = "aarch64"))]
pub mod aarch64 {
    pub use inlay_aarch64::{Aarch64, Features};
}

/// The x86-64 back end.
#[cfg(any(feature = "x86_64", target_arch = "x86_64"))]
pub mod x86_64 {
    pub use inlay_x86_64::{Features, X86_64};
}

/// Runs the README's example as a test.
#[cfg(all(doctest, feature = "std", target_os = "linux"))]
#[doc = include_str!("../../../README.md")]
struct Readme;
