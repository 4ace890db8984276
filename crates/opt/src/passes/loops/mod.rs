//! Optimises innermost loops.
//!
//! A value that changes by a constant on each trip is *linear*. A test of a linear value against one
//! that does not change passes for a number of trips that can be computed ahead, in unsigned arithmetic
//! that cannot overflow. Exit tests, range checks and overflow checks are all such tests. So for the
//! least of those numbers, a loop can run with none of them.
//!
//! ```text
//! first trip        if peeled; or the pre loop, which goes on until the checks pass
//! head              if rotated: its exit test, once ahead of the loop
//! invariants        and with an anchor, guards that the loop's checks will pass
//! main loop         if split or unrolled: no tests but its own count
//! the loop itself   the post loop, if there is a main one
//! ```
//!
//! The last is the only one that need run to the end, and is right for whatever trips are left. That is
//! how each effect before a failing check still happens, in order.

mod ahead;
mod count;
mod emit;
mod motion;
mod plan;
mod split;
mod survey;

use inlay_base::{IdVec, Vec};
use inlay_ir::loops::{Loop, Loops, Part};
use inlay_ir::{Block, Value};

use self::count::Test;
use self::motion::Motion;
use self::plan::Plan;
use super::Graph;
use crate::builder::{Builder, Step};
use crate::copy::Copier;

/// Whether the loops of the builder's function should be looked at.
pub fn is_wanted(b: &Builder) -> bool {
    let is_measured = || !b.func.states.is_empty() || b.func.edges.iter().any(|it| it.weight > 1);
    plan::PASSES.iter().any(|&pass| b.gate.allows(pass))
        && (b.func.insts.len() <= plan::MOST_ON_A_GUESS || is_measured())
}

#[derive(Default)]
pub struct LoopPass {
    plans: IdVec<Loop, Option<Plan>>,
    motions: IdVec<Value, Motion>,
    tests: Vec<Test>,
    waiting: Vec<Value>,
    /// The heads of split loops in the copy, in order.
    parts: Vec<(Block, Part)>,
}

impl LoopPass {
    /// Says whether there is anything to do.
    pub fn plan(&mut self, b: &mut Builder, graph: &Graph) -> Step<bool> {
        self.plans.reset(graph.loops.all.len(), None)?;
        self.tests.clear();
        self.parts.clear();
        self.waiting.clear();
        if graph.loops.all.is_empty() || !is_wanted(b) {
            return Ok(false);
        }
        self.motions.reset(b.func.insts.len(), Motion::default())?;
        let mut room = b.func.insts.len() + plan::FREE_GROWTH;
        for id in graph.loops.all.ids().filter(|&id| graph.loops.all[id].is_innermost) {
            self.plans[id] = self.plan_loop(&b.func, graph, id, &mut b.gate, &mut room)?;
        }
        Ok(self.plans.iter().flatten().any(Plan::is_worth_a_copy))
    }

    pub fn copy(&mut self, c: &mut Copier<'_>, loops: &Loops) -> Step {
        for id in self.plans.ids().filter(|&id| self.plans[id].is_some()) {
            let entrance = c.b.label();
            c.redirect(loops.all[id].head, entrance);
        }
        for block in c.source.blocks.ids() {
            match self.plans.lookup(loops.of[block]) {
                Some(&Some(plan)) if plan.survey.head == block => {
                    self.emit(c, &plan, loops.own_blocks(loops.of[block]))?
                }
                Some(Some(_)) => {}
                _ => c.block(block)?,
            }
            c.close_loops(block);
        }
        Ok(())
    }

    /// What the loop with this head in the copy is of a split loop.
    pub fn part_of(&self, head: Block) -> Option<Part> {
        self.parts.binary_search_by_key(&head, |part| part.0).ok().map(|place| self.parts[place].1)
    }
}
