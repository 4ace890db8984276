//! Where operands come from, and where unused values go.

use inlay_ir::eval::float_bits;
use inlay_ir::{Effect, FloatCond, Inst, IntCond, Opcode, Shape, Type, Value};

use super::Gen;

impl Gen<'_, '_> {
    pub fn ty(&self, value: Value) -> Type {
        self.writer.body.ty(value)
    }

    /// Appends an instruction, with any reference revealed whose bits it shows, and notes whether its
    /// result is loose.
    pub fn emit(&mut self, mut inst: Inst) -> Value {
        match inst.op {
            Opcode::Store => inst.args[2] = self.revealed(inst.args[2]),
            Opcode::RefCast => inst.args[0] = self.revealed(inst.args[0]),
            _ => {}
        }
        let loose = |position: usize| self.loose.contains(&inst.args[position]);
        let loose = match inst.op {
            Opcode::FNeg | Opcode::FAbs | Opcode::FCopysign => loose(0),
            Opcode::Select => loose(1) || loose(2),
            Opcode::Promote | Opcode::Demote => true,
            op => matches!(op.shape(), Shape::FloatUnary | Shape::FloatBinary),
        };
        self.cost += self.scope.trips;
        let value = self.writer.push(inst);
        self.loose.extend(loose.then_some(value));
        value
    }

    pub fn keep(&mut self, value: Value) {
        self.scope.pool.push(value);
    }

    /// A constant. It may be one that was written in a block that does not dominate this one.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let inst = Inst::constant(ty, bits);
        let mut earlier = self.constants.iter().rev().take(64);
        earlier.find(|&&value| self.writer.body.insts[value] == inst).copied().unwrap_or_else(
            || {
                let value = self.writer.push(inst);
                self.constants.push(value);
                value
            },
        )
    }

    pub fn any_constant(&mut self, ty: Type) -> Value {
        let bits = self.dice.bits(ty);
        self.constant(ty, bits)
    }

    pub fn binary(&mut self, op: Opcode, a: Value, b: Value) -> Value {
        self.emit(Inst::new(op, self.ty(a), [a, b]))
    }

    pub fn with_constant(&mut self, op: Opcode, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn unary(&mut self, op: Opcode, to: Type, a: Value) -> Value {
        self.emit(Inst::new(op, to, [a]))
    }

    pub fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.emit(Inst::new(Opcode::ICmp, Type::I32, [a, b]).with(cond as u64))
    }

    pub fn fcmp(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.emit(Inst::new(Opcode::FCmp, Type::I32, [a, b]).with(cond as u64))
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Inst::new(Opcode::Select, self.ty(a), [condition, a, b]))
    }

    /// A value of the pool, most often a recent one.
    pub fn pooled(&mut self, ty: Type) -> Value {
        let reach = self.dice.pick(&[3, 8, usize::MAX]);
        let pool = self.scope.pool.iter().rev().copied();
        let candidates: Vec<_> = pool.filter(|&value| self.ty(value) == ty).take(reach).collect();
        if candidates.is_empty() { self.plain_load(ty) } else { self.dice.pick(&candidates) }
    }

    /// Any value. A new load or expression gets no other use, so a back end is free to fuse it.
    pub fn operand(&mut self, ty: Type) -> Value {
        self.nesting += 1;
        let value = match self.dice.below(12) {
            7 | 8 => self.any_constant(ty),
            9 if self.nesting < 3 => self.load(ty),
            10 if self.nesting < 3 => self.expression(ty),
            11 if self.nesting < 3 && ty.is_int() => self.fusible(ty),
            _ => self.pooled(ty),
        };
        self.nesting -= 1;
        value
    }

    /// A second operand to go with `first`: often a constant, and sometimes `first` again.
    pub fn partner(&mut self, first: Value) -> Value {
        match self.dice.below(16) {
            15 => first,
            10.. => self.any_constant(self.ty(first)),
            _ => self.operand(self.ty(first)),
        }
    }

    /// An integer from 0 to `mask`.
    pub fn masked(&mut self, ty: Type, mask: u64) -> Value {
        let value = self.pooled(ty);
        self.with_constant(Opcode::And, value, mask)
    }

    /// The value, in a form whose bits are the same under every compiler.
    pub fn exact(&mut self, value: Value) -> Value {
        if !self.loose.contains(&value) {
            return value;
        }
        let ty = self.ty(value);
        let nan = self.constant(ty, float_bits(ty, f64::NAN));
        let is_nan = self.fcmp(FloatCond::Unordered, value, value);
        let exact = self.select(is_nan, nan, value);
        self.loose.remove(&exact);
        exact
    }

    pub fn exact_operand(&mut self, ty: Type) -> Value {
        let value = self.operand(ty);
        self.exact(value)
    }

    /// Computes an earlier value again, for value numbering and load forwarding to find.
    pub fn repeat(&mut self) {
        let insts = &self.writer.body.insts;
        let repeatable = |&value: &Value| {
            let op = insts[value].op;
            op == Opcode::Load || matches!(op.effect(), Effect::Pure | Effect::Traps)
        };
        let Some(earlier) = self.dice.find(&self.scope.pool, repeatable) else { return };
        let mut inst = insts[earlier];
        let symmetric = matches!(
            inst.op.shape(),
            Shape::IntBinary | Shape::IntCompare | Shape::FloatCompare | Shape::Overflow
        );
        if symmetric && self.dice.one_in(2) {
            inst.args.swap(0, 1);
        }
        let value = self.emit(inst);
        self.keep(value);
    }

    /// Logs most of the unused values from position `first` of the pool on. The rest are dead code.
    pub fn log_unused(&mut self, first: usize) {
        for position in first..self.scope.pool.len() {
            let value = self.scope.pool[position];
            if !self.writer.is_used(value) && !self.dice.one_in(12) {
                self.log(value);
            }
        }
        if self.dice.one_in(8) {
            self.emit(Inst::new(Opcode::Nop, Type::I32, []));
        }
    }

    /// Keeps more values live across some statements than any target has registers.
    pub fn pressure(&mut self) {
        let types = self.dice.types(44);
        let values: Vec<_> = types.into_iter().map(|ty| self.plain_load(ty)).collect();
        self.scope.pool.extend(&values);
        self.nested();
        values.into_iter().for_each(|value| self.log(value));
    }

    /// The length of a chain. A module has at most one that is really long.
    pub fn chain_length(&mut self) -> u32 {
        let wanted = self.plan.chain > 20 && self.scope.depth > 0 && self.scope.trips <= 4;
        if wanted { std::mem::replace(&mut self.plan.chain, 20) } else { 20 }
    }

    /// A long run of dependent instructions, which puts the ends of a branch far apart.
    pub fn long_chain(&mut self) {
        let (length, ty) = (self.chain_length(), self.dice.int_type());
        let (mut value, step) = (self.plain_load(ty), self.pooled(ty));
        let (cost, count) = (self.cost, self.constant(ty, 7));
        for _ in 0..length {
            value = self.binary(Opcode::Add, value, step);
            value = self.binary(Opcode::Rotl, value, count);
        }
        // Leave the allowance for calls alone, or a long chain would never meet one.
        self.cost = cost + length as usize / 8;
        self.keep(value);
    }
}
