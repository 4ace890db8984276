//! Loads and stores. The encoder chooses the addressing mode.

use inlay_codegen::machine::{Rules, VReg};
use inlay_ir::{Access, Inst, Opcode, Type, Value};

use super::{Choice, S, ZERO, bitcast, source};
use crate::encode::moves::integer_like;
use crate::encode::{MemoryOp, Op, Way};
use crate::word::{ADD, Extension, Word};

/// How many instructions ahead to look for an access that could share part of an address.
const LOOKAHEAD: usize = 24;

/// Makes a load of this type and kind, at the address of `inst`, yield `value`.
#[inline]
pub fn load(s: &mut S<'_>, value: Value, inst: &Inst, ty: Type, kind: Access) {
    let dst = s.reg(value);
    if ty.is_float() && needs_check(s, inst) {
        let bits = s.temp(integer_like(ty));
        access(s, inst, Word::load(integer_like(ty), kind), bits, VReg::NONE);
        return bitcast(s, ty, dst, bits);
    }
    access(s, inst, Word::load(ty, kind), dst, VReg::NONE);
}

/// Whether the access `inst` would fault if it were unaligned, and may be.
#[inline(always)]
fn needs_check(s: &S<'_>, inst: &Inst) -> bool {
    s.env.strict_align && !is_aligned(s, inst)
}

fn is_aligned(s: &S<'_>, inst: &Inst) -> bool {
    let (mem, [base, index, _]) = (inst.mem(), inst.args);
    let slot = s.body.insts.lookup(base).filter(|base| base.op == Opcode::SlotAddr);
    let steps = [
        slot.map_or(1, |slot| s.body.slots[slot.slot()].align),
        if index == Value::NONE { 0 } else { 1 << mem.shift },
        mem.offset as u32,
    ];
    steps.iter().all(|step| step.is_multiple_of(mem.access.bytes(inst.ty)))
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
    load(s, value, narrow, inst.ty, access);
    true
}

#[inline]
pub fn store(s: &mut S<'_>, inst: &Inst) {
    let (value, integer) = (inst.args[2], integer_like(inst.ty));
    let (ty, src) = match s.body.constant(value) {
        Some(0) => (integer, ZERO),
        // A float constant is cheaper to make in an integer register.
        Some(bits) if inst.ty.is_float() => (integer, s.constant(integer, bits)),
        _ if inst.ty.is_float() && needs_check(s, inst) => {
            let (bits, float) = (s.temp(integer), s.reg(value));
            bitcast(s, integer, bits, float);
            (integer, bits)
        }
        _ => (inst.ty, source(s, value)),
    };
    access(s, inst, Word::store(ty, inst.mem().access), VReg::NONE, src);
}

#[cfg_attr(not(small), inline(always))]
#[cfg_attr(small, inline(never))]
fn access(s: &mut S<'_>, inst: &Inst, word: Word, dst: VReg, stored: VReg) {
    let (mem, [base, index, _]) = (inst.mem(), inst.args);
    let word = mem.pin.map_or(word, |pin| word.n(s.pin(pin)));
    // An `i32` has zeros above it, so it serves as a whole register.
    let (index, extend) = match s.body.insts.lookup(index) {
        Some(&Inst { op: Opcode::Wrap, args: [x, ..], .. }) => (x, Extension::Uxtw),
        Some(&Inst { op: Opcode::Sext, args: [x, ..], .. }) => (x, Extension::Sxtw),
        _ => (index, Extension::Whole),
    };
    let way = if needs_check(s, inst) {
        Way::Checked
    } else if index != Value::NONE && mem.offset != 0 && recurs(s, inst) {
        Way::Recurs
    } else {
        Way::Plain
    };
    let mut op =
        MemoryOp { word, offset: mem.offset, extend, shift: mem.shift, trap: mem.trap, way };
    let mut src = [s.reg(base), s.reg(index), stored];
    if s.env.hides(Type::I64, mem.offset as u64) {
        src[1] = hide_offset(s, &mut op, src[1]);
    }
    s.emit(Op::Access(op), Rules::NONE, dst, src);
}

/// Moves the offset into the index, by way of a register, and gives the new index.
#[cold]
fn hide_offset(s: &mut S<'_>, op: &mut MemoryOp, index: VReg) -> VReg {
    let mut sum = s.constant(Type::I64, op.offset as u64);
    if index != VReg::NONE {
        let add = ADD.wide().extended(op.extend, op.shift.into());
        sum = Choice::new(add, [sum, index]).compute(s, Type::I64);
    }
    *op = MemoryOp { offset: 0, extend: Extension::Whole, shift: 0, ..*op };
    sum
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
