//! The reasons for which code stops.

use core::num::NonZeroU8;

/// Why a trap was raised. The library has four codes, and a VM numbers its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrapCode(NonZeroU8);

impl TrapCode {
    /// The stack-limit check failed.
    pub const STACK_OVERFLOW: Self = Self::offset(0);
    /// An integer division or remainder had a zero divisor.
    pub const DIVISION_BY_ZERO: Self = Self::offset(1);
    /// A checked division or conversion had a result outside its type.
    pub const INTEGER_OVERFLOW: Self = Self::offset(2);
    /// A checked conversion to an integer was given a NaN.
    pub const INVALID_CONVERSION: Self = Self::offset(3);

    /// How many codes a VM can have.
    pub const USER_CODES: u8 = 240;
    const FIRST_USER: u8 = u8::MAX - Self::USER_CODES;

    const fn offset(n: u8) -> Self {
        Self(NonZeroU8::MIN.saturating_add(n))
    }

    /// The VM's own code number `n`, if `n` is below [`Self::USER_CODES`].
    pub const fn user(n: u8) -> Option<Self> {
        if n < Self::USER_CODES { Some(Self::offset(Self::FIRST_USER + n)) } else { None }
    }

    /// The number given to [`Self::user`], unless this is one of the library's codes.
    pub const fn user_number(self) -> Option<u8> {
        self.0.get().checked_sub(Self::FIRST_USER + 1)
    }

    /// The code as a byte that is never zero.
    #[inline]
    pub const fn to_byte(self) -> u8 {
        self.0.get()
    }

    #[inline]
    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        NonZeroU8::new(byte).map(Self)
    }
}
