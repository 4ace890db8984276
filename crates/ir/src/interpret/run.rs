//! The instruction loop, and the stack of frames.

use inlay_base::{Id, Vec};

use super::{DeoptFrame, Host, HostCall, HostDeopt, Interpreter, Program, Stop};
use crate::eval::evaluate;
use crate::{
    Block, Body, CallConv, Edge, Effect, Inst, Opcode, Signature, SourcePos, Symbol, TrapCode,
    Value,
};

/// One activation.
#[derive(Clone, Copy)]
struct Frame<'p> {
    symbol: Symbol,
    body: &'p Body,
    block: Block,
    /// The index of the next instruction.
    next: usize,
    /// Where its values and its slots start.
    values: usize,
    slots: usize,
    /// The pinned registers on entry.
    pins: [u64; 4],
}

impl Frame<'_> {
    /// Whether the instruction in progress is a `try_call`.
    fn is_trying(&self) -> bool {
        self.body.insts[Value::new(self.next - 1)].op == Opcode::TryCall
    }

    /// The position of the instruction in progress.
    fn pos(&self) -> SourcePos {
        self.body.positions[Value::new(self.next - 1)]
    }

    /// A trap at the instruction in progress.
    fn trap(&self, code: TrapCode) -> Stop {
        Stop::Trap { code, function: self.symbol, pos: self.pos() }
    }
}

struct Run<'r, 'p, P: ?Sized, H> {
    state: &'r mut Interpreter,
    program: &'p P,
    host: &'r mut H,
    /// The frames that wait for a call to return.
    callers: Vec<Frame<'p>>,
    /// Whether the host was last entered in a way that lets it throw to `callers`.
    may_catch: bool,
}

/// Runs `body` on the arguments in `state.passed`, and leaves its results there.
pub(super) fn run<'p, P: Program + ?Sized>(
    state: &mut Interpreter,
    program: &'p P,
    host: &mut impl Host,
    symbol: Symbol,
    body: &'p Body,
) -> Result<(), Stop> {
    let mut run = Run { state, program, host, callers: Vec::new(), may_catch: false };
    let mut frame = Some(run.enter(symbol, body)?);
    while let Some(current) = frame {
        frame = match run.resume(current) {
            Err(Stop::Throw) if run.may_catch => Some(run.catch()?),
            next => next?,
        };
    }
    Ok(())
}

