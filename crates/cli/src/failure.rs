//! How a command ends early.

use std::fmt::Display;
use std::path::Path;

use crate::output;

pub enum Failure {
    /// Bad input, a limit or a trap.
    Input(String),
    /// The command line is wrong.
    Usage(String),
    /// There is nothing more to say.
    Status(u8),
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    /// A fault in a file as a whole, or at a place that `cause` names.
    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("{}: {cause}", path.display()))
    }

    /// A fault that prints as `line:column: cause`.
    pub fn in_text(path: &Path, fault: impl Display) -> Self {
        Self::Input(format!("{}:{fault}", path.display()))
    }

    /// Prints the message, and returns the exit status.
    pub fn report(self) -> u8 {
        let (message, status) = match self {
            Self::Input(message) => (message, 1),
            Self::Usage(message) => (message, 2),
            Self::Status(status) => return status,
        };
        output::note(format_args!("error: {message}"));
        status
    }
}
