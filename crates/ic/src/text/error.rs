//! What can be wrong with a line.

/// A malformed line. It prints as `line:column: cause`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {cause}")]
pub struct SyntaxError {
    /// The line, from 1.
    pub line: u32,
    /// The character in it, from 1.
    pub column: u32,
    /// What is wrong there.
    pub cause: Cause,
}

/// The cause of a [`SyntaxError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The bytes are not text.
    #[error("the line is not UTF-8")]
    Encoding,
    /// The grammar needs the first, and the line has the second.
    #[error("expected {0}, but found {1:?}")]
    Unexpected(&'static str, char),
    /// The grammar needs this, and the line has ended.
    #[error("expected {0}, but the line ends")]
    Incomplete(&'static str),
    /// A line that names only a class has flags.
    #[error("a class line takes no flags; `->*` gives them to all its methods")]
    FlagsOnClass,
    /// A `[` has two readings.
    #[error("this `[` could start a group or an array type; start each group with `]`")]
    Ambiguous,
    /// A pattern is past the limit.
    #[error("a name with wildcards may have at most {} bytes", super::pattern::MAX_BYTES)]
    LongPattern,
}
