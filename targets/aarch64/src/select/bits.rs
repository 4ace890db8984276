//! Logic, shifts and bit fields.

use inlay_ir::{Inst, Opcode, Type, Value};

use super::{Choice, S, ZERO, by_constant, by_count, operands, source, with_shift};
use crate::Features;
use crate::immediate::{self, low_ones};
use crate::word::*;

#[inline]
pub fn logic(s: &mut S<'_>, inst: &Inst) -> Choice {
    let (ty, (a, b)) = (inst.ty, operands(s, inst));
    let word = match (inst.op, s.body.constant(b)) {
        (Opcode::And, Some(mask)) if let Some((word, x)) = masked_shift(s, ty, a, mask) => {
            return Choice::new(word, [source(s, x)]);
        }
        (Opcode::Xor, Some(c)) if c == ty.mask() => {
            let not = ORR.sized(ty).complemented();
            let (word, x) = with_shift(s, not, a, true).unwrap_or((not, a));
            return Choice::new(word, [ZERO, source(s, x)]);
        }
        (Opcode::And, _) => AND,
        (Opcode::Or, _) => ORR,
        _ => EOR,
    };
    combine(s, word, inst)
}

/// `word` on the operands of `inst`, with an immediate, a complement or a shift if it can have one.
#[inline]
pub fn combine(s: &mut S<'_>, word: Word, inst: &Inst) -> Choice {
    let (ty, (a, b)) = (inst.ty, operands(s, inst));
    let word = word.sized(ty);
    if let Some(field) = s.body.constant(b).and_then(|c| immediate::logical(ty, c)) {
        return Choice::new(word.immediate(field), [source(s, a)]);
    }
    let fuse = |value| match by_constant(s, value, Opcode::Xor) {
        Some((x, c)) if c == ty.mask() => {
            with_shift(s, word.complemented(), x, true).or(Some((word.complemented(), x)))
        }
        _ => with_shift(s, word, value, true),
    };
    let fused = fuse(b).map(|second| (a, second)).or_else(|| fuse(a).map(|second| (b, second)));
    let (first, (word, second)) = fused.unwrap_or((a, (word, b)));
    Choice::new(word, [source(s, first), source(s, second)])
}

/// `value & mask` as a bit field, if `value` is a shift.
#[inline]
fn masked_shift(s: &S<'_>, ty: Type, value: Value, mask: u64) -> Option<(Word, Value)> {
    let op = s.inst(value).op;
    if !matches!(op, Opcode::Shl | Opcode::UShr | Opcode::SShr) {
        return None;
    }
    let (x, count) = by_count(s, value, op)?;
    let word = match op {
        Opcode::Shl => UBFM.deposit(ty, count, low_ones(mask >> count)?),
        Opcode::UShr => UBFM.extract(ty, count, low_ones(mask & ty.mask() >> count)?),
        _ => UBFM.extract(ty, count, low_ones(mask).filter(|len| count + len <= ty.bits())?),
    };
    Some((word, x))
}

#[inline]
pub fn shift(s: &mut S<'_>, inst: &Inst) -> Choice {
    use Opcode::*;
    let (op, ty, [a, b, _]) = (inst.op, inst.ty, inst.args);
    let Some(count) = s.body.constant(b) else {
        let mut count = source(s, b);
        if op == Rotl {
            count = Choice::new(SUB, [ZERO, count]).compute(s, Type::I32);
        }
        let word = match op {
            Shl => LSLV,
            UShr => LSRV,
            SShr => ASRV,
            _ => RORV,
        };
        return Choice::new(word.sized(ty), [source(s, a), count]);
    };
    let count = count as u32 % ty.bits();
    let (word, x) = match op {
        Shl => left_shift(s, ty, a, count),
        UShr | SShr => right_shift(s, op, ty, a, count),
        _ => {
            let count = if op == Rotl { count.wrapping_neg() % ty.bits() } else { count };
            return Choice::new(EXTR.bitfield(ty, 0, count), [source(s, a); 2]);
        }
    };
    Choice::new(word, [source(s, x)])
}

#[inline]
fn left_shift(s: &S<'_>, ty: Type, value: Value, count: u32) -> (Word, Value) {
    let masked = || {
        by_constant(s, value, Opcode::And).and_then(|(x, mask)| Some((UBFM, x, low_ones(mask)?)))
    };
    let extended = || s.sole(value, Opcode::Sext).map(|inst| (SBFM, inst.args[0], 32));
    let (word, x, len) = masked().or_else(extended).unwrap_or((UBFM, value, 64));
    (word.deposit(ty, count, len.min(ty.bits() - count)), x)
}

#[inline]
fn right_shift(s: &S<'_>, op: Opcode, ty: Type, value: Value, count: u32) -> (Word, Value) {
    let (word, bits) = (if op == Opcode::SShr { SBFM } else { UBFM }, ty.bits());
    if let Some((x, left)) = by_count(s, value, Opcode::Shl) {
        (word.bitfield(ty, count.wrapping_sub(left) % bits, bits - 1 - left), x)
    } else if let Some((x, mask)) = by_constant(s, value, Opcode::And)
        && let Some(len) = low_ones(mask >> count).filter(|_| op == Opcode::UShr)
    {
        (word.extract(ty, count, len), x)
    } else {
        (word.extract(ty, count, bits - count), value)
    }
}

/// Extends the low `len` bits of the operand.
pub fn sign_extend(s: &mut S<'_>, inst: &Inst, len: u32) -> Choice {
    let value = inst.args[0];
    let shifted = by_count(s, value, Opcode::UShr).or_else(|| by_count(s, value, Opcode::SShr));
    let within = |&(_, from): &(Value, u32)| from + len <= s.body.ty(value).bits();
    let (x, from) = shifted.filter(within).unwrap_or((value, 0));
    Choice::new(SBFM.extract(inst.ty, from, len), [source(s, x)])
}

pub fn count_ones(s: &mut S<'_>, features: Features, ty: Type, value: Value) -> Choice {
    let x = source(s, value);
    if features.contains(Features::SIMD) && !s.env.general_only {
        let words = [FMOV_FROM_INT.sized(ty).precision(ty), CNT, ADDV];
        let sum = words.iter().fold(x, |x, &word| Choice::new(word, [x]).compute(s, Type::F64));
        return Choice::new(FMOV_TO_INT, [sum]);
    }
    // Count within pairs of bits, then nibbles, then bytes. A product sums those in its top byte.
    let [pairs, nibbles, bytes, ones] =
        [0x55, 0x33, 0x0f, 0x01].map(|byte| s.constant(ty, u64::MAX / 255 * byte));
    let mut step = |word: Word, right, a, b| {
        Choice::new(word.sized(ty).shifted(Shift::Lsr, right), [a, b]).compute(s, ty)
    };
    let odd = step(AND, 1, pairs, x);
    let x = step(SUB, 0, x, odd);
    let (low, high) = (step(AND, 0, nibbles, x), step(AND, 2, nibbles, x));
    let x = step(ADD, 0, low, high);
    let x = step(ADD, 4, x, x);
    let x = step(AND, 0, bytes, x);
    let sums = Choice::new(MADD.sized(ty), [x, ones]).compute(s, ty);
    Choice::new(UBFM.extract(ty, ty.bits() - 8, 8), [sums])
}
