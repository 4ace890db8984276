//! Checks that a [`Body`] keeps every rule of the IR.
//!
//! Each step indexes only with what an earlier one has checked, so no body makes it panic: first
//! the graph, then the place of each instruction, then each instruction's operands.

mod graph;
mod insts;
mod states;

use core::fmt;

use inlay_base::{Error, IdVec, OutOfMemory, Span, Vec};

use crate::cfg::Dominators;
use crate::{Block, Body, CallConv, State, Value};

/// Why a body was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError {
    /// The verifier could not allocate its tables.
    #[error("out of memory")]
    OutOfMemory,
    /// The body breaks a rule.
    #[error(transparent)]
    Broken(#[from] Violation),
}

/// A broken rule, and where it is broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Violation {
    /// The block at fault, or the one that holds the instruction.
    pub block: Option<Block>,
    /// The instruction at fault. For the argument of an edge, it is the edge's terminator.
    pub value: Option<Value>,
    /// The instruction's opcode, or else `block` or `function`.
    pub operation: &'static str,
    /// The rule.
    pub cause: &'static str,
}

impl Violation {
    fn in_function(cause: &'static str) -> Self {
        Self { block: None, value: None, operation: "function", cause }
    }

    fn in_block(block: Block, cause: &'static str) -> Self {
        Self { block: Some(block), value: None, operation: "block", cause }
    }

    fn in_inst(body: &Body, block: Block, value: Value, cause: &'static str) -> Self {
        let operation = body.insts[value].op.name();
        Self { block: block.some(), value: Some(value), operation, cause }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(block) = self.block {
            write!(f, "{block}: ")?;
        }
        if let Some(value) = self.value {
            write!(f, "{value}: {}: ", self.operation)?;
        }
        f.write_str(self.cause)
    }
}

impl From<OutOfMemory> for VerifyError {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl From<VerifyError> for Error {
    fn from(error: VerifyError) -> Self {
        match error {
            VerifyError::OutOfMemory => Self::OutOfMemory,
            VerifyError::Broken(Violation { operation, cause, .. }) => {
                Self::Invalid { operation, cause }
            }
        }
    }
}

/// Checks functions, in near-linear time. Reuse it to reuse its memory.
#[derive(Debug, Default)]
pub struct Verifier {
    dominators: Dominators,
    /// The block that defines each value; none for constants and unlisted parameters.
    homes: IdVec<Value, Block>,
    /// Whether some case of its switch takes each edge.
    taken: Vec<bool>,
    /// For each frame state, the value that its others dominate, or else the rule that it breaks.
    last_values: IdVec<State, Checked<Option<Value>>>,
}

impl Verifier {
    /// Checks `body`, and reports the first fault that it finds.
    pub fn verify(&mut self, body: &Body) -> Result<(), VerifyError> {
        check_header(body).map_err(Violation::in_function)?;
        graph::check_edges(body)?;
        self.homes.reset(body.insts.len(), Block::NONE)?;
        graph::place_insts(body, &mut self.homes)?;
        self.dominators.compute(body)?;
        self.taken.reset(body.edges.len(), false)?;
        self.judge_states(body)?;
        self.check_insts(body)?;
        Ok(())
    }

    /// Checks what a pass has made of a function, which must not have gained an irreducible loop.
    pub fn verify_after_pass(
        &mut self,
        body: &Body,
        was_reducible: bool,
    ) -> Result<(), VerifyError> {
        self.verify(body)?;
        let kept = !was_reducible || self.dominators.is_reducible(body);
        Ok(rule(kept, "a pass made an irreducible loop").map_err(Violation::in_function)?)
    }
}

/// The outcome of checking rules whose place the caller knows.
type Checked<T = ()> = Result<T, &'static str>;

fn rule(holds: bool, cause: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(cause) }
}

fn slice<T>(table: &[T], span: Span) -> Checked<&[T]> {
    table.get(span.range()).ok_or("a span lies outside its table")
}

fn check_header(body: &Body) -> Checked {
    rule(!body.blocks.is_empty(), "a function needs a block")?;
    rule(body.positions.len() == body.insts.len(), "each instruction needs a source position")?;
    rule(body.preds.len() == body.edges.len(), "each edge must be listed as one predecessor")?;
    rule(body.conv != CallConv::Runtime, "only calls can use the runtime convention")?;
    body.signature().check()?;
    body.slots.iter().try_for_each(|slot| slot.check())
}
