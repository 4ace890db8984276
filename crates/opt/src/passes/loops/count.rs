//! Tests of linear values, and the code that works out how long they go on passing.

use inlay_ir::{IntCond, Opcode, Overflow, Type, Value};

use super::motion::{Classifier, Linear};
use crate::builder::Builder;
use crate::copy::Copier;

#[derive(Clone, Copy)]
enum Limit {
    Value(Value),
    Constant(u64),
}

/// A check, or a branch out of a loop, that passes while `value cond limit` holds.
#[derive(Clone, Copy)]
pub struct Test {
    pub at: Value,
    /// Whether every trip makes it.
    pub on_spine: bool,
    pub value: Value,
    pub linear: Linear,
    pub cond: IntCond,
    limit: Limit,
    /// The stride of the value that `linear` extends.
    narrow_stride: i64,
}

impl Test {
    /// The test that the instruction `at` makes, which passes if its condition is `passes_if`.
    pub fn of(c: &Classifier<'_>, at: Value, passes_if: bool, on_spine: bool) -> Option<Self> {
        use IntCond::*;
        let (body, condition) = (c.body, c.body.insts[at].args[0]);
        let inst = &body.insts[condition];
        let [a, b, _] = inst.args;
        let (value, cond, limit) = match inst.op {
            Opcode::ICmp if c.is_invariant(b) => (a, inst.int_cond(), Limit::Value(b)),
            Opcode::ICmp if c.is_invariant(a) => (b, inst.int_cond().swapped(), Limit::Value(a)),
            Opcode::Overflows => {
                let (ty, bits) = (body.ty(a), body.constant(b)?);
                let (is_negative, least) = (ty.signed(bits) < 0, ty.sign_bit());
                let (cond, limit) = match inst.overflow() {
                    Overflow::SAdd if is_negative => (Slt, least.wrapping_sub(bits)),
                    Overflow::SAdd => (Sgt, (least - 1).wrapping_sub(bits)),
                    Overflow::SSub if is_negative => (Sgt, (least - 1).wrapping_add(bits)),
                    Overflow::SSub => (Slt, least.wrapping_add(bits)),
                    Overflow::UAdd => (Ugt, !bits),
                    Overflow::USub => (Ult, bits),
                    Overflow::SMul | Overflow::UMul => return None,
                };
                (a, cond, Limit::Constant(limit))
            }
            _ => (condition, Ne, Limit::Constant(0)),
        };
        let (cond, linear) = (if passes_if { cond } else { cond.inverse() }, c.linear(value)?);
        let can_count = linear.stride != 0 && cond != Eq && body.ty(value).is_int();
        let narrow_stride = c.linear(linear.extension)?.stride;
        can_count.then_some(Self { at, on_spine, value, linear, cond, limit, narrow_stride })
    }

    /// The values that must have copies before any of the following is asked. One may be absent.
    pub fn inputs(&self) -> [Value; 2] {
        match self.limit {
            Limit::Value(limit) => [self.value, limit],
            Limit::Constant(_) => [self.value, Value::NONE],
        }
    }

    /// A condition that holds if the test fails on the coming trip.
    pub fn fails(&self, c: &mut Copier<'_>) -> Value {
        let (value, limit) = self.operands(c);
        c.b.icmp(self.cond.inverse(), value, limit)
    }

    /// If the test passes on the coming trip, how many more it is sure to pass on.
    pub fn further_passes(&self, c: &mut Copier<'_>) -> Value {
        let (value, limit) = self.operands(c);
        let passes = steps(c.b, value, self.linear.stride, self.cond, limit);
        let Some(extension) = c.source.insts.lookup(self.linear.extension) else { return passes };
        // Only until the narrow value wraps does the wide one follow it.
        let (narrow, stride) = (c.operand(extension.args[0]), self.narrow_stride);
        let cond = match (extension.op, stride > 0) {
            (Opcode::Sext, true) => IntCond::Sge,
            (Opcode::Sext, false) => IntCond::Sle,
            (_, true) => IntCond::Uge,
            (_, false) => IntCond::Ule,
        };
        let unwrapped = steps(c.b, narrow, stride, cond, narrow);
        least(c.b, passes, unwrapped)
    }

    /// A condition that holds if the test passes again after `further_passes`, having stepped over its
    /// limit or wrapped.
    pub fn passes_after(&self, c: &mut Copier<'_>, further: Value) -> Value {
        use IntCond::*;
        if matches!((self.linear.stride, self.cond), (1, Slt | Ult | Ne) | (-1, Sgt | Ugt | Ne)) {
            return c.b.i32(0);
        }
        let (value, limit) = self.operands(c);
        let trips = c.b.binary_imm(Opcode::Add, further, 1);
        let last = advance(c.b, value, self.linear.stride, trips);
        c.b.icmp(self.cond, last, limit)
    }

    fn operands(&self, c: &mut Copier<'_>) -> (Value, Value) {
        let limit = match self.limit {
            Limit::Value(limit) => c.operand(limit),
            Limit::Constant(bits) => c.b.constant(c.source.ty(self.value), bits),
        };
        (c.operand(self.value), limit)
    }
}

/// How often `stride` can be added to `value`, for which `cond` holds, before that fails or it wraps.
fn steps(b: &mut Builder, value: Value, stride: i64, cond: IntCond, limit: Value) -> Value {
    use IntCond::*;
    let (ty, is_rising) = (b.type_or_any(value), stride > 0);
    let lowest = if cond.is_signed() { ty.sign_bit() } else { 0 };
    let end = match (cond, is_rising) {
        (Slt | Ult | Ne, true) => b.binary_imm(Opcode::Add, limit, -1),
        (Sgt | Ugt | Ne, false) => b.binary_imm(Opcode::Add, limit, 1),
        (Sle | Ule, true) | (Sge | Uge, false) => limit,
        (_, true) => b.constant(ty, lowest.wrapping_sub(1)),
        (_, false) => b.constant(ty, lowest),
    };
    let room = if is_rising { b.sub(end, value) } else { b.sub(value, end) };
    b.binary_imm(Opcode::UDiv, room, stride.unsigned_abs() as i64)
}

/// `value` after `trips` more of `stride`.
pub fn advance(b: &mut Builder, value: Value, stride: i64, trips: Value) -> Value {
    let trips = match (b.type_or_any(trips), b.type_or_any(value)) {
        (Type::I32, Type::I64) => b.zext(trips),
        (Type::I64, Type::I32) => b.wrap(trips),
        _ => trips,
    };
    let distance = b.binary_imm(Opcode::Mul, trips, stride.unsigned_abs() as i64);
    if stride > 0 { b.add(value, distance) } else { b.sub(value, distance) }
}

/// Two counts as values of one type.
pub fn alike(b: &mut Builder, counts: [Value; 2]) -> [Value; 2] {
    let is_wide = counts.iter().any(|&count| b.type_or_any(count).is_wide());
    counts
        .map(|count| if is_wide && !b.type_or_any(count).is_wide() { b.zext(count) } else { count })
}

/// The lesser of two counts, of which the first may be absent.
pub fn least(b: &mut Builder, first: Value, second: Value) -> Value {
    if first == Value::NONE {
        return second;
    }
    let [first, second] = alike(b, [first, second]);
    let is_less = b.icmp(IntCond::Ult, first, second);
    b.select(is_less, first, second)
}
