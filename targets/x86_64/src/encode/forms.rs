//! Instruction formats: prefixes, opcodes, ModRM, SIB, displacements and immediates.

use inlay_codegen::asm::{Asm, Label};
use inlay_codegen::reg::Reg;

use crate::op::{Alu, Cc, Size};
use crate::regs::{RBP, RSP};

/// A register or a place in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    Reg(Reg),
    /// The base or the index may be absent.
    Mem {
        base: Reg,
        index: Reg,
        shift: u8,
        disp: i32,
    },
    /// At a label. No immediate may follow.
    Label(Label),
}

impl Arg {
    #[inline(always)]
    pub fn at(base: Reg, disp: i32) -> Self {
        Self::Mem { base, index: Reg::NONE, shift: 0, disp }
    }

    /// Frames are far smaller than 2 GiB.
    #[inline(always)]
    pub fn stack(offset: u32) -> Self {
        Self::at(RSP, offset as i32)
    }

    /// The REX.X and REX.B bits.
    #[inline(always)]
    fn extensions(self) -> u64 {
        let high = |reg: Reg| u64::from(reg != Reg::NONE && reg.number() >= 8);
        match self {
            Self::Reg(reg) => high(reg),
            Self::Mem { base, index, .. } => high(index) << 1 | high(base),
            Self::Label(_) => 0,
        }
    }
}

/// An opcode with its prefixes.
#[derive(Clone, Copy)]
pub struct Form {
    /// A mandatory or operand-size prefix, or zero.
    prefix: u8,
    /// The opcode's bytes, first in the lowest.
    code: u32,
    len: u8,
    wide: bool,
    /// Whether the register field, and whether the other operand, is a byte.
    byte_reg: bool,
    byte_arg: bool,
}

impl Form {
    /// A one-byte opcode.
    #[inline(always)]
    pub const fn one(code: u8) -> Self {
        Self { prefix: 0, code: code as u32, len: 1, wide: false, byte_reg: false, byte_arg: false }
    }

    /// An opcode after `0F`.
    #[inline(always)]
    pub const fn two(code: u8) -> Self {
        Self { code: 0x0f | (code as u32) << 8, len: 2, ..Self::one(0) }
    }

    /// An opcode after `0F 3A`.
    pub const fn three(code: u8) -> Self {
        Self { code: 0x3a0f | (code as u32) << 16, len: 3, ..Self::one(0) }
    }

    #[inline(always)]
    pub const fn prefixed(self, prefix: u8) -> Self {
        Self { prefix, ..self }
    }

    /// The form for 32 or 64 bits.
    #[inline(always)]
    pub fn wide(self, size: Size) -> Self {
        Self { wide: size == Size::B64, ..self }
    }

    /// The form for any size, of an opcode whose byte form is one less.
    #[inline(always)]
    pub fn sized(self, size: Size) -> Self {
        match size {
            Size::B8 => {
                let code = self.code - (1 << (8 * (self.len - 1)));
                Self { code, byte_reg: true, byte_arg: true, ..self }
            }
            Size::B16 => self.prefixed(0x66),
            _ => self.wide(size),
        }
    }

    /// The form for one float.
    #[inline(always)]
    pub fn scalar(self, size: Size) -> Self {
        self.prefixed(if size == Size::B64 { 0xf2 } else { 0xf3 })
    }

    /// The form whose register-or-memory operand alone is a byte.
    #[inline(always)]
    pub const fn on_byte(self) -> Self {
        Self { byte_arg: true, ..self }
    }
}

/// The opcode maps that a VEX prefix can name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Map {
    M0F = 1,
    M0F38 = 2,
    M0F3A = 3,
}

/// Codes for [`Asm::branch`], after the sixteen conditions.
pub const JMP: u32 = 16;
pub const CALL: u32 = 17;

/// Writes instructions.
pub struct Out<'a>(pub &'a mut Asm);

