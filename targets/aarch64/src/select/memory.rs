//! Loads and stores. The encoder chooses the addressing mode.

use inlay_codegen::machine::{Rules, VReg};
use inlay_ir::{Access, Inst, Opcode, Value};

use super::{S, ZERO, source};
use crate::encode::{MemoryOp, Op};
use crate::moves::integer_like;
use crate::word::{Extension, Word};

/// How many instructions ahead to look for an access that could share part of an address.
const LOOKAHEAD: usize = 24;

/// Makes `word`, at the address of `inst`, yield `value`.
#[inline]
pub fn load(s: &mut S<'_>, value: Value, inst: &Inst, word: Word) {
    let dst = s.reg(value);
    access(s, inst, word, dst, VReg::NONE);
}

/// Selects the extension or bit cast `value` as a load, if its operand is one of just those bytes.
pub fn converting_load(s: &mut S<'_>, value: Value, inst: &Inst) -> bool {
    use Access::*;
    let Some(narrow) = s.movable_load(inst.args[0]) else { return false };
    let access = match (inst.op, narrow.mem().access) {
        (Opcode::Sext8, U8 | S8) => S8,
        (Opcode::Sext16, U16 | S16) => S16,
        (Opcode::Sext, Full) => S32,
        (Opcode::Sext, access) | (Opcode::Bitcast, access @ Full) => access,
        _ => return false,
    };
    s.absorb(inst.args[0]);
    load(s, value, narrow, Word::load(inst.ty, access));
    true
}

#[inline]
pub fn store(s: &mut S<'_>, inst: &Inst) {
    let (value, integer) = (inst.args[2], integer_like(inst.ty));
    let (ty, src) = match s.body.constant(value) {
        Some(0) => (integer, ZERO),
        // A float constant is cheaper to make in an integer register.
        Some(bits) if inst.ty.is_float() => (integer, s.constant(integer, bits)),
        _ => (inst.ty, source(s, value)),
    };
    access(s, inst, Word::store(ty, inst.mem().access), VReg::NONE, src);
}

#[inline(always)]
fn access(s: &mut S<'_>, inst: &Inst, word: Word, dst: VReg, stored: VReg) {
    let (mem, [base, index, _]) = (inst.mem(), inst.args);
    let word = mem.pin.map_or(word, |pin| word.n(s.pin(pin)));
    // An `i32` has zeros above it, so it serves as a whole register.
    let (index, extend) = match s.body.insts.lookup(index) {
        Some(&Inst { op: Opcode::Wrap, args: [x, ..], .. }) => (x, Extension::Uxtw),
        Some(&Inst { op: Opcode::Sext, args: [x, ..], .. }) => (x, Extension::Sxtw),
        _ => (index, Extension::Whole),
    };
    let recurs = index != Value::NONE && mem.offset != 0 && recurs(s, inst);
    let op =
        MemoryOp { word, offset: mem.offset, extend, shift: mem.shift, trap: mem.trap, recurs };
    let src = [s.reg(base), s.reg(index), stored];
    s.emit(Op::Access(op), Rules::NONE, dst, src);
}

/// Whether an access with the same base and index, and an offset, follows before any call.
#[inline]
fn recurs(s: &S<'_>, access: &Inst) -> bool {
    let later = s.following().iter().take(LOOKAHEAD);
    later.take_while(|inst| inst.op != Opcode::Call).any(|inst| {
        inst.args[1] == access.args[1]
            && inst.args[0] == access.args[0]
            && matches!(inst.op, Opcode::Load | Opcode::Store)
            && inst.mem().offset != 0
    })
}
