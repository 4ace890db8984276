//! The reasons for which code stops.

use core::fmt;
use core::num::NonZeroU8;

/// Why a trap was raised. The library has six codes, and a VM numbers its own.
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
    /// A call returned that never should.
    pub const UNREACHABLE: Self = Self::offset(4);
    /// The guest has used up its fuel.
    pub const OUT_OF_FUEL: Self = Self::offset(5);

    /// How many codes a VM can have.
    pub const USER_CODES: u8 = 240;
    const FIRST_USER: u8 = u8::MAX - Self::USER_CODES;
    const NAMES: [&str; 6] = [
        "stack_overflow",
        "division_by_zero",
        "integer_overflow",
        "invalid_conversion",
        "unreachable",
        "out_of_fuel",
    ];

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

    /// The code that [`Self::to_byte`] gave this for. It need not be [assigned](Self::is_assigned).
    #[inline]
    pub fn from_byte(byte: u8) -> Option<Self> {
        NonZeroU8::new(byte).map(Self)
    }

    /// The code with this name in the text form, such as `division_by_zero` or `user7`.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.strip_prefix("user") {
            Some(number) => Self::user(number.parse().ok()?),
            None => Self::NAMES.iter().position(|&n| n == name).map(|n| Self::offset(n as u8)),
        }
    }

    /// Whether the code has a meaning. Some bytes are kept for the library's future use.
    pub fn is_assigned(self) -> bool {
        self.user_number().is_some() || usize::from(self.to_byte()) <= Self::NAMES.len()
    }
}

/// Prints the name in the text form.
impl fmt::Display for TrapCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.user_number() {
            Some(number) => write!(f, "user{number}"),
            None => {
                f.write_str(Self::NAMES.get(self.to_byte() as usize - 1).unwrap_or(&"reserved"))
            }
        }
    }
}
