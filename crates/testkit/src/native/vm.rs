//! The [VM](crate::vm) under compiled code, with a collector that moves every object at every helper.

use std::cell::Cell;
use std::error::Error;

use inlay_ir::{Module, Pin, Symbol, Type};
use inlay_jit::{
    CodeCache, CodeId, CodeInfo, Compiler, Deopt, DeoptValues, Entry, Environment, Exit, Finished,
    Settings, Target, Thread, Thrown, VmContext, detect_host,
};

use super::{GuardedMemory, explain, resolve, signals};
use crate::compile::Codes;
use crate::contract::{End, External, main_args};
use crate::vm::{FIRST_HEAP, OBJECTS, Vm};

thread_local! {
    /// The word at `@heap`.
    static HEAP: Cell<u64> = const { Cell::new(0) };
}

struct Context {
    vm: Vm,
    thread: Thread,
    cache: CodeCache<GuardedMemory>,
    installed: Vec<(Symbol, CodeId)>,
}

impl VmContext for Context {
    fn thread(&mut self) -> &mut Thread {
        &mut self.thread
    }
}

impl Context {
    fn collect(&mut self) {
        let Self { vm, thread, .. } = self;
        thread.roots(|root| {
            if vm.reveal(*root) != *root {
                *root += OBJECTS;
            } else if *root >> 32 == FIRST_HEAP >> 32 {
                vm.events.push(format!("the root {root:#x} is not in the heap at {:#x}", vm.heap));
            }
        });
        vm.heap += OBJECTS;
        HEAP.set(vm.heap);
    }

    fn help<const HELPER: usize>(&mut self, exit: &mut Exit) -> Result<(), Thrown> {
        let (helper, mut pin) = (External::ALL[HELPER], self.thread.pin(Pin::P1));
        let results =
            self.vm.help(helper, &[0, 1, 2, 3, 4, 5].map(|index| exit.arg(index)), &mut pin);
        self.thread.set_pin(Pin::P1, pin);
        self.collect();
        for &(_, code) in self.installed.iter().filter(|_| self.vm.invalidated) {
            self.cache.invalidate(code, drop).expect("code can be patched");
        }
        let types = helper.signature().expect("a helper is a function").results;
        for (index, (&ty, bits)) in types.iter().zip(results?).enumerate() {
            exit.set_result(index, if ty == Type::Ref { bits + OBJECTS } else { bits });
        }
        Ok(())
    }

    fn deopt(&mut self, deopt: Deopt<'_>) -> Result<Finished, Thrown> {
        let typed = |values: DeoptValues<'_>| {
            values.map(|value| value.map(|it| (it.ty, it.bits))).collect()
        };
        // SAFETY: the interpreter has read the same bytes.
        let read = |address| unsafe {
            std::ptr::with_exposed_provenance::<u64>(address as usize).read_unaligned()
        };
        let frames = deopt.frames().rev().map(|frame| {
            let head = (frame.location.method.0, frame.location.pos, frame.resume);
            self.vm.describe(head, [frame.locals, frame.stack].map(typed), read)
        });
        let frames: Vec<_> = frames.collect();
        self.collect();
        self.vm.deopt(deopt.reason(), &frames).map(|results| deopt.finish(&results))
    }
}

/// Fills the stack that the code will use with references that are out of date.
#[inline(never)]
fn dirty_stack() {
    std::hint::black_box(&mut [FIRST_HEAP; 1 << 15]);
}

fn install(
    module: &Module,
    codes: &Codes,
    settings: &Settings,
    env: Environment,
    scratch: usize,
) -> Result<(Context, Entry, usize), Box<dyn Error>> {
    let (mut cache, compiler) = (
        CodeCache::new(GuardedMemory::new(&env))?,
        &mut Compiler::new(detect_host().with_env(env)),
    );
    macro_rules! install_helpers {
        ($($helper:ident)*) => {$(
            if let Some(symbol) = module.lookup(External::$helper.name()) {
                cache.install_helper(compiler, settings, symbol, Context::help::<{ External::$helper as usize }>)?;
            }
        )*};
    }
    install_helpers!(Collect Make Raise Invalidate);
    cache.install_deopt_helper(compiler, settings, Context::deopt)?;

    // A function refers only to itself and to earlier ones.
    let mut installed: Vec<(Symbol, CodeId)> = Vec::new();
    let find = |installed: &[(Symbol, CodeId)], symbol| {
        installed.iter().find(|entry| entry.0 == symbol).map(|entry| entry.1.address())
    };
    for (symbol, code) in codes {
        let address = |symbol| match External::of(module, symbol) {
            Some(External::Heap) => Some(HEAP.with(|word| word.as_ptr().expose_provenance())),
            _ => find(&installed, symbol).or(Some(resolve(module, symbol, scratch))),
        };
        let info = CodeInfo { symbol: Some(*symbol), ..CodeInfo::default() };
        installed.push((*symbol, cache.install(code, info, address, |_| true)?));
    }
    let main = module.lookup("main").ok_or("no @main")?;
    let signature = module.function(main).ok_or("no @main")?.signature();
    let entry = cache.install_entry(compiler, settings, signature)?;
    let address = find(&installed, main).ok_or("no @main")?;
    Ok((Context { vm: Vm::new(), thread: cache.thread()?, cache, installed }, entry, address))
}

/// Installs the module in a VM and calls its `@main`. Returns how that ended, and the VM's events.
pub fn run(
    module: &Module,
    codes: &Codes,
    settings: &Settings,
    env: Environment,
    scratch: usize,
) -> Result<(End, Vec<String>), String> {
    let (mut context, entry, main) =
        install(module, codes, settings, env, scratch).map_err(|error| error.to_string())?;
    context.collect();
    let (args, mut result) = (main_args(scratch as u64), [0]);
    let outcome = signals::guarded(|| {
        dirty_stack();
        // SAFETY: the module keeps the contract, and all of it is in the context's cache.
        unsafe { entry.call(&mut context, main, &args, &mut result) }
    });
    let end = match outcome {
        Ok(Ok(())) => End::Returned(result[0]),
        Ok(Err(Thrown)) => End::Threw,
        Err(stop) => {
            let functions =
                context.installed.iter().zip(codes).map(|(&(symbol, id), (_, code))| {
                    (id.address()..id.address() + code.bytes.len(), symbol)
                });
            explain(module, context.cache.space(), &functions.collect::<Vec<_>>(), &stop)?
        }
    };
    Ok((end, context.vm.events))
}
