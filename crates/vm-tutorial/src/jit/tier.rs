//! The life of compiled code: getting hot, being installed and entered, and being thrown away.

#![expect(unsafe_code)]

use alloc::boxed::Box;
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::Cell;

use inlay_jit::ic::{ClassId, MethodId, Profile, ProfileBuilder};
use inlay_jit::inline::Assumption;
use inlay_jit::{CodeId, Entry, InstallError, JitError, Origin};

use super::compile::{Done, Job, Queue, Shared};
use super::translate::STRESS;
use crate::program::{Fault, MAX_ARGS};
use crate::value::Value;
use crate::vm::{Outcome, Vm};

/// What compiled code may assume of a global. It only moves down this list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Global {
    Unset,
    /// It has been set once: to a value of this class, which is given unless it can move.
    Fixed(ClassId, Option<Value>),
    Varies,
}

#[derive(Clone, Copy)]
enum Tier {
    /// It is interpreted this many more times.
    Counting(u64),
    Queued,
    Compiled(CodeId),
    Failed,
}

/// A method, or a loop to enter half way through its method.
#[derive(Clone, Copy)]
struct Unit {
    method: MethodId,
    start: Option<u32>,
    tier: Tier,
    /// How often its code has been thrown away.
    discards: u64,
    /// Whether the stored profile says that it is hot.
    was_hot: bool,
}

/// How each method and loop runs at present.
pub struct Tiers<'a> {
    pub shared: &'a Shared<'a>,
    queue: Box<dyn Queue + 'a>,
    /// The methods, and then the loops.
    units: Vec<Unit>,
    globals: Arc<Vec<Global>>,
    /// What compiled code calls for each method: its code, or else an adapter.
    pub entries: Vec<Cell<usize>>,
    /// For each number of arguments, the way into compiled code and the adapter that leads out.
    /// There are none if nothing is to be compiled.
    pub stubs: Vec<(Entry, usize)>,
    /// Set when code that replaced a frame has deoptimised: whether the frame must now catch.
    pub handed_back: Option<Outcome>,
}

impl<'a> Tiers<'a> {
    pub fn new(shared: &'a Shared<'a>, queue: Box<dyn Queue + 'a>) -> Self {
        let Shared { program, config, .. } = shared;
        let methods = (0..program.methods.len() as u32).map(|id| (MethodId(id), None));
        let loops = program.loops.iter().map(|head| (head.method, Some(head.pos)));
        let unit = |(method, start): (_, Option<u32>)| {
            let stored =
                config.profile.and_then(|it| it.method(method, program.method(method).fingerprint));
            let count = stored.map_or(0, |stored| match start {
                None => stored.entries(),
                // A loop's test is the first branch after its head.
                Some(head) => (head..program.method(method).code.len() as u32)
                    .find_map(|pos| stored.branch(pos))
                    .map_or(0, |test| test.taken.saturating_add(test.not_taken)),
            });
            let was_hot = stored.is_some() && count >= config.threshold.into();
            let tier = Tier::Counting(if was_hot { 0 } else { shared.delay(0) });
            Unit { method, start, tier, discards: 0, was_hot }
        };
        Self {
            shared,
            queue,
            units: methods.chain(loops).map(unit).collect(),
            globals: Arc::new(alloc::vec![Global::Unset; program.globals]),
            entries: Vec::new(),
            stubs: Vec::new(),
            handed_back: None,
        }
    }

    /// Sends the calls of invalid code back to the interpreter.
    pub fn withdraw(&mut self, code: CodeId) {
        // A method's own unit is at its number, and its loops come later.
        let mut units = self.units.iter_mut().enumerate().skip(Origin::of(code).method.0 as usize);
        let runs_it = |unit: &Unit| matches!(unit.tier, Tier::Compiled(own) if own == code);
        let Some((index, unit)) = units.find(|(_, unit)| runs_it(unit)) else { return };
        unit.discards += 1;
        unit.tier = Tier::Counting(self.shared.delay(unit.discards));
        if let Some(entry) = self.entries.get(index) {
            entry.set(self.stubs[self.shared.program.method(unit.method).args].1);
        }
    }
}

impl Shared<'_> {
    /// How long a unit is interpreted. A snapshot of the profile costs more in a larger program.
    fn delay(&self, discards: u64) -> u64 {
        u64::from(self.config.threshold) * (discards + 1)
            + self.program.methods.len() as u64 / 64 * 64
    }

    fn snapshot(&self) -> Option<Profile> {
        let mut builder = ProfileBuilder::new();
        self.config.profile.iter().try_for_each(|stored| builder.add_profile(stored)).ok()?;
        self.counters.iter().try_for_each(|counters| builder.add_counters(counters)).ok()?;
        builder.finish().ok()
    }
}

