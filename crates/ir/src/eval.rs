//! The meaning of every arithmetic instruction, for the interpreter and the constant folder.
//!
//! Values are bit patterns, zero-extended to 64 bits.

use core::cmp::Ordering;

use libm::Libm;

use crate::{FloatCond, Inst, IntCond, Opcode, Overflow, Shape, TrapCode, Type};

/// Computes `inst` on the operands `a` and `b`, the first of which has type `from`. The result is
/// `None` if the instruction is not arithmetic, a conversion or a predicate.
pub fn evaluate(inst: &Inst, from: Type, a: u64, b: u64) -> Option<Result<u64, TrapCode>> {
    let (op, ty) = (inst.op, inst.ty);
    let bits = match op.shape() {
        Shape::IntUnary | Shape::IntBinary | Shape::Shift => match integer(op, ty, a, b)? {
            Ok(bits) => bits,
            trap => return Some(trap),
        },
        Shape::FloatUnary | Shape::FloatBinary => float(op, ty, a, b)?,
        Shape::Convert => convert(op, from, ty, a)?,
        Shape::IntCompare => compare_ints(inst.int_cond(), from, a, b).into(),
        Shape::FloatCompare => compare_floats(inst.float_cond(), from, a, b).into(),
        Shape::Overflow => overflows(inst.overflow(), from, a, b).into(),
        _ => return None,
    };
    Some(Ok(bits & ty.mask()))
}

/// Whether `bits` is a NaN of type `ty`.
pub fn is_nan(ty: Type, bits: u64) -> bool {
    let infinity = match ty {
        Type::F32 => f32::INFINITY.to_bits().into(),
        Type::F64 => f64::INFINITY.to_bits(),
        _ => return false,
    };
    bits & !ty.sign_bit() > infinity
}

fn integer(op: Opcode, ty: Type, a: u64, b: u64) -> Option<Result<u64, TrapCode>> {
    use Opcode::*;
    let (width, sa, sb) = (ty.bits(), ty.signed(a), ty.signed(b));
    let count = b as u32 % width;
    Some(Ok(match op {
        SDiv | SDivChecked | UDiv | SRem | URem if b == 0 => {
            return Some(Err(TrapCode::DIVISION_BY_ZERO));
        }
        SDivChecked if a == ty.sign_bit() && sb == -1 => {
            return Some(Err(TrapCode::INTEGER_OVERFLOW));
        }
        SDiv | SDivChecked => sa.wrapping_div(sb) as u64,
        SRem => sa.wrapping_rem(sb) as u64,
        UDiv => a / b,
        URem => a % b,
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        SMulHi => ((i128::from(sa) * i128::from(sb)) >> width) as u64,
        UMulHi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count,
        UShr => a >> count,
        SShr => (sa >> count) as u64,
        Rotl => a << count | a >> ((width - count) % width),
        Rotr => a >> count | a << ((width - count) % width),
        Clz => (a.leading_zeros() - (64 - width)).into(),
        Ctz => a.trailing_zeros().min(width).into(),
        Popcnt => a.count_ones().into(),
        Bswap => a.swap_bytes() >> (64 - width),
        Sext8 => a as i8 as u64,
        Sext16 => a as i16 as u64,
        _ => return None,
    }))
}

/// The float of type `ty` that has these bits. Every `f32` is an exact `f64`.
pub fn read_float(ty: Type, bits: u64) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// Rounds `value` to the float type `ty`. Every NaN becomes the same one, whatever the host.
pub fn float_bits(ty: Type, value: f64) -> u64 {
    match (ty, value.is_nan()) {
        (Type::F32, true) => 0x7fc0_0000,
        (Type::F32, false) => (value as f32).to_bits().into(),
        (_, true) => 0x7ff8 << 48,
        (_, false) => value.to_bits(),
    }
}

