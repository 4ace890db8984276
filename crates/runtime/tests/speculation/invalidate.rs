//! Assumptions, and code that has lost them.

use inlay_codegen::metadata::{Patch, Writer};
use inlay_inline::Assumption;
use inlay_ir::Reason;
use inlay_runtime::{CodeInfo, InstallError, MemoryError};

use crate::rig::*;

/// Breaks an assumption, and gives the tags of the code that died.
fn break_assumption(vm: &Vm, assumption: u64) -> (Result<(), MemoryError>, Vec<u64>) {
    let mut died = Vec::new();
    let result =
        vm.cache().invalidate_assumption(Assumption(assumption), |code| died.push(code.tag()));
    (result, died)
}

/// Makes a deoptimisation append its position, plus five, to the digits of its local.
fn show_positions(vm: &mut Vm) {
    vm.on_deopt(|_, deopt| {
        assert_eq!(deopt.reason(), Reason::INVALIDATED);
        let local = deopt.frames().next().unwrap().locals.next().unwrap().unwrap();
        let result = local.bits * 10 + 5 + u64::from(deopt.location().pos);
        Ok(deopt.finish(&[result]))
    });
}

#[test]
fn a_direct_caller_does_not_enter_invalid_code() {
    let mut rig = Rig::new();
    let callee = rig.assuming(&[7], None);
    let caller = rig.assuming(&[8], Some(callee));
    show_positions(&mut rig.vm);
    assert_eq!(rig.vm.call(caller.address(), 1), Ok(3));
    assert_eq!(break_assumption(&rig.vm, 7), (Ok(()), vec![0]));
    rig.vm.on_exit(|_, _| panic!("the invalid code ran"));
    assert_eq!(rig.vm.call(caller.address(), 1), Ok(15 + 1));
    assert_eq!([callee, caller].map(|code| rig.vm.cache().is_valid(code)), [false, true]);
}

#[test]
fn running_frames_deoptimise_when_control_returns_to_them() {
    let mut rig = Rig::new();
    let inner = rig.assuming(&[7], None);
    let middle = rig.assuming(&[8], Some(inner));
    let outer = rig.assuming(&[9, 7], Some(middle));
    show_positions(&mut rig.vm);
    rig.vm.on_exit(|vm, _| {
        assert_eq!(break_assumption(vm, 7), (Ok(()), vec![0, 2]));
        assert_eq!(vm.thread.frames().count(), 3);
        Ok(())
    });
    assert_eq!(rig.vm.call(outer.address(), 1), Ok((16 + 1) * 10 + 6));
}

#[test]
fn code_dies_once_with_any_of_its_assumptions() {
    let mut rig = Rig::new();
    let sets: [&[u64]; 6] = [&[1, 2], &[2, 2, 3], &[1, 3], &[3], &[], &[3, 1]];
    let codes = sets.map(|assumptions| rig.assuming(assumptions, None));
    let mut died = Vec::new();
    (0..2).for_each(|_| rig.vm.cache().invalidate(codes[2], |code| died.push(code)).unwrap());
    assert_eq!(died, [codes[2]]);
    for (assumption, expected) in [(4, &[][..]), (3, &[1, 3, 5]), (3, &[]), (2, &[0]), (1, &[])] {
        assert_eq!(break_assumption(&rig.vm, assumption), (Ok(()), expected.to_vec()));
    }
    assert_eq!(rig.vm.call(codes[4].address(), 1), Ok(2));
    // A fact can become true again.
    rig.assuming(&[3], None);
    assert_eq!(break_assumption(&rig.vm, 3), (Ok(()), vec![6]));
}

#[test]
fn installation_checks_the_assumptions() {
    let rig = Rig::new();
    let info = CodeInfo { assumptions: &[Assumption(4), Assumption(5)], ..CodeInfo::default() };
    let code = watched(&rig.settings, None);
    let error = rig.vm.cache().install(&code, info, |_| None, |fact| fact.0 != 5).unwrap_err();
    assert_eq!(
        (error, &*error.to_string()),
        (InstallError::Broken(Assumption(5)), "assumption 5 no longer holds")
    );

    let unwatched = compile(&rig.settings, UNARY, |b| b.ret(&[b.arg(0)]));
    let result = rig.vm.cache().install(&unwatched, info, |_| None, |_| true);
    assert_eq!(result, Err(InstallError::Malformed("it has assumptions, but no watch")));

    let mut short = code;
    short.bytes.truncate(1);
    let result = rig.vm.cache().install(&short, info, |_| None, |_| true);
    assert_eq!(result, Err(InstallError::Malformed("a watch lies outside it")));
    assert_eq!(break_assumption(&rig.vm, 4), (Ok(()), vec![]));
}

#[test]
fn a_patch_that_is_not_one_store_is_refused() {
    let mut rig = Rig::new();
    let mut code = watched(&rig.settings, None);
    for (offset, len) in (0..5).flat_map(|offset| (0..9).map(move |len| (offset, len))) {
        let mut writer = Writer::default();
        writer.patch(Patch { offset, bytes: &[0; 8][..len] }).unwrap();
        writer.finish(&mut code.metadata).unwrap();
        let is_one_store = len == 1 || [(0, 4), (4, 4)].contains(&(offset, len));
        let refusal = InstallError::Malformed("a watch is not one byte or one aligned word");
        let error = rig.install(&code, CodeInfo::default()).err();
        assert_eq!(error, (!is_one_store).then_some(refusal), "{len} bytes at {offset}");
    }
}

#[test]
fn a_failed_invalidation_is_reported_and_can_be_repeated() {
    let mut rig = Rig::new();
    let codes = [(); 3].map(|()| rig.assuming(&[1], None));
    rig.vm.cache().space().memory().fail_after.set(Some(1));
    let failure = MemoryError { operation: "patch", code: 12 };
    assert_eq!(break_assumption(&rig.vm, 1), (Err(failure), vec![0]));
    assert_eq!(codes.map(|code| rig.vm.cache().is_valid(code)), [false, true, true]);
    assert_eq!(break_assumption(&rig.vm, 1), (Ok(()), vec![1, 2]));
    assert_eq!(codes.map(|code| rig.vm.call(code.address(), 0)), [Ok(INTERPRETED); 3]);
}
