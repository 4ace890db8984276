//! Completes references to symbols.
//!
//! A call's relocation is at the `rel32` field of a `call` or `jmp`. An address's is at an
//! eight-byte immediate.

use inlay_codegen::{RelocKind, Relocate, Veneer};

use crate::X86_64;

/// `jmp [rip + 2]`, then two `int3` that align the address after them.
const VENEER_JUMP: [u8; 8] = [0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc];
/// A `call` over an `int3`, then the start of `mov dword [rsp], imm32`.
const RETPOLINE_LOW: [u8; 9] = [0xe8, 1, 0, 0, 0, 0xcc, 0xc7, 0x04, 0x24];
/// The start of `mov dword [rsp + 4], imm32`.
const RETPOLINE_HIGH: [u8; 4] = [0xc7, 0x44, 0x24, 4];
/// `ret`, and `int3` to the end.
const RETPOLINE_END: [u8; 3] = [0xc3, 0xcc, 0xcc];

impl Relocate for X86_64 {
    const VENEER_BYTES: usize = 24;

    #[inline]
    fn patch(kind: RelocKind, place: &mut [u8], address: u64, target: u64) -> bool {
        match kind {
            RelocKind::Call => {
                let distance = target.wrapping_sub(address.wrapping_add(4)) as i64;
                i32::try_from(distance).is_ok_and(|distance| put(place, distance.to_le_bytes()))
            }
            RelocKind::Address => put(place, target.to_le_bytes()),
        }
    }

    fn write_veneer(kind: Veneer, place: &mut [u8], target: u64) {
        let address = target.to_le_bytes();
        let parts: &[&[u8]] = match kind {
            Veneer::Plain => &[&VENEER_JUMP, &address],
            Veneer::Retpoline => {
                &[&RETPOLINE_LOW, &address[..4], &RETPOLINE_HIGH, &address[4..], &RETPOLINE_END]
            }
        };
        place.iter_mut().zip(parts.iter().copied().flatten()).for_each(|(to, from)| *to = *from);
    }
}

#[inline]
fn put<const N: usize>(place: &mut [u8], bytes: [u8; N]) -> bool {
    place.first_chunk_mut().map(|field| *field = bytes).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(address: u64, target: u64) -> Option<i32> {
        let mut field = [0xaa; 4];
        let patched = X86_64::patch(RelocKind::Call, &mut field, address, target);
        assert!(patched || field == [0xaa; 4]);
        patched.then_some(i32::from_le_bytes(field))
    }

    #[test]
    fn a_call_reaches_two_gibibytes_from_the_next_instruction() {
        let next = 1 << 40;
        assert_eq!(call(next - 4, next + 0x7fff_ffff), Some(i32::MAX));
        assert_eq!(call(next - 4, next + 0x8000_0000), None);
        assert_eq!(call(next - 4, next - 0x8000_0000), Some(i32::MIN));
        assert_eq!(call(next - 4, next - 0x8000_0001), None);
        assert_eq!(call(0xffff_ffff_8000_0000, 0xffff_ffff_8000_0014), Some(16));
    }

    #[test]
    fn an_address_takes_eight_bytes() {
        let mut field = [0; 9];
        assert!(X86_64::patch(RelocKind::Address, &mut field, 0, 0x0807_0605_0403_0201));
        assert_eq!(field, [1, 2, 3, 4, 5, 6, 7, 8, 0]);
        assert!(!X86_64::patch(RelocKind::Address, &mut field[..7], 0, 0));
        assert!(!X86_64::patch(RelocKind::Call, &mut field[..3], 0, 0));
    }
}
