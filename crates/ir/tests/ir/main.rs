//! Tests of the verifier, the text form and the interpreter.

mod cfg;
mod docs;
mod interpret;
mod scale;
mod speculation;
mod text;
mod verify;

use inlay_ir::{Function, Module};

fn module(source: &str) -> Module {
    let module = inlay_ir::text::parse(source, &Default::default());
    module.unwrap_or_else(|error| panic!("{error}"))
}

fn function(source: &str) -> Function {
    let function = inlay_ir::text::parse_function(source, &Default::default());
    function.unwrap_or_else(|error| panic!("{error}"))
}
