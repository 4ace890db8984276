//! Compiles any valid function, for any machine, with every self-check on. Nothing is run.

use std::fmt::Debug;

use inlay_jit::aarch64::{self, Aarch64};
use inlay_jit::ir::Module;
use inlay_jit::x86_64::{self, X86_64};
use inlay_jit::{
    Abi, Audit, Code, Compiler, Error, Function, Indirect, Limit, Pin, Settings, StackLimit,
    Symbol, audit,
};
use inlay_testkit::check::{Failure, hardened, optimized, stage, within};
use inlay_testkit::{Dice, seeded_bytes};

use crate::Seen;

/// The only reasons, besides the size of its frame or its exits, for which a valid function may be refused.
const UNSUITED: [&str; 3] = [
    "aligned to only 8 bytes",
    "this environment returns at most one value",
    "all its results in registers",
];

/// A target, with the settings to compile for it.
#[derive(Clone, Copy, Debug)]
pub struct Machine<T> {
    /// The target.
    pub target: T,
    /// The settings.
    pub settings: Settings,
}

/// The machines of both kinds that `variant` stands for. They need not be able to run here.
pub fn machines(variant: u16) -> (Machine<X86_64>, Machine<Aarch64>) {
    let features = (variant >> 8).into();
    let x86_64 = X86_64::new(x86_64::Features::from_bits_truncate(features));
    let aarch64 = Aarch64::new(aarch64::Features::from_bits_truncate(features));
    (Machine::new(x86_64, variant), Machine::new(aarch64, variant))
}

impl<T: Audit + Debug> Machine<T> {
    fn new(target: T, variant: u16) -> Self {
        // `hardened` draws on the variant too, and its choices must not follow these.
        let bytes = seeded_bytes(!u64::from(variant), 24);
        let (mut dice, symbol) = (Dice::new(&bytes), |n: u32| Symbol(1000 + n));
        let mut env = *if dice.one_in(2) { hardened(target, variant) } else { target }.env();
        if dice.one_in(4) {
            (env.abi, env.soft_float) = (dice.pick(&[Abi::Standard, Abi::Microsoft]), dice.any());
            env.stack_align = dice.pick(&[16, 16, 8]);
            env.indirect = dice.pick(&[env.indirect, Indirect::Thunk(symbol(0))]);
            env.return_thunk = dice.one_in(2).then(|| symbol(1));
        }
        let mut settings = Settings::default();
        // Every pin is taken, which raises the pressure.
        (settings.self_check, settings.pinned, settings.deopt_stub) = (true, 4, Some(symbol(2)));
        settings.trap_handler = dice.one_in(2).then(|| symbol(3));
        let limits = [StackLimit::Symbol(symbol(4)), StackLimit::Pinned(Pin::P0, 4097)];
        settings.stack_limit = dice.one_in(2).then(|| dice.pick(&limits));
        [settings.frame_pointer, settings.positions, settings.unwind, settings.frugal] = dice.any();
        Self { target: target.with_env(env), settings }
    }

    /// The audited code, unless the function asks for more than this machine has.
    pub fn compile(&self, function: &Function) -> Result<Option<Code>, String> {
        let mut compiler = Compiler::new(self.target);
        let code = match compiler.compile(function, &self.settings) {
            Ok(code) => code,
            Err(Error::Limit { limit: Limit::FrameBytes, .. }) => return Ok(None),
            Err(Error::Limit { limit: Limit::Operands, max })
                if recorded(function) > max as usize =>
            {
                return Ok(None);
            }
            Err(Error::Invalid { cause, .. }) if UNSUITED.iter().any(|it| cause.contains(it)) => {
                return Ok(None);
            }
            Err(error) => {
                return Err(compiler.violation().map_or(error.to_string(), |at| at.to_string()));
            }
        };
        self.audited(code).map(Some)
    }

    /// The audited stub through which code calls the VM's helpers.
    pub fn runtime_stub(&self) -> Result<Code, String> {
        let mut compiler = Compiler::new(self.target);
        let code = compiler.runtime_stub(Symbol(0), &self.settings).map_err(|it| it.to_string())?;
        self.audited(code)
    }

    fn audited(&self, code: &Code) -> Result<Code, String> {
        audit(&self.target, code).map_err(|breach| breach.to_string())?;
        code.try_clone().map_err(|error| error.to_string())
    }

    /// Compiles each function, and has `inspect` look at its code.
    pub fn compile_module(
        &self,
        module: &Module,
        inspect: impl Fn(&Code) -> Result<(), String>,
    ) -> Result<(), Failure> {
        stage(&format!("compiling for {}", T::NAME), || {
            module.functions().try_for_each(|(symbol, function)| {
                let code = self.compile(function);
                code.and_then(|code| code.map_or(Ok(()), |code| inspect(&code)))
                    .map_err(|error| within(module, symbol, format!("{error}\n{self:?}")))
            })
        })
    }
}

/// How many frames and values the exits of a function record.
fn recorded(function: &Function) -> usize {
    let states = function.insts.iter().filter_map(|inst| inst.state());
    let frames = states.flat_map(|state| function.state_chain(state));
    frames.map(|state| 1 + function.states[state].values.len()).sum()
}

/// Compiles a function for both targets, and panics if that shows a fault.
pub(crate) fn anywhere(function: &Function, variant: u16, seen: &mut Seen) {
    let (x86_64, aarch64) = machines(variant);
    for code in [x86_64.compile(function), aarch64.compile(function)] {
        let code = code.unwrap_or_else(|error| panic!("variant {variant}: {error}\n{function}"));
        seen.note(if code.is_some() { "compiled" } else { "unsuited to the machine" });
    }
}

/// The optimised module. The reducer may cut anything from a stage that is called "compiling".
pub(crate) fn improved(module: &Module) -> Result<Module, Failure> {
    stage("compiling, in the optimiser", || optimized(module))
}

/// A check that suits any module: it compiles for both targets, as it is and optimised.
pub fn both_forms(module: &Module, variant: u16) -> Result<(), Failure> {
    let (x86_64, aarch64) = machines(variant);
    let better = improved(module)?;
    [module, &better].into_iter().try_for_each(|module| {
        x86_64.compile_module(module, |_| Ok(()))?;
        aarch64.compile_module(module, |_| Ok(()))
    })
}
