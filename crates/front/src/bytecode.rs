//! What a VM tells the front end.

use inlay_ic::{ClassId, MethodId};
use inlay_inline::{Assumption, Location, Methods};
use inlay_ir::Value;

use crate::{Outline, Parse};

/// Why a VM cannot compile a method. If that was being inlined, it is called instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal(pub &'static str);

/// A call that is not inlined.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// Where it is.
    pub site: Location,
    /// The method that it reaches, if that is known.
    pub target: Option<MethodId>,
    /// The arguments, with any receiver first.
    pub args: &'a [Value],
}

/// A VM's bytecode and classes.
///
/// A method may be parsed several times for one compilation, so these must have no effect that the
/// running program can see. Each that gets a [`Parse`] may use labels and variables of its own.
pub trait Bytecode: Methods {
    /// Describes each instruction of `method` in order, and then its exception handlers.
    fn outline(&mut self, method: MethodId, outline: &mut Outline) -> Result<(), Refusal>;

    /// Translates the instruction at `site`.
    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal>;

    /// The [`ClassId`] of the receiver of the virtual call at `site`, as an `i32`. It must never
    /// change for that receiver; if it can, see [`Parse::invoke_by_class`].
    fn class_of(&mut self, p: &mut Parse<'_>, site: Location, receiver: Value) -> Value;

    /// Makes a real call with [`Parse::call_code`], and pushes its results.
    fn call(&mut self, p: &mut Parse<'_>, call: Call<'_>);

    /// Puts a method's arguments in its locals. This is also the place to give the other locals
    /// their first values, and to [`learn`](Parse::learn) the arguments' declared types.
    fn enter(&mut self, p: &mut Parse<'_>, method: MethodId, args: &[Value]) {
        let _ = method;
        (0..).zip(args).for_each(|(local, &arg)| p.set_local(local, arg));
    }

    /// For on-stack replacement: sets each [live](Parse::is_live) local and pushes the operand
    /// stack, as the interpreter has them at `site`. `args` are the compiled function's arguments.
    fn enter_running(
        &mut self,
        p: &mut Parse<'_>,
        site: Location,
        args: &[Value],
    ) -> Result<(), Refusal> {
        let _ = (p, site, args);
        Err(Refusal("the VM has no on-stack replacement"))
    }

    /// Runs at the head of each loop, before its first instruction: the place for a safepoint poll.
    fn enter_loop(&mut self, p: &mut Parse<'_>, site: Location) {
        let _ = (p, site);
    }

    /// Replaces a call of `target` with a few instructions and pushes its results, and returns true
    /// only if it did. Whatever it wrote before returning false is discarded.
    fn try_inline_trivial(&mut self, p: &mut Parse<'_>, target: MethodId, args: &[Value]) -> bool {
        let _ = (p, target, args);
        false
    }

    /// The only method that the virtual call at `site` can reach while an assumption holds. `bound`
    /// is what is known of the receiver beyond its declared type.
    fn sole_target(
        &mut self,
        site: Location,
        bound: Option<ClassId>,
    ) -> Option<(MethodId, Assumption)> {
        let _ = (site, bound);
        None
    }

    /// Before the trait call at `site` becomes a call of its static implementation: deoptimises
    /// unless the receiver has the trait and `self_type`, and says whether it saw to that. If not, it
    /// must have written nothing, and the call is not rewritten.
    fn check_self(
        &mut self,
        p: &mut Parse<'_>,
        site: Location,
        receiver: Value,
        self_type: ClassId,
    ) -> bool {
        let _ = (p, site, receiver, self_type);
        false
    }

    /// Takes the exception that a call has just thrown from wherever the VM keeps it. A VM that has
    /// handlers must supply this and the next two.
    fn take_exception(&mut self, p: &mut Parse<'_>) -> Value {
        p.refuse("the VM has no exceptions")
    }

    /// A condition that holds if handler number `handler` of `method` catches `exception`, or `None`
    /// if it catches everything.
    fn catches(
        &mut self,
        p: &mut Parse<'_>,
        method: MethodId,
        handler: u32,
        exception: Value,
    ) -> Option<Value> {
        let _ = (p, method, handler, exception);
        None
    }

    /// Throws `exception` out of the compiled function, with a call that never returns.
    fn rethrow(&mut self, p: &mut Parse<'_>, exception: Value) {
        let _ = exception;
        p.refuse("the VM has no exceptions");
    }
}
