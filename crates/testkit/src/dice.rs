//! Choices drawn from a fuzzer's bytes.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;
use inlay_ir::Type;
use inlay_ir::eval::float_bits;

/// `len` bytes that depend on `seed` alone. A longer run starts with the same bytes.
pub fn seeded_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| rng.u64(..).to_le_bytes()).flatten().take(len).collect()
}

/// Once the bytes run out, every choice is the first and nothing rare happens.
pub(crate) struct Dice<'u, 'd>(pub &'u mut Unstructured<'d>);

impl Dice<'_, '_> {
    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn range(&mut self, range: RangeInclusive<u32>) -> u32 {
        let first = *range.start();
        self.0.int_in_range(range).unwrap_or(first)
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.range(0..=count as u32 - 1) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// One of the items that `accept` allows, if there is any.
    pub fn find<T: Clone>(&mut self, items: &[T], accept: impl Fn(&T) -> bool) -> Option<T> {
        let accepted: Vec<_> = items.iter().filter(|item| accept(item)).collect();
        (!accepted.is_empty()).then(|| self.pick(&accepted).clone())
    }

    pub fn ty(&mut self) -> Type {
        use Type::*;
        self.pick(&[I32, I64, F64, F32, I32, I64, I32, I64, F64, Ref])
    }

    pub fn int_type(&mut self) -> Type {
        self.pick(&[Type::I32, Type::I64])
    }

    pub fn float_type(&mut self) -> Type {
        self.pick(&[Type::F32, Type::F64])
    }

    /// Up to `most` types. Some lists have one type throughout, to exhaust its registers.
    pub fn types(&mut self, most: u32) -> Vec<Type> {
        let (count, only) = (self.range(0..=most), self.one_in(4).then(|| self.ty()));
        (0..count).map(|_| only.unwrap_or_else(|| self.ty())).collect()
    }

    /// The bits of a constant, more often than not an edge case.
    pub fn bits(&mut self, ty: Type) -> u64 {
        let bits = if ty.is_float() { self.float(ty) } else { self.integer(ty) };
        bits & ty.mask()
    }

    fn any(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }

    fn integer(&mut self, ty: Type) -> u64 {
        let bit = |dice: &mut Self| 1u64 << dice.below(ty.bits() as usize);
        let near = |dice: &mut Self, n: u64| n.wrapping_add_signed(dice.pick(&[0, -1, 0, 1]));
        let magnitude = match self.below(10) {
            0 => self.pick(&[0, 1, u64::MAX, ty.sign_bit(), ty.sign_bit() - 1, 2]),
            1 | 2 => self.below(12) as u64,
            3 => self.below(70) as u64,
            4 => {
                let power = bit(self);
                near(self, power)
            }
            // The limits of the immediates that instruction sets have.
            5 => {
                let power = 1 << self.pick(&[7, 8, 12, 15, 16, 24, 31, 32]);
                near(self, power)
            }
            6 => (bit(self) - 1).rotate_left(self.range(0..=63)),
            7 => (self.any() & 0xffff) * self.pick(&[1, 1 << 12, 1 << 32, 0x0001_0001_0001_0001]),
            8 => self.any() >> self.below(64),
            _ => self.any(),
        };
        if self.one_in(5) { magnitude.wrapping_neg() } else { magnitude }
    }

    fn float(&mut self, ty: Type) -> u64 {
        let infinity = float_bits(ty, f64::INFINITY);
        let magnitude = match self.below(9) {
            0 => float_bits(ty, self.pick(&[0.0, 1.0, 2.0, 0.5, f64::INFINITY, f64::NAN])),
            1 | 2 => float_bits(ty, f64::from(self.range(0..=40)) / 4.0),
            // The limits of conversions and of rounding, and their neighbours.
            3 => {
                let power = 2f64.powi(self.pick(&[-1, 0, 23, 24, 31, 32, 52, 53, 63, 64]));
                float_bits(ty, power).wrapping_add_signed(self.pick(&[0, -1, 1]))
            }
            4 => self.pick(&[0, 1, infinity - 1, infinity + 1, ty.sign_bit() - 1]),
            // Powers of two at the ends of the normal range.
            7 => {
                let least = 1 << infinity.trailing_zeros();
                self.pick(&[least / 2, least, infinity - 2 * least, infinity - least])
            }
            5 | 6 => float_bits(ty, self.integer(Type::I64) as f64 / 3.0),
            _ => self.any(),
        };
        if self.one_in(3) { magnitude ^ ty.sign_bit() } else { magnitude }
    }
}
