//! The builder's state, its errors, and the path that every instruction takes.

use inlay_base::{Error, Id, IdVec, Limit, Limits, OutOfMemory, Result, Span, Vec};
use inlay_ir::{
    Block, Body, Function, Inst, Opcode, Signature, SourcePos, State, Type, Value, edit,
};

use crate::bounds::Checks;
use crate::control::Control;
use crate::number::Numbering;
use crate::passes::{Gate, Optimizer};
use crate::vars::Variables;

/// Building has stopped. Unless an allocation failed, the reason is already recorded.
pub(crate) struct Stop;

impl From<OutOfMemory> for Stop {
    fn from(_: OutOfMemory) -> Self {
        Self
    }
}

pub(crate) type Step<T = ()> = Result<T, Stop>;

/// What the builder knows of a value.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    /// The block that defines it: the entry for a constant, and none if there is no value.
    pub block: Block,
    pub ty: Type,
    /// Every bit from this one up is zero.
    pub width: u8,
}

/// Builds one function at a time, optimising as it goes. Reuse it: once warm, it stops allocating.
///
/// Methods do not return errors. The first misuse or failed allocation is kept, later calls do
/// nothing, and [`finish`](Self::finish) reports it. Code that cannot be reached is checked for
/// types and then dropped.
///
/// ```
/// use inlay_ir::{IntCond, Signature, Type::I64};
///
/// let mut b = inlay_opt::Builder::new();
/// # b.set_passes(inlay_opt::Passes::NONE);
/// b.begin(Signature::c(&[I64], &[I64]));
/// let (n, product) = (b.var(I64), b.var(I64));
/// let one = b.i64(1);
/// b.set(n, b.arg(0));
/// b.set(product, one);
///
/// let (head, done) = (b.loop_label(), b.label());
/// b.bind(head);
/// let (x, p) = (b.get(n), b.get(product));
/// let small = b.icmp(IntCond::Sle, x, one);
/// b.branch_if(small, done);
/// let (p, x) = (b.mul(p, x), b.sub(x, one));
/// b.set(product, p);
/// b.set(n, x);
/// b.jump(head);
///
/// b.bind(done);
/// let result = b.get(product);
/// b.ret(&[result]);
/// let factorial = b.finish()?;
/// assert_eq!(factorial.results[..], [I64]);
/// # assert_eq!(factorial.blocks.len(), 4);
/// # Ok::<(), inlay_base::Error>(())
/// ```
pub struct Builder {
    pub(crate) func: Function,
    pub(crate) facts: IdVec<Value, Facts>,
    /// The block being written, or none in unreachable code.
    pub(crate) current: Block,
    pub(crate) control: Control,
    pub(crate) vars: Variables,
    pub(crate) numbering: Numbering,
    pub(crate) checks: Checks,
    pub(crate) gate: Gate,
    /// At most one. It is on the heap so that the builder stays small on the stack.
    pub(crate) optimizer: Vec<Optimizer>,
    /// The block in which each frame state was made.
    pub(crate) state_blocks: IdVec<State, Block>,
    pos: SourcePos,
    pub(crate) limits: Limits,
    max_insts: usize,
    pub(crate) error: Option<Error>,
}

