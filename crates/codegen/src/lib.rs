//! The target-independent code generator.

#![no_std]
#![forbid(unsafe_code)]

mod code;
mod settings;

pub use code::{Code, Reloc, RelocKind, Relocate, TrapSite};
pub use settings::{STACK_SLACK, Settings, StackLimit};
