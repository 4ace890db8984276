//! Loads and runs text IR.

use std::ffi::OsString;
use std::fmt::{self, Display, Write};

use inlay_jit::debug::{Compiled, Line, Sources, store};
use inlay_jit::ic::MethodId;
use inlay_jit::inline::{Location, Names};
use inlay_jit::ir::interpret::{Host, HostCall, Interpreter, Stop};
use inlay_jit::ir::{Module, Shape};
use inlay_jit::text::{self, Literal};
use inlay_jit::{
    Builder, CallConv, Compiler, Function, Image, Limits, Passes, Settings, Signature, SourcePos,
    StackLimit, Symbol, TrapCode,
};
use inlay_vm_wasm::Observer;

use crate::emit::{Tooled, Wanted};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, arguments};
use crate::journal::Journal;
use crate::native::{self, Program};
use crate::options::{Common, Emit};
use crate::output;
use crate::printer::Printer;
use crate::stats::{Sizes, Stats};

/// In stored code, this comes before the text.
pub const STORED_KIND: &[u8] = b"text";

/// A module, optimised and compiled as far as the options ask.
pub struct Unit {
    pub module: Module,
    pub settings: Settings,
    pub image: Image,
    pub sizes: Sizes,
    /// A copy of each function, if a tool wants them.
    pub functions: Vec<Compiled>,
    /// The file, if the source positions are its lines.
    file: Option<String>,
}

impl Unit {
    /// `tool` is the form that the code is wanted in, if it is not just to run.
    pub fn new<T: Tooled>(
        input: &Input<'_>,
        source: &str,
        target: T,
        common: &Common,
        tool: Option<Emit>,
        observer: Option<Observer<'_>>,
    ) -> Outcome<Self> {
        if common.inlining.record.is_some() || common.inlining.profile.is_some() {
            return Err(Failure::Usage("text IR has no profiles".into()));
        }
        let mut journal = Journal::new(&common.inlining);
        let mut nobody = |_| {};
        let observe = observer.map_or(&mut nobody as Observer<'_>, |observer| observer);
        let parsed = text::parse(source, &Limits::default());
        let mut module = parsed.map_err(|e| Failure::in_text(input.path, e))?;
        let describes = tool.is_some() || common.debug.is_wanted();
        let is_unplaced = |(_, f): (_, &Function)| f.positions.iter().all(|pos| pos.0 == 0);
        let has_lines = describes
            && tool != Some(Emit::Code)
            && input.stored.is_none()
            && module.functions().all(is_unplaced);
        if has_lines {
            module =
                text::parse_with_lines(source, &Limits::default()).map_err(|e| input.fault(e))?;
        }
        observe("parse");

        let mut settings = Settings::default();
        settings.pinned = module.pins_used();
        settings.self_check = common.engine.check;
        let symbols: Vec<_> = module.functions().map(|(symbol, _)| symbol).collect();
        // A linked program has its system's guard page, and nobody to set a limit.
        settings.stack_limit =
            (tool != Some(Emit::Obj)).then_some(StackLimit::Symbol(native::STACK_LIMIT));
        [settings.positions, settings.unwind] = [describes; 2];
        settings.deopt_stub = Some(native::DEOPT_STUB);

        let (mut builder, mut compiler, mut image) =
            (Builder::new(), Compiler::new(target), Image::new());
        let mut functions = Vec::new();
        let mut passes = common.engine.passes(Passes::ALL);
        passes.keep_snapshots = tool == Some(Emit::Html);
        passes.log_loops = journal.is_wanted();
        builder.set_passes(passes);
        let mut add = |module: &mut Module, symbol| -> Result<(), Box<dyn std::error::Error>> {
            let mut kept = Compiled::new(symbol, Default::default());
            if let Some(function) = module.function(symbol).filter(|_| passes.keep_snapshots) {
                kept.passes.push(("written", function.try_clone()?))?;
            }
            if let Some(function) = module.function(symbol).filter(|_| !common.no_opt) {
                builder.optimize(function)?;
                journal.add_loops(name(module, symbol), builder.loop_log());
                kept.add_passes(builder.snapshots())?;
                module.define(symbol, builder.take())?;
                observe("optimise");
            }
            if let Some(function) = module.function(symbol) {
                let code =
                    compiler.compile_observed(function, &settings, &mut |s| observe(s.name()))?;
                image.append(symbol, code)?;
                if describes {
                    (kept.code, kept.method) = (code.try_clone()?, Some(MethodId(symbol.0)));
                    functions.push(kept);
                }
                observe("link");
            }
            Ok(())
        };
        // The reference result comes from the functions as they are written.
        for &symbol in symbols.iter().filter(|_| !common.engine.interpret && input.stored.is_none())
        {
            add(&mut module, symbol).map_err(|error| {
                input.fault(format_args!("cannot compile @{}: {error}", name(&module, symbol)))
            })?;
        }
        if let Some(bytes) = &input.stored {
            let mut stored = store::load(&target, bytes).map_err(|error| input.fault(error))?;
            functions.extend(std::iter::from_fn(|| stored.functions.pop()));
            functions.reverse();
            for Compiled { symbol, code, .. } in &functions {
                image.append(*symbol, code).map_err(|error| input.fault(error))?;
            }
        }
        journal.finish()?;
        let sizes = Sizes {
            inlined: 0,
            functions: symbols.len(),
            bytecode_bytes: source.len(),
            code_bytes: image.len(),
        };
        let file = has_lines.then(|| input.name.clone());
        Ok(Self { module, settings, image, sizes, functions, file })
    }
}

impl Names for Unit {
    fn write(&self, method: MethodId, out: &mut dyn Write) -> fmt::Result {
        self.symbol(Symbol(method.0), out)
    }
}

impl Sources for Unit {
    fn line(&self, at: Location) -> Option<Line<'_>> {
        Some(Line { file: self.file.as_ref().filter(|_| at.pos != 0)?, line: at.pos, column: 0 })
    }

