//! Float arithmetic and conversions.

use inlay_codegen::machine::{FLOAT_SCRATCH, Rules, VReg};
use inlay_ir::{Access, FloatCond, Inst, Opcode, Type, Value, eval};

use super::Select;
use super::memory::Operand;
use crate::Features;
use crate::op::{Alu, Cc, Cond, Op, Rm, Shift, Size, Sse};

impl Select<'_, '_> {
    /// With AVX the result can be anywhere.
    fn result_rule(&self) -> Rules {
        if self.features.contains(Features::AVX) { Rules::REUSE } else { Rules::TIED }
    }

    fn sse_on_values(&mut self, dst: VReg, op: Sse, ty: Type, a: Value, b: Value) {
        let Operand { rm, rules, src } = self.two_operands(a, b, matches!(op, Sse::Add | Sse::Mul));
        self.s.emit(Op::Sse(op, Size::of(ty), rm), rules | self.result_rule(), dst, src);
    }

    /// The logical operations would read 16 bytes of memory, so these operands stay in registers.
    fn sse_into(&mut self, dst: VReg, op: Sse, ty: Type, a: VReg, b: VReg) {
        self.s.emit(Op::Sse(op, Size::of(ty), Rm::Second), self.result_rule(), dst, [a, b]);
    }

    fn sse(&mut self, op: Sse, ty: Type, a: VReg, b: VReg) -> VReg {
        let dst = self.s.temp(ty);
        self.sse_into(dst, op, ty, a, b);
        dst
    }

    fn masked(&mut self, ty: Type, a: VReg, mask: u64) -> VReg {
        let mask = self.s.constant(ty, mask);
        self.sse(Sse::And, ty, a, mask)
    }

    fn number(&mut self, ty: Type, value: f64) -> VReg {
        self.s.constant(ty, eval::float_bits(ty, value))
    }

    pub(super) fn float_binary(&mut self, dst: VReg, inst: &Inst) {
        let ([a, b, _], ty) = (inst.args, inst.ty);
        let op = match inst.op {
            Opcode::FAdd => Sse::Add,
            Opcode::FSub => Sse::Sub,
            Opcode::FMul => Sse::Mul,
            Opcode::FDiv => Sse::Div,
            Opcode::FCopysign => {
                let (a, b) = (self.s.reg(a), self.s.reg(b));
                return self.copy_sign(dst, ty, a, b);
            }
            _ => {
                let op = if inst.op == Opcode::FMin { Sse::Min } else { Sse::Max };
                let src = [self.s.reg(a), self.s.reg(b)];
                return self.s.emit(
                    Op::MinMax(op, Size::of(ty)),
                    Rules::TIED | Rules::EITHER,
                    dst,
                    src,
                );
            }
        };
        self.sse_on_values(dst, op, ty, a, b);
    }

    fn copy_sign(&mut self, dst: VReg, ty: Type, magnitude: VReg, sign: VReg) {
        let magnitude = self.masked(ty, magnitude, !ty.sign_bit());
        let sign = self.masked(ty, sign, ty.sign_bit());
        self.sse_into(dst, Sse::Or, ty, magnitude, sign);
    }

    /// Selects `a < b ? a : b` and its mirror images, which is exactly what `minsd` and `maxsd` do.
    pub(super) fn choose_extreme(&mut self, dst: VReg, inst: &Inst) -> bool {
        let [condition, then, otherwise] = inst.args;
        let compare = self.s.inst(condition);
        let [a, b, _] = compare.args;
        let (smaller, larger) = match (compare.op, compare.float_cond()) {
            (Opcode::FCmp, FloatCond::Lt) => (a, b),
            (Opcode::FCmp, FloatCond::Gt) => (b, a),
            _ => return false,
        };
        let op = match (then, otherwise) {
            arms if arms == (smaller, larger) => Sse::Min,
            arms if arms == (larger, smaller) => Sse::Max,
            _ => return false,
        };
        self.sse_on_values(dst, op, inst.ty, then, otherwise);
        true
    }

