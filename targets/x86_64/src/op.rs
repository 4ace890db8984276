//! The selected operations.
//!
//! Sources have fixed places. Source 0 is the plain operand, and an [`Amode`] takes its base from
//! source 1 and its index from source 2. A two-address instruction is written with a separate result,
//! and its encoder copies source 0 there first if the allocator could not make them one register.

use inlay_codegen::reg::Reg;
use inlay_ir::{Access, IntCond, TrapCode, Type};

/// The size of an integer operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Size {
    B8,
    B16,
    B32,
    B64,
}

impl Size {
    #[inline(always)]
    pub fn of(ty: Type) -> Self {
        if ty.is_wide() { Self::B64 } else { Self::B32 }
    }

    /// The size of `1 << shift` bytes.
    #[inline]
    pub fn of_shift(shift: u8) -> Self {
        [Self::B8, Self::B16, Self::B32, Self::B64][usize::from(shift & 3)]
    }

    #[inline]
    pub fn of_access(access: Access, ty: Type) -> Self {
        match access.bytes(ty) {
            1 => Self::B8,
            2 => Self::B16,
            4 => Self::B32,
            _ => Self::B64,
        }
    }
}

/// An address, apart from its allocated registers.
#[derive(Clone, Copy, Debug)]
pub struct Amode {
    pub disp: i32,
    /// The size of what the index counts.
    pub scale: Size,
    /// The base, if it is a pinned register.
    pub pin: Reg,
    pub trap: Option<TrapCode>,
}

/// Where an instruction's register-or-memory operand is.
#[derive(Clone, Copy, Debug)]
pub enum Rm {
    /// Source 0, in a register or its spill slot.
    First,
    /// Source 1, likewise.
    Second,
    Memory(Amode),
}

/// The arithmetic group. Each value is its number in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    Adc = 2,
    Sbb = 3,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

/// The shift group. Each value is its number in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Rol = 0,
    Ror = 1,
    Shl = 4,
    Shr = 5,
    Sar = 7,
}

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Not,
    Neg,
    Bswap,
}

#[derive(Clone, Copy, Debug)]
pub enum Scan {
    Bsf,
    Bsr,
    Tzcnt,
    Lzcnt,
    Popcnt,
}

/// Scalar float arithmetic and logic. Each value is its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sse {
    Sqrt = 0x51,
    And = 0x54,
    Or = 0x56,
    Xor = 0x57,
    Add = 0x58,
    Mul = 0x59,
    /// From one precision to the other.
    Convert = 0x5a,
    Sub = 0x5c,
    /// The first operand if it is less, else the second.
    Min = 0x5d,
    Div = 0x5e,
    /// The first operand if it is greater, else the second.
    Max = 0x5f,
}

/// A condition code, as its number in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(pub u8);

impl Cc {
    pub const O: Self = Self(0);
    pub const B: Self = Self(2);
    pub const AE: Self = Self(3);
    pub const E: Self = Self(4);
    pub const NE: Self = Self(5);
    pub const BE: Self = Self(6);
    pub const A: Self = Self(7);
    pub const S: Self = Self(8);
    pub const P: Self = Self(10);
    pub const L: Self = Self(12);
    pub const GE: Self = Self(13);
    pub const LE: Self = Self(14);
    pub const G: Self = Self(15);

    #[inline]
    pub fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    #[inline]
    pub fn of(cond: IntCond) -> Self {
        match cond {
            IntCond::Eq => Self::E,
            IntCond::Ne => Self::NE,
            IntCond::Slt => Self::L,
            IntCond::Sge => Self::GE,
            IntCond::Sgt => Self::G,
            IntCond::Sle => Self::LE,
            IntCond::Ult => Self::B,
            IntCond::Uge => Self::AE,
            IntCond::Ugt => Self::A,
            IntCond::Ule => Self::BE,
        }
    }
}

/// A test of the flags. Float equality needs two, since a NaN sets both zero and parity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cond {
    /// One condition code.
    Code(Cc),
    /// Zero without parity.
    FloatEq,
    /// The opposite.
    FloatNe,
}

