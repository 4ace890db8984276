//! Times deoptimising, walking, throwing and replacing code, and prints a Markdown table.
//! `docs/speculation.md` states the method.

use std::error::Error;
use std::hint::black_box;
use std::mem::offset_of;
use std::time::Instant;

use inlay_codegen::{Code, Compiler, Settings};
use inlay_inline::Assumption;
use inlay_ir::Type::{I64, Ref};
use inlay_ir::{Opcode, Pin, Reason, Resume, Signature, Symbol};
use inlay_opt::{Address, Builder, FrameState};
use inlay_runtime::*;

const UNARY: Signature<'_> = Signature::fast(&[I64], &[I64]);
const OWN: Symbol = Symbol(0);
const HELPER: Symbol = Symbol(1);
const DEOPT: Symbol = Symbol(2);
/// The locals and the operand stack of each inlined frame.
const LOCALS: usize = 6;
const VALUES: usize = LOCALS + 2;
const DEPTH: u64 = 100;

struct Vm {
    thread: Thread,
    /// Where an interpreter would keep its frames.
    slots: [u64; 3 * VALUES],
    at_bottom: fn(&mut Thread) -> Result<(), Thrown>,
}

impl VmContext for Vm {
    fn thread(&mut self) -> &mut Thread {
        &mut self.thread
    }
}

fn read_frames(vm: &mut Vm, deopt: Deopt<'_>) -> Result<Finished, Thrown> {
    for (frame, slots) in deopt.frames().zip(vm.slots.chunks_mut(VALUES)) {
        black_box((frame.location, frame.resume));
        for (value, slot) in frame.locals.chain(frame.stack).zip(slots) {
            *slot = value.map_or(0, |value| value.bits);
        }
    }
    Ok(deopt.finish(&[vm.slots.iter().sum()]))
}

/// Deoptimises unless its argument is zero, with three frames of live values.
fn guarded(b: &mut Builder) {
    let mut parent = None;
    for method in 0..3 {
        let number = |index| (method as usize * VALUES + index) as i64;
        let values: [_; VALUES] =
            std::array::from_fn(|i| b.binary_imm(Opcode::Mul, b.arg(0), number(i)));
        let (locals, stack) = values.split_at(LOCALS);
        let resume = if method == 2 { Resume::Execute } else { Resume::InCall };
        parent = Some(b.frame_state(FrameState { parent, method, pos: 9, resume, locals, stack }));
    }
    let state = parent.unwrap_or_default();
    b.watch(state);
    b.deopt_if(b.arg(0), state, Reason::UNREACHED);
    b.ret(&[b.arg(0)]);
}

/// Calls itself as often as its argument says and then the helper, holding two references.
fn recursive(b: &mut Builder) {
    let (slot, bottom) = (b.slot(16, 8), b.label());
    let cells = Address::new(b.slot_addr(slot));
    let field = |offset| Address::pinned(Pin::P0).offset(offset_of!(Vm, slots) as i32 + offset);
    let references = [b.load(Ref, field(0)), b.load(Ref, field(8))];
    b.branch_unless(b.arg(0), bottom);
    let less = b.binary_imm(Opcode::Sub, b.arg(0), 1);
    b.call(OWN, UNARY, &[less]);
    b.store(references[0], cells);
    b.store(references[1], cells.offset(8));
    b.ret(&[b.arg(0)]);
    b.bind(bottom);
    b.call(HELPER, Signature::runtime(&[], &[]), &[]);
    b.ret(&[b.arg(0)]);
}

/// The least mean time, in nanoseconds, of 50 rounds of `count` runs.
fn time(count: u32, mut work: impl FnMut()) -> f64 {
    let round = |_| {
        let start = Instant::now();
        (0..count).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(count)
    };
    (0..50).map(round).fold(f64::MAX, f64::min)
}

fn main() -> Result<(), Box<dyn Error>> {
    let (mut cache, mut compiler) = (CodeCache::new(SystemMemory)?, Compiler::new(detect_host()));
    let mut settings = Settings::default();
    (settings.pinned, settings.deopt_stub) = (1, Some(DEOPT));
    cache.install_deopt_helper(&mut compiler, &settings, read_frames)?;
    cache.install_helper(&mut compiler, &settings, HELPER, |vm: &mut Vm, _| {
        (vm.at_bottom)(&mut vm.thread)
    })?;
    let entry = cache.install_entry(&mut compiler, &settings, UNARY)?;
    let mut compile = |body: fn(&mut Builder)| -> Result<Code, Box<dyn Error>> {
        let mut b = Builder::new();
        b.begin(UNARY);
        body(&mut b);
        Ok(compiler.compile(b.finish()?, &settings)?.try_clone()?)
    };
    let (guarded, recursive) = (compile(guarded)?, compile(recursive)?);
    let info = CodeInfo { symbol: Some(OWN), ..CodeInfo::default() };
    let guard = cache.install(&guarded, info, |_| None, |_| true)?;
    let recurse = cache.install(&recursive, info, |_| None, |_| true)?;

    let vm = &mut Vm { thread: cache.thread()?, slots: [0; _], at_bottom: |_| Ok(()) };
    let time_call = |vm: &mut Vm, count, code: CodeId, argument, expected: Result<u64, Thrown>| {
        time(count, || {
            let mut result = [0];
            // SAFETY: both functions have the entry's signature, and stay installed.
            let outcome = unsafe { entry.call(vm, code.address(), &[argument], &mut result) };
            assert_eq!(outcome.map(|()| result[0]), expected);
        })
    };
    println!("| Operation | ns |\n|---|--:|");
    let row = |name: &str, ns: f64| println!("| {name} | {ns:.0} |");
    row("A call from Rust whose guard passes", time_call(vm, 10_000, guard, 0, Ok(0)));
    let sum = (0..3 * VALUES as u64).sum();
    row("The same call, deoptimising three frames", time_call(vm, 10_000, guard, 1, Ok(sum)));
    row("A call from Rust that calls a helper", time_call(vm, 10_000, recurse, 0, Ok(0)));

    let plain = time_call(vm, 500, recurse, DEPTH, Ok(DEPTH));
    vm.at_bottom = |thread| {
        let mut roots = 0;
        thread.roots(|_| roots += 1);
        if roots == 2 * DEPTH { Ok(()) } else { Err(Thrown) }
    };
    let walking = time_call(vm, 500, recurse, DEPTH, Ok(DEPTH));
    row("Visiting the two roots of one frame", (walking - plain) / DEPTH as f64);
    vm.at_bottom = |_| Err(Thrown);
    row(
        "Calling and throwing through one frame",
        time_call(vm, 500, recurse, DEPTH, Err(Thrown)) / DEPTH as f64,
    );

    let info = CodeInfo { assumptions: &[Assumption(0)], ..info };
    let cycle = time(100, || {
        cache.install(&guarded, info, |_| None, |_| true).expect("installing");
        cache.invalidate_assumption(Assumption(0), drop).expect("invalidating");
        // SAFETY: the invalid code is never called.
        unsafe { vm.thread.report() };
        cache.reclaim(drop);
        assert_eq!(cache.unreclaimed(), 0);
    });
    row("Installing, invalidating and freeing a function", cycle);
    Ok(())
}
