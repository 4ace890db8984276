//! The meaning of each of the JVM's instructions, on the assembler's stack.

use inlay_jit::Type::{F32, F64, I32, I64, Ref};
use inlay_jit::{IntCond, Opcode, Type};
use noak::reader::attributes::{ArrayType, RawInstruction as I};
use noak::reader::cpool::Item;

use super::decode::{Decoder, Instruction};
use super::stack::Assembler;
use super::{Arrays, Invoke, Nan, Op, Switch, class_link, number};
use crate::class::file::{ClassFile, code_units};
use crate::error::Read;
use crate::kind::{Kind, descriptor_of};
use crate::vm::leak;

/// A conditional branch's condition, type, number of operands and offset.
fn conditional(instruction: &Instruction) -> Option<(IntCond, Type, u8, i16)> {
    Some(match *instruction {
        I::IfEq { offset } => (IntCond::Eq, I32, 1, offset),
        I::IfICmpEq { offset } => (IntCond::Eq, I32, 2, offset),
        I::IfNe { offset } => (IntCond::Ne, I32, 1, offset),
        I::IfICmpNe { offset } => (IntCond::Ne, I32, 2, offset),
        I::IfLt { offset } => (IntCond::Slt, I32, 1, offset),
        I::IfICmpLt { offset } => (IntCond::Slt, I32, 2, offset),
        I::IfGe { offset } => (IntCond::Sge, I32, 1, offset),
        I::IfICmpGe { offset } => (IntCond::Sge, I32, 2, offset),
        I::IfGt { offset } => (IntCond::Sgt, I32, 1, offset),
        I::IfICmpGt { offset } => (IntCond::Sgt, I32, 2, offset),
        I::IfLe { offset } => (IntCond::Sle, I32, 1, offset),
        I::IfICmpLe { offset } => (IntCond::Sle, I32, 2, offset),
        I::IfNull { offset } => (IntCond::Eq, Ref, 1, offset),
        I::IfNonNull { offset } => (IntCond::Ne, Ref, 1, offset),
        I::IfACmpEq { offset } => (IntCond::Eq, Ref, 2, offset),
        I::IfACmpNe { offset } => (IntCond::Ne, Ref, 2, offset),
        _ => return None,
    })
}

/// A switch's keys with their offsets, and its default offset.
fn cases(instruction: &Instruction) -> Option<(Vec<(i32, i32)>, i32)> {
    Some(match instruction {
        I::LookupSwitch(it) => {
            (it.pairs().map(|it| (it.key(), it.offset())).collect(), it.default_offset())
        }
        I::TableSwitch(it) => {
            let pairs = (it.low()..=it.high()).zip(it.pairs());
            (pairs.map(|(key, it)| (key, it.offset())).collect(), it.default_offset())
        }
        _ => return None,
    })
}

/// How far each of an instruction's branches goes. A switch's default is the last.
pub fn offsets(instruction: &Instruction) -> Vec<i32> {
    match (instruction, cases(instruction)) {
        (&I::Goto { offset }, _) => vec![offset.into()],
        (&I::GotoW { offset }, _) => vec![offset],
        (_, Some((cases, default))) => cases.iter().map(|case| case.1).chain([default]).collect(),
        _ => conditional(instruction).map(|branch| branch.3.into()).into_iter().collect(),
    }
}

impl Decoder {
    /// Decodes one instruction, and returns whether control can go on to the next.
    pub fn instruction(&mut self, instruction: &Instruction) -> Read<bool> {
        let (here, asm) = (u32::from(self.asm.bci), &mut self.asm);
        let targets: Vec<_> =
            offsets(instruction).into_iter().map(|it| here.wrapping_add_signed(it)).collect();
        let Some(&target) = targets.first() else { return self.straight(instruction) };
        match (conditional(instruction), cases(instruction)) {
            (Some((cond, ty, 1, _)), _) => asm.branch_zero(cond, ty, target)?,
            (Some((cond, ty, ..)), _) => asm.branch(cond, ty, Nan::Less, target)?,
            (_, Some((cases, _))) => {
                let ([key], table) = (asm.leave([I32])?, asm.body.switches.len() as u32);
                let keys: Box<[_]> = cases.iter().map(|case| case.0).collect();
                if !keys.is_sorted_by(|a, b| a < b) {
                    return Err("a switch's keys are out of order".into());
                }
                asm.body.switches.push(Switch { keys, targets: targets.as_slice().into() });
                asm.emit(Op::Switch { key, table });
            }
            _ => {
                asm.leave([])?;
                asm.emit(Op::Goto { target });
            }
        }
        targets.into_iter().try_for_each(|target| self.reach(target))?;
        Ok(conditional(instruction).is_some())
    }

