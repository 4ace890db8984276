//! The scripts in `tests/scripts`, and the runner itself.

use inlay_vm_wasm::script;

use crate::engines;

fn passes(text: &str) {
    let directives = text.lines().filter(|line| line.starts_with('(')).count();
    for engine in engines() {
        let report = script::run(&engine, text);
        assert_eq!((report.failures, report.passed), (vec![], directives), "{engine:?}");
    }
}

#[test]
fn control() {
    passes(include_str!("../scripts/control.wast"));
}

#[test]
fn inlining() {
    passes(include_str!("../scripts/inlining.wast"));
}

#[test]
fn linking() {
    passes(include_str!("../scripts/linking.wast"));
}

#[test]
fn memory() {
    passes(include_str!("../scripts/memory.wast"));
}

#[test]
fn tables() {
    passes(include_str!("../scripts/tables.wast"));
}

#[test]
fn every_wrong_or_unsupported_directive_fails() {
    let text = r#"(module (func (export "zero") (result f32) (f32.const 0)) (func (export "trap") unreachable))
        (assert_return (invoke "zero") (f32.const -0))
        (assert_return (invoke "zero") (i32.const 0))
        (assert_return (invoke "zero") (f32.const nan:arithmetic))
        (assert_return (invoke "zero"))
        (assert_trap (invoke "zero") "unreachable")
        (assert_trap (invoke "trap") "integer overflow")
        (assert_trap (invoke "absent") "unreachable")
        (assert_invalid (module) "type mismatch")
        (assert_unlinkable (module (func (result i32))) "unknown import")
        (assert_exception (invoke "trap"))
        (module (func (result i32)))
        (invoke "zero")"#;
    let report = script::run(&engines()[0], text);
    assert_eq!(report.passed, 1);
    assert!(report.failures.iter().map(|failure| failure.place.line).eq(2..=13));
    assert_eq!(report.failures[0].to_string(), "2:10: expected [f32 -0.0], found [f32 0.0]");
}
