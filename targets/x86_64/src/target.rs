//! The back end's side of the [`Target`] trait.

use inlay_codegen::abi::Registers;
use inlay_codegen::asm::{Asm, Label};
use inlay_codegen::frame::{Frame, Saved};
use inlay_codegen::machine::{INT_SCRATCH, Rules, VReg};
use inlay_codegen::reg::Reg;
use inlay_codegen::select::{Selector, Test};
use inlay_codegen::{Callee, Environment, Indirect, Operands, Place, Source, Target};
use inlay_ir::{Symbol, Type, Value};

use crate::X86_64;
use crate::encode::forms::Out;
use crate::encode::{Encode, control, frame, harden, moves};
use crate::op::{Alu, Cond, Op, Size};
use crate::select::Select;

impl Target for X86_64 {
    type Op = Op;
    type Cond = Cond;

    const NAME: &'static str = "x86_64";
    const REGISTERS: &'static Registers = &crate::regs::REGISTERS;
    const SWITCH_SCRATCH: [VReg; 2] = [INT_SCRATCH; 2];
    const FUNCTION_ALIGN: u32 = 16;
    const LOOP_ALIGN: u32 = 16;
    const LEAST_STACK_ALIGN: u32 = 8;

    #[inline(always)]
    fn env(&self) -> &Environment {
        &self.env
    }

    fn with_env(self, env: Environment) -> Self {
        Self { env, ..self }
    }

    #[inline]
    fn registers(&self) -> &'static Registers {
        crate::regs::registers(&self.env)
    }

    fn select_bitcast(s: &mut Selector<'_, Self>, ty: Type, dst: VReg, src: VReg) {
        s.emit(Op::Transfer(Size::of(ty)), Rules::NONE, dst, [src]);
    }

    #[inline]
    fn select(&self, s: &mut Selector<'_, Self>, value: Value) {
        Select::new(s, self.features).value(value);
    }

    #[inline]
    fn select_test(&self, s: &mut Selector<'_, Self>, condition: Value) -> Test<Cond> {
        Select::new(s, self.features).test(condition)
    }

    #[inline]
    fn encode(&self, asm: &mut Asm, op: &Op, operands: Operands) {
        Encode::new(asm, operands, self.features).op(op);
    }

    #[inline]
    fn copy(&self, asm: &mut Asm, ty: Type, to: Place, from: Source, keep_flags: bool) {
        match from {
            Source::Bits(bits) if self.env.hides(ty, bits) => {
                harden::blinded(&mut Out(asm), &self.env, ty, to, bits);
            }
            _ => moves::copy(&mut Out(asm), ty, to, from, keep_flags),
        }
    }

    #[inline]
    fn branch(&self, asm: &mut Asm, cond: Cond, _: Operands, when: bool, label: Label) {
        control::branch(&mut Out(asm), if when { cond } else { cond.inverse() }, label);
    }

    #[inline]
    fn jump(&self, asm: &mut Asm, label: Label) {
        Out(asm).jmp(label);
    }

    fn switch(&self, asm: &mut Asm, operands: Operands, cases: &[Label], default: Label) {
        control::switch(&mut Out(asm), &self.env, operands, cases, default);
    }

    fn uses_jump_tables(&self) -> bool {
        self.env.indirect == Indirect::Plain
    }

    fn landing_pad(&self, asm: &mut Asm) {
        harden::landing_pad(&mut Out(asm));
    }

    #[inline]
    fn branch_size(code: u32, distance: i32) -> u8 {
        control::branch_size(code, distance)
    }

    #[inline]
    fn write_branch(code: u32, distance: i32, place: &mut [u8]) {
        control::write_branch(code, distance, place);
    }

    fn write_padding(place: &mut [u8]) {
        control::write_padding(place);
    }

    fn saved_bytes(frame: &Frame) -> u32 {
        frame::saved_bytes(frame)
    }

    fn saved_places(frame: &Frame, visit: impl FnMut(Saved, u32)) {
        frame::saved_places(frame, visit);
    }

    fn prologue(&self, asm: &mut Asm, frame: &Frame) {
        frame::prologue(&mut Out(asm), frame);
    }

    fn ret(&self, asm: &mut Asm, frame: &Frame) {
        frame::ret(&mut Out(asm), &self.env, frame);
    }

    fn call(&self, asm: &mut Asm, callee: Callee) {
        control::call(&mut Out(asm), &self.env, callee);
    }

    #[inline]
    fn lower_stack(&self, asm: &mut Asm, bytes: u32) {
        frame::move_stack(&mut Out(asm), Alu::Sub, bytes);
    }

    fn branch_unless_zero(&self, asm: &mut Asm, reg: Reg, label: Label) {
        control::branch_unless_zero(&mut Out(asm), reg, label);
    }

    fn resume(&self, asm: &mut Asm, stack_pointer: u32) {
        control::resume(&mut Out(asm), &self.env, stack_pointer);
    }

    fn watch(&self, asm: &mut Asm, label: Label) {
        control::watch(&mut Out(asm), label);
    }

    fn watch_patch(_: i32) -> impl AsRef<[u8]> {
        control::WATCH_PATCH
    }

    fn tail_call(&self, asm: &mut Asm, frame: &Frame, callee: Callee, arg_bytes: u32) {
        frame::tail_call(&mut Out(asm), &self.env, frame, callee, arg_bytes);
    }

    fn trap(&self, asm: &mut Asm, handler: Option<Label>) {
        control::trap(&mut Out(asm), handler);
    }

    fn trap_handler(&self, asm: &mut Asm, handler: Symbol) {
        control::trap_handler(&mut Out(asm), &self.env, handler);
    }
}
