//! Folding: the rules that turn an instruction into a simpler one.
//!
//! A rule sees operands that are already folded, and never makes the code slower. It may build its
//! result from other instructions, but only from simpler ones, so the depth of calls is fixed.

use inlay_ir::{Inst, IntCond, Opcode, Shape, Type, Value, eval};

use crate::builder::{Builder, Step};
use crate::idioms::{byte_swap, rotation};

/// What a rule made of an instruction.
enum Rewrite {
    Keep,
    Value(Value),
    Constant(u64),
    /// Another instruction, which is folded in turn.
    Inst(Inst),
}

impl Builder {
    /// The value of a well-typed instruction that computes from its operands alone.
    pub(crate) fn fold(&mut self, mut inst: Inst) -> Step<Value> {
        loop {
            match self.rewrite(&mut inst)? {
                Rewrite::Keep => return self.number(inst),
                Rewrite::Value(value) => return Ok(value),
                Rewrite::Constant(bits) => return self.int(inst.ty, bits),
                Rewrite::Inst(simpler) => inst = simpler,
            }
        }
    }

    /// `op` on two integers of one type.
    pub(crate) fn with_value(&mut self, op: Opcode, a: Value, b: Value) -> Step<Value> {
        self.fold(Inst::new(op, self.facts[a].ty, [a, b]))
    }

    /// `op` on an integer and a constant of its type.
    pub(crate) fn with_constant(&mut self, op: Opcode, a: Value, bits: u64) -> Step<Value> {
        let constant = self.int(self.facts[a].ty, bits)?;
        self.with_value(op, a, constant)
    }

    /// Strips a test against zero from a condition, and says whether that inverts it.
    #[inline]
    pub(crate) fn plain_condition(&self, condition: Value) -> (Value, bool) {
        let inst = &self.func.insts[condition];
        let against_zero = inst.op == Opcode::ICmp
            && inst.int_cond().is_equality()
            && self.constant_of(inst.args[1]) == Some(0)
            && self.facts[inst.args[0]].ty.is_int();
        if against_zero {
            (inst.args[0], inst.int_cond() == IntCond::Eq)
        } else {
            (condition, false)
        }
    }

    /// How many low bits of the result can be ones.
    #[inline]
    pub(crate) fn width_of(&self, inst: &Inst) -> u8 {
        use Opcode::*;
        let full = inst.ty.bits() as u8;
        let width = |place: usize| self.facts[inst.args[place]].width;
        let count = || self.constant_of(inst.args[1]).map(|count| count as u8 % full);
        let bound = match inst.op {
            ICmp | FCmp | Overflows => 1,
            Clz | Ctz | Popcnt => 7,
            Zext | Wrap | UDiv => width(0),
            And | URem => width(0).min(width(1)),
            Or | Xor => width(0).max(width(1)),
            Add => width(0).max(width(1)) + 1,
            Mul => width(0) + width(1),
            Select => width(1).max(width(2)),
            Shl => count().map_or(full, |count| width(0) + count),
            UShr => width(0).saturating_sub(count().unwrap_or(0)),
            _ => full,
        };
        bound.min(full)
    }

    /// The largest unsigned number that `value` can be.
    #[inline]
    pub(crate) fn upper_bound(&self, value: Value) -> u64 {
        u64::MAX.checked_shr(64 - u32::from(self.facts[value].width)).unwrap_or(0)
    }

    #[inline(always)]
    fn rewrite(&mut self, inst: &mut Inst) -> Step<Rewrite> {
        let [a, b, _] = inst.args;
        let (left, mut right) = (self.constant_of(a), self.constant_of(b));
        if let Some(x) = left {
            if let Some(y) = right.or((b == Value::NONE).then_some(0))
                && let Some(Ok(bits)) = eval::evaluate(inst, self.facts[a].ty, x, y)
            {
                return Ok(Rewrite::Constant(bits));
            }
            // Constants go on the right.
            if inst.op.commutes() || inst.op == Opcode::ICmp {
                inst.args.swap(0, 1);
                right = left;
                if inst.op == Opcode::ICmp {
                    inst.imm = inst.int_cond().swapped() as u64;
                }
            }
        } else if right.is_none() && inst.op.commutes() && a > b {
            inst.args.swap(0, 1);
        }
        match (inst.op.shape(), right) {
            (Shape::IntBinary, Some(c)) => self.by_constant(inst, c),
            (Shape::IntBinary, None) => Ok(self.by_value(inst)),
            (Shape::Shift, Some(count)) => self.by_count(inst, count),
            (Shape::Shift, None) => Ok(self.by_variable_count(inst)),
            (Shape::IntCompare, _) => Ok(self.compare(inst, right)),
            (Shape::Select, _) => self.choose(inst, left),
            (Shape::IntUnary | Shape::FloatUnary | Shape::Convert, _) => Ok(self.of_one(inst)),
            (Shape::FloatBinary, Some(c)) if inst.op == Opcode::FDiv => self.by_reciprocal(inst, c),
            _ => Ok(Rewrite::Keep),
        }
    }

