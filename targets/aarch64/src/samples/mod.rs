//! Each form with a sample of operands, against a decoder. The tests and the fuzzer share this.

mod moves;
mod words;

use std::collections::BTreeSet;

use inlay_codegen::Code;
use inlay_codegen::asm::Asm;
use inlay_ir::Type;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction};

#[cfg(test)]
pub(crate) use self::{moves::State, words::CONDITIONS};
use crate::Aarch64;
use crate::word::Word;

/// The operands to try.
pub struct Sample {
    /// Sets of four registers, each below 31. The middle two differ, or the decoder would show aliases.
    pub registers: Vec<[u8; 4]>,
    /// Immediates from 1 to 4,095.
    pub addends: Vec<u64>,
    pub constants: Vec<u64>,
    pub offsets: Vec<i32>,
}

impl Sample {
    /// Each group of forms. A check panics if one reads back wrongly.
    pub const CHECKS: [fn(&Self); 12] = [
        words::sums,
        words::logic,
        words::other_integer_operations,
        words::bit_fields,
        words::conditional_operations,
        words::floats,
        words::loads_and_stores,
        words::pairs,
        words::control,
        moves::constants_take_the_fewest_moves,
        moves::offsets_are_added_to_any_register,
        moves::every_address_is_reached_with_the_trap_site_on_the_access,
    ];
}

pub(crate) fn decode(word: Word) -> Instruction {
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(&word.0.to_le_bytes()));
    decoded.unwrap_or_else(|error| panic!("{word:?}: {error}"))
}

pub(crate) fn assemble(write: impl FnOnce(&mut Asm)) -> Code {
    let (mut asm, mut code) = (Asm::default(), Code::default());
    asm.clear();
    write(&mut asm);
    asm.finish::<Aarch64>(&Default::default(), &mut code).unwrap();
    code
}

pub(crate) fn words(bytes: &[u8]) -> impl Iterator<Item = Word> {
    bytes.as_chunks().0.iter().map(|&bytes| Word(u32::from_le_bytes(bytes)))
}

/// The instructions, with `!` before each trap site. Data is left out.
pub(crate) fn listing(code: &Code) -> String {
    let line = |(at, word)| {
        let mark = if code.traps.iter().any(|trap| trap.offset == at) { "!" } else { "" };
        let is_data = code.data.iter().any(|range| range.contains(&at));
        (!is_data).then(|| format!("{mark}{}", decode(word)))
    };
    (0..).step_by(4).zip(words(&code.bytes)).filter_map(line).collect::<Vec<_>>().join("; ")
}

/// A number as the decoder prints it.
pub(crate) fn hex(n: impl Into<i64>) -> String {
    let n = n.into();
    format!("{}{:#x}", if n < 0 { "-" } else { "" }, n.unsigned_abs())
}

/// Every rotated run of ones, repeated to fill `ty`.
pub(crate) fn patterns(ty: Type) -> BTreeSet<u64> {
    let mut all = BTreeSet::new();
    for size in [2, 4, 8, 16, 32, 64].into_iter().filter(|&size| size <= ty.bits()) {
        for ones in 1..size {
            let repeated =
                (0..64).filter(|bit| bit % size < ones).fold(0_u64, |bits, bit| bits | 1 << bit);
            all.extend((0..size).map(|turn| repeated.rotate_left(turn) & ty.mask()));
        }
    }
    all
}
