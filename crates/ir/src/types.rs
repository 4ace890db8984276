//! Value types and function signatures.

use crate::named_enum;

named_enum! {
    /// The type of a value. Integers have no sign: each operation says how it reads them.
    Type {
        /// A 32-bit integer. Comparisons yield 0 or 1 in this type.
        I32 = "i32",
        /// A 64-bit integer or a raw address.
        I64 = "i64",
        /// An IEEE 754 single-precision float.
        F32 = "f32",
        /// An IEEE 754 double-precision float.
        F64 = "f64",
        /// A 64-bit pointer to an object that the VM manages. It allows no arithmetic.
        Ref = "ref",
    }
}

impl Type {
    /// Whether this is `i32` or `i64`.
    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// Whether this is `f32` or `f64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether values have 64 bits rather than 32.
    #[inline]
    pub const fn is_wide(self) -> bool {
        !matches!(self, Self::I32 | Self::F32)
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u32 {
        if self.is_wide() { 64 } else { 32 }
    }

    /// The width in bytes.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// All ones in the bits that a value of this type has.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The highest bit of a value of this type.
    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Reads the bits of a value of this type as a signed number.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        if self.is_wide() { bits as i64 } else { bits as i32 as i64 }
    }
}

named_enum! {
    /// How a function takes arguments and returns results.
    #[derive(Default)]
    CallConv {
        /// The platform's C convention, for calls to and from Rust.
        #[default]
        C = "c",
        /// Inlay's own convention, with any number of results and with tail calls.
        Fast = "fast",
        /// For calls only: a call to a runtime stub, which lets Rust walk the stack. It keeps every
        /// register that carries no argument or result, so a cold call costs the hot path nothing.
        Runtime = "runtime",
    }
}

/// The convention and the types of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature<'a> {
    /// The calling convention.
    pub conv: CallConv,
    /// The types of the arguments.
    pub params: &'a [Type],
    /// The types of the results.
    pub results: &'a [Type],
}

impl<'a> Signature<'a> {
    /// A signature in the C convention.
    pub const fn c(params: &'a [Type], results: &'a [Type]) -> Self {
        Self { conv: CallConv::C, params, results }
    }

    /// A signature in Inlay's own convention.
    pub const fn fast(params: &'a [Type], results: &'a [Type]) -> Self {
        Self { conv: CallConv::Fast, params, results }
    }

    /// The signature of a call to a runtime stub.
    pub const fn runtime(params: &'a [Type], results: &'a [Type]) -> Self {
        Self { conv: CallConv::Runtime, params, results }
    }

    /// Checks that the convention can return these results. The pairs that C allows are the
    /// two-field structs that System V and AAPCS64 return in two registers.
    pub fn check(&self) -> Result<(), &'static str> {
        use Type::{F64, I64, Ref};
        let fits =
            |types: &[Type], most| types.len() <= most && !types.iter().any(|ty| ty.is_float());
        match (self.conv, self.results) {
            (CallConv::Runtime, results) if fits(self.params, 6) && fits(results, 2) => Ok(()),
            (CallConv::Runtime, _) => {
                Err("a runtime call has at most six arguments and two results, and no floats")
            }
            (CallConv::Fast, _) | (_, [] | [_] | [I64 | Ref, I64 | Ref] | [F64, F64]) => Ok(()),
            _ => Err("the C convention returns at most one value, two 64-bit words or two f64"),
        }
    }
}
