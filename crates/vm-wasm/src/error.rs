//! Everything that can go wrong.

use alloc::boxed::Box;
use alloc::string::String;

use inlay_jit::InstallError;
use wasmparser::WasmFeatures;

use crate::{ExternType, Trap};

/// Why a module was refused, or a call ended without results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module is malformed or invalid.
    #[error("invalid module: {cause} (at offset {offset:#x})")]
    Invalid {
        /// The rule that it breaks.
        cause: String,
        /// The place in the binary.
        offset: u64,
    },
    /// The module uses a feature that this engine lacks.
    #[error("unsupported feature: {feature} (at offset {offset:#x})")]
    Unsupported {
        /// The name of the proposal.
        feature: String,
        /// The place in the binary.
        offset: u64,
    },
    /// A valid function is past one of the compiler's limits, or did not fit in memory.
    #[error("cannot compile function {function}: {cause}")]
    Compile {
        /// Its index.
        function: u32,
        /// What the compiler reported.
        cause: inlay_jit::Error,
    },
    /// The code could not be put in memory.
    #[error(transparent)]
    Install(#[from] InstallError),
    /// Stored code was refused.
    #[cfg(feature = "store")]
    #[error(transparent)]
    Load(#[from] inlay_jit::debug::store::LoadError),
    /// Nothing is defined under the name of an import.
    #[error("unknown import {module:?} {name:?}")]
    UnknownImport {
        /// The first half of the name.
        module: String,
        /// The second half.
        name: String,
    },
    /// The definition of an import has the wrong type.
    #[error("incompatible import type for {module:?} {name:?}: expected {}, found {}", .types[0], .types[1])]
    ImportType {
        /// The first half of the name.
        module: String,
        /// The second half.
        name: String,
        /// What the module asks for, then what is defined.
        types: Box<[ExternType; 2]>,
    },
    /// A memory or table is past a limit of the [`Config`](crate::Config), or the system refused it.
    #[error("{0}")]
    Resources(String),
    /// The embedder broke a rule of the API, such as by passing an argument of the wrong type.
    #[error("{0}")]
    Usage(String),
    /// The guest trapped.
    #[error(transparent)]
    Trap(#[from] Trap),
    /// The guest asked to exit, with this status.
    #[error("the program exited with status {0}")]
    Exit(u32),
    /// A host function failed for a reason of its own.
    #[error(transparent)]
    Host(Box<dyn core::error::Error + Send + Sync>),
}

/// A result whose error is an [`Error`] unless stated.
pub type Result<T, E = Error> = core::result::Result<T, E>;

impl Error {
    /// The place in the module's binary that is at fault, if there is one.
    pub fn offset(&self) -> Option<u64> {
        match self {
            Self::Invalid { offset, .. } | Self::Unsupported { offset, .. } => Some(*offset),
            Self::Trap(trap) => trap.offset.map(u64::from),
            _ => None,
        }
    }

    pub(crate) fn usage(cause: &str) -> Self {
        Self::Usage(cause.into())
    }
}

impl From<wasmparser::Error> for Error {
    #[cold]
    fn from(error: wasmparser::Error) -> Self {
        let offset = error.offset();
        // The parser reports these two as plain errors.
        let unmarked = match error.message() {
            "multiple memories" => Some(WasmFeatures::MULTI_MEMORY),
            other => other.starts_with("unexpected SIMD").then_some(WasmFeatures::SIMD),
        };
        match error.missing_wasm_feature().or(unmarked).and_then(|set| set.iter_names().next()) {
            Some((name, _)) => Self::Unsupported { feature: feature_name(name), offset },
            None => Self::Invalid { cause: error.message().into(), offset },
        }
    }
}

fn feature_name(flag: &str) -> String {
    flag.to_lowercase().replace('_', " ").replace("simd", "SIMD").replace("gc", "GC")
}
