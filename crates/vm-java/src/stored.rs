//! Stored profiles: starting from one, and recording one.
//!
//! Ids vary between runs, so both forms go by name. What a profile names is loaded before `main`
//! starts, and its methods are linked as far as the program cannot notice. A hot method is then
//! compiled at its first call.

use std::fmt::Display;
use std::time::Instant;

use inlay_jit::ic::text::{Call, Symbols, TextProfile};
use inlay_jit::ic::{ClassId, MethodId, Named, Profile, ProfileBuilder, ProfileError, Stored};

use crate::class::{Class, Linking, Method};
use crate::code::{Invoke, Op};
use crate::error::Error;
use crate::kind::{class_name, descriptor_of, is_field_descriptor};
use crate::vm::{Map, Vm};

/// What comes between the name of a class and the number of a bootstrap method, in the name of the
/// class that is made for that.
pub const LAMBDA: &str = "$$Lambda$";

/// A stored profile under this run's ids.
#[derive(Default)]
struct Applied {
    profile: Profile,
    hot: Vec<MethodId>,
    /// Whether it covers a whole run, and is not someone's selection.
    is_whole: bool,
}

struct Names<'a>(&'a Vm);

impl Names<'_> {
    fn ops(&self, method: MethodId) -> &'static [Op] {
        self.0.method(method.0).body().map_or(&[], |body| &body.ops)
    }

    /// Makes a lambda's class by linking its call site.
    fn lambda(&self, name: &str) -> Option<&'static Class> {
        let (host, number) = name.rsplit_once(LAMBDA)?;
        let wanted = Invoke::Dynamic(number.split('$').next()?.parse().ok()?);
        for method in self.0.load(host).ok()?.methods() {
            for &op in self.ops(MethodId(method.id)) {
                if matches!(op, Op::Call { call, .. } if call.invoke == wanted) {
                    self.0.link(method, op, Linking::Ahead).ok()?;
                }
            }
        }
        self.0.loaded(name)
    }

    fn method_named(&self, name: &str) -> Option<MethodId> {
        let (class, signature) = name.split_at(name.find(";->")? + 1);
        self.method(self.class(class)?, &signature["->".len()..])
    }
}

impl Symbols for Names<'_> {
    fn class(&self, descriptor: &str) -> Option<ClassId> {
        let name = match descriptor {
            "V" => "void",
            _ => is_field_descriptor(descriptor).then(|| class_name(descriptor))?,
        };
        self.0.load(name).ok().or_else(|| self.lambda(name)).map(|class| ClassId(class.id()))
    }

    fn class_names(&self) -> impl Iterator<Item = impl AsRef<str>> {
        let names = self.0.sources.iter().flat_map(|source| source.classes()).flatten();
        names.map(|name| descriptor_of(&name))
    }

    fn method(&self, class: ClassId, signature: &str) -> Option<MethodId> {
        let (class, selector) = (self.0.class(class.0), signature.split_at(signature.find('(')?));
        let supertypes = class.ancestry().chain(class.interfaces.iter().rev().copied());
        let searched = if signature.starts_with('<') { 1 } else { usize::MAX };
        supertypes.take(searched).find_map(|it| it.method(selector)).map(|it| MethodId(it.id))
    }

    fn methods(&self, class: ClassId) -> impl Iterator<Item = (MethodId, impl AsRef<str>)> {
        let methods = self.0.class(class.0).methods().iter();
        let methods = methods.filter(|it| it.code.is_some() || it.body.get().is_some());
        methods.map(|it| (MethodId(it.id), [it.name, it.descriptor].concat()))
    }

    fn fingerprint(&self, method: MethodId) -> u64 {
        self.0.method(method.0).body().map_or(0, |body| body.fingerprint)
    }

    fn calls(&self, method: MethodId) -> impl Iterator<Item = Call<impl AsRef<str>>> {
        (0..).zip(self.ops(method)).filter_map(move |(position, op)| {
            let Op::Call { call, .. } = op else { return None };
            let fixed = self.0.fixed_target(self.0.method(method.0), call);
            let receiver = call.is_virtual().then(|| descriptor_of(call.link.symbol.class));
            Some(Call { position, receiver, target: fixed.map(|it| MethodId(it.id)) })
        })
    }
}

impl Vm {
    /// Applies the stored profile, if there is one. This comes just before `main`.
    pub fn start_from_profile(&self) -> Result<(), ProfileError> {
        let started = Instant::now();
        let Applied { profile, hot, is_whole } = match self.config.profile.as_deref() {
            None => Default::default(),
            Some(Stored::Text(text)) => self.resolve(text)?,
            Some(Stored::Recorded(recorded)) => self.renumber(recorded)?,
        };
        for method in hot.into_iter().map(|id| self.method(id.0)) {
            self.compile_at_first_use(method, is_whole && method.class.in_jdk);
        }
        self.stored.get_or_init(|| profile);
        self.stats.borrow_mut().profile_time = started.elapsed();
        Ok(())
    }

