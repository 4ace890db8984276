//! What errors say.

use inlay_jit::{aarch64::Aarch64, x86_64::X86_64};
use inlay_vm_wasm::text::{self, Place};
use inlay_vm_wasm::{Config, Engine, Error, Imports, Module, Store, TrapKind, Val};

use crate::{Guest, configs, engines, module};

const SAMPLE: &str = include_str!("../../../../examples/mandelbrot.wat");

#[test]
fn a_target_whose_code_could_not_run_is_refused() {
    let [mut foreign, mut clashing] = [Config::default(); 2];
    foreign.target.env.abi = inlay_jit::Abi::Microsoft;
    clashing.target.env.return_thunk = Some(inlay_jit::Symbol(0));
    for (config, cause) in [(foreign, "convention"), (clashing, "thunk")] {
        assert!(matches!(Engine::new(config), Err(Error::Usage(text)) if text.contains(cause)));
    }
}

#[test]
fn a_missing_feature_is_named() {
    let engine = &engines()[0];
    for (source, name) in [
        ("(func (drop (v128.const i64x2 0 0)))", "SIMD"),
        ("(func (param v128))", "SIMD"),
        ("(func (local v128))", "SIMD"),
        ("(memory 1 1 shared)", "threads"),
        ("(memory 1) (func (drop (i32.atomic.load (i32.const 0))))", "threads"),
        ("(type (struct))", "GC"),
        ("(func (drop (ref.i31 (i32.const 0))))", "GC"),
        ("(tag)", "exceptions"),
        ("(func (try_table))", "exceptions"),
        ("(func try end)", "legacy exceptions"),
        ("(memory i64 1)", "memory64"),
        ("(table i64 1 funcref)", "memory64"),
        ("(memory 1) (memory 1)", "multi memory"),
        ("(memory 1 (pagesize 1))", "custom page sizes"),
        ("(global i32 (i32.add (i32.const 1) (i32.const 2)))", "extended const"),
        ("(type $t (func)) (func (param (ref $t)))", "function references"),
        (
            "(func (param i64) (i64.mul_wide_s (local.get 0) (local.get 0)) drop drop)",
            "wide arithmetic",
        ),
        (r#"(module binary "\00asm\0d\00\01\00")"#, "component model"),
    ] {
        match module(engine, source) {
            Err(Error::Unsupported { feature, .. }) => assert_eq!(feature, name, "{source}"),
            other => panic!("{source}: {other:?}"),
        }
    }
}

#[test]
fn a_trap_names_its_kind_function_and_instruction() {
    let source = r#"(import "host" "unused" (func)) (memory 1)
(func (export "outer") (param i32) (result i32) (call $inner (local.get 0)))
(func $inner (param i32) (result i32)
  (i32.div_u
    (i32.load (local.get 0))
    (local.get 0)))"#;
    let binary = text::assemble(source).unwrap();
    let mut imports = Imports::new();
    imports.func("host", "unused", inlay_vm_wasm::FuncType::new([], []), |_, _, _| Ok(()));
    for engine in engines() {
        let mut guest = Guest::new(&engine, source, &imports);
        for (arg, kind, opcode, line, column) in [
            (0, TrapKind::DivisionByZero, 0x6e, 4, 4),
            (-1, TrapKind::MemoryOutOfBounds, 0x28, 5, 6),
        ] {
            let Err(Error::Trap(trap)) = guest.call("outer", &[Val::I32(arg)]) else { panic!() };
            let offset = trap.offset.unwrap();
            let message = format!("trap: {kind} in function 2 `inner` (at offset {offset:#x})");
            assert_eq!((trap.to_string(), binary[offset as usize]), (message, opcode));
            assert_eq!(text::locate(source, offset.into()), Some(Place { line, column }));
        }
    }
}

#[test]
fn damage_to_any_byte_is_an_error_or_a_module() {
    let (binary, engine) = (text::assemble(SAMPLE).unwrap(), &engines()[0]);
    let mut refused = 0;
    for place in 0..binary.len() {
        let mut flipped = binary.clone();
        flipped[place] ^= 1 << (place % 8);
        for damaged in [&binary[..place], &flipped] {
            match Module::new(engine, damaged) {
                Ok(_) => {}
                Err(Error::Invalid { .. } | Error::Unsupported { .. }) => refused += 1,
                Err(other) => panic!("byte {place}: {other}"),
            }
        }
    }
    assert!(refused > binary.len(), "{refused}");
}

#[test]
fn limits_refuse_instances_and_growth() {
    for mut config in configs() {
        (config.max_memory_pages, config.max_table_elements) = (3, 10);
        let engine = Engine::new(config).unwrap();
        for (source, message) in [
            ("(memory 4)", "a memory of 4 pages exceeds the limit of 3"),
            (
                "(table 6 funcref) (table 6 funcref)",
                "no room for a table of 6 elements; a store has 10",
            ),
        ] {
            let module = module(&engine, source).unwrap();
            let error = Store::new(&engine).instantiate(&module, &Imports::new()).unwrap_err();
            assert_eq!(error.to_string(), message);
        }
        let source = r#"(memory 1) (table 8 funcref)
            (func (export "grow") (param i32) (result i32 i32)
              (memory.grow (local.get 0)) (table.grow (ref.null func) (local.get 0)))"#;
        let mut guest = Guest::new(&engine, source, &Imports::new());
        assert_eq!(guest.call("grow", &[Val::I32(3)]).unwrap(), [Val::I32(-1); 2]);
        assert_eq!(guest.call("grow", &[Val::I32(2)]).unwrap(), [Val::I32(1), Val::I32(8)]);
    }
}

#[test]
fn a_small_function_that_moves_too_many_values_is_refused() {
    let wide = format!("(func $wide (result {}) unreachable)", "i32 ".repeat(1000));
    for step in ["call $wide ", "block (type 0) "] {
        let source = format!("{wide} (func {})", step.repeat(20_000));
        assert_eq!(
            module(&engines()[0], &source).unwrap_err().to_string(),
            "cannot compile function 1: the number of listed operands exceeds the limit of 16777216"
        );
    }
}

#[test]
fn a_link_error_shows_both_types() {
    let engine = &engines()[0];
    let module = module(engine, r#"(import "a" "b" (func (param i32 f64) (result i64)))"#).unwrap();
    let (mut store, mut imports) = (Store::new(engine), Imports::new());
    let error = store.instantiate(&module, &imports).unwrap_err();
    assert_eq!(error.to_string(), r#"unknown import "a" "b""#);
    let global = store.new_global(Val::F32(0.0), true).unwrap();
    imports.define("a", "b", inlay_vm_wasm::Extern::Global(global));
    assert_eq!(
        store.instantiate(&module, &imports).unwrap_err().to_string(),
        r#"incompatible import type for "a" "b": expected (func (param i32 f64) (result i64)), found (global (mut f32))"#
    );
}

#[test]
fn a_module_compiles_for_either_target_and_its_ir_reads_back() {
    let binary = text::assemble(SAMPLE).unwrap();
    for config in &configs()[..2] {
        let x86 =
            inlay_vm_wasm::compile(&binary, X86_64::default(), config, Default::default()).unwrap();
        let arm = inlay_vm_wasm::compile(&binary, Aarch64::default(), config, Default::default())
            .unwrap();
        assert_eq!((x86.functions, arm.functions, arm.code_bytes % 4), (3, 3, 0));
        assert_ne!(x86.code_bytes, arm.code_bytes);
        let mut interpreting = *config;
        interpreting.interpret = true;
        let same =
            inlay_vm_wasm::compile(&binary, X86_64::default(), &interpreting, Default::default());
        assert_eq!(same.unwrap().code_bytes, x86.code_bytes);
    }
    let ir = inlay_vm_wasm::translate(&binary, &Config::default(), Default::default())
        .unwrap()
        .to_string();
    assert!(ir.contains("func fast @f1.steps(v0: f64, v1: f64) -> i32"), "{ir}");
    assert_eq!(inlay_jit::text::parse(&ir, &Default::default()).unwrap().to_string(), ir);
}