impl Cond {
    #[inline]
    pub(crate) fn inverse(self) -> Self {
        match self {
            Self::Code(cc) => Self::Code(cc.inverse()),
            Self::FloatEq => Self::FloatNe,
            Self::FloatNe => Self::FloatEq,
        }
    }
}

/// What a division does besides dividing.
#[derive(Clone, Copy, Debug)]
pub struct Division {
    pub signed: bool,
    pub remainder: bool,
    /// Whether the divisor may be zero.
    pub check_zero: bool,
    /// Whether a signed divisor may be -1, on which the instruction can fault.
    pub check_minus_one: bool,
    /// Whether `MIN / -1` traps.
    pub checked: bool,
}

/// An instruction or loop that changes memory atomically, and yields what it held.
#[derive(Clone, Copy, Debug)]
pub enum Locked {
    Swap,
    Add,
    /// `memory op= a`, which yields nothing.
    Update(Alu),
    /// The same by a loop, with source 2 as scratch.
    Loop(Alu),
    /// Stores source 2 if memory holds `a`.
    CompareSwap,
}

/// An operation. `a` and `b` are sources 0 and 1.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// `a op rm`, with its flags.
    Alu(Alu, Size, Rm),
    /// `a op imm`, with its flags.
    AluImm(Alu, Size, i32),
    /// `a + b`, with any flags and in any register.
    Add(Size),
    /// `a + imm`, likewise.
    AddImm(Size, i32),
    Lea(Size, Amode),
    /// `!a & rm`.
    AndNot(Size, Rm),
    /// BMI1's `a & -a` if this is set, else `a & (a - 1)`, with the zero flag.
    LowestBit(bool, Size),
    Unary(Unary, Size),
    Mul(Size, Rm),
    MulImm(Size, Rm, i32),
    /// One half of the double-width product of `a` and `b`.
    MulWide {
        size: Size,
        signed: bool,
        high: bool,
    },
    Div(Size, Division),
    ShiftImm(Shift, Size, u8),
    ShiftByCl(Shift, Size),
    /// BMI2's shift of `a` by `b`.
    ShiftByAny(Shift, Size),
    Scan(Scan, Size, Rm),
    /// Reads `rm` as a load of this type and kind does.
    Load(Type, Access, Rm),
    /// Writes `a`, which may be a float.
    Store(Size, Amode),
    StoreImm(Size, Amode, i32),
    /// `memory op= a`.
    Update(Alu, Size, Amode),
    UpdateImm(Alu, Size, Amode, i32),
    /// Its address has no index.
    Locked(Locked, Size, Amode),
    /// Keeps earlier stores ahead of later loads.
    Fence,
    /// Compares `a` with `rm`.
    Cmp(Size, Rm),
    CmpImm(Size, Rm, i32),
    /// Tests `a & rm`.
    Test(Size, Rm),
    TestImm(Size, Rm, i32),
    /// 1 or 0. The float conditions need source 0 as scratch.
    Set(Cond),
    /// `b` if the condition holds, else `a`. They may be floats.
    Choose(Size, Cond),
    /// `a op rm`.
    Sse(Sse, Size, Rm),
    /// `op rm`, whose operand has this size.
    SseUnary(Sse, Size, Rm),
    /// Rounds `a` in SSE4.1's mode with this number.
    Round(Size, u8),
    /// The IR's minimum or maximum, given as the instruction that is right for unequal numbers.
    MinMax(Sse, Size),
    FloatCmp(Size, Rm),
    /// Converts the signed integer `rm`.
    ToFloat {
        int: Size,
        float: Size,
        rm: Rm,
    },
    /// Truncates `a`. Out of range it gives `MIN`, unless it saturates, using source 1 as scratch.
    ToInt {
        int: Size,
        float: Size,
        saturates: bool,
    },
    /// Copies the bits of `a` to the other class of register.
    Transfer(Size),
}

const _: () = assert!(size_of::<Op>() <= 16);
