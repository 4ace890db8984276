//! Sequences that make a number or an address, checked by working out what they compute.

use inlay_codegen::asm::Asm;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Callee, Operands, Place, RelocKind, Relocate, Source};
use inlay_ir::Type::{F32, F64, I32, I64};
use inlay_ir::{Access, Symbol};

use super::{assemble, listing};
use crate::Aarch64;
use crate::encode::Way;
use crate::encode::frame::call;
use crate::encode::moves::{constant, copy};
use crate::encode::{MemoryOp, Op, encode};
use crate::samples::State;
use crate::word::{Extension, Word};

#[test]
fn a_symbol_address_is_what_the_linker_completes() {
    let mut code =
        assemble(|asm| copy(asm, I64, Place::Reg(Reg::int(3)), Source::Symbol(Symbol(7))));
    assert_eq!((code.relocs[0].offset, code.relocs[0].symbol), (0, Symbol(7)));
    assert!(Aarch64::patch(RelocKind::Address, &mut code.bytes, 0, 0xffff_8000_1234_5678));
    assert_eq!(State::new().run(&code).regs[3], 0xffff_8000_1234_5678);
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
