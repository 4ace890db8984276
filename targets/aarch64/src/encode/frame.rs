//! Prologues, epilogues and calls.
//!
//! One store with writeback reserves the whole save area, and the others fill it upwards:
//!
//! ```text
//! saved floats, in pairs
//! saved integers, in pairs
//! x29, x30                    <- x29
//! locals                      <- sp
//! ```

use inlay_codegen::asm::Asm;
use inlay_codegen::frame::{Frame, PROBE_BYTES, Saved};
use inlay_codegen::reg::{Reg, RegSet};
use inlay_codegen::{Callee, Place, RelocKind, Source, StackLimit, Unwind};
use inlay_ir::{Access, Symbol, TrapCode, Type};

use super::branch::branch;
use super::moves::{access, add_offset, address, constant, copy};
use crate::registers::{FP, LR, REGISTERS, SP, X16, X17, ZR};
use crate::word::*;

/// How far above the stack pointer the last touched word may be. A call touches no stack itself,
/// so this is what callees assume, those that C compilers probe included.
const UNPROBED_BYTES: u32 = 1024;
/// The distance between probes, which allows for what the caller left untouched.
const PROBE_STEP: u32 = PROBE_BYTES - UNPROBED_BYTES;
/// Beyond this many, probes take less room as a loop.
const UNROLLED_PROBES: u32 = 2;

fn has_record(frame: &Frame) -> bool {
    frame.linked || frame.calls
}

/// A return address that stays in its register needs no signature.
fn signs(frame: &Frame) -> bool {
    frame.signed && has_record(frame)
}

pub fn saved_bytes(frame: &Frame) -> u32 {
    16 * u32::from(has_record(frame)) + (8 * frame.saved.size()).next_multiple_of(16)
}

/// One or two registers of a class, and their offset in the save area.
#[derive(Clone, Copy)]
struct Save {
    first: Reg,
    second: Option<Reg>,
    offset: i32,
}

impl Save {
    fn transfer(self, asm: &mut Asm, load: bool, base: Reg, offset: i32, update: Update) {
        let float = self.first.is_float();
        let ty = if float { Type::F64 } else { Type::I64 };
        let word = match self.second {
            Some(second) => Word::pair(load, float, offset, update).a(second),
            None if load => Word::load(ty, Access::Full).unscaled(offset, update),
            None => Word::store(ty, Access::Full).unscaled(offset, update),
        };
        word.d(self.first).n(base).put(asm);
        if !matches!(update, Update::Never) {
            asm.note(Unwind::Grew(-offset));
        }
        for (reg, at) in [(Some(self.first), self.offset), (self.second, self.offset + 8)] {
            if let Some(what) = reg.map(saved) {
                asm.note(if load {
                    Unwind::Restored(what)
                } else {
                    Unwind::Stored(what, at as u32)
                });
            }
        }
    }
}

fn saved(reg: Reg) -> Saved {
    if reg == LR { Saved::ReturnAddress } else { Saved::Register(reg) }
}

/// What the save area holds, from the bottom.
fn saves(frame: &Frame) -> impl Iterator<Item = Save> {
    let record = if has_record(frame) { RegSet::of(&[FP, LR]) } else { RegSet::EMPTY };
    let mut regs = record.iter().chain(frame.saved.iter()).peekable();
    let mut end = 0;
    core::iter::from_fn(move || {
        let first = regs.next()?;
        let second = regs.next_if(|second| second.is_float() == first.is_float());
        let offset = end;
        end += if second.is_some() { 16 } else { 8 };
        Some(Save { first, second, offset })
    })
}

pub fn saved_places(frame: &Frame, mut visit: impl FnMut(Saved, u32)) {
    let upwards = saves(frame).flat_map(|save| [save.first].into_iter().chain(save.second));
    for (reg, offset) in upwards.zip((frame.locals..).step_by(8)) {
        visit(saved(reg), offset);
    }
}

pub fn prologue(asm: &mut Asm, frame: &Frame) {
    // A call may land on `paciasp` too.
    if signs(frame) {
        PACIASP.put(asm);
        asm.note(Unwind::Signed(true));
    } else if frame.padded {
        BTI_C.put(asm);
    }
    let (early, late) = if frame.is_small() { (None, frame.limit) } else { (frame.limit, None) };
    if let Some(limit) = early {
        // Comparing the room that is left, rather than a lowered pointer, cannot wrap around.
        check_limit(asm, limit, X16);
        constant(asm, X17, frame.size.into());
        SUBS.wide().n(X16).m(X17).put(asm);
        overflow_if_lower(asm);
    }
    for save in saves(frame) {
        match save.offset {
            0 => save.transfer(asm, false, SP, -(saved_bytes(frame) as i32), Update::Before),
            offset => save.transfer(asm, false, SP, offset, Update::Never),
        }
    }
    if has_record(frame) {
        add_offset(asm, FP, SP, 0);
    }
    reserve(asm, frame.locals);
    if let Some(limit) = late {
        check_limit(asm, limit, ZR);
    }
}