/// An `f64` has more than twice the precision of an `f32`, so computing one of these operations in
/// it and rounding again gives the correctly rounded `f32`.
fn float(op: Opcode, ty: Type, a: u64, b: u64) -> Option<u64> {
    use Opcode::*;
    let (x, y, sign) = (read_float(ty, a), read_float(ty, b), ty.sign_bit());
    let value = match op {
        FNeg => return Some(a ^ sign),
        FAbs => return Some(a & !sign),
        FCopysign => return Some(a & !sign | b & sign),
        FMin | FMax if x.is_nan() || y.is_nan() => f64::NAN,
        FMin => core::cmp::min_by(x, y, f64::total_cmp),
        FMax => core::cmp::max_by(x, y, f64::total_cmp),
        FAdd => x + y,
        FSub => x - y,
        FMul => x * y,
        FDiv => x / y,
        FSqrt => Libm::<f64>::sqrt(x),
        FCeil => Libm::<f64>::ceil(x),
        FFloor => Libm::<f64>::floor(x),
        FTrunc => Libm::<f64>::trunc(x),
        FNearest => Libm::<f64>::roundeven(x),
        _ => return None,
    };
    Some(float_bits(ty, value))
}

fn convert(op: Opcode, from: Type, to: Type, a: u64) -> Option<u64> {
    use Opcode::*;
    Some(match (op, to.is_wide()) {
        (Sext, _) => from.signed(a) as u64,
        (Zext | Wrap | Bitcast | RefCast, _) => a,
        (Promote | Demote, _) => float_bits(to, read_float(from, a)),
        (SToF, false) => (from.signed(a) as f32).to_bits().into(),
        (SToF, true) => (from.signed(a) as f64).to_bits(),
        (UToF, false) => (a as f32).to_bits().into(),
        (UToF, true) => (a as f64).to_bits(),
        (FToS, false) => read_float(from, a) as i32 as u64,
        (FToS, true) => read_float(from, a) as i64 as u64,
        (FToU, false) => (read_float(from, a) as u32).into(),
        (FToU, true) => read_float(from, a) as u64,
        _ => return None,
    })
}

/// Whether `cond` holds for two integers of type `ty`.
pub fn compare_ints(cond: IntCond, ty: Type, a: u64, b: u64) -> bool {
    use IntCond::*;
    let order = if cond.is_signed() { ty.signed(a).cmp(&ty.signed(b)) } else { a.cmp(&b) };
    match cond {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sge | Uge => order.is_ge(),
        Sgt | Ugt => order.is_gt(),
        Sle | Ule => order.is_le(),
    }
}

fn compare_floats(cond: FloatCond, ty: Type, a: u64, b: u64) -> bool {
    use FloatCond::*;
    let order = read_float(ty, a).partial_cmp(&read_float(ty, b));
    let holds = order.is_some_and(match cond {
        Eq | Ne => Ordering::is_eq,
        Lt | NotLt => Ordering::is_lt,
        Le | NotLe => Ordering::is_le,
        Gt | NotGt => Ordering::is_gt,
        Ge | NotGe => Ordering::is_ge,
        Ordered | Unordered => |_| true,
    });
    holds != matches!(cond, Ne | NotLt | NotLe | NotGt | NotGe | Unordered)
}

fn overflows(operation: Overflow, ty: Type, a: u64, b: u64) -> bool {
    let (sa, sb) = (ty.signed(a), ty.signed(b));
    let signed = |exact: Option<i64>| exact.is_none_or(|n| n != ty.signed(n as u64));
    let unsigned = |exact: Option<u64>| exact.is_none_or(|n| n > ty.mask());
    match operation {
        Overflow::SAdd => signed(sa.checked_add(sb)),
        Overflow::SSub => signed(sa.checked_sub(sb)),
        Overflow::SMul => signed(sa.checked_mul(sb)),
        Overflow::UAdd => unsigned(a.checked_add(b)),
        Overflow::USub => unsigned(a.checked_sub(b)),
        Overflow::UMul => unsigned(a.checked_mul(b)),
    }
}
