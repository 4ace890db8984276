//! Lines and columns.

use core::fmt;

/// A place in a text. It prints as `3:9`, to follow a file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The line, from 1. A line ends in LF, CR LF or CR.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
}

impl Place {
    /// The place of the byte at `offset`, or else of the end. A byte-order mark takes no column.
    pub fn of(text: &str, offset: usize) -> Self {
        let before = without_bom(&text[..text.floor_char_boundary(offset)]);
        Self {
            line: before.split(ends_line).count() - before.matches("\r\n").count(),
            column: before.chars().rev().take_while(|&c| !ends_line(c)).count() + 1,
        }
    }

    /// The place that `text` ends at, if it starts here.
    pub fn after(self, text: &str) -> Self {
        match Self::of(text, text.len()) {
            Self { line: 1, column } => Self { column: self.column + column - 1, ..self },
            Self { line, column } => Self { line: self.line + line - 1, column },
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// The text after its byte-order mark, if it has one.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

pub(super) fn ends_line(c: char) -> bool {
    matches!(c, '\n' | '\r')
}
