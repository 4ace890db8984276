//! Instruction words.
//!
//! A word starts with 31 in each of its register fields, which as a rule is the zero register.
//! Setting a field flips the bits that differ from 31, and [`Reg::NONE`] has that number too. So
//! selection can finish a word but for its registers, and the encoder sets all four fields with no
//! test: an absent operand leaves the zero register, or whatever else those bits hold.

use core::fmt;

use inlay_codegen::asm::Asm;
use inlay_codegen::reg::{Reg, RegSet};
use inlay_ir::{Access, Type};

/// An instruction, or the template of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word(pub(crate) u32);

impl fmt::Debug for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.0)
    }
}

const D: u32 = 31;
const N: u32 = 31 << 5;
const A: u32 = 31 << 10;
const M: u32 = 31 << 16;

macro_rules! words {
    ($($fields:expr => $($name:ident = $bits:literal),+;)*) => {
        $($(pub const $name: Word = Word($bits | $fields);)+)*
    };
}

words! {
    // The second operand may be shifted. `immediate` and `extended` give the other forms.
    D | N | M => ADD = 0x0b00_0000, ADDS = 0x2b00_0000, SUB = 0x4b00_0000, SUBS = 0x6b00_0000;
    D | N | M => AND = 0x0a00_0000, ORR = 0x2a00_0000, EOR = 0x4a00_0000, ANDS = 0x6a00_0000;
    D | N | M => LSLV = 0x1ac0_2000, LSRV = 0x1ac0_2400, ASRV = 0x1ac0_2800, RORV = 0x1ac0_2c00;
    D | N | M => UDIV = 0x1ac0_0800, SDIV = 0x1ac0_0c00, SMULH = 0x9b40_7c00, UMULH = 0x9bc0_7c00;
    D | N | M => CSEL = 0x1a80_0000, CSINC = 0x1a80_0400, CSINV = 0x5a80_0000, CSNEG = 0x5a80_0400;
    D | N | M => EXTR = 0x1380_0000;
    D | N | M | A => MADD = 0x1b00_0000, SMADDL = 0x9b20_0000, UMADDL = 0x9ba0_0000;
    D | N => SBFM = 0x1300_0000, UBFM = 0x5300_0000, CLZ = 0x5ac0_1000, RBIT = 0x5ac0_0000;
    D | N => REV_W = 0x5ac0_0800, REV_X = 0xdac0_0c00;
    N | M => CCMP = 0x7a40_0000;
    N => CCMP_IMM = 0x7a40_0800, CCMN_IMM = 0x3a40_0800;
    D => MOVN = 0x1280_0000, MOVZ = 0x5280_0000, MOVK = 0x7280_0000, ADR = 0x1000_0000;

    D | N | M => FMUL = 0x1e20_0800, FDIV = 0x1e20_1800, FADD = 0x1e20_2800, FSUB = 0x1e20_3800;
    D | N | M => FMAX = 0x1e20_4800, FMIN = 0x1e20_5800, FCSEL = 0x1e20_0c00;
    D | N => FMOV = 0x1e20_4000, FABS = 0x1e20_c000, FNEG = 0x1e21_4000, FSQRT = 0x1e21_c000;
    D | N => FRINTN = 0x1e24_4000, FRINTP = 0x1e24_c000, FRINTM = 0x1e25_4000, FRINTZ = 0x1e25_c000;
    D | N => FCVT_TO_D = 0x1e22_c000, FCVT_TO_S = 0x1e62_4000;
    D | N => SCVTF = 0x1e22_0000, UCVTF = 0x1e23_0000, FCVTZS = 0x1e38_0000, FCVTZU = 0x1e39_0000;
    D | N => FMOV_TO_INT = 0x1e26_0000, FMOV_FROM_INT = 0x1e27_0000;
    N | M => FCMP = 0x1e20_2000;
    N => FCMP_ZERO = 0x1e20_2008;
    D => FMOV_IMM = 0x1e20_1000, MOVI_ZERO = 0x2f00_e400, LDR_LITERAL = 0x5c00_0000;
    D | N => CNT = 0x0e20_5800, ADDV = 0x0e31_b800;
    // Shifts by one less than the width: the sign bit down to bit 0, and back into a value.
    D | N => USHR_31 = 0x2f21_0400, USHR_63 = 0x7f41_0400, SLI_31 = 0x2f3f_5400, SLI_63 = 0x7f7f_5400;

    0 => B = 0x1400_0000, BL = 0x9400_0000, B_COND = 0x5400_0000;
    0 => RET = 0xd65f_03c0, NOP = 0xd503_201f, UDF = 0;
    // `of_size` completes these. A store-exclusive puts its status where a second source would be.
    D | N => LDAR = 0x08df_fc00, STLR = 0x089f_fc00, LDXR = 0x085f_7c00;
    D | N | M => STXR = 0x0800_7c00;
    0 => DMB_ISH = 0xd503_3bbf, DMB_ISHLD = 0xd503_39bf;
    // These are hints, which an older processor ignores.
    0 => BTI_C = 0xd503_245f, BTI_J = 0xd503_249f, CSDB = 0xd503_229f;
    0 => PACIASP = 0xd503_233f, AUTIASP = 0xd503_23bf, AUTIA1716 = 0xd503_219f;
    D => CBZ = 0x3400_0000, TBZ = 0x3600_0000;
    N => BR = 0xd61f_0000, BLR = 0xd63f_0000;
}

