//! x86-64 in Intel syntax, through `iced-x86`.

use core::fmt::{self, Display, Write};

use iced_x86::{
    Decoder, DecoderOptions, Formatter, FormatterOutput, FormatterTextKind, Instruction,
    IntelFormatter, MemorySizeOptions, Register,
};
use inlay_codegen::reg::Reg;
use inlay_x86_64::X86_64;

use super::{Decoded, Disassemble};

impl Disassemble for X86_64 {
    const UNIT: usize = 1;

    fn decode(bytes: &[u8], offset: usize) -> Option<impl Decoded> {
        let inst = Decoder::with_ip(64, bytes, offset as u64, DecoderOptions::NONE).decode();
        (!inst.is_invalid()).then_some(inst)
    }

    fn register_name(out: &mut dyn Write, reg: Reg) -> fmt::Result {
        let first = if reg.is_float() { Register::XMM0 } else { Register::RAX };
        out.write_str(IntelFormatter::new().format_register(first + u32::from(reg.number())))
    }
}

impl Decoded for Instruction {
    fn size(&self) -> usize {
        self.len()
    }

    fn write(&self, out: &mut dyn Write, callee: Option<&dyn Display>) -> fmt::Result {
        let mut formatter = IntelFormatter::new();
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        options.set_rip_relative_addresses(true);
        options.set_memory_size_options(MemorySizeOptions::Minimal);

        let mut output = Output { out, result: Ok(()) };
        match callee {
            Some(_) => formatter.format_mnemonic(self, &mut output),
            None => formatter.format(self, &mut output),
        }
        output.result?;
        match callee {
            Some(name) => write!(out, " {name}"),
            None if self.is_ip_rel_memory_operand() => {
                write!(out, " <{:#x}>", self.ip_rel_memory_address())
            }
            None => Ok(()),
        }
    }
}

/// Keeps the first error, which the formatter has no way to pass on.
struct Output<'a> {
    out: &'a mut dyn Write,
    result: fmt::Result,
}

impl FormatterOutput for Output<'_> {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        self.result = self.result.and_then(|()| self.out.write_str(text));
    }
}
