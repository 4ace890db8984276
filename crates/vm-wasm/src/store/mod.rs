//! The store, which owns instances and everything that they share.
//!
//! Nothing leaves a store before the store is dropped. That is what keeps the raw addresses in
//! contexts, tables and records valid, even those of an instance that failed to start.

#![expect(unsafe_code)]

mod builtins;
mod call;
mod host;
mod instance;
mod interpret;
mod memory;
mod objects;

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::Cell;
use core::fmt;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering};

pub use self::builtins::Builtin;
use self::call::Failure;
pub use self::call::Gate;
pub use self::host::{Caller, Imports};
use self::instance::InstanceData;
pub use self::instance::Record;
use self::memory::MemoryData;
use self::objects::{GlobalData, TableData};
use crate::value::Handle;
use crate::{Engine, Error, Func, FuncType, Instance, Result, Val, ValType};

/// A word of a context, which compiled code also reads and writes.
#[derive(Clone)]
struct Word {
    context: Rc<[Cell<u64>]>,
    index: usize,
}

impl Word {
    fn cell(&self) -> &Cell<u64> {
        &self.context[self.index]
    }

    /// Tells an instance where a memory or table now is, and its size.
    fn publish(&self, base: *mut u8, len: usize) {
        self.cell().set(base as u64);
        self.context[self.index + 1].set(len as u64);
    }
}

/// Instances that can be linked to each other, with their memories, tables and globals.
///
/// A store stays on its thread. A handle from another store is an [`Error::Usage`].
pub struct Store {
    id: u64,
    engine: Engine,
    gate: Rc<Gate>,
    instances: Vec<InstanceData>,
    memories: Vec<MemoryData>,
    tables: Vec<TableData>,
    globals: Vec<GlobalData>,
    type_ids: BTreeMap<FuncType, u32>,
    /// How many more elements the tables may have.
    table_budget: u32,
    /// What every context has as its stack limit.
    stack_limit: usize,
    /// Why a host function failed, while the guest's frames are being left.
    failure: Option<Failure>,
}

impl Store {
    /// An empty store, for the modules of `engine`.
    pub fn new(engine: &Engine) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut store = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            engine: engine.clone(),
            gate: Rc::default(),
            instances: Vec::new(),
            memories: Vec::new(),
            tables: Vec::new(),
            globals: Vec::new(),
            type_ids: BTreeMap::new(),
            table_budget: engine.config().max_table_elements,
            stack_limit: 0,
            failure: None,
        };
        store.set_fuel(engine.config().fuel.unwrap_or(0));
        store
    }

    fn handle(&self, index: usize) -> Handle {
        Handle { store: self.id, index: index as u32 }
    }

    fn index(&self, handle: Handle) -> Result<usize> {
        if handle.store != self.id {
            return Err(Error::usage("the handle belongs to another store"));
        }
        Ok(handle.index as usize)
    }

    fn record(&self, func: Func) -> Result<&Record> {
        Ok(&self.instances[self.index(func.instance.0)?].records[func.index as usize])
    }

    /// The word that stands for `value`, which must have the type `ty`.
    fn encode(&self, value: Val, ty: ValType) -> Result<u64> {
        match value {
            _ if value.ty() != ty => {
                Err(Error::Usage(format!("expected a value of type {ty}, found {}", value.ty())))
            }
            Val::FuncRef(Some(func)) => self.record(func).map(Record::address),
            Val::ExternRef(Some(number)) => Ok(u64::from(number) + 1),
            _ => Ok(value.bits()),
        }
    }

    /// The value that `word` stands for.
    ///
    /// # Safety
    /// A function reference must be null or the address of one of this store's records.
    unsafe fn decode(&self, word: u64, ty: ValType) -> Val {
        match ty {
            ValType::FuncRef if word != 0 => {
                // SAFETY: the caller guarantees that this is a record, and those last.
                let record = unsafe { &*(word as *const Record) };
                Val::FuncRef(Some(self.func_of(record)))
            }
            ValType::ExternRef if word != 0 => Val::ExternRef(Some((word - 1) as u32)),
            _ => Val::from_bits(ty, word),
        }
    }

    fn func_of(&self, record: &Record) -> Func {
        Func { instance: Instance(self.handle(record.instance as usize)), index: record.function }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("instances", &self.instances.len()).finish_non_exhaustive()
    }
}

/// For each start and total, the `len` items from that start on, if all lie within their totals. If
/// the processor wrongly guesses that they do, it finds every range empty.
#[inline]
pub fn spans<const N: usize>(len: u32, places: [(u32, usize); N]) -> Option<[Range<usize>; N]> {
    let (len, mut mask) = (len as usize, usize::MAX);
    for (start, total) in places {
        mask = inlay_jit::confine(mask, start as usize + len, total + 1);
    }
    // The test must not be of the mask, or the compiler would know it and drop it.
    let fits = places.iter().all(|&(start, total)| start as usize + len <= total);
    let starts = places.map(|(start, _)| start as usize & mask);
    fits.then(|| starts.map(|start| start..start + (len & mask)))
}
