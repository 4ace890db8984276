//! Tables and globals.

use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::Cell;

use super::{Store, Word};
use crate::{Error, Global, GlobalType, Result, SizeRange, Table, TableType, Val, ValType};

pub struct TableData {
    pub ty: TableType,
    /// Each is zero for null, the address of a record, or one more than the host's number.
    pub elements: Vec<u64>,
    /// Where each instance that uses it keeps its address and size.
    views: Vec<Word>,
}

impl TableData {
    /// Adds elements out of the store's budget, and returns how many there were.
    pub fn grow(&mut self, extra: u32, element: u64, budget: &mut u32) -> Option<u32> {
        let (size, left) = (self.ty.size, budget.checked_sub(extra)?);
        let new =
            size.min.checked_add(extra).filter(|&new| size.max.is_none_or(|max| new <= max))?;
        self.elements.try_reserve(extra as usize).ok()?;
        self.elements.resize(new as usize, element);
        (self.ty.size.min, *budget) = (new, left);
        for view in &self.views {
            view.publish(self.elements.as_mut_ptr().cast(), self.elements.len());
        }
        Some(size.min)
    }

    pub(super) fn add_view(&mut self, view: Word) {
        view.publish(self.elements.as_mut_ptr().cast(), self.elements.len());
        self.views.push(view);
    }
}

pub struct GlobalData {
    pub ty: GlobalType,
    pub(super) word: Word,
}

impl Store {
    /// A new table, filled with nulls, for a module to import.
    pub fn new_table(&mut self, ty: TableType) -> Result<Table> {
        if !matches!(ty.element, ValType::FuncRef | ValType::ExternRef) {
            return Err(Error::usage("a table's elements must be references"));
        }
        if ty.size.max.is_some_and(|max| max < ty.size.min) {
            return Err(Error::usage("a table's maximum must be at least its size"));
        }
        let empty = TableType { size: SizeRange { min: 0, ..ty.size }, ..ty };
        let mut table = TableData { ty: empty, elements: Vec::new(), views: Vec::new() };
        table.grow(ty.size.min, 0, &mut self.table_budget).ok_or_else(|| {
            let (len, limit) = (ty.size.min, self.engine.config().max_table_elements);
            Error::Resources(format!("no room for a table of {len} elements; a store has {limit}"))
        })?;
        self.tables.push(table);
        Ok(Table(self.handle(self.tables.len() - 1)))
    }

    /// An element of a table, or `None` past its end.
    pub fn table_get(&self, table: Table, index: u32) -> Result<Option<Val>> {
        let table = &self.tables[self.index(table.0)?];
        // SAFETY: a table holds only what the guest or `encode` gave it, for its type.
        let decode = |&word| unsafe { self.decode(word, table.ty.element) };
        Ok(table.elements.get(index as usize).map(decode))
    }

    /// Replaces an element of a table.
    pub fn table_set(&mut self, table: Table, index: u32, value: Val) -> Result<()> {
        let table = self.index(table.0)?;
        let word = self.encode(value, self.tables[table].ty.element)?;
        let element = self.tables[table].elements.get_mut(index as usize);
        *element.ok_or_else(|| Error::usage("the index lies past the end of the table"))? = word;
        Ok(())
    }

    /// A new global, for a module to import.
    pub fn new_global(&mut self, value: Val, mutable: bool) -> Result<Global> {
        let context = Rc::new([Cell::new(self.encode(value, value.ty())?)]);
        Ok(self.add_global(GlobalType { value: value.ty(), mutable }, Word { context, index: 0 }))
    }

    pub(super) fn add_global(&mut self, ty: GlobalType, word: Word) -> Global {
        self.globals.push(GlobalData { ty, word });
        Global(self.handle(self.globals.len() - 1))
    }

    /// The value of a global.
    pub fn global_get(&self, global: Global) -> Result<Val> {
        let global = &self.globals[self.index(global.0)?];
        // SAFETY: a global holds only what the guest or `encode` gave it, for its type.
        Ok(unsafe { self.decode(global.word.cell().get(), global.ty.value) })
    }

    /// Changes a mutable global.
    pub fn global_set(&self, global: Global, value: Val) -> Result<()> {
        let global = &self.globals[self.index(global.0)?];
        if !global.ty.mutable {
            return Err(Error::usage("the global is immutable"));
        }
        global.word.cell().set(self.encode(value, global.ty.value)?);
        Ok(())
    }
}
