//! Very large functions, and the ways by which an embedder can hand them to Inlay.
//!
//! A [shape](shapes) writes a [`Program`] of any size in a small structured language. Each [`Route`]
//! compiles it through one interface. `docs/benchmarks.md` has the figures.

pub mod builder;
pub mod bytecode;
pub mod heap;
pub mod program;
mod route;
pub mod shapes;
pub mod wasm;

pub use program::Program;
pub use route::{Input, Route, settings};
