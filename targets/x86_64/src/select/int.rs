//! Integer arithmetic.

use inlay_codegen::machine::{Rules, VReg};
use inlay_codegen::reg::Reg;
use inlay_ir::{Access, Inst, Opcode, Type, Value};

use super::Select;
use super::memory::Operand;
use crate::Features;
use crate::op::{Alu, Amode, Cc, Cond, Division, Op, Rm, Scan, Shift, Size, Unary};
use crate::regs::{COUNT_IN_RCX, RESULT_IN_RAX, RESULT_IN_RDX};

#[inline(always)]
pub fn alu_of(op: Opcode) -> Option<Alu> {
    match op {
        Opcode::Add => Some(Alu::Add),
        Opcode::Sub => Some(Alu::Sub),
        Opcode::And => Some(Alu::And),
        Opcode::Or => Some(Alu::Or),
        Opcode::Xor => Some(Alu::Xor),
        _ => None,
    }
}

const MODIFIES: Rules = Rules::TIED.union(Rules::SLOT0);

impl Select<'_, '_> {
    #[inline(always)]
    pub(super) fn int_binary(&mut self, dst: VReg, inst: &Inst) {
        use Opcode::*;
        let ([a, b, _], size) = (inst.args, Size::of(inst.ty));
        let is_flag = |this: &Self, value| matches!(this.s.inst(value).op, ICmp | Zext);
        match (inst.op, self.imm(b)) {
            (Add | Sub, None) if is_flag(self, b) && self.with_carry(dst, a, inst.op == Add, b) => {
            }
            (Add, None) if is_flag(self, a) && self.with_carry(dst, b, true, a) => {}
            (Add, imm) => self.add(dst, size, a, b, imm),
            (Sub, _) if self.imm(a) == Some(0) => {
                self.in_place(dst, Op::Unary(Unary::Neg, size), b)
            }
            (Xor, Some(-1)) => self.in_place(dst, Op::Unary(Unary::Not, size), a),
            (And, _) => self.and(dst, inst),
            (Mul, Some(factor @ (3 | 5 | 9))) => {
                self.lea(dst, size, Some(a), (a, (factor - 1).ilog2() as u8), 0)
            }
            (Sub | Or | Xor | Mul, _) => self.arithmetic(dst, inst.op, inst),
            (SMulHi | UMulHi, _) => self.wide_product(dst, inst, inst.op == SMulHi, true),
            _ => self.divide(dst, inst),
        }
    }

    #[inline]
    fn in_place(&mut self, dst: VReg, op: Op, a: Value) {
        let a = self.s.reg(a);
        self.s.emit(op, MODIFIES, dst, [a]);
    }

    /// `op` on the operands of `inst`, in the form that sets the flags. `op` is `mul` or has an
    /// [`Alu`].
    #[inline]
    pub(super) fn arithmetic(&mut self, dst: VReg, op: Opcode, inst: &Inst) {
        let [a, b, _] = inst.args;
        let size = Size::of(self.s.inst(a).ty);
        match (alu_of(op), self.imm(b)) {
            (Some(alu), Some(imm)) => {
                self.in_place(dst, Op::AluImm(alu, size, imm), self.unwrapped(a))
            }
            (None, Some(imm)) => {
                let Operand { rm, rules, src } = self.only_operand(a);
                self.s.emit(Op::MulImm(size, rm, imm), rules, dst, src);
            }
            (Some(Alu::And), None) if self.lowest_bit(dst, a, b) || self.lowest_bit(dst, b, a) => {}
            (alu, None) => {
                let Operand { rm, rules, src } = self.two_operands(a, b, op.commutes());
                let op = alu.map_or(Op::Mul(size, rm), |alu| Op::Alu(alu, size, rm));
                self.s.emit(op, rules | Rules::TIED, dst, src);
            }
        }
    }

    /// Selects `x & mask` as one instruction, if that clears or keeps the lowest set bit of `x`.
    #[inline(never)]
    fn lowest_bit(&mut self, dst: VReg, x: Value, mask: Value) -> bool {
        let Inst { op, ty, args: [a, b, _], .. } = *self.s.inst(mask);
        let keeps = op == Opcode::Sub && b == x && self.imm(a) == Some(0);
        let clears = op == Opcode::Add && a == x && self.imm(b) == Some(-1);
        let fits = (keeps || clears) && self.features.contains(Features::BMI1);
        if fits {
            let x = self.s.reg(x);
            self.s.emit(Op::LowestBit(keeps, Size::of(ty)), Rules::REUSE | Rules::SLOT0, dst, [x]);
        }
        fits
    }

