//! What gets inlined, as the logs show it.

use inlay_jit::aarch64::Aarch64;
use inlay_jit::inline::{XML_END, XML_START};
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Function, Opcode};
use inlay_vm_tutorial::Program;

use crate::{eager, oracle, run, run_with};

/// A program whose hot function `f` sends `call` to each of `receivers` in turn.
fn site(classes: &str, receivers: &str, call: &str) -> String {
    format!(
        "{classes}\nfn f(o, i) => o.{call};\nlet all = [{receivers}];\nlet sum = 0;
        for i in 0..300 {{ sum = sum + f(all[i % len(all)], i); }} print(sum);"
    )
}

const FIELDS: &str = "class A(go) {} class B(x, y, go) {} class C { fn missing(n, all) => all[0]; }
fn one(i) => i + 1; fn two(i) => i * 2; fn bad(i) => nil;";
const HOLDERS: &str =
    "new A(one), new A(one), new A(one), new B(bad, bad, two), new B(bad, bad, two), new C()";

#[test]
fn receivers_are_tested_by_frequency_and_share_bodies() {
    let classes = "class A { fn m() => 1; } class B : A {} class C { fn m() => 2; }";
    let ran = run(&site(classes, "new A(), new B(), new C(), new C(), new C()", "m()"));
    assert_eq!(ran.decisions("f"), ["0 C.m profiled inlined", "0 A.m profiled inlined"]);
}

#[test]
fn a_megamorphic_site_inlines_its_dominant_receiver_and_calls_the_rest() {
    let classes: String = (0..6).map(|n| format!("class C{n} {{ fn m() => {n}; }}")).collect();
    let all = [0, 1, 2, 3, 4].into_iter().chain([5; 20]).map(|n| format!("new C{n}(),"));
    let ran = run(&site(&classes, &all.collect::<String>(), "m()"));
    assert_eq!(ran.decisions("f"), ["0 C5.m profiled inlined"]);
}

#[test]
fn dispatchers_of_different_classes_stay_apart_at_one_site() {
    let expected = [
        "0 A.go dispatcher profiled inlined",
        "1 one profiled inlined",
        "0 B.go dispatcher profiled inlined",
        "1 two profiled inlined",
        "0 missing go dispatcher profiled inlined",
        "1 C.missing exact inlined",
    ];
    assert_eq!(run(&site(FIELDS, HOLDERS, "go(i)")).decisions("f"), expected);
}

#[test]
fn dispatchers_and_intrinsics_are_inlined_at_the_depth_limit() {
    // Each link is too large to be forced.
    let link = |n| format!("fn l{n}(o, i) => l{}(o, i + 1 + 1 + 1 + 1);", n + 1);
    let chain: String = (0..12).map(link).collect();
    let source = format!(
        "{FIELDS} {chain} fn large(i) => i + 1 + 1 + 1 + 1 + 1;
        fn l12(o, i) => o.go(i) + len(all) + large(i); let all = [{HOLDERS}];
        for i in 0..300 {{ l0(all[i % 6], i); }}"
    );
    let decisions = run(&source).decisions("l0");
    for wanted in [
        "12 A.go dispatcher profiled inlined",
        "12 B.go dispatcher profiled inlined",
        "12 missing go dispatcher profiled inlined",
        "13 two profiled inlined",
        "12 len static trivial",
        "12 large exact called",
    ] {
        assert!(decisions.iter().any(|it| it == wanted), "{wanted} in {decisions:#?}");
    }
}

#[test]
fn each_caller_of_a_shared_for_each_gets_its_own_closure() {
    let ran = run(&include_str!("../../programs/foreach.tut").replace("60_000", "900"));
    let decisions = ran.decisions("main");
    let closures = decisions.iter().filter_map(|it| it.strip_prefix("3 fn@")?.split_once(' '));
    let (mut places, outcomes): (Vec<_>, Vec<_>) = closures.unzip();
    places.dedup();
    assert_eq!((places.len(), outcomes), (6, vec!["exact inlined"; 6]), "{decisions:#?}");

    // Here no caller knows the class of its closure.
    let callers = (0..6).map(|n| format!("fn c{n}(f) => forEach(f); fn v{n}(x) => x + {n};"));
    let calls = (0..6).map(|n| format!("c{n}(v{n});"));
    let (callers, calls): (String, String) = (callers.collect(), calls.collect());
    let source = format!(
        "fn forEach(f) {{ for i in 0..3 {{ f(i); }} }} {callers} for i in 0..60 {{ {} }}",
        calls.repeat(5)
    );
    let ran = run(&source);
    for n in 0..6 {
        let expected = ["0 forEach exact inlined".into(), format!("1 v{n} profiled inlined")];
        assert_eq!(ran.decisions(&format!("c{n}")), expected);
    }
}

