//! Atomic accesses and fences.

use inlay_ir::{Access, AliasClass, Atomic, Inst, MemoryOrder, Opcode, Rmw, Type, Value};

use crate::{Address, Builder};

/// Each of these may read and write all memory, whatever its address's alias class, so it is never
/// moved, merged or dropped. The address must be a multiple of the size. A narrow `access` is
/// unsigned.
impl Builder {
    /// Reads an integer or a reference atomically. The order cannot release.
    pub fn atomic_load(
        &mut self,
        ty: Type,
        access: Access,
        at: Address,
        order: MemoryOrder,
    ) -> Value {
        let inst = Inst::new(Opcode::AtomicLoad, ty, []);
        self.atomic_at(inst, Atomic { access, ..Atomic::new(order) }, at)
    }

    /// Writes `value` atomically. The order cannot acquire.
    pub fn atomic_store(&mut self, value: Value, access: Access, at: Address, order: MemoryOrder) {
        let inst = Inst::new(Opcode::AtomicStore, self.type_or_any(value), [Value::NONE, value]);
        self.atomic_at(inst, Atomic { access, ..Atomic::new(order) }, at);
    }

    /// Combines memory with `value` atomically, and yields what it held.
    pub fn atomic_rmw(
        &mut self,
        rmw: Rmw,
        value: Value,
        access: Access,
        at: Address,
        order: MemoryOrder,
    ) -> Value {
        let inst = Inst::new(Opcode::AtomicRmw, self.type_or_any(value), [Value::NONE, value]);
        self.atomic_at(inst, Atomic { rmw, access, ..Atomic::new(order) }, at)
    }

    /// Writes `new` if memory holds `expected`, atomically, and yields what it held.
    pub fn atomic_cas(
        &mut self,
        expected: Value,
        new: Value,
        access: Access,
        at: Address,
        order: MemoryOrder,
    ) -> Value {
        let inst =
            Inst::new(Opcode::AtomicCas, self.type_or_any(new), [Value::NONE, expected, new]);
        self.atomic_at(inst, Atomic { access, ..Atomic::new(order) }, at)
    }

    /// Orders the accesses around it. The order cannot be relaxed.
    pub fn fence(&mut self, order: MemoryOrder) {
        self.atomic(Inst::new(Opcode::Fence, Type::I32, []).with(Atomic::new(order).to_bits()));
    }

    /// The instruction has only a base and an offset, so the rest of the address is computed first.
    fn atomic_at(&mut self, mut inst: Inst, atomic: Atomic, at: Address) -> Value {
        let (mut base, index, mem) = at.parts();
        if mem.shift > 3 {
            self.misuse(inst.op.name(), "an index can be shifted by 3 at most");
        }
        if mem.alias == AliasClass::READ_ONLY && inst.op != Opcode::AtomicLoad {
            self.misuse(inst.op.name(), "a store cannot be read-only");
        }
        if let Some(pin) = mem.pin {
            base = self.get_pinned(pin);
        }
        if let Some(mut index) = index {
            if self.type_of(base) == Some(Type::Ref) {
                base = self.convert(Opcode::RefCast, Type::I64, base);
            }
            if self.type_of(index) == Some(Type::I32) {
                index = self.zext(index);
            }
            let scaled = self.binary_imm(Opcode::Shl, index, mem.shift.into());
            base = self.add(base, scaled);
        }
        inst.args[0] = base;
        self.atomic(inst.with(Atomic { offset: mem.offset, trap: mem.trap, ..atomic }.to_bits()))
    }

    /// Checks and appends any instruction of [`Shape::Atomic`](inlay_ir::Shape::Atomic).
    pub(crate) fn atomic(&mut self, inst: Inst) -> Value {
        self.checked(inst, |b, inst| {
            let value = b.append(inst)?;
            b.forget_memory(value);
            Ok(value)
        })
    }
}
