//! Compiling translated functions into one image, which is the same from any number of threads.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
#[cfg(feature = "std")]
use std::sync::Mutex;

use inlay_jit::debug::Compiled;
use inlay_jit::ic::MethodId;
use inlay_jit::{Builder, Code, Compiler, Function, Image, InstallError, Symbol, Target};

use super::info::ModuleInfo;
use super::{Observer, Options};
use crate::translate::{Output, Sink, failed};
use crate::{Config, Result};

/// Compiles each function into one image.
pub struct Assembler<'a, T: Target> {
    generator: Generator<'a, T>,
    pub units: Units,
}

/// What one thread needs to make machine code.
struct Generator<'a, T: Target> {
    compiler: Box<Compiler<T>>,
    config: &'a Config,
    observer: Option<Observer<'a>>,
    is_for_tools: bool,
}

/// The units of code so far.
#[derive(Default)]
pub struct Units {
    pub image: Image,
    /// Where each unit starts in the image.
    pub offsets: Vec<u32>,
    /// Those that are ahead of their turn.
    waiting: BTreeMap<u32, (Symbol, Code)>,
    /// A copy of each unit, if a tool wants them.
    kept: BTreeMap<u32, Compiled>,
}

impl<'a, T: Target> Assembler<'a, T> {
    pub fn new<'o: 'a>(target: T, config: &'a Config, options: &mut Options<'o>) -> Self {
        let mut generator = Generator::new(target, config, options.debugger.is_some());
        generator.observer = options.observer.take().map(|observer| observer as Observer<'_>);
        Self { generator, units: Units::default() }
    }

    /// Keeps a copy of each unit, as it does for a debugger.
    pub fn keep_copies(&mut self) {
        self.generator.is_for_tools = true;
    }

    /// The copies, each with its method and what its source positions stand for.
    pub fn take_kept(&mut self, info: &ModuleInfo) -> Result<Vec<Compiled>, InstallError> {
        let defined = info.imported_functions..info.functions.len() as u32;
        for (&unit, function) in self.units.kept.range_mut(defined) {
            function.method = Some(MethodId(unit));
            function.inlined =
                info.inline_tables.get(&unit).map(|it| it.try_clone()).transpose()?;
        }
        Ok(core::mem::take(&mut self.units.kept).into_values().collect())
    }

    pub fn report(&mut self, stage: &'static str) {
        self.generator.report(stage);
    }
}

impl<'a, T: Target> Generator<'a, T> {
    // Kept apart so that the compiler, which passes through this frame, leaves the stack again.
    #[inline(never)]
    fn new(target: T, config: &'a Config, is_for_tools: bool) -> Self {
        Self { compiler: Box::new(Compiler::new(target)), config, observer: None, is_for_tools }
    }

    fn compile(&mut self, function: &Function) -> inlay_jit::Result<&Code> {
        self.report("translate");
        let mut settings = self.config.settings(function);
        [settings.positions, settings.unwind] = [self.is_for_tools; 2];
        match &mut self.observer {
            None => self.compiler.compile(function, &settings),
            Some(observer) => {
                self.compiler.compile_observed(function, &settings, &mut |s| observer(s.name()))
            }
        }
    }

    fn report(&mut self, stage: &'static str) {
        if let Some(observer) = &mut self.observer {
            observer(stage);
        }
    }
}

impl Units {
    /// Takes a unit, and keeps a copy if it comes with its builder.
    #[inline(never)]
    fn add(
        &mut self,
        unit: u32,
        symbol: Symbol,
        code: &Code,
        builder: Option<&Builder>,
    ) -> Result<(), InstallError> {
        if let Some(builder) = builder {
            let mut copy = Compiled::new(symbol, code.try_clone()?);
            copy.add_passes(builder.snapshots())?;
            self.kept.insert(unit, copy);
        }
        if unit as usize != self.offsets.len() {
            self.waiting.insert(unit, (symbol, code.try_clone()?));
            return Ok(());
        }
        self.offsets.push(self.image.append(symbol, code)?);
        while let Some((symbol, code)) = self.waiting.remove(&(self.offsets.len() as u32)) {
            self.offsets.push(self.image.append(symbol, &code)?);
        }
        Ok(())
    }
}

impl<T: Target> Sink for Assembler<'_, T> {
    fn add(&mut self, unit: u32, symbol: Symbol, builder: &mut Builder) -> Result<()> {
        let is_kept = self.generator.is_for_tools;
        let code = builder.finish().and_then(|function| self.generator.compile(function));
        self.units.add(unit, symbol, code.map_err(failed(unit))?, is_kept.then_some(builder))?;
        self.report("link");
        Ok(())
    }
}

impl<T: Target> Output for Assembler<'_, T> {
    fn clear(&mut self) {
        self.units = Units::default();
    }

    #[cfg(feature = "std")]
    fn share(&mut self, threads: usize, work: &(dyn Fn(&mut dyn Sink) + Sync)) -> bool {
        let Generator { config, is_for_tools, observer: None, .. } = self.generator else {
            return false;
        };
        let (target, units) = (self.generator.compiler.target(), &Mutex::new(&mut self.units));
        let worker = || work(&mut Worker(Generator::new(target, config, is_for_tools), units));
        std::thread::scope(|scope| {
            // If the system refuses a thread, the others do its share.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
            (1..threads).map_while(spawn).for_each(drop);
            worker();
        });
        true
    }
}

/// One thread's part of an [`Assembler`].
#[cfg(feature = "std")]
struct Worker<'a, 'u, T: Target>(Generator<'a, T>, &'a Mutex<&'u mut Units>);

#[cfg(feature = "std")]
impl<T: Target> Sink for Worker<'_, '_, T> {
    fn add(&mut self, unit: u32, symbol: Symbol, builder: &mut Builder) -> Result<()> {
        let is_kept = self.0.is_for_tools;
        let code = builder.finish().and_then(|it| self.0.compile(it)).map_err(failed(unit))?;
        Ok(self.1.lock().unwrap().add(unit, symbol, code, is_kept.then_some(builder))?)
    }
}
