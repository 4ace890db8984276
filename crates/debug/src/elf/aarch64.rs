//! The ELF and DWARF ABIs for AArch64.

use gimli::{AArch64, Register};
use inlay_aarch64::Aarch64;
use inlay_codegen::RelocKind;
use inlay_codegen::reg::Reg;
use object::elf::{
    self, EM_AARCH64, GnuPropertyType, Machine, R_AARCH64_ADR_GOT_PAGE, R_AARCH64_CALL26,
    R_AARCH64_JUMP26, R_AARCH64_LD64_GOT_LO12_NC,
};

use super::{Elf, Fixup};

const ADRP: u32 = 0x9000_0000;
const LDR: u32 = 0xf940_0000;
const NOP: u32 = 0xd503_201f;

impl Elf for Aarch64 {
    const ARCHITECTURE: object::Architecture = object::Architecture::Aarch64;
    const MACHINE: Machine = EM_AARCH64;
    const STACK_POINTER: Register = AArch64::SP;
    const RETURN_ADDRESS: Register = AArch64::X30;
    const CALL_BYTES: i32 = 0;
    const LANDING_PADS: (GnuPropertyType, u32) =
        (elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND, elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI);

    fn register(reg: Reg) -> Register {
        Register(if reg.is_float() { AArch64::V0.0 } else { 0 } + u16::from(reg.number()))
    }

    fn relocate(kind: RelocKind, code: &mut [u8], offset: u32) -> Option<[Option<Fixup>; 2]> {
        let words = code.get_mut(offset as usize..)?.as_chunks_mut::<4>().0;
        let first = u32::from_le_bytes(*words.first()?);
        if kind == RelocKind::Call {
            let links = first >> 31 != 0;
            return Some([
                Some((offset, if links { R_AARCH64_CALL26 } else { R_AARCH64_JUMP26 }, 0)),
                None,
            ]);
        }
        // `movz` and three `movk` become a load of the entry.
        let reg = first & 31;
        *words.first_chunk_mut()? =
            [ADRP | reg, LDR | reg << 5 | reg, NOP, NOP].map(u32::to_le_bytes);
        Some(
            [(offset, R_AARCH64_ADR_GOT_PAGE, 0), (offset + 4, R_AARCH64_LD64_GOT_LO12_NC, 0)]
                .map(Some),
        )
    }
}
