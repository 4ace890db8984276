//! One thread's view of compiled code: its pins, its exits in progress and its reports.

use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Release;

use inlay_base::Shared;
use inlay_codegen::metadata::Dump;
use inlay_ir::Pin;

use crate::cache::Common;
use crate::walk::{self, Frame, Segment};
use crate::{Deopt, Rebuilt, Thrown};

/// The state that a VM keeps for one thread. While compiled code runs, [`Pin::P0`] points to it.
pub trait VmContext {
    /// The thread, which is a field of the context.
    fn thread(&mut self) -> &mut Thread;

    /// Makes an object that compiled code did without, because that code is deoptimising. The result
    /// is a reference such as the VM gave to `Builder::allocated`. The runtime then stores its fields,
    /// with no write barrier, and leaves out those that are zero. So the object must come zeroed, but
    /// for what the collector needs to walk it.
    ///
    /// This may collect, but must not run compiled code. If it throws, the exception leaves the whole
    /// compiled function, since no frame can resume without its objects. So keep some room beyond the
    /// heap's limit for this alone: the next ordinary allocation then fails where handlers apply.
    fn allocate(&mut self, object: &Rebuilt<'_>) -> Result<u64, Thrown> {
        panic!("the VM marks its allocations, but cannot make one of kind {}", object.kind)
    }
}

/// An exit in progress. It lies in the frame of the function that calls the helper.
pub(crate) struct Link {
    pub dump: NonNull<Dump>,
    pub previous: Option<NonNull<Link>>,
}

/// A thread that runs the code of a [`CodeCache`](crate::CodeCache), which
/// [registers](crate::CodeCache::thread) it. None of its methods allocates or takes a lock.
#[derive(Debug)]
pub struct Thread {
    common: Shared<Common>,
    /// The time of its last report.
    report: Shared<AtomicU64>,
    /// The newest exit. Each link, and the compiled frames below it, lasts until it is unlinked.
    pub(crate) newest: Option<NonNull<Link>>,
    pub(crate) depth: usize,
    pub(crate) pins: [u64; Pin::ALL.len()],
    /// How many registers the running code pins.
    pub(crate) pinned: usize,
    /// Whether the newest frame is deoptimising, and its values are roots while its objects are made.
    pub(crate) is_rebuilding: bool,
}

// SAFETY: the links lead only to frames that wait for a helper, so whoever holds the thread has them
// to itself. That lets a collector walk a thread that is parked in a helper.
unsafe impl Send for Thread {}

impl Thread {
    pub(crate) fn new(common: Shared<Common>, report: Shared<AtomicU64>) -> Self {
        let (newest, depth, pins, pinned, is_rebuilding) = Default::default();
        Self { common, report, newest, depth, pins, pinned, is_rebuilding }
    }

    /// What compiled code last had in a pinned register, or what [`Self::set_pin`] put there since.
    pub fn pin(&self, pin: Pin) -> u64 {
        self.pins[pin as usize]
    }

    /// Sets a pinned register for the next compiled code that is entered or returned to.
    /// [`Pin::P0`] is the exception: it always points to the [`VmContext`].
    pub fn set_pin(&mut self, pin: Pin, value: u64) {
        if pin != Pin::P0 {
            self.pins[pin as usize] = value;
        }
    }

    /// How many helpers are in progress. An interpreter that notes this in each of its frames can
    /// merge them with [`Self::frames`]: see [`Frame::depth`].
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The compiled frames on the stack, newest first, those below re-entered interpreters included.
    /// A frame that has deoptimised is left out, as the interpreter has taken it over.
    pub fn frames(&self) -> impl Iterator<Item = Frame<'_>> {
        self.segments().flatten().filter(|frame| frame.is_running())
    }

    /// Visits each place in which a compiled frame keeps a live reference, exactly once. What `visit`
    /// leaves there is what the frame goes on with. Nulls and tagged values are visited too.
    ///
    /// A helper's arguments and results, and the values of a frame that has deoptimised, are the
    /// VM's own to keep.
    pub fn roots(&mut self, mut visit: impl FnMut(&mut u64)) {
        // SAFETY: the exclusive borrow keeps everything else from the frames.
        self.segments().for_each(|segment| unsafe { walk::roots(segment, &mut visit) });
        if self.is_rebuilding
            && let Some(deopt) = Deopt::newest(self)
        {
            // SAFETY: likewise.
            unsafe { deopt.roots(&mut visit) };
        }
    }

    /// Tells the cache which code this thread is in, so that it can
    /// [reclaim](crate::CodeCache::reclaim) the rest. Outside any helper this takes constant time.
    ///
    /// # Safety
    /// From now on the thread must not call code whose invalidation has been announced, except from
    /// code that refers to it by symbol. So its address must be gone from the VM's tables, and no
    /// frame on this stack, compiled or not, may be about to call an address that it read earlier.
    /// The optimiser reuses a load across a call that is said not to write it, so a call that leads
    /// here must count as writing those tables and the dispatch caches.
    pub unsafe fn report(&mut self) {
        let now = self.common.clock.tick();
        self.segments().flatten().for_each(|frame| frame.record.used_at(now));
        self.report.store(now, Release);
    }

    /// The frames between each exit and the entry before it, newest first.
    pub(crate) fn segments(&self) -> impl Iterator<Item = Segment<'_>> {
        // SAFETY: a link lasts while it is in the chain, and the borrow keeps it there.
        let follow = |link: Option<NonNull<Link>>| link.map(|link| unsafe { link.as_ref() });
        let links = core::iter::successors(follow(self.newest), move |link| follow(link.previous));
        links.zip((1..=self.depth).rev()).map(|(link, depth)| {
            // SAFETY: likewise, and `Entry::call` demands that all the code is this cache's.
            unsafe { Segment::new(&self.common.root, link.dump, depth) }
        })
    }
}
