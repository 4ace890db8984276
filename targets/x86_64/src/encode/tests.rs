//! Every form, over every register and kind of address, against a disassembler.

extern crate std;

use std::string::{String, ToString};
use std::vec::Vec;
use std::{format, vec};

use iced_x86::{Decoder, Formatter, IntelFormatter, MemorySizeOptions};
use inlay_base::Limits;
use inlay_codegen::asm::Asm;
use inlay_codegen::frame::Frame;
use inlay_codegen::reg::{Reg, RegSet};
use inlay_codegen::{Callee, Code, Operands, Place, Source, StackLimit, Target};
use inlay_ir::{Access, Pin, Symbol, TrapCode, Type};

use crate::op::{Alu, Amode, Cc, Cond, Division, Op, Rm, Scan, Shift, Size, Sse, Unary};
use crate::regs::{R8, R9, R12, RAX, RBX, RCX, RDI, RSI, RSP};
use crate::{Features, X86_64};

const BASELINE: X86_64 = X86_64::new(Features::empty());
const MODERN: X86_64 = X86_64::new(Features::all());
const NONE: Reg = Reg::NONE;
const WORDS: [Size; 2] = [Size::B32, Size::B64];
const SIZES: [Size; 4] = [Size::B8, Size::B16, Size::B32, Size::B64];
const IMMEDIATES: [i32; 7] = [1, -1, 127, 128, -129, i32::MAX, i32::MIN];
const ALUS: [(Alu, &str); 5] =
    [(Alu::Add, "add"), (Alu::Or, "or"), (Alu::And, "and"), (Alu::Sub, "sub"), (Alu::Xor, "xor")];
const CODES: [&str; 16] =
    ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

fn assemble(write: impl FnOnce(&mut Asm)) -> Code {
    let (mut asm, mut code) = (Asm::default(), Code::default());
    asm.clear();
    write(&mut asm);
    asm.finish::<X86_64>(&Limits::default(), &mut code).unwrap();
    code
}

fn disassemble(code: &Code) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_number_base(iced_x86::NumberBase::Decimal);
    options.set_signed_immediate_operands(true);
    options.set_memory_size_options(MemorySizeOptions::Always);
    options.set_always_show_scale(true);
    options.set_show_branch_size(false);
    options.set_branch_leading_zeros(false);
    let end = code.data.first().map_or(code.bytes.len(), |data| data.start as usize);
    let lines = Decoder::new(64, &code.bytes[..end], 0).into_iter().map(|inst| {
        let mut line = String::new();
        formatter.format(&inst, &mut line);
        line
    });
    lines
        .filter(|line| !line.starts_with("nop") && line != "xchg ax,ax")
        .collect::<Vec<_>>()
        .join("; ")
}

#[track_caller]
fn expect(expected: &str, write: impl FnOnce(&mut Asm)) {
    assert_eq!(disassemble(&assemble(write)), expected);
}

#[track_caller]
fn check(target: X86_64, op: Op, dst: Reg, src: [Reg; 3], expected: &str) {
    expect(expected, |asm| target.encode(asm, &op, Operands { dst, src, slot: 136 }));
}

fn name(reg: Reg, size: Size) -> String {
    let number = usize::from(reg.number());
    let low = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"].get(number);
    match (low, size) {
        _ if reg.is_float() => format!("xmm{number}"),
        (None, _) => format!("r{number}{}", ["b", "w", "d", ""][size as usize]),
        (Some(low), Size::B8) => format!("{}l", low.trim_end_matches('x')),
        (Some(low), _) => format!("{}{low}", ["", "", "e", "r"][size as usize]),
    }
}

fn sized(size: Size, address: &str) -> String {
    format!("{} ptr {address}", ["byte", "word", "dword", "qword"][size as usize])
}

fn slot(size: Size) -> String {
    sized(size, "[rsp+136]")
}

fn ints() -> impl Iterator<Item = Reg> + Clone {
    (0..16).map(Reg::int).filter(|&reg| reg != RSP)
}

fn floats() -> impl Iterator<Item = Reg> + Clone {
    (0..16).map(Reg::float)
}

fn pairs(
    first: impl Iterator<Item = Reg>,
    second: impl Iterator<Item = Reg> + Clone,
) -> impl Iterator<Item = (Size, Reg, Reg)> {
    first.flat_map(move |a| second.clone().flat_map(move |b| WORDS.map(|size| (size, a, b))))
}

