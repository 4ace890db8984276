//! The generator keeps its promises, and reaches every part of the IR.

use std::collections::HashSet;

use inlay_ir::verify::Verifier;
use inlay_ir::{FloatCond, IntCond, Opcode, Overflow, Shape};
use inlay_testkit::contract::End;
use inlay_testkit::{Dice, generate, interpret, seeded_bytes, seeded_module};

#[test]
fn most_modules_run_to_their_end_and_some_trap() {
    let ends = (0..200).map(|seed| interpret(&seeded_module(seed, 60)).unwrap().end);
    let returned = ends.filter(|end| matches!(end, End::Returned(_))).count();
    assert!((140..195).contains(&returned), "{returned}");
}

#[test]
fn runs_deoptimise_for_every_reason_through_inlined_frames_and_throw() {
    let outcomes: Vec<_> =
        (0..1000).map(|seed| interpret(&seeded_module(seed, 60)).unwrap()).collect();
    for wanted in ["invalidated", "unreached", "user1", " in ", "Ref", "None", "F32"] {
        let runs =
            outcomes.iter().filter(|run| run.events.iter().any(|event| event.contains(wanted)));
        assert!(runs.count() >= 2, "{wanted}");
    }
    assert!(outcomes.iter().any(|run| run.end == End::Threw));
}

#[test]
fn any_bytes_make_a_module() {
    for len in 0..120 {
        for bytes in [vec![0; len * 8], vec![0xff; len * 8], seeded_bytes(len as u64, len)] {
            let module = generate(&mut Dice::new(&bytes), 50);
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
        for (_, function) in seeded_module(seed, 100).functions() {
            for inst in function.insts.iter() {
                ops.insert(inst.op);
                let Some(test) = function.insts.lookup(inst.args[0]) else { continue };
                let predicate = [Shape::IntCompare, Shape::FloatCompare, Shape::Overflow];
                if predicate.contains(&test.op.shape())
                    && [Opcode::Branch, Opcode::Select, Opcode::TrapIf, Opcode::DeoptIf]
                        .contains(&inst.op)
                {
                    tests.insert((inst.op, test.op, test.imm));
                }
            }
        }
    }
    let missing: Vec<_> = Opcode::ALL.iter().copied().filter(|op| !ops.contains(op)).collect();
    // The loop generator has anchors, and the VMs' programs have allocations.
    assert_eq!(missing, [Opcode::Allocating, Opcode::Allocated, Opcode::Boxed, Opcode::Anchor]);
    assert_eq!(tests.len(), 4 * (IntCond::ALL.len() + FloatCond::ALL.len() + Overflow::ALL.len()));
}
