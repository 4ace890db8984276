//! Branches and jump tables, near and far.

use inlay_codegen::reg::Reg;
use inlay_codegen::{Code, Place, Source};
use inlay_ir::Type;

use super::{assemble, decode, hex, listing, words};
use crate::encode::branch::{branch, size, switch, write};
use crate::encode::moves::copy;
use crate::samples::CONDITIONS;
use crate::word::*;

fn relative(distance: i32) -> String {
    format!("${}{}", if distance < 0 { "" } else { "+" }, hex(distance))
}

fn written(word: Word, distance: i32) -> Vec<String> {
    let mut place = vec![0; size(word, distance).into()];
    write(word, distance, &mut place);
    words(&place).map(|word| decode(word).to_string()).collect()
}

/// A branch is one instruction just as far as it reaches, and then its opposite around a jump.
fn check(word: Word, name: &str, opposite: &str, reach: i32) {
    for (word, name, opposite) in [(word, name, opposite), (word.taken(false), opposite, name)] {
        for distance in [-reach, -4, 8, reach - 4] {
            assert_eq!(written(word, distance), [format!("{name} {}", relative(distance))]);
        }
        for distance in [-1 << 26, -reach - 4, reach, 1 << 26] {
            assert_eq!(
                written(word, distance),
                [format!("{opposite} $+0x8"), format!("b {}", relative(distance - 4))]
            );
        }
    }
}

#[test]
fn conditional_branches_reach_any_distance() {
    for [(cc, name), (_, opposite)] in CONDITIONS.as_chunks().0 {
        check(Word::branch_if(*cc), &format!("b.{name}"), &format!("b.{opposite}"), 1 << 20);
    }
    for n in 0..31 {
        check(CBZ.d(Reg::int(n)), &format!("cbz w{n},"), &format!("cbnz w{n},"), 1 << 20);
        check(CBZ.wide().d(Reg::int(n)), &format!("cbz x{n},"), &format!("cbnz x{n},"), 1 << 20);
    }
    for bit in 0..64 {
        let operands = format!("{}5, #{bit:#x},", if bit < 32 { "w" } else { "x" });
        let word = Word::branch_if_clear(bit).d(Reg::int(5));
        check(word, &format!("tbz {operands}"), &format!("tbnz {operands}"), 1 << 15);
    }
}

#[test]
fn jumps_reach_across_the_largest_function() {
    for distance in [-1 << 26, 4, 1 << 26] {
        assert_eq!(written(B, distance), [format!("b {}", relative(distance))]);
        assert_eq!(written(BL, distance), [format!("bl {}", relative(distance))]);
    }
}

fn text_at(code: &Code, offset: usize, count: usize) -> Vec<String> {
    words(&code.bytes[offset..]).take(count).map(|word| decode(word).to_string()).collect()
}

#[test]
fn labels_and_literals_may_be_more_than_a_mebibyte_away() {
    let bits = 0.1_f64.to_bits();
    let code = assemble(|asm| {
        let (start, end) = (asm.label(), asm.label());
        asm.bind(start);
        copy(asm, Type::F64, Place::Reg(Reg::float(3)), Source::Bits(bits));
        branch(asm, Word::branch_if(Cc::EQ), end);
        (0..1 << 18).for_each(|_| NOP.put(asm));
        asm.bind(end);
        branch(asm, CBZ.d(Reg::int(1)), start);
    });
    let load =
        ["adr x16, $+0x0", "mov w17, #0x20", "movk w17, #0x10, lsl #16", "ldr d3, [x16, x17]"];
    assert_eq!(text_at(&code, 0, 4), load);
    assert_eq!(code.bytes[0x10_0020..], bits.to_le_bytes());
    assert_eq!(text_at(&code, 16, 2), ["b.ne $+0x8", "b $+0x100004"]);
    assert_eq!(text_at(&code, 0x10_0018, 2), ["cbnz w1, $+0x8", "b $-0x10001c"]);
}

#[test]
fn a_table_follows_its_jump() {
    let jump = "adr x16, $+0x10; ldrsw x17, [x16, x2, lsl #2]; add x16, x16, x17; br x16";
    for (count, compare) in
        [(3, "cmp w2, #0x3; b.hs $-0x4"), (4097, "mov w17, #0x1001; cmp w2, w17; b.hs $-0x8")]
    {
        let code = assemble(|asm| {
            let start = asm.label();
            asm.bind(start);
            switch(asm, Reg::int(2), &vec![start; count], start, false);
        });
        assert_eq!(listing(&code), format!("{compare}; {jump}"));
        let table = code.bytes.len() - 4 * count;
        assert!(words(&code.bytes[table..]).all(|entry| entry.0 as i32 == -(table as i32)));
    }
}
