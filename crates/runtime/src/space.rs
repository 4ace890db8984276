//! Installs, finds and frees code.

use core::ops::Range;

use inlay_base::Vec;
use inlay_codegen::{Code, TrapSite};
use inlay_debug::{Debugger, Placed, Sources};
use inlay_ir::Symbol;

use crate::gaps::Gaps;
use crate::{Chunk, CodeMemory, Image, InstallError, MemoryError, Patch};

/// Space is handed out in multiples of this.
const GRANULE: usize = 16;

/// A function or image in a [`CodeSpace`]. It stays there until this is passed to
/// [`CodeSpace::free`] or the space is dropped.
#[derive(Debug, PartialEq, Eq)]
pub struct Installed {
    address: usize,
    size: usize,
}

impl Installed {
    /// The address of the first byte, which is the entry of a single function.
    pub fn address(&self) -> usize {
        self.address
    }

    /// The size in bytes, with veneers.
    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.address..self.address + self.size
    }

    /// The function at `offset`: zero for a single one, or what [`Image::append`] returned.
    ///
    /// # Safety
    /// `F` must be an `extern` function pointer with the function's signature and convention, and the
    /// code must be for a target that passes [`check_host`](crate::check_host). Calls run whatever
    /// the code says, and must end before it is freed or its space is dropped.
    pub unsafe fn function<F: Copy>(&self, offset: u32) -> F {
        const { assert!(size_of::<F>() == size_of::<usize>(), "not a function pointer") };
        let entry = (self.address + offset as usize) as *const u8;
        // SAFETY: the caller guarantees that `F` is a pointer to this function.
        unsafe { core::mem::transmute_copy(&entry) }
    }
}

/// The record of one [`Installed`]. Positions count from the start of the chunk.
#[derive(Debug)]
struct Unit {
    taken: Range<usize>,
    code: Range<usize>,
    traps: Vec<TrapSite>,
}

/// A chunk and what it holds.
#[derive(Debug)]
struct Region {
    chunk: Chunk,
    /// In order of position.
    units: Vec<Unit>,
    gaps: Gaps,
}

impl Region {
    /// The index of the unit whose code holds `address`.
    fn unit_at(&self, address: usize) -> Option<usize> {
        let position = address - self.chunk.run;
        let index = self.units.partition_point(|unit| unit.code.end <= position);
        self.units.get(index)?.code.contains(&position).then_some(index)
    }
}

/// The code that is ready to run, in memory from `M`.
///
/// Functions share pages. Freed space joins its neighbours and is reused, lowest address first, and
/// a chunk goes back to the provider as soon as it is empty. Dropping the space frees everything.
#[derive(Debug, Default)]
pub struct CodeSpace<M: CodeMemory> {
    memory: M,
    /// In order of address.
    regions: Vec<Region>,
    /// Where a single function is linked.
    scratch: Image,
    debugger: Option<&'static dyn Debugger>,
}

impl<M: CodeMemory> CodeSpace<M> {
    /// An empty space. This does not allocate.
    pub fn new(memory: M) -> Self {
        Self { memory, regions: Vec::new(), scratch: Image::new(), debugger: None }
    }

    /// The provider.
    pub fn memory(&self) -> &M {
        &self.memory
    }

    /// Sets who is told of the code that is [announced](Self::announce), and of all that is freed.
    /// Do this before installing any.
    pub fn set_debugger(&mut self, debugger: Option<&'static dyn Debugger>) {
        self.debugger = debugger;
    }

    /// Tells the debugger, if there is one, which functions `code` holds.
    pub fn announce(&self, code: &Installed, functions: &[Placed<'_>], sources: &dyn Sources) {
        if let Some(debugger) = self.debugger.filter(|_| code.size != 0) {
            debugger.installed(code.address, functions, sources);
        }
    }

    /// Installs one function, which may refer to itself as `symbol`. For every other symbol that it
    /// refers to, `resolve` gives an address, which may be at any distance.
    pub fn install(
        &mut self,
        symbol: Option<Symbol>,
        code: &Code,
        mut resolve: impl FnMut(Symbol) -> Option<usize>,
    ) -> Result<Installed, InstallError> {
        self.install_aligned(symbol, code, 1, &mut resolve)
    }

    /// As [`Self::install`], at a multiple of `align`, which is at most [`Code::MAX_ALIGN`].
    pub(crate) fn install_aligned(
        &mut self,
        symbol: Option<Symbol>,
        code: &Code,
        align: u32,
        resolve: &mut dyn FnMut(Symbol) -> Option<usize>,
    ) -> Result<Installed, InstallError> {
        let mut image = core::mem::take(&mut self.scratch);
        image.clear();
        image.raise_align(align);
        let result = image.push(symbol, code).and_then(|_| self.install_image(&mut image, resolve));
        self.scratch = image;
        result
    }

    /// Installs an image, with addresses from `resolve` for the symbols that it does not define.
    /// The image is linked in place, and can be installed again. An empty one takes no memory.
    pub fn install_image(
        &mut self,
        image: &mut Image,
        mut resolve: impl FnMut(Symbol) -> Option<usize>,
    ) -> Result<Installed, InstallError> {
        if image.is_empty() {
            return Ok(Installed { address: 0, size: 0 });
        }
        image.close_section()?;
        let (len, align) = (image.len().next_multiple_of(GRANULE), image.align());
        let mut regions = self.regions.iter_mut().enumerate();
        let found =
            regions.find_map(|(index, region)| Some((index, region.gaps.find(len, align)?)));
        let (index, taken) = match found {
            Some(found) => found,
            None => (self.add_region(len)?, 0..len),
        };
        let result = self.fill(index, taken, image, &mut resolve);
        self.release_if_empty(index);
        result
    }

    /// Frees code, without allocating. No thread may be running it, or return or call into it later.
    pub fn free(&mut self, code: Installed) -> Result<(), InstallError> {
        if code.size == 0 {
            return Ok(());
        }
        let (index, unit) = self.locate(code.address).ok_or(InstallError::NotInstalled)?;
        let region = &mut self.regions[index];
        let start = code.address - region.chunk.run;
        if region.units[unit].code != (start..start + code.size) {
            return Err(InstallError::NotInstalled);
        }
        self.debugger.inspect(|debugger| debugger.freed(code.address));
        region.gaps.give(region.units.remove(unit).taken)?;
        self.release_if_empty(index);
        Ok(())
    }

    /// Changes installed code. The offsets count from its start.
    ///
    /// # Safety
    /// As for [`CodeMemory::patch`], with the patches within the code.
    pub(crate) unsafe fn patch<'a>(
        &mut self,
        code: &Installed,
        patches: impl Iterator<Item = Patch<'a>> + Clone,
    ) -> Result<(), MemoryError> {
        let chunk = self.regions[self.regions_up_to(code.address) - 1].chunk;
        let start = code.address - chunk.run;
        let mut patches = patches.map(|patch| Patch { offset: start + patch.offset, ..patch });
        let ranges = patches.clone().map(|patch| patch.offset..patch.offset + patch.bytes.len());
        let Some(range) = ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else {
            return Ok(());
        };
        // SAFETY: the chunk holds the code, and the caller vouches for the patches.
        unsafe { self.memory.patch(chunk, &mut patches, range) }
    }

