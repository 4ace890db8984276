//! Compiling on several threads gives what one thread gives.

use inlay_jit::{Host, Passes};
use inlay_vm_wasm::{Options, inspect};

use super::*;

const FUNCTIONS: usize = 120;

/// A chain of functions, a few of them large, each with what `extra` gives for its index.
fn chain(extra: impl Fn(usize) -> &'static str) -> Vec<u8> {
    let function = |index: usize| {
        let steps = if index % 50 == 49 { 400 } else { index % 7 * 8 };
        let steps = "local.get 0 i32.add i32.const 3 i32.rotl ".repeat(steps);
        let next = if index + 1 < FUNCTIONS { format!("call {}", index + 1) } else { "".into() };
        format!("(func (param i32) (result i32) {} local.get 0 {steps} {next})", extra(index))
    };
    let functions: String = (0..FUNCTIONS).map(function).collect();
    let rest = r#"(func $odd (param f64)) (elem declare func $odd) (export "f" (func 0))"#;
    text::assemble(&format!("(module (memory 1) (table 1 funcref) {functions} {rest})")).unwrap()
}

fn on(threads: usize) -> Config {
    let mut config = Config::default();
    config.threads = threads;
    config
}

#[test]
fn the_code_is_the_same_even_after_starting_again() {
    let binary = chain(|index| match index {
        60 => "ref.func $odd drop",
        110 => "i32.const 0 ref.null func table.set 0",
        _ => "",
    });
    let run = |threads, options| {
        let engine = Engine::new(on(threads)).unwrap();
        let module = Module::with_options(&engine, &binary, options).unwrap();
        let mut store = Store::new(&engine);
        let instance = store.instantiate(&module, &Imports::new()).unwrap();
        let function = store.exported_func(instance, "f").unwrap();
        (store.call(function, &[Val::I32(77)]).unwrap(), module)
    };
    let (result, recording) = run(3, Options { record: true, ..Options::default() });
    let profile = recording.profile().unwrap();
    for profile in [None, Some(&profile)] {
        let options = || Options { profile, ..Options::default() };
        let outcome = |threads| {
            let units = inspect(&binary, Host::default(), &on(threads), options()).unwrap().0;
            let bytes = Vec::from_iter(units.iter().map(|unit| unit.code.bytes.to_vec()));
            let (result, module) = run(threads, options());
            (bytes, module.stats(), result)
        };
        let expected = outcome(1);
        assert_eq!(expected.2, result);
        assert_eq!(expected.1.inlined > 0, profile.is_some());
        assert!([0, 2, 4, usize::MAX].into_iter().all(|threads| outcome(threads) == expected));
    }
}

#[test]
fn bisecting_counts_over_the_whole_module() {
    let binary =
        chain(|_| "(drop (i32.load (local.get 0))) (drop (i32.load offset=8 (local.get 0)))");
    let code = |threads, bisect| {
        let (mut config, mut passes) = (on(threads), Passes::ALL);
        passes.bisect = Some(bisect);
        (config.bounds, config.passes) = (Bounds::Explicit, Some(passes));
        let units = inspect(&binary, Host::default(), &config, Options::default()).unwrap().0;
        Vec::from_iter(units.iter().map(|unit| unit.code.bytes.to_vec()))
    };
    assert!(code(1, 10) != code(1, 11));
    assert!(code(4, 10) == code(1, 10));
}

#[test]
fn the_error_is_that_of_the_first_bad_function() {
    // The large ones are read first.
    let binary = chain(|index| match index {
        30 => "i32.add",
        49 | 99 | 100 => "f32.neg",
        _ => "",
    });
    let error = |threads| Module::new(&Engine::new(on(threads)).unwrap(), &binary).unwrap_err();
    assert!(error(1).to_string().contains("expected i32"), "{}", error(1));
    assert!((2..6).all(|threads| error(threads).to_string() == error(1).to_string()));
}
