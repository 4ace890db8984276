//! Instruction selection.

mod atomic;
mod condition;
mod float;
mod int;
mod memory;

use inlay_codegen::machine::{Rules, VReg};
use inlay_codegen::select::{Selector, Test};
use inlay_ir::{Effect, Opcode, Shape, Type, Value};

use crate::op::{Cond, Op};
use crate::{Features, X86_64};

/// Selection of one IR instruction.
pub struct Select<'s, 'a> {
    s: &'s mut Selector<'a, X86_64>,
    features: Features,
}

impl<'s, 'a> Select<'s, 'a> {
    #[inline(always)]
    pub fn new(s: &'s mut Selector<'a, X86_64>, features: Features) -> Self {
        Self { s, features }
    }

    #[inline(always)]
    pub fn value(&mut self, value: Value) {
        let inst = self.s.inst(value);
        if inst.op.effect() == Effect::Writes {
            return if inst.op == Opcode::Store {
                self.store(inst)
            } else {
                self.atomic(value, inst)
            };
        }
        let dst = self.s.reg(value);
        match inst.op.shape() {
            Shape::Load => self.load(dst, inst),
            Shape::IntBinary => self.int_binary(dst, inst),
            Shape::Shift => self.shift(dst, inst),
            Shape::IntUnary => self.int_unary(dst, inst),
            Shape::FloatBinary => self.float_binary(dst, inst),
            Shape::FloatUnary => self.float_unary(dst, inst),
            Shape::Convert => self.convert(dst, inst),
            Shape::Select => self.choose(dst, inst),
            Shape::Confine => self.confine(dst, inst),
            _ => self.predicate(dst, value),
        }
    }

    #[inline(always)]
    pub fn test(&mut self, condition: Value) -> Test<Cond> {
        Test::flags(self.compare(condition))
    }

    /// `value` as a sign-extended 32-bit immediate, if it is a constant that fits and may show.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn imm(&self, value: Value) -> Option<i32> {
        let inst = self.s.inst(value);
        let shows = || inst.op == Opcode::Const && !self.s.env.hides(inst.ty, inst.imm);
        i32::try_from(inst.ty.signed(inst.imm)).ok().filter(|_| shows())
    }

    /// Appends a two-address operation on `a` alone.
    fn modify(&mut self, op: Op, ty: Type, a: VReg) -> VReg {
        self.s.compute(op, Rules::TIED | Rules::SLOT0, ty, [a])
    }
}
