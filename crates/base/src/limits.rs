//! Bounds on the size of one function, and on the cost of compiling it.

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
    /// Locals of one method's bytecode, and variables of the builder.
    #[error("the number of locals")]
    Locals,
    /// The total size of the methods that are inlined, in the VM's unit. This refuses a call to the
    /// inliner, and not the function: the call stays a call.
    #[error("the size of inlined methods")]
    InlinedSize,
    /// How deeply inlined methods nest. This too only keeps a call from being inlined.
    #[error("the depth of inlining")]
    InlineDepth,
    /// Steps of the searches and data flow that can cost more than the function's size. The front
    /// end, the builder and the compiler each count their own, and the counts never vary.
    #[error("the compile work")]
    Work,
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
    /// See [`Limit::Locals`]. The default is 2^22 and the ceiling 2^26.
    pub locals: u32,
    /// See [`Limit::InlinedSize`]. The default is 2^20 and the ceiling 2^26.
    pub inlined_size: u32,
    /// See [`Limit::InlineDepth`]. The default is 48 and the ceiling 2^10.
    pub inline_depth: u32,
    /// See [`Limit::Work`]. The default is 2^26 and the ceiling 2^31.
    pub work: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            instructions: 1 << 23,
            operands: 1 << 24,
            blocks: 1 << 21,
            frame_bytes: 1 << 23,
            code_bytes: 1 << 26,
            locals: 1 << 22,
            inlined_size: 1 << 20,
            inline_depth: 48,
            work: 1 << 26,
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
            Limit::Locals => self.locals.min(1 << 26),
            Limit::InlinedSize => self.inlined_size.min(1 << 26),
            Limit::InlineDepth => self.inline_depth.min(1 << 10),
            Limit::Work => self.work.min(1 << 31),
        }
    }

    /// Fails if `amount` is past the limit.
    #[inline]
    pub fn check(&self, limit: Limit, amount: usize) -> Result<()> {
        let max = self.max(limit);
        if amount > max as usize { Err(Error::Limit { limit, max }) } else { Ok(()) }
    }
}

/// Counts steps against [`Limit::Work`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    done: usize,
    max: u32,
}

impl Work {
    /// No steps so far.
    #[inline]
    pub fn new(limits: &Limits) -> Self {
        Self { done: 0, max: limits.max(Limit::Work) }
    }

    /// The steps so far.
    #[inline]
    pub fn done(&self) -> usize {
        self.done
    }

    /// Counts steps, and leaves it to a later [`spend`](Self::spend) to fail.
    #[inline]
    pub fn add(&mut self, steps: usize) {
        self.done = self.done.saturating_add(steps);
    }

    /// Counts steps, and fails if that passes the limit.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.add(steps);
        let Self { done, max } = *self;
        if done > max as usize { Err(Error::Limit { limit: Limit::Work, max }) } else { Ok(()) }
    }
}
