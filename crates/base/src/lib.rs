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
pub use limits::{Limit, Limits};
pub use map::Map;
pub use shared::Shared;
pub use sort::Sort;
pub use vec::Vec;
pub use worklist::Worklist;
