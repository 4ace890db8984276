//! Selection for the instructions that deoptimise.

use inlay_base::{Error, Result};
use inlay_ir::Inst;

use super::Selector;
use crate::Target;

impl<T: Target> Selector<'_, T> {
    /// Asks for the values of the frame state of `exit`, so that each is computed.
    #[inline(never)]
    pub(super) fn prepare_exit(&mut self, exit: &Inst) -> Result<()> {
        let refuse = |cause| Err(Error::Invalid { operation: exit.op.name(), cause });
        let (body, m) = (self.body, &mut self.out.machine);
        if self.settings.deopt_stub.is_none() {
            return refuse("the settings have no deopt_stub");
        }
        if m.incoming_bytes > m.incoming_arg_bytes {
            return refuse("a function that deoptimises must return all its results in registers");
        }
        (m.calls, m.changes_pins) = (true, true);
        for state in body.state_chain(exit.state().unwrap_or_default()) {
            if core::mem::replace(&mut self.out.selected_states[state], true) {
                break;
            }
            for index in body.states[state].values.range() {
                self.out.machine.state_lists[index] = self.reg(body.lists[index]);
            }
        }
        Ok(())
    }
}
