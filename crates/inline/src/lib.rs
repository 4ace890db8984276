//! Inlining decisions: the policy, its budgets, and the record of what was done.
//!
//! An [`Inliner`] decides and records, and leaves writing IR to its caller. The bytecode front end
//! drives it for most VMs. One with a translator of its own calls [`Inlining::variants`] and
//! [`Inlining::admit`] itself.

#![no_std]
#![forbid(unsafe_code)]

mod declared;
pub mod info;
mod inliner;
mod log;
mod methods;
mod node;
mod plan;
mod policy;
mod report;
mod table;
mod variants;

pub use declared::{Declared, Standing, StaticImpl};
pub use inliner::{CallSite, Inliner, Inlining, Target};
pub use log::{Decision, Log, Outcome};
pub use methods::{Assumption, Hint, Location, MethodInfo, MethodKind, Methods};
pub use policy::{Binding, Budget, Candidate, DefaultPolicy, NoInlining, Policy, Verdict};
pub use report::{Names, XML_END, XML_START};
pub use table::{Entry, InlineTable};
pub use variants::{Variant, Variants};
