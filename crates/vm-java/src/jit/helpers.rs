//! The Rust functions that compiled code calls.

use std::cell::UnsafeCell;

use inlay_jit::{Exit, Jit, JitError, SingleThreadMemory, Symbol, Thread, Thrown, VmContext};

use crate::class::Class;
use crate::error::{Abrupt, Result};
use crate::memory::{self, Context, ELEMENTS, Ref};
use crate::native::{Native, copy_array};
use crate::vm::Vm;

/// The helpers that may collect or throw, and so are called through a runtime stub.
#[derive(Clone, Copy)]
pub enum Helper {
    Deoptimize,
    /// Calls the method that the context names, with the arguments there.
    Interpret,
    /// Takes a class id and, for an array, a length.
    New,
    /// Takes a class id, and how many lengths are among the context's arguments.
    NewArrays,
    Throw,
}

impl Helper {
    pub fn symbol(self) -> Symbol {
        Symbol(self as u32)
    }
}

/// The VM's one thread, as the code cache knows it.
#[derive(Default)]
pub struct ThreadCell(UnsafeCell<Option<Thread>>);

impl ThreadCell {
    /// Runs `work`, which must not run Java code, if there is a compiler.
    #[inline(always)]
    pub fn with<T>(&self, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
        // SAFETY: neither this nor the runtime keeps the thread borrowed while Java code runs.
        unsafe { &mut *self.0.get() }.as_mut().map(work)
    }
}

/// What the pinned register points to. It lies at the start of the global area and has no size, so
/// that an exclusive borrow of it claims none of that.
pub struct Pinned;

impl Pinned {
    pub fn vm(&self) -> &'static Vm {
        let context = std::ptr::with_exposed_provenance::<Context>(std::ptr::from_ref(self).addr());
        // SAFETY: the only `Pinned` is at the address of a context, whose VM is never freed.
        unsafe { &*((*context).vm.get() as *const Vm) }
    }
}

impl VmContext for Pinned {
    fn thread(&mut self) -> &mut Thread {
        // SAFETY: as in `ThreadCell::with`.
        unsafe { &mut *self.vm().compiled.0.get() }.as_mut().expect("the compiler has started")
    }

    /// The kind has a class id in its low half, and in the other an array's length, or 1 for a box.
    fn allocate(&mut self, object: &inlay_jit::Rebuilt<'_>) -> std::result::Result<u64, Thrown> {
        let (vm, class) = (self.vm(), self.vm().class(object.kind as u32));
        let is_box = class.element.is_none() && object.kind >> 32 != 0;
        let cached =
            vm.cache_of(class).filter(|_| is_box).and_then(|cache| cache.holds(vm, object));
        let length = (object.kind >> 32) as i32;
        let make = || {
            vm.deliver(vm.overdraw(class, length as usize))?;
            vm.new_for_code(class, length)
        };
        cached.map_or_else(make, Ok)
    }
}

impl Vm {
    pub(super) fn pinned(&self) -> &'static mut Pinned {
        // SAFETY: any address but null will do for a type with no size.
        unsafe { &mut *(self.globals.at(0) as *mut Pinned) }
    }

    /// An object, or an array of this length.
    fn new_for_code(&self, class: &Class, length: i32) -> std::result::Result<u64, Thrown> {
        let is_array = class.element.is_some();
        let object = if is_array { self.new_array(class, length) } else { self.new_object(class) };
        self.deliver(object).map(|object| object.0)
    }

    /// Hands an outcome to compiled code. One that is no exception waits until that has unwound.
    pub(super) fn deliver<T>(&self, outcome: Result<T>) -> std::result::Result<T, Thrown> {
        outcome.map_err(|abrupt| {
            let caught = self.catch(abrupt).map_err(|stop| self.stopping.set(Some(stop)));
            self.context().exception.set(caught.unwrap_or(Ref::NULL));
            Thrown
        })
    }

    /// What compiled code has thrown.
    pub(super) fn take_abrupt(&self) -> Box<Abrupt> {
        self.stopping.take().unwrap_or_else(|| Abrupt::Thrown.into())
    }
}

