//! Fuel, and bounds that hold under speculation.

use inlay_jit::Opcode;
use inlay_vm_wasm::Val::I32;
use inlay_vm_wasm::{Bounds, Config, Engine, Imports, Options, TrapKind, text, translate};

use crate::{Guest, configs, trap_kind};

const RESTLESS: &str = r#"(module
    (func (export "spin") (loop (br 0)))
    (func $again (export "recur") (return_call $again))
    (func $tree (export "tree") (param i32)
        (if (local.get 0) (then
            (call $tree (i32.sub (local.get 0) (i32.const 1)))
            (call $tree (i32.sub (local.get 0) (i32.const 1))))))
    (func (export "count") (param i32)
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))"#;

#[test]
fn fuel_stops_loops_and_calls_and_can_be_refilled() {
    for mut config in configs() {
        config.fuel = Some(100);
        let mut guest = Guest::new(&Engine::new(config).unwrap(), RESTLESS, &Imports::new());
        guest.call("count", &[I32(10)]).unwrap();
        assert_eq!(guest.store.fuel(), 89);
        guest.call("count", &[I32(88)]).unwrap();
        assert_eq!(trap_kind(guest.call("count", &[I32(1)])), TrapKind::OutOfFuel);
        for (name, args) in [("spin", &[][..]), ("recur", &[]), ("tree", &[I32(60)])] {
            guest.store.set_fuel(1000);
            assert_eq!(trap_kind(guest.call(name, args)), TrapKind::OutOfFuel);
            assert_eq!(guest.store.fuel(), 0);
        }
        guest.store.set_fuel(u64::MAX);
        guest.call("tree", &[I32(3)]).unwrap();
        assert_eq!(guest.store.fuel(), i64::MAX as u64 - 15);
    }
}

const INDEXED: &str = r#"(module
    (memory 1) (data (i32.const 65532) "\01\02\03\04")
    (table $fixed 1 1 funcref) (elem (i32.const 0) $seven)
    (table $open 2 funcref) (elem (table $open) (i32.const 1) func $seven)
    (func $seven (result i32) (i32.const 7))
    (func (export "load") (param i32) (result i32)
        (drop (i32.load offset=8 (local.get 0)))
        (i32.store8 offset=1 (local.get 0) (i32.const 0))
        (i32.load offset=8 (local.get 0)))
    (func (param i32) (result i32) (i32.load offset=70000 (local.get 0)))
    (func (export "fixed") (param i32) (result i32) (call_indirect $fixed (result i32) (local.get 0)))
    (func (export "open") (param i32) (result i32) (call_indirect $open (result i32) (local.get 0))))"#;

fn kernel() -> Config {
    let mut config = Config::default();
    (config.bounds, config.self_check) = (Bounds::Explicit, true);
    config.target.env = config.target.env.kernel(7);
    config
}

#[test]
fn a_kernel_confines_every_index() {
    let module =
        translate(&text::assemble(INDEXED).unwrap(), &kernel(), Options::default()).unwrap();
    let mut indexed = 0;
    for (_, function) in module.functions() {
        let accesses =
            function.insts.iter().filter(|it| matches!(it.op, Opcode::Load | Opcode::Store));
        for access in accesses {
            let Some(index) = function.insts.lookup(access.args[1]) else { continue };
            assert_eq!(index.op, Opcode::Confine, "{function}");
            assert!(access.mem().offset < 65536, "index zero would be out of bounds: {function}");
            indexed += 1;
        }
    }
    assert_eq!(indexed, 7);
}

#[test]
fn near_accesses_share_one_confined_index() {
    let source = r#"(memory 1) (func (param i32) (result i32)
        (i32.store offset=4092 (local.get 0) (i32.load offset=8 (local.get 0)))
        (i32.store offset=4093 (local.get 0) (i32.const 0))
        (i32.load (local.get 0)))"#;
    let module = translate(&text::assemble(source).unwrap(), &kernel(), Options::default());
    // The store that would pass the padding has its own.
    assert_eq!(module.unwrap().to_string().matches("= confine ").count(), 2);
}

#[test]
fn a_callee_is_confined_by_its_type() {
    let module =
        translate(&text::assemble(INDEXED).unwrap(), &kernel(), Options::default()).unwrap();
    let by_type = module.functions().filter(|(_, function)| {
        let insts = &function.insts;
        insts.iter().any(|it| it.op == Opcode::Confine && insts[it.args[1]].op == Opcode::Xor)
    });
    assert_eq!(by_type.count(), 2, "{module}");
}

#[test]
fn rust_code_can_confine_too() {
    let confined = [0, 9, 10, usize::MAX].map(|index| inlay_jit::confine(7, index, 10));
    assert_eq!(confined, [7, 7, 0, 0]);
}

#[test]
fn confining_changes_no_outcome() {
    let mut guest = Guest::new(&Engine::new(kernel()).unwrap(), INDEXED, &Imports::new());
    assert_eq!(guest.call("load", &[I32(65524)]).unwrap(), [I32(0x0403_0201)]);
    assert_eq!(guest.call("load", &[I32(65523)]).unwrap(), [I32(0x0302_0100)]);
    assert_eq!(trap_kind(guest.call("load", &[I32(65525)])), TrapKind::MemoryOutOfBounds);
    for (table, last) in [("fixed", 0), ("open", 1)] {
        assert_eq!(guest.call(table, &[I32(last)]).unwrap(), [I32(7)]);
        assert_eq!(trap_kind(guest.call(table, &[I32(last + 1)])), TrapKind::UndefinedElement);
    }
}
