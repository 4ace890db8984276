//! The form in which methods are interpreted and compiled.
//!
//! Bytecode is decoded once, into instructions on registers. A register keeps one type for the
//! whole method, so the collector needs no map for each position, and neither the interpreter nor
//! the translator sees an operand stack. A method's arguments arrive in its first registers.

mod decode;
mod instructions;
mod spin;
mod stack;

use std::cell::{Cell, OnceCell};

use inlay_jit::ic::{Counters, MethodId, Site, SiteId, SiteKind};
use inlay_jit::{IntCond, Opcode, Type};
use noak::reader::cpool::Item;

pub use self::stack::conversion;
use crate::class::file::{Constant, Symbol};
use crate::class::{Class, Field, Method, Target};
use crate::kind::Kind;
use crate::vm::leak;

pub type Reg = u16;

/// A name, and what it stands for once an instruction has needed that.
pub struct Link<T> {
    pub symbol: Symbol,
    pub target: OnceCell<T>,
}

pub type ClassLink = &'static Link<&'static Class>;
pub type FieldLink = &'static Link<&'static Field>;

impl<T> Link<T> {
    fn new(symbol: Symbol) -> Self {
        Self { symbol, target: OnceCell::new() }
    }
}

fn class_link(class: &'static str) -> ClassLink {
    leak(Link::new(Symbol { class, name: "", descriptor: "" }))
}

pub struct Literal {
    pub units: Vec<u16>,
    /// The global that holds the string.
    pub root: OnceCell<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Invoke {
    Static,
    Special,
    Virtual,
    Interface,
    /// With the index of its bootstrap method.
    Dynamic(u16),
}

pub struct Call {
    pub invoke: Invoke,
    pub link: Link<Target>,
    pub args: Box<[Reg]>,
}

impl Call {
    pub fn has_receiver(&self) -> bool {
        !matches!(self.invoke, Invoke::Static | Invoke::Dynamic(_))
    }

    /// Whether the callee can depend on the receiver's class.
    pub fn is_virtual(&self) -> bool {
        matches!(self.invoke, Invoke::Virtual | Invoke::Interface)
    }
}

pub struct Arrays {
    pub class: ClassLink,
    pub lengths: Box<[Reg]>,
}

pub struct Switch {
    /// Sorted. Each key's target has the same index, and the default's comes last.
    pub keys: Box<[i32]>,
    pub targets: Box<[u32]>,
}

/// How a comparison of floats treats a NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nan {
    Less,
    Greater,
}

/// An instruction. Arithmetic borrows the IR's opcodes, whose meaning is Java's too.
#[derive(Clone, Copy)]
pub enum Op {
    Const {
        dst: Reg,
        bits: u64,
    },
    Move {
        dst: Reg,
        src: Reg,
    },
    Increment {
        reg: Reg,
        by: i32,
    },
    /// Arithmetic or a conversion. With one operand, `b` repeats it.
    Arith {
        op: Opcode,
        from: Type,
        to: Type,
        dst: Reg,
        a: Reg,
        b: Reg,
    },
    FloatRemainder {
        ty: Type,
        dst: Reg,
        a: Reg,
        b: Reg,
    },
    /// -1, 0 or 1.
    Compare {
        ty: Type,
        nan: Nan,
        dst: Reg,
        a: Reg,
        b: Reg,
    },
    /// With no `b`, it compares with zero or null.
    If {
        cond: IntCond,
        ty: Type,
        nan: Nan,
        a: Reg,
        b: Option<Reg>,
        target: u32,
    },
    Goto {
        target: u32,
    },
    /// An index into the body's switches.
    Switch {
        key: Reg,
        table: u32,
    },
    /// The head of a loop, where the interpreter counts and may enter compiled code.
    Loop,
    Return {
        value: Option<Reg>,
    },
    Throw {
        exception: Reg,
    },
    /// The first instruction of a landing, which takes the exception.
    Catch {
        dst: Reg,
    },
    String {
        dst: Reg,
        literal: &'static Literal,
    },
    Mirror {
        dst: Reg,
        class: ClassLink,
    },
    GetField {
        dst: Reg,
        object: Reg,
        field: FieldLink,
    },
    PutField {
        object: Reg,
        value: Reg,
        field: FieldLink,
    },
    GetStatic {
        dst: Reg,
        field: FieldLink,
    },
    PutStatic {
        value: Reg,
        field: FieldLink,
    },
    GetElement {
        kind: Kind,
        dst: Reg,
        array: Reg,
        index: Reg,
    },
    PutElement {
        kind: Kind,
        array: Reg,
        index: Reg,
        value: Reg,
    },
    Length {
        dst: Reg,
        array: Reg,
    },
    New {
        dst: Reg,
        class: ClassLink,
    },
    NewArray {
        dst: Reg,
        length: Reg,
        class: ClassLink,
    },
    NewArrays {
        dst: Reg,
        arrays: &'static Arrays,
    },
    Cast {
        object: Reg,
        class: ClassLink,
    },
    InstanceOf {
        dst: Reg,
        object: Reg,
        class: ClassLink,
    },
    /// All that is left of a monitor when there is one thread.
    NullCheck {
        object: Reg,
    },
    Call {
        dst: Option<Reg>,
        call: &'static Call,
    },
    Unsupported {
        feature: &'static &'static str,
    },
}

