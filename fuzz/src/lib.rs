//! The checks that only the fuzz targets use. `cargo test` runs each on a few seeds.

pub mod wasm;

use inlay_jit::aarch64::{self, Aarch64};
use inlay_jit::x86_64::{self, X86_64};
use inlay_jit::{Compiler, Module, Settings, Target};
use inlay_testkit::check::{Failure, optimized};

/// The checker accepts the allocation of every function, plain and optimised, for both targets.
/// Nothing is run, which leaves the time to the allocator. Every pin is taken, to raise the pressure.
pub fn allocation(module: &Module, variant: u16) -> Result<(), Failure> {
    let [options, features] = variant.to_le_bytes().map(u32::from);
    let mut settings = Settings::default();
    (settings.self_check, settings.pinned, settings.frame_pointer) = (true, 4, options & 1 == 0);
    let better =
        optimized(module).map_err(|message| Failure { stage: "optimising".into(), message })?;
    let x86_64 = X86_64::new(x86_64::Features::from_bits_truncate(features));
    let aarch64 = Aarch64::new(aarch64::Features::from_bits_truncate(features));
    compile(x86_64, [module, &better], &settings)?;
    compile(aarch64, [module, &better], &settings)
}

fn compile<T: Target>(target: T, forms: [&Module; 2], settings: &Settings) -> Result<(), Failure> {
    let mut compiler = Compiler::new(target);
    for (_, function) in forms.into_iter().flat_map(Module::functions) {
        if let Err(error) = compiler.compile(function, settings) {
            let message = compiler.violation().map_or(error.to_string(), |at| at.to_string());
            return Err(Failure { stage: format!("compiling for {}", T::NAME), message });
        }
    }
    Ok(())
}

#[test]
fn seeded_allocations_pass() {
    inlay_testkit::run_seeds(0..200, 150, allocation);
}
