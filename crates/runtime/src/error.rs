//! The ways in which installing fails.

use inlay_base::{Error, OutOfMemory};
use inlay_inline::Assumption;
use inlay_ir::Symbol;

/// A [`CodeMemory`](crate::CodeMemory) refused a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("code memory: {operation} failed with error {code}")]
pub struct MemoryError {
    /// What the provider tried, such as the name of a system call.
    pub operation: &'static str,
    /// The system's number for the cause, such as `errno`.
    pub code: i32,
}

/// Why code could not be appended, installed or freed. The image, space or cache stays usable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InstallError {
    /// A heap allocation failed.
    #[error("out of memory")]
    OutOfMemory,
    /// The provider of code memory failed.
    #[error(transparent)]
    Memory(#[from] MemoryError),
    /// The code refers to a symbol that it does not define and the resolver does not know.
    #[error("symbol {} is not defined", .0.0)]
    Unresolved(Symbol),
    /// Two functions of an image, or two helpers of a cache, define the same symbol.
    #[error("symbol {} is defined twice", .0.0)]
    Duplicate(Symbol),
    /// The image would be longer than [`Image::MAX_BYTES`](crate::Image::MAX_BYTES).
    #[error("the code exceeds the limit of {} bytes", crate::Image::MAX_BYTES)]
    TooLarge,
    /// The code, or a chunk from the provider, breaks a rule of its type.
    #[error("cannot install the code: {0}")]
    Malformed(&'static str),
    /// The code to free belongs to another space.
    #[error("the code is not installed in this space")]
    NotInstalled,
    /// The code relies on a fact that has become false since it was compiled.
    #[error("assumption {} no longer holds", .0.0)]
    Broken(Assumption),
    /// A stub could not be compiled.
    #[error(transparent)]
    Stub(Error),
}

impl From<Error> for InstallError {
    fn from(error: Error) -> Self {
        if error == Error::OutOfMemory { Self::OutOfMemory } else { Self::Stub(error) }
    }
}

impl From<OutOfMemory> for InstallError {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}
