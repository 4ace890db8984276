//! Translates a function with the calls that are inlined into it.
//!
//! Reading pauses at each call. The call becomes a block with one arm for each target that is worth
//! a test, and a last arm for all others. An arm that is inlined sets the caller's reader aside and
//! reads the callee's body into the same builder, with fresh locals. There, `return` is a branch out
//! of the call's block.
//!
//! An arm runs only after a test shows that the table leads to its function, so no count can make
//! the code wrong.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::{replace, take};

use inlay_jit::front::emit;
use inlay_jit::ic::{MethodId, Profile, Receiver};
use inlay_jit::inline::{
    self, Binding, CallSite, Candidate, Entry, Inliner, Inlining, Methods, Policy, Variants,
    Verdict,
};
use inlay_jit::{IntCond, Label, Limits, SourcePos, Type, Value};
use wasmparser::{BinaryReader, FunctionBody};

use super::boundary::Locals;
use super::calls::{Call, Target};
use super::control::Kind;
use super::{Scope, Translator, Validator};
use crate::module::info::ModuleInfo;
use crate::module::methods::{Functions, Place};
use crate::{Options, Result, TrapKind, WasmPolicy};

/// An indirect call that ran less often than this gets no test for a target that is not inlined.
const LEAST_DIRECT_CALLS: u64 = 1000;

/// What translation needs in order to record, to follow a profile or to log.
pub struct Guide<'m> {
    pub inliner: Inliner,
    functions: Functions<'m>,
    profile: Option<&'m Profile>,
    policy: &'m dyn Policy,
}

/// The policy for a function that did not run in the profile.
struct Unprofiled;

impl Policy for Unprofiled {
    fn judge(&self, _: &Candidate) -> Verdict {
        Verdict::Veto("no profile")
    }
}

impl<'m> Guide<'m> {
    /// A guide, if the options need one.
    #[inline(never)]
    pub fn new(
        info: &'m ModuleInfo,
        bodies: &'m [FunctionBody<'m>],
        options: &'m Options<'_>,
        limits: Limits,
    ) -> Option<Box<Self>> {
        (options.profile.is_some() || options.record || options.logger.is_some()).then(|| {
            Box::new(Self {
                inliner: Inliner::with_limits(limits),
                functions: Functions::new(info, bodies),
                profile: options.profile,
                policy: options.policy.unwrap_or(&WasmPolicy::DEFAULT),
            })
        })
    }

    /// Whether `function` ran, as it is now, in the profile.
    pub fn ran(&mut self, function: u32) -> bool {
        let method = MethodId(function);
        let own =
            self.profile.and_then(|p| p.method(method, self.functions.info(method).fingerprint));
        own.is_some_and(|own| own.entries() > 0)
    }

    fn policy_for(&mut self, function: u32) -> &'m dyn Policy {
        if self.ran(function) { self.policy } else { &Unprofiled }
    }

    pub fn plan(&mut self, function: u32) -> inlay_jit::Result<()> {
        let policy = self.policy_for(function);
        self.inliner.plan(&mut self.functions, policy, self.profile, MethodId(function))
    }
}

/// A body that is partly read.
struct Reading<'m> {
    entry: Entry,
    reader: BinaryReader<'m>,
    validator: Validator<'m>,
}

/// A call that is partly translated. Its arguments stay on the stack, and each arm takes a copy.
struct Site {
    call: Call,
    place: CallSite,
    /// The height of the stack without the arguments, and with them.
    below: usize,
    height: usize,
    /// The frame that a callee returns to.
    exit: usize,
    /// Whether it returns to its caller with just an `i32`.
    is_predicate: bool,
    /// For an indirect call, the index into its table.
    index: Value,
    variants: Variants,
    /// The function that takes most of the calls that the variants leave.
    direct: Option<Receiver>,
    arms: usize,
    /// Where the next arm begins, unless the latest was the last.
    next_arm: Label,
}

/// A body that waits for one of its callees.
struct Waiting<'m> {
    reading: Box<Reading<'m>>,
    site: Box<Site>,
    scope: Scope<'m>,
    locals: Locals,
}

/// One attempt at a function.
struct Driver<'a, 'm> {
    t: &'a mut Translator<'m>,
    inlining: Inlining<'a>,
    functions: &'a mut Functions<'m>,
    profile: Option<&'m Profile>,
    root: u32,
}

impl<'m> Translator<'m> {
    /// Translates the function that `guide` has planned.
    // Kept apart so that this frame is gone while the function is compiled.
    #[inline(never)]
    pub(super) fn guided_function(&mut self, root: u32, guide: &mut Guide<'m>) -> Result<()> {
        let policy = guide.policy_for(root);
        let Guide { inliner, functions, profile, .. } = guide;
        let inlining = inliner.begin(policy, *profile).map_err(super::failed(root))?;
        Driver { t: self, inlining, functions, profile: *profile, root }.run()
    }
}

