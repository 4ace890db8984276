//! The stages that take the random modules of `inlay-testkit`.

use std::hash::{DefaultHasher, Hash, Hasher};

use inlay_jit::Opcode;
use inlay_jit::ir::Module;
use inlay_testkit::check::{self, Check};
use inlay_testkit::{Generator, generate, generate_with, run_bytes};

use crate::{Seen, compile, count};

/// Enough for the checks in a build with no optimisation, and far too little for any recursion that
/// follows a huge module.
const STACK_BYTES: usize = 256 << 10;

/// Huge modules are slow, and so must be rare. A fuzzer cannot steer a hash towards them.
fn size(bytes: &[u8]) -> usize {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    // Only from 200 on may a module have branches that span 32 KiB, which are slow to check.
    match hasher.finish() % 4096 {
        0 => 2000,
        1..256 => 200,
        _ => 199,
    }
}

/// Checks the module that `bytes` stand for, and panics with a reduced one if it fails.
pub(crate) fn check_with(
    bytes: &[u8],
    generate: Generator,
    check: Check,
    seen: &mut Seen,
) -> Module {
    let module = run_bytes(bytes, (size(bytes), generate), check);
    let module = module.unwrap_or_else(|report| panic!("{report}"));
    seen.add("instructions", module.functions().map(|(_, function)| function.insts.len()).sum());
    module
}

/// The register allocator against its checker, for both targets, on a small stack.
pub fn allocation(bytes: &[u8], seen: &mut Seen) {
    std::thread::scope(|scope| {
        let work = || drop(check_with(bytes, generate, compile::both_forms, seen));
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).unwrap();
    });
}

/// Code for both targets, with any features, against the interpreter. This machine's is run.
pub fn code(bytes: &[u8], seen: &mut Seen) {
    let check: Check = |module, variant| match variant >> 7 & 1 {
        0 => check::x86_64_code(module, variant).and(check::aarch64_code(module, variant)),
        _ => check::hardened_code(module, variant),
    };
    check_with(bytes, |dice, size| generate_with(dice, size, false), check, seen);
}

/// Deoptimisation, stack maps and exceptions in running code, against the interpreter.
pub fn speculation(bytes: &[u8], seen: &mut Seen) {
    let generate: Generator = |dice, size| generate_with(dice, size, true);
    for (_, function) in check_with(bytes, generate, check::host_code, seen).functions() {
        seen.add("guards", count(function, Opcode::DeoptIf));
    }
}

/// Loops with extreme bounds and strides, after each transformation in turn.
pub fn loops(bytes: &[u8], seen: &mut Seen) {
    inlay_testkit::loops::check(bytes).into_iter().for_each(|pass| seen.note(pass.name()));
}
