//! Reads lines.
//!
//! The format's first version starts each group with `[`, which also starts an array's descriptor.
//! What follows usually decides: only a type can stand before a comma, and only a receiver can
//! stand directly before a type. Where both readings fit, the line is refused.

use inlay_base::Span;

use super::builder::{Builder, Sighting};
use super::scan::{Fault, Scanner};
use super::{ARROW, Cause, Flags, MEGAMORPHIC, MISSING, Record, SyntaxError, TextProfile};
use crate::ProfileError;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why a line was not added.
enum Stop {
    Line(Fault),
    All(ProfileError),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Line(fault)
    }
}

impl TextProfile {
    /// The most text that a profile can hold. More is [`ProfileError::TooLarge`].
    pub const MAX_BYTES: usize = 1 << 30;

    /// Reads a profile. The first malformed line is [`ProfileError::Syntax`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ProfileError> {
        Self::read(bytes, |error| Err(ProfileError::Syntax(error)))
    }

    /// Reads a profile, and hands each malformed line to `report`. If that returns `Ok`, the line is
    /// left out and reading goes on.
    pub fn read(
        bytes: &[u8],
        mut report: impl FnMut(SyntaxError) -> Result<(), ProfileError>,
    ) -> Result<Self, ProfileError> {
        let mut builder = Builder::default();
        builder.store(bytes)?;
        let (mut start, mut number) = (0, 0);
        while start < bytes.len() {
            let rest = &bytes[start..];
            let whole = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
            let end = start + whole.len();
            start = end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 };
            number += 1;

            // Files that were joined together have marks on later lines too.
            let visible = whole.strip_prefix(BYTE_ORDER_MARK).unwrap_or(whole);
            let indented = visible.trim_ascii_start();
            if matches!(indented.first(), None | Some(b'#')) {
                continue;
            }
            let added = match str::from_utf8(indented.trim_ascii_end()) {
                Ok(line) => builder.line(&mut Scanner::new(line, end - indented.len())),
                Err(error) => Err(Stop::Line((error.valid_up_to(), Cause::Encoding))),
            };
            match added {
                Ok(()) => {}
                Err(Stop::All(error)) => return Err(error),
                Err(Stop::Line((offset, cause))) => {
                    builder.sightings.truncate(builder.owned_sightings());
                    let before = &visible[..visible.len() - indented.len() + offset];
                    let characters = before.iter().filter(|&byte| byte & 0xc0 != 0x80).count();
                    report(SyntaxError { line: number, column: characters as u32 + 1, cause })?;
                }
            }
        }
        builder.finish()
    }
}

/// Reads a line as far as its caches.
pub(super) fn head(s: &mut Scanner<'_>) -> Result<Record, Fault> {
    let mut record = Record::default();
    if s.eat("{") {
        let start = s.at;
        s.at += s.rest().iter().take_while(|&&it| it != b'}' && !it.is_ascii_control()).count();
        record.annotation = s.since(start);
        s.expect("}", "`}` after the annotation")?;
    }
    let flags_at = s.at;
    // An `S` that stands alone is the type `short`.
    if s.rest() != b"S" {
        while let Some((_, flag)) = Flags::LETTERS.iter().find(|it| Some(it.0) == s.peek()) {
            record.flags |= *flag;
            s.at += 1;
        }
    }
    let (start, at_class) = (s.at, *s);
    let what = "a flag (H, S or P) or a class such as `Ljava/lang/String;`";
    s.type_or_pattern(what)?;
    record.class_len = (s.at - start) as u32;
    if !matches!(at_class.peek(), Some(b'L' | b'*' | b'?')) && s.peek().is_some() {
        // Only a class line may name an array or a primitive.
        let is_array_line = at_class.peek() == Some(b'[') && !s.rest().starts_with(b"->");
        return Err(if is_array_line { s.expected("no more") } else { at_class.expected(what) });
    }
    if s.peek().is_some() {
        s.expect(ARROW, "`->` after the class")?;
        s.member()?;
    } else if !record.flags.is_empty() {
        return Err((flags_at, Cause::FlagsOnClass));
    }
    Ok(Record { subject: s.since(start), has_wildcard: s.has_wildcard, ..record })
}

impl Builder {
    fn line(&mut self, s: &mut Scanner<'_>) -> Result<(), Stop> {
        let record = head(s)?;
        if s.peek().is_some() {
            s.expect("+", "`+` or the end of the line")?;
            self.caches(s)?;
        }
        self.add_draft(record).map_err(Stop::All)
    }

    fn caches(&mut self, s: &mut Scanner<'_>) -> Result<(), Stop> {
        let (marker, next) = match after_old_receiver(*s) {
            _ if s.peek() == Some(b']') => ("]", "`,`, `]` or the end of the line"),
            Some(after) if after.peek().is_none() => return Err((s.at, Cause::Ambiguous).into()),
            Some(after) if after.peek() != Some(b',') => ("[", "`,`, `[` or the end of the line"),
            _ => {
                self.list(s, Span::default(), s.peek().is_none())?;
                let more = s.peek().map(|_| s.expected("`,` or the end of the line"));
                return more.map_or(Ok(()), |fault| Err(fault.into()));
            }
        };
        while s.peek().is_some() {
            s.expect(marker, next)?;
            let receiver = s.reference("a receiver's class or array type")?;
            let is_empty = match marker {
                "]" => matches!(s.peek(), None | Some(b']')),
                _ => s.peek().is_none() || starts_old_group(*s)?,
            };
            self.list(s, receiver, is_empty)?;
        }
        Ok(())
    }

    fn list(&mut self, s: &mut Scanner<'_>, receiver: Span, is_empty: bool) -> Result<(), Stop> {
        let mut add = |item| {
            self.sightings.push(Sighting { receiver, item }).map_err(|it| Stop::All(it.into()))
        };
        let start = s.at;
        if is_empty || s.eat(MISSING) || s.eat(MEGAMORPHIC) {
            if s.peek() == Some(b',') {
                return Err(s.expected("no other item in this list").into());
            }
            return add(s.since(start));
        }
        add(s.descriptor("a type, `missing_types` or `megamorphic_types`")?)?;
        while s.eat(",") {
            add(s.descriptor("a type")?)?;
        }
        Ok(())
    }
}

/// The place after the next descriptor, if that can also be read as `[` and a receiver.
fn after_old_receiver(mut s: Scanner<'_>) -> Option<Scanner<'_>> {
    (s.eat("[") && s.reference("").is_ok()).then_some(s)
}

/// Whether the next group starts at once, after a receiver in the first version's form.
fn starts_old_group(s: Scanner<'_>) -> Result<bool, Fault> {
    let Some(after) = after_old_receiver(s) else { return Ok(false) };
    match (after.peek(), after_old_receiver(after)) {
        (Some(b','), _) => Ok(false),
        (Some(_), None) => Ok(true),
        (_, Some(further)) if further.peek() == Some(b',') => Ok(true),
        _ => Err((s.at, Cause::Ambiguous)),
    }
}
