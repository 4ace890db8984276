//! Machine registers and sets of them.

use core::fmt;
use core::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

use inlay_ir::Type;

/// A machine register: up to 32 for integers, then up to 32 for floats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Reg(u8);

impl Reg {
    /// No register.
    pub const NONE: Self = Self(u8::MAX);
    /// The number of registers of both classes.
    pub const COUNT: usize = 64;

    /// The integer register with this hardware number.
    #[inline(always)]
    pub const fn int(number: u8) -> Self {
        Self(number & 31)
    }

    /// The float register with this hardware number.
    #[inline(always)]
    pub const fn float(number: u8) -> Self {
        Self(32 | number & 31)
    }

    /// The register that has this [`index`](Self::index).
    #[inline(always)]
    pub const fn from_index(index: u8) -> Self {
        Self(index % Self::COUNT as u8)
    }

    /// The hardware number within its class.
    #[inline(always)]
    pub const fn number(self) -> u8 {
        self.0 & 31
    }

    /// Whether this is a float register.
    #[inline(always)]
    pub const fn is_float(self) -> bool {
        self.0 & 32 != 0
    }

    /// The position among all [`Self::COUNT`] registers.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    /// The register, unless it is [`Self::NONE`].
    #[inline(always)]
    pub fn some(self) -> Option<Self> {
        (self != Self::NONE).then_some(self)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.some() {
            Some(reg) => write!(f, "{}{}", if reg.is_float() { 'f' } else { 'r' }, reg.number()),
            None => f.write_str("none"),
        }
    }
}

/// A set of registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegSet(u64);

impl RegSet {
    /// No registers.
    pub const EMPTY: Self = Self(0);
    /// Every integer register.
    pub const INT: Self = Self(u32::MAX as u64);
    /// Every float register.
    pub const FLOAT: Self = Self(!Self::INT.0);

    /// The set of these registers.
    pub const fn of(regs: &[Reg]) -> Self {
        let (mut bits, mut i) = (0, 0);
        while i < regs.len() {
            bits |= 1 << regs[i].index();
            i += 1;
        }
        Self(bits)
    }

    /// The registers from `first` to `last`, inclusive.
    pub const fn range(first: Reg, last: Reg) -> Self {
        Self(u64::MAX << first.index() & u64::MAX >> (63 - last.index()))
    }

    /// The class that holds values of type `ty`.
    #[inline(always)]
    pub const fn class_of(ty: Type) -> Self {
        if ty.is_float() { Self::FLOAT } else { Self::INT }
    }

    #[inline(always)]
    pub(crate) const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub(crate) const fn bits(self) -> u64 {
        self.0
    }

    /// The union, for constants.
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether `reg` is a member. [`Reg::NONE`] never is.
    #[inline(always)]
    pub fn has(self, reg: Reg) -> bool {
        self.0 & Self::from(reg).0 != 0
    }

    /// Whether there are no members.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of members.
    #[inline(always)]
    pub const fn size(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest member.
    #[inline(always)]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    /// The members, lowest first.
    #[inline(always)]
    pub fn iter(self) -> Members {
        Members(self)
    }
}

/// The members of a [`RegSet`].
#[derive(Clone)]
pub struct Members(RegSet);

impl Iterator for Members {
    type Item = Reg;

    #[inline(always)]
    fn next(&mut self) -> Option<Reg> {
        let reg = self.0.first()?;
        self.0.0 &= self.0.0 - 1;
        Some(reg)
    }
}

impl DoubleEndedIterator for Members {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Reg> {
        let reg = Reg(self.0.0.checked_ilog2()? as u8);
        self.0 -= reg;
        Some(reg)
    }
}

impl From<Reg> for RegSet {
    #[inline(always)]
    fn from(reg: Reg) -> Self {
        Self(u64::from(reg != Reg::NONE) << reg.index())
    }
}

macro_rules! set_operators {
    ($($op:ident $method:ident $assign:ident $assign_method:ident |$a:ident, $b:ident| $bits:expr;)*) => {$(
        impl<T: Into<RegSet>> $op<T> for RegSet {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                let ($a, $b) = (self.0, other.into().0);
                Self($bits)
            }
        }

        impl<T: Into<RegSet>> $assign<T> for RegSet {
            #[inline(always)]
            fn $assign_method(&mut self, other: T) {
                *self = $op::$method(*self, other);
            }
        }
    )*};
}

set_operators! {
    BitOr bitor BitOrAssign bitor_assign |a, b| a | b;
    BitAnd bitand BitAndAssign bitand_assign |a, b| a & b;
    Sub sub SubAssign sub_assign |a, b| a & !b;
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
