//! Work and memory follow the size of a function. Both are counted, so neither varies between runs.

use inlay_jit::aarch64::Aarch64;
use inlay_jit::front::Parser;
use inlay_jit::inline::NoInlining;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Builder, Limits, Passes};
use inlay_scale::heap::{Metered, peak_of};
use inlay_scale::{Route, builder, bytecode, shapes};

#[global_allocator]
static HEAP: Metered = Metered;

const SIZE: u32 = 2000;

/// A shape that cost its size squared would need four million steps, and a hundred times the memory.
/// At these sizes, tables that double and the fixed allowance for variables still blur the ratio.
fn grows_linearly(route: Route, keep: fn(&str) -> bool) {
    let mut limits = Limits::default();
    limits.work = 1_000_000;
    for shape in shapes::ALL.iter().filter(|shape| keep(shape.name)) {
        let [small, large] = [SIZE / 10, SIZE].map(|size| {
            let program = (shape.write)(size);
            let mut input = route.prepare(&program).unwrap();
            let (compiled, peak) = peak_of(|| match route {
                Route::Builder | Route::Wasm => input.compile(X86_64::default(), limits),
                _ => input.compile(Aarch64::default(), limits),
            });
            compiled.unwrap_or_else(|error| panic!("{} at {size}: {error}", shape.name));
            peak
        });
        assert!(large < 25 * small, "{}: {small} bytes, then {large}", shape.name);
    }
}

#[test]
fn through_the_builder() {
    grows_linearly(Route::Builder, |_| true);
}

#[test]
fn through_the_front_end() {
    grows_linearly(Route::Bytecode, |_| true);
}

/// The other routes share all but their readers with those two.
#[test]
fn through_text_and_webassembly() {
    for route in [Route::Text, Route::Wasm, Route::WasmProfiled] {
        grows_linearly(route, |name| {
            ["nested-blocks", "switch", "locals", "guards"].contains(&name)
        });
    }
}

/// Moving locals to memory would hide a search that costs too much, at the price of slower code.
#[test]
fn locals_stay_in_registers_unless_their_parameters_outgrow_the_function() {
    let mut b = Builder::new();
    for name in ["locals", "locals-own-loops", "locals-in-a-loop", "switch-32-locals"] {
        builder::write(&mut b, &(shapes::named(name).unwrap().write)(10_000)[0]);
        assert!(b.finish().unwrap().slots.is_empty(), "{name}");
    }
}

/// A watch after each call would list 25 million locals, which is past the limit on operands.
#[test]
fn speculation_ends_before_its_frame_states_outgrow_the_method() {
    let (program, mut parser) =
        ((shapes::named("locals-with-calls").unwrap().write)(5000), Parser::new());
    parser.set_passes(Passes::NONE);
    let parsed = bytecode::Vm::new(&program).parse(&mut parser, &NoInlining, 0).unwrap();
    assert!(
        (100..1000).contains(&parsed.function.states.len()),
        "{}",
        parsed.function.states.len()
    );
}
