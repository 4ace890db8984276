//! Linking a module to its imports, and starting it.

use alloc::boxed::Box;
use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::Cell;

use wasmparser::ExternalKind;

use super::host::{Definition, HostFunc};
use super::{Imports, Store, Word, spans};
use crate::module::info::{Init, Mode, Segment};
use crate::module::layout;
use crate::{Error, Extern, ExternType, Func, FuncType, Global, Instance, Memory, Module, Result};
use crate::{Table, Trap, TrapKind};

/// What a function reference points to.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Record {
    /// The address of the code.
    pub code: u64,
    /// The address of its instance's context.
    pub context: u64,
    /// The store's number for its type.
    pub type_id: u32,
    pub(super) instance: u32,
    /// Its index in that instance.
    pub function: u32,
}

impl Record {
    pub(super) fn address(&self) -> u64 {
        core::ptr::from_ref(self) as u64
    }
}

pub(super) struct InstanceData {
    pub module: Module,
    pub context: Rc<[Cell<u64>]>,
    /// One for each function. That of an import is used only if it is a host function.
    pub records: Rc<[Record]>,
    /// For each imported function, the function that it is if another instance has it.
    foreign: Vec<Option<Func>>,
    /// For each imported function, its closure if the host has it.
    pub hosts: Vec<Option<HostFunc>>,
    pub memory: Option<Memory>,
    pub tables: Vec<Table>,
    globals: Vec<Global>,
    pub dropped_data: Vec<bool>,
    pub dropped_elements: Vec<bool>,
}

impl InstanceData {
    fn word(&self, index: usize) -> Word {
        Word { context: self.context.clone(), index }
    }

    fn func(&self, own: Instance, index: u32) -> Func {
        let foreign = self.foreign.get(index as usize).copied().flatten();
        foreign.unwrap_or(Func { instance: own, index })
    }

    /// The word that a constant expression yields. It can read only immutable imported globals.
    fn evaluate(&self, init: Init) -> u64 {
        let info = self.module.info();
        match init {
            Init::Bits(bits) => bits,
            Init::Global(index) => self.context[info.layout.global(index)].get(),
            Init::Func(index) if index < info.imported_functions => {
                self.context[info.layout.import(index)].get()
            }
            Init::Func(index) => self.records[index as usize].address(),
        }
    }
}

impl Store {
    /// Links `module` to its imports, copies its active segments and runs its start function.
    /// What it wrote to imported memories and tables before a trap stays there.
    pub fn instantiate(&mut self, module: &Module, imports: &Imports) -> Result<Instance> {
        if !module.engine().is(&self.engine) {
            return Err(Error::usage("the module belongs to another engine"));
        }
        let mut data = self.allocate(module);
        self.link(&mut data, imports)?;
        self.define(&mut data)?;
        let index = self.instances.len();
        let instance = Instance(self.handle(index));
        let start = module.info().start.map(|start| data.func(instance, start));
        self.instances.push(data);
        self.copy_segments(index, module)?;
        if let Some(start) = start {
            self.call(start, &[])?;
        }
        Ok(instance)
    }

    /// Makes the next instance's context and records, and fills in what needs no import.
    fn allocate(&mut self, module: &Module) -> InstanceData {
        let (info, instance) = (module.info(), self.instances.len() as u32);
        let table = info.fixed_table.as_deref().unwrap_or_default();
        let [tags, addresses, words] = info.layout.fixed_table(table.len());
        let context: Rc<[_]> = core::iter::repeat_n(Cell::new(0), words).collect();

        let type_ids: Vec<_> = info.types.iter().map(|ty| self.type_id(&ty.ty)).collect();
        for (index, &id) in (0..).zip(&type_ids) {
            context[info.layout.type_id(index)].set(id.into());
        }
        for (index, function) in table.iter().enumerate() {
            let Some(function) = *function else { continue };
            context[tags + index].set(info.fixed_word(function));
            context[addresses + index].set(module.address(function));
        }
        let record = |(function, &ty): (usize, &u32)| Record {
            code: module.address(function as u32),
            context: context.as_ptr() as u64,
            type_id: type_ids[ty as usize],
            instance,
            function: function as u32,
        };
        let records: Rc<[_]> = info.functions.iter().enumerate().map(record).collect();
        context[layout::STACK_LIMIT].set(self.stack_limit as u64);
        context[layout::GATE].set(Rc::as_ptr(&self.gate) as u64);
        context[layout::INSTANCE].set(instance.into());
        context[layout::RECORDS].set(records.as_ptr() as u64);
        InstanceData {
            module: module.clone(),
            context,
            records,
            foreign: Vec::new(),
            hosts: Vec::new(),
            memory: None,
            tables: Vec::new(),
            globals: Vec::new(),
            dropped_data: alloc::vec![false; info.data.len()],
            dropped_elements: alloc::vec![false; info.elements.len()],
        }
    }

