//! That operands are fused. The numbers of allocated registers are left out.

use inlay_codegen::{Compiler, Settings};
use inlay_ir::text;

use super::listing;
use crate::{Aarch64, Features};

const PARAMS: &str =
    "a: i32, b: i32, c: i32, x: i64, y: i64, z: i64, f: f32, g: f32, d: f64, e: f64";

/// The code for some statements, up to the store of their result `r` or the return.
fn select(features: Features, statements: &str) -> String {
    let keep = if statements.contains("r =") || statements.contains("r:") {
        "store [pin1], r"
    } else {
        ""
    };
    let source =
        format!("func fast @f({PARAMS}) {{\n{}\n{keep}\nreturn\n}}", statements.replace(';', "\n"));
    let module = text::parse(&source, &Default::default())
        .unwrap_or_else(|error| panic!("{statements}: {error}"));
    let mut settings = Settings::default();
    (settings.pinned, settings.self_check) = (2, true);
    let mut compiler = Compiler::new(Aarch64::new(features));
    let listing =
        listing(compiler.compile(module.functions().next().unwrap().1, &settings).unwrap());

    let lines = listing.split("; ").take_while(|line| *line != "ret" && !line.ends_with("[x20]"));
    let lines: Vec<_> =
        lines.map(|line| line.split(" $").next().unwrap().trim_end_matches(',')).collect();
    let anonymous = |token: &str| match token
        .trim_start_matches('[')
        .strip_prefix(['w', 'x', 's', 'd', 'b', 'v'])
    {
        Some(rest) if rest.starts_with(|c: char| c.is_ascii_digit()) => {
            token.replace(|c: char| c.is_ascii_digit(), "")
        }
        _ => token.to_owned(),
    };
    lines.join("; ").split(' ').map(anonymous).collect::<Vec<_>>().join(" ")
}

#[test]
fn patterns() {
    let cases = include_str!("selection.txt").lines().filter_map(|line| line.split_once(" => "));
    let wrong = cases.filter_map(|(statements, expected)| {
        let got = select(Features::empty(), statements.trim_end());
        (got != expected).then(|| format!("{statements} => {got}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn popcnt_borrows_a_vector_register_only_if_allowed() {
    assert_eq!(
        select(Features::SIMD, "r = popcnt x"),
        "fmov d, x; cnt v.b, v.b; addv b, v.b; fmov w, s"
    );
    assert!(!select(Features::empty(), "r = popcnt x").contains("fmov"));
}
