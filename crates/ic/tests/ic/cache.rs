use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use fastrand::Rng;
use inlay_ic::{Counter, InlineCache, Key, State};

fn listed(cache: &InlineCache) -> Vec<(u32, u64)> {
    crate::pairs(&cache.receivers().collect::<Vec<_>>())
}

fn first_counter(cache: &InlineCache) -> &Counter {
    // SAFETY: this is the documented layout.
    unsafe { &*((cache.address() + InlineCache::FIRST_COUNT_OFFSET) as *const Counter) }
}

#[test]
fn each_new_key_advances_the_state() {
    use State::{Megamorphic, Monomorphic, Polymorphic};
    let cache = InlineCache::new();
    assert_eq!((cache.state(), cache.total(), listed(&cache)), (State::Uninitialized, 0, vec![]));
    for (key, state) in (0..).zip([Monomorphic, Polymorphic, Polymorphic, Polymorphic, Megamorphic])
    {
        for _ in 0..=key {
            cache.record(Key(key));
            assert_eq!(cache.state(), state);
        }
    }
    assert_eq!(listed(&cache), [(4, 5), (3, 4), (2, 3), (1, 2), (0, 1)]);
    cache.record(Key::MISSING);
    assert_eq!((cache.state(), cache.total()), (State::MissingTypes, 16));
}

#[test]
fn a_missing_key_takes_no_entry_and_gives_no_count() {
    let cache = InlineCache::new();
    cache.record(Key::MISSING);
    cache.record(Key(1));
    assert_eq!((cache.state(), cache.total()), (State::MissingTypes, 2));
    assert_eq!(listed(&cache), [(1, 1)]);
}

#[test]
fn counts_saturate() {
    let cache = InlineCache::new();
    cache.record(Key(1));
    first_counter(&cache).add(u32::MAX - 2);
    for key in [1, 1, 1, 2] {
        cache.record(Key(key));
        cache.record_extern(Key(key));
    }
    assert_eq!(listed(&cache), [(1, u32::MAX.into()), (2, 2)]);
    assert_eq!(cache.total(), u64::from(u32::MAX) + 2);
}

#[test]
fn the_documented_sequence_records_as_the_method_does() {
    let (inline, plain) = (InlineCache::new(), InlineCache::new());
    let miss: extern "C" fn(&InlineCache, Key) = InlineCache::record_extern;
    let mut hits = 0;
    for key in [5, 5, 6, 5, 7, 8, 9, 5, 9] {
        plain.record(Key(key));
        // SAFETY: this is the documented layout, and no other thread has the cache.
        if unsafe { *((inline.address() + InlineCache::FIRST_KEY_OFFSET) as *const u32) } == key {
            first_counter(&inline).increment();
            hits += 1;
        } else {
            miss(&inline, Key(key));
        }
    }
    assert_eq!((listed(&inline), inline.total(), hits), (listed(&plain), 9, 3));
}

#[test]
fn a_late_dominant_receiver_comes_first() {
    let cache = InlineCache::new();
    (0..1000).for_each(|step| cache.record(Key(step % 10)));
    for step in 0..5000 {
        [99, 99, 100 + step].into_iter().for_each(|key| cache.record(Key(key)));
    }
    let (key, count) = listed(&cache)[0];
    assert_eq!((cache.state(), cache.total(), key), (State::Megamorphic, 16_000, 99));
    assert!((9_900..=10_000).contains(&count), "{count}");
}

#[test]
fn counts_keep_within_their_stated_bounds() {
    for seed in 0..300 {
        let (mut rng, cache, mut truth) = (Rng::with_seed(seed), InlineCache::new(), [0; 16]);
        (0..4).for_each(|key| cache.record(Key(key)));
        truth[..4].fill(1);
        for _ in 0..rng.u32(1..6) {
            let (favourite, share) = (rng.u32(..16), rng.u32(..100));
            for _ in 0..rng.u32(..400) {
                let key = if rng.u32(..100) < share { favourite } else { rng.u32(..16) };
                cache.record(Key(key));
                truth[key as usize] += 1;
            }
        }
        assert_eq!(cache.total(), truth.iter().sum());
        let (found, late) = (listed(&cache), truth[4..].iter().sum::<u64>());
        for (key, truth) in (0..).zip(truth) {
            let count = found.iter().filter(|pair| pair.0 == key).map(|pair| pair.1).sum::<u64>();
            let slack = if key < 4 { 0 } else { late / 3 };
            assert!(count <= truth && truth - count <= slack, "seed {seed}, key {key}");
        }
    }
}

#[test]
fn racing_threads_never_give_a_count_to_another_key() {
    const ROUNDS: u32 = 200_000;
    let (cache, done) = (&InlineCache::new(), AtomicBool::new(false));
    // Keys below 100 come in bursts that win a place and lose it. Each other key occurs once.
    let check = || {
        let mut found = listed(cache);
        assert!(found.iter().all(|&(key, count)| key < 100 || count <= 1), "{found:?}");
        found.sort();
        assert!(found.windows(2).all(|pair| pair[0].0 != pair[1].0), "{found:?}");
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                check();
            }
        });
        thread::scope(|scope| {
            for thread in 1..=3 {
                scope.spawn(move || {
                    for step in 0..ROUNDS {
                        let key = if step % 64 < 8 { step / 64 % 100 } else { thread << 24 | step };
                        cache.record(Key(key));
                    }
                });
            }
        });
        done.store(true, Relaxed);
    });
    check();
    assert_eq!(cache.state(), State::Megamorphic);
    assert!((1..=u64::from(3 * ROUNDS)).contains(&cache.total()));
}