    /// `value` as the index of an address, if it is a small shift that nothing else uses.
    #[inline]
    fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let shift = self.s.sole(value, Opcode::Shl)?;
        self.imm(shift.args[1])
            .filter(|count| (1..=3).contains(count))
            .map(|count| (shift.args[0], count as u8))
    }

    /// `a + b` as a base and an index.
    #[inline]
    fn split_sum(&self, a: Value, b: Value) -> Option<(Value, (Value, u8))> {
        self.scaled(b).map(|index| (a, index)).or_else(|| self.scaled(a).map(|index| (b, index)))
    }

    fn lea(
        &mut self,
        dst: VReg,
        size: Size,
        base: Option<Value>,
        (index, shift): (Value, u8),
        disp: i32,
    ) {
        let src = [VReg::NONE, self.s.reg(base.unwrap_or_default()), self.s.reg(index)];
        self.s.emit(
            Op::Lea(size, Amode { disp, scale: Size::of_shift(shift), pin: Reg::NONE, trap: None }),
            Rules::NONE,
            dst,
            src,
        );
    }

    #[inline(always)]
    fn add(&mut self, dst: VReg, size: Size, a: Value, b: Value, imm: Option<i32>) {
        if let Some(imm) = imm {
            if let Some(index) = self.scaled(a) {
                return self.lea(dst, size, None, index, imm);
            }
            if let Some(&Inst { args: [x, y, _], .. }) = self.s.sole(a, Opcode::Add)
                && self.imm(y).is_none()
            {
                let (base, index) = self.split_sum(x, y).unwrap_or((x, (y, 0)));
                return self.lea(dst, size, Some(base), index, imm);
            }
            if let &Inst { op: Opcode::Zext, args: [narrow, ..], .. } = self.s.inst(a) {
                // A register has zeros above an `i32`, though its spill slot may not.
                let narrow = self.s.reg(narrow);
                return self.s.emit(Op::AddImm(size, imm), Rules::REUSE, dst, [narrow]);
            }
            let a = self.s.reg(a);
            return self.s.emit(Op::AddImm(size, imm), Rules::REUSE | Rules::SLOT0, dst, [a]);
        }
        if let Some((base, index)) = self.split_sum(a, b) {
            return self.lea(dst, size, Some(base), index, 0);
        }
        match self.two_operands(a, b, true) {
            Operand { rm: Rm::Second, rules, src } => {
                self.s.emit(Op::Add(size), rules | Rules::REUSE, dst, src)
            }
            Operand { rm, src, .. } => {
                self.s.emit(Op::Alu(Alu::Add, size, rm), Rules::TIED, dst, src)
            }
        }
    }

    #[inline]
    fn and(&mut self, dst: VReg, inst: &Inst) {
        let [a, b, _] = inst.args;
        let access = match self.s.body.constant(b) {
            Some(0xff) => Some(Access::U8),
            Some(0xffff) => Some(Access::U16),
            Some(0xffff_ffff) => Some(Access::U32),
            _ => None,
        };
        if let Some(access) = access {
            return self.extend(dst, inst.ty, access, a);
        }
        let inverted =
            |value| self.s.sole(value, Opcode::Xor).filter(|not| self.imm(not.args[1]) == Some(-1));
        if self.features.contains(Features::BMI1)
            && self.imm(b).is_none()
            && let Some((not, other)) =
                inverted(a).map(|not| (not, b)).or(inverted(b).map(|not| (not, a)))
        {
            let Operand { rm, rules, src } = self.two_operands(not.args[0], other, false);
            return self.s.emit(Op::AndNot(Size::of(inst.ty), rm), rules, dst, src);
        }
        self.arithmetic(dst, Opcode::And, inst);
    }

    /// Extends the low bytes of `value`, straight from memory if a load of just those yields it.
    pub(super) fn extend(&mut self, dst: VReg, ty: Type, access: Access, value: Value) {
        let same_bytes = |load: &Inst| load.mem().access.bytes(load.ty) == access.bytes(ty);
        let fusible = self.s.movable_load(value).is_some_and(same_bytes);
        let Operand { rm, rules, src } = if fusible {
            self.fused(value, VReg::NONE)
        } else {
            self.unfused(self.unwrapped(value))
        };
        self.s.emit(Op::Load(ty, access, rm), rules, dst, src);
    }

    pub(super) fn wide_product(&mut self, dst: VReg, inst: &Inst, signed: bool, high: bool) {
        let [a, b, _] = inst.args;
        // A constant is best made straight in `rax`.
        let (a, b) = if self.s.body.constant(b).is_some() { (b, a) } else { (a, b) };
        let (size, src) = (Size::of(self.s.inst(a).ty), [self.s.reg(a), self.s.reg(b)]);
        let fixed = if high { RESULT_IN_RDX } else { RESULT_IN_RAX };
        self.s.emit(Op::MulWide { size, signed, high }, fixed | Rules::SLOT1, dst, src);
    }

    fn divide(&mut self, dst: VReg, inst: &Inst) {
        let [a, b, _] = inst.args;
        let may_be = |bits: u64| self.s.body.constant(b).is_none_or(|divisor| divisor == bits);
        let signed = !matches!(inst.op, Opcode::UDiv | Opcode::URem);
        let remainder = matches!(inst.op, Opcode::SRem | Opcode::URem);
        let division = Division {
            signed,
            remainder,
            check_zero: may_be(0),
            check_minus_one: signed && may_be(inst.ty.mask()),
            checked: inst.op == Opcode::SDivChecked,
        };
        let src = [self.s.reg(a), self.s.reg(b)];
        let fixed = if remainder { RESULT_IN_RDX } else { RESULT_IN_RAX };
        self.s.emit(Op::Div(Size::of(inst.ty), division), fixed | Rules::SLOT1, dst, src);
    }

    #[inline]
    pub(super) fn shift(&mut self, dst: VReg, inst: &Inst) {
        let ([a, b, _], size) = (inst.args, Size::of(inst.ty));
        let shift = match inst.op {
            Opcode::Shl => Shift::Shl,
            Opcode::UShr => Shift::Shr,
            Opcode::SShr => Shift::Sar,
            Opcode::Rotl => Shift::Rol,
            _ => Shift::Ror,
        };
        if let Some(count) = self.s.body.constant(b) {
            return self.in_place(
                dst,
                Op::ShiftImm(shift, size, (count % u64::from(inst.ty.bits())) as u8),
                a,
            );
        }
        let src = [self.s.reg(a), self.s.reg(b)];
        if self.features.contains(Features::BMI2) && !matches!(shift, Shift::Rol | Shift::Ror) {
            self.s.emit(Op::ShiftByAny(shift, size), Rules::SLOT0, dst, src);
        } else {
            self.s.emit(
                Op::ShiftByCl(shift, size),
                COUNT_IN_RCX | Rules::REUSE | Rules::SLOT0,
                dst,
                src,
            );
        }
    }

    pub(super) fn int_unary(&mut self, dst: VReg, inst: &Inst) {
        let (ty, a, size) = (inst.ty, inst.args[0], Size::of(inst.ty));
        let (scan, feature) = match inst.op {
            Opcode::Sext8 => return self.extend(dst, ty, Access::S8, a),
            Opcode::Sext16 => return self.extend(dst, ty, Access::S16, a),
            Opcode::Bswap => return self.in_place(dst, Op::Unary(Unary::Bswap, size), a),
            Opcode::Clz => (Scan::Lzcnt, Features::LZCNT),
            Opcode::Ctz => (Scan::Tzcnt, Features::BMI1),
            _ => (Scan::Popcnt, Features::POPCNT),
        };
        if self.features.contains(feature) {
            // Some processors wait for the result's old value, so reusing the source is quickest.
            let Operand { rm, rules, src } = self.only_operand(a);
            return self.s.emit(Op::Scan(scan, size, rm), rules | Rules::REUSE, dst, src);
        }
        let (a, bits) = (self.s.reg(a), ty.bits());
        match scan {
            Scan::Tzcnt => self.scan_or(dst, Scan::Bsf, ty, a, bits),
            Scan::Lzcnt => {
                let highest = self.s.temp(ty);
                self.scan_or(highest, Scan::Bsr, ty, a, 2 * bits - 1);
                self.s.emit(Op::AluImm(Alu::Xor, size, bits as i32 - 1), MODIFIES, dst, [highest]);
            }
            _ => self.count_ones(dst, ty, a),
        }
    }

    /// The position of a set bit, or `if_zero`.
    fn scan_or(&mut self, dst: VReg, scan: Scan, ty: Type, a: VReg, if_zero: u32) {
        let position =
            self.s.compute(Op::Scan(scan, Size::of(ty), Rm::First), Rules::SLOT0, ty, [a]);
        let if_zero = self.s.constant(ty, if_zero.into());
        self.choose_by(dst, ty, Cond::Code(Cc::E), if_zero, position);
    }

    /// Adds neighbouring fields of doubling width, and sums the bytes with a product.
    fn count_ones(&mut self, dst: VReg, ty: Type, a: VReg) {
        let (size, bytes) = (Size::of(ty), u64::MAX / 0xff);
        let mut counts = a;
        for (width, mask) in [(1, 0x55), (2, 0x33), (4, 0x0f)] {
            let mask = self.s.constant(ty, mask * bytes);
            let shifted = self.shift_by(Shift::Shr, ty, counts, width);
            let [even, odd] =
                [counts, shifted].map(|fields| self.combine(Alu::And, ty, fields, mask));
            counts = self.combine(Alu::Add, ty, even, odd);
        }
        let ones = self.s.constant(ty, bytes);
        let sums = self.s.compute(Op::Mul(size, Rm::Second), Rules::TIED, ty, [counts, ones]);
        self.s.emit(Op::ShiftImm(Shift::Shr, size, ty.bits() as u8 - 8), MODIFIES, dst, [sums]);
    }

    pub(super) fn shift_by(&mut self, shift: Shift, ty: Type, a: VReg, count: u8) -> VReg {
        self.modify(Op::ShiftImm(shift, Size::of(ty), count), ty, a)
    }

    pub(super) fn combine(&mut self, alu: Alu, ty: Type, a: VReg, b: VReg) -> VReg {
        self.s.compute(Op::Alu(alu, Size::of(ty), Rm::Second), Rules::TIED, ty, [a, b])
    }
}
