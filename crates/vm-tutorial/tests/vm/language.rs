//! What programs mean, and how bad ones are refused.

use inlay_jit::SystemMemory;
use inlay_vm_tutorial::{Config, Program};

use crate::{eager, run_with};

/// Checks the output in the interpreter, and with everything compiled at first use.
fn prints(source: &str, expected: &str) {
    let mut config = eager();
    config.threshold = 0;
    assert_eq!(run_with(source, &config).output.trim_end(), expected, "{source}");
}

#[test]
fn expressions() {
    prints("print(1 + 2 * 3, -7 / 2, -7 % 2, 6 & 3, 6 | 3, 6 ^ 3, 1_000);", "7 -3 -1 2 7 5 1000");
    prints(
        "print(1 < 2, 1 >= 2, nil == false, \"a\" == \"a\", not 0);",
        "true false false true false",
    );
    prints("print(nil or 2, 1 and 3, false and 1 / 0, max(2, 5), len([1, 2]));", "2 3 false 5 2");
    prints("let a = array(2); a[1] = 4; print(a, a[0], a[1]);", "<Array> nil 4");
    prints("let n = 0; while n < 3 { n = n + 1; } if n == 1 {} else if n == 3 { print(n); }", "3");
    prints("fn f(a) => fn(b) => fn() => a - b; print(f(5)(3)()); try {} catch e {}", "2");
}

#[test]
fn classes() {
    let source = "class A(x) { fn get() => fn() => this.x; fn who() => 1; }
        class B(y) : A { fn who() => 2; fn missing(name, all) { print(name, len(all)); } }
        let b = new B(3, 4); b.y = b.y + 1;
        print(b.get()(), b.y, b.who(), new A(0).who()); b.fly(1, 2); b.z = 1;";
    prints(source, "3 5 2 1\nfly 2\n.z= 1");
    prints("class A(call) {} class B(f) {} print(new B(new A(fn(x) => x)).f(4));", "4");
}

#[test]
fn faults_are_exceptions() {
    for (expression, message) in [
        ("m + 1", "integer overflow"),
        ("-m - 2", "integer overflow"),
        ("m * m", "integer overflow"),
        ("(-m - 1) / -1", "integer overflow"),
        ("m % 0", "division by zero"),
        ("nil < m", "expected an integer"),
        ("m[0]", "expected an array"),
        ("len(f)", "expected an array"),
        ("[1][-1]", "index out of range"),
        ("[1][1]", "index out of range"),
        ("array(-1)", "index out of range"),
        ("array(m)", "out of memory"),
        ("m.x", "no field `x`"),
        ("nil.go(1)", "no method `go` of 1 argument(s)"),
        ("f()", "not a function of 0 argument(s)"),
        ("f(m)", "stack overflow"),
    ] {
        let calls = "for i in 0..3 { try { f(4611686018427387903); } catch e { print(e); } }";
        prints(&format!("fn f(m) => {expression}; {calls}"), &[message; 3].join("\n"));
    }
}

#[test]
fn a_full_heap_is_an_exception() {
    let source = "try { let l = nil; while true { l = [l]; } } catch e { print(e); }";
    let (mut config, mut output) = (Config::default(), String::new());
    config.heap_bytes = 1 << 20;
    let report = Program::parse(source).unwrap().run(&config, &mut SystemMemory, &mut output);
    assert_eq!((&*output, report.stats.osr_entries), ("out of memory\n", 1));
}

#[test]
fn a_target_whose_code_could_not_run_is_not_used() {
    let source = "let n = 0; for i in 0..5000 { n = n + i; } print(n);";
    let (mut config, mut output) = (Config::default(), String::new());
    config.target.env.abi = inlay_jit::Abi::Microsoft;
    let report = Program::parse(source).unwrap().run(&config, &mut SystemMemory, &mut output);
    assert_eq!((&*output, report.stats.osr_entries), ("12497500\n", 0));
    assert!(matches!(&*report.failures, [cause] if cause.contains("convention")));
}

#[test]
fn errors_name_the_place_and_the_cause() {
    for (source, message) in [
        ("let x = ;", "1:9: expected an expression, but found `;`"),
        ("print(1)\n", "1:9: expected `;`, but found the end of the file"),
        ("\n  print(\"é\", y);", "2:14: `y` is not declared"),
        ("print(\"a);", "1:7: the string does not end on its line"),
        ("print(4611686018427387904);", "1:7: expected a decimal integer below 2^62"),
        ("new A();", "1:5: no class `A` is declared above"),
        ("class A(x) {} new A();", "1:15: `A` takes 1 argument(s), but got 0"),
        ("class A(x) {} class B(x) : A {}", "1:28: the field `x` is declared twice"),
        ("fn f(a) => fn() { a = 1; };", "1:21: a captured variable cannot be assigned"),
        ("let a = 1; a or a = 1;", "1:19: only a variable, a field or an element can be assigned"),
        ("print(this);", "1:7: expected an expression, but found `this`"),
    ] {
        assert_eq!(Program::parse(source).unwrap_err().to_string(), message);
    }
}

#[test]
fn deep_nesting_is_refused_and_long_chains_are_not() {
    for opener in ["(", "[", "-", "not ", "f(", "if 1 {", "try {", "fn f() {", "(fn() => ", "1 + ("]
    {
        let error = Program::parse(&opener.repeat(100_000)).unwrap_err();
        assert_eq!(error.cause, "more than 64 levels of nesting", "{opener}");
    }
    prints(&format!("print(0{});", " + 1".repeat(20_000)), "20000");
    prints(&format!("{} {{ print(1); }}", "if false {} else ".repeat(2000)), "1");
}

#[test]
fn no_prefix_of_a_program_upsets_the_parser() {
    let source = include_str!("../../programs/exceptions.tut");
    let refused = (0..source.len()).filter(|&end| Program::parse(&source[..end]).is_err());
    assert!(refused.count() > source.len() / 2);
}

#[test]
fn files_read_alike_however_they_were_saved() {
    prints("\u{feff}// note\r\nprint(1);\r\n\tprint(2); // end", "1\n2");
    prints("// note\rprint(1);\r", "1");
    prints("", "");
}
