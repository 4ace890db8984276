//! Inlay for C. `docs/c-api.md` is the manual, and `tests/header.rs` writes `include/inlay.h`, with
//! the comments here as its reference.
//!
//! # Safety
//! One contract covers every function. A pointer is valid for its type, and is null only where its
//! comment allows that. A list has as many items as its count says, and may be null if it is empty.
//! Numbers are never trusted: one that names nothing is an error.

// The hooks are the embedder's, so only a C program can link this. Those in `tests` and `examples` do.
#![cfg(not(test))]
#![no_std]
#![expect(non_camel_case_types)]

#[cfg(feature = "std")]
extern crate std;

mod access;
mod atomic;
mod builder;
mod bytecode;
mod cache;
mod calls;
mod compiler;
mod control;
mod error;
mod ffi;
mod heap;
mod helpers;
mod memory;
mod parse;
mod parser;
mod policy;
mod profile;
mod space;
mod target;
mod thread;
