//! Dominators, against their definition.

use inlay_base::Id;
use inlay_ir::cfg::Dominators;
use inlay_ir::{Block, Body};

/// The definition: `a` dominates the blocks that cannot be reached without it.
fn reached_without(body: &Body, a: Block) -> Vec<bool> {
    let (mut reached, mut work) = (vec![false; body.blocks.len()], vec![Block::new(0)]);
    while let Some(block) = work.pop() {
        if block != a && !std::mem::replace(&mut reached[block.index()], true) {
            work.extend(body.edges_out(block).map(|edge| body.edges[edge].to));
        }
    }
    reached
}

#[test]
fn dominators_match_their_definition() {
    let (mut rng, mut dominators) = (fastrand::Rng::with_seed(0), Dominators::default());
    for _ in 0..500 {
        let count = rng.usize(2..30);
        let mut source = "func(c: i32) {\n".to_owned();
        for block in 0..count {
            let near = rng.usize(block + 1..block + 3).min(count - 1);
            let other = if rng.bool() { near } else { rng.usize(1..count) };
            let [a, b] = if rng.bool() { [near, other] } else { [other, near] };
            source += &format!("b{block}:\n branch c, b{a}, b{b}\n");
        }
        let body = crate::function(&(source + "}"));
        dominators.compute(&body).unwrap();
        for a in body.blocks.ids() {
            let reached = reached_without(&body, a);
            for b in body.blocks.ids() {
                assert_eq!(dominators.dominates(a, b), !reached[b.index()], "{a} {b}\n{body}");
            }
            let nearest = body.blocks.ids().rfind(|&b| b != a && dominators.dominates(b, a));
            assert_eq!(dominators.immediate(a), nearest);
        }
    }
}
