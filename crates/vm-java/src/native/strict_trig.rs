//! The sine and cosine, rounded as `StrictMath` specifies. That fixes the coefficients and the order
//! of the operations.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::strict::{high_word, polynomial};

const SINE: [u64; 6] = [
    0xbfc5_5555_5555_5549,
    0x3f81_1111_1110_f8a6,
    0xbf2a_01a0_19c1_61d5,
    0x3ec7_1de3_57b1_fe7d,
    0xbe5a_e5e6_8a2b_9ceb,
    0x3de5_d93a_5acf_d57c,
];
const COSINE: [u64; 6] = [
    0x3fa5_5555_5555_554c,
    0xbf56_c16c_16c1_5177,
    0x3efa_01a0_19cb_1590,
    0xbe92_7e4f_809c_52ad,
    0x3e21_ee9e_bdb4_b1c4,
    0xbda8_fae9_be88_38d4,
];
/// Three runs of 33 bits of π/2, each with all that follows it.
const QUARTER_TURN: [[u64; 2]; 3] = [
    [0x3ff9_21fb_5440_0000, 0x3dd0_b461_1a62_6331],
    [0x3dd0_b461_1a60_0000, 0x3ba3_198a_2e03_7073],
    [0x3ba3_198a_2e00_0000, 0x397b_839a_2520_49c1],
];
/// π/2 with 127 bits of fraction.
const QUARTER_TURN_FIXED: u128 = 0xc90f_daa2_2168_c234_c4c6_628b_80dc_1cd1;
/// The bits of 2/π, from 64 places before the point.
#[rustfmt::skip]
const TURNS_PER_RADIAN: [u64; 21] = [
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
    0xf0cfbc209af4361d,
];

pub fn sin(x: f64) -> f64 {
    let value = wave(x.abs(), 0);
    if x.is_sign_negative() { -value } else { value }
}

pub fn cos(x: f64) -> f64 {
    wave(x.abs(), 1)
}

/// The sine of `x`, which is not negative, and `shift` quarter turns.
fn wave(x: f64, shift: u32) -> f64 {
    let is_reduced = high_word(x) <= 0x3fe9_21fb;
    let (turns, head, tail) = match high_word(x) {
        _ if is_reduced => (0, x, 0.0),
        ..=0x4139_21fb => reduce(x),
        0x7ff0_0000.. => return f64::NAN,
        _ => reduce_large(x),
    };
    let (turns, z) = (turns + shift, head * head);
    let value = if turns % 2 == 0 {
        let (cube, first) = (z * head, f64::from_bits(SINE[0]));
        let rest = polynomial(&SINE[1..], z);
        match is_reduced {
            true => head + cube * (first + z * rest),
            false => head - ((z * (0.5 * tail - cube * rest) - tail) - cube * first),
        }
    } else {
        // Taking this from both large terms keeps their difference exact.
        let share = match high_word(head) {
            ..0x3fd3_3333 => 0.0,
            0x3fe9_0001.. => 0.28125,
            high => f64::from_bits(u64::from(high - 0x20_0000) << 32),
        };
        let rest = z * polynomial(&COSINE, z);
        (1.0 - share) - ((0.5 * z - share) - (z * rest - head * tail))
    };
    if turns & 2 == 0 { value } else { -value }
}

/// Splits `x` into quarter turns and a remainder in two parts. It takes more of π while bits cancel.
fn reduce(x: f64) -> (u32, f64, f64) {
    let turns = (x * FRAC_2_PI + 0.5) as u32;
    let (count, [first, later @ ..]) =
        (f64::from(turns), QUARTER_TURN.map(|it| it.map(f64::from_bits)));
    let (mut rest, mut excess) = (x - count * first[0], count * first[1]);
    let may_cancel = turns >= 32 || high_word(x) == high_word(count * FRAC_PI_2);
    for ([part, following], spare_bits) in later.into_iter().zip([16, 49]) {
        let lost = (high_word(x) >> 20).saturating_sub(high_word(rest - excess) >> 20);
        if !may_cancel || lost <= spare_bits {
            break;
        }
        let (before, taken) = (rest, count * part);
        rest = before - taken;
        excess = count * following - ((before - rest) - taken);
    }
    (turns, rest - excess, (rest - (rest - excess)) - excess)
}

/// The same in fixed point, with just those bits of 2/π that decide the last two of the turns.
fn reduce_large(x: f64) -> (u32, f64, f64) {
    let mantissa = u128::from(x.to_bits() & ((1 << 52) - 1) | 1 << 52);
    let exponent = high_word(x) >> 20;
    let first_bit = exponent as usize + 62 - 1075;
    let word = |index: usize| {
        let [high, low] = [0, 1].map(|next| TURNS_PER_RADIAN[first_bit / 64 + index + next]);
        u128::from(((u128::from(high) << 64 | u128::from(low)) << (first_bit % 64) >> 64) as u64)
    };
    let product = ((mantissa * word(0)) << 64)
        .wrapping_add(mantissa * word(1))
        .wrapping_add((mantissa * word(2)) >> 64);
    let (turns, fraction) =
        ((product.wrapping_add(1 << 125) >> 126) as u32, (product << 2) as i128);

    // How the remainder rounds follows from multiplying in pieces, which line up with those of `x`.
    let pieces = |number: u128, first: u32, unit: i32| {
        [0, 24, 48, 72, 96].map(|skip| {
            let place = first - skip;
            libm::scalbn(f64::from((number >> place) as u32 & 0xff_ffff), place as i32 + unit)
        })
    };
    let own = pieces(fraction.unsigned_abs(), 104 + (exponent - 1022) % 24, -128);
    let turn = pieces(QUARTER_TURN_FIXED, 104, -127);
    let column = |at: usize| (0..=at).map(|index| turn[index] * own[at - index]).sum::<f64>();
    let head: f64 = (0..5).rev().map(column).sum();
    let tail = (1..5).map(column).fold(column(0) - head, |sum, term| sum + term);
    let sign = fraction.signum() as f64;
    (turns, sign * head, sign * tail)
}
