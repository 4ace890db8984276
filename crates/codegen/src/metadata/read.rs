//! Reading metadata.

use inlay_ir::{CallConv, Reason, Resume, SourcePos, Type};

use super::bytes::Reader;
use super::table::{Cursor, Table};
use super::{EXIT, TRY_CALL, Values};
use crate::reg::{Reg, RegSet};

/// A view of [`Code::metadata`](crate::Code::metadata). An empty string has no sites.
#[derive(Clone, Copy, Debug)]
pub struct Metadata<'a> {
    frame: Reader<'a>,
    sites: Table<'a>,
    pool: Reader<'a>,
    patches: Reader<'a>,
    positions: Table<'a>,
}

impl<'a> Metadata<'a> {
    /// Finds the sections of `bytes`, in constant time.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let mut rest = Reader(bytes);
        let sizes = [(); 6].map(|()| rest.number());
        let [frame, index, records, pool, patches, position_index] =
            sizes.map(|size| rest.take(size));
        let positions = Table { index: position_index, records: rest };
        Self { frame, sites: Table { index, records }, pool, patches, positions }
    }

    /// The function's frame. It is described only if the function has a site.
    #[inline]
    pub fn frame(&self) -> FrameInfo<'a> {
        let mut bytes = self.frame;
        let conv = CallConv::ALL.get(usize::from(bytes.byte())).copied().unwrap_or_default();
        let [size, popped, return_address] = [(); 3].map(|()| bytes.words());
        let results = bytes.number();
        let results = bytes.take(results << 1);
        FrameInfo { conv, size, popped, return_address, results, saved: bytes }
    }

    /// The site whose return address lies `offset` bytes into the code, in logarithmic time.
    #[inline]
    pub fn site(&self, offset: u32) -> Option<Site<'a>> {
        let found = records(self.sites.seek(offset)).find(|record| record.offset >= offset)?;
        (found.offset == offset).then(|| found.expand(self.pool))
    }

    /// Every site, in order of offset.
    pub fn sites(&self) -> impl Iterator<Item = Site<'a>> + Clone + use<'a> {
        let pool = self.pool;
        records(self.sites.start()).map(move |record| record.expand(pool))
    }

    /// The changes that make every `watch` deoptimise, in order of offset.
    pub fn patches(&self) -> impl Iterator<Item = Patch<'a>> + Clone + use<'a> {
        let (mut rest, mut last) = (self.patches, 0);
        core::iter::from_fn(move || {
            rest.0.first()?;
            let (offset, len) = (rest.change(&mut last), rest.number());
            Some(Patch { offset, bytes: rest.take(len).0 })
        })
    }

    /// The source position of the code at `offset`, in logarithmic time. There is none without
    /// [`Settings::positions`](crate::Settings::positions).
    pub fn position(&self, offset: u32) -> Option<SourcePos> {
        let earlier = positions(self.positions.seek(offset)).take_while(|entry| entry.0 <= offset);
        earlier.last().map(|entry| entry.1)
    }

    /// Each offset at which the source position changes, in order.
    pub fn positions(&self) -> impl Iterator<Item = (u32, SourcePos)> + Clone + use<'a> {
        positions(self.positions.start())
    }
}

fn positions(mut cursor: Cursor<'_>) -> impl Iterator<Item = (u32, SourcePos)> + Clone {
    core::iter::from_fn(move || {
        let (offset, _) = cursor.start_record()?;
        Some((offset, SourcePos(cursor.rest.change(&mut cursor.last.source_pos))))
    })
}

/// A function's frame, as it is at every site.
#[derive(Clone, Copy, Debug)]
pub struct FrameInfo<'a> {
    /// The function's convention. A walk cannot go on past a `c` function.
    pub conv: CallConv,
    /// The bytes from the stack pointer up to the function's stack arguments.
    pub size: u32,
    /// The bytes of those arguments that the function pops.
    pub popped: u32,
    /// The offset of the return address.
    pub return_address: u32,
    results: Reader<'a>,
    saved: Reader<'a>,
}

impl<'a> FrameInfo<'a> {
    /// Each of the caller's registers that the function has saved, with its offset. That includes
    /// the frame pointer, and in a `c` function pinned registers.
    #[inline]
    pub fn saved(&self) -> impl Iterator<Item = (Reg, u32)> + Clone + use<'a> {
        let (mut rest, size) = (self.saved, self.size);
        core::iter::from_fn(move || {
            rest.0.first()?;
            Some((Reg::from_index(rest.byte()), size.wrapping_sub(rest.words())))
        })
    }

    /// For a function with an exit, the type of each result and the register that the
    /// deoptimisation's helper must leave it in, zero-extended.
    #[inline]
    pub fn results(&self) -> impl ExactSizeIterator<Item = (Type, Reg)> + Clone + use<'a> {
        self.results
            .0
            .as_chunks()
            .0
            .iter()
            .map(|&[ty, reg]| (Type::ALL[usize::from(ty) % Type::ALL.len()], Reg::from_index(reg)))
    }
}

/// A call during which the stack can be walked.
#[derive(Clone, Debug)]
pub struct Site<'a> {
    /// The offset in the code of its return address.
    pub offset: u32,
    /// The position of a call. An exit has 0, and its frames say where it is.
    pub pos: SourcePos,
    /// The size of the stack arguments that it passes.
    pub arg_bytes: u32,
    /// For a `try_call`, the offset in the code at which a throw enters. It is entered with this
    /// frame's stack pointer, and with the registers that the call preserves.
    pub landing: Option<u32>,
    /// The live references. An exit has none: its helper takes over the values of its frames.
    pub references: References<'a>,
    /// If it is the call to [`Settings::deopt_stub`](crate::Settings::deopt_stub), the state.
    pub exit: Option<Exit<'a>>,
}

