//! The `java` command, and what `ctw` shares with it.

#![expect(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use clap::Args;
use inlay_vm_java::{Config, Finished, Stress};

use crate::failure::{Failure, Outcome};
use crate::journal::Journal;
use crate::output;
use crate::stats::{Stats, milliseconds};
use crate::tutorial::StressMode;

/// What `java` and `ctw` share.
#[derive(Args)]
pub struct VmOptions {
    /// Folders, jars and `FOLDER/*` for its jars, separated by colons; also spelt -cp and -classpath
    #[arg(long, value_name = "PATH")]
    class_path: Option<OsString>,
    /// Inline no call
    #[arg(long)]
    no_inline: bool,
    /// Run the IR verifier and the register allocator's checker on every function
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    passes: crate::passes::PassOptions,
    /// Write each compilation's inlining decisions to this file, as XML
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Print each method's inlining tree on standard error
    #[arg(long)]
    print_inlining: bool,
    /// End standard error with one line of JSON: times, sizes and counts
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    pub harden: crate::harden::HardenOptions,
}

#[derive(Args)]
pub struct JavaOptions {
    #[command(flatten)]
    vm: VmOptions,
    /// Use no compiled code: give the reference result
    #[arg(long)]
    interpret: bool,
    /// Write this run's profile to a file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Compile the hot methods of this profile, recorded or Android text, at their first use
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// How many calls make a method hot [default: 500]
    #[arg(long, value_name = "CALLS")]
    threshold: Option<u32>,
    /// Test the compiler, at a great cost in speed
    #[arg(long, value_name = "MODE", value_delimiter = ',')]
    stress: Vec<StressMode>,
    /// Set a system property
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    properties: Vec<String>,
    /// The most that live objects may take, in MiB
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(2..=1 << 20))]
    heap: u32,
    #[command(flatten)]
    debug: crate::debuggers::DebugOptions,
    /// The class whose main method runs, and the program's arguments
    #[arg(value_name = "MAIN", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

/// The command line, with the JDK's spellings of `--class-path` replaced.
pub fn respelt_arguments() -> impl Iterator<Item = OsString> {
    let applies = std::env::args_os().nth(1).is_some_and(|it| it == "java" || it == "ctw");
    let is_short = move |word: &OsString| applies && (word == "-cp" || word == "-classpath");
    std::env::args_os().map(move |word| if is_short(&word) { "--class-path".into() } else { word })
}

impl VmOptions {
    pub fn config(&self, default_path: &[&str]) -> Outcome<Config> {
        let mut config = Config::new(inlay_vm_java::find_jdk().map_err(failure)?);
        config.passes = self.passes.apply(config.passes, self.check);
        config.target = self.harden.apply(config.target);
        let entry = |path: PathBuf| if path.as_os_str().is_empty() { ".".into() } else { path };
        config.class_path = match &self.class_path {
            Some(path) => {
                let entries = std::env::split_paths(path).map(entry).map(expand);
                entries.collect::<Outcome<Vec<_>>>()?.concat()
            }
            None => default_path.iter().map(PathBuf::from).collect(),
        };
        Ok(config)
    }

    /// Runs a VM with its log, and prints any error and then the statistics, which must come last.
    pub fn run(
        &self,
        mut config: Config,
        mut stats: Stats,
        work: impl FnOnce(Config) -> Finished<i32>,
    ) -> Outcome {
        (config.inline, config.self_check) = (!self.no_inline, self.check);
        let log = self.log.clone().map(|path| &*path.leak());
        for input in &config.class_path {
            output::keep_apart(("--log", log), [("the class path", Some(&**input))])?;
        }
        let journal = Arc::new(Mutex::new(Some(Journal::to(log, self.print_inlining))));
        let shared = journal.clone();
        config.log = Some(Arc::new(move |log, names| {
            shared.lock().iter_mut().flat_map(|it| it.as_mut()).for_each(|it| it.add(log, names));
        }));
        let Finished { outcome, stats: counts } = stats.running(|| work(config));
        let status = outcome.map_or_else(|error| failure(error).report(), |status| status as u8);
        let logged =
            journal.lock().ok().and_then(|mut it| it.take()).map_or(Ok(()), Journal::finish);
        let status = logged.map_or_else(Failure::report, |()| status);
        if self.stats {
            stats.add("compile_ms", milliseconds(counts.compile_time));
            stats.add("profile_ms", milliseconds(counts.profile_time));
            for (key, count) in [
                ("code_bytes", counts.code_bytes),
                ("bytecode_bytes", counts.bytecode_bytes),
                ("methods", counts.compiled + counts.failed),
                ("compiled", counts.compiled),
                ("failed", counts.failed),
                ("inlined", counts.inlined),
                ("deopts", counts.deopts),
                ("invalidations", counts.invalidations),
                ("osr_entries", counts.osr_entries),
                ("collections", counts.collections),
                ("profile_skipped", counts.profile_skipped),
            ] {
                stats.add(key, count);
            }
            output::note(stats);
        }
        if status == 0 { Ok(()) } else { Err(Failure::Status(status)) }
    }
}

