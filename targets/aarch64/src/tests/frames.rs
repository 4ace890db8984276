//! An emulator overlooks a misaligned stack pointer and a missing probe, so these read the code.

use inlay_codegen::asm::Asm;
use inlay_codegen::frame::{Frame, PROBE_BYTES};
use inlay_codegen::reg::{Reg, RegSet};
use inlay_codegen::{Callee, StackLimit};
use inlay_ir::{Pin, Symbol};
use yaxpeax_arm::armv8::a64::{Opcode, Operand};

use super::{assemble, decode, listing, words};
use crate::encode::frame::{call, prologue, resume, ret, saved_bytes, tail_call, trap_handler};

fn frame(linked: bool, saved: &[Reg], locals: u32) -> Frame {
    let mut frame = Frame::default();
    (frame.linked, frame.saved, frame.locals) = (linked, RegSet::of(saved), locals);
    frame.size = saved_bytes(&frame) + locals;
    frame
}

/// Compares all but the distances of branches, whose trap stubs only the core writes.
#[track_caller]
fn check(write: impl FnOnce(&mut Asm), expected: &[&str]) {
    let listing = listing(&assemble(write));
    let lines: Vec<_> = listing.split("; ").map(|line| line.split(" $").next().unwrap()).collect();
    assert_eq!(lines, expected);
}

#[test]
fn registers_are_saved_in_pairs_of_one_class() {
    let saved = [Reg::int(19), Reg::int(21), Reg::int(28), Reg::float(8), Reg::float(15)];
    let mut linked = frame(true, &saved, 32);
    linked.popped = 16;
    check(
        |asm| prologue(asm, &linked),
        &[
            "stp x29, x30, [sp, #-0x40]!",
            "stp x19, x21, [sp, #0x10]",
            "stur x28, [sp, #0x20]",
            "stp d8, d15, [sp, #0x28]",
            "mov x29, sp",
            "sub sp, sp, #0x20",
        ],
    );
    check(
        |asm| ret(asm, &linked),
        &[
            "add sp, sp, #0x20",
            "ldp x19, x21, [sp, #0x10]",
            "ldur x28, [sp, #0x20]",
            "ldp d8, d15, [sp, #0x28]",
            "ldp x29, x30, [sp], #0x40",
            "add sp, sp, #0x10",
            "ret",
        ],
    );
    let leaf = frame(false, &[Reg::float(9)], 0);
    check(|asm| prologue(asm, &leaf), &["str d9, [sp, #-0x10]!"]);
    check(|asm| ret(asm, &leaf), &["ldr d9, [sp], #0x10", "ret"]);
    check(|asm| ret(asm, &frame(false, &[], 0)), &["ret"]);
}

#[test]
fn no_frame_passes_over_a_guard_page() {
    for locals in (0..20_000).step_by(16).chain([1 << 20, 1 << 23]) {
        let code = assemble(|asm| prologue(asm, &frame(false, &[], locals)));
        let insts: Vec<_> = words(&code.bytes).map(decode).collect();
        // The caller may have left this much untouched, and so may this function.
        let (mut depth, mut touched, mut counter, mut at) = (1024, 0, 0, 0);
        while let Some(inst) = insts.get(at) {
            at += 1;
            match (inst.opcode, inst.operands) {
                (Opcode::SUB, [Operand::RegisterOrSP(_, 31), _, Operand::Immediate(bytes), _]) => {
                    depth += bytes
                }
                (Opcode::STR, [_, Operand::RegPreIndex(31, 0, false), ..]) => touched = depth,
                (Opcode::MOVZ, [Operand::Register(_, 17), Operand::ImmShift(count, 0), ..]) => {
                    counter = count
                }
                (Opcode::SUB, [Operand::RegisterOrSP(_, 17), _, Operand::Immediate(1), _]) => {
                    counter -= 1
                }
                (Opcode::CBNZ, [Operand::Register(_, 17), Operand::PCOffset(distance), ..]) => {
                    at = if counter == 0 { at } else { at - 1 - (-distance / 4) as usize };
                }
                _ => panic!("{inst}"),
            }
            assert!(depth % 16 == 0 && depth - touched <= PROBE_BYTES);
        }
        assert!(depth == 1024 + locals && (depth - touched <= 1024 || locals <= 1024));
    }
}

#[test]
fn a_large_frame_is_checked_before_it_is_built() {
    let (mut small, mut large) = (frame(false, &[], 512), frame(false, &[], 528));
    small.limit = Some(StackLimit::Pinned(Pin::P1, -8));
    check(
        |asm| prologue(asm, &small),
        &["sub sp, sp, #0x200", "ldur x16, [x20, #-0x8]", "cmp sp, x16", "b.lo"],
    );
    large.limit = Some(StackLimit::Pinned(Pin::P0, 1 << 30));
    check(
        |asm| prologue(asm, &large),
        &[
            "mov w16, #0x40000000",
            "ldr x16, [x19, x16]",
            "subs x16, sp, x16",
            "b.lo",
            "mov w17, #0x210",
            "cmp x16, x17",
            "b.lo",
            "sub sp, sp, #0x210",
        ],
    );
}

#[test]
fn a_tail_call_moves_its_arguments_after_restoring_registers() {
    let mut frame = frame(true, &[], 16);
    check(
        |asm| tail_call(asm, &frame, Callee::Direct(Symbol(1)), 0),
        &["add sp, sp, #0x10", "ldp x29, x30, [sp], #0x10", "b"],
    );
    frame.popped = 48;
    check(
        |asm| tail_call(asm, &frame, Callee::Indirect, 16),
        &[
            "add x16, sp, #0x10",
            "ldp x29, x30, [x16]",
            "ldr x17, [sp, #0x8]",
            "str x17, [sp, #0x48]",
            "ldr x17, [sp]",
            "str x17, [sp, #0x40]",
            "add sp, sp, #0x40",
            "br x15",
        ],
    );
}

#[test]
fn calls() {
    check(|asm| call(asm, Callee::Direct(Symbol(1))), &["bl"]);
    check(|asm| call(asm, Callee::Indirect), &["blr x15"]);
    check(|asm| resume(asm, 8), &["ldr x17, [sp, #0x8]", "mov sp, x17", "br x15"]);
    check(|asm| trap_handler(asm, Symbol(1)), &["sub x0, x30, #0x4", "mov x1, x19", "b"]);
}
