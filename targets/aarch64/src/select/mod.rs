//! Instruction selection. Nearly every operation is one finished [`Word`] that lacks only registers.

mod arithmetic;
mod atomic;
mod bits;
mod condition;
mod memory;

use inlay_codegen::machine::{Rules, VReg};
use inlay_codegen::select::Selector;
use inlay_ir::{Inst, Opcode, Type, Value};

pub use condition::test;

use crate::encode::Op;
use crate::word::*;
use crate::{Aarch64, Features};

type S<'a> = Selector<'a, Aarch64>;

/// As an operand, leaves register 31 in its field.
const ZERO: VReg = VReg::NONE;

/// The last instruction of a value's sequence, and its sources.
#[derive(Clone, Copy)]
struct Choice {
    word: Word,
    src: [VReg; 3],
}

impl Choice {
    #[inline(always)]
    fn new<const N: usize>(word: Word, sources: [VReg; N]) -> Self {
        let mut src = [VReg::NONE; 3];
        src[..N].copy_from_slice(&sources);
        Self { word, src }
    }

    /// Emits it with the result `dst`, which may be [`ZERO`] if it sets the flags.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn emit(self, s: &mut S<'_>, dst: VReg) {
        s.emit(Op::Plain(self.word), Rules::NONE, dst, self.src);
    }

    /// Emits it with a new result of type `ty`.
    fn compute(self, s: &mut S<'_>, ty: Type) -> VReg {
        s.compute(Op::Plain(self.word), Rules::NONE, ty, self.src)
    }
}

#[inline]
pub fn select(s: &mut S<'_>, features: Features, value: Value) {
    use Opcode::*;
    let inst = s.inst(value);
    let (ty, [a, b, _]) = (inst.ty, inst.args);
    let choice = match inst.op {
        Load => return memory::load(s, value, inst, ty, inst.mem().access),
        Store => return memory::store(s, inst),
        Sext | Sext8 | Sext16 | Bitcast if memory::converting_load(s, value, inst) => return,
        ICmp | FCmp | Overflows => return condition::set(s, value),
        AtomicLoad | AtomicStore | AtomicRmw | AtomicCas | Fence => {
            return atomic::select(s, value, inst);
        }
        Confine => return condition::confine(s, value, inst),
        Select => return condition::choose(s, value, inst),
        SDiv | SDivChecked | UDiv | SRem | URem => return arithmetic::divide(s, value, inst),
        Add if condition::count(s, value, inst) => return,
        Add | Sub => arithmetic::sum(s, inst),
        Mul => arithmetic::multiply(s, inst),
        SMulHi | UMulHi => arithmetic::high_product(s, inst),
        And | Or | Xor => bits::logic(s, inst),
        Shl | UShr | SShr | Rotl | Rotr => bits::shift(s, inst),
        Sext8 => bits::sign_extend(s, inst, 8),
        Sext16 => bits::sign_extend(s, inst, 16),
        Sext => bits::sign_extend(s, inst, 32),
        Popcnt => bits::count_ones(s, features, ty, a),
        Ctz => {
            let reversed = Choice::new(RBIT.sized(ty), [source(s, a)]).compute(s, ty);
            Choice::new(CLZ.sized(ty), [reversed])
        }
        FCopysign => {
            let (down, up) = if ty.is_wide() { (USHR_63, SLI_63) } else { (USHR_31, SLI_31) };
            let sign = Choice::new(down, [s.reg(b)]).compute(s, ty);
            let (dst, magnitude) = (s.reg(value), s.reg(a));
            return s.emit(Op::Insert(up), Rules::TIED, dst, [magnitude, sign]);
        }
        op => {
            let word = direct(op, ty, s.body.ty(a));
            Choice::new(word, [source(s, a), s.reg(b)])
        }
    };
    let dst = s.reg(value);
    choice.emit(s, dst);
}

/// Copies the bits of `src` to the other class of register, as a `ty`.
pub fn bitcast(s: &mut S<'_>, ty: Type, dst: VReg, src: VReg) {
    Choice::new(direct(Opcode::Bitcast, ty, ty), [src]).emit(s, dst);
}

