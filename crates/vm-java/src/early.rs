//! Links and initialises before `main` starts, as far as the program cannot notice. Code from a stored
//! profile then has fewer reasons to leave for the interpreter.

use crate::class::{Class, Linking, Method, State};
use crate::code::{Invoke, Op};
use crate::vm::Vm;

const INITIALIZER: (&str, &str) = ("<clinit>", "()V");
/// How deeply the calls of an initialiser are looked into.
const MAX_DEPTH: u32 = 4;

impl Class {
    /// Whether `is_silent` holds for each initialiser that initialising this class would run.
    fn initializes_silently(&'static self, is_silent: impl Fn(&'static Method) -> bool) -> bool {
        self.supertypes().all(|it| match it.state.get() {
            State::Loaded => it.method(INITIALIZER).is_none_or(&is_silent),
            state => state == State::Initialized,
        })
    }
}

impl Vm {
    /// Links the wanted instructions of a method. What fails here is left to fail when it is reached.
    pub fn link_early(&self, method: &'static Method, is_wanted: impl Fn(usize) -> bool) {
        let ops = method.body().map_or(&[][..], |body| &body.ops).iter().enumerate();
        for (_, &op) in ops.filter(|(position, op)| is_wanted(*position) && !op.is_linked()) {
            let initialized = match op {
                Op::New { class, .. } => Some(class.symbol.class),
                Op::GetStatic { field, .. } | Op::PutStatic { field, .. } => {
                    Some(field.symbol.class)
                }
                Op::Call { call, .. } if call.invoke == Invoke::Static => {
                    Some(call.link.symbol.class)
                }
                _ => None,
            };
            if let Some(Ok(class)) = initialized.map(|name| self.load(name)) {
                self.initialize_early(class);
            }
            let _ = self.link(method, op, initialized.map_or(Linking::Ahead, |_| Linking::Quiet));
        }
    }

    /// Initialises a class if that runs no code, or only such code of the JDK as makes constants.
    pub fn initialize_early(&self, class: &'static Class) {
        if class
            .initializes_silently(|it| it.class.in_jdk && self.keeps_to(it.class, it, MAX_DEPTH))
        {
            let _ = self.initialize(class);
        }
    }

    /// Whether a method uses no static state but that of `owner`, and so depends on nothing that the
    /// program could change first.
    fn keeps_to(&self, owner: &'static Class, method: &'static Method, depth: u32) -> bool {
        let body = method.body().ok().filter(|_| method.native.is_none() && depth > 0);
        let is_harmless = |op: &Op| match *op {
            Op::GetStatic { field, .. } | Op::PutStatic { field, .. } => {
                field.symbol.class == owner.name
            }
            Op::New { class, .. } => self
                .load(class.symbol.class)
                .is_ok_and(|made| made.initializes_silently(|it| it.class == owner)),
            Op::Call { call, .. } if call.link.symbol.name == "desiredAssertionStatus" => true,
            Op::Call { call, .. } => self.fixed_target(method, call).is_some_and(|callee| {
                (!callee.is_static() || callee.class == owner)
                    && self.keeps_to(owner, callee, depth - 1)
            }),
            Op::Throw { .. } | Op::Unsupported { .. } => false,
            _ => true,
        };
        body.is_some_and(|body| body.ops.iter().all(is_harmless))
    }
}
