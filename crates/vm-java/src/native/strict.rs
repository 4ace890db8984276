//! Logarithms and hyperbolic functions, rounded as `StrictMath` specifies. `libm` differs in their last
//! bit, on which a seeded `Random.nextGaussian` depends.

use std::f64::consts::LOG10_E;

const LOG10_2_HIGH: f64 = f64::from_bits(0x3fd3_4413_509f_6000);
const LOG10_2_LOW: f64 = f64::from_bits(0x3d59_fef3_11f1_2b36);
/// As a [`high_word`].
const TWENTY_TWO: u32 = 0x4036_0000;
const LN2_HIGH: f64 = f64::from_bits(0x3fe6_2e42_fee0_0000);
const LN2_LOW: f64 = f64::from_bits(0x3dea_39ef_3579_3c76);
/// The specified polynomial's coefficients, from the second power of `s` to the fourteenth.
const COEFFICIENTS: [u64; 7] = [
    0x3fe5_5555_5555_5593,
    0x3fd9_9999_9997_fa04,
    0x3fd2_4924_9422_9359,
    0x3fcc_71c5_1d8e_78af,
    0x3fc7_4664_96cb_03de,
    0x3fc3_9a09_d078_c69f,
    0x3fc2_f112_df3e_5244,
];

/// Writes `x` as `2^k * (1 + f)` with `1 + f` near 1. It gives the first 20 bits of the fraction, which
/// are `root_two` where `f` turns negative, and then `k` and `f`.
fn split(x: f64, root_two: u32) -> (u32, f64, f64) {
    let (half_to_one, exponent) = libm::frexp(x);
    match high_word(half_to_one) & 0xf_ffff {
        top if top >= root_two => (top, exponent.into(), half_to_one - 1.0),
        top => (top, (exponent - 1).into(), 2.0 * half_to_one - 1.0),
    }
}

/// Here and below, the order of the operations is what is specified.
pub fn log(x: f64) -> f64 {
    if !(x > 0.0 && x.is_finite()) {
        return libm::log(x);
    }
    let (top, k, f) = split(x, 0x6_a09c);
    let shortfall = if (top + 2) & 0xf_ffff < 3 {
        f * f * (0.5 - 1.0 / 3.0 * f) - k * LN2_LOW
    } else {
        let [c1, c2, c3, c4, c5, c6, c7] = COEFFICIENTS.map(f64::from_bits);
        let s = f / (2.0 + f);
        let (z, w) = (s * s, (s * s) * (s * s));
        let series = z * (c1 + w * (c3 + w * (c5 + w * c7))) + w * (c2 + w * (c4 + w * c6));
        if (0x6_147a..=0x6_b851).contains(&top) {
            let half_square = 0.5 * f * f;
            half_square - (s * (half_square + series) + k * LN2_LOW)
        } else {
            s * (f - series) - k * LN2_LOW
        }
    };
    k * LN2_HIGH - (shortfall - f)
}

/// The exponent and the first 20 bits of the fraction, by which the specification picks a formula.
pub fn high_word(x: f64) -> u32 {
    (x.abs().to_bits() >> 32) as u32
}

pub fn log1p(x: f64) -> f64 {
    if !(x > -1.0 && x.is_finite()) {
        return libm::log1p(x);
    }
    let (k, f, correction, is_near_power) = match high_word(x) {
        ..0x3e20_0000 => return x - x * x * 0.5,
        high if high < if x > 0.0 { 0x3fda_827a } else { 0x3fd2_bec4 } => (0.0, x, 0.0, false),
        high => {
            let is_huge = high >= 0x4340_0000;
            let sum = if is_huge { x } else { 1.0 + x };
            let (top, k, f) = split(sum, 0x6_a09e);
            let lost = if sum >= 2.0 { 1.0 - (sum - x) } else { x - (sum - 1.0) };
            let correction = if is_huge || k == 0.0 { 0.0 } else { lost / sum };
            (k, f, correction, top == 0 || top > 0xf_fffc)
        }
    };
    let (half_square, low) = (0.5 * f * f, k * LN2_LOW + correction);
    let shortfall = if is_near_power {
        half_square * (1.0 - 2.0 / 3.0 * f) - low
    } else {
        let s = f / (2.0 + f);
        half_square - (s * (half_square + s * s * polynomial(&COEFFICIENTS, s * s)) + low)
    };
    k * LN2_HIGH - (shortfall - f)
}

/// By Horner's rule, from coefficients that start with the constant.
pub fn polynomial(coefficients: &[u64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, &bits| f64::from_bits(bits) + x * sum)
}

pub fn log10(x: f64) -> f64 {
    if !(x > 0.0 && x.is_finite()) {
        return libm::log10(x);
    }
    let (near_one, exponent) = match libm::frexp(x) {
        (half_to_one, exponent @ 1..) => (2.0 * half_to_one, f64::from(exponent - 1)),
        (half_to_one, exponent) => (half_to_one, f64::from(exponent)),
    };
    (exponent * LOG10_2_LOW + LOG10_E * log(near_one)) + exponent * LOG10_2_HIGH
}

/// Half of `e^x`, where that alone decides a hyperbolic function.
fn half_exp(x: f64) -> f64 {
    if high_word(x) < 0x4086_2e42 {
        return 0.5 * libm::exp(x);
    }
    let root = libm::exp(0.5 * x);
    0.5 * root * root
}

pub fn sinh(x: f64) -> f64 {
    let t = libm::expm1(x.abs());
    let magnitude = match high_word(x) {
        ..0x3e30_0000 => x,
        0x3e30_0000..0x3ff0_0000 => 0.5 * (2.0 * t - t * t / (t + 1.0)),
        0x3ff0_0000..TWENTY_TWO => 0.5 * (t + t / (t + 1.0)),
        _ => half_exp(x.abs()),
    };
    magnitude.copysign(x)
}

pub fn cosh(x: f64) -> f64 {
    match high_word(x) {
        ..0x3fd6_2e43 => {
            let t = libm::expm1(x.abs());
            1.0 + t * t / (2.0 * (1.0 + t))
        }
        0x3fd6_2e43..TWENTY_TWO => {
            let t = libm::exp(x.abs());
            0.5 * t + 0.5 / t
        }
        _ => half_exp(x.abs()),
    }
}

pub fn tanh(x: f64) -> f64 {
    let magnitude = match high_word(x) {
        ..0x3c80_0000 => x,
        0x3c80_0000..0x3ff0_0000 => {
            let t = libm::expm1(-2.0 * x.abs());
            -t / (t + 2.0)
        }
        _ => 1.0 - 2.0 / (libm::expm1(2.0 * x.abs()) + 2.0),
    };
    magnitude.copysign(x)
}
