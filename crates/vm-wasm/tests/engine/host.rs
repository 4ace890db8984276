//! Host functions, handles, and calls in both directions.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use inlay_vm_wasm::ValType::{ExternRef, F32, F64, FuncRef, I32, I64};
use inlay_vm_wasm::{Error, Extern, FuncType, Imports, SizeRange, Store, TableType, TrapKind, Val};

use crate::{Guest, engines, module, trap_kind};

#[test]
fn many_values_of_every_type_cross_in_both_directions() {
    let types = [I32, F64, I64, F32, ExternRef].repeat(8);
    let list = |types: &[_]| types.iter().map(|ty| format!(" {ty}")).collect::<String>();
    let reversed: Vec<_> = types.iter().copied().rev().collect();
    let signature = format!("(param{}) (result{})", list(&types), list(&reversed));
    let gets: String = (0..types.len()).map(|index| format!("(local.get {index})")).collect();
    let source = format!(
        r#"(func $reverse (export "direct") (import "host" "reverse") {signature})
           (func (export "call") {signature} (call $reverse {gets}))
           (func (export "tail") {signature} (return_call $reverse {gets}))"#
    );
    let mut imports = Imports::new();
    imports.func("host", "reverse", FuncType::new(types.clone(), reversed), |_, args, results| {
        results.copy_from_slice(args);
        results.reverse();
        Ok(())
    });
    let value = |(index, &ty): (u32, _)| match ty {
        ExternRef => Val::ExternRef(Some(index)),
        _ => Val::from_bits(ty, 0x8123_4567_89ab_cd00 + u64::from(index)),
    };
    let args: Vec<_> = (0..).zip(&types).map(value).collect();
    for engine in engines() {
        let mut guest = Guest::new(&engine, &source, &imports);
        for name in ["direct", "call", "tail"] {
            assert!(guest.call(name, &args).unwrap().iter().eq(args.iter().rev()), "{name}");
        }
    }
}

/// `down(n)` asks the host, which calls `down(n - 1)`. At zero it grows the memory, then divides.
const REENTRANT: &str = r#"
    (import "host" "again" (func $again (param i32 i32) (result i32)))
    (memory (export "memory") 1)
    (func (export "down") (param i32 i32) (result i32)
      (if (result i32) (local.get 0)
        (then
          (i32.store (i32.const 0) (call $again (local.get 0) (local.get 1)))
          (i32.add (i32.load (i32.const 0)) (i32.const 1)))
        (else (drop (memory.grow (i32.const 30))) (i32.div_u (i32.const 100) (local.get 1)))))"#;

fn again(inner: fn(inlay_vm_wasm::Result<Vec<Val>>) -> inlay_vm_wasm::Result<Val>) -> Imports {
    let mut imports = Imports::new();
    imports.func(
        "host",
        "again",
        FuncType::new([I32, I32], [I32]),
        move |caller, args, results| {
            let down = caller.exported_func(caller.instance(), "down")?;
            results[0] = inner(caller.call(down, &[Val::I32(args[0].bits() as i32 - 1), args[1]]))?;
            Ok(())
        },
    );
    imports
}

#[test]
fn the_host_can_call_back_while_the_memory_moves() {
    for engine in engines() {
        let mut guest = Guest::new(&engine, REENTRANT, &again(|inner| Ok(inner?[0])));
        assert_eq!(guest.call("down", &[Val::I32(5), Val::I32(2)]).unwrap(), [Val::I32(55)]);
        assert_eq!((guest.memory()[0], guest.memory().len()), (54, 31 << 16));
        let divided = guest.call("down", &[Val::I32(5), Val::I32(0)]);
        assert_eq!(trap_kind(divided), TrapKind::DivisionByZero);
        let endless = guest.call("down", &[Val::I32(i32::MAX), Val::I32(1)]);
        assert_eq!(trap_kind(endless), TrapKind::StackOverflow);
        assert_eq!(guest.call("down", &[Val::I32(1), Val::I32(1)]).unwrap(), [Val::I32(101)]);
    }
}

#[test]
fn a_trap_ends_only_the_innermost_call() {
    for engine in engines() {
        let imports = again(|inner| Ok(inner.map_or(Val::I32(-10), |results| results[0])));
        let mut guest = Guest::new(&engine, REENTRANT, &imports);
        assert_eq!(guest.call("down", &[Val::I32(3), Val::I32(0)]).unwrap(), [Val::I32(-7)]);
    }
}

#[test]
fn a_host_error_or_panic_comes_out_of_the_call() {
    let args = [Val::I32(3), Val::I32(1)];
    for engine in engines() {
        let mut guest = Guest::new(&engine, REENTRANT, &again(|_| Err(Error::Host("no".into()))));
        assert!(matches!(guest.call("down", &args), Err(Error::Host(e)) if e.to_string() == "no"));

        let mut guest = Guest::new(&engine, REENTRANT, &again(|_| Ok(Val::F32(0.0))));
        let error = guest.call("down", &args).unwrap_err();
        assert_eq!(error.to_string(), "expected a value of type i32, found f32");

        let mut guest = Guest::new(&engine, REENTRANT, &again(|_| resume_unwind(Box::new(7_u8))));
        let payload = catch_unwind(AssertUnwindSafe(|| guest.call("down", &args))).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7_u8));
        let after = guest.call("down", &[Val::I32(0), Val::I32(0)]);
        assert_eq!(trap_kind(after), TrapKind::DivisionByZero);
    }
}

