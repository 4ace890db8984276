//! The options that restrict and harden code. `docs/hardening.md` says what each does.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use clap::{Args, ValueEnum};
use inlay_jit::{Indirect, Target};

#[derive(Args, Clone)]
pub struct HardenOptions {
    /// Turn on every restriction and mitigation that applies, and --bounds explicit
    #[arg(long)]
    preset: Option<Preset>,
    /// Turn on these alone
    #[arg(long, value_name = "MEASURE,...", value_delimiter = ',')]
    harden: Vec<Measure>,
    /// Let a preset use vector registers, and so compile floats
    #[arg(long, requires = "preset")]
    allow_floats: bool,
    /// The seed that blinds constants [default: random, or 0 if the code can never run]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    Kernel,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measure {
    GeneralOnly,
    StrictAlign,
    LandingPads,
    SignReturns,
    Retpolines,
    Blinding,
    Confine,
}

impl HardenOptions {
    pub fn has_preset(&self) -> bool {
        self.preset.is_some()
    }

    /// The same options, with a fixed seed unless one was given.
    pub fn repeatable(self) -> Self {
        Self { seed: self.seed.or(Some(0)), ..self }
    }

    pub fn apply<T: Target>(&self, target: T) -> T {
        let seed = || self.seed.unwrap_or_else(|| RandomState::new().hash_one(0));
        let mut env = *target.env();
        if let Some(Preset::Kernel) = self.preset {
            env = env.kernel(seed());
            env.general_only = !self.allow_floats;
        }
        for measure in &self.harden {
            match measure {
                Measure::GeneralOnly => env.general_only = true,
                Measure::StrictAlign => env.strict_align = true,
                Measure::LandingPads => env.landing_pads = true,
                Measure::SignReturns => env.sign_returns = true,
                Measure::Retpolines => env.indirect = Indirect::Retpoline,
                Measure::Blinding => env.blinding = Some(seed()),
                Measure::Confine => env.confine = true,
            }
        }
        target.with_env(env)
    }
}

/// The options as they would be written, each after a space.
impl fmt::Display for HardenOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(preset) = self.preset.and_then(|preset| preset.to_possible_value()) {
            write!(f, " --preset {}", preset.get_name())?;
        }
        for measure in self.harden.iter().filter_map(Measure::to_possible_value) {
            write!(f, " --harden {}", measure.get_name())?;
        }
        f.write_str(if self.allow_floats { " --allow-floats" } else { "" })?;
        self.seed.map_or(Ok(()), |seed| write!(f, " --seed {seed}"))
    }
}
