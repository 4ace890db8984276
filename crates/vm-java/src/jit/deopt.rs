//! Finishes, in the interpreter, the frames of code that cannot go on.

use std::sync::atomic::Ordering::Relaxed;

use inlay_jit::inline::Location;
use inlay_jit::{Deopt, DeoptFrame, Finished, Origin, Reason, Resume, Thrown};

use super::helpers::Pinned;
use super::{Compiling, stopped};
use crate::class::Linking;
use crate::code::Op;
use crate::error::Result;
use crate::stack::Frame;
use crate::translate::{CHECK, UNPREPARED};
use crate::vm::Vm;

pub fn deoptimize(pinned: &mut Pinned, deopt: Deopt<'_>) -> std::result::Result<Finished, Thrown> {
    let vm = pinned.vm();
    vm.stats.borrow_mut().deopts += 1;
    let mut frames = deopt.frames();
    let outcome = vm.learn_from(&deopt).and_then(|()| match vm.stack.top() {
        // Code that was entered at a loop hands its frame back. Interpreting that from here would
        // nest one level deeper each time the loop is compiled and fails again.
        Some(frame) if Origin::of(deopt.code()).start.is_some() => {
            frame.replaced.set(false);
            frames.next().map_or(Ok(()), |state| vm.restore(frame, state, &mut frames)).and(Ok(0))
        }
        _ => frames.next().map_or(Ok(0), |state| vm.finish(state, &mut frames)),
    });
    Ok(deopt.finish(&[vm.deliver(outcome)?]))
}

impl Vm {
    /// Throws the code away, if compiling again would give something better.
    fn learn_from(&self, deopt: &Deopt<'_>) -> Result {
        let Some(compiling) = self.compiling.get() else { return Ok(()) };
        let Compiling { jit, loops, unprepared, .. } = &mut *compiling.borrow_mut();
        let (code, site, reason) = (deopt.code(), deopt.location(), deopt.reason());
        // Under stress the distance to the next failure varies, so that it comes to every guard.
        let distance = 1 + self.stats.borrow().deopts * 37 % 211;
        let is_forced = self.fuse.swap(distance as u32, Relaxed) == 0;
        let died = |code| self.withdraw(code, loops);
        match reason {
            _ if is_forced || !jit.cache.is_valid(code) => Ok(()),
            CHECK | Reason::INVALIDATED => Ok(()),
            // An instruction that fails to link does so every time.
            UNPREPARED if unprepared.insert(site, ()).is_some() && !self.links(site) => Ok(()),
            UNPREPARED => jit.cache.invalidate(code, died).map_err(stopped),
            _ => {
                // Whatever profile this came from is wrong, so the interpreter takes a new one.
                self.method(Origin::of(code).method.0).tier.stored_tries.set(0);
                jit.discard(deopt, died).map_err(stopped)
            }
        }
    }

    fn links(&self, site: Location) -> bool {
        let method = self.method(site.method.0);
        let op = method.body.get().map(|body| body.ops[site.pos as usize]);
        op.is_some_and(|op| self.link(method, op, Linking::Quiet).is_ok())
    }

    /// Runs a frame to its end, after the `inner` ones that were inlined in it.
    fn finish<'a>(
        &self,
        state: DeoptFrame<'a>,
        inner: &mut dyn Iterator<Item = DeoptFrame<'a>>,
    ) -> Result<u64> {
        let method = self.method(state.location.method.0);
        let body = method.body()?;
        self.with_frame(method, &body.types, |frame| {
            let outcome = self.restore(frame, state, inner);
            self.interpret(frame, body, method.counters(), outcome)
        })
    }

    /// Brings a frame to where the interpreter can take over. Nothing collects before the innermost
    /// frame has its registers.
    fn restore<'a>(
        &self,
        frame: &Frame,
        state: DeoptFrame<'a>,
        inner: &mut dyn Iterator<Item = DeoptFrame<'a>>,
    ) -> Result {
        for (reg, value) in (0..=u16::MAX).zip(state.locals) {
            frame.registers.set(reg, value.map_or(0, |value| value.bits));
        }
        let position = state.location.pos;
        frame.position.set(position);
        // Only a landing starts with something on the front end's stack.
        if let Some(exception) = state.stack.flatten().next() {
            self.context().exception.set(crate::memory::Ref(exception.bits));
        }
        if let Some(callee) = inner.next() {
            let result = self.finish(callee, inner)?;
            if let Op::Call { dst: Some(dst), .. } = frame.method.body()?.ops[position as usize] {
                frame.registers.set(dst, result);
            }
        }
        match state.resume {
            Resume::Execute | Resume::Rebuild => {}
            Resume::InCall | Resume::AfterCall => frame.position.set(position + 1),
            Resume::Throw => return Err(self.take_abrupt()),
        }
        Ok(())
    }

    /// Under stress, invalidates the compiled frames that have called the interpreter.
    pub(super) fn disturb(&self) -> Result {
        let Some(compiling) = self.compiling.get().filter(|_| self.config.stress.invalidate) else {
            return Ok(());
        };
        let Compiling { jit, loops, .. } = &mut *compiling.borrow_mut();
        let running = self.compiled.with(|thread| {
            let frames = thread.frames().filter(|frame| frame.inlined().next().is_some());
            frames.take(4).map(|frame| frame.code()).collect::<Vec<_>>()
        });
        let invalidate = |code| jit.cache.invalidate(code, |code| self.withdraw(code, loops));
        running.into_iter().flatten().try_for_each(invalidate).map_err(stopped)
    }
}
