//! The `compile` command.

use std::io::IsTerminal;
use std::path::Path;

use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_vm_wasm::{Engine, Module, Options, Source};

use crate::emit::{Tooled, Wanted};
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::options::{Arch, Common, Cpu, Emit};
use crate::stats::Stats;
use crate::{ir, modules, output, tutorial, wasm};

/// The form that the ending of `out` asks for. A tutorial module is none of them.
pub fn form_by_name(out: &Path) -> Option<Emit> {
    let ending = out.extension().unwrap_or_default().to_ascii_lowercase();
    (!modules::is_module(out)).then(|| match ending.to_str() {
        Some("ir") => Emit::Ir,
        Some("o") => Emit::Obj,
        Some("html") => Emit::Html,
        Some("inlay") => Emit::Code,
        _ => Emit::Asm,
    })
}

/// With `out` and no `emit`, this writes a tutorial module.
pub fn compile(
    common: &Common,
    emit: Option<Emit>,
    function: Option<&str>,
    out: Option<&Path>,
    stats: &mut Stats,
) -> Outcome {
    let module = out.filter(|_| emit.is_none());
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
    if common.engine.interpret && emit.is_some_and(|emit| emit != Emit::Ir) {
        return usage("--interpret makes no machine code to print");
    }
    if function.is_some() && !matches!(emit, Some(Emit::Asm | Emit::Html)) {
        return usage("--function needs --emit asm or --emit html");
    }
    if matches!(emit, Some(Emit::Obj | Emit::Code)) {
        if inlining.record.is_some() {
            return usage("code that records holds this process's addresses, and cannot be kept");
        }
        if out.is_none() && std::io::stdout().is_terminal() {
            return usage("the output is not text, so name a file with -o");
        }
    }
    let wanted = emit.map(|emit| Wanted { emit, function });
    let bytes = match common.target {
        arch if arch == Arch::HOST => for_target(common.engine.host(), common, wanted, stats),
        _ if common.engine.cpu == Some(Cpu::Host) => {
            return usage("--cpu host needs this machine's own --target");
        }
        Arch::X86_64 => {
            for_target(common.engine.harden.apply(X86_64::default()), common, wanted, stats)
        }
        Arch::Aarch64 => {
            for_target(common.engine.harden.apply(Aarch64::default()), common, wanted, stats)
        }
    }?;
    match out {
        Some(out) => output::save(out, &bytes).map_err(|error| Failure::in_file(out, error)),
        None => output::print_bytes(&bytes),
    }
}

/// Compiles the input, and returns what is wanted. Only the compiling is timed.
fn for_target<T: Tooled>(
    target: T,
    common: &Common,
    wanted: Option<Wanted<'_>>,
    stats: &mut Stats,
) -> Outcome<Vec<u8>> {
    let input = Input::read(common)?;
    if input.stored.is_some() {
        return Err(Failure::Usage("stored code is already compiled; `run` takes it".into()));
    }
    match &input.program {
        Program::Tutorial(program) => {
            tutorial::compile(&input, program, target, common, wanted, stats)
        }
        Program::Ir(text) => ir::compile(&input, text, target, common, wanted, stats),
        Program::Wasm(binary) => compile_wasm(&input, binary, target, common, wanted, stats),
    }
}

fn compile_wasm(
    input: &Input<'_>,
    binary: &[u8],
    target: impl Tooled,
    common: &Common,
    wanted: Option<Wanted<'_>>,
    stats: &mut Stats,
) -> Outcome<Vec<u8>> {
    let (mut config, profile) = (common.engine.config(), common.inlining.load()?);
    wasm::compiling(input, common, profile.as_ref(), Source::default(), stats, |options| {
        let sizes = if config.interpret {
            Module::with_options(&Engine::new(config)?, binary, options)?.stats()
        } else {
            inlay_vm_wasm::compile(binary, target, &config, options)?
        };
        Ok(((), sizes))
    })?;
    let Some(wanted) = wanted else { return Ok(Vec::new()) };
    let source = Source { file: &input.name, places: &input.wasm_places() };
    let options = Options { source, ..wasm::options(common, profile.as_ref()) };
    let fault = |error| input.wasm_fault(error);
    match wanted.emit {
        Emit::Ir => {
            let module = inlay_vm_wasm::translate(binary, &config, options).map_err(fault)?;
            Ok(module.to_string().into())
        }
        Emit::Code => inlay_vm_wasm::store(binary, target, &config, options).map_err(fault),
        emit => {
            config.passes.insert(config.passes()).keep_snapshots = emit == Emit::Html;
            let kept = inlay_vm_wasm::inspect(binary, target, &config, options);
            let (functions, sources) = kept.map_err(fault)?;
            wanted.render(target, input, functions, &sources)
        }
    }
}
