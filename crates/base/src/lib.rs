//! Fallible containers, typed indices, limits and errors.
//!
//! This is the only library crate that links `alloc`. The others can reach the heap through these
//! containers alone, so none of them can abort on a failed allocation.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod error;
mod heap;
mod index;
mod limits;
mod map;
mod shared;
mod sort;
mod vec;
mod worklist;

pub use error::{Error, OutOfMemory, Result};
pub use heap::Heap;
pub use index::{Id, IdVec, Span};
pub use limits::{Limit, Limits, Work};
pub use map::Map;
pub use shared::Shared;
pub use sort::Sort;
pub use vec::Vec;
pub use worklist::Worklist;

/// Whether this build has the IR's verifier and the register allocator's checker in its pipeline. They
/// are a tenth of the library, so a release build has them only with the `self-check` feature.
pub const HAS_SELF_CHECKS: bool = cfg!(any(feature = "self-check", debug_assertions));

/// The error for asking for them otherwise.
pub const NO_SELF_CHECKS: Error = Error::Invalid {
    operation: "self-check",
    cause: "this build needs the `self-check` feature for that",
};
