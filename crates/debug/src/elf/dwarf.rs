//! DWARF: functions, the copies of methods that are inlined in them, and lines.

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ops::Range;

use gimli::write::{
    self, Address, AttributeValue as Value, DwarfUnit, FileId, LineProgram, LineString, RangeList,
    Sections, UnitEntryId, Writer,
};
use gimli::{DwAt, DwTag, Encoding, Format, LineEncoding};
use inlay_ic::MethodId;
use inlay_inline::Location;

use super::{ElfError, extent, past};
use crate::sources::printable;
use crate::{Line, Placed, Routine, Sources};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
/// Stands for a file or function whose name is missing, since DWARF has no empty ones.
const UNNAMED: &str = "<jit>";

/// Writes one unit for functions that start at `base`. `empty` is copied for each section.
pub fn write<W: Writer + Clone>(
    empty: W,
    base: Address,
    functions: &[Placed<'_>],
    sources: &dyn Sources,
) -> Result<Sections<W>, ElfError> {
    let first = functions.iter().find_map(|it| start_of(it.1, sources));
    let name = text(first.map_or("", |line| line.file));
    let string = |text: &str| LineString::String(text.into());
    let mut dwarf = DwarfUnit::new(ENCODING);
    dwarf.unit.line_program =
        LineProgram::new(ENCODING, LineEncoding::default(), string("."), None, string(&name), None);
    let root = dwarf.unit.root();
    let mut unit = Unit { dwarf, base, sources, files: BTreeMap::new(), methods: BTreeMap::new() };
    unit.set(root, gimli::DW_AT_producer, Value::String("Inlay".into()));
    // Debuggers take the names of C as they are.
    unit.set(root, gimli::DW_AT_language, Value::Language(gimli::DW_LANG_C99));
    unit.set(root, gimli::DW_AT_name, Value::String(name.into()));
    unit.set(root, gimli::DW_AT_low_pc, Value::Address(base));
    unit.set(root, gimli::DW_AT_high_pc, Value::Udata(extent(functions)));
    functions.iter().for_each(|&(offset, routine)| unit.function(offset, routine));

    let mut sections = Sections::new(empty);
    unit.dwarf.write(&mut sections)?;
    Ok(sections)
}

pub fn text(name: impl core::fmt::Display) -> String {
    Some(printable(name).to_string()).filter(|name| !name.is_empty()).unwrap_or(UNNAMED.into())
}

/// The line of a function's first position.
fn start_of<'a>(routine: Routine<'_>, sources: &'a dyn Sources) -> Option<Line<'a>> {
    let mut positions = routine.code.metadata().positions();
    positions.find_map(|(_, pos)| sources.line(routine.chain(pos).last()?))
}

struct Unit<'a> {
    dwarf: DwarfUnit,
    base: Address,
    sources: &'a dyn Sources,
    files: BTreeMap<&'a str, FileId>,
    /// The entry that all copies of an inlined method refer to.
    methods: BTreeMap<MethodId, UnitEntryId>,
}

