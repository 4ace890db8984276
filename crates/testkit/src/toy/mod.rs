//! A toy stack machine, on which the front end and the inliner are tested.

#![expect(missing_docs)]

mod generate;
mod jit;
mod runner;
mod vm;

pub use generate::{Generated, Shape, generate, lies};
pub use jit::{CHECK, RUNNING, SIGNATURE, Toy};
pub use runner::Runner;
pub use vm::{Frame, LACKING, LOCALS, Machine, Method, Op, Outcome, Program, Trivial};
