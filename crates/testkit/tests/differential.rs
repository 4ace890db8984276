//! Each stage against the interpreter, on seeded modules.

use inlay_ir::{Module, Opcode};
use inlay_testkit::check::{self, Failure};
use inlay_testkit::{run_seed, run_seeds, seeded_module};

#[test]
fn the_text_form_round_trips() {
    run_seeds(0..200, 60, check::round_trip);
}

#[test]
fn the_optimiser_keeps_meaning() {
    run_seeds(0..400, 20, check::optimizer);
    run_seeds(400..600, 100, check::optimizer);
}

#[test]
fn x86_64_code_keeps_meaning() {
    run_seeds(0..200, 20, check::x86_64_code);
    run_seeds(200..300, 100, check::x86_64_code);
}

#[test]
fn aarch64_code_keeps_meaning() {
    run_seeds(0..200, 20, check::aarch64_code);
    run_seeds(200..300, 100, check::aarch64_code);
}

#[test]
fn hardened_code_keeps_meaning() {
    run_seeds(1000..1100, 20, check::hardened_code);
    run_seeds(1100..1150, 100, check::hardened_code);
}

#[test]
fn a_failure_shrinks_to_little_more_than_its_cause() {
    let dislikes_bswap: check::Check = |module, _| {
        check::round_trip(module, 0)?;
        let mut insts = module.functions().flat_map(|(_, function)| function.insts.iter());
        let failure = Failure { stage: "scanning".into(), message: "bswap".into() };
        if insts.any(|inst| inst.op == Opcode::Bswap) { Err(failure) } else { Ok(()) }
    };
    let (seed, report) =
        (0..).find_map(|seed| Some((seed, run_seed(seed, 100, dislikes_bswap)?))).unwrap();
    let (whole, small) = (seeded_module(seed, 100).to_string(), report.to_string());
    assert!(small.contains("= bswap") && small.len() * 10 < whole.len(), "{small}");
    assert!(inlay_ir::text::parse(&small, &Default::default()).is_ok());
}

#[test]
fn branches_reach_over_a_mebibyte_of_code() {
    let is_huge = |module: &Module| module.functions().any(|(_, f)| f.insts.len() > (1 << 20) / 4);
    let module = (0..20).map(|seed| seeded_module(seed, 2000)).find(is_huge).unwrap();
    assert_eq!(check::x86_64_code(&module, 0), Ok(()));
    assert_eq!(check::aarch64_code(&module, 0), Ok(()));
}
