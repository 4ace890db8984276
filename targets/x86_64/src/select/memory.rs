//! Loads and stores, alone and as operands.

use inlay_codegen::machine::{Rules, VReg};
use inlay_codegen::reg::Reg;
use inlay_ir::{Access, Inst, Mem, Opcode, Type, Value};

use super::Select;
use super::int::alu_of;
use crate::op::{Amode, Op, Rm, Size};

/// A register-or-memory operand with the sources and rules that it needs.
pub struct Operand {
    pub rm: Rm,
    pub rules: Rules,
    pub src: [VReg; 3],
}

impl Operand {
    /// Two values in registers or slots, of which the second is the operand.
    #[inline(always)]
    pub fn second(first: VReg, second: VReg, rules: Rules) -> Self {
        Self { rm: Rm::Second, rules, src: [first, second, VReg::NONE] }
    }
}

impl Select<'_, '_> {
    /// What an instruction that reads no more than the width of `value` can take in its place.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(super) fn unwrapped(&self, value: Value) -> Value {
        self.s.sole(value, Opcode::Wrap).map_or(value, |wrap| wrap.args[0])
    }

    /// The address of a load or store, with `first` as source 0.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(super) fn address(&mut self, access: &Inst, first: VReg) -> (Amode, [VReg; 3]) {
        let Mem { offset, shift, pin, trap, .. } = access.mem();
        let pin = pin.map_or(Reg::NONE, |pin| self.s.pin(pin));
        let src = [first, self.s.reg(access.args[0]), self.s.reg(access.args[1])];
        let amode = Amode { disp: offset, scale: Size::of_shift(shift), pin, trap };
        if self.s.env.hides(Type::I64, offset as u64) {
            return self.hide_offset(amode, src);
        }
        (amode, src)
    }

    /// Moves the offset into the index, by way of a register.
    #[cold]
    fn hide_offset(&mut self, amode: Amode, [first, base, index]: [VReg; 3]) -> (Amode, [VReg; 3]) {
        let mut sum = self.s.constant(Type::I64, amode.disp as u64);
        if index != VReg::NONE {
            let lea = Op::Lea(Size::B64, Amode { disp: 0, pin: Reg::NONE, trap: None, ..amode });
            sum = self.s.compute(lea, Rules::NONE, Type::I64, [VReg::NONE, sum, index]);
        }
        (Amode { disp: 0, scale: Size::B8, ..amode }, [first, base, sum])
    }

    /// Fuses the load that yields `value`.
    #[inline]
    pub(super) fn fused(&mut self, value: Value, first: VReg) -> Operand {
        self.s.absorb(value);
        let (amode, src) = self.address(self.s.inst(value), first);
        Operand { rm: Rm::Memory(amode), rules: Rules::NONE, src }
    }

    /// Whether `value` is a load of its whole type that can be fused.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(super) fn is_fusible(&self, value: Value) -> bool {
        self.s.movable_load(value).is_some_and(|load| load.mem().access == Access::Full)
    }

    /// `value` as the only operand.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(super) fn only_operand(&mut self, value: Value) -> Operand {
        if self.is_fusible(value) { self.fused(value, VReg::NONE) } else { self.unfused(value) }
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(super) fn unfused(&mut self, value: Value) -> Operand {
        Operand {
            rm: Rm::First,
            rules: Rules::SLOT0,
            src: [self.s.reg(value), VReg::NONE, VReg::NONE],
        }
    }

    /// `a` in a register, and `b` anywhere. If they commute, either may take either place.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(super) fn two_operands(&mut self, a: Value, b: Value, commutes: bool) -> Operand {
        let fusible = self.is_fusible(b);
        if fusible || commutes && self.is_fusible(a) {
            let (other, load) = if fusible { (a, b) } else { (b, a) };
            let first = self.s.reg(self.unwrapped(other));
            return self.fused(load, first);
        }
        let rules =
            if commutes { Rules::SLOT0 | Rules::SLOT1 | Rules::EITHER } else { Rules::SLOT1 };
        Operand::second(self.s.reg(self.unwrapped(a)), self.s.reg(self.unwrapped(b)), rules)
    }

    #[inline(always)]
    pub(super) fn load(&mut self, dst: VReg, inst: &Inst) {
        let (amode, src) = self.address(inst, VReg::NONE);
        self.s.emit(Op::Load(inst.ty, inst.mem().access, Rm::Memory(amode)), Rules::NONE, dst, src);
    }

    #[inline]
    pub(super) fn store(&mut self, inst: &Inst) {
        let size = Size::of_access(inst.mem().access, inst.ty);
        let value = self.unwrapped(inst.args[2]);
        let update = self.update_of(inst, value, size);
        let value = update.map_or(value, |(_, operand)| operand);
        let imm = self.imm(value);
        let first = if imm.is_some() { VReg::NONE } else { self.s.reg(value) };
        let (amode, src) = self.address(inst, first);
        let op = match (update, imm) {
            (None, None) => Op::Store(size, amode),
            (None, Some(imm)) => Op::StoreImm(size, amode, imm),
            (Some((alu, _)), None) => Op::Update(alu, size, amode),
            (Some((alu, _)), Some(imm)) => Op::UpdateImm(alu, size, amode, imm),
        };
        self.s.emit(op, Rules::NONE, VReg::NONE, src);
    }

    /// If `store` writes back `value = load op operand`, absorbs the load and gives the rest.
    #[inline]
    fn update_of(
        &mut self,
        store: &Inst,
        value: Value,
        size: Size,
    ) -> Option<(crate::op::Alu, Value)> {
        let op = self.s.inst(value).op;
        let (alu, [a, b, _]) = (alu_of(op)?, self.s.sole(value, op)?.args);
        let reads_it = |&(load, _): &(Value, Value)| {
            self.s.movable_load(load).is_some_and(|load| {
                load.has_address_of(store)
                    && load.mem().trap == store.mem().trap
                    && Size::of_access(load.mem().access, load.ty) == size
            })
        };
        let (load, operand) =
            [(a, b), (b, a)].into_iter().take(1 + usize::from(op.commutes())).find(reads_it)?;
        self.s.absorb(load);
        Some((alu, operand))
    }
}
