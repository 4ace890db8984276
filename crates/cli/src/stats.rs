//! What `--stats` prints.

use std::fmt;
use std::time::{Duration, Instant};

use inlay_vm_wasm::Observer;

use crate::failure::Outcome;
use crate::options::Common;

/// The size of a program.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub functions: usize,
    pub bytecode_bytes: usize,
    pub code_bytes: usize,
    pub inlined: usize,
}

impl From<inlay_vm_wasm::Stats> for Sizes {
    fn from(stats: inlay_vm_wasm::Stats) -> Self {
        let inlay_vm_wasm::Stats { functions, bytecode_bytes, code_bytes, inlined, .. } = stats;
        Self { functions, bytecode_bytes, code_bytes, inlined }
    }
}

#[derive(Default)]
pub struct Stats {
    /// Each key with its value in JSON.
    fields: Vec<(&'static str, String)>,
    /// Whether a guest may have left a line of standard error unfinished.
    pub after_guest: bool,
}

impl Stats {
    /// Times `compile`, and gives it an observer if the stages are wanted too.
    pub fn compiling<T>(
        &mut self,
        common: &Common,
        compile: impl FnOnce(Option<Observer<'_>>) -> Outcome<(T, Sizes)>,
    ) -> Outcome<T> {
        let mut stages: Vec<(&str, Duration)> = Vec::new();
        let start = Instant::now();
        let mut last = start;
        let mut observe = |stage| {
            let now = Instant::now();
            let spent = now - std::mem::replace(&mut last, now);
            match stages.iter_mut().find(|known| known.0 == stage) {
                Some(known) => known.1 += spent,
                None => stages.push((stage, spent)),
            }
        };
        let outcome = compile(common.time_stages.then_some(&mut observe));
        self.add("compile_ms", milliseconds(start.elapsed()));

        if let Ok((_, sizes)) = &outcome {
            self.add("code_bytes", sizes.code_bytes);
            self.add("bytecode_bytes", sizes.bytecode_bytes);
            self.add("methods", sizes.functions);
            self.add("compiled", if common.engine.interpret { 0 } else { sizes.functions });
            self.add("inlined", sizes.inlined);
        }
        // The first failure ends the compilation.
        self.add("failed", u8::from(outcome.is_err()));
        if common.time_stages {
            let stages: Vec<_> = stages.iter().map(|s| (s.0, milliseconds(s.1))).collect();
            self.add("stages_ms", object(&stages));
        }
        Ok(outcome?.0)
    }

    /// Times `run`.
    pub fn running<T>(&mut self, run: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = run();
        self.add("run_ms", milliseconds(start.elapsed()));
        result
    }

    pub fn add(&mut self, key: &'static str, value: impl ToString) {
        self.fields.push((key, value.to_string()));
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.after_guest { "\n" } else { "" }, object(&self.fields))
    }
}

pub fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}

/// The keys are all plain words.
fn object(fields: &[(&str, String)]) -> String {
    let fields: Vec<_> = fields.iter().map(|(key, value)| format!("\"{key}\": {value}")).collect();
    format!("{{{}}}", fields.join(", "))
}
