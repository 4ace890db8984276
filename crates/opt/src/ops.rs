//! The builder's constants, arithmetic, comparisons and conversions.

use inlay_ir::{FloatCond, Inst, IntCond, Opcode, Overflow, Shape, TrapCode, Type, Value, eval};

use crate::builder::Builder;

/// Declares methods that each pass one opcode, and their own arguments, to `$general`.
macro_rules! shorthands {
    ($general:ident $params:tt: $($(#[$doc:meta])* $name:ident = $op:ident $(to $ty:ident)?;)*) => {
        $(shorthands!(@one $general $params $(#[$doc])* $name $op $($ty)?);)*
    };
    (@one $general:ident ($($arg:ident: $kind:ty),*) $(#[$doc:meta])* $name:ident $op:ident $($ty:ident)?) => {
        $(#[$doc])*
        #[inline]
        pub fn $name(&mut self, $($arg: $kind),*) -> Value {
            self.$general(Opcode::$op, $(Type::$ty,)? $($arg),*)
        }
    };
}

impl Builder {
    /// The constant of type `ty` with the low bits of `bits`.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.attempt(Value::NONE, |b| b.int(ty, bits))
    }

    /// An `i32` constant.
    #[inline]
    pub fn i32(&mut self, value: i32) -> Value {
        self.constant(Type::I32, value as u64)
    }

    /// An `i64` constant.
    #[inline]
    pub fn i64(&mut self, value: i64) -> Value {
        self.constant(Type::I64, value as u64)
    }

    /// An `f32` constant.
    pub fn f32(&mut self, value: f32) -> Value {
        self.constant(Type::F32, value.to_bits().into())
    }

    /// An `f64` constant.
    pub fn f64(&mut self, value: f64) -> Value {
        self.constant(Type::F64, value.to_bits())
    }

    /// The null reference.
    pub fn null(&mut self) -> Value {
        self.constant(Type::Ref, 0)
    }

    /// Any arithmetic on one operand whose result has the operand's type.
    pub fn unary(&mut self, op: Opcode, a: Value) -> Value {
        self.expect_shape(op, matches!(op.shape(), Shape::IntUnary | Shape::FloatUnary));
        self.checked(Inst::new(op, self.type_or_any(a), [a]), Self::fold)
    }

    /// Any arithmetic on two operands whose result has the first one's type.
    pub fn binary(&mut self, op: Opcode, a: Value, b: Value) -> Value {
        self.expect_shape(
            op,
            matches!(op.shape(), Shape::IntBinary | Shape::Shift | Shape::FloatBinary),
        );
        self.checked(Inst::new(op, self.type_or_any(a), [a, b]), Self::fold)
    }

    /// Any conversion to the type `to`.
    pub fn convert(&mut self, op: Opcode, to: Type, a: Value) -> Value {
        self.expect_shape(op, op.shape() == Shape::Convert);
        let build = if op == Opcode::RefCast { Self::number_ref_cast } else { Self::fold };
        self.checked(Inst::new(op, to, [a]), build)
    }

    shorthands! { binary(a: Value, b: Value):
        /// `a + b`, wrapping.
        add = Add;
        /// `a - b`, wrapping.
        sub = Sub;
        /// `a * b`, wrapping.
        mul = Mul;
        /// The high half of the signed product.
        smulhi = SMulHi;
        /// The high half of the unsigned product.
        umulhi = UMulHi;
        /// The signed quotient. It traps on zero, and `MIN / -1` wraps.
        sdiv = SDiv;
        /// The signed quotient. It traps on zero and on `MIN / -1`.
        sdiv_checked = SDivChecked;
        /// The unsigned quotient. It traps on zero.
        udiv = UDiv;
        /// The signed remainder. It traps on zero.
        srem = SRem;
        /// The unsigned remainder. It traps on zero.
        urem = URem;
        /// `a & b`.
        and = And;
        /// `a | b`.
        or = Or;
        /// `a ^ b`.
        xor = Xor;
        /// `a` shifted left by `b` modulo the width.
        shl = Shl;
        /// `a` shifted right by `b` modulo the width, filled with zeros.
        ushr = UShr;
        /// `a` shifted right by `b` modulo the width, filled with its sign.
        sshr = SShr;
        /// `a` rotated left by `b`.
        rotl = Rotl;
        /// `a` rotated right by `b`.
        rotr = Rotr;
        /// `a + b` on floats.
        fadd = FAdd;
        /// `a - b` on floats.
        fsub = FSub;
        /// `a * b` on floats.
        fmul = FMul;
        /// `a / b` on floats.
        fdiv = FDiv;
        /// The smaller float, or a NaN if either is one.
        fmin = FMin;
        /// The larger float, or a NaN if either is one.
        fmax = FMax;
        /// `a` with the sign of `b`.
        fcopysign = FCopysign;
    }

    shorthands! { unary(a: Value):
        /// The number of leading zeros.
        clz = Clz;
        /// The number of trailing zeros.
        ctz = Ctz;
        /// The number of one bits.
        popcnt = Popcnt;
        /// The bytes in reverse order.
        bswap = Bswap;
        /// The low byte, sign-extended.
        sext8 = Sext8;
        /// The low two bytes, sign-extended.
        sext16 = Sext16;
        /// The float with its sign flipped.
        fneg = FNeg;
        /// The float with its sign cleared.
        fabs = FAbs;
        /// The square root.
        fsqrt = FSqrt;
        /// The float rounded up.
        fceil = FCeil;
        /// The float rounded down.
        ffloor = FFloor;
        /// The float rounded towards zero.
        ftrunc = FTrunc;
        /// The float rounded to the nearest whole number, ties to even.
        fnearest = FNearest;
    }

    shorthands! { convert(a: Value):
        /// An `i32` sign-extended to an `i64`.
        sext = Sext to I64;
        /// An `i32` zero-extended to an `i64`.
        zext = Zext to I64;
        /// The low half of an `i64`.
        wrap = Wrap to I32;
        /// An `f32` as an `f64`.
        promote = Promote to F64;
        /// An `f64` rounded to an `f32`.
        demote = Demote to F32;
    }

    shorthands! { convert(to: Type, a: Value):
        /// The float of type `to` nearest to a signed integer.
        stof = SToF;
        /// The float of type `to` nearest to an unsigned integer.
        utof = UToF;
        /// A float truncated to a signed integer of type `to`. It saturates, and a NaN gives 0.
        ftos = FToS;
        /// A float truncated to an unsigned integer of type `to`. It saturates, and a NaN gives 0.
        ftou = FToU;
    }

    /// The same bits in another type: between an integer and the float of its width, or between an
    /// `i64` and a reference.
    pub fn bitcast(&mut self, to: Type, a: Value) -> Value {
        let of_ref = to == Type::Ref || self.type_of(a) == Some(Type::Ref);
        self.convert(if of_ref { Opcode::RefCast } else { Opcode::Bitcast }, to, a)
    }

    /// `0 - a`, wrapping.
    pub fn neg(&mut self, a: Value) -> Value {
        let zero = self.constant(self.type_or_any(a), 0);
        self.sub(zero, a)
    }

    /// `a` with every bit flipped.
    pub fn not(&mut self, a: Value) -> Value {
        self.binary_imm(Opcode::Xor, a, -1)
    }

    /// Integer arithmetic on `a` and a constant of its type.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn binary_imm(&mut self, op: Opcode, a: Value, b: i64) -> Value {
        self.expect_shape(op, op.shape() != Shape::FloatBinary);
        let b = self.constant(self.type_or_any(a), b as u64);
        self.binary(op, a, b)
    }

    /// 1 if `cond` holds for two integers or references, else 0.
    pub fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.checked(Inst::new(Opcode::ICmp, Type::I32, [a, b]).with(cond as u64), Self::fold)
    }

    /// Compares `a` with a constant of its type.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn icmp_imm(&mut self, cond: IntCond, a: Value, b: i64) -> Value {
        let b = self.constant(self.type_or_any(a), b as u64);
        self.icmp(cond, a, b)
    }

    /// 1 if `cond` holds for two floats, else 0.
    pub fn fcmp(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.checked(Inst::new(Opcode::FCmp, Type::I32, [a, b]).with(cond as u64), Self::fold)
    }

    /// `then` if the integer `condition` is not zero, else `otherwise`, without a branch.
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        let inst = Inst::new(Opcode::Select, self.type_or_any(then), [condition, then, otherwise]);
        self.checked(inst, Self::fold)
    }

    /// 1 if the exact result of `operation` does not fit the operands' type, else 0.
    pub fn overflows(&mut self, operation: Overflow, a: Value, b: Value) -> Value {
        self.checked(
            Inst::new(Opcode::Overflows, Type::I32, [a, b]).with(operation as u64),
            Self::fold,
        )
    }

    /// The wrapped result of `operation`, and whether it overflowed. If a branch or a trap on the
    /// second value comes next, the machine does the arithmetic once.
    pub fn overflowing(&mut self, operation: Overflow, a: Value, b: Value) -> (Value, Value) {
        (self.binary(operation.opcode(), a, b), self.overflows(operation, a, b))
    }

    /// The exact result of `operation`. It traps with [`TrapCode::INTEGER_OVERFLOW`] otherwise.
    pub fn exact(&mut self, operation: Overflow, a: Value, b: Value) -> Value {
        let (result, overflowed) = self.overflowing(operation, a, b);
        self.trap_if(overflowed, TrapCode::INTEGER_OVERFLOW);
        result
    }

    /// As [`ftos`](Self::ftos), but a NaN traps with [`TrapCode::INVALID_CONVERSION`], and a result
    /// outside `to` with [`TrapCode::INTEGER_OVERFLOW`]. It branches, so what follows is in a new block.
    pub fn ftos_checked(&mut self, to: Type, a: Value) -> Value {
        let limit = to.sign_bit() as f64;
        // Only an f64 can lie between the least i32 and the whole number below it.
        let low = match (self.type_or_any(a), to) {
            (Type::F64, Type::I32) => (FloatCond::Le, -limit - 1.0),
            _ => (FloatCond::Lt, -limit),
        };
        // One comparison passes nearly every number, and the exact ones are out of line.
        let ty = self.type_or_any(a);
        let (size, bound) = (self.fabs(a), self.constant(ty, eval::float_bits(ty, limit)));
        let (is_small, fits, doubtful) =
            (self.fcmp(FloatCond::Lt, size, bound), self.label(), self.label());
        self.set_cold(doubtful);
        self.branch(is_small, fits, doubtful);
        self.bind(doubtful);
        self.trap_outside(a, low, limit);
        self.bind(fits);
        self.ftos(to, a)
    }

    /// As [`ftou`](Self::ftou), with the traps of [`ftos_checked`](Self::ftos_checked).
    pub fn ftou_checked(&mut self, to: Type, a: Value) -> Value {
        self.trap_outside(a, (FloatCond::Le, -1.0), to.sign_bit() as f64 * 2.0);
        self.ftou(to, a)
    }

    fn trap_outside(&mut self, a: Value, low: (FloatCond, f64), limit: f64) {
        let ty = self.type_or_any(a);
        let nan = self.fcmp(FloatCond::Unordered, a, a);
        self.trap_if(nan, TrapCode::INVALID_CONVERSION);
        for (cond, bound) in [low, (FloatCond::Ge, limit)] {
            let bound = self.constant(ty, eval::float_bits(ty, bound));
            let outside = self.fcmp(cond, a, bound);
            self.trap_if(outside, TrapCode::INTEGER_OVERFLOW);
        }
    }

    /// The type of `value`. If it has none, checking the instruction will say so.
    #[inline(always)]
    pub(crate) fn type_or_any(&self, value: Value) -> Type {
        self.facts.lookup(value).map_or(Type::I32, |facts| facts.ty)
    }

    #[inline(always)]
    fn expect_shape(&mut self, op: Opcode, fits: bool) {
        if !fits {
            self.misuse(op.name(), "this method does not build that kind of instruction");
        }
    }
}
