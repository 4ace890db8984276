//! Completes references to symbols.
//!
//! A call's relocation is at a `b` or `bl`. An address's is at a `movz` and three `movk`, with
//! shifts of 0, 16, 32 and 48 in that order.

use inlay_codegen::{RelocKind, Relocate, Veneer};

use crate::Aarch64;

/// `ldr x16, .+8` and `br x16`. The procedure call standard lets a veneer clobber x16.
const VENEER_JUMP: [[u8; 4]; 2] = [0x5800_0050_u32.to_le_bytes(), 0xd61f_0200_u32.to_le_bytes()];

impl Relocate for Aarch64 {
    const VENEER_BYTES: usize = 16;

    #[inline]
    fn patch(kind: RelocKind, place: &mut [u8], address: u64, target: u64) -> bool {
        match (kind, place.as_chunks_mut().0) {
            (RelocKind::Call, [branch, ..]) => {
                let distance = target.wrapping_sub(address) as i64;
                let reaches = distance % 4 == 0 && (-1 << 27..1 << 27).contains(&distance);
                if reaches {
                    set_field(branch, 0x03ff_ffff, (distance >> 2) as u32);
                }
                reaches
            }
            (RelocKind::Address, [a, b, c, d, ..]) => {
                for (word, shift) in [(a, 0), (b, 16), (c, 32), (d, 48)] {
                    set_field(word, 0xffff << 5, ((target >> shift) as u32) << 5);
                }
                true
            }
            _ => false,
        }
    }

    fn write_veneer(_: Veneer, place: &mut [u8], target: u64) {
        place[..8].copy_from_slice(VENEER_JUMP.as_flattened());
        place[8..16].copy_from_slice(&target.to_le_bytes());
    }
}

#[inline]
fn set_field(word: &mut [u8; 4], mask: u32, bits: u32) {
    *word = (u32::from_le_bytes(*word) & !mask | bits & mask).to_le_bytes();
}

#[cfg(test)]
mod tests {
    use super::*;

    const BL: u32 = 0x9400_0000;

    fn call(address: u64, target: u64) -> Option<u32> {
        let mut word = (BL | 5).to_le_bytes();
        let patched = Aarch64::patch(RelocKind::Call, &mut word, address, target);
        assert!(patched || word == (BL | 5).to_le_bytes());
        patched.then_some(u32::from_le_bytes(word))
    }

    #[test]
    fn a_call_reaches_128_mebibytes() {
        let at = 1 << 40;
        assert_eq!(call(at, at + (1 << 27) - 4), Some(BL | 0x01ff_ffff));
        assert_eq!(call(at, at + (1 << 27)), None);
        assert_eq!(call(at, at - (1 << 27)), Some(BL | 0x0200_0000));
        assert_eq!(call(at, at - (1 << 27) - 4), None);
        assert_eq!(call(at, at + 2), None);
    }

    #[test]
    fn an_address_fills_four_moves() {
        let mut moves = [0xd29f_ffe3, 0xf2a0_0003, 0xf2c0_0003, 0xf2e0_0003].map(u32::to_le_bytes);
        let place = moves.as_flattened_mut();
        assert!(Aarch64::patch(RelocKind::Address, place, 0, 0xffff_8000_1234_0001));
        assert!(!Aarch64::patch(RelocKind::Address, &mut place[..15], 0, 0));
        let expected = [0xd280_0023, 0xf2a2_4683, 0xf2d0_0003, 0xf2ff_ffe3];
        assert_eq!(moves.map(u32::from_le_bytes), expected);
    }
}
