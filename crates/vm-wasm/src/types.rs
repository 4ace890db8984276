//! The types of values, functions, tables, memories and globals.

use alloc::boxed::Box;
use core::fmt;

use inlay_jit::Type;

/// The size of a page of memory, in bytes.
pub(crate) const PAGE_BYTES: u64 = 1 << 16;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
    /// A reference to a function, or null.
    FuncRef,
    /// A reference that the host gave out, or null.
    ExternRef,
}

impl ValType {
    /// The IR type that holds such a value. Nothing is collected, so references are plain words.
    #[inline]
    pub fn ir(self) -> Type {
        match self {
            Self::I32 => Type::I32,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::I64 | Self::FuncRef | Self::ExternRef => Type::I64,
        }
    }

    /// Converts a type that has passed validation, which leaves no others.
    #[inline]
    pub(crate) fn of(ty: wasmparser::ValType) -> Self {
        use wasmparser::ValType as Parsed;
        match ty {
            Parsed::I32 => Self::I32,
            Parsed::I64 => Self::I64,
            Parsed::F32 => Self::F32,
            Parsed::F64 => Self::F64,
            Parsed::FUNCREF => Self::FuncRef,
            _ => Self::ExternRef,
        }
    }
}

/// The type of a function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FuncType {
    /// The types of its arguments.
    pub params: Box<[ValType]>,
    /// The types of its results.
    pub results: Box<[ValType]>,
}

impl FuncType {
    /// The type with these arguments and results.
    pub fn new(
        params: impl IntoIterator<Item = ValType>,
        results: impl IntoIterator<Item = ValType>,
    ) -> Self {
        Self { params: params.into_iter().collect(), results: results.into_iter().collect() }
    }
}

/// The sizes that a memory may have in 64 KiB pages, or a table in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeRange {
    /// The least. For a memory or table that exists, this is its present size.
    pub min: u32,
    /// The greatest, if there is one.
    pub max: Option<u32>,
}

impl SizeRange {
    fn within(self, outer: Self) -> bool {
        self.min >= outer.min && outer.max.is_none_or(|top| self.max.is_some_and(|max| max <= top))
    }

    /// Whether the size can never change.
    #[inline]
    pub(crate) fn is_fixed(self) -> bool {
        self.max == Some(self.min)
    }
}

/// The type of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableType {
    /// The type of its elements: one of the two references.
    pub element: ValType,
    /// How many elements it may have.
    pub size: SizeRange,
}

/// The type of a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalType {
    /// The type of its value.
    pub value: ValType,
    /// Whether it can be set.
    pub mutable: bool,
}

/// The type of an import or export.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternType {
    /// A function.
    Func(FuncType),
    /// A table.
    Table(TableType),
    /// A memory.
    Memory(SizeRange),
    /// A global.
    Global(GlobalType),
}

impl ExternType {
    /// Whether something of this type can satisfy an import of type `wanted`.
    pub(crate) fn satisfies(&self, wanted: &Self) -> bool {
        match (self, wanted) {
            (Self::Table(a), Self::Table(b)) => a.element == b.element && a.size.within(b.size),
            (Self::Memory(a), Self::Memory(b)) => a.within(*b),
            _ => self == wanted,
        }
    }
}

impl fmt::Display for ValType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FuncRef => "funcref",
            Self::ExternRef => "externref",
            number => number.ir().name(),
        })
    }
}

/// Prints as in the text format.
impl fmt::Display for FuncType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(func")?;
        for (keyword, types) in [("param", &self.params), ("result", &self.results)] {
            if !types.is_empty() {
                write!(f, " ({keyword}")?;
                types.iter().try_for_each(|ty| write!(f, " {ty}"))?;
                f.write_str(")")?;
            }
        }
        f.write_str(")")
    }
}

impl fmt::Display for SizeRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.min)?;
        self.max.map_or(Ok(()), |max| write!(f, " {max}"))
    }
}

/// Prints as in the text format.
impl fmt::Display for ExternType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Func(ty) => ty.fmt(f),
            Self::Table(ty) => write!(f, "(table {} {})", ty.size, ty.element),
            Self::Memory(size) => write!(f, "(memory {size})"),
            Self::Global(ty) if ty.mutable => write!(f, "(global (mut {}))", ty.value),
            Self::Global(ty) => write!(f, "(global {})", ty.value),
        }
    }
}