#[test]
fn a_trap_in_another_store_leaves_the_outer_call_intact() {
    for engine in engines() {
        let (mut imports, inner) = (Imports::new(), engine.clone());
        imports.func("host", "other", FuncType::new([], []), move |_, _, _| {
            let mut guest =
                Guest::new(&inner, r#"(func (export "f") unreachable)"#, &Imports::new());
            assert_eq!(trap_kind(guest.call("f", &[])), TrapKind::Unreachable);
            Ok(())
        });
        let source = r#"(import "host" "other" (func)) (memory 0)
            (func (export "f") (call 0) (drop (i32.load (i32.const 0))))"#;
        let result = Guest::new(&engine, source, &imports).call("f", &[]);
        assert_eq!(trap_kind(result), TrapKind::MemoryOutOfBounds);
    }
}

#[test]
fn the_host_shares_memories_tables_globals_and_references() {
    let source = r#"
        (import "env" "memory" (memory 1)) (import "env" "table" (table 1 funcref))
        (import "env" "global" (global (mut i32)))
        (table $private funcref (elem $hidden))
        (func $hidden (result i64) (i64.add (i64.load (i32.const 65536)) (i64.const 1)))
        (func (export "reveal") (result funcref) (global.set 0 (memory.size)) (ref.func $hidden))
        (func (export "indirect") (result i64) (call_indirect (result i64) (i32.const 0)))"#;
    for engine in engines() {
        let (mut store, mut imports) = (Store::new(&engine), Imports::new());
        let size = SizeRange { min: 1, max: None };
        let memory = store.new_memory(size).unwrap();
        let table = store.new_table(TableType { element: FuncRef, size }).unwrap();
        let global = store.new_global(Val::I32(0), true).unwrap();
        imports.define("env", "memory", Extern::Memory(memory));
        imports.define("env", "table", Extern::Table(table));
        imports.define("env", "global", Extern::Global(global));
        let instance = store.instantiate(&module(&engine, source).unwrap(), &imports).unwrap();
        assert_eq!(store.grow_memory(memory, 1).unwrap(), 1);
        store.memory_mut(memory).unwrap()[65536] = 41;

        let mut guest = Guest { store, instance };
        let reference = guest.call("reveal", &[]).unwrap()[0];
        let Val::FuncRef(Some(hidden)) = reference else { panic!("{reference:?}") };
        assert_eq!(guest.store.global_get(global).unwrap(), Val::I32(2));
        assert_eq!(guest.store.call(hidden, &[]).unwrap(), [Val::I64(42)]);
        guest.store.table_set(table, 0, reference).unwrap();
        assert_eq!(guest.store.table_get(table, 0).unwrap(), Some(reference));
        assert_eq!(guest.call("indirect", &[]).unwrap(), [Val::I64(42)]);
    }
}

#[test]
fn a_reference_out_of_a_private_table_can_be_called() {
    let source = r#"(table funcref (elem $hidden))
        (func $hidden (result f32) (f32.const 1.5))
        (func (export "reveal") (result funcref) (ref.func $hidden))"#;
    for engine in engines() {
        let mut guest = Guest::new(&engine, source, &Imports::new());
        let [Val::FuncRef(Some(hidden))] = guest.call("reveal", &[]).unwrap()[..] else { panic!() };
        assert_eq!(guest.store.call(hidden, &[]).unwrap(), [Val::F32(1.5)]);
    }
}

#[test]
fn misuse_is_an_error() {
    let source = r#"(func (export "f") (param funcref)) (global (export "g") i32 (i32.const 0))"#;
    let [engine, other_engine, ..] = engines();
    let [mut a, mut b] = [(); 2].map(|()| Guest::new(&engine, source, &Imports::new()));
    let foreign = b.store.exported_func(b.instance, "f").unwrap();
    let Ok(Extern::Global(global)) = b.store.export(b.instance, "g") else { panic!() };
    let mut imports = Imports::new();
    imports.instance("b", &b.store, b.instance).unwrap();
    let importer = module(&engine, r#"(import "b" "g" (global i32))"#).unwrap();

    let another_store = "the handle belongs to another store";
    for (error, message) in [
        (a.call("f", &[]).err(), "expected 1 arguments, found 0"),
        (a.call("f", &[Val::I64(8)]).err(), "expected a value of type funcref, found i64"),
        (a.call("g", &[]).err(), r#"the export "g" is not a function"#),
        (a.call("f", &[Val::FuncRef(Some(foreign))]).err(), another_store),
        (a.store.call(foreign, &[Val::FuncRef(None)]).err(), another_store),
        (a.store.instantiate(&importer, &imports).err(), another_store),
        (b.store.global_set(global, Val::I32(1)).err(), "the global is immutable"),
        (
            b.store.instantiate(&module(&other_engine, "(module)").unwrap(), &imports).err(),
            "the module belongs to another engine",
        ),
    ] {
        assert!(matches!(&error, Some(Error::Usage(cause)) if cause == message), "{error:?}");
    }
}
