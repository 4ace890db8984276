//! The moves that the register allocator asks for.

use inlay_codegen::reg::Reg;
use inlay_codegen::{Place, RelocKind, Source, Unwind};
use inlay_ir::{Symbol, Type};

use super::forms::{Arg, Form, Out};
use crate::op::Size;
use crate::regs::RAX;

pub const PUSH: Form = Form::one(0x50);
pub const POP: Form = Form::one(0x58);
const MOV_IMM: Form = Form::one(0xb8);

#[inline(always)]
fn arg_of(place: Place) -> Arg {
    match place {
        Place::Reg(reg) => Arg::Reg(reg),
        Place::Stack(offset) => Arg::stack(offset),
    }
}

#[inline]
pub fn copy(out: &mut Out<'_>, ty: Type, to: Place, from: Source, keep_flags: bool) {
    let size = Size::of(ty);
    match (to, from) {
        (Place::Reg(reg), Source::Place(from)) => out.load(size, reg, arg_of(from)),
        (Place::Reg(reg), Source::Bits(bits)) => constant(out, size, reg, bits, keep_flags),
        (Place::Reg(reg), Source::Symbol(symbol)) => address(out, reg, symbol),
        (Place::Reg(reg), Source::FrameAddr(offset)) => out.lea(Size::B64, reg, Arg::stack(offset)),
        (Place::Stack(to), Source::Place(Place::Reg(reg))) => out.store(size, Arg::stack(to), reg),
        (Place::Stack(to), Source::Place(Place::Stack(from))) => {
            // Both `push` and `pop` address memory with the stack pointer at its higher value.
            push_slot(out, from);
            pop_slot(out, to);
        }
        (Place::Stack(to), Source::Bits(bits)) if i32::try_from(ty.signed(bits)).is_ok() => {
            out.store_imm(size, Arg::stack(to), bits as i32);
        }
        (Place::Stack(to), _) => {
            // Borrow a register. Pushing it moves every offset by eight.
            let from = if let Source::FrameAddr(offset) = from {
                Source::FrameAddr(offset + 8)
            } else {
                from
            };
            push(out, RAX);
            copy(out, Type::I64, Place::Reg(RAX), from, true);
            out.store(Size::B64, Arg::stack(to + 8), RAX);
            pop(out, RAX);
        }
    }
}

#[inline]
pub fn push(out: &mut Out<'_>, reg: Reg) {
    out.with_reg(PUSH, reg);
    out.0.note(Unwind::Grew(8));
}

#[inline]
pub fn pop(out: &mut Out<'_>, reg: Reg) {
    out.with_reg(POP, reg);
    out.0.note(Unwind::Grew(-8));
}

pub fn push_slot(out: &mut Out<'_>, offset: u32) {
    out.group(Form::one(0xff), 6, Arg::stack(offset));
    out.0.note(Unwind::Grew(8));
}

pub fn pop_slot(out: &mut Out<'_>, offset: u32) {
    out.group(Form::one(0x8f), 0, Arg::stack(offset));
    out.0.note(Unwind::Grew(-8));
}

pub fn constant(out: &mut Out<'_>, size: Size, reg: Reg, bits: u64, keep_flags: bool) {
    if bits == 0 && (reg.is_float() || !keep_flags) {
        out.zero(reg);
    } else if reg.is_float() {
        let literal = out.0.literal(bits);
        out.load(size, reg, Arg::Label(literal));
    } else if u32::try_from(bits).is_ok() {
        out.with_reg(MOV_IMM, reg);
        out.0.put(bits, 4);
    } else if let Ok(imm) = i32::try_from(bits as i64) {
        out.store_imm(Size::B64, Arg::Reg(reg), imm);
    } else {
        out.with_reg(MOV_IMM.wide(Size::B64), reg);
        out.0.put(bits, 8);
    }
}

pub fn address(out: &mut Out<'_>, reg: Reg, symbol: Symbol) {
    out.with_reg(MOV_IMM.wide(Size::B64), reg);
    out.0.reloc(RelocKind::Address, symbol);
    out.0.put(0, 8);
}
