//! Tests of the engine through its public API.

#![cfg(feature = "text")]

mod bulk;
mod errors;
mod host;
mod invent;
mod lies;
mod profiles;
mod scripts;
mod stack;
mod stored;
mod threads;
mod untrusted;
mod wasi;

use inlay_vm_wasm::{
    Bounds, Config, Engine, Error, Imports, Instance, Module, Result, Store, TrapKind, Val, text,
};

/// Every way of running: both bounds modes, no optional instructions, and the interpreter.
fn configs() -> [Config; 4] {
    let mut configs = [Config::default(); 4];
    configs[1].bounds = Bounds::Explicit;
    configs[2].target = Default::default();
    configs[3].interpret = true;
    configs.iter_mut().for_each(|config| config.self_check = true);
    configs
}

fn engines() -> [Engine; 4] {
    configs().map(|config| Engine::new(config).unwrap())
}

fn module(engine: &Engine, source: &str) -> Result<Module> {
    Module::new(engine, &text::assemble(source).unwrap())
}

/// One instance in a store of its own.
struct Guest {
    store: Store,
    instance: Instance,
}

impl Guest {
    fn new(engine: &Engine, source: &str, imports: &Imports) -> Self {
        let mut store = Store::new(engine);
        let instance = store.instantiate(&module(engine, source).unwrap(), imports).unwrap();
        Self { store, instance }
    }

    fn call(&mut self, name: &str, args: &[Val]) -> Result<Vec<Val>> {
        self.store.call(self.store.exported_func(self.instance, name)?, args)
    }

    /// The bytes of the export `memory`.
    fn memory(&mut self) -> &mut [u8] {
        let export = self.store.export(self.instance, "memory").unwrap();
        let inlay_vm_wasm::Extern::Memory(memory) = export else { panic!("not a memory") };
        self.store.memory_mut(memory).unwrap()
    }
}

#[track_caller]
fn trap_kind<T: std::fmt::Debug>(result: Result<T>) -> TrapKind {
    match result {
        Err(Error::Trap(trap)) => trap.kind,
        other => panic!("expected a trap, found {other:?}"),
    }
}
