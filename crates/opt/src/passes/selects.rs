//! Turns short branches into selects.
//!
//! A select pays when the branch would be mispredicted, and costs a little when it would not. So the
//! weights must show that both sides are common. With no work on either side and constants to choose
//! between, as in an inlined comparison, it always pays.

use inlay_base::Id;
use inlay_ir::{Block, Body, Edge, Effect, Opcode, Value};

use crate::copy::Copier;

/// The most instructions that both sides and the selects may take together.
const MOST_WORK: usize = 6;
/// The rarer side must be taken at least once in so many times.
const RAREST: u64 = 6;

/// A branch whose sides only compute, and then meet.
#[derive(Clone, Copy)]
pub struct Diamond {
    /// Each side's own block, if it has one, and its edge into the meeting.
    sides: [(Block, Edge); 2],
}

impl Diamond {
    /// The diamond that `block` ends in, if that is better as selects.
    pub fn below(body: &Body, block: Block) -> Option<Self> {
        if body.insts[body.terminator(block)].op != Opcode::Branch {
            return None;
        }
        let first = body.blocks[block].succs.start as usize;
        let edges = [first, first + 1].map(Edge::new);
        let [a, b] = edges.map(|edge| side(body, edge));
        let direct = |place: usize| (Block::NONE, edges[place], 0);
        let sides = [[a, b], [a, Some(direct(1))], [Some(direct(0)), b]]
            .into_iter()
            .filter_map(|[a, b]| Some([a?, b?]))
            .find(|[a, b]| body.edges[a.1].to == body.edges[b.1].to)?;

        let (mut work, mut all_constant) = (sides[0].2 + sides[1].2, true);
        let params = body.block_params(body.edges[sides[0].1].to);
        for &param in (params.len() <= 4 * MOST_WORK).then_some(params)? {
            let args = sides.map(|(_, edge, _)| body.edge_arg(edge, param));
            if args[0] != args[1] {
                // Neither target has a quick select for floats.
                work += if body.ty(param).is_float() { MOST_WORK + 1 } else { 1 };
                all_constant &= args.iter().all(|&arg| body.constant(arg).is_some());
            }
        }
        let [x, y] = edges.map(|edge| u64::from(body.edges[edge].weight));
        let is_unpredictable = x.min(y) > 0 && x.min(y) * RAREST >= x + y;
        (work <= MOST_WORK && is_unpredictable || work <= 1 && all_constant)
            .then_some(Self { sides: sides.map(|(block, edge, _)| (block, edge)) })
    }

    /// The blocks that [`Self::copy`] takes care of.
    pub fn blocks(self) -> impl Iterator<Item = Block> {
        self.sides.into_iter().filter_map(|(block, _)| block.some())
    }

    /// Ends the block with selects on `condition`, once both sides' instructions have been copied.
    pub fn copy(self, c: &mut Copier<'_>, condition: Value) {
        let (source, [(_, then), (_, otherwise)]) = (c.source, self.sides);
        let (to, label) = (source.edges[then].to, c.pass_arguments(then));
        for (place, &param) in source.block_params(to).iter().enumerate() {
            let [a, b] = [then, otherwise].map(|edge| c.operand(source.edge_arg(edge, param)));
            let chosen = c.b.select(condition, a, b);
            c.b.set(c.param_var(to, place), chosen);
        }
        c.b.jump(label);
    }
}

/// If `edge` is the only one into a short block that just computes and jumps, gives that block, its
/// edge and its length.
fn side(body: &Body, edge: Edge) -> Option<(Block, Edge, usize)> {
    let block = body.edges[edge].to;
    let data = &body.blocks[block];
    if data.preds.len() != 1
        || !data.params.is_empty()
        || data.cold
        || data.insts.len() > 4 * MOST_WORK
    {
        return None;
    }
    let mut work = 0;
    for inst in &(**body.insts)[data.insts.range()] {
        match (inst.op.effect(), inst.op) {
            (Effect::Floating, _) => {}
            (Effect::Pure, _) if !inst.ty.is_float() => work += 1,
            (_, Opcode::Jump) => return Some((block, Edge::new(data.succs.start as usize), work)),
            _ => break,
        }
    }
    None
}
