//! Measures what compiling takes of the stack and of the heap. Each figure is a line that ends in a
//! number.

use alloc::string::String;
use core::hint::black_box;

use inlay_jit::Type::{I32, I64};
use inlay_jit::{Address, Builder, Compiler, Host, IntCond, Opcode, Settings, Signature, Symbol};
use inlay_vm_tutorial::{Config, Program};
use inlay_vm_wasm::Options;

use crate::board::{say, stack_used};
use crate::code::Machine;
use crate::guests;
use crate::heap::HEAP;

#[path = "../../../crates/vm-wasm/tests/engine/invent.rs"]
mod invent;

pub fn run(name: &str, data: &[u8], machine: Machine) {
    match name {
        "heap" => heap(machine),
        "tut" => tutorial(str::from_utf8(data).unwrap(), machine),
        "wasm" => webassembly(data, machine),
        _ => panic!("there is no scenario `{name}`"),
    }
}

/// Runs a program for its profile, and then compiles all of it with that.
fn tutorial(source: &str, mut machine: Machine) {
    let (program, mut config) = (Program::parse(source).unwrap(), Config::default());
    (config.record, config.heap_bytes) = (true, 64 << 20);
    let profile = program.run(&config, &mut machine, &mut String::new()).profile.unwrap();
    config.profile = Some(&profile);
    let used = stack_used(machine.stack_floor, &mut || {
        let report = program.compile(&config, Host::default(), &mut |_, _, _| {});
        assert!(report.failures.is_empty() && report.stats.inlined > 0, "{:?}", report.failures);
    });
    say(format_args!("stack {used}"));
}

/// Compiles a module with a made-up profile, under which whatever can be inlined is.
fn webassembly(binary: &[u8], machine: Machine) {
    let target = guests::with_floats(Host::default());
    let (profile, config) = (invent::invent(binary, 0), guests::wasm_config(target));
    let used = stack_used(machine.stack_floor, &mut || {
        let (profile, policy) = (Some(&profile), Some(&invent::Everything as _));
        let options = Options { profile, policy, ..Options::default() };
        inlay_vm_wasm::compile(binary, target, &config, options).unwrap();
    });
    say(format_args!("stack {used}"));
}

const INSTRUCTIONS: usize = 500;

/// A loop over an array, with arithmetic, loads, stores, branches and calls.
fn sample(b: &mut Builder) {
    b.begin(Signature::c(&[I64, I64], &[I64]));
    let (array, index, sums) = (b.arg(0), b.var(I64), [(); 4].map(|()| b.var(I64)));
    let head = b.loop_label();
    b.bind(head);
    for step in 0.. {
        // There must be room for the longest step, and for what follows the loop.
        if b.progress() + 24 > INSTRUCTIONS {
            break;
        }
        let (var, skip, i) = (sums[step as usize % 4], b.label(), b.get(index));
        let element = Address::new(array).index(i, 3).offset(8 * step);
        let (x, sum) = (b.load(I64, element), b.get(var));
        let product = b.mul(x, sum);
        let shifted = b.binary_imm(Opcode::UShr, product, i64::from(step) % 7 + 1);
        let mixed = b.xor(product, shifted);
        let sum = b.add(mixed, i);
        b.set(var, sum);
        let is_small = b.icmp(IntCond::Ult, sum, x);
        b.branch_if(is_small, skip);
        b.store(sum, element);
        if step % 4 == 0 {
            let result = b.call(Symbol(0), Signature::c(&[I64], &[I32]), &[sum]).get(0);
            let result = b.zext(result);
            b.set(var, result);
        }
        b.bind(skip);
    }
    let i = b.get(index);
    let next = b.binary_imm(Opcode::Add, i, 1);
    b.set(index, next);
    let is_left = b.icmp(IntCond::Ult, next, b.arg(1));
    b.branch_if(is_left, head);
    let mut total = sums.into_iter().fold(next, |total, var| {
        let sum = b.get(var);
        b.add(total, sum)
    });
    while b.progress() + 1 < INSTRUCTIONS {
        total = b.mul(total, total);
    }
    b.ret(&[total]);
}

fn heap(machine: Machine) {
    let (mut builder, mut compiler) = (Builder::new(), Compiler::new(Host::default()));
    let mut compile = |frugal| {
        let mut settings = Settings::default();
        settings.frugal = frugal;
        sample(&mut builder);
        let function = if frugal { builder.finish_frugally() } else { builder.finish() }.unwrap();
        assert!(function.insts.len() >= INSTRUCTIONS);
        black_box(compiler.compile(function, &settings).unwrap());
    };
    compile(true);
    say(format_args!("frugal {}", HEAP.peak.get()));
    say(format_args!("stack {}", stack_used(machine.stack_floor, &mut || compile(false))));
    say(format_args!("heap {}", HEAP.peak.get()));
    let before = HEAP.requests.get();
    compile(false);
    say(format_args!("allocations {}", HEAP.requests.get() - before));
}
