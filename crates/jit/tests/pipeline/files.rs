//! Runs the `.ir` files under `tests/files`, whose directives `docs/testing.md` describes.
//!
//! Each file is written out again with the actual output, and must come out as it was.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, panic};

use inlay_debug::{Disassemble, disassemble};
use inlay_jit::aarch64::Aarch64;
use inlay_jit::ir::interpret::{Interpreter, Stop};
use inlay_jit::ir::{Module, eval};
use inlay_jit::text::Literal;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{
    Compiler, Host, Pass, Passes, Settings, Symbol, Target, TrapCode, Type, detect_host,
};

use crate::native::{DEOPT_STUB, Native, checked_settings, compile, compile_everywhere, parse};
use crate::restrictions::kernel;

/// Begins each line of output.
const OUTPUT: &str = ";|";
/// A sweep tries every combination of edge cases, or else this many.
const MAX_SWEEP: usize = 1000;

type Outcome = Result<Vec<u64>, TrapCode>;

/// A file's module, in each form that can run.
struct Subject<'a> {
    input: &'a Module,
    optimized: &'a Module,
    /// Both of those, each with no optional feature and with all that this machine has.
    compiled: Vec<Native<'a>>,
}

impl Subject<'_> {
    /// What the function does in the interpreter. Every other form must do the same.
    fn run(&self, name: &str, args: &[u64]) -> Outcome {
        let symbol = self.input.lookup(name).expect("the function is defined");
        let interpret = |module| match Interpreter::default().run(module, &mut (), symbol, args) {
            Ok(results) => Ok(results.to_vec()),
            Err(Stop::Trap { code, .. }) => Err(code),
            Err(stop) => panic!("@{name}{args:x?}: {stop}"),
        };
        let types = &self.input.function(symbol).unwrap().results;
        let unify_nans = |results: Vec<u64>| {
            let unify = |(bits, &ty)| match eval::is_nan(ty, bits) {
                true => eval::float_bits(ty, f64::NAN),
                false => bits,
            };
            results.into_iter().zip(types).map(unify).collect()
        };
        let expected = interpret(self.input).map(unify_nans);
        // SAFETY: the interpreter has found no undefined access.
        let compiled = self.compiled.iter().map(|native| unsafe { native.call(name, args) });
        for (form, found) in [interpret(self.optimized)].into_iter().chain(compiled).enumerate() {
            assert_eq!(found.map(unify_nans), expected, "@{name}{args:x?} in form {form}");
        }
        expected
    }

    /// Completes a call such as `gcd(84, 36)` with its outcome.
    fn run_line(&self, line: &str) -> String {
        let (name, rest) = line.split_once('(').expect("a call has arguments in brackets");
        let (list, _) = rest.split_once(')').expect("a call has arguments in brackets");
        let function = self.input.lookup(name).and_then(|symbol| self.input.function(symbol));
        let function = function.unwrap_or_else(|| panic!("@{name} is not defined"));
        let literal = |(text, &ty): (&str, _)| Literal::parse(ty, text.trim()).unwrap().bits;
        let args: Vec<_> = list.split(',').zip(&function.params).map(literal).collect();
        let outcome = match self.run(name, &args) {
            Ok(results) => {
                let literal = |(bits, &ty)| Literal { ty, bits }.to_string();
                let all = results.into_iter().zip(&function.results);
                all.map(literal).collect::<Vec<_>>().join(", ")
            }
            Err(code) => format!("trap {code}"),
        };
        format!("; run @{name}({list}) = {outcome}")
    }

    fn sweep(&self) {
        for (symbol, function) in self.input.functions() {
            let choices: Vec<_> = function.params.iter().map(|&ty| edge_cases(ty)).collect();
            let total: usize = choices.iter().map(Vec::len).product();
            for case in 0..total.min(MAX_SWEEP) {
                // Stepping by a large prime visits each combination once, in a scattered order.
                let mut rest = case * 1_000_003 % total;
                let next = |values: &Vec<u64>| {
                    let value = values[rest % values.len()];
                    rest /= values.len();
                    value
                };
                let args: Vec<_> = choices.iter().map(next).collect();
                _ = self.run(self.input.name(symbol).unwrap(), &args);
            }
        }
    }

    /// What a directive prints for a function, if `line` is such a directive.
    fn output(&self, line: &str, symbol: Symbol) -> Option<String> {
        let directive = line.strip_prefix("; ")?;
        match directive.split_once(' ').unwrap_or((directive, "")) {
            ("optimized", "") => {
                let (text, name) = (self.optimized.to_string(), self.optimized.name(symbol)?);
                let header = |line: &&str| declared_name(line) == Some(name);
                let body = text.lines().skip_while(|line| !header(line)).skip(2);
                Some(body.take_while(|&line| line != "}").collect::<Vec<_>>().join("\n"))
            }
            ("x86_64", names) => Some(self.listing(X86_64::new(features(names)), symbol)),
            ("aarch64", names) => Some(self.listing(Aarch64::new(features(names)), symbol)),
            ("kernel", "x86_64") => Some(self.listing(kernel(X86_64::default()), symbol)),
            ("kernel", "aarch64") => Some(self.listing(kernel(Aarch64::default()), symbol)),
            _ => None,
        }
    }

    fn listing<T: Target + Disassemble>(&self, target: T, symbol: Symbol) -> String {
        let (module, mut settings) = (self.optimized, Settings::default());
        (settings.self_check, settings.pinned, settings.deopt_stub) = (true, 1, Some(DEOPT_STUB));
        let name = |symbol| format!("@{}", module.name(symbol).unwrap_or("deopt"));
        compile(&mut Compiler::new(target), module.function(symbol).unwrap(), &settings, |code| {
            disassemble(&target, code, name).to_string()
        })
    }
}

