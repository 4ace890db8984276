//! Work on single bytes and carries, in the forms that have instructions of their own.

use inlay_ir::Opcode::*;
use inlay_ir::{IntCond, Type, Value};

use super::Gen;

impl Gen<'_, '_> {
    pub fn byte_idiom(&mut self, ty: Type) -> Value {
        let a = self.pooled(ty);
        match self.dice.below(4) {
            0 => self.swap(a),
            1 => self.turn(a),
            2 => {
                let [x, y] = [(); 2].map(|()| match self.dice.below(4) {
                    0 => self.load(ty),
                    1 => {
                        let bits = self.dice.pick(&[0, 0x7f, 0x80, 0xff, 0x100]);
                        self.constant(ty, bits)
                    }
                    _ => self.masked(ty, 0xff),
                });
                let cond = self.dice.pick(IntCond::ALL);
                self.icmp(cond, x, y)
            }
            _ => {
                let (x, cond) = (self.operand(ty), self.dice.pick(IntCond::ALL));
                let y = if self.dice.one_in(4) { self.constant(ty, 0) } else { self.partner(x) };
                let bit = self.icmp(cond, x, y);
                let bit = if ty.is_wide() { self.unary(Zext, ty, bit) } else { bit };
                let op = self.dice.pick(&[Add, Sub]);
                self.binary(op, a, bit)
            }
        }
    }

    /// The bytes of `a` reversed, or nearly so.
    fn swap(&mut self, a: Value) -> Value {
        let (ty, mut whole) = (self.ty(a), None);
        let last = u64::from(ty.bytes() - 1);
        for from in 0..=last {
            let to = if self.dice.one_in(24) { from } else { last - from };
            let source = if self.dice.one_in(24) { self.pooled(ty) } else { a };
            let moved = match self.dice.below(3) {
                0 => self.with_constant(Rotr, source, 8 * (from + last + 1 - to)),
                _ if to > from => self.with_constant(Shl, source, 8 * (to - from)),
                _ => self.with_constant(UShr, source, 8 * (from - to)),
            };
            let mask = if self.dice.one_in(24) { 0x7f } else { 0xff };
            let byte = self.with_constant(And, moved, mask << (8 * to));
            whole = Some(whole.map_or(byte, |whole| self.binary(Or, whole, byte)));
        }
        whole.unwrap_or(a)
    }

    /// `a` rotated by a variable count, or nearly so.
    fn turn(&mut self, a: Value) -> Value {
        let (count_type, bits) = (self.dice.int_type(), self.dice.pick(&[0, 32, 64, 31]));
        let (count, whole) = (self.pooled(count_type), self.constant(count_type, bits));
        let rest = self.binary(Sub, whole, count);
        let [up, down] = if self.dice.one_in(2) { [count, rest] } else { [rest, count] };
        let (left, right) = (self.binary(Shl, a, up), self.binary(UShr, a, down));
        self.binary(Or, left, right)
    }
}
