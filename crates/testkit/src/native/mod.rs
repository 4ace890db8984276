//! Runs compiled code on this machine, and survives whatever it does short of wild stores.

mod externals;
mod guarded;
mod signals;
mod vm;

use std::ops::Range;

use inlay_ir::{Module, Symbol};
use inlay_jit::{CodeSpace, Environment, Image, Settings};

use self::guarded::GuardedMemory;
use crate::check::within;
use crate::compile::{Codes, runtime_symbols};
use crate::contract::{BUFFER_BYTES, End, External, Outcome, initial_buffer, main_args, needs_vm};
use crate::pages::Pages;

/// The stack limit, which nothing reaches.
static STACK_LIMIT: u64 = 4096;

/// The address of a symbol that is not one of the module's functions.
fn resolve(module: &Module, symbol: Symbol, scratch: usize) -> usize {
    let [handler, limit, _] = runtime_symbols(module);
    match External::of(module, symbol) {
        Some(external) => externals::function(external).unwrap_or(scratch),
        None if symbol == handler => signals::on_trap as *const () as usize,
        None if symbol == limit => (&raw const STACK_LIMIT).expose_provenance(),
        // A function that shrinking has removed, and that is never called.
        None => 0,
    }
}

/// The trap that stopped the code, or else the place of the crash. `functions` has their addresses.
fn explain(
    module: &Module,
    space: &CodeSpace<GuardedMemory>,
    functions: &[(Range<usize>, Symbol)],
    stop: &signals::Stop,
) -> Result<End, String> {
    let site = space.trap_site(stop.address).filter(|_| stop.is_trap());
    site.map(|site| End::trap(site.code, site.pos)).ok_or_else(|| {
        match functions.iter().find(|(range, _)| range.contains(&stop.address)) {
            Some((range, symbol)) => within(
                module,
                *symbol,
                format!("{stop} at offset {:#x}", stop.address - range.start),
            ),
            None => format!("{stop} at {:#x}, outside the code", stop.address),
        }
    })
}

/// Installs `module`, as compiled for this machine, and calls its `@main`.
pub(crate) fn run(
    module: &Module,
    codes: &Codes,
    settings: &Settings,
    env: Environment,
) -> Result<Outcome, String> {
    // The buffer ends where its memory does, so that an access past it faults.
    let mut pages = Pages::new(BUFFER_BYTES);
    let buffer = pages.bytes().last_chunk_mut::<BUFFER_BYTES>().expect("the pages are as long");
    buffer.copy_from_slice(&initial_buffer());
    let scratch = buffer.as_mut_ptr().expose_provenance();
    let (end, events) = match needs_vm(module) {
        true => vm::run(module, codes, settings, env, scratch)?,
        false => (run_alone(module, codes, &env, scratch)?, Vec::new()),
    };
    Ok(Outcome { end, buffer: buffer.to_vec(), events })
}

fn run_alone(
    module: &Module,
    codes: &Codes,
    env: &Environment,
    scratch: usize,
) -> Result<End, String> {
    let (mut image, mut space) = (Image::new(), CodeSpace::new(GuardedMemory::new(env)));
    for (symbol, code) in codes {
        image.append(*symbol, code).map_err(|e| within(module, *symbol, e))?;
    }
    let installed =
        space.install_image(&mut image, |symbol| Some(resolve(module, symbol, scratch)));
    let first = installed.map_err(|error| error.to_string())?.address();
    let start = |symbol| Some(first + image.offset(symbol)? as usize);
    let main = module.lookup("main").and_then(start).ok_or("no @main")?;
    let args = main_args(scratch as u64);
    // SAFETY: the module keeps the contract, as the interpreter has found. That the compiler has
    // kept its meaning is the thing under test.
    signals::guarded(|| unsafe { externals::call_main(main, args) }).map(End::Returned).or_else(
        |stop| {
            let functions = codes.iter().filter_map(|(symbol, code)| {
                start(*symbol).map(|start| (start..start + code.bytes.len(), *symbol))
            });
            explain(module, &space, &functions.collect::<Vec<_>>(), &stop)
        },
    )
}
