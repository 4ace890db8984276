//! The encoders and selection, read back through an independent decoder.

mod branches;
mod frames;
mod immediates;
mod moves;
mod selection;

use inlay_ir::Type::{I32, I64};

use crate::samples::{Sample, assemble, decode, hex, listing, patterns, words};

/// Every register in each field, every kind of constant, and the neighbours of each power of two.
#[test]
fn every_form() {
    let pieces = [0, 1, 0x8000, 0x1234, 0xffff];
    let mixed =
        (0..625).map(|n| (0..4).fold(0, |bits, at| bits << 16 | pieces[n / 5_usize.pow(at) % 5]));
    let near =
        |power: u32| [-8, -1, 0, 1, 8, 0x101].map(|step| (1_i32 << power).wrapping_add(step));
    let sample = Sample {
        registers: (0..31).map(|first| [0, 7, 13, 22].map(|step| (first + step) % 31)).collect(),
        addends: vec![1, 0x555, 0xfff],
        constants: mixed.chain(&patterns(I32) | &patterns(I64)).collect(),
        offsets: (0..32).flat_map(near).flat_map(|it| [it, it.wrapping_neg()]).collect(),
    };
    Sample::CHECKS.iter().for_each(|check| check(&sample));
}
