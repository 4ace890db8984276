//! The builder, which optimises a function while it is written.
//!
//! Each instruction is checked, folded and numbered as it arrives, and variables become SSA values
//! on demand. What needs the whole function, such as work on loops, is left to [`Passes`]. They copy
//! it through the same path, so every rule exists once.

#![no_std]
#![forbid(unsafe_code)]

mod address;
mod allocate;
mod atomic;
mod bounds;
mod branch;
mod builder;
mod calls;
mod control;
mod copy;
mod demote;
mod divide;
mod dominance;
mod finish;
mod fold;
mod idioms;
mod ladder;
mod number;
mod ops;
mod passes;
mod query;
mod speculate;
mod untrusted;
mod vars;

pub use address::Address;
pub use bounds::Region;
pub use builder::Builder;
pub use calls::{CallOptions, Callee, Values};
pub use control::Label;
pub use passes::{Pass, Passes, Snapshot};
pub use speculate::{FrameState, Watch};
pub use vars::Var;
