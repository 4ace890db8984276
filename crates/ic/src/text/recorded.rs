//! Turns a recorded profile into text, by the names that it carries.

use core::fmt;

use super::builder::Builder;
use super::scan::Scanner;
use super::{Flags, Record, TextProfile, read, word_for};
use crate::{MethodProfile, Named, Profile, ProfileError, SiteKind, State};

/// Counts what a recorded profile gives no name that text can hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unnamed {
    /// Methods that ran. They are left out.
    pub methods: usize,
    /// Virtual calls that ran, and have no declared receiver. They are left out.
    pub calls: usize,
    /// Classes that a call saw, once for each call. Their groups become `missing_types`.
    pub types: usize,
}

impl fmt::Display for Unnamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { methods, calls, types } = self;
        write!(f, "methods: {methods}, calls: {calls}, types in groups: {types}")
    }
}

/// The rule for a method's name, with spans that count from `base`.
fn method_rule(name: &str, base: usize) -> Option<Record> {
    let mut scanner = Scanner::new(name, base);
    let record = read::head(&mut scanner).ok()?;
    let is_method = record.class_len < record.subject.len() as u32 && !name.ends_with('*');
    (is_method && record.subject.len() == name.len() && !record.has_wildcard).then_some(record)
}

fn is_reference(name: &&str) -> bool {
    Scanner::new(name, 0).reference("").is_ok_and(|span| span.len() == name.len())
}

impl Profile {
    /// Whether any method is named as in a text profile, such as `LMain;->sum([I)J`.
    pub fn has_text_names(&self) -> bool {
        self.names().any(|(_, name)| method_rule(name, 0).is_some())
    }
}

impl TextProfile {
    /// The text form of a recorded profile, which names methods as in `LMain;->sum([I)J`, and
    /// classes and [receivers](Named::Receiver) by their descriptors.
    ///
    /// Each method that ran is `SP`, and `H` if it [is hot](MethodProfile::is_hot). Its calls on one
    /// receiver are united. Text has no place for counts, branches or other kinds of site.
    pub fn from_profile(profile: &Profile) -> Result<(Self, Unnamed), ProfileError> {
        let (mut builder, mut unnamed) = (Builder::default(), Unnamed::default());
        for (id, name) in profile.names() {
            if matches!(id, Named::Class(_)) && is_reference(&name) {
                let subject = builder.store(name.as_bytes())?;
                builder.add_draft(Record {
                    subject,
                    class_len: name.len() as u32,
                    ..Record::default()
                })?;
            }
        }
        let ran = |it: &MethodProfile<'_>| it.entries() > 0 || it.sites().any(|it| it.count() > 0);
        for method in profile.methods().filter(ran) {
            let name = profile.name(method.id()).unwrap_or_default();
            let Some(record) = method_rule(name, builder.text.len()) else {
                unnamed.methods += 1;
                continue;
            };
            builder.store(name.as_bytes())?;
            for site in method.sites().filter(|site| site.kind() == SiteKind::Virtual) {
                let Some(cache) = site.cache().filter(|it| it.state != State::Uninitialized) else {
                    continue;
                };
                let (fingerprint, position) = (method.fingerprint(), site.position());
                let call = Named::Receiver { method: method.id(), fingerprint, position };
                let Some(receiver) = profile.name(call).filter(is_reference) else {
                    unnamed.calls += 1;
                    continue;
                };
                let classes = cache.receivers.iter().map(|it| profile.name(it.key.class()));
                let items = classes.map(|name| {
                    name.filter(is_reference).unwrap_or_else(|| {
                        unnamed.types += 1;
                        super::MISSING
                    })
                });
                builder.add_group(receiver, items.chain(word_for(cache.state)))?;
            }
            let flags = if method.is_hot() { Flags::all() } else { !Flags::HOT };
            builder.add_draft(Record { flags, ..record })?;
        }
        Ok((builder.finish()?, unnamed))
    }
}
