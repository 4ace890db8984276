//! The tools, without a VM. Those that need GDB, perf or a linker are tested through the command line.

mod gdb;
mod listing;
mod stored;
mod unwind;

use inlay_codegen::{Compiler, Settings, Target};
use inlay_debug::Compiled;
use inlay_ir::text;

#[global_allocator]
static ALLOCATOR: inlay_testkit::ration::Rationed = inlay_testkit::ration::Rationed;

/// Compiles each function of a text, with all that the tools use.
fn compile(target: impl Target, source: &str, mut settings: Settings) -> Vec<Compiled> {
    let module = text::parse_with_lines(source, &Default::default()).unwrap();
    [settings.positions, settings.unwind] = [true; 2];
    let mut compiler = Compiler::new(target);
    let compile = |(symbol, function)| {
        Compiled::new(symbol, compiler.compile(function, &settings).unwrap().try_clone().unwrap())
    };
    module.functions().map(compile).collect()
}
