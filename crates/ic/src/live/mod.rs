//! What running code records into.

mod cache;
mod counter;
mod counters;

pub use cache::InlineCache;
pub use counter::Counter;
pub use counters::{Counters, Site, SiteId};
