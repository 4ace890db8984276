//! What an atomic access or a fence says beyond its operands.

use crate::{Access, Inst, Mem, Opcode, TrapCode, Type, named_enum};

named_enum! {
    /// How an operation is ordered with the accesses around it, as in C++20.
    MemoryOrder {
        /// The access is whole, and orders nothing else.
        Relaxed = "relaxed",
        /// No later access goes before its read.
        Acquire = "acquire",
        /// No earlier access goes after its write.
        Release = "release",
        /// Both of those.
        AcqRel = "acq_rel",
        /// Both, and all threads see such operations in one order.
        SeqCst = "seq_cst",
    }
}

impl MemoryOrder {
    /// Whether no later access goes before the read.
    pub const fn acquires(self) -> bool {
        !matches!(self, Self::Relaxed | Self::Release)
    }

    /// Whether no earlier access goes after the write.
    pub const fn releases(self) -> bool {
        !matches!(self, Self::Relaxed | Self::Acquire)
    }
}

named_enum! {
    /// What `atomic_rmw` does to memory with its operand.
    Rmw {
        /// Replaces it.
        Swap = "swap",
        /// Wrapping addition.
        Add = "add",
        /// Wrapping subtraction.
        Sub = "sub",
        /// Bitwise and.
        And = "and",
        /// Bitwise or.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
    }
}

impl Rmw {
    /// The new content. Only as many bits count as the access has.
    pub const fn apply(self, old: u64, operand: u64) -> u64 {
        match self {
            Self::Swap => operand,
            Self::Add => old.wrapping_add(operand),
            Self::Sub => old.wrapping_sub(operand),
            Self::And => old & operand,
            Self::Or => old | operand,
            Self::Xor => old ^ operand,
        }
    }
}

/// The fixed part of an atomic access, whose address is `base + offset`, or of a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    /// The ordering.
    pub order: MemoryOrder,
    /// The operation of `atomic_rmw`; [`Rmw::Swap`] for the others.
    pub rmw: Rmw,
    /// The constant displacement.
    pub offset: i32,
    /// The width. A narrow result is zero-extended.
    pub access: Access,
    /// If present, the access may fault, and gets a trap site with this code.
    pub trap: Option<TrapCode>,
}

impl Atomic {
    /// An access of the whole type at the base itself, or a fence.
    pub const fn new(order: MemoryOrder) -> Self {
        Self { order, rmw: Rmw::Swap, offset: 0, access: Access::Full, trap: None }
    }

    /// The same operation with the offset, width and trap code of `mem`.
    pub const fn at(self, Mem { offset, access, trap, .. }: Mem) -> Self {
        Self { offset, access, trap, ..self }
    }

    /// The plain access to the same bytes.
    pub fn mem(self) -> Mem {
        Mem { offset: self.offset, access: self.access, trap: self.trap, ..Mem::default() }
    }

    /// Packs the fields into an instruction's immediate.
    pub fn to_bits(self) -> u64 {
        // They take the place of the alias class.
        self.mem().to_bits() | (self.order as u64) << 48 | (self.rmw as u64) << 56
    }
}

impl Inst {
    /// The fixed part of an atomic access or a fence.
    pub fn atomic(&self) -> Atomic {
        let [.., order, rmw] = self.imm.to_le_bytes().map(usize::from);
        let order = *MemoryOrder::ALL.get(order).unwrap_or(&MemoryOrder::SeqCst);
        Atomic { rmw: *Rmw::ALL.get(rmw).unwrap_or(&Rmw::Swap), ..Atomic::new(order) }
            .at(self.mem())
    }

    #[cold]
    pub(crate) fn check_atomic(&self, operands: [Option<Type>; 3]) -> Result<(), &'static str> {
        use MemoryOrder::*;
        let (atomic, count) = (self.atomic(), self.op.atomic_operands());
        let Atomic { order, rmw, access, .. } = atomic;
        let (present, absent) = operands.split_at(count);
        Err(match self.op {
            _ if present.contains(&None) || absent.iter().any(Option::is_some) => {
                "wrong number of operands"
            }
            Opcode::Fence if order == Relaxed => "a fence cannot be relaxed",
            Opcode::Fence if atomic != Atomic::new(order) => "a fence has only an ordering",
            Opcode::Fence => return Ok(()),
            Opcode::AtomicLoad if matches!(order, Release | AcqRel) => "a load cannot release",
            Opcode::AtomicStore if matches!(order, Acquire | AcqRel) => "a store cannot acquire",
            op if op != Opcode::AtomicRmw && rmw != Rmw::Swap => "only atomic_rmw has an operation",
            _ if !matches!(present[0], Some(Type::I64 | Type::Ref)) => {
                "the base must be an i64 or a reference"
            }
            _ if present[1..].iter().any(|&ty| ty != Some(self.ty)) => {
                "the values must have the type of the access"
            }
            _ if self.ty.is_float() => "the type must be an integer or a reference",
            _ if self.ty == Type::Ref && rmw != Rmw::Swap => "a reference allows no arithmetic",
            _ if access.is_signed() || !access.suits(self.ty) => {
                "a narrow access must be unsigned, and needs an integer type that is wider than it"
            }
            _ => return Ok(()),
        })
    }
}

impl Opcode {
    /// How many operands an instruction of [`Shape::Atomic`](crate::Shape::Atomic) has.
    pub(crate) const fn atomic_operands(self) -> usize {
        match self {
            Self::Fence => 0,
            Self::AtomicLoad => 1,
            Self::AtomicCas => 3,
            _ => 2,
        }
    }
}
