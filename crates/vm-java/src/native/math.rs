//! `Math`, and the operations on the bits of numbers.

use inlay_jit::{IntCond, Opcode};

use super::Native::{self, Arith, Leaf, Pick};

macro_rules! function {
    ($f:path) => {
        Leaf(|_, a, _| $f(f64::from_bits(a)).to_bits())
    };
    ($f:path, 2) => {
        Leaf(|_, a, b| $f(f64::from_bits(a), f64::from_bits(b)).to_bits())
    };
}

/// `libm` is as accurate as `Math` must be, but its last bit is not always that of `StrictMath`.
pub fn math(name: &str, descriptor: &str) -> Option<Native> {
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
        "sin" => function!(libm::sin),
        "cos" => function!(libm::cos),
        "tan" => function!(libm::tan),
        "asin" => function!(libm::asin),
        "acos" => function!(libm::acos),
        "atan" => function!(libm::atan),
        "sinh" => function!(libm::sinh),
        "cosh" => function!(libm::cosh),
        "tanh" => function!(libm::tanh),
        "log" => function!(super::log::log),
        "log10" => function!(libm::log10),
        "log1p" => function!(libm::log1p),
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
