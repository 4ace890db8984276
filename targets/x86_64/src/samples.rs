//! Each form with a sample of operands, against a disassembler. The tests and the fuzzer share this.

extern crate std;

use std::format;
use std::string::String;
use std::vec::Vec;

use iced_x86::{Decoder, Formatter, IntelFormatter, MemorySizeOptions};
use inlay_base::Limits;
use inlay_codegen::asm::Asm;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Code, Operands, Target};
use inlay_ir::{Access, Type};

use crate::op::{Alu, Amode, Cc, Cond, Op, Rm, Scan, Shift, Size, Sse, Unary};
use crate::regs::{R8, RAX, RCX, RSI, RSP};
use crate::{Features, X86_64};

/// The operands to try. No register is the stack pointer.
pub struct Sample {
    pub ints: Vec<u8>,
    pub floats: Vec<u8>,
    /// None is zero. They serve as displacements too.
    pub immediates: Vec<i32>,
    /// A base, an index, its shift and a displacement.
    pub address: (u8, u8, u8, i32),
    /// The offset of a spill slot.
    pub slot: u32,
    /// A shift's count, from 2 to 31.
    pub count: u8,
}

pub(crate) const BASELINE: X86_64 = X86_64::new(Features::empty());
const MODERN: X86_64 = X86_64::new(Features::all());
pub(crate) const NONE: Reg = Reg::NONE;
const WORDS: [Size; 2] = [Size::B32, Size::B64];
const SIZES: [Size; 4] = [Size::B8, Size::B16, Size::B32, Size::B64];
const ALUS: [(Alu, &str); 7] = [
    (Alu::Add, "add"),
    (Alu::Or, "or"),
    (Alu::Adc, "adc"),
    (Alu::Sbb, "sbb"),
    (Alu::And, "and"),
    (Alu::Sub, "sub"),
    (Alu::Xor, "xor"),
];
pub(crate) const CODES: [&str; 16] =
    ["o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"];

pub(crate) fn assemble(write: impl FnOnce(&mut Asm)) -> Code {
    let (mut asm, mut code) = (Asm::default(), Code::default());
    asm.clear();
    write(&mut asm);
    asm.finish::<X86_64>(&Limits::default(), &mut code).unwrap();
    code
}

