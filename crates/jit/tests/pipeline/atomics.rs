//! Atomics under contention, and their misuse.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

use inlay_jit::Type::{I32, I64, Ref};
use inlay_jit::{Access, Address, Builder, MemoryOrder, Pin, Rmw, Signature, text};

use crate::native::{Native, parse};

/// Counts in three ways: by addition, by compare-and-swap, and plainly under a lock.
const COUNTERS: &str = "
func @count(p: i64, n: i64) {
    jump next(n)
next(left: i64):
    old = atomic_rmw add relaxed [p], 1:i64
    jump retry(0)
retry(guess: i64):
    more = add guess, 1
    found = atomic_cas relaxed [p + 8], guess, more
    missed = icmp ne found, guess
    branch missed, retry(found), lock
lock:
    held = atomic_rmw or acquire u8 [p + 24], 1:i32
    branch held, lock, locked
locked:
    plain: i64 = load [p + 16]
    sum = add plain, 1
    store [p + 16], sum
    atomic_store release u8 [p + 24], 0:i32
    rest = sub left, 1
    branch rest, next(rest), done
done:
    return
}";

#[test]
fn threads_lose_no_update() {
    const ROUNDS: u64 = 200_000;
    let module = parse(COUNTERS);
    let native = Native::new(&module, &[]);
    // SAFETY: that is its signature, and `native` outlives the threads.
    let count: extern "C" fn(&[AtomicU64; 4], u64) = unsafe { native.function("count") };
    let words = Default::default();
    thread::scope(|scope| {
        scope.spawn(|| count(&words, ROUNDS));
        count(&words, ROUNDS);
    });
    assert_eq!(words.map(|word| word.load(Relaxed)), [2 * ROUNDS, 2 * ROUNDS, 2 * ROUNDS, 0]);
}

#[test]
fn misuse_is_named() {
    for (line, cause) in [
        ("x: i32 = atomic_load release [p]", "a load cannot release"),
        ("atomic_store acq_rel [p], p", "a store cannot acquire"),
        ("fence relaxed", "a fence cannot be relaxed"),
        ("x: f64 = atomic_load relaxed [p]", "must be an integer or a reference"),
        ("x: i32 = atomic_load relaxed s8 [p]", "must be unsigned"),
        ("x = atomic_rmw add relaxed [p], r", "a reference allows no arithmetic"),
        ("x = atomic_cas relaxed [p], p, r", "must have the type of the access"),
        ("x: i32 = atomic_load relaxed [p + p]", "has no index"),
        ("x = atomic_rmw nand relaxed [p], p", "expected swap"),
        ("x = confine r, p, p", "must be an integer"),
    ] {
        let source = format!("func @f(p: i64, r: ref) {{\n{line}\nreturn\n}}");
        let error = text::parse(&source, &Default::default()).unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn the_builder_computes_what_an_atomic_address_cannot_hold() {
    let mut b = Builder::new();
    b.begin(Signature::c(&[Ref, I32], &[I32]));
    let (element, word) = (Address::new(b.arg(0)).index(b.arg(1), 2), Address::pinned(Pin::P0));
    let old =
        b.atomic_rmw(Rmw::Xor, b.arg(1), Access::Full, element.offset(16), MemoryOrder::AcqRel);
    let wide = b.atomic_load(I64, Access::U16, word, MemoryOrder::Acquire);
    b.atomic_store(wide, Access::Full, word, MemoryOrder::Release);
    let found = b.atomic_cas(old, b.arg(1), Access::U8, word, MemoryOrder::Relaxed);
    b.fence(MemoryOrder::SeqCst);
    b.ret(&[found]);
    expect_test::expect![[r#"
        func(v0: ref, v1: i32) -> i32 {
        b0:
            v2: i64 = refcast v0
            v3: i64 = zext v1
            v4: i64 = shl v3, 2
            v5: i64 = add v2, v4
            v6: i32 = atomic_rmw xor acq_rel [v5 + 16], v1
            v7: i64 = get_pinned pin0
            v8: i64 = atomic_load acquire u16 [v7]
            v9: i64 = get_pinned pin0
            atomic_store release [v9], v8
            v10: i64 = get_pinned pin0
            v11: i32 = atomic_cas relaxed u8 [v10], v6, v1
            fence seq_cst
            return v11
        }
    "#]]
    .assert_eq(&b.finish().unwrap().to_string());
}
