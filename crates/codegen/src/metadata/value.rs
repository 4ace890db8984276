//! Where a value of a frame state is. Most take one byte, which holds both a type and a place.

use inlay_base::Vec;
use inlay_ir::Type;

use super::bytes::{Reader, Written, put, put_signed};
use crate::reg::Reg;

/// Where an exit leaves a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// Nowhere: it has these bits.
    Constant(u64),
    /// In a register.
    Register(Reg),
    /// In the word at this offset from the stack pointer, which is a multiple of 8.
    Stack(u32),
    /// Nowhere: it is the stack pointer plus this offset.
    FrameAddress(u32),
}

/// A live value of a frame state. Mask what its location holds with [`Type::mask`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located {
    /// Its type.
    pub ty: Type,
    /// Its place.
    pub location: Location,
}

const DEAD: u8 = u8::MAX;
const TYPES: u8 = Type::ALL.len() as u8;
/// The places below this one are registers, and those from it to `STACK` are the lowest words.
const NEAR_STACK: u8 = 32;
/// A number follows this and the next two.
const STACK: u8 = 47;
const CONSTANT: u8 = 48;
const FRAME_ADDRESS: u8 = 49;
const ZERO: u8 = 50;
const _: () = assert!(ZERO * TYPES + (TYPES - 1) < DEAD);

pub fn put_values(out: &mut Vec<u8>, values: &[Option<Located>]) -> Written {
    values.iter().try_for_each(|value| {
        let Some(Located { ty, location }) = *value else { return out.push(DEAD) };
        let mut start = |place: u8| out.push(place * TYPES + ty as u8);
        match location {
            Location::Register(reg) => start(reg.number()),
            Location::Stack(offset) if offset / 8 < u32::from(STACK - NEAR_STACK) => {
                start(NEAR_STACK + (offset / 8) as u8)
            }
            Location::Stack(offset) => start(STACK).and_then(|()| put(out, offset / 8)),
            Location::Constant(0) => start(ZERO),
            Location::Constant(bits) => {
                start(CONSTANT).and_then(|()| put_signed(out, ty.signed(bits)))
            }
            Location::FrameAddress(offset) => start(FRAME_ADDRESS).and_then(|()| put(out, offset)),
        }
    })
}

/// The locals or the operand stack of a frame, in order. A dead value is `None`.
#[derive(Clone, Debug, Default)]
pub struct Values<'a> {
    pub(super) bytes: Reader<'a>,
    pub(super) count: u32,
}

impl<'a> Values<'a> {
    /// The `count` values that start `bytes`, which moves past them.
    #[inline]
    pub(super) fn take(bytes: &mut Reader<'a>, count: u32) -> Self {
        let count = bytes.at_most(count);
        let values = Self { bytes: *bytes, count };
        for _ in 0..count {
            if (STACK * TYPES..ZERO * TYPES).contains(&bytes.byte()) {
                bytes.wide();
            }
        }
        values
    }
}

impl Iterator for Values<'_> {
    type Item = Option<Located>;

    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    fn next(&mut self) -> Option<Self::Item> {
        self.count = self.count.checked_sub(1)?;
        let byte = self.bytes.byte();
        let ty = Type::ALL[usize::from(byte % TYPES)];
        let location = match byte / TYPES {
            number @ ..NEAR_STACK if ty.is_float() => Location::Register(Reg::float(number)),
            number @ ..NEAR_STACK => Location::Register(Reg::int(number)),
            place @ NEAR_STACK..STACK => Location::Stack(8 * u32::from(place - NEAR_STACK)),
            STACK => Location::Stack(self.bytes.words()),
            CONSTANT => Location::Constant(self.bytes.signed() as u64 & ty.mask()),
            FRAME_ADDRESS => Location::FrameAddress(self.bytes.number()),
            ZERO => Location::Constant(0),
            _ => return Some(None),
        };
        Some(Some(Located { ty, location }))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.count as usize, Some(self.count as usize))
    }
}

impl ExactSizeIterator for Values<'_> {}
