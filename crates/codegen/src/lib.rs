//! The target-independent code generator.
//!
//! [`Compiler::compile`] runs the pipeline: estimate the flow, [`select`] machine instructions,
//! allocate registers, and emit bytes. A [`Target`] supplies register tables, selection and
//! encoding. Everything else lives here.

#![no_std]
#![forbid(unsafe_code)]

pub mod abi;
pub mod asm;
mod code;
mod compiler;
mod emit;
mod environment;
mod flow;
pub mod frame;
pub mod machine;
pub mod metadata;
pub mod reg;
mod regalloc;
pub mod select;
mod settings;
mod stub;
mod target;
mod unwind;

pub use code::{Code, Reloc, RelocKind, Relocate, TrapSite, Veneer};
pub use compiler::{Compiler, Stage};
pub use environment::{Abi, Environment, Indirect};
pub use settings::{STACK_SLACK, Settings, StackLimit};
pub use target::{Callee, Operands, Place, Source, Target};
pub use unwind::Unwind;