const NOT_BEGUN: Error = Error::Invalid { operation: "finish", cause: "no function was begun" };

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// A builder with the default limits. This does not allocate.
    pub fn new() -> Self {
        Self::with_limits(Limits::default())
    }

    /// A builder that refuses functions past `limits`.
    #[inline(never)]
    pub fn with_limits(limits: Limits) -> Self {
        Self {
            func: Function::default(),
            facts: IdVec::default(),
            current: Block::NONE,
            control: Control::default(),
            vars: Variables::default(),
            numbering: Numbering::default(),
            checks: Checks::default(),
            gate: Gate::default(),
            optimizer: Vec::new(),
            state_blocks: IdVec::default(),
            pos: SourcePos::default(),
            limits,
            max_insts: limits.max(Limit::Instructions) as usize,
            error: Some(NOT_BEGUN),
        }
    }

    /// Does `work` with room for no more than so many instructions, and so many listed operands and
    /// steps.
    pub(crate) fn rationed(&mut self, insts: usize, operands: usize, work: impl FnOnce(&mut Self)) {
        let usual = (self.limits, self.max_insts);
        self.max_insts = insts.min(self.max_insts);
        self.limits.instructions = self.max_insts as u32;
        self.limits.operands = operands.min(self.limits.operands as usize) as u32;
        self.limits.work = operands.min(self.limits.work as usize) as u32;
        work(self);
        (self.limits, self.max_insts) = usual;
    }

    /// Starts a new function in its entry block. Earlier values, labels and variables become void.
    pub fn begin(&mut self, signature: Signature<'_>) {
        if let Some(optimizer) = self.optimizer.first_mut() {
            optimizer.restore(&mut self.func);
        }
        self.restart(signature);
    }

    pub(crate) fn restart(&mut self, signature: Signature<'_>) {
        self.body().clear();
        self.forget();
        self.pos = SourcePos::default();
        self.error = None;
        self.attempt((), |b| {
            b.require("begin", signature.check())?;
            if signature.conv == inlay_ir::CallConv::Runtime {
                return Err(b.misuse("begin", "only calls can use the runtime convention"));
            }
            b.numbering.begin()?;
            let body = b.body();
            body.conv = signature.conv;
            body.params.extend_from_slice(signature.params)?;
            body.results.extend_from_slice(signature.results)?;
            b.begin_entry()?;
            b.append_positions(Opcode::Arg, signature.params).map(drop)
        });
    }

    /// Completes the function and runs the [passes](Self::set_passes), or reports the first error
    /// since [`begin`](Self::begin).
    pub fn finish(&mut self) -> Result<&Function> {
        self.attempt((), |b| b.complete().and_then(|()| b.run_passes()));
        self.forget();
        match self.error.replace(NOT_BEGUN) {
            None => Ok(&self.func),
            Some(error) => {
                self.body().clear();
                Err(error)
            }
        }
    }

    /// The function that [`finish`](Self::finish) completed, unless another has been begun.
    pub fn finished(&self) -> Result<&Function> {
        let cause = "the function is not finished";
        let unfinished = Error::Invalid { operation: "finished", cause };
        (self.error == Some(NOT_BEGUN)).then_some(&self.func).ok_or(unfinished)
    }

    /// As [`finish`](Self::finish), and frees everything but the function. This is for where memory
    /// is scarce, with `Settings::frugal`: the next function has to allocate again.
    pub fn finish_frugally(&mut self) -> Result<&Function> {
        let finished = self.finish().map(drop);
        *self = Self { func: self.take(), gate: self.gate, ..Self::with_limits(self.limits) };
        let Body { insts, positions, blocks, edges, .. } = self.body();
        insts.trim();
        positions.trim();
        blocks.trim();
        edges.trim();
        finished.map(|()| &self.func)
    }

    /// Moves out the function that [`finish`](Self::finish) completed, to keep it for longer.
    /// While a function is being built, the result is empty.
    pub fn take(&mut self) -> Function {
        match self.error {
            Some(NOT_BEGUN) => core::mem::take(&mut self.func),
            _ => Function::default(),
        }
    }

    /// The first error so far, for a caller that wants to stop early.
    pub fn error(&self) -> Option<Error> {
        self.error
    }

    /// Ends the function with an error of the caller's own, unless it has one already.
    #[cold]
    pub fn reject(&mut self, operation: &'static str, cause: &'static str) {
        self.misuse(operation, cause);
    }

    /// Sets the source position of the instructions that follow.
    #[inline]
    pub fn set_pos(&mut self, pos: SourcePos) {
        if self.error.is_none() {
            self.pos = pos;
        }
    }

    /// The current source position. After an error it stays where the error arose.
    pub fn pos(&self) -> SourcePos {
        self.pos
    }

    /// The function's argument number `index`. If there is none, using the result is an error.
    #[inline]
    pub fn arg(&self, index: usize) -> Value {
        if index < self.func.params.len() { Value::new(index) } else { Value::NONE }
    }

    /// The type of `value`, if it is a value of this function.
    #[inline]
    pub fn type_of(&self, value: Value) -> Option<Type> {
        self.facts.lookup(value).filter(|facts| facts.block != Block::NONE).map(|facts| facts.ty)
    }

    /// The bits of `value`, zero-extended, if it is known to be constant.
    #[inline(always)]
    pub fn constant_of(&self, value: Value) -> Option<u64> {
        self.func.constant(value)
    }

    /// Whether control can reach the next instruction.
    #[inline(always)]
    pub fn is_reachable(&self) -> bool {
        self.current != Block::NONE
    }

    fn forget(&mut self) {
        self.facts.clear();
        self.control.clear();
        self.vars.clear();
        self.state_blocks.clear();
        self.checks.region = None;
        self.current = Block::NONE;
    }

    #[inline(always)]
    pub(crate) fn body(&mut self) -> &mut Body {
        edit(&mut self.func)
    }

    /// Runs one public operation, which yields `fallback` if building has stopped.
    #[inline(always)]
    pub(crate) fn attempt<T>(&mut self, fallback: T, step: impl FnOnce(&mut Self) -> Step<T>) -> T {
        if self.error.is_some() {
            return fallback;
        }
        step(self).unwrap_or_else(|Stop| {
            self.fail(Error::OutOfMemory);
            fallback
        })
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn fail(&mut self, error: Error) -> Stop {
        self.error.get_or_insert(error);
        self.current = Block::NONE;
        Stop
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn misuse(&mut self, operation: &'static str, cause: &'static str) -> Stop {
        self.fail(Error::Invalid { operation, cause })
    }

    #[inline(always)]
    pub(crate) fn require(
        &mut self,
        operation: &'static str,
        rule: Result<(), &'static str>,
    ) -> Step {
        rule.map_err(|cause| self.misuse(operation, cause))
    }

    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn within(&mut self, limit: Limit, amount: usize) -> Step {
        self.limits.check(limit, amount).map_err(|error| self.fail(error))
    }

    /// The type of an operand that may be used here, or `None` for an absent one.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn operand(&mut self, operation: &'static str, value: Value) -> Step<Option<Type>> {
        match self.facts.lookup(value) {
            None if value == Value::NONE => Ok(None),
            Some(facts) if facts.block != Block::NONE => {
                let in_scope = facts.block == self.current
                    || self.control.dominance.covers(facts.block)
                    || !self.is_reachable();
                if in_scope {
                    return Ok(Some(facts.ty));
                }
                Err(self.misuse(operation, "an operand is not defined on every path to here"))
            }
            _ => Err(self.misuse(operation, "an operand is not a value of this function")),
        }
    }

    /// Checks an instruction's operands and types.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn check(&mut self, inst: &Inst) -> Step {
        let name = inst.op.name();
        let types = [
            self.operand(name, inst.args[0])?,
            self.operand(name, inst.args[1])?,
            self.operand(name, inst.args[2])?,
        ];
        self.require(name, inst.check_types(types))
    }

    /// Checks a list of operands against the types that it should have.
    pub(crate) fn check_list(&mut self, op: Opcode, values: &[Value], types: &[Type]) -> Step {
        if values.len() != types.len() {
            return Err(self.misuse(op.name(), "the number of values differs from the signature"));
        }
        for (&value, &ty) in values.iter().zip(types) {
            if self.operand(op.name(), value)? != Some(ty) {
                return Err(self.misuse(op.name(), "a value's type differs from the signature"));
            }
        }
        Ok(())
    }

    /// Checks an instruction, then hands it to `build` if it can be reached.
    #[inline(always)]
    pub(crate) fn checked(
        &mut self,
        inst: Inst,
        build: impl FnOnce(&mut Self, Inst) -> Step<Value>,
    ) -> Value {
        self.attempt(Value::NONE, |b| {
            b.check(&inst)?;
            if b.is_reachable() { build(b, inst) } else { b.int(inst.ty, 0) }
        })
    }

    /// Adds an instruction that belongs to `block`, as it is.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn append_to(&mut self, block: Block, inst: Inst, width: u8) -> Step<Value> {
        if self.facts.len() >= self.max_insts {
            self.within(Limit::Instructions, self.facts.len() + 1)?;
        }
        let pos = self.pos;
        let body = self.body();
        body.insts.push(inst)?;
        body.positions.push(pos)?;
        Ok(self.facts.add(Facts { block, ty: inst.ty, width })?)
    }

    /// Adds an instruction to the current block, as it is.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn append(&mut self, inst: Inst) -> Step<Value> {
        let block = if inst.op.has_value() { self.current } else { Block::NONE };
        self.append_to(block, inst, inst.ty.bits() as u8)
    }

    /// Adds one `arg` or `result` for each type.
    pub(crate) fn append_positions(&mut self, op: Opcode, types: &[Type]) -> Step<Span> {
        let start = self.facts.len();
        for (position, &ty) in types.iter().enumerate() {
            self.append(Inst::new(op, ty, []).with(position as u64))?;
        }
        Ok(Span::new(start, self.facts.len()))
    }

    /// Copies `values` to the pool of lists.
    pub(crate) fn add_list(&mut self, values: &[Value]) -> Step<Span> {
        let start = self.func.lists.len();
        self.within(Limit::Operands, start + values.len())?;
        self.body().lists.extend_from_slice(values)?;
        Ok(Span::new(start, start + values.len()))
    }
}
