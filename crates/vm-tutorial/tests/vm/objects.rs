//! Scalar replacement, and the objects that deoptimisation rebuilds.

use fastrand::Rng;
use inlay_jit::{Pass, Passes};

use crate::{eager, oracle, run, run_with};

/// Prints a few levels of an object, and which parts of it are the given objects.
const PRELUDE: &str = "class Node(n, left, right) { fn get() => this.n; }
let kept = new Node(0, nil, nil);
fn show(it, a, b, depth) {
    if it == nil or depth == 0 { return; }
    print(it.n, it == a, it == b, it == kept, it.left == it.right);
    show(it.left, a, b, depth - 1);
    show(it.right, a, b, depth - 1);
}
";

#[test]
fn objects_that_stay_put_are_never_allocated() {
    let source = "class Pair(a, b) {}
fn swap(pair) => new Pair(pair.b, pair.a);
let sum = 0;
for i in 0..100000 { let add = fn(x) => x + i; sum = add(sum) + swap(new Pair(i, 1)).a; }
print(sum);";
    let mut config = eager();
    assert_eq!(run_with(source, &config).report.stats.collections, 1);
    config.passes = Passes::ALL.without(Pass::Objects);
    assert!(run_with(source, &config).report.stats.collections > 10);
}

#[test]
fn deoptimisation_keeps_identity_and_cycles() {
    let ran = run(&format!(
        "{PRELUDE}fn f(i) {{
    let a = new Node(i, nil, nil);
    let b = new Node(i + 1, a, a);
    let same = b;
    a.n = a.n * 2;
    if i == 900 {{ collect(); print(same == b, b.left == a, b.left.n); }}
    return b.right.n;
}}
for i in 0..1000 {{ f(i); }}"
    ));
    assert_eq!((&*ran.output, ran.report.stats.rebuilt), ("true true 1800\n", 2));
}

#[test]
fn a_full_heap_during_deoptimisation_skips_no_handler() {
    let source = "class Pair(a, b) {}
let hoard = nil;
fn f(i) {
    try {
        let pair = new Pair(i, new Pair(i, i));
        if i == 1000 { hoard = [hoard, pair]; }
        return pair.a;
    } catch e { return e; }
}
for i in 0..1000 { f(i); }
try { while true { hoard = [hoard]; } } catch e {}
let first = f(1000);
let second = f(1000);
hoard = nil;
print(first, second, f(1000));";
    let program = inlay_vm_tutorial::Program::parse(source).unwrap();
    for (interpret, rebuilt) in [(true, 0), (false, 2)] {
        let (mut config, mut output) = (eager(), String::new());
        (config.heap_bytes, config.interpret) = (1 << 16, interpret);
        let report = program.run(&config, &mut inlay_jit::SystemMemory, &mut output);
        assert_eq!((report.error, report.stats.rebuilt), (None, rebuilt));
        assert_eq!(output, "out of memory out of memory 1000\n");
    }
}

fn statements(rng: &mut Rng, names: &mut Vec<String>, depth: u32) -> String {
    let (outer, mut text) = (names.len(), String::new());
    for _ in 0..rng.u32(1..6) {
        let [a, b] = [(); 2].map(|()| names[rng.usize(..names.len())].clone());
        let [x, y] = [&a, &b].map(|name| if rng.u32(..3) == 0 { "nil" } else { name });
        let side = rng.choice(["left", "right"]).unwrap();
        text += &match rng.u32(..if depth == 0 { 14 } else { 19 }) {
            0..4 => {
                names.push(format!("o{}", names.len()));
                format!("let {} = new Node(sum & 7, {x}, {y});", names[names.len() - 1])
            }
            4 => format!("{a}.{side} = {y};"),
            5 => format!("{a}.n = {b}.get() + i & 255;"),
            6 | 7 => format!("if {a}.{side} != nil {{ sum = sum + {a}.{side}.n; }}"),
            8 => format!("if {a}.{side} == {b} {{ sum = sum + 1; }}"),
            9 => format!("sum = (fn(z) => z + {a}.n)(sum) + [{b}, {a}][0].n;"),
            10 | 11 => format!("if i == {} {{ show({a}, {a}, {b}, 3); }}", rng.u32(30..60)),
            12 => format!("if i == {} {{ throw {a}.n; }}", rng.u32(30..60)),
            13 => rng
                .choice([format!("kept = {a};"), format!("{a} = {b};"), "collect();".into()])
                .unwrap(),
            14 | 15 => {
                format!("if i & {} == 0 {{\n{}}}", rng.u32(1..4), statements(rng, names, depth - 1))
            }
            16 | 17 => format!("for j in 0..2 {{\n{}}}", statements(rng, names, depth - 1)),
            _ => format!(
                "try {{\n{}}} catch e {{ show({a}, {b}, nil, 2); }}",
                statements(rng, names, depth - 1)
            ),
        };
        text += "\n";
    }
    names.truncate(outer);
    text
}

#[test]
fn random_graphs_of_objects_agree_with_the_interpreter() {
    let count = std::env::var("INLAY_SEEDS").map_or(12, |count| count.parse().unwrap());
    let mut rebuilt = 0;
    for seed in 0..count {
        let body = statements(&mut Rng::with_seed(seed), &mut vec!["o0".into()], 2);
        let source = format!(
            "{PRELUDE}fn f(i) {{\nlet sum = i;\nlet o0 = new Node(i, nil, nil);\n{body}return sum + o0.n;\n}}
for i in 0..60 {{ try {{ print(f(i)); }} catch e {{ print(e); }} }}"
        );
        rebuilt += oracle::check(&source, seed).iter().map(|stats| stats.rebuilt).sum::<usize>();
    }
    assert!(rebuilt > 100, "{rebuilt}");
}

#[test]
fn the_target_that_code_is_for_decides_whether_indices_are_confined() {
    let program = inlay_vm_tutorial::Program::parse(include_str!("../../programs/foreach.tut"));
    let (program, mut target) = (program.unwrap(), inlay_jit::detect_host());
    for confine in [false, true] {
        target.env.confine = confine;
        let mut found = false;
        program.compile(&Default::default(), target, &mut |_, function, _| {
            found |= function.insts.iter().any(|inst| inst.op == inlay_jit::Opcode::Confine);
        });
        assert_eq!(found, confine);
    }
}
