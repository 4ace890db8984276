//! Random signatures, against what rustc makes of the same ones in each ABI.
//!
//! For each signature, both compilers make a `give` that calls and a `take` that is called, and each
//! one's `give` calls the other's `take`. Both keep more values than fit in registers, so one that a
//! callee fails to preserve shows. They talk through one array of words.

use std::env::{self, consts::ARCH};
use std::fmt::Write;
use std::process::Command;
use std::{fs, mem};

use fastrand::Rng;
use inlay_jit::Type::{self, F32, F64, I32, I64};
use inlay_jit::{
    Abi, Address, Builder, Code, CodeSpace, Compiler, Environment, Function, Host, Settings,
    Signature, SystemMemory, Target, Value, base,
};
use object::{Object, ObjectSection, ObjectSymbol};

const SIGNATURES: usize = 60;

// Where each run of words starts.
const ARGS: usize = 0;
const RESULTS: usize = 30;
/// `take` writes its arguments this far after [`ARGS`], and `give` the results after [`RESULTS`].
const ECHO: usize = 32;
const BALLAST: usize = 64;
const BALLAST_WORDS: usize = 28;
const TAKEN_BALLAST: usize = 96;
const GIVEN_BALLAST: usize = 128;
const WORDS: usize = 160;

struct Case {
    params: Vec<Type>,
    results: Vec<Type>,
    /// The parameter that is the address of the words.
    pointer: usize,
}

fn ballast() -> impl Iterator<Item = (usize, Type)> + Clone {
    (0..BALLAST_WORDS).map(|index| (index, [I64, F64][index % 2]))
}

impl Case {
    fn new(rng: &mut Rng, abi: Abi) -> Self {
        let types = [&[I32, I64, F32, F64][..], &[I32, I64], &[F32, F64]][rng.usize(..3)];
        let most = [4, 10, 24][rng.usize(..3)];
        let mut params: Vec<_> =
            (0..rng.usize(..most)).map(|_| types[rng.usize(..types.len())]).collect();
        let pointer = rng.usize(..=params.len());
        params.insert(pointer, I64);
        let results: [&[Type]; 7] = [&[], &[I32], &[I64], &[F32], &[F64], &[I64; 2], &[F64; 2]];
        let results = results[rng.usize(..if abi == Abi::Microsoft { 5 } else { 7 })].to_vec();
        Self { params, results, pointer }
    }

    fn rust(&self, out: &mut String, number: usize, abi: &str) -> std::fmt::Result {
        let list = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
        let load = |ty: Type, at: usize| format!("(w.add({at}) as *mut {ty}).read_volatile()");
        let store = |ty: Type, at: usize, value: &str| {
            format!("(w.add({at}) as *mut {ty}).write_volatile({value});\n")
        };
        let hold: String =
            ballast().map(|(i, ty)| format!("let b{i} = {};\n", load(ty, BALLAST + i))).collect();
        let release = |to: usize| -> String {
            ballast().map(|(i, ty)| store(ty, to + i, &format!("b{i}"))).collect()
        };
        let (params, results) = (self.params.iter().copied(), self.results.iter().copied());
        let mut made = results.clone().zip(RESULTS..).map(|(ty, at)| load(ty, at));
        let (returned, value, fields): (_, _, &[&str]) = match *self.results {
            [] => ("()".into(), String::new(), &[]),
            [ty] => (ty.to_string(), list(&mut made), &["r"]),
            [ty, ..] => {
                (format!("Pair<{ty}>"), format!("Pair({})", list(&mut made)), &["r.0", "r.1"])
            }
        };
        let formals = list(&mut params.clone().enumerate().map(|(i, ty)| format!("a{i}: {ty}")));

        let head = format!("#[no_mangle] pub unsafe extern \"{abi}\" fn");
        writeln!(out, "{head} take{number}({formals}) -> {returned} {{")?;
        writeln!(out, "let w = a{} as *mut u64;\n{hold}", self.pointer)?;
        out.extend(params.clone().enumerate().map(|(i, ty)| store(ty, ECHO + i, &format!("a{i}"))));
        writeln!(out, "{}{value} }}", release(TAKEN_BALLAST))?;

        let callee = format!("extern \"{abi}\" fn({formals}) -> {returned}");
        let actuals = list(&mut params.zip(ARGS..).map(|(ty, at)| load(ty, at)));
        writeln!(
            out,
            "{head} give{number}(w: *mut u64, f: {callee}) {{\n{hold}let r = f({actuals});"
        )?;
        out.extend(results.zip(fields).zip(RESULTS + ECHO..).map(|((ty, r), at)| store(ty, at, r)));
        writeln!(out, "{} }}", release(GIVEN_BALLAST))
    }