    fn replace(&mut self, op: Opcode, a: Value, bits: u64) -> Step<Rewrite> {
        let ty = self.facts[a].ty;
        Ok(Rewrite::Inst(Inst::new(op, ty, [a, self.int(ty, bits)?])))
    }

    #[inline]
    fn by_constant(&mut self, inst: &Inst, c: u64) -> Step<Rewrite> {
        use Opcode::*;
        let (op, ty, x) = (inst.op, inst.ty, inst.args[0]);
        let inner = self.func.insts[x];
        Ok(match op {
            Add | Sub | Or | Xor if c == 0 => Rewrite::Value(x),
            Sub => self.replace(Add, x, c.wrapping_neg())?,
            Mul | SMulHi | UMulHi if c == 0 => Rewrite::Constant(0),
            Mul if c.is_power_of_two() => self.replace(Shl, x, c.ilog2().into())?,
            And if c & self.upper_bound(x) == 0 => Rewrite::Constant(0),
            And if !c & self.upper_bound(x) == 0 => Rewrite::Value(x),
            Or if c == ty.mask() => Rewrite::Constant(c),
            Xor if c == 1 && matches!(inner.op, ICmp | FCmp) => Rewrite::Inst(inverse(&inner)),
            SDiv | SDivChecked | UDiv | SRem | URem => {
                self.divide_by_constant(op, x, c)?.map_or(Rewrite::Keep, Rewrite::Value)
            }
            Add | Mul | And | Or | Xor if inner.op == op && self.is_fresh(x) => {
                let Some(first) = self.constant_of(inner.args[1]) else { return Ok(Rewrite::Keep) };
                match eval::evaluate(inst, ty, first, c) {
                    Some(Ok(both)) => self.replace(op, inner.args[0], both)?,
                    _ => Rewrite::Keep,
                }
            }
            _ => Rewrite::Keep,
        })
    }

    /// Whether `value` was only just computed. Looking through an older one would keep its operand
    /// alive beside it.
    fn is_fresh(&self, value: Value) -> bool {
        let later = &self.func.insts.get(inlay_base::Id::index(value) + 1..).unwrap_or_default();
        later.len() <= 2 && later.iter().all(|inst| inst.op == Opcode::Const)
    }

    #[inline]
    fn by_value(&self, inst: &Inst) -> Rewrite {
        use Opcode::*;
        let [a, b, _] = inst.args;
        match inst.op {
            Sub | Xor if a == b => Rewrite::Constant(0),
            And | Or if a == b => Rewrite::Value(a),
            Or => rotation(&self.func, inst)
                .or_else(|| byte_swap(&self.func, inst))
                .map_or(Rewrite::Keep, Rewrite::Inst),
            Add => match (self.negated(a), self.negated(b)) {
                (_, Some(b)) => Rewrite::Inst(Inst::new(Sub, inst.ty, [a, b])),
                (Some(a), _) => Rewrite::Inst(Inst::new(Sub, inst.ty, [b, a])),
                _ => Rewrite::Keep,
            },
            _ => Rewrite::Keep,
        }
    }

    /// The `x` of `0 - x`.
    #[inline]
    fn negated(&self, value: Value) -> Option<Value> {
        let inst = &self.func.insts[value];
        (inst.op == Opcode::Sub && self.constant_of(inst.args[0]) == Some(0))
            .then_some(inst.args[1])
    }

    fn by_count(&mut self, inst: &Inst, written: u64) -> Step<Rewrite> {
        use Opcode::*;
        let (op, x, bits) = (inst.op, inst.args[0], u64::from(inst.ty.bits()));
        let count = written % bits;
        let inner = self.func.insts[x];
        let undoes_shl = inner.op == Shl && self.constant_of(inner.args[1]) == Some(count);
        Ok(match op {
            _ if count == 0 => Rewrite::Value(x),
            Rotl => self.replace(Rotr, x, bits - count)?,
            _ if count != written => self.replace(op, x, count)?,
            UShr if self.upper_bound(x) >> count == 0 => Rewrite::Constant(0),
            SShr if undoes_shl && count == bits - 8 => {
                Rewrite::Inst(Inst::new(Sext8, inst.ty, [inner.args[0]]))
            }
            SShr if undoes_shl && count == bits - 16 => {
                Rewrite::Inst(Inst::new(Sext16, inst.ty, [inner.args[0]]))
            }
            _ => Rewrite::Keep,
        })
    }

