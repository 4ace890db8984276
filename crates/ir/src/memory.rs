//! What a load or store says beyond its operands.

use crate::{TrapCode, Type, named_enum};

named_enum! {
    /// A register that the allocator leaves alone, so that it can carry a VM's context through
    /// every function.
    Pin {
        /// The first pinned register. A trap handler receives its content.
        P0 = "pin0",
        /// The second.
        P1 = "pin1",
        /// The third.
        P2 = "pin2",
        /// The fourth.
        P3 = "pin3",
    }
}

named_enum! {
    /// How many bytes an access touches, and how a load extends them. A store ignores the sign.
    Access {
        /// The whole width of the value's type.
        Full = "full",
        /// One byte, zero-extended.
        U8 = "u8",
        /// One byte, sign-extended.
        S8 = "s8",
        /// Two bytes, zero-extended.
        U16 = "u16",
        /// Two bytes, sign-extended.
        S16 = "s16",
        /// Four bytes of an `i64`, zero-extended.
        U32 = "u32",
        /// Four bytes of an `i64`, sign-extended.
        S32 = "s32",
    }
}

impl Access {
    /// The bytes touched for a value of type `ty`.
    #[inline]
    pub const fn bytes(self, ty: Type) -> u32 {
        match self {
            Self::Full => ty.bytes(),
            Self::U8 | Self::S8 => 1,
            Self::U16 | Self::S16 => 2,
            Self::U32 | Self::S32 => 4,
        }
    }

    /// Whether a load sign-extends.
    #[inline]
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32)
    }

    /// Whether a value of type `ty` can be accessed in this way.
    #[inline]
    pub const fn suits(self, ty: Type) -> bool {
        matches!(self, Self::Full) || ty.is_int() && self.bytes(ty) < ty.bytes()
    }
}

/// A promise that accesses of different classes never touch the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AliasClass(pub u16);

impl AliasClass {
    /// No promise: the access may overlap any other.
    pub const ANY: Self = Self(0);
    /// For loads only: the same operands give the same value throughout the function.
    pub const READ_ONLY: Self = Self(u16::MAX);

    /// Whether accesses of the two classes may touch the same bytes. What is read-only may have been
    /// written before it was first read.
    #[inline]
    pub fn may_overlap(self, other: Self) -> bool {
        self == other || [self, other].iter().any(|&it| it == Self::ANY || it == Self::READ_ONLY)
    }
}

/// The fixed part of a load or store. The address is `base + (index << shift) + offset`, modulo
/// 2^64, with an `i32` index zero-extended first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    /// The constant displacement.
    pub offset: i32,
    /// The scale of the index, from 0 to 3.
    pub shift: u8,
    /// The register that serves as the base when there is no base operand.
    pub pin: Option<Pin>,
    /// The width and extension.
    pub access: Access,
    /// What the access may overlap.
    pub alias: AliasClass,
    /// If present, the access may fault: it is never dropped, and gets a trap site with this code.
    pub trap: Option<TrapCode>,
}

impl Default for Mem {
    fn default() -> Self {
        Self::from_bits(0)
    }
}

impl Mem {
    /// The bits of [`Self::to_bits`] that determine the address.
    pub const ADDRESS_BITS: u64 = (1 << 37) - 1;

    /// Packs the fields into an instruction's immediate.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        u64::from(self.offset as u32)
            | u64::from(self.shift & 3) << 32
            | self.pin.map_or(0, |pin| 4 | pin as u64) << 34
            | (self.access as u64) << 37
            | u64::from(self.trap.map_or(0, TrapCode::to_byte)) << 40
            | u64::from(self.alias.0) << 48
    }

    #[inline(always)]
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self {
            offset: bits as i32,
            shift: (bits >> 32) as u8 & 3,
            pin: (bits >> 36 & 1 != 0).then(|| Pin::ALL[(bits >> 34) as usize & 3]),
            access: *Access::ALL.get((bits >> 37) as usize & 7).unwrap_or(&Access::Full),
            trap: TrapCode::from_byte((bits >> 40) as u8),
            alias: AliasClass((bits >> 48) as u16),
        }
    }
}
