//! Inline info: what a compiler knew of a class, kept for inlining across libraries.
//!
//! A VM stores an [`InlineInfo`] with each class of a module, and answers
//! [`Methods::declared`](crate::Methods::declared) from it. `S` is the VM's own kind of string.

mod layout;

use core::cmp::Ordering;

use inlay_base::Vec;

pub use self::layout::{ATTRIBUTE_NAME, InfoError, UnknownVersion};
use crate::Hint;

bitflags::bitflags! {
    /// What a compiler knew of a method. Bits with no name are kept, and mean nothing.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MethodFlags: u8 {
        /// Nothing overrides it, whatever the VM's own flags say.
        const FINAL = 1;
        /// It belongs to a trait, and its code is in a static method that takes the receiver first.
        const STATIC_IMPL = 2;
        /// Its author asked for it to be inlined.
        const INLINE = 4;
        /// Its author asked for it not to be.
        const NO_INLINE = 8;
    }
}

impl MethodFlags {
    /// The author's wish, for [`MethodInfo`](crate::MethodInfo). No-inline wins.
    pub fn hint(self) -> Hint {
        if self.contains(Self::NO_INLINE) {
            Hint::Never
        } else if self.contains(Self::INLINE) {
            Hint::Always
        } else {
            Hint::None
        }
    }
}

/// What tells a method from the others of its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector<S> {
    /// Its name.
    pub name: S,
    /// Its signature, in any notation.
    pub descriptor: S,
}

impl<S: AsRef<str>> Selector<S> {
    fn key(&self) -> (&str, &str) {
        (self.name.as_ref(), self.descriptor.as_ref())
    }
}

/// What a compiler knew of a class as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassFacts<S> {
    /// Whether nothing extends it.
    pub is_final: bool,
    /// For a trait, the class of its static implementations' first parameter, if that is not itself.
    pub self_type: Option<S>,
    /// Its single abstract method, if its instances are functions. Scala 2.11 cannot read this.
    pub single_abstract: Option<Selector<S>>,
}

impl<S> Default for ClassFacts<S> {
    fn default() -> Self {
        Self { is_final: false, self_type: None, single_abstract: None }
    }
}

/// How new entries are sorted. Both compare UTF-16 code units, as Scala does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// By name, and then by descriptor, as in Scala 2.13.
    #[default]
    Pair,
    /// By the two joined, as in Scala 2.11.
    Joined,
}

impl Order {
    fn compare(self, a: (&str, &str), b: (&str, &str)) -> Ordering {
        let [a_name, a_rest, b_name, b_rest] = [a.0, a.1, b.0, b.1].map(str::encode_utf16);
        match self {
            Self::Pair => a_name.cmp(b_name).then_with(|| a_rest.cmp(b_rest)),
            Self::Joined => a_name.chain(a_rest).cmp(b_name.chain(b_rest)).then_with(|| a.cmp(&b)),
        }
    }
}

/// The inline info of one class.
///
/// ```
/// use inlay_inline::info::{ClassFacts, InlineInfo, MethodFlags, Order, Selector};
///
/// let pool = ["area", "()I"];
/// let area = (Selector { name: "area", descriptor: "()I" }, MethodFlags::FINAL);
/// let info = InlineInfo::new(ClassFacts::default(), [area], Order::Pair)?;
/// let bytes = info.to_bytes(|text| Some(pool.iter().position(|it| it == text)? as u16))?;
///
/// let (read, _warning) = InlineInfo::from_bytes(&bytes, |at| pool.get(usize::from(at)).copied())?;
/// assert_eq!(read.method("area", "()I"), Some(MethodFlags::FINAL));
/// # Ok::<(), inlay_inline::info::InfoError>(())
/// ```
#[derive(Debug, PartialEq, Eq)]
pub struct InlineInfo<S> {
    /// What holds for the class.
    pub class: ClassFacts<S>,
    /// The class's flags that have no meaning yet.
    spare_flags: u8,
    methods: Vec<(Selector<S>, MethodFlags)>,
    /// Their indices, by selector and then index.
    sorted: Vec<u16>,
}

impl<S> Default for InlineInfo<S> {
    fn default() -> Self {
        let (methods, sorted) = Default::default();
        Self { class: ClassFacts::default(), spare_flags: 0, methods, sorted }
    }
}

impl<S: AsRef<str>> InlineInfo<S> {
    /// New info, which does not depend on the order of `methods`.
    pub fn new(
        class: ClassFacts<S>,
        methods: impl IntoIterator<Item = (Selector<S>, MethodFlags)>,
        order: Order,
    ) -> Result<Self, InfoError> {
        let mut info = Self { class, ..Self::default() };
        info.methods.extend(methods)?;
        info.methods.sort_unstable_by(|a, b| order.compare(a.0.key(), b.0.key()));
        if info.methods.windows(2).any(|pair| pair[0].0.key() == pair[1].0.key()) {
            return Err(InfoError::Duplicate);
        }
        info.indexed()
    }

    fn indexed(mut self) -> Result<Self, InfoError> {
        let count = u16::try_from(self.methods.len()).map_err(|_| InfoError::TooManyMethods)?;
        self.sorted.extend(0..count)?;
        self.sorted.sort_unstable_by_key(|&at| (self.methods[usize::from(at)].0.key(), at));
        Ok(self)
    }

    /// Every entry, in the order in which they are written. One may name no method of the class.
    pub fn methods(&self) -> &[(Selector<S>, MethodFlags)] {
        &self.methods
    }

    /// The flags of a method. If a file lists it twice, the last entry counts.
    pub fn method(&self, name: &str, descriptor: &str) -> Option<MethodFlags> {
        let entry = |at: &u16| &self.methods[usize::from(*at)];
        let after = self.sorted.partition_point(|at| entry(at).0.key() <= (name, descriptor));
        let (selector, flags) = self.sorted[..after].last().map(entry)?;
        (selector.key() == (name, descriptor)).then_some(*flags)
    }
}
