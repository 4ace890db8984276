//! Values that reach the very end of the range that an optimiser can prove for them.
//!
//! A bound that is one bit too tight shows only when the value is extreme and its user looks at
//! that very bit, which independent random choices almost never bring about.

use inlay_ir::Opcode::*;
use inlay_ir::{Inst, IntCond, Type, Value, eval};

use super::Gen;

impl Gen<'_, '_> {
    /// A value that no optimiser can know, and the bits that it has.
    fn extreme(&mut self, ty: Type) -> (Value, u64) {
        let bits = self.dice.pick(&[u64::MAX, u64::MAX, 0]);
        let constant = self.constant(Type::I64, bits);
        let wide = self.hidden(constant);
        let value = if ty == Type::I64 { wide } else { self.unary(Wrap, ty, wide) };
        let any = self.dice.range(1..=63);
        let mask = u64::MAX >> (64 - self.dice.pick(&[any, any, 1, 7, 8, 15, 16, 31, 32, 64]));
        (self.with_constant(And, value, mask), bits & mask & ty.mask())
    }

    pub fn tight_range(&mut self) {
        let ty = self.dice.int_type();
        let (mut value, mut bits) = self.extreme(ty);
        for _ in 0..self.dice.below(3) {
            let ops = [Add, Add, Sub, Mul, Or, Xor, Shl, UShr, SShr, Clz, Ctz, Popcnt];
            let (op, small) = (self.dice.pick(&ops), self.dice.range(1..=8).into());
            let (other, other_bits) = match self.dice.below(3) {
                _ if matches!(op, Clz | Ctz | Popcnt) => (Value::NONE, 0),
                0 => (self.constant(ty, small), small),
                1 => (value, bits),
                _ => self.extreme(ty),
            };
            let inst = Inst::new(op, ty, [value, other]);
            let result = eval::evaluate(&inst, ty, bits, other_bits).and_then(|bits| bits.ok());
            (value, bits) = (self.emit(inst), result.expect("these operations never trap"));
        }
        let top = bits.checked_ilog2().unwrap_or(0);
        let result = match self.dice.below(6) {
            0 => self.with_constant(And, value, (1 << top) - 1),
            1 => self.with_constant(UShr, value, top.into()),
            2 | 3 => {
                let (cond, limit) =
                    (self.dice.pick(IntCond::ALL), self.dice.pick(&[bits, 1 << top]));
                let limit = self.constant(ty, limit);
                self.icmp(cond, value, limit)
            }
            4 => {
                let (op, divisor) =
                    (self.dice.pick(&[SDiv, UDiv, SRem, URem]), self.any_constant(ty));
                self.binary(op, value, divisor)
            }
            _ => {
                let widen = if ty == Type::I32 { (Sext, Type::I64) } else { (Wrap, Type::I32) };
                let (op, to) =
                    self.dice.pick(&[(Sext8, ty), (Sext16, ty), (UToF, Type::F64), widen]);
                self.unary(op, to, value)
            }
        };
        self.keep(result);
    }
}
