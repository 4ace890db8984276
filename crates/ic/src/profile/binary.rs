//! The file form, which `docs/profiles.md` specifies.
//!
//! Stored files must open in every later release: add a section for new data, and never change the
//! meaning of one that exists. The reader allocates only for records that it has read in full.

use inlay_base::Vec;

use super::{Identity, MethodBuilder, Named, Profile, ProfileBuilder, ProfileError, TAKEN};
use crate::{ClassId, Key, MethodId, SiteKind, State};

const MAGIC: [u8; 8] = *b"\x89INLAYP\n";
const VERSION: u32 = 1;
/// The magic, the version and the file's length.
pub(super) const HEADER_LEN: usize = 20;
const CHECKSUM_LEN: usize = 4;
static CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

const METHODS: [u8; 4] = *b"METH";
const SITES: [u8; 4] = *b"SITE";
const NAMES: [u8; 4] = *b"NAME";
const RECEIVERS: [u8; 4] = *b"RECV";

const NO_CALLER: u32 = u32::MAX;
/// The bytes of a key and its count.
const COUNT_LEN: u64 = 12;

const KINDS: [SiteKind; 6] = {
    use SiteKind::{Branch, Call, Indirect, Switch, TypeTest, Virtual};
    [Branch, Switch, Call, Virtual, Indirect, TypeTest]
};
/// States by their code. The first stands for every complete one.
const STATES: [State; 3] = [State::Uninitialized, State::Megamorphic, State::MissingTypes];

type Result<T = ()> = core::result::Result<T, ProfileError>;

impl Profile {
    /// The file form. Equal profiles give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut out = Writer(Vec::new());
        out.put(&[&MAGIC, &VERSION.to_le_bytes(), &[0; 8]])?;
        out.section(METHODS, |out| self.write_methods(out))?;
        out.section(SITES, |out| self.write_sites(out))?;
        out.section(NAMES, |out| self.write_names(out))?;
        if self.names().any(|(id, _)| matches!(id, Named::Receiver { .. })) {
            out.section(RECEIVERS, |out| self.write_receivers(out))?;
        }
        out.set_length_before(HEADER_LEN, out.0.len() + CHECKSUM_LEN);
        out.put(&[&CRC.checksum(&out.0).to_le_bytes()])?;
        Ok(out.0)
    }

    fn write_methods(&self, out: &mut Writer) -> Result {
        self.records().try_for_each(|method| {
            let (caller, position) = match method.identity().call {
                Some((caller, position)) => (narrow(caller)?, position),
                None => (NO_CALLER.to_le_bytes(), 0),
            };
            out.put(&[&caller, &position.to_le_bytes(), &method.id().0.to_le_bytes()])?;
            out.put(&[&method.fingerprint().to_le_bytes(), &method.entries().to_le_bytes()])
        })
    }

    fn write_sites(&self, out: &mut Writer) -> Result {
        for method in self.records() {
            for site in method.sites() {
                let state = STATES.iter().position(|&s| s == site.record.state).unwrap_or(0);
                out.put(&[&narrow(method.index)?, &site.position().to_le_bytes()])?;
                out.put(&[&[site.kind() as u8, state as u8], &site.record.rest.to_le_bytes()])?;
                out.put(&[&narrow(site.counts.len())?])?;
                for receiver in site.counts {
                    out.put(&[&receiver.key.0.to_le_bytes(), &receiver.count.to_le_bytes()])?;
                }
            }
        }
        Ok(())
    }

    fn write_names(&self, out: &mut Writer) -> Result {
        self.names().try_for_each(|(id, name)| {
            let (space, id) = match id {
                Named::Method(method) => (0, method.0),
                Named::Class(class) => (1, class.0),
                Named::Receiver { .. } => return Ok(()),
            };
            out.put(&[&[space], &id.to_le_bytes(), &narrow(name.len())?, name.as_bytes()])
        })
    }

    fn write_receivers(&self, out: &mut Writer) -> Result {
        self.names().try_for_each(|(id, name)| {
            let Named::Receiver { method, fingerprint, position } = id else { return Ok(()) };
            out.put(&[&method.0.to_le_bytes(), &fingerprint.to_le_bytes()])?;
            out.put(&[&position.to_le_bytes(), &narrow(name.len())?, name.as_bytes()])
        })
    }

    /// Whether a file that starts with these bytes is meant to be in this form. No text is.
    pub fn is_binary(start: &[u8]) -> bool {
        start.first() == MAGIC.first()
    }

    /// Reads the file form of this release or any earlier one.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (needed, found) = (stated_length(bytes)?, bytes.len() as u64);
        if found < needed {
            return Err(ProfileError::Truncated { found, needed });
        }
        if found > needed {
            return malformed(needed as usize, "the file goes on past its stated length");
        }
        let (contents, checksum) = bytes.split_at(bytes.len() - CHECKSUM_LEN);
        if CRC.checksum(contents).to_le_bytes() != checksum {
            return Err(ProfileError::Checksum);
        }
        let mut builder = ProfileBuilder::new();
        let mut file = Reader { bytes: &contents[HEADER_LEN..], offset: HEADER_LEN };
        while !file.bytes.is_empty() {
            let (tag, length) = (file.array()?, file.u64()?);
            let mut section = file.take(length, "a section is longer than the file")?;
            let read_record = match tag {
                METHODS => read_method,
                SITES => read_site,
                NAMES => read_name,
                RECEIVERS => read_receiver,
                _ => return Err(ProfileError::UnknownSection(tag)),
            };
            while !section.bytes.is_empty() {
                read_record(&mut section, &mut builder)?;
            }
        }
        builder.finish()
    }
}

