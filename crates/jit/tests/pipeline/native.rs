//! Compiles a module, and calls its functions whatever their signatures.

use inlay_jit::Type::I64;
use inlay_jit::aarch64::Aarch64;
use inlay_jit::ir::Module;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{
    Address, Builder, Code, CodeSpace, Compiler, Function, Host, Image, Installed, Settings,
    Signature, Symbol, SystemMemory, Target, TrapCode, catch_traps, detect_host, text,
    trap_handler,
};

const TRAP_HANDLER: Symbol = Symbol(1 << 30);
/// It is never reached: the runtime's tests and the random modules are what deoptimise.
pub const DEOPT_STUB: Symbol = Symbol(TRAP_HANDLER.0 + 1);

pub fn parse(source: &str) -> Module {
    text::parse(source, &Default::default()).unwrap_or_else(|error| panic!("{error}"))
}

/// Settings with every check, every pin, and traps that return.
pub fn checked_settings() -> Settings {
    let mut settings = Settings::default();
    (settings.self_check, settings.pinned) = (true, 4);
    (settings.trap_handler, settings.deopt_stub) = (Some(TRAP_HANDLER), Some(DEOPT_STUB));
    settings
}

/// Compiles a function, and hands its code to `then`.
#[track_caller]
pub fn compile<T: Target, R>(
    compiler: &mut Compiler<T>,
    function: &Function,
    settings: &Settings,
    then: impl FnOnce(&Code) -> R,
) -> R {
    compiler.compile(function, settings).map(then).unwrap_or_else(|error| {
        let detail = compiler.violation().map(|violation| violation.to_string());
        panic!("{}: {error}\n{}", T::NAME, detail.unwrap_or_default())
    })
}

/// Checks that both targets accept a function, whichever of them can run it here.
pub fn compile_everywhere(function: &Function, settings: &Settings) {
    compile(&mut Compiler::new(X86_64::default()), function, settings, |_| ());
    compile(&mut Compiler::new(Aarch64::default()), function, settings, |_| ());
}

/// The symbol of the function that calls `symbol` with arguments and results in memory.
fn entry_of(symbol: Symbol) -> Symbol {
    Symbol(u32::MAX / 2 - symbol.0)
}

fn build_entry<'a>(b: &'a mut Builder, symbol: Symbol, signature: Signature) -> &'a Function {
    b.begin(Signature::c(&[I64, I64], &[]));
    let word = |base, index: usize| Address::new(base).offset(8 * index as i32);
    let params = signature.params.iter().enumerate();
    let args: Vec<_> = params.map(|(index, &ty)| b.load(ty, word(b.arg(0), index))).collect();
    for (index, result) in b.call(symbol, signature, &args).iter().enumerate() {
        b.store(result, word(b.arg(1), index));
    }
    b.ret(&[]);
    b.finish().unwrap()
}

/// A module that is installed.
pub struct Native<'a> {
    module: &'a Module,
    space: CodeSpace<SystemMemory>,
    image: Image,
    code: Installed,
}

/// The address of each external symbol.
pub type Externals<'a> = &'a [(&'a str, *const ())];

impl<'a> Native<'a> {
    pub fn new(module: &'a Module, externals: Externals) -> Self {
        Self::with(module, externals, detect_host(), &checked_settings())
    }

    pub fn with(module: &'a Module, externals: Externals, host: Host, settings: &Settings) -> Self {
        let (mut b, mut compiler, mut image) = (Builder::new(), Compiler::new(host), Image::new());
        let mut for_entries = *settings;
        for_entries.stack_limit = None;
        for (symbol, function) in module.functions() {
            compile(&mut compiler, function, settings, |code| image.append(symbol, code)).unwrap();
            let entry = build_entry(&mut b, symbol, function.signature());
            let append = |code: &Code| image.append(entry_of(symbol), code);
            compile(&mut compiler, entry, &for_entries, append).unwrap();
        }
        let resolve = |symbol| match module.name(symbol) {
            Some(name) => externals.iter().find(|it| it.0 == name).map(|it| it.1 as usize),
            None => Some(trap_handler as *const () as usize),
        };
        let mut space = CodeSpace::new(SystemMemory);
        let code = space.install_image(&mut image, resolve).unwrap();
        Self { module, space, image, code }
    }

    /// # Safety
    /// `F` must be the function's type, and it must not be called once this is dropped.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> F {
        let offset = self.image.offset(self.module.lookup(name).unwrap()).unwrap();
        // SAFETY: the caller's guarantees carry over.
        unsafe { self.code.function(offset) }
    }

    /// # Safety
    /// The function must have a defined result for these arguments.
    pub unsafe fn call(&self, name: &str, args: &[u64]) -> Result<Vec<u64>, TrapCode> {
        let symbol = self.module.lookup(name).unwrap();
        let signature = self.module.function(symbol).unwrap().signature();
        assert_eq!(args.len(), signature.params.len());
        let mut results = vec![0; signature.results.len()];
        // SAFETY: this is the type that `build_entry` gave it.
        let entry: extern "C" fn(*const u64, *mut u64) =
            unsafe { self.code.function(self.image.offset(entry_of(symbol)).unwrap()) };
        match catch_traps(|| entry(args.as_ptr(), results.as_mut_ptr())) {
            Ok(()) => Ok(results),
            Err(trapped) => Err(self.space.trap_site(trapped.address).unwrap().code),
        }
    }
}
