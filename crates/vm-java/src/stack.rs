//! The frames of running methods, as the collector and stack traces see them.
//!
//! A Java call is a call on the machine's stack, whether it is interpreted or compiled. The
//! interpreter's registers lie in a stack of their own.

#![expect(unsafe_code)]

use std::cell::Cell;
use std::ptr::null;

use inlay_jit::Type;

use crate::class::Method;
use crate::code::Reg;
use crate::error::{Error, Result, raise_plain};
use crate::kind::Kind;
use crate::memory::{Ref, Region, peek, poke};
use crate::vm::Vm;

/// How much of the machine's stack Java code may use.
const STACK_BYTES: usize = 4 << 20;
/// How much more it takes to make an exception.
const RESERVE_BYTES: usize = 512 << 10;
/// What a VM's thread needs, with room for the compiler and the class loader on top.
pub const THREAD_BYTES: usize = 4 * STACK_BYTES;
/// A frame has at most 65,536 registers, and the machine's stack is the limit for small ones.
const REGISTER_BYTES: usize = 256 << 20;
const LARGEST_FRAME: usize = 8 << 16;

pub const STACK_OVERFLOW: &str = "java/lang/StackOverflowError";

/// The registers of one frame.
#[derive(Clone, Copy)]
pub struct Registers(pub usize);

impl Registers {
    #[inline(always)]
    fn at(self, reg: Reg) -> usize {
        self.0 + 8 * usize::from(reg)
    }

    #[inline(always)]
    pub fn get(self, reg: Reg) -> u64 {
        peek(self.at(reg), Kind::Long)
    }

    #[inline(always)]
    pub fn set(self, reg: Reg, bits: u64) {
        poke(self.at(reg), Kind::Long, bits);
    }

    /// The first `count` of them, until one is next set.
    pub fn slice<'a>(self, count: usize) -> &'a [u64] {
        // SAFETY: the register stack has room for the largest frame beyond its limit.
        unsafe { std::slice::from_raw_parts(self.0 as *const u64, count) }
    }

    #[inline(always)]
    pub fn int(self, reg: Reg) -> i32 {
        self.get(reg) as i32
    }

    #[inline(always)]
    pub fn object(self, reg: Reg) -> Ref {
        Ref(self.get(reg))
    }
}

/// An interpreted or native method that is running.
pub struct Frame {
    pub method: &'static Method,
    pub registers: Registers,
    types: &'static [Type],
    pub position: Cell<u32>,
    /// Whether compiled code has taken over at one of its loops.
    pub replaced: Cell<bool>,
    /// How many calls from compiled code to Rust were in progress when it began.
    depth: usize,
    caller: *const Frame,
}

pub struct Stack {
    region: Region,
    /// The address of the first free register.
    free: Cell<usize>,
    top: Cell<*const Frame>,
    in_reserve: Cell<bool>,
}

impl Stack {
    pub fn new() -> std::result::Result<Self, Error> {
        let region = Region::reserve(REGISTER_BYTES + 2 * LARGEST_FRAME)?;
        let (free, top) = (Cell::new(region.start), Cell::new(null()));
        Ok(Self { region, free, top, in_reserve: Cell::new(false) })
    }

    /// The registers of the next frame, where its caller puts the arguments. No collection may
    /// come between that and the call.
    #[inline(always)]
    pub fn next(&self) -> Registers {
        Registers(self.free.get())
    }

    /// The newest frame, for use before its method returns.
    pub fn top(&self) -> Option<&Frame> {
        // SAFETY: a frame is in the list only while `with_frame`, which owns it, is running.
        unsafe { self.top.get().as_ref() }
    }

    fn frames(&self) -> impl Iterator<Item = &Frame> {
        // SAFETY: a caller outlasts its callee.
        let all = std::iter::successors(self.top(), |frame| unsafe { frame.caller.as_ref() });
        all.filter(|frame| !frame.replaced.get())
    }
}

#[inline(always)]
fn stack_pointer() -> usize {
    let marker = 0u8;
    &raw const marker as usize
}

impl Vm {
    /// Starts counting the stack from here.
    pub fn limit_stack(&self) {
        self.context().stack_limit.set(stack_pointer() - STACK_BYTES);
    }

    #[inline(always)]
    pub fn check_stack(&self) -> Result {
        let is_full = stack_pointer() < self.context().stack_limit.get()
            || self.stack.free.get() > self.stack.region.start + REGISTER_BYTES;
        if is_full { Err(raise_plain(STACK_OVERFLOW)) } else { Ok(()) }
    }

    /// Runs `work` with more stack, unless that is in use already.
    pub fn with_reserve<T>(&self, work: impl FnOnce() -> T) -> T {
        let limit = &self.context().stack_limit;
        let (old_limit, was_in_reserve) = (limit.get(), self.stack.in_reserve.replace(true));
        limit.set(old_limit - if was_in_reserve { 0 } else { RESERVE_BYTES });
        let result = work();
        limit.set(old_limit);
        self.stack.in_reserve.set(was_in_reserve);
        result
    }

    /// Runs `work` in a new frame, whose registers are the next ones and have these types.
    #[inline(always)]
    pub fn with_frame<T>(
        &self,
        method: &'static Method,
        types: &'static [Type],
        work: impl FnOnce(&Frame) -> T,
    ) -> T {
        let (stack, registers) = (&self.stack, self.stack.next());
        let depth = self.compiled.with(|thread| thread.depth()).unwrap_or(0);
        let (position, replaced, caller) = (Cell::new(0), Cell::new(false), stack.top.get());
        let frame = Frame { method, registers, types, position, replaced, depth, caller };
        stack.top.set(&frame);
        stack.free.set(registers.0 + 8 * types.len());
        let result = work(&frame);
        stack.free.set(registers.0);
        stack.top.set(frame.caller);
        result
    }

    /// Gives `visit` the address of each reference in a frame.
    pub fn stack_roots(&self, visit: &mut dyn FnMut(usize)) {
        self.compiled
            .with(|thread| thread.roots(|place| visit(std::ptr::from_mut(place) as usize)));
        for frame in self.stack.frames() {
            for (reg, _) in (0..=Reg::MAX).zip(frame.types).filter(|it| *it.1 == Type::Ref) {
                visit(frame.registers.at(reg));
            }
        }
    }

    /// The running methods that a program can see, with their positions, from the innermost out.
    pub fn trace(&self, most: usize) -> Vec<(&'static Method, u32)> {
        let (mut trace, mut interpreted) = (Vec::new(), self.stack.frames().peekable());
        let mut add = |method: &'static Method, position| {
            trace.extend(
                (!method.class.is_spun && trace.len() < most).then_some((method, position)),
            );
            trace.len() < most
        };
        self.compiled.with(|thread| {
            thread.frames().all(|compiled| {
                while let Some(newer) = interpreted.next_if(|frame| frame.depth >= compiled.depth())
                {
                    add(newer.method, newer.position.get());
                }
                compiled.inlined().all(|site| add(self.method(site.method.0), site.pos))
            })
        });
        interpreted.all(|frame| add(frame.method, frame.position.get()));
        trace
    }
}
