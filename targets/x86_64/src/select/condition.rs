//! Comparisons, and the instructions that read their flags.

use inlay_codegen::machine::{INT_SCRATCH, Rules, VReg};
use inlay_codegen::select::Condition;
use inlay_ir::{Access, FloatCond, Inst, IntCond, Opcode, Overflow, Type, Value};

use super::Select;
use super::int::alu_of;
use super::memory::Operand;
use crate::op::{Alu, Cc, Cond, Op, Size};

impl Select<'_, '_> {
    /// Sets the flags, and gives the test that holds if `value` is not zero.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(super) fn compare(&mut self, value: Value) -> Cond {
        match self.s.condition(value) {
            Condition::NonZero(tested, holds) => {
                self.compare_with_zero(tested, value);
                Cond::Code(if holds { Cc::NE } else { Cc::E })
            }
            Condition::Predicate(inst) => match inst.op {
                Opcode::ICmp => Cond::Code(Cc::of(self.compare_ints(
                    inst.int_cond(),
                    inst.args[0],
                    inst.args[1],
                ))),
                Opcode::FCmp => self.compare_floats(&inst),
                _ => Cond::Code(self.overflow(value, &inst)),
            },
        }
    }

    #[inline]
    fn set_flags(&mut self, op: Op, operand: &Operand) {
        self.s.emit(op, operand.rules - Rules::EITHER, VReg::NONE, operand.src);
    }

    #[inline]
    fn compare_with_zero(&mut self, value: Value, condition: Value) {
        let inst = self.s.inst(value);
        if self.s.sole(value, Opcode::And).is_some() {
            return self.test_bits(inst);
        }
        if alu_of(inst.op).is_some()
            && let Some(dst) = self.s.take_over(value, condition)
        {
            return self.arithmetic(dst, inst.op, inst);
        }
        self.compare_with_imm(IntCond::Ne, value, 0);
    }

    fn test_bits(&mut self, and: &Inst) {
        let ([a, b, _], size) = (and.args, Size::of(and.ty));
        let Some(mask) = self.imm(b) else {
            let operand = self.two_operands(a, b, true);
            return self.set_flags(Op::Test(size, operand.rm), &operand);
        };
        let (size, operand) = match self.narrowest(a, |max| (0..=max).contains(&mask)) {
            (size, operand @ Operand { rm: crate::op::Rm::Memory(_), .. }) => (size, operand),
            (_, operand) if (0..=0xff).contains(&mask) => (Size::B8, operand),
            (_, operand) if mask >= 0 => (Size::B32, operand),
            whole => whole,
        };
        self.set_flags(Op::TestImm(size, operand.rm, mask), &operand);
    }

    /// `value` as an operand. One that is only zero-extended is read at its own size, if `fits` accepts
    /// the largest immediate that suits that size.
    #[inline]
    fn narrowest(&mut self, value: Value, fits: impl Fn(i32) -> bool) -> (Size, Operand) {
        let ty = self.s.inst(value).ty;
        let size = self.s.movable_load(value).and_then(|load| match load.mem().access {
            Access::Full => Some(Size::of(ty)),
            Access::U8 if fits(0xff) => Some(Size::B8),
            // A longer immediate would stall some decoders.
            Access::U16 if fits(0x7f) => Some(Size::B16),
            _ => None,
        });
        match (size, self.holder_of_byte(value)) {
            (Some(size), _) => (size, self.fused(value, VReg::NONE)),
            (_, Some(holder)) if holder != value && fits(0xff) => (Size::B8, self.unfused(holder)),
            _ => (Size::of(ty), self.unfused(self.unwrapped(value))),
        }
    }

    /// If `value` is a zero-extended byte, the cheapest value that has the same low byte.
    #[inline]
    fn holder_of_byte(&self, value: Value) -> Option<Value> {
        let inst = self.s.inst(value);
        match inst.op {
            Opcode::Load if inst.mem().access == Access::U8 => Some(value),
            Opcode::And if self.s.body.constant(inst.args[1]) == Some(0xff) => {
                Some(self.s.sole(value, Opcode::And).map_or(value, |and| and.args[0]))
            }
            _ => None,
        }
    }

    #[inline]
    fn compare_with_imm(&mut self, cond: IntCond, value: Value, imm: i32) {
        let (size, operand) =
            self.narrowest(value, |max| !cond.is_signed() && (0..=max).contains(&imm));
        self.set_flags(Op::CmpImm(size, operand.rm, imm), &operand);
    }

    /// Compares, and gives the condition to test, which differs if the operands were exchanged.
    #[inline]
    fn compare_ints(&mut self, cond: IntCond, a: Value, b: Value) -> IntCond {
        if let Some(imm) = self.imm(b) {
            self.compare_with_imm(cond, a, imm);
            return cond;
        }
        let bytes =
            self.holder_of_byte(a).zip(self.holder_of_byte(b)).filter(|_| !cond.is_signed());
        if let Some(holders) = bytes {
            return self.compare_bytes(cond, (a, b), holders);
        }
        let (cond, a, b) = if self.is_fusible(a) { (cond.swapped(), b, a) } else { (cond, a, b) };
        let operand = self.two_operands(a, b, false);
        self.compare_operands(Size::of(self.s.inst(a).ty), operand);
        cond
    }

    /// The same for two zero-extended bytes, which are the low ones of `x` and `y`.
    fn compare_bytes(
        &mut self,
        cond: IntCond,
        (a, b): (Value, Value),
        (x, y): (Value, Value),
    ) -> IntCond {
        let [is_a_loaded, is_b_loaded] = [a, b].map(|it| self.s.movable_load(it).is_some());
        let (cond, x, y) = if is_a_loaded { (cond.swapped(), y, x) } else { (cond, x, y) };
        let first = self.s.reg(x);
        let operand = match is_a_loaded || is_b_loaded {
            true => self.fused(y, first),
            false => Operand::second(first, self.s.reg(y), Rules::SLOT1),
        };
        self.compare_operands(Size::B8, operand);
        cond
    }

    #[inline]
    fn compare_operands(&mut self, size: Size, mut operand: Operand) {
        if !operand.rules.is_empty() {
            operand.rules |= Rules::SLOT0;
        }
        self.set_flags(Op::Cmp(size, operand.rm), &operand);
    }

    /// Selects `x` plus or minus `value` by way of the carry flag, if `value` is a comparison that
    /// the carry can hold.
    #[inline(never)]
    pub(super) fn with_carry(&mut self, dst: VReg, x: Value, adds: bool, value: Value) -> bool {
        use IntCond::*;
        let test = self.s.sole(value, Opcode::Zext).map_or(value, |zext| zext.args[0]);
        let Some(inst) = self.s.sole(test, Opcode::ICmp) else { return false };
        let ([a, b, _], cond) = (inst.args, inst.int_cond());
        match (cond, self.imm(b)) {
            (Eq | Ne, Some(0)) => self.compare_with_imm(Ult, a, 1),
            (Ult | Uge, Some(imm)) => self.compare_with_imm(Ult, a, imm),
            (Ult | Uge | Ugt | Ule, None) => {
                let (a, b) = if matches!(cond, Ult | Uge) { (a, b) } else { (b, a) };
                let operand = self.two_operands(a, b, false);
                self.compare_operands(Size::of(self.s.inst(a).ty), operand);
            }
            _ => return false,
        }
        // Where the carry is the opposite, `x + (1 - carry)` is `x - -1 - carry`.
        let is_carry = matches!(cond, Eq | Ult | Ugt);
        let alu = if adds == is_carry { Alu::Adc } else { Alu::Sbb };
        let op = Op::AluImm(alu, Size::of(self.s.inst(x).ty), -i32::from(!is_carry));
        let x = self.s.reg(self.unwrapped(x));
        self.s.emit(op, Rules::TIED | Rules::SLOT0 | Rules::READS_FLAGS, dst, [x]);
        true
    }

    /// A NaN sets carry, zero and parity, so only "above" and its kin exclude it.
    fn compare_floats(&mut self, inst: &Inst) -> Cond {
        use FloatCond::*;
        let ([a, b, _], cond) = (inst.args, inst.float_cond());
        let (a, b) = if matches!(cond, Lt | NotLt | Le | NotLe) { (b, a) } else { (a, b) };
        let operand = self.two_operands(a, b, false);
        self.set_flags(Op::FloatCmp(Size::of(self.s.inst(a).ty), operand.rm), &operand);
        match cond {
            Eq => Cond::FloatEq,
            Ne => Cond::FloatNe,
            Gt | Lt => Cond::Code(Cc::A),
            NotGt | NotLt => Cond::Code(Cc::BE),
            Ge | Le => Cond::Code(Cc::AE),
            NotGe | NotLe => Cond::Code(Cc::B),
            Unordered => Cond::Code(Cc::P),
            Ordered => Cond::Code(Cc::P.inverse()),
        }
    }

    fn overflow(&mut self, test: Value, inst: &Inst) -> Cc {
        let (operation, ty) = (inst.overflow(), self.s.inst(inst.args[0]).ty);
        let result = self.s.arithmetic_of(test).and_then(|value| self.s.take_over(value, test));
        let dst = result.unwrap_or_else(|| self.s.temp(ty));
        match operation {
            Overflow::UMul => self.wide_product(dst, inst, false, false),
            _ => self.arithmetic(dst, operation.opcode(), inst),
        }
        if matches!(operation, Overflow::UAdd | Overflow::USub) { Cc::B } else { Cc::O }
    }

    pub(super) fn predicate(&mut self, dst: VReg, value: Value) {
        let cond = self.compare(value);
        let scratch = if matches!(cond, Cond::Code(_)) { VReg::NONE } else { INT_SCRATCH };
        self.s.emit(Op::Set(cond), Rules::READS_FLAGS, dst, [scratch]);
    }

    pub(super) fn choose(&mut self, dst: VReg, inst: &Inst) {
        if inst.ty.is_float() && self.choose_extreme(dst, inst) {
            return;
        }
        let cond = self.compare(inst.args[0]);
        let (then, otherwise) = (self.s.reg(inst.args[1]), self.s.reg(inst.args[2]));
        self.choose_by(dst, inst.ty, cond, then, otherwise);
    }

    /// The processor does not predict a conditional move.
    #[inline(never)]
    pub(super) fn confine(&mut self, dst: VReg, inst: &Inst) {
        let [value, index, limit] = inst.args;
        let cond = Cc::of(self.compare_ints(IntCond::Ult, index, limit));
        let (value, zero) = (self.s.reg(value), self.s.constant(inst.ty, 0));
        self.choose_by(dst, inst.ty, Cond::Code(cond), value, zero);
    }

    pub(super) fn choose_by(
        &mut self,
        dst: VReg,
        ty: Type,
        cond: Cond,
        then: VReg,
        otherwise: VReg,
    ) {
        let rules = Rules::TIED | Rules::READS_FLAGS | Rules::SLOT0 | Rules::SLOT1;
        // "Either flag" is two conditional moves, and "both flags" is its opposite.
        let (cond, rules, src) = match cond {
            Cond::Code(_) => (cond, rules | Rules::EITHER, [otherwise, then]),
            Cond::FloatNe => (cond, rules, [otherwise, then]),
            Cond::FloatEq => (Cond::FloatNe, rules, [then, otherwise]),
        };
        self.s.emit(Op::Choose(Size::of(ty), cond), rules, dst, src);
    }
}
