//! Moves, constants and memory accesses at any offset. None of this changes the flags.

use inlay_codegen::asm::Asm;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Place, RelocKind, Source, Unwind};
use inlay_ir::{Access, Symbol, TrapCode, Type};

use super::branch::branch;
use crate::immediate;
use crate::registers::{SP, X16, X17, ZR};
use crate::word::*;

/// What two `add` instructions can reach. Every frame is smaller.
const ADD_REACH: u32 = 1 << 24;

#[inline]
pub fn copy(asm: &mut Asm, ty: Type, to: Place, from: Source) {
    let offset = match to {
        Place::Reg(dst) => return fill(asm, ty, dst, from),
        Place::Stack(offset) => offset as i32,
    };
    let (ty, src) = match from {
        Source::Place(Place::Reg(src)) => (ty, src),
        Source::Bits(0) => (integer_like(ty), ZR),
        _ => {
            fill(asm, integer_like(ty), X17, from);
            (integer_like(ty), X17)
        }
    };
    access(asm, Word::store(ty, Access::Full).d(src), SP, offset, None);
}

/// Copies a constant that appears in the code only under `key`.
#[cold]
pub fn blinded(asm: &mut Asm, ty: Type, to: Place, bits: u64, key: u64) {
    let width = if bits >> 32 == 0 { Type::I32 } else { Type::I64 };
    let dst = match to {
        Place::Reg(reg) if !reg.is_float() => reg,
        _ => X17,
    };
    constant(asm, dst, (bits ^ key) & width.mask());
    constant(asm, X16, key & width.mask());
    EOR.sized(width).d(dst).n(dst).m(X16).put(asm);
    match to {
        Place::Reg(reg) if reg == dst => {}
        Place::Reg(reg) => FMOV_FROM_INT.sized(ty).precision(ty).d(reg).n(dst).put(asm),
        Place::Stack(_) => copy(asm, integer_like(ty), to, Source::Place(Place::Reg(dst))),
    }
}

/// The integer type that is as wide as `ty`.
#[inline(always)]
pub fn integer_like(ty: Type) -> Type {
    if ty.is_wide() { Type::I64 } else { Type::I32 }
}

#[inline]
fn fill(asm: &mut Asm, ty: Type, dst: Reg, from: Source) {
    match from {
        Source::Place(Place::Reg(src)) if ty.is_float() => {
            FMOV.precision(ty).d(dst).n(src).put(asm)
        }
        Source::Place(Place::Reg(src)) => ORR.sized(ty).d(dst).m(src).put(asm),
        Source::Place(Place::Stack(offset)) => {
            access(asm, Word::load(ty, Access::Full).d(dst), SP, offset as i32, None);
        }
        Source::Bits(bits) if ty.is_float() => float_constant(asm, ty, dst, bits),
        Source::Bits(bits) => constant(asm, dst, bits),
        Source::Symbol(symbol) => address(asm, dst, symbol),
        Source::FrameAddr(offset) => add_offset(asm, dst, SP, offset as i32),
    }
}

/// Sets all 64 bits of an integer register.
#[inline]
pub fn constant(asm: &mut Asm, dst: Reg, bits: u64) {
    if bits < 1 << 16 {
        MOVZ.d(dst).piece(bits, 0).put(asm)
    } else {
        large_constant(asm, dst, bits)
    }
}

fn large_constant(asm: &mut Asm, dst: Reg, bits: u64) {
    // The 32-bit forms clear the upper half.
    let ty = if bits >> 32 == 0 { Type::I32 } else { Type::I64 };
    let complement = !bits & ty.mask();
    let (from_zeros, from_ones) = (immediate::pieces(bits), immediate::pieces(complement));
    if from_zeros.min(from_ones) > 1
        && let Some(field) = immediate::logical(ty, bits)
    {
        return ORR.sized(ty).immediate(field).d(dst).put(asm);
    }
    let (start, differing) = if from_ones < from_zeros { (MOVN, complement) } else { (MOVZ, bits) };
    let first = differing.trailing_zeros() / 16 % 4;
    start.sized(ty).d(dst).piece(differing, first).put(asm);
    for piece in (first + 1..4).filter(|piece| (differing >> (16 * piece)) as u16 != 0) {
        MOVK.sized(ty).d(dst).piece(bits, piece).put(asm);
    }
}

