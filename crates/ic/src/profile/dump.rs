//! A profile as text, for people to read.

use core::fmt::{self, Display, Formatter};

use super::{MethodProfile, Named, Profile, SiteProfile};
use crate::{SiteKind, State};

/// Deeper profiles are indented no further, so that a dump stays in proportion to its profile.
const MAX_INDENT: usize = 16;

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut next = self.methods().next().map(|first| (first, 0));
        while let Some((method, depth)) = next {
            self.dump_method(f, method, 2 * depth.min(MAX_INDENT))?;
            next = self.after(method, depth);
        }
        Ok(())
    }
}

impl Profile {
    /// The record that follows `method` in a depth-first walk, and its depth.
    fn after(&self, method: MethodProfile<'_>, depth: usize) -> Option<(MethodProfile<'_>, usize)> {
        if let Some(callee) = self.called_by(Some(method.index)).next() {
            return Some((MethodProfile::new(self, callee), depth + 1));
        }
        let (mut index, mut depth) = (method.index, depth);
        loop {
            let caller = self.methods[index].identity.call.map(|(caller, _)| caller);
            if self.called_by(caller).contains(&(index + 1)) {
                return Some((MethodProfile::new(self, index + 1), depth));
            }
            (index, depth) = (caller?, depth - 1);
        }
    }

    fn dump_method(
        &self,
        f: &mut Formatter<'_>,
        method: MethodProfile<'_>,
        indent: usize,
    ) -> fmt::Result {
        write!(f, "{:indent$}", "")?;
        if let Some((_, position)) = method.identity().call {
            write!(f, "from @{position}: ")?;
        }
        self.dump_id(f, method.id().into())?;
        writeln!(f, ", fingerprint {:#x}, entries {}", method.fingerprint(), method.entries())?;
        method.sites().try_for_each(|site| {
            write!(f, "{:indent$}  @{} ", "", site.position())?;
            self.dump_site(f, site)?;
            writeln!(f)
        })
    }

    fn dump_site(&self, f: &mut Formatter<'_>, site: SiteProfile<'_>) -> fmt::Result {
        let kind = match site.kind() {
            SiteKind::Branch => "branch",
            SiteKind::Switch => "switch",
            SiteKind::Call => "call",
            SiteKind::Virtual => "virtual call",
            SiteKind::Indirect => "indirect call",
            SiteKind::TypeTest => "type test",
        };
        write!(f, "{kind} x{}", site.count())?;
        if let Some(branch) = site.branch() {
            write!(f, ", taken x{}, not taken x{}", branch.taken, branch.not_taken)?;
        } else if let Some(switch) = site.switch() {
            switch.cases().try_for_each(|(case, count)| write!(f, ", case {case} x{count}"))?;
            write!(f, ", default x{}", switch.default)?;
        } else if let Some(cache) = site.cache() {
            f.write_str(match cache.state {
                State::Uninitialized => ", uninitialised",
                State::Monomorphic => ", monomorphic",
                State::Polymorphic => ", polymorphic",
                State::Megamorphic => ", megamorphic",
                State::MissingTypes => ", missing types",
            })?;
            for receiver in cache.receivers {
                f.write_str(", ")?;
                match site.kind() {
                    SiteKind::Indirect => self.dump_id(f, receiver.key.method().into())?,
                    _ => self.dump_id(f, receiver.key.class().into())?,
                }
                write!(f, " x{}", receiver.count)?;
            }
        }
        Ok(())
    }

    fn dump_id(&self, f: &mut Formatter<'_>, id: Named) -> fmt::Result {
        write!(f, "{id}")?;
        self.name(id).map_or(Ok(()), |name| write!(f, " {name:?}"))
    }
}