/// Checks the header at the start of `bytes`, and returns the length that it gives the file.
pub(super) fn stated_length(bytes: &[u8]) -> Result<u64> {
    const SHORTEST: u64 = (HEADER_LEN + CHECKSUM_LEN) as u64;
    if bytes.iter().zip(&MAGIC).any(|(found, wanted)| found != wanted) {
        return Err(ProfileError::NotAProfile);
    }
    let Some(fields) = bytes.get(MAGIC.len()..HEADER_LEN) else {
        return Err(ProfileError::Truncated { found: bytes.len() as u64, needed: SHORTEST });
    };
    let mut header = Reader { bytes: fields, offset: MAGIC.len() };
    match (header.u32()?, header.offset, header.u64()?) {
        (VERSION, offset, ..SHORTEST) => malformed(offset, "the stated length is too short"),
        (VERSION, _, length) => Ok(length),
        (version, ..) => Err(ProfileError::UnknownVersion(version)),
    }
}

fn read_method(input: &mut Reader<'_>, builder: &mut ProfileBuilder) -> Result {
    let start = input.offset;
    let call = match (input.u32()?, input.u32()?) {
        (NO_CALLER, 0) => None,
        (NO_CALLER, _) => return malformed(start, "a method has a call position but no caller"),
        (caller, at) if (caller as usize) < builder.methods.len() => Some((caller as usize, at)),
        _ => return malformed(start, "a method's caller does not come before it"),
    };
    let (method, fingerprint, entries) = (MethodId(input.u32()?), input.u64()?, input.u64()?);
    builder.draft(Identity { call, method, fingerprint })?.entries(entries);
    Ok(())
}

fn read_site(input: &mut Reader<'_>, builder: &mut ProfileBuilder) -> Result {
    let start = input.offset;
    let (index, position) = (input.u32()? as usize, input.u32()?);
    let ([kind, state], rest, keys) = (input.array()?, input.u64()?, input.u32()?);
    let mut counts = input.take(u64::from(keys) * COUNT_LEN, "a site's counts pass its section")?;
    let (Some(&kind), Some(&state)) = (KINDS.get(kind as usize), STATES.get(state as usize)) else {
        return malformed(start, "a site has an unknown kind or state");
    };
    let fits_kind = match kind {
        SiteKind::Call => keys == 0,
        SiteKind::Branch => keys == 0 || (keys == 1 && counts.clone().u32()? == TAKEN.0),
        SiteKind::Switch => true,
        _ => rest == 0 || !state.is_complete(),
    };
    if !fits_kind || !(kind.has_cache() || state.is_complete()) {
        return malformed(start, "a site's counts do not fit its kind and state");
    }
    if index >= builder.methods.len() {
        return malformed(start, "a site's method does not come before it");
    }
    let counts = core::iter::from_fn(|| Some((Key(counts.u32().ok()?), counts.u64().ok()?)));
    MethodBuilder { builder, index }.site(position, kind, state, rest, counts)?;
    Ok(())
}

fn read_name(input: &mut Reader<'_>, builder: &mut ProfileBuilder) -> Result {
    let start = input.offset;
    let id = match (input.array()?, input.u32()?) {
        ([0], id) => Named::Method(MethodId(id)),
        ([1], id) => Named::Class(ClassId(id)),
        _ => return malformed(start, "a name is for neither a method nor a class"),
    };
    read_text(input, builder, id, start)
}

fn read_receiver(input: &mut Reader<'_>, builder: &mut ProfileBuilder) -> Result {
    let start = input.offset;
    let (method, fingerprint, position) = (MethodId(input.u32()?), input.u64()?, input.u32()?);
    read_text(input, builder, Named::Receiver { method, fingerprint, position }, start)
}

/// Reads the name that ends the record at `start`.
fn read_text(
    input: &mut Reader<'_>,
    builder: &mut ProfileBuilder,
    id: Named,
    start: usize,
) -> Result {
    let length = input.u32()?.into();
    match str::from_utf8(input.take(length, "a name is longer than its section")?.bytes) {
        Ok(name) => Ok(builder.name(id, name)?),
        Err(_) => malformed(start, "a name is not UTF-8"),
    }
}

fn malformed<T>(offset: usize, cause: &'static str) -> Result<T> {
    Err(ProfileError::Malformed { offset, cause })
}

/// An index or length as a 32-bit field.
fn narrow(number: usize) -> Result<[u8; 4]> {
    let number = u32::try_from(number).ok().filter(|&number| number != NO_CALLER);
    number.map(u32::to_le_bytes).ok_or(ProfileError::TooLarge)
}

struct Writer(Vec<u8>);

impl Writer {
    fn put(&mut self, fields: &[&[u8]]) -> Result {
        Ok(fields.iter().try_for_each(|field| self.0.extend_from_slice(field))?)
    }

    fn section(&mut self, tag: [u8; 4], records: impl FnOnce(&mut Self) -> Result) -> Result {
        self.put(&[&tag, &[0; 8]])?;
        let start = self.0.len();
        records(self)?;
        self.set_length_before(start, self.0.len() - start);
        Ok(())
    }

    fn set_length_before(&mut self, end: usize, length: usize) {
        self.0[end - 8..end].copy_from_slice(&(length as u64).to_le_bytes());
    }
}

#[derive(Clone)]
struct Reader<'a> {
    bytes: &'a [u8],
    /// Where `bytes` starts in the file.
    offset: usize,
}

impl Reader<'_> {
    fn take(&mut self, length: u64, cause: &'static str) -> Result<Self> {
        let offset = self.offset;
        let taken = usize::try_from(length).ok().and_then(|end| self.bytes.split_off(..end));
        let Some(bytes) = taken else { return malformed(offset, cause) };
        self.offset += bytes.len();
        Ok(Self { bytes, offset })
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N as u64, "a record is cut short")?.bytes);
        Ok(array)
    }

    fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}
