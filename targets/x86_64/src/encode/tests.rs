//! The encoder against a disassembler: every form over every register, and each longer sequence.

extern crate std;

use std::string::ToString;
use std::vec::Vec;
use std::{format, vec};

use iced_x86::Decoder;
use inlay_codegen::asm::Asm;
use inlay_codegen::frame::Frame;
use inlay_codegen::reg::{Reg, RegSet};
use inlay_codegen::{Callee, Operands, Place, Source, StackLimit, Target};
use inlay_ir::{Pin, Symbol, TrapCode, Type};

use crate::X86_64;
use crate::op::{Alu, Amode, Cc, Cond, Division, Op, Rm, Size, Sse::Min};
use crate::regs::{R9, R12, RAX, RBX, RDI, RSI};
use crate::samples::{BASELINE, CODES, NONE, Sample, assemble, disassemble, expect};

/// Every register. The address needs a SIB byte and both extension bits.
fn everything() -> Sample {
    Sample {
        ints: (0..16).filter(|&number| number != 4).collect(),
        floats: (0..16).collect(),
        immediates: vec![1, -1, 127, 128, -129, i32::MAX, i32::MIN],
        address: (12, 9, 2, -200),
        slot: 136,
        count: 31,
    }
}

#[track_caller]
fn check(target: X86_64, op: Op, dst: Reg, src: [Reg; 3], expected: &str) {
    everything().check(target, op, dst, src, expected);
}

#[test]
fn every_form() {
    Sample::CHECKS.iter().for_each(|check| check(&everything()));
}

#[test]
fn float_sequences() {
    let (x1, x2) = (Reg::float(1), Reg::float(2));
    check(
        BASELINE,
        Op::Choose(Size::B64, Cond::Code(Cc::A)),
        x1,
        [x1, x2, NONE],
        "jbe 5; movaps xmm1,xmm2",
    );
    let expected = "ucomiss xmm1,xmm2; jne 18; jp 12; orps xmm1,xmm2; jmp 22; addss xmm1,xmm2; jmp 22; minss xmm1,xmm2";
    check(BASELINE, Op::MinMax(Min, Size::B32), x1, [x2, x1, NONE], expected);
    let expected = "cvttsd2si eax,xmm1; cmp eax,1; jno 25; xorps xmm2,xmm2; ucomisd xmm1,xmm2; jp 23; adc eax,-1; jmp 25; xor eax,eax";
    check(
        BASELINE,
        Op::ToInt { int: Size::B32, float: Size::B64, saturates: true },
        RAX,
        [x1, x2, NONE],
        expected,
    );
}

#[test]
fn products_and_quotients() {
    let src = [RSI, R9, NONE];
    let product = |size, signed, high| Op::MulWide { size, signed, high };
    check(BASELINE, product(Size::B64, false, true), RDI, src, "mov rax,rsi; mul r9; mov rdi,rdx");
    check(BASELINE, product(Size::B32, true, false), RAX, src, "mov eax,esi; imul r9d");
    let plain = Division {
        signed: false,
        remainder: false,
        check_zero: false,
        check_minus_one: false,
        checked: false,
    };
    let signed = Division { signed: true, ..plain };
    check(BASELINE, Op::Div(Size::B32, plain), RAX, src, "mov eax,esi; xor edx,edx; div r9d");
    check(BASELINE, Op::Div(Size::B32, signed), RAX, src, "mov eax,esi; cdq; idiv r9d");
    let remainder = Division { remainder: true, check_minus_one: true, ..signed };
    let expected = "cmp r9,-1; jne 10; xor edx,edx; jmp 15; cqo; idiv r9; mov rdi,rdx";
    check(BASELINE, Op::Div(Size::B64, remainder), RDI, [RAX, R9, NONE], expected);
}

#[test]
fn the_trap_site_is_the_instruction_that_touches_memory() {
    let (amode, src, _) = everything().in_memory(RSI);
    let amode = Amode { trap: Some(TrapCode::INTEGER_OVERFLOW), ..amode };
    let operands = Operands { dst: RAX, src, slot: 0 };
    let code = assemble(|asm| {
        BASELINE.encode(asm, &Op::Alu(Alu::Sub, Size::B32, Rm::Memory(amode)), operands)
    });
    assert!(disassemble(&code).starts_with("mov eax,esi; sub"));
    assert_eq!(code.traps.iter().map(|site| site.offset).collect::<Vec<_>>(), [2]);
}

#[test]
fn moves() {
    let (r9, stack) = (Place::Reg(R9), Place::Stack(16));
    let cases = [
        (Type::I32, r9, Source::Place(r9), "mov r9d,r9d"),
        (Type::I64, stack, Source::Place(r9), "mov qword ptr [rsp+16],r9"),
        (
            Type::F32,
            Place::Reg(Reg::float(9)),
            Source::Place(stack),
            "movss xmm9,dword ptr [rsp+16]",
        ),
        (
            Type::F64,
            stack,
            Source::Place(Place::Stack(0)),
            "push qword ptr [rsp]; pop qword ptr [rsp+16]",
        ),
        (Type::I64, r9, Source::Bits(0), "xor r9d,r9d"),
        (Type::I64, r9, Source::Bits(u32::MAX.into()), "mov r9d,-1"),
        (Type::I64, r9, Source::Bits(-2i64 as u64), "mov r9,-2"),
        (Type::I64, r9, Source::Bits(1 << 32), "mov r9,4294967296"),
        (Type::F64, Place::Reg(Reg::float(1)), Source::Bits(1), "movsd xmm1,qword ptr [8]"),
        (Type::F32, stack, Source::Bits(1 << 31), "mov dword ptr [rsp+16],-2147483648"),
        (Type::I64, r9, Source::Symbol(Symbol(1)), "mov r9,0"),
        (
            Type::I64,
            stack,
            Source::FrameAddr(4),
            "push rax; lea rax,[rsp+12]; mov qword ptr [rsp+24],rax; pop rax",
        ),
    ];
    for (ty, to, from, expected) in cases {
        expect(expected, |asm| BASELINE.copy(asm, ty, to, from, false));
    }
    expect("mov r9d,0", |asm| BASELINE.copy(asm, Type::I32, r9, Source::Bits(0), true));
}

