//! The state of a running program, and what the interpreter and compiled code both need done to it.

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::cell::Cell;
use core::fmt::Write;

use inlay_jit::ic::{ClassId, Counters, MethodId, Profile, ProfileBuilder};
use inlay_jit::inline::Location;
use inlay_jit::{CodeMemory, Jit, JitError, Rebuilt, Thread, Thrown, VmContext, stack_pointer};

use crate::heap::Heap;
use crate::interpret::Frame;
use crate::jit::{Queue, Shared, Tiers};
use crate::program::{Fault, MAX_ARGS};
use crate::value::Value;
use crate::{Config, Error, Place, Program, Report};

/// How many calls a stack trace lists.
const TRACE_LENGTH: usize = 20;
/// How far rebuilt objects may go beyond the heap's limit. Failing to make one would skip handlers.
const OVERDRAFT_BYTES: usize = 1 << 20;

pub type Outcome<T = ()> = Result<T, Thrown>;

/// What compiled code reaches through the pinned register.
pub struct Context {
    pub heap: Heap,
    /// The lowest address that the stack may reach at a call.
    pub stack_limit: usize,
    /// What was last thrown.
    pub exception: Value,
    /// The arguments of a call from compiled code, on their way to the interpreter.
    pub args: [Value; MAX_ARGS + 1],
}

#[repr(C)]
pub struct Vm<'a> {
    /// This comes first, so that its offsets are the VM's.
    pub context: Context,
    pub program: &'a Program,
    pub config: &'a Config<'a>,
    pub counters: &'a [Counters],
    pub globals: Vec<Cell<Value>>,
    /// The interpreter's frames, and their locals and operands.
    pub frames: Vec<Frame<'a>>,
    pub stack: Vec<Value>,
    /// The calls that were in progress at the last throw, newest first.
    pub trace: Vec<Location>,
    pub output: &'a mut dyn Write,
    pub report: Report,
    pub thread: Thread,
    pub jit: Jit<&'a mut dyn CodeMemory>,
    pub tiers: Tiers<'a>,
}

impl VmContext for Vm<'_> {
    fn thread(&mut self) -> &mut Thread {
        &mut self.thread
    }

    fn allocate(&mut self, object: &Rebuilt<'_>) -> Outcome<u64> {
        let (class, slots) = (ClassId(object.kind as u32), (object.kind >> 32) as usize);
        self.reserve_within(slots, self.config.heap_bytes.saturating_add(OVERDRAFT_BYTES))?;
        let object = self.context.heap.allocate(class, slots);
        self.context.heap.restrict(self.config.heap_bytes);
        self.context.heap.slots(object).fill(0);
        self.report.stats.rebuilt += 1;
        Ok(object.0)
    }
}

impl Program {
    /// Runs the program, with `memory` for its compiled code.
    pub fn run(
        &self,
        config: &Config<'_>,
        memory: &mut dyn CodeMemory,
        output: &mut dyn Write,
    ) -> Report {
        let report = Shared::new(self, config).and_then(|shared| {
            shared.with_compiler(|compiler| {
                let mut vm = Vm::new(&shared, compiler, memory, output)?;
                vm.run();
                Ok(core::mem::take(&mut vm.report))
            })
        });
        report.unwrap_or_else(Report::from)
    }

    pub(crate) fn new_report(&self) -> Report {
        let mut report = Report::default();
        for method in self.methods.iter().filter(|method| !method.code.is_empty()) {
            report.stats.methods += 1;
            report.stats.bytecode_bytes += size_of_val(&*method.code);
        }
        report
    }
}

impl From<JitError> for Report {
    fn from(error: JitError) -> Self {
        let error = Error::new(Place { line: 1, column: 1 }, error.to_string());
        Self { error: Some(error), ..Self::default() }
    }
}

