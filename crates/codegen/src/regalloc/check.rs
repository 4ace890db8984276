//! The symbolic checker.

use inlay_base::Result;

use super::{Allocation, Input};
use crate::machine::Machine;

#[derive(Default)]
pub(crate) struct Checker {}

impl Checker {
    pub fn check(&mut self, _: Input<'_>, _: &Machine, _: &Allocation) -> Result<()> {
        Ok(())
    }
}
