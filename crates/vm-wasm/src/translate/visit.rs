//! The table of instructions: each is validated, and then translated as its line here says.

use alloc::vec::Vec;

use inlay_jit::Access::{Full, S8, S16, S32, U8, U16, U32};
use inlay_jit::Type::{F32, F64, I32, I64};
use inlay_jit::{Builder, FloatCond, IntCond, Limit, Opcode, SourcePos, Type, Value};
use wasmparser::{BinaryReader, FrameKind, FrameStack, VisitOperator};

use super::calls::Target;
use super::control::Kind;
use super::{Translator, Validator};
use crate::store::Builtin;
use crate::{Error, Result, TrapKind};

struct Visitor<'t, 'm> {
    translator: &'t mut Translator<'m>,
    validator: Validator<'m>,
    /// Where the instruction starts in the binary.
    offset: u64,
}

impl<'m> Translator<'m> {
    /// Validates and translates the instructions of a body, to its end or until it pauses at a call.
    #[inline(never)]
    pub(super) fn read(
        &mut self,
        mut reader: BinaryReader<'m>,
        validator: Validator<'m>,
    ) -> Result<(BinaryReader<'m>, Validator<'m>)> {
        let mut visitor = Visitor { translator: self, validator, offset: 0 };
        visitor.read(&mut reader)?;
        Ok((reader, visitor.validator))
    }
}

impl Visitor<'_, '_> {
    #[inline(always)]
    fn read(&mut self, reader: &mut BinaryReader<'_>) -> Result<()> {
        let code = reader.clone().read_bytes(reader.bytes_remaining())?;
        let (start, bias) = (reader.original_position(), self.translator.scope.bias);
        loop {
            self.offset = reader.original_position();
            let Some(&opcode) = code.get((self.offset - start) as usize) else { break };
            self.translator.b.set_pos(SourcePos((self.offset as u32).wrapping_add(bias)));
            // These few are most of all code, and cost less than the call to the general decoder.
            match opcode {
                0x20 => self.visit_local_get(immediate(reader)?.read_var_u32()?),
                0x21 => self.visit_local_set(immediate(reader)?.read_var_u32()?),
                0x22 => self.visit_local_tee(immediate(reader)?.read_var_u32()?),
                0x41 => self.visit_i32_const(immediate(reader)?.read_var_i32()?),
                0x6a => immediate(reader).and_then(|_| self.visit_i32_add()),
                _ => {
                    self.check_size()?;
                    reader.visit_operator(self)??;
                    if self.translator.paused.is_some() {
                        return Ok(());
                    } else if self.translator.frames.len() == self.translator.scope.floor {
                        break;
                    }
                    Ok(())
                }
            }?;
        }
        self.check_size()?;
        Ok(reader.finish_expression(self)?)
    }

    /// Two bytes can move a thousand values, which the builder's own limits would not count.
    #[inline(always)]
    fn check_size(&self) -> Result<()> {
        let max = self.translator.max_passed;
        if self.translator.passed + self.validator.operand_stack_height() as usize <= max as usize {
            return Ok(());
        }
        let cause = inlay_jit::Error::Limit { limit: Limit::Operands, max };
        Err(Error::Compile { function: self.validator.index(), cause })
    }
}

/// Steps over an opcode.
#[inline(always)]
fn immediate<'r, 'a>(
    reader: &'r mut BinaryReader<'a>,
) -> wasmparser::Result<&'r mut BinaryReader<'a>> {
    reader.read_u8().map(|_| reader)
}

impl FrameStack for Visitor<'_, '_> {
    #[inline(always)]
    fn current_frame(&self) -> Option<FrameKind> {
        self.validator.get_control_frame(0).map(|frame| frame.kind)
    }
}

