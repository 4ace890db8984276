//! The predicates that yield 0 or 1.

use crate::{Opcode, named_enum};

named_enum! {
    /// A comparison of two integers. References allow `Eq` and `Ne` only.
    IntCond {
        /// Equal.
        Eq = "eq",
        /// Not equal.
        Ne = "ne",
        /// Signed less than.
        Slt = "slt",
        /// Signed greater than or equal.
        Sge = "sge",
        /// Signed greater than.
        Sgt = "sgt",
        /// Signed less than or equal.
        Sle = "sle",
        /// Unsigned less than.
        Ult = "ult",
        /// Unsigned greater than or equal.
        Uge = "uge",
        /// Unsigned greater than.
        Ugt = "ugt",
        /// Unsigned less than or equal.
        Ule = "ule",
    }
}

impl IntCond {
    /// The comparison that holds exactly when this one does not.
    #[inline]
    pub fn inverse(self) -> Self {
        // Opposites are declared in pairs.
        Self::ALL[self as usize ^ 1]
    }

    /// The comparison that gives the same answer with the operands exchanged.
    #[inline]
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Slt => Self::Sgt,
            Self::Sge => Self::Sle,
            Self::Sgt => Self::Slt,
            Self::Sle => Self::Sge,
            Self::Ult => Self::Ugt,
            Self::Uge => Self::Ule,
            Self::Ugt => Self::Ult,
            Self::Ule => Self::Uge,
        }
    }

    /// Whether this is `Eq` or `Ne`.
    #[inline]
    pub fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    /// Whether the operands are read as signed.
    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sge | Self::Sgt | Self::Sle)
    }
}

named_enum! {
    /// A comparison of two floats. `Ne`, `Unordered` and the `Not` forms hold if either is a NaN.
    FloatCond {
        /// Equal.
        Eq = "eq",
        /// Not equal.
        Ne = "ne",
        /// Less than.
        Lt = "lt",
        /// Not less than.
        NotLt = "not_lt",
        /// Less than or equal.
        Le = "le",
        /// Neither less than nor equal.
        NotLe = "not_le",
        /// Greater than.
        Gt = "gt",
        /// Not greater than.
        NotGt = "not_gt",
        /// Greater than or equal.
        Ge = "ge",
        /// Neither greater than nor equal.
        NotGe = "not_ge",
        /// Neither is a NaN.
        Ordered = "ordered",
        /// Either is a NaN.
        Unordered = "unordered",
    }
}

impl FloatCond {
    /// The comparison that holds exactly when this one does not.
    #[inline]
    pub fn inverse(self) -> Self {
        // Opposites are declared in pairs.
        Self::ALL[self as usize ^ 1]
    }
}

named_enum! {
    /// An integer operation whose exact result may not fit its type.
    Overflow {
        /// Signed addition.
        SAdd = "sadd",
        /// Unsigned addition.
        UAdd = "uadd",
        /// Signed subtraction.
        SSub = "ssub",
        /// Unsigned subtraction.
        USub = "usub",
        /// Signed multiplication.
        SMul = "smul",
        /// Unsigned multiplication.
        UMul = "umul",
    }
}

impl Overflow {
    /// The instruction that gives the wrapped result.
    #[inline]
    pub fn opcode(self) -> Opcode {
        match self {
            Self::SAdd | Self::UAdd => Opcode::Add,
            Self::SSub | Self::USub => Opcode::Sub,
            Self::SMul | Self::UMul => Opcode::Mul,
        }
    }
}
