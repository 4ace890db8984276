//! What a test module may count on, and what is observed of it.
//!
//! A run calls `@main`, a `c` function that returns one `i64`. Its parameters are the first few of
//! [`MAIN_PARAMS`], and the very first is the address of a scratch buffer. The memory after the
//! buffer faults. The module may use the [`External`]s. It must end soon, and within its stack.
//! Every run starts from the same buffer and arguments, so a module's text is all that is needed to
//! repeat it.
//!
//! If `@main` is `fast` instead, the module runs in the [`vm`](crate::vm), and may use its helpers.

use std::fmt;

use inlay_ir::Type::{self, F32, F64, I32, I64, Ref};
use inlay_ir::{CallConv, Module, Signature, SourcePos, Symbol, TrapCode};

use crate::dice::{Dice, seeded_bytes};

/// The size of the scratch buffer.
pub const BUFFER_BYTES: usize = 2048;

/// The buffer starts with a word that is zero, which a compiler cannot know.
pub const ZERO_OFFSET: i32 = 0;

/// The code of accesses that may fault. Such loads may be reordered, so their position is ignored.
pub const FAULT: TrapCode = TrapCode::user(0).unwrap();

/// Enough integers and floats that every C convention passes some of each on the stack.
pub const MAIN_PARAMS: [Type; 20] = [
    I64, I32, F64, I64, F32, I32, F64, Ref, F32, I32, F64, I64, F32, I32, F64, F32, I32, F64, F32,
    I64,
];

/// The buffer at the start of a run: edge cases of every type.
pub fn initial_buffer() -> Vec<u8> {
    let bytes = seeded_bytes(1, 8 * BUFFER_BYTES);
    let mut dice = Dice::new(&bytes);
    let mut buffer = vec![0; 8];
    while buffer.len() < BUFFER_BYTES {
        let ty = dice.ty();
        for _ in 0..8 / ty.bytes() {
            buffer.extend(&dice.bits(ty).to_le_bytes()[..ty.bytes() as usize]);
        }
    }
    buffer
}

/// The arguments of `@main`. Those of 32 bits have other bits above them, as C allows.
pub fn main_args(buffer: u64) -> [u64; 20] {
    let bytes = seeded_bytes(2, 512);
    let mut dice = Dice::new(&bytes);
    let mut args = MAIN_PARAMS.map(|ty| dice.bits(ty) | !ty.mask() & 0xdead_beef << 32);
    args[0] = buffer;
    args
}

/// A symbol that every run supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum External {
    /// `@scratch`: the buffer. The next four are `c` functions.
    Scratch,
    /// `@mix`: takes [`MAIN_PARAMS`] and returns an `i32`, with other bits above it.
    Mix,
    /// `@words(i32, f64) -> i64, i64`.
    Words,
    /// `@floats(f32, i64) -> f64, f64`.
    Floats,
    /// `@poke(address: i64, n: i64)`: adds `n` to the eight bytes at `address`.
    Poke,
    /// `@heap`: the word with the address of the first object. The rest are the VM's helpers.
    Heap,
    /// `@collect()`: only collects, as every helper does.
    Collect,
    /// `@make(i32, ref, i64, i32, i64, i64) -> ref, i32`: gives an object and a number.
    Make,
    /// `@raise(n: i32) -> i64`: adds one to `pin1`, and throws if `n` is odd.
    Raise,
    /// `@invalidate(n: i32)`: invalidates all code if `n` is odd.
    Invalidate,
}

/// Whether `module` runs in the [`vm`](crate::vm).
pub fn needs_vm(module: &Module) -> bool {
    let main = module.lookup("main").and_then(|main| module.function(main));
    main.is_some_and(|main| main.conv == CallConv::Fast)
}

impl External {
    /// A module with only these, in which `Symbol(external as u32)` names each.
    pub(crate) fn module() -> Module {
        let mut module = Module::default();
        for external in Self::ALL {
            module.declare(external.name()).expect("the name is new");
        }
        module
    }

