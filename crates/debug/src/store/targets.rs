//! What must agree between the machine that code was compiled for and the one that loads it.

use inlay_aarch64::Aarch64;
use inlay_codegen::{Environment, Indirect, Target};
use inlay_x86_64::X86_64;

/// A target whose code can be stored.
pub trait Storable: Target {
    /// The optional features that code may use, a bit for each.
    fn features(&self) -> u32;

    /// The name of the first of these features.
    fn feature_name(features: u32) -> Option<&'static str>;
}

/// Each part of an environment, with its name. The seed of blinding is a secret, and need not agree.
pub fn parts(env: &Environment) -> [(&'static str, u64); 12] {
    let thunk = |symbol: inlay_ir::Symbol| 1 << 32 | u64::from(symbol.0);
    let indirect = match env.indirect {
        Indirect::Plain => 0,
        Indirect::Retpoline => 1,
        Indirect::Thunk(symbol) => thunk(symbol),
    };
    [
        ("abi", env.abi as u64),
        ("soft_float", env.soft_float.into()),
        ("general_only", env.general_only.into()),
        ("strict_align", env.strict_align.into()),
        ("stack_align", env.stack_align.into()),
        ("reserved", env.reserved.iter().map(|reg| 1 << reg.index()).sum()),
        ("landing_pads", env.landing_pads.into()),
        ("sign_returns", env.sign_returns.into()),
        ("indirect", indirect),
        ("return_thunk", env.return_thunk.map_or(0, thunk)),
        ("blinding", env.blinding.is_some().into()),
        ("confine", env.confine.into()),
    ]
}

fn first_name<F: bitflags::Flags<Bits = u32>>(bits: u32) -> Option<&'static str> {
    F::from_bits_retain(bits).iter_names().next().map(|(name, _)| name)
}

impl Storable for X86_64 {
    fn features(&self) -> u32 {
        self.features.bits()
    }

    fn feature_name(features: u32) -> Option<&'static str> {
        first_name::<inlay_x86_64::Features>(features)
    }
}

impl Storable for Aarch64 {
    fn features(&self) -> u32 {
        self.features.bits()
    }

    fn feature_name(features: u32) -> Option<&'static str> {
        first_name::<inlay_aarch64::Features>(features)
    }
}
