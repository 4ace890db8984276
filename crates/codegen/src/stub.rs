//! The runtime stub: the way from compiled code into Rust code that looks at the stack.

use core::mem::offset_of;

use inlay_ir::{Symbol, Type};

use crate::asm::Asm;
use crate::frame::{Frame, Saved};
use crate::metadata::Dump;
use crate::reg::Reg;
use crate::{Callee, Place, Source, Target, Unwind};

/// Writes a stub whose frame holds a [`Dump`], and returns the size of its frame.
pub(crate) fn write<T: Target>(target: T, asm: &mut Asm, helper: Symbol) -> u32 {
    let (registers, env) = (target.registers(), target.env());
    let mut frame = Frame { linked: true, calls: true, ..Frame::hardened(env) };
    let dump = registers.c.args.home;
    frame.reserve::<T>(dump + size_of::<Dump>() as u32);
    let (link, spare) = (registers.frame_pointer, registers.callee);
    let (mut saved_link, mut return_address) = (0, 0);
    T::saved_places(&frame, |what, offset| match what {
        Saved::Register(_) => saved_link = offset,
        Saved::ReturnAddress => return_address = offset,
    });

    let field = |offset: usize| Place::Stack(dump + offset as u32);
    let entry = |reg: Reg| field(offset_of!(Dump, registers) + 8 * reg.index());
    let copy = |asm: &mut Asm, reg: Reg, to, from| {
        target.copy(asm, if reg.is_float() { Type::F64 } else { Type::I64 }, to, from, false);
    };
    let load = |asm: &mut Asm, reg, from| copy(asm, reg, Place::Reg(reg), Source::Place(from));
    let store = |asm: &mut Asm, reg, to| copy(asm, reg, to, Source::Place(Place::Reg(reg)));
    let through_spare = |asm: &mut Asm, to, from| {
        copy(asm, spare, Place::Reg(spare), from);
        store(asm, spare, to);
    };
    let on_stack = |offset| Source::Place(Place::Stack(offset));

    asm.align(T::FUNCTION_ALIGN);
    target.prologue(asm, &frame);
    let dumped = registers.permitted(env) - link;
    dumped.iter().for_each(|reg| store(asm, reg, entry(reg)));
    through_spare(asm, entry(link), on_stack(saved_link));
    through_spare(asm, field(offset_of!(Dump, return_address)), on_stack(return_address));
    through_spare(asm, field(offset_of!(Dump, stack_pointer)), Source::FrameAddr(frame.size));
    through_spare(asm, field(offset_of!(Dump, resume_address)), Source::Bits(0));
    store(asm, spare, field(offset_of!(Dump, resume_stack_pointer)));

    let argument = registers.c.args.int[0];
    copy(asm, argument, Place::Reg(argument), Source::FrameAddr(dump));
    target.call(asm, Callee::Direct(helper));

    let throw = asm.label();
    (dumped - spare).iter().for_each(|reg| load(asm, reg, entry(reg)));
    load(asm, spare, field(offset_of!(Dump, resume_address)));
    target.branch_unless_zero(asm, spare, throw);
    through_spare(asm, Place::Stack(saved_link), Source::Place(entry(link)));
    load(asm, spare, entry(spare));
    target.ret(asm, &frame);

    asm.bind(throw);
    asm.note(Unwind::Lost);
    load(asm, link, entry(link));
    target.resume(asm, dump + offset_of!(Dump, resume_stack_pointer) as u32);
    frame.size
}
