//! Applies a text profile to a program, which gives names their ids and groups their calls.

use core::fmt;

use inlay_base::{Sort, Vec};

use super::{Flags, Group, Member, Rule, TextProfile};
use crate::{
    ClassId, MAX_POLYMORPHIC, MethodBuilder, MethodId, Profile, ProfileBuilder, ProfileError,
    SiteKind, State,
};

/// The count that stands for "often". Text has none, and the inliner goes by them.
const OFTEN: u64 = 1000;
/// The count in a method that is not hot: enough to inline by, and too little to be saved as hot.
const SOMETIMES: u64 = 64;

/// A VM's classes and methods by name. Classes have descriptors, such as `Lshapes/Circle;`, and
/// methods have signatures, such as `area(II)J`.
pub trait Symbols {
    /// The class with this descriptor, which the VM may load now.
    fn class(&self, descriptor: &str) -> Option<ClassId>;

    /// The descriptor of every class that [`Self::class`] can find. Only wildcards need this.
    fn class_names(&self) -> impl Iterator<Item = impl AsRef<str>>;

    /// The method that `class` declares with this signature, or else the one that it inherits.
    fn method(&self, class: ClassId, signature: &str) -> Option<MethodId>;

    /// Each method with code that `class` declares, and its signature.
    fn methods(&self, class: ClassId) -> impl Iterator<Item = (MethodId, impl AsRef<str>)>;

    /// The hash of a method's bytecode, as the compiler will be told it.
    fn fingerprint(&self, method: MethodId) -> u64;

    /// Each call in a method.
    fn calls(&self, method: MethodId) -> impl Iterator<Item = Call<impl AsRef<str>>>;
}

/// A call in a method's bytecode.
#[derive(Clone, Copy, Debug)]
pub struct Call<S> {
    /// Where it is.
    pub position: u32,
    /// For a virtual or interface call, the descriptor of the class that it names.
    pub receiver: Option<S>,
    /// Its one target, if it is fixed and known. In a hot method, a call of a listed
    /// target is hot or cold as the target is.
    pub target: Option<MethodId>,
}

/// A text profile in the terms of one program.
#[derive(Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resolved {
    /// The inline caches, with equal counts for all their classes. It has no branches.
    pub profile: Profile,
    /// The listed methods by id, each with the flags of all the rules that match it.
    pub methods: Vec<(MethodId, Flags)>,
    /// The listed classes by id.
    pub classes: Vec<ClassId>,
    /// What did not apply.
    pub skipped: Skipped,
}

impl Resolved {
    /// The flags of a method, if it is listed.
    pub fn flags(&self, method: MethodId) -> Option<Flags> {
        let found = self.methods.binary_search_by_key(&method, |listed| listed.0);
        found.ok().map(|index| self.methods[index].1)
    }
}

/// Counts what a profile names and a program lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skipped {
    /// Rules for a class, or all its methods, where there is no such class.
    pub classes: usize,
    /// Rules for a method, where there is no such class or method.
    pub methods: usize,
    /// Rules with wildcards that match nothing.
    pub patterns: usize,
    /// Groups whose method has no call on that receiver, or in the single-call form has not exactly
    /// one virtual call.
    pub groups: usize,
    /// Types in a group that are no class. Their groups become `missing_types`.
    pub types: usize,
}

impl Skipped {
    /// The sum of the counts.
    pub fn total(&self) -> usize {
        self.classes + self.methods + self.patterns + self.groups + self.types
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { classes, methods, patterns, groups, types } = self;
        write!(f, "classes: {classes}, methods: {methods}, patterns: {patterns}, ")?;
        write!(f, "inline-cache groups: {groups}, types in groups: {types}")
    }
}

/// A group whose types have been looked up.
#[derive(Clone, Copy)]
struct Cache<'a> {
    receiver: Option<&'a str>,
    state: State,
    classes: [Option<ClassId>; MAX_POLYMORPHIC],
    /// Whether its rule has found a method, and it no call so far.
    is_idle: bool,
}

