//! Describes Java's methods and classes to Inlay's front end.
//!
//! The front end's locals are the registers of a [`Body`], and its positions are indices of
//! instructions. When a check fails, the interpreter runs the instruction again and throws, so
//! compiled code makes no exception itself.

mod arrays;
mod boxes;
mod calls;
mod objects;
mod ops;
mod types;

use inlay_jit::front::{Bytecode, Call, Facts, Outline, Parse, Refusal};
use inlay_jit::ic::{ClassId, Key, MethodId};
use inlay_jit::inline::{Assumption, Declared, Hint, Location, MethodInfo, MethodKind, Methods};
use inlay_jit::{Address, AliasClass, IntCond, Pin, Reason, Type, Value};
use noak::AccessFlags;

use crate::class::{Dispatch, Linking, Method, Target};
use crate::code::{Body, Op};
use crate::jit::Helper;
use crate::native::Native;
use crate::vm::Vm;

/// An instruction is about to throw, or needs the interpreter's help. The code stays good.
pub const CHECK: Reason = Reason::user(0);
/// An instruction has not been linked, or has never seen null. Running it will change that.
pub const UNPREPARED: Reason = Reason::user(1);

const UNDECODABLE: Refusal = Refusal("it has no bytecode that decodes");

/// The alias class of the context, the methods' entries and the mirrors in class records.
const VM_STATE: AliasClass = AliasClass(1);

/// A word of the global area.
fn global(offset: u32) -> Address {
    Address::pinned(Pin::P0).offset(offset as i32)
}

/// A field of the [`Context`](crate::memory::Context).
macro_rules! context {
    ($field:ident) => {{
        let offset = std::mem::offset_of!($crate::memory::Context, $field);
        $crate::translate::global(offset as u32).alias($crate::translate::VM_STATE)
    }};
}
use context;

pub use self::arrays::ArrayOp;

pub struct Translator<'a>(pub &'a Vm);

impl Method {
    /// Whether its callers never inline any bytecode that it has.
    pub fn is_replaced(&self) -> bool {
        self.native.is_some() || self.array_op.is_some()
    }

    fn describe(&'static self) -> MethodInfo {
        let Self { class, flags, .. } = self;
        let body = (self.code.is_some() || class.is_spun).then(|| self.body().ok()).flatten();
        let kind = match self.native {
            _ if self.array_op.is_some() || self.is_boxing() => MethodKind::Intrinsic,
            Some(Native::Full(_)) => MethodKind::Normal,
            Some(_) => MethodKind::Intrinsic,
            None if flags.contains(AccessFlags::BRIDGE) => MethodKind::Dispatcher,
            None if class.is_spun && class.is_closure => MethodKind::Dispatcher,
            None => MethodKind::Normal,
        };
        let makes_exception =
            self.name == "<init>" && class.ancestry().any(|it| it.name == "java/lang/Throwable");
        MethodInfo {
            size: body.map_or(1, |body| body.size.max(body.ops.len() as u32)),
            fingerprint: body.map_or(0, |body| body.fingerprint),
            kind,
            hint: if makes_exception { Hint::Never } else { self.inline_flags().hint() },
        }
    }
}

impl Translator<'_> {
    fn body(&self, method: MethodId) -> Result<&'static Body, Refusal> {
        self.0.method(method.0).body().map_err(|_| UNDECODABLE)
    }

    /// What the call at `site` names, if that is a call and can be linked without side effects.
    fn target(&self, site: Location) -> Option<Target> {
        let op @ Op::Call { call, .. } =
            *self.body(site.method).ok()?.ops.get(site.pos as usize)?
        else {
            return None;
        };
        if call.link.target.get().is_none() {
            self.0.link(self.0.method(site.method.0), op, Linking::Quiet).ok()?;
        }
        call.link.target.get().copied()
    }

    /// The method that `target` selects for a class id that may be any number.
    fn select(&self, target: &Target, class: ClassId) -> Option<&'static Method> {
        let classes = self.0.classes.borrow();
        let class = classes[classes.binary_search_by_key(&class.0, |class| class.id()).ok()?];
        let selected = self.0.is_subtype(class, target.class).then(|| self.0.select(target, class));
        selected?.filter(|method| !method.is_abstract())
    }
}

impl Methods for Translator<'_> {
    fn info(&mut self, id: MethodId) -> MethodInfo {
        let method = self.0.method(id.0);
        *method.info.get_or_init(|| method.describe())
    }

    fn resolve(&mut self, call: Location, key: Option<Key>) -> Option<MethodId> {
        let target = self.target(call)?;
        let method = match key {
            Some(key) => self.select(&target, key.class())?,
            None => matches!(target.dispatch, Dispatch::Direct).then_some(target.method)?,
        };
        Some(MethodId(method.id))
    }

    fn trivial_inlining_only(&mut self, method: MethodId) -> bool {
        let method = self.0.method(method.0);
        method.is_replaced() || method.flags.contains(AccessFlags::NATIVE)
    }

    fn declared(&mut self, call: Location, _: Option<ClassId>) -> Option<Declared> {
        self.0.declared(self.target(call)?)
    }

    fn is_closure(&mut self, class: ClassId) -> bool {
        self.0.class(class.0).is_function()
    }
}