/// The instruction that does just what `op` does, from an operand of type `from`.
fn direct(op: Opcode, ty: Type, from: Type) -> Word {
    use Opcode::*;
    match op {
        Clz => CLZ.sized(ty),
        Bswap if ty.is_wide() => REV_X,
        Bswap => REV_W,
        FAdd => FADD.precision(ty),
        FSub => FSUB.precision(ty),
        FMul => FMUL.precision(ty),
        FDiv => FDIV.precision(ty),
        FMin => FMIN.precision(ty),
        FMax => FMAX.precision(ty),
        FNeg => FNEG.precision(ty),
        FAbs => FABS.precision(ty),
        FSqrt => FSQRT.precision(ty),
        FCeil => FRINTP.precision(ty),
        FFloor => FRINTM.precision(ty),
        FTrunc => FRINTZ.precision(ty),
        FNearest => FRINTN.precision(ty),
        Promote => FCVT_TO_D,
        Demote => FCVT_TO_S,
        SToF => SCVTF.sized(from).precision(ty),
        UToF => UCVTF.sized(from).precision(ty),
        FToS => FCVTZS.sized(ty).precision(from),
        FToU => FCVTZU.sized(ty).precision(from),
        Bitcast if ty.is_float() => FMOV_FROM_INT.sized(ty).precision(ty),
        Bitcast => FMOV_TO_INT.sized(ty).precision(ty),
        _ => unreachable!("the core selects {op:?}"),
    }
}

/// A register for an instruction that reads `value` at its own width, or less. That needs neither
/// `wrap`, as the upper half is not read, nor `zext`, as an `i32` has zeros above it.
#[cfg_attr(not(small), inline(always))]
#[cfg_attr(small, inline(never))]
fn source(s: &mut S<'_>, value: Value) -> VReg {
    let inst = s.inst(value);
    s.reg(if matches!(inst.op, Opcode::Wrap | Opcode::Zext) { inst.args[0] } else { value })
}

/// As [`source`], for a field in which register 31 is zero.
#[inline(always)]
fn source_or_zero(s: &mut S<'_>, value: Value) -> VReg {
    if s.body.constant(value) == Some(0) { ZERO } else { source(s, value) }
}

/// The operands of a binary instruction, with a constant on the right if they commute.
#[inline(always)]
fn operands(s: &S<'_>, inst: &Inst) -> (Value, Value) {
    let [a, b, _] = inst.args;
    if inst.op.commutes() && s.body.constant(a).is_some() { (b, a) } else { (a, b) }
}

/// The two operands of `value`, if it is an `op` by a constant that can be fused.
#[cfg_attr(not(small), inline(always))]
#[cfg_attr(small, inline(never))]
fn by_constant(s: &S<'_>, value: Value, op: Opcode) -> Option<(Value, u64)> {
    let inst = s.sole(value, op)?;
    Some((inst.args[0], s.body.constant(inst.args[1])?))
}

/// As [`by_constant`] for a shift, with the count that takes effect.
#[cfg_attr(not(small), inline(always))]
#[cfg_attr(small, inline(never))]
fn by_count(s: &S<'_>, value: Value, op: Opcode) -> Option<(Value, u32)> {
    by_constant(s, value, op).map(|(x, count)| (x, count as u32 % s.body.ty(value).bits()))
}

/// `word` with the shift that yields `value` as its second operand, and what is shifted.
#[cfg_attr(not(small), inline(always))]
#[cfg_attr(small, inline(never))]
fn with_shift(s: &S<'_>, word: Word, value: Value, may_rotate: bool) -> Option<(Word, Value)> {
    let op = s.inst(value).op;
    let shift = match op {
        Opcode::Shl => Shift::Lsl,
        Opcode::UShr => Shift::Lsr,
        Opcode::SShr => Shift::Asr,
        Opcode::Rotr if may_rotate => Shift::Ror,
        _ => return None,
    };
    by_count(s, value, op).map(|(x, count)| (word.shifted(shift, count), x))
}
