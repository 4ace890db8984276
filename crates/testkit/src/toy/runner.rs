//! Runs the IR that the front end makes of a toy program.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use inlay_jit::ic::{Counter, InlineCache, Key, MethodId};
use inlay_jit::inline::Location;
use inlay_jit::ir::interpret::{Fault, Host, HostCall, HostDeopt, Interpreter, Stop};
use inlay_jit::{Function, Reason, Resume, Symbol};

use super::jit::{CALL, SPEND, TAKE, THROW, TRACE};
use super::vm::{Frame, LOCALS, Machine, Outcome, Program};

/// Stands for the library's own helper, which recording code calls by its address.
const RECORD: Symbol = Symbol(100);

/// Runs IR, with the toy's interpreter behind its real calls and its exits.
pub struct Runner<'a> {
    pub machine: Machine<'a>,
    /// How many more real calls return before the code counts as invalidated.
    pub valid_for: u32,
    pub calls: u32,
    /// Where and why it deoptimised.
    pub exit: Option<(Location, Reason)>,
    exception: i64,
}

impl<'a> Runner<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self {
            machine: Machine::new(program),
            valid_for: u32::MAX,
            calls: 0,
            exit: None,
            exception: 0,
        }
    }

    pub fn run(&mut self, function: &Function, args: &[i64]) -> Outcome {
        let args: Vec<_> = args.iter().map(|&arg| arg as u64).collect();
        match Interpreter::default().run(std::slice::from_ref(function), self, Symbol(0), &args) {
            Ok(results) => Ok(results[0] as i64),
            Err(Stop::Throw) => Err(self.exception),
            Err(stop) => panic!("{stop}"),
        }
    }

    fn caches(&self) -> impl Iterator<Item = &'a InlineCache> + use<'a> {
        let all = self.machine.counters.iter();
        all.flat_map(|counters| counters.sites().filter_map(|(site, _)| counters.cache(site)))
    }

    /// The place of four bytes in a counter or cache, which is all that the toy's code may touch.
    fn counter(&self, address: u64, len: usize) -> Result<&'a AtomicU32, Fault> {
        let address = address as usize;
        let counts = self.machine.counters.iter().flat_map(|counters| {
            let of_site = |(site, _)| {
                let sides = [true, false].map(|taken| counters.branch_counter(site, taken));
                let others = sides.into_iter().chain([counters.call_counter(site)]).flatten();
                counters.switch_counters(site).iter().chain(others)
            };
            counters.sites().flat_map(of_site).chain([counters.entry_counter()])
        });
        let fields = [InlineCache::FIRST_KEY_OFFSET, InlineCache::FIRST_COUNT_OFFSET];
        let fields = self.caches().flat_map(|it| fields.map(|offset| it.address() + offset));
        if len != 4 || !counts.map(Counter::address).chain(fields).any(|known| known == address) {
            return Err(Fault);
        }
        // SAFETY: each of those is an atomic of four bytes, in counters that outlive the run.
        Ok(unsafe { &*std::ptr::with_exposed_provenance(address) })
    }

    fn deliver(&mut self, outcome: Outcome, results: &mut [u64]) -> Result<(), Stop> {
        outcome.map(|result| results[0] = result as u64).map_err(|exception| {
            self.exception = exception;
            Stop::Throw
        })
    }
}

impl Host for Runner<'_> {
    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        let arg = |index: usize| call.args[index] as i64;
        match call.callee {
            CALL => {
                let table =
                    usize::try_from(!arg(0)).ok().map(|table| self.machine.program.tables[table]);
                let method = table.map_or(arg(0) as u32, |table| table[arg(1) as usize & 7]);
                let outcome = self.machine.call(
                    method,
                    [arg(1), arg(2)],
                    self.machine.counters.get(method as usize),
                );
                self.calls += 1;
                self.deliver(outcome, call.results)
            }
            TAKE => self.deliver(Ok(self.exception), call.results),
            THROW => self.deliver(Err(arg(0)), call.results),
            SPEND => {
                call.results[0] = self.machine.spend() as u64;
                Ok(())
            }
            TRACE => {
                self.machine.trace.push(arg(0));
                Ok(())
            }
            RECORD => {
                let cache = self.caches().find(|cache| cache.address() as u64 == call.args[0]);
                cache.ok_or(Stop::BadAccess(call.args[0]))?.record(Key(call.args[1] as u32));
                Ok(())
            }
            other => Err(Stop::Undefined(other)),
        }
    }

    fn symbol_at(&mut self, _: u64) -> Option<Symbol> {
        Some(RECORD)
    }

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        bytes.copy_from_slice(&self.counter(address, bytes.len())?.load(Relaxed).to_le_bytes());
        Ok(())
    }

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Fault> {
        let count = u32::from_le_bytes(*bytes.as_array().ok_or(Fault)?);
        self.counter(address, bytes.len()).map(|counter| counter.store(count, Relaxed))
    }

    fn is_invalidated(&mut self, _: Symbol) -> bool {
        self.calls + self.machine.trace.len() as u32 >= self.valid_for
    }

    fn deopt(&mut self, deopt: HostDeopt<'_>) -> Result<(), Stop> {
        self.exit = Some((
            Location { method: MethodId(deopt.frames[0].method), pos: deopt.frames[0].pos },
            deopt.reason,
        ));
        let mut outcome = Err(self.exception);
        for state in deopt.frames {
            let values = |values: &[Option<(_, u64)>]| {
                values.iter().map(|value| value.map(|(_, bits)| bits as i64)).collect::<Vec<_>>()
            };
            let stack = values(state.stack).into_iter().map(Option::unwrap).collect();
            let stride = (state.locals.len() - 1) / (LOCALS - 1);
            let locals = values(state.locals).into_iter().step_by(stride).collect();
            let mut frame = Frame { method: state.method, pos: state.pos, locals, stack };
            let thrown =
                outcome.err().filter(|_| matches!(state.resume, Resume::InCall | Resume::Throw));
            if let (Ok(result), Resume::InCall) = (outcome, state.resume) {
                frame.receive(&self.machine.program.methods[state.method as usize].code, result);
            }
            frame.pos += u32::from(state.resume != Resume::Execute && thrown.is_none());
            outcome = self.machine.run(frame, thrown, None);
        }
        self.deliver(outcome, deopt.results)
    }
}
