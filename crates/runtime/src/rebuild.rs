//! Makes the objects that scalar replacement did without, before a VM sees the frames.
//!
//! An exit lists them after its frames. Each has a word of the compiled frame, which is where every
//! mention of it reads from. All are allocated before any field is stored, so cycles need no care.

use inlay_codegen::metadata::{Located, Location, Values};
use inlay_codegen::reg::RegSet;
use inlay_ir::{Resume, Type};

use crate::walk::{self, register};
use crate::{Deopt, Thrown, VmContext};

/// An object that a VM is asked to make, by [`VmContext::allocate`].
#[derive(Debug)]
pub struct Rebuilt<'a> {
    /// The VM's number for it.
    pub kind: u64,
    deopt: &'a Deopt<'a>,
    /// The word of the frame that takes the reference.
    word: *mut u64,
    fields: Values<'a>,
}

impl Rebuilt<'_> {
    /// The bits that the field at `offset` will get, if it is no reference. A VM needs this only to
    /// take a box from its cache.
    pub fn field(&self, offset: i32) -> u64 {
        self.fields().find(|field| field[0] as i32 == offset).map_or(0, |field| field[2])
    }

    /// The offset, size and bits of each field.
    fn fields(&self) -> impl Iterator<Item = [u64; 3]> {
        let mut values = self.fields.clone().flatten().map(|value| self.deopt.read(value).bits);
        core::iter::from_fn(move || Some([values.next()?, values.next()?, values.next()?]))
    }
}

impl Deopt<'_> {
    #[inline]
    pub(crate) fn rebuild_objects(&self, vm: &mut impl VmContext) -> Result<(), Thrown> {
        if self.objects().next().is_none() {
            return Ok(());
        }
        // SAFETY: here and below, each word is a slot of the frame that waits for this helper.
        self.objects().for_each(|object| unsafe { object.word.write(0) });
        vm.thread().is_rebuilding = true;
        let allocated = self.objects().try_for_each(|object| {
            // SAFETY: as above.
            vm.allocate(&object).map(|reference| unsafe { object.word.write(reference) })
        });
        vm.thread().is_rebuilding = false;
        allocated?;

        for object in self.objects() {
            for [offset, bytes, bits] in object.fields() {
                // SAFETY: compiled code would have made this very store, and the caller of
                // `Entry::call` vouches for the object that the VM has given.
                unsafe {
                    let field = object.word.read().wrapping_add(offset as i32 as u64) as *mut u8;
                    field.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), bytes as usize);
                }
            }
        }
        Ok(())
    }

    fn objects(&self) -> impl Iterator<Item = Rebuilt<'_>> {
        self.exit.frames.clone().filter(|it| it.resume == Resume::Rebuild).filter_map(|frame| {
            let own = frame.locals.clone().next()??;
            let Location::Stack(offset) = own.location else { return None };
            let kind = u64::from(frame.pos) << 32 | u64::from(frame.method);
            Some(Rebuilt { kind, deopt: self, word: self.frame.word(offset), fields: frame.stack })
        })
    }

    /// Visits each place of the exit that holds a reference, once, though frames may share one.
    ///
    /// # Safety
    /// Nothing else may use the frame meanwhile.
    #[cold]
    pub(crate) unsafe fn roots(&self, visit: &mut dyn FnMut(&mut u64)) {
        /// How many words of the frame one sweep covers.
        const WINDOW: u32 = u128::BITS;
        let mut update = |place: *mut u64| {
            // SAFETY: the place is a word of the live frame, or of its dump.
            unsafe { walk::update(place, visit) }
        };
        let (mut registers, mut next) = (RegSet::EMPTY, Some(0));
        while let Some(first) = next.take() {
            let mut seen = 0_u128;
            let values =
                self.exit.frames.clone().flat_map(|it| it.locals.chain(it.stack)).flatten();
            for Located { location, .. } in values.filter(|value| value.ty == Type::Ref) {
                match location {
                    Location::Register(reg) => registers |= reg,
                    Location::Stack(offset) => match (offset / 8).checked_sub(first) {
                        Some(bit @ ..WINDOW) => seen |= 1 << bit,
                        Some(_) => next = Some(next.unwrap_or(u32::MAX).min(offset / 8)),
                        None => {}
                    },
                    Location::Constant(_) | Location::FrameAddress(_) => {}
                }
            }
            let words = (0..WINDOW).filter(|bit| seen >> bit & 1 != 0);
            words.for_each(|bit| update(self.frame.word(8 * (first + bit))));
        }
        // SAFETY: the dump is live while its helper runs.
        registers.iter().for_each(|reg| update(unsafe { register(self.dump, reg) }));
    }
}
