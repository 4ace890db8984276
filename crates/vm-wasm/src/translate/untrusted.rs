//! Fuel, and bounds that hold under speculation.

use core::mem::offset_of;

use inlay_jit::{Address, Opcode, Type, Value};

use super::Translator;
use crate::TrapKind;
use crate::module::layout::{self, CONFINED_PADDING, GATE, MEMORY_SIZE, class};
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

    /// `heap` at `index + offset`, or somewhere harmless unless the memory has `reach` bytes from
    /// `index` on.
    pub(super) fn confined_address(
        &mut self,
        heap: Address,
        index: Value,
        offset: u64,
        reach: u64,
    ) -> Address {
        let size = self.b.load(Type::I64, layout::word(MEMORY_SIZE));
        if reach <= CONFINED_PADDING {
            // This takes no account of the offset, so all near accesses from one index share it.
            let first = self.b.zext(index);
            return heap.index(self.b.confine(first, first, size), 0).offset(offset as i32);
        }
        let last = self.widened(index, reach - 1);
        // The offset may stay outside only if it is in bounds even from index zero.
        let (place, offset) = match i32::try_from(offset) {
            Ok(offset) if reach <= self.least_size() => (index, offset),
            _ => (self.widened(index, offset), 0),
        };
        heap.index(self.b.confine(place, last, size), 0).offset(offset)
    }

    /// An index that has been checked against `len`, in the form to access a table with.
    pub(super) fn confined_index(&mut self, index: Value, len: Value) -> Value {
        if self.confined { self.b.confine(index, index, len) } else { index }
    }

    /// The address of a callee whose type has been checked, or null if that check was mispredicted.
    pub(super) fn confined_callee(&mut self, callee: Value, found: Value, wanted: Value) -> Value {
        if !self.confined {
            return callee;
        }
        let (difference, one) = (self.b.binary(Opcode::Xor, found, wanted), self.b.i32(1));
        self.b.confine(callee, difference, one)
    }
}
