//! From a method to machine code. This never touches the running VM, so any thread can do it.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::AtomicU32;

use inlay_jit::front::{History, Request};
use inlay_jit::ic::{Counters, DispatchTable, MethodId, Profile};
use inlay_jit::inline::{Candidate, DefaultPolicy, MethodKind, NoInlining, Policy, Verdict};
use inlay_jit::{Host, JitError, Output, OwnedOutput, Pipeline};
use inlay_jit::{Settings, Target};

use super::helpers::{self, Helper};
use super::tier::Global;
use super::translate::Translator;
use crate::{Config, Program, Report};

/// What the VM and its compiler both use. It outlives all code, which has addresses into it.
pub struct Shared<'a> {
    pub program: &'a Program,
    pub config: &'a Config<'a>,
    /// Each method's shared counters.
    pub counters: Vec<Counters>,
    pub dispatch: DispatchTable,
    /// For the stress mode: how many guards run until one fails.
    pub fuse: AtomicU32,
    /// Whether code gets what debuggers and listings need.
    pub describes: bool,
}

/// What to compile, with a snapshot of all that the running program can change.
#[derive(Default)]
pub struct Job {
    pub unit: usize,
    pub method: MethodId,
    /// For on-stack replacement, the head of the loop.
    pub start: Option<u32>,
    /// With none, the stored profile is used.
    pub profile: Option<Profile>,
    pub history: History,
    pub globals: Arc<Vec<Global>>,
    pub globals_address: usize,
    pub entries_address: usize,
}

/// A finished job.
pub struct Done {
    pub unit: usize,
    pub time: core::time::Duration,
    pub result: Result<OwnedOutput, String>,
}

impl Report {
    pub(crate) fn add(&mut self, done: Done, config: &Config<'_>) {
        self.stats.compile_time += done.time;
        match done.result {
            Err(cause) => self.failures.push(cause),
            Ok(compiled) => {
                self.stats.compiled += 1;
                self.stats.inlined += compiled.log.inlined();
                self.stats.code_bytes += compiled.code.bytes.len();
                self.stats.metadata_bytes += compiled.code.metadata.len();
                self.logs.extend(config.log.then_some(compiled.log));
            }
        }
    }
}

/// Built-in functions such as `len` stand for single instructions, so they are always inlined.
struct IntrinsicsOnly;

impl Policy for IntrinsicsOnly {
    fn judge(&self, candidate: &Candidate) -> Verdict {
        match candidate.info.kind {
            MethodKind::Intrinsic => DefaultPolicy::default().judge(candidate),
            _ => NoInlining.judge(candidate),
        }
    }
}

/// Is shown each compiled method.
pub type Observer<'a> = &'a mut dyn FnMut(Output<'_>);

pub struct Worker<'a, T: Target> {
    shared: &'a Shared<'a>,
    pipeline: Pipeline<T>,
}

impl<'a, T: Target> Worker<'a, T> {
    pub fn new(shared: &'a Shared<'a>, target: T) -> Self {
        Self { shared, pipeline: shared.pipeline(target) }
    }

    pub fn run(&mut self, job: &Job, observe: Observer<'_>) -> Done {
        #[cfg(feature = "std")]
        let start = std::time::Instant::now();
        let name = &self.shared.program.method(job.method).name;
        let result = self.compile(job, observe).map_err(|error| {
            if error == JitError::OutOfMemory {
                // The interpreter may need what the tables hold.
                self.pipeline.release();
            }
            match error {
                // The numbers of methods and positions mean nothing to a program's author.
                JitError::Parse(failure) => format!("{name}: {}", failure.error),
                _ => format!("{name}: {error}"),
            }
        });
        let time = core::cfg_select! {
            feature = "std" => { start.elapsed() }
            _ => { core::time::Duration::ZERO }
        };
        Done { unit: job.unit, time, result }
    }

    // Kept apart so that its frame is gone while a failure is dealt with.
    #[inline(never)]
    fn compile(&mut self, job: &Job, observe: Observer<'_>) -> Result<OwnedOutput, JitError> {
        let shared @ Shared { program, config, .. } = self.shared;
        let method = program.method(job.method);
        let counters = |method: MethodId| shared.counters.get(method.0 as usize);
        let args = if job.start.is_some() { 0 } else { method.args };
        let mut request = Request::new(job.method, helpers::signature(args));
        request.start = job.start;
        request.profile = job.profile.as_ref().or(config.profile);
        request.history = Some(&job.history);
        request.record = config.record.then_some(&counters);
        request.fuse = config.stress.guards.then_some(&shared.fuse);
        let policy: &dyn Policy =
            if config.inline { &DefaultPolicy::default() } else { &IntrinsicsOnly };
        let output = self.pipeline.compile(&mut Translator { shared, job }, policy, request)?;
        observe(output);
        Ok(output.try_to_owned()?)
    }
}

/// Takes jobs, and gives them back finished: at once, or when another thread is done.
pub trait Queue {
    fn submit(&mut self, job: Job);
    fn poll(&mut self) -> Option<Done>;
}

impl Queue for (Worker<'_, Host>, VecDeque<Done>) {
    fn submit(&mut self, job: Job) {
        self.1.push_back(self.0.run(&job, &mut |_| {}));
    }

    fn poll(&mut self) -> Option<Done> {
        self.1.pop_front()
    }
}

#[cfg(feature = "std")]
impl Queue for (std::sync::mpsc::Sender<Job>, std::sync::mpsc::Receiver<Done>) {
    fn submit(&mut self, job: Job) {
        // Sending fails only if the thread has panicked, which its scope passes on.
        let _ = self.0.send(job);
    }

    fn poll(&mut self) -> Option<Done> {
        self.1.try_recv().ok()
    }
}

impl<'a> Shared<'a> {
    pub fn new(program: &'a Program, config: &'a Config<'a>) -> Result<Self, JitError> {
        let counters =
            (0..).zip(&program.methods).map(|(id, method)| method.counters(MethodId(id)));
        let counters = counters.collect::<Result<_, _>>()?;
        let (dispatch, describes) = (DispatchTable::new(), config.debugger.is_some());
        Ok(Self { program, config, counters, dispatch, fuse: 1.into(), describes })
    }

    pub fn pipeline<T: Target>(&self, target: T) -> Pipeline<T> {
        let mut settings = Settings::default();
        settings.pinned = 1;
        settings.deopt_stub = Some(Helper::Deopt.symbol());
        settings.self_check = self.config.self_check;
        [settings.positions, settings.unwind] = [self.describes; 2];
        settings.limits = self.config.limits;
        let mut passes = self.config.passes;
        passes.log_loops = self.config.log;
        Pipeline::new(target, settings).with_passes(passes)
    }

    /// Runs `body` with the kind of queue that the configuration asks for.
    pub fn with_compiler<R>(&'a self, body: impl FnOnce(Box<dyn Queue + 'a>) -> R) -> R {
        let worker = || Worker::new(self, self.config.target);
        #[cfg(feature = "std")]
        if self.config.background {
            let (submit, jobs) = std::sync::mpsc::channel::<Job>();
            let (finish, finished) = std::sync::mpsc::channel();
            return std::thread::scope(|scope| {
                scope.spawn(move || {
                    let mut worker = worker();
                    let mut done = jobs.iter().map(|job| worker.run(&job, &mut |_| {}));
                    done.all(|done| finish.send(done).is_ok());
                });
                body(Box::new((submit, finished)))
            });
        }
        body(Box::new((worker(), VecDeque::with_capacity(1))))
    }
}
