//! Between text and a program's own ids.

use inlay_ic::text::{Call, Flags, Resolved, Symbols, TextProfile};
use inlay_ic::{ClassId, MethodId, Named, Profile, ProfileBuilder, State};

use crate::text::{dump, read};

const CLASSES: [&str; 9] = ["LMain;", "LSub;", "LA;", "LB;", "LC;", "LD;", "LE;", "LR;", "[I"];
const METHODS: [&str; 2] = ["m()V", "helper(I)I"];

/// `Main` has two methods, which `Sub` inherits. The first has these calls; one with no receiver
/// goes to the second.
pub struct Program<'a>(pub &'a [(u32, &'a str)]);

impl Symbols for Program<'_> {
    fn class(&self, descriptor: &str) -> Option<ClassId> {
        CLASSES.iter().position(|&it| it == descriptor).map(|id| ClassId(id as u32))
    }

    fn class_names(&self) -> impl Iterator<Item = impl AsRef<str>> {
        CLASSES.into_iter()
    }

    fn method(&self, class: ClassId, signature: &str) -> Option<MethodId> {
        let id = METHODS.iter().position(|&it| it == signature && class.0 < 2)?;
        Some(MethodId(id as u32))
    }

    fn methods(&self, class: ClassId) -> impl Iterator<Item = (MethodId, impl AsRef<str>)> {
        (0..).map(MethodId).zip(METHODS).filter(move |_| class.0 == 0)
    }

    fn fingerprint(&self, _: MethodId) -> u64 {
        self.0.iter().map(|call| u64::from(call.0)).sum()
    }

    fn calls(&self, method: MethodId) -> impl Iterator<Item = Call<impl AsRef<str>>> {
        self.0.iter().filter(move |_| method.0 == 0).map(|&(position, receiver)| Call {
            position,
            receiver: Some(receiver).filter(|it| !it.is_empty()),
            target: receiver.is_empty().then_some(MethodId(1)),
        })
    }
}

impl Program<'_> {
    fn resolve(&self, text: &str) -> Resolved {
        read(text).resolve(self).unwrap()
    }

    /// The state and classes at each call.
    fn caches(&self, resolved: &Resolved) -> Vec<Option<(State, String)>> {
        let method = resolved.profile.method(MethodId(0), self.fingerprint(MethodId(0))).unwrap();
        let caches = self.0.iter().map(|call| {
            let cache = method.classes(call.0)?;
            let names: Vec<_> =
                cache.receivers.iter().map(|it| CLASSES[it.key.0 as usize]).collect();
            Some((cache.state, names.join(",")))
        });
        caches.collect()
    }
}

#[test]
fn a_group_reaches_every_call_on_its_receiver_wherever_they_move() {
    let lists = [
        ("", State::Uninitialized),
        ("LA;", State::Monomorphic),
        ("LA;,LB;", State::Polymorphic),
        ("LB;,LC;,LD;,LE;", State::Polymorphic),
        ("megamorphic_types", State::Megamorphic),
        ("missing_types", State::MissingTypes),
    ];
    let pairs = lists.iter().flat_map(|a| lists.iter().map(move |b| [a, b]));
    for lists in pairs {
        let text = format!("HLMain;->m()V+]LR;{}]LA;{}", lists[0].0, lists[1].0);
        for (count, choice, stride) in
            (1..=3).flat_map(|n| (0..1 << n).flat_map(move |it| [(n, it, 1), (n, it, 17)]))
        {
            let sides: Vec<usize> = (0..count).map(|call| choice >> call & 1).collect();
            let calls: Vec<_> =
                (1..).zip(&sides).map(|(at, &side)| (at * stride, ["LR;", "LA;"][side])).collect();
            let (program, resolved) = (Program(&calls), Program(&calls).resolve(&text));
            let expected = sides.iter().map(|&side| {
                let &(list, state) = lists[side];
                Some((state, if state.is_complete() { list } else { "" }.to_owned()))
            });
            assert_eq!(program.caches(&resolved), expected.collect::<Vec<_>>());
            let idle = (0..2).filter(|side| !sides.contains(side)).count();
            assert_eq!((resolved.skipped.groups, resolved.skipped.total()), (idle, idle));
        }
    }
}

#[test]
fn the_single_call_form_needs_exactly_one_virtual_call() {
    let one = Program(&[(0, ""), (4, "LR;")]);
    let resolved = one.resolve("HLMain;->m()V+LA;\nHLMain;->m()V+]LR;LB;");
    assert_eq!(one.caches(&resolved), [None, Some((State::Polymorphic, "LA;,LB;".into()))]);
    let two = Program(&[(0, "LR;"), (4, "LR;")]);
    let resolved = two.resolve("HLMain;->m()V+LA;");
    assert_eq!((two.caches(&resolved), resolved.skipped.groups), (vec![None, None], 1));
}

