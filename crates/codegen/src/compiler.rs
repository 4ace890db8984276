//! The pipeline.

use inlay_base::{Error, HAS_SELF_CHECKS, Limit, NO_SELF_CHECKS, Result};
use inlay_ir::verify::Verifier;
use inlay_ir::{Function, Symbol};

use crate::emit::Emitter;
use crate::flow::Flow;
use crate::regalloc::{Allocator, Checker, Input};
use crate::select::{Selection, Uses};
use crate::{Code, Environment, Settings, Target};

/// A step of the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Counting uses, finding loops and estimating frequencies.
    Analyse,
    /// Selecting instructions.
    Select,
    /// Allocating registers.
    Allocate,
    /// Laying out blocks and encoding.
    Emit,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Self; 4] = [Self::Analyse, Self::Select, Self::Allocate, Self::Emit];

    /// A name for reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Analyse => "analyse",
            Self::Select => "select",
            Self::Allocate => "allocate",
            Self::Emit => "emit",
        }
    }
}

/// Compiles functions for one target. Reuse it: once warm, it stops allocating. Its output depends
/// only on the function and the settings, and it stays usable after any error.
pub struct Compiler<T: Target> {
    target: T,
    uses: Uses,
    flow: Flow,
    selection: Selection<T>,
    allocator: Allocator,
    emitter: Emitter,
    verifier: Verifier,
    checker: Checker,
    code: Code,
}

impl<T: Target> Compiler<T> {
    /// A compiler for `target`. This does not allocate.
    pub fn new(target: T) -> Self {
        Self {
            target,
            uses: Uses::default(),
            flow: Flow::default(),
            selection: Selection::default(),
            allocator: Allocator::default(),
            emitter: Emitter::default(),
            verifier: Verifier::default(),
            checker: Checker::default(),
            code: Code::default(),
        }
    }

    /// The target that it compiles for.
    pub fn target(&self) -> T {
        self.target
    }

    /// Where the register allocator's checker found the fault that it last reported as
    /// [`Error::Internal`], for a bug report.
    pub fn violation(&self) -> Option<impl core::fmt::Display + use<T>> {
        self.checker.violation
    }

    /// Compiles a function. The code stays valid until the next one.
    pub fn compile(&mut self, function: &Function, settings: &Settings) -> Result<&Code> {
        self.compile_observed(function, settings, &mut |_| {})
    }

    /// As [`compile`](Self::compile), and calls `finished` as each stage ends.
    pub fn compile_observed(
        &mut self,
        function: &Function,
        settings: &Settings,
        finished: &mut dyn FnMut(Stage),
    ) -> Result<&Code> {
        let result = self.run(function, settings, finished);
        if settings.frugal {
            self.free_tables();
        }
        result.map(|()| &self.code)
    }

    #[cold]
    #[inline(never)]
    fn free_tables(&mut self) {
        free(&mut self.uses);
        free(&mut self.flow);
        free(&mut self.selection);
        free(&mut self.allocator);
        free(&mut self.emitter);
        free(&mut self.verifier);
        // Its report of a fault outlasts the compilation.
        let violation = self.checker.violation;
        free(&mut self.checker);
        self.checker.violation = violation;
    }

    fn run(
        &mut self,
        function: &Function,
        settings: &Settings,
        finished: &mut dyn FnMut(Stage),
    ) -> Result<()> {
        admit(&self.target, function, settings)?;
        if settings.self_check {
            if !HAS_SELF_CHECKS {
                return Err(NO_SELF_CHECKS);
            }
            self.verifier.verify(function)?;
        }
        self.uses.count_all(function)?;
        self.flow.estimate(function, |block| self.uses.calls[block])?;
        finished(Stage::Analyse);

        self.selection.select(self.target, function, &mut self.uses, settings)?;
        if settings.frugal {
            free(&mut self.uses);
            free(&mut self.flow.exits);
            self.selection.trim();
        }
        finished(Stage::Select);

        let (registers, flow) = (self.target.registers(), &self.flow);
        let input = Input {
            body: function,
            flow,
            registers,
            available: registers.available(self.target.env(), settings),
            limits: &settings.limits,
        };
        let machine = &mut self.selection.machine;
        let allocation = self.allocator.allocate(input, machine, settings.frugal)?;
        if HAS_SELF_CHECKS && settings.self_check {
            self.checker.check(input, &self.selection.machine, allocation)?;
        }
        finished(Stage::Allocate);

        self.emitter.emit(
            self.target,
            input,
            &self.selection,
            allocation,
            settings,
            &mut self.code,
        )?;
        finished(Stage::Emit);
        Ok(())
    }

    /// The code that `runtime` calls and deoptimisations go to. It saves the registers in a
    /// [`Dump`](crate::metadata::Dump), calls `helper`, an `extern "C" fn(*mut Dump)`, and loads them
    /// again. Then it returns, or goes where the dump says to resume.
    ///
    /// It is the only way into Rust code that collects, throws, deoptimises, walks the stack or calls
    /// compiled code that does. The code stays valid until the next function.
    pub fn runtime_stub(&mut self, helper: Symbol, settings: &Settings) -> Result<&Code> {
        Environment::check(&self.target, T::REGISTERS.pinned(settings))?;
        let asm = &mut self.emitter.assembly.asm;
        asm.clear();
        asm.keeps_notes = settings.unwind;
        self.code.frame_bytes = crate::stub::write(self.target, asm, helper);
        self.code.veneer = self.target.env().veneer();
        asm.finish::<T>(&settings.limits, &mut self.code)?;
        Ok(&self.code)
    }
}

/// Gives back the memory of some tables.
#[cold]
#[inline(never)]
pub(crate) fn free<T: Default>(tables: &mut T) {
    *tables = T::default();
}

fn admit<T: Target>(target: &T, function: &Function, settings: &Settings) -> Result<()> {
    let refuse = |cause| Err(Error::Invalid { operation: "compile", cause });
    if function.blocks.is_empty() {
        return refuse("the function is empty");
    }
    if usize::from(settings.pinned) > T::REGISTERS.pins.len() {
        return refuse("at most four registers can be pinned");
    }
    Environment::check(target, T::REGISTERS.pinned(settings))?;
    Environment::admit(target, function)?;
    settings.limits.check(Limit::Instructions, function.insts.len())?;
    settings.limits.check(Limit::Blocks, function.blocks.len())
}
