//! Atomic accesses and fences.

use inlay_codegen::machine::{INT_SCRATCH, Rules, VReg};
use inlay_ir::{Atomic, Inst, MemoryOrder, Opcode, Rmw, Type, Value};

use super::arithmetic::with_immediate;
use super::{Choice, S, ZERO};
use crate::encode::atomic::AtomicOp;
use crate::encode::{MemoryOp, Op, Way};
use crate::word::*;

#[inline(never)]
pub fn select(s: &mut S<'_>, value: Value, inst: &Inst) {
    let (op, Atomic { order, rmw, offset, access, trap }) = (inst.op, inst.atomic());
    if op == Opcode::Fence {
        let word = if order.releases() { DMB_ISH } else { DMB_ISHLD };
        return Choice::new(word, []).emit(s, ZERO);
    }
    let [mut base, a, mut b] = inst.args.map(|arg| s.reg(arg));
    if offset != 0 {
        let sum = match with_immediate(ADD, Type::I64, offset as u64) {
            Some(word) => Choice::new(word, [base]),
            None => Choice::new(ADD.wide(), [base, s.constant(Type::I64, offset as u64)]),
        };
        base = sum.compute(s, Type::I64);
    }
    let dst = if op.has_value() { s.reg(value) } else { VReg::NONE };
    let is_loop = matches!(op, Opcode::AtomicRmw | Opcode::AtomicCas);
    if !is_loop && order == MemoryOrder::Relaxed {
        let word = if op.has_value() { Word::load } else { Word::store }(inst.ty, access);
        let (extend, way) = (Extension::Whole, Way::Plain);
        let op = MemoryOp { word, offset: 0, extend, shift: 0, trap, way };
        return s.emit(Op::Access(op), Rules::NONE, dst, [base, VReg::NONE, a]);
    }
    if rmw != Rmw::Swap {
        b = INT_SCRATCH;
    }
    let scale = access.bytes(inst.ty).ilog2() as u8;
    let rules = if is_loop { Rules::EARLY } else { Rules::NONE };
    s.emit(Op::Atomic(AtomicOp { op, rmw, order, scale, trap }), rules, dst, [base, a, b]);
}