#[test]
fn known_classes_bind_with_no_profile() {
    let mut config = eager();
    config.threshold = 0;
    let source = "class A { fn m() => 1; }
        fn kept() { let a = new A(); for i in 0..3 { a.m(); } }
        fn late() { let a = new A(); for i in 0..3 { a.m(); a = new A(); } }
        fn mixed() { let a = new A(); for i in 0..3 { a.m(); a = nil; } }
        kept(); late(); mixed();";
    let ran = run_with(source, &config);
    assert_eq!(ran.decisions("kept"), ["0 A.m exact inlined"]);
    assert_eq!(ran.decisions("late"), ["0 A.m late inlined"]);
    assert_eq!(ran.report.error.unwrap().cause, "no method `m` of 0 argument(s)");
}

#[test]
fn trivial_only_targets_are_replaced_or_called() {
    let ran = run("fn f(a, n) => len(a) + len(array(1)) + max(n, 2) + max(n + 1, 2);
        for i in 0..200 { f([i], i); }");
    let expected = [
        "len static trivial",
        "array static called",
        "len static trivial",
        "max static inlined",
        "max static trivial",
    ];
    assert_eq!(ran.decisions("f"), expected.map(|it| format!("0 {it}")));
}

#[test]
fn a_stored_profile_compiles_at_first_use_and_a_stale_one_is_harmless() {
    let source =
        site("class A { fn m() => 1; } class B { fn m() => 2; }", "new A(), new B()", "m()");
    let profile = oracle::reference(&Program::parse(&source).unwrap()).1.profile.unwrap();
    let mut config = eager();
    config.profile = Some(&profile);
    let once = run_with(&source.replace("0..300", "0..1"), &config);
    assert_eq!(once.decisions("f"), ["0 A.m profiled inlined", "0 B.m profiled inlined"]);
    assert_eq!(run_with(&site(FIELDS, HOLDERS, "go(i)"), &config).output, "60050\n");
}

#[test]
fn compiled_code_keeps_recording() {
    let mut config = eager();
    config.record = true;
    let ran = run_with("fn f(n) => n; for i in 0..1000 { f(i); }", &config);
    let profile = ran.report.profile.unwrap();
    let f = profile.methods().find(|method| profile.name(method.id()) == Some("f"));
    assert_eq!((f.unwrap().entries(), ran.report.stats.osr_entries), (1000, 1));
}

#[test]
fn a_loop_of_integers_checks_no_tags() {
    let source = "fn f() { let sum = 0; for i in 0..99 { sum = sum ^ i; } return sum; }";
    let (program, mut guards) = (Program::parse(source).unwrap(), Vec::new());
    let mut observe = |name: &str, function: &Function, _: &_| {
        let all = function.insts.iter().filter(|inst| inst.op == Opcode::DeoptIf);
        guards.extend((name == "f").then(|| all.count()));
    };
    program.compile(&eager(), X86_64::default(), &mut observe);
    program.compile(&eager(), Aarch64::default(), &mut observe);
    assert_eq!(guards, [0, 0]);
}

#[test]
fn the_log_is_well_formed() {
    let ran = run(&site(FIELDS, HOLDERS, "go(i)"));
    let names =
        |id, out: &mut dyn std::fmt::Write| write!(out, "<{}&\"", ran.program.name(id).unwrap());
    let body: String = ran.report.logs.iter().map(|log| log.xml(&names).to_string()).collect();
    let text = [XML_START, &body, XML_END].concat();
    let document = roxmltree::Document::parse(&text).unwrap();
    let two = document
        .descendants()
        .find(|node| node.attribute("method") == Some("<two&\"") && node.has_tag_name("call"));
    assert_eq!(two.unwrap().parent().unwrap().attribute("method"), Some("<B.go dispatcher&\""));
}