    /// Whether `address` lies in installed code. Like [`Self::trap_site`], this only reads.
    pub fn contains(&self, address: usize) -> bool {
        self.locate(address).is_some()
    }

    /// The trap site at exactly `address`, with its offset counted from [`Installed::address`].
    /// This neither allocates nor locks, so a signal handler may call it.
    pub fn trap_site(&self, address: usize) -> Option<TrapSite> {
        let (region, unit) = self.locate(address)?;
        let region = &self.regions[region];
        let Unit { code, traps, .. } = &region.units[unit];
        let offset = (address - region.chunk.run - code.start) as u32;
        traps.binary_search_by_key(&offset, |site| site.offset).ok().map(|index| traps[index])
    }

    /// The indices of the region and the unit that hold `address`.
    fn locate(&self, address: usize) -> Option<(usize, usize)> {
        let index = self.regions_up_to(address).checked_sub(1)?;
        Some((index, self.regions[index].unit_at(address)?))
    }

    fn regions_up_to(&self, address: usize) -> usize {
        self.regions.partition_point(|region| region.chunk.run <= address)
    }

    /// Adds an empty region of at least `len` bytes, and returns its index.
    fn add_region(&mut self, len: usize) -> Result<usize, InstallError> {
        let mut gaps = Gaps::default();
        gaps.reserve(0)?;
        self.regions.reserve(1)?;
        let chunk = self.memory.allocate(len)?;
        if chunk.len < len || !chunk.run.is_multiple_of(Code::MAX_ALIGN as usize) {
            // SAFETY: the chunk is new.
            unsafe { self.memory.release(chunk) };
            return Err(InstallError::Malformed("the provider's chunk is short or misaligned"));
        }
        // With the room reserved, neither step fails.
        gaps.give(0..chunk.len)?;
        let index = self.regions_up_to(chunk.run);
        self.regions.insert(index, Region { chunk, units: Vec::new(), gaps })?;
        Ok(index)
    }

    /// Puts an image at the end of a free range. On failure the range stays free.
    fn fill(
        &mut self,
        index: usize,
        taken: Range<usize>,
        image: &mut Image,
        resolve: &mut dyn FnMut(Symbol) -> Option<usize>,
    ) -> Result<Installed, InstallError> {
        let Region { chunk, units, gaps } = &mut self.regions[index];
        units.reserve(1)?;
        gaps.reserve(units.len() + 1)?;
        let traps = Vec::from_slice(image.traps())?;
        let start = taken.start.next_multiple_of(image.align());
        let installed = Installed { address: chunk.run + start, size: image.len() };
        let bytes = image.link(installed.address, resolve)?;
        // SAFETY: the chunk is live, and the bytes fit in a free range of it.
        unsafe { self.memory.write(*chunk, start, bytes)? };
        gaps.take(&taken);
        let position = units.partition_point(|unit| unit.code.start < start);
        units.insert(position, Unit { taken, code: start..start + bytes.len(), traps })?;
        Ok(installed)
    }

    fn release_if_empty(&mut self, index: usize) {
        if self.regions[index].units.is_empty() {
            // SAFETY: the chunk holds no code, and the space forgets it.
            unsafe { self.memory.release(self.regions.remove(index).chunk) };
        }
    }
}

impl<M: CodeMemory> Drop for CodeSpace<M> {
    fn drop(&mut self) {
        for region in &self.regions {
            if let Some(debugger) = self.debugger {
                region.units.iter().for_each(|it| debugger.freed(region.chunk.run + it.code.start));
            }
            // SAFETY: whoever ran the code promised to finish before the space is dropped.
            unsafe { self.memory.release(region.chunk) };
        }
    }
}
