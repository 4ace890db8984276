//! Sums, products and quotients.

use inlay_codegen::machine::{Rules, VReg};
use inlay_ir::{Inst, Opcode, Overflow, Type, Value};

use super::{Choice, S, ZERO, by_constant, by_count, operands, source, source_or_zero, with_shift};
use crate::encode::{Division, Op};
use crate::immediate;
use crate::word::*;

#[inline]
pub fn sum(s: &mut S<'_>, inst: &Inst) -> Choice {
    let ((a, b), adds) = (operands(s, inst), inst.op == Opcode::Add);
    let word = if adds { ADD } else { SUB };
    if let Some(word) = s.body.constant(b).and_then(|c| with_immediate(word, inst.ty, c)) {
        return Choice::new(word, [source(s, a)]);
    }
    let product = |value| s.sole(value, Opcode::Mul).filter(|mul| as_shifted_sum(s, mul).is_none());
    let fused =
        product(b).map(|mul| (mul, a)).or_else(|| product(a).filter(|_| adds).map(|mul| (mul, b)));
    if let Some((mul, addend)) = fused {
        let Choice { word, src: [x, y, _] } = product_of(s, mul);
        let word = if adds { word } else { word.subtracting() };
        return Choice::new(word, [x, y, source_or_zero(s, addend)]);
    }
    for (first, second) in [(a, b), (b, a)].into_iter().take(1 + usize::from(adds)) {
        if let Some((extract, x, count)) = scaled_field(s, second) {
            let field = Choice::new(extract, [source(s, x)]).compute(s, inst.ty);
            let word = word.sized(inst.ty).shifted(Shift::Lsl, count);
            return Choice::new(word, [source_or_zero(s, first), field]);
        }
    }
    of_registers(s, word, inst.ty, (a, b), adds).0
}

/// If `value` is a bit field times a power of two: what extracts the field, from what, and the
/// power. C compilers write the index of a table this way, as one shift and one mask.
#[inline(always)]
fn scaled_field(s: &S<'_>, value: Value) -> Option<(Word, Value, u32)> {
    let (shifted, mask) = by_constant(s, value, Opcode::And)?;
    let ((x, count), ty) = (by_count(s, shifted, Opcode::UShr)?, s.body.ty(value));
    let mask = mask & ty.mask() >> count;
    let scale = mask.trailing_zeros();
    let len = immediate::low_ones(mask.checked_shr(scale)?)?;
    Some((UBFM.extract(ty, count + scale, len), x, scale))
}

/// `word`, an addition or subtraction, with the constant `c` as its second operand. The opposite
/// operation on `-c` sets the same flags, as only zero and the least integer are their own negatives.
#[inline(always)]
pub fn with_immediate(word: Word, ty: Type, c: u64) -> Option<Word> {
    let c = ty.signed(c);
    let word = if c < 0 { word.opposite() } else { word };
    immediate::arithmetic(c.unsigned_abs()).map(|field| word.sized(ty).immediate(field))
}

/// An addition or subtraction that shifts or extends an operand if it can, and whether that took
/// exchanging them.
#[inline]
pub fn of_registers(
    s: &mut S<'_>,
    word: Word,
    ty: Type,
    (a, b): (Value, Value),
    may_swap: bool,
) -> (Choice, bool) {
    let word = word.sized(ty);
    let (first, (word, second), swapped) = match fuse(s, word, a, b) {
        Some(fused) => (a, fused, false),
        None => match may_swap.then(|| fuse(s, word, b, a)).flatten() {
            Some(fused) => (b, fused, true),
            None => (a, (word, b), false),
        },
    };
    (Choice::new(word, [source_or_zero(s, first), source(s, second)]), swapped)
}

/// `word` with the work that yields `second` done to its second operand, and that operand.
#[inline(always)]
fn fuse(s: &S<'_>, word: Word, first: Value, second: Value) -> Option<(Word, Value)> {
    use Opcode::*;
    if !matches!(s.inst(second).op, Shl | UShr | SShr | And | Sext | Sext8 | Sext16) {
        return None;
    }
    let (inner, count) =
        by_count(s, second, Shl).filter(|&(_, count)| count <= 4).unwrap_or((second, 0));
    // Beside an extended operand, register 31 is not zero.
    match extension(s, inner).filter(|_| s.body.constant(first) != Some(0)) {
        Some((x, extend)) => Some((word.extended(extend, count), x)),
        None => with_shift(s, word, second, false),
    }
}

#[inline]
fn extension(s: &S<'_>, value: Value) -> Option<(Value, Extension)> {
    let op = s.inst(value).op;
    let extend = match op {
        Opcode::Sext8 => Extension::Sxtb,
        Opcode::Sext16 => Extension::Sxth,
        Opcode::Sext => Extension::Sxtw,
        _ => match by_constant(s, value, Opcode::And)?.1 {
            0xff => Extension::Uxtb,
            0xffff => Extension::Uxth,
            0xffff_ffff => Extension::Uxtw,
            _ => return None,
        },
    };
    s.sole(value, op).map(|inst| (inst.args[0], extend))
}

pub fn multiply(s: &mut S<'_>, inst: &Inst) -> Choice {
    match as_shifted_sum(s, inst) {
        Some((word, x)) => Choice::new(word, [source(s, x); 2]),
        None => product_of(s, inst),
    }
}

