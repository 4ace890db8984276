//! The encoders and selection, read back through an independent decoder.

mod branches;
mod frames;
mod immediates;
mod moves;
mod selection;
mod words;

use inlay_codegen::Code;
use inlay_codegen::asm::Asm;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction};

use crate::Aarch64;
use crate::word::Word;

fn decode(word: Word) -> Instruction {
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(&word.0.to_le_bytes()));
    decoded.unwrap_or_else(|error| panic!("{word:?}: {error}"))
}

fn assemble(write: impl FnOnce(&mut Asm)) -> Code {
    let (mut asm, mut code) = (Asm::default(), Code::default());
    asm.clear();
    write(&mut asm);
    asm.finish::<Aarch64>(&Default::default(), &mut code).unwrap();
    code
}

fn words(bytes: &[u8]) -> impl Iterator<Item = Word> {
    bytes.as_chunks().0.iter().map(|&bytes| Word(u32::from_le_bytes(bytes)))
}

/// The instructions, with `!` before each trap site. Data is left out.
fn listing(code: &Code) -> String {
    let line = |(at, word)| {
        let mark = if code.traps.iter().any(|trap| trap.offset == at) { "!" } else { "" };
        let is_data = code.data.iter().any(|range| range.contains(&at));
        (!is_data).then(|| format!("{mark}{}", decode(word)))
    };
    (0..).step_by(4).zip(words(&code.bytes)).filter_map(line).collect::<Vec<_>>().join("; ")
}

/// A number as the decoder prints it.
fn hex(n: impl Into<i64>) -> String {
    let n = n.into();
    format!("{}{:#x}", if n < 0 { "-" } else { "" }, n.unsigned_abs())
}
