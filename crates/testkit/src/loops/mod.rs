//! Random loops with extreme bounds and strides, and the check of what the passes make of them.
//!
//! A predicate may deoptimise where the loop as written would not. The result is then compared with
//! that of a loop that deoptimises at its anchor on the same trip.

mod recipe;
mod write;

use inlay_ir::Module;
use inlay_jit::{Builder, Pass, Passes, Reason, detect_host};

use self::recipe::Recipe;
use crate::check::{self, Failure, expected, stage};
use crate::compile;
use crate::contract::External;
use crate::dice::Dice;

fn plain(recipe: &Recipe, stop: Option<u32>) -> Module {
    module(write::finished(recipe, stop, Passes::NONE).expect("the loop is well formed"))
}

fn module(mut builder: Builder) -> Module {
    let mut module = External::module();
    let main = module.declare("main").expect("the name is new");
    module.define(main, builder.take()).expect("the symbol is declared");
    module
}

/// A random loop, on which no pass has run.
pub fn unoptimised(bytes: &[u8]) -> Module {
    plain(&Recipe::new(&mut Dice::new(bytes)), None)
}

/// Checks the loop that `bytes` stand for, in the interpreter and as code for both targets, and panics
/// if it fails. Gives the pass behind each transformation that was made.
pub fn check(bytes: &[u8]) -> Vec<Pass> {
    let mut dice = Dice::new(bytes);
    let variant = dice.any();
    let keep = |passes: Passes, &pass| if dice.one_in(12) { passes.without(pass) } else { passes };
    let mut passes = Pass::ALL.iter().fold(Passes::ALL, keep);
    passes.verify = true;
    let recipe = Recipe::new(&mut dice);
    let (plain, mut made) = (plain(&recipe, None), Vec::new());

    // Each prefix of the transformations must be right too, or bisection would mislead.
    for bisect in 1.. {
        passes.bisect = Some(bisect);
        let builder = write::finished(&recipe, None, passes);
        let builder = builder.unwrap_or_else(|error| panic!("{error} with {passes:?}\n{plain}"));
        let ((count, last), better) = (builder.transformations(), module(builder));
        let is_whole = count < bisect;
        if let Err(failure) = compare(&recipe, &plain, &better, is_whole.then_some(variant)) {
            panic!("{failure}, after {last:?} with {passes:?}\n{plain}\n{better}");
        } else if is_whole {
            break;
        }
        made.extend(last);
    }
    made
}

/// With a `variant`, this also compiles `better`.
fn compare(
    recipe: &Recipe,
    plain: &Module,
    better: &Module,
    variant: Option<u16>,
) -> Result<(), Failure> {
    let outcome = expected(better)?;
    let is_predicate = |event: &String| event.starts_with(&format!("deopt {}", Reason::PREDICATE));
    let reference = match outcome.buffer[write::TRIPS_OFFSET as usize..].first_chunk() {
        Some(&trips) if outcome.events.iter().any(is_predicate) => {
            expected(&self::plain(recipe, Some(u32::from_le_bytes(trips))))?
        }
        _ => expected(plain)?,
    };
    stage("interpreting the optimised form", || outcome.check(&reference))?;
    let Some(variant) = variant else { return Ok(()) };
    check::round_trip(better, variant)?;
    compile::check_form(detect_host(), true, ("optimised", better), variant, &outcome)?;
    compile::check_form(Other::default(), false, ("optimised", better), variant, &outcome)
}

/// The target that this machine is not.
type Other = std::cfg_select! {
    target_arch = "aarch64" => { inlay_jit::x86_64::X86_64 }
    _ => { inlay_jit::aarch64::Aarch64 }
};
