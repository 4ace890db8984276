//! The one table of opcodes: each one's name, operands, types and effects.

use crate::{Type, named_enum};

/// The operands, immediate and typing rule that several opcodes share. `T` is the instruction's
/// own type, and `a`, `b` and `c` are its operands in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Any `T`; the immediate has the bits, zero-extended.
    Const,
    /// An `i64`; the immediate is a [`Symbol`](crate::Symbol).
    Symbol,
    /// An `i64`; the immediate is a [`Slot`](crate::Slot). In a frame state it can be a `ref`, the
    /// object that deoptimisation rebuilds there.
    Slot,
    /// Any `T`; the immediate is the position among the arguments or the call's results.
    Position,
    /// Any `T`; the immediate lists one value for each edge into the block.
    Param,
    /// `a: T`, an integer.
    IntUnary,
    /// `a: T, b: T`, integers.
    IntBinary,
    /// `a: T`, an integer, and a count `b` of either integer type.
    Shift,
    /// `a: T`, a float.
    FloatUnary,
    /// `a: T, b: T`, floats.
    FloatBinary,
    /// `a` of a type that [`Opcode::converts`] accepts.
    Convert,
    /// An `i32` from two integers or references of one type; the immediate is an
    /// [`IntCond`](crate::IntCond).
    IntCompare,
    /// An `i32` from two floats of one type; the immediate is a [`FloatCond`](crate::FloatCond).
    FloatCompare,
    /// An `i32` from two integers of one type; the immediate is an [`Overflow`](crate::Overflow).
    Overflow,
    /// An integer condition `a`, then `b: T, c: T`.
    Select,
    /// `a: T`, an integer, then `b` and `c` of one integer type.
    Confine,
    /// A base `a` (`i64` or `ref`), then the values of type `T` that the opcode takes; a fence has
    /// no operand. The immediate is an [`Atomic`](crate::Atomic).
    Atomic,
    /// A base `a` (`i64` or `ref`; absent if pinned) and an optional integer index `b`; the
    /// immediate is a [`Mem`](crate::Mem).
    Load,
    /// As for a load, with the value `c: T`.
    Store,
    /// An `i64`; the immediate is a [`Pin`](crate::Pin).
    GetPinned,
    /// `a: i64`; the immediate is a [`Pin`](crate::Pin).
    SetPinned,
    /// An integer condition `a`; the immediate is a [`TrapCode`](crate::TrapCode).
    TrapIf,
    /// The address `a: i64` if indirect; the immediate is a [`Call`](crate::Call).
    Call,
    /// An integer condition `a`; the immediate is a [`State`](crate::State) and a
    /// [`Reason`](crate::Reason).
    DeoptIf,
    /// The immediate is a [`State`](crate::State) and a [`Reason`](crate::Reason).
    Deopt,
    /// No operands, and no edges.
    Marker,
    /// `a: ref`; the immediate is the VM's number for that kind of object.
    Object,
    /// No operands.
    Bare,
    /// An integer condition `a`. The first edge is taken if it is not zero, else the second.
    Branch,
    /// An index `a: i32`; the immediate spans [`Body::cases`](crate::Body::cases). The first edge
    /// is the default.
    Switch,
    /// The immediate lists the results.
    Return,
    /// The immediate is a [`TrapCode`](crate::TrapCode).
    Trap,
}

/// What an instruction does besides yielding a value, which decides how it may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Belongs to no block's sequence, wherever it sits in the table.
    Floating,
    /// Depends on its operands alone.
    Pure,
    /// Depends on where it stands, but may be dropped if unused.
    Reads,
    /// May trap, so it stays even if unused.
    Traps,
    /// Changes memory or pinned registers.
    Writes,
    /// Ends its block.
    Ends,
}

