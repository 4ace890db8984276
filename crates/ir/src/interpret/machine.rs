//! The state that all frames share: pinned registers and the memory of stack slots.

use inlay_base::{OutOfMemory, Vec};

use super::{Fault, Host};
use crate::{Inst, Opcode, SlotData};

/// Slots have addresses from here on, above those that systems give to a program's data.
const STACK: u64 = 0x0070_0000_0000_0000;
const STACK_SPAN: u64 = 1 << 48;

/// What a new slot holds. It is not zero, so that a program that counts on zeros shows its fault.
const UNDEFINED: u8 = 0xa5;

/// The pinned registers and the live stack slots.
#[derive(Debug, Default)]
pub struct Machine {
    /// The pinned registers.
    pub pins: [u64; 4],
    bytes: Vec<u8>,
    /// The start and end in `bytes` of each live slot, in order.
    slots: Vec<(usize, usize)>,
}

impl Machine {
    /// The `len` bytes at `address`, if they lie within one live stack slot.
    pub fn slot_bytes(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let start = usize::try_from(address.checked_sub(STACK)?).ok()?;
        let slot = self.slots.partition_point(|slot| slot.0 <= start).checked_sub(1)?;
        self.bytes[..self.slots[slot].1].get_mut(start..)?.get_mut(..len)
    }

    pub(super) fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub(super) fn slot_address(&self, slot: usize) -> u64 {
        STACK + self.slots[slot].0 as u64
    }

    pub(super) fn stack_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Adds a slot, after a gap that catches small overruns.
    pub(super) fn push_slot(&mut self, slot: SlotData) -> Result<(), OutOfMemory> {
        let start = self.bytes.len().next_multiple_of(16) + 16;
        let end = start.checked_add(slot.size as usize).ok_or(OutOfMemory)?;
        self.bytes.resize(end, UNDEFINED)?;
        self.slots.push((start, end))
    }

    /// Keeps the first `count` slots.
    pub(super) fn truncate_slots(&mut self, count: usize) {
        self.slots.truncate(count);
        self.bytes.truncate(self.slots.last().map_or(0, |slot| slot.1));
    }

    /// Does an atomic access as a load and a store, since nothing else runs meanwhile.
    pub(super) fn atomic(
        &mut self,
        host: &mut impl Host,
        inst: &Inst,
        [base, b, c]: [u64; 3],
    ) -> Result<u64, u64> {
        let atomic = inst.atomic();
        let mut access = |op, bits| {
            self.access(host, &Inst { op, ..inst.with(atomic.mem().to_bits()) }, [base, 0, bits])
        };
        let old = if inst.op == Opcode::AtomicStore { 0 } else { access(Opcode::Load, 0)? };
        let new = match inst.op {
            Opcode::AtomicLoad => None,
            Opcode::AtomicCas => {
                ((old ^ b) << (64 - 8 * atomic.access.bytes(inst.ty)) == 0).then_some(c)
            }
            _ => Some(atomic.rmw.apply(old, b)),
        };
        new.map_or(Ok(old), |new| access(Opcode::Store, new).map(|_| old))
    }

    /// Does a load or store on its operands' values. Returns the value, or the faulting address.
    pub(super) fn access(
        &mut self,
        host: &mut impl Host,
        inst: &Inst,
        [base, index, stored]: [u64; 3],
    ) -> Result<u64, u64> {
        let mem = inst.mem();
        let base = mem.pin.map_or(base, |pin| self.pins[pin as usize]);
        let address = base.wrapping_add(index << mem.shift).wrapping_add(mem.offset as u64);
        let (len, store) = (mem.access.bytes(inst.ty) as usize, inst.op == Opcode::Store);
        let mut word = stored.to_le_bytes();
        let bytes = &mut word[..len];
        let done = if address.wrapping_sub(STACK) < STACK_SPAN {
            self.slot_bytes(address, len).ok_or(Fault).map(|slot| {
                if store { slot.copy_from_slice(bytes) } else { bytes.copy_from_slice(slot) }
            })
        } else if store {
            host.write(address, bytes)
        } else {
            host.read(address, bytes)
        };
        done.or(Err(address))?;
        let (bits, spare) = (u64::from_le_bytes(word), 64 - 8 * len);
        let extended = ((bits << spare) as i64 >> spare) as u64;
        Ok(if mem.access.is_signed() { extended & inst.ty.mask() } else { bits })
    }
}
