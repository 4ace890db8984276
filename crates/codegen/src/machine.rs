//! The machine form: selected instructions on virtual registers, still in SSA.
//!
//! It keeps the IR's blocks and edges. An instruction here is only what the register allocator needs:
//! its operands and their rules. What it does is in a table of the target's own type.

use inlay_base::{IdVec, Span, Vec, id};
use inlay_ir::{Block, Body, CallConv, Edge, Slot, State, Symbol, TrapCode, Type, Value};

use crate::abi::Passed;
use crate::reg::{Reg, RegSet};

id! {
    /// A virtual register.
    pub struct VReg = "%";
}

/// As a source, asks for a scratch integer register that no other operand shares.
pub const INT_SCRATCH: VReg = VReg(0);
/// As a source, asks for a scratch float register that no other operand shares.
pub const FLOAT_SCRATCH: VReg = VReg(1);

impl VReg {
    /// Whether this names a value, rather than nothing or a scratch register.
    #[inline(always)]
    pub(crate) fn is_value(self) -> bool {
        self.0.wrapping_add(1) > FLOAT_SCRATCH.0 + 1
    }
}

bitflags::bitflags! {
    /// What an instruction asks of the register allocator. With no rule, every source is in a
    /// register, and the result may share one with any source.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Rules: u16 {
        /// Source 0 may be read from its spill slot. At most one source ever is.
        const SLOT0 = 1 << 0;
        /// Source 1 may be read from its spill slot.
        const SLOT1 = 1 << 1;
        /// The result is best placed where source 0 is.
        const REUSE = 1 << 2;
        /// The result may share a register with source 0 alone, and is best placed there.
        const TIED = 1 << 3 | Self::REUSE.bits();
        /// What `REUSE` or `TIED` says of source 0 also goes for source 1.
        const EITHER = 1 << 4;
        /// The result shares a register with no source.
        const EARLY = 1 << 5;
        /// It reads the condition flags, so whatever is put before it must keep them.
        const READS_FLAGS = 1 << 6;
        /// The bits that [`Self::fixed`] uses.
        const FIXED = 0xff00;
    }
}

impl Rules {
    /// No rule.
    pub const NONE: Self = Self::empty();

    /// It needs entry `index` of [`Registers::fixed`](crate::abi::Registers::fixed).
    pub const fn fixed(index: u8) -> Self {
        Self::from_bits_retain((index as u16 + 1) << 8)
    }

    #[inline(always)]
    pub(crate) fn fixed_index(self) -> Option<usize> {
        usize::from(self.bits() >> 8).checked_sub(1)
    }

    /// Whether source `place` may be read from its spill slot.
    #[inline(always)]
    pub(crate) fn allows_slot(self, place: usize) -> bool {
        self.bits() & (Self::SLOT0 | Self::SLOT1).bits() & 1 << place != 0
    }

    /// Whether the result may share a register with source `place`.
    #[inline(always)]
    pub(crate) fn allows_sharing(self, place: usize) -> bool {
        !self.contains(Self::EARLY)
            && (!self.contains(Self::TIED)
                || place == 0
                || place == 1 && self.contains(Self::EITHER))
    }
}

id! {
    /// A call, a return or the function's entry.
    pub(crate) struct Transfer = "transfer";
}

/// A field that needs no padding before it, which keeps an [`MInst`] to 32 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed(2))]
pub(crate) struct Packed<T: Copy>(pub T);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The target's operation with this index.
    Op(Packed<u32>),
    /// The result has the bits of the source, zero-extended.
    Copy,
    /// The result is the low half of the source.
    Wrap,
    ReadPinned(Reg),
    WritePinned(Reg),
    /// Reads this offset in the area of stack arguments.
    ReadArg(Packed<u32>),
    /// Reads a call's result at this offset from the stack pointer.
    ReadResult(Packed<u32>),
    /// Traps if the target's condition with this index holds.
    TrapIf(Packed<u32>, TrapCode),
    /// As `TrapIf`, but it deoptimises. The origin of this and the next two has the frame state.
    DeoptIf(Packed<u32>),
    Watch,
    Deopt,
    Entry(Packed<Transfer>),
    /// A call that returns. As a terminator it takes the first edge, or the second after a throw.
    Call(Packed<Transfer>),
    /// Starts the block that such a terminator returns to, and defines its results.
    Results(Packed<Transfer>),
    TailCall(Packed<Transfer>),
    Return(Packed<Transfer>),
    Jump,
    /// Takes the first edge if the target's condition with this index holds.
    Branch(Packed<u32>),
    /// Its sources are the index and the target's scratch registers.
    Switch,
    Trap(TrapCode),
}

