//! Traps: their kinds, and the codes that stand for them in compiled code.

use alloc::string::String;
use core::fmt;

use inlay_jit::TrapCode;

/// Why the guest stopped. Each kind prints as the specification's tests spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TrapKind {
    /// It ran an `unreachable` instruction.
    #[error("unreachable")]
    Unreachable,
    /// An access reached past the end of the memory or of a data segment.
    #[error("out of bounds memory access")]
    MemoryOutOfBounds,
    /// An access reached past the end of a table or of an element segment.
    #[error("out of bounds table access")]
    TableOutOfBounds,
    /// An indirect call's index lay past the end of the table.
    #[error("undefined element")]
    UndefinedElement,
    /// An indirect call found a null reference.
    #[error("uninitialized element")]
    UninitializedElement,
    /// An indirect call found a function of another type.
    #[error("indirect call type mismatch")]
    IndirectCallType,
    /// An integer division or remainder had a zero divisor.
    #[error("integer divide by zero")]
    DivisionByZero,
    /// A division or conversion had a result outside its type.
    #[error("integer overflow")]
    IntegerOverflow,
    /// A conversion to an integer was given a NaN.
    #[error("invalid conversion to integer")]
    InvalidConversion,
    /// Calls went deeper than the stack allows.
    #[error("call stack exhausted")]
    StackOverflow,
    /// It used up the store's fuel.
    #[error("out of fuel")]
    OutOfFuel,
}

/// The code with which a thunk gives up after its host function has failed.
pub(crate) const HOST_FAILED: TrapCode = TrapCode::user(TrapCode::USER_CODES - 1).unwrap();

impl TrapKind {
    const ALL: [Self; 11] = [
        Self::Unreachable,
        Self::MemoryOutOfBounds,
        Self::TableOutOfBounds,
        Self::UndefinedElement,
        Self::UninitializedElement,
        Self::IndirectCallType,
        Self::DivisionByZero,
        Self::IntegerOverflow,
        Self::InvalidConversion,
        Self::StackOverflow,
        Self::OutOfFuel,
    ];

    #[inline]
    pub(crate) const fn code(self) -> TrapCode {
        match self {
            Self::DivisionByZero => TrapCode::DIVISION_BY_ZERO,
            Self::IntegerOverflow => TrapCode::INTEGER_OVERFLOW,
            Self::InvalidConversion => TrapCode::INVALID_CONVERSION,
            Self::StackOverflow => TrapCode::STACK_OVERFLOW,
            Self::OutOfFuel => TrapCode::OUT_OF_FUEL,
            _ => TrapCode::user(self as u8).unwrap(),
        }
    }

    pub(crate) fn from_code(code: TrapCode) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.code() == code)
    }
}

/// A trap and its place. One outside any function, as from a segment that does not fit, has no
/// function.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Trap {
    /// The reason.
    pub kind: TrapKind,
    /// The index of the function that trapped. For a stack overflow, it could not be entered.
    pub function: Option<u32>,
    /// What the module's name section calls that function.
    pub name: Option<String>,
    /// The place of the instruction or segment in the module's binary.
    pub offset: Option<u32>,
}

impl From<TrapKind> for Trap {
    fn from(kind: TrapKind) -> Self {
        Self { kind, function: None, name: None, offset: None }
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "trap: {}", self.kind)?;
        if let Some(function) = self.function {
            write!(f, " in function {function}")?;
        }
        if let Some(name) = &self.name {
            write!(f, " `{}`", name.escape_debug())?;
        }
        self.offset.map_or(Ok(()), |offset| write!(f, " (at offset {offset:#x})"))
    }
}
