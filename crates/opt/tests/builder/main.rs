//! The builder, through its public methods.

mod division;
mod forwarding;
mod misuse;
mod variables;

use inlay_ir::interpret::{Interpreter, Stop};
use inlay_ir::verify::Verifier;
use inlay_ir::{Function, Opcode, Symbol};

#[track_caller]
fn verify(function: &Function) {
    if let Err(error) = Verifier::default().verify(function) {
        panic!("{error}\n{function:#}");
    }
}

/// The first result of a function that needs no memory.
fn run(interpreter: &mut Interpreter, function: &Function, args: &[u64]) -> Result<u64, Stop> {
    interpreter.run(std::slice::from_ref(function), &mut (), Symbol(0), args).map(|all| all[0])
}

fn count(function: &Function, op: Opcode) -> usize {
    function.insts.iter().filter(|inst| inst.op == op).count()
}
