//! The optimisations that need a whole function.
//!
//! | Step | Needs | Does |
//! |---|---|---|
//! | `simplify` | A marked allocation, or a branch | Scalar replacement and selects, in one copy |
//! | `ranges` | A check | Drops those that cannot fail, in place |
//! | `loops` | A loop | Rotates, hoists, peels, predicates, splits and unrolls, in one copy |
//!
//! Each step first only looks, and copies the function only if it has found something to do. A function
//! with an irreducible loop gets `ranges` alone.

mod config;
mod escape;
mod loops;
mod ranges;
mod selects;
mod simplify;

pub(crate) use config::Gate;
pub use config::{Pass, Passes};
use inlay_base::{Error, HAS_SELF_CHECKS, NO_SELF_CHECKS, Result, Vec};
use inlay_ir::cfg::Dominators;
use inlay_ir::loops::{LoggedLoop, LoopLog, Loops};
use inlay_ir::verify::Verifier;
use inlay_ir::{Block, Body, Function, Opcode};

use crate::builder::{Builder, Step, Stop};
use crate::copy::{Copier, CopyTables};

/// Replacing one object can free the next, such as one that a class check had hidden.
const SIMPLIFY_ROUNDS: usize = 3;
/// A copy may have so many times the instructions of its source, counting `SMALLEST` more, and twice
/// as many times its size in listed operands. Clones need far less. But each variable can get a
/// parameter at each loop head or merge, and each exit can describe every object.
const MOST_GROWTH: usize = 16;
const SMALLEST: usize = 1024;

