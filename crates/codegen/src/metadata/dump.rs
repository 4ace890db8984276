//! The registers that a runtime stub saves.

use crate::reg::Reg;

/// What a [runtime stub](crate::Compiler::runtime_stub) hands to its helper. Changes to the
/// registers take effect when the helper returns.
///
/// The arguments and results of a `runtime` call are in the registers that
/// [`Registers::runtime`](crate::abi::Registers::runtime) names.
#[derive(Clone, Debug)]
#[repr(C)]
pub struct Dump {
    /// Each register that code may touch, and the frame pointer, by [`Reg::index`]. The other
    /// entries, and the bits above an `f32`, are arbitrary.
    pub registers: [u64; Reg::COUNT],
    /// The address after the call to the stub, signed if the stub signs its own.
    pub return_address: u64,
    /// The caller's stack pointer.
    pub stack_pointer: u64,
    /// Zero at first. To throw, set it to the address of a [landing](super::Site::landing), and
    /// make the registers what that frame had in them at its call.
    pub resume_address: u64,
    /// To throw, set this to the stack pointer of the frame that catches.
    pub resume_stack_pointer: u64,
}
