//! Modules that are compiled ahead of time.

#![cfg(feature = "store")]

use inlay_jit::debug::store::{LoadError, load, write};
use inlay_vm_wasm::{Options, store};

use super::*;

#[test]
fn code_for_other_built_in_functions_is_refused() {
    let (config, binary) = (Config::default(), text::assemble("(module (func))").unwrap());
    let bytes = store(&binary, config.target, &config, Options::default()).unwrap();
    let stored = load(&config.target, &bytes).unwrap();
    let mut attachment = stored.attachment.to_vec();
    attachment["wasm".len()] -= 1;
    let older = write(&config.target, &stored.functions, &attachment).unwrap();

    let engine = Engine::new(config).unwrap();
    // SAFETY: the code is the engine's own, and none of it runs.
    let load = |bytes: &[u8]| unsafe { Module::load(&engine, bytes, Options::default()) };
    assert!(load(&bytes).is_ok());
    assert!(matches!(load(&older), Err(Error::Load(LoadError::Release))));
}
