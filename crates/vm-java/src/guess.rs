//! Guesses the counts that a text profile lacks, from loops and from what a dumped one leaves out.
//!
//! A dump lists every method that ran, and every receiver of its virtual calls. So a call that it does
//! not account for never ran, and nor did the instructions that must lead to that call.

use inlay_jit::ic::text::Resolved;
use inlay_jit::ic::{MethodId, MethodProfile, ProfileBuilder, ProfileError};

use crate::class::Method;
use crate::code::{Body, Invoke, Op};
use crate::vm::{Map, Vm};

/// As the count of a branch's one side, this is evidence enough to leave the other out.
const OFTEN: u64 = 1000;
/// How often a loop is taken to go round.
const TRIPS: u64 = 8;

/// Where control can go from an instruction, if it does not throw.
fn successors(body: &Body, position: usize) -> impl Iterator<Item = usize> {
    let op = &body.ops[position];
    let targets = match op {
        Op::If { target, .. } | Op::Goto { target } => std::slice::from_ref(target),
        Op::Switch { table, .. } => &body.switches[*table as usize].targets,
        _ => &[],
    };
    targets.iter().map(|&it| it as usize).chain((!op.stops()).then_some(position + 1))
}

/// Marks the instructions that are `seeds`, or that cannot avoid a later one.
fn leading_to(body: &Body, seeds: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut marks = vec![false; body.ops.len()];
    for position in (0..marks.len()).rev() {
        let mut next = successors(body, position).peekable();
        let is_bound = next.peek().is_some() && next.all(|it| marks.get(it) == Some(&true));
        marks[position] = is_bound || seeds(position);
    }
    marks
}

/// Makes the hot calls of a method more frequent for each loop around them, so that the inliner serves
/// those first.
pub fn weigh_loops(
    body: &Body,
    own: MethodProfile<'_>,
    builder: &mut ProfileBuilder,
) -> Result<(), ProfileError> {
    // For each head, where its last backward branch is.
    let mut loops = Map::default();
    for position in 0..body.ops.len() {
        let heads = successors(body, position).filter(|&it| matches!(body.ops[it], Op::Loop));
        loops.extend(heads.filter(|&head| head <= position).map(|head| (head, position)));
    }
    let mut profile = builder.method(own.id(), own.fingerprint())?;
    for site in own.calls().filter(|site| site.count() >= own.entries()) {
        let position = site.position();
        let around =
            loops.iter().filter(|&(&head, &end)| (head..end).contains(&(position as usize)));
        let more = TRIPS.pow(around.take(3).count() as u32) - 1;
        match site.cache() {
            Some(cache) => profile.virtual_call(
                position,
                cache.receivers.iter().map(|it| (it.key.class(), more * it.count)),
            ),
            None => profile.call(position, more * site.count()),
        }?;
    }
    Ok(())
}

impl Vm {
    /// Whether a profile is a dump, and not a selection: it even lists how the library starts.
    pub fn is_dump(&self, profile: &Resolved) -> bool {
        let start = self.loaded("java/lang/System").and_then(|it| it.method(("initPhase1", "()V")));
        start.is_some_and(|it| profile.flags(MethodId(it.id)).is_some_and(|it| !it.is_hot()))
    }

    /// Adds the branches of a listed method that went only one way, and says which instructions that
    /// leaves within reach.
    pub fn guess_branches(
        &self,
        (method, body): (&'static Method, &Body),
        dump: &Resolved,
        builder: &mut ProfileBuilder,
    ) -> Result<Vec<bool>, ProfileError> {
        let caches = dump.profile.method(MethodId(method.id), body.fingerprint);
        let is_unlisted = |position: usize| match body.ops[position] {
            Op::New { class, .. } => self.loaded(class.symbol.class).is_none(),
            Op::Call { call, .. } => match self.fixed_target(method, call) {
                Some(callee) => !callee.is_replaced() && dump.flags(MethodId(callee.id)).is_none(),
                None if call.invoke == Invoke::Static => {
                    self.loaded(call.link.symbol.class).is_none()
                }
                None => caches.and_then(|it| it.classes(position as u32)).is_none(),
            },
            _ => false,
        };
        // The program may have been edited since, so there the guess is only that nothing new throws.
        let throws = leading_to(body, |position| matches!(body.ops[position], Op::Throw { .. }));
        let never_ran =
            leading_to(body, |it| (method.class.in_jdk || throws[it]) && is_unlisted(it));
        if never_ran[0] {
            return Ok(vec![true; body.ops.len()]);
        }

        let mut profile = builder.method(MethodId(method.id), body.fingerprint)?;
        let (mut reached, mut pending) = (vec![false; body.ops.len()], vec![0]);
        while let Some(position) = pending.pop() {
            if std::mem::replace(&mut reached[position], true) {
                continue;
            }
            let landing = body.notes[position].landing.map(|it| it as usize);
            pending.extend(successors(body, position).chain(landing).filter(|&it| !never_ran[it]));
            if let Op::If { target, .. } = body.ops[position] {
                let [taken, passed] = [target as usize, position + 1].map(|it| !never_ran[it]);
                if taken != passed {
                    profile.branch(position as u32, OFTEN * taken as u64, OFTEN * passed as u64)?;
                }
            }
        }
        Ok(reached)
    }
}