    fn sse_unary(&mut self, dst: VReg, op: Sse, a: Value) {
        let Operand { rm, rules, src } = self.only_operand(a);
        self.s.emit(
            Op::SseUnary(op, Size::of(self.s.inst(a).ty), rm),
            rules | Rules::REUSE,
            dst,
            src,
        );
    }

    pub(super) fn float_unary(&mut self, dst: VReg, inst: &Inst) {
        let ty = inst.ty;
        if inst.op == Opcode::FSqrt {
            return self.sse_unary(dst, Sse::Sqrt, inst.args[0]);
        }
        let a = self.s.reg(inst.args[0]);
        let mode = match inst.op {
            Opcode::FNeg | Opcode::FAbs => {
                let (op, mask) = if inst.op == Opcode::FNeg {
                    (Sse::Xor, ty.sign_bit())
                } else {
                    (Sse::And, !ty.sign_bit())
                };
                let mask = self.s.constant(ty, mask);
                return self.sse_into(dst, op, ty, a, mask);
            }
            _ if !self.features.contains(Features::SSE41) => {
                return self.round_by_adding(dst, inst.op, ty, a);
            }
            Opcode::FNearest => 0,
            Opcode::FFloor => 1,
            Opcode::FCeil => 2,
            _ => 3,
        };
        self.s.emit(Op::Round(Size::of(ty), mode), Rules::REUSE, dst, [a]);
    }

    /// `then` if `a > b`, else `otherwise`.
    fn choose_if_above(
        &mut self,
        dst: VReg,
        ty: Type,
        [a, b]: [VReg; 2],
        then: VReg,
        otherwise: VReg,
    ) {
        self.s.emit(Op::FloatCmp(Size::of(ty), Rm::Second), Rules::NONE, VReg::NONE, [a, b]);
        self.choose_by(dst, ty, Cond::Code(Cc::A), then, otherwise);
    }

    /// Adding the least number with no fraction bits rounds to nearest. The other modes then step by
    /// one if that went the wrong way.
    fn round_by_adding(&mut self, dst: VReg, op: Opcode, ty: Type, a: VReg) {
        let whole = self.number(ty, (1u64 << if ty.is_wide() { 52 } else { 23 }) as f64);
        let size = self.masked(ty, a, !ty.sign_bit());
        let shifted = self.sse(Sse::Add, ty, size, whole);
        let mut rounded = self.sse(Sse::Sub, ty, shifted, whole);
        if op != Opcode::FNearest {
            let (mut nearest, mut exact) = (rounded, size);
            if op != Opcode::FTrunc {
                (nearest, exact) = (self.s.temp(ty), a);
                self.copy_sign(nearest, ty, rounded, a);
            }
            let (step, overshot) = if op == Opcode::FCeil {
                (1.0, [exact, nearest])
            } else {
                (-1.0, [nearest, exact])
            };
            let step = self.number(ty, step);
            let stepped = self.sse(Sse::Add, ty, nearest, step);
            rounded = self.s.temp(ty);
            self.choose_if_above(rounded, ty, overshot, stepped, nearest);
        }
        let signed = self.s.temp(ty);
        self.copy_sign(signed, ty, rounded, a);
        // A large number is whole already. The sum only makes a NaN quiet.
        let zero = self.s.constant(ty, 0);
        let large = self.sse(Sse::Add, ty, a, zero);
        self.choose_if_above(dst, ty, [whole, size], signed, large);
    }

