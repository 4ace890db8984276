//! One instruction, and the typing rules that the builder and the verifier share.

use inlay_base::{Id, Span, id};

use crate::{
    AliasClass, Call, Effect, FloatCond, IntCond, Mem, Opcode, Overflow, Pin, Reason, Shape, Slot,
    State, TrapCode, Type,
};

id! {
    /// An instruction, and the value that it yields.
    pub struct Value = "v";
}

/// A function or datum outside the function. The embedder numbers them, and gives each an address
/// when it installs the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub u32);

/// A position in the VM's own program, such as a bytecode offset. Trap sites report it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SourcePos(pub u32);

/// An instruction. Its opcode's [`Shape`] says what the fields mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it does.
    pub op: Opcode,
    /// The type of the value that it yields or stores; `i32` if there is none.
    pub ty: Type,
    /// The operands, with [`Value::NONE`] for an absent one.
    pub args: [Value; 3],
    /// The immediate, packed. The methods below read it.
    pub imm: u64,
}

impl Inst {
    /// An instruction with up to three operands and a zero immediate.
    #[inline(always)]
    pub fn new<const N: usize>(op: Opcode, ty: Type, operands: [Value; N]) -> Self {
        const { assert!(N <= 3) };
        let mut args = [Value::NONE; 3];
        args[..N].copy_from_slice(&operands);
        Self { op, ty, args, imm: 0 }
    }

    /// A constant. Bits beyond the type's width are dropped.
    #[inline(always)]
    pub fn constant(ty: Type, bits: u64) -> Self {
        Self::new(Opcode::Const, ty, []).with(bits & ty.mask())
    }

    /// The instruction with this immediate.
    #[inline(always)]
    pub fn with(self, imm: u64) -> Self {
        Self { imm, ..self }
    }

    /// The instruction with a span as its immediate.
    #[inline(always)]
    pub fn with_span(self, span: Span) -> Self {
        self.with(u64::from(span.start) | u64::from(span.end) << 32)
    }

    /// The list of a `param` or `return`, or the cases of a `switch`.
    #[inline(always)]
    pub fn span(&self) -> Span {
        Span { start: self.imm as u32, end: (self.imm >> 32) as u32 }
    }

    /// The predicate of an `icmp`.
    #[inline(always)]
    pub fn int_cond(&self) -> IntCond {
        *IntCond::ALL.get(self.imm as usize).unwrap_or(&IntCond::Eq)
    }

    /// The predicate of an `fcmp`.
    #[inline(always)]
    pub fn float_cond(&self) -> FloatCond {
        *FloatCond::ALL.get(self.imm as usize).unwrap_or(&FloatCond::Eq)
    }

    /// The operation of an `overflows`.
    #[inline(always)]
    pub fn overflow(&self) -> Overflow {
        *Overflow::ALL.get(self.imm as usize).unwrap_or(&Overflow::SAdd)
    }

    /// The fixed part of a `load` or `store`.
    #[inline(always)]
    pub fn mem(&self) -> Mem {
        Mem::from_bits(self.imm)
    }

    /// Whether this and `other`, each a `load` or `store`, spell their addresses alike.
    #[inline(always)]
    pub fn has_address_of(&self, other: &Self) -> bool {
        self.args[..2] == other.args[..2] && (self.imm ^ other.imm) & Mem::ADDRESS_BITS == 0
    }

    /// The register of a `get_pinned` or `set_pinned`.
    #[inline(always)]
    pub fn pin(&self) -> Pin {
        Pin::ALL[self.imm as usize & 3]
    }

    /// The code of a `trap` or `trap_if`.
    #[inline(always)]
    pub fn trap_code(&self) -> TrapCode {
        TrapCode::from_byte(self.imm as u8).unwrap_or(TrapCode::STACK_OVERFLOW)
    }

    /// The symbol of a `symbol_addr`.
    #[inline(always)]
    pub fn symbol(&self) -> Symbol {
        Symbol(self.imm as u32)
    }

    /// The slot of a `slot_addr`.
    #[inline(always)]
    pub fn slot(&self) -> Slot {
        Slot::new(self.imm as usize)
    }

    /// The details of a `call` or `tail_call`.
    #[inline(always)]
    pub fn call(&self) -> Call {
        Call::new(self.imm as usize)
    }

    /// The instruction with the immediate of a `deopt`, `deopt_if` or `watch`.
    #[inline(always)]
    pub fn with_exit(self, state: State, reason: Reason) -> Self {
        self.with(state.index() as u64 | u64::from(reason.0) << 32)
    }

    /// The frame state, if this is a `deopt`, `deopt_if`, `watch` or `anchor`.
    #[inline(always)]
    pub fn state(&self) -> Option<State> {
        matches!(self.op.shape(), Shape::Deopt | Shape::DeoptIf)
            .then(|| State::new(self.imm as u32 as usize))
    }

    /// The reason of a `deopt`, `deopt_if` or `watch`.
    #[inline(always)]
    pub fn reason(&self) -> Reason {
        Reason((self.imm >> 32) as u8)
    }