    /// Every external, in the order in which generated modules declare them.
    pub const ALL: [Self; 10] = [
        Self::Scratch,
        Self::Mix,
        Self::Words,
        Self::Floats,
        Self::Poke,
        Self::Heap,
        Self::Collect,
        Self::Make,
        Self::Raise,
        Self::Invalidate,
    ];

    /// The symbol's name.
    pub fn name(self) -> &'static str {
        [
            "scratch",
            "mix",
            "words",
            "floats",
            "poke",
            "heap",
            "collect",
            "make",
            "raise",
            "invalidate",
        ][self as usize]
    }

    /// The external that `symbol` stands for in `module`.
    pub fn of(module: &Module, symbol: Symbol) -> Option<Self> {
        Self::ALL.into_iter().find(|external| module.name(symbol) == Some(external.name()))
    }

    /// The signature, unless this is data.
    pub fn signature(self) -> Option<Signature<'static>> {
        match self {
            Self::Scratch | Self::Heap => None,
            Self::Mix => Some(Signature::c(&MAIN_PARAMS, &[I32])),
            Self::Words => Some(Signature::c(&[I32, F64], &[I64, I64])),
            Self::Floats => Some(Signature::c(&[F32, I64], &[F64, F64])),
            Self::Poke => Some(Signature::c(&[I64, I64], &[])),
            Self::Collect => Some(Signature::runtime(&[], &[])),
            Self::Make => Some(Signature::runtime(&[I32, Ref, I64, I32, I64, I64], &[Ref, I32])),
            Self::Raise => Some(Signature::runtime(&[I32], &[I64])),
            Self::Invalidate => Some(Signature::runtime(&[I32], &[])),
        }
    }
}

/// The results of the externals that have any: two words that depend on every bit of `args`.
pub fn digest(args: &[u64]) -> [u64; 2] {
    let mix =
        |hash: u64, arg: &u64| (hash.rotate_left(23) ^ arg).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    [1, 2].map(|start| args.iter().fold(start, mix).rotate_left(32))
}

/// What `@poke` does to the bytes at its address.
pub fn poke(bytes: &mut [u8; 8], n: u64) {
    *bytes = u64::from_le_bytes(*bytes).wrapping_add(n).to_le_bytes();
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// `@main` returned this.
    Returned(u64),
    /// The module trapped.
    Trapped(TrapCode, SourcePos),
    /// An exception left `@main`.
    Threw,
}

impl End {
    /// A trap, without its position if that is free to vary.
    pub fn trap(code: TrapCode, pos: SourcePos) -> Self {
        Self::Trapped(code, if code == FAULT { SourcePos::default() } else { pos })
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(bits) => write!(f, "return {bits:#x}"),
            Self::Trapped(code, pos) => write!(f, "trap {code} at {}", pos.0),
            Self::Threw => f.write_str("throw"),
        }
    }
}

/// All that is observed of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The result or the trap.
    pub end: End,
    /// The scratch buffer afterwards.
    pub buffer: Vec<u8>,
    /// Each deoptimisation, with its frames, and anything that the collector found wrong.
    pub events: Vec<String>,
}

impl Outcome {
    /// Describes the first difference from the `expected` outcome, if there is one.
    pub fn check(&self, expected: &Self) -> Result<(), String> {
        let count = self.events.len().max(expected.events.len());
        let mut events =
            (0..count).map(|index| (self.events.get(index), expected.events.get(index)));
        if let Some((got, expected)) = events.find(|(got, expected)| got != expected) {
            return Err(format!("got the event {got:?}, expected {expected:?}"));
        }
        if self.end != expected.end {
            return Err(format!("got `{}`, expected `{}`", self.end, expected.end));
        }
        let words = self.buffer.as_chunks().0.iter().zip(expected.buffer.as_chunks().0);
        let words = words.map(|(a, b)| (u64::from_le_bytes(*a), u64::from_le_bytes(*b)));
        match words.enumerate().find(|(_, (got, expected))| got != expected) {
            Some((word, (got, expected))) => {
                Err(format!("buffer + {} holds {got:#018x}, expected {expected:#018x}", word * 8))
            }
            None => Ok(()),
        }
    }
}
