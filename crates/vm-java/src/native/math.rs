//! `Math`, and the operations on the bits of numbers.

use inlay_jit::{IntCond, Opcode};

use super::Native::{self, Arith, Leaf, Pick};
use super::{strict, strict_trig};

macro_rules! function {
    ($f:path) => {
        Leaf(|_, a, _| $f(f64::from_bits(a)).to_bits())
    };
    ($f:path, 2) => {
        Leaf(|_, a, b| $f(f64::from_bits(a), f64::from_bits(b)).to_bits())
    };
}

/// HotSpot rounds these almost always to the nearest, as the C library does and `StrictMath` does not.
pub fn math(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "sin" => function!(f64::sin),
        "cos" => function!(f64::cos),
        "tan" => function!(f64::tan),
        "exp" => function!(f64::exp),
        "log" => function!(f64::ln),
        "log10" => function!(f64::log10),
        "pow" => function!(power, 2),
        _ => return strict_math(name, descriptor),
    })
}

/// Unlike C, Java gives no value to 1 to an infinite or unknown power.
fn power(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { base.powf(exponent) }
}

/// `libm` serves where its results are those of `StrictMath`.
pub fn strict_math(name: &str, descriptor: &str) -> Option<Native> {
    let is_float = descriptor.ends_with(['F', 'D']);
    Some(match name {
        "min" if is_float => Arith(Opcode::FMin),
        "max" if is_float => Arith(Opcode::FMax),
        "min" => Pick(IntCond::Sle),
        "max" => Pick(IntCond::Sge),
        "abs" if is_float => Arith(Opcode::FAbs),
        "sqrt" => Arith(Opcode::FSqrt),
        "floor" => Arith(Opcode::FFloor),
        "ceil" => Arith(Opcode::FCeil),
        "rint" => Arith(Opcode::FNearest),
        "multiplyHigh" => Arith(Opcode::SMulHi),
        "sin" => function!(strict_trig::sin),
        "cos" => function!(strict_trig::cos),
        "tan" => function!(libm::tan),
        "asin" => function!(libm::asin),
        "acos" => function!(libm::acos),
        "atan" => function!(libm::atan),
        "sinh" => function!(strict::sinh),
        "cosh" => function!(strict::cosh),
        "tanh" => function!(strict::tanh),
        "log" => function!(strict::log),
        "log10" => function!(strict::log10),
        "log1p" => function!(strict::log1p),
        "expm1" => function!(libm::expm1),
        "atan2" => function!(libm::atan2, 2),
        "IEEEremainder" => function!(libm::remainder, 2),
        _ => return None,
    })
}

pub fn bits(name: &str, _: &str) -> Option<Native> {
    Some(Arith(match name {
        "floatToRawIntBits" | "intBitsToFloat" | "doubleToRawLongBits" | "longBitsToDouble" => {
            Opcode::Bitcast
        }
        "numberOfLeadingZeros" => Opcode::Clz,
        "numberOfTrailingZeros" => Opcode::Ctz,
        "bitCount" => Opcode::Popcnt,
        "reverseBytes" => Opcode::Bswap,
        "rotateLeft" => Opcode::Rotl,
        "rotateRight" => Opcode::Rotr,
        _ => return None,
    }))
}
