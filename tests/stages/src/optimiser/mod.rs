//! The builder's folding and the passes, against the interpreter.

mod objects;
mod ranges;
mod variables;

use inlay_jit::ir::interpret::{Interpreter, Stop};
use inlay_jit::{Builder, Function, Passes, Symbol};
use inlay_testkit::{Dice, check, generate};

use crate::{Seen, modules};

/// Checks a random module, or a function that aims at ranges, objects or variables.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let mut dice = Dice::new(bytes);
    match dice.below(4) {
        0 => drop(modules::check_with(dice.rest(), generate, check::optimizer, seen)),
        1 => ranges::check(&mut dice, seen),
        2 => objects::check(&mut dice, seen),
        _ => variables::check(&mut dice, seen),
    }
}

/// A builder that runs the verifier after each pass.
pub(crate) fn optimiser() -> Builder {
    check::verifying_builder(Passes::ALL)
}

/// The first result of a function that needs no memory.
fn run(function: &Function, args: &[u64]) -> Result<u64, Stop> {
    let program = std::slice::from_ref(function);
    Interpreter::default().run(program, &mut (), Symbol(0), args).map(|all| all[0])
}