impl Op {
    /// The register that it sets without reading.
    pub fn dst_mut(&mut self) -> Option<&mut Reg> {
        match self {
            Self::Const { dst, .. }
            | Self::Move { dst, .. }
            | Self::Arith { dst, .. }
            | Self::FloatRemainder { dst, .. }
            | Self::Compare { dst, .. }
            | Self::Catch { dst }
            | Self::String { dst, .. }
            | Self::Mirror { dst, .. }
            | Self::GetField { dst, .. }
            | Self::GetStatic { dst, .. }
            | Self::GetElement { dst, .. }
            | Self::Length { dst, .. }
            | Self::New { dst, .. }
            | Self::NewArray { dst, .. }
            | Self::NewArrays { dst, .. }
            | Self::InstanceOf { dst, .. } => Some(dst),
            Self::Call { dst, .. } => dst.as_mut(),
            _ => None,
        }
    }

    /// Visits the registers that it reads.
    pub fn operands(self, mut visit: impl FnMut(Reg)) {
        let regs: &[Reg] = match self {
            Self::Move { src: a, .. }
            | Self::Increment { reg: a, .. }
            | Self::If { a, b: None, .. }
            | Self::Switch { key: a, .. }
            | Self::Return { value: Some(a) }
            | Self::Throw { exception: a }
            | Self::GetField { object: a, .. }
            | Self::PutStatic { value: a, .. }
            | Self::Length { array: a, .. }
            | Self::NewArray { length: a, .. }
            | Self::Cast { object: a, .. }
            | Self::InstanceOf { object: a, .. }
            | Self::NullCheck { object: a } => &[a],
            Self::Arith { a, b, .. }
            | Self::FloatRemainder { a, b, .. }
            | Self::Compare { a, b, .. }
            | Self::If { a, b: Some(b), .. }
            | Self::PutField { object: a, value: b, .. }
            | Self::GetElement { array: a, index: b, .. } => &[a, b],
            Self::PutElement { array, index, value, .. } => &[array, index, value],
            Self::NewArrays { arrays, .. } => &arrays.lengths,
            Self::Call { call, .. } => &call.args,
            _ => &[],
        };
        regs.iter().for_each(|&reg| visit(reg));
    }

    /// Whether every name in it has been resolved.
    pub fn is_linked(self) -> bool {
        match self {
            Self::String { literal, .. } => literal.root.get().is_some(),
            Self::Mirror { class, .. }
            | Self::New { class, .. }
            | Self::NewArray { class, .. }
            | Self::Cast { class, .. }
            | Self::InstanceOf { class, .. } => class.target.get().is_some(),
            Self::NewArrays { arrays, .. } => arrays.class.target.get().is_some(),
            Self::GetField { field, .. }
            | Self::PutField { field, .. }
            | Self::GetStatic { field, .. }
            | Self::PutStatic { field, .. } => field.target.get().is_some(),
            Self::Call { call, .. } => call.link.target.get().is_some(),
            _ => true,
        }
    }

