//! The generator keeps its promises, and reaches every part of the IR.

use std::collections::HashSet;

use inlay_ir::verify::Verifier;
use inlay_ir::{FloatCond, IntCond, Module, Opcode, Overflow, Shape, text};
use inlay_testkit::contract::End;
use inlay_testkit::{Unstructured, generate, interpret, seeded_bytes};

fn module(seed: u64, size: usize) -> Module {
    generate(&mut Unstructured::new(&seeded_bytes(seed, 40_000)), size)
}

#[test]
fn modules_are_valid_and_most_run_to_their_end() {
    let (mut verifier, mut returned) = (Verifier::default(), 0);
    for seed in 0..200 {
        let module = module(seed, 60);
        for (_, function) in module.functions() {
            verifier.verify(function).unwrap_or_else(|error| panic!("{error}\n{function:#}"));
        }
        let outcome = interpret(&module).unwrap_or_else(|stop| panic!("{stop}\n{module}"));
        returned += usize::from(matches!(outcome.end, End::Returned(_)));
        let printed = module.to_string();
        let parsed = text::parse(&printed, &Default::default());
        let parsed = parsed.unwrap_or_else(|error| panic!("{printed}{error}"));
        assert_eq!(parsed.to_string(), printed);
        assert_eq!(interpret(&parsed), Ok(outcome));
    }
    assert!((140..195).contains(&returned), "{returned}");
}

#[test]
fn any_bytes_make_a_module() {
    for len in 0..120 {
        for bytes in [vec![0; len * 8], vec![0xff; len * 8], seeded_bytes(len as u64, len)] {
            let module = generate(&mut Unstructured::new(&bytes), 50);
            for (_, function) in module.functions() {
                Verifier::default().verify(function).unwrap();
            }
            interpret(&module).unwrap();
        }
    }
}

#[test]
fn every_opcode_appears_and_every_predicate_in_every_role() {
    let (mut ops, mut tests) = (HashSet::new(), HashSet::new());
    for seed in 0..300 {
        for (_, function) in module(seed, 100).functions() {
            for inst in function.insts.iter() {
                ops.insert(inst.op);
                let Some(test) = function.insts.lookup(inst.args[0]) else { continue };
                let predicate = [Shape::IntCompare, Shape::FloatCompare, Shape::Overflow];
                if predicate.contains(&test.op.shape())
                    && [Opcode::Branch, Opcode::Select, Opcode::TrapIf].contains(&inst.op)
                {
                    tests.insert((inst.op, test.op, test.imm));
                }
            }
        }
    }
    assert_eq!(ops.len(), Opcode::ALL.len());
    assert_eq!(tests.len(), 3 * (IntCond::ALL.len() + FloatCond::ALL.len() + Overflow::ALL.len()));
}
