//! Atomic accesses and fences.

use inlay_ir::Opcode::*;
use inlay_ir::{Access, Atomic, Inst, Mem, MemoryOrder, Rmw, Type, Value};

use super::Gen;
use super::memory::WORK;
use crate::contract::FAULT;

impl Gen<'_, '_> {
    /// One of them, between two plain loads of the same bytes.
    pub fn atomic(&mut self) {
        use MemoryOrder::*;
        let op = self.dice.pick(&[AtomicLoad, AtomicStore, AtomicRmw, AtomicRmw, AtomicCas, Fence]);
        let mut atomic = Atomic::new(self.dice.pick(match op {
            AtomicLoad => &[Relaxed, Acquire, SeqCst],
            AtomicStore => &[Relaxed, Release, SeqCst],
            Fence => &[Acquire, Release, AcqRel, SeqCst],
            _ => MemoryOrder::ALL,
        }));
        if op == Fence {
            self.emit(Inst::new(op, Type::I32, []).with(atomic.to_bits()));
            return;
        }
        let ty = self.dice.int_type();
        let suits = |access: &Access| access.suits(ty) && !access.is_signed();
        atomic.access = self.dice.find(Access::ALL, suits).unwrap_or(Access::Full);
        atomic.rmw = if op == AtomicRmw { self.dice.pick(Rmw::ALL) } else { Rmw::Swap };
        atomic.trap = self.dice.one_in(5).then_some(FAULT);

        let size = atomic.access.bytes(ty);
        let start = WORK[0].start + (self.dice.range(0..=16 / size) * size) as i32;
        atomic.offset = self.dice.pick(&[start, start, 0, -4099, 1 << 24, i32::MIN]);
        let bias = i64::from(start) - i64::from(atomic.offset);
        let base = self.with_constant(Add, self.buffer, bias as u64);
        let mem =
            Mem { offset: start, access: atomic.access, alias: WORK[0].alias, ..Mem::default() };
        let plain = Inst::new(Load, ty, [self.buffer]).with(mem.to_bits());

        let before = self.emit(plain);
        let mut args = [base, Value::NONE, Value::NONE];
        if op != AtomicLoad {
            args[1] = self.operand(ty);
        }
        if op == AtomicCas {
            args[2] = args[1];
            // Bits beyond the access must not make it fail.
            let differing = self.dice.pick(&[0, 1, u64::MAX << 1 << (8 * size - 1)]);
            args[1] = self.with_constant(Xor, before, differing);
        }
        let old = self.emit(Inst::new(op, ty, args).with(atomic.to_bits()));
        if op.has_value() && !self.dice.one_in(4) {
            self.keep(old);
        }
        let after = self.emit(plain);
        self.keep(after);
    }
}