/// Declares `translate!`, which expands an instruction's name and immediates to its line. Dead code
/// runs only the lines that track its nesting.
macro_rules! instructions {
    ($t:ident, $v:ident;
     always { $($($block:ident)|+ $block_args:tt => $block_line:expr;)* }
     live { $($($op:ident)|+ $(($($arg:pat),*))? => $line:expr;)* }) => {
        instructions!(@rules $t $v
            [$($(($block true $block_args $block_line))+)*]
            [$(([$($op)+] ($($($arg),*)?) $line))*]);
    };
    (@rules $t:ident $v:ident [$($always:tt)*] [$(([$($op:ident)+] $args:tt $line:expr))*]) => {
        instructions!(@define $t $v $($always)* $($(($op false $args $line))+)*);
    };
    (@define $t:ident $v:ident $(($op:ident $always:literal ($($arg:pat),*) $line:expr))*) => {
        macro_rules! translate {
            $(($op, $visitor:ident, $immediates:expr) => {{
                let ($t, $v) = (&mut *$visitor.translator, &$visitor.validator);
                let ($($arg,)*) = $immediates;
                if $always || $t.dead == 0 {
                    let _ = $v;
                    $line;
                }
            }};)*
            ($other:ident, $visitor:ident, $immediates:expr) => {
                unreachable!("validation refuses the instructions of other proposals")
            };
        }
    };
}

