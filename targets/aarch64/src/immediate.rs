//! Which constants fit in an instruction, and how. Each result is in place in the instruction.

use inlay_ir::Type;

/// For `add` and `sub`: twelve bits, perhaps shifted left by twelve.
#[inline(always)]
pub fn arithmetic(value: u64) -> Option<u32> {
    if value < 1 << 12 {
        Some((value as u32) << 10)
    } else if value & !0xff_f000 == 0 {
        Some(1 << 22 | (value as u32) >> 2)
    } else {
        None
    }
}

/// For `and`, `orr` and `eor`: a rotated run of ones in an element of 2 to 64 bits, repeated.
#[inline]
pub fn logical(ty: Type, value: u64) -> Option<u32> {
    let value = if ty.is_wide() { value } else { value << 32 | value };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Bring the start of a run to bit 0. The word then ends in the zeros of an element.
    let start = (value & (value + 1)).trailing_zeros();
    let turned = value.rotate_right(start);
    let ones = turned.trailing_ones();
    let size = ones + turned.leading_zeros();
    (value.rotate_right(size) == value).then(|| {
        let rotation = start.wrapping_neg() & (size - 1);
        let length = ((2 * size).wrapping_neg() | (ones - 1)) & 63;
        (size / 64) << 22 | rotation << 16 | length << 10
    })
}

/// For `fmov`: a sign, an exponent from -3 to 4, and four bits of fraction.
#[inline]
pub fn float(ty: Type, bits: u64) -> Option<u32> {
    let (dropped, bias) = if ty.is_wide() { (48, 1023) } else { (19, 127) };
    let kept = ((bits & !ty.sign_bit()) >> dropped) as u32;
    let fits = bits.trailing_zeros() >= dropped && (bias - 3..=bias + 4).contains(&(kept >> 4));
    fits.then(|| (u32::from(bits & ty.sign_bit() != 0) << 7 | kept & 0x7f) << 13)
}

/// The number of ones in `value`, if they are its lowest bits and there is one at least.
#[inline]
pub fn low_ones(value: u64) -> Option<u32> {
    (value != 0 && value & value.wrapping_add(1) == 0).then(|| value.trailing_ones())
}

/// How many of the four 16-bit pieces of `value` are not zero.
#[inline]
pub fn pieces(value: u64) -> u32 {
    (0..4).map(|piece| u32::from((value >> (16 * piece)) as u16 != 0)).sum()
}
