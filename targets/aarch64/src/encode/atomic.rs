//! Atomic accesses, with the exclusive pairs of Armv8.0.
//!
//! `ldar` never passes an earlier `stlr`, so acquiring and releasing also serve for `seq_cst`.

use inlay_codegen::Operands;
use inlay_codegen::asm::Asm;
use inlay_ir::{MemoryOrder, Opcode, Rmw, TrapCode, Type};

use super::branch::branch;
use super::moves::put_access;
use crate::registers::X17;
use crate::word::*;

/// An access other than a relaxed load or store. Its sources are the base and then its values.
/// `atomic_rmw` has a scratch register after those.
#[derive(Clone, Copy, Debug)]
pub struct AtomicOp {
    pub op: Opcode,
    pub rmw: Rmw,
    pub order: MemoryOrder,
    /// The logarithm of its size.
    pub scale: u8,
    pub trap: Option<TrapCode>,
}

#[inline(never)]
pub fn encode(asm: &mut Asm, op: &AtomicOp, Operands { dst, src: [base, a, b], .. }: Operands) {
    let access =
        |asm: &mut Asm, word: Word| put_access(asm, word.of_size(op.scale).n(base), op.trap);
    match op.op {
        Opcode::AtomicLoad => return access(asm, LDAR.d(dst)),
        Opcode::AtomicStore => return access(asm, STLR.d(a)),
        _ => {}
    }
    let (again, done) = (asm.label(), asm.label());
    let ty = if op.scale == 3 { Type::I64 } else { Type::I32 };
    asm.bind(again);
    access(asm, LDXR.ordered(op.order.acquires()).d(dst));
    let mut combine = |word: Word| {
        word.sized(ty).d(X17).n(dst).m(a).put(asm);
        (X17, b)
    };
    let (new, status) = match op.rmw {
        Rmw::Add => combine(ADD),
        Rmw::Sub => combine(SUB),
        Rmw::And => combine(AND),
        Rmw::Or => combine(ORR),
        Rmw::Xor => combine(EOR),
        Rmw::Swap if op.op == Opcode::AtomicRmw => (a, X17),
        Rmw::Swap => {
            use Extension::*;
            let low_bytes = [Uxtb, Uxth, Uxtw, Whole][usize::from(op.scale)];
            SUBS.sized(ty).extended(low_bytes, 0).n(dst).m(a).put(asm);
            branch(asm, Word::branch_if(Cc::NE), done);
            (b, X17)
        }
    };
    access(asm, STXR.ordered(op.order.releases()).d(new).m(status));
    branch(asm, CBZ.d(status).taken(false), again);
    asm.bind(done);
}
