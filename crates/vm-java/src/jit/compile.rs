//! Compiles one method, for any target.

use std::fmt;
use std::time::Duration;

use inlay_jit::debug::{Line, Sources};
use inlay_jit::front::Request;
use inlay_jit::ic::{Counters, MethodId, Profile};
use inlay_jit::inline::{DefaultPolicy, Location, Names, NoInlining, Policy};
use inlay_jit::{JitError, Output, Pipeline, Settings, Signature, Target, Type};

use super::Helper;
use crate::class::Method;
use crate::code::Op;
use crate::vm::{Map, Vm};

/// How much bytecode a snapshot of the profile covers, beside that of the compiled method.
const SNAPSHOT_BYTES: u32 = 12_000;

pub fn pipeline<T: Target>(target: T, config: &crate::Config) -> Pipeline<T> {
    let mut settings = Settings::default();
    (settings.pinned, settings.self_check, settings.limits) = (1, config.self_check, config.limits);
    settings.deopt_stub = Some(Helper::Deoptimize.symbol());
    [settings.positions, settings.unwind] = [config.debugger.is_some(); 2];
    let mut passes = config.passes;
    passes.log_loops = config.log.is_some();
    Pipeline::new(target, settings).with_passes(passes).keeping_analyses(u8::MAX)
}

/// One compilation: what it is to know, and its entry in the statistics.
pub struct Job<'a> {
    vm: &'a Vm,
    method: &'static Method,
    /// The position of the loop to enter at, if any.
    start: Option<u32>,
    started: Duration,
    stored: Option<&'a Profile>,
    snapshot: Option<Profile>,
    policy: DefaultPolicy,
}

impl<'a> Job<'a> {
    pub fn new(vm: &'a Vm, method: &'static Method, start: Option<u32>) -> Self {
        let (started, tries) = (cpu_time(), &method.tier.stored_tries);
        let stored = vm.stored.get().filter(|_| tries.replace(tries.get().saturating_sub(1)) > 0);
        let snapshot = stored.is_none().then(|| snapshot(vm, method)).flatten();
        Self { vm, method, start, started, stored, snapshot, policy: DefaultPolicy::default() }
    }

    pub fn policy(&self) -> &dyn Policy {
        if self.vm.config.inline { &self.policy } else { &NoInlining }
    }

    pub fn request(&self) -> Request<'_> {
        let Self { vm, method, start, .. } = *self;
        let running = Signature::fast(&[Type::I64], method.result.as_slice());
        let signature = if start.is_some() { running } else { method.signature() };
        let mut request = Request::new(MethodId(method.id), signature);
        (request.start, request.profile) = (start, self.stored.or(self.snapshot.as_ref()));
        request.fuse = vm.config.stress.guards.then_some(&vm.fuse);
        request
    }

    /// Keeps the statistics and the log.
    pub fn finish(&self, outcome: Result<Output<'_>, JitError>) {
        let (vm, mut stats) = (self.vm, self.vm.stats.borrow_mut());
        stats.compile_time += cpu_time() - self.started;
        let Ok(Output { parsed, code, .. }) = outcome else { return stats.failed += 1 };
        let methods = parsed.table.methods().map(|id| vm.method(id.0));
        let parsed_methods = methods.filter(|it| !it.is_replaced() || it.id == self.method.id);
        let bodies = parsed_methods.filter_map(|it| it.body.get());
        stats.bytecode_bytes += bodies.map(|body| u64::from(body.size)).sum::<u64>();
        stats.code_bytes += code.bytes.len() as u64;
        stats.compiled += 1;
        stats.inlined += parsed.log.inlined() as u64;
        if let Some(log) = &vm.config.log {
            log(parsed.log, vm);
        }
    }
}

impl Names for Vm {
    fn write(&self, method: MethodId, out: &mut dyn fmt::Write) -> fmt::Result {
        write!(out, "{}", self.method(method.0))
    }

    fn position(&self, call: Location) -> u32 {
        let body = self.method(call.method.0).body.get();
        body.and_then(|body| body.notes.get(call.pos as usize)).map_or(0, |note| note.bci.into())
    }
}

impl Sources for Vm {
    fn line(&self, at: Location) -> Option<Line<'_>> {
        let method = self.method(at.method.0);
        let file = method.class.file.as_ref()?.source_file()?;
        Some(Line { file, line: method.line(at.pos)?.into(), column: 0 })
    }
}

fn cpu_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The profiles of `root` and of the methods that it may come to inline, nearest first.
fn snapshot(vm: &Vm, root: &'static Method) -> Option<Profile> {
    let root_counters = *root.counters.get().filter(|it| it.entry_counter().get() > 0)?;
    let largest = DefaultPolicy::default().hot_size;
    // A method is listed once for its own counters, and once for each caller's copy of them.
    let mut queue: Vec<(&'static Method, &'static Counters)> = vec![(root, root_counters)];
    let mut seen = Map::from_iter([(std::ptr::from_ref(root_counters), ())]);
    let (mut next, mut bytes) = (0, 0);
    while let Some(&(method, counters)) = queue.get(next).filter(|_| bytes < SNAPSHOT_BYTES) {
        next += 1;
        let body = method.body.get()?;
        for (op, note) in body.ops.iter().zip(&body.notes) {
            let mut add = |callee: &'static Method| {
                let size = callee.body.get().map(|it| it.size).filter(|&it| it <= largest);
                let (Some(size), Some(&shared)) = (size, callee.counters.get()) else { return };
                for counters in [shared, counters.callee(note.site, shared)] {
                    if counters.entry_counter().get() > 0 && seen.insert(counters, ()).is_none() {
                        queue.push((callee, counters));
                        bytes += size;
                    }
                }
            };
            let closure = match op {
                Op::New { class, .. } => class.target.get().copied(),
                Op::GetStatic { field, .. } => {
                    field.target.get().and_then(|field| vm.class_in(field))
                }
                Op::Call { call, .. } => {
                    let Some(target) = call.link.target.get() else { continue };
                    if counters.call_counter(note.site).is_some_and(|count| count.get() > 0) {
                        add(target.method);
                    }
                    let receivers =
                        counters.cache(note.site).into_iter().flat_map(|it| it.receivers());
                    receivers
                        .filter_map(|it| vm.select(target, vm.class(it.key.0)))
                        .for_each(&mut add);
                    None
                }
                _ => None,
            };
            // A call on a closure of known class binds with no help from the profile.
            closure
                .filter(|it| it.is_closure)
                .into_iter()
                .flat_map(|it| it.methods())
                .for_each(add);
        }
    }
    let shared = queue.iter().filter(|(method, it)| std::ptr::eq(method.counters(), *it));
    Profile::from_counters(shared.map(|it| it.1)).ok()
}

impl Vm {
    /// The class of the object in a static field.
    fn class_in(&self, field: &crate::class::Field) -> Option<&'static crate::class::Class> {
        let object = (field.kind == crate::kind::Kind::Ref).then(|| self.root(field.offset))?;
        (!object.is_null()).then(|| self.class_of(object))
    }
}
