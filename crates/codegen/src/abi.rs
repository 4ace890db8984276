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

use crate::Settings;
use crate::reg::{Reg, RegSet};

/// Registers that carry values in order, by class.
#[derive(Debug)]
pub struct Carriers {
    /// For integers and references.
    pub int: &'static [Reg],
    /// For floats.
    pub float: &'static [Reg],
}

/// One calling convention.
#[derive(Debug)]
pub struct Convention {
    /// Where arguments go.
    pub args: Carriers,
    /// Where results go.
    pub results: Carriers,
    /// What a callee preserves. It includes the pinned registers and the frame pointer.
    pub callee_saved: RegSet,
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
    /// The table that [`Rules::fixed`](crate::machine::Rules::fixed) indexes.
    pub fixed: &'static [Fixed],
}

impl Registers {
    /// The tables of a convention. A `runtime` call passes values as C does, but preserves more.
    #[inline]
    pub fn convention(&self, conv: CallConv) -> &Convention {
        match conv {
            CallConv::C | CallConv::Runtime => &self.c,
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

    /// What the allocator may use under these settings.
    pub(crate) fn available(&self, settings: &Settings) -> RegSet {
        let link = if settings.frame_pointer { self.frame_pointer } else { Reg::NONE };
        self.allocatable - self.pinned(settings) - link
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
    int: &'static [Reg],
    float: &'static [Reg],
    stack: u32,
}

impl Assigner {
    #[inline]
    pub fn new(carriers: &Carriers) -> Self {
        Self { int: carriers.int, float: carriers.float, stack: 0 }
    }

    #[inline]
    pub fn next(&mut self, ty: Type) -> Passed {
        let regs = if ty.is_float() { &mut self.float } else { &mut self.int };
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