/// A product by `1 + 2^n` or `1 - 2^n` is one quick instruction, and needs no constant.
#[inline]
fn as_shifted_sum(s: &S<'_>, mul: &Inst) -> Option<(Word, Value)> {
    let (x, c) = operands(s, mul);
    let step = mul.ty.signed(s.body.constant(c)?.wrapping_sub(1));
    let (word, size) = (if step < 0 { SUB } else { ADD }, step.unsigned_abs());
    size.is_power_of_two().then(|| (word.sized(mul.ty).shifted(Shift::Lsl, size.ilog2()), x))
}

/// A multiplication with no addend yet. It is a widening one if both factors fit 32 bits.
fn product_of(s: &mut S<'_>, mul: &Inst) -> Choice {
    let (a, b) = operands(s, mul);
    let (left, right) = (s.inst(a), s.inst(b));
    let (word, narrowed) = match left.op {
        Opcode::Sext => (SMADDL, Type::I32.signed(right.imm) as u64),
        Opcode::Zext => (UMADDL, right.imm & Type::I32.mask()),
        _ => return Choice::new(MADD.sized(mul.ty), [source(s, a), source(s, b)]),
    };
    match right.op {
        Opcode::Const if narrowed == right.imm => {
            Choice::new(word, [source(s, left.args[0]), s.reg(b)])
        }
        op if op == left.op => {
            Choice::new(word, [source(s, left.args[0]), source(s, right.args[0])])
        }
        _ => Choice::new(MADD.wide(), [source(s, a), source(s, b)]),
    }
}

pub fn high_product(s: &mut S<'_>, inst: &Inst) -> Choice {
    let factors = [source(s, inst.args[0]), source(s, inst.args[1])];
    let product = Choice::new(widening(inst.ty, inst.op == Opcode::SMulHi), factors);
    if inst.ty.is_wide() {
        return product;
    }
    Choice::new(UBFM.extract(Type::I64, 32, 32), [product.compute(s, Type::I64)])
}

/// Yields the whole product of two `i32`, or the high half of that of two `i64`.
fn widening(ty: Type, signed: bool) -> Word {
    match (ty.is_wide(), signed) {
        (false, false) => UMADDL,
        (false, true) => SMADDL,
        (true, false) => UMULH,
        (true, true) => SMULH,
    }
}

pub fn divide(s: &mut S<'_>, value: Value, inst: &Inst) {
    use Opcode::*;
    let (ty, [a, b, _]) = (inst.ty, inst.args);
    let can_be = |bits| s.body.constant(b).is_none_or(|divisor| divisor == bits);
    let division = Division {
        ty,
        signed: !matches!(inst.op, UDiv | URem),
        remainder: matches!(inst.op, SRem | URem),
        check_zero: can_be(0),
        check_overflow: inst.op == SDivChecked && can_be(ty.mask()),
    };
    let (dst, src) = (s.reg(value), [source(s, a), source(s, b)]);
    s.emit(Op::Divide(division), Rules::NONE, dst, src);
}

/// Sets the flags for the `overflows` instruction `test`, and yields the result of its arithmetic
/// too where that is wanted.
pub fn overflow(s: &mut S<'_>, test: Value) -> Cc {
    let inst = s.inst(test);
    let ([a, b, _], operation) = (inst.args, inst.overflow());
    let ty = s.body.ty(a);
    let result = s.arithmetic_of(test).and_then(|value| s.take_over(value, test));
    let (word, cc) = match operation {
        Overflow::SAdd => (ADDS, Cc::VS),
        Overflow::UAdd => (ADDS, Cc::HS),
        Overflow::SSub => (SUBS, Cc::VS),
        Overflow::USub => (SUBS, Cc::LO),
        Overflow::SMul | Overflow::UMul => {
            let factors = [source(s, a), source(s, b)];
            checked_product(s, ty, operation == Overflow::SMul, factors, result).emit(s, ZERO);
            return Cc::NE;
        }
    };
    let choice = match s.body.constant(b).and_then(|c| with_immediate(word, ty, c)) {
        Some(word) => Choice::new(word, [source(s, a)]),
        None => Choice::new(word.sized(ty), [source_or_zero(s, a), source(s, b)]),
    };
    choice.emit(s, result.unwrap_or(ZERO));
    cc
}

/// Multiplies, and gives a comparison that finds a difference if the product does not fit.
fn checked_product(
    s: &mut S<'_>,
    ty: Type,
    signed: bool,
    factors: [VReg; 2],
    result: Option<VReg>,
) -> Choice {
    let long = Choice::new(widening(ty, signed), factors).compute(s, Type::I64);
    let compare = SUBS.wide();
    if !ty.is_wide() {
        if let Some(result) = result {
            Choice::new(ORR, [ZERO, long]).emit(s, result);
        }
        let extend = if signed { Extension::Sxtw } else { Extension::Uxtw };
        return Choice::new(compare.extended(extend, 0), [long, long]);
    }
    let low = result.or_else(|| signed.then(|| s.temp(ty)));
    if let Some(low) = low {
        Choice::new(MADD.wide(), factors).emit(s, low);
    }
    Choice::new(compare.shifted(Shift::Asr, 63), [long, low.filter(|_| signed).unwrap_or(ZERO)])
}
