//! The lines of source that a function came from.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::fmt::{self, Formatter};

use inlay_ir::text::without_bom;

use super::escaped;
use crate::Line;
use crate::sources::printable;

/// The lines that are shown on each side of one that has code.
const CONTEXT: u32 = 1;
/// A line is cut here, since every function may lie on the same one.
const LINE_BYTES: usize = 240;

/// The lines of each file.
pub struct Files<'a>(BTreeMap<&'a str, Vec<&'a str>>);

impl<'a> Files<'a> {
    pub fn new(files: &[(&'a str, &'a str)]) -> Self {
        let lines = |text| without_bom(text).lines().flat_map(|line| line.split('\r')).collect();
        Self(files.iter().map(|&(path, text)| (path, lines(text))).collect())
    }
}

/// In order, each line's file, number and text.
pub struct Excerpt<'a>(Vec<(&'a str, u32, &'a str)>);

impl<'a> Excerpt<'a> {
    pub fn new(files: &Files<'a>, used: impl Iterator<Item = Line<'a>>) -> Self {
        let near = used.flat_map(|Line { file, line, .. }| {
            (line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT)).map(move |n| (file, n))
        });
        let with_text = |(file, line): (&'a str, u32)| {
            let text = *files.0.get(file)?.get(line.checked_sub(1)? as usize)?;
            Some((file, line, text))
        };
        Self(BTreeSet::from_iter(near).into_iter().filter_map(with_text).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn row(&self, line: Line<'_>) -> Option<usize> {
        self.0.binary_search_by(|row| (row.0, row.1).cmp(&(line.file, line.line))).ok()
    }

    /// Writes one `<pre>` for each run of lines.
    pub fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for rows in self.0.chunk_by(|a, b| a.0 == b.0) {
            write!(f, "<h4>{}</h4>", escaped(printable(rows[0].0)))?;
            for run in rows.chunk_by(|a, b| a.1 + 1 == b.1) {
                f.write_str("<pre>")?;
                for &(_, line, text) in run {
                    let (shown, cut) = text.split_at(text.floor_char_boundary(LINE_BYTES));
                    writeln!(
                        f,
                        "{line:4}  {}{}",
                        escaped(shown),
                        if cut.is_empty() { "" } else { "…" }
                    )?;
                }
                f.write_str("</pre>")?;
            }
        }
        Ok(())
    }
}