impl<'m> Driver<'_, 'm> {
    fn run(&mut self) -> Result<()> {
        let mut waiting: Vec<Waiting<'m>> = Vec::new();
        let mut reading = self.open(self.root, Entry::ROOT)?;
        self.t.begin(self.root, reading.validator.len_locals() as usize);
        self.enter(&reading, 0, 0);
        loop {
            (reading.reader, reading.validator) = self.t.read(reading.reader, reading.validator)?;
            let mut site = if let Some(call) = self.t.paused.take() {
                self.open_site(reading.entry, call).map_err(super::failed(self.root))?
            } else {
                let Some(caller) = waiting.pop() else {
                    self.t.allocations = reading.validator.into_allocations();
                    return Ok(());
                };
                self.t.leave_for(caller.site.exit);
                self.t.allocations =
                    replace(&mut reading, caller.reading).validator.into_allocations();
                (self.t.scope, self.t.locals) = (caller.scope, caller.locals);
                let place = caller.site.place;
                self.t.b.set_pos(self.inlining.table().position(place.caller, place.pos));
                caller.site
            };
            if let Some((function, entry)) =
                self.advance(&mut site).map_err(super::failed(self.root))?
            {
                if site.arms == 1 {
                    self.look_for_test(&site, &reading);
                }
                let (scope, exit) = (self.t.scope, site.exit);
                let locals = take(&mut self.t.locals);
                let caller = replace(&mut reading, self.open(function, entry)?);
                waiting.push(Waiting { reading: caller, site, scope, locals });
                let floor = self.t.frames.len();
                self.t.begin_inlined(&reading.reader, &reading.validator);
                self.enter(&reading, floor, exit);
            }
        }
    }

    #[inline(never)]
    fn open(&mut self, function: u32, entry: Entry) -> Result<Box<Reading<'m>>> {
        let (reader, validator) = self.t.open_body(function)?;
        Ok(Box::new(Reading { entry, reader, validator }))
    }

    /// Makes `reading` the body that instructions belong to.
    fn enter(&mut self, reading: &Reading<'m>, floor: usize, exit: usize) {
        let defined = (reading.validator.index() - self.t.info.imported_functions) as usize;
        let base = self.inlining.table().position(reading.entry, 0).0;
        let own = self.inlining.profile(reading.entry);
        self.t.scope = Scope {
            is_guided: true,
            base,
            bias: base.wrapping_sub(self.t.info.body_offsets[defined]),
            floor,
            exit,
            counters: self.t.info.counters.get(defined),
            profile: own.and_then(|own| self.profile?.at(own.index())),
        };
        if let Some(counters) = self.t.scope.counters {
            self.t.b.set_pos(SourcePos(base));
            emit::record_entry(&mut self.t.b, counters);
        }
    }

    #[inline(never)]
    fn open_site(&mut self, caller: Entry, call: Call) -> inlay_jit::Result<Box<Site>> {
        self.t.count_call(call.target);
        let t = &mut *self.t;
        let (signature, index) = match call.target {
            Target::Function(function) => (t.info.type_of(function).signature(), Value::NONE),
            Target::Table { ty, .. } => (t.info.types[ty as usize].signature(), t.pop()),
        };
        let args = &t.stack[t.stack.len() - signature.params.len()..];
        let known_args = args.iter().any(|&arg| t.b.constant_of(arg).is_some());
        // The loops around a call only serve to guess a count, and the profile has that.
        let place =
            CallSite { caller, pos: t.pos(), loop_depth: 0, known_args, closure_arg: false };
        let block = t.push_frame(Kind::Block, signature.params, signature.results);
        let mut site = Box::new(Site {
            call,
            place,
            below: t.stack.len() - signature.params.len(),
            height: t.stack.len(),
            exit: if call.is_tail { t.scope.exit } else { block },
            is_predicate: !call.is_tail && signature.results == [Type::I32],
            index,
            variants: Variants::default(),
            direct: None,
            arms: 0,
            next_arm: Label::NONE,
        });
        if let Target::Table { ty, table } = call.target
            && self.is_live()
        {
            match self.known_callee(ty, table, index) {
                Some(function) => site.call.target = Target::Function(function),
                None => {
                    site.variants = self.inlining.variants(self.functions, place)?;
                    site.direct = self.dominant_rest(&site, ty, table);
                }
            }
        }
        Ok(site)
    }

    /// Notes if a call that nothing has returned to yet is followed by a branch on its result.
    #[inline(never)]
    fn look_for_test(&mut self, site: &Site, caller: &Reading<'m>) {
        // Code that records must reach the branch itself, to count it.
        if site.is_predicate && self.t.scope.counters.is_none() {
            let test = self.t.test_ahead(caller.reader.clone());
            self.t.tests.extend(test.map(|test| (site.exit, test)));
        }
    }

    /// Whether the builder takes code. After a failure, even its position is not that of the call.
    fn is_live(&self) -> bool {
        self.t.b.is_reachable() && self.t.b.error().is_none()
    }

    /// The function at a constant index of the fixed table.
    fn known_callee(&self, ty: u32, table: u32, index: Value) -> Option<u32> {
        let function = (*self.t.info.fixed(table)?.get(self.t.b.constant_of(index)? as usize)?)?;
        self.functions.can_reach(ty, table, function).then_some(function)
    }

    /// A test and a direct call cost less than the checks and an indirect call, if they mostly serve.
    fn dominant_rest(&self, site: &Site, ty: u32, table: u32) -> Option<Receiver> {
        let cache = self.t.scope.profile?.targets(site.place.pos)?;
        let is_tested = |key: MethodId| site.variants.iter().any(|v| v.target.method == key);
        let first = cache.receivers.iter().find(|receiver| !is_tested(receiver.key.method()))?;
        let is_dominant = first.count >= LEAST_DIRECT_CALLS.max(site.variants.others / 4 * 3);
        (is_dominant && self.functions.can_reach(ty, table, first.key.0)).then_some(*first)
    }

    /// Writes arms until one is to be inlined, or else to the end of the call.
    #[inline(never)]
    fn advance(&mut self, site: &mut Site) -> inlay_jit::Result<Option<(u32, Entry)>> {
        loop {
            if site.arms > 0 {
                let Some(label) = take(&mut site.next_arm).some() else {
                    self.t.end();
                    let block = self.t.frames.len();
                    if let Some((_, test)) = self.t.tests.pop_if(|test| test.0 == block) {
                        self.t.stack.truncate(site.below);
                        self.t.arrive_at_test(test);
                    }
                    return Ok(None);
                };
                self.t.b.bind(label);
                self.t.stack.truncate(site.height);
                self.t.dead = 0;
            }
            self.t.copy_parameters();
            let (target, candidate) = self.begin_arm(site);
            site.arms += 1;
            if let Some(candidate) = candidate
                && candidate.method.0 >= self.t.info.imported_functions
                && self.is_live()
                && let Some(entry) = self.inlining.admit(self.functions, site.place, candidate)?
            {
                return Ok(Some((candidate.method.0, entry)));
            }
            self.t.emit_call(Call { target, ..site.call });
            self.t.leave_for(site.exit);
        }
    }

    /// Writes the next arm's test. Gives what the arm calls, and what could be inlined instead.
    fn begin_arm(&mut self, site: &mut Site) -> (Target, Option<inline::Target>) {
        let table = match site.call.target {
            Target::Table { table, .. } => table,
            target @ Target::Function(function) => {
                let is_named = site.index == Value::NONE;
                let binding = if is_named { Binding::Static } else { Binding::ExactClass };
                let method = MethodId(function);
                return (target, Some(inline::Target { method, binding, count: None }));
            }
        };
        if let Some(variant) = site.variants.get(site.arms) {
            let function = variant.target.method.0;
            let hit = self.leads_to(table, site.index, function);
            site.next_arm = emit::branch_on_variant(&mut self.t.b, &site.variants, site.arms, hit);
            (Target::Function(function), Some(variant.target))
        } else if let Some(Receiver { key, count }) = site.direct.take() {
            let hit = self.leads_to(table, site.index, key.0);
            let b = &mut self.t.b;
            let [own, rest] = emit::weights([count, site.variants.others.saturating_sub(count)]);
            let found = b.label();
            site.next_arm = b.label();
            b.branch_weighted(hit, (found, own), (site.next_arm, rest));
            b.bind(found);
            (Target::Function(key.0), None)
        } else {
            self.t.stack.push(site.index);
            (site.call.target, None)
        }
    }

    /// 1 if `table` has this instance's `function` at `index`, else 0. It may trap as the call would.
    fn leads_to(&mut self, table: u32, index: Value, function: u32) -> Value {
        let t = &mut *self.t;
        let (found, wanted) = match (t.info.fixed(table), self.functions.place(function)) {
            (Some(_), Place::At(place)) => (index, t.b.constant(Type::I32, place.into())),
            (Some(elements), _) => {
                let tag = t.fixed_tag(elements.len(), index);
                (t.b.load(Type::I64, tag), t.b.constant(Type::I64, t.info.fixed_word(function)))
            }
            (None, _) => {
                let element = t.element(table, index, TrapKind::UndefinedElement);
                (t.b.load(Type::I64, element), t.record_of(function))
            }
        };
        t.b.icmp(IntCond::Eq, found, wanted)
    }
}
