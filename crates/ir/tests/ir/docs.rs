//! Runs the examples of `docs/ir.md`.

use inlay_ir::interpret::{Interpreter, Stop};
use inlay_ir::text::{self, Literal};
use inlay_ir::{Module, Opcode, Type};

const PAGE: &str = include_str!("../../../../docs/ir.md");

fn values(types: &[Type], list: &str) -> Vec<u64> {
    let literals = list.split(", ").zip(types).map(|(text, &ty)| Literal::parse(ty, text));
    literals.map(|literal| literal.unwrap().bits).collect()
}

/// Checks a line such as `gcd(84, 36) = 12`.
fn check_run(module: &Module, line: &str) {
    let (name, rest) = line.split_once('(').unwrap();
    let (args, expected) = rest.split_once(") = ").unwrap();
    let entry = module.lookup(name).unwrap();
    let function = module.function(entry).unwrap();
    match Interpreter::default().run(module, &mut (), entry, &values(&function.params, args)) {
        Ok(results) => assert_eq!(results, values(&function.results, expected), "{line}"),
        Err(Stop::Deopt { reason, .. }) => {
            assert_eq!(format!("deopt {reason}"), expected, "{line}")
        }
        Err(Stop::Trap { code, .. }) => assert_eq!(format!("trap {code}"), expected, "{line}"),
        Err(stop) => panic!("{line}: {stop}"),
    }
}

#[test]
fn examples_run_as_stated() {
    let page = PAGE.replace('\r', "");
    let mut runs = 0;
    for example in page.split("```ir\n").skip(1) {
        let (source, _) = example.split_once("```").unwrap();
        let module = text::parse(source, &Default::default());
        let module = module.unwrap_or_else(|error| panic!("{source}{error}"));
        for line in source.lines().filter_map(|line| line.strip_prefix("; run @")) {
            check_run(&module, line);
            runs += 1;
        }
        if source.starts_with("version") {
            assert_eq!(module.to_string(), source);
        }
    }
    assert_eq!(runs, PAGE.matches("\n; run").count());
}

#[test]
fn every_opcode_is_described() {
    let quoted: Vec<_> =
        PAGE.split('`').skip(1).step_by(2).flat_map(str::split_whitespace).collect();
    for op in Opcode::ALL {
        assert!(quoted.contains(&op.name()), "{op}");
    }
}
