//! Prologues, epilogues and tail calls.
//!
//! `r11` carries neither an argument nor a result, so it is free in all of these. A prologue also
//! has `rax`.

use inlay_codegen::frame::{Frame, PROBE_BYTES, Saved};
use inlay_codegen::reg::Reg;
use inlay_codegen::{Callee, Environment, StackLimit, Unwind};
use inlay_ir::TrapCode;

use super::forms::{Arg, Out};
use super::moves::{self, pop, pop_slot, push, push_slot};
use super::{control, harden};
use crate::op::{Alu, Cc, Size::B64};
use crate::regs::{R11, RAX, RBP, REGISTERS, RSP};

pub const RET: u64 = 0xc3;
const RET_AND_POP: u64 = 0xc2;

/// The registers that the prologue pushes, in order.
fn pushed(frame: &Frame) -> impl DoubleEndedIterator<Item = Reg> + use<> {
    frame.linked.then_some(RBP).into_iter().chain(frame.saved.iter())
}

pub fn saved_bytes(frame: &Frame) -> u32 {
    8 * (1 + u32::from(frame.linked) + frame.saved.size())
}

pub fn saved_places(frame: &Frame, mut visit: impl FnMut(Saved, u32)) {
    let upwards = pushed(frame).rev().map(Saved::Register).chain([Saved::ReturnAddress]);
    upwards.zip((frame.locals..).step_by(8)).for_each(|(what, offset)| visit(what, offset));
}

#[inline]
pub fn move_stack(out: &mut Out<'_>, alu: Alu, bytes: u32) {
    if bytes != 0 {
        out.alu_imm(alu, B64, Arg::Reg(RSP), bytes as i32);
        out.0.note(Unwind::Grew(if alu == Alu::Sub { bytes as i32 } else { -(bytes as i32) }));
    }
}

pub fn prologue(out: &mut Out<'_>, frame: &Frame) {
    if frame.padded {
        harden::landing_pad(out);
    }
    if let Some(limit) = frame.limit.filter(|_| !frame.is_small()) {
        out.load(B64, R11, Arg::Reg(RSP));
        out.alu_imm(Alu::Sub, B64, Arg::Reg(R11), frame.size as i32);
        overflow_if_below(out);
        check_limit(out, R11, limit);
    }
    for reg in pushed(frame) {
        push(out, reg);
        out.0.note(Unwind::Stored(Saved::Register(reg), 0));
        if reg == RBP && frame.linked {
            out.load(B64, RBP, Arg::Reg(RSP));
        }
    }
    if let pages @ 1.. = frame.locals / PROBE_BYTES {
        moves::constant(out, B64, R11, pages.into(), false);
        out.0.note(Unwind::Grew((pages * PROBE_BYTES) as i32));
        out.0.note(Unwind::Lacks(R11, PROBE_BYTES));
        let next = out.0.label();
        out.0.bind(next);
        move_stack(out, Alu::Sub, PROBE_BYTES);
        out.store(B64, Arg::stack(0), R11);
        out.alu_imm(Alu::Sub, B64, Arg::Reg(R11), 1);
        out.0.note(Unwind::Grew(-(PROBE_BYTES as i32)));
        out.jcc(Cc::NE, next);
        out.0.note(Unwind::Lacks(R11, 0));
    }
    move_stack(out, Alu::Sub, frame.locals % PROBE_BYTES);
    if let Some(limit) = frame.limit.filter(|_| frame.is_small()) {
        check_limit(out, RSP, limit);
    }
}

fn check_limit(out: &mut Out<'_>, lowest: Reg, limit: StackLimit) {
    let word = match limit {
        StackLimit::Pinned(pin, offset) => Arg::at(REGISTERS.pin(pin), offset),
        StackLimit::Symbol(symbol) => {
            moves::address(out, RAX, symbol);
            Arg::at(RAX, 0)
        }
    };
    out.alu(Alu::Cmp, B64, lowest, word);
    overflow_if_below(out);
}

fn overflow_if_below(out: &mut Out<'_>) {
    let trap = out.0.trap_label(TrapCode::STACK_OVERFLOW);
    out.jcc(Cc::B, trap);
}

/// Leaves the return address on top of the stack.
fn epilogue(out: &mut Out<'_>, frame: &Frame) {
    move_stack(out, Alu::Add, frame.locals);
    for reg in pushed(frame).rev() {
        pop(out, reg);
        out.0.note(Unwind::Restored(Saved::Register(reg)));
    }
}

pub fn ret(out: &mut Out<'_>, env: &Environment, frame: &Frame) {
    epilogue(out, frame);
    match (u16::try_from(frame.popped), env.return_thunk) {
        (Ok(0), _) => {}
        (Ok(bytes), None) => return out.0.put(RET_AND_POP | u64::from(bytes) << 8, 3),
        _ => {
            pop(out, R11);
            out.0.note(Unwind::ReturnsThrough(R11));
            move_stack(out, Alu::Add, frame.popped);
            push(out, R11);
        }
    }
    match env.return_thunk {
        Some(thunk) => control::jump_to_callee(out, env, Callee::Direct(thunk)),
        None => out.0.put(RET, 1),
    }
}

pub fn tail_call(
    out: &mut Out<'_>,
    env: &Environment,
    frame: &Frame,
    callee: Callee,
    arg_bytes: u32,
) {
    if arg_bytes == 0 && frame.popped == 0 {
        epilogue(out, frame);
        return control::jump_to_callee(out, env, callee);
    }
    // The arguments may land on the saved registers and the return address, so those are read first.
    for (place, reg) in (0..).zip(pushed(frame).rev()) {
        out.load(B64, reg, Arg::stack(frame.locals + 8 * place));
        out.0.note(Unwind::Restored(Saved::Register(reg)));
    }
    let start = frame.size + frame.popped - arg_bytes;
    let return_address = frame.size - 8;
    // Pushing it frees `r11` for the copy, and moves every offset by eight.
    push_slot(out, return_address);
    out.0.note(Unwind::Stored(Saved::ReturnAddress, 0));
    for offset in (0..arg_bytes).step_by(8).rev() {
        out.load(B64, R11, Arg::stack(8 + offset));
        out.store(B64, Arg::stack(8 + start + offset), R11);
    }
    pop_slot(out, start - 8);
    out.0.note(Unwind::Stored(Saved::ReturnAddress, start - 8));
    move_stack(out, Alu::Add, start - 8);
    control::jump_to_callee(out, env, callee);
}
