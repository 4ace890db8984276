//! Inlay's side of the comparison.

use inlay_vm_wasm::{
    self as wasm, Config, Engine, Error, Extern, Module, Options, Store, TrapKind, Val,
};

use super::{Content, Instance, Word};

pub fn compile(
    binary: &[u8],
    config: Config,
    options: Options<'_>,
) -> wasm::Result<(Engine, Module)> {
    let engine = Engine::new(config)?;
    let module = Module::with_options(&engine, binary, options)?;
    Ok((engine, module))
}

pub struct Ours {
    store: Store,
    instance: wasm::Instance,
}

impl Ours {
    pub fn new(engine: &Engine, module: &Module) -> Result<Self, TrapKind> {
        let mut store = Store::new(engine);
        let instance = store.instantiate(module, &Default::default()).map_err(trap)?;
        Ok(Self { store, instance })
    }
}

fn trap(error: Error) -> TrapKind {
    match error {
        Error::Trap(trap) => trap.kind,
        _ => panic!("{error}"),
    }
}

fn word(value: Val) -> Word {
    match value {
        Val::FuncRef(Some(_)) | Val::ExternRef(Some(_)) => 1,
        _ => value.bits(),
    }
}

impl Instance for Ours {
    fn call(&mut self, name: &str, args: &[Val]) -> Result<Vec<Word>, TrapKind> {
        let func = self.store.exported_func(self.instance, name).unwrap();
        Ok(self.store.call(func, args).map_err(trap)?.into_iter().map(word).collect())
    }

    fn content(&self, name: &str) -> Content<'_> {
        let store = &self.store;
        Content::Words(match store.export(self.instance, name).unwrap() {
            Extern::Func(_) => Vec::new(),
            Extern::Global(global) => vec![word(store.global_get(global).unwrap())],
            Extern::Table(table) => {
                (0..).map_while(|index| store.table_get(table, index).unwrap()).map(word).collect()
            }
            Extern::Memory(memory) => return Content::Bytes(store.memory(memory).unwrap()),
        })
    }
}