pub fn install(vm: &Vm, jit: &mut Jit<SingleThreadMemory>) -> std::result::Result<(), JitError> {
    inlay_jit::check_host(&vm.config.target, Helper::Throw.symbol().0 + 1)?;
    // SAFETY: nothing has used the thread yet.
    unsafe { *vm.compiled.0.get() = Some(jit.cache.thread()?) };
    jit.install_deopt_helper(super::deopt::deoptimize)?;
    jit.install_helper(Helper::Interpret.symbol(), interpret)?;
    jit.install_helper(Helper::New.symbol(), new)?;
    jit.install_helper(Helper::NewArrays.symbol(), new_arrays)?;
    jit.install_helper(Helper::Throw.symbol(), throw)?;
    let context = vm.context();
    context.leaf.set(leaf as *const () as usize);
    context.can_store.set(can_store as *const () as usize);
    context.copy_array.set(copy as *const () as usize);
    context.fill.set(fill as *const () as usize);
    context.mismatch.set(mismatch as *const () as usize);
    context.remainder.set(remainder as *const () as usize);
    Ok(())
}

type Served = std::result::Result<(), Thrown>;

fn interpret(pinned: &mut Pinned, exit: &mut Exit) -> Served {
    let (vm, context) = (pinned.vm(), pinned.vm().context());
    let method = vm.method(context.callee.get());
    vm.stop_waiting(method);
    let args = (0..).zip(&context.arguments[..method.params.len()]);
    args.for_each(|(reg, bits)| vm.stack.next().set(reg, bits.get()));
    let outcome = vm.disturb().and_then(|()| vm.invoke(method, None));
    vm.deliver(outcome).map(|bits| exit.set_result(0, bits))
}

fn new(pinned: &mut Pinned, exit: &mut Exit) -> Served {
    let object = pinned.vm().new_for_code(pinned.vm().class(exit.arg(0)), exit.arg(1));
    object.map(|object| exit.set_result(0, object))
}

fn new_arrays(pinned: &mut Pinned, exit: &mut Exit) -> Served {
    let vm = pinned.vm();
    let lengths = &vm.context().arguments[..exit.arg::<u32>(1) as usize];
    let lengths: Vec<_> = lengths.iter().map(|length| length.get() as i32).collect();
    vm.deliver(vm.new_arrays(vm.class(exit.arg(0)), &lengths)).map(|it| exit.set_result(0, it.0))
}

fn throw(pinned: &mut Pinned, exit: &mut Exit) -> Served {
    pinned.vm().context().exception.set(Ref(exit.arg(0)));
    Err(Thrown)
}

extern "C" fn leaf(vm: &Vm, method: u32, a: u64, b: u64) -> u64 {
    match vm.method(method).native {
        Some(Native::Leaf(work)) => work(vm, a, b),
        _ => unreachable!("only a leaf is called as one"),
    }
}

extern "C" fn can_store(vm: &Vm, array: Ref, value: Ref) -> u32 {
    vm.can_store(array, value).into()
}

/// Returns whether it failed.
extern "C" fn copy(vm: &Vm, from: Ref, start: i32, to: Ref, at: i32, length: i32) -> u32 {
    // A negative number becomes too large, so the usual case takes few tests.
    let [start_index, at_index, count] = [start, at, length].map(|it| it as u32 as usize);
    if !from.is_null()
        && !to.is_null()
        && from.class_id() == to.class_id()
        && let Some(&Class { kind, .. }) = vm.class_of(from).element
        && start_index + count <= from.length()
        && at_index + count <= to.length()
    {
        memory::copy(
            from.element(kind, start_index),
            to.element(kind, at_index),
            count << kind.shift(),
        );
        return 0;
    }
    copy_array(vm, (from, start), (to, at), length).is_err().into()
}

extern "C" fn fill(array: Ref, start: u32, end: u32, bits: u64, shift: u32) {
    let (address, count) =
        (array.at(ELEMENTS) + ((start as usize) << shift), (end - start) as usize);
    match shift {
        _ if bits == 0 => memory::zero(address, count << shift),
        0 => memory::fill(address, count, bits as u8),
        1 => memory::fill(address, count, bits as u16),
        2 => memory::fill(address, count, bits as u32),
        _ => memory::fill(address, count, bits),
    }
}

/// The index of the first elements that differ, or -1 to say that none are left to compare.
extern "C" fn mismatch(a: Ref, a_at: u64, b: Ref, b_at: u64, count: u32, shift: u32) -> i32 {
    let addresses = [a.0.wrapping_add(a_at), b.0.wrapping_add(b_at)].map(|it| it as usize);
    memory::mismatch(addresses, (count as usize) << shift).map_or(-1, |at| (at >> shift) as i32)
}

extern "C" fn remainder(a: f64, b: f64) -> f64 {
    a % b
}
