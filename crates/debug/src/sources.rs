//! What a VM tells the tools of its own program.

use core::fmt::{self, Display, Write};

use inlay_ic::MethodId;
use inlay_inline::{Location, Names};
use inlay_ir::Symbol;

/// A place in a source file. It prints as `file:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// The file's path.
    pub file: &'a str,
    /// From 1.
    pub line: u32,
    /// From 1, or 0 if it is not known.
    pub column: u32,
}

impl Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(self.file), self.line)?;
        if self.column == 0 { Ok(()) } else { write!(f, ":{}", self.column) }
    }
}

/// The names and lines of a VM's program. Each name may be any text.
pub trait Sources: Names {
    /// Where a position in a method was written.
    fn line(&self, at: Location) -> Option<Line<'_>> {
        let _ = at;
        None
    }

    /// Writes the name that a linker knows `symbol` by.
    fn symbol(&self, symbol: Symbol, out: &mut dyn Write) -> fmt::Result {
        write!(out, "inlay_symbol_{}", symbol.0)
    }
}

impl dyn Sources + '_ {
    /// A method's name, with no control character.
    pub fn method_name(&self, method: MethodId) -> impl Display {
        printable(fmt::from_fn(move |out| self.write(method, out)))
    }

    /// A symbol's name, with no control character.
    pub fn symbol_name(&self, symbol: Symbol) -> impl Display {
        printable(fmt::from_fn(move |out| self.symbol(symbol, out)))
    }
}

/// The sources of code that has only a name, such as a stub.
#[derive(Clone, Copy, Debug)]
pub struct Named<N>(pub N);

impl<N: Display> Names for Named<N> {
    fn write(&self, method: MethodId, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}_{}", self.0, method.0)
    }
}

impl<N: Display> Sources for Named<N> {
    fn symbol(&self, _: Symbol, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}", self.0)
    }
}

/// Keeps a text on its line, whole in a table of C strings, and out of a terminal's control.
pub(crate) fn printable(text: impl Display) -> impl Display {
    replacing(text, |c| c.is_control().then(|| c.escape_default()))
}

/// `text`, with the replacement of each character that has one.
pub(crate) fn replacing<R: Display>(
    text: impl Display,
    replace: fn(char) -> Option<R>,
) -> impl Display {
    struct Replacer<'a, R>(&'a mut dyn Write, fn(char) -> Option<R>);

    impl<R: Display> Write for Replacer<'_, R> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let mut written = 0;
            for (at, c) in text.char_indices() {
                if let Some(replacement) = self.1(c) {
                    write!(self.0, "{}{replacement}", &text[written..at])?;
                    written = at + c.len_utf8();
                }
            }
            self.0.write_str(&text[written..])
        }
    }

    fmt::from_fn(move |out| write!(Replacer(out, replace), "{text}"))
}
