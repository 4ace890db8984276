//! The Rust functions that compiled code calls.
//!
//! None of them unwinds or traps. One that can fail says so in its result, and its caller traps.

use core::cell::Cell;
use core::slice;

use inlay_jit::ic::{InlineCache, Key};
use inlay_jit::{Signature, Symbol, Type};

use super::{Gate, Store, spans};
use crate::module::layout;

/// The context of the instance that is running. Only its compiled code can make one, by passing it.
#[repr(transparent)]
struct Running(*const Cell<u64>);

impl Running {
    fn word(&self, index: usize) -> u64 {
        // SAFETY: a running instance's context is alive, and callers name words of its header.
        unsafe { (*self.0.add(index)).get() }
    }

    fn gate<'a>(&self) -> &'a Gate {
        // SAFETY: the context holds the address of its store's gate, which outlives the call.
        unsafe { &*(self.word(layout::GATE) as *const Gate) }
    }

    /// The store, and the instance's position in it.
    fn store<'a>(self) -> (&'a mut Store, usize) {
        // SAFETY: the call in progress borrowed the store mutably, and lent it to the gate.
        (unsafe { &mut *self.gate().store() }, self.word(layout::INSTANCE) as usize)
    }

    /// A place in the instance's memory, which the context follows as it grows.
    fn at(&self, index: u64) -> *mut u8 {
        (self.word(layout::MEMORY_BASE) + index) as *mut u8
    }
}

/// What a built-in function returns.
trait Outcome {
    const TYPES: &[Type];

    fn bits(self) -> Option<u64>;
}

impl Outcome for () {
    const TYPES: &[Type] = &[];

    fn bits(self) -> Option<u64> {
        None
    }
}

impl Outcome for u32 {
    const TYPES: &[Type] = &[Type::I32];

    fn bits(self) -> Option<u64> {
        Some(self.into())
    }
}

macro_rules! builtins {
    ($($variant:ident = fn $name:ident($context:ident $(, $arg:ident: $ty:ty)*) $(-> $result:ty)? $body:block)*) => {
        /// A built-in function. It takes the context first.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Builtin {
            $($variant,)*
        }

        $(extern "C" fn $name($context: Running $(, $arg: $ty)*) $(-> $result)? $body)*

        impl Builtin {
            const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of each built-in symbol, in order.
            pub fn names() -> impl Iterator<Item = &'static str> {
                [$(stringify!($name),)* "trap_handler"].into_iter()
            }

            /// How it is called.
            #[allow(unused_parens)]
            pub fn signature(self) -> Signature<'static> {
                match self {
                    $(Self::$variant => Signature::c(
                        const { &[Type::I64 $(, int_type::<$ty>())*] },
                        <($($result)?)>::TYPES,
                    ),)*
                }
            }

            fn address(self) -> usize {
                match self {
                    $(Self::$variant => $name as *const () as usize,)*
                }
            }

            /// Calls it for the interpreter.
            ///
            /// # Safety
            /// The arguments must be ones that a running instance's code passes to it.
            pub(super) unsafe fn call(self, args: &[u64]) -> Option<u64> {
                match (self, args) {
                    $((Self::$variant, &[context $(, $arg)*]) => {
                        $name(Running(context as _) $(, $arg as $ty)*).bits()
                    })*
                    _ => unreachable!("the translator passes the arguments that `signature` lists"),
                }
            }
        }
    };
}

const fn int_type<T>() -> Type {
    if size_of::<T>() == 8 { Type::I64 } else { Type::I32 }
}

/// Zero for success.
fn status(done: Option<()>) -> u32 {
    done.is_none().into()
}

