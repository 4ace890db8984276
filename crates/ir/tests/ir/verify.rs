//! The verifier.

use inlay_base::{Error, Id};
use inlay_ir::verify::Verifier;
use inlay_ir::{Block, Body, CallConv, Edge, Opcode, Type, Value, edit};

/// Its names are the numbers that its values have in memory. The constant 7 is `v1`.
const SAMPLE: &str = "func fast(v0: i32) -> i32 {
    s = slot 8
    v1: i32 = const 7
    v2 = icmp slt v0, v1
    branch v2, b1, b2
b1:
    v4 = add v0, v1
    v6: i32, v7: i32 = call fast @0(v4)
    switch v6, b3(v7), [b3(v4), =0]
b2:
    tail_call @0(v0)
b3(v10: i32):
    trap_if v10, user3
    return v10
}";

fn inst(body: &mut Body, index: usize) -> &mut inlay_ir::Inst {
    &mut body.insts[Value::new(index)]
}

fn block(body: &mut Body, index: usize) -> &mut inlay_ir::BlockData {
    &mut body.blocks[Block::new(index)]
}

fn edge(body: &mut Body, index: usize) -> &mut inlay_ir::EdgeData {
    &mut body.edges[Edge::new(index)]
}

#[test]
fn each_broken_rule_is_named() {
    type Damage = fn(&mut Body);
    let cases: &[(Damage, &str)] = &[
        (|b| b.clear(), "a function needs a block"),
        (|b| b.positions.truncate(3), "each instruction needs a source position"),
        (|b| b.slots.iter_mut().for_each(|slot| slot.align = 3), "the alignment must be"),
        (|b| edge(b, 0).to = Block::new(0), "b0: no edge may lead to the entry"),
        (|b| edge(b, 0).to = Block::new(9), "b0: an edge leads to no block"),
        (|b| edge(b, 1).from = Block::new(1), "b0: an outgoing edge names another source"),
        (|b| b.preds.swap(2, 3), "b3: an incoming edge has the wrong position"),
        (|b| block(b, 2).preds.end = 1, "b2: a block needs a predecessor with a lower number"),
        (|b| block(b, 3).preds.end = 3, "an edge enters no block"),
        (|b| block(b, 1).insts.start = 3, "b1: instruction spans must be in order"),
        (|b| block(b, 1).insts.end = 8, "b1: a block must end in a terminator"),
        (|b| block(b, 1).insts.start = 5, "v4: add: the instruction is in no block"),
        (|b| inst(b, 11).op = Opcode::Trap, "b3: v11: trap: it must end its block"),
        (|b| inst(b, 10).imm += 1, "b3: a parameter needs one value for each edge"),
        (|b| block(b, 3).params.end -= 1, "b3: v11: trap_if: an operand is a parameter of no"),
        (|b| inst(b, 0).op = Opcode::Const, "the arguments must come first"),
        (|b| b.params[0] = Type::I64, "b0: v0: arg: the type must be the signature's"),
        (|b| inst(b, 1).imm = 1 << 32, "v1: const: the immediate is out of range"),
        (|b| inst(b, 2).imm = 10, "b0: v2: icmp: the immediate is out of range"),
        (|b| inst(b, 11).imm = 15, "b3: v11: trap_if: the immediate is out of range"),
        (|b| inst(b, 4).ty = Type::I64, "b1: v4: add: the operands must be integers of one"),
        (|b| inst(b, 4).op = Opcode::Nop, "b1: v5: call: an operand yields no value"),
        (|b| inst(b, 4).args[0] = Value::new(99), "b1: v4: add: an operand does not exist"),
        (|b| inst(b, 4).args[0] = Value::new(4), "b1: v4: add: an operand's definition does not"),
        (|b| inst(b, 9).args[0] = Value::new(4), "b2: v9: tail_call: an operand's definition"),
        (|b| inst(b, 4).args[0] = Value::new(10), "b1: v4: add: an operand's definition does not"),
        (|b| inst(b, 7).op = Opcode::Nop, "b1: v5: call: the results must follow the call"),
        (|b| inst(b, 7).imm = 0, "b1: v7: result: the results must be in order"),
        (|b| b.calls.iter_mut().for_each(|c| c.results /= 2), "b1: v7: result: it must follow"),
        (|b| b.calls.iter_mut().for_each(|c| c.conv = CallConv::C), "b1: v5: call: the C conv"),
        (|b| b.calls.iter_mut().for_each(|c| c.callee = None), "b1: v5: call: the callee must"),
        (|b| b.conv = CallConv::C, "b2: v9: tail_call: the caller and the callee must both"),
        (|b| inst(b, 7).ty = Type::F32, "b1: v8: switch: an edge's argument must have its"),
        (|b| b.cases[0] = 2, "b1: v8: switch: a case names no edge"),
        (|b| b.cases.fill(0), "b1: v8: switch: no case takes one of the edges"),
        (|b| b.results[0] = Type::F64, "b3: v12: return: the values must match"),
        (
            |b| *inst(b, 3) = inlay_ir::Inst::new(Opcode::Jump, Type::I32, []),
            "b0: v3: jump: wrong number of edges",
        ),
    ];
    let mut verifier = Verifier::default();
    for (damage, expected) in cases {
        let mut function = crate::function(SAMPLE);
        damage(edit(&mut function));
        let message = verifier.verify(&function).expect_err(expected).to_string();
        assert!(message.starts_with(expected), "{message}, not {expected}");
    }
    assert_eq!(verifier.verify(&crate::function(SAMPLE)), Ok(()));
}

