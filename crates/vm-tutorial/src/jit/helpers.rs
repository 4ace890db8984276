//! The ways from compiled code back into the VM.

#![expect(unsafe_code)]

use alloc::format;
use alloc::vec::Vec;
use core::cell::Cell;
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;

use inlay_jit::Type::{I64, Ref};
use inlay_jit::ic::{ClassId, DispatchCache, MethodId};
use inlay_jit::{Builder, CodeInfo, Compiler, Deopt, Exit, Finished, Function};
use inlay_jit::{InstallError, Reason, Resume, Signature, Symbol, Type};

use super::compile::boxed;
use super::emit;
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

/// Stands in for the code of any method with so many arguments, and calls the interpreter.
fn adapter(b: &mut Builder, args: usize) -> inlay_jit::Result<&Function> {
    b.begin(signature(args));
    for index in 0..args {
        b.store(b.arg(index), emit::context(offset_of!(Context, args) + 8 * index));
    }
    let (helper, method) = (Helper::Interpret.symbol(), b.arg(args));
    let result = b.call(helper, Signature::runtime(&[I64], &[Ref]), &[method]).get(0);
    b.ret(&[result]);
    b.finish()
}

impl Vm<'_> {
    /// Prepares for compiled code. If that fails, the whole program is interpreted.
    pub fn install_stubs(&mut self) {
        if !self.config.interpret
            && let Err(error) = self.try_install_stubs()
        {
            self.report.failures.push(format!("the stubs: {error}"));
        }
    }

    #[inline(never)]
    fn try_install_stubs(&mut self) -> Result<(), InstallError> {
        inlay_jit::check_host(&self.config.target, Program::HELPERS.len() as u32)?;
        let (cache, settings) = (&mut self.jit.cache, &self.jit.shared.settings());
        let compiler = &mut *boxed(|| Compiler::new(self.config.target));
        cache.install_deopt_helper(compiler, settings, deoptimise)?;
        cache.install_helper(compiler, settings, Helper::Interpret.symbol(), interpret)?;
        cache.install_helper(compiler, settings, Helper::Miss.symbol(), miss)?;
        cache.install_helper(compiler, settings, Helper::Reserve.symbol(), reserve)?;
        cache.install_helper(compiler, settings, Helper::SetGlobal.symbol(), set_global)?;
        cache.install_helper(compiler, settings, Helper::Throw.symbol(), throw)?;

        let (methods, mut builder, mut stubs) =
            (&self.program.methods, boxed(Builder::new), Vec::new());
        for args in 0..=methods.iter().map(|method| method.args).max().unwrap_or(0) {
            let code = compiler.compile(adapter(&mut builder, args)?, settings)?;
            let adapter = cache.install(code, CodeInfo::default(), |_| None, |_| true)?.address();
            stubs.push((cache.install_entry(compiler, settings, signature(args))?, adapter));
        }
        self.jit.entries = methods.iter().map(|method| Cell::new(stubs[method.args].1)).collect();
        self.jit.stubs = stubs;
        Ok(())
    }
}

fn interpret(vm: &mut Vm<'_>, exit: &mut Exit) -> Outcome {
    let (method, base) = (MethodId(exit.arg(0)), vm.stack.len());
    vm.stack.extend(&vm.context.args[..vm.program.method(method).args]);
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
    if let Ok(entry) = vm.jit.shared.dispatch.intern(class, method) {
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
    let (outermost, depth, mut state) = (vm.frames.len(), vm.jit.thread.depth(), Ok(()));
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
    let (jit, code) = (&mut vm.jit, deopt.code());
    if jit.shared.fuse.load(Relaxed) == 0 {
        // The stress mode did this, and nothing is wrong with the code.
        jit.shared.fuse.store(1 + vm.report.stats.deopts as u32 % 97, Relaxed);
    } else if deopt.reason() != Reason::INVALIDATED && jit.discard(code) {
        jit.history.record(jit.method_of(code), deopt.location(), deopt.reason());
    }

    while vm.frames.len() > outermost + 1 {
        state = vm.interpret(state).map(|result| {
            vm.stack.push(result);
            vm.frames.last_mut().into_iter().for_each(|caller| caller.at.pos += 1);
        });
    }
    if vm.jit.is_loop(code) {
        // The interpreter that entered the loop is waiting. Were the frame run here instead, each
        // new entry would use more of the stack.
        vm.frames[outermost].depth -= 1;
        vm.jit.handed_back = Some(state);
        return Ok(deopt.finish(&[Value::NIL.0]));
    }
    vm.interpret(state).map(|result| deopt.finish(&[result.0]))
}