macro_rules! opcodes {
    ($($(#[$doc:meta])* $variant:ident = $text:literal, $shape:ident, $effect:ident;)*) => {
        named_enum! {
            /// What an instruction does.
            Opcode { $($(#[$doc])* $variant = $text,)* }
        }

        impl Opcode {
            /// The operands and typing rule.
            #[inline(always)]
            pub const fn shape(self) -> Shape {
                match self {
                    $(Self::$variant => Shape::$shape,)*
                }
            }

            /// The effect. [`Inst::must_run`](crate::Inst::must_run) also knows of faulting loads.
            #[inline(always)]
            pub const fn effect(self) -> Effect {
                match self {
                    $(Self::$variant => Effect::$effect,)*
                }
            }
        }
    };
}

opcodes! {
    /// A constant.
    Const = "const", Const, Floating;
    /// The address of a symbol.
    SymbolAddr = "symbol_addr", Symbol, Floating;
    /// The address of a stack slot.
    SlotAddr = "slot_addr", Slot, Floating;
    /// A block parameter.
    Param = "param", Param, Floating;
    /// The place of an instruction that was removed.
    Nop = "nop", Bare, Floating;
    /// An argument of the function. These are the first instructions, in order.
    Arg = "arg", Position, Reads;
    /// A result of a call. These follow their call directly, in order.
    Result = "result", Position, Reads;

    /// Wrapping addition.
    Add = "add", IntBinary, Pure;
    /// Wrapping subtraction.
    Sub = "sub", IntBinary, Pure;
    /// Wrapping multiplication.
    Mul = "mul", IntBinary, Pure;
    /// The high half of the signed product.
    SMulHi = "smulhi", IntBinary, Pure;
    /// The high half of the unsigned product.
    UMulHi = "umulhi", IntBinary, Pure;
    /// Bitwise and.
    And = "and", IntBinary, Pure;
    /// Bitwise or.
    Or = "or", IntBinary, Pure;
    /// Bitwise exclusive or.
    Xor = "xor", IntBinary, Pure;
    /// Shift left. Counts of shifts and rotations are taken modulo the width.
    Shl = "shl", Shift, Pure;
    /// Shift right, filling with zeros.
    UShr = "ushr", Shift, Pure;
    /// Shift right, filling with the sign.
    SShr = "sshr", Shift, Pure;
    /// Rotate left.
    Rotl = "rotl", Shift, Pure;
    /// Rotate right.
    Rotr = "rotr", Shift, Pure;
    /// The number of leading zeros; the width for zero.
    Clz = "clz", IntUnary, Pure;
    /// The number of trailing zeros; the width for zero.
    Ctz = "ctz", IntUnary, Pure;
    /// The number of one bits.
    Popcnt = "popcnt", IntUnary, Pure;
    /// The bytes in reverse order.
    Bswap = "bswap", IntUnary, Pure;
    /// The low byte, sign-extended.
    Sext8 = "sext8", IntUnary, Pure;
    /// The low two bytes, sign-extended.
    Sext16 = "sext16", IntUnary, Pure;

    /// Float addition.
    FAdd = "fadd", FloatBinary, Pure;
    /// Float subtraction.
    FSub = "fsub", FloatBinary, Pure;
    /// Float multiplication.
    FMul = "fmul", FloatBinary, Pure;
    /// Float division.
    FDiv = "fdiv", FloatBinary, Pure;
    /// The smaller float, with -0 below +0; a NaN if either is one.
    FMin = "fmin", FloatBinary, Pure;
    /// The larger float, with +0 above -0; a NaN if either is one.
    FMax = "fmax", FloatBinary, Pure;
    /// The first operand with the sign bit of the second.
    FCopysign = "fcopysign", FloatBinary, Pure;
    /// Flips the sign bit.
    FNeg = "fneg", FloatUnary, Pure;
    /// Clears the sign bit.
    FAbs = "fabs", FloatUnary, Pure;
    /// The square root.
    FSqrt = "fsqrt", FloatUnary, Pure;
    /// Rounds up to a whole number.
    FCeil = "fceil", FloatUnary, Pure;
    /// Rounds down to a whole number.
    FFloor = "ffloor", FloatUnary, Pure;
    /// Rounds towards zero to a whole number.
    FTrunc = "ftrunc", FloatUnary, Pure;
    /// Rounds to the nearest whole number, ties to even.
    FNearest = "fnearest", FloatUnary, Pure;

    /// Sign-extends an `i32` to an `i64`.
    Sext = "sext", Convert, Pure;
    /// Zero-extends an `i32` to an `i64`.
    Zext = "zext", Convert, Pure;
    /// The low half of an `i64`.
    Wrap = "wrap", Convert, Pure;
    /// Widens an `f32` to an `f64`.
    Promote = "promote", Convert, Pure;
    /// Rounds an `f64` to an `f32`.
    Demote = "demote", Convert, Pure;
    /// The float nearest to a signed integer.
    SToF = "stof", Convert, Pure;
    /// The float nearest to an unsigned integer.
    UToF = "utof", Convert, Pure;
    /// Truncates a float to a signed integer, saturating; 0 for a NaN.
    FToS = "ftos", Convert, Pure;
    /// Truncates a float to an unsigned integer, saturating; 0 for a NaN.
    FToU = "ftou", Convert, Pure;
    /// The same bits, from an integer to a float of its width or back.
    Bitcast = "bitcast", Convert, Pure;
    /// The same bits, from an `i64` to a `ref` or back. It is not pure, because objects may move.
    RefCast = "refcast", Convert, Reads;

    /// Compares integers or references.
    ICmp = "icmp", IntCompare, Pure;
    /// Compares floats.
    FCmp = "fcmp", FloatCompare, Pure;
    /// Whether the exact result of an operation lies outside the operands' type.
    Overflows = "overflows", Overflow, Pure;
    /// The second operand if the first is not zero, else the third.
    Select = "select", Select, Pure;
    /// The first operand if the second is below the third, unsigned, else zero. This holds under
    /// speculation too, so no pass may decide it from the checks that precede it.
    Confine = "confine", Confine, Pure;

    /// Reads memory.
    Load = "load", Load, Reads;
    /// Reads a pinned register.
    GetPinned = "get_pinned", GetPinned, Reads;

    /// Begins code that does nothing but allocate one object.
    Allocating = "allocating", Marker, Reads;
    /// Ends that code, and yields the object.
    Allocated = "allocated", Object, Reads;
    /// The same, for an object that never changes, and that may be one that was made before.
    Boxed = "boxed", Object, Reads;
    /// Lets the optimiser deoptimise here, at the head of a loop, in place of checks within it.
    Anchor = "anchor", Deopt, Reads;

    /// Signed division, towards zero. `MIN / -1` wraps. All divisions trap on a zero divisor.
    SDiv = "sdiv", IntBinary, Traps;
    /// Signed division that also traps on `MIN / -1`.
    SDivChecked = "sdiv_checked", IntBinary, Traps;
    /// Unsigned division.
    UDiv = "udiv", IntBinary, Traps;
    /// Signed remainder, with the sign of the dividend. `MIN % -1` is 0.
    SRem = "srem", IntBinary, Traps;
    /// Unsigned remainder.
    URem = "urem", IntBinary, Traps;
    /// Traps if the operand is not zero.
    TrapIf = "trap_if", TrapIf, Traps;
    /// Deoptimises if the operand is not zero.
    DeoptIf = "deopt_if", DeoptIf, Traps;
    /// Deoptimises if the code has been invalidated. Until then it tests nothing.
    Watch = "watch", Deopt, Traps;

    /// Writes memory.
    Store = "store", Store, Writes;
    /// Reads memory atomically. Like the next four, it counts as a write of all memory.
    AtomicLoad = "atomic_load", Atomic, Writes;
    /// Writes memory atomically.
    AtomicStore = "atomic_store", Atomic, Writes;
    /// Changes memory atomically, and yields what it held.
    AtomicRmw = "atomic_rmw", Atomic, Writes;
    /// Writes the third operand if memory holds the second, atomically, and yields what it held.
    AtomicCas = "atomic_cas", Atomic, Writes;
    /// Orders the accesses around it.
    Fence = "fence", Atomic, Writes;
    /// Writes a pinned register.
    SetPinned = "set_pinned", SetPinned, Writes;
    /// Calls a function.
    Call = "call", Call, Writes;

    /// Goes along the block's one edge.
    Jump = "jump", Bare, Ends;
    /// Goes along one of two edges.
    Branch = "branch", Branch, Ends;
    /// Goes along the edge that a table gives for an unsigned index, or else the default.
    Switch = "switch", Switch, Ends;
    /// Returns to the caller.
    Return = "return", Return, Ends;
    /// Replaces this function's frame with the callee's. Both must use the `fast` convention.
    TailCall = "tail_call", Call, Ends;
    /// Calls a function, and takes the second edge if that throws. The first edge is the only one
    /// into the next block, which has no parameters and starts with the results.
    TryCall = "try_call", Call, Ends;
    /// Traps.
    Trap = "trap", Trap, Ends;
    /// Hands a frame state to the VM, and returns whatever the VM makes of it.
    Deopt = "deopt", Deopt, Ends;
}

impl Opcode {
    /// Whether the instruction yields a value.
    #[inline]
    pub const fn has_value(self) -> bool {
        !matches!(self.effect(), Effect::Writes | Effect::Ends)
            && !matches!(self, Self::Nop | Self::TrapIf | Self::DeoptIf | Self::Watch)
            && !matches!(self, Self::Allocating | Self::Anchor)
            || matches!(self, Self::AtomicLoad | Self::AtomicRmw | Self::AtomicCas)
    }

    /// Whether the value is fixed for a whole activation, and so can be used in any block.
    #[inline]
    pub const fn is_constant(self) -> bool {
        matches!(self, Self::Const | Self::SymbolAddr | Self::SlotAddr)
    }

    /// Whether the two operands can be exchanged.
    #[inline]
    pub const fn commutes(self) -> bool {
        use Opcode::*;
        matches!(self, Add | Mul | SMulHi | UMulHi | And | Or | Xor | FAdd | FMul | FMin | FMax)
    }

    /// Whether this is a conversion from `from` to `to`.
    pub fn converts(self, from: Type, to: Type) -> bool {
        use Type::*;
        match self {
            Self::Sext | Self::Zext => (from, to) == (I32, I64),
            Self::Wrap => (from, to) == (I64, I32),
            Self::Promote => (from, to) == (F32, F64),
            Self::Demote => (from, to) == (F64, F32),
            Self::SToF | Self::UToF => from.is_int() && to.is_float(),
            Self::FToS | Self::FToU => from.is_float() && to.is_int(),
            Self::Bitcast => {
                matches!((from, to), (I32, F32) | (F32, I32) | (I64, F64) | (F64, I64))
            }
            Self::RefCast => matches!((from, to), (I64, Ref) | (Ref, I64)),
            _ => false,
        }
    }
}
