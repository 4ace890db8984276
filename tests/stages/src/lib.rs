//! A generator and an oracle for each stage of Inlay. `docs/fuzzing.md` is the guide.
//!
//! A check turns any bytes into an input for its stage, and panics if the stage gets that wrong. The
//! fuzz targets hand it a fuzzer's bytes, and the tests seeded ones.

pub mod builder;
pub mod compile;
pub mod conventions;
pub mod encoders;
pub mod front;
pub mod inline_info;
pub mod modules;
pub mod optimiser;
pub mod profile;
pub mod stored;
pub mod text;
pub mod text_profile;
pub mod tutorial;
pub mod wasm;

use std::collections::BTreeMap;

use inlay_jit::{Function, Opcode};

/// One fuzz target.
pub struct Stage {
    /// Its name.
    pub name: &'static str,
    /// How many bytes its largest inputs take.
    pub bytes: usize,
    /// Its check.
    pub check: fn(&[u8], &mut Seen),
}

/// Every stage, in the order of the pipeline.
pub const STAGES: &[Stage] = &[
    Stage { name: "text", bytes: 3000, check: text::check },
    Stage { name: "builder", bytes: 750, check: builder::check },
    Stage { name: "optimiser", bytes: 6000, check: optimiser::check },
    Stage { name: "front", bytes: 1200, check: front::graphs },
    Stage { name: "inliner", bytes: 2500, check: front::inlining },
    Stage { name: "loops", bytes: 1000, check: modules::loops },
    Stage { name: "regalloc", bytes: 12_000, check: modules::allocation },
    Stage { name: "x86_64", bytes: 4000, check: encoders::x86_64 },
    Stage { name: "aarch64", bytes: 4000, check: encoders::aarch64 },
    Stage { name: "ir", bytes: 8000, check: modules::code },
    Stage { name: "conventions", bytes: 600, check: conventions::check },
    Stage { name: "deopt", bytes: 8000, check: modules::speculation },
    Stage { name: "profile", bytes: 1500, check: profile::check },
    Stage { name: "text_profile", bytes: 600, check: text_profile::check },
    Stage { name: "inline_info", bytes: 300, check: inline_info::check },
    Stage { name: "stored", bytes: 2000, check: stored::check },
    Stage { name: "wasm", bytes: 8000, check: wasm::check },
    Stage { name: "tutorial", bytes: 2000, check: tutorial::check },
];

/// How often checks met each thing of note, by which the tests know that the inputs go deep.
#[derive(Debug, Default)]
pub struct Seen(BTreeMap<&'static str, usize>);

impl Seen {
    fn add(&mut self, what: &'static str, times: usize) {
        *self.0.entry(what).or_default() += times;
    }

    fn note(&mut self, what: &'static str) {
        self.add(what, 1);
    }

    fn note_if(&mut self, what: &'static str, holds: bool) {
        self.add(what, holds.into());
    }

    /// How often `what` was met.
    pub fn times(&self, what: &str) -> usize {
        self.0.get(what).copied().unwrap_or(0)
    }
}

fn count(function: &Function, op: Opcode) -> usize {
    function.insts.iter().filter(|inst| inst.op == op).count()
}

/// Damages a file of a binary format, with the bytes that lengths and tags are most sensitive to.
fn damaged(dice: &mut inlay_testkit::Dice<'_>, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    dice.damage(&mut bytes, |dice| {
        let any: u8 = dice.any();
        dice.pick(&[any, any % 6, 0, 1, 0x80, 0xff])
    });
    bytes
}
