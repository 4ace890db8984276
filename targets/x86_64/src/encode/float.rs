//! Encoding the float operations.

use inlay_codegen::reg::Reg;

use super::Encode;
use super::forms::{Arg, Form, Map};
use crate::Features;
use crate::op::{Alu, Cc, Rm, Size, Sse};

fn form_of(sse: Sse, size: Size) -> Form {
    let form = Form::two(sse as u8);
    if matches!(sse, Sse::And | Sse::Or | Sse::Xor) { form } else { form.scalar(size) }
}

impl Encode<'_> {
    pub(super) fn sse(&mut self, sse: Sse, size: Size, rm: Rm) {
        let (dst, [a, b, _]) = (self.regs.dst, self.regs.src);
        if self.features.contains(Features::AVX) {
            // Only an operation that commutes can have its first operand in memory.
            let (first, arg) = if a == Reg::NONE { (b, self.source(0)) } else { (a, self.arg(rm)) };
            return self.out.vex(form_of(sse, size), Map::M0F, dst, first, arg);
        }
        let arg = self.two_address(size, rm, matches!(sse, Sse::Add | Sse::Mul));
        self.out.inst(form_of(sse, size), dst, arg);
    }

    /// An instruction that keeps the upper part of its result's register, and so would wait for
    /// whatever wrote that last.
    pub(super) fn overwrite_low(&mut self, form: Form, rm: Rm) {
        if self.regs.dst != self.regs.src[0] {
            self.out.zero(self.regs.dst);
        }
        let arg = self.arg(rm);
        self.out.inst(form, self.regs.dst, arg);
    }

    pub(super) fn round(&mut self, size: Size, mode: u8) {
        const NO_PRECISION_EXCEPTION: u8 = 8;
        self.overwrite_low(
            Form::three(0x0a + u8::from(size == Size::B64)).prefixed(0x66),
            Rm::First,
        );
        self.out.imm(Size::B8, (mode | NO_PRECISION_EXCEPTION).into());
    }

    pub(super) fn compare_floats(&mut self, size: Size, a: Reg, b: Arg) {
        self.out.inst(Form::two(0x2e).prefixed(if size == Size::B64 { 0x66 } else { 0 }), a, b);
    }

    /// Equal operands may be zeros of both signs, which their bits settle. A sum passes on a NaN.
    pub(super) fn min_max(&mut self, sse: Sse, size: Size) {
        let (dst, other) = (self.regs.dst, self.two_address(size, Rm::Second, true));
        let done = self.out.0.label();
        self.compare_floats(size, dst, other);
        self.out.unless(Cc::NE, |out| {
            out.unless(Cc::P, |out| {
                out.inst(
                    form_of(if sse == Sse::Min { Sse::Or } else { Sse::And }, size),
                    dst,
                    other,
                );
                out.jmp(done);
            });
            out.inst(form_of(Sse::Add, size), dst, other);
            out.jmp(done);
        });
        self.out.inst(form_of(sse, size), dst, other);
        self.out.0.bind(done);
    }

    pub(super) fn truncate(&mut self, int: Size, float: Size, saturates: bool) {
        let (dst, [a, zero, _]) = (self.regs.dst, self.regs.src);
        self.out.inst(Form::two(0x2c).scalar(float).wide(int), dst, Arg::Reg(a));
        if !saturates {
            return;
        }
        // Subtracting one overflows for `MIN` alone.
        let done = self.out.0.label();
        self.out.cmp_imm(int, Arg::Reg(dst), 1);
        self.out.jcc(Cc::O.inverse(), done);
        self.out.zero(zero);
        self.compare_floats(float, a, Arg::Reg(zero));
        self.out.unless(Cc::P, |out| {
            // The carry is set for a negative number. Without it, `MIN` wraps round to `MAX`.
            out.alu_imm(Alu::Adc, int, Arg::Reg(dst), -1);
            out.jmp(done);
        });
        self.out.zero(dst);
        self.out.0.bind(done);
    }

    pub(super) fn transfer(&mut self, size: Size) {
        let (dst, a) = (self.regs.dst, self.regs.src[0]);
        let (code, float, int) = if dst.is_float() { (0x6e, dst, a) } else { (0x7e, a, dst) };
        self.out.inst(Form::two(code).prefixed(0x66).wide(size), float, Arg::Reg(int));
    }
}
