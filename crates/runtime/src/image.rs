//! Many functions, laid out and linked as one.
//!
//! Appending only copies. An image's size must be known before its address, and so before it is
//! known which callees are in reach. The functions therefore form sections, each short enough for
//! a call to cross it on any target. A section ends with room for one veneer for each callee that
//! lies outside it, and linking uses a veneer only where a direct call does not reach.

use inlay_base::{Map, Vec};
use inlay_codegen::{Code, Reloc, RelocKind, Relocate, TrapSite, Veneer};
use inlay_ir::Symbol;

use crate::{Host, InstallError};

/// Half the shortest reach of a call, which leaves the other half for veneers.
const SECTION_BYTES: usize = 1 << 26;

/// The most that a relocation changes on any target.
const RELOC_BYTES: usize = 16;

#[derive(Clone, Copy, Debug)]
struct Link {
    reloc: Reloc,
    /// The offset of the room for a veneer, or zero if there is none.
    veneer: u32,
}

/// Functions that a [`CodeSpace`](crate::CodeSpace) installs and frees as one unit. References
/// between them are direct, whichever comes first.
#[derive(Debug, Default)]
pub struct Image {
    bytes: Vec<u8>,
    align: u32,
    links: Vec<Link>,
    /// The strongest kind that any function asks for.
    veneer: Veneer,
    traps: Vec<TrapSite>,
    offsets: Map<Symbol, u32>,
    /// The first byte of the open section.
    section_start: usize,
    /// The first link of the open section.
    section_links: usize,
    /// Scratch for closing a section.
    veneers: Map<Symbol, u32>,
}

impl Image {
    /// The size of the largest image.
    pub const MAX_BYTES: usize = 1 << 31;

    /// An empty image. This does not allocate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a function that defines `symbol`, and returns its offset. On failure the image holds
    /// the same functions as before.
    pub fn append(&mut self, symbol: Symbol, code: &Code) -> Result<u32, InstallError> {
        self.push(Some(symbol), code)
    }

    /// The offset of the function that defines `symbol`.
    pub fn offset(&self, symbol: Symbol) -> Option<u32> {
        self.offsets.get(&symbol).copied()
    }

    /// The size in bytes so far. Installing adds room for veneers.
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Whether there are no functions.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Drops every function and keeps the capacity.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.links.clear();
        self.traps.clear();
        self.offsets.clear();
        self.veneer = Veneer::default();
        (self.align, self.section_start, self.section_links) = (0, 0, 0);
    }

    pub(crate) fn align(&self) -> usize {
        self.align as usize
    }

    pub(crate) fn raise_align(&mut self, align: u32) {
        self.align = self.align.max(align);
    }

    pub(crate) fn traps(&self) -> &[TrapSite] {
        &self.traps
    }

    pub(crate) fn push(
        &mut self,
        symbol: Option<Symbol>,
        code: &Code,
    ) -> Result<u32, InstallError> {
        check(code).map_err(InstallError::Malformed)?;
        if let Some(symbol) = symbol.filter(|&symbol| self.offset(symbol).is_some()) {
            return Err(InstallError::Duplicate(symbol));
        }
        if self.len() - self.section_start + code.bytes.len() > SECTION_BYTES {
            self.close_section()?;
        }
        let start = self.len().next_multiple_of(code.align as usize);
        let end = fit(start + code.bytes.len())?;
        let base = start as u32;
        self.bytes.reserve(end as usize - self.len())?;
        self.links.reserve(code.relocs.len())?;
        self.traps.reserve(code.traps.len())?;
        if let Some(symbol) = symbol {
            self.offsets.insert(symbol, base)?;
        }

        // With the room reserved, none of this fails.
        self.bytes.resize(start, 0)?;
        self.bytes.extend_from_slice(&code.bytes)?;
        let relocs = code.relocs.iter().map(|&at| Reloc { offset: base + at.offset, ..at });
        self.links.extend(relocs.map(|reloc| Link { reloc, veneer: 0 }))?;
        self.traps
            .extend(code.traps.iter().map(|&at| TrapSite { offset: base + at.offset, ..at }))?;
        self.raise_align(code.align);
        self.veneer = self.veneer.max(code.veneer);
        Ok(base)
    }

    /// Ends the open section with room for its veneers.
    pub(crate) fn close_section(&mut self) -> Result<(), InstallError> {
        self.veneers.clear();
        let mut end = self.len();
        for link in &mut self.links[self.section_links..] {
            let Reloc { kind, symbol, .. } = link.reloc;
            let near = |&offset: &u32| offset as usize >= self.section_start;
            if kind != RelocKind::Call || self.offsets.get(&symbol).is_some_and(near) {
                continue;
            }
            link.veneer = match self.veneers.get(&symbol) {
                Some(&veneer) => veneer,
                None => {
                    let veneer = fit(end.next_multiple_of(8))?;
                    self.veneers.insert(symbol, veneer)?;
                    end = veneer as usize + Host::VENEER_BYTES;
                    veneer
                }
            };
        }
        self.bytes.resize(fit(end)? as usize, 0)?;
        (self.section_start, self.section_links) = (end, self.links.len());
        Ok(())
    }

    /// Completes every reference for running at `base`. The last section must be closed.
    pub(crate) fn link(
        &mut self,
        base: usize,
        resolve: &mut dyn FnMut(Symbol) -> Option<usize>,
    ) -> Result<&[u8], InstallError> {
        let address = |offset: u32| base as u64 + u64::from(offset);
        for &Link { reloc: Reloc { offset, kind, symbol }, veneer } in &self.links {
            let target = match self.offsets.get(&symbol) {
                Some(&offset) => address(offset),
                None => resolve(symbol).ok_or(InstallError::Unresolved(symbol))? as u64,
            };
            let mut patch = |target| {
                Host::patch(kind, &mut self.bytes[offset as usize..], address(offset), target)
            };
            if patch(target) {
                continue;
            }
            if veneer == 0 || !patch(address(veneer)) {
                return Err(InstallError::Malformed("a relocation cannot be encoded"));
            }
            Host::write_veneer(self.veneer, &mut self.bytes[veneer as usize..], target);
        }
        Ok(&self.bytes)
    }
}

fn fit(len: usize) -> Result<u32, InstallError> {
    if len > Image::MAX_BYTES { Err(InstallError::TooLarge) } else { Ok(len as u32) }
}

/// The fields of [`Code`] are public, so nothing is taken on trust.
fn check(code: &Code) -> Result<(), &'static str> {
    let inside = |offset: u32| (offset as usize) < code.bytes.len();
    // One that ran over the end would change the next function.
    let is_whole = |reloc: &Reloc| {
        let left = code.bytes.len().saturating_sub(reloc.offset as usize);
        [0; RELOC_BYTES].get_mut(..left).is_none_or(|place| Host::patch(reloc.kind, place, 0, 0))
    };
    if code.bytes.is_empty() {
        Err("it is empty")
    } else if !code.align.is_power_of_two() || code.align > Code::MAX_ALIGN {
        Err("its alignment is not a power of two up to the maximum")
    } else if !code.relocs.iter().all(is_whole) {
        Err("a relocation lies outside it")
    } else if !code.traps.is_sorted_by_key(|site| site.offset) {
        Err("its trap sites are out of order")
    } else if !code.traps.last().is_none_or(|site| inside(site.offset)) {
        Err("a trap site lies outside it")
    } else {
        Ok(())
    }
}
