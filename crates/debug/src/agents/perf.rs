//! The map from which `perf` takes the names of code that no file holds.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::string::String;
use std::{format, process};

use crate::{Debugger, Placed, Sources};

/// Lists each function in `/tmp/perf-PID.map`. The file stays, since `perf report` reads it later.
#[derive(Debug)]
pub struct PerfMap(File);

impl PerfMap {
    /// Starts this process's map, in place of any that an earlier process of its number left. Make
    /// one for the whole process. An error names the file.
    pub fn create() -> io::Result<Self> {
        let path = format!("/tmp/perf-{}.map", process::id());
        // Anyone can guess the name, so a link that is there must not be followed.
        let _ = fs::remove_file(&path);
        let file = File::options().append(true).create_new(true).mode(0o600).open(&path);
        file.map(Self).map_err(|error| io::Error::new(error.kind(), format!("{path}: {error}")))
    }
}

impl Debugger for PerfMap {
    fn installed(&self, address: usize, functions: &[Placed<'_>], sources: &dyn Sources) {
        let mut lines = String::new();
        for &(offset, routine) in functions {
            let (start, size) = (address + offset as usize, routine.code.bytes.len());
            let _ = writeln!(lines, "{start:x} {size:x} {}", routine.name(sources));
        }
        // A full disk must not stop the program.
        let _ = (&self.0).write_all(lines.as_bytes());
    }

    /// The format has no way to say this.
    fn freed(&self, _: usize) {}
}
