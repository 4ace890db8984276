//! Inline caches, counters and profiles.
//!
//! An interpreter or compiled code records into each method's [`Counters`]. A [`Profile`] is an
//! immutable snapshot of them, which the compiler reads and a file can hold. A call that is not
//! inlined goes through a [`DispatchCache`]. [`text`] has profiles that a person can edit.
//!
//! ```
//! use inlay_ic::{ClassId, Counters, MethodId, Profile, Site, SiteId, SiteKind, State};
//!
//! let (method, fingerprint) = (MethodId(7), 0x5eed);
//! let sites = [Site::new(4, SiteKind::Branch), Site::new(9, SiteKind::Virtual)];
//! let counters = Counters::new(method, fingerprint, &sites)?;
//!
//! counters.record_entry();
//! counters.record_branch(SiteId(0), true);
//! counters.record_key(SiteId(1), ClassId(3));
//!
//! let profile = Profile::from_counters([&counters])?;
//! let cache = profile.method(method, fingerprint).unwrap().classes(9).unwrap();
//! assert_eq!(cache.state, State::Monomorphic);
//! assert_eq!(cache.receivers[0].key.class(), ClassId(3));
//! # Ok::<(), inlay_base::Error>(())
//! ```

#![no_std]
#![deny(unsafe_code)]

#[cfg(feature = "std")]
extern crate std;

#[expect(unsafe_code)]
mod dispatch;
mod live;
mod model;
mod profile;
pub mod text;
#[expect(unsafe_code)]
mod trie;

pub use dispatch::{DispatchCache, DispatchEntry, DispatchTable};
pub use live::{Counter, Counters, InlineCache, Site, SiteId};
pub use model::{ClassId, Key, MAX_POLYMORPHIC, MethodId, Receiver, SiteKind, State};
pub use profile::{
    BranchProfile, CacheProfile, MethodBuilder, MethodIndex, MethodProfile, Named, Profile,
    ProfileBuilder, ProfileError, SiteProfile, SwitchProfile,
};
#[cfg(feature = "std")]
pub use profile::{FileCause, FileError};

/// A profile in either of the forms that a file can hold. [`Profile::is_binary`] tells them apart.
#[derive(Debug)]
pub enum Stored {
    /// Android's text.
    Text(text::TextProfile),
    /// What a run recorded.
    Recorded(Profile),
}
