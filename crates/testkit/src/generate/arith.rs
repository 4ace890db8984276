//! Arithmetic and predicates, in the forms that folding and instruction selection look for.

use inlay_ir::Opcode::*;
use inlay_ir::{FloatCond, Inst, IntCond, Opcode, Overflow, Shape, Type, Value};

use super::Gen;

/// Whether `op` computes a `ty` from its operands alone.
fn yields(op: Opcode, ty: Type) -> bool {
    match op.shape() {
        Shape::IntUnary | Shape::IntBinary | Shape::Shift | Shape::Confine => ty.is_int(),
        Shape::FloatUnary | Shape::FloatBinary => ty.is_float(),
        Shape::Convert => Type::ALL.iter().any(|&from| op.converts(from, ty)),
        Shape::IntCompare | Shape::FloatCompare | Shape::Overflow => ty == Type::I32,
        Shape::Select => true,
        _ => false,
    }
}

impl Gen<'_, '_> {
    pub fn arithmetic(&mut self) {
        let ty = self.dice.ty();
        let value = self.expression(ty);
        self.keep(value);
    }

    /// Any opcode of the table that can yield a `ty`.
    pub fn expression(&mut self, ty: Type) -> Value {
        let op = match self.dice.below(8) {
            6 if ty.is_int() => self.dice.pick(&[Add, Sub, Mul, And, Or, Xor]),
            7 => Select,
            _ => self.dice.find(Opcode::ALL, |&op| yields(op, ty)).unwrap_or(Select),
        };
        match op.shape() {
            Shape::IntUnary | Shape::FloatUnary => {
                let a = self.operand(ty);
                self.unary(op, ty, a)
            }
            Shape::IntBinary | Shape::FloatBinary => {
                let a = self.operand(ty);
                let b = self.partner(a);
                let b = if op == FCopysign { self.exact(b) } else { b };
                self.binary(op, a, b)
            }
            Shape::Shift => {
                let (a, count_type) = (self.operand(ty), self.dice.int_type());
                let count = match self.dice.below(4) {
                    0 => self.operand(count_type),
                    1 => {
                        let mask = self.dice.pick(&[31, 63, 15, 255]);
                        self.masked(count_type, mask)
                    }
                    _ => self.any_constant(count_type),
                };
                self.binary(op, a, count)
            }
            Shape::Convert => {
                let from = self.dice.find(Type::ALL, |&from| op.converts(from, ty));
                let from = from.expect("the opcode yields this type");
                let a = if op == Bitcast { self.exact_operand(from) } else { self.operand(from) };
                self.unary(op, ty, a)
            }
            Shape::Confine => {
                let (value, compared) = (self.operand(ty), self.dice.int_type());
                let index = self.operand(compared);
                let limit = self.partner(index);
                self.emit(Inst::new(op, ty, [value, index, limit]))
            }
            Shape::Select => {
                let a = self.operand(ty);
                let (b, condition) = (self.partner(a), self.condition());
                self.select(condition, a, b)
            }
            _ => self.predicate(),
        }
    }

    /// An integer operation that some instruction can do on the side.
    pub fn fusible(&mut self, ty: Type) -> Value {
        let a = self.operand(ty);
        match self.dice.below(10) {
            0 => {
                let count = self.dice.range(1..=4);
                self.with_constant(Shl, a, count.into())
            }
            1 => {
                let (op, count) = (self.dice.pick(&[Shl, UShr, SShr, Rotr]), self.dice.below(64));
                self.with_constant(op, a, count as u64)
            }
            2 => self.with_constant(Xor, a, u64::MAX),
            3 => {
                let zero = self.constant(ty, 0);
                self.binary(Sub, zero, a)
            }
            4 => {
                let b = self.partner(a);
                self.binary(Mul, a, b)
            }
            5 => {
                let mask = self.dice.pick(&[0xff, 0xffff, 0xffff_ffff, 1]);
                self.with_constant(And, a, mask)
            }
            6 => {
                let b = self.any_constant(ty);
                self.binary(Add, a, b)
            }
            // A bit field, scaled as the index of a table.
            7 => {
                let [count, len, scale] = [31, 12, 4].map(|most| self.dice.range(0..=most));
                let shifted = self.with_constant(UShr, a, count.into());
                self.with_constant(And, shifted, ((1 << len) - 1) << scale)
            }
            8 => {
                let op = self.dice.pick(&[Sext8, Sext16]);
                self.unary(op, ty, a)
            }
            _ if ty == Type::I32 => self.predicate(),
            _ => {
                let narrow = self.operand(Type::I32);
                self.widen(narrow)
            }
        }
    }

