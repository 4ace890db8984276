//! Loads and stores with an index.
//!
//! An instruction has an index or an offset, but not both, so one of them is added first. For a
//! lone access that is the offset, since the index is often the last to be ready. Accesses to the
//! fields of one object instead share the sum of base and index, in a scratch register:
//!
//! ```text
//! add x17, x20, x1
//! ldr w2, [x17, #4]
//! ldr w3, [x17, #8]
//! ```
//!
//! Nothing records what the scratch registers hold. The encoder reads its own recent output.

use inlay_codegen::asm::Asm;
use inlay_codegen::reg::{Reg, RegSet};

use super::moves::{access, add_offset, put_access};
use super::{MemoryOp, Way};
use crate::immediate;
use crate::registers::{X16, X17};
use crate::word::*;

/// How many instructions back to look for a sum.
const WINDOW: usize = 32;

#[inline]
pub fn indexed_access(asm: &mut Asm, op: &MemoryOp, word: Word, base: Reg, index: Reg) {
    let (shift, offset) = (u32::from(op.shift), op.offset);
    let indexed =
        (shift == 0 || shift == word.scale()).then(|| word.indexed(index, op.extend, shift != 0));
    if let (Some(word), 0) = (indexed, offset) {
        return put_access(asm, word.n(base), op.trap);
    }
    // Two indices can each keep a sum, if their numbers differ in parity. A far offset needs x16.
    let scratch =
        if index.number().is_multiple_of(2) && word.offset(offset).is_some() { X16 } else { X17 };
    let sum = match op.extend {
        Extension::Whole => ADD.shifted(Shift::Lsl, shift),
        extend => ADD.extended(extend, shift),
    };
    let sum = sum.wide().d(scratch).n(base).m(index);
    let is_near = immediate::arithmetic(offset.unsigned_abs().into()).is_some();
    if !still_holds(asm, sum, RegSet::of(&[scratch, base, index])) {
        if let Some(word) = indexed.filter(|_| is_near && op.way != Way::Recurs) {
            add_offset(asm, scratch, base, offset);
            return put_access(asm, word.n(scratch), op.trap);
        }
        sum.put(asm);
    }
    access(asm, word, scratch, offset, op.trap);
}

/// Whether `sum` has just run, and nothing since may have changed one of `regs`.
#[inline]
fn still_holds(asm: &Asm, sum: Word, regs: RegSet) -> bool {
    let recent = asm.straight_line().as_chunks().0.iter().rev().take(WINDOW);
    let mut words = recent.map(|&bytes| Word(u32::from_le_bytes(bytes)));
    words.find(|word| word.may_write(regs)) == Some(sum)
}