#[test]
fn a_violation_converts_to_the_common_error() {
    let mut function = crate::function(SAMPLE);
    inst(edit(&mut function), 4).args[1] = Value::NONE;
    let error = Verifier::default().verify(&function).unwrap_err();
    assert_eq!(Error::from(error).to_string(), "add: wrong number of operands");
}

/// Changes one field of one table.
fn corrupt(body: &mut Body, rng: &mut fastrand::Rng) {
    let number = if rng.u8(..8) == 0 { u32::MAX - rng.u32(..2) } else { rng.u32(..14) };
    let (index, at) = (number as usize, rng.usize(..1000));
    let (inst, block, edge) = (at % body.insts.len(), at % body.blocks.len(), at % 4);
    let (inst, block) = (&mut body.insts[Value::new(inst)], &mut body.blocks[Block::new(block)]);
    let (edge, call) = (&mut body.edges[Edge::new(edge)], &mut body.calls[Id::new(at % 2)]);
    let spans = [&mut block.insts, &mut block.params, &mut block.preds, &mut block.succs];
    let span = spans.into_iter().chain([&mut call.args]).nth(rng.usize(..5)).unwrap();
    match rng.u8(..14) {
        0 => inst.op = *rng.choice(Opcode::ALL).unwrap(),
        1 => inst.ty = *rng.choice(Type::ALL).unwrap(),
        2 => inst.args[rng.usize(..3)] = Value::new(index),
        3 => inst.imm ^= u64::from(number) << (32 * rng.u32(..2)),
        4 => span.start = number,
        5 => span.end = number,
        6 => edge.from = Block::new(index),
        7 => edge.to = Block::new(index),
        8 => edge.position = number,
        9 => call.results = number,
        10 => body.preds[at % 4] = Edge::new(index),
        11 => body.cases[at % 2] = number,
        _ => *rng.choice(body.lists.iter_mut()).unwrap() = Value::new(index),
    }
}

#[test]
fn corrupt_bodies_are_refused_or_are_sound() {
    let (mut rng, mut verifier) = (fastrand::Rng::with_seed(0), Verifier::default());
    let mut accepted = 0;
    for _ in 0..30_000 {
        let mut function = crate::function(SAMPLE);
        for _ in 0..rng.u8(1..4) {
            corrupt(edit(&mut function), &mut rng);
        }
        if verifier.verify(&function).is_ok() {
            let printed = function.to_string();
            assert_eq!(crate::function(&printed).to_string(), printed);
            accepted += 1;
        }
    }
    assert!((100..10_000).contains(&accepted), "{accepted}");
}
