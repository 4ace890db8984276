//! Branches, jump tables, padding and traps.

use inlay_codegen::asm::Label;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Callee, Environment, Indirect, Operands, RelocKind};
use inlay_ir::Symbol;

use super::forms::{Arg, CALL, Form, JMP, Out, is_short};
use super::moves::POP;
use super::{frame, harden};
use crate::op::{Alu, Cc, Cond, Size};
use crate::regs::{REGISTERS, RSP, registers};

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

pub fn switch(
    out: &mut Out<'_>,
    env: &Environment,
    operands: Operands,
    cases: &[Label],
    default: Label,
) {
    let [mut index, table, target] = operands.src;
    out.cmp_imm(Size::B32, Arg::Reg(index), cases.len() as i32);
    out.jcc(Cc::AE, default);
    if env.indirect != Indirect::Plain {
        return harden::search(out, index, cases);
    }
    if env.confine {
        // The carry is set exactly if the index is in range.
        out.alu(Alu::Sbb, Size::B32, target, Arg::Reg(target));
        out.alu(Alu::And, Size::B32, target, Arg::Reg(index));
        index = target;
    }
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
pub fn call(out: &mut Out<'_>, env: &Environment, callee: Callee) {
    match (callee, env.indirect) {
        (Callee::Direct(symbol), _) | (_, Indirect::Thunk(symbol)) => direct(out, 0xe8, symbol),
        (_, Indirect::Plain) => out.group(Form::one(0xff), 2, Arg::Reg(REGISTERS.callee)),
        (_, Indirect::Retpoline) => harden::retpoline_call(out, REGISTERS.callee),
    }
}

pub fn jump_to_callee(out: &mut Out<'_>, env: &Environment, callee: Callee) {
    match (callee, env.indirect) {
        (Callee::Direct(symbol), _) | (_, Indirect::Thunk(symbol)) => direct(out, 0xe9, symbol),
        (_, Indirect::Plain) => jump_to_register(out, REGISTERS.callee),
        (_, Indirect::Retpoline) => harden::retpoline_jump(out, REGISTERS.callee),
    }
}

pub fn branch_unless_zero(out: &mut Out<'_>, reg: Reg, label: Label) {
    out.cmp_imm(Size::B64, Arg::Reg(reg), 0);
    out.jcc(Cc::NE, label);
}

pub fn resume(out: &mut Out<'_>, env: &Environment, stack_pointer: u32) {
    out.load(Size::B64, RSP, Arg::stack(stack_pointer));
    jump_to_callee(out, env, Callee::Indirect);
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

pub fn trap_handler(out: &mut Out<'_>, env: &Environment, handler: Symbol) {
    let args = registers(env).c.args;
    out.with_reg(POP, args.int[0]);
    out.alu_imm(Alu::Sub, Size::B64, Arg::Reg(args.int[0]), LONG.into());
    out.load(Size::B64, args.int[1], Arg::Reg(REGISTERS.pins[0]));
    out.alu_imm(Alu::And, Size::B64, Arg::Reg(RSP), -16);
    frame::move_stack(out, Alu::Sub, args.home);
    call(out, env, Callee::Direct(handler));
}
