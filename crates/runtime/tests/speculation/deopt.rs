//! Failing guards.

use std::cell::Cell;
use std::rc::Rc;

use inlay_ir::Type::{F32, F64, I32, I64, Ref};
use inlay_ir::{IntCond, Opcode, Reason, Resume, Signature, Type, Value};
use inlay_opt::{Address, CallOptions, FrameState};
use inlay_runtime::{DeoptFrame, Thrown, Typed};
use inlay_testkit::ration::with_allocations;

use crate::rig::*;

type Values = Vec<Option<(Type, u64)>>;

fn describe(frame: DeoptFrame<'_>) -> (u32, u32, Resume, Values, Values) {
    let pair = |value: Option<Typed>| value.map(|Typed { ty, bits }| (ty, bits));
    let (locals, stack) = (frame.locals.map(pair).collect(), frame.stack.map(pair).collect());
    (frame.location.method.0, frame.location.pos, frame.resume, locals, stack)
}

#[test]
fn a_failing_guard_hands_over_every_inlined_frame() {
    let mut rig = Rig::new();
    let code = rig.define(UNARY, |b| {
        let x = b.arg(0);
        let (narrow, float) = (b.wrap(x), b.bitcast(F64, x));
        let (minus, half, null) = (b.i32(-1), b.f32(0.5), b.null());
        let frames: [(_, &[Value], &[Value]); 3] = [
            (Resume::InCall, &[x, Value::NONE], &[null]),
            (Resume::InCall, &[], &[]),
            (Resume::AfterCall, &[float, half], &[narrow, minus]),
        ];
        let state = (1..).zip(frames).fold(None, |parent, (method, (resume, locals, stack))| {
            Some(b.frame_state(FrameState {
                parent,
                method,
                pos: 10 * method,
                resume,
                locals,
                stack,
            }))
        });
        let large = b.icmp_imm(IntCond::Ugt, x, 100);
        b.deopt_if(large, state.unwrap(), Reason::user(5));
        b.ret(&[x]);
    });
    const X: u64 = 0x4000_0001_8000_0002;
    rig.vm.on_deopt(move |vm, deopt| {
        assert_eq!((deopt.reason(), deopt.code()), (Reason::user(5), code));
        assert_eq!((deopt.location().method.0, deopt.location().pos), (3, 30));
        let locals = vec![Some((F64, X)), Some((F32, 0.5_f32.to_bits().into()))];
        let stack = vec![Some((I32, 0x8000_0002)), Some((I32, 0xffff_ffff))];
        let expected = [
            (1, 10, Resume::InCall, vec![Some((I64, X)), None], vec![Some((Ref, 0))]),
            (2, 20, Resume::InCall, vec![], vec![]),
            (3, 30, Resume::AfterCall, locals, stack),
        ];
        assert_eq!(deopt.frames().map(describe).collect::<Vec<_>>(), expected);
        assert!(deopt.frames().rev().map(describe).eq(expected.into_iter().rev()));
        let mut ends = deopt.frames().map(|frame| frame.location.pos);
        assert_eq!(
            [ends.next(), ends.next_back(), ends.next(), ends.next_back()],
            [Some(10), Some(30), Some(20), None]
        );
        assert_eq!(vm.thread.frames().count(), 0);
        Ok(deopt.finish(&[77]))
    });
    assert_eq!(rig.vm.call(code.address(), 100), Ok(100));
    assert_eq!(rig.vm.call(code.address(), X), Ok(77));
    assert!(rig.vm.cache().is_valid(code));
}

#[test]
fn the_address_of_a_slot_is_good_while_the_helper_runs() {
    let mut rig = Rig::new();
    let code = rig.define(UNARY, |b| {
        let slot = b.slot(8, 8);
        let address = b.slot_addr(slot);
        b.store(b.arg(0), Address::new(address));
        let state = state(b, 0, Resume::Execute, &[address]);
        b.deopt(state, Reason::UNREACHED);
    });
    rig.vm.on_deopt(|_, deopt| {
        let address = deopt.frames().next().unwrap().locals.next().unwrap().unwrap().bits;
        // SAFETY: the slot lies in the deoptimised frame.
        Ok(deopt.finish(&[unsafe { *(address as *const u64) }]))
    });
    assert_eq!(rig.vm.call(code.address(), 41), Ok(41));
}

#[test]
fn results_of_every_type_reach_the_caller() {
    let mut rig = Rig::new();
    // Enough arguments that the function has some to pop.
    let signature = Signature::fast(&[I64; 20], &[F32, I32, Ref, F64, I64]);
    let code = rig.define(signature, |b| {
        let state = state(b, 0, Resume::Execute, &[b.arg(19)]);
        b.deopt(state, Reason::UNREACHED);
    });
    rig.vm.on_deopt(|_, deopt| Ok(deopt.finish(&[!1, !2, !3, !4])));
    let (entry, mut results) = (rig.entry(signature), [9; 5]);
    // SAFETY: the function has the entry's signature.
    unsafe { entry.call(&mut rig.vm, code.address(), &[0; 20], &mut results) }.unwrap();
    assert_eq!(results, [0xffff_fffe, 0xffff_fffd, !3, !4, 0]);
}

#[test]
fn a_throw_from_the_interpreter_skips_the_deoptimised_function() {
    let mut rig = Rig::new();
    let mut catching = |callee, signature, caught_result| {
        rig.define(UNARY, |b| {
            let caught = b.label();
            let options = CallOptions { handler: Some(caught), ..CallOptions::default() };
            b.call_with(callee, signature, &[b.arg(0)], options);
            let state = state(b, 0, Resume::Execute, &[]);
            b.deopt(state, Reason::UNREACHED);
            b.bind(caught);
            let result = b.binary_imm(Opcode::Add, b.arg(0), caught_result);
            b.ret(&[result]);
        })
    };
    let inner = catching(HELPER, Signature::runtime(&[I64], &[]), 10);
    let outer = catching(symbol(inner), UNARY, 20);
    rig.vm.on_deopt(|_, _| Err(Thrown));
    assert_eq!(rig.vm.call(outer.address(), 1), Ok(21));
    assert_eq!(rig.vm.call(inner.address(), 1), Err(Thrown));
}

#[test]
fn invalidating_deoptimising_throwing_and_reclaiming_do_not_allocate() {
    let mut rig = Rig::new();
    let code = rig.assuming(&[1, 2], None);
    let seen = Rc::new(Cell::new(None));
    rig.vm.on_exit(|vm, _| {
        vm.cache().invalidate_assumption(inlay_inline::Assumption(2), drop).map_err(|_| Thrown)
    });
    let local = seen.clone();
    rig.vm.on_deopt(move |_, deopt| {
        local.set(deopt.frames().flat_map(|frame| frame.locals).flatten().next());
        Err(Thrown)
    });
    let mut freed = None;
    let result = with_allocations(0, || {
        let result = rig.vm.call(code.address(), 6);
        rig.vm.report();
        rig.vm.cache().reclaim(|code| freed = Some(code));
        result
    });
    assert_eq!(
        (result, seen.get(), freed),
        (Err(Thrown), Some(Typed { ty: I64, bits: 6 }), Some(code))
    );
}
