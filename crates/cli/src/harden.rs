//! The options that restrict and harden code. `docs/hardening.md` says what each does.

use std::hash::{BuildHasher, RandomState};

use clap::{Args, ValueEnum};
use inlay_jit::{Indirect, Target};

#[derive(Args)]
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
    /// The seed that blinds constants [default: random, or 0 for `compile`]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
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
