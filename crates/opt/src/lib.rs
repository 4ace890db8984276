//! The builder, which optimises a function while it is written.
//!
//! Each instruction is checked, folded and numbered as it arrives, and variables become SSA values
//! on demand. [`Builder::optimize`] copies a finished function through the same path, so every rule
//! exists once.

#![no_std]
#![forbid(unsafe_code)]

mod address;
mod atomic;
mod branch;
mod builder;
mod calls;
mod control;
mod copy;
mod divide;
mod dominance;
mod finish;
mod fold;
mod ladder;
mod number;
mod ops;
mod query;
mod speculate;
mod untrusted;
mod vars;

pub use address::Address;
pub use builder::Builder;
pub use calls::{CallOptions, Callee, Values};
pub use control::Label;
pub use speculate::{FrameState, Watch};
pub use vars::Var;
