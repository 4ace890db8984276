//! A program as bytecode for a stack machine. It never changes, so threads can share it.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::Range;

use inlay_jit::IntCond;
use inlay_jit::ic::{ClassId, Counters, MethodId, Site, SiteKind};
use inlay_jit::inline::info::MethodFlags;
use inlay_jit::inline::{Location, MethodKind};

use crate::value::{STRING, Value};

/// The most arguments of a call, with its receiver.
pub const MAX_ARGS: usize = 16;

/// An instruction. Its position is its index in its method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(Value),
    Pop,
    Dup,
    Local(u32),
    SetLocal(u32),
    Global(u32),
    SetGlobal(u32),
    /// A slot of the running closure, which is local 0.
    Captured(u32),
    /// A slot of an object that is known to have it. All other access to fields is a `Send`.
    Field(u32),
    SetField(u32),
    Index,
    SetIndex,
    /// Makes an object, closure or array of the top values.
    New(ClassId, u32),
    Arith(Arith),
    Compare(IntCond),
    Jump(u32),
    /// Jumps unless two values compare so, or with no comparison unless one is true.
    JumpUnless(Option<IntCond>, u32),
    /// Goes back to the head of one of [`Program::loops`].
    Loop(u32),
    /// Calls a built-in function, or a module's top-level code.
    Call(MethodId),
    /// Calls whatever the receiver's class has for one of [`Program::selectors`].
    Send(u32),
    Return,
    Throw,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arith {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
}

/// A built-in function. They are the first methods of every program, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltIn {
    Array,
    Collect,
    Len,
    Max,
    Print,
    PrintTrace,
}

/// What the VM itself throws. Their messages are the first strings of every program.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    NotInt,
    NotArray,
    Overflow,
    DivisionByZero,
    OutOfRange,
    StackOverflow,
    OutOfMemory,
    Output,
}

impl Fault {
    pub const MESSAGES: [&str; 8] = [
        "expected an integer",
        "expected an array",
        "integer overflow",
        "division by zero",
        "index out of range",
        "stack overflow",
        "out of memory",
        "cannot write the output",
    ];

    pub fn value(self) -> Value {
        Value::atom(STRING, self as u32)
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

#[derive(Debug, Default)]
pub struct Method {
    pub name: String,
    pub kind: MethodKind,
    pub built_in: Option<BuiltIn>,
    /// The arguments are the first locals.
    pub args: usize,
    pub locals: usize,
    /// Empty for a built-in function that is written in Rust.
    pub code: Vec<Op>,
    /// Where each instruction came from. Empty if the VM made the method, and then traces omit it.
    pub places: Vec<Place>,
    /// The number of the module that it was linked from.
    pub module: Option<usize>,
    /// Each `try` with its `catch`, innermost first.
    pub handlers: Vec<(Range<u32>, u32)>,
    pub fingerprint: u64,
    pub flags: MethodFlags,
    /// Its class, if that has inline info.
    pub owner: Option<ClassId>,
}

impl Method {
    pub fn hash_code(&self) -> u64 {
        struct Fnv(u64);
        impl Hasher for Fnv {
            fn write(&mut self, bytes: &[u8]) {
                let mix = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
                self.0 = bytes.iter().fold(self.0, mix);
            }
            fn finish(&self) -> u64 {
                self.0
            }
        }
        let mut hasher = Fnv(0xcbf2_9ce4_8422_2325);
        self.code.hash(&mut hasher);
        hasher.finish()
    }

    /// Counters for each branch and call.
    pub fn counters(&self, id: MethodId) -> inlay_jit::Result<Counters> {
        let site = |(pos, op)| match op {
            &Op::JumpUnless(..) | Op::Loop(_) => Some(Site::new(pos, SiteKind::Branch)),
            Op::Call(_) => Some(Site::new(pos, SiteKind::Call)),
            Op::Send(_) => Some(Site::new(pos, SiteKind::Virtual)),
            _ => None,
        };
        let sites: Vec<_> = (0..).zip(&self.code).filter_map(site).collect();
        Counters::new(id, self.fingerprint, &sites)
    }
}

#[derive(Debug, Default)]
pub struct Class {
    pub name: String,
    pub base: Option<ClassId>,
    /// Each function has a class of its own, with the one method `call`.
    pub is_function: bool,
    /// What its inline info says: that nothing extends it, and that it is a function literal's.
    pub is_final: bool,
    pub is_closure: bool,
    /// By selector.
    pub methods: BTreeMap<u32, MethodId>,
}

/// A name with a number of arguments.
#[derive(Debug)]
pub struct Selector {
    pub args: usize,
    /// The method that passes the call on to the receiver's `missing`.
    pub dispatcher: Option<MethodId>,
    /// What to throw if nothing takes the call.
    pub error: Value,
}

/// A program that is ready to run.
#[derive(Debug, Default)]
pub struct Program {
    /// The path of its source, for debuggers and listings.
    pub file: String,
    pub(crate) methods: Vec<Method>,
    pub(crate) classes: Vec<Class>,
    pub(crate) selectors: Vec<Selector>,
    pub(crate) strings: Vec<String>,
    /// The head of each loop.
    pub(crate) loops: Vec<Location>,
    pub(crate) globals: usize,
    pub(crate) main: MethodId,
    /// The selector of `missing(name, arguments)`.
    pub(crate) missing: u32,
}

impl Program {
    /// The name of a method in a log or a profile.
    pub fn name(&self, method: MethodId) -> Option<&str> {
        self.methods.get(method.0 as usize).map(|method| &*method.name)
    }

    pub(crate) fn method(&self, id: MethodId) -> &Method {
        &self.methods[id.0 as usize]
    }

    pub(crate) fn class(&self, id: ClassId) -> &Class {
        &self.classes[id.0 as usize]
    }

    /// The method that a `Send` reaches. The class may come from a profile, and so be any number.
    pub(crate) fn lookup(&self, class: ClassId, selector: u32) -> Option<MethodId> {
        let first = self.classes.get(class.0 as usize);
        let chain = core::iter::successors(first, |class| Some(self.class(class.base?)));
        let find = |selector| chain.clone().find_map(|class| class.methods.get(&selector).copied());
        find(selector)
            .or_else(|| find(self.missing).and(self.selectors[selector as usize].dispatcher))
    }
}
