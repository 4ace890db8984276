//! Tiering: when to compile, how compiled code is entered, and when it is thrown away.
//!
//! Compiled code calls every method through a table of entries. An entry holds the method's code,
//! or else the adapter for its signature, which calls the interpreter.

#![expect(unsafe_code)]

pub mod compile;
mod deopt;
mod helpers;

use std::cell::{Cell, OnceCell, RefCell};

use inlay_jit::ic::MethodId;
use inlay_jit::inline::{Assumption, Location};
use inlay_jit::{CodeId, Entry, InstallError, Jit, JitError, Origin};
use inlay_jit::{Signature, SingleThreadMemory, Type};

use self::compile::{Job, pipeline};
pub use self::helpers::{Helper, ThreadCell};
use crate::class::Method;
use crate::error::{Abrupt, Error, Result};
use crate::kind::Kind;
use crate::memory::{Context, ENTRIES, poke};
use crate::stack::Frame;
use crate::translate::Translator;
use crate::vm::{Map, Vm, leak};

/// The heat that a call adds. A trip round a loop adds one.
const CALL_HEAT: i64 = 10;
/// How many invalid functions may wait before the stack is searched for them.
const RECLAIM_BATCH: usize = 16;
/// How often a method is compiled from the stored profile. Its first code may meet classes that have
/// not been initialised yet.
const STORED_TRIES: u8 = 4;
/// See [`Vm::compile_at_first_use`].
const WAITING_CALLS: i64 = 50;

/// How a method runs at present.
#[derive(Default)]
pub struct Tier {
    heat: Cell<i64>,
    /// How many more times it will be compiled at once, from the stored profile.
    stored_tries: Cell<u8>,
    code: Cell<Option<CodeId>>,
    shape: Cell<Option<&'static Shape>>,
}

/// The stubs for one signature.
struct Shape {
    adapter: usize,
    entry: OnceCell<Entry>,
}

/// The compiler, and what the VM knows of its code.
pub struct Compiling {
    jit: Jit<SingleThreadMemory>,
    shapes: Map<(&'static [Type], Option<Type>), &'static Shape>,
    /// The code that starts at a loop.
    loops: Map<Origin, CodeId>,
    /// The instructions that have been found unprepared.
    unprepared: Map<Location, ()>,
}

fn stopped(error: impl std::fmt::Display) -> Box<Abrupt> {
    Abrupt::Stop(Error::Stopped(format!("the compiler cannot go on: {error}"))).into()
}

impl Method {
    pub fn signature(&self) -> Signature<'_> {
        Signature::fast(&self.params, self.result.as_slice())
    }
}

impl Compiling {
    fn shape(
        &mut self,
        params: &'static [Type],
        result: Option<Type>,
    ) -> std::result::Result<&'static Shape, JitError> {
        if let Some(shape) = self.shapes.get(&(params, result)) {
            return Ok(shape);
        }
        let signature = Signature::fast(params, result.as_slice());
        let args = std::mem::offset_of!(Context, arguments);
        let adapter = self.jit.install_adapter(signature, Helper::Interpret.symbol(), args)?;
        Ok(self
            .shapes
            .entry((params, result))
            .or_insert(leak(Shape { adapter, entry: OnceCell::new() })))
    }
}

impl Vm {
    /// Turns the compiler on. This comes before any class is loaded.
    pub fn start_jit(&self) -> Result {
        // SAFETY: the VM has one thread, and stops if the provider fails.
        let memory = unsafe { SingleThreadMemory::new() };
        let mut jit =
            Jit::new(pipeline(self.config.target, &self.config), memory).map_err(stopped)?;
        jit.cache.set_debugger(self.config.debugger);
        helpers::install(self, &mut jit).map_err(stopped)?;
        let (shapes, loops, unprepared) = Default::default();
        self.compiling.get_or_init(|| RefCell::new(Compiling { jit, shapes, loops, unprepared }));
        Ok(())
    }

    /// Makes a new method callable from compiled code.
    pub fn add_entry(&self, method: &'static Method) -> Result {
        // Where floats are refused, no compiled code can call a method that has one in its signature.
        let has_float = || method.params.iter().chain(&method.result).any(|ty| ty.is_float());
        if self.config.target.env.general_only && has_float() {
            return Ok(());
        }
        if let Some(compiling) = self.compiling.get() {
            let shape =
                compiling.borrow_mut().shape(&method.params, method.result).map_err(stopped)?;
            method.tier.shape.set(Some(shape));
            self.set_code(method, None);
        }
        Ok(())
    }

    fn set_code(&self, method: &Method, code: Option<CodeId>) {
        let adapter = method.tier.shape.get().map(|shape| shape.adapter);
        let address = code.map(CodeId::address).or(adapter).unwrap_or(0);
        poke(self.globals.at(ENTRIES + 8 * method.id), Kind::Long, address as u64);
        method.tier.code.set(code);
    }

    fn threshold(&self) -> i64 {
        CALL_HEAT * i64::from(self.config.threshold)
    }

    /// Has a method compiled from the stored profile at its first call. One that `may_wait` is first
    /// interpreted a few times unless compiled code calls it, since its callers may well inline it.
    pub fn compile_at_first_use(&self, method: &Method, may_wait: bool) {
        method.tier.stored_tries.set(STORED_TRIES);
        method
            .tier
            .heat
            .set(self.threshold() - if may_wait { WAITING_CALLS * CALL_HEAT } else { 0 });
    }

