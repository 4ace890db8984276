//! Walks compiled frames.
//!
//! A thread's stack is a series of segments, each from an entry stub up to a runtime stub, with Rust
//! in between. A runtime stub saves every register, so each segment can be walked alone, with no
//! knowledge of Rust's frames. [`inlay_codegen::metadata`] describes one step.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Acquire;
use core::sync::atomic::fence;

use inlay_codegen::metadata::{Dump, FrameInfo, Metadata, Site};
use inlay_codegen::reg::Reg;
use inlay_inline::Location;
use inlay_ir::{CallConv, SourcePos};

use crate::CodeId;
use crate::cache::{Record, Root};

/// One activation of a compiled function, which waits in a call.
#[derive(Clone, Debug)]
pub struct Frame<'a> {
    pub(crate) record: &'a Record,
    pub(crate) site: Site<'a>,
    pub(crate) layout: FrameInfo<'a>,
    /// After a tail call that drops stack arguments, a newer frame's can be the higher one.
    stack_pointer: usize,
    depth: usize,
}

impl<'a> Frame<'a> {
    /// The function.
    pub fn code(&self) -> CodeId {
        self.record.id
    }

    /// The source position of the call.
    pub fn pos(&self) -> SourcePos {
        self.site.pos
    }

    /// The method and position of the call, then the call that this is inlined at, and so on out to
    /// the compiled method. There are none if the code was installed without an inlining table.
    pub fn inlined(&self) -> impl Iterator<Item = Location> + Clone + use<'a> {
        self.record.inlined.chain(self.site.pos)
    }

    /// The [`Thread::depth`](crate::Thread::depth) in the helper that this frame led to. An
    /// interpreted frame is newer than this one if it began at this depth or a greater one.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The address after the call.
    pub fn return_address(&self) -> usize {
        self.record.id.address() + self.site.offset as usize
    }

    /// Whether it is a frame of the VM's program that compiled code will go on with.
    pub(crate) fn is_running(&self) -> bool {
        self.site.exit.is_none() && !self.record.is_entry
    }

    #[inline]
    pub(crate) fn word(&self, offset: u32) -> *mut u64 {
        (self.stack_pointer + offset as usize) as *mut u64
    }
}

/// The frames from a runtime stub's caller down to the entry stub, inclusive.
pub(crate) struct Segment<'a> {
    root: &'a Root,
    pub dump: NonNull<Dump>,
    /// The next frame's return address, and the end of the stack arguments that it passed.
    next: Option<(usize, usize)>,
    depth: usize,
}

impl<'a> Segment<'a> {
    /// # Safety
    /// The dump's stub must wait for its helper throughout `'a`, and every frame from there down to
    /// an entry stub must be of code that `root` leads to.
    #[inline]
    pub unsafe fn new(root: &'a Root, dump: NonNull<Dump>, depth: usize) -> Self {
        // Compiled code calls addresses that it has read with plain loads. Without this, AArch64 could
        // read the index first, and miss a function that another thread has just installed.
        fence(Acquire);
        // SAFETY: the caller guarantees that the dump is live.
        let Dump { return_address, stack_pointer, .. } = *unsafe { dump.as_ref() };
        Self { root, dump, next: Some((return_address as usize, stack_pointer as usize)), depth }
    }
}

impl<'a> Iterator for Segment<'a> {
    type Item = Frame<'a>;

    #[inline]
    fn next(&mut self) -> Option<Frame<'a>> {
        let (return_address, arguments_end) = self.next.take()?;
        let return_address = crate::host::strip_signature(return_address);
        // SAFETY: code with a frame is not freed. A call can be the last thing in a function.
        let record = unsafe { self.root.find(return_address - 1) };
        let record = record.unwrap_or_else(|| lost(return_address, "is not in this cache"));
        let metadata = Metadata::new(&record.metadata);
        let site = metadata.site((return_address - record.id.address()) as u32);
        let site = site.unwrap_or_else(|| lost(return_address, "has no safepoint"));
        let (layout, stack_pointer) = (metadata.frame(), arguments_end - site.arg_bytes as usize);
        let frame = Frame { record, site, layout, stack_pointer, depth: self.depth };
        if layout.conv != CallConv::C {
            // SAFETY: the word lies in a live frame.
            let caller = unsafe { frame.word(layout.return_address).read() } as usize;
            self.next = Some((caller, stack_pointer + (layout.size + layout.popped) as usize));
        } else if !record.is_entry {
            lost(return_address, "is in the C convention, but is not an entry stub");
        }
        Some(frame)
    }
}

/// The VM broke the contract of `Entry::call`. Going on would miss roots or handlers.
#[cold]
fn lost(address: usize, cause: &str) -> ! {
    panic!("cannot walk the stack: the code at {address:#x} {cause}")
}

/// Where the dump keeps a register.
///
/// # Safety
/// The dump must be live.
#[inline(always)]
pub(crate) unsafe fn register(dump: NonNull<Dump>, reg: Reg) -> *mut u64 {
    // SAFETY: the caller guarantees it.
    unsafe { (&raw mut (*dump.as_ptr()).registers[reg.index()]).cast() }
}

/// Visits each place that holds a live reference.
///
/// A register's value for one frame lies in the nearest newer frame that saved it, or else in the
/// dump. A frame that has a reference in a register has saved its caller's value of it, so no two
/// frames name the same place.
///
/// # Safety
/// Nothing else may use the segment's frames meanwhile.
pub(crate) unsafe fn roots(segment: Segment<'_>, visit: &mut impl FnMut(&mut u64)) {
    let mut places: [_; Reg::COUNT / 2] = core::array::from_fn(|number| {
        // SAFETY: a segment's dump is live.
        unsafe { register(segment.dump, Reg::int(number as u8)) }
    });
    for frame in segment {
        let references = frame.site.references;
        let registers = references.registers.iter().map(|reg| places[usize::from(reg.number())]);
        for place in registers.chain(references.slots().map(|offset| frame.word(offset))) {
            // SAFETY: the place is a word of a live frame.
            unsafe { update(place, visit) };
        }
        for (reg, offset) in frame.layout.saved().filter(|(reg, _)| !reg.is_float()) {
            places[usize::from(reg.number())] = frame.word(offset);
        }
    }
}

/// Lets `visit` change a root. It gets a copy, because it could read the same word through a `Deopt`
/// or a `Rebuilt`.
///
/// # Safety
/// The place must be valid for reads and writes.
#[inline(always)]
pub(crate) unsafe fn update(place: *mut u64, visit: &mut (impl FnMut(&mut u64) + ?Sized)) {
    // SAFETY: the caller guarantees it.
    unsafe {
        let mut reference = place.read();
        visit(&mut reference);
        place.write(reference);
    }
}

/// Makes the segment's stub resume at the nearest handler. The entry stub has one, if no other does.
///
/// # Safety
/// The stub's helper must have finished with the frames, and must return next.
pub(crate) unsafe fn throw(segment: Segment<'_>) {
    let dump = segment.dump;
    for frame in segment {
        // SAFETY: the dump and the frames are live, and the caller has them to itself.
        unsafe {
            if let Some(landing) = frame.site.landing {
                let address = frame.record.id.address() + landing as usize;
                (*dump.as_ptr()).resume_address = address as u64;
                (*dump.as_ptr()).resume_stack_pointer = frame.stack_pointer as u64;
                return;
            }
            for (reg, offset) in frame.layout.saved() {
                register(dump, reg).write(frame.word(offset).read());
            }
        }
    }
}