impl<'a> Vm<'a> {
    // Kept apart so that a small stack does not have to hold the VM while it runs.
    #[inline(never)]
    fn new(
        shared: &'a Shared<'a>,
        compiler: Box<dyn Queue + 'a>,
        memory: &'a mut dyn CodeMemory,
        output: &'a mut dyn Write,
    ) -> Result<Box<Self>, JitError> {
        let &Shared { program, config, .. } = shared;
        let mut jit = Jit::new(shared.pipeline(config.target), memory)?;
        jit.cache.set_debugger(config.debugger);
        Ok(Box::new(Self {
            context: Context {
                heap: Heap::default(),
                stack_limit: stack_pointer().saturating_sub(config.stack_bytes),
                exception: Value::NIL,
                args: [Value::NIL; MAX_ARGS + 1],
            },
            program,
            config,
            counters: &shared.counters,
            globals: alloc::vec![Cell::new(Value::NIL); program.globals],
            frames: Vec::new(),
            stack: Vec::new(),
            trace: Vec::new(),
            output,
            report: program.new_report(),
            thread: jit.cache.thread()?,
            jit,
            tiers: Tiers::new(shared, compiler),
        }))
    }

    fn run(&mut self) {
        self.install_stubs();
        self.stack.push(Value::NIL);
        let main = self.program.main;
        if self.call(main, &self.counters[main.0 as usize]).is_err() {
            let trace = self.named_trace();
            let place = trace.first().map_or(Place { line: 1, column: 1 }, |call| call.1);
            let cause = self.show(self.context.exception);
            let module = self.trace.first().and_then(|it| self.program.method(it.method).module);
            self.report.error = Some(Error { place, module, cause, trace });
        }
        self.report.profile = self.config.record.then(|| self.named_profile()).flatten();
    }

    fn named_profile(&self) -> Option<Profile> {
        let mut builder = ProfileBuilder::new();
        for (counters, method) in self.counters.iter().zip(&self.program.methods) {
            builder.add_counters(counters).ok()?;
            builder.name(counters.method(), &method.name).ok()?;
        }
        for (id, class) in (0..).zip(&self.program.classes) {
            builder.name(ClassId(id), &class.name).ok()?;
        }
        builder.finish().ok()
    }

    pub fn class_of(&self, value: Value) -> ClassId {
        self.context.heap.class_of(value)
    }

    pub fn lookup(&mut self, class: ClassId, selector: u32) -> Outcome<MethodId> {
        let error = self.program.selectors[selector as usize].error;
        self.program.lookup(class, selector).ok_or_else(|| self.throw(error))
    }

    pub fn set_global(&mut self, global: u32, value: Value) -> Outcome {
        self.note_global(global, value)?;
        self.globals[global as usize].set(value);
        Ok(())
    }

    /// Makes room for an object of so many slots. Any object may move.
    pub fn reserve(&mut self, slots: usize) -> Outcome {
        self.reserve_within(slots, self.config.heap_bytes)
    }

    fn reserve_within(&mut self, slots: usize, most_bytes: usize) -> Outcome {
        if self.config.stress.collect || !self.context.heap.has_room(slots) {
            self.collect_for(slots, most_bytes);
        }
        if self.context.heap.has_room(slots) { Ok(()) } else { Err(self.fail(Fault::OutOfMemory)) }
    }

    pub fn collect(&mut self) {
        self.collect_for(0, self.config.heap_bytes);
    }

    fn collect_for(&mut self, slots: usize, most_bytes: usize) {
        let Context { heap, exception, .. } = &mut self.context;
        heap.collect(slots, most_bytes, |visit| {
            visit(&mut exception.0);
            self.globals.iter_mut().for_each(|global| visit(&mut global.get_mut().0));
            self.stack.iter_mut().for_each(|value| visit(&mut value.0));
            self.thread.roots(visit);
        });
        self.report.stats.collections += 1;
    }

    pub fn fail(&mut self, fault: Fault) -> Thrown {
        self.throw(fault.value())
    }

    /// Notes an exception and the calls in progress: interpreted, compiled or inlined.
    pub fn throw(&mut self, exception: Value) -> Thrown {
        self.context.exception = exception;
        self.trace.clear();
        let mut interpreted = self.frames.iter().rev().peekable();
        let mut compiled = self.thread.frames().peekable();
        let is_visible = |call: &Location| !self.program.method(call.method).places.is_empty();
        while self.trace.len() < TRACE_LENGTH {
            let depth = compiled.peek().map_or(0, |frame| frame.depth());
            if let Some(frame) = interpreted.next_if(|frame| frame.depth >= depth) {
                self.trace.extend(Some(frame.at).filter(is_visible));
            } else if let Some(frame) = compiled.next() {
                self.trace.extend(frame.inlined().filter(is_visible));
            } else {
                break;
            }
        }
        self.trace.truncate(TRACE_LENGTH);
        Thrown
    }
}