fn features<F: bitflags::Flags>(names: &str) -> F {
    let feature = |name| F::from_name(name).unwrap_or_else(|| panic!("no feature is {name}"));
    names.split_whitespace().map(feature).fold(F::empty(), F::union)
}

fn edge_cases(ty: Type) -> Vec<u64> {
    if ty.is_float() {
        let sizes = [0.0, 1.0, 2.5, 1e-40, 3e38, 4294967296.0, f64::INFINITY, f64::NAN];
        return sizes.iter().flat_map(|&n| [n, -n]).map(|n| eval::float_bits(ty, n)).collect();
    }
    let sizes = [1, 2, 7, 32, 128, 255, 1 << 15, 1 << 31, 1 << 32, 0x1234_5678_9abc_def1];
    let signed = sizes.into_iter().flat_map(|n: u64| [n, n.wrapping_neg()]);
    signed.chain([0, ty.sign_bit(), ty.sign_bit() - 1]).map(|n| n & ty.mask()).collect()
}

/// The name of the function that `line` begins.
fn declared_name(line: &str) -> Option<&str> {
    Some(line.strip_prefix("func")?.split_once('@')?.1.split_once('(')?.0)
}

fn regenerate(source: &str) -> String {
    let input = &parse(source);
    let left_out = source.lines().filter_map(|line| line.strip_prefix("; without "));
    let left_out = left_out.flat_map(str::split_whitespace).map(|it| Pass::from_name(it).unwrap());
    let passes = left_out.fold(Passes::ALL, Passes::without);
    let optimized = &inlay_testkit::check::optimized_with(input, passes).unwrap();
    // The interpreter refuses a run that calls an external, so any address will do.
    let externals =
        input.symbols().filter_map(|symbol| Some((input.name(symbol)?, std::ptr::null())));
    let (externals, mut compiled) = (externals.collect::<Vec<_>>(), Vec::new());
    for module in [input, optimized] {
        let mut settings = checked_settings();
        module.functions().for_each(|(_, function)| compile_everywhere(function, &settings));
        compiled.push(Native::with(module, &externals, Host::default(), &settings));
        (settings.frame_pointer, settings.pinned) = (false, 1);
        compiled.push(Native::with(module, &externals, detect_host(), &settings));
    }
    let subject = Subject { input, optimized, compiled };

    let (mut text, mut current) = (String::new(), None);
    for line in source.lines().filter(|line| !line.starts_with(OUTPUT)) {
        current = declared_name(line).map_or(current, |name| input.lookup(name));
        if line == "; sweep" {
            subject.sweep();
        }
        let run = line.strip_prefix("; run @").map(|call| subject.run_line(call));
        writeln!(text, "{}", run.as_deref().unwrap_or(line).trim_end()).unwrap();
        let output = current.and_then(|symbol| subject.output(line, symbol)).unwrap_or_default();
        output.lines().for_each(|line| writeln!(text, "{OUTPUT} {}", line.trim_end()).unwrap());
    }
    text
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn files_are_as_expected() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/files");
    let mut paths: Vec<_> = entries(&root).iter().flat_map(|dir| entries(dir)).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ir"));
    assert!(!paths.is_empty());
    paths.sort();
    paths.retain(|path| {
        println!("{}", path.display());
        let source = fs::read_to_string(path).unwrap();
        let check = || expect_test::expect_file![path].assert_eq(&regenerate(&source));
        panic::catch_unwind(check).is_err()
    });
    assert!(paths.is_empty(), "these files failed: {paths:#?}");
}