/// The options that shape the code, as they would be written, each after a space.
impl fmt::Display for VmOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.class_path.iter().try_for_each(|path| write!(f, " -cp {}", quoted(path)))?;
        f.write_str(if self.check { " --check" } else { "" })?;
        f.write_str(if self.no_inline { " --no-inline" } else { "" })?;
        write!(f, "{}{}", self.passes, self.harden)
    }
}

/// One word for a shell.
pub fn quoted(word: &OsStr) -> String {
    format!("'{}'", word.to_string_lossy().replace('\'', r"'\''"))
}

/// An entry of a class path. As for the JDK, `*` at its end stands for the jars in that folder.
fn expand(entry: PathBuf) -> Outcome<Vec<PathBuf>> {
    if entry.file_name().is_none_or(|name| name != "*") {
        return Ok(vec![entry]);
    }
    let folder = entry.with_file_name(".");
    let files = folder.read_dir().and_then(|files| files.map(|file| Ok(file?.path())).collect());
    let mut jars: Vec<PathBuf> = files.map_err(|error| Failure::in_file(&entry, error))?;
    jars.retain(|file| file.extension().is_some_and(|it| it == "jar" || it == "JAR"));
    jars.sort();
    Ok(jars)
}

fn failure(error: inlay_vm_java::Error) -> Failure {
    Failure::Input(error.to_string())
}

pub fn run(options: &JavaOptions) -> Outcome {
    let mut config = options.vm.config(&["."])?;
    config.heap_bytes = (options.heap as usize) << 20;
    let properties = options.properties.iter().map(|it| it.split_once('=').unwrap_or((it, "")));
    config.properties = properties.map(|(name, value)| (name.into(), value.into())).collect();
    let [record, profile] = [&options.record, &options.profile].map(Option::as_deref);
    let profiles = [record, profile].map(|path| ("the profile", path));
    output::keep_apart(("--log", options.vm.log.as_deref()), profiles)?;
    let inputs = config.class_path.iter().map(|path| ("the class path", Some(&**path)));
    output::keep_apart(("--record", record), inputs)?;
    let stored = profile.map(|path| crate::profile::load_apart(path, record)).transpose()?;
    (config.profile, config.record) = (stored.map(Arc::new), options.record.clone());
    config.interpret = options.interpret;
    config.debugger = options.debug.start()?;
    config.threshold = options.threshold.unwrap_or(config.threshold);
    let [guards, collect, invalidate] =
        [StressMode::Guards, StressMode::Collect, StressMode::Invalidate]
            .map(|mode| options.stress.contains(&mode));
    config.stress = Stress { guards, collect, invalidate };
    // The program gets its arguments as they were typed.
    let typed = std::env::args_os().skip(std::env::args_os().len() - options.words.len());
    let words: Vec<_> = typed.map(|word| word.to_string_lossy().into_owned()).collect();

    let mut stats = Stats::default();
    stats.after_guest = true;
    // SAFETY: the user has asked for this program to be run, and the manual says to trust it.
    options
        .vm
        .run(config, stats, |config| unsafe { inlay_vm_java::run(config, &words[0], &words[1..]) })
}