/// Traps if the stack pointer is below the limit, and leaves the difference in `room`.
fn check_limit(asm: &mut Asm, limit: StackLimit, room: Reg) {
    let (base, offset) = match limit {
        StackLimit::Pinned(pin, offset) => (REGISTERS.pin(pin), offset),
        StackLimit::Symbol(symbol) => {
            address(asm, X17, symbol);
            (X17, 0)
        }
    };
    access(asm, Word::load(Type::I64, Access::Full).d(X16), base, offset, None);
    SUBS.wide().extended(Extension::Whole, 0).d(room).n(SP).m(X16).put(asm);
    overflow_if_lower(asm);
}

fn overflow_if_lower(asm: &mut Asm) {
    let trap = asm.trap_label(TrapCode::STACK_OVERFLOW);
    branch(asm, Word::branch_if(Cc::LO), trap);
}

/// Lowers the stack pointer without passing over a guard page.
fn reserve(asm: &mut Asm, bytes: u32) {
    let lower = |asm: &mut Asm, bytes: u32| {
        add_offset(asm, SP, SP, -(bytes as i32));
        if bytes > UNPROBED_BYTES {
            access(asm, Word::store(Type::I64, Access::Full).d(ZR), SP, 0, None);
        }
    };
    let steps = bytes / PROBE_STEP;
    if steps <= UNROLLED_PROBES {
        (0..steps).for_each(|_| lower(asm, PROBE_STEP));
    } else {
        constant(asm, X17, steps.into());
        asm.note(Unwind::Grew((steps * PROBE_STEP) as i32));
        asm.note(Unwind::Lacks(X17, PROBE_STEP));
        let again = asm.label();
        asm.bind(again);
        lower(asm, PROBE_STEP);
        add_offset(asm, X17, X17, -1);
        asm.note(Unwind::Grew(-(PROBE_STEP as i32)));
        branch(asm, CBZ.d(X17).taken(false), again);
        asm.note(Unwind::Lacks(X17, 0));
    }
    lower(asm, bytes % PROBE_STEP);
}

/// Restores the saved registers, and pops the frame and the stack arguments.
fn epilogue(asm: &mut Asm, frame: &Frame) {
    add_offset(asm, SP, SP, frame.locals as i32);
    let mut saves = saves(frame);
    if let Some(lowest) = saves.next() {
        saves.for_each(|save| save.transfer(asm, true, SP, save.offset, Update::Never));
        lowest.transfer(asm, true, SP, saved_bytes(frame) as i32, Update::After);
    }
    if signs(frame) {
        AUTIASP.put(asm);
        asm.note(Unwind::Signed(false));
    }
    add_offset(asm, SP, SP, frame.popped as i32);
}

pub fn ret(asm: &mut Asm, frame: &Frame) {
    epilogue(asm, frame);
    RET.put(asm);
}

#[inline]
fn go_to(asm: &mut Asm, callee: Callee, direct: Word, indirect: Word) {
    match callee {
        Callee::Direct(symbol) => {
            asm.reloc(RelocKind::Call, symbol);
            direct.put(asm);
        }
        Callee::Indirect => indirect.n(REGISTERS.callee).put(asm),
    }
}

#[inline]
pub fn call(asm: &mut Asm, callee: Callee) {
    go_to(asm, callee, BL, BLR);
}

pub fn resume(asm: &mut Asm, stack_pointer: u32) {
    copy(asm, Type::I64, Place::Reg(X17), Source::Place(Place::Stack(stack_pointer)));
    add_offset(asm, SP, X17, 0);
    go_to(asm, Callee::Indirect, B, BR);
}

pub fn tail_call(asm: &mut Asm, frame: &Frame, callee: Callee, arg_bytes: u32) {
    if arg_bytes == 0 {
        epilogue(asm, frame);
    } else {
        // The arguments may land on the save area, and on themselves.
        if saved_bytes(frame) > 0 {
            add_offset(asm, X16, SP, frame.locals as i32);
            saves(frame).for_each(|save| save.transfer(asm, true, X16, save.offset, Update::Never));
        }
        if signs(frame) {
            // The stack pointer will never be what it was at the signing.
            add_offset(asm, X16, SP, frame.size as i32);
            ORR.wide().d(X17).m(LR).put(asm);
            AUTIA1716.put(asm);
            ORR.wide().d(LR).m(X17).put(asm);
            asm.note(Unwind::Signed(false));
        }
        let rise = frame.size + frame.popped - arg_bytes;
        for offset in (0..arg_bytes).step_by(8).rev() {
            copy(asm, Type::I64, Place::Stack(rise + offset), Source::Place(Place::Stack(offset)));
        }
        add_offset(asm, SP, SP, rise as i32);
    }
    if frame.padded && callee == Callee::Indirect {
        // A function's pad admits a jump only through x16 or x17.
        ORR.wide().d(X16).m(REGISTERS.callee).put(asm);
        return BR.n(X16).put(asm);
    }
    go_to(asm, callee, B, BR);
}

/// The stack is always aligned, and the handler never returns, so a jump will do.
pub fn trap_handler(asm: &mut Asm, handler: Symbol) {
    add_offset(asm, Reg::int(0), LR, -4);
    ORR.wide().d(Reg::int(1)).m(REGISTERS.pins[0]).put(asm);
    go_to(asm, Callee::Direct(handler), B, BR);
}
