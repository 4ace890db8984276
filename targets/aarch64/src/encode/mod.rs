//! Encoding selected operations.

pub mod atomic;
pub mod branch;
pub mod frame;
mod indexed;
pub mod moves;
mod unaligned;

use inlay_codegen::Operands;
use inlay_codegen::asm::Asm;
use inlay_codegen::reg::Reg;
use inlay_ir::{TrapCode, Type};

use self::atomic::AtomicOp;
use self::branch::branch;
use self::indexed::indexed_access;
use self::moves::access;
use self::unaligned::checked_access;
use crate::registers::X17;
use crate::word::*;

/// A selected operation.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// One instruction, which lacks only its registers.
    Plain(Word),
    /// A float instruction that reads source 1 and changes part of a copy of source 0.
    Insert(Word),
    /// A load or store. The sources are the base, the index and the value to store.
    Access(MemoryOp),
    Atomic(AtomicOp),
    /// A division or remainder, with the traps that its divisor can cause.
    Divide(Division),
}

const _: () = assert!(size_of::<Op>() <= 12);

#[derive(Clone, Copy, Debug)]
pub struct MemoryOp {
    /// It has the base already, if that is pinned.
    pub word: Word,
    pub offset: i32,
    pub extend: Extension,
    pub shift: u8,
    pub trap: Option<TrapCode>,
    pub way: Way,
}

/// What the encoder should know of an access's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Plain,
    /// Another access soon adds an offset to the same base and index.
    Recurs,
    /// It may be unaligned, where that would fault. The access is of an integer.
    Checked,
}

#[derive(Clone, Copy, Debug)]
pub struct Division {
    pub ty: Type,
    pub signed: bool,
    pub remainder: bool,
    pub check_zero: bool,
    pub check_overflow: bool,
}

#[inline(always)]
pub fn encode(asm: &mut Asm, op: &Op, operands: Operands) {
    let Operands { dst, src: [a, b, c], .. } = operands;
    match op {
        Op::Plain(word) => word.d(dst).n(a).m(b).a(c).put(asm),
        Op::Access(op) if op.way == Way::Checked => checked_access(asm, op, dst, [a, b, c]),
        Op::Access(op) => {
            let (word, base) = op.word.n(a).d(dst).d(c).without_base();
            match b.some() {
                Some(index) => indexed_access(asm, op, word, base, index),
                None => access(asm, word, base, op.offset, op.trap),
            }
        }
        Op::Atomic(op) => atomic::encode(asm, op, operands),
        Op::Insert(word) => {
            if dst != a {
                FMOV.precision(Type::F64).d(dst).n(a).put(asm);
            }
            word.d(dst).n(b).put(asm);
        }
        Op::Divide(division) => divide(asm, division, dst, a, b),
    }
}

/// The hardware never traps: it gives 0 for a zero divisor, and wraps `MIN / -1`.
fn divide(asm: &mut Asm, op: &Division, dst: Reg, dividend: Reg, divisor: Reg) {
    let ty = op.ty;
    if op.check_zero {
        let trap = asm.trap_label(TrapCode::DIVISION_BY_ZERO);
        branch(asm, CBZ.sized(ty).d(divisor), trap);
    }
    if op.check_overflow {
        // If the divisor is -1, subtract 1 from the dividend: only the least integer overflows.
        ADDS.sized(ty).immediate(1 << 10).n(divisor).put(asm);
        CCMP_IMM.sized(ty).with(1 << 16).both(Cc::EQ, Cc::VS).n(dividend).put(asm);
        let trap = asm.trap_label(TrapCode::INTEGER_OVERFLOW);
        branch(asm, Word::branch_if(Cc::VS), trap);
    }
    let quotient = if op.remainder { X17 } else { dst };
    let word = if op.signed { SDIV } else { UDIV };
    word.sized(ty).d(quotient).n(dividend).m(divisor).put(asm);
    if op.remainder {
        MADD.subtracting().sized(ty).d(dst).n(quotient).m(divisor).a(dividend).put(asm);
    }
}