    /// Links what a text profile names.
    fn resolve(&self, text: &TextProfile) -> Result<Applied, ProfileError> {
        let resolved = text.resolve(&Names(self))?;
        self.note_skipped(resolved.skipped.total(), resolved.skipped);
        resolved.classes.iter().for_each(|it| self.initialize_early(self.class(it.0)));
        let hot: Vec<_> =
            resolved.methods.iter().filter(|it| it.1.is_hot()).map(|it| it.0).collect();
        let (mut builder, is_dump) = (ProfileBuilder::new(), self.is_dump(&resolved));
        for method in hot.iter().map(|id| self.method(id.0)) {
            let Ok(body) = method.body() else { continue };
            if let Some(own) = resolved.profile.method(MethodId(method.id), body.fingerprint) {
                crate::guess::weigh_loops(body, own, &mut builder)?;
            }
            let guess = || self.guess_branches((method, body), &resolved, &mut builder);
            let reached = is_dump.then(guess).transpose()?;
            self.link_early(method, |position| reached.as_ref().is_none_or(|it| it[position]));
        }
        builder.add_profile(&resolved.profile)?;
        Ok(Applied { profile: builder.finish()?, hot, is_whole: is_dump })
    }

    fn note_skipped(&self, count: usize, details: impl Display) {
        self.stats.borrow_mut().profile_skipped = count as u64;
        if count > 0 {
            eprintln!("warning: skipped what the profile has and the program lacks ({details})");
        }
    }

    /// Links what a recorded profile names.
    fn renumber(&self, recorded: &Profile) -> Result<Applied, ProfileError> {
        let (names, mut lost_classes) = (Names(self), 0);
        let mut classes = Map::default();
        for (id, name) in recorded.names() {
            if let Named::Class(id) = id {
                let class = names.class(name);
                lost_classes += usize::from(class.is_none());
                classes.extend(class.map(|class| (id, class)));
            }
        }
        let (mut methods, mut hot, mut lost_methods) = (Map::default(), Vec::new(), 0);
        for old in recorded.methods() {
            let method = recorded.name(old.id()).and_then(|name| names.method_named(name));
            let Some(method) = method.filter(|&it| names.fingerprint(it) == old.fingerprint())
            else {
                lost_methods += 1;
                continue;
            };
            methods.insert(old.id(), method);
            if old.is_hot() {
                self.link_early(self.method(method.0), |_| true);
                hot.push(method);
            }
        }
        let details =
            format_args!("classes: {lost_classes}, methods gone or changed: {lost_methods}");
        self.note_skipped(lost_classes + lost_methods, details);
        let profile =
            recorded.renumber(|id| methods.get(&id).copied(), |id| classes.get(&id).copied())?;
        Ok(Applied { profile, hot, is_whole: true })
    }

    /// Saves the recording, if one is wanted and the program has started.
    pub fn save_recording(&self) -> Result<(), Error> {
        let (Some(path), Some(_)) = (&self.config.record, self.stored.get()) else { return Ok(()) };
        let profile = self.recording().map_err(|cause| Error::file(path, cause))?;
        profile.save(path).map_err(|error| Error::file(path, error.cause))
    }

    /// What the interpreter has counted, with names. Code from a stored profile counts nothing, so
    /// that profile is added.
    fn recording(&self) -> Result<Profile, ProfileError> {
        let mut builder = ProfileBuilder::new();
        let methods = self.methods.borrow();
        let counters = methods.iter().filter_map(|method| method.counters.get());
        for counters in counters.filter(|it| it.entry_counter().get() > 0) {
            builder.add_counters(counters)?;
        }
        self.stored.get().map_or(Ok(()), |stored| builder.add_profile(stored))?;
        let counts = builder.finish()?;

        let mut builder = ProfileBuilder::new();
        builder.add_profile(&counts)?;
        for profile in counts.methods() {
            let (id, fingerprint) = (profile.id(), profile.fingerprint());
            let Method { class, name, descriptor, .. } = self.method(id.0);
            builder.name(id, &format!("{}->{name}{descriptor}", descriptor_of(class.name)))?;
            builder.name(ClassId(class.id()), &descriptor_of(class.name))?;
            for site in profile.sites().filter(|site| site.count() > 0) {
                let (position, Some(cache)) = (site.position(), site.cache()) else { continue };
                if let Some(Op::Call { call, .. }) = Names(self).ops(id).get(position as usize) {
                    let receiver = Named::Receiver { method: id, fingerprint, position };
                    builder.name(receiver, &descriptor_of(call.link.symbol.class))?;
                }
                for seen in cache.receivers.iter().map(|it| it.key.class()) {
                    builder.name(seen, &descriptor_of(self.class(seen.0).name))?;
                }
            }
        }
        builder.finish()
    }
}