impl Vm<'_> {
    /// Counts a call of a method, and gives its code if it has any by now.
    pub fn hot_method(&mut self, method: MethodId) -> Option<CodeId> {
        self.tick(method.0 as usize)
    }

    /// The same for a trip round a loop.
    pub fn hot_loop(&mut self, number: u32) -> Option<CodeId> {
        self.tick(self.program.methods.len() + number as usize)
    }

    fn tick(&mut self, unit: usize) -> Option<CodeId> {
        match &mut self.tiers.units[unit].tier {
            _ if self.tiers.stubs.is_empty() => {}
            Tier::Counting(0) => self.submit(unit),
            Tier::Counting(left) => *left -= 1,
            Tier::Queued => self.install_finished(),
            Tier::Compiled(_) | Tier::Failed => {}
        }
        if let Tier::Compiled(code) = self.tiers.units[unit].tier { Some(code) } else { None }
    }

    #[cold]
    fn submit(&mut self, unit: usize) {
        let tiers = &mut self.tiers;
        let Ok(history) = self.jit.history.try_clone() else { return };
        let Unit { method, start, discards, was_hot, .. } = tiers.units[unit];
        tiers.units[unit].tier = Tier::Queued;
        tiers.queue.submit(Job {
            unit,
            method,
            start,
            profile: if was_hot && discards == 0 { None } else { tiers.shared.snapshot() },
            history,
            globals: tiers.globals.clone(),
            globals_address: self.globals.as_ptr().expose_provenance(),
            entries_address: tiers.entries.as_ptr().expose_provenance(),
        });
        self.install_finished();
    }

    fn install_finished(&mut self) {
        while let Some(done) = self.tiers.queue.poll() {
            self.free_dead_code();
            self.tiers.units[done.unit].tier = self.install(&done);
            self.report.add(done, self.config);
        }
    }

    #[cold]
    fn install(&mut self, Done { unit, result, .. }: &Done) -> Tier {
        let (Ok(output), tiers) = (result, &mut self.tiers) else { return Tier::Failed };
        let holds = |it: Assumption| it == STRESS || tiers.globals[it.0 as usize] != Global::Varies;
        match self.jit.install(self.program, output, holds) {
            Ok(code) => {
                // Under this stress every call goes through the interpreter, which invalidates.
                if let Some(entry) =
                    tiers.entries.get(*unit).filter(|_| !self.config.stress.invalidate)
                {
                    entry.set(code.address());
                }
                Tier::Compiled(code)
            }
            // A global changed while another thread was compiling.
            Err(JitError::Install(InstallError::Broken(_))) => {
                Tier::Counting(tiers.shared.delay(0))
            }
            Err(error) => {
                let name = &self.program.method(tiers.units[*unit].method).name;
                self.report.failures.push(format!("{name}: {error}"));
                Tier::Failed
            }
        }
    }

    fn free_dead_code(&mut self) {
        // SAFETY: `withdraw` has removed each invalid function's address, and nothing that reads
        // an address comes here before it has made its call.
        unsafe { self.thread.report() };
        self.jit.cache.reclaim(|_| self.report.stats.freed += 1);
    }

    /// Calls a method's code with the arguments from `base` on.
    pub fn call_compiled(&mut self, code: CodeId, base: usize) -> Outcome<Value> {
        let (mut args, count) = ([0; MAX_ARGS + 1], self.stack.len() - base);
        args.iter_mut().zip(self.stack.drain(base..)).for_each(|(arg, value)| *arg = value.0);
        self.enter(code, &args[..=count])
    }

    /// On-stack replacement: pops the newest frame, and has a loop's code finish its method.
    pub fn replace_frame(&mut self, code: CodeId) -> Outcome<Value> {
        self.report.stats.osr_entries += 1;
        let base = self.frames.pop().map_or(0, |frame| frame.base);
        // The code loads these before anything can collect.
        let locals = self.stack.split_off(base);
        self.enter(code, &[locals.as_ptr().expose_provenance() as u64])
    }

    fn enter(&mut self, code: CodeId, args: &[u64]) -> Outcome<Value> {
        let (entry, mut result) = (self.tiers.stubs[args.len() - 1].0, [0]);
        // SAFETY: the code is in this VM's cache, and was compiled for these arguments, with the
        // settings of the stubs. It keeps to the bytecode, which checks every access.
        unsafe { entry.call(self, code.address(), args, &mut result)? };
        Ok(Value(result[0]))
    }

    /// Runs before a global is set, and breaks the assumption that it never changes.
    pub fn note_global(&mut self, global: u32, value: Value) -> Outcome {
        let next = match self.tiers.globals[global as usize] {
            Global::Varies => return Ok(()),
            Global::Unset => {
                Global::Fixed(self.class_of(value), Some(value).filter(|it| !it.is_object()))
            }
            Global::Fixed(..) => Global::Varies,
        };
        let patched = self.jit.invalidate_assumption(Assumption(global.into()), |code| {
            self.tiers.withdraw(code);
            self.report.stats.invalidations += 1;
        });
        // Code that could not be patched still relies on the old value.
        patched.map_err(|_| self.fail(Fault::OutOfMemory))?;
        Arc::make_mut(&mut self.tiers.globals)[global as usize] = next;
        Ok(())
    }

    /// What the stress modes do at a call.
    pub fn stress_call(&mut self) {
        if self.config.stress.collect {
            self.collect();
        }
        if self.config.stress.invalidate {
            // Adapters have no methods, and the older frames were dealt with at their own calls.
            let caller = self.thread.frames().take(2).find(|it| it.inlined().next().is_some());
            if let Some(code) = caller.map(|frame| frame.code()) {
                // If the code cannot be patched, it stays in use, and is still right.
                let _ = self.jit.cache.invalidate(code, |code| {
                    self.tiers.withdraw(code);
                    self.report.stats.invalidations += 1;
                });
            }
        }
    }
}
