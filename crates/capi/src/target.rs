//! The processor's features, and what the place where code runs demands of it.

use inlay_jit::{Environment, Host, Indirect, Reg, Symbol, detect_host};

use crate::compiler::{INLAY_NONE, optional};

/// What code may use and must do. Start from `inlay_target_default` or `inlay_target_kernel`.
/// docs/hardening.md explains the fields. Functions that call each other agree on all but the seed.
#[repr(C)]
pub struct inlay_target {
    /// Whether to use none of the processor's optional features.
    pub baseline: bool,
    /// Whether C passes floats where it would pass integers.
    pub soft_float: bool,
    /// Whether vector registers are out of bounds. A function that has a float is then refused.
    pub general_only: bool,
    /// Whether an unaligned access may fault on AArch64.
    pub strict_align: bool,
    /// What the stack is aligned to on entry: 16, or on x86-64 also 8.
    pub stack_align: u8,
    /// A bit for each general register that code must never touch, by the processor's numbers.
    pub reserved: u32,
    /// Whether each target of an indirect branch starts with `endbr64` or `bti`.
    pub landing_pads: bool,
    /// Whether AArch64 code signs its return addresses.
    pub sign_returns: bool,
    /// Whether x86-64 code branches indirectly through retpolines.
    pub retpolines: bool,
    /// The symbol of the host's thunk for that, which is used instead, or `INLAY_NONE`.
    pub indirect_thunk: u32,
    /// The symbol of the host's thunk for returns on x86-64, or `INLAY_NONE`.
    pub return_thunk: u32,
    /// Whether large constants are hidden, with the secret `seed`.
    pub blinding: bool,
    pub seed: u64,
    /// Whether a jump table's index stays within its bounds after a mispredicted check.
    pub confine: bool,
}

impl inlay_target {
    fn new(env: Environment) -> Self {
        Self {
            baseline: false,
            soft_float: env.soft_float,
            general_only: env.general_only,
            strict_align: env.strict_align,
            stack_align: env.stack_align,
            reserved: 0,
            landing_pads: env.landing_pads,
            sign_returns: env.sign_returns,
            retpolines: env.indirect == Indirect::Retpoline,
            indirect_thunk: INLAY_NONE,
            return_thunk: INLAY_NONE,
            blinding: env.blinding.is_some(),
            seed: env.blinding.unwrap_or(0),
            confine: env.confine,
        }
    }

    pub fn decode(&self) -> Host {
        let mut target = if self.baseline { Host::default() } else { detect_host() };
        let (env, symbol) = (&mut target.env, |number| optional(number).map(Symbol));
        env.soft_float = self.soft_float;
        env.general_only = self.general_only;
        env.strict_align = self.strict_align;
        env.stack_align = self.stack_align;
        for number in (0..32).filter(|number| self.reserved >> number & 1 != 0) {
            env.reserved |= Reg::int(number);
        }
        env.landing_pads = self.landing_pads;
        env.sign_returns = self.sign_returns;
        let otherwise = if self.retpolines { Indirect::Retpoline } else { Indirect::Plain };
        env.indirect = symbol(self.indirect_thunk).map_or(otherwise, Indirect::Thunk);
        env.return_thunk = symbol(self.return_thunk);
        env.blinding = self.blinding.then_some(self.seed);
        env.confine = self.confine;
        target
    }
}

/// This processor, and the ABI that the library was built for.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_target_default() -> inlay_target {
    inlay_target::new(Host::default().env)
}

/// The same, with every restriction and mitigation. The seed should be random, and secret.
#[unsafe(no_mangle)]
pub extern "C" fn inlay_target_kernel(seed: u64) -> inlay_target {
    inlay_target::new(Host::default().env.kernel(seed))
}
