//! Raw memory: objects, and the area that compiled code reaches through its pinned register.
//!
//! | Offset | Object | Array |
//! |---|---|---|
//! | 0 | Class id, 32 bits | The same |
//! | 4 | Identity hash, or zero | The same |
//! | 8 | Fields | Length |
//! | 16 | | Elements |
//!
//! The accessors here trust their offsets, as the VM trusts its program.

#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr::null_mut;

use rustix::mm::{self, MapFlags, ProtFlags};

use crate::error::{Error, Result, raise, raise_plain};
use crate::kind::Kind;

pub const HASH: u32 = 4;
pub const FIELDS: u32 = 8;
pub const LENGTH: u32 = 8;
pub const ELEMENTS: u32 = 16;

/// Reads a value as a register holds it: an `int` or less in the low half, and the rest zero.
#[inline(always)]
pub fn peek(address: usize, kind: Kind) -> u64 {
    // SAFETY: the address is that of a field, element or global of this kind.
    unsafe {
        match kind {
            Kind::Boolean => (address as *const u8).read().into(),
            Kind::Byte => (address as *const i8).read() as u32 as u64,
            Kind::Char => (address as *const u16).read_unaligned().into(),
            Kind::Short => (address as *const i16).read_unaligned() as u32 as u64,
            Kind::Int | Kind::Float => (address as *const u32).read_unaligned().into(),
            Kind::Long | Kind::Double | Kind::Ref => (address as *const u64).read_unaligned(),
        }
    }
}

#[inline(always)]
pub fn poke(address: usize, kind: Kind, bits: u64) {
    // SAFETY: as for `peek`.
    unsafe {
        match kind.shift() {
            0 => (address as *mut u8).write(bits as u8),
            1 => (address as *mut u16).write_unaligned(bits as u16),
            2 => (address as *mut u32).write_unaligned(bits as u32),
            _ => (address as *mut u64).write_unaligned(bits),
        }
    }
}

/// Copies bytes between ranges that may overlap.
#[inline(always)]
pub fn copy(from: usize, to: usize, bytes: usize) {
    // SAFETY: the caller has checked both ranges against their objects.
    unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) }
}

/// Stores `count` copies of `value`.
#[inline(always)]
pub fn fill<T: Copy>(address: usize, count: usize, value: T) {
    // SAFETY: the caller has checked the range against its array, whose elements are aligned.
    unsafe { std::slice::from_raw_parts_mut(address as *mut T, count) }.fill(value);
}

/// The index of the first byte at which two ranges differ.
pub fn mismatch(addresses: [usize; 2], bytes: usize) -> Option<usize> {
    const CHUNK: usize = 16;
    // SAFETY: the caller has checked both ranges against their objects.
    let [a, b] = addresses.map(|it| unsafe { std::slice::from_raw_parts(it as *const u8, bytes) });
    let chunks = a.as_chunks::<CHUNK>().0.iter().zip(b.as_chunks::<CHUNK>().0);
    (CHUNK * chunks.take_while(|(a, b)| a == b).count()..bytes).find(|&at| a[at] != b[at])
}

pub fn zero(address: usize, bytes: usize) {
    // SAFETY: the caller owns the range.
    unsafe { (address as *mut u8).write_bytes(0, bytes) }
}

/// The address of an object, or null. It is stale after anything that may allocate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Ref(pub u64);

impl Ref {
    pub const NULL: Self = Self(0);

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn non_null(self) -> Result<Self> {
        if self.is_null() { Err(raise_plain("java/lang/NullPointerException")) } else { Ok(self) }
    }

    pub fn at(self, offset: u32) -> usize {
        self.0 as usize + offset as usize
    }

    pub fn class_id(self) -> u32 {
        peek(self.at(0), Kind::Int) as u32
    }

    pub fn length(self) -> usize {
        peek(self.at(LENGTH), Kind::Int) as usize
    }

    pub fn element(self, kind: Kind, index: usize) -> usize {
        self.at(ELEMENTS) + (index << kind.shift())
    }

    /// The address of an element, after the checks that Java makes.
    #[inline(always)]
    pub fn checked_element(self, kind: Kind, index: i32) -> Result<usize> {
        let length = self.non_null()?.length();
        if index as u32 as usize >= length {
            let message = format_args!("Index {index} out of bounds for length {length}");
            return Err(raise("java/lang/ArrayIndexOutOfBoundsException", message));
        }
        Ok(self.element(kind, index as usize))
    }

