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

use fastrand::Rng;
use inlay_ic::{ClassId, MethodBuilder, MethodId, Profile, ProfileBuilder, Receiver, SiteKind};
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

/// Draws from few ids and positions, so that two profiles overlap.
fn random_profile(rng: &mut Rng) -> Profile {
    fn count(rng: &mut Rng) -> u64 {
        [0, 1, rng.u64(..100), u64::MAX - rng.u64(..100)][rng.usize(..4)]
    }
    fn fill(method: &mut MethodBuilder<'_>, rng: &mut Rng, depth: u32) {
        method.entries(count(rng));
        for _ in 0..rng.u32(..8) {
            let (at, a, b) = (rng.u32(..3), count(rng), count(rng));
            let keys: Vec<_> = (0..rng.u32(..5)).map(|_| (rng.u32(..7), count(rng))).collect();
            let classes = keys.iter().map(|&(key, count)| (ClassId(key), count));
            match rng.u32(..10) {
                0 => method.branch(at, a, b),
                1 => method.switch(at, keys.iter().map(|pair| pair.1), a),
                2 => method.call(at, a),
                3 => method.virtual_call(at, classes),
                4 => method.type_test(at, classes),
                5 => method.indirect_call(at, keys.iter().map(|&(key, n)| (MethodId(key), n))),
                6 => method.megamorphic(at, SiteKind::Virtual, a),
                7 => method.missing_types(at, SiteKind::Indirect, a),
                _ if depth == 3 => continue,
                _ => {
                    let callee = method.callee(at, MethodId(rng.u32(..2)), rng.u64(..2));
                    fill(&mut callee.unwrap(), rng, depth + 1);
                    continue;
                }
            }
            .unwrap();
        }
    }
    let mut builder = ProfileBuilder::new();
    for _ in 0..rng.u32(..6) {
        fill(&mut builder.method(MethodId(rng.u32(..3)), rng.u64(..2)).unwrap(), rng, 0);
        let id = rng.u32(..5);
        builder.name(MethodId(id), &format!("m{id}")).unwrap();
        builder.name(ClassId(id), &"é".repeat(id as usize)).unwrap();
    }
    builder.finish().unwrap()
}
