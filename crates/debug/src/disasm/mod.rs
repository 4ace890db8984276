//! The listing of one function, whatever its target.

mod aarch64;
mod sites;
mod x86_64;

use core::fmt::{self, Display, Write};

use inlay_codegen::reg::Reg;
use inlay_codegen::{Code, RelocKind};
use inlay_ir::Symbol;

use self::sites::write_site;
use crate::{Routine, Sources};

/// The column, after the offset, at which notes start.
const NOTE_COLUMN: usize = 36;

/// A decoded instruction.
pub trait Decoded {
    /// Its length in bytes, which is never zero.
    fn size(&self) -> usize;

    /// Writes it as assembly. A branch target is `callee` if there is one, and otherwise an offset.
    fn write(&self, out: &mut dyn Write, callee: Option<&dyn Display>) -> fmt::Result;
}

/// A target whose code can be read back.
pub trait Disassemble {
    /// The size in bytes of the shortest instruction.
    const UNIT: usize;

    /// Decodes the instruction that starts `bytes` and lies at `offset` in its function.
    fn decode(bytes: &[u8], offset: usize) -> Option<impl Decoded>;

    /// Writes the name of a whole register.
    fn register_name(out: &mut dyn Write, reg: Reg) -> fmt::Result;
}

/// The code, compiled for `T`, as assembly: one line for each instruction, led by its offset in
/// hexadecimal. Symbols appear as `name` gives them. Notes mark addresses, trap sites, watches and
/// the sites of the metadata. Data, and whatever is not an instruction, appears as `.long` and
/// `.byte`.
pub fn disassemble<T: Disassemble, N: Display>(
    _target: &T,
    code: &Code,
    name: impl Fn(Symbol) -> N,
) -> impl Display {
    fmt::from_fn(move |out| write_listing::<T, N>(out, code, &name, &mut |_, _| Ok(())))
}

/// As [`disassemble`], with a note of the [place](Routine::place) in the source wherever it changes.
pub fn listing<T: Disassemble>(
    _target: &T,
    routine: Routine<'_>,
    sources: &dyn Sources,
) -> impl Display {
    fmt::from_fn(move |out| {
        let mut changes = routine.code.metadata().positions().peekable();
        write_named::<T>(out, routine.code, sources, &mut |line, offset| {
            let passed = core::iter::from_fn(|| changes.next_if(|change| change.0 <= offset));
            match passed.last() {
                Some((_, pos)) if routine.method.is_some() => {
                    line.note(format_args!("{}", routine.place(pos, sources)))
                }
                _ => Ok(()),
            }
        })
    })
}

/// Is shown each line before it ends, with its offset.
type Annotate<'a> = &'a mut dyn FnMut(&mut Line<'_>, u32) -> fmt::Result;

pub(crate) fn write_named<T: Disassemble>(
    out: &mut dyn Write,
    code: &Code,
    sources: &dyn Sources,
    annotate: Annotate<'_>,
) -> fmt::Result {
    let name = |symbol| fmt::from_fn(move |f| write!(f, "@{}", sources.symbol_name(symbol)));
    write_listing::<T, _>(out, code, &name, annotate)
}

fn write_listing<T: Disassemble, N: Display>(
    out: &mut dyn Write,
    code: &Code,
    name: &dyn Fn(Symbol) -> N,
    annotate: Annotate<'_>,
) -> fmt::Result {
    let line = &mut Line { out, width: 0 };
    let (mut relocs, mut traps, mut data) = (&code.relocs[..], &code.traps[..], &code.data[..]);
    let metadata = code.metadata();
    let (mut sites, mut patches) = (metadata.sites().peekable(), metadata.patches().peekable());
    let mut offset = 0;
    while offset < code.bytes.len() {
        write!(line, "{offset:4x}:  ")?;
        line.width = 0;

        // Nothing that is printed on one line crosses between instructions and data.
        take_while(&mut data, |range| range.end as usize <= offset);
        let (is_data, boundary) = match data.first() {
            Some(range) if range.start as usize <= offset => (true, range.end as usize),
            Some(range) => (false, range.start as usize),
            None => (false, usize::MAX),
        };
        let bytes = &code.bytes[offset..boundary.min(code.bytes.len())];
        let inst = if is_data { None } else { T::decode(bytes, offset) };
        let raw_size = if is_data { 4 } else { T::UNIT }.min(bytes.len());
        let end = offset + inst.as_ref().map_or(raw_size, Decoded::size);

        let relocs = take_while(&mut relocs, |reloc| (reloc.offset as usize) < end);
        match inst {
            Some(inst) => {
                let call = relocs.iter().find(|reloc| reloc.kind == RelocKind::Call);
                let callee = call.map(|call| name(call.symbol));
                inst.write(line, callee.as_ref().map(|name| name as _))?;
            }
            None => write_raw(line, &bytes[..raw_size])?,
        }
        for reloc in relocs.iter().filter(|reloc| reloc.kind == RelocKind::Address) {
            line.note(format_args!("address of {}", name(reloc.symbol)))?;
        }
        for site in take_while(&mut traps, |site| (site.offset as usize) < end) {
            line.note(format_args!("trap {} @{}", site.code, site.pos.0))?;
        }
        while patches.next_if(|patch| (patch.offset as usize) < end).is_some() {
            line.note(format_args!("watch"))?;
        }
        while let Some(site) = sites.next_if(|site| site.offset as usize <= end) {
            line.note(format_args!(
                "{}",
                fmt::from_fn(|out| write_site(out, &site, T::register_name))
            ))?;
        }
        annotate(line, offset as u32)?;
        writeln!(line)?;
        offset = end;
    }
    Ok(())
}

fn write_raw(line: &mut Line<'_>, bytes: &[u8]) -> fmt::Result {
    if let Ok(word) = bytes.try_into() {
        return write!(line, ".long {:#010x}", u32::from_le_bytes(word));
    }
    bytes.iter().enumerate().try_for_each(|(index, byte)| {
        write!(line, "{} {byte:#04x}", if index == 0 { ".byte" } else { "," })
    })
}

/// Splits off the leading items that `accept` holds for.
fn take_while<'a, T>(items: &mut &'a [T], accept: impl Fn(&T) -> bool) -> &'a [T] {
    let (taken, rest) = items.split_at(items.iter().take_while(|item| accept(item)).count());
    *items = rest;
    taken
}

/// Counts what is written, so that notes line up.
pub(crate) struct Line<'a> {
    out: &'a mut dyn Write,
    width: usize,
}

impl Line<'_> {
    fn note(&mut self, note: fmt::Arguments<'_>) -> fmt::Result {
        let padding = NOTE_COLUMN.saturating_sub(self.width);
        write!(self, "{:padding$} ; {note}", "")
    }
}

impl Write for Line<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.width += text.chars().count();
        self.out.write_str(text)
    }
}
