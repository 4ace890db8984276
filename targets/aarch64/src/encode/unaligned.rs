//! Loads and stores where an unaligned one would fault.
//!
//! The IR does not say which addresses are aligned, so the code tests each. An aligned access stays
//! one instruction, which other cores and devices see whole. Any other goes byte by byte.

use inlay_codegen::asm::Asm;
use inlay_codegen::reg::Reg;
use inlay_ir::{Access, Type};

use super::MemoryOp;
use super::branch::branch;
use super::moves::{access, point_at};
use crate::immediate;
use crate::registers::{X16, X17, ZR};
use crate::word::*;

/// The access `op` of two or more bytes, which loads the integer `dst` or else stores `src`.
pub fn checked_access(asm: &mut Asm, op: &MemoryOp, dst: Reg, [base, index, src]: [Reg; 3]) {
    let (word, base) = op.word.n(base).without_base();
    let bytes = 1 << word.scale();
    point_at(asm, base, op.offset);
    if index != Reg::NONE {
        ADD.wide().extended(op.extend, op.shift.into()).d(X16).n(X16).m(index).put(asm);
    }
    let (whole, done) = (asm.label(), asm.label());
    let low_bits = immediate::logical(Type::I32, bytes as u64 - 1).unwrap_or_default();
    ANDS.immediate(low_bits).n(X16).put(asm);
    branch(asm, Word::branch_if(Cc::EQ), whole);

    let (load, store) = (Word::load(Type::I32, Access::U8), Word::store(Type::I32, Access::U8));
    if dst != Reg::NONE {
        // The highest byte is extended as the whole would be.
        access(asm, word.of_one_byte().d(dst), X16, bytes - 1, op.trap);
        for byte in (0..bytes - 1).rev() {
            access(asm, load.d(X17), X16, byte, op.trap);
            ORR.sized(word.loaded_type()).shifted(Shift::Lsl, 8).d(dst).n(X17).m(dst).put(asm);
        }
    } else {
        // If either end faults, nothing has been written yet.
        if op.trap.is_some() {
            access(asm, load.d(ZR), X16, 0, op.trap);
        }
        for byte in (1..bytes).rev() {
            UBFM.extract(Type::I64, 8 * byte as u32, 8).d(X17).n(src).put(asm);
            access(asm, store.d(X17), X16, byte, op.trap);
        }
        access(asm, store.d(src), X16, 0, op.trap);
    }
    branch(asm, B, done);
    asm.bind(whole);
    access(asm, word.d(dst).d(src), X16, 0, op.trap);
    asm.bind(done);
}
