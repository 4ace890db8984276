//! Failed allocations, of heap and of code memory.

use std::sync::{Arc, Mutex};

use inlay_codegen::Compiler;
use inlay_inline::Assumption;
use inlay_ir::Symbol;
use inlay_runtime::{CodeCache, CodeInfo, Exit, InstallError, detect_host};
use inlay_testkit::ration::{live_bytes, with_allocations, with_one_failure};

use crate::rig::*;

#[test]
fn each_failed_allocation_in_setting_up_is_an_error_with_no_leak() {
    for allowed in 0.. {
        let before = live_bytes();
        let result = with_allocations(allowed, || {
            let mut cache = CodeCache::new(Flaky::default())?;
            cache.thread()?;
            install_stubs(&mut cache, &mut Compiler::new(detect_host()), &settings())
        });
        assert_eq!(live_bytes(), before);
        match result {
            Ok(_) => return assert!(allowed > 20),
            Err(error) => assert_eq!(error, InstallError::OutOfMemory),
        }
    }
}

/// Installs a large caller with `attempt`, and checks that a failure leaves no trace.
fn check_install(
    attempt: impl FnOnce(&mut Rig, &mut dyn FnMut(&mut Rig)),
) -> Result<(), InstallError> {
    let mut rig = Rig::new();
    let callee = rig.assuming(&[1], None);
    rig.functions.reserve(2);
    let mut code = watched(&rig.settings, Some(callee));
    // This needs a chunk, and nodes of the index, of its own.
    code.bytes.resize(300 << 10, 0).unwrap();
    let assumptions = [1, 2, 3, 4, 5, 6, 7, 8].map(Assumption);
    let info = CodeInfo { assumptions: &assumptions, ..CodeInfo::default() };
    let mut first = Ok(callee);
    attempt(&mut rig, &mut |rig| first = rig.install(&code, info));

    let caller = first.or_else(|_| rig.install(&code, info)).unwrap();
    assert_eq!(rig.vm.call(caller.address(), 1), Ok(3));
    let mut died = Vec::new();
    for assumption in assumptions.into_iter().rev() {
        rig.vm.cache().invalidate_assumption(assumption, |code| died.push(code)).unwrap();
    }
    rig.vm.report();
    assert_eq!((died, rig.vm.reclaim()), (vec![caller, callee], vec![1, 0]));
    assert_eq!(rig.vm.cache().code_at(caller.address()), None);
    assert!(!rig.vm.cache().space().contains(caller.address()));
    first.map(drop)
}

#[test]
fn each_failed_allocation_in_installing_leaves_the_cache_as_it_was() {
    for allowed in 0.. {
        let before = live_bytes();
        let result = check_install(|rig, install| with_allocations(allowed, || install(rig)));
        assert_eq!(live_bytes(), before);
        match result {
            Ok(()) => return assert!(allowed > 15),
            Err(error) => assert_eq!(error, InstallError::OutOfMemory),
        }
    }
}

#[test]
fn so_does_a_failing_provider() {
    for (after, operation) in [(0, "allocate"), (1, "write")] {
        let result = check_install(|rig, install| {
            rig.vm.cache().space().memory().fail_after.set(Some(after));
            install(rig);
        });
        assert!(matches!(result, Err(InstallError::Memory(error)) if error.operation == operation));
    }
}

/// One thing that is done to a cache.
type Step<'a> = &'a mut dyn FnMut(&mut CodeCache<Flaky>) -> Result<(), InstallError>;

/// Takes a cache through its whole life, with `attempt` doing each step until it succeeds. Gives where
/// each function lay, and its bytes once it was invalid.
fn live(mut attempt: impl FnMut(&mut CodeCache<Flaky>, Step<'_>)) -> Vec<(usize, Vec<u8>)> {
    let (settings, compiler) = (&settings(), &mut Compiler::new(detect_host()));
    let cache = Arc::new(Mutex::new(CodeCache::new(Flaky::default()).unwrap()));
    let mut step = |step: Step<'_>| attempt(&mut cache.lock().unwrap(), step);
    let (mut entry, mut functions, captured) = (None, Vec::with_capacity(3), Symbol(7));
    let helper = move |_: &mut Vm, exit: &mut Exit| {
        assert!(exit.arg::<u32>(0) < captured.0);
        Ok(())
    };
    step(&mut |cache| cache.install_helper(compiler, settings, HELPER, helper).map(drop));
    step(&mut |cache| {
        cache
            .install_deopt_helper(compiler, settings, |_: &mut Vm, it| Ok(it.finish(&[9])))
            .map(drop)
    });
    step(&mut |cache| cache.install_entry(compiler, settings, UNARY).map(|it| entry = Some(it)));
    let code = watched(settings, None);
    let info = CodeInfo { assumptions: &[Assumption(1)], ..CodeInfo::default() };
    for _ in 0..3 {
        step(&mut |cache| {
            cache.install(&code, info, |_| None, |_| true).map(|id| functions.push(id))
        });
    }

    let mut vm = Vm::new(cache.clone(), entry.unwrap());
    assert!(functions.iter().all(|id| vm.call(id.address(), 1) == Ok(2)));
    let mut died = Vec::with_capacity(3);
    step(&mut |cache| Ok(cache.invalidate_assumption(Assumption(1), |id| died.push(id))?));
    assert!(died == functions && died.iter().all(|id| vm.call(id.address(), 1) == Ok(9)));
    let installed = died.iter().map(|id| {
        // SAFETY: the code is not yet reclaimed.
        let bytes = unsafe { std::slice::from_raw_parts(id.address() as _, code.bytes.len()) };
        (id.address() % 4096, bytes.to_vec())
    });
    let installed = installed.collect();
    vm.report();
    assert_eq!(vm.reclaim().len(), 3);
    installed
}

#[test]
fn a_step_that_finds_no_heap_leaves_no_trace() {
    let expected = live(|cache, step| step(cache).unwrap());
    let (before, mut failures) = (live_bytes(), 0);
    let found = live(|cache, step| {
        for allowed in 0.. {
            let (result, has_failed) = with_one_failure(allowed, || step(cache));
            assert_eq!(result.err(), has_failed.then_some(InstallError::OutOfMemory));
            if !has_failed {
                break;
            }
            failures += 1;
        }
    });
    assert!(found == expected && failures > 50, "{failures}");
    drop(found);
    assert_eq!(live_bytes(), before);
}

#[test]
fn each_call_of_the_provider_can_fail_and_leaves_no_trace() {
    let expected = live(|cache, step| step(cache).unwrap());
    let mut operations = Vec::with_capacity(100);
    for allowed in 0.. {
        let (before, mut left) = (live_bytes(), Some(allowed));
        let found = live(|cache, step| {
            cache.space().memory().fail_after.set(left);
            let result = step(cache);
            let had_to_fail = left.is_some() && cache.space().memory().fail_after.get().is_none();
            left = cache.space().memory().fail_after.get();
            match result {
                Ok(()) => assert!(!had_to_fail),
                Err(InstallError::Memory(error)) if had_to_fail => {
                    operations.push(error.operation);
                    step(cache).unwrap();
                }
                Err(error) => panic!("{error}"),
            }
        });
        assert_eq!(found, expected, "after call {allowed}");
        drop(found);
        assert_eq!(live_bytes(), before);
        if left.is_some() {
            break;
        }
    }
    operations.dedup();
    assert_eq!(operations, ["allocate", "write", "patch"]);
}
