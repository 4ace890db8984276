//! Large functions on a small stack.

use std::fmt::Write;

use inlay_ir::Symbol;
use inlay_ir::interpret::Interpreter;

/// Parses, verifies, prints and runs a function of one argument.
fn run_on_small_stack(source: String, arg: u64) -> u64 {
    let work = move || {
        let module = crate::module(&source);
        assert!(module.to_string().lines().count() >= source.lines().count());
        Interpreter::default().run(&module, &mut (), Symbol(0), &[arg]).unwrap()[0]
    };
    std::thread::Builder::new().stack_size(16 << 10).spawn(work).unwrap().join().unwrap()
}

#[test]
fn deeply_nested_blocks_written_backwards() {
    let mut source = "func @f(x0: i64) -> i64 {\n jump b0\nexit(r: i64):\n return r\n".to_owned();
    for n in (0..30_000).rev() {
        let (next, back) = (n + 1, n / 2);
        writeln!(source, "b{n}:\n x{next} = add x{n}, 1").unwrap();
        writeln!(source, " switch 2, b{next}, [exit(x{next}), b{back}]").unwrap();
    }
    assert_eq!(run_on_small_stack(source + "b30000:\n jump exit(x30000)\n}", 5), 30_005);
}

#[test]
fn a_long_chain_of_operations() {
    let mut source = "func @f(x0: f64) -> f64 {\n".to_owned();
    (0..100_000).for_each(|n| writeln!(source, "x{} = fadd x{n}, 0.5", n + 1).unwrap());
    assert_eq!(run_on_small_stack(source + "return x100000\n}", 0), 50_000f64.to_bits());
}
