//! Frame states, and the instructions that hand them to the VM.

use inlay_base::Span;
use inlay_ir::{Inst, Opcode, Reason, Resume, State, StateData, Type, Value};

use crate::builder::{Builder, Step};

/// How many values of a state, from its last, may be the outcome of its exit's test. Many exits can
/// share one large state.
const MOST_SEARCHED: usize = 256;

/// One frame of the VM's own program, to describe with [`Builder::frame_state`].
#[derive(Clone, Copy, Debug)]
pub struct FrameState<'a> {
    /// The frame that this one is inlined in. It must be [`Resume::InCall`].
    pub parent: Option<State>,
    /// The VM's number for the method.
    pub method: u32,
    /// The position in that method.
    pub pos: u32,
    /// What the frame does next.
    pub resume: Resume,
    /// Its locals, with [`Value::NONE`] for a dead one.
    pub locals: &'a [Value],
    /// Its operand stack, bottom first.
    pub stack: &'a [Value],
}

/// A `watch` instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Watch(Value);

impl Builder {
    /// Describes a frame. The state can be used wherever a value made here could. It keeps its
    /// values alive until then, but never asks for a register, and costs nothing if it is unused.
    pub fn frame_state(&mut self, frame: FrameState<'_>) -> State {
        self.attempt(State::NONE, |b| {
            for &value in frame.locals.iter().chain(frame.stack) {
                b.operand("frame_state", value)?;
            }
            if !b.is_reachable() {
                return Ok(State::NONE);
            }
            if let Some(parent) = frame.parent {
                b.check_state("frame_state", parent, Some(frame.resume))?;
            }
            let values =
                Span { start: b.add_list(frame.locals)?.start, end: b.add_list(frame.stack)?.end };
            let FrameState { method, pos, resume, .. } = frame;
            let (parent, locals) = (frame.parent.unwrap_or_default(), frame.locals.len() as u32);
            b.state_blocks.push(b.current)?;
            let data = StateData { parent, method, pos, resume, values, locals };
            b.require("frame_state", data.check_object(&b.func))?;
            Ok(b.body().states.add(data)?)
        })
    }

    /// Deoptimises: hands `state` to the VM, and returns whatever the VM makes of it.
    pub fn deopt(&mut self, state: State, reason: Reason) {
        self.exit(Inst::new(Opcode::Deopt, Type::I32, []).with_exit(state, reason));
    }

    /// Deoptimises if the integer `condition` is not zero.
    pub fn deopt_if(&mut self, condition: Value, state: State, reason: Reason) {
        self.exit(Inst::new(Opcode::DeoptIf, Type::I32, [condition]).with_exit(state, reason));
    }

    /// Deoptimises here once the code has been invalidated. Put one at the entry, and one after each
    /// call that can break an assumption of the code.
    pub fn watch(&mut self, state: State) -> Watch {
        let inst = Inst::new(Opcode::Watch, Type::I32, []);
        Watch(self.exit(inst.with_exit(state, Reason::INVALIDATED)))
    }

    /// Right after a loop's label, lets the optimiser check ahead that guards in the loop will pass,
    /// and deoptimise to `state` if they may not. That can happen even though no guard would have
    /// failed, so compile without this after it has.
    pub fn anchor(&mut self, state: State, reason: Reason) {
        self.exit(Inst::new(Opcode::Anchor, Type::I32, []).with_exit(state, reason));
    }

    /// Adds any instruction that has a frame state. Gives it, if it is a watch and can be reached.
    pub(crate) fn exit(&mut self, inst: Inst) -> Value {
        let mut added = Value::NONE;
        self.checked(inst, |b, inst| {
            b.check_state(inst.op.name(), inst.state().unwrap_or_default(), None)?;
            match inst.op {
                Opcode::Deopt => b.end_block(inst)?,
                Opcode::DeoptIf => b.leave_if(inst, Opcode::Deopt).map(drop)?,
                _ => added = b.append(inst)?,
            }
            Ok(added)
        });
        added
    }

    /// A state for an exit that is taken if `condition` holds. Where the frame has the outcome of that
    /// very test, it gets a constant, so that the hot path need not compute it.
    pub(crate) fn with_known_condition(&mut self, state: State, condition: Value) -> State {
        let Some(&data) = self.func.states.lookup(state).filter(|_| condition != Value::NONE)
        else {
            return state;
        };
        let outcome = |b: &Self, value: Value| {
            let inst = b.func.insts.lookup(value).filter(|inst| inst.op == Opcode::ICmp)?;
            let (own, tested) = (b.plain_condition(value), b.plain_condition(condition));
            let is_inverse = b.func.insts[condition] == crate::fold::inverse(inst);
            (own.0 == tested.0 || is_inverse).then_some(own == tested)
        };
        let mut places = data.values.range().rev().take(MOST_SEARCHED);
        let known = places.find_map(|place| Some((place, outcome(self, self.func.lists[place])?)));
        let Some((known, holds)) = known else { return state };
        self.attempt(State::NONE, |b| {
            let (start, constant) = (b.func.lists.len(), b.int(Type::I32, holds.into())?);
            for place in data.values.range() {
                b.add_list(&[if place == known { constant } else { b.func.lists[place] }])?;
            }
            b.state_blocks.push(b.current)?;
            let values = Span::new(start, b.func.lists.len());
            Ok(b.body().states.add(StateData { values, ..data })?)
        })
    }

    /// Removes a watch of this function, for code that turned out to assume nothing.
    pub fn unwatch(&mut self, watch: Watch) {
        self.attempt((), |b| {
            if b.func.insts.lookup(watch.0).is_some_and(|inst| inst.op == Opcode::Watch) {
                b.body().insts[watch.0] = Inst::new(Opcode::Nop, Type::I32, []);
            }
            Ok(())
        });
    }

    /// Whether `state` was made on every path to here.
    pub(crate) fn has_state(&self, state: State) -> bool {
        self.state_blocks.lookup(state).is_some_and(|&block| self.control.dominance.covers(block))
    }

    fn check_state(
        &mut self,
        operation: &'static str,
        state: State,
        child: Option<Resume>,
    ) -> Step {
        let rule = match self.state_blocks.lookup(state) {
            None => Err("the frame state is missing"),
            Some(_) if !self.has_state(state) => {
                Err("the frame state is not made on every path to here")
            }
            _ if !self.func.states[state].resume.suits(child) => {
                Err("every frame but the innermost, and no other, must be in a call")
            }
            _ => Ok(()),
        };
        self.require(operation, rule)
    }
}
