//! Compiles a test module under varied settings, and runs it if it is for this machine.

use inlay_ir::{Module, Symbol};
use inlay_jit::{Code, Compiler, Settings, StackLimit, Target};

use crate::check::{Failure, expected, optimized, stage, within};
use crate::contract::{Outcome, needs_vm};

/// The code of each function of a module, in order.
pub(crate) type Codes = Vec<(Symbol, Code)>;

/// The symbols after a module's own: the trap handler, the stack limit's word and the deoptimiser.
pub(crate) fn runtime_symbols(module: &Module) -> [Symbol; 3] {
    [0, 1, 2].map(|n| Symbol(module.symbols().len() as u32 + n))
}

/// The low byte of `variant` chooses the settings.
fn settings(module: &Module, variant: u16) -> Settings {
    let needed = module.pins_used().max(if needs_vm(module) { 2 } else { 0 });
    let ([handler, limit, deopt], bit) = (runtime_symbols(module), |n: u16| variant >> n & 1 != 0);
    let mut settings = Settings::default();
    settings.self_check = true;
    settings.trap_handler = bit(0).then_some(handler);
    settings.stack_limit = bit(1).then_some(StackLimit::Symbol(limit));
    settings.frame_pointer = !bit(2);
    settings.pinned = if bit(3) && bit(4) { 4 } else { needed };
    settings.positions = bit(5);
    settings.safepoints = bit(6) || needs_vm(module);
    settings.deopt_stub = Some(deopt);
    settings
}

fn compile<T: Target>(target: T, module: &Module, settings: &Settings) -> Result<Codes, String> {
    let mut compiler = Compiler::new(target);
    let compile = |(symbol, function)| {
        let code = compiler.compile(function, settings).and_then(|code| Ok(code.try_clone()?));
        let code = code.map_err(|error| {
            let detail = compiler.violation().map(|violation| format!(" ({violation})"));
            within(module, symbol, format!("{error}{}", detail.unwrap_or_default()))
        })?;
        if settings.positions && !positions_agree(&code) {
            return Err(within(module, symbol, "the table of positions disagrees with a site"));
        }
        Ok((symbol, code))
    };
    module.functions().map(compile).collect()
}

fn positions_agree(code: &Code) -> bool {
    let metadata = code.metadata();
    let calls = metadata.sites().filter(|site| site.exit.is_none());
    let traps = code.traps.iter().map(|site| (site.offset, site.pos));
    traps
        .chain(calls.map(|site| (site.offset - 1, site.pos)))
        .all(|(offset, pos)| metadata.position(offset) == Some(pos))
}

/// Compiles the module as it is and optimised, and runs both if `native` says that this
/// machine can. Only Linux has the means to run them.
pub(crate) fn check<T: Target + std::fmt::Debug>(
    target: T,
    native: bool,
    module: &Module,
    variant: u16,
) -> Result<(), Failure> {
    let (expected, better) = (expected(module)?, stage("optimising", || optimized(module))?);
    let forms = [("plain", module), ("optimised", &better)];
    forms.into_iter().try_for_each(|form| check_form(target, native, form, variant, &expected))
}

/// As [`check`], for one named form of a module.
#[cfg_attr(not(target_os = "linux"), allow(unused))]
pub(crate) fn check_form<T: Target + std::fmt::Debug>(
    target: T,
    native: bool,
    (form, module): (&str, &Module),
    variant: u16,
    expected: &Outcome,
) -> Result<(), Failure> {
    let settings = settings(module, variant);
    let name = |verb| format!("{verb} the {form} form for {target:?}");
    let codes = stage(&name("compiling"), || compile(target, module, &settings))?;
    #[cfg(target_os = "linux")]
    if native {
        stage(&name("running"), || {
            crate::native::run(module, &codes, &settings, *target.env())?.check(expected)
        })?;
    }
    Ok(())
}
