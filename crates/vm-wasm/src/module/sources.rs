//! A module's names and lines, for debuggers and listings.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write};
use core::ops::Range;

use inlay_jit::Symbol;
use inlay_jit::debug::{Line, Sources};
use inlay_jit::ic::MethodId;
use inlay_jit::inline::{Location, Names};
use inlay_jit::text::Place;
use wasmparser::ExternalKind;

use super::info::ModuleInfo;
use crate::store::Builtin;

/// Where a module came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Source<'a> {
    /// The path of its file.
    pub file: &'a str,
    /// If that is text, where each part of the binary was written, from `text::places`. Otherwise
    /// an offset in the binary serves as a line.
    pub places: &'a [(Range<u32>, Place)],
}

impl Source<'_> {
    /// The place in the text of the instruction at `offset` in the binary.
    pub fn place(&self, offset: u32) -> Option<Place> {
        let (range, place) =
            self.places.get(self.places.partition_point(|it| it.0.end <= offset))?;
        range.contains(&offset).then_some(*place)
    }
}

pub struct ModuleSources<'a> {
    source: Source<'a>,
    /// From the name section, or else from an export.
    names: BTreeMap<u32, String>,
    /// Function 7 is `f7`, followed by its name if it has one.
    pub symbols: Vec<String>,
    imported: u32,
    body_offsets: Vec<u32>,
}

impl<'a> ModuleSources<'a> {
    pub fn new(info: &ModuleInfo, source: Source<'a>) -> Self {
        let mut names =
            BTreeMap::from_iter(info.function_names().map(|it| (it.0, String::from(it.1))));
        for (name, &(_, index)) in info.exports.iter().filter(|it| it.1.0 == ExternalKind::Func) {
            names.entry(index).or_insert_with(|| name.clone());
        }
        let function = |index| match names.get(&index) {
            Some(name) => {
                format!("f{index}.{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
            }
            None => format!("f{index}"),
        };
        let mut symbols = Vec::from_iter(Builtin::names().map(String::from));
        symbols.extend((0..info.functions.len() as u32).map(function));
        symbols.extend(info.entries.iter().map(|ty| format!("entry{ty}")));
        let (imported, body_offsets) = (info.imported_functions, info.body_offsets.clone());
        Self { source, names, symbols, imported, body_offsets }
    }
}

impl Names for ModuleSources<'_> {
    fn write(&self, MethodId(function): MethodId, out: &mut dyn Write) -> fmt::Result {
        match self.names.get(&function) {
            Some(name) => out.write_str(name),
            None => write!(out, "f{function}"),
        }
    }
}

impl Sources for ModuleSources<'_> {
    fn line(&self, at: Location) -> Option<Line<'_>> {
        let start = self.body_offsets.get(at.method.0.checked_sub(self.imported)? as usize)?;
        let (file, offset) = (self.source.file, start.checked_add(at.pos)?);
        Some(match self.source.place(offset) {
            Some(place) => Line { file, line: place.line as u32, column: place.column as u32 },
            None => Line { file, line: offset, column: 0 },
        })
    }

    fn symbol(&self, symbol: Symbol, out: &mut dyn Write) -> fmt::Result {
        out.write_str(self.symbols.get(symbol.0 as usize).map_or("?", |name| name))
    }
}
