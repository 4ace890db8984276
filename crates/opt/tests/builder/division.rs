//! Division by constants, against the definition.

use fastrand::Rng;
use inlay_ir::Opcode::{self, *};
use inlay_ir::interpret::{Interpreter, Stop};
use inlay_ir::{Inst, Signature, Type, eval};
use inlay_opt::Builder;

use crate::{count, run, verify};

/// Each number, its neighbours, and their negations.
fn around(numbers: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u64> {
    let near = numbers.into_iter().flat_map(|n| [n.wrapping_sub(1), n, n.wrapping_add(1)]);
    near.flat_map(|n| [n, n.wrapping_neg()])
}

fn divisors(ty: Type, rng: &mut Rng) -> Vec<u64> {
    // The factors of 2^32 + 1 and 2^64 + 1 have the shortest reciprocals.
    let special = [641, 6_700_417, 274_177, 67_280_421_310_721, 1_000_000_007, ty.mask() / 3];
    let powers = (0..ty.bits()).map(|bit| 1 << bit).chain((1..20).map(|n| 10u64.pow(n)));
    let random = (0..60).map(|_| rng.u64(..) >> rng.u32(64 - ty.bits()..64));
    let all = around((0..130).step_by(3).chain(special).chain(powers).chain(random));
    all.map(|divisor| divisor & ty.mask()).collect()
}

/// A reciprocal errs most just below the largest multiples of the divisor.
fn dividends(ty: Type, mask: u64, divisor: u64, rng: &mut Rng) -> Vec<u64> {
    let ends = [mask, ty.sign_bit(), rng.u64(..) & mask];
    let sizes = [divisor.max(1), ty.signed(divisor).unsigned_abs().max(1)];
    let multiples = sizes.into_iter().flat_map(|size| ends.map(|end| end / size * size));
    around([0, divisor].into_iter().chain(ends).chain(multiples)).map(|n| n & mask).collect()
}

/// Divides a number that is known to fit in `mask`.
fn check(b: &mut Builder, op: Opcode, ty: Type, mask: u64, divisor: u64, rng: &mut Rng) {
    b.begin(Signature::c(&[ty], &[ty]));
    let dividend = b.binary_imm(And, b.arg(0), mask as i64);
    let result = b.binary_imm(op, dividend, divisor as i64);
    b.ret(&[result]);
    let function = b.finish().unwrap();
    verify(function);
    let can_trap = divisor == 0 || op == SDivChecked && divisor == ty.mask();
    assert_eq!(count(function, op), usize::from(can_trap), "{function}");

    let mut interpreter = Interpreter::default();
    for n in dividends(ty, mask, divisor, rng) {
        let found = run(&mut interpreter, function, &[n]).map_err(|stop| match stop {
            Stop::Trap { code, .. } => code,
            _ => panic!("{stop}"),
        });
        let expected = eval::evaluate(&Inst::new(op, ty, []), ty, n, divisor);
        assert_eq!(Some(found), expected, "{op} {n:#x}, {divisor:#x}\n{function}");
    }
}

#[test]
fn division_by_a_constant_is_exact_and_needs_no_divide() {
    let (mut b, mut rng) = (Builder::new(), Rng::with_seed(1));
    for ty in [Type::I32, Type::I64] {
        for divisor in divisors(ty, &mut rng) {
            for op in [UDiv, URem, SDiv, SDivChecked, SRem] {
                for unknown_bits in [ty.bits(), ty.bits() - 1, rng.u32(1..ty.bits())] {
                    check(&mut b, op, ty, u64::MAX >> (64 - unknown_bits), divisor, &mut rng);
                }
            }
        }
    }
}