impl Kind {
    #[inline(always)]
    pub fn transfer(self) -> Option<Transfer> {
        match self {
            Self::Entry(id)
            | Self::Call(id)
            | Self::Results(id)
            | Self::TailCall(id)
            | Self::Return(id) => Some(id.0),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn is_exit(self) -> bool {
        matches!(self, Self::DeoptIf(_) | Self::Watch | Self::Deopt)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MInst {
    pub kind: Kind,
    pub rules: Rules,
    pub dst: VReg,
    pub src: [VReg; 3],
    /// The IR instruction whose source position it has.
    pub origin: Value,
    /// The allocator's choice for `dst`.
    pub dst_reg: Reg,
    /// The allocator's choice for `src`. A value with no register is read from its spill slot.
    pub src_regs: [Reg; 3],
}

const _: () = assert!(size_of::<MInst>() == 32);

impl MInst {
    /// The frame state of an exit.
    #[inline]
    pub fn state(&self, body: &Body) -> State {
        body.insts[self.origin].state().unwrap_or_default()
    }
}

/// The operands of a [`Transfer`], in the places that the convention fixes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransferData {
    /// What it reads, in [`Machine::passed`]. Stack places are in the outgoing area for a call, and
    /// in the incoming area for a return.
    pub uses: Span,
    /// What it defines, in [`Machine::passed`]. All of these are in registers.
    pub defs: Span,
    pub conv: CallConv,
    /// A call's target. Without one, the address is among the uses.
    pub callee: Option<Symbol>,
    /// The size of a call's stack arguments.
    pub arg_bytes: u32,
    /// The allocatable registers that a call may overwrite.
    pub clobbers: RegSet,
    /// Whether it is a call that gets a site, and so lists the live references.
    pub is_safepoint: bool,
}

/// A value that is made again wherever it is needed, and so is never defined or spilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constant {
    Bits(u64),
    Symbol(Symbol),
    Slot(Slot),
}

id! {
    pub(crate) struct ConstantId = "constant";
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct VRegData {
    pub ty: Type,
    pub constant: ConstantId,
    /// The block that defines it; none for a constant.
    pub block: Block,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MBlock {
    /// In [`Machine::insts`]. The last one is the terminator.
    pub insts: Span,
    /// In [`Machine::lists`].
    pub params: Span,
    /// How many of its calls return, apart from `runtime` ones, which cost a register nothing.
    pub calls: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Machine {
    pub insts: Vec<MInst>,
    pub blocks: IdVec<Block, MBlock>,
    /// Each edge's arguments in `lists`, one for each parameter of the block that it enters.
    pub edge_args: IdVec<Edge, Span>,
    pub lists: Vec<VReg>,
    /// The values of the frame states that are used, at the positions that they have in the IR's lists.
    pub state_lists: Vec<VReg>,
    pub vregs: IdVec<VReg, VRegData>,
    pub constants: IdVec<ConstantId, Constant>,
    pub transfers: IdVec<Transfer, TransferData>,
    pub passed: Vec<(VReg, Passed)>,
    /// The stack that calls need for their arguments and results, and exits for symbols' addresses.
    pub outgoing_bytes: u32,
    /// The size of the function's own stack arguments.
    pub incoming_arg_bytes: u32,
    /// The size of its stack arguments and results together.
    pub incoming_bytes: u32,
    /// Whether it makes a call that returns.
    pub calls: bool,
    /// Whether it, or a callee, may change a pinned register.
    pub changes_pins: bool,
}

impl Machine {
    #[inline(always)]
    pub fn params(&self, block: Block) -> &[VReg] {
        &self.lists[self.blocks[block].params.range()]
    }

    /// The values of a frame state, innermost frame first. A dead one is [`VReg::NONE`].
    #[inline]
    pub fn state_values(&self, body: &Body, state: State) -> impl Iterator<Item = VReg> {
        body.frames(state).flat_map(|frame| &self.state_lists[frame.values.range()]).copied()
    }

    #[inline(always)]
    pub fn args(&self, edge: Edge) -> &[VReg] {
        &self.lists[self.edge_args[edge].range()]
    }
}