instructions! { t, validator;
    always {
        Block(ty) => t.open(Kind::Block, ty);
        Loop(ty) => t.open(Kind::Loop, ty);
        If(ty) => t.open(Kind::If, ty);
        Else() => t.otherwise();
        End() => t.end();
    }
    live {
        Unreachable => t.trap(TrapKind::Unreachable);
        Nop => {};
        Br(depth) => t.br(depth);
        BrIf(depth) => t.br_if(depth);
        BrTable(table) => t.br_table(&table)?;
        Return => t.ret();
        Call(function) => t.call(Target::Function(function), false);
        CallIndirect(ty, table) => t.call(Target::Table { ty, table }, false);
        ReturnCall(function) => t.call(Target::Function(function), true);
        ReturnCallIndirect(ty, table) => t.call(Target::Table { ty, table }, true);

        Drop => t.pop();
        Select => t.select();
        TypedSelect(_) => t.select();
        LocalGet(index) => { let var = t.local(index, validator); t.apply(|b, []| b.get(var)) };
        LocalSet(index) => { let (var, x) = (t.local(index, validator), t.pop()); t.b.set(var, x) };
        LocalTee(index) => {
            let var = t.local(index, validator);
            t.b.set(var, *t.stack.last().unwrap_or(&Value::NONE))
        };
        GlobalGet(index) => t.global_get(index);
        GlobalSet(index) => t.global_set(index);

        I32Load(at) => t.load(I32, Full, at.offset);
        I64Load(at) => t.load(I64, Full, at.offset);
        F32Load(at) => t.load(F32, Full, at.offset);
        F64Load(at) => t.load(F64, Full, at.offset);
        I32Load8S(at) => t.load(I32, S8, at.offset);
        I32Load8U(at) => t.load(I32, U8, at.offset);
        I32Load16S(at) => t.load(I32, S16, at.offset);
        I32Load16U(at) => t.load(I32, U16, at.offset);
        I64Load8S(at) => t.load(I64, S8, at.offset);
        I64Load8U(at) => t.load(I64, U8, at.offset);
        I64Load16S(at) => t.load(I64, S16, at.offset);
        I64Load16U(at) => t.load(I64, U16, at.offset);
        I64Load32S(at) => t.load(I64, S32, at.offset);
        I64Load32U(at) => t.load(I64, U32, at.offset);
        I32Store | F32Store(at) => t.store(4, Full, at.offset);
        I64Store | F64Store(at) => t.store(8, Full, at.offset);
        I32Store8 | I64Store8(at) => t.store(1, U8, at.offset);
        I32Store16 | I64Store16(at) => t.store(2, U16, at.offset);
        I64Store32(at) => t.store(4, U32, at.offset);
        MemorySize(_) => t.memory_size();
        MemoryGrow(_) => t.memory_grow();
        MemoryCopy(_, _) => t.memory_copy();
        MemoryFill(_) => t.memory_fill();
        MemoryInit(segment, _) => t.bulk(Builtin::MemoryInit, &[segment], TrapKind::MemoryOutOfBounds);
        DataDrop(segment) => t.builtin(Builtin::DataDrop, &[segment]);

        RefNull(_) => t.constant(I64, 0);
        RefFunc(function) => t.ref_func(function);
        TableGet(table) => t.table_get(table);
        TableSet(table) => t.table_set(table);
        TableSize(table) => t.table_size(table);
        TableGrow(table) => t.table_grow(table);
        TableFill(table) => t.table_bulk(Builtin::TableFill, &[table], &[table]);
        TableCopy(to, from) => t.table_bulk(Builtin::TableCopy, &[to, from], &[to, from]);
        TableInit(segment, table) => t.table_bulk(Builtin::TableInit, &[table], &[table, segment]);
        ElemDrop(segment) => t.builtin(Builtin::ElemDrop, &[segment]);

        I32Const(value) => t.constant(I32, value as u64);
        I64Const(value) => t.constant(I64, value as u64);
        F32Const(value) => t.constant(F32, value.bits().into());
        F64Const(value) => t.constant(F64, value.bits());

        I32Eqz | I64Eqz | RefIsNull => t.apply(|b, [x]| b.icmp_imm(IntCond::Eq, x, 0));
        I32Eq | I64Eq => t.icmp(IntCond::Eq);
        I32Ne | I64Ne => t.icmp(IntCond::Ne);
        I32LtS | I64LtS => t.icmp(IntCond::Slt);
        I32LtU | I64LtU => t.icmp(IntCond::Ult);
        I32GtS | I64GtS => t.icmp(IntCond::Sgt);
        I32GtU | I64GtU => t.icmp(IntCond::Ugt);
        I32LeS | I64LeS => t.icmp(IntCond::Sle);
        I32LeU | I64LeU => t.icmp(IntCond::Ule);
        I32GeS | I64GeS => t.icmp(IntCond::Sge);
        I32GeU | I64GeU => t.icmp(IntCond::Uge);
        F32Eq | F64Eq => t.fcmp(FloatCond::Eq);
        F32Ne | F64Ne => t.fcmp(FloatCond::Ne);
        F32Lt | F64Lt => t.fcmp(FloatCond::Lt);
        F32Gt | F64Gt => t.fcmp(FloatCond::Gt);
        F32Le | F64Le => t.fcmp(FloatCond::Le);
        F32Ge | F64Ge => t.fcmp(FloatCond::Ge);

        I32Clz | I64Clz => t.unary(Opcode::Clz);
        I32Ctz | I64Ctz => t.unary(Opcode::Ctz);
        I32Popcnt | I64Popcnt => t.unary(Opcode::Popcnt);
        I32Extend8S | I64Extend8S => t.unary(Opcode::Sext8);
        I32Extend16S | I64Extend16S => t.unary(Opcode::Sext16);
        I32Add | I64Add => t.binary(Opcode::Add);
        I32Sub | I64Sub => t.binary(Opcode::Sub);
        I32Mul | I64Mul => t.binary(Opcode::Mul);
        I32DivS | I64DivS => t.binary(Opcode::SDivChecked);
        I32DivU | I64DivU => t.binary(Opcode::UDiv);
        I32RemS | I64RemS => t.binary(Opcode::SRem);
        I32RemU | I64RemU => t.binary(Opcode::URem);
        I32And | I64And => t.binary(Opcode::And);
        I32Or | I64Or => t.binary(Opcode::Or);
        I32Xor | I64Xor => t.binary(Opcode::Xor);
        I32Shl | I64Shl => t.binary(Opcode::Shl);
        I32ShrS | I64ShrS => t.binary(Opcode::SShr);
        I32ShrU | I64ShrU => t.binary(Opcode::UShr);
        I32Rotl | I64Rotl => t.binary(Opcode::Rotl);
        I32Rotr | I64Rotr => t.binary(Opcode::Rotr);

        F32Abs | F64Abs => t.unary(Opcode::FAbs);
        F32Neg | F64Neg => t.unary(Opcode::FNeg);
        F32Ceil | F64Ceil => t.unary(Opcode::FCeil);
        F32Floor | F64Floor => t.unary(Opcode::FFloor);
        F32Trunc | F64Trunc => t.unary(Opcode::FTrunc);
        F32Nearest | F64Nearest => t.unary(Opcode::FNearest);
        F32Sqrt | F64Sqrt => t.unary(Opcode::FSqrt);
        F32Add | F64Add => t.binary(Opcode::FAdd);
        F32Sub | F64Sub => t.binary(Opcode::FSub);
        F32Mul | F64Mul => t.binary(Opcode::FMul);
        F32Div | F64Div => t.binary(Opcode::FDiv);
        F32Min | F64Min => t.binary(Opcode::FMin);
        F32Max | F64Max => t.binary(Opcode::FMax);
        F32Copysign | F64Copysign => t.binary(Opcode::FCopysign);

        I32WrapI64 => t.convert(Opcode::Wrap, I32);
        I64ExtendI32S => t.convert(Opcode::Sext, I64);
        I64ExtendI32U => t.convert(Opcode::Zext, I64);
        I64Extend32S => { t.convert(Opcode::Wrap, I32); t.convert(Opcode::Sext, I64) };
        F32DemoteF64 => t.convert(Opcode::Demote, F32);
        F64PromoteF32 => t.convert(Opcode::Promote, F64);
        F32ConvertI32S | F32ConvertI64S => t.convert(Opcode::SToF, F32);
        F32ConvertI32U | F32ConvertI64U => t.convert(Opcode::UToF, F32);
        F64ConvertI32S | F64ConvertI64S => t.convert(Opcode::SToF, F64);
        F64ConvertI32U | F64ConvertI64U => t.convert(Opcode::UToF, F64);
        I32TruncF32S | I32TruncF64S => t.truncate(Builder::ftos_checked, I32);
        I32TruncF32U | I32TruncF64U => t.truncate(Builder::ftou_checked, I32);
        I64TruncF32S | I64TruncF64S => t.truncate(Builder::ftos_checked, I64);
        I64TruncF32U | I64TruncF64U => t.truncate(Builder::ftou_checked, I64);
        I32TruncSatF32S | I32TruncSatF64S => t.convert(Opcode::FToS, I32);
        I32TruncSatF32U | I32TruncSatF64U => t.convert(Opcode::FToU, I32);
        I64TruncSatF32S | I64TruncSatF64S => t.convert(Opcode::FToS, I64);
        I64TruncSatF32U | I64TruncSatF64U => t.convert(Opcode::FToU, I64);
        I32ReinterpretF32 => t.convert(Opcode::Bitcast, I32);
        I64ReinterpretF64 => t.convert(Opcode::Bitcast, I64);
        F32ReinterpretI32 => t.convert(Opcode::Bitcast, F32);
        F64ReinterpretI64 => t.convert(Opcode::Bitcast, F64);
    }
}