builtins! {
    CallHost = fn call_host(context, array: u64, words: u32, import: u32) -> u32 {
        let (store, instance) = context.store();
        // SAFETY: the thunk passes an array of its own frame, with arguments of the import's types.
        store.shield(|store| unsafe {
            let array = slice::from_raw_parts_mut(array as *mut [u8; 8], words as usize);
            store.call_host(instance, import, array)
        }).into()
    }

    MemoryGrow = fn memory_grow(context, pages: u32) -> u32 {
        let (store, instance) = context.store();
        let memory = store.instances[instance].memory;
        memory.and_then(|m| store.memories[m.0.index as usize].grow(pages)).unwrap_or(u32::MAX)
    }

    MemoryCopy = fn memory_copy(context, to: u64, from: u64, len: u64) {
        // SAFETY: the code has checked both ranges, and the call excludes any borrow of the memory.
        unsafe { context.at(to).copy_from(context.at(from), len as usize) }
    }

    MemoryFill = fn memory_fill(context, to: u64, value: u32, len: u64) {
        // SAFETY: as for a copy.
        unsafe { context.at(to).write_bytes(value as u8, len as usize) }
    }

    MemoryInit = fn memory_init(context, to: u32, from: u32, len: u32, segment: u32) -> u32 {
        let (store, instance) = context.store();
        status(store.init_memory(instance, segment as usize, [to, from, len]))
    }

    DataDrop = fn data_drop(context, segment: u32) {
        let (store, instance) = context.store();
        store.instances[instance].dropped_data[segment as usize] = true;
    }

    TableGrow = fn table_grow(context, element: u64, count: u32, table: u32) -> u32 {
        let (store, [table]) = tables(context, [table]);
        store.tables[table].grow(count, element, &mut store.table_budget).unwrap_or(u32::MAX)
    }

    TableFill = fn table_fill(context, to: u32, element: u64, len: u32, table: u32) -> u32 {
        let (store, [table]) = tables(context, [table]);
        let elements = &mut store.tables[table].elements;
        status(spans(len, [(to, elements.len())]).map(|[to]| elements[to].fill(element)))
    }

    TableCopy = fn table_copy(context, to: u32, from: u32, len: u32, target: u32, source: u32) -> u32 {
        let (store, [target, source]) = tables(context, [target, source]);
        let total = |table: usize| store.tables[table].elements.len();
        let ranges = spans(len, [(to, total(target)), (from, total(source))]);
        status(ranges.map(|[to, from]| match store.tables.get_disjoint_mut([target, source]) {
            Ok([target, source]) => target.elements[to].copy_from_slice(&source.elements[from]),
            Err(_) => store.tables[target].elements.copy_within(from, to.start),
        }))
    }

    TableInit = fn table_init(context, to: u32, from: u32, len: u32, table: u32, segment: u32) -> u32 {
        let (store, instance) = context.store();
        status(store.init_table(instance, table, segment as usize, [to, from, len]))
    }

    RecordKey = fn record_key(_context, cache: u64, key: u32) {
        // SAFETY: code passes one of its own module's caches, and the store keeps that module alive.
        unsafe { &*(cache as *const InlineCache) }.record_extern(Key(key));
    }

    ElemDrop = fn elem_drop(context, segment: u32) {
        let (store, instance) = context.store();
        store.instances[instance].dropped_elements[segment as usize] = true;
    }
}

/// The store, and the positions in it of some of the instance's tables.
fn tables<'a, const N: usize>(context: Running, indices: [u32; N]) -> (&'a mut Store, [usize; N]) {
    let (store, instance) = context.store();
    let tables = &store.instances[instance].tables;
    let positions = indices.map(|index| tables[index as usize].0.index as usize);
    (store, positions)
}

/// Where traps go when there are no signals.
extern "C" fn trap_handler(site: usize, context: Running) -> ! {
    // SAFETY: code runs only within its gate's catch, and only compiled frames lie above that.
    unsafe { context.gate().catch.unwind(site) }
}

impl Builtin {
    /// The symbol of the trap handler, which follows the functions'.
    pub const TRAP_HANDLER: Symbol = Symbol(Self::ALL.len() as u32);
    /// How many symbols are built in.
    pub const SYMBOLS: u32 = Self::TRAP_HANDLER.0 + 1;

    /// Its symbol.
    pub fn symbol(self) -> Symbol {
        Symbol(self as u32)
    }

    pub(super) fn from_symbol(symbol: Symbol) -> Option<Self> {
        Self::ALL.get(symbol.0 as usize).copied()
    }

    /// The address of a built-in symbol.
    pub fn resolve(symbol: Symbol) -> Option<usize> {
        match symbol {
            Self::TRAP_HANDLER => Some(trap_handler as *const () as usize),
            _ => Self::from_symbol(symbol).map(Self::address),
        }
    }
}
