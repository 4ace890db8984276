//! The `audit` command.

use inlay_jit::aarch64::Aarch64;
use inlay_jit::ir::Module;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Audit, Code, Compiler, Function, Settings, audit};

use crate::emit::Tooled;
use crate::failure::{Failure, Outcome};
use crate::input::{Input, Program};
use crate::options::{Arch, Common};
use crate::{ir, output, tutorial, wasm};

pub fn command(common: &Common) -> Outcome {
    let harden = &common.engine.harden;
    match common.target {
        arch if arch == Arch::HOST => for_target(common.engine.host(), common),
        Arch::X86_64 => for_target(harden.apply(X86_64::default()), common),
        Arch::Aarch64 => for_target(harden.apply(Aarch64::default()), common),
    }
}

/// How many functions have passed, and how many of them also with general registers only.
#[derive(Default)]
struct Passed {
    all: usize,
    without_vectors: usize,
}

fn for_target<T: Audit + Tooled>(target: T, common: &Common) -> Outcome {
    let (input, profile) = (Input::read(common)?, common.inlining.load()?);
    if input.stored.is_some() || common.engine.interpret {
        return Err(Failure::Usage("`audit` takes a program that is yet to be compiled".into()));
    }
    let mut passed = Passed::default();
    let outcome = match &input.program {
        Program::Ir(text) => {
            let unit = ir::Unit::new(&input, text, target, common, None, None)?;
            passed.module(target, &unit.module, &|_| unit.settings)
        }
        Program::Wasm(binary) => {
            let config = common.engine.config();
            let module =
                inlay_vm_wasm::translate(binary, &config, wasm::options(common, profile.as_ref()))
                    .map_err(|error| input.wasm_fault(error))?;
            passed.module(target, &module, &|function| config.settings(function))
        }
        Program::Tutorial(program) => {
            let mut outcome = Ok(());
            let mut observe = |name: &str, _: &Function, code: &Code| {
                passed.all += 1;
                passed.without_vectors += usize::from(target.env().general_only);
                if outcome.is_ok() {
                    outcome = audit(&target, code).map_err(|breach| format!("{name}: {breach}"));
                }
            };
            let config = tutorial::config(common, profile.as_ref());
            let report = program.compile(&config, target, &mut observe);
            report.failures.first().map_or(outcome, |failure| Err(failure.to_string()))
        }
    };
    outcome.map_err(|cause| input.fault(cause))?;
    let Passed { all, without_vectors } = passed;
    output::print(format_args!(
        "{all} functions pass, {without_vectors} with general registers only\n"
    ))
}

impl Passed {
    fn module<T: Audit>(
        &mut self,
        target: T,
        module: &Module,
        settings: &dyn Fn(&Function) -> Settings,
    ) -> Result<(), String> {
        let mut env = *target.env();
        env.general_only = true;
        let (mut compiler, mut stricter) =
            (Compiler::new(target), Compiler::new(target.with_env(env)));
        for (symbol, function) in module.functions() {
            let check = |compiler: &mut Compiler<T>| -> Result<(), Box<dyn std::error::Error>> {
                let target = compiler.target();
                Ok(audit(&target, compiler.compile(function, &settings(function))?)?)
            };
            let blame = |error| format!("@{}: {error}", ir::name(module, symbol));
            check(&mut compiler).map_err(blame)?;
            self.all += 1;
            let mut types = function.insts.iter().map(|inst| &inst.ty).chain(&function.results);
            if !types.any(|ty| ty.is_float()) {
                check(&mut stricter).map_err(blame)?;
                self.without_vectors += 1;
            }
        }
        Ok(())
    }
}
