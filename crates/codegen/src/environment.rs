//! What the place where code will run demands of it. `docs/hardening.md` is the guide.

use inlay_base::{Error, Result};
use inlay_ir::{Body, Effect, Inst, Opcode, Symbol, Type};

use crate::reg::RegSet;
use crate::{Target, Veneer};

/// The family of conventions that `c` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    /// System V or AAPCS64.
    Standard,
    /// That of Windows and UEFI. It differs only on x86-64.
    Microsoft,
}

/// How x86-64 code calls or jumps to an address in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indirect {
    /// With the instruction for that.
    Plain,
    /// Through a return, which the predictor of indirect branches has no say in.
    Retpoline,
    /// Through the host's thunk, which takes the address in `rax` and keeps every other register.
    Thunk(Symbol),
}

/// The host's ABI, its restrictions and its mitigations. A target ignores what its architecture has
/// no use for. Functions that call each other must have the same environment, apart from the seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Environment {
    /// The `c` convention.
    pub abi: Abi,
    /// Whether `c` passes floats where it would pass integers.
    pub soft_float: bool,
    /// Whether vector registers are out of bounds. A function that has a float is then refused.
    pub general_only: bool,
    /// Whether an unaligned access may fault on AArch64, as it does while the MMU is off.
    pub strict_align: bool,
    /// What the stack is aligned to on entry: 16, or on x86-64 also 8.
    pub stack_align: u8,
    /// The registers that code must never touch.
    pub reserved: RegSet,
    /// Whether each target of an indirect branch starts with `endbr64` or `bti`.
    pub landing_pads: bool,
    /// Whether AArch64 code signs the return addresses that it stores, with key A.
    pub sign_returns: bool,
    /// How x86-64 code branches indirectly.
    pub indirect: Indirect,
    /// If present, x86-64 code returns by jumping to this thunk, which keeps every register.
    pub return_thunk: Option<Symbol>,
    /// If present, a secret seed with which constants of more than 16 bits are hidden.
    pub blinding: Option<u64>,
    /// Whether an index stays within its bounds after a mispredicted check. The compiler sees to
    /// jump tables, and a VM that reads this uses `confine` for its own accesses.
    pub confine: bool,
}

impl Environment {
    /// A program under Linux, with no restriction or mitigation.
    pub const HOSTED: Self = Self {
        abi: Abi::Standard,
        soft_float: false,
        general_only: false,
        strict_align: false,
        stack_align: 16,
        reserved: RegSet::EMPTY,
        landing_pads: false,
        sign_returns: false,
        indirect: Indirect::Plain,
        return_thunk: None,
        blinding: None,
        confine: false,
    };

    /// The same ABI, with every restriction and mitigation. Thunks that are already named stay.
    pub const fn kernel(self, seed: u64) -> Self {
        Self {
            general_only: true,
            strict_align: true,
            stack_align: 8,
            landing_pads: true,
            sign_returns: true,
            indirect: match self.indirect {
                Indirect::Plain => Indirect::Retpoline,
                other => other,
            },
            blinding: Some(seed),
            confine: true,
            ..self
        }
    }

    /// Whether a constant must not appear in the code as it is.
    #[inline(always)]
    pub fn hides(&self, ty: Type, bits: u64) -> bool {
        self.blinding.is_some() && !(-0x8000..=0xffff).contains(&ty.signed(bits))
    }

    /// The key that hides `bits` at this position in a function.
    pub fn key(&self, bits: u64, position: usize) -> u64 {
        let seed = self.blinding.unwrap_or_default();
        mix(mix(mix(seed) ^ bits).wrapping_add(position as u64) ^ seed)
    }

    pub(crate) fn veneer(&self) -> Veneer {
        if self.indirect == Indirect::Plain { Veneer::Plain } else { Veneer::Retpoline }
    }

    /// Checks that `target` can provide its environment.
    pub(crate) fn check<T: Target>(target: &T, pinned: RegSet) -> Result<()> {
        let env = target.env();
        let cause = if !matches!(env.stack_align, 8 | 16) {
            "the stack must be aligned to 8 or 16 bytes"
        } else if !(env.reserved - target.registers().reservable).is_empty() {
            "a reserved register has a fixed role on this target"
        } else if !(env.reserved & pinned).is_empty() {
            "a reserved register is also pinned"
        } else {
            return Ok(());
        };
        Err(Error::Invalid { operation: "compile", cause })
    }

    /// Checks that `body` needs nothing that the environment of `target` lacks.
    pub(crate) fn admit<T: Target>(target: &T, body: &Body) -> Result<()> {
        let env = target.env();
        let align = u32::from(env.stack_align).max(T::LEAST_STACK_ALIGN);
        if body.slots.iter().any(|slot| slot.align > align) {
            let cause = "the stack is aligned to only 8 bytes, so a slot cannot be aligned to 16";
            return Err(Error::Invalid { operation: "slot", cause });
        }
        match env.general_only.then(|| float_operation(body)).flatten() {
            Some(op) => {
                let cause =
                    "a float needs vector registers, and only general registers are allowed";
                Err(Error::Invalid { operation: op.name(), cause })
            }
            None => Ok(()),
        }
    }
}

/// The instruction to blame for a function's floats. Arithmetic says more than what feeds it.
#[cold]
fn float_operation(body: &Body) -> Option<Opcode> {
    let floats = || body.insts.iter().filter(|inst| inst.ty.is_float() && inst.op != Opcode::Nop);
    let arithmetic = floats().find(|inst: &&Inst| inst.op.effect() == Effect::Pure);
    let returned = body.results.iter().any(|ty| ty.is_float()).then_some(Opcode::Return);
    arithmetic.or_else(|| floats().next()).map(|inst| inst.op).or(returned)
}

/// The finaliser of SplitMix64.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
