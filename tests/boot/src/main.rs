//! Images that run Inlay with no operating system. `cargo xtask boot` and `cargo xtask size` build
//! them, and start them under QEMU. `docs/kernels.md` says what they check.

#![cfg_attr(any(target_os = "none", target_os = "uefi"), no_std, no_main)]

#[cfg(any(target_os = "none", target_os = "uefi"))]
extern crate alloc;

#[cfg(target_os = "none")]
mod bare;
#[cfg(any(target_os = "none", target_os = "uefi"))]
mod board;
#[cfg(any(target_os = "none", target_os = "uefi"))]
mod code;
#[cfg(any(target_os = "none", target_os = "uefi"))]
mod guests;
#[cfg(any(target_os = "none", target_os = "uefi"))]
mod heap;
#[cfg(target_os = "none")]
mod measure;
#[cfg(target_os = "uefi")]
mod uefi;

#[cfg(not(any(target_os = "none", target_os = "uefi")))]
fn main() -> Result<(), &'static str> {
    Err("this is for bare metal and UEFI: run `cargo xtask boot`")
}