    fn symbol(&self, symbol: Symbol, out: &mut dyn Write) -> fmt::Result {
        out.write_str(name(&self.module, symbol))
    }
}

pub fn compile(
    input: &Input<'_>,
    source: &str,
    target: impl Tooled,
    common: &Common,
    wanted: Option<Wanted<'_>>,
    stats: &mut Stats,
) -> Outcome<Vec<u8>> {
    let module = stats.compiling(common, |observer| {
        Unit::new(input, source, target, common, None, observer).map(|it| (it.module, it.sizes))
    })?;
    let Some(wanted) = wanted else { return Ok(Vec::new()) };
    if wanted.emit == Emit::Ir {
        return Ok(module.to_string().into());
    }
    let mut unit = Unit::new(input, source, target, common, Some(wanted.emit), None)?;
    if wanted.emit == Emit::Code {
        let stored =
            store::write(&target, &unit.functions, &[STORED_KIND, source.as_bytes()].concat());
        return stored.map(|bytes| bytes.to_vec()).map_err(|error| input.fault(error));
    }
    wanted.render(target, input, std::mem::take(&mut unit.functions), &unit)
}

pub fn name(module: &Module, symbol: Symbol) -> &str {
    module.name(symbol).unwrap_or(match symbol {
        native::STACK_LIMIT => "stack_limit",
        native::DEOPT_STUB => "deopt_stub",
        _ => "entry",
    })
}

pub fn run(
    input: &Input<'_>,
    source: &str,
    common: &Common,
    args: &[OsString],
    stats: &mut Stats,
) -> Outcome {
    let wanted = common.invoke.as_deref().unwrap_or("main");
    let wanted = wanted.strip_prefix('@').unwrap_or(wanted);
    let (target, debugger) = (common.engine.host(), common.debug.start()?);
    let (module, entry, program) = stats.compiling(common, |observer| {
        let mut unit = Unit::new(input, source, target, common, None, observer)?;
        let module = &unit.module;
        check_externals(module).map_err(|cause| input.fault(cause))?;
        let entry = module.lookup(wanted).filter(|&symbol| module.function(symbol).is_some());
        let others = module.functions().map(|(symbol, _)| name(module, symbol));
        let entry = entry.ok_or_else(|| input.no_function(wanted, others))?;
        let program = (!common.engine.interpret)
            .then(|| Program::install(&mut unit, entry, target, debugger));
        let program = program.transpose().map_err(|error| input.fault(error))?;
        Ok(((unit.module, entry, program), unit.sizes))
    })?;

    let signature = module.function(entry).expect("the entry was found").signature();
    let args = arguments(wanted, signature.params, args)?;
    let results = stats.running(|| match &program {
        Some(program) => program.run(&module, &args),
        None => interpret(&module, entry, &args),
    });
    let results = results.map_err(|cause| input.fault(cause))?;
    Printer::outcome()?;
    output::print_lines(
        signature.results.iter().zip(results).map(|(&ty, bits)| Literal { ty, bits }),
    )
}

/// Checks that each external is a built-in one, and is called as such.
fn check_externals(module: &Module) -> Result<(), String> {
    if let Some((_, name)) = module.externals().find(|(_, name)| Printer::named(name).is_none()) {
        let known = Printer::ALL.map(|printer| printer.name).join(", @");
        return Err(format!("the external @{name} is not one of @{known}"));
    }
    for (caller, function) in module.functions() {
        for inst in function.insts.iter().filter(|inst| inst.op.shape() == Shape::Call) {
            let call = function.calls[inst.call()];
            let Some(printer) = call.callee.and_then(|callee| Printer::of(module, callee)) else {
                continue;
            };
            let types = function.list(call.args).iter().map(|&arg| function.ty(arg));
            if call.conv != CallConv::C || call.results != 0 || !types.eq([printer.ty]) {
                let (caller, Printer { name, ty, .. }) = (name(module, caller), printer);
                return Err(format!(
                    "@{caller} must call @{name} as C, with one {ty} and no result"
                ));
            }
        }
    }
    Ok(())
}

pub fn describe_trap(code: TrapCode, function: &str, pos: SourcePos) -> String {
    let place: &dyn Display = match pos.0 {
        0 => &"",
        pos => &format!(" (at position {pos})"),
    };
    format!("trap: {code} in @{function}{place}")
}

fn interpret(module: &Module, entry: Symbol, args: &[u64]) -> Result<Vec<u64>, String> {
    match Interpreter::default().run(module, &mut Externals(module), entry, args) {
        Ok(results) => Ok(results.to_vec()),
        Err(Stop::Trap { code, function, pos }) => {
            Err(describe_trap(code, name(module, function), pos))
        }
        Err(other) => Err(other.to_string()),
    }
}

struct Externals<'a>(&'a Module);

impl Host for Externals<'_> {
    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        let printer = Printer::of(self.0, call.callee).ok_or(Stop::Undefined(call.callee))?;
        if call.signature != Signature::c(&[printer.ty], &[]) {
            return Err(Stop::BadSignature(call.callee));
        }
        (printer.print)(call.args[0]);
        Ok(())
    }
}
