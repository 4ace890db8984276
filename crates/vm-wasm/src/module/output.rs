//! What becomes of translated functions: machine code, or IR to keep.

use alloc::boxed::Box;
use alloc::vec::Vec;

use inlay_jit::debug::{Compiled, Sources};
use inlay_jit::ic::MethodId;
use inlay_jit::inline::{Log, Names};
use inlay_jit::{
    Builder, Code, Compiler, Function, Image, InstallError, OutOfMemory, Symbol, Target,
};

use super::info::ModuleInfo;
use super::sources::ModuleSources;
use super::{Observer, Options, Stats, sections};
use crate::store::Builtin;
use crate::translate::{Output, translate_module};
use crate::{Config, Error, Result};

/// Compiles each function into one image.
pub struct Assembler<'a, T: Target> {
    compiler: Box<Compiler<T>>,
    config: &'a Config,
    observer: Option<Observer<'a>>,
    pub image: Image,
    /// Where each unit starts in the image.
    pub offsets: Vec<u32>,
    /// A copy of each unit, if a tool wants them.
    kept: Option<Vec<Compiled>>,
}

impl<'a, T: Target> Assembler<'a, T> {
    // Kept apart so that the compiler, which passes through this frame, leaves the stack again.
    #[inline(never)]
    pub fn new<'o: 'a>(target: T, config: &'a Config, options: &mut Options<'o>) -> Self {
        let observer = options.observer.take().map(|observer| observer as Observer<'_>);
        let compiler = Box::new(Compiler::new(target));
        let (image, kept) = (Image::new(), options.debugger.map(|_| Vec::new()));
        Self { compiler, config, observer, image, offsets: Vec::new(), kept }
    }

    /// The copies, each with its method and what its source positions stand for.
    pub fn take_kept(&mut self, info: &ModuleInfo) -> Result<Vec<Compiled>, InstallError> {
        let (mut kept, defined) = (
            self.kept.take().unwrap_or_default(),
            info.imported_functions..info.functions.len() as u32,
        );
        for (unit, function) in (0..).zip(&mut kept).filter(|it| defined.contains(&it.0)) {
            function.method = Some(MethodId(unit));
            function.inlined =
                info.inline_tables.get(&unit).map(|it| it.try_clone()).transpose()?;
        }
        Ok(kept)
    }

    pub fn report(&mut self, stage: &'static str) {
        if let Some(observer) = &mut self.observer {
            observer(stage);
        }
    }
}

impl<T: Target> Output for Assembler<'_, T> {
    fn add(&mut self, symbol: Symbol, builder: &mut Builder) -> Result<()> {
        let index = self.offsets.len() as u32;
        let failed = |cause| Error::Compile { function: index, cause };
        let function = builder.finish().map_err(failed)?;
        self.report("translate");
        let mut settings = self.config.settings(function);
        [settings.positions, settings.unwind] = [self.kept.is_some(); 2];
        let code = match &mut self.observer {
            None => self.compiler.compile(function, &settings),
            Some(observer) => {
                self.compiler.compile_observed(function, &settings, &mut |s| observer(s.name()))
            }
        };
        let code = code.map_err(failed)?;
        self.offsets.push(self.image.append(symbol, code)?);
        if let Some(kept) = &mut self.kept {
            copy_to(kept, symbol, code, builder).map_err(InstallError::from)?;
        }
        self.report("link");
        Ok(())
    }

    fn clear(&mut self) {
        self.image.clear();
        self.offsets.clear();
        self.kept.iter_mut().for_each(Vec::clear);
    }
}

#[inline(never)]
fn copy_to(
    kept: &mut Vec<Compiled>,
    symbol: Symbol,
    code: &Code,
    builder: &Builder,
) -> Result<(), OutOfMemory> {
    let mut copy = Compiled::new(symbol, code.try_clone()?);
    copy.add_passes(builder.snapshots())?;
    kept.push(copy);
    Ok(())
}

impl Output for Vec<Function> {
    fn add(&mut self, _: Symbol, builder: &mut Builder) -> Result<()> {
        builder.finish().map_err(|cause| Error::Compile { function: self.len() as u32, cause })?;
        self.push(builder.take());
        Ok(())
    }

    fn clear(&mut self) {
        self.truncate(0);
    }
}

/// Validates and compiles a module for any target, to an image that is ready to link, and reports
/// its size. Of `config`, only `bounds`, `fuel`, `limits` and `self_check` apply.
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
    Ok(Stats::new(&info, &code, assembler.image.len()))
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
    assembler.kept = Some(Vec::new());
    translate_module(&mut info, &code, config, &mut options, &mut assembler)?;
    let functions = assembler.take_kept(&info)?;
    Ok((info, functions))
}

/// Validates a module and translates it to optimised IR, for [`Config::settings`]. Function `n` is
/// called `fn`, followed by its name if it has one. With [`Options::record`] the IR is only to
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
