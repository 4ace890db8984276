//! Branches, jump tables, padding and traps.

use inlay_codegen::asm::Label;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Callee, Operands, RelocKind};
use inlay_ir::Symbol;

use super::forms::{Arg, CALL, Form, JMP, Out, is_short};
use super::moves::POP;
use crate::op::{Alu, Cc, Cond, Size};
use crate::regs::{RDI, REGISTERS, RSI, RSP};

/// The size of a direct call, and of a long unconditional jump.
const LONG: u8 = 5;
const SHORT: u8 = 2;

#[inline]
pub fn branch(out: &mut Out<'_>, cond: Cond, label: Label) {
    match cond {
        Cond::Code(cc) => out.jcc(cc, label),
        Cond::FloatEq => out.unless(Cc::P, |out| out.jcc(Cc::E, label)),
        Cond::FloatNe => [Cc::NE, Cc::P].into_iter().for_each(|cc| out.jcc(cc, label)),
    }
}

#[inline(always)]
pub fn branch_size(code: u32, distance: i32) -> u8 {
    match code {
        CALL => LONG,
        _ if is_short(distance - i32::from(SHORT)) => SHORT,
        JMP => LONG,
        _ => LONG + 1,
    }
}

#[inline(always)]
pub fn write_branch(code: u32, distance: i32, place: &mut [u8]) {
    let [a, b, c, d] = (distance - place.len() as i32).to_le_bytes();
    match (code, place) {
        (JMP, place @ [_, _]) => place.copy_from_slice(&[0xeb, a]),
        (_, place @ [_, _]) => place.copy_from_slice(&[0x70 + code as u8, a]),
        (JMP, place) => place.copy_from_slice(&[0xe9, a, b, c, d]),
        (CALL, place) => place.copy_from_slice(&[0xe8, a, b, c, d]),
        (_, place) => place.copy_from_slice(&[0x0f, 0x80 + code as u8, a, b, c, d]),
    }
}

/// Uses the no-ops that the vendors' manuals recommend for each length.
pub fn write_padding(place: &mut [u8]) {
    const NOPS: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0x00],
        &[0x0f, 0x1f, 0x40, 0x00],
        &[0x0f, 0x1f, 0x44, 0x00, 0x00],
        &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
        &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
        &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
        &[0x66, 0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
    ];
    place.chunks_mut(NOPS.len()).for_each(|nop| nop.copy_from_slice(NOPS[nop.len() - 1]));
}

pub fn switch(out: &mut Out<'_>, operands: Operands, cases: &[Label], default: Label) {
    let [index, table, target] = operands.src;
    out.cmp_imm(Size::B32, Arg::Reg(index), cases.len() as i32);
    out.jcc(Cc::AE, default);
    let label = out.0.distant_table(cases);
    out.lea(Size::B64, table, Arg::Label(label));
    out.inst(
        Form::one(0x63).wide(Size::B64),
        target,
        Arg::Mem { base: table, index, shift: 2, disp: 0 },
    );
    out.alu(Alu::Add, Size::B64, target, Arg::Reg(table));
    jump_to_register(out, target);
}

fn jump_to_register(out: &mut Out<'_>, reg: Reg) {
    out.group(Form::one(0xff), 4, Arg::Reg(reg));
}

fn direct(out: &mut Out<'_>, code: u8, symbol: Symbol) {
    out.0.put(code.into(), 1);
    out.0.reloc(RelocKind::Call, symbol);
    out.0.put(0, 4);
}

#[inline]
pub fn call(out: &mut Out<'_>, callee: Callee) {
    match callee {
        Callee::Direct(symbol) => direct(out, 0xe8, symbol),
        Callee::Indirect => out.group(Form::one(0xff), 2, Arg::Reg(REGISTERS.callee)),
    }
}

pub fn jump_to_callee(out: &mut Out<'_>, callee: Callee) {
    match callee {
        Callee::Direct(symbol) => direct(out, 0xe9, symbol),
        Callee::Indirect => jump_to_register(out, REGISTERS.callee),
    }
}

pub fn branch_unless_zero(out: &mut Out<'_>, reg: Reg, label: Label) {
    out.cmp_imm(Size::B64, Arg::Reg(reg), 0);
    out.jcc(Cc::NE, label);
}

pub fn resume(out: &mut Out<'_>, stack_pointer: u32) {
    out.load(Size::B64, RSP, Arg::stack(stack_pointer));
    jump_to_register(out, REGISTERS.callee);
}

/// Turns a [`watch`] into `jmp rel32`.
pub const WATCH_PATCH: [u8; 1] = [0xe9];

/// `test eax, imm32`, whose immediate is already the distance of the jump.
pub fn watch(out: &mut Out<'_>, label: Label) {
    out.0.put(0xa9, 1);
    out.0.distance_to(label);
}

pub fn trap(out: &mut Out<'_>, handler: Option<Label>) {
    const UD2: u64 = 0x0b0f;
    match handler {
        Some(label) => out.0.branch(CALL, label),
        None => out.0.put(UD2, 2),
    }
}

pub fn trap_handler(out: &mut Out<'_>, handler: Symbol) {
    out.with_reg(POP, RDI);
    out.alu_imm(Alu::Sub, Size::B64, Arg::Reg(RDI), LONG.into());
    out.load(Size::B64, RSI, Arg::Reg(REGISTERS.pins[0]));
    out.alu_imm(Alu::And, Size::B64, Arg::Reg(RSP), -16);
    call(out, Callee::Direct(handler));
}
