//! What compiling a function yields, and how a linker completes it.

use inlay_base::{OutOfMemory, Vec};
use inlay_ir::{SourcePos, Symbol, TrapCode};

use crate::Unwind;
use crate::metadata::Metadata;

/// The machine code of one function, not yet tied to an address. It is entered at its first byte.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Code {
    /// The instructions, then any tables and literals.
    pub bytes: Vec<u8>,
    /// The alignment that the first byte needs: a power of two, at most [`Self::MAX_ALIGN`].
    pub align: u32,
    /// The places that refer to symbols, in order of offset.
    pub relocs: Vec<Reloc>,
    /// The places that can trap, in order of offset.
    pub traps: Vec<TrapSite>,
    /// The ranges of `bytes` that are not instructions, in order.
    pub data: Vec<core::ops::Range<u32>>,
    /// The stack that one activation uses, with its return address.
    pub frame_bytes: u32,
    /// What [`Metadata`] reads. It is empty if there are no sites and no positions.
    pub metadata: Vec<u8>,
    /// How a call reaches a symbol that is too far away.
    pub veneer: Veneer,
    /// With [`Settings::unwind`](crate::Settings::unwind), each change to the frame and its offset.
    pub unwind: Vec<(u32, Unwind)>,
}

impl Code {
    /// The largest alignment that any code asks for.
    pub const MAX_ALIGN: u32 = 64;

    /// A view of the metadata.
    pub fn metadata(&self) -> Metadata<'_> {
        Metadata::new(&self.metadata)
    }

    /// A copy, to keep past the next compilation or to send to another thread.
    pub fn try_clone(&self) -> Result<Self, OutOfMemory> {
        let mut data = Vec::new();
        data.extend(self.data.iter().cloned())?;
        Ok(Self {
            bytes: Vec::from_slice(&self.bytes)?,
            relocs: Vec::from_slice(&self.relocs)?,
            traps: Vec::from_slice(&self.traps)?,
            data,
            metadata: Vec::from_slice(&self.metadata)?,
            unwind: Vec::from_slice(&self.unwind)?,
            ..*self
        })
    }
}

/// How code refers to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocKind {
    /// A direct call or jump, which has a limited reach.
    Call,
    /// The whole 64-bit address.
    Address,
}

/// A place that needs a symbol's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    /// The first byte to change.
    pub offset: u32,
    /// How the address is encoded.
    pub kind: RelocKind,
    /// Whose address it is.
    pub symbol: Symbol,
}

/// An instruction that faults, or calls the trap handler, to raise a trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TrapSite {
    /// The first byte of the instruction.
    pub offset: u32,
    /// The reason.
    pub code: TrapCode,
    /// The position in the VM's program.
    pub pos: SourcePos,
}

/// A kind of jump that a linker adds, from the weaker to the stronger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Veneer {
    /// An indirect jump.
    #[default]
    Plain,
    /// A [retpoline](crate::Indirect::Retpoline), on a target that has those.
    Retpoline,
}

/// The part of a target that a linker needs.
pub trait Relocate {
    /// The room for a veneer, which is placed at a multiple of eight.
    const VENEER_BYTES: usize;

    /// Makes the reference that starts `place`, and will run at `address`, refer to `target`.
    /// Returns false, with nothing changed, if that is out of reach or `place` is too short.
    #[must_use]
    fn patch(kind: RelocKind, place: &mut [u8], address: u64, target: u64) -> bool;

    /// Writes a jump that reaches `target` from anywhere and keeps every argument register.
    fn write_veneer(kind: Veneer, place: &mut [u8], target: u64);
}