    /// Whether control never goes on to the next instruction.
    pub fn stops(self) -> bool {
        use Op::*;
        matches!(
            self,
            Goto { .. } | Switch { .. } | Return { .. } | Throw { .. } | Unsupported { .. }
        )
    }

    pub fn may_throw(self) -> bool {
        match self {
            Self::Arith { op, .. } => matches!(op, Opcode::SDiv | Opcode::SRem),
            Self::Const { .. }
            | Self::Move { .. }
            | Self::Increment { .. }
            | Self::FloatRemainder { .. }
            | Self::Compare { .. }
            | Self::If { .. }
            | Self::Goto { .. }
            | Self::Switch { .. }
            | Self::Loop
            | Self::Return { .. }
            | Self::Catch { .. } => false,
            _ => true,
        }
    }
}

/// What is known of an instruction beside its meaning.
pub struct Note {
    /// Where it comes from in the class file's bytecode.
    pub bci: u16,
    /// Where an exception goes from here. That landing tests the handlers' classes in turn, and
    /// throws the exception again if none suits.
    pub landing: Option<u32>,
    /// What counts it, if it is a branch or a call.
    pub site: SiteId,
    /// Whether it is a type test that has been given null.
    pub saw_null: Cell<bool>,
}

#[derive(Default)]
pub struct Body {
    pub ops: Vec<Op>,
    pub notes: Vec<Note>,
    pub switches: Vec<Switch>,
    /// The type of each register.
    pub types: Vec<Type>,
    /// The registers that stand for the operand stack, which a handler finds empty.
    pub temporaries: Vec<Reg>,
    /// The length of the bytecode.
    pub size: u32,
    /// Its hash.
    pub fingerprint: u64,
}

impl Body {
    /// What counts an instruction, if it is a branch or a call.
    fn site(&self, position: usize) -> Option<Site> {
        let kind = match self.ops[position] {
            Op::If { .. } => SiteKind::Branch,
            Op::Switch { table, .. } => {
                let cases = self.switches[table as usize].keys.len();
                return Some(Site::switch(position as u32, cases as u32));
            }
            Op::Call { call, .. } if call.is_virtual() => SiteKind::Virtual,
            Op::Call { .. } => SiteKind::Call,
            _ => return None,
        };
        Some(Site::new(position as u32, kind))
    }
}

impl Method {
    fn set_body(&'static self, mut body: Body) -> &'static Body {
        let mut sites = 0;
        for position in 0..body.ops.len() {
            body.notes[position].site = SiteId(sites);
            sites += u32::from(body.site(position).is_some());
        }
        // The bytecode follows two 16-bit limits and its length.
        let code = self.code.as_ref().and_then(|it| it.content().get(8..8 + body.size as usize));
        let mix = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        body.fingerprint = code.unwrap_or_default().iter().fold(body.size.into(), mix);
        body.ops.shrink_to_fit();
        body.notes.shrink_to_fit();
        self.body.get_or_init(|| leak(body))
    }

    /// Its profile, once it has a body. Only a method that is interpreted needs one.
    #[inline]
    pub fn counters(&self) -> &'static Counters {
        self.counters.get_or_init(|| {
            let body = self.body.get().expect("the method has been decoded");
            let sites: Vec<_> = (0..body.ops.len()).filter_map(|it| body.site(it)).collect();
            let counters = Counters::new(MethodId(self.id), body.fingerprint, &sites);
            leak(counters.expect("a method has few sites, all different"))
        })
    }
}

/// The type and bits of a numeric constant.
pub fn number(constant: &Constant) -> Option<(Type, u64)> {
    Some(match constant {
        Item::Integer(it) => (Type::I32, (it.value as u32).into()),
        Item::Long(it) => (Type::I64, it.value as u64),
        Item::Float(it) => (Type::F32, it.value.to_bits().into()),
        Item::Double(it) => (Type::F64, it.value.to_bits()),
        _ => return None,
    })
}
