//! What the compiler records of exits and safepoints, and what it refuses, on both targets.

use std::fmt::Write;

use inlay_debug::{Disassemble, disassemble};
use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{
    Builder, Code, Compiler, Error, Function, Limit, Settings, SourcePos, Target, text,
};

use crate::native::{checked_settings, compile};
use crate::shapes::{self, build};

fn parse(source: &str) -> Function {
    text::parse_function(source, &Default::default()).unwrap()
}

fn code<T: Target>(target: T, function: &Function, settings: &Settings) -> Code {
    compile(&mut Compiler::new(target), function, settings, |code| code.try_clone().unwrap())
}

fn on_both(function: &Function, settings: &Settings) -> [Code; 2] {
    [code(X86_64::default(), function, settings), code(Aarch64::default(), function, settings)]
}

fn errors(function: &Function, settings: &Settings) -> [Error; 2] {
    [
        Compiler::new(X86_64::default()).compile(function, settings).unwrap_err(),
        Compiler::new(Aarch64::default()).compile(function, settings).unwrap_err(),
    ]
}

#[test]
fn what_the_settings_cannot_support_is_refused() {
    let mut bare = Settings::default();
    bare.safepoints = false;
    let deopt = "{\n s = state 0 0 execute []\n deopt s, unreached\n }";
    let many = ["i64"; 13].join(", ");
    for (source, settings, expected) in [
        (format!("func () {deopt}"), bare, "deopt: the settings have no deopt_stub"),
        (format!("func fast () -> {many} {deopt}"), checked_settings(), "results in registers"),
        (
            "func () {\n try_call @0(), a, b\n a:\n return\n b:\n return\n }".into(),
            bare,
            "safepoints",
        ),
    ] {
        for error in errors(&parse(&source), &settings) {
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}

#[test]
fn what_sites_record_counts_towards_the_limit() {
    let (mut b, mut settings) = (Builder::new(), checked_settings());
    settings.limits.operands = 1000;
    let limit = Error::Limit { limit: Limit::Operands, max: 1000 };
    assert_eq!(errors(build(&mut b, shapes::guards, 100).unwrap(), &settings), [limit; 2]);
}

#[test]
fn only_fast_and_runtime_calls_get_sites_and_only_if_asked() {
    let args = ["n"; 15].join(", ");
    let function = parse(&format!(
        "func fast (n: i64) {{
            call @0(n) at 1
            call fast @0({args}) at 2
            call runtime @0(n) at 3
            tail_call @0(n) at 4
        }}"
    ));
    let mut settings = checked_settings();
    for (code, arg_bytes) in on_both(&function, &settings).iter().zip([80, 32]) {
        let sites: Vec<_> =
            code.metadata().sites().map(|site| (site.pos.0, site.arg_bytes)).collect();
        assert_eq!(sites, [(2, arg_bytes), (3, 0)]);
        assert_eq!(
            (code.metadata().frame().size, code.metadata().position(0)),
            (code.frame_bytes, None)
        );
    }
    settings.safepoints = false;
    assert!(on_both(&function, &settings).iter().all(|code| code.metadata.is_empty()));
    settings.positions = true;
    for code in on_both(&function, &settings) {
        assert!(code.metadata().positions().map(|entry| entry.1).eq((0..=4).map(SourcePos)));
    }
}

/// Requires that each patch turns its watch into a jump to the call of an exit.
fn patches_jump_to_exits<T: Target + Disassemble>(target: T, jump: &str, call_bytes: u32) {
    let mut b = Builder::new();
    let mut code = code(target, build(&mut b, shapes::guards, 20).unwrap(), &checked_settings());
    let Code { bytes, metadata, .. } = &mut code;
    for patch in inlay_jit::code::metadata::Metadata::new(metadata).patches() {
        assert!(
            [1, 4].contains(&patch.bytes.len())
                && (patch.offset as usize).is_multiple_of(patch.bytes.len())
        );
        bytes[patch.offset as usize..][..patch.bytes.len()].copy_from_slice(patch.bytes);
    }
    let listing = disassemble(&target, &code, |symbol| symbol.0).to_string();
    let watches: Vec<_> = listing.lines().filter(|line| line.ends_with("; watch")).collect();
    assert_eq!(watches.len(), 20);
    for (step, line) in (0..).zip(watches) {
        let words: Vec<_> = line.split_whitespace().collect();
        let to = u32::from_str_radix(&words[2][2..], 16).unwrap();
        let mut exit = code.metadata().site(to + call_bytes).unwrap().exit.unwrap();
        assert_eq!((words[1], exit.reason.0, exit.frames.next().unwrap().pos), (jump, 0, step));
    }
}

#[test]
fn a_patched_watch_is_a_jump_to_its_exit() {
    patches_jump_to_exits(X86_64::default(), "jmp", 5);
    patches_jump_to_exits(Aarch64::default(), "b", 4);
}

#[test]
fn metadata_is_under_half_the_size_of_code_that_is_mostly_guards() {
    let mut b = Builder::new();
    for code in on_both(build(&mut b, shapes::guards, 1000).unwrap(), &checked_settings()) {
        assert!(2 * code.metadata.len() < code.bytes.len(), "{}", code.metadata.len());
    }
}

#[test]
fn a_reference_from_one_arm_is_not_listed_in_the_other() {
    // With this many live across the branch, the allocator tracks some only approximately.
    const COUNT: usize = 300;
    let lines = |line: &dyn Fn(usize) -> String| {
        (0..COUNT).fold(String::new(), |mut all, n| {
            writeln!(all, "{}", line(n)).unwrap();
            all
        })
    };
    let (loads, stores) = (
        lines(&|n| format!("r{n}: ref = load [p + {}]", 8 * n)),
        lines(&|n| format!("store [p], r{n}")),
    );
    let function = parse(&format!(
        "func fast (p: i64) {{
            branch p, defines, other
        defines:
            {loads}
            call fast @0() at 1
            jump uses
        other:
            call fast @0() at 2
            return
        uses:
            call runtime @0() at 3
            {stores}
            return
        }}"
    ));
    for code in on_both(&function, &checked_settings()) {
        for site in code.metadata().sites() {
            let listed = site.references.registers.size() as usize + site.references.slots().len();
            assert_eq!(listed, if site.pos.0 == 2 { 0 } else { COUNT });
        }
    }
}