/// A condition on the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(u8);

impl Cc {
    pub const EQ: Self = Self(0);
    pub const NE: Self = Self(1);
    pub const HS: Self = Self(2);
    pub const LO: Self = Self(3);
    pub const MI: Self = Self(4);
    pub const PL: Self = Self(5);
    pub const VS: Self = Self(6);
    pub const VC: Self = Self(7);
    pub const HI: Self = Self(8);
    pub const LS: Self = Self(9);
    pub const GE: Self = Self(10);
    pub const LT: Self = Self(11);
    pub const GT: Self = Self(12);
    pub const LE: Self = Self(13);

    /// The condition that holds for exactly the other flags.
    #[inline(always)]
    pub fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// Flags, as NZCV, for which this does not hold.
    #[inline]
    fn falsified(self) -> u32 {
        match self {
            Self::NE | Self::GT => 0b0100,
            Self::LO | Self::LS => 0b0010,
            Self::PL | Self::GE => 0b1000,
            Self::VC => 0b0001,
            _ => 0,
        }
    }
}

/// How a register operand is shifted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Lsl,
    Lsr,
    Asr,
    /// Not for `add` and `sub`.
    Ror,
}

/// How a register operand is extended. An index takes `Uxtw`, `Whole` or `Sxtw`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Uxtb,
    Uxth,
    Uxtw,
    Whole,
    Sxtb,
    Sxth,
    Sxtw,
}

/// When an access changes its base register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Never,
    Before,
    After,
}

impl Word {
    #[inline(always)]
    pub(crate) fn put(self, asm: &mut Asm) {
        asm.put(self.0.into(), 4);
    }

    #[inline(always)]
    pub(crate) const fn with(self, bits: u32) -> Self {
        Self(self.0 | bits)
    }

    #[inline(always)]
    const fn field(self, reg: Reg, at: u32) -> Self {
        Self(self.0 ^ (reg.number() as u32 ^ 31) << at)
    }

    /// Sets the result, the register that is loaded or stored, or the one that a branch tests.
    #[inline(always)]
    pub(crate) const fn d(self, reg: Reg) -> Self {
        self.field(reg, 0)
    }

    /// Sets the first source, or the base address.
    #[inline(always)]
    pub(crate) const fn n(self, reg: Reg) -> Self {
        self.field(reg, 5)
    }

    /// Sets the second source.
    #[inline(always)]
    pub(crate) const fn m(self, reg: Reg) -> Self {
        self.field(reg, 16)
    }

    /// Sets the addend, or the second register of a pair.
    #[inline(always)]
    pub(crate) const fn a(self, reg: Reg) -> Self {
        self.field(reg, 10)
    }

