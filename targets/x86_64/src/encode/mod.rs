//! Encoding the selected operations.

mod atomic;
pub mod control;
mod float;
pub mod forms;
pub mod frame;
pub mod harden;
pub mod moves;
#[cfg(test)]
mod tests;

use inlay_codegen::Operands;
use inlay_codegen::asm::Asm;
use inlay_codegen::reg::Reg;
use inlay_ir::{Access, TrapCode, Type};

use crate::Features;
use crate::op::{Alu, Amode, Cc, Cond, Division, Op, Rm, Scan, Shift, Size, Unary};
use crate::regs::{RAX, RCX, RDX};
use forms::{Arg, Form, Map, Out, is_short};

/// The encoding of one operation.
pub struct Encode<'a> {
    out: Out<'a>,
    regs: Operands,
    features: Features,
}

impl<'a> Encode<'a> {
    #[inline(always)]
    pub fn new(asm: &'a mut Asm, regs: Operands, features: Features) -> Self {
        Self { out: Out(asm), regs, features }
    }

    #[inline(always)]
    pub fn op(&mut self, op: &Op) {
        let Operands { dst, src: [a, b, _], .. } = self.regs;
        match *op {
            Op::Load(ty, access, rm) => self.load(ty, access, rm),
            Op::Store(size, amode) => {
                let place = self.access(amode);
                self.out.store(size, place, a);
            }
            Op::StoreImm(size, amode, imm) => {
                let place = self.access(amode);
                self.out.store_imm(size, place, imm);
            }
            Op::Update(alu, size, amode) => {
                let place = self.access(amode);
                self.out.alu_to(alu, size, place, a);
            }
            Op::UpdateImm(alu, size, amode, imm) => {
                let place = self.access(amode);
                self.out.alu_imm(alu, size, place, imm);
            }
            Op::Locked(locked, size, amode) => self.locked(locked, size, amode),
            Op::Fence => self.fence(),
            Op::Add(size) if ![a, b].contains(&Reg::NONE) && ![a, b].contains(&dst) => {
                self.out.lea(size, dst, Arg::Mem { base: a, index: b, shift: 0, disp: 0 });
            }
            Op::Add(size) => self.alu(Alu::Add, size, Rm::Second),
            Op::Alu(alu, size, rm) => self.alu(alu, size, rm),
            Op::AddImm(size, imm) if a != Reg::NONE && a != dst => {
                self.out.lea(size, dst, Arg::at(a, imm))
            }
            Op::AddImm(size, imm) => self.alu_imm(Alu::Add, size, imm),
            Op::AluImm(alu, size, imm) => self.alu_imm(alu, size, imm),
            Op::Lea(size, amode) => self.out.lea(size, dst, self.address(amode)),
            Op::AndNot(size, rm) => {
                let arg = self.arg(rm);
                self.out.vex(Form::one(0xf2).wide(size), Map::M0F38, dst, a, arg);
            }
            Op::LowestBit(keeps, size) => {
                let (number, arg) = (Reg::int(if keeps { 3 } else { 1 }), self.source(0));
                self.out.vex(Form::one(0xf3).wide(size), Map::M0F38, number, dst, arg);
            }
            Op::Unary(unary, size) => self.unary(unary, size),
            Op::Mul(size, rm) => {
                let arg = self.two_address(size, rm, true);
                self.out.inst(Form::two(0xaf).wide(size), dst, arg);
            }
            Op::MulImm(size, rm, imm) => {
                let (arg, short) = (self.arg(rm), is_short(imm));
                self.out.inst(Form::one(if short { 0x6b } else { 0x69 }).wide(size), dst, arg);
                self.out.imm(if short { Size::B8 } else { size }, imm);
            }
            Op::MulWide { size, signed, high } => {
                self.out.fetch(size, RAX, self.source(0));
                self.out.group(Form::one(0xf7).wide(size), 4 + u8::from(signed), self.source(1));
                self.out.fetch(size, dst, Arg::Reg(if high { RDX } else { RAX }));
            }
            Op::Div(size, division) => self.divide(size, division),
            Op::ShiftImm(shift, size, count) => self.shift_imm(shift, size, count),
            Op::ShiftByCl(shift, size) => {
                self.out.fetch(Size::B32, RCX, self.source(1));
                self.out.fetch(size, dst, self.source(0));
                self.out.group(Form::one(0xd3).wide(size), shift as u8, Arg::Reg(dst));
            }
            Op::ShiftByAny(shift, size) => {
                let prefix = match shift {
                    Shift::Shl => 0x66,
                    Shift::Sar => 0xf3,
                    _ => 0xf2,
                };
                self.out.vex(
                    Form::one(0xf7).prefixed(prefix).wide(size),
                    Map::M0F38,
                    dst,
                    b,
                    self.source(0),
                );
            }
            Op::Scan(scan, size, rm) => self.scan(scan, size, rm),
            Op::Cmp(size, _) if a == Reg::NONE => {
                self.out.alu_to(Alu::Cmp, size, self.source(0), b)
            }
            Op::Cmp(size, rm) => {
                let arg = self.arg(rm);
                self.out.alu(Alu::Cmp, size, a, arg);
            }
            Op::CmpImm(size, rm, imm) => {
                let arg = self.arg(rm);
                self.out.cmp_imm(size, arg, imm);
            }
            Op::Test(size, rm) => {
                let (reg, arg) =
                    if a == Reg::NONE { (b, self.source(0)) } else { (a, self.arg(rm)) };
                self.out.inst(Form::one(0x85).wide(size), reg, arg);
            }
            Op::TestImm(size, rm, imm) => {
                let arg = self.arg(rm);
                self.out.group(Form::one(0xf7).sized(size), 0, arg);
                self.out.imm(size, imm);
            }
            Op::Set(cond) => self.set(cond),
            Op::Choose(size, cond) => self.choose(size, cond),
            Op::Sse(sse, size, rm) => self.sse(sse, size, rm),
            Op::SseUnary(sse, size, rm) => {
                self.overwrite_low(Form::two(sse as u8).scalar(size), rm)
            }
            Op::Round(size, mode) => self.round(size, mode),
            Op::MinMax(sse, size) => self.min_max(sse, size),
            Op::FloatCmp(size, rm) => {
                let arg = self.arg(rm);
                self.compare_floats(size, a, arg);
            }
            Op::ToFloat { int, float, rm } => {
                self.overwrite_low(Form::two(0x2a).scalar(float).wide(int), rm)
            }
            Op::ToInt { int, float, saturates } => self.truncate(int, float, saturates),
            Op::Transfer(size) => self.transfer(size),
        }
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn source(&self, place: usize) -> Arg {
        self.regs.src[place].some().map_or(Arg::stack(self.regs.slot), Arg::Reg)
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn address(&self, Amode { disp, scale, pin, .. }: Amode) -> Arg {
        Arg::Mem {
            base: pin.some().unwrap_or(self.regs.src[1]),
            index: self.regs.src[2],
            shift: scale as u8,
            disp,
        }
    }

    /// The address for the very next instruction, which gets the trap site.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn access(&mut self, amode: Amode) -> Arg {
        if let Some(code) = amode.trap {
            self.out.0.trap_site(code);
        }
        self.address(amode)
    }

    /// The operand for the very next instruction.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn arg(&mut self, rm: Rm) -> Arg {
        match rm {
            Rm::First => self.source(0),
            Rm::Second => self.source(1),
            Rm::Memory(amode) => self.access(amode),
        }
    }

