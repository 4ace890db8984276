//! Reads code back with an independent decoder, to find the faults that an emulator hides.
//!
//! The stack pointer is followed modulo 16, in one pass. Code that nothing falls into is taken to have
//! the whole frame, and each branch must then agree with what its target was found to have.

mod aarch64;
mod x86_64;

use core::ops::Range;

use inlay_base::{OutOfMemory, Vec};
use inlay_codegen::reg::RegSet;
use inlay_codegen::{Code, Environment, RelocKind, Target};

/// An instruction that breaks a promise of `docs/targets.md` or of the environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at offset {offset:#x}, {cause}")]
pub struct Breach {
    /// Where it starts.
    pub offset: usize,
    /// What is wrong with it.
    pub cause: &'static str,
}

impl From<OutOfMemory> for Breach {
    fn from(_: OutOfMemory) -> Self {
        Self { offset: 0, cause: "the audit ran out of memory" }
    }
}

/// A target whose code can be audited.
pub trait Audit: Target {
    /// The bytes that a call pushes.
    const ENTRY_DEPTH: u32;

    /// Decodes the instruction that starts `bytes` and lies at `offset` in its function.
    #[doc(hidden)]
    fn facts(bytes: &[u8], offset: usize, env: &Environment) -> Option<Facts>;
}

/// What one instruction does, as far as an audit cares.
#[derive(Clone, Copy, Default)]
pub struct Facts {
    size: usize,
    registers: RegSet,
    stack: Stack,
    flow: Flow,
    /// Whether an indirect call, and whether an indirect jump, may land here.
    admits_calls: bool,
    admits_jumps: bool,
    /// An offset in the function whose address it takes.
    points_to: Option<usize>,
    /// Whether it signs the return address.
    signs: bool,
    stores_return_address: bool,
    /// A rule that it breaks all by itself.
    breach: Option<&'static str>,
}

const BELOW_STACK: &str = "an access lies below the stack pointer";
const MISALIGNED: &str = "the stack pointer is misaligned";

#[derive(Clone, Copy, Default)]
enum Stack {
    #[default]
    Stays,
    Falls(u32),
    Aligned,
    /// It is that of some other frame.
    Lost,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Flow {
    #[default]
    Next,
    Branch(usize),
    Jump(usize),
    /// To an offset, unless it is indirect.
    Call(Option<usize>),
    IndirectJump,
    Return,
    /// Only speculation gets here, within a retpoline.
    Pen,
}

/// What an instruction is entered with.
#[derive(Clone, Copy)]
struct Seen {
    offset: usize,
    depth: Option<u32>,
    admits_jumps: bool,
}

/// Checks the code of one function or stub, which was compiled for `target`.
///
/// In every environment, nothing is accessed below the stack pointer, that is aligned wherever it
/// must be, and `x18` is untouched. If the environment asks, no vector or reserved register is
/// named, each target of an indirect branch has a landing pad, each return address is signed before
/// it is stored, and no branch is indirect.
pub fn audit<T: Audit>(target: &T, code: &Code) -> Result<(), Breach> {
    let env = target.env();
    let forbidden = env.reserved | if env.general_only { RegSet::FLOAT } else { RegSet::EMPTY };
    let bounds = code.data.iter().flat_map(|data| [data.start as usize, data.end as usize]);
    if !bounds.chain([code.bytes.len()]).is_sorted() {
        return Err(Breach { offset: 0, cause: "the data is out of order, or outside the code" });
    }
    let (mut seen, mut branches, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    let (mut offset, mut depth, mut signed) = (0, Some(T::ENTRY_DEPTH), false);
    while offset < code.bytes.len() {
        if let Some(data) = data_at(code, offset) {
            offset = data.end;
            continue;
        }
        let require = |holds, cause| if holds { Ok(()) } else { Err(Breach { offset, cause }) };
        let facts = T::facts(&code.bytes[offset..], offset, env)
            .ok_or(Breach { offset, cause: "the bytes are not an instruction" })?;
        facts.breach.map_or(Ok(()), |cause| require(false, cause))?;
        require((facts.registers & forbidden).is_empty(), "a forbidden register is used")?;
        require(offset > 0 || facts.admits_calls || !env.landing_pads, "the entry has no pad")?;
        signed |= facts.signs;
        let is_bare = facts.stores_return_address && env.sign_returns && !signed;
        require(!is_bare, "the return address is stored without a signature")?;
        seen.push(Seen { offset, depth, admits_jumps: facts.admits_jumps })?;
        tables.extend(facts.points_to.and_then(|at| data_at(code, at)))?;

        depth = match facts.stack {
            Stack::Stays => depth,
            Stack::Falls(bytes) => depth.map(|depth| depth.wrapping_add(bytes) % 16),
            Stack::Aligned => Some(0),
            Stack::Lost => None,
        };
        let is = |wanted| depth.is_none_or(|depth| depth == wanted);
        require(T::LEAST_STACK_ALIGN < 16 || is(0), MISALIGNED)?;
        let leaves = names_symbol(code, offset..offset + facts.size);
        match facts.flow {
            Flow::Next => {}
            Flow::Pen => depth = None,
            // A call forwards is of the code for traps, which aligns the stack, or is a retpoline's.
            Flow::Call(Some(to)) if to > offset && !leaves => {}
            Flow::Call(_) => require(is(0), MISALIGNED)?,
            Flow::Branch(to) | Flow::Jump(to) if !leaves => branches.push((offset, to, depth))?,
            Flow::IndirectJump => {}
            _ => require(is(T::ENTRY_DEPTH), "the frame is not taken down")?,
        }
        if matches!(facts.flow, Flow::Jump(_) | Flow::IndirectJump | Flow::Return) {
            depth = Some(code.frame_bytes % 16);
        }
        offset += facts.size;
    }

    let find = |offset: usize| {
        let index = seen.binary_search_by_key(&offset, |seen| seen.offset);
        index
            .map(|index| seen[index])
            .or(Err(Breach { offset, cause: "no instruction starts here" }))
    };
    for &(offset, to, depth) in &branches {
        let traps = || code.traps.binary_search_by_key(&to, |site| site.offset as usize).is_ok();
        if find(to)?.depth != depth && !traps() {
            return Err(Breach { offset, cause: "the stack pointer differs at a branch's target" });
        }
    }
    let cases = tables.iter().flat_map(|table| {
        let entries = code.bytes[table.clone()].as_chunks().0.iter();
        entries.map(|&entry| table.start.wrapping_add_signed(i32::from_le_bytes(entry) as isize))
    });
    let landings = code.metadata().sites().filter_map(|site| Some(site.landing? as usize));
    for offset in cases.chain(landings) {
        if !find(offset)?.admits_jumps && env.landing_pads {
            return Err(Breach { offset, cause: "the target of an indirect jump has no pad" });
        }
    }
    Ok(())
}

/// The data that starts at `offset`.
fn data_at(code: &Code, offset: usize) -> Option<Range<usize>> {
    let later = &code.data[code.data.partition_point(|data| (data.end as usize) <= offset)..];
    later.first().filter(|data| data.start as usize == offset).map(|data| offset..data.end as usize)
}

/// Whether the instruction in `range` calls or jumps to a symbol.
fn names_symbol(code: &Code, range: Range<usize>) -> bool {
    let later =
        &code.relocs[code.relocs.partition_point(|at| (at.offset as usize) < range.start)..];
    later.first().is_some_and(|at| at.kind == RelocKind::Call && (at.offset as usize) < range.end)
}
