//! The error that building and compiling share.

use crate::Limit;

/// The allocator refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("out of memory")]
pub struct OutOfMemory;

/// Why a function could not be built or compiled. The context that reported it stays usable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An allocation failed.
    #[error("out of memory")]
    OutOfMemory,
    /// The function is past one of the [`Limits`](crate::Limits).
    #[error("{limit} exceeds the limit of {max}")]
    Limit {
        /// What grew too large.
        limit: Limit,
        /// The largest amount allowed.
        max: u32,
    },
    /// The caller broke a rule of the IR or of the API.
    #[error("{operation}: {cause}")]
    Invalid {
        /// The instruction or call at fault.
        operation: &'static str,
        /// The rule that it broke.
        cause: &'static str,
    },
    /// A self-check found a fault in Inlay itself.
    #[error("internal error: {0}")]
    Internal(&'static str),
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

/// A result whose error is an [`Error`] unless stated.
pub type Result<T, E = Error> = core::result::Result<T, E>;
