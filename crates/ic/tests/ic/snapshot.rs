use inlay_ic::{
    BranchProfile, ClassId, MethodId, Named, Profile, ProfileBuilder, ProfileError, SiteKind, State,
};

use crate::{VERSION_1, one_method, pairs};

#[test]
fn sites_are_found_by_position() {
    let profile = Profile::from_bytes(VERSION_1).unwrap();
    let main = profile.method(MethodId(1), 0xabc).unwrap();
    assert_eq!(main.branch(2), Some(BranchProfile { taken: 9, not_taken: 1 }));
    assert_eq!((main.branch(3), main.branch(5), main.targets(9)), (None, None, None));
    let switch = main.switch(8).unwrap();
    assert_eq!([0, 1, 2, 3].map(|case| switch.case(case)), [1, 0, 30, 0]);
    assert_eq!((switch.default, switch.total), (4, 35));
    assert_eq!(pairs(main.classes(9).unwrap().receivers), [(4, 20), (3, 10)]);
    assert_eq!(main.site(9, SiteKind::TypeTest).unwrap().count(), 7);
    assert_eq!([2, 5, 9, 11].map(|at| main.call_count(at)), [None, Some(9), Some(30), Some(0)]);
    assert_eq!(main.calls().map(|call| call.position()).collect::<Vec<_>>(), [5, 9, 11]);
    let callees: Vec<_> = main.callees().map(|(at, callee)| (at, callee.id())).collect();
    assert_eq!(callees, [(5, MethodId(2))]);
    assert!(main.callee(5, MethodId(2), 0).is_none() && profile.method(MethodId(1), 0).is_none());
    assert_eq!((profile.name(MethodId(1)), profile.name(ClassId(1))), (Some("main"), None));
}

#[test]
fn merging_sums_and_saturates() {
    let make = |entries, taken, cases: &[u64], classes: &[(u32, u64)]| {
        one_method(|method| {
            method.entries(entries).branch(0, taken, 0).unwrap();
            method.switch(1, cases.iter().copied(), 0).unwrap();
            method.virtual_call(2, classes.iter().map(|&(id, n)| (ClassId(id), n))).unwrap();
        })
    };
    let (a, b) = (make(u64::MAX, 1, &[1], &[(1, 5), (2, 4)]), make(2, 2, &[2, 3], &[(2, 4)]));
    assert_eq!(a.merge(&b).unwrap(), make(u64::MAX, 3, &[3, 3], &[(2, 8), (1, 5)]));
}

#[test]
fn merged_states_follow_the_union() {
    let seen = |classes: std::ops::Range<u32>| {
        one_method(|method| _ = method.virtual_call(0, classes.map(|id| (ClassId(id), 0))).unwrap())
    };
    let mega = one_method(|method| _ = method.megamorphic(0, SiteKind::Virtual, 0).unwrap());
    let missing = one_method(|method| _ = method.missing_types(0, SiteKind::Virtual, 0).unwrap());
    for (a, b, state) in [
        (&seen(0..0), &seen(0..1), State::Monomorphic),
        (&seen(0..3), &seen(1..4), State::Polymorphic),
        (&seen(0..3), &seen(2..5), State::Megamorphic),
        (&seen(0..1), &mega, State::Megamorphic),
        (&mega, &missing, State::MissingTypes),
    ] {
        let merged = a.merge(b).unwrap();
        assert_eq!(merged.method(MethodId(0), 0).unwrap().classes(0).unwrap().state, state);
    }
}

#[test]
fn fingerprints_are_kept_apart() {
    let [a, b] = [1, 2].map(|fingerprint| {
        let mut builder = ProfileBuilder::new();
        builder.method(MethodId(4), fingerprint).unwrap().entries(10 * fingerprint);
        builder.method(MethodId(5), 0).unwrap();
        builder.finish().unwrap()
    });
    let merged = a.merge(&b).unwrap();
    let versions = merged.versions(MethodId(4)).map(|m| (m.fingerprint(), m.entries()));
    assert_eq!(versions.collect::<Vec<_>>(), [(1, 10), (2, 20)]);
}

#[test]
fn names_that_disagree_are_refused() {
    let [a, b] = ["Cat", "Dog"].map(|name| {
        let mut builder = ProfileBuilder::new();
        builder.name(ClassId(3), name).unwrap();
        builder.finish().unwrap()
    });
    let error = a.merge(&b).unwrap_err();
    assert_eq!(error, ProfileError::NameConflict(Named::Class(ClassId(3))));
    assert_eq!(error.to_string(), "class 3 has two different names");
}

#[test]
fn renumbering_maps_each_kind_of_id_and_drops_the_unknown() {
    let old = one_method(|method| {
        method.switch(0, [1, 2], 0).unwrap();
        method.virtual_call(1, [(ClassId(1), 3), (ClassId(2), 4)]).unwrap();
        method.indirect_call(2, [(MethodId(1), 5), (MethodId(2), 6)]).unwrap();
        method.callee(2, MethodId(1), 0).unwrap().entries(5);
        method.callee(2, MethodId(2), 0).unwrap().callee(0, MethodId(1), 0).unwrap();
    });
    let new = one_method(|method| {
        method.switch(0, [1, 2], 0).unwrap().virtual_call(1, [(ClassId(8), 7)]).unwrap();
        method.indirect_call(2, [(MethodId(10), 5)]).unwrap();
        method.missing_types(2, SiteKind::Indirect, 6).unwrap();
        method.callee(2, MethodId(10), 0).unwrap().entries(5);
    });
    let method = |old: MethodId| (old.0 < 2).then_some(MethodId(old.0 * 10));
    assert_eq!(old.renumber(method, |_| Some(ClassId(8))).unwrap(), new);
}
