//! Threads that call through dispatch caches while another replaces and frees their targets.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use inlay_codegen::Code;
use inlay_front::emit;
use inlay_ic::{ClassId, DispatchTable, InlineCache};
use inlay_ir::Type::I64;
use inlay_ir::{Opcode, Resume, Signature};
use inlay_opt::Builder;
use inlay_runtime::{CodeId, CodeInfo};

use crate::rig::*;

const CLASSES: u32 = 3;
const REPLACEMENTS: u32 = 300;

/// Returns zero if its argument is `class`.
fn target(class: u32) -> Code {
    compile(&settings(), UNARY, |b| {
        let x = b.arg(0);
        let entry = state(b, 0, Resume::Execute, &[x]);
        b.watch(entry);
        let difference = b.binary_imm(Opcode::Xor, x, class.into());
        b.ret(&[difference]);
    })
}

/// Freed memory goes to the next class's target, so a stale or torn entry leads to a wrong one.
#[test]
fn threads_never_reach_the_target_of_another_class() {
    static TABLE: DispatchTable = DispatchTable::new();
    static SEEN: InlineCache = InlineCache::new();
    /// Each class's target. Whoever fills or clears a cache holds this lock.
    static TARGETS: Mutex<Vec<CodeId>> = Mutex::new(Vec::new());
    static MISSES: AtomicUsize = AtomicUsize::new(0);

    // Threads fight over the last site. Each of the others has one class, and misses only once it
    // has been cleared.
    let (mut rig, sites) =
        (Rig::new(), [(); CLASSES as usize + 1].map(|()| TABLE.new_cache().unwrap()));
    let caller = rig.define(UNARY, |b| {
        let mut wrong = b.i64(0);
        for (index, site) in (0..).zip(sites) {
            let number = b.i64(index.into());
            let class = if index < CLASSES { number } else { b.arg(0) };
            let (key, signature) = (b.wrap(class), Signature::runtime(&[I64, I64], &[I64]));
            emit::record_key(b, &SEEN, key);
            let miss = |b: &mut Builder| b.call(HELPER, signature, &[class, number]).get(0);
            let address = emit::dispatch(b, |b| b, site, key, miss);
            let difference = b.call(address, UNARY, &[class]).get(0);
            wrong = b.or(wrong, difference);
        }
        b.ret(&[wrong]);
    });
    let codes = Vec::from_iter((0..CLASSES).map(target));
    for code in &codes {
        TARGETS.lock().unwrap().push(rig.install(code, CodeInfo::default()).unwrap());
    }

    let (cache, entry, stop) = (rig.vm.cache.clone(), rig.vm.entry, AtomicBool::new(false));
    let run = |seed: u64| {
        let (mut vm, mut rng, mut runs) =
            (Vm::new(cache.clone(), entry), fastrand::Rng::with_seed(seed), 0);
        vm.on_exit(move |vm, exit| {
            MISSES.fetch_add(1, Relaxed);
            vm.report();
            let (class, targets) = (exit.arg::<u32>(0), TARGETS.lock().unwrap());
            let address = targets[class as usize].address();
            sites[exit.arg::<usize>(1)].fill(TABLE.intern(ClassId(class), address).unwrap());
            drop(targets);
            // This gives the target time to die before it is called.
            std::thread::yield_now();
            exit.set_result(0, address);
            Ok(())
        });
        vm.on_deopt(|_, deopt| Ok(deopt.finish(&[0])));
        while !stop.load(Relaxed) {
            assert_eq!(vm.call(caller.address(), rng.u32(..CLASSES).into()), Ok(0));
            runs += 1;
        }
        runs
    };

    let runs: usize = std::thread::scope(|scope| {
        let runners = [1, 2, 3].map(|seed| scope.spawn(move || run(seed)));
        let is_running = || !runners.iter().any(|runner| runner.is_finished());
        for class in (0..REPLACEMENTS).map(|round| (round % CLASSES) as usize) {
            let misses = MISSES.load(Relaxed);
            let new = rig.install(&codes[class], CodeInfo::default()).unwrap();
            let mut targets = TARGETS.lock().unwrap();
            let old = std::mem::replace(&mut targets[class], new);
            rig.vm.cache().invalidate(old, |_| TABLE.clear_caches()).unwrap();
            drop(targets);
            rig.vm.report();
            while is_running() && (MISSES.load(Relaxed) == misses || rig.vm.reclaim().is_empty()) {
                std::thread::yield_now();
            }
        }
        stop.store(true, Relaxed);
        runners.map(|runner| runner.join().unwrap()).iter().sum()
    });
    assert!(MISSES.load(Relaxed) < runs * sites.len(), "no call hit the cache");
    let mut keys = Vec::from_iter(SEEN.receivers().map(|receiver| receiver.key.0));
    keys.sort_unstable();
    assert_eq!(keys, Vec::from_iter(0..CLASSES));
}
