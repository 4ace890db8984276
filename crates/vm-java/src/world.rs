//! Compiles every method of a jar, and runs none.
//!
//! Each class up to the last is loaded, and linked with all that it could inline, whether it is
//! compiled or not. Compiling loads nothing. So a method's code does not depend on where a run starts.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::path::Path;

use inlay_jit::front::History;
use inlay_jit::inline::DefaultPolicy;
use inlay_jit::{Output, Pipeline, Target};

use crate::class::load::NOT_FOUND;
use crate::class::{Linking, Method};
use crate::code::Op;
use crate::error::{Abrupt, Error};
use crate::jit::compile::{Job, pipeline};
use crate::launch::{Finished, with_vm};
use crate::translate::Translator;
use crate::vm::{Config, Map, Vm};

/// What [`compile_world`] reports as it goes.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// It has come to a class in the range.
    Class {
        /// Its number, from 1 in order of name.
        number: usize,
        /// How many the jar has.
        of: usize,
        /// Its name.
        name: &'a str,
    },
    /// That class needs a supertype that is missing, so it is left out.
    Skipped(&'a Error),
    /// That class is damaged, or one of its methods did not compile.
    Failed(&'a Error),
    /// A method of it was compiled.
    Compiled {
        /// Its class, name and descriptor.
        method: &'a dyn std::fmt::Display,
        /// The size of its code.
        bytes: usize,
        /// A hash of the code and of the inlining decisions.
        hash: u64,
    },
}

/// Compiles, for `target`, the classes of `jar` whose numbers are in `range`. The jar may also be a
/// jmod or a folder, and comes first on the class path.
///
/// # Safety
///
/// No bytecode runs, but the VM makes strings and mirrors in raw memory, as the classes of
/// [`Config::jdk`] lay them out. So that must be a real JDK.
#[expect(unsafe_code)]
pub unsafe fn compile_world<T: Target + Send>(
    mut config: Config,
    jar: &Path,
    target: T,
    range: RangeInclusive<usize>,
    report: &mut (dyn FnMut(Event<'_>) + Send),
) -> Finished<()> {
    config.class_path.insert(0, jar.into());
    config.target.env.confine = target.env().confine;
    with_vm(config, move |vm| {
        let names = vm.sources[1].classes()?;
        if *range.start() > names.len() {
            let cause =
                format!("it has {} classes, so none is number {}", names.len(), range.start());
            return Err(Error::file(jar, cause));
        }
        let mut pipeline = pipeline(target, &vm.config);
        let mut linked = Map::default();
        for (number, name) in (1..=*range.end()).zip(&names) {
            let class = vm.load(name);
            let methods = class.iter().flat_map(|class| class.methods());
            let methods: Vec<_> = methods.filter(|method| method.code.is_some()).collect();
            link_ahead(vm, methods.clone(), &mut linked);
            if !range.contains(&number) {
                continue;
            }
            report(Event::Class { number, of: names.len(), name });
            match class.map_err(|abrupt| *abrupt) {
                Err(missing @ Abrupt::Raise { class: NOT_FOUND, .. }) => {
                    report(Event::Skipped(&vm.describe(missing)));
                }
                Err(damage) => {
                    vm.stats.borrow_mut().failed += 1;
                    report(Event::Failed(&vm.describe(damage)));
                }
                Ok(_) => methods
                    .into_iter()
                    .for_each(|method| compile(vm, &mut pipeline, method, report)),
            }
        }
        Ok(())
    })
}

fn compile<T: Target>(
    vm: &Vm,
    pipeline: &mut Pipeline<T>,
    method: &'static Method,
    report: &mut dyn FnMut(Event<'_>),
) {
    if let Err(damage) = method.body() {
        vm.stats.borrow_mut().failed += 1;
        return report(Event::Failed(&vm.describe(*damage)));
    }
    let (job, history) = (Job::new(vm, method, None), History::default());
    let mut request = job.request();
    request.history = Some(&history);
    let outcome = pipeline.compile(&mut Translator(vm), job.policy(), request);
    job.finish(outcome);
    match outcome {
        Ok(Output { parsed, code, .. }) => {
            let decisions = parsed.log.decisions().iter().map(|it| (it.level, it.pos, it.reason));
            let all = (&code.bytes[..], &code.metadata[..], decisions.collect::<Vec<_>>());
            let hash = rustc_hash::FxBuildHasher.hash_one(all);
            report(Event::Compiled { method, bytes: code.bytes.len(), hash });
        }
        Err(cause) => report(Event::Failed(&Error::Stopped(format!("{method}: {cause}")))),
    }
}

/// Links methods, and in turn the callees that are small enough to inline.
fn link_ahead(vm: &Vm, mut pending: Vec<&'static Method>, linked: &mut Map<u32, ()>) {
    let largest = DefaultPolicy::default().hot_size;
    while let Some(method) = pending.pop() {
        let Ok(body) = method.body() else { continue };
        if linked.insert(method.id, ()).is_some() {
            continue;
        }
        for &op in &body.ops {
            // What does not link becomes an exit to the interpreter.
            if vm.link(method, op, Linking::Ahead).is_ok()
                && let Op::Call { call, .. } = op
            {
                let callee = call.link.target.get().map(|target| target.method);
                pending
                    .extend(callee.filter(|it| it.body().is_ok_and(|body| body.size <= largest)));
            }
        }
    }
}
