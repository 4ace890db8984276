//! An engine on the embedder's own platform. This test also runs without the `std` feature.

use inlay_jit::{CodeMemory, SystemMemory};
use inlay_vm_wasm::{
    Bounds, Config, Engine, Error, Imports, Module, Platform, Store, TrapKind, Val,
};

struct Board;

// SAFETY: a test's thread has far more stack than this.
unsafe impl Platform for Board {
    fn code_memory(&self) -> Box<dyn CodeMemory + Send + Sync> {
        Box::new(SystemMemory)
    }

    fn stack_floor(&self, stack_pointer: usize) -> usize {
        stack_pointer - (48 << 10)
    }
}

/// ```wat
/// (memory 1)
/// (func (export "f") (param i32) (result i32)
///   (if (i32.eqz (local.get 0)) (then (drop (call 0 (local.get 0)))))
///   (i32.add (i32.load (local.get 0)) (memory.grow (i32.const 1))))
/// ```
const BINARY: &[u8] =
    b"\0asm\x01\0\0\0\x01\x06\x01\x60\x01\x7f\x01\x7f\x03\x02\x01\0\x05\x03\x01\0\x01\
    \x07\x05\x01\x01f\0\0\x0a\x19\x01\x17\0\x20\0\x45\x04\x40\x20\0\x10\0\x1a\x0b\
    \x20\0\x28\x02\0\x41\x01\x40\0\x6a\x0b";

#[test]
fn explicit_checks_need_only_code_memory_and_a_stack() -> Result<(), Error> {
    let mut config = Config::default();
    config.bounds = Bounds::Explicit;
    let engine = Engine::with_platform(config, Board)?;
    let mut store = Store::new(&engine);
    let instance = store.instantiate(&Module::new(&engine, BINARY)?, &Imports::new())?;
    let f = store.exported_func(instance, "f")?;
    let mut call = |arg| match store.call(f, &[Val::I32(arg)]) {
        Err(Error::Trap(trap)) => Err(trap.kind),
        other => Ok(other.unwrap()[0]),
    };
    assert_eq!(call(0), Err(TrapKind::StackOverflow));
    assert_eq!(call(1 << 16), Err(TrapKind::MemoryOutOfBounds));
    assert_eq!([call(4), call(1 << 16)], [Ok(Val::I32(1)), Ok(Val::I32(2))]);

    config.bounds = Bounds::Guard;
    assert_eq!(Engine::with_platform(config, Board).is_ok(), cfg!(feature = "std"));
    Ok(())
}
