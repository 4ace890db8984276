//! The interfaces that a program can be compiled through.

use std::error::Error;

use inlay_jit::front::Parser;
use inlay_jit::ic::Profile;
use inlay_jit::inline::DefaultPolicy;
use inlay_jit::ir::Module;
use inlay_jit::{Builder, Compiler, Function, Limits, Passes, Settings, Symbol, Target, text};
use inlay_vm_wasm::{Bounds, Config, Options};

use crate::program::Method;
use crate::{builder, bytecode, wasm};

/// One interface, with its usual optimisations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Route {
    /// Calls on the builder
    Builder,
    /// The bytecode front end, which inlines into the first method and compiles no other
    Bytecode,
    /// Text IR, which is parsed and then optimised
    Text,
    /// WebAssembly with guard pages
    Wasm,
    /// WebAssembly with explicit bounds checks and a profile
    WasmProfiled,
}

/// A program in the form that a route takes.
pub enum Input<'a> {
    /// For [`Route::Builder`].
    Builder(&'a [Method]),
    /// For [`Route::Bytecode`].
    Bytecode(bytecode::Vm<'a>),
    /// For [`Route::Text`].
    Text(String),
    /// For the other two.
    Wasm(Vec<u8>, Option<Box<Profile>>),
}

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Enough for the WebAssembly engine to take a call as hot.
const PROFILED_RUNS: u32 = 1024;

/// The settings for any function of a program.
pub fn settings(limits: Limits) -> Settings {
    let mut settings = Settings::default();
    (settings.limits, settings.deopt_stub) = (limits, Some(Symbol(u32::MAX - 1)));
    settings
}

impl Route {
    /// Every route.
    pub const ALL: [Self; 5] =
        [Self::Builder, Self::Bytecode, Self::Text, Self::Wasm, Self::WasmProfiled];

    /// Does the work that is not to be measured.
    pub fn prepare(self, methods: &[Method]) -> Outcome<Input<'_>> {
        Ok(match self {
            Self::Builder => Input::Builder(methods),
            Self::Bytecode => Input::Bytecode(bytecode::Vm::new(methods)),
            Self::Text => {
                let (mut b, mut module) = (Builder::new(), Module::default());
                b.set_passes(Passes::NONE);
                for (number, method) in methods.iter().enumerate() {
                    builder::write(&mut b, method);
                    b.finish()?;
                    let symbol = module.declare(&format!("f{number}"))?;
                    module.define(symbol, b.take())?;
                }
                Input::Text(module.to_string())
            }
            Self::Wasm => Input::Wasm(wasm::encode(methods), None),
            Self::WasmProfiled => {
                let binary = wasm::encode(methods);
                let profile = wasm::profile(&binary, PROFILED_RUNS)?;
                Input::Wasm(binary, Some(profile.into()))
            }
        })
    }
}

impl Input<'_> {
    /// Compiles it with fresh contexts, and gives the bytes of code.
    pub fn compile<T: Target>(&mut self, target: T, limits: Limits) -> Outcome<usize> {
        let (mut compiler, settings) = (Compiler::new(target), settings(limits));
        let (mut b, mut bytes) = (Builder::with_limits(limits), 0);
        let mut compile = |function: &Function| {
            compiler.compile(function, &settings).map(|code| bytes += code.bytes.len())
        };
        match self {
            Self::Builder(methods) => {
                for method in *methods {
                    builder::write(&mut b, method);
                    compile(b.finish()?)?;
                }
            }
            Self::Bytecode(vm) => {
                let mut parser = Parser::with_limits(limits);
                compile(vm.parse(&mut parser, &DefaultPolicy::default(), 0)?.function)?;
            }
            Self::Text(source) => {
                for (_, function) in text::parse(source, &limits)?.functions() {
                    compile(b.optimize(function)?)?;
                }
            }
            Self::Wasm(binary, profile) => {
                let mut config = Config::default();
                config.bounds = if profile.is_some() { Bounds::Explicit } else { Bounds::Guard };
                config.limits = limits;
                let options = Options { profile: profile.as_deref(), ..Options::default() };
                return Ok(inlay_vm_wasm::compile(binary, target, &config, options)?.code_bytes);
            }
        }
        Ok(bytes)
    }
}
