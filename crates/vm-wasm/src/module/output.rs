//! Compiling a module without running it: to machine code, or to IR to keep.

use alloc::boxed::Box;
use alloc::vec::Vec;

use inlay_jit::debug::{Compiled, Sources};
use inlay_jit::inline::{Log, Names};
use inlay_jit::{Builder, Function, InstallError, Symbol, Target};

use super::assemble::Assembler;
use super::info::ModuleInfo;
use super::sources::ModuleSources;
use super::{Options, Stats, sections};
use crate::store::Builtin;
use crate::translate::{Output, Sink, failed, translate_module};
use crate::{Config, Error, Result};

impl Sink for Vec<Function> {
    fn add(&mut self, unit: u32, _: Symbol, builder: &mut Builder) -> Result<()> {
        builder.finish().map_err(failed(unit))?;
        self.push(builder.take());
        Ok(())
    }
}

impl Output for Vec<Function> {
    fn clear(&mut self) {
        self.truncate(0);
    }
}

/// Validates and compiles a module for any target, to an image that is ready to link, and reports
/// its size. Of `config`, only `bounds`, `fuel`, `limits`, `passes`, `self_check` and `threads` apply.
pub fn compile<T: Target>(
    binary: &[u8],
    target: T,
    config: &Config,
    mut options: Options<'_>,
) -> Result<Stats> {
    let (mut info, code) = sections::read(binary)?;
    let config = &config.for_target(&target);
    let mut assembler = Assembler::new(target, config, &mut options);
    translate_module(&mut info, &code, config, &mut options, &mut assembler)?;
    Ok(Stats::new(&info, &code, assembler.units.image.len()))
}

/// As [`compile`], but gives each function with its source positions and unwind notes, and their
/// names. If [`Config::passes`] keeps snapshots, each also has those and its log. No observer or
/// logger is called.
pub fn inspect<'a, T: Target>(
    binary: &[u8],
    target: T,
    config: &Config,
    options: Options<'a>,
) -> Result<(Vec<Compiled>, impl Sources + use<'a, T>)> {
    let (mut logs, source) = (Vec::new(), options.source);
    let mut log = |log: &Log, _: &dyn Names| logs.push(log.try_clone());
    let Options { profile, policy, record, .. } = options;
    let options = Options {
        logger: config.passes().keep_snapshots.then_some(&mut log),
        profile,
        policy,
        record,
        ..Options::default()
    };
    let (info, mut functions) = keep(binary, target, config, options)?;
    for log in logs {
        let log = log.map_err(InstallError::from)?;
        if let Some(function) = log.root().and_then(|root| functions.get_mut(root.0 as usize)) {
            function.log = log;
        }
    }
    Ok((functions, ModuleSources::new(&info, source)))
}

pub fn keep<T: Target>(
    binary: &[u8],
    target: T,
    config: &Config,
    mut options: Options<'_>,
) -> Result<(Box<ModuleInfo>, Vec<Compiled>)> {
    let (mut info, code) = sections::read(binary)?;
    let config = &config.for_target(&target);
    let mut assembler = Assembler::new(target, config, &mut options);
    assembler.keep_copies();
    translate_module(&mut info, &code, config, &mut options, &mut assembler)?;
    let functions = assembler.take_kept(&info)?;
    Ok((info, functions))
}

/// Validates a module and translates it to optimised IR, for [`Config::settings`]. Function 7 is
/// called `f7`, followed by its name if it has one. With [`Options::record`] the IR is only to
/// be read, since its counters are gone.
pub fn translate(
    binary: &[u8],
    config: &Config,
    mut options: Options<'_>,
) -> Result<inlay_jit::ir::Module> {
    let (mut info, code) = sections::read(binary)?;
    let mut functions = Vec::new();
    translate_module(&mut info, &code, config, &mut options, &mut functions)?;

    let symbols = ModuleSources::new(&info, options.source).symbols;
    let (built_in, names) = symbols.split_at(Builtin::SYMBOLS as usize);
    let mut module = inlay_jit::ir::Module::default();
    let full = |_| Error::Resources("out of memory".into());
    for name in built_in {
        module.declare(name).map_err(full)?;
    }
    for (name, function) in names.iter().zip(functions) {
        module.declare(name).and_then(|symbol| module.define(symbol, function)).map_err(full)?;
    }
    Ok(module)
}
