//! Variable-length numbers.

use inlay_base::{OutOfMemory, Vec};

pub type Written<T = ()> = Result<T, OutOfMemory>;

#[cfg_attr(not(small), inline)]
#[cfg_attr(small, inline(never))]
pub fn put(out: &mut Vec<u8>, number: impl Into<u64>) -> Written {
    let mut rest = number.into();
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80)?;
        rest >>= 7;
    }
    out.push(rest as u8)
}

/// Writes the sign in the lowest bit, so that small numbers of either sign are short.
#[inline]
pub fn put_signed(out: &mut Vec<u8>, number: i64) -> Written {
    put(out, (number << 1 ^ number >> 63) as u64)
}

/// Writes `number` as its distance from `last`, which it then replaces.
#[inline]
pub fn put_change(out: &mut Vec<u8>, last: &mut u32, number: u32) -> Written {
    put_signed(out, (number.wrapping_sub(core::mem::replace(last, number)) as i32).into())
}

/// Bytes that have not been read yet. Past their end, everything reads as zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn at(self, position: u32) -> Self {
        Self(self.0.get(position as usize..).unwrap_or_default())
    }

    #[inline]
    pub fn take(&mut self, len: u32) -> Self {
        Self(self.0.split_off(..len as usize).unwrap_or_default())
    }

    #[inline]
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn wide(&mut self) -> u64 {
        let mut byte = self.byte();
        let (mut number, mut shift) = (u64::from(byte & 0x7f), 0_u32);
        while byte >= 0x80 {
            (byte, shift) = (self.byte(), shift.wrapping_add(7));
            number |= u64::from(byte & 0x7f).wrapping_shl(shift);
        }
        number
    }

    #[inline]
    pub fn number(&mut self) -> u32 {
        self.wide() as u32
    }

    /// No more than `count`, of things that each take a byte. Damage can then cost only so much.
    #[inline]
    pub fn at_most(self, count: u32) -> u32 {
        self.0.len().min(count as usize) as u32
    }

    /// A size or offset that was written as a number of eight-byte words.
    #[inline]
    pub fn words(&mut self) -> u32 {
        self.number() << 3
    }

    #[inline]
    pub fn signed(&mut self) -> i64 {
        let bits = self.wide();
        (bits >> 1) as i64 ^ -((bits & 1) as i64)
    }

    /// Reads what [`put_change`] wrote.
    #[inline]
    pub fn change(&mut self, last: &mut u32) -> u32 {
        *last = last.wrapping_add(self.signed() as u32);
        *last
    }
}
