//! Comparisons, and the branches and selections that use them.

use inlay_codegen::machine::{Rules, VReg};
use inlay_codegen::select::{Condition, Test};
use inlay_ir::{FloatCond, Inst, IntCond, Opcode, Type, Value};

use super::{Choice, S, ZERO, arithmetic, bits, by_constant, by_count, source, source_or_zero};
use crate::encode::Op;
use crate::word::*;

/// A branch that is taken if `value` is not zero.
#[inline]
pub fn test(s: &mut S<'_>, value: Value) -> Test<Word> {
    let condition = s.condition(value);
    // These branch if their register, or its bit, is zero.
    let on_register = match condition {
        Condition::NonZero(x, when) => match single_bit(s, x) {
            Some((x, bit)) => Some((Word::branch_if_clear(bit), x, !when)),
            None if s.sole(x, Opcode::And).is_some() || two_comparisons(s, x).is_some() => None,
            None => Some((CBZ.sized(s.body.ty(x)), x, !when)),
        },
        Condition::Predicate(inst) => sign_test(s, &inst),
    };
    match on_register {
        Some((word, x, when)) => Test::register(word.taken(when), source(s, x)),
        None => Test::flags(Word::branch_if(set_flags(s, value, condition))),
    }
}

/// The value and the bit of it that decide whether `value` is zero.
#[inline]
fn single_bit(s: &S<'_>, value: Value) -> Option<(Value, u32)> {
    let (x, mask) =
        by_constant(s, value, Opcode::And).filter(|(_, mask)| mask.is_power_of_two())?;
    let shifted = by_count(s, x, Opcode::UShr).map(|(x, count)| (x, mask.ilog2() + count));
    shifted.filter(|&(_, bit)| bit < s.body.ty(x).bits()).or(Some((x, mask.ilog2())))
}

#[inline]
fn sign_test(s: &S<'_>, inst: &Inst) -> Option<(Word, Value, bool)> {
    let [x, against, _] = inst.args;
    let (bits, ty) = (s.body.constant(against).filter(|_| inst.op == Opcode::ICmp)?, s.body.ty(x));
    let when_clear = match (inst.int_cond(), ty.signed(bits)) {
        (IntCond::Sge, 0) | (IntCond::Sgt, -1) => true,
        (IntCond::Slt, 0) | (IntCond::Sle, -1) => false,
        _ => return None,
    };
    // A narrow number has its sign before it is extended too.
    let (x, bit) = match (s.sole(x, Opcode::Sext8), s.sole(x, Opcode::Sext16)) {
        (Some(narrow), _) => (narrow.args[0], 7),
        (_, Some(narrow)) => (narrow.args[0], 15),
        _ => (x, ty.bits() - 1),
    };
    Some((Word::branch_if_clear(bit), x, when_clear))
}

/// Sets the flags, and gives the condition on them that holds if `value` is not zero.
fn flags(s: &mut S<'_>, value: Value) -> Cc {
    let condition = s.condition(value);
    set_flags(s, value, condition)
}

#[inline]
fn set_flags(s: &mut S<'_>, value: Value, condition: Condition) -> Cc {
    match condition {
        Condition::NonZero(x, true) => non_zero(s, x),
        Condition::NonZero(x, false) => non_zero(s, x).inverse(),
        Condition::Predicate(inst) => match inst.op {
            Opcode::ICmp => compare(s, &inst),
            Opcode::FCmp => compare_floats(s, &inst),
            _ => arithmetic::overflow(s, value),
        },
    }
}

fn non_zero(s: &mut S<'_>, value: Value) -> Cc {
    if let Some((first, second)) = two_comparisons(s, value) {
        return compare_twice(s, first, second, s.inst(value).op == Opcode::Or);
    }
    let choice = match s.sole(value, Opcode::And) {
        Some(and) => bits::combine(s, ANDS, and),
        None => Choice::new(SUBS.sized(s.body.ty(value)).immediate(0), [source(s, value)]),
    };
    choice.emit(s, ZERO);
    Cc::NE
}

/// The operands of `value`, if it is an `and` or `or` of two integer comparisons.
#[inline]
fn two_comparisons<'a>(s: &S<'a>, value: Value) -> Option<(&'a Inst, &'a Inst)> {
    let [a, b, _] = s.sole(value, Opcode::And).or_else(|| s.sole(value, Opcode::Or))?.args;
    s.sole(a, Opcode::ICmp).zip(s.sole(b, Opcode::ICmp))
}