macro_rules! visit {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident $notes:tt)*) => {$(
        #[inline(always)]
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Self::Output {
            self.validator.visitor(self.offset).$visit($($($arg.clone()),*)?)?;
            translate!($op, self, ($($($arg,)*)?));
            #[allow(unreachable_code)]
            Ok(())
        }
    )*};
}

impl<'a> VisitOperator<'a> for Visitor<'_, '_> {
    type Output = wasmparser::Result<()>;

    wasmparser::for_each_visit_operator!(visit);
}

impl Translator<'_> {
    fn constant(&mut self, ty: Type, bits: u64) {
        self.apply(|b, []| b.constant(ty, bits));
    }

    fn unary(&mut self, op: Opcode) {
        self.apply(|b, [x]| b.unary(op, x));
    }

    fn binary(&mut self, op: Opcode) {
        self.apply(|b, [x, y]| b.binary(op, x, y));
    }

    fn icmp(&mut self, cond: IntCond) {
        self.apply(|b, [x, y]| b.icmp(cond, x, y));
    }

    fn fcmp(&mut self, cond: FloatCond) {
        self.apply(|b, [x, y]| b.fcmp(cond, x, y));
    }

    fn convert(&mut self, op: Opcode, to: Type) {
        self.apply(|b, [x]| b.convert(op, to, x));
    }

    fn truncate(&mut self, build: fn(&mut Builder, Type, Value) -> Value, to: Type) {
        self.apply(|b, [x]| build(b, to, x));
    }

    fn select(&mut self) {
        self.apply(|b, [then, otherwise, condition]| b.select(condition, then, otherwise));
    }
}
