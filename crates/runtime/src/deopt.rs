//! Hands the frames of failed speculation to the VM.

use core::ptr::NonNull;

use inlay_codegen::metadata::{self, Dump, Located, Location as Place};
use inlay_codegen::{Compiler, Settings};
use inlay_ic::MethodId;
use inlay_inline::Location;
use inlay_ir::{Reason, Resume, Type};

use crate::walk::{Frame, register};
use crate::{CodeCache, CodeId, CodeMemory, Host, InstallError, Thread, Thrown, VmContext};

/// A live value of a deoptimised frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Typed {
    /// Its type.
    pub ty: Type,
    /// Its bits, zero-extended.
    pub bits: u64,
}

/// A deoptimisation in progress. Nothing here allocates.
///
/// Its values are no longer roots, so copy them all before anything can collect. Then run the frames
/// to the end of the outermost, and [`finish`](Self::finish).
#[derive(Debug)]
pub struct Deopt<'a> {
    pub(crate) dump: NonNull<Dump>,
    pub(crate) frame: Frame<'a>,
    pub(crate) exit: metadata::Exit<'a>,
}

/// Shows that a [`Deopt`] has been given its results.
#[derive(Debug)]
pub struct Finished(());

impl<'a> Deopt<'a> {
    /// The deoptimisation that the thread's newest helper was called for, if it was.
    pub(crate) fn newest(thread: &'a Thread) -> Option<Self> {
        let mut segment = thread.segments().next()?;
        let frame = segment.next()?;
        Some(Self { dump: segment.dump, exit: frame.site.exit.clone()?, frame })
    }

    /// Which speculation failed.
    pub fn reason(&self) -> Reason {
        self.exit.reason
    }

    /// The code that it failed in. That stays valid unless the VM invalidates it.
    pub fn code(&self) -> CodeId {
        self.frame.code()
    }

    /// Where it failed: the method and position of the innermost frame.
    pub fn location(&self) -> Location {
        let innermost = self.frames().next_back();
        innermost.map_or(Location { method: MethodId(0), pos: 0 }, |frame| frame.location)
    }

    /// The frames, outermost first. They are stored innermost first, so `rev` is the quicker way.
    pub fn frames(&self) -> DeoptFrames<'_> {
        let rest = self.exit.frames.clone();
        DeoptFrames {
            deopt: self,
            len: rest.clone().take_while(|it| it.resume != Resume::Rebuild).count(),
            rest,
        }
    }

    /// Gives the bits of the results that the compiled function is to return. Any beyond those of
    /// its signature are ignored, and any that are missing are zero.
    pub fn finish(self, results: &[u64]) -> Finished {
        let given = results.iter().copied().chain(core::iter::repeat(0));
        for ((ty, reg), bits) in self.frame.layout.results().zip(given) {
            // SAFETY: the dump is live while its helper runs.
            unsafe { register(self.dump, reg).write(bits & ty.mask()) };
        }
        Finished(())
    }

    #[inline]
    pub(crate) fn read(&self, Located { ty, location }: Located) -> Typed {
        let bits = match location {
            Place::Constant(bits) => bits,
            Place::FrameAddress(offset) => self.frame.word(offset) as u64,
            // SAFETY: the dump is live while its helper runs, and has every allocatable register.
            Place::Register(reg) => unsafe { *register(self.dump, reg) },
            // SAFETY: so is the frame. A narrow value may have been stored without its upper half.
            Place::Stack(offset) => unsafe {
                let word = self.frame.word(offset);
                if ty.is_wide() { *word } else { u64::from(*word.cast::<u32>()) }
            },
        };
        Typed { ty, bits: bits & ty.mask() }
    }
}

/// The frames of a [`Deopt`].
#[derive(Clone, Debug)]
pub struct DeoptFrames<'a> {
    deopt: &'a Deopt<'a>,
    /// Starts with the `len` frames that are left, innermost first.
    rest: metadata::Frames<'a>,
    len: usize,
}

impl<'a> Iterator for DeoptFrames<'a> {
    type Item = DeoptFrame<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.len = self.len.checked_sub(1)?;
        self.rest.clone().nth(self.len).map(|frame| DeoptFrame::new(self.deopt, frame))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl DoubleEndedIterator for DeoptFrames<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.len = self.len.checked_sub(1)?;
        self.rest.next().map(|frame| DeoptFrame::new(self.deopt, frame))
    }
}

impl ExactSizeIterator for DeoptFrames<'_> {}

/// One frame of the VM's own program.
#[derive(Clone, Debug)]
pub struct DeoptFrame<'a> {
    /// Its method, and the position in that.
    pub location: Location,
    /// What it does next.
    pub resume: Resume,
    /// Its locals.
    pub locals: DeoptValues<'a>,
    /// Its operand stack, bottom first. With [`Resume::InCall`], the call's arguments are gone from it.
    pub stack: DeoptValues<'a>,
}

impl<'a> DeoptFrame<'a> {
    #[inline]
    fn new(deopt: &'a Deopt<'a>, frame: metadata::VirtualFrame<'a>) -> Self {
        Self {
            location: Location { method: MethodId(frame.method), pos: frame.pos },
            resume: frame.resume,
            locals: DeoptValues { deopt, rest: frame.locals },
            stack: DeoptValues { deopt, rest: frame.stack },
        }
    }
}

/// The locals or the operand stack of a [`DeoptFrame`]. A dead value is `None`.
#[derive(Clone, Debug)]
pub struct DeoptValues<'a> {
    deopt: &'a Deopt<'a>,
    rest: metadata::Values<'a>,
}

impl Iterator for DeoptValues<'_> {
    type Item = Option<Typed>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some(self.rest.next()?.map(|value| self.deopt.read(value)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rest.size_hint()
    }
}

impl ExactSizeIterator for DeoptValues<'_> {}

impl<M: CodeMemory> CodeCache<M> {
    /// Defines [`Settings::deopt_stub`], for good, as a stub that calls `helper`. The rest is as for
    /// [`Self::install_helper`], except that a throw skips the handlers of the deoptimised function.
    pub fn install_deopt_helper<V: VmContext, F>(
        &mut self,
        compiler: &mut Compiler<Host>,
        settings: &Settings,
        helper: F,
    ) -> Result<usize, InstallError>
    where
        F: Fn(&mut V, Deopt<'_>) -> Result<Finished, Thrown> + Copy + Send + 'static,
    {
        let unnamed = InstallError::Malformed("`Settings::deopt_stub` names no symbol");
        let symbol = settings.deopt_stub.ok_or(unnamed)?;
        self.install_stub(compiler, settings, symbol, move |vm: &mut V, _: NonNull<Dump>| {
            let deopt =
                Deopt::newest(vm.thread()).expect("only a deoptimisation may call its stub");
            // SAFETY: it borrows only from its code's record, which is not freed while the frame is
            // on the stack, and the helper cannot keep it for longer.
            let deopt = unsafe { core::mem::transmute::<Deopt<'_>, Deopt<'_>>(deopt) };
            deopt.rebuild_objects(vm)?;
            helper(vm, deopt).map(drop)
        })
    }
}