    fn type_id(&mut self, ty: &FuncType) -> u32 {
        let next = self.type_ids.len() as u32;
        *self.type_ids.entry(ty.clone()).or_insert(next)
    }

    fn link(&self, data: &mut InstanceData, imports: &Imports) -> Result<()> {
        let module = data.module.clone();
        let info = module.info();
        for import in &info.imports {
            let names = || (import.module.clone(), import.name.clone());
            let Some(definition) = imports.get(&import.module, &import.name) else {
                let (module, name) = names();
                return Err(Error::UnknownImport { module, name });
            };
            let found = match definition {
                Definition::Extern(item) => self.type_of(*item)?,
                Definition::Host(ty, _) => ExternType::Func(ty.clone()),
            };
            let wanted = info.extern_type(import.kind, import.index);
            if !found.satisfies(&wanted) {
                let (module, name) = names();
                return Err(Error::ImportType { module, name, types: Box::new([wanted, found]) });
            }

            let (record, foreign, host) = match *definition {
                Definition::Host(_, ref body) => {
                    (&data.records[import.index as usize], None, Some(body.clone()))
                }
                Definition::Extern(Extern::Func(func)) => (self.record(func)?, Some(func), None),
                Definition::Extern(Extern::Table(table)) => {
                    data.tables.push(table);
                    continue;
                }
                Definition::Extern(Extern::Memory(memory)) => {
                    data.memory = Some(memory);
                    continue;
                }
                Definition::Extern(Extern::Global(global)) => {
                    let source = &self.globals[global.0.index as usize];
                    let cell = source.word.cell();
                    let word = if source.ty.mutable { cell.as_ptr() as u64 } else { cell.get() };
                    data.context[info.layout.global(import.index)].set(word);
                    data.globals.push(global);
                    continue;
                }
            };
            data.context[info.layout.import(import.index)].set(record.address());
            data.foreign.push(foreign);
            data.hosts.push(host);
        }
        Ok(())
    }

    /// Makes the memory, tables and globals that the module does not import.
    fn define(&mut self, data: &mut InstanceData) -> Result<()> {
        let module = data.module.clone();
        let info = module.info();
        if let (Some(size), None) = (info.memory, data.memory) {
            data.memory = Some(self.new_memory(size)?);
        }
        for &ty in &info.tables[data.tables.len()..] {
            data.tables.push(self.new_table(ty)?);
        }

        // Nothing fails from here on, so nothing comes to refer to an instance that is dropped.
        if let Some(memory) = data.memory {
            self.memories[memory.0.index as usize].add_view(data.word(layout::MEMORY_BASE));
        }
        for (index, table) in (0..).zip(&data.tables) {
            self.tables[table.0.index as usize].add_view(data.word(info.layout.table(index)));
        }
        for (index, global) in (0..).zip(&info.globals) {
            let Some(init) = global.init else { continue };
            let word = data.word(info.layout.global(index));
            word.cell().set(data.evaluate(init));
            data.globals.push(self.add_global(global.ty, word));
        }
        Ok(())
    }

    fn copy_segments(&mut self, instance: usize, module: &Module) -> Result<(), Trap> {
        fn outside<T>(kind: TrapKind, segment: &Segment<T>) -> Trap {
            Trap { offset: Some(segment.offset), ..kind.into() }
        }
        for (index, segment) in module.info().elements.iter().enumerate() {
            if let Mode::Active(table, place) = segment.mode
                && !module.info().fills_fixed_table(segment)
            {
                let to = self.instances[instance].evaluate(place) as u32;
                self.init_table(instance, table, index, [to, 0, segment.items.len() as u32])
                    .ok_or_else(|| outside(TrapKind::TableOutOfBounds, segment))?;
            }
            self.instances[instance].dropped_elements[index] =
                !matches!(segment.mode, Mode::Passive);
        }
        for (index, segment) in module.info().data.iter().enumerate() {
            let Mode::Active(_, place) = segment.mode else { continue };
            let to = self.instances[instance].evaluate(place) as u32;
            self.init_memory(instance, index, [to, 0, segment.items.len() as u32])
                .ok_or_else(|| outside(TrapKind::MemoryOutOfBounds, segment))?;
            self.instances[instance].dropped_data[index] = true;
        }
        Ok(())
    }