pub(crate) fn disassemble(code: &Code) -> String {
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
pub(crate) fn expect(expected: &str, write: impl FnOnce(&mut Asm)) {
    assert_eq!(disassemble(&assemble(write)), expected);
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

impl Sample {
    /// Each group of forms. A check panics if one reads back wrongly.
    pub const CHECKS: [fn(&Self); 7] = [
        Self::addresses,
        Self::loads_and_extensions,
        Self::stores_updates_and_tests_of_every_size,
        Self::arithmetic,
        Self::conditions,
        Self::floats_in_both_encodings,
        Self::conversions,
    ];

    #[track_caller]
    pub(crate) fn check(&self, target: X86_64, op: Op, dst: Reg, src: [Reg; 3], expected: &str) {
        expect(expected, |asm| target.encode(asm, &op, Operands { dst, src, slot: self.slot }));
    }

    fn ints(&self) -> impl Iterator<Item = Reg> + Clone {
        self.ints.iter().copied().map(Reg::int)
    }

    fn floats(&self) -> impl Iterator<Item = Reg> + Clone {
        self.floats.iter().copied().map(Reg::float)
    }

    fn slot(&self, size: Size) -> String {
        sized(size, &address(RSP, NONE, 0, self.slot as i32).1)
    }

    /// The sample's address, the sources of an operation on it and `first`, and its text.
    pub(crate) fn in_memory(&self, first: Reg) -> (Amode, [Reg; 3], String) {
        let (base, index, shift, disp) = self.address;
        let (base, index) = (Reg::int(base), Reg::int(index));
        let (amode, text) = address(base, index, shift, disp);
        (amode, [first, base, index], text)
    }

    fn addresses(&self) {
        for base in self.ints().chain([NONE]) {
            for index in self.ints().chain([NONE]).filter(|&index| (base, index) != (NONE, NONE)) {
                for (shift, disp) in (0..4)
                    .cycle()
                    .skip(self.address.2.into())
                    .zip([0].into_iter().chain(self.immediates.iter().copied()))
                {
                    let (amode, text) = address(base, index, shift, disp);
                    self.check(
                        BASELINE,
                        Op::Lea(Size::B64, amode),
                        RSI,
                        [NONE, base, index],
                        &format!("lea rsi,{text}"),
                    );
                    let load =
                        Op::Load(Type::I32, Access::Full, Rm::Memory(Amode { pin: base, ..amode }));
                    self.check(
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

    fn loads_and_extensions(&self) {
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
        let (amode, src, text) = self.in_memory(NONE);
        for (ty, access, mnemonic, to, from) in forms {
            for (_, dst, a) in pairs(self.ints(), self.ints()) {
                let start = format!("{mnemonic} {}", name(dst, to));
                self.check(
                    BASELINE,
                    Op::Load(ty, access, Rm::First),
                    dst,
                    [a, NONE, NONE],
                    &format!("{start},{}", name(a, from)),
                );
                self.check(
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
            for reg in self.floats() {
                let text = name(reg, B64);
                self.check(
                    BASELINE,
                    Op::Load(ty, Access::Full, Rm::Memory(amode)),
                    reg,
                    src,
                    &format!("{mnemonic} {text},{place}"),
                );
                self.check(
                    BASELINE,
                    Op::Store(Size::of(ty), amode),
                    NONE,
                    self.in_memory(reg).1,
                    &format!("{mnemonic} {place},{text}"),
                );
            }
        }
    }

    fn stores_updates_and_tests_of_every_size(&self) {
        for (size, reg) in
            SIZES.into_iter().flat_map(|size| self.ints().map(move |reg| (size, reg)))
        {
            // This address needs no REX prefix of its own, so a byte register must bring one.
            let (amode, text) = address(RAX, NONE, 0, 8);
            let (src, place, text) = ([reg, RAX, NONE], sized(size, &text), name(reg, size));
            self.check(BASELINE, Op::Store(size, amode), NONE, src, &format!("mov {place},{text}"));
            let compare = Op::Cmp(size, Rm::Memory(amode));
            self.check(BASELINE, compare, NONE, src, &format!("cmp {text},{place}"));
            self.check(
                BASELINE,
                Op::CmpImm(size, Rm::First, 0),
                NONE,
                src,
                &format!("test {text},{text}"),
            );
            let fits = |&imm: &i32| {
                size >= Size::B32
                    || imm == i32::from(imm as i8)
                    || size == Size::B16 && imm == i32::from(imm as i16)
            };
            for imm in self.immediates.iter().copied().filter(fits) {
                self.check(
                    BASELINE,
                    Op::StoreImm(size, amode, imm),
                    NONE,
                    src,
                    &format!("mov {place},{imm}"),
                );
                for (rm, operand) in [(Rm::First, &text), (Rm::Memory(amode), &place)] {
                    self.check(
                        BASELINE,
                        Op::CmpImm(size, rm, imm),
                        NONE,
                        src,
                        &format!("cmp {operand},{imm}"),
                    );
                    self.check(
                        BASELINE,
                        Op::TestImm(size, rm, imm),
                        NONE,
                        src,
                        &format!("test {operand},{imm}"),
                    );
                }
                for (alu, mnemonic) in ALUS {
                    self.check(
                        BASELINE,
                        Op::Update(alu, size, amode),
                        NONE,
                        src,
                        &format!("{mnemonic} {place},{text}"),
                    );
                    self.check(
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

    fn arithmetic(&self) {
        for (size, dst, other) in
            pairs(self.ints(), self.ints()).filter(|(_, dst, other)| dst != other)
        {
            let (d, o, spilled) = (name(dst, size), name(other, size), self.slot(size));
            let (o64, count) = (name(other, Size::B64), self.count);
            let base = |op, src, expected: String| self.check(BASELINE, op, dst, src, &expected);
            let (in_place, copied) = ([dst, other, NONE], [other, NONE, NONE]);
            for (alu, mnemonic) in ALUS {
                base(Op::Alu(alu, size, Rm::Second), in_place, format!("{mnemonic} {d},{o}"));
                base(
                    Op::Alu(alu, size, Rm::Second),
                    copied,
                    format!("mov {d},{o}; {mnemonic} {d},{spilled}"),
                );
                for &imm in &self.immediates {
                    base(Op::AluImm(alu, size, imm), in_place, format!("{mnemonic} {d},{imm}"));
                }
            }
            base(Op::Add(size), [other, dst, NONE], format!("add {d},{o}"));
            base(Op::Add(size), [other, other, NONE], format!("lea {d},[{o64}+{o64}*1]"));
            base(Op::AddImm(size, -4), copied, format!("lea {d},[{o64}-4]"));
            base(Op::AddImm(size, 4), [NONE; 3], format!("mov {d},{spilled}; add {d},4"));
            base(Op::Mul(size, Rm::Second), [other, dst, NONE], format!("imul {d},{o}"));
            for &imm in &self.immediates {
                base(Op::MulImm(size, Rm::First, imm), copied, format!("imul {d},{o},{imm}"));
            }
            for (unary, mnemonic) in
                [(Unary::Not, "not"), (Unary::Neg, "neg"), (Unary::Bswap, "bswap")]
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
            base(Op::LowestBit(true, size), copied, format!("blsi {d},{o}"));
            base(Op::LowestBit(false, size), [NONE; 3], format!("blsr {d},{spilled}"));
            base(Op::AndNot(size, Rm::Second), [other, dst, NONE], format!("andn {d},{o},{d}"));
            base(
                Op::ShiftImm(Shift::Shl, size, 1),
                [other, NONE, NONE],
                format!("lea {d},[{o64}+{o64}*1]"),
            );
            self.check(
                MODERN,
                Op::ShiftImm(Shift::Ror, size, 7),
                dst,
                copied,
                &format!("rorx {d},{o},7"),
            );
            for shift in [Shift::Rol, Shift::Ror, Shift::Shl, Shift::Shr, Shift::Sar] {
                let mnemonic = format!("{shift:?}").to_lowercase();
                base(Op::ShiftImm(shift, size, 1), in_place, format!("{mnemonic} {d},1"));
                base(
                    Op::ShiftImm(shift, size, count),
                    copied,
                    format!("mov {d},{o}; {mnemonic} {d},{count}"),
                );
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

    fn conditions(&self) {
        for ((size, dst, other), code) in pairs(self.ints(), self.ints())
            .filter(|(_, dst, other)| dst != other)
            .zip((0..16).cycle().skip(self.count.into()))
        {
            let (cond, suffix, inverse) =
                (Cond::Code(Cc(code)), CODES[usize::from(code)], CODES[usize::from(code ^ 1)]);
            let (d, o, low) = (name(dst, size), name(other, size), name(dst, Size::B8));
            let widen = format!("movzx {},{low}", name(dst, Size::B32));
            self.check(
                BASELINE,
                Op::Set(cond),
                dst,
                [NONE; 3],
                &format!("set{suffix} {low}; {widen}"),
            );
            self.check(
                BASELINE,
                Op::Choose(size, cond),
                dst,
                [dst, other, NONE],
                &format!("cmov{suffix} {d},{o}"),
            );
            self.check(
                BASELINE,
                Op::Choose(size, cond),
                dst,
                [other, dst, NONE],
                &format!("cmov{inverse} {d},{o}"),
            );
            let scratch = name(other, Size::B8);
            let expected = format!("sete {low}; setnp {scratch}; and {low},{scratch}; {widen}");
            self.check(BASELINE, Op::Set(Cond::FloatEq), dst, [other, NONE, NONE], &expected);
            let expected = format!("cmovne {d},{o}; cmovp {d},{o}");
            self.check(
                BASELINE,
                Op::Choose(size, Cond::FloatNe),
                dst,
                [dst, other, NONE],
                &expected,
            );
        }
    }

    fn floats_in_both_encodings(&self) {
        use Sse::*;
        for (size, dst, other) in
            pairs(self.floats(), self.floats()).filter(|(_, dst, other)| dst != other)
        {
            let (d, o) = (name(dst, size), name(other, size));
            let (one, the_other) = if size == Size::B32 { ("ss", "sd") } else { ("sd", "ss") };
            let (amode, in_memory, text) = self.in_memory(other);
            for sse in [Add, Sub, Mul, Div, Min, Max, And, Or, Xor] {
                let is_logic = matches!(sse, And | Or | Xor);
                let mnemonic =
                    format!("{sse:?}{}", if is_logic { "ps" } else { one }).to_lowercase();
                let op = Op::Sse(sse, size, Rm::Second);
                self.check(
                    BASELINE,
                    op,
                    dst,
                    [other, other, NONE],
                    &format!("movaps {d},{o}; {mnemonic} {d},{o}"),
                );
                self.check(
                    MODERN,
                    op,
                    dst,
                    [other, dst, NONE],
                    &format!("v{mnemonic} {d},{o},{d}"),
                );
                if !is_logic {
                    let expected = format!("v{mnemonic} {d},{o},{}", sized(size, &text));
                    self.check(
                        MODERN,
                        Op::Sse(sse, size, Rm::Memory(amode)),
                        dst,
                        in_memory,
                        &expected,
                    );
                }
            }
            let base = |op, a, expected: String| {
                self.check(BASELINE, op, dst, [a, other, NONE], &expected)
            };
            base(Op::SseUnary(Sqrt, size, Rm::First), dst, format!("sqrt{one} {d},{d}"));
            base(
                Op::SseUnary(Convert, size, Rm::First),
                other,
                format!("xorps {d},{d}; cvt{one}2{the_other} {d},{o}"),
            );
            base(Op::Round(size, 2), other, format!("xorps {d},{d}; round{one} {d},{o},10"));
            base(Op::FloatCmp(size, Rm::Second), dst, format!("ucomi{one} {d},{o}"));
        }
    }

    fn conversions(&self) {
        for (int, xmm, reg) in pairs(self.floats(), self.ints()) {
            let (x, r) = (name(xmm, int), name(reg, int));
            let transfer = if int == Size::B32 { "movd" } else { "movq" };
            self.check(
                BASELINE,
                Op::Transfer(int),
                xmm,
                [reg, NONE, NONE],
                &format!("{transfer} {x},{r}"),
            );
            self.check(
                BASELINE,
                Op::Transfer(int),
                reg,
                [xmm, NONE, NONE],
                &format!("{transfer} {r},{x}"),
            );
            for (float, suffix) in [(Size::B32, "ss"), (Size::B64, "sd")] {
                let op = Op::ToFloat { int, float, rm: Rm::First };
                self.check(
                    BASELINE,
                    op,
                    xmm,
                    [reg, NONE, NONE],
                    &format!("xorps {x},{x}; cvtsi2{suffix} {x},{r}"),
                );
                let op = Op::ToInt { int, float, saturates: false };
                self.check(
                    BASELINE,
                    op,
                    reg,
                    [xmm, NONE, NONE],
                    &format!("cvtt{suffix}2si {r},{x}"),
                );
            }
        }
    }
}
