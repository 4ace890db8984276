//! Instructions that refer to labels, and the longer forms that they take when the label is far.
//!
//! The code that [`Asm::branch`] keeps is the instruction itself, with no distance. `b` and `bl`
//! reach 128 MiB, which is more than any function.

use inlay_codegen::asm::{Asm, Label};
use inlay_codegen::reg::Reg;
use inlay_ir::{Access, Type};

use super::moves::constant;
use crate::immediate;
use crate::registers::{X16, X17};
use crate::word::*;

#[inline(always)]
pub fn branch(asm: &mut Asm, word: Word, label: Label) {
    asm.branch(word.0, label);
}

/// The width and place of the field that holds the distance in words.
#[inline(always)]
fn field(word: Word) -> (u32, u32) {
    match word.0 >> 25 & 0x3f {
        0b00_1010 | 0b00_1011 => (26, 0),
        0b01_1011 => (14, 5),
        _ => (19, 5),
    }
}

#[inline(always)]
fn is_literal_load(word: Word) -> bool {
    word.0 >> 24 == LDR_LITERAL.0 >> 24
}

#[inline(always)]
fn aimed(word: Word, distance: i32) -> Word {
    let (bits, at) = field(word);
    word.with(((distance >> 2) as u32 & ((1 << bits) - 1)) << at)
}

#[inline]
pub fn size(word: Word, distance: i32) -> u8 {
    let bits = field(word).0;
    match distance >> (bits + 1) {
        0 | -1 => 4,
        _ if bits == 26 => 4,
        _ if is_literal_load(word) => 16,
        _ => 8,
    }
}

#[inline]
pub fn write(word: Word, distance: i32, place: &mut [u8]) {
    let bytes = |word: Word| word.0.to_le_bytes();
    match place.as_chunks_mut().0 {
        [only] => *only = bytes(aimed(word, distance)),
        [skip, jump] => {
            [*skip, *jump] = [aimed(word.taken(false), 8), aimed(B, distance - 4)].map(bytes)
        }
        words => {
            // Literals follow the code, so the distance is positive.
            let load = Word::load(Type::F64, Access::Full).d(Reg::int(word.0 as u8));
            let far = [
                ADR.d(X16),
                MOVZ.d(X17).piece(distance as u64, 0),
                MOVK.d(X17).piece(distance as u64, 1),
                load.n(X16).indexed(X17, Extension::Whole, false),
            ];
            words.copy_from_slice(&far.map(bytes));
        }
    }
}

/// Jumps through a table that follows the jump. With `confine`, speculation stays in the table too.
pub fn switch(asm: &mut Asm, mut index: Reg, cases: &[Label], default: Label, confine: bool) {
    match immediate::arithmetic(cases.len() as u64) {
        Some(field) => SUBS.immediate(field).n(index).put(asm),
        None => {
            constant(asm, X17, cases.len() as u64);
            SUBS.n(index).m(X17).put(asm);
        }
    }
    branch(asm, Word::branch_if(Cc::HS), default);
    if confine {
        CSEL.when(Cc::LO).d(X17).n(index).put(asm);
        CSDB.put(asm);
        index = X17;
    }
    aimed(ADR.d(X16), 16).put(asm);
    Word::load(Type::I64, Access::S32)
        .d(X17)
        .n(X16)
        .indexed(index, Extension::Whole, true)
        .put(asm);
    ADD.wide().d(X16).n(X16).m(X17).put(asm);
    BR.n(X16).put(asm);
    asm.table(cases);
}
