use std::{ptr, thread};

use inlay_base::Error;
use inlay_ic::{ClassId, Counters, Key, MethodId, Profile, Site, SiteId, SiteKind, State};

use crate::{one_method, pairs};

pub const CALL: SiteId = SiteId(0);

/// A method with one call, at position 3.
pub fn calling(method: u32, kind: SiteKind) -> Counters {
    Counters::new(MethodId(method), 0, &[Site::new(3, kind)]).unwrap()
}

#[test]
fn every_kind_of_site_reaches_the_snapshot() {
    let sites = [
        Site::switch(9, 3),
        Site::new(2, SiteKind::TypeTest),
        Site::new(2, SiteKind::Branch),
        Site::new(7, SiteKind::Call),
        Site::new(5, SiteKind::Virtual),
        Site::new(5, SiteKind::Indirect),
        Site::switch(1, 0),
    ];
    let counters = Counters::new(MethodId(0), 0, &sites).unwrap();
    for (id, site) in counters.sites() {
        assert_eq!(counters.find(site.position, site.kind), Some(id));
    }
    assert_eq!(counters.find(9, SiteKind::Call), None);
    counters.record_entry();
    // Each site ignores all but its own kind, and the last id is out of range.
    for site in (0..=7).map(SiteId) {
        [true, false, true].into_iter().for_each(|taken| counters.record_branch(site, taken));
        [0, 2, 2, 3, u32::MAX].into_iter().for_each(|case| counters.record_switch(site, case));
        counters.record_call(site);
        counters.record_key(site, Key(site.0));
    }
    let expected = one_method(|method| {
        method.entries(1).switch(9, [1, 0, 2], 2).unwrap().switch(1, [], 5).unwrap();
        method.type_test(2, [(ClassId(1), 1)]).unwrap().branch(2, 2, 1).unwrap();
        method.call(7, 1).unwrap().virtual_call(5, [(ClassId(4), 1)]).unwrap();
        method.indirect_call(5, [(MethodId(5), 1)]).unwrap();
    });
    assert_eq!(Profile::from_counters([&counters]).unwrap(), expected);
}

#[test]
fn a_snapshot_keeps_a_caches_state_and_total() {
    let counters = calling(0, SiteKind::Virtual);
    let live = counters.cache(CALL).unwrap();
    for key in (0..20).chain([u32::MAX]) {
        counters.record_key(CALL, Key(key));
        let profile = Profile::from_counters([&counters]).unwrap();
        let cache = profile.method(MethodId(0), 0).unwrap().classes(3).unwrap();
        assert_eq!((cache.state, cache.total), (live.state(), live.total()));
        assert_eq!(cache.receivers, live.receivers().collect::<Vec<_>>());
    }
}

#[test]
fn bad_site_lists_are_refused() {
    let cause = |sites: &[Site]| match Counters::new(MethodId(0), 0, sites) {
        Err(Error::Invalid { cause, .. }) => cause,
        other => panic!("{other:?}"),
    };
    assert!(cause(&[Site::switch(1, 2), Site::switch(0, 2), Site::switch(1, 3)]).contains("same"));
    assert!(cause(&[Site::switch(0, u32::MAX)]).contains("more than"));
}

#[test]
fn addresses_survive_a_move() {
    let counters = Counters::new(MethodId(0), 0, &[Site::switch(0, 2)]).unwrap();
    let (entry, first) = (counters.entry_counter(), counters.switch_counter(CALL, 0).unwrap());
    let (entry, first) = (entry.address(), first.address());
    let moved = Box::new(counters);
    assert_eq!(moved.entry_counter().address(), entry);
    assert_eq!(moved.switch_counter(CALL, 9).unwrap().address(), first + 8);
}

#[test]
fn each_caller_of_for_each_has_its_own_cache() {
    let for_each = calling(9, SiteKind::Indirect);
    let callers: Vec<_> = (0..6).map(|method| calling(method, SiteKind::Call)).collect();
    for_each.record_key(CALL, MethodId(100));
    for caller in &callers {
        assert!(ptr::eq(caller.callee(CALL, &for_each), &for_each));
        let copy = caller.split(CALL, &for_each).unwrap();
        assert!(ptr::eq(caller.callee(CALL, &for_each), copy));
        assert_eq!(copy.find(3, SiteKind::Indirect), Some(CALL));
        copy.record_entry();
        copy.record_key(CALL, MethodId(100 + caller.method().0));
    }
    let profile = Profile::from_counters(callers.iter().chain([&for_each])).unwrap();
    for caller in 0..6 {
        let own = profile.method(MethodId(caller), 0).unwrap().callee(3, MethodId(9), 0).unwrap();
        let cache = own.targets(3).unwrap();
        assert_eq!(cache.state, State::Monomorphic);
        assert_eq!(pairs(cache.receivers), [(100 + caller, 1)]);
    }
    let shared = profile.method(MethodId(9), 0).unwrap();
    let cache = shared.targets(3).unwrap();
    assert_eq!((shared.entries(), cache.state, cache.total), (6, State::Megamorphic, 7));
    assert_eq!(pairs(cache.receivers)[0], (100, 2));
}

#[test]
fn nested_copies_count_once_under_each_of_their_callers() {
    let methods: Vec<_> = (0..5).map(|method| calling(method, SiteKind::Call)).collect();
    let mut current = &methods[0];
    current.record_entry();
    for (depth, shared) in (1..).zip(&methods[1..]) {
        current = current.split(CALL, shared).unwrap();
        assert_eq!(ptr::eq(current, shared), depth > Counters::MAX_DEPTH);
        current.record_entry();
    }
    let profile = Profile::from_counters(&methods).unwrap();
    for (root, length) in (0..).zip([4, 3, 2, 1, 1]) {
        let chain = std::iter::successors(profile.method(MethodId(root), 0), |method| {
            method.callee(3, MethodId(method.id().0 + 1), 0)
        });
        assert_eq!(chain.map(|method| method.entries()).collect::<Vec<_>>(), vec![1; length]);
    }
}

#[test]
fn a_site_has_few_copies_and_one_for_each_fingerprint() {
    let caller = calling(0, SiteKind::Virtual);
    for fingerprint in 0..10 {
        let shared = Counters::new(MethodId(1), fingerprint, &[]).unwrap();
        let copy = caller.split(CALL, &shared).unwrap();
        assert_eq!(copy.fingerprint(), fingerprint);
        assert_eq!(ptr::eq(copy, &shared), fingerprint >= Counters::MAX_COPIES.into());
    }
    assert!(ptr::eq(caller.split(SiteId(1), &caller).unwrap(), &caller));
}

#[test]
fn racing_threads_get_the_same_copy() {
    let callers: Vec<_> = (0..2000).map(|method| calling(method, SiteKind::Call)).collect();
    let shared = calling(9999, SiteKind::Call);
    let split = || -> Vec<usize> {
        let copies = callers.iter().map(|caller| caller.split(CALL, &shared).unwrap());
        copies.map(|copy| copy.entry_counter().address()).collect()
    };
    let found = thread::scope(|scope| [(); 4].map(|()| scope.spawn(split)).map(|t| t.join()));
    assert!(found.into_iter().all(|addresses| addresses.unwrap() == split()));
}
