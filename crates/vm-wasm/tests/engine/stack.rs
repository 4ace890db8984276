//! How much stack compiling needs, and the limit on what running may use.

use std::hint::black_box;
use std::thread;

use inlay_jit::{aarch64::Aarch64, x86_64::X86_64};
use inlay_vm_wasm::{
    Engine, FuncType, Imports, Module, Options, Store, TrapKind, Val, compile, text,
};

use crate::invent::{Everything, invent};
use crate::{Guest, configs, engines, module, trap_kind};

/// The most stack that `work` uses. A thread cannot show this: the C library rounds small stacks up.
fn stack_used(work: &dyn Fn()) -> usize {
    const PAINT: u64 = 0x5aa5_c33c_0ff0_9669;
    #[inline(never)]
    fn paint() -> usize {
        black_box(&mut [PAINT; 8192]).as_ptr() as usize
    }
    let (bottom, top) = (paint(), inlay_jit::stack_pointer());
    black_box(work)();
    // SAFETY: these words are in this thread's stack, which `paint` has touched.
    let is_painted = |&at: &usize| unsafe { (at as *const u64).read_volatile() } == PAINT;
    top - (bottom..top).step_by(8).find(|at| !is_painted(at)).unwrap()
}

fn compiles_in_16_kib(name: &str, binary: &[u8]) {
    for config in &configs()[..2] {
        let engine = Engine::new(*config).unwrap();
        let profile = invent(binary, 0);
        let used = stack_used(&|| {
            let (profile, policy) = (Some(&profile), Some(&Everything as _));
            let options = Options { profile, policy, record: true, ..Options::default() };
            Module::with_options(&engine, binary, options).unwrap();
            Module::new(&engine, binary).unwrap();
            compile(binary, X86_64::default(), config, Default::default()).unwrap();
            compile(binary, Aarch64::default(), config, Default::default()).unwrap();
        });
        println!("{name}: {used} bytes of stack");
        assert!(used <= 16 << 10, "{name} took {used} bytes of stack");
        thread::scope(|scope| {
            let small = thread::Builder::new().stack_size(16 << 10);
            small.spawn_scoped(scope, || Module::new(&engine, binary).unwrap()).unwrap();
        });
    }
}

#[test]
fn deep_and_long_functions_compile_in_16_kib() {
    let nested = |open: &str, depth| format!("{} {}", open.repeat(depth), "end ".repeat(depth));
    for (name, body) in [
        ("blocks", nested("block local.get 0 br_if 0 ", 10_000)),
        ("loops", nested("loop local.get 0 i32.load local.tee 0 br_if 0 ", 1000)),
        ("ifs", nested("local.get 0 if local.get 0 call 0 local.set 0 ", 3000)),
        ("chain", format!("local.get 0 {} local.set 0", "local.get 0 i32.mul ".repeat(100_000))),
    ] {
        let source = format!("(memory 1) (func (param i32) (result i32) {body} local.get 0)");
        compiles_in_16_kib(name, &text::assemble(&source).unwrap());
    }
    let chain: String = (1..100).map(|next| format!("(func (call {next}))")).collect();
    compiles_in_16_kib("calls", &text::assemble(&(chain + "(func)")).unwrap());
    let sample = include_str!("../../../../examples/mandelbrot.wat");
    compiles_in_16_kib("mandelbrot", &text::assemble(sample).unwrap());
}

#[test]
#[ignore = "`cargo xtask corpus` runs it, with the modules listed in INLAY_CORPUS"]
fn the_corpus_compiles_in_16_kib() {
    let modules = std::env::var_os("INLAY_CORPUS").expect("INLAY_CORPUS is not set");
    for path in std::env::split_paths(&modules) {
        compiles_in_16_kib(&path.display().to_string(), &std::fs::read(&path).unwrap());
    }
}

const RECURSION: &str = r#"
    (import "host" "work" (func $work))
    (func $down (export "down") (param i32) (result i32)
      (call $work)
      (if (result i32) (local.get 0)
        (then (i32.add (call $down (i32.sub (local.get 0) (i32.const 1))) (i32.const 1)))
        (else (i32.const 0))))"#;

/// A host function that needs some stack of its own, however deep the guest is.
fn worker() -> Imports {
    let mut imports = Imports::new();
    imports.func("host", "work", FuncType::new([], []), |_, _, _| {
        black_box(&mut [0_u8; 4096]);
        Ok(())
    });
    imports
}

#[test]
fn the_limit_suits_the_stack_of_each_thread() {
    for engine in &engines()[..2] {
        let module = module(engine, RECURSION).unwrap();
        let run = || {
            let mut store = Store::new(engine);
            let instance = store.instantiate(&module, &worker()).unwrap();
            let mut guest = Guest { store, instance };
            assert_eq!(trap_kind(guest.call("down", &[Val::I32(-1)])), TrapKind::StackOverflow);
            guest.call("down", &[Val::I32(100)]).ok()
        };
        thread::scope(|scope| {
            let threads = [16 << 10, 64 << 10, 1 << 20].map(|bytes| {
                thread::Builder::new().stack_size(bytes).spawn_scoped(scope, run).unwrap()
            });
            let [_, medium, large] = threads.map(|thread| thread.join().unwrap());
            assert_eq!([medium, large], [(); 2].map(|()| Some(vec![Val::I32(100)])));
        });
    }
}

#[test]
fn the_configured_limit_applies() {
    for mut config in configs().into_iter().filter(|config| !config.interpret) {
        config.max_stack_bytes = 32 << 10;
        let mut guest = Guest::new(&Engine::new(config).unwrap(), RECURSION, &worker());
        assert_eq!(guest.call("down", &[Val::I32(200)]).unwrap(), [Val::I32(200)]);
        assert_eq!(trap_kind(guest.call("down", &[Val::I32(4000)])), TrapKind::StackOverflow);
    }
}
