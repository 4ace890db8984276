//! What keeps an untrusted guest within its time and its memory.

use inlay_ir::{Inst, IntCond, Opcode, Type, Value};

use crate::{Address, Builder};

impl Builder {
    /// Takes `cost` from the signed 64-bit `counter`, and yields whether that is now negative. A
    /// guest cannot run for ever if its VM does this on entry to each function and at the head of each
    /// loop, and then traps with [`OUT_OF_FUEL`](inlay_ir::TrapCode::OUT_OF_FUEL), deoptimises or
    /// calls out. The counter belongs to the thread that runs the code.
    pub fn spend_fuel(&mut self, counter: Address, cost: u32) -> Value {
        let before = self.load(Type::I64, counter);
        let after = self.binary_imm(Opcode::Sub, before, cost.into());
        self.store(after, counter);
        self.icmp_imm(IntCond::Slt, after, 0)
    }

    /// The integer `value` if `index` is below `limit`, unsigned, and otherwise zero. Use it between
    /// a bounds check and its access: unlike the check, it also holds while the processor speculates.
    pub fn confine(&mut self, value: Value, index: Value, limit: Value) -> Value {
        let inst = Inst::new(Opcode::Confine, self.type_or_any(value), [value, index, limit]);
        self.checked(inst, Self::number)
    }
}
