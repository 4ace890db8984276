//! Recording a profile, and compiling from it.

use inlay_jit::ic::{Profile, State};
use inlay_jit::inline::{Budget, Candidate, Log, Names, Policy, Verdict};
use inlay_vm_wasm::{Config, Engine, Error, Imports, Module, Options, Store, Val, text, translate};

use crate::lies::misled;
use crate::{Guest, engines};

/// Of each four turns, three call `$next` and one `$divide`. The caller picks the second callee.
const PROGRAM: &str = r#"
    (table 4 funcref) (elem (i32.const 0) $next $divide $large)
    (global $divisor (mut i32) (i32.const 1))
    (func $next (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))
    (func $divide (param i32) (result i32) (call $quotient (local.get 0)))
    (func $quotient (param i32) (result i32) (i32.div_u (local.get 0) (global.get $divisor)))
    (func $large (param i32) (result i32) PADDING (local.get 0))
    (func $run (export "run") (param $n i32) (param $last i32) (result i32) (local $x i32)
      (global.set $divisor (i32.ne (local.get $n) (i32.const 4)))
      (loop
        (local.set $x (call_indirect (param i32) (result i32)
          (local.get $x) (i32.eqz (i32.and (local.get $n) (i32.const 3)))))
        (local.set $x (call_indirect (param i32) (result i32) (local.get $x) (local.get $last)))
        (block (block (br_table 0 1 1 1 1 1 (local.get $last))) (global.set $divisor (i32.const 1)))
        (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (local.get $x))"#;

fn program() -> Vec<u8> {
    text::assemble(&PROGRAM.replace("PADDING", &"nop ".repeat(5000))).unwrap()
}

fn guest(engine: &Engine, module: &Module) -> Guest {
    let mut store = Store::new(engine);
    let instance = store.instantiate(module, &Imports::new()).unwrap();
    Guest { store, instance }
}

/// Runs 4,000 turns, and gives what they counted.
fn record(engine: &Engine, binary: &[u8], profile: Option<&Profile>) -> Profile {
    let options = Options { profile, record: true, ..Options::default() };
    let module = Module::with_options(engine, binary, options).unwrap();
    let results = guest(engine, &module).call("run", &[Val::I32(4000), Val::I32(2)]);
    assert_eq!(results.unwrap(), [Val::I32(3000)]);
    module.profile().unwrap()
}

fn guided(profile: &Profile) -> Options<'_> {
    Options { profile: Some(profile), ..Options::default() }
}

fn trees(engine: &Engine, binary: &[u8], profile: &Profile) -> String {
    let mut trees = String::new();
    let mut logger = |log: &Log, names: &dyn Names| trees += &log.tree(names).to_string();
    Module::with_options(engine, binary, Options { logger: Some(&mut logger), ..guided(profile) })
        .unwrap();
    trees
}

#[test]
fn counts_are_exact_however_the_code_is_compiled() {
    let binary = program();
    let first = record(&engines()[0], &binary, None);
    let dump = first.to_string();
    for line in [
        "indirect call x4000, polymorphic, method 0 \"next\" x3000, method 1 \"divide\" x1000",
        "branch x4000, taken x3999, not taken x1",
        "call x1000",
        "switch x4000, case 2 x4000",
    ] {
        assert!(dump.contains(line), "{line} is not in {dump}");
    }
    for engine in engines() {
        assert_eq!(record(&engine, &binary, None), first);
        assert_eq!(record(&engine, &binary, Some(&first)), first);
    }
}

#[test]
fn hot_calls_are_inlined_and_a_trap_keeps_its_place() {
    let binary = program();
    for engine in engines() {
        let profile = record(&engine, &binary, None);
        let tree = trees(&engine, &binary, &profile);
        let run = &tree[tree.find("run\n").unwrap()..];
        for line in [
            " next (profiled, size 7, ran 3000): inlined",
            "\n    @3 quotient (static, size 7, ran 1000): inlined",
            " large (profiled, size 5004, ran 4000): called, too large",
        ] {
            assert!(run.contains(line), "{line} is not in {run}");
        }
        let modules = [Options::default(), guided(&profile)]
            .map(|options| Module::with_options(&engine, &binary, options).unwrap());
        assert_eq!(modules.each_ref().map(|module| module.stats().inlined), [0, 4]);
        for (args, function) in [([4, 2], "quotient"), ([1, 3], "run"), ([1, 4], "run")] {
            let [plain, inlined] = modules.each_ref().map(|module| {
                match guest(&engine, module).call("run", &args.map(Val::I32)) {
                    Err(Error::Trap(trap)) => trap,
                    other => panic!("expected a trap, found {other:?}"),
                }
            });
            assert_eq!(plain.name.as_deref(), Some(function));
            assert_eq!(plain, inlined);
        }
    }
}

#[test]
fn a_target_too_large_to_inline_is_called_directly() {
    let binary = program();
    let profile = record(&engines()[0], &binary, None);
    let ir = |options| translate(&binary, &Config::default(), options).unwrap().to_string();
    let mentions = |options| ir(options).matches("@f3.large").count();
    assert_eq!(mentions(guided(&profile)), mentions(Options::default()) + 1);
}

#[test]
fn counts_of_another_body_are_ignored() {
    let engine = &engines()[0];
    let profile = record(engine, &program(), None);
    let edited =
        text::assemble(&PROGRAM.replace("PADDING", "").replace("(loop", "(loop nop")).unwrap();
    let tree = trees(engine, &edited, &profile);
    assert!(!tree[tree.find("run\n").unwrap()..].contains("inlined"), "{tree}");
}

#[test]
fn a_function_of_another_instance_has_no_id() {
    for engine in engines() {
        let binary = text::assemble(
            r#"(table (export "table") 1 funcref) (elem (i32.const 0) 0)
               (func (export "call") (param i32) (if (local.get 0)
                 (then (call_indirect (param i32) (i32.const 0) (i32.const 0)))))"#,
        );
        let options = Options { record: true, ..Options::default() };
        let module = Module::with_options(&engine, &binary.unwrap(), options).unwrap();
        let mut guest = guest(&engine, &module);
        let twin = guest.store.instantiate(&module, &Imports::new()).unwrap();
        let function = Val::FuncRef(Some(guest.store.exported_func(twin, "call").unwrap()));
        let table = guest.store.export(guest.instance, "table").unwrap();
        let inlay_vm_wasm::Extern::Table(table) = table else { panic!("not a table") };
        guest.store.table_set(table, 0, function).unwrap();
        guest.call("call", &[Val::I32(1)]).unwrap();
        let profile = module.profile().unwrap();
        let cache = profile.methods().flat_map(|m| m.calls()).find_map(|s| s.cache()).unwrap();
        assert_eq!((cache.state, cache.total, cache.receivers.len()), (State::MissingTypes, 1, 0));
    }
}

#[test]
fn inlined_tail_calls_take_no_stack() {
    let binary = text::assemble(
        r#"(func $down (param i32) (result i32)
             (if (local.get 0) (then (return_call $step (local.get 0)))) (i32.const 5))
           (func $step (param i32) (result i32) (return_call $down (i32.sub (local.get 0) (i32.const 1))))
           (func (export "run") (result i32) (i32.add (call $down (i32.const 5000000)) (i32.const 1)))"#,
    );
    for engine in &engines()[..2] {
        let module = misled(engine, binary.as_ref().unwrap(), 0).unwrap();
        assert!(module.stats().inlined >= 4);
        assert_eq!(guest(engine, &module).call("run", &[]).unwrap(), [Val::I32(6)]);
    }
}

