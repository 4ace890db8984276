//! Keeps a module from trapping early.
//!
//! A random guard fires half of the time, so little after the first few would ever run. This runs
//! the module, and changes each instruction that traps as little as it can. It does the same to most
//! that deoptimise.

use std::collections::HashSet;

use inlay_base::Id;
use inlay_ir::interpret::Stop;
use inlay_ir::{Body, Inst, Module, Opcode, SourcePos, Symbol, Type, Value, edit};

use super::writer::append;
use crate::oracle;

/// Makes up to `most` changes.
pub fn avoid_traps(module: &mut Module, most: usize) {
    let mut tried = HashSet::new();
    for _ in 0..most {
        let (result, world) = oracle::run(module);
        let is_unwanted = |&(function, pos): &(Symbol, SourcePos)| {
            let body = module.function(function).expect("a deoptimisation is in a function");
            let kept_one_in = if module.name(function) == Some("main") { 12 } else { 3 };
            body.insts[Value::new(pos.0 as usize)].op != Opcode::Watch && pos.0 % kept_one_in != 0
        };
        let (function, pos) = match (world.deopts.into_iter().find(is_unwanted), result) {
            (Some(deopt), _) => deopt,
            (_, Err(Stop::Trap { function, pos, .. })) => (function, pos),
            _ => return,
        };
        let first_try = tried.insert((function, pos));
        let function = module.function_mut(function).expect("a trap is in a function");
        disarm(edit(function), Value::new(pos.0 as usize), first_try);
    }
}

fn disarm(body: &mut Body, value: Value, first_try: bool) {
    let inst = body.insts[value];
    match inst.op {
        Opcode::TrapIf | Opcode::DeoptIf => falsify(body, value, first_try),
        // The only way to a `trap` or `deopt` is the first edge of a branch.
        Opcode::Trap | Opcode::Deopt => {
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
