//! What a module declares: everything but its code.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use inlay_jit::ic::Counters;
use inlay_jit::inline::InlineTable;
use inlay_jit::{Signature, Symbol, Type};
use wasmparser::{BinaryReader, ExternalKind, Name, NameSectionReader};

use super::layout::Layout;
use crate::store::Builtin;
use crate::{ExternType, FuncType, GlobalType, SizeRange, TableType};

pub struct TypeInfo {
    pub ty: FuncType,
    /// The IR types of the arguments, then those of the results.
    pub ir: Box<[Type]>,
    /// The first index that has an equal type.
    pub canonical: u32,
}

impl TypeInfo {
    #[inline]
    pub fn signature(&self) -> Signature<'_> {
        let (params, results) = self.ir.split_at(self.ty.params.len());
        Signature::fast(params, results)
    }

    /// What the fixed table holds beside a function of this type. A null has zero.
    pub fn tag(&self) -> u32 {
        self.canonical + 1
    }
}

pub struct Import {
    pub module: String,
    pub name: String,
    pub kind: ExternalKind,
    /// Its index among things of its kind.
    pub index: u32,
}

/// A constant expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Init {
    /// A number, or zero for null.
    Bits(u64),
    Global(u32),
    Func(u32),
}

pub struct GlobalInfo {
    pub ty: GlobalType,
    /// None if it is imported.
    pub init: Option<Init>,
}

#[derive(Clone, Copy)]
pub enum Mode {
    Passive,
    Declared,
    /// Copied at instantiation to this place in this table or memory.
    Active(u32, Init),
}

pub struct Segment<T> {
    pub mode: Mode,
    pub items: Box<[T]>,
    /// Its place in the binary.
    pub offset: u32,
}

#[derive(Default)]
pub struct ModuleInfo {
    pub types: Vec<TypeInfo>,
    pub imports: Vec<Import>,
    pub exports: BTreeMap<String, (ExternalKind, u32)>,
    /// The type index of each function.
    pub functions: Vec<u32>,
    pub imported_functions: u32,
    /// Where each defined function starts in the binary.
    pub body_offsets: Vec<u32>,
    pub tables: Vec<TableType>,
    pub memory: Option<SizeRange>,
    pub globals: Vec<GlobalInfo>,
    pub elements: Vec<Segment<Init>>,
    pub data: Vec<Segment<u8>>,
    pub start: Option<u32>,
    /// The name section, unread until a name is needed.
    pub names: Box<[u8]>,
    pub layout: Layout,
    /// The functions in table 0, if only indirect calls ever touch it. It then exists only as two
    /// arrays in the context, and holds nothing from another instance.
    pub fixed_table: Option<Box<[Option<u32>]>>,
    /// Whether a tail call may leave the instance, so that any call may return with other pins.
    pub tail_calls_leave: bool,
    /// In order, the canonical types of the functions that the host may get to call.
    pub entries: Vec<u32>,
    /// How many symbols, after the built-in ones, belong to other modules.
    pub symbol_base: u32,
    /// For each function that has others inlined into it, what its source positions stand for.
    pub inline_tables: BTreeMap<u32, InlineTable>,
    /// If the code records, what each defined function counts. It has their addresses built in.
    pub counters: Vec<Counters>,
}

impl ModuleInfo {
    #[inline]
    pub fn type_of(&self, function: u32) -> &TypeInfo {
        &self.types[self.functions[function as usize] as usize]
    }

    pub fn extern_type(&self, kind: ExternalKind, index: u32) -> ExternType {
        match (kind, self.memory) {
            (ExternalKind::Table, _) => ExternType::Table(self.tables[index as usize]),
            (ExternalKind::Memory, Some(size)) => ExternType::Memory(size),
            (ExternalKind::Global, _) => ExternType::Global(self.globals[index as usize].ty),
            _ => ExternType::Func(self.type_of(index).ty.clone()),
        }
    }

    /// The symbol of a unit of code. The units are the functions by index, then the entries.
    #[inline]
    pub fn symbol(&self, unit: u32) -> Symbol {
        Symbol(Builtin::SYMBOLS + self.symbol_base + unit)
    }

    /// The unit through which the host calls `function`, if it can.
    pub fn entry_of(&self, function: u32) -> Option<u32> {
        let position = self.entries.binary_search(&self.type_of(function).canonical).ok()?;
        Some((self.functions.len() + position) as u32)
    }

    /// The functions that have names. A damaged name section only loses names.
    pub fn function_names(&self) -> impl Iterator<Item = (u32, &str)> {
        let parts = NameSectionReader::new(BinaryReader::new(&self.names, 0));
        let maps = parts.map_while(Result::ok).filter_map(|part| match part {
            Name::Function(map) => Some(map),
            _ => None,
        });
        maps.flat_map(|map| map.map_while(Result::ok)).map(|naming| (naming.index, naming.name))
    }

    /// What table 0 holds after instantiation, if that is known and no other instance can see it.
    pub fn private_table(&self) -> Option<Box<[Option<u32>]>> {
        let len = self.tables.first()?.size.min as usize;
        let shared = self.imports.iter().any(|import| import.kind == ExternalKind::Table)
            || self.exports.values().any(|&export| export == (ExternalKind::Table, 0));
        // The contexts of a small module must stay small.
        let items: usize = self.elements.iter().map(|segment| segment.items.len()).sum();
        if shared || len > items + 1024 {
            return None;
        }
        let mut table = alloc::vec![None; len];
        for segment in &self.elements {
            let Mode::Active(0, place) = segment.mode else { continue };
            let Init::Bits(start) = place else { return None };
            let slots = table.get_mut(start as usize..)?.get_mut(..segment.items.len())?;
            for (slot, item) in slots.iter_mut().zip(&segment.items) {
                *slot = match *item {
                    Init::Bits(_) => None,
                    Init::Func(function) => Some(function),
                    Init::Global(_) => return None,
                };
            }
        }
        Some(table.into())
    }

    /// The functions in `table`, if it is the fixed one.
    #[inline]
    pub fn fixed(&self, table: u32) -> Option<&[Option<u32>]> {
        self.fixed_table.as_deref().filter(|_| table == 0)
    }

    /// What the fixed table holds beside the address of `function`: its type's tag, then its index.
    pub fn fixed_word(&self, function: u32) -> u64 {
        u64::from(function) << 32 | u64::from(self.type_of(function).tag())
    }

    /// Whether an element segment only serves to fill the fixed table.
    pub fn fills_fixed_table(&self, segment: &Segment<Init>) -> bool {
        self.fixed_table.is_some() && matches!(segment.mode, Mode::Active(0, _))
    }

    /// The functions to which the declarations give out references.
    pub fn escaping_functions(&self) -> impl Iterator<Item = u32> {
        let segments = self.elements.iter().filter(|segment| !self.fills_fixed_table(segment));
        let globals = self.globals.iter().filter_map(|global| global.init.as_ref());
        let referenced = segments.flat_map(|segment| &segment.items).chain(globals);
        let exported = self.exports.values().filter(|export| export.0 == ExternalKind::Func);
        referenced
            .filter_map(|init| if let Init::Func(function) = *init { Some(function) } else { None })
            .chain(exported.map(|export| export.1))
            .chain(self.start)
    }
}