impl Bytecode for Translator<'_> {
    fn outline(&mut self, method: MethodId, outline: &mut Outline) -> Result<(), Refusal> {
        let body = self.body(method)?;
        outline.locals(body.types.len() as u32);
        for (position, &(mut op)) in (0..).zip(&body.ops) {
            outline.instruction(position);
            op.operands(|reg| outline.reads(reg.into()));
            match op {
                Op::Increment { reg, .. } => outline.writes(reg.into()),
                Op::If { target, .. } | Op::Goto { target } => outline.branches_to(target),
                Op::Switch { table, .. } => {
                    body.switches[table as usize]
                        .targets
                        .iter()
                        .for_each(|&it| outline.branches_to(it));
                }
                _ => op.dst_mut().into_iter().for_each(|dst| outline.writes((*dst).into())),
            }
            if op.stops() {
                outline.stops();
            }
        }
        // Each run of instructions with one landing is a handler that catches everything.
        let mut run: Option<(std::ops::Range<u32>, u32)> = None;
        for ((position, op), note) in (0..).zip(&body.ops).zip(&body.notes) {
            match &mut run {
                _ if !op.may_throw() => {}
                Some((range, landing)) if Some(*landing) == note.landing => {
                    range.end = position + 1
                }
                _ => {
                    let next = note.landing.map(|landing| (position..position + 1, landing));
                    let ended = std::mem::replace(&mut run, next);
                    ended.into_iter().for_each(|(range, landing)| outline.handler(range, landing));
                }
            }
        }
        run.into_iter().for_each(|(range, landing)| outline.handler(range, landing));
        Ok(())
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        let method = self.0.method(site.method.0);
        let body = method.body().map_err(|_| UNDECODABLE)?;
        let op = body.ops[site.pos as usize];
        if !op.is_linked() {
            // An instruction that fails to link here is left to the interpreter.
            let _ = self.0.link(method, op, Linking::Quiet);
        }
        if self.op(p, body, op).is_none() {
            p.deopt(UNPREPARED);
        }
        Ok(())
    }

    fn enter(&mut self, p: &mut Parse<'_>, method: MethodId, args: &[Value]) {
        (0..).zip(args).for_each(|(local, &arg)| p.set_local(local, arg));
        if !p.is_inlined() && !self.0.method(method.0).is_static() {
            p.learn(
                args[0],
                Facts { non_null: true, ..types::facts_of(self.0.method(method.0).class) },
            );
        }
    }

    /// The one argument is the address of the interpreter's registers.
    fn enter_running(
        &mut self,
        p: &mut Parse<'_>,
        site: Location,
        args: &[Value],
    ) -> Result<(), Refusal> {
        for (local, &ty) in (0..).zip(&self.body(site.method)?.types) {
            if p.is_live(local) {
                let value = p.b.load(ty, Address::new(args[0]).offset(8 * local as i32));
                p.set_local(local, value);
            }
        }
        Ok(())
    }

    fn class_of(&mut self, p: &mut Parse<'_>, _: Location, receiver: Value) -> Value {
        types::class_id(p, receiver)
    }

    fn call(&mut self, p: &mut Parse<'_>, call: Call<'_>) {
        match self.target(call.site) {
            Some(target) => self.real_call(p, &target, call),
            None => _ = p.refuse("a call is not linked"),
        }
    }

    fn try_inline_trivial(&mut self, p: &mut Parse<'_>, target: MethodId, args: &[Value]) -> bool {
        self.intrinsic(p, self.0.method(target.0), args)
    }

    fn sole_target(
        &mut self,
        site: Location,
        bound: Option<ClassId>,
    ) -> Option<(MethodId, Assumption)> {
        let target = self.target(site)?;
        let narrower = bound.filter(|bound| !self.0.class(bound.0).is_interface());
        let method =
            narrower.and_then(|bound| self.select(&target, bound)).unwrap_or(target.method);
        let is_sole =
            !method.overridden.get() && !method.is_abstract() && !method.class.is_interface();
        is_sole.then_some((MethodId(method.id), Assumption(method.id.into())))
    }

    fn check_self(&mut self, p: &mut Parse<'_>, site: Location, this: Value, ty: ClassId) -> bool {
        let Some(target) = self.target(site) else { return false };
        // Unlike a class, an interface is never promised by the bytecode.
        for class in [target.class, self.0.class(ty.0)] {
            let passes = self.type_test(p, this, Some(class), true, true);
            let fails = p.b.icmp_imm(IntCond::Eq, passes, 0);
            p.deopt_if(fails, CHECK);
        }
        true
    }

    fn take_exception(&mut self, p: &mut Parse<'_>) -> Value {
        let (exception, null) = (p.b.load(Type::Ref, context!(exception)), p.b.null());
        p.b.store(null, context!(exception));
        // With no exception the VM is stopping, and that passes every handler by.
        let (is_real, go_on) = (p.b.icmp(IntCond::Ne, exception, null), p.b.label());
        p.b.branch_if(is_real, go_on);
        self.rethrow(p, null);
        p.b.trap(inlay_jit::TrapCode::UNREACHABLE);
        p.b.bind(go_on);
        p.learn(exception, Facts::NON_NULL);
        exception
    }

    fn rethrow(&mut self, p: &mut Parse<'_>, exception: Value) {
        let signature = inlay_jit::Signature::runtime(&[Type::Ref], &[]);
        p.call_helper(Helper::Throw.symbol(), signature, &[exception], None);
    }
}
