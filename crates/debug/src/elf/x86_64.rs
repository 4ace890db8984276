//! The System V ABI for x86-64.

use gimli::Register;
use inlay_codegen::RelocKind;
use inlay_codegen::reg::Reg;
use inlay_x86_64::X86_64;
use object::elf::{
    self, EM_X86_64, GnuPropertyType, Machine, R_X86_64_PLT32, R_X86_64_REX_GOTPCRELX,
};

use super::{Elf, Fixup};

/// A relative field counts from its own end.
const ADDEND: i64 = -4;

impl Elf for X86_64 {
    const ARCHITECTURE: object::Architecture = object::Architecture::X86_64;
    const MACHINE: Machine = EM_X86_64;
    const STACK_POINTER: Register = gimli::X86_64::RSP;
    const RETURN_ADDRESS: Register = gimli::X86_64::RA;
    const CALL_BYTES: i32 = 8;
    const LANDING_PADS: (GnuPropertyType, u32) =
        (elf::GNU_PROPERTY_X86_FEATURE_1_AND, elf::GNU_PROPERTY_X86_FEATURE_1_IBT);

    fn register(reg: Reg) -> Register {
        // DWARF has its own order for the first eight.
        const FIRST: [u16; 8] = [0, 2, 1, 3, 7, 6, 4, 5];
        let number = u16::from(reg.number());
        Register(match reg.is_float() {
            true => gimli::X86_64::XMM0.0 + number,
            false => FIRST.get(usize::from(number)).copied().unwrap_or(number),
        })
    }

    fn relocate(kind: RelocKind, code: &mut [u8], offset: u32) -> Option<[Option<Fixup>; 2]> {
        if kind == RelocKind::Call {
            code.get(offset as usize..)?.first_chunk::<4>()?;
            return Some([Some((offset, R_X86_64_PLT32, ADDEND)), None]);
        }
        // `mov reg, imm64` becomes `mov reg, [rip + entry]` and a `nop`.
        let inst: &mut [u8; 10] =
            code.get_mut(offset.checked_sub(2)? as usize..)?.first_chunk_mut()?;
        let [rex @ (0x48 | 0x49), opcode @ 0xb8..=0xbf, ..] = *inst else { return None };
        *inst = [0x48 | (rex & 1) << 2, 0x8b, (opcode & 7) << 3 | 5, 0, 0, 0, 0, 0x0f, 0x1f, 0];
        Some([Some((offset + 1, R_X86_64_REX_GOTPCRELX, ADDEND)), None])
    }
}
