//! Object files, for a linker.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use gimli::LittleEndian;
use gimli::write::{Address, EndianVec, RelocateWriter, RelocationTarget};
use inlay_codegen::RelocKind;
use inlay_ir::Symbol;
use object::write::{
    self, Object, Relocation, SectionId, StandardSection, SymbolId, SymbolSection,
};
use object::{
    BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope,
};

use super::{Elf, ElfError, dwarf, frames};
use crate::sources::replacing;
use crate::{Compiled, Placed, Sources};

/// The start of `.text`, which is all that the tables refer to.
const TEXT: Address = Address::Symbol { symbol: 0, addend: 0 };
const MAX_BYTES: usize = 1 << 31;

/// A relocatable ELF object that defines each function's symbol, as [`Sources::symbol`] names it,
/// and leaves undefined the others that they use. It suits any executable or shared library.
pub fn object<T: Elf>(
    target: &T,
    functions: &[Compiled],
    sources: &dyn Sources,
) -> Result<Vec<u8>, ElfError> {
    let mut object = Object::new(BinaryFormat::Elf, T::ARCHITECTURE, Endianness::Little);
    let text = object.section_id(StandardSection::Text);
    // Without this a linker makes the stack executable.
    object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
    // A linker turns their checking off for a whole program if one file does not say this.
    if target.env().landing_pads {
        object.add_elf_gnu_property_u32(T::LANDING_PADS.0, T::LANDING_PADS.1);
    }
    let mut file = File { object, text, sources, symbols: BTreeMap::new(), names: BTreeSet::new() };

    let (mut placed, mut offsets) = (Vec::new(), BTreeMap::new());
    for function in functions {
        let (code, symbol) = (&function.code, file.symbol(function.symbol)?);
        if !code.align.is_power_of_two()
            || file.object.section(text).data().len() + code.bytes.len() > MAX_BYTES
        {
            return Err(ElfError::Malformed("it is misaligned or too large".into()));
        }
        file.object.symbol_mut(symbol).kind = SymbolKind::Text;
        let offset =
            file.object.add_symbol_data(symbol, text, &code.bytes, code.align.into()) as u32;
        if offsets.insert(function.symbol, offset).is_some() {
            return Err(ElfError::Duplicate(dwarf::text(sources.symbol_name(function.symbol))));
        }
        placed.push((offset, function.routine()));
    }
    placed.iter().try_for_each(|&function| file.link::<T>(function, &offsets))?;
    file.add_tables::<T>(&placed)?;
    Ok(file.object.write()?)
}

struct File<'a> {
    object: Object<'static>,
    text: SectionId,
    sources: &'a dyn Sources,
    symbols: BTreeMap<Symbol, SymbolId>,
    names: BTreeSet<alloc::string::String>,
}

impl File<'_> {
    /// The file's own symbol, which is undefined at first.
    fn symbol(&mut self, symbol: Symbol) -> Result<SymbolId, ElfError> {
        if let Some(&known) = self.symbols.get(&symbol) {
            return Ok(known);
        }
        // To a linker, `@` starts a version.
        let name =
            dwarf::text(replacing(self.sources.symbol_name(symbol), |c| (c == '@').then_some('_')));
        if !self.names.insert(name.clone()) {
            return Err(ElfError::Duplicate(name));
        }
        let id = self.object.add_symbol(write::Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Unknown,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        });
        self.symbols.insert(symbol, id);
        Ok(id)
    }

    fn link<T: Elf>(
        &mut self,
        (start, routine): Placed<'_>,
        offsets: &BTreeMap<Symbol, u32>,
    ) -> Result<(), ElfError> {
        for reloc in &routine.code.relocs {
            let text = self.object.section_mut(self.text).data_mut();
            let code = &mut text[start as usize..][..routine.code.bytes.len()];
            // A call within the file is made direct, since a loader's lazy binding would overwrite
            // registers that the `fast` convention uses.
            if let (RelocKind::Call, Some(&callee)) = (reloc.kind, offsets.get(&reloc.symbol))
                && let Some(place) = code.get_mut(reloc.offset as usize..)
                && T::patch(reloc.kind, place, (start + reloc.offset).into(), callee.into())
            {
                continue;
            }
            let fixups = T::relocate(reloc.kind, code, reloc.offset)
                .ok_or_else(|| ElfError::Malformed("a relocation does not fit its place".into()))?;
            let symbol = self.symbol(reloc.symbol)?;
            for (offset, r_type, addend) in fixups.into_iter().flatten() {
                let (offset, flags) = ((start + offset).into(), RelocationFlags::Elf { r_type });
                self.object
                    .add_relocation(self.text, Relocation { offset, symbol, addend, flags })?;
            }
        }
        Ok(())
    }

    fn add_tables<T: Elf>(&mut self, functions: &[Placed<'_>]) -> Result<(), ElfError> {
        let empty = Table { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() };
        let unwind = frames::write::<T, _>(empty.clone(), TEXT, functions)?;
        let mut tables = Vec::from([(gimli::SectionId::EhFrame, unwind)]);
        dwarf::write(empty, TEXT, functions, self.sources)?.for_each(|id, table| {
            tables.extend((!table.bytes.slice().is_empty()).then(|| (id, table.clone())));
            Ok::<_, ElfError>(())
        })?;

        let mut sections = BTreeMap::new();
        for (id, table) in &tables {
            let (kind, align) = match id {
                gimli::SectionId::EhFrame => (SectionKind::ReadOnlyData, 8),
                _ => (SectionKind::Debug, 1),
            };
            let section = self.object.add_section(Vec::new(), id.name().into(), kind);
            self.object.append_section_data(section, table.bytes.slice(), align);
            sections.insert(*id, section);
        }
        for (id, table) in &tables {
            for relocation in &table.relocations {
                let symbol = self.object.section_symbol(match relocation.target {
                    RelocationTarget::Symbol(_) => self.text,
                    RelocationTarget::Section(target) => sections[&target],
                });
                let is_relative =
                    relocation.eh_pe.is_some_and(|it| it.application() == gimli::DW_EH_PE_pcrel);
                let flags = RelocationFlags::Generic {
                    kind: if is_relative {
                        RelocationKind::Relative
                    } else {
                        RelocationKind::Absolute
                    },
                    encoding: RelocationEncoding::Generic,
                    size: 8 * relocation.size,
                };
                let (offset, addend) = (relocation.offset as u64, relocation.addend);
                self.object
                    .add_relocation(sections[id], Relocation { offset, symbol, addend, flags })?;
            }
        }
        Ok(())
    }
}

/// A section that `gimli` writes.
#[derive(Clone)]
struct Table {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl RelocateWriter for Table {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}
