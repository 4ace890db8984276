//! Fuel, and bounds that hold under speculation.

use core::mem::offset_of;

use inlay_jit::{Address, Opcode, Type, Value};

use super::Translator;
use crate::TrapKind;
use crate::module::layout::{self, GATE, MEMORY_SIZE, class};
use crate::store::Gate;

impl Translator<'_> {
    /// Spends a unit of fuel, if code is metered.
    #[inline(always)]
    pub(super) fn meter(&mut self) {
        if self.metered {
            let gate = self.b.load(Type::I64, layout::word(GATE));
            let fuel = Address::new(gate).offset(offset_of!(Gate, fuel) as i32).alias(class::FUEL);
            let is_spent = self.b.spend_fuel(fuel, 1);
            self.b.trap_if(is_spent, TrapKind::OutOfFuel.code());
        }
    }

    /// The place in the memory of `bytes` at `index + offset`, or zero if they are not all within it.
    pub(super) fn confined_place(&mut self, index: Value, offset: u64, bytes: u64) -> Value {
        let index = self.b.zext(index);
        let [first, last] =
            [offset, offset + bytes - 1].map(|n| self.b.binary_imm(Opcode::Add, index, n as i64));
        let size = self.b.load(Type::I64, layout::word(MEMORY_SIZE));
        self.b.confine(first, last, size)
    }

    /// An index that has been checked against `len`, in the form to access a table with.
    pub(super) fn confined_index(&mut self, index: Value, len: Value) -> Value {
        if self.confined { self.b.confine(index, index, len) } else { index }
    }
}
