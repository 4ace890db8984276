//! Why a profile could not be made, read or written.

use inlay_base::OutOfMemory;

use super::Named;
use crate::text::SyntaxError;

/// Why a profile could not be made, read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProfileError {
    /// An allocation failed.
    #[error("out of memory")]
    OutOfMemory,
    /// One id has two names, so its counts may be those of two different things.
    #[error("{0} has two different names")]
    NameConflict(Named),
    /// A number does not fit its field in the file, or a text is past its limit.
    #[error("the profile is too large for its file format")]
    TooLarge,
    /// The bytes do not start as a profile does.
    #[error("not an Inlay profile")]
    NotAProfile,
    /// The file has a version that this release does not know.
    #[error("unknown profile version {0}; a later release of Inlay may read it")]
    UnknownVersion(u32),
    /// The file has a section that this release does not know.
    #[error("unknown profile section \"{}\"; a later release of Inlay may read it", .0.escape_ascii())]
    UnknownSection([u8; 4]),
    /// The file is shorter than a header, or than its header says.
    #[error("the profile is truncated: it has {found} bytes, but needs {needed}")]
    Truncated {
        /// The file's length.
        found: u64,
        /// The least that it should be.
        needed: u64,
    },
    /// The checksum does not match the contents.
    #[error("the profile is damaged: its checksum is wrong")]
    Checksum,
    /// The contents break a rule of the format.
    #[error("the profile is malformed at byte {offset}: {cause}")]
    Malformed {
        /// Where the record or field at fault starts.
        offset: usize,
        /// The rule that it breaks.
        cause: &'static str,
    },
    /// A line of a text profile is malformed.
    #[error(transparent)]
    Syntax(SyntaxError),
}

impl From<OutOfMemory> for ProfileError {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}