/// The condition that both comparisons hold, or that `either` does: that not both fail.
fn compare_twice(s: &mut S<'_>, first: &Inst, second: &Inst, either: bool) -> Cc {
    let small = |inst: &Inst| {
        let c = s.body.ty(inst.args[1]).signed(s.body.constant(inst.args[1])?);
        let word = if c < 0 { CCMN_IMM } else { CCMP_IMM };
        (c.unsigned_abs() < 32).then(|| word.with((c.unsigned_abs() as u32) << 16))
    };
    // A conditional comparison has the smaller immediate.
    let (first, second) = if small(first).is_some() { (second, first) } else { (first, second) };
    let [a, b, _] = second.args;
    let (word, b) = small(second).map_or_else(|| (CCMP, Some(b)), |word| (word, None));
    let sense = |cc: Cc| if either { cc.inverse() } else { cc };
    let (earlier, cc) = (compare(s, first), int_cc(second.int_cond()));
    let word = word.sized(s.body.ty(a)).both(sense(earlier), sense(cc));
    let src = [source(s, a), b.map_or(VReg::NONE, |b| source(s, b))];
    s.emit(Op::Plain(word), Rules::READS_FLAGS, VReg::NONE, src);
    cc
}

#[inline]
fn compare(s: &mut S<'_>, inst: &Inst) -> Cc {
    let ([mut a, mut b, _], mut cond) = (inst.args, inst.int_cond());
    let ty = s.body.ty(a);
    if s.body.constant(a).is_some() {
        (a, b, cond) = (b, a, cond.swapped());
    }
    let fits = |(cond, c)| arithmetic::with_immediate(SUBS, ty, c).map(|word| (word, cond));
    let immediate =
        s.body.constant(b).and_then(|c| fits((cond, c)).or_else(|| fits(neighbour(cond, c)?)));
    let (choice, cond) = match immediate {
        Some((word, cond)) => (Choice::new(word, [source(s, a)]), cond),
        None => {
            let (choice, swapped) = arithmetic::of_registers(s, SUBS, ty, (a, b), true);
            (choice, if swapped { cond.swapped() } else { cond })
        }
    };
    choice.emit(s, ZERO);
    int_cc(cond)
}

/// The same test against the next constant up or down. That is wrong if the step wraps around, but
/// then `c` is an immediate already, or else its neighbour is not one either.
fn neighbour(cond: IntCond, c: u64) -> Option<(IntCond, u64)> {
    use IntCond::*;
    let (cond, step) = match cond {
        Eq | Ne => return None,
        Slt => (Sle, -1),
        Sge => (Sgt, -1),
        Ult => (Ule, -1),
        Uge => (Ugt, -1),
        Sle => (Slt, 1),
        Sgt => (Sge, 1),
        Ule => (Ult, 1),
        Ugt => (Uge, 1),
    };
    Some((cond, c.wrapping_add_signed(step)))
}

#[inline]
fn int_cc(cond: IntCond) -> Cc {
    match cond {
        IntCond::Eq => Cc::EQ,
        IntCond::Ne => Cc::NE,
        IntCond::Slt => Cc::LT,
        IntCond::Sge => Cc::GE,
        IntCond::Sgt => Cc::GT,
        IntCond::Sle => Cc::LE,
        IntCond::Ult => Cc::LO,
        IntCond::Uge => Cc::HS,
        IntCond::Ugt => Cc::HI,
        IntCond::Ule => Cc::LS,
    }
}

