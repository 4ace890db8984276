//! The generator keeps its promises, and reaches every part of the IR that needs no VM.

use std::collections::HashSet;

use inlay_ir::verify::Verifier;
use inlay_ir::{FloatCond, IntCond, Opcode, Overflow, Shape};
use inlay_testkit::contract::End;
use inlay_testkit::{Unstructured, generate, interpret, seeded_bytes, seeded_module};

#[test]
fn most_modules_run_to_their_end_and_some_trap() {
    let ends = (0..200).map(|seed| interpret(&seeded_module(seed, 60)).unwrap().end);
    let returned = ends.filter(|end| matches!(end, End::Returned(_))).count();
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
fn every_opcode_that_needs_no_vm_appears_and_every_predicate_in_every_role() {
    let (mut ops, mut tests) = (HashSet::new(), HashSet::new());
    for seed in 0..300 {
        for (_, function) in seeded_module(seed, 100).functions() {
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
    // The contract has no VM to deoptimise into, and no external that throws.
    let missing: Vec<_> = Opcode::ALL.iter().copied().filter(|op| !ops.contains(op)).collect();
    assert_eq!(missing, [Opcode::DeoptIf, Opcode::Watch, Opcode::TryCall, Opcode::Deopt]);
    assert_eq!(tests.len(), 3 * (IntCond::ALL.len() + FloatCond::ALL.len() + Overflow::ALL.len()));
}
