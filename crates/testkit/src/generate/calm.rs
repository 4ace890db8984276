//! Keeps a module from trapping early.
//!
//! A random guard fires half of the time, so little after the first few would ever run. This runs
//! the module, and changes each instruction that traps as little as it can.

use std::collections::HashSet;

use inlay_base::Id;
use inlay_ir::interpret::Stop;
use inlay_ir::{Body, Inst, Module, Opcode, Type, Value, edit};

use super::writer::append;
use crate::oracle;

/// Makes up to `most` changes.
pub fn avoid_traps(module: &mut Module, most: usize) {
    let mut tried = HashSet::new();
    for _ in 0..most {
        let Err(Stop::Trap { function, pos, .. }) = oracle::run(module).0 else { return };
        let first_try = tried.insert((function, pos));
        let function = module.function_mut(function).expect("a trap is in a function");
        disarm(edit(function), Value::new(pos.0 as usize), first_try);
    }
}

fn disarm(body: &mut Body, value: Value, first_try: bool) {
    let inst = body.insts[value];
    match inst.op {
        Opcode::TrapIf => falsify(body, value, first_try),
        // The only way to a `trap` is the first edge of a branch.
        Opcode::Trap => {
            let block = body.blocks.ids().find(|&block| body.terminator(block) == value);
            let edge = body.edges_in(block.expect("a trap ends a block"))[0];
            falsify(body, body.terminator(body.edges[edge].from), first_try);
        }
        Opcode::Load | Opcode::Store => {
            let mut mem = inst.mem();
            mem.offset -= 8;
            body.insts[value] = inst.with(mem.to_bits());
        }
        // A division.
        _ => body.insts[value].op = Opcode::Xor,
    }
}

/// Inverts the condition of `user` if that may help, and otherwise replaces it with zero.
fn falsify(body: &mut Body, user: Value, first_try: bool) {
    let condition = body.insts[user].args[0];
    let test = &mut body.insts[condition];
    match test.op {
        Opcode::ICmp if first_try => test.imm = test.int_cond().inverse() as u64,
        Opcode::FCmp if first_try => test.imm = test.float_cond().inverse() as u64,
        _ => body.insts[user].args[0] = append(body, Inst::constant(Type::I32, 0)),
    }
}
