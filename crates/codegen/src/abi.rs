//! A target's registers and calling conventions, as tables.
//!
//! Values that find no register go on the stack in order, eight bytes each. The caller reserves the
//! arguments' area at its stack pointer and the results' area right above it, each a multiple of 16
//! bytes. A `fast` callee pops the arguments, so a tail call can change their size while the results
//! stay where they are.
//!
//! An `i32` in a register always has zeros above it. C does not promise that, so whatever comes from
//! the C convention, or from a runtime helper, is extended on arrival.

use inlay_ir::{CallConv, Pin, Type};

use crate::reg::{Reg, RegSet};
use crate::{Environment, Settings};

/// Registers that carry values in order, by class.
#[derive(Clone, Copy, Debug)]
pub struct Carriers {
    /// For integers and references.
    pub int: &'static [Reg],
    /// For floats.
    pub float: &'static [Reg],
    /// Whether floats travel as integers do.
    pub soft: bool,
    /// Whether each value uses up a register of both classes.
    pub positional: bool,
    /// The bytes at the start of the stack area that are the callee's to use.
    pub home: u32,
}

impl Carriers {
    /// Each class has its own sequence of registers.
    pub const fn new(int: &'static [Reg], float: &'static [Reg]) -> Self {
        Self { int, float, soft: false, positional: false, home: 0 }
    }
}

/// One calling convention.
#[derive(Clone, Copy, Debug)]
pub struct Convention {
    /// Where arguments go.
    pub args: Carriers,
    /// Where results go.
    pub results: Carriers,
    /// What a callee preserves. It includes the pinned registers and the frame pointer.
    pub callee_saved: RegSet,
}

impl Convention {
    /// The same convention on a soft-float host.
    pub const fn soft(mut self) -> Self {
        (self.args.soft, self.results.soft) = (true, true);
        self
    }
}

/// Registers that one kind of instruction cannot do without. Its other operands avoid them, and its
/// encoder moves the two named here in and out if they lie elsewhere.
#[derive(Debug)]
pub struct Fixed {
    /// What it overwrites.
    pub clobbers: RegSet,
    /// A source that may lie in `clobbers`, and the best place for it.
    pub input: Option<(usize, Reg)>,
    /// If present, the result may lie in `clobbers`, and this is the best place for it.
    pub output: Option<Reg>,
}

/// Everything that the core needs to know of a target's registers.
#[derive(Debug)]
pub struct Registers {
    /// What the allocator may use, unless it is pinned or links the frames.
    pub allocatable: RegSet,
    /// What an [`Environment`] may reserve.
    pub reservable: RegSet,
    /// The registers to try first for a value with no other preference.
    pub preferred: RegSet,
    /// The frame pointer.
    pub frame_pointer: Reg,
    /// The register of each [`Pin`].
    pub pins: [Reg; 4],
    /// Holds the address for an indirect call. It is caller-saved and carries no argument. A throw
    /// overwrites it.
    pub callee: Reg,
    /// The platform's C convention.
    pub c: Convention,
    /// Inlay's own convention.
    pub fast: Convention,
    /// Where a `runtime` call passes its values. It is the same in every environment.
    pub runtime: Convention,
    /// The table that [`Rules::fixed`](crate::machine::Rules::fixed) indexes.
    pub fixed: &'static [Fixed],
}

impl Registers {
    /// The tables of a convention. A `runtime` call preserves more than its table says.
    #[inline]
    pub(crate) fn convention(&self, conv: CallConv) -> &Convention {
        match conv {
            CallConv::C => &self.c,
            CallConv::Runtime => &self.runtime,
            CallConv::Fast => &self.fast,
        }
    }

    /// The register of a pin.
    #[inline]
    pub fn pin(&self, pin: Pin) -> Reg {
        self.pins[pin as usize]
    }

    pub(crate) fn pinned(&self, settings: &Settings) -> RegSet {
        RegSet::of(&self.pins[..self.pins.len().min(settings.pinned.into())])
    }

    /// What code may touch in this environment.
    pub(crate) fn permitted(&self, env: &Environment) -> RegSet {
        let vectors = if env.general_only { RegSet::FLOAT } else { RegSet::EMPTY };
        self.allocatable - env.reserved - vectors
    }

    /// What the allocator may use under these settings.
    pub(crate) fn available(&self, env: &Environment, settings: &Settings) -> RegSet {
        let link = if settings.frame_pointer { self.frame_pointer } else { Reg::NONE };
        self.permitted(env) - self.pinned(settings) - link
    }
}

/// Where a convention puts one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passed {
    Reg(Reg),
    /// At this offset in its area of the stack.
    Stack(u32),
}

/// Hands out places to the values of one list.
pub(crate) struct Assigner {
    /// The registers that are left.
    rest: Carriers,
    stack: u32,
}

impl Assigner {
    #[inline]
    pub fn new(carriers: &Carriers) -> Self {
        Self { rest: *carriers, stack: carriers.home }
    }

    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn next(&mut self, ty: Type) -> Passed {
        let Carriers { int, float, soft, positional, .. } = &mut self.rest;
        let (regs, others) = if ty.is_float() && !*soft { (float, int) } else { (int, float) };
        if *positional {
            others.split_off_first();
        }
        regs.split_off_first().map(|&reg| Passed::Reg(reg)).unwrap_or_else(|| {
            let offset = self.stack;
            self.stack = offset.saturating_add(8).min(1 << 28);
            Passed::Stack(offset)
        })
    }

    /// The size of the stack area for these types. It saturates far above any frame limit.
    pub fn area(carriers: &Carriers, types: impl Iterator<Item = Type>) -> u32 {
        let mut assigner = Self::new(carriers);
        types.for_each(|ty| _ = assigner.next(ty));
        assigner.stack.next_multiple_of(16)
    }
}
