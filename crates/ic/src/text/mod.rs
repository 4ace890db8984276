//! Android's text profiles, which name methods and classes and hold no positions or counts.
//!
//! Every name is a span of one pool of text. Reading, merging and converting all collect drafts in
//! a `Builder`, which sorts and unites them, so the rules of a merge exist once.

mod builder;
mod error;
mod pattern;
mod read;
mod recorded;
mod resolve;
mod scan;
mod write;

use core::fmt;

use inlay_base::{Span, Vec};

use self::builder::Builder;
pub use self::error::{Cause, SyntaxError};
pub use self::recorded::Unnamed;
pub use self::resolve::{Call, Resolved, Skipped, Symbols};
use crate::{ProfileError, State};

const ARROW: &str = "->";
const ALL_METHODS: &str = "*";
const MISSING: &str = "missing_types";
const MEGAMORPHIC: &str = "megamorphic_types";

bitflags::bitflags! {
    /// When a method runs.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        /// `H`: often.
        const HOT = 1;
        /// `S`: during startup.
        const STARTUP = 2;
        /// `P`: after startup.
        const POST_STARTUP = 4;
    }
}

impl Flags {
    /// In the order in which they are written.
    const LETTERS: [(u8, Self); 3] =
        [(b'H', Self::HOT), (b'S', Self::STARTUP), (b'P', Self::POST_STARTUP)];

    /// Whether a listed method is hot. As in ART, one with no flag at all is.
    pub fn is_hot(self) -> bool {
        self.is_empty() || self.contains(Self::HOT)
    }
}

#[derive(Clone, Copy, Default)]
struct Record {
    annotation: Span,
    /// The class, with any arrow and member.
    subject: Span,
    class_len: u32,
    flags: Flags,
    has_wildcard: bool,
    /// Of groups, or in a draft of sightings.
    caches: Span,
}

#[derive(Clone, Copy)]
struct GroupRecord {
    /// Empty for the single-call form.
    receiver: Span,
    state: State,
    types: Span,
}

/// A set of rules, each of which stands for all the lines with one subject and annotation.
///
/// ```
/// use inlay_ic::text::TextProfile;
///
/// let a = TextProfile::from_bytes(b"SLMain;->sum(LShape;)I+]LShape;LSquare;\n")?;
/// let b = TextProfile::from_bytes(b"HLMain;->sum(LShape;)I+]LShape;LCircle;\n")?;
/// let text = a.merge(&b)?.to_bytes()?;
/// assert_eq!(&*text, b"HSLMain;->sum(LShape;)I+]LShape;LCircle;,LSquare;\n");
/// # Ok::<(), inlay_ic::ProfileError>(())
/// ```
#[derive(Default)]
pub struct TextProfile {
    text: Vec<u8>,
    /// By subject and annotation, with the patterns last.
    rules: Vec<Record>,
    /// Each rule's run is sorted by receiver.
    groups: Vec<GroupRecord>,
    /// Each group's run is sorted.
    types: Vec<Span>,
}

impl TextProfile {
    /// Every rule.
    pub fn rules(&self) -> impl ExactSizeIterator<Item = Rule<'_>> + Clone {
        self.rules.iter().map(|record| Rule { profile: self, record })
    }

    /// The union of two profiles. Order and grouping make no difference.
    ///
    /// Flags are ORed. In a group `missing_types` wins, then `megamorphic_types`; otherwise the
    /// types are united, and a fifth makes it megamorphic.
    pub fn merge(&self, other: &Self) -> Result<Self, ProfileError> {
        Self::union([self, other])
    }

    /// The union of any number of profiles, as by [`Self::merge`].
    pub fn union<'a>(profiles: impl IntoIterator<Item = &'a Self>) -> Result<Self, ProfileError> {
        let mut builder = Builder::default();
        profiles.into_iter().flat_map(Self::rules).try_for_each(|rule| builder.add_rule(rule))?;
        builder.finish()
    }

    fn text(&self, span: Span) -> &str {
        // Each span was cut from a `str`, next to ASCII.
        str::from_utf8(&self.text[span.range()]).unwrap_or_default()
    }
}

