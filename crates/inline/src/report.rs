//! A log as text for people, and as XML for tools.

use core::fmt::{self, Display, Formatter, Write};

use inlay_ic::MethodId;

use crate::{Decision, Location, Log, Outcome};

/// Begins a document of [`Log::xml`] elements.
pub const XML_START: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<inlay_log>\n";
/// Ends it.
pub const XML_END: &str = "</inlay_log>\n";

/// Writes a method's name. A closure of this shape will do.
pub trait Names {
    /// Writes the name of `method`, which may be any text.
    fn write(&self, method: MethodId, out: &mut dyn Write) -> fmt::Result;

    /// The number to show for a position, for a VM that compiles a form of its own of the bytecode.
    fn position(&self, call: Location) -> u32 {
        call.pos
    }
}

impl<F: Fn(MethodId, &mut dyn Write) -> fmt::Result> Names for F {
    fn write(&self, method: MethodId, out: &mut dyn Write) -> fmt::Result {
        self(method, out)
    }
}

/// Keeps text from being read as markup, in an attribute.
struct Escaped<'a, 'f>(&'a mut Formatter<'f>);

impl Write for Escaped<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| match c {
            '<' | '>' | '&' | '"' | '\t' | '\n' | '\r' => write!(self.0, "&#{};", u32::from(c)),
            // XML has no way to write these.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                self.0.write_char(char::REPLACEMENT_CHARACTER)
            }
            _ => self.0.write_char(c),
        })
    }
}

/// Keeps a name on its line, and out of the terminal's control.
struct OneLine<'a, 'f>(&'a mut Formatter<'f>);

impl Write for OneLine<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| {
            if c.is_control() { c.escape_default().fmt(self.0) } else { self.0.write_char(c) }
        })
    }
}

fn indent(f: &mut Formatter<'_>, level: u32) -> fmt::Result {
    write!(f, "{:1$}", "", 2 * (level as usize + 1))
}

impl Log {
    /// The inlining tree, a line for each decision.
    pub fn tree<'a>(&'a self, names: &'a dyn Names) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let Some(root) = self.root else { return Ok(()) };
            names.write(root, &mut OneLine(f))?;
            writeln!(f)?;
            for decision in &self.decisions {
                indent(f, decision.level)?;
                write!(f, "@{} ", names.position(decision.call()))?;
                match decision.target {
                    Some((method, binding)) => {
                        names.write(method, &mut OneLine(f))?;
                        write!(f, " ({}, size {}", binding.name(), decision.size)?;
                    }
                    None => f.write_str("(virtual")?,
                }
                decision.count.iter().try_for_each(|count| write!(f, ", ran {count}"))?;
                writeln!(f, "): {}, {}", decision.outcome.name(), decision.reason)?;
            }
            Ok(())
        })
    }

    /// One `<compilation>` element, with a `<call>` for each decision, nested as the tree is,
    /// and then a `<loop_tree>` for each round.
    pub fn xml<'a>(&'a self, names: &'a dyn Names) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let Some(root) = self.root else { return Ok(()) };
            f.write_str("<compilation method=\"")?;
            names.write(root, &mut Escaped(f))?;
            f.write_str("\">\n")?;
            let mut open = 0;
            let close_to = |f: &mut Formatter<'_>, open: u32, level: u32| {
                (level..open)
                    .rev()
                    .try_for_each(|level| indent(f, level).and_then(|()| f.write_str("</call>\n")))
            };
            for decision in &self.decisions {
                close_to(f, open, decision.level)?;
                open = decision.level + u32::from(decision.outcome == Outcome::Inlined);
                write_call(f, decision, names)?;
            }
            close_to(f, open, 0)?;
            writeln!(f, "{}</compilation>", inlay_ir::loops::xml(&self.loops))
        })
    }
}

fn write_call(f: &mut Formatter<'_>, decision: &Decision, names: &dyn Names) -> fmt::Result {
    indent(f, decision.level)?;
    write!(f, "<call pos=\"{}\"", names.position(decision.call()))?;
    if let Some((method, binding)) = decision.target {
        f.write_str(" method=\"")?;
        names.write(method, &mut Escaped(f))?;
        write!(f, "\" binding=\"{}\" size=\"{}\"", binding.name(), decision.size)?;
    }
    decision.count.iter().try_for_each(|count| write!(f, " count=\"{count}\""))?;
    write!(f, " outcome=\"{}\" reason=\"", decision.outcome.name())?;
    Escaped(f).write_str(decision.reason)?;
    f.write_str(if decision.outcome == Outcome::Inlined { "\">\n" } else { "\"/>\n" })
}
