//! From bytecode to machine code, for any target and on any thread.

use crate::base::Vec;
use crate::front::{Bytecode, Parsed, Parser, Request};
use crate::ic::MethodId;
use crate::inline::{Assumption, InlineTable, Log, Policy};
use crate::{Code, CodeId, Compiler, JitError, OutOfMemory, Passes, Settings, Symbol, Target};

/// What a function was compiled from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The method.
    pub method: MethodId,
    /// For on-stack replacement, the position at which it is entered.
    pub start: Option<u32>,
}

impl Origin {
    /// The origin of code that a [`Jit`](crate::Jit) has installed, which keeps it in the code's tag.
    pub fn of(code: CodeId) -> Self {
        let tag = code.tag();
        Self { method: MethodId(tag as u32), start: ((tag >> 32) as u32).checked_sub(1) }
    }

    /// A position lies below its method's size, so there is room to add one.
    pub(crate) fn tag(self) -> u64 {
        u64::from(self.method.0) | self.start.map_or(0, |start| u64::from(start) + 1) << 32
    }
}

/// A compiled method. It lasts until its pipeline compiles another.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Output<'a> {
    /// What was asked for.
    pub origin: Origin,
    /// Its IR, inlining table, assumptions and log.
    pub parsed: Parsed<'a>,
    /// Its machine code.
    pub code: &'a Code,
}

/// A copy of an [`Output`], without the IR, that another thread can [install](crate::Jit::install).
#[derive(Debug)]
#[non_exhaustive]
pub struct OwnedOutput {
    /// What was asked for.
    pub origin: Origin,
    /// Its machine code.
    pub code: Code,
    /// The chain of methods behind each source position.
    pub table: InlineTable,
    /// What must stay true for the code to be right.
    pub assumptions: Vec<Assumption>,
    /// Each inlining decision.
    pub log: Log,
}

impl Output<'_> {
    /// A copy, to keep past the next compilation.
    pub fn try_to_owned(&self) -> Result<OwnedOutput, OutOfMemory> {
        Ok(OwnedOutput {
            origin: self.origin,
            code: self.code.try_clone()?,
            table: self.parsed.table.try_clone()?,
            assumptions: Vec::from_slice(self.parsed.assumptions)?,
            log: self.parsed.log.try_clone()?,
        })
    }
}

/// A context of some kilobytes. It is made at first use, and on the heap, so that its owner can be
/// moved about on a small stack.
struct Lazy<T>(Vec<T>);

impl<T> Lazy<T> {
    #[inline(never)]
    fn get(&mut self, make: impl FnOnce() -> T) -> Result<&mut T, OutOfMemory> {
        if self.0.is_empty() {
            self.0.reserve_exact(1)?;
            self.0.push(make())?;
        }
        Ok(&mut self.0[0])
    }
}

/// A [`Parser`] and a [`Compiler`], with their settings. Reuse it: once warm, it stops allocating.
///
/// A [`Jit`](crate::Jit) has one. Make another to compile on a second thread, or for another machine.
pub struct Pipeline<T: Target> {
    target: T,
    settings: Settings,
    passes: Passes,
    kept_analyses: u8,
    parser: Lazy<Parser>,
    compiler: Lazy<Compiler<T>>,
}

impl<T: Target> Pipeline<T> {
    /// A pipeline with every optimisation. The limits in `settings` hold for parsing too. This does
    /// not allocate.
    pub fn new(target: T, settings: Settings) -> Self {
        let (parser, compiler) = (Lazy(Vec::new()), Lazy(Vec::new()));
        Self { target, settings, passes: Passes::ALL, kept_analyses: 0, parser, compiler }
    }

    /// Chooses the optimisations.
    pub fn with_passes(self, passes: Passes) -> Self {
        Self { passes, parser: Lazy(Vec::new()), ..self }
    }

    /// As [`Parser::keeping_analyses`].
    pub fn keeping_analyses(self, count: u8) -> Self {
        Self { kept_analyses: count, parser: Lazy(Vec::new()), ..self }
    }

    /// Parses a method, inlines what `policy` asks for, and compiles the result.
    pub fn compile(
        &mut self,
        vm: &mut dyn Bytecode,
        policy: &dyn Policy,
        request: Request<'_>,
    ) -> Result<Output<'_>, JitError> {
        let parser = self.parser.get(|| {
            let mut parser = Parser::with_limits(self.settings.limits);
            parser.set_passes(self.passes);
            parser.keeping_analyses(self.kept_analyses)
        })?;
        let parsed = parser.parse(vm, policy, request)?;
        let compiler = self.compiler.get(|| Compiler::new(self.target))?;
        let code = compiler.compile(parsed.function, &self.settings)?;
        Ok(Output { origin: Origin { method: request.method, start: request.start }, parsed, code })
    }

    /// Frees all of its memory, as a VM may need after [`JitError::OutOfMemory`]. It can still compile,
    /// and the count for [`Passes::bisect`] starts again.
    pub fn release(&mut self) {
        (self.parser.0, self.compiler.0) = (Vec::new(), Vec::new());
    }

    pub(crate) fn deopt_stub(&self) -> Option<Symbol> {
        self.settings.deopt_stub
    }

    /// What a cache needs to make a stub.
    pub(crate) fn back_end(&mut self) -> Result<(&mut Compiler<T>, &Settings), OutOfMemory> {
        Ok((self.compiler.get(|| Compiler::new(self.target))?, &self.settings))
    }
}
