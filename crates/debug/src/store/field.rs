//! The stored form of each part of a function.

use core::ops::Range;

use inlay_base::{OutOfMemory, Vec};
use inlay_codegen::frame::Saved;
use inlay_codegen::reg::Reg;
use inlay_codegen::{Code, Reloc, RelocKind, TrapSite, Unwind, Veneer};
use inlay_ic::MethodId;
use inlay_inline::InlineTable;
use inlay_ir::{SourcePos, Symbol, TrapCode};

use super::LoadError::{self, Malformed};
use crate::Compiled;

type Written = Result<(), OutOfMemory>;

/// Stands for the return address among the indices of registers.
const RETURN_ADDRESS: u8 = u8::MAX;

/// Something that takes at least a byte, so that a list is never longer than its input.
pub trait Field: Sized {
    fn put(&self, out: &mut Vec<u8>) -> Written;
    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError>;
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn get<F: Field>(&mut self) -> Result<F, LoadError> {
        F::get(self)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], LoadError> {
        let len: u32 = self.get()?;
        self.0.split_off(..len as usize).ok_or(Malformed)
    }
}

fn put_len(len: usize, out: &mut Vec<u8>) -> Written {
    u32::try_from(len).or(Err(OutOfMemory))?.put(out)
}

pub fn put_bytes(bytes: &[u8], out: &mut Vec<u8>) -> Written {
    put_len(bytes.len(), out)?;
    out.extend_from_slice(bytes)
}

pub fn put_list(items: &[impl Field], out: &mut Vec<u8>) -> Written {
    put_len(items.len(), out)?;
    items.iter().try_for_each(|item| item.put(out))
}

impl Field for u8 {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        out.push(*self)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        input.0.split_off_first().copied().ok_or(Malformed)
    }
}

impl Field for u32 {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        out.extend_from_slice(&self.to_le_bytes())
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        let (bytes, rest) = input.0.split_first_chunk().ok_or(Malformed)?;
        input.0 = rest;
        Ok(Self::from_le_bytes(*bytes))
    }
}

impl<A: Field, B: Field> Field for (A, B) {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        self.0.put(out).and_then(|()| self.1.put(out))
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        Ok((input.get()?, input.get()?))
    }
}

impl<F: Field> Field for Option<F> {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        out.push(self.is_some().into())?;
        self.iter().try_for_each(|field| field.put(out))
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        (input.get::<u8>()? != 0).then(|| input.get()).transpose()
    }
}

impl<F: Field> Field for Vec<F> {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        put_list(self, out)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        let mut items = Vec::new();
        for _ in 0..input.get::<u32>()? {
            items.push(input.get()?)?;
        }
        Ok(items)
    }
}

impl Field for Range<u32> {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        (self.start, self.end).put(out)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        Ok(input.get()?..input.get()?)
    }
}

impl Field for Reloc {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        let kind: u8 = match self.kind {
            RelocKind::Call => 0,
            RelocKind::Address => 1,
        };
        (kind, (self.offset, self.symbol.0)).put(out)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        let kinds = [RelocKind::Call, RelocKind::Address];
        let kind = *kinds.get(usize::from(input.get::<u8>()?)).ok_or(Malformed)?;
        Ok(Self { kind, offset: input.get()?, symbol: Symbol(input.get()?) })
    }
}

impl Field for TrapSite {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        (self.code.to_byte(), (self.offset, self.pos.0)).put(out)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        let code = TrapCode::from_byte(input.get()?).ok_or(Malformed)?;
        Ok(Self { code, offset: input.get()?, pos: SourcePos(input.get()?) })
    }
}

/// A kind, a register and a number.
impl Field for Unwind {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        let index = |what| match what {
            Saved::Register(reg) => reg.index() as u8,
            Saved::ReturnAddress => RETURN_ADDRESS,
        };
        let (kind, reg, number): (u8, u8, u32) = match *self {
            Self::Pops(bytes) => (0, 0, bytes),
            Self::CalleePopped(bytes) => (1, 0, bytes),
            Self::Grew(bytes) => (2, 0, bytes as u32),
            Self::Lacks(reg, bytes) => (3, reg.index() as u8, bytes),
            Self::Stored(what, offset) => (4, index(what), offset),
            Self::Restored(what) => (5, index(what), 0),
            Self::ReturnsThrough(reg) => (6, reg.index() as u8, 0),
            Self::Signed(signed) => (7, 0, signed.into()),
            Self::Built => (8, 0, 0),
            Self::AsBuilt => (9, 0, 0),
            Self::AsEntered => (10, 0, 0),
            Self::Lost => (11, 0, 0),
        };
        (kind, (reg, number)).put(out)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        let (kind, (index, number)): (u8, (u8, u32)) = input.get()?;
        let reg = Reg::from_index(index);
        let what =
            if index == RETURN_ADDRESS { Saved::ReturnAddress } else { Saved::Register(reg) };
        Ok(match kind {
            0 => Self::Pops(number),
            1 => Self::CalleePopped(number),
            2 => Self::Grew(number as i32),
            3 => Self::Lacks(reg, number),
            4 => Self::Stored(what, number),
            5 => Self::Restored(what),
            6 => Self::ReturnsThrough(reg),
            7 => Self::Signed(number != 0),
            8 => Self::Built,
            9 => Self::AsBuilt,
            10 => Self::AsEntered,
            11 => Self::Lost,
            _ => return Err(Malformed),
        })
    }
}

impl Field for Code {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        let Self { bytes, align, relocs, traps, data, frame_bytes, metadata, veneer, unwind } =
            self;
        put_bytes(bytes, out)?;
        put_bytes(metadata, out)?;
        (*align, *frame_bytes).put(out)?;
        out.push((*veneer == Veneer::Retpoline).into())?;
        relocs.put(out)?;
        traps.put(out)?;
        data.put(out)?;
        unwind.put(out)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        Ok(Self {
            bytes: Vec::from_slice(input.bytes()?)?,
            metadata: Vec::from_slice(input.bytes()?)?,
            align: input.get()?,
            frame_bytes: input.get()?,
            veneer: if input.get::<u8>()? == 0 { Veneer::Plain } else { Veneer::Retpoline },
            relocs: input.get()?,
            traps: input.get()?,
            data: input.get()?,
            unwind: input.get()?,
        })
    }
}

impl Field for InlineTable {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        put_len(self.methods().len(), out)?;
        self.entries().try_for_each(|(method, size, call)| (method.0, (size, call.0)).put(out))
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        let mut table = Self::default();
        for _ in 0..input.get::<u32>()? {
            let (method, (size, call)) = input.get()?;
            // Such a chain of calls would never end.
            if call >= table.total_size().max(1) {
                return Err(Malformed);
            }
            table.add(MethodId(method), size, SourcePos(call))?.ok_or(Malformed)?;
        }
        Ok(table)
    }
}

impl Field for Compiled {
    fn put(&self, out: &mut Vec<u8>) -> Written {
        (self.symbol.0, self.method.map(|method| method.0)).put(out)?;
        self.inlined.put(out)?;
        self.code.put(out)
    }

    fn get(input: &mut Reader<'_>) -> Result<Self, LoadError> {
        let (symbol, method): (u32, Option<u32>) = input.get()?;
        let (method, inlined) = (method.map(MethodId), input.get()?);
        Ok(Self { method, inlined, ..Self::new(Symbol(symbol), input.get()?) })
    }
}