/// A NaN sets C and V alone, and each predicate has one condition that treats that rightly. So its
/// inverse is right too.
fn compare_floats(s: &mut S<'_>, inst: &Inst) -> Cc {
    let [a, b, _] = inst.args;
    let ty = s.body.ty(a);
    let is_zero = |value| s.body.constant(value).is_some_and(|bits| bits & !ty.sign_bit() == 0);
    let swapped = is_zero(a);
    let (a, b) = if swapped { (b, a) } else { (a, b) };
    let choice = match is_zero(b) {
        true => Choice::new(FCMP_ZERO.precision(ty), [s.reg(a)]),
        false => Choice::new(FCMP.precision(ty), [s.reg(a), s.reg(b)]),
    };
    choice.emit(s, VReg::NONE);
    use FloatCond::*;
    match (inst.float_cond(), swapped) {
        (Eq, _) => Cc::EQ,
        (Ne, _) => Cc::NE,
        (Lt, false) | (Gt, true) => Cc::MI,
        (NotLt, false) | (NotGt, true) => Cc::PL,
        (Le, false) | (Ge, true) => Cc::LS,
        (NotLe, false) | (NotGe, true) => Cc::HI,
        (Gt, false) | (Lt, true) => Cc::GT,
        (NotGt, false) | (NotLt, true) => Cc::LE,
        (Ge, false) | (Le, true) => Cc::GE,
        (NotGe, false) | (NotLe, true) => Cc::LT,
        (Ordered, _) => Cc::VC,
        (Unordered, _) => Cc::VS,
    }
}

#[inline]
fn read_flags(s: &mut S<'_>, value: Value, word: Word, src: [VReg; 2]) {
    let dst = s.reg(value);
    s.emit(Op::Plain(word), Rules::READS_FLAGS, dst, src);
}

/// Yields a predicate as 0 or 1.
pub fn set(s: &mut S<'_>, value: Value) {
    let cc = flags(s, value);
    read_flags(s, value, CSINC.when(cc.inverse()), [ZERO; 2]);
}

/// Selects the addition `value` as a conditional increment, if it adds a comparison.
#[inline(always)]
pub fn count(s: &mut S<'_>, value: Value, inst: &Inst) -> bool {
    let [a, b, _] = inst.args;
    let (x, test) = if s.inst(a).op == Opcode::ICmp { (b, a) } else { (a, b) };
    let counts = s.sole(test, Opcode::ICmp).is_some();
    if counts {
        let (cc, x) = (flags(s, test), source(s, x));
        read_flags(s, value, CSINC.when(cc.inverse()), [x; 2]);
    }
    counts
}

pub fn choose(s: &mut S<'_>, value: Value, inst: &Inst) {
    let (ty, [condition, then, otherwise]) = (inst.ty, inst.args);
    let cc = flags(s, condition);
    if ty.is_float() {
        let src = [s.reg(then), s.reg(otherwise)];
        return read_flags(s, value, FCSEL.precision(ty).when(cc), src);
    }
    let (cc, first, (word, second)) = match (altered(s, ty, otherwise), altered(s, ty, then)) {
        (Some(second), _) => (cc, then, second),
        (_, Some(second)) => (cc.inverse(), otherwise, second),
        _ => (cc, then, (CSEL, Some(otherwise))),
    };
    let src = [source_or_zero(s, first), second.map_or(ZERO, |second| source_or_zero(s, second))];
    read_flags(s, value, word.sized(ty).when(cc), src);
}

/// `csdb` keeps later instructions from using a selection that rests on predicted flags.
#[inline(never)]
pub fn confine(s: &mut S<'_>, value: Value, inst: &Inst) {
    let [kept, index, limit] = inst.args;
    let cc =
        compare(s, &Inst::new(Opcode::ICmp, Type::I32, [index, limit]).with(IntCond::Ult as u64));
    let src = [source(s, kept), ZERO];
    read_flags(s, value, CSEL.sized(inst.ty).when(cc), src);
    Choice::new(CSDB, []).emit(s, ZERO);
}

/// The selection that makes `value` from its second operand, and that operand unless it is zero.
#[inline]
fn altered(s: &S<'_>, ty: Type, value: Value) -> Option<(Word, Option<Value>)> {
    let inst = s.inst(value);
    let [a, b, _] = inst.args;
    let (word, x) = match inst.op {
        Opcode::Const if inst.imm == 1 => return Some((CSINC, None)),
        Opcode::Const if inst.imm == ty.mask() => return Some((CSINV, None)),
        Opcode::Add if s.body.constant(b) == Some(1) => (CSINC, a),
        Opcode::Xor if s.body.constant(b) == Some(ty.mask()) => (CSINV, a),
        Opcode::Sub if s.body.constant(a) == Some(0) => (CSNEG, b),
        _ => return None,
    };
    s.sole(value, inst.op).map(|_| (word, Some(x)))
}
