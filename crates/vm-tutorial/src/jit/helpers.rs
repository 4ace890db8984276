//! The ways from compiled code back into the VM.

#![expect(unsafe_code)]

use alloc::format;
use alloc::vec::Vec;
use core::cell::Cell;
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use inlay_jit::Type::{I64, Ref};
use inlay_jit::ic::{ClassId, DispatchCache, MethodId};
use inlay_jit::{Deopt, Exit, Finished, JitError, Origin, Resume, Signature, Symbol, Type};

use crate::interpret::Frame;
use crate::program::{MAX_ARGS, Program};
use crate::value::Value;
use crate::vm::{Context, Outcome, Vm};

/// In the order of [`Program::HELPERS`].
#[derive(Clone, Copy)]
pub enum Helper {
    Deopt,
    Interpret,
    Miss,
    Reserve,
    SetGlobal,
    Throw,
}

impl Helper {
    pub fn symbol(self) -> Symbol {
        Symbol(self as u32)
    }
}

/// A method takes its arguments, and then its own number, which only an adapter needs. A loop takes
/// no arguments, and the address of its frame's locals.
pub fn signature(args: usize) -> Signature<'static> {
    static PARAMS: [Type; MAX_ARGS + 1] = {
        let mut params = [Ref; MAX_ARGS + 1];
        params[MAX_ARGS] = I64;
        params
    };
    Signature::fast(&PARAMS[MAX_ARGS - args..], &[Ref])
}

impl Vm<'_> {
    /// Prepares for compiled code. If that fails, the whole program is interpreted.
    pub fn install_stubs(&mut self) {
        if !self.config.interpret
            && let Err(error) = self.try_install_stubs()
        {
            self.report.failures.push(format!("the stubs: {error}"));
        }
        // Methods are compiled by the queue's own pipeline.
        self.jit.pipeline.release();
    }

    #[inline(never)]
    fn try_install_stubs(&mut self) -> Result<(), JitError> {
        inlay_jit::check_host(&self.config.target, Program::HELPERS.len() as u32)?;
        let jit = &mut self.jit;
        jit.install_deopt_helper(deoptimise)?;
        jit.install_helper(Helper::Interpret.symbol(), interpret)?;
        jit.install_helper(Helper::Miss.symbol(), miss)?;
        jit.install_helper(Helper::Reserve.symbol(), reserve)?;
        jit.install_helper(Helper::SetGlobal.symbol(), set_global)?;
        jit.install_helper(Helper::Throw.symbol(), throw)?;

        let (methods, mut stubs) = (&self.program.methods, Vec::new());
        for args in 0..=methods.iter().map(|method| method.args).max().unwrap_or(0) {
            let (signature, helper) = (signature(args), Helper::Interpret.symbol());
            let adapter = jit.install_adapter(signature, helper, offset_of!(Context, args))?;
            stubs.push((jit.install_entry(signature)?, adapter));
        }
        self.tiers.entries = methods.iter().map(|method| Cell::new(stubs[method.args].1)).collect();
        self.tiers.stubs = stubs;
        Ok(())
    }
}

/// An adapter has left a method's arguments in the context, and then its number.
fn interpret(vm: &mut Vm<'_>, exit: &mut Exit) -> Outcome {
    let (count, base) = (exit.arg::<usize>(0) - 1, vm.stack.len());
    let method = MethodId(vm.context.args[count].0 as u32);
    vm.stack.extend(&vm.context.args[..count]);
    let outcome = vm.call(method, &vm.counters[method.0 as usize]);
    vm.stack.truncate(base);
    outcome.map(|result| exit.set_result(0, result.0))
}

/// A dispatch cache holds a method's number and not its code, so it never goes stale.
fn miss(vm: &mut Vm<'_>, exit: &mut Exit) -> Outcome {
    // SAFETY: the code passes a cache from the table below, which outlives it.
    let cache = unsafe { &*(exit.arg::<usize>(0) as *const DispatchCache<'_>) };
    let class = ClassId(exit.arg(1));
    let method = vm.lookup(class, exit.arg(2))?.0 as usize;
    if let Ok(entry) = vm.tiers.shared.dispatch.intern(class, method) {
        cache.fill(entry);
    }
    exit.set_result(0, method);
    Ok(())
}

fn reserve(vm: &mut Vm<'_>, exit: &mut Exit) -> Outcome {
    vm.reserve(exit.arg::<u32>(0) as usize)
}

fn set_global(vm: &mut Vm<'_>, exit: &mut Exit) -> Outcome {
    vm.set_global(exit.arg(0), Value(exit.arg(1)))
}

fn throw(vm: &mut Vm<'_>, exit: &mut Exit) -> Outcome {
    Err(vm.throw(Value(exit.arg(0))))
}

/// Rebuilds every inlined frame in the interpreter, and runs them from the innermost out.
fn deoptimise(vm: &mut Vm<'_>, deopt: Deopt<'_>) -> Outcome<Finished> {
    let (outermost, depth, mut state) = (vm.frames.len(), vm.thread.depth(), Ok(()));
    for frame in deopt.frames() {
        let (mut at, base) = (frame.location, vm.stack.len());
        match frame.resume {
            Resume::AfterCall => at.pos += 1,
            Resume::Throw => state = Err(inlay_jit::Thrown),
            _ => {}
        }
        let values = frame.locals.chain(frame.stack);
        vm.stack.extend(values.map(|value| value.map_or(Value::NIL, |live| Value(live.bits))));
        vm.frames.push(Frame { at, base, counters: &vm.counters[at.method.0 as usize], depth });
    }

    vm.report.stats.deopts += 1;
    let fuse = &vm.tiers.shared.fuse;
    if fuse.load(Relaxed) == 0 {
        // The stress mode did this, and nothing is wrong with the code.
        fuse.store(1 + vm.report.stats.deopts as u32 % 97, Relaxed);
    } else {
        // If the code cannot be patched, it stays in use, and is still right.
        let _ = vm.jit.discard(&deopt, |code| vm.tiers.withdraw(code));
    }

    while vm.frames.len() > outermost + 1 {
        state = vm.interpret(state).map(|result| {
            vm.stack.push(result);
            vm.frames.last_mut().into_iter().for_each(|caller| caller.at.pos += 1);
        });
    }
    if Origin::of(deopt.code()).start.is_some() {
        // The interpreter that entered the loop is waiting. Were the frame run here instead, each
        // new entry would use more of the stack.
        vm.frames[outermost].depth -= 1;
        vm.tiers.handed_back = Some(state);
        return Ok(deopt.finish(&[Value::NIL.0]));
    }
    vm.interpret(state).map(|result| deopt.finish(&[result.0]))
}