fn float_constant(asm: &mut Asm, ty: Type, dst: Reg, bits: u64) {
    if bits == 0 {
        MOVI_ZERO.d(dst).put(asm);
    } else if let Some(field) = immediate::float(ty, bits) {
        FMOV_IMM.precision(ty).with(field).d(dst).put(asm);
    } else if immediate::pieces(bits) == 1 {
        constant(asm, X17, bits);
        FMOV_FROM_INT.sized(ty).precision(ty).d(dst).n(X17).put(asm);
    } else {
        let literal = asm.literal(bits);
        branch(asm, LDR_LITERAL.d(dst), literal);
        // If the literal turns out to be far, the load overwrites both scratch registers.
        asm.end_straight_line();
    }
}

/// Loads a symbol's address, in the form that [`link`](crate::link) completes.
pub fn address(asm: &mut Asm, dst: Reg, symbol: Symbol) {
    asm.reloc(RelocKind::Address, symbol);
    MOVZ.wide().d(dst).put(asm);
    (1..4).for_each(|piece| MOVK.wide().d(dst).piece(0, piece).put(asm));
}

/// Sets `dst` to `src` plus an offset that is nearer than [`ADD_REACH`]. Either register may be the
/// stack pointer, which then stays aligned and never passes its goal.
#[cfg_attr(not(small), inline)]
#[cfg_attr(small, inline(never))]
pub fn add_offset(asm: &mut Asm, dst: Reg, mut src: Reg, offset: i32) {
    let (word, size) = (if offset < 0 { SUB } else { ADD }.wide().d(dst), offset.unsigned_abs());
    debug_assert!(size < ADD_REACH);
    let (high, low) = (size >> 12, size & 0xfff);
    let moved = |asm: &mut Asm, bytes: u32| {
        if dst == SP {
            asm.note(Unwind::Grew(-offset.signum() * bytes as i32));
        }
    };
    if high != 0 {
        word.immediate(1 << 22 | high << 10).n(src).put(asm);
        moved(asm, high << 12);
        src = dst;
    }
    if low != 0 || src != dst {
        word.immediate(low << 10).n(src).put(asm);
        moved(asm, low);
    }
}

/// Sets x16 to `base` plus any offset.
pub fn point_at(asm: &mut Asm, base: Reg, offset: i32) {
    if offset.unsigned_abs() < ADD_REACH {
        return add_offset(asm, X16, base, offset);
    }
    constant(asm, X16, i64::from(offset) as u64);
    ADD.wide().d(X16).n(base).m(X16).put(asm);
}

/// Loads or stores at `base + offset`. Unless the offset fits, neither the base nor a stored
/// register may be x16.
#[inline(always)]
pub fn access(asm: &mut Asm, word: Word, base: Reg, offset: i32, trap: Option<TrapCode>) {
    let word = match word.offset(offset) {
        Some(word) => word.n(base),
        None => reach(asm, word, base, offset),
    };
    put_access(asm, word, trap);
}

/// Prepares x16 for an access whose offset does not fit, and completes the access.
fn reach(asm: &mut Asm, word: Word, base: Reg, offset: i32) -> Word {
    let (high, low) = (offset & !0xfff, offset & 0xfff);
    if let Some(word) = word.offset(low).filter(|_| high.unsigned_abs() < ADD_REACH) {
        add_offset(asm, X16, base, high);
        return word.n(X16);
    }
    constant(asm, X16, i64::from(offset) as u64);
    word.n(base).indexed(X16, Extension::Whole, false)
}

#[inline(always)]
pub fn put_access(asm: &mut Asm, word: Word, trap: Option<TrapCode>) {
    if let Some(code) = trap {
        asm.trap_site(code);
    }
    word.put(asm);
}