impl<'p, P: Program + ?Sized, H: Host> Run<'_, 'p, P, H> {
    /// Runs a frame until it calls or returns, and yields the frame that runs next.
    fn resume(&mut self, mut frame: Frame<'p>) -> Result<Option<Frame<'p>>, Stop> {
        let body = frame.body;
        loop {
            let value = Value::new(frame.next);
            let inst = &body.insts[value];
            frame.next += 1;
            if inst.op.effect() == Effect::Floating {
                continue;
            }
            if let Some(fuel) = &mut self.state.fuel {
                *fuel = fuel.checked_sub(1).ok_or(Stop::OutOfFuel)?;
            }
            let operands = inst.args.map(|arg| arg.some().map_or(0, |arg| self.get(&frame, arg)));
            let a = operands[0];
            match inst.op {
                Opcode::Jump => self.follow(&mut frame, 0)?,
                Opcode::Branch => self.follow(&mut frame, (a == 0).into())?,
                Opcode::Switch => {
                    let case = body.cases[inst.span().range()].get(a as usize);
                    self.follow(&mut frame, *case.unwrap_or(&0))?;
                }
                Opcode::Call | Opcode::TryCall | Opcode::TailCall => {
                    return self.call(frame, value, a);
                }
                Opcode::Allocating | Opcode::Anchor => {}
                Opcode::DeoptIf if a == 0 => {}
                Opcode::Watch if !self.host.is_invalidated(frame.symbol) => {}
                Opcode::Deopt | Opcode::DeoptIf | Opcode::Watch => return self.deopt(&frame, inst),
                Opcode::Return => {
                    self.pass(&frame, body.listed_operands(inst).iter().copied())?;
                    self.leave(&frame);
                    return Ok(self.caller());
                }
                _ => {
                    let bits = self.compute(&frame, inst, operands)?;
                    self.state.values[frame.values + value.index()] = bits;
                }
            }
        }
    }

    /// Runs an instruction that stays in its block.
    fn compute(&mut self, frame: &Frame, inst: &Inst, operands: [u64; 3]) -> Result<u64, Stop> {
        let ([a, b, c], machine) = (operands, &mut self.state.machine);
        let fault = |at| inst.mem().trap.map_or(Stop::BadAccess(at), |code| frame.trap(code));
        match inst.op {
            // These follow the entry or the call directly, so nothing else has been passed since.
            Opcode::Arg | Opcode::Result => Ok(self.state.passed[inst.imm as usize]),
            Opcode::Allocated | Opcode::Boxed => Ok(a),
            Opcode::Select => Ok(if a != 0 { b } else { c }),
            Opcode::Confine => Ok(if b < c { a } else { 0 }),
            Opcode::Fence => Ok(0),
            Opcode::GetPinned => Ok(machine.pins[inst.pin() as usize]),
            Opcode::SetPinned => Ok(core::mem::replace(&mut machine.pins[inst.pin() as usize], a)),
            Opcode::Load | Opcode::Store => {
                machine.access(self.host, inst, operands).map_err(fault)
            }
            Opcode::AtomicLoad | Opcode::AtomicStore | Opcode::AtomicRmw | Opcode::AtomicCas => {
                let address = a.wrapping_add(inst.atomic().offset as u64);
                if !address.is_multiple_of(inst.atomic().access.bytes(inst.ty).into()) {
                    return Err(Stop::BadAccess(address));
                }
                machine.atomic(self.host, inst, operands).map_err(fault)
            }
            Opcode::TrapIf if a == 0 => Ok(0),
            Opcode::TrapIf | Opcode::Trap => Err(frame.trap(inst.trap_code())),
            _ => {
                let result = evaluate(inst, frame.body.ty(inst.args[0]), a, b);
                result.expect("every other opcode is arithmetic").map_err(|code| frame.trap(code))
            }
        }
    }

    fn get(&mut self, frame: &Frame, value: Value) -> u64 {
        let inst = &frame.body.insts[value];
        match inst.op {
            Opcode::Const => inst.imm,
            Opcode::SymbolAddr => self.host.address_of(inst.symbol()),
            Opcode::SlotAddr => self.state.machine.slot_address(frame.slots + inst.slot().index()),
            _ => self.state.values[frame.values + value.index()],
        }
    }

    /// Puts values in transit.
    fn pass(&mut self, frame: &Frame, values: impl Iterator<Item = Value>) -> Result<(), Stop> {
        self.state.passed.clear();
        for value in values {
            let bits = self.get(frame, value);
            self.state.passed.push(bits)?;
        }
        Ok(())
    }

    /// Goes along one of the current block's edges. Every argument is read before any is written.
    fn follow(&mut self, frame: &mut Frame, position: u32) -> Result<(), Stop> {
        let body = frame.body;
        let edge = Edge::new((body.blocks[frame.block].succs.start + position) as usize);
        frame.block = body.edges[edge].to;
        frame.next = body.blocks[frame.block].insts.start as usize;
        let params = body.block_params(frame.block);
        self.pass(frame, params.iter().map(|&param| body.edge_arg(edge, param)))?;
        for (param, &bits) in params.iter().zip(&self.state.passed) {
            self.state.values[frame.values + param.index()] = bits;
        }
        Ok(())
    }

    /// Makes a frame above those that wait.
    fn enter(&mut self, symbol: Symbol, body: &'p Body) -> Result<Frame<'p>, Stop> {
        let state = &mut *self.state;
        let next = body.blocks.first().ok_or(Stop::Undefined(symbol))?.insts.start as usize;
        let values = self.callers.last().map_or(0, |below| below.values + below.body.insts.len());
        let end = values + body.insts.len();
        let slot_bytes: u64 = body.slots.iter().map(|slot| u64::from(slot.size)).sum();
        let bytes = end as u64 * 8 + state.machine.stack_bytes() as u64 + slot_bytes;
        if self.callers.len() >= state.max_depth || bytes > state.max_stack_bytes as u64 {
            let (code, pos) = (TrapCode::STACK_OVERFLOW, SourcePos::default());
            return Err(Stop::Trap { code, function: symbol, pos });
        }
        // Definitions dominate uses, so what earlier frames left here is never read.
        state.values.resize(end.max(state.values.len()), 0)?;
        let (slots, pins) = (state.machine.slot_count(), state.machine.pins);
        body.slots.iter().try_for_each(|&slot| state.machine.push_slot(slot))?;
        Ok(Frame { symbol, body, block: Block::new(0), next, values, slots, pins })
    }

    fn leave(&mut self, frame: &Frame) {
        self.state.machine.truncate_slots(frame.slots);
        if frame.body.conv == CallConv::C {
            self.state.machine.pins = frame.pins;
        }
    }

    /// The frame that a return goes to.
    fn caller(&mut self) -> Option<Frame<'p>> {
        let mut frame = self.callers.pop()?;
        if frame.is_trying() {
            frame.block = Block::new(frame.block.index() + 1);
        }
        Some(frame)
    }

    /// Leaves frames until one has a handler, and enters that.
    fn catch(&mut self) -> Result<Frame<'p>, Stop> {
        while let Some(mut frame) = self.callers.pop() {
            if frame.is_trying() {
                self.follow(&mut frame, 1)?;
                return Ok(frame);
            }
            if frame.body.conv == CallConv::C {
                break;
            }
            self.leave(&frame);
        }
        Err(Stop::Throw)
    }

    /// Hands the state of `exit` to the host, and returns what the host makes of it.
    fn deopt(&mut self, frame: &Frame, exit: &Inst) -> Result<Option<Frame<'p>>, Stop> {
        let (body, mut values, mut frames) = (frame.body, Vec::new(), Vec::new());
        let states = || body.frames(exit.state().unwrap_or_default());
        for &value in states().flat_map(|state| body.list(state.values)) {
            values.push(value.some().map(|value| (body.ty(value), self.get(frame, value))))?;
        }
        let mut rest = &*values;
        for state in states() {
            let own = rest.split_off(..state.values.len()).unwrap_or_default();
            let (locals, stack) = own.split_at(state.locals as usize);
            let (method, pos, resume) = (state.method, state.pos, state.resume);
            frames.push(DeoptFrame { method, pos, resume, locals, stack })?;
        }
        let Interpreter { machine, passed: results, .. } = &mut *self.state;
        results.reset(body.results.len(), 0)?;
        let (function, pos, reason) = (frame.symbol, frame.pos(), exit.reason());
        let outcome =
            self.host.deopt(HostDeopt { function, pos, reason, frames: &frames, results, machine });
        results.iter_mut().zip(&body.results).for_each(|(bits, ty)| *bits &= ty.mask());
        self.may_catch = body.conv != CallConv::C;
        self.leave(frame);
        outcome.map(|()| self.caller())
    }

    /// Does any kind of call, and yields the frame that runs next.
    fn call(
        &mut self,
        frame: Frame<'p>,
        value: Value,
        address: u64,
    ) -> Result<Option<Frame<'p>>, Stop> {
        let (body, inst) = (frame.body, &frame.body.insts[value]);
        let (call, args) = (&body.calls[inst.call()], body.listed_operands(inst));
        let callee = call.callee.or_else(|| self.host.symbol_at(address));
        let callee = callee.ok_or(Stop::BadCallee(address))?;
        self.pass(&frame, args.iter().copied())?;
        let types = &mut self.state.types;
        types.clear();
        types.extend(args.iter().map(|&arg| body.ty(arg)))?;
        if inst.op == Opcode::TailCall {
            types.extend_from_slice(&body.results)?;
            self.leave(&frame);
        } else {
            types.extend(body.call_results(value).ids().map(|result| body.ty(result)))?;
            self.callers.push(frame)?;
        }

        let Interpreter { machine, passed, types, .. } = &mut *self.state;
        let (params, results) = types.split_at(args.len());
        let signature = Signature { conv: call.conv, params, results };
        if let Some(function) = self.program.function(callee) {
            if function.signature() != signature {
                return Err(Stop::BadSignature(callee));
            }
            return self.enter(callee, function).map(Some);
        }
        passed.resize(types.len(), 0)?;
        let (pins, (inputs, outputs)) = (machine.pins, passed.split_at_mut(args.len()));
        self.may_catch = call.conv != CallConv::C;
        self.host.call(HostCall { callee, signature, args: inputs, results: outputs, machine })?;
        if call.conv == CallConv::C {
            machine.pins = pins;
        }
        for (position, ty) in results.iter().enumerate() {
            passed[position] = passed[args.len() + position] & ty.mask();
        }
        passed.truncate(results.len());
        Ok(self.caller())
    }
}
