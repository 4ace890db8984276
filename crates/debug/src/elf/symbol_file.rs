//! A file that describes running code to a debugger.

use alloc::vec::Vec;

use gimli::LittleEndian;
use gimli::write::{Address, EndianVec};
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

use super::{Elf, ElfError, dwarf, eh_frame, extent};
use crate::{Placed, Sources};

/// An ELF file with the symbols, unwind tables and DWARF of functions that run from `address`, and
/// without their code. GDB takes it from its JIT interface, or through `add-symbol-file`.
pub fn symbol_file<T: Elf>(
    target: &T,
    address: u64,
    functions: &[Placed<'_>],
    sources: &dyn Sources,
) -> Result<Vec<u8>, ElfError> {
    let debug =
        dwarf::write(EndianVec::new(LittleEndian), Address::Constant(address), functions, sources)?;
    let mut sections = Vec::from([(".eh_frame", eh_frame(target, address, functions)?)]);
    debug.for_each(|id, data| {
        sections.extend((!data.slice().is_empty()).then(|| (id.name(), data.slice().into())));
        Ok::<_, ElfError>(())
    })?;
    let names = Vec::from_iter(functions.iter().map(|it| dwarf::text(it.1.name(sources))));

    let mut file = Vec::new();
    let mut out = Writer::new(Endianness::Little, true, &mut file);
    out.reserve_file_header();
    let (text, text_name) = (out.reserve_section_index(), out.add_section_name(b".text"));
    let places = Vec::from_iter(sections.iter().map(|(name, data)| {
        out.reserve_section_index();
        (out.add_section_name(name.as_bytes()), out.reserve(data.len() as u64, 8))
    }));
    out.reserve_null_symbol_index();
    let names = Vec::from_iter(names.iter().map(|name| {
        out.reserve_symbol_index(Some(text));
        out.add_string(name.as_bytes())
    }));
    out.reserve_symtab_section_index();
    out.reserve_symtab();
    out.reserve_strtab_section_index();
    out.reserve_strtab()?;
    out.reserve_shstrtab_section_index();
    out.reserve_shstrtab()?;
    out.reserve_section_headers();

    out.write_file_header(&FileHeader {
        e_type: elf::ET_EXEC,
        e_machine: T::MACHINE,
        ..Default::default()
    })?;
    for (_, data) in &sections {
        out.write_align(8);
        out.write(data);
    }
    out.write_null_symbol();
    for (&(offset, routine), name) in functions.iter().zip(names) {
        out.write_symbol(&Sym {
            section: Some(text.0),
            st_name: out.string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_value: address.wrapping_add(offset.into()),
            st_size: routine.code.bytes.len() as u64,
            st_other: Default::default(),
            st_shndx: Default::default(),
        });
    }
    out.write_strtab();
    out.write_shstrtab();

    out.write_null_section_header();
    out.write_section_header(&SectionHeader {
        sh_name: out.section_name_offset(Some(text_name)),
        sh_type: elf::SHT_NOBITS,
        sh_flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        sh_addr: address,
        sh_size: extent(functions),
        sh_addralign: 1,
        ..Default::default()
    });
    for ((_, data), (name, sh_offset)) in sections.iter().zip(places) {
        out.write_section_header(&SectionHeader {
            sh_name: out.section_name_offset(Some(name)),
            sh_type: elf::SHT_PROGBITS,
            sh_offset,
            sh_size: data.len() as u64,
            sh_addralign: 1,
            ..Default::default()
        });
    }
    out.write_symtab_section_header(1);
    out.write_strtab_section_header();
    out.write_shstrtab_section_header();
    Ok(file)
}
