//! Choices drawn from a fuzzer's bytes.

use std::ops::RangeInclusive;

use arbitrary::{Arbitrary, Unstructured};
use inlay_ir::Type;
use inlay_ir::eval::float_bits;

/// `len` bytes that depend on `seed` alone. A longer run starts with the same bytes.
pub fn seeded_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| rng.u64(..).to_le_bytes()).flatten().take(len).collect()
}

/// Once the bytes run out, every choice is the first and nothing rare happens.
pub struct Dice<'d>(Unstructured<'d>);

impl<'d> Dice<'d> {
    /// Dice that `bytes` decide. Most choices take one byte.
    pub fn new(bytes: &'d [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    /// Whether the bytes have run out.
    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the bytes that are left.
    pub fn rest(&mut self) -> &'d [u8] {
        self.0.bytes(self.0.len()).unwrap_or_default()
    }

    /// Any number, flag or array of those.
    pub fn any<T: Arbitrary<'d> + Default>(&mut self) -> T {
        self.0.arbitrary().unwrap_or_default()
    }

    /// A number in the range.
    pub fn range(&mut self, range: RangeInclusive<u32>) -> u32 {
        let first = *range.start();
        self.0.int_in_range(range).unwrap_or(first)
    }

    /// A number below `count`.
    pub fn below(&mut self, count: usize) -> usize {
        self.range(0..=count as u32 - 1) as usize
    }

    /// True about once in `count` times.
    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    /// One of the items.
    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Up to `most` of what `make` gives.
    pub fn list<T>(&mut self, most: u32, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.range(0..=most)).map(|_| make(self)).collect()
    }

    /// Puts the items in any order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|last| items.swap(last, self.below(last + 1)));
    }

    /// Changes, adds, removes, repeats or exchanges a few of the items. `fresh` makes a new one.
    pub fn damage<T: Clone>(&mut self, items: &mut Vec<T>, mut fresh: impl FnMut(&mut Self) -> T) {
        for _ in 0..self.pick(&[1, 1, 2, 3, 8]) {
            if items.is_empty() {
                items.push(fresh(self));
            }
            let [at, other] = [(); 2].map(|()| self.below(items.len()));
            let run = at..items.len().min(at + 1 + self.below(24));
            match self.below(10) {
                0..4 => items[at] = fresh(self),
                4 => items[at] = items[other].clone(),
                5 => items.swap(at, other),
                6 => items.insert(at, fresh(self)),
                7 => drop(items.remove(at)),
                8 => drop(items.drain(run)),
                _ => drop(items.splice(other..other, items[run].to_vec())),
            }
        }
    }

    /// A count for a profile: none, few, many or near overflow.
    pub fn count(&mut self) -> u64 {
        let few = self.below(100) as u64;
        self.pick(&[0, 0, 1, few, 5000, u64::MAX - few])
    }

    /// One of the items that `accept` allows, if there is any.
    pub fn find<T: Clone>(&mut self, items: &[T], accept: impl Fn(&T) -> bool) -> Option<T> {
        let accepted: Vec<_> = items.iter().filter(|item| accept(item)).collect();
        (!accepted.is_empty()).then(|| self.pick(&accepted).clone())
    }

    /// Any type.
    pub fn ty(&mut self) -> Type {
        use Type::*;
        self.pick(&[I32, I64, F64, F32, I32, I64, I32, I64, F64, Ref])
    }

    /// An integer type.
    pub fn int_type(&mut self) -> Type {
        self.pick(&[Type::I32, Type::I64])
    }

    /// A float type.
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
            7 => {
                (self.any::<u64>() & 0xffff)
                    * self.pick(&[1, 1 << 12, 1 << 32, 0x0001_0001_0001_0001])
            }
            8 => self.any::<u64>() >> self.below(64),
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
