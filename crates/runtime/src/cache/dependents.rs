//! The code that depends on each assumption.

use inlay_base::{Map, OutOfMemory};
use inlay_inline::Assumption;

use super::Serial;

/// A member of a ring: some code, or `None` for the ring's head.
type Member = Option<Serial>;

#[derive(Clone, Copy, Debug, Default)]
struct Neighbours {
    previous: Member,
    next: Member,
}

/// A ring for each assumption, so that adding and removing take constant time however many
/// functions share one.
#[derive(Debug, Default)]
pub(super) struct Dependents(Map<(Assumption, Member), Neighbours>);

impl Dependents {
    /// The oldest code that depends on `assumption`.
    pub fn first(&self, assumption: Assumption) -> Option<Serial> {
        self.0.get(&(assumption, None))?.next
    }

    /// Records a dependency, unless it is known. On failure nothing changes.
    pub fn add(&mut self, assumption: Assumption, code: Serial) -> Result<(), OutOfMemory> {
        let (head, member) = ((assumption, None), (assumption, Some(code)));
        if self.0.get(&member).is_some() {
            return Ok(());
        }
        let ring = self.0.get(&head).copied();
        let previous = ring.and_then(|ring| ring.previous);
        self.0.insert(member, Neighbours { previous, next: None })?;
        if ring.is_none() {
            self.0
                .insert(head, Neighbours::default())
                .inspect_err(|_| _ = self.0.remove(&member))?;
        }
        self.join(assumption, previous, Some(code));
        self.join(assumption, Some(code), None);
        Ok(())
    }

    /// Forgets a dependency, if it is known, without allocating.
    pub fn remove(&mut self, assumption: Assumption, code: Serial) {
        match self.0.remove(&(assumption, Some(code))) {
            Some(Neighbours { previous: None, next: None }) => {
                self.0.remove(&(assumption, None));
            }
            Some(Neighbours { previous, next }) => self.join(assumption, previous, next),
            None => {}
        }
    }

    fn join(&mut self, assumption: Assumption, previous: Member, next: Member) {
        if let Some(neighbours) = self.0.get_mut(&(assumption, previous)) {
            neighbours.next = next;
        }
        if let Some(neighbours) = self.0.get_mut(&(assumption, next)) {
            neighbours.previous = previous;
        }
    }
}