/// The places that hold live references at a site. Each is listed once, but several may hold the
/// same reference, and a collector must update them all.
#[derive(Clone, Copy, Debug, Default)]
pub struct References<'a> {
    /// The registers.
    pub registers: RegSet,
    slots: Reader<'a>,
    count: u32,
}

impl<'a> References<'a> {
    /// The words of the frame, as offsets from the stack pointer.
    #[inline]
    pub fn slots(&self) -> impl ExactSizeIterator<Item = u32> + Clone + use<'a> {
        let mut rest = self.slots;
        (0..self.count).map(move |_| rest.words())
    }
}

/// A deoptimisation.
#[derive(Clone, Debug)]
pub struct Exit<'a> {
    /// What it gives up.
    pub reason: Reason,
    /// Its frames.
    pub frames: Frames<'a>,
}

/// The frames of an exit, innermost first, and then the objects to rebuild.
#[derive(Clone, Debug)]
pub struct Frames<'a> {
    next: Option<Progress<'a>>,
    pool: Reader<'a>,
    /// How many more outer frames the pool could hold. Damaged ones may form a cycle.
    room: u32,
}

/// One frame of the VM's own program.
#[derive(Clone, Debug)]
pub struct VirtualFrame<'a> {
    /// The VM's number for the method.
    pub method: u32,
    /// The position in that method.
    pub pos: u32,
    /// What the frame does next.
    pub resume: Resume,
    /// Its locals.
    pub locals: Values<'a>,
    /// Its operand stack, bottom first.
    pub stack: Values<'a>,
}

/// The part of a frame that changes from one exit to the next. The pool has the rest, at `base`.
#[derive(Clone, Debug)]
struct Progress<'a> {
    base: u32,
    pos: u32,
    resume: Resume,
    stack: Values<'a>,
}

impl<'a> Progress<'a> {
    #[inline]
    fn read(bytes: &mut Reader<'a>, base: u32, pos: u32) -> Self {
        let (head, kinds) = (bytes.number(), Resume::ALL.len() as u32);
        let resume = Resume::ALL[(head % kinds) as usize];
        Self { base, pos, resume, stack: Values::take(bytes, head / kinds) }
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = VirtualFrame<'a>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let Progress { base, pos, resume, stack } = self.next.take()?;
        let mut bytes = self.pool.at(base);
        let [parent, method, count] = [(); 3].map(|()| bytes.number());
        self.next = parent.checked_sub(1).filter(|_| self.room > 0).map(|parent| {
            self.room -= 1;
            let mut bytes = self.pool.at(parent);
            let [base, pos] = [(); 2].map(|()| bytes.number());
            Progress::read(&mut bytes, base, pos)
        });
        Some(VirtualFrame {
            method,
            pos,
            resume,
            locals: Values { bytes, count: bytes.at_most(count) },
            stack,
        })
    }
}

/// A change to installed code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patch<'a> {
    /// The offset in the code of the first byte to change.
    pub offset: u32,
    /// The new bytes: one byte or one aligned word, to be written with a single store.
    pub bytes: &'a [u8],
}

/// A site, without what the pool holds.
struct Record<'a> {
    offset: u32,
    detail: Detail<'a>,
}

enum Detail<'a> {
    Call { map: u32, pos: u32, landing: Option<u32> },
    Exit(Reason, Progress<'a>),
}

#[inline]
fn records(mut cursor: Cursor<'_>) -> impl Iterator<Item = Record<'_>> + Clone {
    core::iter::from_fn(move || {
        let (offset, kind) = cursor.start_record()?;
        let Cursor { rest, last, .. } = &mut cursor;
        let pooled = rest.change(&mut last.pool);
        let detail = if kind == EXIT {
            let (reason, pos) = (Reason(rest.byte()), rest.change(&mut last.frame_pos));
            Detail::Exit(reason, Progress::read(rest, pooled, pos))
        } else {
            let pos = rest.change(&mut last.source_pos);
            let landing = (kind == TRY_CALL).then(|| rest.change(&mut { offset }));
            Detail::Call { map: pooled, pos, landing }
        };
        Some(Record { offset, detail })
    })
}

impl<'a> Record<'a> {
    #[inline]
    fn expand(self, pool: Reader<'a>) -> Site<'a> {
        let (pos, arg_bytes, landing, references, exit) = Default::default();
        let site = Site { offset: self.offset, pos, arg_bytes, landing, references, exit };
        match self.detail {
            Detail::Call { map, pos, landing } => {
                let mut slots = pool.at(map);
                let (arg_bytes, registers) = (slots.words(), RegSet::from_bits(slots.wide()));
                let count = slots.number();
                let references = References { count: slots.at_most(count), registers, slots };
                Site { pos: SourcePos(pos), arg_bytes, landing, references, ..site }
            }
            Detail::Exit(reason, innermost) => {
                let frames = Frames { next: Some(innermost), pool, room: pool.at_most(u32::MAX) };
                Site { exit: Some(Exit { reason, frames }), ..site }
            }
        }
    }
}