fn address(base: Reg, index: Reg, shift: u8, disp: i32) -> (Amode, String) {
    let scaled = index.some().map(|index| format!("{}*{}", name(index, Size::B64), 1 << shift));
    let parts: Vec<_> =
        base.some().map(|base| name(base, Size::B64)).into_iter().chain(scaled).collect();
    let offset = if disp == 0 { String::new() } else { format!("{disp:+}") };
    (
        Amode { disp, scale: Size::of_shift(shift), pin: NONE, trap: None },
        format!("[{}{offset}]", parts.join("+")),
    )
}

/// An address whose base needs a SIB byte and whose registers need both extension bits.
fn awkward(first: Reg) -> (Amode, [Reg; 3], String) {
    let (amode, text) = address(R12, R9, 2, -200);
    (amode, [first, R12, R9], text)
}

#[test]
fn addresses() {
    for base in ints().chain([NONE]) {
        for index in ints().chain([NONE]).filter(|&index| (base, index) != (NONE, NONE)) {
            for (shift, disp) in (0..4).cycle().zip([0].into_iter().chain(IMMEDIATES)) {
                let (amode, text) = address(base, index, shift, disp);
                check(
                    BASELINE,
                    Op::Lea(Size::B64, amode),
                    RSI,
                    [NONE, base, index],
                    &format!("lea rsi,{text}"),
                );
                let load =
                    Op::Load(Type::I32, Access::Full, Rm::Memory(Amode { pin: base, ..amode }));
                check(
                    BASELINE,
                    load,
                    R8,
                    [NONE, NONE, index],
                    &format!("mov r8d,dword ptr {text}"),
                );
            }
        }
    }
}

#[test]
fn loads_and_extensions() {
    use Size::*;
    let forms = [
        (Type::I32, Access::U8, "movzx", B32, B8),
        (Type::I64, Access::U16, "movzx", B32, B16),
        (Type::I32, Access::S8, "movsx", B32, B8),
        (Type::I64, Access::S8, "movsx", B64, B8),
        (Type::I32, Access::S16, "movsx", B32, B16),
        (Type::I64, Access::S16, "movsx", B64, B16),
        (Type::I64, Access::U32, "mov", B32, B32),
        (Type::I64, Access::S32, "movsxd", B64, B32),
        (Type::Ref, Access::Full, "mov", B64, B64),
    ];
    let (amode, src, text) = awkward(NONE);
    for (ty, access, mnemonic, to, from) in forms {
        for (_, dst, a) in pairs(ints(), ints()) {
            let start = format!("{mnemonic} {}", name(dst, to));
            check(
                BASELINE,
                Op::Load(ty, access, Rm::First),
                dst,
                [a, NONE, NONE],
                &format!("{start},{}", name(a, from)),
            );
            check(
                BASELINE,
                Op::Load(ty, access, Rm::Memory(amode)),
                dst,
                src,
                &format!("{start},{}", sized(from, &text)),
            );
        }
    }
    for (ty, mnemonic) in [(Type::F32, "movss"), (Type::F64, "movsd")] {
        let place = sized(Size::of(ty), &text);
        for reg in floats() {
            let text = name(reg, B64);
            check(
                BASELINE,
                Op::Load(ty, Access::Full, Rm::Memory(amode)),
                reg,
                src,
                &format!("{mnemonic} {text},{place}"),
            );
            check(
                BASELINE,
                Op::Store(Size::of(ty), amode),
                NONE,
                awkward(reg).1,
                &format!("{mnemonic} {place},{text}"),
            );
        }
    }
}

#[test]
fn stores_updates_and_tests_of_every_size() {
    for (size, reg) in SIZES.into_iter().flat_map(|size| ints().map(move |reg| (size, reg))) {
        // This address needs no REX prefix of its own, so a byte register must bring one.
        let (amode, text) = address(RAX, NONE, 0, 8);
        let (src, place, text) = ([reg, RAX, NONE], sized(size, &text), name(reg, size));
        check(BASELINE, Op::Store(size, amode), NONE, src, &format!("mov {place},{text}"));
        check(BASELINE, Op::CmpImm(size, Rm::First, 0), NONE, src, &format!("test {text},{text}"));
        let fits = |&imm: &i32| {
            size >= Size::B32
                || imm == i32::from(imm as i8)
                || size == Size::B16 && imm.unsigned_abs() < 200
        };
        for imm in IMMEDIATES.into_iter().filter(fits) {
            check(
                BASELINE,
                Op::StoreImm(size, amode, imm),
                NONE,
                src,
                &format!("mov {place},{imm}"),
            );
            for (rm, operand) in [(Rm::First, &text), (Rm::Memory(amode), &place)] {
                check(
                    BASELINE,
                    Op::CmpImm(size, rm, imm),
                    NONE,
                    src,
                    &format!("cmp {operand},{imm}"),
                );
                check(
                    BASELINE,
                    Op::TestImm(size, rm, imm),
                    NONE,
                    src,
                    &format!("test {operand},{imm}"),
                );
            }
            for (alu, mnemonic) in ALUS {
                check(
                    BASELINE,
                    Op::Update(alu, size, amode),
                    NONE,
                    src,
                    &format!("{mnemonic} {place},{text}"),
                );
                check(
                    BASELINE,
                    Op::UpdateImm(alu, size, amode, imm),
                    NONE,
                    src,
                    &format!("{mnemonic} {place},{imm}"),
                );
            }
        }
    }
}

