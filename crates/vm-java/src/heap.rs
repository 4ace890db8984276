//! Allocation, and a copying collector with two spaces.
//!
//! Allocation bumps `Context::top` up to `Context::end`, here and in compiled code. Memory is
//! zeroed one small stretch ahead, so that it is in the cache when it is used.

use std::cell::{Cell, RefCell};

use crate::class::Class;
use crate::error::{Error, Result, raise};
use crate::kind::Kind;
use crate::memory::{self, ELEMENTS, HASH, LENGTH, Ref, Region, peek, poke};
use crate::vm::Vm;

const STRETCH: usize = 16 << 10;
/// A space has this many spare bytes, so that a smaller object can be copied as one of this size.
const SMALL: usize = 48;
/// How far rebuilt objects may go beyond the end of a space. Failing to make one would skip handlers.
const OVERDRAFT: usize = 16 << 20;
/// Class ids are even, so a header with this bit is the new address of a copied object.
const FORWARDED: u64 = 1;
pub const NEGATIVE_SIZE: &str = "java/lang/NegativeArraySizeException";
pub const HEAP_SPACE: &str = "Java heap space";

pub struct Heap {
    spaces: [Region; 2],
    current: Cell<usize>,
    /// The address at which the next collection starts.
    limit: Cell<usize>,
    /// The offsets of the globals that hold references.
    globals: RefCell<Vec<u32>>,
    held: RefCell<Vec<Ref>>,
    last_hash: Cell<u32>,
    /// Whether every allocation collects.
    pub stress: Cell<bool>,
}

impl Heap {
    pub fn new(size: usize) -> std::result::Result<Self, Error> {
        let space = || {
            Ok(Region {
                size: size & !7,
                ..Region::reserve(size.saturating_add(OVERDRAFT + SMALL))?.prefer_large_pages()
            })
        };
        let spaces = [space()?, space()?];
        Ok(Self {
            limit: Cell::new(spaces[0].start + room_for(0).min(spaces[0].size)),
            spaces,
            current: Cell::new(0),
            globals: RefCell::default(),
            held: RefCell::default(),
            last_hash: Cell::new(0x2545_f491),
            stress: Cell::new(false),
        })
    }

    pub fn space(&self) -> &Region {
        &self.spaces[self.current.get()]
    }

    pub fn identity_hash(&self, object: Ref) -> u64 {
        while peek(object.at(HASH), Kind::Int) == 0 {
            let mut bits = self.last_hash.get();
            bits ^= bits << 13;
            bits ^= bits >> 17;
            bits ^= bits << 5;
            self.last_hash.set(bits);
            poke(object.at(HASH), Kind::Int, (bits >> 1).into());
        }
        peek(object.at(HASH), Kind::Int)
    }

    /// Keeps track of an object while Rust code allocates.
    pub fn hold(&self, object: Ref) -> Held<'_> {
        let mut held = self.held.borrow_mut();
        held.push(object);
        Held { heap: self, index: held.len() - 1 }
    }
}

/// A reference that collections update. These must be dropped in reverse order.
pub struct Held<'a> {
    heap: &'a Heap,
    index: usize,
}

impl Held<'_> {
    pub fn get(&self) -> Ref {
        self.heap.held.borrow()[self.index]
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.heap.held.borrow_mut().truncate(self.index);
    }
}

/// How much may be allocated before the next collection. Each copies all that is live, so the room
/// is generous while memory is cheap.
fn room_for(live: usize) -> usize {
    (24 * live).clamp(8 << 20, 256 << 20).max(3 * live)
}

fn array_size(kind: Kind, length: usize) -> usize {
    (ELEMENTS as usize + (length << kind.shift())).next_multiple_of(8)
}

impl Vm {
    /// A new global that holds a reference.
    pub fn new_root(&self) -> Result<u32> {
        let offset = self.globals.allocate(8, 8)?;
        self.add_root(offset);
        Ok(offset)
    }

    pub fn add_root(&self, offset: u32) {
        self.heap.globals.borrow_mut().push(offset);
    }

    pub fn root(&self, offset: u32) -> Ref {
        Ref(peek(self.globals.at(offset), Kind::Ref))
    }

    pub fn set_root(&self, offset: u32, object: Ref) {
        poke(self.globals.at(offset), Kind::Ref, object.0);
    }

    #[inline]
    pub fn new_object(&self, class: &Class) -> Result<Ref> {
        self.allocate(class, class.size as usize)
    }

    pub fn new_array(&self, class: &Class, length: i32) -> Result<Ref> {
        if length < 0 {
            return Err(raise(NEGATIVE_SIZE, length));
        }
        let array = self.allocate(class, array_size(class.element_kind(), length as usize))?;
        poke(array.at(LENGTH), Kind::Int, length as u64);
        Ok(array)
    }

