//! From IR to running code, through the public API.

#![cfg(all(target_os = "linux", any(target_arch = "aarch64", target_arch = "x86_64")))]

mod allocation;
mod atomics;
mod calls;
mod files;
mod frames;
mod large;
mod metadata;
mod native;
mod shapes;
mod signatures;

#[global_allocator]
static ALLOCATOR: inlay_testkit::ration::Rationed = inlay_testkit::ration::Rationed;