/// A function as it was built, or after a step that changed it, with the name of that.
pub type Snapshot = (&'static str, Function);

/// The shape of a function.
#[derive(Default)]
struct Graph {
    dominators: Dominators,
    loops: Loops,
    /// Whether every edge to an earlier block goes to a dominator.
    is_regular: bool,
}

impl Graph {
    fn compute(&mut self, body: &Body) -> Step {
        self.dominators.compute(body)?;
        let mut backward = body.edges.iter().filter(|edge| edge.to <= edge.from);
        self.is_regular = backward.all(|edge| self.dominates(edge.to, edge.from));
        Ok(self.loops.compute(body, self.dominators.walk())?)
    }

    #[inline]
    fn dominates(&self, above: Block, block: Block) -> bool {
        self.dominators.dominates(above, block)
    }
}

/// The working memory of every pass.
#[derive(Default)]
pub(crate) struct Optimizer {
    /// The function that is being copied.
    source: Function,
    is_swapped: bool,
    graph: Graph,
    copy: CopyTables,
    simplify: simplify::Simplify,
    ranges: ranges::Ranges,
    loops: loops::LoopPass,
    verifier: Verifier,
    log: LoopLog,
    snapshots: Vec<Snapshot>,
}

impl Builder {
    /// Chooses the optimisations for the functions that follow, and starts counting transformations.
    pub fn set_passes(&mut self, passes: Passes) {
        self.gate = Gate { passes, ..Gate::default() };
    }

    /// How many transformations have been made since then, and the pass that made the last.
    pub fn transformations(&self) -> (u32, Option<Pass>) {
        (self.gate.count, self.gate.last)
    }

    /// With [`Passes::log_loops`], the loops of the function that was finished last, before and after they were optimised.
    pub fn loop_log(&self) -> &[LoggedLoop] {
        self.optimizer.first().map_or(&[], |optimizer| &optimizer.log.loops)
    }

    /// With [`Passes::keep_snapshots`], each form that the function finished last went through.
    pub fn snapshots(&self) -> &[Snapshot] {
        self.optimizer.first().map_or(&[], |optimizer| &optimizer.snapshots)
    }

    /// Builds an optimised copy of `source`, such as a function read from text.
    pub fn optimize(&mut self, source: &Function) -> Result<&Function> {
        self.begin(source.signature());
        self.attempt((), |b| {
            if source.blocks.is_empty() {
                return Err(b.misuse("optimize", "the function is empty"));
            }
            b.with_optimizer(|b, o| {
                o.graph.dominators.compute(source)?;
                let mut c = Copier::new(b, source, &o.graph.dominators, &mut o.copy)?;
                source
                    .blocks
                    .ids()
                    .try_for_each(|block| c.block(block).map(|()| c.close_loops(block)))
            })
        });
        self.finish()
    }

    #[inline]
    pub(crate) fn run_passes(&mut self) -> Step {
        if self.vars.any_demoted {
            self.with_optimizer(|b, optimizer| optimizer.demote(b))?;
        }
        let Passes { log_loops, keep_snapshots, .. } = self.gate.passes;
        let has_loop = || self.func.edges.iter().any(|edge| edge.to <= edge.from);
        let has_work = self.has_checks()
            || self.has_objects()
            || self.gate.allows(Pass::Selects) && self.func.blocks.len() > 2
            || (log_loops || loops::is_wanted(self)) && has_loop();
        if has_work || keep_snapshots {
            return self.with_optimizer(|b, optimizer| optimizer.run(b));
        }
        Ok(())
    }

    fn has_checks(&self) -> bool {
        self.numbering.checks > 0 && self.gate.allows(Pass::Ranges)
    }

    fn has_objects(&self) -> bool {
        self.numbering.objects > 0 && self.gate.allows(Pass::Objects)
    }

    fn with_optimizer(&mut self, work: impl FnOnce(&mut Self, &mut Optimizer) -> Step) -> Step {
        let mut held = core::mem::take(&mut self.optimizer);
        if held.is_empty() {
            Optimizer::add_to(&mut held)?;
        }
        let outcome = work(self, &mut held[0]);
        self.optimizer = held;
        outcome
    }
}

impl Optimizer {
    // Kept apart so that the new optimiser, which passes through this frame, leaves the stack again.
    #[cold]
    #[inline(never)]
    fn add_to(held: &mut Vec<Self>) -> Step {
        held.reserve_exact(1)?;
        Ok(held.push(Self::default())?)
    }

    fn swap(&mut self, func: &mut Function) {
        core::mem::swap(func, &mut self.source);
        self.is_swapped ^= true;
    }

    /// Forgets the last function, and gives the builder its own tables back, which have grown to suit it.
    #[inline]
    pub(crate) fn restore(&mut self, func: &mut Function) {
        if self.is_swapped {
            self.swap(func);
        }
        self.log.loops.clear();
        self.snapshots.clear();
    }

    /// Adds the loads and stores of the variables that have moved to memory. Unlike a pass, this
    /// cannot be given up.
    #[cold]
    fn demote(&mut self, b: &mut Builder) -> Step {
        let transfers = core::mem::take(&mut b.vars.transfers);
        self.graph.dominators.compute(&b.func)?;
        self.copy_function(b, usize::MAX, usize::MAX, &mut |c, _| transfers.copy(c));
        b.vars.transfers = transfers;
        b.error.map_or(Ok(()), |_| Err(Stop))
    }

    /// Makes the builder's function the source, and builds what `copy` makes of it in its place.
    fn copy_function(
        &mut self,
        b: &mut Builder,
        insts: usize,
        operands: usize,
        copy: Director<'_>,
    ) {
        self.swap(&mut b.func);
        b.restart(self.source.signature());
        let plans =
            Plans { graph: &self.graph, simplify: &mut self.simplify, loops: &mut self.loops };
        let (source, dominators) = (&self.source, &self.graph.dominators);
        b.rationed(insts, operands, |b| {
            b.attempt((), |b| {
                copy(&mut Copier::new(b, source, dominators, &mut self.copy)?, plans)
            });
            b.attempt((), Builder::complete);
        });
    }

    fn run(&mut self, b: &mut Builder) -> Step {
        self.graph.compute(&b.func)?;
        self.keep_snapshot(b, "built")?;
        for _ in 0..SIMPLIFY_ROUNDS {
            if !self.graph.is_regular || !self.simplify.plan(b, &self.graph)? {
                break;
            }
            if !self.rebuild(b, "simplify", &mut |c, o| o.simplify.copy(c))? {
                return Ok(());
            }
            self.graph.compute(&b.func)?;
            if !self.simplify.replaced_objects() {
                break;
            }
        }
        let (before, logs) = (b.gate.count, b.gate.passes.log_loops);
        let has_dead_edges = b.has_checks() && self.ranges.run(b, &self.graph)?;
        if b.gate.count != before {
            self.check(b, "ranges")?;
        }
        if logs {
            self.log.add_round(&self.graph.loops, |_| None)?;
        }
        if self.graph.is_regular
            && self.loops.plan(b, &self.graph)? | has_dead_edges
            && self.rebuild(b, "loops", &mut |c, o| o.loops.copy(c, &o.graph.loops))?
            && logs
        {
            self.graph.compute(&b.func)?;
            self.log.add_round(&self.graph.loops, |head| self.loops.part_of(head))?;
        }
        Ok(())
    }

    /// Replaces the builder's function with what `copy` makes of it, and says whether it did. A copy
    /// that passes a limit, or grows out of proportion, is given up, which ends the passes.
    fn rebuild(&mut self, b: &mut Builder, name: &'static str, copy: Director<'_>) -> Step<bool> {
        let insts = b.func.insts.len() + SMALLEST;
        let operands = 2 * (insts + b.func.lists.len() + b.func.cases.len());
        self.copy_function(b, insts * MOST_GROWTH, operands.saturating_mul(MOST_GROWTH), copy);
        match b.error {
            None => self.check(b, name).map(|()| true),
            Some(Error::Limit { .. }) => {
                self.swap(&mut b.func);
                b.error = None;
                Ok(false)
            }
            Some(_) => Err(Stop),
        }
    }

    /// Follows each step that changed the function. The graph is still that from before it.
    fn check(&mut self, b: &mut Builder, name: &'static str) -> Step {
        if b.gate.passes.verify {
            if !HAS_SELF_CHECKS {
                return Err(b.fail(NO_SELF_CHECKS));
            }
            let verified = self.verifier.verify_after_pass(&b.func, self.graph.is_regular);
            verified.map_err(|error| b.fail(error.into()))?;
        }
        self.keep_snapshot(b, name)
    }

    fn keep_snapshot(&mut self, b: &Builder, name: &'static str) -> Step {
        if b.gate.passes.keep_snapshots {
            self.snapshots.push((name, b.func.try_clone()?))?;
        }
        Ok(())
    }
}

/// Says what a copy of the function is to have.
type Director<'a> = &'a mut dyn FnMut(&mut Copier<'_>, Plans<'_>) -> Step;

/// The parts of the optimiser that direct a copy.
struct Plans<'a> {
    graph: &'a Graph,
    simplify: &'a mut simplify::Simplify,
    loops: &'a mut loops::LoopPass,
}

/// Whether this is a `trap_if` or `deopt_if`.
fn is_check(op: Opcode) -> bool {
    matches!(op, Opcode::TrapIf | Opcode::DeoptIf)
}
