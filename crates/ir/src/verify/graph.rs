//! The rules for blocks and edges, and for where instructions stand.

use inlay_base::{Id, IdVec};

use super::{Checked, Violation, rule, slice};
use crate::{Block, Body, Effect, Opcode, Value};

/// Checks that the two groupings of the edges agree, and that the blocks are in a valid order.
pub(super) fn check_edges(body: &Body) -> Result<(), Violation> {
    let mut edges = 0;
    for block in body.blocks.ids() {
        edges += check_succs(body, block, edges).map_err(|e| Violation::in_block(block, e))?;
    }
    rule(edges == body.edges.len(), "an edge leaves no block").map_err(Violation::in_function)?;

    // No edge can pass this check at two places, so equal counts mean that none is left out.
    for block in body.blocks.ids() {
        edges -= check_preds(body, block).map_err(|e| Violation::in_block(block, e))?;
    }
    rule(edges == 0, "an edge enters no block").map_err(Violation::in_function)
}

fn check_succs(body: &Body, block: Block, first: usize) -> Checked<usize> {
    let span = body.blocks[block].succs;
    let succs = slice(&body.edges, span)?;
    rule(succs.is_empty() || span.start as usize == first, "edges must be in block order")?;
    for edge in succs {
        rule(edge.from == block, "an outgoing edge names another source")?;
        rule(edge.to.index() < body.blocks.len(), "an edge leads to no block")?;
        rule(edge.to.index() != 0, "no edge may lead to the entry block")?;
    }
    Ok(succs.len())
}

fn check_preds(body: &Body, block: Block) -> Checked<usize> {
    let preds = slice(&body.preds, body.blocks[block].preds)?;
    let mut reached = block.index() == 0;
    for (position, &edge) in preds.iter().enumerate() {
        let edge = body.edges.lookup(edge).ok_or("an incoming edge does not exist")?;
        rule(edge.to == block, "an incoming edge names another target")?;
        rule(edge.position as usize == position, "an incoming edge has the wrong position")?;
        reached |= edge.from < block;
    }
    rule(reached, "a block needs a predecessor with a lower number")?;
    Ok(preds.len())
}

/// Checks the blocks' spans and parameter lists, and records the block of each value.
pub(super) fn place_insts(body: &Body, homes: &mut IdVec<Value, Block>) -> Result<(), Violation> {
    let mut end = 0;
    for block in body.blocks.ids() {
        place_block(body, block, end, homes).map_err(|e| Violation::in_block(block, e))?;
        end = body.blocks[block].insts.end;
    }
    for value in body.insts.ids() {
        let block = homes[value];
        let placed = match body.insts[value].op.effect() {
            Effect::Floating => Ok(()),
            _ if block == Block::NONE => Err("the instruction is in no block"),
            Effect::Ends => rule(body.terminator(block) == value, "it must end its block"),
            _ => Ok(()),
        };
        placed.map_err(|cause| Violation::in_inst(body, block, value, cause))?;
    }
    let args = body.insts.iter().zip(&body.params).filter(|(inst, _)| inst.op == Opcode::Arg);
    rule(args.count() == body.params.len(), "the arguments must come first")
        .map_err(Violation::in_function)
}

fn place_block(body: &Body, block: Block, after: u32, homes: &mut IdVec<Value, Block>) -> Checked {
    let data = &body.blocks[block];
    let insts = slice(&body.insts, data.insts)?;
    rule(data.insts.start >= after, "instruction spans must be in order and must not overlap")?;
    let ends = insts.last().is_some_and(|last| last.op.effect() == Effect::Ends);
    rule(ends, "a block must end in a terminator")?;
    for value in data.insts.ids() {
        if body.insts[value].op.effect() != Effect::Floating {
            homes[value] = block;
        }
    }
    for &param in slice(&body.lists, data.params)? {
        rule(block.index() != 0, "the entry block cannot have parameters")?;
        let inst = body.insts.lookup(param).filter(|inst| inst.op == Opcode::Param);
        let args = slice(&body.lists, inst.ok_or("a listed parameter is not a param")?.span())?;
        rule(args.len() == data.preds.len(), "a parameter needs one value for each edge")?;
        rule(homes[param] == Block::NONE, "a parameter is listed twice")?;
        homes[param] = block;
    }
    Ok(())
}
