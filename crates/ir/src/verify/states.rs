//! The rules for frame states.
//!
//! Every value of a state must dominate each use, so the values lie on one chain of dominators.
//! Finding the last of them once for each state leaves a use only that one to check.

use inlay_base::{Id, OutOfMemory};

use super::{Checked, Verifier, rule, slice};
use crate::{Body, Opcode, State, Value};

const RESUME: &str = "every frame but the innermost, and no other, must be in a call";

impl Verifier {
    /// Judges every state. A fault counts only once the state is used.
    pub(super) fn judge_states(&mut self, body: &Body) -> Result<(), OutOfMemory> {
        self.last_values.clear();
        body.states.ids().try_for_each(|state| {
            let last = self.last_value(body, state);
            self.last_values.push(last)
        })
    }

    /// Checks that the instruction `user` may use `state`.
    pub(super) fn check_state(&self, body: &Body, user: Value, state: State) -> Checked {
        let last = self.last_values[state]?;
        rule(body.states[state].resume.suits(None), RESUME)?;
        last.map_or(Ok(()), |value| self.operand(body, user, value).map(drop))
    }

    fn last_value(&self, body: &Body, state: State) -> Checked<Option<Value>> {
        let data = &body.states[state];
        let values = slice(&body.lists, data.values)?;
        rule(data.locals as usize <= values.len(), "a frame has more locals than values")?;
        data.check_object(body)?;
        let mut last = None;
        if let Some(parent) = data.parent.some() {
            rule(parent < state, "a frame's parent must have a lower number")?;
            rule(body.states[parent].resume.suits(Some(data.resume)), RESUME)?;
            last = self.last_values[parent]?;
        }
        for value in values.iter().filter_map(|value| value.some()) {
            if self.is_constant_operand(body, value)? {
                continue;
            }
            let other = last.unwrap_or(value);
            if self.precedes(body, other, value) {
                last = Some(value);
            } else {
                let cause = "a frame's values are not all defined on one path";
                rule(self.precedes(body, value, other), cause)?;
            }
        }
        Ok(last)
    }

    /// Whether `a` is defined wherever `b` is.
    fn precedes(&self, body: &Body, a: Value, b: Value) -> bool {
        let place = |value: Value| match body.insts[value].op {
            Opcode::Param => 0,
            _ => value.index() + 1,
        };
        let (above, below) = (self.homes[a], self.homes[b]);
        if above == below { place(a) <= place(b) } else { self.dominators.dominates(above, below) }
    }
}
