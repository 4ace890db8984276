//! Shows compiled code to people.
//!
//! This crate lies outside the compile path. Its x86-64 decoder allocates, and does not survive a
//! failed allocation.

#![no_std]
#![forbid(unsafe_code)]

mod aarch64;
mod listing;
mod sites;
mod x86_64;

pub use listing::{Decoded, Disassemble, disassemble};
