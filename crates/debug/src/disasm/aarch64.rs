//! AArch64, through `yaxpeax-arm`.

use core::fmt::{self, Display, Write};

use inlay_aarch64::Aarch64;
use inlay_codegen::reg::Reg;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

use super::{Decoded, Disassemble};

struct Located {
    inst: Instruction,
    offset: usize,
}

impl Disassemble for Aarch64 {
    const UNIT: usize = 4;

    fn decode(bytes: &[u8], offset: usize) -> Option<impl Decoded> {
        let inst = InstDecoder::default().decode(&mut U8Reader::new(bytes)).ok()?;
        (inst.opcode != Opcode::Invalid).then_some(Located { inst, offset })
    }

    fn register_name(out: &mut dyn Write, reg: Reg) -> fmt::Result {
        write!(out, "{}{}", if reg.is_float() { 'v' } else { 'x' }, reg.number())
    }
}

impl Decoded for Located {
    fn size(&self) -> usize {
        4
    }

    fn write(&self, out: &mut dyn Write, callee: Option<&dyn Display>) -> fmt::Result {
        let distance = self.inst.operands.iter().find_map(|operand| match operand {
            Operand::PCOffset(distance) => Some(distance),
            _ => None,
        });
        let Some(distance) = distance else { return write!(out, "{}", self.inst) };
        write!(UpToDollar { out, done: false }, "{}", self.inst)?;
        match callee {
            Some(name) => write!(out, "{name}"),
            None => write!(out, "{:#x}", self.offset as i64 + distance),
        }
    }
}

/// Drops the relative operand, which comes last and is printed as `$+distance`.
struct UpToDollar<'a> {
    out: &'a mut dyn Write,
    done: bool,
}

impl Write for UpToDollar<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.done {
            return Ok(());
        }
        let dollar = text.find('$');
        self.done = dollar.is_some();
        self.out.write_str(&text[..dollar.unwrap_or(text.len())])
    }
}
