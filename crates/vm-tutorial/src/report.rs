//! What a run or a compilation gives back.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use inlay_jit::ic::Profile;
use inlay_jit::inline::Log;

use crate::Place;

/// A fault in the source, or an exception that nothing caught. It prints as `line:column: cause`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Where it happened.
    pub place: Place,
    /// The module that this place is in, counting from 0 in the order of linking, if it is in one.
    pub module: Option<usize>,
    /// What happened.
    pub cause: String,
    /// For an exception, the newest of the calls in progress: each method, and the place in it.
    pub trace: Vec<(String, Place)>,
}

impl Error {
    pub(crate) fn new(place: Place, cause: impl Into<String>) -> Self {
        Self { place, module: None, cause: cause.into(), trace: Vec::new() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.cause)?;
        self.trace.iter().try_for_each(|(name, place)| write!(f, "\n  in {name} at {place}"))
    }
}

impl core::error::Error for Error {}

/// The outcome of a run or a compilation.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// What ended the program early.
    pub error: Option<Error>,
    /// What the VM did.
    pub stats: Stats,
    /// With [`Config::record`](crate::Config::record), this run's profile, unless memory ran out.
    pub profile: Option<Profile>,
    /// With [`Config::log`](crate::Config::log), the inlining decisions of each compilation.
    pub logs: Vec<Log>,
    /// Each compilation that failed: the method, and why.
    pub failures: Vec<String>,
}

/// What the VM did.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The time spent compiling. It is zero without the `std` feature.
    pub compile_time: Duration,
    /// The methods that have bytecode.
    pub methods: usize,
    /// The size of their bytecode.
    pub bytecode_bytes: usize,
    /// The compilations that succeeded.
    pub compiled: usize,
    /// The size of their code.
    pub code_bytes: usize,
    /// The size of their stack maps, frame states and handler tables.
    pub metadata_bytes: usize,
    /// The calls that they inlined.
    pub inlined: usize,
    /// The compiled frames that the interpreter took over.
    pub deopts: usize,
    /// The functions that were thrown away because an assumption broke.
    pub invalidations: usize,
    /// The functions whose memory was freed.
    pub freed: usize,
    /// The interpreted frames that compiled code took over.
    pub osr_entries: usize,
    /// The garbage collections.
    pub collections: usize,
    /// Objects that compiled code did without, and that deoptimisation had to make.
    pub rebuilt: usize,
}