    /// An array of `lengths[0]` arrays of `lengths[1]`, and so on.
    pub fn new_arrays(&self, class: &Class, lengths: &[i32]) -> Result<Ref> {
        let negative = lengths.iter().find(|&&length| length < 0);
        let array = self.heap.hold(self.new_array(class, *negative.unwrap_or(&lengths[0]))?);
        if let Some(element) = class.element.filter(|_| lengths.len() > 1) {
            for index in 0..lengths[0] as usize {
                let inner = self.new_arrays(element, &lengths[1..])?;
                poke(array.get().element(Kind::Ref, index), Kind::Ref, inner.0);
            }
        }
        Ok(array.get())
    }

    pub fn clone_object(&self, object: Ref) -> Result<Ref> {
        let (class, original) = (self.class_of(object), self.heap.hold(object));
        let size = size_of_object(class, object);
        let clone = self.allocate(class, size)?;
        memory::copy(original.get().at(8), clone.at(8), size - 8);
        Ok(clone)
    }

    /// Makes sure that the next object, or array of this length, fits even in a full heap.
    pub fn overdraw(&self, class: &Class, length: usize) -> Result {
        let size = class.element.map_or(class.size as usize, |it| array_size(it.kind, length));
        self.reserve(size, OVERDRAFT)
    }

    #[inline]
    fn reserve(&self, size: usize, overdraft: usize) -> Result {
        let context = self.context();
        let fits = context.top.get() + size <= context.end.get();
        if fits { Ok(()) } else { self.make_room(size, overdraft) }
    }

    #[inline]
    fn allocate(&self, class: &Class, size: usize) -> Result<Ref> {
        let context = self.context();
        self.reserve(size, 0)?;
        let object = Ref(context.top.replace(context.top.get() + size) as u64);
        poke(object.at(0), Kind::Int, class.id().into());
        Ok(object)
    }

    #[cold]
    fn make_room(&self, size: usize, overdraft: usize) -> Result {
        let (context, heap) = (self.context(), &self.heap);
        if heap.stress.get() || context.top.get() + size > heap.limit.get() {
            self.collect(size);
            let needed = context.top.get() + size;
            if needed > heap.limit.get() + overdraft {
                return Err(raise("java/lang/OutOfMemoryError", HEAP_SPACE));
            }
            heap.limit.set(heap.limit.get().max(needed));
        }
        let ahead = if heap.stress.get() { 0 } else { STRETCH };
        let end = (context.top.get() + size + ahead).min(heap.limit.get());
        let old_end = context.end.replace(end);
        memory::zero(old_end, end - old_end);
        Ok(())
    }

    /// Copies what is live to the other space, and leaves room for `wanted` bytes if it can.
    pub fn collect(&self, wanted: usize) {
        let (context, heap) = (self.context(), &self.heap);
        let old = heap.space().start..context.top.get();
        heap.current.set(1 - heap.current.get());
        let space = heap.space();
        let mut copier = Copier { vm: self, free: space.start };

        for &offset in heap.globals.borrow().iter() {
            copier.update(self.globals.at(offset));
        }
        for held in heap.held.borrow_mut().iter_mut() {
            *held = copier.moved(*held);
        }
        context.exception.set(copier.moved(context.exception.get()));
        self.stack_roots(&mut |address| copier.update(address));
        let mut scan = space.start;
        while scan < copier.free {
            scan += copier.scan(Ref(scan as u64));
        }

        if heap.stress.get() {
            // A reference that was missed then fails at once.
            memory::zero(old.start, old.len());
        }
        let live = scan - space.start;
        let size = live + wanted + room_for(live);
        heap.limit.set(space.start + size.min(space.size));
        context.top.set(scan);
        context.end.set(scan);
        self.stats.borrow_mut().collections += 1;
    }
}

#[inline(always)]
fn size_of_object(class: &Class, object: Ref) -> usize {
    match class.element {
        Some(element) => array_size(element.kind, object.length()),
        None => class.size as usize,
    }
}

struct Copier<'a> {
    vm: &'a Vm,
    free: usize,
}

impl Copier<'_> {
    #[inline(always)]
    fn moved(&mut self, object: Ref) -> Ref {
        if object.is_null() {
            return object;
        }
        let header = peek(object.at(0), Kind::Long);
        if header & FORWARDED != 0 {
            return Ref(header ^ FORWARDED);
        }
        let (copy, size) = (self.free, size_of_object(self.vm.class_of(object), object));
        // Most objects are small, and a copy of a fixed size needs no call.
        if size <= SMALL {
            memory::copy(object.at(0), copy, SMALL)
        } else {
            memory::copy(object.at(0), copy, size)
        }
        poke(object.at(0), Kind::Long, copy as u64 | FORWARDED);
        self.free += size;
        Ref(copy as u64)
    }

    #[inline(always)]
    fn update(&mut self, address: usize) {
        poke(address, Kind::Ref, self.moved(Ref(peek(address, Kind::Ref))).0);
    }

    /// Updates the references in a copied object, and returns its size.
    fn scan(&mut self, object: Ref) -> usize {
        let class = self.vm.class_of(object);
        if class.element.is_some_and(|element| element.kind == Kind::Ref) {
            (0..object.length()).for_each(|index| self.update(object.element(Kind::Ref, index)));
        }
        class.references.iter().for_each(|&offset| self.update(object.at(offset)));
        size_of_object(class, object)
    }
}
