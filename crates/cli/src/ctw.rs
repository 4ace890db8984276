//! The `ctw` command, which compiles every method in a jar.

#![expect(unsafe_code)]

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_vm_java::{Event, Finished, compile_world};

use crate::failure::{Failure, Outcome};
use crate::java::{VmOptions, quoted};
use crate::options::Arch;
use crate::output;
use crate::stats::Stats;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Args)]
pub struct WorldOptions {
    /// A jar, a jmod or a folder of classes
    jar: PathBuf,
    #[command(flatten)]
    vm: VmOptions,
    /// The instruction set
    #[arg(long, value_enum, default_value_t = Arch::HOST)]
    target: Arch,
    /// The first class to compile, counting from 1 in order of name; earlier ones are only loaded
    #[arg(long, value_name = "N", default_value = "1")]
    start_at: NonZeroUsize,
    /// The last class to compile
    #[arg(long, value_name = "N")]
    stop_at: Option<NonZeroUsize>,
    /// Print a line for each method: its class's number, its name, and its code's size and hash
    #[arg(long)]
    list: bool,
}

impl WorldOptions {
    /// The command that compiles just one class, in the same way.
    fn for_class(&self, class: usize) -> String {
        let (jar, target) = (quoted(self.jar.as_ref()), self.target.to_possible_value());
        let (target, vm) = (target.unwrap_or_default(), &self.vm);
        let target = target.get_name();
        format!("inlay ctw {jar} --target {target}{vm} --start-at {class} --stop-at {class}")
    }
}

pub fn command(options: &WorldOptions) -> Outcome {
    let WorldOptions { jar, vm, .. } = options;
    let range = options.start_at.get()..=options.stop_at.map_or(usize::MAX, NonZeroUsize::get);
    output::keep_apart(("--log", vm.log.as_deref()), [("the jar", Some(&**jar))])?;
    if range.is_empty() {
        return Err(Failure::Usage("--stop-at is before --start-at".into()));
    }
    vm.run(vm.config(&[])?, Stats::default(), |config| {
        let mut progress = Progress::new(options);
        let report = &mut |event: Event<'_>| progress.report(event);
        let harden = vm.harden.clone().repeatable();
        let (x86_64, aarch64) = (harden.apply(X86_64::default()), harden.apply(Aarch64::default()));
        // SAFETY: the JDK is the one that the user has installed or named.
        let Finished { outcome, stats } = unsafe {
            match options.target {
                Arch::X86_64 => compile_world(config, jar, x86_64, range, report),
                Arch::Aarch64 => compile_world(config, jar, aarch64, range, report),
            }
        };
        let outcome = outcome.map(|()| progress.finish(&stats).into());
        Finished { outcome, stats }
    })
}

/// Prints what happens, and counts the classes.
struct Progress<'a> {
    options: &'a WorldOptions,
    /// The number and name of the current class.
    class: (usize, String),
    classes: usize,
    skipped: usize,
    last_note: Instant,
    /// The first failure to print.
    printed: Outcome,
}

impl<'a> Progress<'a> {
    fn new(options: &'a WorldOptions) -> Self {
        let (class, last_note) = ((0, String::new()), Instant::now());
        Self { options, class, classes: 0, skipped: 0, last_note, printed: Ok(()) }
    }

    fn report(&mut self, event: Event<'_>) {
        let (number, name) = &self.class;
        match event {
            Event::Class { number, of, name } => {
                self.class = (number, name.into());
                self.classes += 1;
                if self.last_note.elapsed() > PROGRESS_INTERVAL {
                    output::note(format_args!("class {number} of {of}: {name}"));
                    self.last_note = Instant::now();
                }
            }
            Event::Skipped(cause) => {
                self.skipped += 1;
                output::note(format_args!("warning: skipped {name}: {cause}"));
            }
            Event::Failed(cause) => {
                let command = self.options.for_class(*number);
                output::note(format_args!("error: {cause}\n  to reproduce: {command}"));
            }
            Event::Compiled { method, bytes, hash } => {
                if self.options.list && self.printed.is_ok() {
                    let line = format_args!("{number} {method} {bytes} {hash:016x}\n");
                    self.printed = output::print(line);
                }
            }
        }
    }

    /// Prints the totals, and returns the exit status.
    fn finish(self, stats: &inlay_vm_java::Stats) -> u8 {
        let Self { classes, skipped, printed, .. } = self;
        let (compiled, failed) = (stats.compiled, stats.failed);
        let totals = format_args!(
            "{classes} classes, {skipped} skipped; {compiled} methods compiled, {failed} failed\n"
        );
        let printed = printed.and_then(|()| output::print(totals));
        printed.map_or_else(Failure::report, |()| (failed > 0).into())
    }
}