    /// An instruction that does not branch.
    fn straight(&mut self, instruction: &Instruction) -> Read<bool> {
        let (asm, file) = (&mut self.asm, self.file);
        match *instruction {
            I::Nop => {}
            I::AConstNull => asm.constant(Ref, 0)?,
            I::IConstM1 => asm.int(-1)?,
            I::IConst0 => asm.int(0)?,
            I::IConst1 => asm.int(1)?,
            I::IConst2 => asm.int(2)?,
            I::IConst3 => asm.int(3)?,
            I::IConst4 => asm.int(4)?,
            I::IConst5 => asm.int(5)?,
            I::LConst0 => asm.constant(I64, 0)?,
            I::LConst1 => asm.constant(I64, 1)?,
            I::FConst0 => asm.constant(F32, 0)?,
            I::FConst1 => asm.constant(F32, 1f32.to_bits().into())?,
            I::FConst2 => asm.constant(F32, 2f32.to_bits().into())?,
            I::DConst0 => asm.constant(F64, 0)?,
            I::DConst1 => asm.constant(F64, 1f64.to_bits())?,
            I::BIPush { value } => asm.int(value.into())?,
            I::SIPush { value } => asm.int(value.into())?,
            I::LdC { index } | I::LdCW { index } | I::LdC2W { index } => {
                return asm.pool_constant(file, index.as_u16());
            }

            I::ILoad { index } => asm.load(I32, index)?,
            I::ILoadW { index } => asm.load(I32, index)?,
            I::ILoad0 => asm.load(I32, 0u8)?,
            I::ILoad1 => asm.load(I32, 1u8)?,
            I::ILoad2 => asm.load(I32, 2u8)?,
            I::ILoad3 => asm.load(I32, 3u8)?,
            I::IStore { index } => asm.store(I32, index)?,
            I::IStoreW { index } => asm.store(I32, index)?,
            I::IStore0 => asm.store(I32, 0u8)?,
            I::IStore1 => asm.store(I32, 1u8)?,
            I::IStore2 => asm.store(I32, 2u8)?,
            I::IStore3 => asm.store(I32, 3u8)?,
            I::LLoad { index } => asm.load(I64, index)?,
            I::LLoadW { index } => asm.load(I64, index)?,
            I::LLoad0 => asm.load(I64, 0u8)?,
            I::LLoad1 => asm.load(I64, 1u8)?,
            I::LLoad2 => asm.load(I64, 2u8)?,
            I::LLoad3 => asm.load(I64, 3u8)?,
            I::LStore { index } => asm.store(I64, index)?,
            I::LStoreW { index } => asm.store(I64, index)?,
            I::LStore0 => asm.store(I64, 0u8)?,
            I::LStore1 => asm.store(I64, 1u8)?,
            I::LStore2 => asm.store(I64, 2u8)?,
            I::LStore3 => asm.store(I64, 3u8)?,
            I::FLoad { index } => asm.load(F32, index)?,
            I::FLoadW { index } => asm.load(F32, index)?,
            I::FLoad0 => asm.load(F32, 0u8)?,
            I::FLoad1 => asm.load(F32, 1u8)?,
            I::FLoad2 => asm.load(F32, 2u8)?,
            I::FLoad3 => asm.load(F32, 3u8)?,
            I::FStore { index } => asm.store(F32, index)?,
            I::FStoreW { index } => asm.store(F32, index)?,
            I::FStore0 => asm.store(F32, 0u8)?,
            I::FStore1 => asm.store(F32, 1u8)?,
            I::FStore2 => asm.store(F32, 2u8)?,
            I::FStore3 => asm.store(F32, 3u8)?,
            I::DLoad { index } => asm.load(F64, index)?,
            I::DLoadW { index } => asm.load(F64, index)?,
            I::DLoad0 => asm.load(F64, 0u8)?,
            I::DLoad1 => asm.load(F64, 1u8)?,
            I::DLoad2 => asm.load(F64, 2u8)?,
            I::DLoad3 => asm.load(F64, 3u8)?,
            I::DStore { index } => asm.store(F64, index)?,
            I::DStoreW { index } => asm.store(F64, index)?,
            I::DStore0 => asm.store(F64, 0u8)?,
            I::DStore1 => asm.store(F64, 1u8)?,
            I::DStore2 => asm.store(F64, 2u8)?,
            I::DStore3 => asm.store(F64, 3u8)?,
            I::ALoad { index } => asm.load(Ref, index)?,
            I::ALoadW { index } => asm.load(Ref, index)?,
            I::ALoad0 => asm.load(Ref, 0u8)?,
            I::ALoad1 => asm.load(Ref, 1u8)?,
            I::ALoad2 => asm.load(Ref, 2u8)?,
            I::ALoad3 => asm.load(Ref, 3u8)?,
            I::AStore { index } => asm.store(Ref, index)?,
            I::AStoreW { index } => asm.store(Ref, index)?,
            I::AStore0 => asm.store(Ref, 0u8)?,
            I::AStore1 => asm.store(Ref, 1u8)?,
            I::AStore2 => asm.store(Ref, 2u8)?,
            I::AStore3 => asm.store(Ref, 3u8)?,
            I::IInc { index, value } => asm.increment(index.into(), value.into())?,
            I::IIncW { index, value } => asm.increment(index, value)?,

            I::Pop => drop(asm.pop_words(1)?),
            I::Pop2 => drop(asm.pop_words(2)?),
            I::Dup => asm.duplicate(1, 0)?,
            I::DupX1 => asm.duplicate(1, 1)?,
            I::DupX2 => asm.duplicate(1, 2)?,
            I::Dup2 => asm.duplicate(2, 0)?,
            I::Dup2X1 => asm.duplicate(2, 1)?,
            I::Dup2X2 => asm.duplicate(2, 2)?,
            I::Swap => asm.swap()?,

            I::IAdd => asm.binary(Opcode::Add, I32)?,
            I::ISub => asm.binary(Opcode::Sub, I32)?,
            I::IMul => asm.binary(Opcode::Mul, I32)?,
            I::IDiv => asm.binary(Opcode::SDiv, I32)?,
            I::IRem => asm.binary(Opcode::SRem, I32)?,
            I::IAnd => asm.binary(Opcode::And, I32)?,
            I::IOr => asm.binary(Opcode::Or, I32)?,
            I::IXor => asm.binary(Opcode::Xor, I32)?,
            I::IShL => asm.binary(Opcode::Shl, I32)?,
            I::IShR => asm.binary(Opcode::SShr, I32)?,
            I::IUShR => asm.binary(Opcode::UShr, I32)?,
            I::LAdd => asm.binary(Opcode::Add, I64)?,
            I::LSub => asm.binary(Opcode::Sub, I64)?,
            I::LMul => asm.binary(Opcode::Mul, I64)?,
            I::LDiv => asm.binary(Opcode::SDiv, I64)?,
            I::LRem => asm.binary(Opcode::SRem, I64)?,
            I::LAnd => asm.binary(Opcode::And, I64)?,
            I::LOr => asm.binary(Opcode::Or, I64)?,
            I::LXor => asm.binary(Opcode::Xor, I64)?,
            I::LShL => asm.binary(Opcode::Shl, I64)?,
            I::LShR => asm.binary(Opcode::SShr, I64)?,
            I::LUShR => asm.binary(Opcode::UShr, I64)?,
            I::FAdd => asm.binary(Opcode::FAdd, F32)?,
            I::FSub => asm.binary(Opcode::FSub, F32)?,
            I::FMul => asm.binary(Opcode::FMul, F32)?,
            I::FDiv => asm.binary(Opcode::FDiv, F32)?,
            I::FNeg => asm.unary(Opcode::FNeg, F32, F32)?,
            I::FRem => remainder(asm, F32)?,
            I::FCmpL => compare(asm, F32, Nan::Less)?,
            I::FCmpG => compare(asm, F32, Nan::Greater)?,
            I::DAdd => asm.binary(Opcode::FAdd, F64)?,
            I::DSub => asm.binary(Opcode::FSub, F64)?,
            I::DMul => asm.binary(Opcode::FMul, F64)?,
            I::DDiv => asm.binary(Opcode::FDiv, F64)?,
            I::DNeg => asm.unary(Opcode::FNeg, F64, F64)?,
            I::DRem => remainder(asm, F64)?,
            I::DCmpL => compare(asm, F64, Nan::Less)?,
            I::DCmpG => compare(asm, F64, Nan::Greater)?,
            I::I2L => asm.convert(I32, I64)?,
            I::I2F => asm.convert(I32, F32)?,
            I::I2D => asm.convert(I32, F64)?,
            I::L2I => asm.convert(I64, I32)?,
            I::L2F => asm.convert(I64, F32)?,
            I::L2D => asm.convert(I64, F64)?,
            I::F2I => asm.convert(F32, I32)?,
            I::F2L => asm.convert(F32, I64)?,
            I::F2D => asm.convert(F32, F64)?,
            I::D2I => asm.convert(F64, I32)?,
            I::D2L => asm.convert(F64, I64)?,
            I::D2F => asm.convert(F64, F32)?,
            I::INeg => negate(asm, I32)?,
            I::LNeg => negate(asm, I64)?,
            I::LCmp => compare(asm, I64, Nan::Less)?,
            I::I2B => asm.unary(Opcode::Sext8, I32, I32)?,
            I::I2S => asm.unary(Opcode::Sext16, I32, I32)?,
            I::I2C => asm.int(0xffff).and_then(|()| asm.binary(Opcode::And, I32))?,

            I::BALoad => get_element(asm, Kind::Byte)?,
            I::BAStore => put_element(asm, Kind::Byte)?,
            I::CALoad => get_element(asm, Kind::Char)?,
            I::CAStore => put_element(asm, Kind::Char)?,
            I::SALoad => get_element(asm, Kind::Short)?,
            I::SAStore => put_element(asm, Kind::Short)?,
            I::IALoad => get_element(asm, Kind::Int)?,
            I::IAStore => put_element(asm, Kind::Int)?,
            I::LALoad => get_element(asm, Kind::Long)?,
            I::LAStore => put_element(asm, Kind::Long)?,
            I::FALoad => get_element(asm, Kind::Float)?,
            I::FAStore => put_element(asm, Kind::Float)?,
            I::DALoad => get_element(asm, Kind::Double)?,
            I::DAStore => put_element(asm, Kind::Double)?,
            I::AALoad => get_element(asm, Kind::Ref)?,
            I::AAStore => put_element(asm, Kind::Ref)?,
            I::ArrayLength => {
                let array = asm.pop(Ref)?;
                asm.yields(I32, |dst| Op::Length { dst, array })?;
            }
            I::New { index } => asm.new_object(file.class(index)?)?,
            I::NewArray { atype } => new_array(asm, array_class(atype))?,
            I::ANewArray { index } => {
                new_array(asm, format!("[{}", descriptor_of(file.class(index)?)).leak())?
            }
            I::MultiANewArray { index, dimensions } => {
                let class = file.class(index)?;
                if dimensions == 0 || !class.starts_with(&"[".repeat(dimensions.into())) {
                    return Err("an array has the wrong number of dimensions".into());
                }
                let mut lengths =
                    (0..dimensions).map(|_| asm.pop(I32)).collect::<Read<Box<_>>>()?;
                lengths.reverse();
                let arrays = leak(Arrays { class: class_link(class), lengths });
                asm.yields(Ref, |dst| Op::NewArrays { dst, arrays })?;
            }
            I::CheckCast { index } => asm.cast(file.class(index)?)?,
            I::InstanceOf { index } => asm.instance_of(file.class(index)?)?,
            I::MonitorEnter | I::MonitorExit => {
                let object = asm.pop(Ref)?;
                asm.emit(Op::NullCheck { object });
            }

            I::GetField { index } => asm.field(file.symbol(index.as_u16())?, false, false)?,
            I::PutField { index } => asm.field(file.symbol(index.as_u16())?, false, true)?,
            I::GetStatic { index } => asm.field(file.symbol(index.as_u16())?, true, false)?,
            I::PutStatic { index } => asm.field(file.symbol(index.as_u16())?, true, true)?,
            I::InvokeStatic { index } => asm.call(Invoke::Static, file.symbol(index.as_u16())?)?,
            I::InvokeSpecial { index } => {
                asm.call(Invoke::Special, file.symbol(index.as_u16())?)?
            }
            I::InvokeVirtual { index } => {
                asm.call(Invoke::Virtual, file.symbol(index.as_u16())?)?
            }
            I::InvokeInterface { index, .. } => {
                asm.call(Invoke::Interface, file.symbol(index.as_u16())?)?
            }
            I::InvokeDynamic { index } => {
                let bootstrap = file.0.pool().get(index)?.bootstrap_method_attr;
                asm.call(Invoke::Dynamic(bootstrap), file.symbol(index.as_u16())?)?;
            }

            I::Return | I::IReturn | I::LReturn | I::FReturn | I::DReturn | I::AReturn => {
                return asm.ret(self.result).and(Ok(false));
            }
            I::AThrow => {
                let exception = asm.pop(Ref)?;
                asm.emit(Op::Throw { exception });
                return Ok(false);
            }
            _ => {
                asm.emit(Op::Unsupported { feature: &"the instructions jsr and ret" });
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Assembler {
    /// Pushes an entry of the constant pool, and returns whether the VM supports its kind.
    pub fn pool_constant(&mut self, file: &ClassFile, index: u16) -> Read<bool> {
        let constant = file.constant(index)?;
        match (constant, number(constant)) {
            (_, Some((ty, bits))) => self.constant(ty, bits)?,
            (Item::String(it), _) => self.string(code_units(file.raw_text(it.string)?))?,
            (Item::Class(it), _) => {
                let class = class_link(file.text(it.name)?);
                self.yields(Ref, |dst| Op::Mirror { dst, class })?;
            }
            (Item::MethodHandle(_) | Item::MethodType(_) | Item::Dynamic(_), _) => {
                self.emit(Op::Unsupported { feature: &"method handle and dynamic constants" });
                return Ok(false);
            }
            _ => return Err("a constant cannot be loaded".into()),
        }
        Ok(true)
    }
}

fn negate(asm: &mut Assembler, ty: Type) -> Read {
    asm.constant(ty, 0)?;
    asm.swap()?;
    asm.binary(Opcode::Sub, ty)
}

fn remainder(asm: &mut Assembler, ty: Type) -> Read {
    let (b, a) = (asm.pop(ty)?, asm.pop(ty)?);
    asm.yields(ty, |dst| Op::FloatRemainder { ty, dst, a, b })
}

fn compare(asm: &mut Assembler, ty: Type, nan: Nan) -> Read {
    let (b, a) = (asm.pop(ty)?, asm.pop(ty)?);
    asm.yields(I32, |dst| Op::Compare { ty, nan, dst, a, b })
}

fn get_element(asm: &mut Assembler, kind: Kind) -> Read {
    let (index, array) = (asm.pop(I32)?, asm.pop(Ref)?);
    asm.yields(kind.ty(), |dst| Op::GetElement { kind, dst, array, index })
}

fn put_element(asm: &mut Assembler, kind: Kind) -> Read {
    let (value, index, array) = (asm.pop(kind.ty())?, asm.pop(I32)?, asm.pop(Ref)?);
    asm.emit(Op::PutElement { kind, array, index, value });
    Ok(())
}

fn new_array(asm: &mut Assembler, class: &'static str) -> Read {
    let length = asm.pop(I32)?;
    asm.yields(Ref, |dst| Op::NewArray { dst, length, class: class_link(class) })
}

fn array_class(element: ArrayType) -> &'static str {
    match element {
        ArrayType::Boolean => "[Z",
        ArrayType::Byte => "[B",
        ArrayType::Char => "[C",
        ArrayType::Short => "[S",
        ArrayType::Int => "[I",
        ArrayType::Long => "[J",
        ArrayType::Float => "[F",
        ArrayType::Double => "[D",
    }
}