    /// A shift reads only the low bits of its count, so whatever keeps those is needless.
    fn by_variable_count(&self, inst: &Inst) -> Rewrite {
        let count = &self.func.insts[inst.args[1]];
        let low = u64::from(inst.ty.bits() - 1);
        let keeps_low_bits = match count.op {
            Opcode::Zext | Opcode::Sext | Opcode::Wrap => true,
            Opcode::And => self.constant_of(count.args[1]).is_some_and(|mask| mask & low == low),
            _ => false,
        };
        match keeps_low_bits {
            true => Rewrite::Inst(Inst::new(inst.op, inst.ty, [inst.args[0], count.args[0]])),
            false => Rewrite::Keep,
        }
    }

    #[inline]
    fn compare(&self, inst: &Inst, right: Option<u64>) -> Rewrite {
        use IntCond::*;
        let ([a, b, _], cond) = (inst.args, inst.int_cond());
        let ty = self.facts[a].ty;
        let holds = |x, y| eval::compare_ints(cond, ty, x, y);
        if a == b {
            return Rewrite::Constant(holds(0, 0).into());
        }
        let Some(c) = right else { return Rewrite::Keep };
        let (inner, max) = (&self.func.insts[a], self.upper_bound(a));
        match cond {
            Eq | Ne if c > max => Rewrite::Constant((cond == Ne).into()),
            Eq | Ne if matches!(inner.op, Opcode::ICmp | Opcode::FCmp) && holds(0, c) => {
                Rewrite::Inst(inverse(inner))
            }
            Eq | Ne if max == 1 && ty == Type::I32 && holds(1, c) => Rewrite::Value(a),
            Eq | Ne => Rewrite::Keep,
            // An ordering is monotonic, so it is decided if both ends of the range agree.
            _ if (!cond.is_signed() || max < ty.sign_bit()) && holds(0, c) == holds(max, c) => {
                Rewrite::Constant(holds(0, c).into())
            }
            _ => Rewrite::Keep,
        }
    }

    fn choose(&mut self, inst: &mut Inst, decided: Option<u64>) -> Step<Rewrite> {
        let [condition, then, otherwise] = inst.args;
        if let Some(bits) = decided {
            return Ok(Rewrite::Value(if bits != 0 { then } else { otherwise }));
        }
        if then == otherwise {
            return Ok(Rewrite::Value(then));
        }
        inst.args = match self.plain_condition(condition) {
            (plain, false) => [plain, then, otherwise],
            (plain, true) => [plain, otherwise, then],
        };
        let [condition, then, otherwise] = inst.args;
        let cond = match (inst.ty, self.constant_of(then), self.constant_of(otherwise)) {
            (Type::I32, Some(1), Some(0)) => IntCond::Ne,
            (Type::I32, Some(0), Some(1)) => IntCond::Eq,
            _ => return Ok(Rewrite::Keep),
        };
        let zero = self.int(self.facts[condition].ty, 0)?;
        Ok(Rewrite::Inst(Inst::new(Opcode::ICmp, Type::I32, [condition, zero]).with(cond as u64)))
    }

    fn of_one(&self, inst: &Inst) -> Rewrite {
        use Opcode::*;
        let x = inst.args[0];
        let (inner, width) = (&self.func.insts[x], self.facts[x].width);
        match (inst.op, inner.op) {
            (Wrap, Zext | Sext) | (Bitcast, Bitcast) | (FNeg, FNeg) | (Bswap, Bswap) => {
                Rewrite::Value(inner.args[0])
            }
            (Sext8, Sext8) | (Sext16, Sext8 | Sext16) | (FAbs, FAbs) => Rewrite::Value(x),
            (Sext8, _) if width < 8 => Rewrite::Value(x),
            (Sext16, _) if width < 16 => Rewrite::Value(x),
            (Sext, _) if width < 32 => Rewrite::Inst(Inst { op: Zext, ..*inst }),
            (UToF, _) if u32::from(width) < inner.ty.bits() => {
                Rewrite::Inst(Inst { op: SToF, ..*inst })
            }
            _ => Rewrite::Keep,
        }
    }

    /// Dividing by a power of two is multiplying by its reciprocal, if both are normal numbers.
    fn by_reciprocal(&mut self, inst: &Inst, divisor: u64) -> Step<Rewrite> {
        let ty = inst.ty;
        let (fraction_bits, bias) = if ty == Type::F32 { (23, 127) } else { (52, 1023) };
        let exponent = (divisor & !ty.sign_bit()) >> fraction_bits;
        if divisor.trailing_zeros() < fraction_bits || !(1..2 * bias).contains(&exponent) {
            return Ok(Rewrite::Keep);
        }
        let reciprocal = divisor & ty.sign_bit() | (2 * bias - exponent) << fraction_bits;
        self.replace(Opcode::FMul, inst.args[0], reciprocal)
    }
}

/// The opposite of an `icmp` or `fcmp`.
pub(crate) fn inverse(compare: &Inst) -> Inst {
    match compare.op {
        Opcode::ICmp => compare.with(compare.int_cond().inverse() as u64),
        _ => compare.with(compare.float_cond().inverse() as u64),
    }
}
