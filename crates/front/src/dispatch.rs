//! A call that is being lowered: its targets, and the place where their results meet.

use inlay_base::{Error, Result, Vec};
use inlay_ic::MethodId;
use inlay_inline::{Binding, Variants};
use inlay_ir::{Type, Value};
use inlay_opt::{Builder, Label, Var};

/// What is left to do for a call.
#[derive(Clone, Copy, Default)]
pub enum Plan {
    /// Nothing but to merge the results.
    #[default]
    Done,
    /// Finding out what a virtual call can reach.
    Resolve,
    /// Calling one target with no test.
    Bound(MethodId, Binding),
    /// Testing for the variant with this index, or else making a real call.
    Test(usize),
}

#[derive(Default)]
pub struct Dispatch {
    pub is_pending: bool,
    pub plan: Plan,
    pub has_receiver: bool,
    /// The receiver's class for this call alone, if the instruction gave it.
    pub given: Option<Value>,
    pub args: Vec<Value>,
    /// The [top](crate::frame::Frame::top) of the operand stack below the arguments.
    pub below: (usize, Option<Value>),
    pub result_local: Option<u32>,
    pub variants: Variants,
    /// The receiver's class, once it is loaded.
    pub class: Value,
    /// Where the last test goes if it fails.
    pub missed: Label,
    done: Label,
    results: Vec<(Var, Type)>,
}

impl Dispatch {
    pub fn begin(&mut self, plan: Plan) {
        (self.is_pending, self.plan, self.result_local) = (true, plan, None);
        (self.missed, self.done) = (Label::NONE, Label::NONE);
        (self.has_receiver, self.given) = (matches!(plan, Plan::Resolve), None);
        self.args.clear();
        self.results.clear();
    }

    /// Ends one target's path with its results.
    pub fn arrive(&mut self, b: &mut Builder, results: &[Value]) -> Result<()> {
        if !b.is_reachable() {
            return Ok(());
        }
        if self.done == Label::NONE {
            self.done = b.label();
            for &value in results {
                let ty = b.type_of(value).unwrap_or(Type::I32);
                self.results.push((b.var(ty), ty))?;
            }
        }
        if !results
            .iter()
            .map(|&value| b.type_of(value))
            .eq(self.results.iter().map(|&(_, ty)| Some(ty)))
        {
            return Err(Error::Invalid {
                operation: "call",
                cause: "its targets disagree on the results that they push or return",
            });
        }
        self.results.iter().zip(results).for_each(|(&(var, _), &value)| b.set(var, value));
        b.jump(self.done);
        Ok(())
    }

    /// Merges the targets' paths, and pushes the results.
    pub fn merge(&mut self, b: &mut Builder, stack: &mut Vec<Value>) -> Result<()> {
        self.is_pending = false;
        if self.done != Label::NONE {
            b.bind(self.done);
        }
        Ok(stack.extend(self.results.iter().map(|&(var, _)| b.get(var)))?)
    }
}
