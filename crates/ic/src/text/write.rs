//! Writes the one canonical text of a profile.

use core::fmt::{self, Formatter, Write};

use inlay_base::{OutOfMemory, Vec};

use super::{Flags, Group, Rule, TextProfile};

impl TextProfile {
    /// The profile as UTF-8: unique lines in bytewise order, with flags in the order H, S, P, and
    /// groups and types by descriptor. Reading it gives an equal profile.
    pub fn to_bytes(&self) -> Result<Vec<u8>, OutOfMemory> {
        let mut unsorted = Sink(Vec::new());
        self.rules().try_for_each(|rule| writeln!(unsorted, "{rule}")).map_err(|_| OutOfMemory)?;
        let mut lines = Vec::new();
        // A line feed sorts before everything that a line can hold.
        lines.extend(unsorted.0.split_inclusive(|&byte| byte == b'\n'))?;
        lines.sort_unstable();
        let mut text = Vec::new();
        text.reserve(unsorted.0.len())?;
        lines.iter().try_for_each(|line| text.extend_from_slice(line))?;
        Ok(text)
    }
}

struct Sink(Vec<u8>);

impl Write for Sink {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes()).map_err(|_| fmt::Error)
    }
}

/// Its line. A rule with caches in both forms needs two.
impl fmt::Display for Rule<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let head = |f: &mut Formatter<'_>| {
            if !self.annotation().is_empty() {
                write!(f, "{{{}}}", self.annotation())?;
            }
            let mut letters = Flags::LETTERS.iter().filter(|it| self.flags().contains(it.1));
            letters.try_for_each(|it| f.write_char(it.0.into()))?;
            f.write_str(self.subject())?;
            f.write_str(if self.groups().len() > 0 { "+" } else { "" })
        };
        head(f)?;
        for group in self.groups() {
            write_group(f, group)?;
            if group.receiver().is_none() && self.groups().len() > 1 {
                writeln!(f)?;
                head(f)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Rule<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn write_group(f: &mut Formatter<'_>, group: Group<'_>) -> fmt::Result {
    group.receiver().iter().try_for_each(|receiver| write!(f, "]{receiver}"))?;
    for (index, item) in group.items().enumerate() {
        write!(f, "{}{item}", if index == 0 { "" } else { "," })?;
        // Alone, this could be a group of the first version. A comma settles it.
        let is_alone = group.receiver().is_none() && group.types().len() == 1;
        if is_alone && (item.starts_with("[L") || item.starts_with("[[")) {
            write!(f, ",{item}")?;
        }
    }
    Ok(())
}