#[test]
fn caches_go_to_the_inherited_method_and_need_no_hot_flag() {
    let program = Program(&[(2, "[I"), (3, "LSub;")]);
    let resolved = program.resolve("SLSub;->m()V+][I[I]LMain;LA;");
    assert_eq!(program.caches(&resolved), [Some((State::Monomorphic, "[I".into())), None]);
    assert_eq!(*resolved.methods, [(MethodId(0), Flags::STARTUP)]);
    // A recording that includes these counts must not make the method hot.
    assert!(resolved.profile.methods().map(|method| method.is_hot()).eq([false]));
}

#[test]
fn matching_rules_unite_their_flags() {
    let program = Program(&[(7, "")]);
    let resolved = program.resolve("SLMain;->*\n{x}PLM*;->h**(?)**\nHL**->m()V\nL?;");
    let flags = [Flags::HOT | Flags::STARTUP, Flags::STARTUP | Flags::POST_STARTUP];
    assert!(resolved.methods.iter().map(|it| it.1).eq(flags));
    assert_eq!(*resolved.classes, [0, 2, 3, 4, 5, 6, 7].map(ClassId));
    assert_eq!(resolved.skipped.total(), 0);

    let count = |text| program.resolve(text).profile.method(MethodId(0), 7).unwrap().call_count(7);
    assert!(count("HLMain;->*").is_some() && count("HLMain;->m()V").is_none());
    assert_eq!(count("HLMain;->m()V\nSLMain;->helper(I)I"), Some(1));
}

#[test]
fn names_that_are_gone_are_counted() {
    let program = Program(&[(1, "LR;")]);
    let resolved = program.resolve(
        "LGone;\nHLGone;->*\nHLGone;->m()V\nHLMain;->gone()V\nHLMain;->m(I)V\nLgone/**\n\
         HLMain;->m()V+]LR;LA;,LGone;]LGone;LA;",
    );
    assert_eq!(program.caches(&resolved), [Some((State::MissingTypes, String::new()))]);
    assert_eq!(
        resolved.skipped.to_string(),
        "classes: 2, methods: 3, patterns: 1, inline-cache groups: 1, types in groups: 1"
    );
}

/// A run whose ids start at `first`, in which each call on `R` saw one class.
pub fn recorded(first: u32, entries: u64, seen: &[&str]) -> Profile {
    let (mut builder, method) = (ProfileBuilder::new(), MethodId(first));
    builder.name(method, "LMain;->m()V").unwrap();
    for (position, name) in (0..).zip(seen) {
        let class = ClassId(first + position);
        let mut counts = builder.method(method, 9).unwrap();
        counts.virtual_call(position, [(class, 5)]).unwrap();
        builder.name(class, name).unwrap();
        builder.name(Named::Receiver { method, fingerprint: 9, position }, "LR;").unwrap();
    }
    builder.method(method, 9).unwrap().entries(entries);
    builder.finish().unwrap()
}

#[test]
fn a_dump_unites_a_recording_by_receiver() {
    let text = |profile: Profile| {
        let stored = Profile::from_bytes(&profile.to_bytes().unwrap()).unwrap();
        assert!(stored == profile && stored.has_text_names());
        let (text, unnamed) = TextProfile::from_profile(&stored).unwrap();
        (dump(&text), unnamed.types)
    };
    let expected = "LA;\nLB;\nSPLMain;->m()V+]LR;LA;,LB;\n";
    assert_eq!(text(recorded(0, 99, &["LB;", "LA;", "LB;"])), (expected.into(), 0));
    let many = text(recorded(0, 100, &CLASSES[2..7])).0;
    assert!(many.starts_with("HSPLMain;->m()V+]LR;megamorphic_types\n"));
    let expected = "LA;\nSPLMain;->m()V+]LR;missing_types\n";
    assert_eq!(text(recorded(0, 1, &["LA;", "LB;\nLC;"])), (expected.into(), 1));

    let runs = [recorded(0, 60, &["LA;", "LB;"]), recorded(1, 60, &["LC;", "LA;"])];
    let expected = "HSPLMain;->m()V+]LR;LA;,LB;,LC;\nLA;\nLB;\nLC;\n";
    assert_eq!(text(Profile::merge_by_name(&runs).unwrap()), (expected.into(), 0));
}

#[test]
fn a_recording_without_names_is_counted_whole() {
    let profile = crate::one_method(|method| _ = method.entries(1));
    let (text, unnamed) = TextProfile::from_profile(&profile).unwrap();
    assert_eq!((text.rules().len(), unnamed.methods, profile.has_text_names()), (0, 1, false));
}
