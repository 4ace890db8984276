//! The `compile` command.

use std::fmt::Write;
use std::path::Path;

use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Compiler, Disassemble, Function, Module, Settings, Target, disassemble};

use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::options::{Arch, Common, Cpu, Emit};
use crate::stats::Stats;
use crate::{ir, modules, output, tutorial, wasm};

pub fn compile(
    common: &Common,
    emit: Option<Emit>,
    out: Option<&Path>,
    stats: &mut Stats,
) -> Outcome {
    let module = out.filter(|out| emit.is_none() && modules::is_module(out));
    let by_name =
        |out: &Path| if out.extension() == Some("ir".as_ref()) { Emit::Ir } else { Emit::Asm };
    let emit = emit.or(out.map(by_name));
    let usage = |cause: &str| Err(Failure::Usage(cause.into()));
    let inlining = &common.inlining;
    inlining.check(&common.file)?;
    let others = [
        ("the input", Some(&*common.file)),
        ("the profile", inlining.profile.as_deref()),
        ("the log", inlining.log.as_deref()),
    ];
    output::keep_apart(("the output", out), others)?;
    common.modules.keep_apart(("the output", out))?;
    if let Some(out) = module {
        return common.modules.compile(&common.file, out);
    }
    if inlining.record.is_some() && common.target != Arch::HOST {
        return usage("--record needs this machine's own --target");
    }
    if common.engine.interpret && emit == Some(Emit::Asm) {
        return usage("--interpret makes no machine code to print");
    }
    let text = match common.target {
        arch if arch == Arch::HOST => for_target(common.engine.host(), common, emit, stats),
        _ if common.engine.cpu == Some(Cpu::Host) => {
            return usage("--cpu host needs this machine's own --target");
        }
        Arch::X86_64 => for_target(X86_64::default(), common, emit, stats),
        Arch::Aarch64 => for_target(Aarch64::default(), common, emit, stats),
    }?;
    match out {
        Some(out) => output::save(out, &text).map_err(|error| Failure::in_file(out, error)),
        None => output::print(text),
    }
}

/// Compiles the input, and returns what `emit` asks for. Only the compiling is timed.
fn for_target<T: Target + Disassemble>(
    target: T,
    common: &Common,
    emit: Option<Emit>,
    stats: &mut Stats,
) -> Outcome<String> {
    let input = Input::read(common)?;
    let render = |module: &Module, settings: &dyn Fn(&Function) -> Settings| match emit {
        None => Ok(String::new()),
        Some(Emit::Ir) => Ok(module.to_string()),
        Some(Emit::Asm) => listing(target, module, settings).map_err(|error| input.fault(error)),
    };
    match &input.program {
        Program::Tutorial(program) => {
            tutorial::compile(&input, program, target, common, emit, stats)
        }
        Program::Ir(text) => {
            let unit = stats.compiling(common, |observer| {
                let unit = ir::Unit::new(&input, text, target, common, observer)?;
                let sizes = unit.sizes;
                Ok((unit, sizes))
            })?;
            render(&unit.module, &|_| unit.settings)
        }
        Program::Wasm(binary) => {
            let (config, profile) = (common.engine.config(), common.inlining.load()?);
            wasm::compiling(&input, common, profile.as_ref(), stats, |options| {
                let sizes = if config.interpret {
                    let engine = inlay_vm_wasm::Engine::new(config)?;
                    inlay_vm_wasm::Module::with_options(&engine, binary, options)?.stats()
                } else {
                    inlay_vm_wasm::compile(binary, target, &config, options)?
                };
                Ok(((), sizes))
            })?;
            if emit.is_none() {
                return Ok(String::new());
            }
            let module =
                inlay_vm_wasm::translate(binary, &config, wasm::options(common, profile.as_ref()))
                    .map_err(|error| input.wasm_fault(error))?;
            render(&module, &|function| config.settings(function))
        }
    }
}

fn listing<T: Target + Disassemble>(
    target: T,
    module: &Module,
    settings: &dyn Fn(&Function) -> Settings,
) -> Result<String, Box<dyn std::error::Error>> {
    let (mut compiler, mut text) = (Compiler::new(target), String::new());
    let name = |symbol| format!("@{}", ir::name(module, symbol));
    for (symbol, function) in module.functions() {
        let code = compiler.compile(function, &settings(function))?;
        let gap = if text.is_empty() { "" } else { "\n" };
        write!(text, "{gap}{}:\n{}", name(symbol), disassemble(&target, code, name))?;
    }
    Ok(text)
}
