//! Validates WebAssembly and translates it to IR, in one pass.
//!
//! The operand stack holds IR values, and locals are the builder's variables. Functions use the
//! `fast` convention and take only their own arguments: the context and the memory's address travel
//! in two pinned registers.

mod boundary;
mod calls;
mod control;
mod counts;
mod driver;
mod inline;
mod memory;
mod objects;
#[cfg(feature = "std")]
mod parallel;
mod stubs;
mod untrusted;
mod visit;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::take;

use inlay_jit::ic::{Counters, MethodProfile};
use inlay_jit::{Builder, Label, Limit, Passes, Type, Value, Var};
use wasmparser::{
    BinaryReader, FuncToValidate, FuncValidator, FuncValidatorAllocations, ValidatorResources,
};

use self::boundary::{Locals, Test};
use self::calls::Call;
use self::control::Frame;
use self::driver::{Discovery, Findings};
pub use self::driver::{Output, Sink, translate_module};
use crate::module::info::ModuleInfo;
use crate::module::sections::{Bodies, FEATURES};
use crate::{Config, Error, Result, ValType};

type Validator<'a> = FuncValidator<&'a ValidatorResources>;

/// Blames a function for the compiler's error.
pub fn failed(function: u32) -> impl Fn(inlay_jit::Error) -> Error {
    move |cause| Error::Compile { function, cause }
}

/// The body that is being read: that of the compiled function, or one that is inlined into it.
#[derive(Clone, Copy, Default)]
struct Scope<'m> {
    /// Whether reading pauses at each call.
    is_guided: bool,
    /// The source position of the body's start.
    base: u32,
    /// What turns an offset in the binary into a source position.
    bias: u32,
    /// How many frames lie outside it.
    floor: usize,
    /// The frame that `return` branches to. With the outermost, it really returns.
    exit: usize,
    counters: Option<&'m Counters>,
    profile: Option<MethodProfile<'m>>,
}

/// The state of one attempt at a module. Its vectors serve every function in turn.
struct Translator<'m> {
    b: Builder,
    info: &'m ModuleInfo,
    code: &'m Bodies<'m>,
    config: &'m Config,
    scope: Scope<'m>,
    /// The call at which reading has paused.
    paused: Option<Call>,
    interpreted: bool,
    /// Whether a fault catches each access that is out of bounds.
    guarded: bool,
    /// Whether accesses must stay in bounds under speculation.
    confined: bool,
    metered: bool,
    stack: Vec<Value>,
    frames: Vec<Frame<'m>>,
    /// The variables that carry the values of branches, a run for each frame.
    carriers: Vec<Var>,
    locals: Locals,
    /// The calls around this point whose results are only tested, each with the depth of its frame.
    tests: Vec<(usize, Test)>,
    /// After such a call, where the code after its branch begins.
    resume: Label,
    /// Zero in live code. After a jump it is one more than the number of blocks entered since.
    dead: u32,
    /// Counts branch tables, to tell them apart.
    serial: u32,
    /// How many values the function's blocks and branches have taken so far, and the most that
    /// they and its stack may.
    passed: usize,
    max_passed: u32,
    cases: Vec<Label>,
    findings: Findings,
    /// Whether the fixed table holds an imported function.
    table_has_imports: bool,
    discovery: Option<Discovery>,
    allocations: FuncValidatorAllocations,
}

impl<'m> Translator<'m> {
    // Kept apart so that the translator, which passes through this frame, leaves the stack again.
    #[inline(never)]
    fn new(
        info: &'m ModuleInfo,
        code: &'m Bodies<'m>,
        config: &'m Config,
        is_logged: bool,
    ) -> Box<Self> {
        let mut table = info.fixed_table.iter().flatten().flatten();
        let mut translator = Box::new(Self {
            b: Builder::with_limits(config.limits),
            info,
            code,
            config,
            scope: Scope::default(),
            paused: None,
            interpreted: config.interpret,
            guarded: config.uses_signals(),
            confined: config.target.env.confine,
            metered: config.fuel.is_some(),
            stack: Vec::new(),
            frames: Vec::new(),
            carriers: Vec::new(),
            locals: Locals::default(),
            tests: Vec::new(),
            resume: Label::NONE,
            dead: 0,
            serial: 0,
            passed: 0,
            max_passed: config.limits.max(Limit::Operands),
            cases: Vec::new(),
            findings: Findings {
                escapes: alloc::vec![false; info.types.len()],
                ..Findings::default()
            },
            table_has_imports: table.any(|&function| function < info.imported_functions),
            discovery: None,
            allocations: FuncValidatorAllocations::default(),
        });
        let mut passes = if config.interpret { Passes::NONE } else { config.passes() };
        passes.log_loops = is_logged;
        translator.b.set_passes(passes);
        translator
    }

