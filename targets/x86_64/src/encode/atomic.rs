//! Encoding the atomic operations.

use inlay_codegen::reg::Reg;

use super::Encode;
use super::forms::{Arg, Form, Out};
use crate::op::{Alu, Amode, Cc, Locked, Size};
use crate::regs::RAX;

const LOCK: u64 = 0xf0;

impl Encode<'_> {
    /// A locked instruction orders all that `mfence` does of ordinary memory, and is quicker.
    pub(super) fn fence(&mut self) {
        self.out.0.put(LOCK, 1);
        self.out.alu_imm(Alu::Or, Size::B32, Arg::stack(0), 0);
    }

    pub(super) fn locked(&mut self, locked: Locked, size: Size, amode: Amode) {
        let (dst, [a, base, c], out) = (self.regs.dst, self.regs.src, &mut self.out);
        let place = Arg::at(base, amode.disp);
        let site =
            |out: &mut Out<'_>| amode.trap.into_iter().for_each(|code| out.0.trap_site(code));
        let lock = |out: &mut Out<'_>| {
            site(out);
            out.0.put(LOCK, 1);
        };
        let compare_swap = |out: &mut Out<'_>, new| {
            lock(out);
            out.inst(Form::two(0xb1).sized(size), new, place);
        };
        let old = match locked {
            Locked::Update(alu) => {
                lock(out);
                return out.alu_to(alu, size, place, a);
            }
            Locked::Swap | Locked::Add => {
                out.fetch(Size::B64, dst, Arg::Reg(a));
                // `xchg` locks by itself.
                let is_swap = matches!(locked, Locked::Swap);
                if is_swap {
                    site(out)
                } else {
                    lock(out)
                }
                let form = if is_swap { Form::one(0x87) } else { Form::two(0xc1) };
                out.inst(form.sized(size), dst, place);
                if size >= Size::B32 {
                    return;
                }
                dst
            }
            Locked::Loop(alu) => {
                site(out);
                zero_extend(out, size, RAX, place);
                let again = out.0.label();
                out.0.bind(again);
                out.load(Size::B64, c, Arg::Reg(RAX));
                out.alu(alu, Size::B64, c, Arg::Reg(a));
                compare_swap(out, c);
                out.jcc(Cc::NE, again);
                RAX
            }
            Locked::CompareSwap => {
                out.fetch(Size::B64, RAX, Arg::Reg(a));
                compare_swap(out, c);
                RAX
            }
        };
        if (size, dst) != (Size::B64, old) {
            zero_extend(out, size, dst, Arg::Reg(old));
        }
    }
}

fn zero_extend(out: &mut Out<'_>, size: Size, dst: Reg, from: Arg) {
    match size {
        Size::B8 => out.inst(Form::two(0xb6).on_byte(), dst, from),
        Size::B16 => out.inst(Form::two(0xb7), dst, from),
        _ => out.load(size, dst, from),
    }
}
