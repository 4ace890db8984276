//! Merges profiles whose ids mean nothing outside their own run.

use core::cell::RefCell;

use inlay_base::Map;

use super::{Named, Profile, ProfileBuilder, ProfileError};
use crate::{ClassId, MethodId};

/// Gives one id to each name, and one to each nameless id of each profile.
#[derive(Default)]
struct Numbering<'a> {
    ids: Map<Result<&'a str, (usize, Named)>, u32>,
    count: u32,
    failed: Option<ProfileError>,
}

impl<'a> Numbering<'a> {
    fn id(&mut self, (index, profile): (usize, &'a Profile), old: Named) -> u32 {
        let key = profile.name(old).ok_or((index, old));
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        let id = self.count;
        self.count = id.saturating_add(1);
        let added = self.ids.insert(key, id).map_err(ProfileError::from);
        self.failed =
            self.failed.or(added.err()).or((id == u32::MAX).then_some(ProfileError::TooLarge));
        id
    }
}

impl Profile {
    /// The sum of profiles from a VM whose ids vary between runs. Methods and classes are the same
    /// if their names are, and all get new ids.
    pub fn merge_by_name<'a>(
        profiles: impl IntoIterator<Item = &'a Self>,
    ) -> Result<Self, ProfileError> {
        let [methods, classes] = [(); 2].map(|()| RefCell::new(Numbering::default()));
        let mut builder = ProfileBuilder::new();
        for source @ (_, profile) in profiles.into_iter().enumerate() {
            let method = |old: MethodId| MethodId(methods.borrow_mut().id(source, old.into()));
            let class = |old: ClassId| ClassId(classes.borrow_mut().id(source, old.into()));
            for (old, name) in profile.names() {
                let new = match old {
                    Named::Method(old) => method(old).into(),
                    Named::Class(old) => class(old).into(),
                    Named::Receiver { method: old, fingerprint, position } => {
                        Named::Receiver { method: method(old), fingerprint, position }
                    }
                };
                builder.name(new, name)?;
            }
            builder.add_renumbered(profile, |old| Some(method(old)), |old| Some(class(old)))?;
        }
        let failed = methods.into_inner().failed.or(classes.into_inner().failed);
        failed.map_or_else(|| builder.finish(), Err)
    }
}
