//! Sequences that make a number or an address, checked by working out what they compute.

use inlay_codegen::reg::Reg;
use inlay_codegen::{Code, Operands};
use inlay_ir::Type::{I32, I64};
use inlay_ir::{Access, TrapCode};
use yaxpeax_arm::armv8::a64::{Opcode, Operand, ShiftStyle, SizeCode};

use super::{Sample, assemble, decode, listing, patterns, words};
use crate::encode::moves::{add_offset, constant};
use crate::encode::{MemoryOp, Op, Way, encode};
use crate::registers::SP;
use crate::word::{Extension, Word};

/// The registers, with the stack pointer last, and the address of each access so far.
pub struct State {
    pub regs: [u64; 32],
    pub accesses: Vec<u64>,
}

impl State {
    pub fn new() -> Self {
        let regs = core::array::from_fn(|n| (n as u64 + 1).wrapping_mul(0x9e37_79b9_ff4a_7c10));
        Self { regs, accesses: Vec::new() }
    }

    fn shifted(&self, reg: u16, style: ShiftStyle, count: u8) -> u64 {
        let value = self.regs[usize::from(reg)];
        (match style {
            ShiftStyle::LSL => value,
            ShiftStyle::UXTW => value as u32 as u64,
            ShiftStyle::SXTW => value as i32 as u64,
            _ => panic!("{style}"),
        }) << count
    }

    fn read(&self, operand: Operand) -> u64 {
        let reg = |number: u16| self.regs[usize::from(number)];
        match operand {
            Operand::Register(_, 31) => 0,
            Operand::Register(_, number) | Operand::RegisterOrSP(_, number) => reg(number),
            Operand::Immediate(value) => value.into(),
            Operand::Imm64(value) => value,
            Operand::ImmShift(value, count) => u64::from(value) << count,
            Operand::RegShift(ShiftStyle::LSL, count, SizeCode::W, number) => {
                self.shifted(number, ShiftStyle::UXTW, count)
            }
            Operand::RegShift(style, count, _, number) => self.shifted(number, style, count),
            Operand::RegPreIndex(base, offset, false) => reg(base).wrapping_add(offset as u64),
            Operand::RegRegOffset(base, index, _, style, count) => {
                reg(base).wrapping_add(self.shifted(index, style, count))
            }
            _ => panic!("{operand:?}"),
        }
    }

    pub fn run(mut self, code: &Code) -> Self {
        for inst in words(&code.bytes).map(decode) {
            let [dst, a, b, _] = inst.operands;
            let value = match (inst.opcode, a) {
                (_, Operand::RegPreIndex(..) | Operand::RegRegOffset(..)) => {
                    self.accesses.push(self.read(a));
                    continue;
                }
                (Opcode::MOVZ, _) => self.read(a),
                (Opcode::MOVN, _) => !self.read(a),
                (Opcode::MOVK, Operand::ImmShift(_, count)) => {
                    self.read(dst) & !(0xffff << count) | self.read(a)
                }
                (Opcode::ORR, _) => self.read(a) | self.read(b),
                (Opcode::ADD, _) => self.read(a).wrapping_add(self.read(b)),
                (Opcode::SUB, _) => self.read(a).wrapping_sub(self.read(b)),
                _ => panic!("{inst}"),
            };
            let (Operand::Register(size, number) | Operand::RegisterOrSP(size, number)) = dst
            else {
                panic!("{inst}")
            };
            self.regs[usize::from(number)] =
                if size == SizeCode::W { value & I32.mask() } else { value };
        }
        self
    }
}

pub fn constants_take_the_fewest_moves(s: &Sample) {
    let patterns = &patterns(I32) | &patterns(I64);
    for &bits in &s.constants {
        let code = assemble(|asm| constant(asm, Reg::int(9), bits));
        assert_eq!(State::new().run(&code).regs[9], bits);
        let other_than = |usual| (0..4).filter(|at| (bits >> (16 * at)) as u16 != usual).count();
        let most =
            if patterns.contains(&bits) { 1 } else { other_than(0).min(other_than(0xffff)).max(1) };
        assert!(code.bytes.len() <= 4 * most, "{bits:#x}: {}", listing(&code));
    }
}

pub fn offsets_are_added_to_any_register(s: &Sample) {
    for offset in s.offsets.iter().copied().filter(|offset| offset.unsigned_abs() < 1 << 24) {
        for dst in [SP, Reg::int(4)] {
            let after = State::new().run(&assemble(|asm| add_offset(asm, dst, SP, offset)));
            assert_eq!(after.regs[dst.index()], State::new().regs[31].wrapping_add(offset as u64));
        }
    }
}

pub fn every_address_is_reached_with_the_trap_site_on_the_access(s: &Sample) {
    let (before, base, index) = (State::new().regs, Reg::int(19), Reg::int(2));
    let indices = [
        (Extension::Whole, before[2]),
        (Extension::Uxtw, before[2] as u32 as u64),
        (Extension::Sxtw, before[2] as i32 as u64),
    ];
    let indices = indices.map(|(extend, value)| (index, extend, value));
    for (index, extend, value) in indices.into_iter().chain([(Reg::NONE, Extension::Whole, 0)]) {
        for access in [Access::U8, Access::S16, Access::U32, Access::Full] {
            for (offset, shift) in s
                .offsets
                .iter()
                .copied()
                .flat_map(|offset| (0..4).map(move |shift| (offset, shift)))
            {
                let (word, trap) = (Word::load(I64, access), TrapCode::user(1));
                let op = Op::Access(MemoryOp {
                    word,
                    offset,
                    extend,
                    shift,
                    trap,
                    way: if offset % 3 == 0 { Way::Recurs } else { Way::Plain },
                });
                let operands =
                    Operands { dst: Reg::int(0), src: [base, index, Reg::NONE], slot: 0 };
                let code = assemble(|asm| encode(asm, &op, operands));
                let after = State::new().run(&code);
                let address = before[19].wrapping_add(value << shift).wrapping_add(offset as u64);
                assert_eq!(after.accesses, [address], "{op:?}");
                assert!((0..32).all(|n| after.regs[n] == before[n] || n == 16 || n == 17));
                assert_eq!(code.traps[0].offset as usize, code.bytes.len() - 4);
            }
        }
    }
}