    fn widen(&mut self, narrow: Value) -> Value {
        let op = self.dice.pick(&[Zext, Sext]);
        self.unary(op, Type::I64, narrow)
    }

    /// A few instructions that together have a shorter form.
    pub fn idiom(&mut self) {
        let ty = self.dice.int_type();
        let (a, width) = (self.pooled(ty), u64::from(ty.bits()));
        let value = match self.dice.below(12) {
            0 => {
                let op = self.dice.pick(&[SDiv, UDiv, SRem, URem, SDivChecked, Mul]);
                let b = self.any_constant(ty);
                self.binary(op, a, b)
            }
            1 => {
                let ops = [Add, Sub, Mul, And, Or, Xor, Shl, UShr, SShr, Rotl, Rotr];
                let first = self.dice.pick(&ops);
                let second = if self.dice.one_in(2) { first } else { self.dice.pick(&ops) };
                let (b, c) = (self.any_constant(ty), self.any_constant(ty));
                let inner = self.binary(first, a, b);
                self.binary(second, inner, c)
            }
            2 => {
                let (op, b) = (self.dice.pick(&[Add, Sub, And, Or, Xor]), self.fusible(ty));
                if self.dice.one_in(2) { self.binary(op, b, a) } else { self.binary(op, a, b) }
            }
            // A rotation, or a bit field.
            3 => {
                let count = self.dice.below(width as usize) as u64;
                let left = self.with_constant(Shl, a, count);
                let op = self.dice.pick(&[UShr, SShr]);
                if self.dice.one_in(2) {
                    let right = self.with_constant(op, a, width - count);
                    self.binary(Or, left, right)
                } else {
                    let back = self.dice.pick(&[count, width - 8, width - 16, width - 1]);
                    self.with_constant(op, left, back)
                }
            }
            // The lowest set bit, or an operation that undoes another.
            4 => {
                let b = if self.dice.one_in(2) { self.constant(ty, 1) } else { self.pooled(ty) };
                let [first, second] = [(); 2].map(|()| self.dice.pick(&[Sub, Add, And, Xor]));
                let zero = self.constant(ty, 0);
                let inner = match self.dice.one_in(4) {
                    true => self.binary(Sub, zero, a),
                    false => self.binary(first, a, b),
                };
                let again = self.dice.pick(&[a, b]);
                self.binary(second, inner, again)
            }
            // A narrow result, whose register may hold a carry or the old upper half.
            5 => {
                let narrow = if ty == Type::I64 { self.unary(Wrap, Type::I32, a) } else { a };
                let b = self.operand(Type::I32);
                let op = self.dice.pick(&[Add, Sub, Mul, Shl, Or]);
                let result = if self.dice.one_in(2) { narrow } else { self.binary(op, narrow, b) };
                self.widen(result)
            }
            // A minimum, maximum or absolute value.
            6 => {
                let ty = self.dice.ty();
                let a = self.pooled(ty);
                let b = self.partner(a);
                let condition = self.compare(a, b);
                if self.dice.one_in(2) {
                    self.select(condition, a, b)
                } else {
                    self.select(condition, b, a)
                }
            }
            7 => {
                let choices = [(); 2].map(|()| self.dice.pick(&[0, 1, u64::MAX]));
                let [b, c] = choices.map(|bits| self.constant(ty, bits));
                let condition = self.condition();
                self.select(condition, b, c)
            }
            9.. => self.byte_idiom(ty),
            // There and back again.
            _ => (0..3).fold(a, |value, _| {
                let from = self.ty(value);
                let pairs =
                    Opcode::ALL.iter().flat_map(|&op| Type::ALL.iter().map(move |&to| (op, to)));
                let pairs: Vec<_> = pairs.filter(|&(op, to)| op.converts(from, to)).collect();
                let (op, to) = self.dice.pick(&pairs);
                let value = if op == Bitcast { self.exact(value) } else { value };
                self.unary(op, to, value)
            }),
        };
        self.keep(value);
    }

