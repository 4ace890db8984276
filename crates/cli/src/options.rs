//! The commands and their options.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use inlay_jit::{Host, Passes};
use inlay_vm_wasm::{Bounds, Config};

/// Compiles and runs text IR (.ir), tutorial programs (.tut), WebAssembly (.wasm, .wat) and Java.
#[derive(Parser)]
#[command(name = "inlay", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a program and run it
    Run {
        #[command(flatten)]
        common: Common,
        /// The program's or function's arguments; any but numbers that start with a dash follow --
        #[arg(value_name = "ARG", allow_negative_numbers = true)]
        args: Vec<OsString>,
    },
    /// Validate and compile every function, and run nothing
    Compile {
        #[command(flatten)]
        common: Common,
        /// What to write
        #[arg(long)]
        emit: Option<Emit>,
        /// Write to this file; without --emit, as its ending says (.ir, .o, .html, .inlay) or as assembly
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        /// Show only the functions that have this in their names, in assembly or on the page
        #[arg(long, value_name = "TEXT")]
        function: Option<String>,
    },
    /// Compile every function, disassemble it, and check its use of the stack, registers and branches
    Audit(Common),
    /// Run WebAssembly specification scripts
    Wast {
        /// The scripts
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        engine: EngineOptions,
    },
    /// Run a Java or Scala program that you trust
    Java(crate::java::JavaOptions),
    /// Compile every method in a jar, and run nothing
    Ctw(crate::ctw::WorldOptions),
    /// Print the inlining metadata that Scala has left in a jar
    InlineInfo(crate::inline_info::InfoOptions),
    /// Validate, print or sum profiles
    #[command(subcommand)]
    Profile(ProfileAction),
}

#[derive(Subcommand)]
pub enum ProfileAction {
    /// Report each malformed line of a text profile, and each damaged recording
    Check {
        /// The profiles
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// End standard error with one line of JSON: the bytes read, and the time taken
        #[arg(long)]
        stats: bool,
    },
    /// Print each profile as sorted Android text, or its counts if it names no Java method
    Dump {
        /// The profiles
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Print a recording's counts in any case
        #[arg(long)]
        counts: bool,
    },
    /// Sum recordings, or unite profiles of which any is text, and print the result
    Merge {
        /// The profiles
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// Write the result to this profile instead, which may be one of them
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
    },
}

/// What `run` and `compile` share.
#[derive(Args)]
pub struct Common {
    /// Text IR (.ir), a tutorial program (.tut), WebAssembly (.wasm, .wat) or stored code (.inlay)
    pub file: PathBuf,
    /// Call this function with the arguments, and print its results
    #[arg(long, value_name = "NAME")]
    pub invoke: Option<String>,
    /// Give the WebAssembly program an environment variable; it sees no others
    #[arg(long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(variable))]
    pub env: Vec<Variable>,
    /// The instruction set
    #[arg(long, value_enum, default_value_t = Arch::HOST)]
    pub target: Arch,
    #[command(flatten)]
    pub engine: EngineOptions,
    #[command(flatten)]
    pub inlining: InlineOptions,
    /// Compile text IR as it is written
    #[arg(long)]
    pub no_opt: bool,
    /// End standard error with one line of JSON: times and sizes
    #[arg(long)]
    pub stats: bool,
    /// As --stats, with the time of each stage of compiling
    #[arg(long)]
    pub time_stages: bool,
    #[command(flatten)]
    pub debug: crate::debuggers::DebugOptions,
    #[command(flatten)]
    pub tutorial: crate::tutorial::TutorialOptions,
    #[command(flatten)]
    pub modules: crate::modules::ModuleOptions,
}

/// Profiles and inlining, for any VM.
#[derive(Args)]
pub struct InlineOptions {
    /// Count what this run does, and write that profile to a file
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Compile from a stored profile
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    /// Inline nothing
    #[arg(long)]
    pub no_inline: bool,
    /// Write each decision on inlining to a file, as XML
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// Print each method's inlining tree on standard error
    #[arg(long)]
    pub print_inlining: bool,
}

/// How code is compiled and run.
#[derive(Args)]
pub struct EngineOptions {
    /// How WebAssembly memory accesses are checked [default: guard, or explicit with --preset]
    #[arg(long)]
    bounds: Option<BoundsOption>,
    /// Stop a WebAssembly program after this many calls and trips round loops
    #[arg(long, value_name = "N")]
    pub fuel: Option<u64>,
    /// Compile a WebAssembly module on up to this many threads
    #[arg(long, value_name = "N", default_value = "1")]
    threads: std::num::NonZeroUsize,
    #[command(flatten)]
    pub harden: crate::harden::HardenOptions,
    /// The optional instructions to use [default: host, or baseline for another target]
    #[arg(long)]
    pub cpu: Option<Cpu>,
    /// Use no compiled code: give the reference result
    #[arg(long)]
    pub interpret: bool,
    /// Run the IR verifier and the register allocator's checker on every function
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    passes: crate::passes::PassOptions,
}

impl EngineOptions {
    /// This machine, with the features that `--cpu` allows, in the environment that is asked for.
    pub fn host(&self) -> Host {
        let is_baseline = self.cpu == Some(Cpu::Baseline);
        self.harden.apply(if is_baseline { Host::default() } else { inlay_jit::detect_host() })
    }

    pub fn passes(&self, usual: Passes) -> Passes {
        self.passes.apply(usual, self.check)
    }

    pub fn config(&self) -> Config {
        let mut config = Config::default();
        config.bounds = match self.bounds {
            Some(BoundsOption::Explicit) => Bounds::Explicit,
            None if self.harden.has_preset() => Bounds::Explicit,
            Some(BoundsOption::Guard) | None => Bounds::Guard,
        };
        config.fuel = self.fuel;
        config.threads = self.threads.get();
        config.target = self.host();
        config.interpret = self.interpret;
        config.self_check = self.check;
        config.passes = Some(self.passes(config.passes()));
        config
    }
}

/// `NAME=VALUE`, in whatever encoding it came.
#[derive(Clone)]
pub struct Variable(pub Vec<u8>);

impl Variable {
    pub fn name(&self) -> &[u8] {
        self.0.split(|&byte| byte == b'=').next().unwrap_or_default()
    }
}

fn variable(text: OsString) -> Result<Variable, &'static str> {
    let variable = Variable(text.into_vec());
    let has_both_parts = (1..variable.0.len()).contains(&variable.name().len());
    if has_both_parts { Ok(variable) } else { Err("expected NAME=VALUE") }
}

#[derive(Clone, Copy, ValueEnum)]
enum BoundsOption {
    /// Guard pages and signals
    Guard,
    /// Comparisons, with no signals and no reserved address space
    Explicit,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Cpu {
    /// All that this machine has
    Host,
    /// None
    Baseline,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Arch {
    #[value(name = "x86_64")]
    X86_64,
    Aarch64,
}

impl Arch {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// The optimised IR
    Ir,
    /// The machine code, beside its source positions
    Asm,
    /// An ELF object, with unwind tables and DWARF
    Obj,
    /// One page with the inlining tree, the control flow, the IR after each pass and the machine code
    Html,
    /// Stored code, which `run` takes from a file whose name ends in .inlay
    Code,
}
