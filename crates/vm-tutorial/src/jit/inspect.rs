//! Compiles a whole program for tools, and runs nothing.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use inlay_jit::ic::MethodId;
use inlay_jit::{Code, Function, Output, Symbol, Target, debug};

use super::compile::{Job, Observer, Shared, Worker};
use super::tier::Global;
use crate::{Config, Program, Report};

impl Program {
    /// The names of the VM's helpers, which are the symbols from 0 on in compiled code.
    pub const HELPERS: [&str; 6] = ["deopt", "interpret", "miss", "reserve", "set_global", "throw"];

    /// Compiles every method for `target`, runs nothing, and shows `observe` each name and result.
    pub fn compile<T: Target>(
        &self,
        config: &Config<'_>,
        target: T,
        observe: &mut dyn FnMut(&str, &Function, &Code),
    ) -> Report {
        self.compile_each(config, target, false, &mut |output| {
            observe(&self.method(output.origin.method).name, output.parsed.function, output.code);
        })
    }

    /// The same, but keeps each method with all that listings need. Its code holds addresses in a VM
    /// that is gone, and is only to be read.
    pub fn inspect<T: Target>(
        &self,
        config: &Config<'_>,
        target: T,
    ) -> Result<Vec<debug::Compiled>, String> {
        let keep = |Output { origin, parsed, code, .. }: Output<'_>| {
            let method = origin.method;
            let symbol = Symbol(Self::HELPERS.len() as u32 + method.0);
            let mut kept = debug::Compiled::new(symbol, code.try_clone()?);
            (kept.method, kept.inlined) = (Some(method), Some(parsed.table.try_clone()?));
            kept.log = parsed.log.try_clone()?;
            kept.add_passes(parsed.snapshots).map(|()| kept)
        };
        let mut functions = Vec::new();
        let mut report = self.compile_each(config, target, true, &mut |output| {
            functions.push(keep(output).map_err(|error| format!("{error}")));
        });
        let failure = report.error.map(|error| error.cause).or(report.failures.pop());
        failure.map_or_else(|| functions.into_iter().collect(), Err)
    }

    fn compile_each<T: Target>(
        &self,
        config: &Config<'_>,
        target: T,
        describes: bool,
        observe: Observer<'_>,
    ) -> Report {
        let config = &mut { *config };
        config.target.env.confine = target.env().confine;
        let shared = match Shared::new(self, config) {
            Ok(shared) => Shared { describes, ..shared },
            Err(error) => return error.into(),
        };
        let (mut worker, mut report) = (Worker::new(&shared, target), self.new_report());
        let globals = Arc::new(alloc::vec![Global::Unset; self.globals]);
        let mut job = Job { globals, ..Job::default() };
        for (id, _) in (0..).zip(&self.methods).filter(|(_, method)| !method.code.is_empty()) {
            job.method = MethodId(id);
            report.add(worker.run(&job, observe), config);
        }
        report
    }
}