    /// Gets one operand into the result's register, and gives the other.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn two_address(&mut self, size: Size, rm: Rm, commutes: bool) -> Arg {
        if commutes && matches!(rm, Rm::Second) && self.regs.src[1] == self.regs.dst {
            return self.source(0);
        }
        self.out.fetch(size, self.regs.dst, self.source(0));
        self.arg(rm)
    }

    fn alu(&mut self, alu: Alu, size: Size, rm: Rm) {
        let arg = self.two_address(size, rm, alu != Alu::Sub);
        self.out.alu(alu, size, self.regs.dst, arg);
    }

    #[inline]
    fn alu_imm(&mut self, alu: Alu, size: Size, imm: i32) {
        self.out.fetch(size, self.regs.dst, self.source(0));
        self.out.alu_imm(alu, size, Arg::Reg(self.regs.dst), imm);
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn load(&mut self, ty: Type, access: Access, rm: Rm) {
        let (dst, size, arg) = (self.regs.dst, Size::of(ty), self.arg(rm));
        let form = match access {
            Access::Full => return self.out.load(size, dst, arg),
            Access::U32 => return self.out.load(Size::B32, dst, arg),
            Access::U8 => Form::two(0xb6).on_byte(),
            Access::U16 => Form::two(0xb7),
            Access::S8 => Form::two(0xbe).on_byte().wide(size),
            Access::S16 => Form::two(0xbf).wide(size),
            Access::S32 => Form::one(0x63).wide(size),
        };
        self.out.inst(form, dst, arg);
    }

    fn unary(&mut self, unary: Unary, size: Size) {
        let dst = self.regs.dst;
        self.out.fetch(size, dst, self.source(0));
        match unary {
            Unary::Not => self.out.group(Form::one(0xf7).wide(size), 2, Arg::Reg(dst)),
            Unary::Neg => self.out.group(Form::one(0xf7).wide(size), 3, Arg::Reg(dst)),
            Unary::Bswap => self.out.with_reg(Form::two(0xc8).wide(size), dst),
        }
    }

    fn shift_imm(&mut self, shift: Shift, size: Size, count: u8) {
        let (dst, a) = (self.regs.dst, self.regs.src[0]);
        if shift == Shift::Shl && count == 1 && a != dst && a != Reg::NONE {
            return self.out.lea(size, dst, Arg::Mem { base: a, index: a, shift: 0, disp: 0 });
        }
        if shift == Shift::Ror && a != dst && self.features.contains(Features::BMI2) {
            // The instruction has no third register, which the prefix writes as register 0.
            self.out.vex(
                Form::one(0xf0).prefixed(0xf2).wide(size),
                Map::M0F3A,
                dst,
                RAX,
                self.source(0),
            );
        } else {
            self.out.fetch(size, dst, self.source(0));
            self.out.group(
                Form::one(if count == 1 { 0xd1 } else { 0xc1 }).wide(size),
                shift as u8,
                Arg::Reg(dst),
            );
            if count == 1 {
                return;
            }
        }
        self.out.imm(Size::B8, count.into());
    }

    fn scan(&mut self, scan: Scan, size: Size, rm: Rm) {
        let (prefix, code) = match scan {
            Scan::Bsf => (0, 0xbc),
            Scan::Bsr => (0, 0xbd),
            Scan::Tzcnt => (0xf3, 0xbc),
            Scan::Lzcnt => (0xf3, 0xbd),
            Scan::Popcnt => (0xf3, 0xb8),
        };
        let arg = self.arg(rm);
        self.out.inst(Form::two(code).prefixed(prefix).wide(size), self.regs.dst, arg);
    }

    fn divide(&mut self, size: Size, division: Division) {
        let (divisor, group) = (self.source(1), Form::one(0xf7).wide(size));
        self.out.fetch(size, RAX, self.source(0));
        if division.check_zero {
            self.out.cmp_imm(size, divisor, 0);
            let trap = self.out.0.trap_label(TrapCode::DIVISION_BY_ZERO);
            self.out.jcc(Cc::E, trap);
        }
        let done = self.out.0.label();
        if division.check_minus_one {
            self.out.cmp_imm(size, divisor, -1);
            self.out.unless(Cc::NE, |out| {
                if division.remainder {
                    out.zero(RDX)
                } else {
                    out.group(group, 3, Arg::Reg(RAX))
                }
                if division.checked {
                    let trap = out.0.trap_label(TrapCode::INTEGER_OVERFLOW);
                    out.jcc(Cc::O, trap);
                }
                out.jmp(done);
            });
        }
        match division.signed {
            // `cdq` or `cqo`.
            true => self.out.with_reg(Form::one(0x99).wide(size), RAX),
            false => self.out.zero(RDX),
        }
        self.out.group(group, 6 + u8::from(division.signed), divisor);
        self.out.0.bind(done);
        self.out.fetch(size, self.regs.dst, Arg::Reg(if division.remainder { RDX } else { RAX }));
    }

    fn set(&mut self, cond: Cond) {
        let (dst, scratch) = (self.regs.dst, self.regs.src[0]);
        let mut set =
            |cc: Cc, reg| self.out.group(Form::two(0x90 + cc.0).on_byte(), 0, Arg::Reg(reg));
        if let Cond::Code(cc) = cond {
            set(cc, dst);
        } else {
            let (zero, parity, alu) = match cond {
                Cond::FloatEq => (Cc::E, Cc::P.inverse(), Alu::And),
                _ => (Cc::NE, Cc::P, Alu::Or),
            };
            set(zero, dst);
            set(parity, scratch);
            self.out.alu_to(alu, Size::B8, Arg::Reg(dst), scratch);
        }
        self.out.inst(Form::two(0xb6).on_byte(), dst, Arg::Reg(dst));
    }

    fn choose(&mut self, size: Size, cond: Cond) {
        let dst = self.regs.dst;
        let cond = if self.regs.src[1] == dst { cond.inverse() } else { cond };
        let other = self.two_address(size, Rm::Second, true);
        if dst.is_float() {
            let after = self.out.0.label();
            control::branch(&mut self.out, cond.inverse(), after);
            self.out.load(size, dst, other);
            return self.out.0.bind(after);
        }
        let codes = match &cond {
            Cond::Code(cc) => core::slice::from_ref(cc),
            // Selection asks for no other pair, unless both choices are one register.
            _ => &[Cc::NE, Cc::P],
        };
        codes.iter().for_each(|cc| self.out.inst(Form::two(0x40 + cc.0).wide(size), dst, other));
    }
}