    /// Whether this may change one of the integer registers `regs`. Between prologue and epilogue,
    /// only a call changes a register other than the one in the result's field.
    #[inline(always)]
    pub(crate) fn may_write(self, regs: RegSet) -> bool {
        let is_control = self.0 >> 26 & 7 == 0b101;
        is_control || regs.has(Reg::int(self.0 as u8))
    }

    /// Makes the integer operands as wide as `ty`.
    #[inline(always)]
    pub(crate) const fn sized(self, ty: Type) -> Self {
        self.with((ty.is_wide() as u32) << 31)
    }

    /// Makes the integer operands 64 bits wide.
    #[inline(always)]
    pub(crate) const fn wide(self) -> Self {
        self.sized(Type::I64)
    }

    /// Makes the float operands as wide as `ty`.
    #[inline(always)]
    pub(crate) const fn precision(self, ty: Type) -> Self {
        self.with((ty.is_wide() as u32) << 22)
    }

    /// Gives arithmetic or logic a second operand from [`immediate`](crate::immediate). Register 31
    /// is then the stack pointer as the source of arithmetic, and as a result that sets no flags.
    #[inline(always)]
    pub(crate) const fn immediate(self, field: u32) -> Self {
        Self((self.0 ^ 0x1800_0000 ^ (self.0 & 1 << 24) << 1) & !M | field)
    }

    /// Shifts the second operand of arithmetic or logic.
    #[inline(always)]
    pub(crate) const fn shifted(self, shift: Shift, count: u32) -> Self {
        self.with((shift as u32) << 22 | count << 10)
    }

    /// Extends the second operand of arithmetic, and shifts it left by 0 to 4. Register 31 is then
    /// as with an immediate.
    #[inline(always)]
    pub(crate) const fn extended(self, extend: Extension, count: u32) -> Self {
        self.with(1 << 21 | (extend as u32) << 13 | count << 10)
    }

    /// Exchanges addition and subtraction.
    #[inline(always)]
    pub(crate) const fn opposite(self) -> Self {
        Self(self.0 ^ 1 << 30)
    }

    /// Complements the second operand of logic.
    #[inline(always)]
    pub(crate) const fn complemented(self) -> Self {
        self.with(1 << 21)
    }

    /// Makes a multiplication subtract its product.
    #[inline(always)]
    pub(crate) const fn subtracting(self) -> Self {
        self.with(1 << 15)
    }

    /// Makes `sbfm` or `ubfm` keep bits `top` to 0, and rotate them right. Both are below the width.
    #[inline(always)]
    pub(crate) const fn bitfield(self, ty: Type, rotation: u32, top: u32) -> Self {
        self.sized(ty).precision(ty).with(rotation << 16 | top << 10)
    }

    /// Makes `sbfm` or `ubfm` move `len` bits from `from` down to bit 0.
    #[inline(always)]
    pub(crate) const fn extract(self, ty: Type, from: u32, len: u32) -> Self {
        self.bitfield(ty, from, from + len - 1)
    }

    /// Makes `sbfm` or `ubfm` move the low `len` bits up to `to`.
    #[inline(always)]
    pub(crate) const fn deposit(self, ty: Type, to: u32, len: u32) -> Self {
        self.bitfield(ty, to.wrapping_neg() % ty.bits(), len - 1)
    }

    /// Gives `movz`, `movn` or `movk` the 16-bit piece of `value` with this number.
    #[inline(always)]
    pub(crate) const fn piece(self, value: u64, piece: u32) -> Self {
        self.with(piece << 21 | ((value >> (16 * piece)) as u16 as u32) << 5)
    }

    /// Sets the condition of a selection.
    #[inline(always)]
    pub(crate) const fn when(self, cc: Cc) -> Self {
        self.with((cc.0 as u32) << 12)
    }

    /// Makes a conditional comparison leave `second` true only if `first` was true before it.
    #[inline]
    pub(crate) fn both(self, first: Cc, second: Cc) -> Self {
        self.when(first).with(second.falsified())
    }

    /// `b.cond`.
    #[inline(always)]
    pub(crate) const fn branch_if(cc: Cc) -> Self {
        B_COND.with(cc.0 as u32)
    }