#[test]
fn branches_are_as_short_as_they_can_be() {
    let operands = Operands { dst: NONE, src: [NONE; 3], slot: 0 };
    for (gap, code) in (110..140).zip((0..17).cycle()) {
        let code_of = |backward: bool| {
            assemble(|asm| {
                let label = asm.label();
                let mut steps: [&mut dyn FnMut(&mut Asm); 3] = [
                    &mut |asm| match code {
                        16 => BASELINE.jump(asm, label),
                        _ => BASELINE.branch(asm, Cond::Code(Cc(code)), operands, true, label),
                    },
                    &mut |asm| (0..gap).for_each(|_| asm.put(0x90, 1)),
                    &mut |asm| asm.bind(label),
                ];
                if backward {
                    steps.reverse();
                }
                steps.iter_mut().for_each(|step| step(asm));
            })
        };
        let mnemonic =
            CODES.get(usize::from(code)).map_or("jmp".to_string(), |suffix| format!("j{suffix}"));
        let (forward, backward) = (code_of(false), code_of(true));
        assert_eq!(disassemble(&forward), format!("{mnemonic} {}", forward.bytes.len()));
        assert_eq!(disassemble(&backward), format!("{mnemonic} 0"));
        assert_eq!(backward.bytes.len() == gap + 2, gap <= 126);
        assert!(gap > 123 || forward.bytes.len() == gap + 2);
    }
}

#[test]
fn padding_does_nothing() {
    for len in 0..32 {
        let mut bytes = vec![0; len];
        X86_64::write_padding(&mut bytes);
        assert!(
            Decoder::new(64, &bytes, 0)
                .into_iter()
                .all(|inst| inst.mnemonic() == iced_x86::Mnemonic::Nop)
        );
    }
}

#[test]
fn switches_calls_and_traps() {
    let expected =
        "cmp esi,2; jae 0; lea r9,[24]; movsxd rax,dword ptr [r9+rsi*4]; add rax,r9; jmp rax";
    expect(expected, |asm| {
        let label = asm.label();
        asm.bind(label);
        BASELINE.switch(
            asm,
            Operands { dst: NONE, src: [RSI, R9, RAX], slot: 0 },
            &[label; 2],
            label,
        );
    });
    expect("call 5", |asm| BASELINE.call(asm, Callee::Direct(Symbol(0))));
    expect("sub rsp,16", |asm| BASELINE.lower_stack(asm, 16));
    expect("mov rsp,qword ptr [rsp+8]; jmp rax", |asm| BASELINE.resume(asm, 8));
    expect("call rax", |asm| BASELINE.call(asm, Callee::Indirect));
    expect("ud2", |asm| BASELINE.trap(asm, None));
    expect("call 5; pop rdi; sub rdi,5; mov rsi,r15; and rsp,-16; call 22", |asm| {
        let label = asm.label();
        BASELINE.trap(asm, Some(label));
        asm.bind(label);
        BASELINE.trap_handler(asm, Symbol(0));
    });
}

#[test]
fn frames() {
    let frame_of = |locals, popped, limit| {
        let mut frame = Frame::default();
        (frame.saved, frame.linked, frame.locals) = (RegSet::of(&[RBX, R12]), true, locals);
        (frame.size, frame.popped, frame.limit) =
            (locals + X86_64::saved_bytes(&frame), popped, limit);
        frame
    };
    let saves = "push rbp; mov rbp,rsp; push rbx; push r12";
    let small = frame_of(32, 16, Some(StackLimit::Pinned(Pin::P0, 8)));
    expect(&format!("{saves}; sub rsp,32; cmp rsp,qword ptr [r15+8]; jb 0"), |asm| {
        BASELINE.prologue(asm, &small)
    });
    expect("add rsp,32; pop r12; pop rbx; pop rbp; ret 16", |asm| BASELINE.ret(asm, &small));
    let expected = "mov r12,qword ptr [rsp+32]; mov rbx,qword ptr [rsp+40]; mov rbp,qword ptr [rsp+48]; \
        push qword ptr [rsp+56]; mov r11,qword ptr [rsp+16]; mov qword ptr [rsp+80],r11; \
        mov r11,qword ptr [rsp+8]; mov qword ptr [rsp+72],r11; pop qword ptr [rsp+56]; add rsp,56; jmp rax";
    expect(expected, |asm| BASELINE.tail_call(asm, &small, Callee::Indirect, 16));

    let large = frame_of(8208, 1 << 16, Some(StackLimit::Symbol(Symbol(0))));
    let expected = format!(
        "mov r11,rsp; sub r11,8240; jb 0; mov rax,0; cmp r11,qword ptr [rax]; jb 0; {saves}; \
        mov r11d,2; sub rsp,4096; mov qword ptr [rsp],r11; sub r11,1; jne 40; sub rsp,16"
    );
    expect(&expected, |asm| BASELINE.prologue(asm, &large));
    let expected = "add rsp,8208; pop r12; pop rbx; pop rbp; pop r11; add rsp,65536; push r11; ret";
    expect(expected, |asm| BASELINE.ret(asm, &large));
}
