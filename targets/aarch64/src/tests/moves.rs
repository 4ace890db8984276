//! Sequences that make a number or an address, checked by working out what they compute.

use inlay_codegen::asm::Asm;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Callee, Code, Operands, Place, RelocKind, Relocate, Source};
use inlay_ir::Type::{F32, F64, I32, I64};
use inlay_ir::{Access, Symbol, TrapCode};
use yaxpeax_arm::armv8::a64::{Opcode, Operand, ShiftStyle, SizeCode};

use super::immediates::patterns;
use super::{assemble, decode, listing, words};
use crate::Aarch64;
use crate::encode::Way;
use crate::encode::{MemoryOp, Op, encode};
use crate::frame::call;
use crate::moves::{add_offset, constant, copy};
use crate::registers::SP;
use crate::word::{Extension, Word};

/// The registers, with the stack pointer last, and the address of each access so far.
struct State {
    regs: [u64; 32],
    accesses: Vec<u64>,
}

impl State {
    fn new() -> Self {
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

    fn run(mut self, code: &Code) -> Self {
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

/// The neighbours of each power of two, of both signs.
fn offsets() -> impl Iterator<Item = i32> {
    let near =
        |power: u32| [-8, -1, 0, 1, 8, 0x101].map(|step| (1_i32 << power).wrapping_add(step));
    (0..32).flat_map(near).flat_map(|offset| [offset, offset.wrapping_neg()])
}

#[test]
fn constants_take_the_fewest_moves() {
    let pieces = [0, 1, 0x8000, 0x1234, 0xffff];
    let mixed =
        (0..625).map(|n| (0..4).fold(0, |bits, at| bits << 16 | pieces[n / 5_usize.pow(at) % 5]));
    let patterns = &patterns(I32) | &patterns(I64);
    for bits in mixed.chain(patterns.iter().copied()) {
        let code = assemble(|asm| constant(asm, Reg::int(9), bits));
        assert_eq!(State::new().run(&code).regs[9], bits);
        let other_than = |usual| (0..4).filter(|at| (bits >> (16 * at)) as u16 != usual).count();
        let most =
            if patterns.contains(&bits) { 1 } else { other_than(0).min(other_than(0xffff)).max(1) };
        assert!(code.bytes.len() <= 4 * most, "{bits:#x}: {}", listing(&code));
    }
}

#[test]
fn a_symbol_address_is_what_the_linker_completes() {
    let mut code =
        assemble(|asm| copy(asm, I64, Place::Reg(Reg::int(3)), Source::Symbol(Symbol(7))));
    assert_eq!((code.relocs[0].offset, code.relocs[0].symbol), (0, Symbol(7)));
    assert!(Aarch64::patch(RelocKind::Address, &mut code.bytes, 0, 0xffff_8000_1234_5678));
    assert_eq!(State::new().run(&code).regs[3], 0xffff_8000_1234_5678);
}

#[test]
fn offsets_are_added_to_any_register() {
    for offset in offsets().filter(|offset| offset.unsigned_abs() < 1 << 24) {
        for dst in [SP, Reg::int(4)] {
            let after = State::new().run(&assemble(|asm| add_offset(asm, dst, SP, offset)));
            assert_eq!(after.regs[dst.index()], State::new().regs[31].wrapping_add(offset as u64));
        }
    }
}

#[test]
fn every_address_is_reached_with_the_trap_site_on_the_access() {
    let (before, base, index) = (State::new().regs, Reg::int(19), Reg::int(2));
    let indices = [
        (Extension::Whole, before[2]),
        (Extension::Uxtw, before[2] as u32 as u64),
        (Extension::Sxtw, before[2] as i32 as u64),
    ];
    let indices = indices.map(|(extend, value)| (index, extend, value));
    for (index, extend, value) in indices.into_iter().chain([(Reg::NONE, Extension::Whole, 0)]) {
        for access in [Access::U8, Access::S16, Access::U32, Access::Full] {
            for (offset, shift) in
                offsets().flat_map(|offset| (0..4).map(move |shift| (offset, shift)))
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

#[test]
fn a_sum_is_shared_only_while_it_is_sure_to_hold() {
    let field = |asm: &mut Asm| {
        let (word, extend) = (Word::load(I32, Access::Full), Extension::Whole);
        let op = MemoryOp { word, offset: 8, extend, shift: 0, trap: None, way: Way::Recurs };
        let src = [Reg::int(20), Reg::int(3), Reg::NONE];
        encode(asm, &Op::Access(op), Operands { dst: Reg::int(0), src, slot: 0 });
    };
    let sums = |between: &dyn Fn(&mut Asm)| {
        let code = assemble(|asm| {
            field(asm);
            between(asm);
            field(asm);
        });
        listing(&code).matches("add x17, x20, x3").count()
    };
    let set = |number| move |asm: &mut Asm| constant(asm, Reg::int(number), 1);
    assert_eq!([4, 16, 3, 17, 20].map(|number| sums(&set(number))), [1, 1, 2, 2, 2]);
    assert_eq!(sums(&|asm| call(asm, Callee::Indirect)), 2);
    assert_eq!(sums(&|asm| call(asm, Callee::Direct(Symbol(0)))), 2);
    assert_eq!(sums(&|asm| copy(asm, F64, Place::Reg(Reg::float(0)), Source::Bits(0x10001))), 2);
    let join = |asm: &mut Asm| {
        let label = asm.label();
        asm.bind(label);
    };
    assert_eq!(sums(&join), 2);
}

#[test]
fn stack_moves_reach_any_slot() {
    let sp = State::new().regs[31];
    for (to, from) in [(8, 0), (32760, 32768), (1 << 23, 40000)] {
        for ty in [I32, F64] {
            let code =
                assemble(|asm| copy(asm, ty, Place::Stack(to), Source::Place(Place::Stack(from))));
            assert_eq!(
                State::new().run(&code).accesses,
                [from, to].map(|offset| sp + u64::from(offset))
            );
        }
    }
}

#[test]
fn copies() {
    let (x, d) = (|n| Place::Reg(Reg::int(n)), |n| Place::Reg(Reg::float(n)));
    let cases = [
        (I32, x(1), Source::Place(x(1)), "mov w1, w1"),
        (I64, x(1), Source::Place(x(28)), "mov x1, x28"),
        (F32, d(31), Source::Place(d(0)), "fmov s31, s0"),
        (F64, Place::Stack(8), Source::Place(d(31)), "str d31, [sp, #0x8]"),
        (I32, x(2), Source::Place(Place::Stack(16)), "ldr w2, [sp, #0x10]"),
        (
            F32,
            Place::Stack(0),
            Source::Place(Place::Stack(8)),
            "ldr w17, [sp, #0x8]; str w17, [sp]",
        ),
        (F64, Place::Stack(0), Source::Bits(0), "str xzr, [sp]"),
        (
            I64,
            Place::Stack(0),
            Source::FrameAddr(4097),
            "add x17, sp, #0x1, lsl #12; add x17, x17, #0x1; str x17, [sp]",
        ),
        (F64, d(1), Source::Bits(0), "movi d1, #0x0"),
        (F64, d(1), Source::Bits(1.5_f64.to_bits()), "fmov d1, #1.5"),
        (F32, d(1), Source::Bits(1 << 31), "mov w17, #0x80000000; fmov s1, w17"),
        (F64, d(1), Source::Bits(0.1_f64.to_bits()), "ldr d1, $+0x8; nop"),
    ];
    for (ty, to, from, expected) in cases {
        assert_eq!(listing(&assemble(|asm| copy(asm, ty, to, from))), expected);
    }
}
