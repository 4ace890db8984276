//! Failed allocations, of heap and of code memory.

use inlay_codegen::Compiler;
use inlay_inline::Assumption;
use inlay_runtime::{CodeCache, CodeInfo, InstallError, detect_host};
use inlay_testkit::ration::{live_bytes, with_allocations};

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