    /// `tbz`.
    #[inline(always)]
    pub(crate) const fn branch_if_clear(bit: u32) -> Self {
        TBZ.with((bit / 32) << 31 | (bit % 32) << 19)
    }

    /// A conditional branch, or its opposite unless `when` is set.
    #[inline(always)]
    pub(crate) const fn taken(self, when: bool) -> Self {
        let sense = if self.0 >> 24 == B_COND.0 >> 24 { 1 } else { 1 << 24 };
        if when { self } else { Self(self.0 ^ sense) }
    }

    /// A store, which [`Self::offset`] or [`Self::indexed`] completes.
    #[inline(always)]
    pub(crate) const fn store(ty: Type, access: Access) -> Self {
        let size = access.bytes(ty).trailing_zeros();
        Self(0x3800_0000 | D | N | size << 30 | (ty.is_float() as u32) << 26)
    }

    /// A load, which [`Self::offset`] or [`Self::indexed`] completes.
    #[inline(always)]
    pub(crate) const fn load(ty: Type, access: Access) -> Self {
        let extension = if access.is_signed() { 3 - ty.is_wide() as u32 } else { 1 };
        Self::store(ty, access).with(extension << 22)
    }

    /// Makes an atomic access touch `1 << scale` bytes.
    pub(crate) const fn of_size(self, scale: u8) -> Self {
        self.with((scale as u32) << 30)
    }

    /// Makes a load-exclusive acquire, or a store-exclusive release, if `ordered` is set.
    pub(crate) const fn ordered(self, ordered: bool) -> Self {
        self.with((ordered as u32) << 15)
    }

    /// The same load or store of an integer, for one byte.
    pub(crate) const fn of_one_byte(self) -> Self {
        Self(self.0 & !(3 << 30))
    }

    /// The width of the register that an integer load fills, before any zeros.
    pub(crate) const fn loaded_type(self) -> Type {
        if self.scale() == 3 || self.0 >> 22 & 3 == 2 { Type::I64 } else { Type::I32 }
    }

    /// Takes the base register out of a load or store.
    #[inline(always)]
    pub(crate) const fn without_base(self) -> (Self, Reg) {
        (self.with(N), Reg::int((self.0 >> 5) as u8))
    }

    /// The logarithm of the bytes that a load or store touches.
    #[inline(always)]
    pub(crate) const fn scale(self) -> u32 {
        self.0 >> 30
    }

    /// Gives a load or store an offset, if it fits.
    #[inline(always)]
    pub(crate) const fn offset(self, offset: i32) -> Option<Self> {
        let scaled = (offset as u32).rotate_right(self.scale());
        match offset {
            _ if scaled < 1 << 12 => Some(self.with(1 << 24 | scaled << 10)),
            -256..256 => Some(self.unscaled(offset, Update::Never)),
            _ => None,
        }
    }

    /// Gives a load or store an offset from -256 to 255.
    #[inline(always)]
    pub(crate) const fn unscaled(self, offset: i32, update: Update) -> Self {
        let mode = match update {
            Update::Never => 0,
            Update::After => 1,
            Update::Before => 3,
        };
        self.with((offset as u32 & 0x1ff) << 12 | mode << 10)
    }

    /// Gives a load or store an index, which is multiplied by the size if `scaled` is set.
    #[inline(always)]
    pub(crate) const fn indexed(self, index: Reg, extend: Extension, scaled: bool) -> Self {
        self.with(0x0020_0800 | M | (extend as u32) << 13 | (scaled as u32) << 12).m(index)
    }

    /// `ldp` or `stp` of 64-bit registers, at a multiple of eight from -512 to 504.
    #[inline]
    pub(crate) const fn pair(load: bool, float: bool, offset: i32, update: Update) -> Self {
        let class = if float { 0x6c00_0000 } else { 0xa800_0000 };
        let mode = match update {
            Update::After => 1,
            Update::Never => 2,
            Update::Before => 3,
        };
        let offset = (offset / 8) as u32 & 0x7f;
        Self(class | D | N | A | mode << 23 | (load as u32) << 22 | offset << 15)
    }
}
