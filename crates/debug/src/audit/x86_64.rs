//! The facts of an x86-64 instruction.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};
use inlay_codegen::reg::{Reg, RegSet};
use inlay_codegen::{Environment, Indirect};
use inlay_x86_64::X86_64;

use super::{Audit, BELOW_STACK, Facts, Flow, Stack};

impl Audit for X86_64 {
    const ENTRY_DEPTH: u32 = 8;

    fn facts(bytes: &[u8], offset: usize, env: &Environment) -> Option<Facts> {
        let inst = Decoder::with_ip(64, bytes, offset as u64, DecoderOptions::NONE).decode();
        let (mnemonic, is_pad) = (inst.mnemonic(), inst.mnemonic() == Mnemonic::Endbr64);
        let named = (0..inst.op_count()).map(|operand| inst.op_register(operand));
        let named = named.chain([inst.memory_base(), inst.memory_index()]);
        let to = (inst.op_count() > 0 && inst.op0_kind() == OpKind::NearBranch64)
            .then(|| inst.near_branch64() as usize);
        let flow = match (mnemonic, to) {
            (Mnemonic::Call, _) => Flow::Call(to),
            (Mnemonic::Jmp, _) => to.map_or(Flow::IndirectJump, Flow::Jump),
            (Mnemonic::Ret, _) => Flow::Return,
            (Mnemonic::Int3, _) => Flow::Pen,
            _ => to.map_or(Flow::Next, Flow::Branch),
        };
        let is_below =
            inst.memory_base() == Register::RSP && (inst.memory_displacement64() as i64) < 0;
        let is_indirect = matches!(flow, Flow::Call(None) | Flow::IndirectJump);
        let breach =
            if is_below && mnemonic != Mnemonic::Lea && inst.memory_index() == Register::None {
                Some(BELOW_STACK)
            } else if is_indirect && env.indirect != Indirect::Plain {
                Some("a branch is indirect")
            } else {
                (flow == Flow::Return
                    && env.return_thunk.is_some()
                    && env.indirect != Indirect::Retpoline)
                    .then_some("a return does not go through the thunk")
            };
        let takes_address = mnemonic == Mnemonic::Lea && inst.is_ip_rel_memory_operand();
        (!inst.is_invalid()).then(|| Facts {
            size: inst.len(),
            registers: named.fold(RegSet::EMPTY, |set, register| set | whole(register)),
            stack: stack(&inst),
            flow,
            admits_calls: is_pad,
            admits_jumps: is_pad,
            points_to: takes_address.then(|| inst.ip_rel_memory_address() as usize),
            breach,
            ..Facts::default()
        })
    }
}

fn stack(inst: &Instruction) -> Stack {
    let amount = inst.try_immediate(1).ok().map(|amount| amount as u32);
    match (inst.mnemonic(), amount) {
        (Mnemonic::Push | Mnemonic::Pop, _) => Stack::Falls(8),
        _ if inst.op0_register() != Register::RSP => Stack::Stays,
        (Mnemonic::Cmp, _) => Stack::Stays,
        (Mnemonic::Sub, Some(bytes)) => Stack::Falls(bytes),
        (Mnemonic::Add, Some(bytes)) => Stack::Falls(bytes.wrapping_neg()),
        (Mnemonic::And, Some(mask)) if mask % 16 == 0 => Stack::Aligned,
        _ => Stack::Lost,
    }
}

/// The register that `part` is a part of.
fn whole(part: Register) -> Reg {
    use Register::*;
    let runs =
        [(AL, BL, 0), (AH, BH, 0), (SPL, R15L, 4), (AX, R15W, 0), (EAX, R15D, 0), (RAX, R15, 0)];
    let number = |first: Register| part as u8 - first as u8;
    match runs.into_iter().find(|&(first, last, _)| (first..=last).contains(&part)) {
        Some((first, _, lowest)) => Reg::int(lowest + number(first)),
        _ if (XMM0..=ZMM31).contains(&part) => Reg::float(number(XMM0)),
        _ => Reg::NONE,
    }
}
