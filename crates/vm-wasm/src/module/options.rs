//! The choices for compiling one module.

use inlay_jit::debug::Debugger;
use inlay_jit::ic::Profile;
use inlay_jit::inline::{Budget, Candidate, DefaultPolicy, Log, Names, Policy, Verdict};

use super::Source;

/// Is told the name of each stage of compiling as it ends: `translate`, the compiler's stages, and
/// `link`. The names repeat for each function and stub, and a last `link` follows installing.
pub type Observer<'a> = &'a mut dyn FnMut(&'static str);

/// Is given the decisions on inlining for each function, and a way to name functions.
pub type Logger<'a> = &'a mut dyn FnMut(&Log, &dyn Names);

/// How to compile one module. By default nothing is counted or inlined.
#[derive(Default)]
pub struct Options<'a> {
    /// The counts that guide inlining, the order of blocks and the use of registers. One that is
    /// stale or wrong can only cost speed.
    pub profile: Option<&'a Profile>,
    /// What to inline into the functions that ran in the profile. The default is [`WasmPolicy`].
    pub policy: Option<&'a dyn Policy>,
    /// Whether the code counts what it does, for [`Module::profile`](crate::Module::profile).
    pub record: bool,
    /// Follows the stages of compiling.
    pub observer: Option<Observer<'a>>,
    /// Follows the inliner.
    pub logger: Option<Logger<'a>>,
    /// Is told of the module's code.
    pub debugger: Option<&'static dyn Debugger>,
    /// The file and lines that debuggers and listings show.
    pub source: Source<'a>,
}

/// Inlines only calls that have run often, by the rules of a [`DefaultPolicy`]. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WasmPolicy(pub DefaultPolicy);

impl WasmPolicy {
    /// The sizes that suit the output of a C compiler.
    pub const DEFAULT: Self = Self(DefaultPolicy {
        tiny_size: 24,
        small_size: 60,
        hot_size: 300,
        hot_count: 1000,
        budget: Budget { size: 3000, depth: 8, recursion: 1 },
    });
}

impl Policy for WasmPolicy {
    fn judge(&self, candidate: &Candidate) -> Verdict {
        // The compiler that made the module has already inlined what is worth it without counts.
        match candidate.count {
            None => Verdict::Veto("no profile"),
            Some(0) => Verdict::Veto("never ran"),
            Some(count) if count < self.0.hot_count && candidate.info.size > self.0.tiny_size => {
                Verdict::Veto("ran too seldom")
            }
            Some(_) => self.0.judge(candidate),
        }
    }

    fn budget(&self) -> Budget {
        self.0.budget
    }
}