    /// Whether this stands for an object that exists only once deoptimisation has rebuilt it.
    #[inline(always)]
    pub(crate) fn is_rebuilt_object(&self) -> bool {
        self.op == Opcode::SlotAddr && self.ty == Type::Ref
    }

    /// Whether the instruction stays even if nothing uses its value.
    #[inline(always)]
    pub fn must_run(&self) -> bool {
        (self.op.effect() >= Effect::Traps) | (self.op == Opcode::Load) & self.mem().trap.is_some()
    }

    /// Checks the instruction against the types of its three operands, `None` for an absent one.
    /// Operand lists are the caller's to check.
    #[inline(always)]
    pub fn check_types(&self, operands: [Option<Type>; 3]) -> Result<(), &'static str> {
        use Type::{I32, I64, Ref};
        let ty = self.ty;
        let rule = |holds: bool, cause| if holds { Ok(()) } else { Err(cause) };
        match (self.op.shape(), operands) {
            (Shape::Slot, [None, None, None]) if ty == Ref => Ok(()),
            (Shape::Object, [Some(a), None, None]) => {
                rule(a == Ref && ty == Ref, "the object must be a reference")
            }
            (Shape::Symbol | Shape::Slot | Shape::GetPinned, [None, None, None]) => {
                rule(ty == I64, "the result must be an i64")
            }
            (
                Shape::Const
                | Shape::Position
                | Shape::Param
                | Shape::Call
                | Shape::Bare
                | Shape::Marker
                | Shape::Deopt
                | Shape::Return
                | Shape::Trap,
                [None, None, None],
            ) => Ok(()),
            (Shape::IntUnary, [Some(a), None, None]) => {
                rule(a == ty && ty.is_int(), "the operand must be an integer of the result's type")
            }
            (Shape::IntBinary, [Some(a), Some(b), None]) => {
                rule(a == ty && b == ty && ty.is_int(), "the operands must be integers of one type")
            }
            (Shape::Shift, [Some(a), Some(b), None]) => {
                rule(a == ty && a.is_int() && b.is_int(), "the value and count must be integers")
            }
            (Shape::FloatUnary, [Some(a), None, None]) => {
                rule(a == ty && ty.is_float(), "the operand must be a float of the result's type")
            }
            (Shape::FloatBinary, [Some(a), Some(b), None]) => {
                rule(a == ty && b == ty && ty.is_float(), "the operands must be floats of one type")
            }
            (Shape::Convert, [Some(a), None, None]) => {
                rule(self.op.converts(a, ty), "it does not convert between these types")
            }
            (Shape::IntCompare, [Some(a), Some(b), None]) => rule(
                ty == I32 && a == b && (a.is_int() || a == Ref && self.int_cond().is_equality()),
                "the operands must be integers of one type, or references under eq or ne",
            ),
            (Shape::FloatCompare, [Some(a), Some(b), None]) => {
                rule(ty == I32 && a == b && a.is_float(), "the operands must be floats of one type")
            }
            (Shape::Overflow, [Some(a), Some(b), None]) => {
                rule(ty == I32 && a == b && a.is_int(), "the operands must be integers of one type")
            }
            (Shape::Select, [Some(a), Some(b), Some(c)]) => {
                rule(a.is_int(), "the condition must be an integer")?;
                rule(b == ty && c == ty, "the two choices must have one type")
            }
            (Shape::Confine, [Some(a), Some(b), Some(c)]) => {
                rule(a == ty && ty.is_int(), "the value must be an integer of the result's type")?;
                rule(b == c && b.is_int(), "the index and the limit must be integers of one type")
            }
            (Shape::Atomic, _) => self.check_atomic(operands),
            (Shape::Load, [base, index, None]) => self.check_address(base, index),
            (Shape::Store, [base, index, Some(c)]) => {
                rule(c == ty, "the value must have the store's type")?;
                rule(self.mem().alias != AliasClass::READ_ONLY, "a store cannot be read-only")?;
                self.check_address(base, index)
            }
            (Shape::SetPinned | Shape::Call, [Some(a), None, None]) => {
                rule(a == I64, "the operand must be an i64")
            }
            (Shape::TrapIf | Shape::DeoptIf | Shape::Branch, [Some(a), None, None]) => {
                rule(a.is_int(), "the condition must be an integer")
            }
            (Shape::Switch, [Some(a), None, None]) => rule(a == I32, "the index must be an i32"),
            _ => Err("wrong number of operands"),
        }
    }

    #[inline(always)]
    fn check_address(&self, base: Option<Type>, index: Option<Type>) -> Result<(), &'static str> {
        let mem = self.mem();
        if !matches!((base, mem.pin), (Some(Type::I64 | Type::Ref), None) | (None, Some(_))) {
            Err("the base must be an i64, a reference or a pinned register")
        } else if !index.is_none_or(Type::is_int) {
            Err("the index must be an integer")
        } else if !mem.access.suits(self.ty) {
            Err("a narrow access needs an integer type that is wider than it")
        } else {
            Ok(())
        }
    }
}