    fn signature(&self) -> Signature<'_> {
        Signature::c(&self.params, &self.results)
    }

    fn take<'a>(&self, b: &'a mut Builder) -> &'a Function {
        b.begin(self.signature());
        let words = b.arg(self.pointer);
        let held = load(b, words, BALLAST, ballast().map(|(_, ty)| ty));
        let args: Vec<_> = (0..self.params.len()).map(|index| b.arg(index)).collect();
        store(b, words, ECHO, &args);
        store(b, words, TAKEN_BALLAST, &held);
        let results = load(b, words, RESULTS, self.results.iter().copied());
        b.ret(&results);
        b.finish().unwrap()
    }

    fn give<'a>(&self, b: &'a mut Builder) -> &'a Function {
        b.begin(Signature::c(&[I64, I64], &[]));
        let words = b.arg(0);
        let held = load(b, words, BALLAST, ballast().map(|(_, ty)| ty));
        let args = load(b, words, ARGS, self.params.iter().copied());
        let results: Vec<_> = b.call(b.arg(1), self.signature(), &args).iter().collect();
        store(b, words, RESULTS + ECHO, &results);
        store(b, words, GIVEN_BALLAST, &held);
        b.ret(&[]);
        b.finish().unwrap()
    }

    /// # Safety
    /// The addresses must be those of this case's functions, in this ABI.
    unsafe fn check(&self, rng: &mut Rng, abi: Abi, give: usize, take: usize) {
        let mut words: [u64; WORDS] = std::array::from_fn(|_| rng.u64(..));
        words[ARGS + self.pointer] = words.as_mut_ptr().expose_provenance() as u64;
        let mut expected = words;
        let values = (ARGS..).zip(&self.params).chain((RESULTS..).zip(&self.results));
        for (at, ty) in values {
            expected[at + ECHO] = words[at + ECHO] & !ty.mask() | words[at] & ty.mask();
        }
        for to in [TAKEN_BALLAST, GIVEN_BALLAST] {
            expected.copy_within(BALLAST..BALLAST + BALLAST_WORDS, to);
        }
        // SAFETY: the caller vouches for the functions, and they take only integers.
        unsafe {
            match abi {
                #[cfg(target_arch = "x86_64")]
                Abi::Microsoft => mem::transmute::<
                    usize,
                    extern "win64" fn(&mut [u64; WORDS], usize),
                >(give)(&mut words, take),
                _ => mem::transmute::<usize, extern "C" fn(&mut [u64; WORDS], usize)>(give)(
                    &mut words, take,
                ),
            }
        }
        assert_eq!(words, expected, "{abi:?} {:?}", self.signature());
    }
}

fn load(b: &mut Builder, words: Value, at: usize, types: impl Iterator<Item = Type>) -> Vec<Value> {
    (at as i32..)
        .zip(types)
        .map(|(at, ty)| b.load(ty, Address::new(words).offset(8 * at)))
        .collect()
}

fn store(b: &mut Builder, words: Value, at: usize, values: &[Value]) {
    (at as i32..).zip(values).for_each(|(at, &v)| b.store(v, Address::new(words).offset(8 * at)));
}

/// The object file that rustc makes of `source`.
fn rustc(source: &str, triple: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("lib.rs"), source).unwrap();
    let mut command = Command::new(env::var_os("INLAY_RUSTC").unwrap_or("rustc".into()));
    command.args([
        "--edition=2021",
        "--crate-type=lib",
        "--emit=obj",
        "-Awarnings",
        "--target",
        triple,
    ]);
    command.args(["-Copt-level=1", "-Cpanic=abort", "-Ccodegen-units=1", "--out-dir"]);
    assert!(
        command.arg(folder.path()).arg(folder.path().join("lib.rs")).status().unwrap().success()
    );
    fs::read(folder.path().join("lib.o")).unwrap()
}

fn function_in(file: &object::File, name: &str) -> Code {
    let symbol = file.symbol_by_name(name).unwrap();
    let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
    assert_eq!(section.relocations().count(), 0, "{name} needs linking");
    let bytes = section.data_range(symbol.address(), symbol.size()).unwrap().unwrap();
    Code { bytes: base::Vec::from_slice(bytes).unwrap(), align: 16, ..Code::default() }
}

fn agrees_with_rustc(triple: &str, soft_float: bool) {
    let abis = [(Abi::Standard, "C"), (Abi::Microsoft, "win64")];
    for &(abi, name) in &abis[..if ARCH == "x86_64" { 2 } else { 1 }] {
        let mut rng = Rng::with_seed(abi as u64);
        let cases: Vec<_> = (0..SIGNATURES).map(|_| Case::new(&mut rng, abi)).collect();
        let mut source = "#![no_std] #[repr(C)] pub struct Pair<T>(T, T);\n".to_owned();
        cases.iter().enumerate().for_each(|(n, case)| case.rust(&mut source, n, name).unwrap());
        let object = rustc(&source, triple);
        let file = object::File::parse(&*object).unwrap();

        let (mut env, mut settings) = (Environment::HOSTED, Settings::default());
        (env.abi, env.soft_float, settings.self_check) = (abi, soft_float, true);
        let (mut b, mut compiler) = (Builder::new(), Compiler::new(Host::default().with_env(env)));
        let mut space = CodeSpace::new(SystemMemory);
        let mut install = |code: &Code| space.install(None, code, |_| None).unwrap().address();
        for (number, case) in cases.iter().enumerate() {
            let give = install(compiler.compile(case.give(&mut b), &settings).unwrap());
            let take = install(compiler.compile(case.take(&mut b), &settings).unwrap());
            let [their_give, their_take] = ["give", "take"]
                .map(|name| install(&function_in(&file, &format!("{name}{number}"))));
            for (give, take) in [(give, their_take), (their_give, take)] {
                // SAFETY: all four were made from this case.
                unsafe { case.check(&mut rng, abi, give, take) };
            }
        }
    }
}

#[test]
fn hard_float_conventions_agree_with_rustc() {
    let libc = if cfg!(target_env = "musl") { "musl" } else { "gnu" };
    agrees_with_rustc(&format!("{ARCH}-unknown-linux-{libc}"), false);
}

#[test]
#[ignore = "needs the standard library for bare metal: `cargo xtask test` runs it"]
fn soft_float_conventions_agree_with_rustc() {
    let suffix = if ARCH == "aarch64" { "-softfloat" } else { "" };
    agrees_with_rustc(&format!("{ARCH}-unknown-none{suffix}"), true);
}