    /// Notes that compiled code calls a method that has no code yet.
    fn stop_waiting(&self, Method { tier, .. }: &Method) {
        if tier.stored_tries.get() == STORED_TRIES {
            tier.heat.set(self.threshold());
        }
    }

    /// Counts a call, and runs the method's code on the next registers if it has or now gets some.
    #[inline(always)]
    pub fn call_compiled(&self, method: &'static Method) -> Option<Result<u64>> {
        let (tier, shape) = (&method.tier, method.tier.shape.get()?);
        if tier.code.get().is_none() {
            tier.heat.set(tier.heat.get() + CALL_HEAT);
            if tier.heat.get() <= self.threshold() {
                return None;
            }
            match self.compile(method, None) {
                Ok(code) => self.set_code(method, code),
                Err(stop) => return Some(Err(stop)),
            }
        }
        let code = tier.code.get()?;
        Some(self.enter(
            shape,
            method.signature(),
            code,
            self.stack.next().slice(method.params.len()),
        ))
    }

    /// Counts a trip round a loop, and finishes the frame in compiled code once it is hot. That
    /// code may deoptimise and hand the frame back, which is then no longer `replaced`.
    #[inline(always)]
    pub fn replace_on_stack(&self, frame: &Frame) -> Option<Result<u64>> {
        let heat = &frame.method.tier.heat;
        heat.set(heat.get() + 1);
        if heat.get() <= 2 * self.threshold() { None } else { self.enter_loop(frame) }
    }

    #[cold]
    fn enter_loop(&self, frame: &Frame) -> Option<Result<u64>> {
        let (method, start) = (frame.method, Some(frame.position.get()));
        let Some(compiling) = self.compiling.get() else {
            method.tier.heat.set(i64::MIN);
            return None;
        };
        let origin = Origin { method: MethodId(method.id), start };
        let known = compiling.borrow().loops.get(&origin).copied();
        let code = match known.map(Ok).or_else(|| self.compile(method, start).transpose())? {
            Ok(code) => code,
            Err(stop) => return Some(Err(stop)),
        };
        compiling.borrow_mut().loops.insert(origin, code);
        let shape = compiling.borrow_mut().shape(&[Type::I64], method.result).ok()?;
        self.stats.borrow_mut().osr_entries += 1;
        frame.replaced.set(true);
        let signature = Signature::fast(&[Type::I64], method.result.as_slice());
        Some(self.enter(shape, signature, code, &[frame.registers.0 as u64]))
    }

    fn enter(
        &self,
        shape: &Shape,
        signature: Signature<'_>,
        code: CodeId,
        args: &[u64],
    ) -> Result<u64> {
        if let (None, Some(compiling)) = (shape.entry.get(), self.compiling.get()) {
            let entry = compiling.borrow_mut().jit.install_entry(signature);
            let _ = shape.entry.set(entry.map_err(stopped)?);
        }
        let (entry, mut result) = (shape.entry.get().expect("it was just made"), [0]);
        // SAFETY: the code has this signature, and is in the cache of the entry, the thread and the
        // helpers. The stub reads the arguments before anything can reuse their registers.
        let outcome = unsafe { entry.call(self.pinned(), code.address(), args, &mut result) };
        outcome.map(|()| result[0]).map_err(|_| self.take_abrupt())
    }

    #[cold]
    fn compile(&self, method: &'static Method, start: Option<u32>) -> Result<Option<CodeId>> {
        let Some(compiling) = self.compiling.get() else { return Ok(None) };
        let jit = &mut compiling.borrow_mut().jit;
        if jit.cache.unreclaimed() >= RECLAIM_BATCH {
            // SAFETY: invalid code is out of the tables, and an address is called as soon as it is read.
            self.compiled.with(|thread| unsafe { thread.report() });
            jit.cache.reclaim(drop);
        }
        let job = Job::new(self, method, start);
        let outcome = jit.compile_from(self, &mut Translator(self), job.policy(), job.request());
        job.finish(outcome.map(|(_, output)| output));
        match outcome {
            Ok((code, _)) => Ok(Some(code)),
            Err(error @ JitError::Install(InstallError::Memory(_))) => Err(stopped(error)),
            Err(cause) => {
                if self.config.self_check {
                    eprintln!("warning: cannot compile {method}: {cause}");
                }
                method.tier.heat.set(i64::MIN);
                Ok(None)
            }
        }
    }

    /// Takes invalid code out of the tables. Its method is profiled for a while longer.
    fn withdraw(&self, code: CodeId, loops: &mut Map<Origin, CodeId>) {
        let origin = Origin::of(code);
        let method = self.method(origin.method.0);
        if loops.remove(&origin).is_none() {
            self.set_code(method, None);
        }
        let wait = if method.tier.stored_tries.get() > 0 { 0 } else { self.threshold() / 2 };
        method.tier.heat.set(method.tier.heat.get().min(self.threshold() - wait));
        self.stats.borrow_mut().invalidations += 1;
    }

    /// Notes that a class that is being loaded overrides `method`, which no code may now rely on.
    pub fn note_override(&self, method: &Method) -> Result {
        if let Some(compiling) = self.compiling.get().filter(|_| !method.overridden.get()) {
            let Compiling { jit, loops, .. } = &mut *compiling.borrow_mut();
            let died = |code| self.withdraw(code, loops);
            jit.invalidate_assumption(Assumption(method.id.into()), died).map_err(stopped)?;
        }
        method.overridden.set(true);
        Ok(())
    }
}