    /// Copies part of an element segment to a table, unless a range is out of bounds.
    pub(super) fn init_table(
        &mut self,
        instance: usize,
        table: u32,
        segment: usize,
        [to, from, len]: [u32; 3],
    ) -> Option<()> {
        let data = &self.instances[instance];
        let items = &data.module.info().elements[segment].items;
        let left = if data.dropped_elements[segment] { 0 } else { items.len() };
        let elements = &mut self.tables[data.tables[table as usize].0.index as usize].elements;
        let [to, from] = spans(len, [(to, elements.len()), (from, left)])?;
        for (element, &item) in elements[to].iter_mut().zip(&items[from]) {
            *element = data.evaluate(item);
        }
        Some(())
    }

    /// Copies part of a data segment to the memory, unless a range is out of bounds.
    pub(super) fn init_memory(
        &mut self,
        instance: usize,
        segment: usize,
        [to, from, len]: [u32; 3],
    ) -> Option<()> {
        let data = &self.instances[instance];
        let items = &data.module.info().data[segment].items;
        let left = if data.dropped_data[segment] { 0 } else { items.len() };
        let bytes = self.memories[data.memory?.0.index as usize].bytes_mut();
        let [to, from] = spans(len, [(to, bytes.len()), (from, left)])?;
        bytes[to].copy_from_slice(&items[from]);
        Some(())
    }

    pub(super) fn memory_of(&mut self, instance: usize) -> &mut [u8] {
        match self.instances[instance].memory {
            Some(memory) => self.memories[memory.0.index as usize].bytes_mut(),
            None => &mut [],
        }
    }

    /// Every export of an instance, sorted by name.
    pub fn exports(&self, instance: Instance) -> Result<impl Iterator<Item = (&str, Extern)>> {
        let data = &self.instances[self.index(instance.0)?];
        let exports = data.module.info().exports.iter();
        Ok(exports.map(move |(name, &export)| (&**name, item(data, instance, export))))
    }

    /// The export of an instance that has this name.
    pub fn export(&self, instance: Instance, name: &str) -> Result<Extern> {
        let data = &self.instances[self.index(instance.0)?];
        let export = data.module.info().exports.get(name);
        let export = export.ok_or_else(|| Error::Usage(format!("there is no export {name:?}")))?;
        Ok(item(data, instance, *export))
    }

    /// The export of an instance that has this name, which must be a function.
    pub fn exported_func(&self, instance: Instance, name: &str) -> Result<Func> {
        match self.export(instance, name)? {
            Extern::Func(func) => Ok(func),
            _ => Err(Error::Usage(format!("the export {name:?} is not a function"))),
        }
    }

    /// The type of a function.
    pub fn func_type(&self, func: Func) -> Result<&FuncType> {
        Ok(&self.instances[self.index(func.instance.0)?].module.info().type_of(func.index).ty)
    }

    /// The type of anything in the store. That of a memory or table has its present size.
    pub fn type_of(&self, item: Extern) -> Result<ExternType> {
        Ok(match item {
            Extern::Func(func) => ExternType::Func(self.func_type(func)?.clone()),
            Extern::Table(table) => ExternType::Table(self.tables[self.index(table.0)?].ty),
            Extern::Memory(memory) => ExternType::Memory(self.memories[self.index(memory.0)?].size),
            Extern::Global(global) => ExternType::Global(self.globals[self.index(global.0)?].ty),
        })
    }
}

fn item(data: &InstanceData, own: Instance, (kind, index): (ExternalKind, u32)) -> Extern {
    match (kind, data.memory) {
        (ExternalKind::Table, _) => Extern::Table(data.tables[index as usize]),
        (ExternalKind::Memory, Some(memory)) => Extern::Memory(memory),
        (ExternalKind::Global, _) => Extern::Global(data.globals[index as usize]),
        _ => Extern::Func(data.func(own, index)),
    }
}
