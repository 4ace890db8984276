//! A WebAssembly engine built on Inlay: WebAssembly 2.0 without SIMD, plus tail calls.
//!
//! An [`Engine`] compiles a [`Module`]. A [`Store`] links it to its [`Imports`], owns the resulting
//! [`Instance`], and calls its functions. `docs/webassembly.md` is the manual.
//!
//! ```
//! # #[cfg(feature = "text")] {
//! use inlay_vm_wasm::{Config, Engine, FuncType, Imports, Module, Store, Val, ValType::I32, text};
//!
//! let binary = text::assemble(
//!     r#"(import "host" "twice" (func $twice (param i32) (result i32)))
//!        (func (export "next_odd") (param i32) (result i32)
//!          (i32.add (call $twice (local.get 0)) (i32.const 1)))"#,
//! )?;
//! let engine = Engine::new(Config::default())?;
//! let module = Module::new(&engine, &binary)?;
//!
//! let mut imports = Imports::new();
//! imports.func("host", "twice", FuncType::new([I32], [I32]), |_caller, args, results| {
//!     results[0] = Val::I32(args[0].bits() as i32 * 2);
//!     Ok(())
//! });
//! let mut store = Store::new(&engine);
//! let instance = store.instantiate(&module, &imports)?;
//! let next_odd = store.exported_func(instance, "next_odd")?;
//! assert_eq!(store.call(next_odd, &[Val::I32(20)])?, [Val::I32(41)]);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `std` | on | `Engine::new`, guard pages and the system behind WASI, on Linux |
//! | `text` | on | The text format and specification scripts |
//! | `store` | off | `store` and `Module::load`, for modules that are compiled ahead of time |

#![no_std]
#![deny(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod engine;
mod error;
mod module;
#[cfg(feature = "std")]
mod os;
#[cfg(feature = "text")]
pub mod script;
mod store;
#[cfg(feature = "text")]
pub mod text;
mod translate;
mod trap;
mod types;
mod value;
pub mod wasi;

pub use engine::{Bounds, Config, Engine, Platform};
pub use error::{Error, Result};
#[cfg(feature = "store")]
pub use module::store;
pub use module::{
    Logger, Module, Observer, Options, Source, Stats, WasmPolicy, compile, inspect, translate,
};
pub use store::{Caller, Imports, Store};
pub use trap::{Trap, TrapKind};
pub use types::{ExternType, FuncType, GlobalType, SizeRange, TableType, ValType};
pub use value::{Extern, Func, Global, Instance, Memory, Table, Val};
