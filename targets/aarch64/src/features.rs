//! The optional instruction-set extensions.

/// The extensions that code may use. The back end needs none beyond Armv8.0-A.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Features;
