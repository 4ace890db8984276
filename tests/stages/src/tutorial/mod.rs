//! Random tutorial programs, which take the whole library through its tiers.

mod generate;
pub mod oracle;

use inlay_testkit::Dice;

use crate::Seen;

/// Runs a program under every stress mode, with and without a lying profile, against the interpreter.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let mut dice = Dice::new(bytes);
    let seed = dice.any();
    for stats in oracle::check(&generate::program(dice.rest()), seed) {
        seen.add("inlined", stats.inlined);
        seen.add("deoptimised", stats.deopts);
        seen.add("invalidated", stats.invalidations);
        seen.add("entered in a loop", stats.osr_entries);
        seen.add("freed", stats.freed);
    }
}
