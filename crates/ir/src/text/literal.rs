//! Constants as text.

use core::fmt;

use crate::Type;
use crate::eval::{float_bits, is_nan};

/// A value of some type, which prints and parses as the text form writes constants. Nothing is
/// lost either way: a NaN other than the canonical one is written as its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Literal {
    /// The type.
    pub ty: Type,
    /// The bits, zero-extended.
    pub bits: u64,
}

impl Literal {
    /// Reads a constant of type `ty`. An integer may be signed or unsigned, and hexadecimal digits
    /// give the bits of any type.
    pub fn parse(ty: Type, text: &str) -> Result<Self, &'static str> {
        let bits = if ty.is_float() && !text.starts_with("0x") {
            float(ty, text)?
        } else {
            let number = integer(text).ok_or("expected an integer")?;
            if !(-i128::from(ty.sign_bit())..=ty.mask().into()).contains(&number) {
                return Err("the number does not fit its type");
            }
            number as u64 & ty.mask()
        };
        Ok(Self { ty, bits })
    }
}

/// A decimal or hexadecimal integer. One too large for any type saturates.
pub(super) fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |digits| (16, digits));
    let valid = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    valid.then(|| sign * i128::from_str_radix(digits, radix).unwrap_or(i128::MAX))
}

fn float(ty: Type, text: &str) -> Result<u64, &'static str> {
    let (sign, digits) = text.strip_prefix('-').map_or((0, text), |digits| (ty.sign_bit(), digits));
    let magnitude = match digits {
        "nan" => f64::NAN,
        "inf" => f64::INFINITY,
        _ => {
            // Reading an `f32` as an `f64` would round twice.
            let parsed = match ty {
                Type::F32 => digits.parse::<f32>().map(f64::from),
                _ => digits.parse::<f64>(),
            };
            let decimal = digits.starts_with(|c: char| c.is_ascii_digit());
            let parsed = parsed.ok().filter(|_| decimal).ok_or("expected a float")?;
            if parsed.is_infinite() {
                return Err("the number does not fit its type");
            }
            parsed
        }
    };
    Ok(sign | float_bits(ty, magnitude))
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ty, bits } = *self;
        match ty {
            _ if is_nan(ty, bits) && bits == float_bits(ty, f64::NAN) => f.write_str("nan"),
            _ if is_nan(ty, bits) => write!(f, "{bits:#x}"),
            Type::F32 => write!(f, "{:?}", f32::from_bits(bits as u32)),
            Type::F64 => write!(f, "{:?}", f64::from_bits(bits)),
            _ => write!(f, "{}", ty.signed(bits)),
        }
    }
}
