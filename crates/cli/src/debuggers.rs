//! `--gdb` and `--perf`.

use clap::Args;
use inlay_jit::debug::{Debugger, Gdb, PerfMap};

use crate::failure::{Failure, Outcome};

#[derive(Args)]
pub struct DebugOptions {
    /// Give GDB the names, lines, inlined frames and unwind tables of compiled code
    #[arg(long)]
    gdb: bool,
    /// Give perf the names of compiled code, in /tmp/perf-PID.map
    #[arg(long)]
    perf: bool,
}

impl DebugOptions {
    pub fn is_wanted(&self) -> bool {
        self.gdb || self.perf
    }

    /// Call this once.
    pub fn start(&self) -> Outcome<Option<&'static dyn Debugger>> {
        let perf = self.perf.then(PerfMap::create).transpose();
        let perf = perf.map_err(|error| Failure::Input(error.to_string()))?;
        Ok(self.is_wanted().then(|| &*Box::leak(Box::new((self.gdb.then_some(Gdb), perf))) as _))
    }
}