    /// The content of a byte array, until the next allocation.
    pub fn bytes<'a>(self) -> &'a mut [u8] {
        // SAFETY: the array has that many bytes, and its callers hold one slice at a time.
        unsafe { std::slice::from_raw_parts_mut(self.at(ELEMENTS) as *mut u8, self.length()) }
    }
}

/// Zeroed address space, whose pages cost nothing until they are touched. It is never unmapped.
pub struct Region {
    pub start: usize,
    pub size: usize,
}

impl Region {
    pub fn reserve(size: usize) -> std::result::Result<Self, Error> {
        let (access, flags) =
            (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: a new anonymous mapping overlaps nothing.
        match unsafe { mm::mmap_anonymous(null_mut(), size, access, flags) } {
            Ok(start) => Ok(Self { start: start as usize, size }),
            Err(error) => Err(Error::Stopped(format!("cannot reserve {size} bytes: {error}"))),
        }
    }

    /// Asks for large pages. It is only a hint, so a refusal does no harm.
    pub fn prefer_large_pages(self) -> Self {
        // SAFETY: this advice leaves the content alone.
        let _ = unsafe { mm::madvise(self.start as _, self.size, mm::Advice::LinuxHugepage) };
        self
    }
}

/// The start of the global area.
#[repr(C)]
pub struct Context {
    /// The record of class id zero, which has no supertypes. Nor has it any before it, so the
    /// area starts half way into its mapping.
    no_class: [u32; crate::class::record::VTABLE as usize / 4],
    /// The next free byte of the heap.
    pub top: Cell<usize>,
    /// The end of the zeroed bytes that follow it.
    pub end: Cell<usize>,
    /// A frame below this address overflows the stack.
    pub stack_limit: Cell<usize>,
    /// The exception that is being thrown.
    pub exception: Cell<Ref>,
    /// The address of the `Vm`.
    pub vm: Cell<usize>,
    /// The addresses of the helpers that compiled code calls as C functions.
    pub leaf: Cell<usize>,
    pub can_store: Cell<usize>,
    pub copy_array: Cell<usize>,
    pub fill: Cell<usize>,
    pub mismatch: Cell<usize>,
    pub remainder: Cell<usize>,
    /// The method that compiled code is calling, and its arguments if it is interpreted.
    pub callee: Cell<u32>,
    pub arguments: [Cell<u64>; 256],
}

/// Where the table of each method's code address starts.
pub const ENTRIES: u32 = 4096;
pub const MAX_METHODS: u32 = 1 << 21;
const GLOBALS_SIZE: usize = 1 << 30;

/// The context, the methods' entries, class records, static fields and constants. Compiled code
/// names them by offset, so it holds no address and is the same in every run.
pub struct Globals {
    start: usize,
    used: Cell<u32>,
}

impl Globals {
    pub fn new() -> std::result::Result<Self, Error> {
        let start = Region::reserve(2 * GLOBALS_SIZE)?.start + GLOBALS_SIZE;
        Ok(Self { start, used: Cell::new(ENTRIES + 8 * MAX_METHODS) })
    }

    #[inline(always)]
    pub fn context(&self) -> &'static Context {
        const { assert!(size_of::<Context>() <= ENTRIES as usize) };
        // SAFETY: the area starts with room for one, is never freed, and zeros are a valid value.
        unsafe { &*(self.start as *const Context) }
    }

    #[inline(always)]
    pub fn at(&self, offset: u32) -> usize {
        self.start + offset as usize
    }

    #[inline(always)]
    pub fn word(&self, offset: u32) -> u32 {
        peek(self.at(offset), Kind::Int) as u32
    }

    pub fn set_word(&self, offset: u32, word: u32) {
        poke(self.at(offset), Kind::Int, word.into());
    }

    /// The offset of `size` new zero bytes.
    pub fn allocate(&self, size: usize, align: u32) -> Result<u32> {
        let offset = self.used.get().next_multiple_of(align);
        if offset as usize + size > GLOBALS_SIZE {
            return Err(raise("java/lang/OutOfMemoryError", "Metaspace"));
        }
        self.used.set(offset + size as u32);
        Ok(offset)
    }
}
