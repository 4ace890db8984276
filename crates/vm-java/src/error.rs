//! The ways in which running Java code ends early.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why the VM could not do what it was asked. An uncaught exception is not one of these: the
/// program reports it itself, and its status is 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No JDK was found.
    #[error("cannot find a JDK: set JAVA_HOME to a JDK 17, or put its `java` on the PATH")]
    NoJdk,
    /// A file cannot be used.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The program cannot start, or reached something that the VM does not support.
    #[error("{0}")]
    Stopped(String),
}

impl Error {
    pub(crate) fn file(path: &Path, cause: impl Display) -> Self {
        Self::File { path: path.into(), cause: cause.to_string() }
    }
}

#[derive(Debug)]
pub(crate) enum Abrupt {
    /// The exception is in the context.
    Thrown,
    /// An exception that has no object yet. The first frame that it reaches makes one.
    Raise { class: &'static str, message: Option<String> },
    /// The program reached this feature.
    Unsupported(String),
    /// The VM cannot go on. No handler runs.
    Stop(Error),
    /// `System.exit`.
    Exit(i32),
}

pub(crate) type Result<T = ()> = std::result::Result<T, Box<Abrupt>>;

/// An exception of the class `class`, as a class file names it.
#[cold]
pub(crate) fn raise(class: &'static str, message: impl Display) -> Box<Abrupt> {
    Box::new(Abrupt::Raise { class, message: Some(message.to_string()) })
}

/// An exception with no message.
#[cold]
pub(crate) fn raise_plain(class: &'static str) -> Box<Abrupt> {
    Box::new(Abrupt::Raise { class, message: None })
}

#[cold]
pub(crate) fn unsupported(feature: impl Display) -> Box<Abrupt> {
    Box::new(Abrupt::Unsupported(feature.to_string()))
}

/// What is wrong with a class file. Its reader adds the name of the class.
pub(crate) struct Damage(pub String);

impl From<noak::error::DecodeError> for Damage {
    fn from(error: noak::error::DecodeError) -> Self {
        Self(error.to_string())
    }
}

impl From<&str> for Damage {
    fn from(cause: &str) -> Self {
        Self(cause.into())
    }
}

impl Damage {
    pub fn at(self, place: impl Display) -> Box<Abrupt> {
        raise("java/lang/ClassFormatError", format_args!("{place}: {}", self.0))
    }
}

pub(crate) type Read<T = ()> = std::result::Result<T, Damage>;
