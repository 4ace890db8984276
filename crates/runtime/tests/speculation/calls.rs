//! Entries, helpers and pins.

use inlay_codegen::{Compiler, StackLimit};
use inlay_ir::Type::{I32, I64, Ref};
use inlay_ir::{IntCond, Opcode, Pin, Signature, Symbol, Type};
use inlay_opt::CallOptions;
use inlay_runtime::{Exit, InstallError, Thread, Thrown, VmContext, detect_host};

use crate::rig::*;

#[test]
fn an_entry_passes_every_type_in_registers_and_on_the_stack() {
    let mut rig = Rig::new();
    for count in [0, 1, 5, 40] {
        let params: Vec<_> = Type::ALL.iter().copied().cycle().take(count).collect();
        let results: Vec<_> = params.iter().copied().rev().collect();
        let signature = Signature::fast(&params, &results);
        let reverse = rig.define(signature, |b| {
            let args: Vec<_> = (0..count).rev().map(|index| b.arg(index)).collect();
            b.ret(&args);
        });
        let args: Vec<_> = (0..count as u64).map(|n| 0x8123_4567_89ab_cd00 + n).collect();
        let mut found = vec![u64::MAX; count];
        let entry = rig.entry(signature);
        // SAFETY: the function has the entry's signature.
        unsafe { entry.call(&mut rig.vm, reverse.address(), &args, &mut found) }.unwrap();
        let expected = args.iter().zip(&params).rev().map(|(bits, ty)| bits & ty.mask());
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}

#[test]
fn an_adapter_hands_every_type_to_its_helper_and_back() {
    struct Context {
        thread: Thread,
        args: [u64; 41],
    }

    impl VmContext for Context {
        fn thread(&mut self) -> &mut Thread {
            &mut self.thread
        }
    }

    const LAST_TWO: Symbol = Symbol(7);
    let (rig, mut compiler) = (Rig::new(), Compiler::new(detect_host()));
    let last_two = |context: &mut Context, exit: &mut Exit| {
        let args = &context.args[..exit.arg::<usize>(0)];
        // What lies above a narrow result must not get through.
        args.iter().rev().take(2).enumerate().for_each(|(i, bits)| exit.set_result(i, !bits));
        if args.is_empty() { Err(Thrown) } else { Ok(()) }
    };
    rig.vm.cache().install_helper(&mut compiler, &rig.settings, LAST_TWO, last_two).unwrap();
    let offset = std::mem::offset_of!(Context, args);
    let mut install = |signature: Signature<'_>, offset| {
        rig.vm.cache().install_adapter(&mut compiler, &rig.settings, signature, LAST_TWO, offset)
    };
    for count in [0, 1, 2, 3, 4, 5, 40] {
        let params: Vec<_> = Type::ALL.iter().copied().cycle().take(count).collect();
        let results: Vec<_> = params.iter().copied().rev().take(2).collect();
        let signature = Signature::fast(&params, &results);
        let (adapter, entry) = (install(signature, offset).unwrap(), rig.entry(signature));
        let mut context = Context { thread: rig.vm.cache().thread().unwrap(), args: [!0; 41] };
        let args: Vec<_> = (0..count as u64).map(|n| 0x8123_4567_89ab_cd00 + n).collect();
        let mut found = vec![0; results.len()];
        // SAFETY: the adapter has the entry's signature, and reaches only the helper above.
        let outcome = unsafe { entry.call(&mut context, adapter, &args, &mut found) };
        assert_eq!(outcome.is_err(), count == 0);
        let stored = args.iter().zip(&params).map(|(bits, ty)| bits & ty.mask()).chain([!0]);
        assert_eq!(context.args[..=count], stored.collect::<Vec<_>>());
        let returned = args.iter().rev().zip(&results).map(|(bits, ty)| !bits & ty.mask());
        assert_eq!(found, returned.collect::<Vec<_>>());
    }
    for (signature, offset, cause) in [
        (Signature::c(&[], &[]), 0, "fast convention"),
        (Signature::fast(&[], &[I64; 3]), 0, "two results"),
        (Signature::fast(&[I64; 2], &[]), i32::MAX as usize - 7, "too far"),
    ] {
        assert!(install(signature, offset).unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_helper_takes_six_arguments_and_gives_two_results() {
    let mut rig = Rig::new();
    let code = rig.define(UNARY, |b| {
        let args = [b.arg(0), b.i32(-2), b.null(), b.i64(-4), b.i32(5), b.i64(6)];
        let signature = Signature::runtime(&[I64, I32, Ref, I64, I32, I64], &[I32, I64]);
        let results = b.call(HELPER, signature, &args);
        let low = b.zext(results.get(0));
        let sum = b.add(low, results.get(1));
        b.ret(&[sum]);
    });
    rig.vm.on_exit(|_, exit| {
        exit.set_result(0, -1_i32);
        exit.set_result(1, 1_u64 << 40);
        let first: (u64, i32, usize) = (exit.arg(0), exit.arg(1), exit.arg(2));
        let last: (i64, u32, u64) = (exit.arg(3), exit.arg(4), exit.arg(5));
        assert_eq!((first, last), ((1, -2, 0), (-4, 5, 6)));
        Ok(())
    });
    assert_eq!(rig.vm.call(code.address(), 1), Ok((1 << 40) + 0xffff_ffff));
}

#[test]
fn pins_follow_control_through_helpers_entries_and_throws() {
    const PINS: [Pin; 3] = [Pin::P1, Pin::P2, Pin::P3];
    let mut settings = settings();
    settings.pinned = 4;
    let mut rig = Rig::with(settings);
    // Appends the digit 1 to each pin before its call, and 2 after it.
    let code = rig.define(UNARY, |b| {
        let append = |b: &mut inlay_opt::Builder, digit| {
            for pin in PINS {
                let value = b.get_pinned(pin);
                let value = b.binary_imm(Opcode::Mul, value, 10);
                let value = b.binary_imm(Opcode::Add, value, digit);
                b.set_pinned(pin, value);
            }
        };
        append(b, 1);
        b.call(HELPER, Signature::runtime(&[I64], &[]), &[b.arg(0)]);
        append(b, 2);
        let context = b.get_pinned(Pin::P0);
        b.ret(&[context]);
    });
    rig.vm.on_exit(move |vm, exit| {
        PINS.into_iter().for_each(|pin| vm.thread.set_pin(pin, vm.thread.pin(pin) * 10 + 3));
        if exit.arg::<u64>(0) == 0 {
            return Err(Thrown);
        }
        assert_eq!(vm.call(code.address(), 0), Err(Thrown));
        Ok(())
    });
    PINS.into_iter().zip(7..).for_each(|(pin, value)| rig.vm.thread.set_pin(pin, value));
    assert_eq!(rig.vm.call(code.address(), 1), Ok(&raw const rig.vm as u64));
    assert_eq!(PINS.map(|pin| rig.vm.thread.pin(pin)), [713132, 813132, 913132]);
    assert_eq!(rig.vm.thread.depth(), 0);
}

#[test]
fn a_throw_from_deep_recursion_reaches_the_nearest_handler() {
    let mut rig = Rig::new();
    // Counts down, and throws at zero. Only the frame whose argument is 3000 catches.
    let code = rig.define(UNARY, |b| {
        let (n, own) = (b.arg(0), inlay_ir::Symbol(0));
        let [bottom, guarded, caught] = [(); 3].map(|()| b.label());
        let less = b.binary_imm(Opcode::Sub, n, 1);
        let catches = b.icmp_imm(IntCond::Eq, n, 3000);
        b.branch_unless(n, bottom);
        b.branch_if(catches, guarded);
        let result = b.call(own, UNARY, &[less]).get(0);
        let sum = b.add(result, n);
        b.ret(&[sum]);
        b.bind(guarded);
        let options = CallOptions { handler: Some(caught), ..CallOptions::default() };
        b.call_with(own, UNARY, &[less], options);
        b.ret(&[less]);
        b.bind(caught);
        b.ret(&[n]);
        b.bind(bottom);
        b.call(HELPER, Signature::runtime(&[], &[]), &[]);
        b.ret(&[n]);
    });
    rig.vm.on_exit(|_, _| Err(Thrown));
    assert_eq!(rig.vm.call(code.address(), 3002), Ok(3000 + 3001 + 3002));
    assert_eq!(rig.vm.call(code.address(), 2999), Err(Thrown));
}

#[test]
fn an_entry_does_not_read_a_stack_limit_through_a_pin_that_it_has_yet_to_set() {
    let mut settings = settings();
    (settings.pinned, settings.stack_limit) = (2, Some(StackLimit::Pinned(Pin::P1, 0)));
    let mut rig = Rig::with(settings);
    let limit = 0_u64;
    rig.vm.thread.set_pin(Pin::P1, &raw const limit as u64);
    let code = rig.assuming(&[], None);
    assert_eq!(rig.vm.call(code.address(), 4), Ok(5));
}

#[test]
fn unusable_stubs_are_refused() {
    let rig = Rig::new();
    let (mut cache, compiler) = (rig.vm.cache(), &mut Compiler::new(detect_host()));
    let again =
        cache.install_helper(compiler, &rig.settings, HELPER, |_: &mut Vm, _: &mut Exit| Ok(()));
    assert_eq!(again, Err(InstallError::Duplicate(HELPER)));

    let plain = Default::default();
    let errors = [
        cache.install_entry(compiler, &rig.settings, Signature::c(&[], &[])).unwrap_err(),
        cache.install_entry(compiler, &plain, UNARY).unwrap_err(),
        cache.install_deopt_helper(compiler, &plain, |_: &mut Vm, _| Err(Thrown)).unwrap_err(),
    ];
    let expected = [
        "install_entry: the callee must use the fast convention",
        "install_entry: `Settings::pinned` must be at least 1, for the context",
        "cannot install the code: `Settings::deopt_stub` names no symbol",
    ];
    assert_eq!(errors.map(|error| error.to_string()), expected);
}
