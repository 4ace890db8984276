//! The bytecode front end: from any stack or register bytecode to inlined, speculative SSA.
//!
//! A VM implements [`Bytecode`], which describes a method and translates one instruction. A
//! [`Parser`] does the rest: block order, locals and the operand stack, type facts, inlining,
//! polymorphic dispatch, frame states and exception edges.

#![no_std]
#![forbid(unsafe_code)]

mod analyses;
mod branch;
mod bytecode;
mod dispatch;
mod driver;
pub mod emit;
mod exceptions;
mod facts;
mod frame;
mod history;
mod invoke;
mod liveness;
mod order;
mod outline;
mod parse;
mod parser;
mod sets;
mod speculate;
mod types;

pub use bytecode::{Bytecode, Call, Refusal};
pub use facts::Facts;
pub use history::History;
pub use outline::Outline;
pub use parse::Parse;
pub use parser::{ParseError, Parsed, Parser, Request};
