//! What becomes of translated functions: machine code, or IR to keep.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use inlay_jit::{Builder, Compiler, Function, Image, Symbol, Target};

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
}

impl<'a, T: Target> Assembler<'a, T> {
    // Kept apart so that the compiler, which passes through this frame, leaves the stack again.
    #[inline(never)]
    pub fn new<'o: 'a>(target: T, config: &'a Config, options: &mut Options<'o>) -> Self {
        let observer = options.observer.take().map(|observer| observer as Observer<'_>);
        let compiler = Box::new(Compiler::new(target));
        Self { compiler, config, observer, image: Image::new(), offsets: Vec::new() }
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
        let settings = self.config.settings(function);
        let code = match &mut self.observer {
            None => self.compiler.compile(function, &settings),
            Some(observer) => {
                self.compiler.compile_observed(function, &settings, &mut |s| observer(s.name()))
            }
        };
        self.offsets.push(self.image.append(symbol, code.map_err(failed)?)?);
        self.report("link");
        Ok(())
    }

    fn clear(&mut self) {
        self.image.clear();
        self.offsets.clear();
    }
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
/// its size. Of `config`, only `bounds` and `self_check` apply.
pub fn compile<T: Target>(
    binary: &[u8],
    target: T,
    config: &Config,
    mut options: Options<'_>,
) -> Result<Stats> {
    let (mut info, code) = sections::read(binary)?;
    let mut assembler = Assembler::new(target, config, &mut options);
    translate_module(&mut info, &code, config, &mut options, &mut assembler)?;
    Ok(Stats::new(&info, &code, assembler.image.len()))
}

/// Validates a module and translates it to optimised IR, for [`Config::settings`]. Function `n` is
/// called `fn`, followed by its name if it has one. With [`Options::record`] the IR is only to
/// be read, since its counters are gone.
pub fn translate(
    binary: &[u8],
    config: &Config,
    mut options: Options<'_>,
) -> Result<inlay_jit::Module> {
    let (mut info, code) = sections::read(binary)?;
    let mut functions = Vec::new();
    translate_module(&mut info, &code, config, &mut options, &mut functions)?;

    let mut names: Vec<String> = (0..info.functions.len()).map(|n| format!("f{n}")).collect();
    for (index, name) in info.function_names() {
        if let Some(full) = names.get_mut(index as usize) {
            full.push('.');
            full.extend(name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }));
        }
    }
    names.extend(info.entries.iter().map(|ty| format!("entry{ty}")));

    let mut module = inlay_jit::Module::default();
    let full = |_| Error::Resources("out of memory".into());
    for name in Builtin::names() {
        module.declare(name).map_err(full)?;
    }
    for (name, function) in names.iter().zip(functions) {
        module.declare(name).and_then(|symbol| module.define(symbol, function)).map_err(full)?;
    }
    Ok(module)
}
