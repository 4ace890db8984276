//! The `inlay` command. `docs/cli.md` is its manual.

#![deny(unsafe_code)]

mod audit;
mod compile;
mod ctw;
mod debuggers;
mod emit;
mod failure;
mod harden;
mod inline_info;
mod input;
mod ir;
mod java;
mod journal;
mod modules;
mod native;
mod options;
mod output;
mod passes;
mod printer;
mod profile;
mod stats;
mod tutorial;
mod wasm;

use std::process::ExitCode;

use clap::Parser;

use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::options::{Cli, Command, Common, Emit};
use crate::stats::Stats;

fn main() -> ExitCode {
    let mut command = Cli::parse_from(java::respelt_arguments()).command;
    if let Command::Compile { emit, output, .. } = &mut command {
        *emit = emit.or(output.as_deref().and_then(compile::form_by_name));
    }
    // Code that may run one day needs a seed that nobody can guess.
    if !matches!(command, Command::Compile { emit: Some(Emit::Obj | Emit::Code), .. })
        && let Command::Compile { common, .. } | Command::Audit(common) = &mut command
    {
        common.engine.harden = common.engine.harden.clone().repeatable();
    }
    let mut stats = Stats::default();
    let outcome = match &command {
        Command::Run { common, args } => run(common, args, &mut stats),
        Command::Compile { common, emit, output, function } => {
            compile::compile(common, *emit, function.as_deref(), output.as_deref(), &mut stats)
        }
        Command::Audit(common) => audit::command(common),
        Command::Wast { files, engine } => wasm::scripts(files, engine),
        Command::Profile(action) => profile::command(action),
        Command::InlineInfo(options) => inline_info::command(options),
        Command::Java(options) => java::run(options),
        Command::Ctw(options) => ctw::command(options),
    };
    let status = outcome.err().map_or(0, Failure::report);
    if let Command::Run { common, .. } | Command::Compile { common, .. } = &command
        && (common.stats || common.time_stages)
    {
        output::note(stats);
    }
    status.into()
}

fn run(common: &Common, args: &[std::ffi::OsString], stats: &mut Stats) -> Outcome {
    if common.target != options::Arch::HOST {
        return Err(Failure::Usage("`run` needs this machine's own --target".into()));
    }
    common.inlining.check(&common.file)?;
    let input = Input::read(common)?;
    match &input.program {
        Program::Tutorial(program) => tutorial::run(&input, program, common, args, stats),
        Program::Ir(text) => ir::run(&input, text, common, args, stats),
        Program::Wasm(binary) => wasm::run(&input, binary, common, args, stats),
    }
}