    pub(super) fn convert(&mut self, dst: VReg, inst: &Inst) {
        let (a, to) = (inst.args[0], inst.ty);
        let from = self.s.inst(a).ty;
        match inst.op {
            Opcode::Sext => return self.extend(dst, to, Access::S32, a),
            Opcode::Promote | Opcode::Demote => return self.sse_unary(dst, Sse::Convert, a),
            Opcode::SToF => {
                let Operand { rm, rules, src } = self.only_operand(a);
                return self.s.emit(
                    Op::ToFloat { int: Size::of(from), float: Size::of(to), rm },
                    rules,
                    dst,
                    src,
                );
            }
            _ => {}
        }
        let a = self.s.reg(a);
        match inst.op {
            Opcode::UToF if from == Type::I32 => self.wide_to_float(dst, to, a),
            Opcode::UToF => self.unsigned_to_float(dst, to, a),
            Opcode::FToS => {
                let op = Op::ToInt { int: Size::of(to), float: Size::of(from), saturates: true };
                self.s.emit(op, Rules::NONE, dst, [a, FLOAT_SCRATCH]);
            }
            Opcode::FToU => self.float_to_unsigned(dst, from, to, a),
            _ => self.s.emit(Op::Transfer(Size::of(to)), Rules::NONE, dst, [a]),
        }
    }

    fn wide_to_float(&mut self, dst: VReg, ty: Type, a: VReg) {
        self.s.emit(
            Op::ToFloat { int: Size::B64, float: Size::of(ty), rm: Rm::First },
            Rules::NONE,
            dst,
            [a],
        );
    }

    /// A number with its top bit set is halved and doubled again. Keeping its lowest bit makes the
    /// half round as the whole would.
    fn unsigned_to_float(&mut self, dst: VReg, ty: Type, a: VReg) {
        let half = self.shift_by(Shift::Shr, Type::I64, a, 1);
        let lowest = self.modify(Op::AluImm(Alu::And, Size::B64, 1), Type::I64, a);
        let half = self.combine(Alu::Or, Type::I64, half, lowest);
        let (small, float, mask) = (self.s.temp(Type::I64), self.s.temp(ty), self.s.temp(ty));
        self.s.emit(Op::CmpImm(Size::B64, Rm::First, 0), Rules::SLOT0, VReg::NONE, [a]);
        self.choose_by(small, Type::I64, Cond::Code(Cc::S), half, a);
        self.wide_to_float(float, ty, small);
        // A choice between floats would be a branch, and the top bit is often hard to predict.
        let was_halved = self.shift_by(Shift::Sar, Type::I64, a, 63);
        self.s.emit(Op::Transfer(Size::of(ty)), Rules::NONE, mask, [was_halved]);
        let other_half = self.sse(Sse::And, ty, float, mask);
        self.sse_into(dst, Sse::Add, ty, float, other_half);
    }

    fn truncate(&mut self, ty: Type, a: VReg) -> VReg {
        self.s.compute(
            Op::ToInt { int: Size::B64, float: Size::of(ty), saturates: false },
            Rules::NONE,
            Type::I64,
            [a],
        )
    }

    fn float_to_unsigned(&mut self, dst: VReg, from: Type, to: Type, a: VReg) {
        const I64: Type = Type::I64;
        // This also turns a NaN into zero.
        let zero = self.s.constant(from, 0);
        let positive = self.sse(Sse::Max, from, a, zero);
        let low = self.truncate(from, positive);
        if to == Type::I32 {
            let max = self.s.constant(I64, to.mask());
            self.s.emit(Op::Cmp(Size::B64, Rm::Second), Rules::NONE, VReg::NONE, [low, max]);
            let clamped = self.s.temp(I64);
            self.choose_by(clamped, I64, Cond::Code(Cc::A), max, low);
            return self.s.emit(
                Op::Load(I64, Access::U32, Rm::First),
                Rules::REUSE,
                dst,
                [clamped],
            );
        }
        // From 2^63 on, `low` is just the top bit, and `high` has the rest or overflows in turn.
        let top = self.number(from, I64.sign_bit() as f64);
        let reduced = self.sse(Sse::Sub, from, positive, top);
        let high = self.truncate(from, reduced);
        let [is_large, is_too_large] =
            [low, high].map(|part| self.shift_by(Shift::Sar, I64, part, 63));
        let rest = self.combine(Alu::Or, I64, high, is_too_large);
        let rest = self.combine(Alu::And, I64, rest, is_large);
        self.s.emit(Op::Alu(Alu::Or, Size::B64, Rm::Second), Rules::TIED, dst, [low, rest]);
    }
}