impl Out<'_> {
    /// `form reg, arg`.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn inst(&mut self, form: Form, reg: Reg, arg: Arg) {
        // Without a REX prefix, byte registers 4 to 7 are `ah` to `bh`.
        let needs_rex = form.byte_reg && reg.number() >= 4
            || form.byte_arg && matches!(arg, Arg::Reg(reg) if reg.number() >= 4);
        let rex = u64::from(form.wide) << 3 | u64::from(reg.number() >> 3) << 2 | arg.extensions();
        let (mut bits, mut len) = (u64::from(form.code), usize::from(form.len));
        if rex != 0 || needs_rex {
            (bits, len) = (bits << 8 | 0x40 | rex, len + 1);
        }
        if form.prefix != 0 {
            (bits, len) = (bits << 8 | u64::from(form.prefix), len + 1);
        }
        self.operands(bits, len, reg.number() & 7, arg);
    }

    /// As [`Self::inst`], for an opcode that continues in the register field.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn group(&mut self, form: Form, number: u8, arg: Arg) {
        self.inst(Form { byte_reg: false, ..form }, Reg::int(number), arg);
    }

    /// `form reg, extra, arg` with a VEX prefix. Only the last byte of the form's opcode counts.
    pub fn vex(&mut self, form: Form, map: Map, reg: Reg, extra: Reg, arg: Arg) {
        let prefix = match form.prefix {
            0x66 => 1,
            0xf3 => 2,
            0xf2 => 3,
            _ => 0,
        };
        let code = u64::from(form.code >> (8 * (form.len - 1)));
        let tail = u64::from(!extra.number() & 15) << 3 | prefix;
        let inverted = !(u64::from(reg.number() >> 3) << 2 | arg.extensions()) & 7;
        let (bits, len) = if map == Map::M0F && !form.wide && arg.extensions() == 0 {
            (0xc5 | (inverted >> 2 << 7 | tail) << 8 | code << 16, 3)
        } else {
            (
                0xc4 | (inverted << 5 | map as u64) << 8
                    | (u64::from(form.wide) << 7 | tail) << 16
                    | code << 24,
                4,
            )
        };
        self.operands(bits, len, reg.number() & 7, arg);
    }

    /// Writes the `len` leading bytes in `bits`, then the bytes that encode the operands.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn operands(&mut self, bits: u64, len: usize, reg: u8, arg: Arg) {
        let low = |reg: Reg| u64::from(reg.number() & 7);
        let field = u64::from(reg) << 3;
        match arg {
            Arg::Reg(other) => self.0.put(bits | (0xc0 | field | low(other)) << (8 * len), len + 1),
            Arg::Mem { base, index, shift, disp } => {
                // In a SIB byte, `rsp` means no index, and `rbp` without a displacement no base.
                let (mode, disp_len) = match base.some() {
                    None => (0, 4),
                    Some(base) if disp == 0 && low(base) != low(RBP) => (0, 0),
                    Some(_) if is_short(disp) => (0x40, 1),
                    Some(_) => (0x80, 4),
                };
                let base = base.some().unwrap_or(RBP);
                if index != Reg::NONE || low(base) == low(RSP) || disp_len == 4 && mode == 0 {
                    let scaled = index
                        .some()
                        .map_or(low(RSP) << 3, |index| u64::from(shift) << 6 | low(index) << 3);
                    self.0.put(
                        bits | (mode | field | 4 | (scaled | low(base)) << 8) << (8 * len),
                        len + 2,
                    );
                } else {
                    self.0.put(bits | (mode | field | low(base)) << (8 * len), len + 1);
                }
                self.0.put(disp as u64, disp_len);
            }
            Arg::Label(label) => {
                self.0.put(bits | (field | 5) << (8 * len), len + 1);
                self.0.distance_to(label);
            }
        }
    }

    /// An opcode that ends in its register, such as `push`.
    #[inline]
    pub fn with_reg(&mut self, form: Form, reg: Reg) {
        let code = u64::from(form.code) + (u64::from(reg.number() & 7) << (8 * (form.len - 1)));
        match u64::from(form.wide) << 3 | u64::from(reg.number() >> 3) {
            0 => self.0.put(code, form.len.into()),
            rex => self.0.put(0x40 | rex | code << 8, usize::from(form.len) + 1),
        }
    }

    /// An immediate for an operand of this size.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn imm(&mut self, size: Size, imm: i32) {
        self.0.put(imm as u64, 1 << size.min(Size::B32) as usize);
    }

    /// `alu reg, arg`.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn alu(&mut self, alu: Alu, size: Size, reg: Reg, arg: Arg) {
        self.inst(Form::one(8 * alu as u8 + 3).sized(size), reg, arg);
    }

    /// `alu arg, reg`.
    pub fn alu_to(&mut self, alu: Alu, size: Size, arg: Arg, reg: Reg) {
        self.inst(Form::one(8 * alu as u8 + 1).sized(size), reg, arg);
    }

    /// `alu arg, imm`.
    pub fn alu_imm(&mut self, alu: Alu, size: Size, arg: Arg, imm: i32) {
        let short = is_short(imm) && size != Size::B8;
        self.group(Form::one(if short { 0x83 } else { 0x81 }).sized(size), alu as u8, arg);
        self.imm(if short { Size::B8 } else { size }, imm);
    }

    /// Sets the flags as comparing `arg` with `imm` does.
    #[inline]
    pub fn cmp_imm(&mut self, size: Size, arg: Arg, imm: i32) {
        match arg {
            Arg::Reg(reg) if imm == 0 => self.inst(Form::one(0x85).sized(size), reg, arg),
            _ => self.alu_imm(Alu::Cmp, size, arg, imm),
        }
    }

    /// Copies a value to a register of either class.
    pub fn load(&mut self, size: Size, reg: Reg, arg: Arg) {
        match arg {
            _ if !reg.is_float() => self.inst(Form::one(0x8b).wide(size), reg, arg),
            Arg::Reg(_) => self.inst(Form::two(0x28), reg, arg),
            _ => self.inst(Form::two(0x10).scalar(size), reg, arg),
        }
    }

    /// As [`Self::load`], unless the value is there already.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn fetch(&mut self, size: Size, reg: Reg, arg: Arg) {
        if arg != Arg::Reg(reg) {
            self.load(size, reg, arg);
        }
    }

    /// Copies a register of either class to memory.
    pub fn store(&mut self, size: Size, arg: Arg, reg: Reg) {
        let form =
            if reg.is_float() { Form::two(0x11).scalar(size) } else { Form::one(0x89).sized(size) };
        self.inst(form, reg, arg);
    }

    pub fn store_imm(&mut self, size: Size, arg: Arg, imm: i32) {
        self.group(Form::one(0xc7).sized(size), 0, arg);
        self.imm(size, imm);
    }

    pub fn lea(&mut self, size: Size, reg: Reg, arg: Arg) {
        self.inst(Form::one(0x8d).wide(size), reg, arg);
    }

    /// Zeroes a register of either class. For an integer register that changes the flags.
    pub fn zero(&mut self, reg: Reg) {
        self.inst(
            if reg.is_float() { Form::two(0x57) } else { Form::one(0x33) },
            reg,
            Arg::Reg(reg),
        );
    }

    #[inline]
    pub fn jcc(&mut self, cc: Cc, label: Label) {
        self.0.branch(cc.0.into(), label);
    }

    #[inline]
    pub fn jmp(&mut self, label: Label) {
        self.0.branch(JMP, label);
    }

    /// Writes what `body` does, and jumps over it if `cc` holds.
    pub fn unless(&mut self, cc: Cc, body: impl FnOnce(&mut Self)) {
        let after = self.0.label();
        self.jcc(cc, after);
        body(self);
        self.0.bind(after);
    }
}

#[inline(always)]
pub fn is_short(value: i32) -> bool {
    i8::try_from(value).is_ok()
}
