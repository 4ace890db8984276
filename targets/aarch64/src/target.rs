//! The back end, as the core sees it.

use inlay_codegen::abi::Registers;
use inlay_codegen::asm::{Asm, Label};
use inlay_codegen::frame::{Frame, Saved};
use inlay_codegen::machine::VReg;
use inlay_codegen::reg::Reg;
use inlay_codegen::select::{Selector, Test};
use inlay_codegen::{Callee, Environment, Operands, Place, Source, Target};
use inlay_ir::{Symbol, Type, Value};

use crate::encode::branch::{self, branch};
use crate::encode::{self, Op, frame, moves};
use crate::word::{B, BL, BTI_J, CBZ, NOP, UDF, Word};
use crate::{Aarch64, registers, select};

impl Target for Aarch64 {
    type Op = Op;
    /// A conditional branch, which lacks its register and distance.
    type Cond = Word;

    const NAME: &'static str = "aarch64";
    const REGISTERS: &'static Registers = &registers::REGISTERS;
    const SWITCH_SCRATCH: [VReg; 2] = [VReg::NONE; 2];
    const FUNCTION_ALIGN: u32 = 16;
    const LOOP_ALIGN: u32 = 16;
    const LEAST_STACK_ALIGN: u32 = 16;

    #[inline(always)]
    fn env(&self) -> &Environment {
        &self.env
    }

    fn with_env(self, env: Environment) -> Self {
        Self { env, ..self }
    }

    #[inline]
    fn registers(&self) -> &'static Registers {
        if self.env.soft_float { &registers::SOFT_FLOAT } else { Self::REGISTERS }
    }

    fn select_bitcast(s: &mut Selector<'_, Self>, ty: Type, dst: VReg, src: VReg) {
        select::bitcast(s, ty, dst, src);
    }

    #[inline]
    fn select(&self, s: &mut Selector<'_, Self>, value: Value) {
        select::select(s, self.features, value);
    }

    #[inline]
    fn select_test(&self, s: &mut Selector<'_, Self>, condition: Value) -> Test<Word> {
        select::test(s, condition)
    }

    #[inline(always)]
    fn encode(&self, asm: &mut Asm, op: &Op, operands: Operands) {
        encode::encode(asm, op, operands);
    }

    #[inline]
    fn copy(&self, asm: &mut Asm, ty: Type, to: Place, from: Source, _keep_flags: bool) {
        match from {
            Source::Bits(bits) if self.env.hides(ty, bits) => {
                moves::blinded(asm, ty, to, bits, self.env.key(bits, asm.position()));
            }
            _ => moves::copy(asm, ty, to, from),
        }
    }

    #[inline]
    fn branch(&self, asm: &mut Asm, cond: Word, operands: Operands, when: bool, label: Label) {
        branch(asm, cond.d(operands.src[0]).taken(when), label);
    }

    #[inline]
    fn jump(&self, asm: &mut Asm, label: Label) {
        branch(asm, B, label);
    }

    fn switch(&self, asm: &mut Asm, operands: Operands, cases: &[Label], default: Label) {
        branch::switch(asm, operands.src[0], cases, default, self.env.confine);
    }

    fn landing_pad(&self, asm: &mut Asm) {
        BTI_J.put(asm);
    }

    #[inline]
    fn branch_size(code: u32, distance: i32) -> u8 {
        branch::size(Word(code), distance)
    }

    #[inline]
    fn write_branch(code: u32, distance: i32, place: &mut [u8]) {
        branch::write(Word(code), distance, place);
    }

    #[inline]
    fn write_padding(place: &mut [u8]) {
        place.as_chunks_mut().0.fill(NOP.0.to_le_bytes());
    }

    fn saved_bytes(frame: &Frame) -> u32 {
        frame::saved_bytes(frame)
    }

    fn saved_places(frame: &Frame, visit: impl FnMut(Saved, u32)) {
        frame::saved_places(frame, visit);
    }

    fn prologue(&self, asm: &mut Asm, frame: &Frame) {
        frame::prologue(asm, frame);
    }

    fn ret(&self, asm: &mut Asm, frame: &Frame) {
        frame::ret(asm, frame);
    }

    #[inline]
    fn call(&self, asm: &mut Asm, callee: Callee) {
        frame::call(asm, callee);
    }

    #[inline]
    fn lower_stack(&self, asm: &mut Asm, bytes: u32) {
        moves::add_offset(asm, registers::SP, registers::SP, -(bytes as i32));
    }

    fn branch_unless_zero(&self, asm: &mut Asm, reg: Reg, label: Label) {
        branch(asm, CBZ.wide().d(reg).taken(false), label);
    }

    fn resume(&self, asm: &mut Asm, stack_pointer: u32) {
        frame::resume(asm, stack_pointer);
    }

    fn watch(&self, asm: &mut Asm, _: Label) {
        NOP.put(asm);
    }

    fn watch_patch(distance: i32) -> impl AsRef<[u8]> {
        let mut jump = [0; 4];
        branch::write(B, distance, &mut jump);
        jump
    }

    fn tail_call(&self, asm: &mut Asm, frame: &Frame, callee: Callee, arg_bytes: u32) {
        frame::tail_call(asm, frame, callee, arg_bytes);
    }

    #[inline]
    fn trap(&self, asm: &mut Asm, handler: Option<Label>) {
        match handler {
            Some(label) => branch(asm, BL, label),
            None => UDF.put(asm),
        }
    }

    fn trap_handler(&self, asm: &mut Asm, handler: Symbol) {
        frame::trap_handler(asm, handler);
    }
}
