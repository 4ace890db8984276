//! The one error of a [`Jit`](crate::Jit).

use crate::front::ParseError;
use crate::{Error, InstallError, MemoryError, OutOfMemory};

/// Why a [`Jit`](crate::Jit) or a [`Pipeline`](crate::Pipeline) failed. It stays usable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum JitError {
    /// A heap allocation failed, in whichever step.
    #[error("out of memory")]
    OutOfMemory,
    /// The bytecode could not be turned into IR.
    #[error(transparent)]
    Parse(ParseError),
    /// The IR could not be compiled.
    #[error(transparent)]
    Compile(Error),
    /// Code could not be installed or patched.
    #[error(transparent)]
    Install(InstallError),
}

impl From<OutOfMemory> for JitError {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl From<ParseError> for JitError {
    fn from(error: ParseError) -> Self {
        if error.error == Error::OutOfMemory { Self::OutOfMemory } else { Self::Parse(error) }
    }
}

impl From<Error> for JitError {
    fn from(error: Error) -> Self {
        if error == Error::OutOfMemory { Self::OutOfMemory } else { Self::Compile(error) }
    }
}

impl From<InstallError> for JitError {
    fn from(error: InstallError) -> Self {
        if error == InstallError::OutOfMemory { Self::OutOfMemory } else { Self::Install(error) }
    }
}

impl From<MemoryError> for JitError {
    fn from(error: MemoryError) -> Self {
        Self::Install(error.into())
    }
}
