//! What must agree between the machine that code was compiled for and the one that loads it.

use inlay_aarch64::Aarch64;
use inlay_codegen::Target;
use inlay_x86_64::X86_64;

/// A target whose code can be stored.
pub trait Storable: Target {
    /// The optional features that code may use, a bit for each.
    fn features(&self) -> u32;

    /// The name of the first of these features.
    fn feature_name(features: u32) -> Option<&'static str>;

    /// A number that differs between targets whose functions cannot call each other.
    fn convention(&self) -> u32;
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

    fn convention(&self) -> u32 {
        0
    }
}

impl Storable for Aarch64 {
    fn features(&self) -> u32 {
        self.features.bits()
    }

    fn feature_name(features: u32) -> Option<&'static str> {
        first_name::<inlay_aarch64::Features>(features)
    }

    fn convention(&self) -> u32 {
        0
    }
}
