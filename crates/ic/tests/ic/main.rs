//! Tests of the public API.

mod binary;
mod cache;
mod counters;
mod dispatch;
#[cfg(feature = "std")]
mod file;
mod memory;
mod resolve;
mod snapshot;
mod text;

use inlay_ic::{MethodBuilder, MethodId, Profile, ProfileBuilder, Receiver};
use inlay_testkit::ration::Rationed;

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

/// Stands for the files that users have stored, so it must never change.
const VERSION_1: &[u8] = include_bytes!("fixtures/version-1.profile");

fn pairs<'a>(receivers: impl IntoIterator<Item = &'a Receiver>) -> Vec<(u32, u64)> {
    receivers.into_iter().map(|receiver| (receiver.key.0, receiver.count)).collect()
}

/// A profile of method 0, with fingerprint 0.
fn one_method(fill: impl FnOnce(&mut MethodBuilder<'_>)) -> Profile {
    let mut builder = ProfileBuilder::new();
    fill(&mut builder.method(MethodId(0), 0).unwrap());
    builder.finish().unwrap()
}
