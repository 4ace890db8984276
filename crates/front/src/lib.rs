//! The bytecode front end: from any stack or register bytecode to inlined, speculative SSA.
//!
//! A VM implements [`Bytecode`], which describes a method and translates one instruction. A
//! [`Parser`] does the rest: block order, locals and the operand stack, type facts, inlining,
//! polymorphic dispatch, frame states and exception edges.

#![no_std]
#![forbid(unsafe_code)]

// What a VM implements, and what it calls.
mod bytecode;
mod history;
mod parser;

// The analysis of one method, before any IR is written.
mod analyses;
mod liveness;
mod order;
mod outline;
mod sets;

// The walk over its blocks, and the state that this keeps.
mod dispatch;
mod driver;
mod frame;
mod types;

// What translating an instruction can do.
mod branch;
pub mod emit;
mod exceptions;
mod facts;
mod invoke;
mod parse;
mod real_call;
mod speculate;

pub use bytecode::{Bytecode, Call, Refusal};
pub use facts::Facts;
pub use history::History;
pub use outline::Outline;
pub use parse::Parse;
pub use parser::{ParseError, Parsed, Parser, Request};