impl<'a> Unit<'a> {
    fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: Value) {
        self.dwarf.unit.get_mut(entry).set(attribute, value);
    }

    fn add_named(&mut self, tag: DwTag, name: String) -> UnitEntryId {
        let entry = self.dwarf.unit.add(self.dwarf.unit.root(), tag);
        self.set(entry, gimli::DW_AT_name, Value::String(name.into()));
        entry
    }

    fn file(&mut self, path: &'a str) -> FileId {
        let lines = &mut self.dwarf.unit.line_program;
        *self.files.entry(path).or_insert_with(|| {
            lines.add_file(LineString::String(text(path).into()), lines.default_directory(), None)
        })
    }

    /// Sets the attributes for a file, a line and a column.
    fn locate(&mut self, entry: UnitEntryId, names: [DwAt; 3], line: Option<Line<'a>>) {
        let Some(Line { file, line, column }) = line else { return };
        let file = Value::FileIndex(Some(self.file(file)));
        let values = [file, Value::Udata(line.into()), Value::Udata(column.into())];
        names.into_iter().zip(values).for_each(|(name, value)| self.set(entry, name, value));
    }

    fn function(&mut self, offset: u32, routine: Routine<'_>) {
        let (address, size) = (past(self.base, offset), routine.code.bytes.len() as u32);
        let entry = self.add_named(gimli::DW_TAG_subprogram, text(routine.name(self.sources)));
        self.set(entry, gimli::DW_AT_external, Value::Flag(true));
        self.set(entry, gimli::DW_AT_low_pc, Value::Address(address));
        self.set(entry, gimli::DW_AT_high_pc, Value::Udata(size.into()));
        if let Some(start) = start_of(routine, self.sources) {
            let names = [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line, gimli::DW_AT_decl_column];
            self.locate(entry, names, Some(start));
            self.lines(address, routine, start);
        }
        self.inlined_copies(entry, offset, routine);
    }

    /// Code that has no line takes that of the call around it, or else that of the code before it.
    fn lines(&mut self, address: Address, routine: Routine<'_>, start: Line<'a>) {
        self.dwarf.unit.line_program.begin_sequence(Some(address));
        let mut last = None;
        for (range, pos) in runs(routine) {
            let own = routine.chain(pos).find_map(|at| self.sources.line(at));
            let line = own.or(last).unwrap_or(start);
            if last.replace(line) != Some(line) {
                let file = self.file(line.file);
                let lines = &mut self.dwarf.unit.line_program;
                let row = lines.row();
                (row.address_offset, row.file) = (range.start.into(), file);
                (row.line, row.column) = (line.line.into(), line.column.into());
                lines.generate_row();
            }
        }
        self.dwarf.unit.line_program.end_sequence(routine.code.bytes.len() as u64);
    }

    fn inlined_copies(&mut self, function: UnitEntryId, offset: u32, routine: Routine<'_>) {
        // Each copy's entry and its code. The first is the function itself.
        let mut copies: Vec<(UnitEntryId, Vec<Range<u32>>)> = Vec::from([(function, Vec::new())]);
        let (mut known, mut chain) = (BTreeMap::new(), Vec::new());
        for (range, pos) in runs(routine) {
            chain.clear();
            chain.extend(routine.chain(pos));
            let mut copy = 0;
            for &[callee, call] in chain.array_windows().rev() {
                let parent = copies[copy].0;
                copy = *known.entry((copy, call.pos, callee.method)).or_insert_with(|| {
                    copies.push((self.add_copy(parent, call, callee.method), Vec::new()));
                    copies.len() - 1
                });
                match copies[copy].1.last_mut() {
                    Some(last) if last.end == range.start => last.end = range.end,
                    _ => copies[copy].1.push(range.clone()),
                }
            }
        }
        for (entry, ranges) in copies.into_iter().skip(1) {
            let at = |at: u32| u64::from(offset) + u64::from(at);
            let pair =
                |it: Range<u32>| write::Range::OffsetPair { begin: at(it.start), end: at(it.end) };
            let list =
                self.dwarf.unit.ranges.add(RangeList(ranges.into_iter().map(pair).collect()));
            self.set(entry, gimli::DW_AT_ranges, Value::RangeListRef(list));
        }
    }

    fn add_copy(&mut self, parent: UnitEntryId, call: Location, method: MethodId) -> UnitEntryId {
        let origin = self.methods.get(&method).copied().unwrap_or_else(|| {
            let origin =
                self.add_named(gimli::DW_TAG_subprogram, text(self.sources.method_name(method)));
            self.set(origin, gimli::DW_AT_inline, Value::Inline(gimli::DW_INL_inlined));
            self.methods.insert(method, origin);
            origin
        });
        let entry = self.dwarf.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
        self.set(entry, gimli::DW_AT_abstract_origin, Value::UnitRef(origin));
        let names = [gimli::DW_AT_call_file, gimli::DW_AT_call_line, gimli::DW_AT_call_column];
        self.locate(entry, names, self.sources.line(call));
        entry
    }
}

/// Each run of bytes that has one source position.
fn runs(routine: Routine<'_>) -> impl Iterator<Item = (Range<u32>, inlay_ir::SourcePos)> {
    let (positions, size) = (routine.code.metadata().positions(), routine.code.bytes.len() as u32);
    let ends = positions.clone().skip(1).map(|next| next.0).chain([size]);
    let runs = positions.zip(ends).map(|((start, pos), end)| (start..end, pos));
    runs.take_while(move |(range, _)| !range.is_empty() && range.end <= size)
}