impl PartialEq for TextProfile {
    fn eq(&self, other: &Self) -> bool {
        self.rules().eq(other.rules())
    }
}

impl Eq for TextProfile {}

impl fmt::Debug for TextProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.rules()).finish()
    }
}

/// What a rule says of its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Member<'a> {
    /// Only that it is used.
    None,
    /// `->*`: that it is used, and so is each of its methods that has code.
    All,
    /// That a method is used, such as `area(II)J`.
    Method(&'a str),
}

/// One class, method or pattern of a [`TextProfile`].
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    profile: &'a TextProfile,
    record: &'a Record,
}

impl<'a> Rule<'a> {
    /// What stands in braces before it, or nothing.
    pub fn annotation(self) -> &'a str {
        self.profile.text(self.record.annotation)
    }

    /// Its flags. A class has none.
    pub fn flags(self) -> Flags {
        self.record.flags
    }

    /// Its class, with any arrow and member.
    pub fn subject(self) -> &'a str {
        self.profile.text(self.record.subject)
    }

    /// The descriptor of its class, or a pattern for it.
    pub fn class(self) -> &'a str {
        &self.subject()[..self.record.class_len as usize]
    }

    /// What follows the class.
    pub fn member(self) -> Member<'a> {
        match self.subject().get(self.record.class_len as usize + ARROW.len()..) {
            None => Member::None,
            Some(ALL_METHODS) => Member::All,
            Some(signature) => Member::Method(signature),
        }
    }

    /// Whether any of its names is a pattern.
    pub fn has_wildcard(self) -> bool {
        self.record.has_wildcard
    }

    /// Whether it is about the class with this descriptor.
    pub fn matches_class(self, descriptor: &str) -> bool {
        let class = &self.profile.text[self.record.subject.range()];
        pattern::matches(&class[..self.record.class_len as usize], descriptor.as_bytes())
    }

    /// Whether it is about the method of its class that has this signature, such as `area(II)J`.
    pub fn matches_method(self, signature: &str) -> bool {
        match self.member() {
            Member::None => false,
            Member::All => true,
            Member::Method(own) => pattern::matches_signature(own, signature),
        }
    }

    /// Its inline caches by receiver, after any in the single-call form.
    pub fn groups(self) -> impl ExactSizeIterator<Item = Group<'a>> + Clone {
        let Self { profile, record } = self;
        profile.groups[record.caches.range()].iter().map(move |record| Group { profile, record })
    }
}

impl PartialEq for Rule<'_> {
    fn eq(&self, other: &Self) -> bool {
        let head = |rule: &Self| (rule.annotation(), rule.flags(), rule.subject());
        head(self) == head(other) && self.groups().eq(other.groups())
    }
}

/// The classes that a method's calls on one declared receiver have seen.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    profile: &'a TextProfile,
    record: &'a GroupRecord,
}

impl<'a> Group<'a> {
    /// The descriptor that the calls name, or `None` for a method's only virtual call.
    pub fn receiver(self) -> Option<&'a str> {
        Some(self.profile.text(self.record.receiver)).filter(|receiver| !receiver.is_empty())
    }

    /// How varied the classes were.
    pub fn state(self) -> State {
        self.record.state
    }

    /// Their descriptors in order, or none if the state is not complete.
    pub fn types(self) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.profile.types[self.record.types.range()]
            .iter()
            .map(move |&span| self.profile.text(span))
    }

    /// The items of its list as they are written: its types, or the word for its state.
    fn items(self) -> impl Iterator<Item = &'a str> {
        self.types().chain(word_for(self.state()))
    }
}

impl PartialEq for Group<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.receiver() == other.receiver() && self.items().eq(other.items())
    }
}

/// What stands for the types of a cache that does not list them all.
fn word_for<'a>(state: State) -> Option<&'a str> {
    match state {
        State::MissingTypes => Some(MISSING),
        State::Megamorphic => Some(MEGAMORPHIC),
        _ => None,
    }
}