#[test]
fn arithmetic() {
    for (size, dst, other) in pairs(ints(), ints()).filter(|(_, dst, other)| dst != other) {
        let (d, o, spilled) = (name(dst, size), name(other, size), slot(size));
        let o64 = name(other, Size::B64);
        let base = |op, src, expected: String| check(BASELINE, op, dst, src, &expected);
        let (in_place, copied) = ([dst, other, NONE], [other, NONE, NONE]);
        for (alu, mnemonic) in ALUS {
            base(Op::Alu(alu, size, Rm::Second), in_place, format!("{mnemonic} {d},{o}"));
            base(
                Op::Alu(alu, size, Rm::Second),
                copied,
                format!("mov {d},{o}; {mnemonic} {d},{spilled}"),
            );
            for imm in IMMEDIATES {
                base(Op::AluImm(alu, size, imm), in_place, format!("{mnemonic} {d},{imm}"));
            }
        }
        base(Op::Add(size), [other, dst, NONE], format!("add {d},{o}"));
        base(Op::Add(size), [other, other, NONE], format!("lea {d},[{o64}+{o64}*1]"));
        base(Op::AddImm(size, -4), copied, format!("lea {d},[{o64}-4]"));
        base(Op::AddImm(size, 4), [NONE; 3], format!("mov {d},{spilled}; add {d},4"));
        base(Op::Mul(size, Rm::Second), [other, dst, NONE], format!("imul {d},{o}"));
        for imm in IMMEDIATES {
            base(Op::MulImm(size, Rm::First, imm), copied, format!("imul {d},{o},{imm}"));
        }
        for (unary, mnemonic) in [(Unary::Not, "not"), (Unary::Neg, "neg"), (Unary::Bswap, "bswap")]
        {
            base(Op::Unary(unary, size), copied, format!("mov {d},{o}; {mnemonic} {d}"));
        }
        for scan in [Scan::Bsf, Scan::Bsr, Scan::Tzcnt, Scan::Lzcnt, Scan::Popcnt] {
            base(
                Op::Scan(scan, size, Rm::First),
                copied,
                format!("{scan:?} {d},{o}").to_lowercase(),
            );
        }
        base(Op::Cmp(size, Rm::Second), in_place, format!("cmp {d},{o}"));
        base(Op::Cmp(size, Rm::Second), [NONE, other, NONE], format!("cmp {spilled},{o}"));
        base(Op::Test(size, Rm::Second), in_place, format!("test {o},{d}"));
        base(Op::Test(size, Rm::Second), [NONE, other, NONE], format!("test {spilled},{o}"));
        base(Op::AndNot(size, Rm::Second), [other, dst, NONE], format!("andn {d},{o},{d}"));
        base(
            Op::ShiftImm(Shift::Shl, size, 1),
            [other, NONE, NONE],
            format!("lea {d},[{o64}+{o64}*1]"),
        );
        check(MODERN, Op::ShiftImm(Shift::Ror, size, 7), dst, copied, &format!("rorx {d},{o},7"));
        for shift in [Shift::Rol, Shift::Ror, Shift::Shl, Shift::Shr, Shift::Sar] {
            let mnemonic = format!("{shift:?}").to_lowercase();
            base(Op::ShiftImm(shift, size, 1), in_place, format!("{mnemonic} {d},1"));
            base(Op::ShiftImm(shift, size, 31), copied, format!("mov {d},{o}; {mnemonic} {d},31"));
            base(Op::ShiftByCl(shift, size), [dst, RCX, NONE], format!("{mnemonic} {d},cl"));
            if !mnemonic.starts_with('r') {
                base(
                    Op::ShiftByAny(shift, size),
                    [other, dst, NONE],
                    format!("{mnemonic}x {d},{o},{d}"),
                );
            }
        }
    }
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
fn conditions() {
    for ((size, dst, other), code) in
        pairs(ints(), ints()).filter(|(_, dst, other)| dst != other).zip((0..16).cycle())
    {
        let (cond, suffix, inverse) =
            (Cond::Code(Cc(code)), CODES[usize::from(code)], CODES[usize::from(code ^ 1)]);
        let (d, o, low) = (name(dst, size), name(other, size), name(dst, Size::B8));
        let widen = format!("movzx {},{low}", name(dst, Size::B32));
        check(BASELINE, Op::Set(cond), dst, [NONE; 3], &format!("set{suffix} {low}; {widen}"));
        check(
            BASELINE,
            Op::Choose(size, cond),
            dst,
            [dst, other, NONE],
            &format!("cmov{suffix} {d},{o}"),
        );
        check(
            BASELINE,
            Op::Choose(size, cond),
            dst,
            [other, dst, NONE],
            &format!("cmov{inverse} {d},{o}"),
        );
        let scratch = name(other, Size::B8);
        let expected = format!("sete {low}; setnp {scratch}; and {low},{scratch}; {widen}");
        check(BASELINE, Op::Set(Cond::FloatEq), dst, [other, NONE, NONE], &expected);
        let expected = format!("cmovne {d},{o}; cmovp {d},{o}");
        check(BASELINE, Op::Choose(size, Cond::FloatNe), dst, [dst, other, NONE], &expected);
    }
}

#[test]
fn floats_in_both_encodings() {
    use Sse::*;
    for (size, dst, other) in pairs(floats(), floats()).filter(|(_, dst, other)| dst != other) {
        let (d, o) = (name(dst, size), name(other, size));
        let (one, the_other) = if size == Size::B32 { ("ss", "sd") } else { ("sd", "ss") };
        let (amode, in_memory, text) = awkward(other);
        for sse in [Add, Sub, Mul, Div, Min, Max, And, Or, Xor] {
            let is_logic = matches!(sse, And | Or | Xor);
            let mnemonic = format!("{sse:?}{}", if is_logic { "ps" } else { one }).to_lowercase();
            let op = Op::Sse(sse, size, Rm::Second);
            check(
                BASELINE,
                op,
                dst,
                [other, other, NONE],
                &format!("movaps {d},{o}; {mnemonic} {d},{o}"),
            );
            check(MODERN, op, dst, [other, dst, NONE], &format!("v{mnemonic} {d},{o},{d}"));
            if !is_logic {
                let expected = format!("v{mnemonic} {d},{o},{}", sized(size, &text));
                check(MODERN, Op::Sse(sse, size, Rm::Memory(amode)), dst, in_memory, &expected);
            }
        }
        let base = |op, a, expected: String| check(BASELINE, op, dst, [a, other, NONE], &expected);
        base(Op::SseUnary(Sqrt, size, Rm::First), dst, format!("sqrt{one} {d},{d}"));
        base(
            Op::SseUnary(Convert, size, Rm::First),
            other,
            format!("xorps {d},{d}; cvt{one}2{the_other} {d},{o}"),
        );
        base(Op::Round(size, 2), other, format!("xorps {d},{d}; round{one} {d},{o},10"));
        base(Op::FloatCmp(size, Rm::Second), dst, format!("ucomi{one} {d},{o}"));
    }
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
fn conversions() {
    for (int, xmm, reg) in pairs(floats(), ints()) {
        let (x, r) = (name(xmm, int), name(reg, int));
        let transfer = if int == Size::B32 { "movd" } else { "movq" };
        check(BASELINE, Op::Transfer(int), xmm, [reg, NONE, NONE], &format!("{transfer} {x},{r}"));
        check(BASELINE, Op::Transfer(int), reg, [xmm, NONE, NONE], &format!("{transfer} {r},{x}"));
        for (float, suffix) in [(Size::B32, "ss"), (Size::B64, "sd")] {
            let op = Op::ToFloat { int, float, rm: Rm::First };
            check(
                BASELINE,
                op,
                xmm,
                [reg, NONE, NONE],
                &format!("xorps {x},{x}; cvtsi2{suffix} {x},{r}"),
            );
            let op = Op::ToInt { int, float, saturates: false };
            check(BASELINE, op, reg, [xmm, NONE, NONE], &format!("cvtt{suffix}2si {r},{x}"));
        }
    }
}

#[test]
fn the_trap_site_is_the_instruction_that_touches_memory() {
    let amode = Amode { trap: Some(TrapCode::INTEGER_OVERFLOW), ..awkward(RSI).0 };
    let operands = Operands { dst: RAX, src: awkward(RSI).1, slot: 0 };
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
