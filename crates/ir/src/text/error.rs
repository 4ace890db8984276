//! Errors that point into the text.

use core::fmt;

use arrayvec::ArrayString;
use inlay_base::{Error, OutOfMemory};

use super::Place;

/// Why a text was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// It breaks a rule of the text form.
    #[error("{0}")]
    Text(&'static str),
    /// It breaks a rule of the IR, is past a limit, or did not fit in memory.
    #[error(transparent)]
    Ir(#[from] Error),
}

impl From<&'static str> for Cause {
    fn from(cause: &'static str) -> Self {
        Self::Text(cause)
    }
}

impl From<OutOfMemory> for Cause {
    fn from(_: OutOfMemory) -> Self {
        Self::Ir(Error::OutOfMemory)
    }
}

/// A fault in a text. It prints as ``3:9: expected a type (at `i33`)``, to follow a file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
    /// What is wrong.
    pub cause: Cause,
    /// The start of the token at fault; empty at the end of a line.
    token: ArrayString<40>,
}

impl ParseError {
    pub(super) fn new(text: &str, fault: Fault<'_>) -> Self {
        let offset = fault.at.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
        let Place { line, column } = Place::of(text, offset);
        let mut token = ArrayString::new();
        token.push_str(&fault.at[..fault.at.floor_char_boundary(token.capacity())]);
        Self { line, column, cause: fault.cause, token }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.cause)?;
        match self.token.as_str() {
            "" => f.write_str(" (at the end of the line)"),
            token => write!(f, " (at `{}`)", token.escape_debug()),
        }
    }
}

/// An error whose place is a slice of the text.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fault<'a> {
    at: &'a str,
    cause: Cause,
}

impl<'a> Fault<'a> {
    pub fn new(at: &'a str, cause: impl Into<Cause>) -> Self {
        Self { at, cause: cause.into() }
    }
}

pub(super) type Parsed<'a, T = ()> = Result<T, Fault<'a>>;

/// Gives an error its place.
pub(super) trait Located<T> {
    fn at(self, at: &str) -> Parsed<'_, T>;
}

impl<T, E: Into<Cause>> Located<T> for Result<T, E> {
    fn at(self, at: &str) -> Parsed<'_, T> {
        self.map_err(|cause| Fault::new(at, cause))
    }
}

pub(super) fn ensure<'a>(holds: bool, at: &'a str, cause: &'static str) -> Parsed<'a> {
    if holds { Ok(()) } else { Err(Fault::new(at, cause)) }
}
