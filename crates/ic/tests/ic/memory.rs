use std::fmt::Debug;

use inlay_base::{Error, OutOfMemory};
use inlay_ic::text::TextProfile;
use inlay_ic::{
    ClassId, Counters, DispatchTable, Key, MethodId, Profile, ProfileError, Site, SiteId, SiteKind,
};
use inlay_testkit::ration::{sweep, with_allocations};

use crate::VERSION_1;
use crate::counters::{CALL, calling};
use crate::resolve::{Program, recorded};
use crate::text::EVERY_FORM;

const SITES: [Site; 4] = [
    Site::new(0, SiteKind::Virtual),
    Site::new(1, SiteKind::Branch),
    Site::switch(2, 9),
    Site::new(3, SiteKind::Call),
];

fn survives<T: PartialEq + Debug, E: PartialEq + Debug>(error: E, work: impl Fn() -> Result<T, E>) {
    sweep(error, || (), |()| work());
}

#[test]
fn recording_does_not_allocate() {
    let (caller, shared) = (calling(1, SiteKind::Call), Counters::new(MethodId(0), 0, &SITES));
    let (shared, table) = (shared.unwrap(), DispatchTable::new());
    let (copy, cache) = (caller.split(CALL, &shared).unwrap(), table.new_cache().unwrap());
    table.intern(ClassId(1), 16).unwrap();
    with_allocations(0, || {
        for step in 0..100 {
            let counters = caller.callee(CALL, &shared);
            counters.record_entry();
            counters.record_key(SiteId(0), Key(step));
            counters.record_branch(SiteId(1), step % 2 == 0);
            counters.record_switch(SiteId(2), step);
            counters.record_call(SiteId(3));
        }
        assert!(caller.split(CALL, &shared).is_ok());
        cache.fill(table.intern(ClassId(1), 16).unwrap());
    });
    assert_eq!((copy.cache(SiteId(0)).unwrap().total(), cache.lookup(ClassId(1))), (100, Some(16)));
}

#[test]
fn live_data_survives_failed_allocations() {
    survives(Error::OutOfMemory, || {
        let counters = Counters::new(MethodId(0), 0, &SITES)?;
        counters.split(CALL, &counters)?.split(CALL, &counters)?.record_key(CALL, Key(1));
        Ok(Profile::from_counters([&counters])?)
    });
    survives(OutOfMemory, || {
        let table = DispatchTable::new();
        let cache = table.new_cache()?;
        for class in 0..10 {
            cache.fill(table.intern(ClassId(class), 8)?);
        }
        Ok(cache.lookup(ClassId(9)))
    });
}

#[test]
fn snapshots_survive_failed_allocations() {
    survives(ProfileError::OutOfMemory, || {
        let profile = Profile::from_bytes(VERSION_1)?;
        profile.merge(&profile.renumber(Some, Some)?)?.to_bytes()
    });
}

#[test]
fn text_profiles_survive_failed_allocations() {
    let runs = [recorded(0, 1, &["LA;"]), recorded(3, 1, &["LB;"])];
    survives(ProfileError::OutOfMemory, || {
        let (recorded, _) = TextProfile::from_profile(&Profile::merge_by_name(&runs)?)?;
        let text = TextProfile::from_bytes(EVERY_FORM.as_bytes())?.merge(&recorded)?;
        Ok((text.resolve(&Program(&[(1, "LR;")]))?, text.to_bytes()?))
    });
}
