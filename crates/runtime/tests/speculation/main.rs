//! Runs compiled code that calls helpers, collects, throws, deoptimises and is invalidated.

#![cfg(all(feature = "std", target_os = "linux"))]

mod calls;
mod cycles;
mod deopt;
mod dispatch;
mod failure;
mod invalidate;
mod reclaim;
mod rig;
mod stacks;
mod threads;

#[global_allocator]
static ALLOCATOR: inlay_testkit::ration::Rationed = inlay_testkit::ration::Rationed;
