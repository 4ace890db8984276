//! Inlay: an optimising JIT code generator for x86-64 and AArch64.
//!
//! This is the one crate that an embedder depends on. `docs/embedding.md` is the guide.
//!
//! | To | Start from |
//! |---|---|
//! | Write a function | [`Builder`], [`Signature`], [`Address`], or [`text`] |
//! | Compile it | [`Compiler`], [`Settings`], [`detect_host`], [`Environment`] |
//! | Run it | [`CodeSpace`], [`CodeMemory`], [`Catch`] |
//! | Compile bytecode, with profiles and inlining | [`Jit`], [`front`], [`ic`], [`inline`] |
//! | Deoptimise, collect and throw | [`CodeCache`], [`Entry`], [`Exit`], [`Deopt`], [`Thread`] |
//! | Write a tool | [`debug`], [`ir`], [`code`] |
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

#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
mod error;
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
mod jit;
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
mod pipeline;

pub use inlay_base::{Error, Limit, Limits, OutOfMemory, Result};
pub use inlay_codegen::reg::{Reg, RegSet};
pub use inlay_codegen::{
    Abi, Code, Compiler, Environment, Indirect, STACK_SLACK, Settings, StackLimit, Target, TrapSite,
};
#[doc(inline)]
pub use inlay_debug as debug;
#[cfg(feature = "disasm")]
pub use inlay_debug::{Audit, Breach, Disassemble, audit, disassemble};
#[doc(inline)]
pub use inlay_front as front;
#[doc(inline)]
pub use inlay_ic as ic;
#[doc(inline)]
pub use inlay_inline as inline;
pub use inlay_ir::{
    Access, AliasClass, CallConv, FloatCond, Function, IntCond, MemoryOrder, Opcode, Overflow, Pin,
    Reason, Resume, Rmw, Signature, Slot, SourcePos, State, Symbol, TrapCode, Type, Value, text,
};
pub use inlay_opt::{
    Address, Builder, CallOptions, Callee, FrameState, Label, Pass, Passes, Region, Values, Var,
    Watch,
};

// The runtime is empty on a machine that has no back end.
core::cfg_select! {
    any(target_arch = "aarch64", target_arch = "x86_64") => {
        pub use error::JitError;
        pub use inlay_runtime::{
            Catch, Chunk, CodeCache, CodeId, CodeInfo, CodeMemory, CodeSpace, Deopt, DeoptFrame,
            DeoptFrames, DeoptValues, Entry, Exit, Finished, Frame, Host, Image, InstallError,
            Installed, MemoryError, Patch, Rebuilt, Thread, Thrown, Trapped, Typed, VmContext, Word,
            check_host, confine, detect_host, stack_pointer, sync_code,
        };
        #[cfg(all(feature = "std", target_os = "linux"))]
        pub use inlay_runtime::{SingleThreadMemory, SystemMemory, signal_pc};
        #[cfg(feature = "std")]
        pub use inlay_runtime::{catch_traps, trap_handler};
        pub use jit::Jit;
        pub use pipeline::{Origin, Output, OwnedOutput, Pipeline};
    }
    _ => {}
}

/// The fallible containers that the API hands out.
pub mod base {
    pub use inlay_base::{Map, Vec};
}

/// The inside of a [`Function`], for tools that read, check or interpret it.
///
/// Only a [`Builder`] can change a function:
///
/// ```compile_fail
/// use inlay_jit::ir::edit;
/// ```
pub mod ir {
    pub use inlay_base::{Id, IdVec, Span};
    pub use inlay_ir::{
        Atomic, Block, BlockData, Body, Call, CallData, Edge, EdgeData, Effect, Inst, Mem, Module,
        Shape, SlotData, StateData, eval, interpret, loops, verify,
    };
    pub use inlay_opt::Snapshot;
}

/// The inside of a [`Code`] and the stages that make it, for tools and for a linker of your own.
pub mod code {
    pub use inlay_codegen::{Reloc, RelocKind, Relocate, Stage, Unwind, Veneer, metadata};
}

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

/// Runs the examples in the README and the guides as tests.
#[cfg(all(doctest, feature = "std", target_os = "linux"))]
mod guides {
    #[doc = include_str!("../../../README.md")]
    struct Readme;

    #[doc = include_str!("../../../docs/debugging.md")]
    struct Debugging;

    #[doc = include_str!("../../../docs/hardening.md")]
    struct Hardening;

    #[doc = include_str!("../../../docs/inlining.md")]
    struct Inlining;

    #[doc = include_str!("../../../docs/profiles.md")]
    struct Profiles;

    #[doc = include_str!("../../../docs/speculation.md")]
    struct Speculation;

    #[doc = include_str!("../../../docs/text-profiles.md")]
    struct TextProfiles;
}
