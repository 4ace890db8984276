//! The layout of a stack frame.
//!
//! The stack pointer stays put between prologue and epilogue, and everything is addressed from it:
//!
//! ```text
//! stack results      |  the caller's
//! stack arguments    |  outgoing area
//! return address, frame pointer, saved registers    Target::saved_bytes
//! padding            |
//! stack slots        |  Frame::locals
//! spill slots        |
//! outgoing area      |  <- stack pointer
//! ```

use inlay_base::{IdVec, Limit, Result};
use inlay_ir::{Body, CallConv, Slot};

use crate::machine::Machine;
use crate::reg::{Reg, RegSet};
use crate::regalloc::Allocation;
use crate::{Environment, STACK_SLACK, Settings, StackLimit, Target};

/// The smallest guard region that a stack may have. No frame skips that far untouched.
pub const PROBE_BYTES: u32 = 4096;

/// Something of the caller's that a frame keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    /// A callee-saved register, or the frame pointer.
    Register(Reg),
    /// The return address.
    ReturnAddress,
}

/// One function's frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    /// The registers to save and restore, apart from a linked frame pointer.
    pub saved: RegSet,
    /// Whether to save the frame pointer and point it at this frame.
    pub linked: bool,
    /// Whether the function makes a call that returns.
    pub calls: bool,
    /// The bytes below the saved registers.
    pub locals: u32,
    /// The whole size, which is also the offset of the stack arguments.
    pub size: u32,
    /// The bytes of stack arguments that returning pops.
    pub popped: u32,
    /// The limit to check, if this function needs the check.
    pub limit: Option<StackLimit>,
    /// Whether the function, and any that it jumps to, starts with a landing pad.
    pub padded: bool,
    /// Whether to sign the return address if it is stored, on a target that can.
    pub signed: bool,
    pub(crate) spills: u32,
}

impl Frame {
    /// An empty frame, with the mitigations of `env`.
    pub(crate) fn hardened(env: &Environment) -> Self {
        Self { padded: env.landing_pads, signed: env.sign_returns, ..Self::default() }
    }

    /// Whether the frame may be built before the limit is checked.
    pub fn is_small(&self) -> bool {
        self.size <= STACK_SLACK / 2
    }

    /// Sizes the frame for `bytes` of locals, with the stack pointer aligned.
    pub(crate) fn reserve<T: Target>(&mut self, bytes: u32) {
        let above = T::saved_bytes(self);
        self.size = (above + bytes).next_multiple_of(16);
        self.locals = self.size - above;
    }

    /// Lays out the frame, and records where each stack slot went.
    pub(crate) fn new<T: Target>(
        target: &T,
        body: &Body,
        machine: &Machine,
        allocation: &Allocation,
        settings: &Settings,
        slot_offsets: &mut IdVec<Slot, u32>,
    ) -> Result<Self> {
        let registers = target.registers();
        let mut saved = allocation.written & registers.convention(body.conv).callee_saved;
        if body.conv == CallConv::C && machine.changes_pins {
            saved |= registers.pinned(settings);
        }

        let spills = machine.outgoing_bytes;
        let mut end = spills as usize + 8 * allocation.slots as usize;
        slot_offsets.clear();
        for slot in body.slots.iter() {
            end = end.next_multiple_of(slot.align as usize);
            slot_offsets.push(end as u32)?;
            end = end.saturating_add(slot.size as usize);
            settings.limits.check(Limit::FrameBytes, end)?;
        }
        settings.limits.check(Limit::FrameBytes, end + machine.incoming_bytes as usize)?;

        let needs_stack = machine.calls || end > 0 || !body.slots.is_empty();
        let mut frame = Self {
            saved,
            linked: settings.frame_pointer && (needs_stack || !saved.is_empty()),
            calls: machine.calls,
            spills,
            ..Self::hardened(target.env())
        };
        if needs_stack {
            frame.reserve::<T>(end as u32);
        } else {
            frame.size = T::saved_bytes(&frame);
        }
        if body.conv == CallConv::Fast {
            frame.popped = machine.incoming_arg_bytes;
        }
        // A tail call can leave more arguments on the stack than it found there.
        let grows = machine.calls || machine.outgoing_bytes > 0;
        frame.limit = settings.stack_limit.filter(|_| grows || !frame.is_small());
        Ok(frame)
    }
}
