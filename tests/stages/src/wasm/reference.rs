//! The side of the comparison that `wasmi` runs.

use inlay_vm_wasm::{self as ours, TrapKind};
use wasmi::errors::{ErrorKind, InstantiationError};
use wasmi::{Engine, Error, Extern, F32, F64, Module, Nullable, Store, TrapCode, Val};

use super::{Content, FUEL, Instance, Word};

pub struct Reference {
    store: Store<()>,
    instance: wasmi::Instance,
}

impl Reference {
    pub fn new(binary: &[u8]) -> Result<Self, TrapKind> {
        let mut config = wasmi::Config::default();
        config.set_max_recursion_depth(2 * FUEL as usize).set_max_stack_height(1 << 26);
        let engine = Engine::new(&config);
        let (module, mut store) = (Module::new(&engine, binary).unwrap(), Store::new(&engine, ()));
        let instance = wasmi::Instance::new(&mut store, &module, &[]).map_err(trap)?;
        Ok(Self { store, instance })
    }
}

fn trap(error: Error) -> TrapKind {
    if let ErrorKind::Instantiation(InstantiationError::ElementSegmentDoesNotFit { .. }) =
        error.kind()
    {
        return TrapKind::TableOutOfBounds;
    }
    match error.as_trap_code() {
        Some(TrapCode::UnreachableCodeReached) => TrapKind::Unreachable,
        Some(TrapCode::MemoryOutOfBounds) => TrapKind::MemoryOutOfBounds,
        Some(TrapCode::TableOutOfBounds) => TrapKind::TableOutOfBounds,
        Some(TrapCode::IndirectCallToNull) => TrapKind::UninitializedElement,
        Some(TrapCode::BadSignature) => TrapKind::IndirectCallType,
        Some(TrapCode::IntegerDivisionByZero) => TrapKind::DivisionByZero,
        Some(TrapCode::IntegerOverflow) => TrapKind::IntegerOverflow,
        Some(TrapCode::BadConversionToInteger) => TrapKind::InvalidConversion,
        Some(TrapCode::StackOverflow) => TrapKind::StackOverflow,
        _ => panic!("wasmi: {error}"),
    }
}

fn word(value: Val) -> Word {
    match value {
        Val::I32(number) => (number as u32).into(),
        Val::I64(number) => number as u64,
        Val::F32(number) => number.to_bits().into(),
        Val::F64(number) => number.to_bits(),
        Val::FuncRef(reference) => (!reference.is_null()).into(),
        Val::ExternRef(reference) => (!reference.is_null()).into(),
        Val::V128(_) => unreachable!("no module has vectors"),
    }
}

/// References that are passed in are always null.
fn argument(value: &ours::Val) -> Val {
    match *value {
        ours::Val::I32(number) => Val::I32(number),
        ours::Val::I64(number) => Val::I64(number),
        ours::Val::F32(number) => Val::F32(F32::from_bits(number.to_bits())),
        ours::Val::F64(number) => Val::F64(F64::from_bits(number.to_bits())),
        ours::Val::FuncRef(_) => Val::FuncRef(Nullable::Null),
        ours::Val::ExternRef(_) => Val::ExternRef(Nullable::Null),
    }
}

impl Instance for Reference {
    fn call(&mut self, name: &str, args: &[ours::Val]) -> Result<Vec<Word>, TrapKind> {
        let func = self.instance.get_func(&self.store, name).unwrap();
        let args: Vec<_> = args.iter().map(argument).collect();
        let mut results: Vec<_> =
            func.ty(&self.store).results().iter().map(|&ty| Val::default_for_ty(ty)).collect();
        func.call(&mut self.store, &args, &mut results).map_err(trap)?;
        Ok(results.into_iter().map(word).collect())
    }

    fn content(&self, name: &str) -> Content<'_> {
        let store = &self.store;
        Content::Words(match self.instance.get_export(store, name).unwrap() {
            Extern::Func(_) => Vec::new(),
            Extern::Global(global) => vec![word(global.get(store))],
            Extern::Table(table) => {
                let elements = (0..).map_while(|index| table.get(store, index));
                elements.map(|element| element.is_non_null().into()).collect()
            }
            Extern::Memory(memory) => return Content::Bytes(memory.data(store)),
        })
    }
}
