//! Takes a module's functions through the translator, and hands each to the output.
//!
//! Translation starts from two hopes that hold for nearly every module, and make calls shorter:
//! that no instruction but an indirect call touches table 0, and that no tail call leaves the
//! instance. An instruction that dashes one makes it start again, so nothing is scanned ahead.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt::Write;

use inlay_jit::ic::MethodId;
use inlay_jit::inline::{InlineTable, Log};
use inlay_jit::{Builder, Label, Symbol};

use super::boundary::Locals;
use super::inline::Guide;
use super::{Translator, failed};
use crate::module::info::ModuleInfo;
use crate::module::methods;
use crate::module::sections::Bodies;
use crate::{Config, Error, Options, Result};

/// Takes units of code: the functions by index, then the entries.
pub trait Sink {
    /// Finishes the function that is in `builder`.
    fn add(&mut self, unit: u32, symbol: Symbol, builder: &mut Builder) -> Result<()>;
}

/// Takes all of a module's units, in order.
pub trait Output: Sink {
    /// Forgets every function so far.
    fn clear(&mut self);

    /// Runs `work` on up to this many threads, whose sinks take the next units in any order.
    /// Returns false if it has no such sinks.
    #[cfg(feature = "std")]
    fn share(&mut self, _threads: usize, _work: &(dyn Fn(&mut dyn Sink) + Sync)) -> bool {
        false
    }
}

/// A hope that turned out false.
#[derive(Clone, Copy)]
pub(super) enum Discovery {
    TableIsTouched,
    TailCallLeaves,
}

/// What ends an attempt at a module early.
pub(super) enum Stop {
    Failed(Error),
    Found(Discovery),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// What an attempt at a module found out.
#[derive(Default)]
pub(super) struct Findings {
    /// For each type, whether the host may get to call a function that has it.
    pub escapes: Vec<bool>,
    pub inline_tables: BTreeMap<u32, InlineTable>,
    pub logs: Vec<Log>,
}

impl Findings {
    /// The types that have entries.
    fn entries(&self) -> impl Iterator<Item = u32> {
        (0..).zip(&self.escapes).filter(|ty| *ty.1).map(|ty| ty.0)
    }
}

/// Translates every function, and completes `info` with what that reveals.
pub fn translate_module(
    info: &mut ModuleInfo,
    code: &Bodies<'_>,
    config: &Config,
    options: &mut Options<'_>,
    output: &mut dyn Output,
) -> Result<()> {
    if options.record {
        info.counters = methods::counters(info, &code.bodies)?;
    }
    let findings = loop {
        let mut translator = Translator::new(info, code, config, options.logger.is_some());
        match translator.module(options, output) {
            Ok(()) => break translator.findings,
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Found(discovery)) => {
                drop(translator);
                match discovery {
                    Discovery::TableIsTouched => info.fixed_table = None,
                    Discovery::TailCallLeaves => info.tail_calls_leave = true,
                }
            }
        }
        output.clear();
    };
    info.entries = findings.entries().collect();
    info.inline_tables = findings.inline_tables;
    if let Some(logger) = &mut options.logger {
        let names: BTreeMap<_, _> = info.function_names().collect();
        let name = |MethodId(function), out: &mut dyn Write| match names.get(&function) {
            Some(name) => out.write_str(name),
            None => write!(out, "f{function}"),
        };
        findings.logs.iter().for_each(|log| logger(log, &name));
    }
    Ok(())
}

impl<'m> Translator<'m> {
    fn module(&mut self, options: &'m Options<'_>, output: &mut dyn Output) -> Result<(), Stop> {
        let info = self.info;
        for index in 0..info.imported_functions {
            self.import_thunk(index);
            self.add(index, output)?;
        }
        self.bodies(options, output)?;
        info.escaping_functions().for_each(|function| self.escape(function));
        for (unit, ty) in
            (info.functions.len() as u32..).zip(Vec::from_iter(self.findings.entries()))
        {
            self.entry(&info.types[ty as usize]);
            self.add(unit, output)?;
        }
        Ok(())
    }

    fn bodies(&mut self, options: &'m Options<'_>, output: &mut dyn Output) -> Result<(), Stop> {
        #[cfg(feature = "std")]
        if let Some(outcome) = self.bodies_in_parallel(options, output) {
            return outcome;
        }
        let mut guide = Guide::new(self.info, &self.code.bodies, options, self.config.limits);
        (self.info.imported_functions..self.info.functions.len() as u32)
            .try_for_each(|index| self.body(index, &mut guide, options, output))
    }

    /// Translates one defined function.
    #[inline(always)]
    pub(super) fn body(
        &mut self,
        index: u32,
        guide: &mut Option<Box<Guide<'m>>>,
        options: &Options<'_>,
        output: &mut dyn Sink,
    ) -> Result<(), Stop> {
        if let Some(guide) = guide
            && (options.record || options.logger.is_some() || guide.ran(index))
        {
            self.add_guided(index, guide, output)?;
            self.keep_decisions(index, guide, options.logger.is_some()).map_err(failed(index))?;
        } else {
            self.function(index)?;
            self.add(index, output)?;
        }
        self.discovery.map_or(Ok(()), |discovery| Err(Stop::Found(discovery)))
    }

    #[inline(never)]
    fn keep_decisions(
        &mut self,
        index: u32,
        guide: &mut Guide<'_>,
        logs: bool,
    ) -> inlay_jit::Result<()> {
        if guide.inliner.table().methods().len() > 1 {
            self.findings.inline_tables.insert(index, guide.inliner.table().try_clone()?);
        }
        if logs {
            guide.inliner.log_loops(self.b.loop_log())?;
            self.findings.logs.push(guide.inliner.take_log());
        }
        Ok(())
    }

    /// Passes on the unit that is in the builder, unless it rests on a false hope.
    fn add(&mut self, unit: u32, output: &mut dyn Sink) -> Result<()> {
        match self.discovery {
            None => output.add(unit, self.info.symbol(unit), &mut self.b),
            Some(_) => Ok(()),
        }
    }

    /// A function that inlining takes past a limit is translated again without it.
    fn add_guided(
        &mut self,
        index: u32,
        guide: &mut Guide<'m>,
        output: &mut dyn Sink,
    ) -> Result<()> {
        guide.plan(index).map_err(failed(index))?;
        loop {
            match self.guided_function(index, guide).and_then(|()| self.add(index, output)) {
                Err(Error::Compile { .. }) if guide.inliner.table().methods().len() > 1 => {
                    guide.inliner.give_up();
                    self.frames.clear();
                    self.carriers.clear();
                    self.tests.clear();
                    self.locals = Locals::default();
                    (self.dead, self.paused, self.resume) = (0, None, Label::NONE);
                }
                outcome => return outcome,
            }
        }
    }
}
