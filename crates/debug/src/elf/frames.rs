//! Unwind tables, which hold at every instruction.
//!
//! A `fast` function pops its stack arguments, and a tail call can change their size. So only the
//! stack pointer *after* the return is the same whichever function returns, and that is what the
//! tables give as the caller's. The caller's row for the last byte of such a call matches it:
//! unwinders look there for every frame but the newest.

use alloc::vec::Vec;

use gimli::write::{
    Address, CallFrameInstruction as Cfi, CommonInformationEntry, EhFrame, EndianVec, Expression,
    FrameDescriptionEntry, FrameTable, Writer,
};
use gimli::{Encoding, Format, LittleEndian, Register};
use inlay_codegen::Unwind;
use inlay_codegen::frame::Saved;
use inlay_codegen::reg::Reg;

use super::{Elf, ElfError, past};
use crate::Placed;

/// The contents of an `.eh_frame` section for functions that run from `address`. It holds whole
/// addresses and ends in a zero, so it can lie anywhere and be given to `__register_frame`.
pub fn eh_frame<T: Elf>(
    _target: &T,
    address: u64,
    functions: &[Placed<'_>],
) -> Result<Vec<u8>, ElfError> {
    let mut out =
        write::<T, _>(EndianVec::new(LittleEndian), Address::Constant(address), functions)?;
    out.write_u32(0)?;
    Ok(out.into_vec())
}

pub(super) fn write<T: Elf, W: Writer>(
    out: W,
    base: Address,
    functions: &[Placed<'_>],
) -> Result<W, ElfError> {
    let encoding = Encoding { format: Format::Dwarf32, version: 1, address_size: 8 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, T::RETURN_ADDRESS);
    if let Address::Symbol { .. } = base {
        common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    }
    common.add_instruction(Cfi::Cfa(T::STACK_POINTER, T::CALL_BYTES));
    if T::CALL_BYTES != 0 {
        common.add_instruction(Cfi::Offset(T::RETURN_ADDRESS, -T::CALL_BYTES));
    }
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (offset, routine) in functions.iter().filter(|it| !it.1.code.unwind.is_empty()) {
        let size = routine.code.bytes.len() as u32;
        let mut entry = FrameDescriptionEntry::new(past(base, *offset), size);
        describe::<T>(&routine.code.unwind, size, &mut entry)?;
        table.add_fde(common, entry);
    }
    let mut section = EhFrame(out);
    table.write_eh_frame(&mut section)?;
    Ok(section.0)
}

/// Where the caller's copy of a register is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rule {
    Unchanged,
    /// At this offset from the canonical frame address.
    At(i32),
    In(Register),
    Unknown,
}

/// The return address follows the registers in [`Row::rules`].
const RETURN_ADDRESS: usize = Reg::COUNT;

#[derive(Clone, Copy)]
struct Row {
    /// From the stack pointer up to the canonical frame address, apart from `lacks`.
    depth: i32,
    lacks: Option<(Register, u32)>,
    rules: [Rule; Reg::COUNT + 1],
    signed: bool,
    popped: u32,
}

fn describe<T: Elf>(
    notes: &[(u32, Unwind)],
    size: u32,
    entry: &mut FrameDescriptionEntry,
) -> Result<(), ElfError> {
    let mut first = Row {
        depth: T::CALL_BYTES,
        lacks: None,
        rules: [Rule::Unchanged; _],
        signed: false,
        popped: 0,
    };
    if T::CALL_BYTES != 0 {
        first.rules[RETURN_ADDRESS] = Rule::At(-T::CALL_BYTES);
    }
    let index = |what| match what {
        Saved::Register(reg) => reg.index(),
        Saved::ReturnAddress => RETURN_ADDRESS,
    };
    let [mut built, mut row, mut written] = [first; 3];
    let mut start = 0;
    for &(offset, note) in notes.iter().filter(|note| note.1 != Unwind::CalleePopped(0)) {
        let offset = offset.wrapping_sub(matches!(note, Unwind::CalleePopped(_)).into());
        if !(start..=size).contains(&offset) {
            return Err(ElfError::Malformed("its unwind notes are out of order".into()));
        }
        if offset > start {
            write_changes::<T>(&written, &row, |change| entry.add_instruction(start, change));
            (written, start) = (row, offset);
        }
        match note {
            Unwind::Pops(bytes) => row.popped = bytes,
            Unwind::CalleePopped(bytes) => row.depth = row.depth.wrapping_sub_unsigned(bytes),
            Unwind::Grew(bytes) => row.depth = row.depth.wrapping_add(bytes),
            Unwind::Lacks(reg, bytes) => {
                row.lacks = (bytes != 0).then(|| (T::register(reg), bytes))
            }
            Unwind::Stored(what, at) => {
                row.rules[index(what)] = Rule::At((at as i32).wrapping_sub(row.depth));
            }
            Unwind::Restored(what) => row.rules[index(what)] = first.rules[index(what)],
            Unwind::ReturnsThrough(reg) => row.rules[RETURN_ADDRESS] = Rule::In(T::register(reg)),
            Unwind::Signed(signed) => row.signed = signed,
            Unwind::Built => built = row,
            Unwind::AsBuilt => row = built,
            Unwind::AsEntered => row = Row { signed: built.signed, popped: built.popped, ..first },
            Unwind::Lost => row.rules[RETURN_ADDRESS] = Rule::Unknown,
        }
    }
    if start < size {
        write_changes::<T>(&written, &row, |change| entry.add_instruction(start, change));
    }
    Ok(())
}

fn write_changes<T: Elf>(old: &Row, new: &Row, mut put: impl FnMut(Cfi)) {
    match new.lacks {
        _ if (old.depth, old.lacks) == (new.depth, new.lacks) => {}
        None if old.lacks.is_none() => put(Cfi::CfaOffset(new.depth)),
        None => put(Cfi::Cfa(T::STACK_POINTER, new.depth)),
        Some((count, bytes)) => {
            let mut address = Expression::new();
            address.op_breg(T::STACK_POINTER, new.depth.into());
            address.op_breg(count, 0);
            address.op_constu(bytes.into());
            address.op(gimli::DW_OP_mul);
            address.op(gimli::DW_OP_minus);
            put(Cfi::CfaExpression(address));
        }
    }
    for (index, &rule) in new.rules.iter().enumerate().filter(|it| old.rules[it.0] != *it.1) {
        let register = match index {
            RETURN_ADDRESS => T::RETURN_ADDRESS,
            _ => T::register(Reg::from_index(index as u8)),
        };
        put(match rule {
            Rule::Unchanged => Cfi::SameValue(register),
            Rule::At(offset) => Cfi::Offset(register, offset),
            Rule::In(other) => Cfi::Register(register, other),
            Rule::Unknown => Cfi::Undefined(register),
        });
    }
    // The canonical frame address cannot serve here, since return addresses are signed with it.
    if old.popped != new.popped {
        put(Cfi::ValOffset(T::STACK_POINTER, new.popped as i32));
    }
    if old.signed != new.signed {
        put(Cfi::NegateRaState);
    }
}
