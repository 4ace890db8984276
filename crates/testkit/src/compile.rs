//! Compiles a test module under varied settings, and runs it if it is for this machine.

use inlay_ir::{Inst, Module, Opcode, Symbol};
use inlay_jit::{Compiler, Image, Settings, StackLimit, Target};

use crate::check::{Failure, expected, optimized, stage, within};

/// The two symbols after a module's own: the trap handler, and the word with the stack limit.
pub(crate) fn runtime_symbols(module: &Module) -> [Symbol; 2] {
    [0, 1].map(|n| Symbol(module.symbols().len() as u32 + n))
}

/// The low byte of `variant` chooses the settings.
fn settings(module: &Module, variant: u16) -> Settings {
    let pin = |inst: &Inst| match inst.op {
        Opcode::GetPinned | Opcode::SetPinned => Some(inst.pin()),
        Opcode::Load | Opcode::Store => inst.mem().pin,
        _ => None,
    };
    let pins = module.functions().flat_map(|(_, function)| function.insts.iter().filter_map(pin));
    let needed = pins.map(|pin| pin as u8 + 1).max().unwrap_or(0);
    let ([handler, limit], bit) = (runtime_symbols(module), |n: u16| variant >> n & 1 != 0);
    let mut settings = Settings::default();
    settings.self_check = true;
    settings.trap_handler = bit(0).then_some(handler);
    settings.stack_limit = bit(1).then_some(StackLimit::Symbol(limit));
    settings.frame_pointer = !bit(2);
    settings.pinned = if bit(3) && bit(4) { 4 } else { needed };
    settings
}

fn compile<T: Target>(target: T, module: &Module, settings: &Settings) -> Result<Image, String> {
    let (mut compiler, mut image) = (Compiler::new(target), Image::new());
    for (symbol, function) in module.functions() {
        let code = compiler.compile(function, settings).map_err(|e| within(module, symbol, e))?;
        image.append(symbol, code).map_err(|e| within(module, symbol, e))?;
    }
    Ok(image)
}

/// Compiles the module as it is and optimised, and runs both if `native` says that this
/// machine can. Only Linux has the means to run them.
#[cfg_attr(not(target_os = "linux"), allow(unused))]
pub(crate) fn check<T: Target + std::fmt::Debug>(
    target: T,
    native: bool,
    module: &Module,
    variant: u16,
) -> Result<(), Failure> {
    let (expected, settings) = (expected(module)?, settings(module, variant));
    let better = stage("optimising", || optimized(module))?;
    for (form, module) in [("plain", module), ("optimised", &better)] {
        let name = |verb| format!("{verb} the {form} form for {target:?}");
        let mut image = stage(&name("compiling"), || compile(target, module, &settings))?;
        #[cfg(target_os = "linux")]
        if native {
            stage(&name("running"), || crate::native::run(module, &mut image)?.check(&expected))?;
        }
    }
    Ok(())
}
