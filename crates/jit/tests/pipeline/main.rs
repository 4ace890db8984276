//! From IR to running code, through the public API.

#![cfg(all(target_os = "linux", any(target_arch = "aarch64", target_arch = "x86_64")))]

mod allocation;
mod atomics;
mod calls;
mod context;
mod files;
mod frames;
mod hardening;
mod jit;
mod large;
mod metadata;
mod native;
mod repeatable;
mod restrictions;
mod shapes;
mod signatures;
#[cfg(target_arch = "x86_64")]
mod thunks;

#[global_allocator]
static ALLOCATOR: inlay_testkit::ration::Rationed = inlay_testkit::ration::Rationed;
