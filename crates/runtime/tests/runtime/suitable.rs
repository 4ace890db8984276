//! Targets whose code cannot run here.

use inlay_codegen::{Abi, Indirect};
use inlay_ir::Symbol;
use inlay_runtime::{Host, check_host, detect_host};

fn passes(change: impl FnOnce(&mut Host)) -> bool {
    let mut target = detect_host();
    change(&mut target);
    check_host(&target, 10).is_ok()
}

#[test]
fn hardening_passes_and_another_convention_does_not() {
    assert!(passes(|_| {}) && passes(|it| *it = Host::default()));
    assert!(passes(|it| it.env = it.env.kernel(1)));
    assert!(!passes(|it| it.env.abi = Abi::Microsoft));
    assert!(!passes(|it| it.env.soft_float = true));
}

#[test]
fn a_thunk_needs_a_symbol_of_its_own() {
    for (symbol, is_free) in [(Symbol(9), false), (Symbol(10), true)] {
        assert_eq!(passes(|it| it.env.indirect = Indirect::Thunk(symbol)), is_free);
        assert_eq!(passes(|it| it.env.return_thunk = Some(symbol)), is_free);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_feature_that_the_processor_lacks_is_refused() {
    // No processor has one that is yet to be named.
    assert!(!passes(|it| it.features |= inlay_x86_64::Features::from_bits_retain(1 << 31)));
}