    // Kept apart so that this frame is gone while the function is compiled.
    #[inline(never)]
    fn function(&mut self, index: u32) -> Result<()> {
        let (reader, validator) = self.open_body(index)?;
        self.begin(index, validator.len_locals() as usize);
        let start = self.info.body_offsets[(index - self.info.imported_functions) as usize];
        self.scope = Scope { bias: start.wrapping_neg(), ..Scope::default() };
        self.allocations = self.read(reader, validator)?.1.into_allocations();
        Ok(())
    }

    /// Reads a function's locals, and stops before its first instruction.
    #[inline(always)]
    fn open_body(&mut self, index: u32) -> Result<(BinaryReader<'m>, Validator<'m>)> {
        let resources = self.code.resources.as_ref().expect("they come with the first body");
        let ty = self.info.functions[index as usize];
        let mut validator = FuncToValidate { resources, index, ty, features: FEATURES }
            .into_validator(take(&mut self.allocations));
        let body = &self.code.bodies[(index - self.info.imported_functions) as usize];
        let mut reader = body.get_binary_reader();
        validator.read_locals(&mut reader)?;
        self.config
            .limits
            .check(Limit::Locals, validator.len_locals() as usize)
            .map_err(failed(index))?;
        Ok((reader, validator))
    }

    fn begin(&mut self, function: u32, locals: usize) {
        // A few bytes can declare many locals, so only those that were used are reset.
        for local in self.locals.used.drain(..) {
            self.locals.vars[local as usize] = Var::NONE;
        }
        self.locals.vars.resize(locals.max(self.locals.vars.len()), Var::NONE);
        self.stack.clear();
        self.passed = 0;
        let signature = self.info.type_of(function).signature();
        self.b.begin(signature);
        for (index, &ty) in signature.params.iter().enumerate() {
            let var = self.new_local(index as u32, ty);
            self.b.set(var, self.b.arg(index));
        }
        self.begin_body(signature.results);
        self.meter();
    }

    #[inline(always)]
    fn local(&mut self, index: u32, validator: &Validator<'_>) -> Var {
        self.locals.vars[index as usize].some().unwrap_or_else(|| {
            let ty = validator.get_local_type(index).map_or(Type::I32, |ty| ValType::of(ty).ir());
            self.new_local(index, ty)
        })
    }

    fn new_local(&mut self, index: u32, ty: Type) -> Var {
        let var = self.b.var(ty);
        self.locals.vars[index as usize] = var;
        self.locals.used.push(index);
        var
    }

    fn escape(&mut self, function: u32) {
        self.findings.escapes[self.info.type_of(function).canonical as usize] = true;
    }

    /// Validation has shown that the operand is there. If not, the builder would say so.
    #[inline(always)]
    fn pop(&mut self) -> Value {
        self.stack.pop().unwrap_or(Value::NONE)
    }

    /// Takes the top `N` operands, deepest first.
    #[inline(always)]
    fn pop_many<const N: usize>(&mut self) -> [Value; N] {
        let operands = *self.stack.last_chunk().unwrap_or(&[Value::NONE; N]);
        self.stack.truncate(self.stack.len().saturating_sub(N));
        operands
    }

    /// Replaces the top `N` operands with the value that `build` makes of them.
    #[inline(always)]
    fn apply<const N: usize>(&mut self, build: impl FnOnce(&mut Builder, [Value; N]) -> Value) {
        let operands = self.pop_many();
        let result = build(&mut self.b, operands);
        self.stack.push(result);
    }
}
