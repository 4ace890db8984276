//! Modules that were compiled in an earlier run.
//!
//! Beside the code lie the binary, from which all else is read again, and what translation found.

#![expect(unsafe_code)]

use alloc::vec::Vec;

use inlay_jit::debug::store::{self, LoadError, Storable};
use inlay_jit::{Image, InstallError};

use super::output::keep;
use super::{Code, Module, Options, sections};
use crate::{Config, Engine, Error, Result};

/// Starts the attachment.
const KIND: &[u8] = b"wasm";
/// Follows it. Raise this whenever the context or a built-in function changes what it asks of code.
const REVISION: u8 = 2;

/// The choices that code and its engine must agree on.
fn choices(config: &Config) -> [u8; 2] {
    [config.uses_signals(), config.fuel.is_some()].map(u8::from)
}

/// Compiles a module for any target, to bytes that [`Module::load`] takes.
pub fn store<T: Storable>(
    binary: &[u8],
    target: T,
    config: &Config,
    options: Options<'_>,
) -> Result<Vec<u8>> {
    if options.record || config.interpret {
        return Err(Error::usage("code that records or is interpreted cannot be stored"));
    }
    let (info, functions) = keep(binary, target, config, options)?;
    let mut attachment = [KIND, &[REVISION], &choices(config)].concat();
    attachment.extend([info.fixed_table.is_some(), info.tail_calls_leave].map(u8::from));
    let entries = [info.entries.len() as u32].into_iter().chain(info.entries.iter().copied());
    attachment.extend(entries.flat_map(u32::to_le_bytes));
    attachment.extend(binary);
    Ok(store::write(&target, &functions, &attachment).map_err(InstallError::from)?.to_vec())
}

impl Module {
    /// Takes a module from [`store()`], without compiling. Of `options`, only the debugger and the
    /// source apply. Code for another target, release or kind of bounds check is refused, as is
    /// code that is damaged or needs more than [`Config::target`] has.
    ///
    /// # Safety
    /// The bytes hold machine code, and nothing can check that it keeps to the sandbox. If their
    /// checksum is right, they must come from [`store()`].
    pub unsafe fn load(engine: &Engine, bytes: &[u8], options: Options<'_>) -> Result<Self> {
        let (config, malformed) = (engine.config(), || Error::Load(LoadError::Malformed));
        let stored = store::load(&config.target, bytes)?;
        let rest = stored.attachment.strip_prefix(KIND);
        let rest = rest.ok_or_else(|| Error::usage("the stored code is not WebAssembly"))?;
        let rest = rest.strip_prefix(&[REVISION]).ok_or(Error::Load(LoadError::Release))?;
        let rest =
            rest.strip_prefix(&choices(config)).filter(|_| !config.interpret).ok_or_else(|| {
                Error::usage("the stored code was compiled for other bounds checks or restrictions")
            })?;
        let (&[has_fixed_table, tail_calls_leave, a, b, c, d], rest) =
            rest.split_first_chunk().ok_or_else(malformed)?;
        let entry_bytes = (u32::from_le_bytes([a, b, c, d]) as usize).saturating_mul(4);
        let (entries, binary) = rest.split_at_checked(entry_bytes).ok_or_else(malformed)?;

        let (mut info, bodies) = sections::read(binary)?;
        info.fixed_table.take_if(|_| has_fixed_table == 0);
        info.tail_calls_leave = tail_calls_leave != 0;
        info.entries.extend(entries.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        if stored.functions.len() != info.functions.len() + info.entries.len() {
            return Err(malformed());
        }
        let (mut image, mut offsets) = (Image::new(), Vec::new());
        for (unit, function) in (0..).zip(&stored.functions) {
            offsets.push(image.append(info.symbol(unit), &function.code)?);
            if let Some(table) = function.inlined.as_ref().filter(|it| it.methods().len() > 1) {
                info.inline_tables.insert(unit, table.try_clone().map_err(InstallError::from)?);
            }
        }
        let code = Code::install(engine, &info, &mut image, offsets, &stored.functions, &options)?;
        Ok(Self::from_parts(engine, info, &bodies, code))
    }
}
