//! Bounds on the size of one function.

use crate::{Error, Result};

/// A quantity that [`Limits`] bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Limit {
    /// Instructions, constants and block parameters.
    #[error("the number of instructions")]
    Instructions,
    /// Entries of operand lists: block and call arguments, results, switch cases, and what each exit
    /// and safepoint records.
    #[error("the number of listed operands")]
    Operands,
    /// Basic blocks.
    #[error("the number of blocks")]
    Blocks,
    /// Bytes of stack frame.
    #[error("the frame size")]
    FrameBytes,
    /// Bytes of machine code.
    #[error("the code size")]
    CodeBytes,
}

/// The largest function that Inlay accepts. A setting above its ceiling acts as the ceiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// See [`Limit::Instructions`]. The default is 2^23 and the ceiling 2^26.
    pub instructions: u32,
    /// See [`Limit::Operands`]. The default is 2^24 and the ceiling 2^28.
    pub operands: u32,
    /// See [`Limit::Blocks`]. The default is 2^21 and the ceiling 2^26.
    pub blocks: u32,
    /// See [`Limit::FrameBytes`]. The default and the ceiling are 2^23.
    pub frame_bytes: u32,
    /// See [`Limit::CodeBytes`]. The default and the ceiling are 2^26.
    pub code_bytes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            instructions: 1 << 23,
            operands: 1 << 24,
            blocks: 1 << 21,
            frame_bytes: 1 << 23,
            code_bytes: 1 << 26,
        }
    }
}

impl Limits {
    /// The largest amount allowed. The ceilings keep indices, displacements and branch distances
    /// within what every target can encode.
    #[inline]
    pub fn max(&self, limit: Limit) -> u32 {
        match limit {
            Limit::Instructions => self.instructions.min(1 << 26),
            Limit::Operands => self.operands.min(1 << 28),
            Limit::Blocks => self.blocks.min(1 << 26),
            Limit::FrameBytes => self.frame_bytes.min(1 << 23),
            Limit::CodeBytes => self.code_bytes.min(1 << 26),
        }
    }

    /// Fails if `amount` is past the limit.
    #[inline]
    pub fn check(&self, limit: Limit, amount: usize) -> Result<()> {
        let max = self.max(limit);
        if amount > max as usize { Err(Error::Limit { limit, max }) } else { Ok(()) }
    }
}
