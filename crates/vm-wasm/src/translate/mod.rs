//! Validates WebAssembly and translates it to IR, in one pass.
//!
//! The operand stack holds IR values, and locals are the builder's variables. Functions use the
//! `fast` convention and take only their own arguments: the context and the memory's address travel
//! in two pinned registers.
//!
//! Translation starts from two hopes that hold for nearly every module, and make calls shorter:
//! that no instruction but an indirect call touches table 0, and that no tail call leaves the
//! instance. An instruction that dashes one makes it start again, so nothing is scanned ahead.

mod calls;
mod control;
mod memory;
mod objects;
mod stubs;
mod visit;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::take;

use inlay_jit::{Builder, Label, Symbol, Type, Value, Var};
use wasmparser::{
    FuncToValidate, FuncValidator, FuncValidatorAllocations, FunctionBody, ValidatorResources,
};

use self::control::Frame;
use self::memory::Checks;
use self::visit::Visitor;
use crate::module::info::ModuleInfo;
use crate::module::sections::{Bodies, FEATURES};
use crate::{Config, Result, ValType};

/// The most values that one function may pass to blocks and branches or hold on its stack.
const MAX_PASSED: usize = 1 << 24;

type Validator<'a> = FuncValidator<&'a ValidatorResources>;

/// Takes each unit of code in order: the functions by index, then the entries.
pub trait Output {
    /// Finishes the function that is in `builder`.
    fn add(&mut self, symbol: Symbol, builder: &mut Builder) -> Result<()>;

    /// Forgets every function so far.
    fn clear(&mut self);
}

/// A hope that turned out false.
#[derive(Clone, Copy)]
enum Discovery {
    TableIsTouched,
    TailCallLeaves,
}

/// Translates every function, and completes `info` with what that reveals.
pub fn translate_module(
    info: &mut ModuleInfo,
    code: &Bodies<'_>,
    config: &Config,
    output: &mut dyn Output,
) -> Result<()> {
    loop {
        match Translator::new(info, config).module(code, output)? {
            Ok(entries) => {
                info.entries = entries;
                return Ok(());
            }
            Err(Discovery::TableIsTouched) => info.fixed_table = None,
            Err(Discovery::TailCallLeaves) => info.tail_calls_leave = true,
        }
        output.clear();
    }
}

/// The state of one attempt at a module. Its vectors serve every function in turn.
struct Translator<'m> {
    b: Builder,
    info: &'m ModuleInfo,
    /// Whether a fault catches each access that is out of bounds.
    guarded: bool,
    stack: Vec<Value>,
    frames: Vec<Frame<'m>>,
    /// The variables that carry the values of branches, a run for each frame.
    carriers: Vec<Var>,
    /// The variable of each local that has been used.
    locals: Vec<Var>,
    used_locals: Vec<u32>,
    /// Zero in live code. After a jump it is one more than the number of blocks entered since.
    dead: u32,
    /// Counts frames and branch tables, to tell them apart.
    serial: u32,
    /// How many values the function's blocks and branches have taken so far.
    passed: usize,
    cases: Vec<Label>,
    checks: Checks,
    /// For each type, whether the host may get to call a function that has it.
    escapes: Vec<bool>,
    /// Whether the fixed table holds an imported function.
    table_has_imports: bool,
    discovery: Option<Discovery>,
    allocations: FuncValidatorAllocations,
}

impl<'m> Translator<'m> {
    // Kept apart so that the translator, which passes through this frame, leaves the stack again.
    #[inline(never)]
    fn new(info: &'m ModuleInfo, config: &Config) -> Box<Self> {
        let mut table = info.fixed_table.iter().flatten().flatten();
        Box::new(Self {
            b: Builder::new(),
            info,
            guarded: config.uses_signals(),
            stack: Vec::new(),
            frames: Vec::new(),
            carriers: Vec::new(),
            locals: Vec::new(),
            used_locals: Vec::new(),
            dead: 0,
            serial: 0,
            passed: 0,
            cases: Vec::new(),
            checks: Checks::default(),
            escapes: alloc::vec![false; info.types.len()],
            table_has_imports: table.any(|&function| function < info.imported_functions),
            discovery: None,
            allocations: FuncValidatorAllocations::default(),
        })
    }

    /// Returns the types that have entries, unless the module must be translated again.
    fn module(
        &mut self,
        code: &Bodies<'_>,
        output: &mut dyn Output,
    ) -> Result<Result<Vec<u32>, Discovery>> {
        let info = self.info;
        for index in 0..info.imported_functions {
            self.import_thunk(index);
            output.add(info.symbol(index), &mut self.b)?;
        }
        if let Some(resources) = &code.resources {
            for (index, body) in (info.imported_functions..).zip(&code.bodies) {
                self.function(index, body, resources)?;
                if let Some(discovery) = self.discovery {
                    return Ok(Err(discovery));
                }
                output.add(info.symbol(index), &mut self.b)?;
            }
        }
        info.escaping_functions().for_each(|function| self.escape(function));
        let entries: Vec<_> = (0..).zip(&self.escapes).filter(|e| *e.1).map(|e| e.0).collect();
        for (unit, &ty) in (info.functions.len() as u32..).zip(&entries) {
            self.entry(&info.types[ty as usize]);
            output.add(info.symbol(unit), &mut self.b)?;
        }
        Ok(Ok(entries))
    }

    // Kept apart so that this frame is gone while the function is compiled.
    #[inline(never)]
    fn function(
        &mut self,
        index: u32,
        body: &FunctionBody<'_>,
        resources: &ValidatorResources,
    ) -> Result<()> {
        let ty = self.info.functions[index as usize];
        let mut validator = FuncToValidate { resources, index, ty, features: FEATURES }
            .into_validator(take(&mut self.allocations));
        let mut reader = body.get_binary_reader();
        validator.read_locals(&mut reader)?;
        self.begin(index, validator.len_locals() as usize);

        let mut visitor = Visitor { translator: self, validator, offset: 0 };
        visitor.read(reader)?;
        self.allocations = visitor.validator.into_allocations();
        Ok(())
    }

    fn begin(&mut self, function: u32, locals: usize) {
        // A few bytes can declare many locals, so only those that were used are reset.
        for local in self.used_locals.drain(..) {
            self.locals[local as usize] = Var::NONE;
        }
        self.locals.resize(locals.max(self.locals.len()), Var::NONE);
        self.stack.clear();
        self.passed = 0;
        let signature = self.info.type_of(function).signature();
        self.b.begin(signature);
        for (index, &ty) in signature.params.iter().enumerate() {
            let var = self.new_local(index as u32, ty);
            self.b.set(var, self.b.arg(index));
        }
        self.begin_body(signature.results);
    }

    #[inline(always)]
    fn local(&mut self, index: u32, validator: &Validator<'_>) -> Var {
        self.locals[index as usize].some().unwrap_or_else(|| {
            let ty = validator.get_local_type(index).map_or(Type::I32, |ty| ValType::of(ty).ir());
            self.new_local(index, ty)
        })
    }

    fn new_local(&mut self, index: u32, ty: Type) -> Var {
        let var = self.b.var(ty);
        self.locals[index as usize] = var;
        self.used_locals.push(index);
        var
    }

    fn escape(&mut self, function: u32) {
        self.escapes[self.info.type_of(function).canonical as usize] = true;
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