    fn compare(&mut self, a: Value, b: Value) -> Value {
        if self.ty(a).is_float() {
            let cond = self.dice.pick(FloatCond::ALL);
            return self.fcmp(cond, a, b);
        }
        let count = if self.ty(a) == Type::Ref { 2 } else { IntCond::ALL.len() };
        let cond = self.dice.pick(&IntCond::ALL[..count]);
        self.icmp(cond, a, b)
    }

    /// An `i32` that is 0 or 1.
    fn predicate(&mut self) -> Value {
        let int = self.dice.int_type();
        match self.dice.below(10) {
            4 | 5 => {
                let ty = self.dice.float_type();
                let a = self.operand(ty);
                let b = self.partner(a);
                self.compare(a, b)
            }
            6 => self.checked_arithmetic(int),
            7 => {
                let a = if self.dice.one_in(4) { self.fusible(int) } else { self.flag_setter(int) };
                let zero = self.constant(int, 0);
                self.compare(a, zero)
            }
            8 => {
                let a = self.load(int);
                let b = self.partner(a);
                self.compare(a, b)
            }
            9 if self.nesting < 3 => {
                self.nesting += 1;
                let a = self.predicate();
                let bit = self.dice.below(2) as u64;
                let b = if self.dice.one_in(2) {
                    self.predicate()
                } else {
                    self.constant(Type::I32, bit)
                };
                self.nesting -= 1;
                match self.dice.pick(&[ICmp, ICmp, And, Or, Xor]) {
                    ICmp => self.compare(a, b),
                    op => self.binary(op, a, b),
                }
            }
            _ => {
                let ty = if self.dice.one_in(12) { Type::Ref } else { int };
                let a = self.operand(ty);
                let b = self.partner(a);
                self.compare(a, b)
            }
        }
    }

    /// An operation whose flags can stand in for a comparison of its result with zero.
    fn flag_setter(&mut self, ty: Type) -> Value {
        let (op, a) = (self.dice.pick(&[And, And, Sub, Add, Xor]), self.operand(ty));
        let bit = 1 << self.dice.below(ty.bits() as usize);
        let b = if self.dice.one_in(3) { self.constant(ty, bit) } else { self.partner(a) };
        let value = self.binary(op, a, b);
        if self.dice.one_in(3) {
            self.keep(value);
        }
        value
    }

    /// An operation and its overflow test, in either order, and adjacent or not.
    fn checked_arithmetic(&mut self, ty: Type) -> Value {
        let (kind, a) = (self.dice.pick(Overflow::ALL), self.operand(ty));
        let b = self.partner(a);
        let before = self.dice.one_in(2).then(|| self.binary(kind.opcode(), a, b));
        self.maybe_clobber_flags();
        let test = self.emit(Inst::new(Overflows, Type::I32, [a, b]).with(kind as u64));
        let result = before.unwrap_or_else(|| self.binary(kind.opcode(), a, b));
        self.keep(result);
        test
    }

    fn maybe_clobber_flags(&mut self) {
        if self.dice.one_in(4) {
            let ty = self.dice.int_type();
            let (a, b) = (self.pooled(ty), self.pooled(ty));
            let value =
                if self.dice.one_in(2) { self.compare(a, b) } else { self.binary(Sub, a, b) };
            self.keep(value);
        }
    }

    /// An integer for a branch, select or guard to test.
    pub fn condition(&mut self) -> Value {
        let ty = self.dice.int_type();
        let condition = match self.dice.below(10) {
            7 => self.operand(ty),
            8 => self.flag_setter(ty),
            9 => {
                let narrow = self.predicate();
                self.widen(narrow)
            }
            _ => self.predicate(),
        };
        if self.dice.one_in(6) {
            self.keep(condition);
        }
        self.maybe_clobber_flags();
        condition
    }
}
