//! Unwind tables, DWARF and ELF files, for either target.
//!
//! A function gets unwind tables if it was compiled with `Settings::unwind`, and lines and inlined
//! frames if it was compiled with `Settings::positions`.

mod aarch64;
mod dwarf;
mod frames;
mod relocatable;
mod symbol_file;
mod x86_64;

use alloc::string::{String, ToString};

use gimli::Register;
use inlay_codegen::reg::Reg;
use inlay_codegen::{RelocKind, Target};
use object::elf::{GnuPropertyType, Machine, RelocationType};

pub use self::frames::eh_frame;
pub use self::relocatable::object;
pub use self::symbol_file::symbol_file;
use crate::Placed;

/// Why a file could not be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ElfError {
    /// A linker could not tell two symbols apart.
    #[error("two symbols are named {0:?}")]
    Duplicate(String),
    /// The code is not as the compiler left it, or is too large for the format.
    #[error("cannot write the code as ELF: {0}")]
    Malformed(String),
}

impl From<gimli::write::Error> for ElfError {
    fn from(error: gimli::write::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<object::write::Error> for ElfError {
    fn from(error: object::write::Error) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// A relocation: its offset in a function, its type and its addend.
pub type Fixup = (u32, RelocationType, i64);

/// What a target's ELF ABI says.
pub trait Elf: Target {
    /// Its architecture, as `object` names it.
    const ARCHITECTURE: object::Architecture;
    /// Its number in a file's header.
    const MACHINE: Machine;
    /// The DWARF number of the stack pointer.
    const STACK_POINTER: Register;
    /// The DWARF number of the return address.
    const RETURN_ADDRESS: Register;
    /// The stack that a call takes for its return address.
    const CALL_BYTES: i32;
    /// The property, and its bit, by which a file says that its code has landing pads.
    const LANDING_PADS: (GnuPropertyType, u32);

    /// The DWARF number of a register.
    fn register(reg: Reg) -> Register;

    /// Makes the reference at `offset` in `code` independent of where it is loaded, and gives its
    /// relocations. An address then comes from the global offset table, so no loader need write to
    /// code. There are none if the instructions are not those of such a reference.
    fn relocate(kind: RelocKind, code: &mut [u8], offset: u32) -> Option<[Option<Fixup>; 2]>;
}

/// The bytes that `functions` span.
fn extent(functions: &[Placed<'_>]) -> u64 {
    functions.last().map_or(0, |(at, last)| u64::from(*at) + last.code.bytes.len() as u64)
}

/// The address that lies `offset` bytes past `base`.
fn past(base: gimli::write::Address, offset: u32) -> gimli::write::Address {
    use gimli::write::Address::{Constant, Symbol};
    match base {
        Constant(address) => Constant(address.wrapping_add(offset.into())),
        Symbol { symbol, addend } => Symbol { symbol, addend: addend + i64::from(offset) },
    }
}
