//! Threads that run code while another replaces it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Barrier, mpsc};

use inlay_inline::{Assumption, InlineTable};
use inlay_ir::Type::{I64, Ref};
use inlay_ir::{Opcode, Resume, Signature};
use inlay_runtime::{CodeCache, CodeInfo, SystemMemory, Thread};

use crate::rig::*;

#[test]
fn what_passes_between_threads_is_send() {
    fn send<T: Send>() {}
    send::<(CodeCache<SystemMemory>, Thread, inlay_runtime::Entry, inlay_runtime::CodeId)>();
    send::<(inlay_codegen::Compiler<inlay_runtime::Host>, inlay_opt::Builder, InlineTable)>();
    let mut rig = Rig::new();
    let code = std::thread::spawn(|| watched(&settings(), None)).join().unwrap();
    let id = rig.install(&code, CodeInfo::default()).unwrap();
    assert_eq!(rig.vm.call(id.address(), 1), Ok(2));
}

/// Each version of a function returns its own number, and assumes that it is the current one.
#[test]
fn threads_never_run_a_version_that_was_invalid_when_they_called() {
    const VERSIONS: u64 = 200;
    let mut rig = Rig::new();
    let (target, current) = (AtomicUsize::new(0), AtomicU64::new(0));
    let (stop, calls) = (AtomicBool::new(false), AtomicUsize::new(0));
    let version = |number: u64| {
        compile(&settings(), UNARY, |b| {
            let (result, object) = (b.i64(number as i64), b.bitcast(Ref, b.arg(0)));
            let entry = state(b, 0, Resume::Execute, &[]);
            b.watch(entry);
            b.call(HELPER, Signature::runtime(&[], &[]), &[]);
            let after = state(b, 1, Resume::AfterCall, &[object]);
            b.watch(after);
            let moved = b.bitcast(I64, object);
            let moved = b.binary_imm(Opcode::Shl, moved, 32);
            let result = b.add(result, moved);
            b.ret(&[result]);
        })
    };
    let mut publish = |number| {
        let info = CodeInfo { assumptions: &[Assumption(number)], ..CodeInfo::default() };
        target.store(rig.install(&version(number), info).unwrap().address(), Release);
        if let Some(old) = number.checked_sub(1) {
            rig.vm.cache().invalidate_assumption(Assumption(old), drop).unwrap();
        }
        current.store(number, Release);
        rig.vm.report();
        (rig.vm.reclaim().len(), rig.vm.cache.clone(), rig.vm.entry)
    };
    let (_, cache, entry) = publish(0);
    let run = || {
        let mut vm = Vm::new(cache.clone(), entry);
        vm.on_exit(|vm, _| {
            vm.thread.roots(|root| *root += 1);
            vm.report();
            std::thread::yield_now();
            Ok(())
        });
        while !stop.load(Relaxed) {
            let address = target.load(Acquire);
            std::thread::yield_now();
            let oldest = current.load(Acquire);
            let result = vm.call(address, 6).unwrap();
            assert!(result == INTERPRETED || (oldest..VERSIONS).contains(&(result - (7 << 32))));
            calls.fetch_add(1, Relaxed);
        }
    };
    let freed: usize = std::thread::scope(|scope| {
        let runners = [(); 3].map(|()| scope.spawn(run));
        let freed = (1..VERSIONS).map(|number| {
            while calls.load(Relaxed) < 4 * number as usize
                && !runners.iter().any(|runner| runner.is_finished())
            {
                std::thread::yield_now();
            }
            publish(number).0
        });
        let freed = freed.sum();
        stop.store(true, Relaxed);
        freed
    });
    rig.vm.report();
    assert_eq!(freed + rig.vm.reclaim().len(), VERSIONS as usize - 1);
}

#[test]
fn a_spinning_loop_leaves_at_its_watch() {
    let mut rig = Rig::new();
    let code = rig.define(UNARY, |b| {
        b.call(HELPER, Signature::runtime(&[], &[]), &[]);
        let head = b.loop_label();
        b.bind(head);
        let state = state(b, 0, Resume::Execute, &[]);
        b.watch(state);
        b.jump(head);
    });
    let (cache, entry, started) = (rig.vm.cache.clone(), rig.vm.entry, Arc::new(Barrier::new(2)));
    let inside = started.clone();
    let runner = std::thread::spawn(move || {
        let mut vm = Vm::new(cache, entry);
        vm.on_exit(move |_, _| {
            inside.wait();
            Ok(())
        });
        vm.call(code.address(), 0)
    });
    started.wait();
    rig.vm.invalidate(code);
    assert_eq!(runner.join().unwrap(), Ok(INTERPRETED));
}

#[test]
fn one_thread_collects_for_another_that_is_parked() {
    struct Parked(*mut Thread);
    // SAFETY: its owner waits until the other thread has finished with it.
    unsafe impl Send for Parked {}

    let mut rig = Rig::new();
    let code = rig.define(Signature::fast(&[Ref], &[Ref]), |b| {
        b.call(HELPER, Signature::runtime(&[], &[]), &[]);
        b.ret(&[b.arg(0)]);
    });
    let ((park, parked), (wake, woken)) = (mpsc::channel(), mpsc::channel());
    let collector = std::thread::spawn(move || {
        let Parked(thread) = parked.recv().unwrap();
        // SAFETY: as above.
        unsafe { &mut *thread }.roots(|root| *root += 8);
        wake.send(()).unwrap();
    });
    rig.vm.on_exit(move |vm, _| {
        park.send(Parked(&raw mut vm.thread)).unwrap();
        woken.recv().unwrap();
        Ok(())
    });
    assert_eq!(rig.vm.call(code.address(), 16), Ok(24));
    collector.join().unwrap();
}