impl TextProfile {
    /// Finds what this profile names in a program. Annotations make no difference here.
    pub fn resolve(&self, symbols: &impl Symbols) -> Result<Resolved, ProfileError> {
        let mut resolved = Resolved::default();
        let mut found = self.find_methods(symbols, &mut resolved)?;
        found.order_by_key(|(method, _)| *method);
        let by_method = || found.chunk_by(|a, b| a.0 == b.0);
        for rules in by_method() {
            let flags = rules.iter().map(|(_, rule)| rule.flags()).collect();
            resolved.methods.push((rules[0].0, flags))?;
        }

        let mut caches: Vec<Option<Cache<'_>>> = Vec::new();
        caches.resize(self.groups.len(), None)?;
        for (_, rule) in &found {
            for (cache, group) in caches[rule.record.caches.range()].iter_mut().zip(rule.groups()) {
                cache.get_or_insert_with(|| Cache::new(group, symbols, &mut resolved.skipped));
            }
        }

        let (mut builder, mut calls) = (ProfileBuilder::new(), Vec::new());
        let is_hot = |method| resolved.flags(method).is_some_and(Flags::is_hot);
        for rules in by_method() {
            let method = rules[0].0;
            if !is_hot(method) && rules.iter().all(|(_, rule)| rule.groups().len() == 0) {
                continue;
            }
            calls.clear();
            calls.extend(symbols.calls(method))?;
            let is_single = calls.iter().filter(|call| call.receiver.is_some()).count() == 1;
            let mut profile = builder.method(method, symbols.fingerprint(method))?;
            let count = if is_hot(method) { OFTEN } else { SOMETIMES };
            profile.entries(count);
            for call in &calls {
                if let Some(callee) = call.target.and_then(|it| resolved.flags(it))
                    && is_hot(method)
                {
                    profile.call(call.position, if callee.is_hot() { OFTEN } else { 1 })?;
                }
                let Some(receiver) = &call.receiver else { continue };
                for wanted in [Some(receiver.as_ref())].into_iter().chain(is_single.then_some(None))
                {
                    for (_, rule) in rules {
                        let own = &mut caches[rule.record.caches.range()];
                        let at = own.binary_search_by_key(&wanted, |it| it.as_ref()?.receiver);
                        if let Some(cache) = at.ok().and_then(|at| own[at].as_mut()) {
                            cache.apply(&mut profile, call.position, count)?;
                        }
                    }
                }
            }
        }
        resolved.skipped.groups = caches.iter().flatten().filter(|cache| cache.is_idle).count();
        Ok(Resolved { profile: builder.finish()?, ..resolved })
    }

    /// Lists the classes, and pairs each rule with its methods.
    fn find_methods(
        &self,
        symbols: &impl Symbols,
        resolved: &mut Resolved,
    ) -> Result<Vec<(MethodId, Rule<'_>)>, ProfileError> {
        let (mut found, mut classes, mut patterns) = (Vec::new(), Vec::new(), Vec::new());
        // Says whether the rule names anything in the class.
        let mut visit = |rule, class| -> Result<bool, ProfileError> {
            let before = found.len();
            match Rule::member(rule) {
                Member::None => {}
                Member::Method(signature) if !signature.contains(['*', '?']) => {
                    found.extend(symbols.method(class, signature).map(|method| (method, rule)))?;
                }
                _ => {
                    let own = symbols.methods(class);
                    let matching = own.filter(|(_, name)| rule.matches_method(name.as_ref()));
                    found.extend(matching.map(|(method, _)| (method, rule)))?;
                }
            }
            if matches!(rule.member(), Member::Method(_)) {
                return Ok(found.len() > before);
            }
            classes.push(class)?;
            Ok(true)
        };
        let skipped = &mut resolved.skipped;
        for rule in self.rules() {
            if rule.class().contains(['*', '?']) {
                patterns.push((rule, false))?;
            } else if !symbols.class(rule.class()).map_or(Ok(false), |class| visit(rule, class))? {
                *match rule.member() {
                    _ if rule.has_wildcard() => &mut skipped.patterns,
                    Member::Method(_) => &mut skipped.methods,
                    _ => &mut skipped.classes,
                } += 1;
            }
        }
        if !patterns.is_empty() {
            for name in symbols.class_names() {
                let name = name.as_ref();
                for (rule, is_used) in patterns.iter_mut().filter(|it| it.0.matches_class(name)) {
                    *is_used |= symbols.class(name).map_or(Ok(false), |it| visit(*rule, it))?;
                }
            }
        }
        skipped.patterns += patterns.iter().filter(|(_, is_used)| !is_used).count();
        classes.order();
        resolved.classes.extend(classes.chunk_by(|a, b| a == b).map(|same| same[0]))?;
        Ok(found)
    }
}

impl<'a> Cache<'a> {
    fn new(group: Group<'a>, symbols: &impl Symbols, skipped: &mut Skipped) -> Self {
        let (mut state, mut classes) = (group.state(), [None; MAX_POLYMORPHIC]);
        for (class, descriptor) in classes.iter_mut().zip(group.types()) {
            *class = symbols.class(descriptor);
            if class.is_none() {
                state = State::MissingTypes;
                skipped.types += 1;
            }
        }
        Self { receiver: group.receiver(), state, classes, is_idle: true }
    }

    fn apply(
        &mut self,
        method: &mut MethodBuilder<'_>,
        at: u32,
        count: u64,
    ) -> Result<(), ProfileError> {
        self.is_idle = false;
        match self.state {
            State::MissingTypes => method.missing_types(at, SiteKind::Virtual, count),
            State::Megamorphic => method.megamorphic(at, SiteKind::Virtual, count),
            _ => method.virtual_call(at, self.classes.iter().flatten().map(|&it| (it, count))),
        }?;
        Ok(())
    }
}
