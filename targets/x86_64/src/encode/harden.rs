//! The sequences that mitigations add.

use inlay_codegen::asm::Label;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Environment, Place, Unwind};
use inlay_ir::Type;

use super::forms::{Arg, CALL, Form, Out};
use super::frame::RET;
use super::moves;
use crate::op::{Cc, Size};
use crate::regs::RAX;

pub fn landing_pad(out: &mut Out<'_>) {
    const ENDBR64: u64 = 0xfa1e_0ff3;
    out.0.put(ENDBR64, 4);
}

/// Jumps to `target` by returning to it. A processor that predicts the return meets an `int3`.
pub fn retpoline_jump(out: &mut Out<'_>, target: Reg) {
    const INT3: u64 = 0xcc;
    let replace = out.0.label();
    out.0.branch(CALL, replace);
    out.0.note(Unwind::Grew(8));
    out.0.put(INT3, 1);
    out.0.bind(replace);
    out.store(Size::B64, Arg::stack(0), target);
    out.0.put(RET, 1);
    out.0.note(Unwind::Grew(-8));
}

/// The call comes last, so that the callee returns to what follows.
pub fn retpoline_call(out: &mut Out<'_>, target: Reg) {
    let (thunk, call) = (out.0.label(), out.0.label());
    out.jmp(call);
    out.0.bind(thunk);
    out.0.note(Unwind::Grew(8));
    retpoline_jump(out, target);
    out.0.note(Unwind::Grew(-8));
    out.0.bind(call);
    out.0.branch(CALL, thunk);
}

/// Finds the case that `index` is within by halving, which is quicker than a retpoline.
pub fn search(out: &mut Out<'_>, index: Reg, cases: &[Label]) {
    let sole =
        |cases: &[Label]| cases.first().filter(|&first| cases.iter().all(|c| c == first)).copied();
    // The upper halves that wait. There is at most one for each bit of an index.
    let (mut waiting, mut count) = ([(Label::NONE, 0, 0); 32], 0);
    let (mut low, mut high) = (0, cases.len());
    while low < high {
        if let Some(label) = sole(&cases[low..high]) {
            out.jmp(label);
            let Some(&(label, start, end)) = waiting[..count].last() else { return };
            out.0.bind(label);
            (low, high, count) = (start, end, count - 1);
            continue;
        }
        let middle = low.midpoint(high);
        out.cmp_imm(Size::B32, Arg::Reg(index), middle as i32);
        if let Some(label) = sole(&cases[low..middle]) {
            out.jcc(Cc::B, label);
            low = middle;
        } else {
            let upper = sole(&cases[middle..high]).unwrap_or_else(|| {
                let label = out.0.label();
                waiting[count] = (label, middle, high);
                count += 1;
                label
            });
            out.jcc(Cc::AE, upper);
            high = middle;
        }
    }
}

/// Copies a constant, none of whose bytes appear in the code. It keeps the flags.
#[cold]
pub fn blinded(out: &mut Out<'_>, env: &Environment, ty: Type, to: Place, bits: u64) {
    let key = env.key(bits, out.0.position());
    if let Place::Reg(reg) = to
        && !reg.is_float()
    {
        return unblind(out, reg, bits, key);
    }
    // Borrow a register. Pushing it moves every offset by eight.
    moves::push(out, RAX);
    unblind(out, RAX, bits, key);
    match to {
        Place::Reg(reg) => {
            out.inst(Form::two(0x6e).prefixed(0x66).wide(Size::of(ty)), reg, Arg::Reg(RAX));
        }
        Place::Stack(offset) => out.store(Size::B64, Arg::stack(offset + 8), RAX),
    }
    moves::pop(out, RAX);
}

/// `lea` adds half of the key to the low half. A swap of the bytes brings the high half down for its
/// turn.
fn unblind(out: &mut Out<'_>, reg: Reg, bits: u64, key: u64) {
    let (first, last) = ((key >> 32) as i32, key as i32);
    let hidden = bits.wrapping_sub(last as u64);
    if bits >> 32 == 0 {
        moves::constant(out, Size::B32, reg, hidden & Type::I32.mask(), true);
        return out.lea(Size::B32, reg, Arg::at(reg, last));
    }
    moves::constant(out, Size::B64, reg, hidden.swap_bytes().wrapping_sub(first as u64), true);
    out.lea(Size::B64, reg, Arg::at(reg, first));
    out.with_reg(Form::two(0xc8).wide(Size::B64), reg);
    out.lea(Size::B64, reg, Arg::at(reg, last));
}
