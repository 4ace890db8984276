//! The facts of an AArch64 instruction.

use inlay_aarch64::Aarch64;
use inlay_codegen::Environment;
use inlay_codegen::reg::{Reg, RegSet};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

use super::{Audit, BELOW_STACK, Facts, Flow, Stack};

const SP: u16 = 31;
const PLATFORM: Reg = Reg::int(18);
const LINK: Reg = Reg::int(30);

/// The numbers of the hints that matter.
const PACIASP: u32 = 25;
const BTI_C: u32 = 34;
const BTI_J: u32 = 36;

impl Audit for Aarch64 {
    const ENTRY_DEPTH: u32 = 0;

    fn facts(bytes: &[u8], offset: usize, _: &Environment) -> Option<Facts> {
        let word = u32::from_le_bytes(*bytes.first_chunk()?);
        let plain = Facts { size: 4, ..Facts::default() };
        if word & !(0x7f << 5) == 0xd503_201f {
            let hint = word >> 5 & 0x7f;
            let (signs, admits_jumps) = (hint == PACIASP, hint == BTI_J);
            return Some(Facts {
                signs,
                admits_jumps,
                admits_calls: signs || hint == BTI_C,
                ..plain
            });
        }
        let inst = InstDecoder::default().decode(&mut U8Reader::new(bytes)).ok()?;
        let mut facts = plain;
        let mut to = None;
        for operand in inst.operands {
            facts.registers |= registers(operand);
            match operand {
                Operand::PCOffset(distance) => {
                    to = Some(offset.wrapping_add_signed(distance as isize))
                }
                Operand::RegPreIndex(SP, by, true) | Operand::RegPostIndex(SP, by) => {
                    facts.stack = Stack::Falls(by.wrapping_neg() as u32);
                }
                Operand::RegPreIndex(SP, ..0, false) => facts.breach = Some(BELOW_STACK),
                _ => {}
            }
        }
        if let [Operand::RegisterOrSP(_, SP), from, amount, _] = inst.operands
            && !matches!(inst.opcode, Opcode::ADDS | Opcode::SUBS)
        {
            let bytes = match amount {
                Operand::Immediate(bytes) => Some(bytes),
                Operand::ImmShift(bytes, shift) => Some(u32::from(bytes) << shift),
                _ => None,
            };
            facts.stack = match (inst.opcode, from, bytes) {
                (Opcode::SUB, Operand::RegisterOrSP(_, SP), Some(n)) => Stack::Falls(n),
                (Opcode::ADD, Operand::RegisterOrSP(_, SP), Some(n)) => {
                    Stack::Falls(n.wrapping_neg())
                }
                _ => Stack::Lost,
            };
        }
        if facts.registers.has(PLATFORM) {
            facts.breach = Some("x18 is used");
        }
        facts.stores_return_address = facts.registers.has(LINK)
            && matches!(inst.opcode, Opcode::STP | Opcode::STR | Opcode::STUR);
        facts.points_to = to.filter(|_| inst.opcode == Opcode::ADR);
        facts.flow = match (inst.opcode, to) {
            (Opcode::Invalid, _) => return None,
            (Opcode::BL | Opcode::BLR, _) => Flow::Call(to),
            (Opcode::BR, _) => Flow::IndirectJump,
            (Opcode::RET, _) => Flow::Return,
            (Opcode::B, Some(to)) => Flow::Jump(to),
            (Opcode::ADR | Opcode::LDR, _) | (_, None) => Flow::Next,
            (_, Some(to)) => Flow::Branch(to),
        };
        Some(facts)
    }
}

fn registers(operand: Operand) -> RegSet {
    use Operand::*;
    let int = |number: u16| RegSet::from(Reg::int(number as u8));
    match operand {
        Register(_, n) | RegisterOrSP(_, n) | RegShift(.., n) => int(n),
        RegPreIndex(n, ..) | RegPostIndex(n, _) => int(n),
        RegisterPair(_, n) => int(n) | int(n + 1),
        RegRegOffset(n, m, ..) | RegPostIndexReg(n, m) => int(n) | int(m),
        SIMDRegister(_, n)
        | SIMDRegisterElements(_, n, _)
        | SIMDRegisterElementsLane(_, n, ..)
        | SIMDRegisterElementsMultipleLane(_, n, ..) => Reg::float(n as u8).into(),
        SIMDRegisterGroup(..) | SIMDRegisterGroupLane(..) => RegSet::FLOAT,
        _ => RegSet::EMPTY,
    }
}
