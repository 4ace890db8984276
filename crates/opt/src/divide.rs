//! Division by a constant, as multiplication by a rounded-up reciprocal.
//!
//! Take `m = ceil(2^k / d)` and its excess `e = m * d - 2^k`. Then `n * m >> k` is `n / d` for every
//! `n` with `n * e < 2^k`, since the error stays below `1 / d`.

use inlay_ir::Opcode::{self, *};
use inlay_ir::{Inst, Type, Value};

use crate::builder::{Builder, Step};

/// The multiplier and the smallest `k >= at_least` that are exact for dividends up to `2^bits`.
/// The divisor must not be a power of two, and must be below `2^63`.
fn reciprocal(divisor: u64, bits: u32, at_least: u32) -> (u128, u32) {
    let d = u128::from(divisor);
    let multiplier = |k: u32| (1 << k) / d + 1;
    let enough = (bits + divisor.ilog2() + 1).max(at_least);
    let exact = |&k: &u32| (multiplier(k) * d - (1 << k)) << bits < 1 << k;
    let k = (at_least..enough).find(exact).unwrap_or(enough);
    (multiplier(k), k)
}

impl Builder {
    /// The result of a division or remainder by `divisor`, unless it needs a real division.
    pub(crate) fn divide_by_constant(
        &mut self,
        op: Opcode,
        x: Value,
        divisor: u64,
    ) -> Step<Option<Value>> {
        let ty = self.facts[x].ty;
        let quotient = match op {
            _ if divisor == 0 => return Ok(None),
            SDivChecked if divisor == ty.mask() => return Ok(None),
            URem if divisor.is_power_of_two() => {
                return self.with_constant(And, x, divisor - 1).map(Some);
            }
            UDiv | URem if divisor.is_power_of_two() => {
                self.with_constant(UShr, x, divisor.ilog2().into())?
            }
            UDiv | URem if divisor > ty.sign_bit() => self.is_at_least(x, divisor)?,
            UDiv | URem => self.unsigned_quotient(x, divisor)?,
            _ => self.signed_quotient(x, ty.signed(divisor))?,
        };
        if !matches!(op, URem | SRem) {
            return Ok(Some(quotient));
        }
        let product = self.with_constant(Mul, quotient, divisor)?;
        self.with_value(Sub, x, product).map(Some)
    }

    /// 1 or 0 in the type of `x`.
    fn is_at_least(&mut self, x: Value, bound: u64) -> Step<Value> {
        let ty = self.facts[x].ty;
        let bound = self.int(ty, bound)?;
        let holds =
            self.fold(Inst::new(ICmp, Type::I32, [x, bound]).with(inlay_ir::IntCond::Uge as u64))?;
        if ty.is_wide() { self.fold(Inst::new(Zext, ty, [holds])) } else { Ok(holds) }
    }

    /// The high half of `x * multiplier`, shifted right by `shift` more. For an `i32` that is one
    /// ordinary 64-bit product.
    fn high_product(&mut self, signed: bool, x: Value, multiplier: u64, shift: u32) -> Step<Value> {
        let (extend, high, shr) = if signed { (Sext, SMulHi, SShr) } else { (Zext, UMulHi, UShr) };
        if self.facts[x].ty.is_wide() {
            let mut product = self.with_constant(high, x, multiplier)?;
            if signed && (multiplier as i64) < 0 {
                // The multiplier was read as 2^64 too small.
                product = self.with_value(Add, product, x)?;
            }
            return self.with_constant(shr, product, shift.into());
        }
        let wide = self.fold(Inst::new(extend, Type::I64, [x]))?;
        let product = self.with_constant(Mul, wide, multiplier)?;
        let shifted = self.with_constant(shr, product, (32 + shift).into())?;
        self.fold(Inst::new(Wrap, Type::I32, [shifted]))
    }

    fn unsigned_quotient(&mut self, x: Value, divisor: u64) -> Step<Value> {
        let (ty, width) = (self.facts[x].ty, self.facts[x].width);
        let (multiplier, k) = reciprocal(divisor, width.into(), ty.bits());
        let (low, shift) = (multiplier as u64 & ty.mask(), k - ty.bits());
        if multiplier <= ty.mask().into() {
            return self.high_product(false, x, low, shift);
        }
        if !ty.is_wide() {
            // With `k` at 64, any multiplier of an `i32` fits, and needs no shift.
            let wide = self.fold(Inst::new(Zext, Type::I64, [x]))?;
            let quotient = self.with_constant(UMulHi, wide, u64::MAX / divisor + 1)?;
            return self.fold(Inst::new(Wrap, ty, [quotient]));
        }
        // The multiplier has one bit too many. That bit adds `x`, halved to avoid a carry.
        let high = self.high_product(false, x, low, 0)?;
        let difference = self.with_value(Sub, x, high)?;
        let half = self.with_constant(UShr, difference, 1)?;
        let mean = self.with_value(Add, half, high)?;
        self.with_constant(UShr, mean, (shift - 1).into())
    }

    fn signed_quotient(&mut self, x: Value, divisor: i64) -> Step<Value> {
        let (ty, size) = (self.facts[x].ty, divisor.unsigned_abs());
        let bits = ty.bits();
        let quotient = if size == 1 {
            x
        } else if size.is_power_of_two() {
            // A shift rounds down, so a negative dividend first gains `size - 1`.
            let log = size.ilog2();
            let sign = if log == 1 { x } else { self.with_constant(SShr, x, (bits - 1).into())? };
            let bias = self.with_constant(UShr, sign, (bits - log).into())?;
            let biased = self.with_value(Add, x, bias)?;
            self.with_constant(SShr, biased, log.into())?
        } else {
            let (multiplier, k) = reciprocal(size, bits - 1, bits);
            let floor = self.high_product(true, x, multiplier as u64, k - bits)?;
            let negative = self.with_constant(UShr, x, (bits - 1).into())?;
            self.with_value(Add, floor, negative)?
        };
        if divisor > 0 {
            return Ok(quotient);
        }
        let zero = self.int(ty, 0)?;
        self.with_value(Sub, zero, quotient)
    }
}
