//! The VM that a test module may speculate, collect and throw in.
//!
//! An object is only an address: one of [`OBJECTS`] from the word at `@heap`. Under compiled code each
//! helper moves them all, and under the interpreter they never move. So a module lets a reference's
//! bits show only after [`Vm::reveal`], which one that the collector missed does not survive. Any other
//! reference counts as a tagged value, and is left alone.
//!
//! Only `fast` functions may use the helpers or deoptimise. `pin0` is the VM's, and `pin1` holds data.

use std::fmt::Write;

use inlay_ir::{Reason, Resume, Type};
use inlay_jit::Thrown;

use crate::contract::{External, digest};

/// How many objects there are.
pub const OBJECTS: u64 = 256;
/// Where they lie at first. No collection changes the upper half.
pub const FIRST_HEAP: u64 = 0x7e57_0b1e << 32;
/// A deoptimisation for this reason throws. Any other returns a digest of its frames.
pub const THROWS: Reason = Reason::user(1);

/// Whether the first local of a frame of this method points to eight bytes that can be read.
pub const fn has_pointer(method: u32) -> bool {
    method % 4 == 3
}

/// A value of a frame, unless it is dead.
pub(crate) type Typed = Option<(Type, u64)>;

/// What the interpreter's VM and that of compiled code share.
pub struct Vm {
    /// The word at `@heap`.
    pub(crate) heap: u64,
    pub(crate) events: Vec<String>,
    pub(crate) invalidated: bool,
}

impl Vm {
    pub(crate) fn new() -> Self {
        Self { heap: FIRST_HEAP, events: Vec::new(), invalidated: false }
    }

    /// The number of the object that `reference` points to, or else its own bits.
    pub fn reveal(&self, reference: u64) -> u64 {
        Some(reference.wrapping_sub(self.heap)).filter(|&n| n < OBJECTS).unwrap_or(reference)
    }

    fn plain(&self, ty: Type, bits: u64) -> u64 {
        if ty == Type::Ref { self.reveal(bits) } else { bits & ty.mask() }
    }

    /// Does the work of a helper. An object among its results is in the heap as it is now.
    pub(crate) fn help(
        &mut self,
        helper: External,
        args: &[u64],
        pin1: &mut u64,
    ) -> Result<[u64; 2], Thrown> {
        let types = helper.signature().expect("a helper is a function").params;
        let args: Vec<_> =
            types.iter().zip(args).map(|(&ty, &bits)| self.plain(ty, bits)).collect();
        let [first, second] = digest(&args);
        match helper {
            External::Make => return Ok([self.heap + first % OBJECTS, second]),
            External::Invalidate => self.invalidated |= args[0] % 2 == 1,
            External::Raise => *pin1 = pin1.wrapping_add(1),
            _ => {}
        }
        if helper == External::Raise && args[0] % 2 == 1 {
            Err(Thrown)
        } else {
            Ok([first, second])
        }
    }

    /// Describes one frame of a deoptimisation. `read` gives the eight bytes at an address.
    pub(crate) fn describe(
        &self,
        (method, pos, resume): (u32, u32, Resume),
        [locals, stack]: [Vec<Typed>; 2],
        read: impl FnOnce(u64) -> u64,
    ) -> String {
        let mut lists = [locals, stack];
        if let (true, Some(Some((_, address)))) = (has_pointer(method), lists[0].first_mut()) {
            *address = read(*address);
        }
        let mut text = format!("{method} {pos} {resume}");
        for list in lists {
            let plain = list.iter().map(|value| value.map(|(ty, bits)| (ty, self.plain(ty, bits))));
            write!(text, " {:x?}", plain.collect::<Vec<_>>()).expect("a string grows");
        }
        text
    }

    /// Records a deoptimisation with these frames, innermost first, and gives its results.
    pub(crate) fn deopt(&mut self, reason: Reason, frames: &[String]) -> Result<[u64; 16], Thrown> {
        let event = format!("deopt {reason}: {}", frames.join(" in "));
        let [hash, _] = digest(&event.bytes().map(u64::from).collect::<Vec<_>>());
        self.events.push(event);
        if reason == THROWS {
            Err(Thrown)
        } else {
            Ok(std::array::from_fn(|n| digest(&[hash, n as u64])[0]))
        }
    }
}