#[test]
fn a_function_that_inlining_takes_past_a_limit_is_compiled_without() {
    // Each of the callee's blocks moves 2,000 values, and eight of its calls pass the limit of 2^24.
    let types = "i32 ".repeat(1000);
    let source = format!(
        "(type $wide (func (param {types}) (result {types})))
         (func $zeros (result {types}) unreachable)
         (func $leaf (call $zeros) {} return)
         (func (export \"run\") {})",
        "(block (type $wide)) ".repeat(1100),
        "(call $leaf) ".repeat(8),
    );
    struct Leaves;
    impl Policy for Leaves {
        fn judge(&self, call: &Candidate) -> Verdict {
            if call.callee.0 == 1 { Verdict::Inline("leaf") } else { Verdict::Veto("no leaf") }
        }

        fn budget(&self) -> Budget {
            Budget { size: 1 << 20, ..Default::default() }
        }
    }
    let binary = text::assemble(&source).unwrap();
    let profile = crate::invent::invent(&binary, 0);
    let mut reasons = Vec::new();
    let mut logger =
        |log: &Log, _: &dyn Names| reasons.extend(log.decisions().iter().map(|d| d.reason));
    let options = Options { policy: Some(&Leaves), logger: Some(&mut logger), ..guided(&profile) };
    assert_eq!(Module::with_options(&engines()[0], &binary, options).unwrap().stats().inlined, 0);
    assert_eq!(reasons.last(), Some(&"too many attempts failed"));
}

#[test]
fn a_constant_argument_picks_the_callee_even_in_a_loop() {
    let binary = text::assemble(
        r#"(table funcref (elem $one $two)) (func $one) (func $two)
           (func $each (param $action i32) (param $n i32)
             (loop (call_indirect (local.get $action))
               (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
           (func $run (export "run") (param i32 i32) (result i32) (local $n i32)
             (loop (call $each (i32.const 1) (i32.const 3))
               (br_if 0 (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 3000))))
             (call $each (i32.const 0) (i32.const 9000))
             (local.get $n))"#,
    )
    .unwrap();
    let engine = &engines()[0];
    let tree = trees(engine, &binary, &record(engine, &binary, None));
    let run = &tree[tree.find("run\n").unwrap()..];
    let callees = run.lines().filter_map(|line| line.strip_prefix("    @5 ")?.split(',').next());
    assert!(callees.eq(["two (exact", "one (exact"]), "{run}");
}
