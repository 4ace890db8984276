//! Makes the objects that scalar replacement did without, before a VM sees the frames.
//!
//! An exit lists them ahead of its frames. Each has a word of the compiled frame, which is where every
//! mention of it reads from. All are allocated before any field is stored, so cycles need no care.

use inlay_codegen::metadata::{Located, Location, VirtualFrame};
use inlay_codegen::reg::RegSet;
use inlay_ir::{Resume, Type};

use crate::walk::register;
use crate::{Deopt, Thrown, VmContext};

impl<'a> Deopt<'a> {
    /// Rebuilds every object, and leaves only the VM's own frames in the exit.
    #[inline]
    pub(crate) fn rebuild_objects(&mut self, vm: &mut impl VmContext) -> Result<(), Thrown> {
        let count = self.objects().count();
        if count == 0 {
            return Ok(());
        }
        // SAFETY: here and below, each word is a slot of the frame that waits for this helper.
        self.objects().for_each(|(word, _)| unsafe { word.write(0) });
        vm.thread().is_rebuilding = true;
        let allocated = self.objects().try_for_each(|(word, object)| {
            let reference = vm.allocate(u64::from(object.pos) << 32 | u64::from(object.method))?;
            // SAFETY: as above.
            unsafe { word.write(reference) };
            Ok(())
        });
        vm.thread().is_rebuilding = false;
        allocated?;

        for (word, object) in self.objects() {
            let mut values = object.stack.flatten().map(|value| self.read(value).bits);
            while let [Some(offset), Some(bytes), Some(bits)] = [(); 3].map(|()| values.next()) {
                // SAFETY: compiled code would have made this very store to the new object.
                unsafe {
                    let field = word.read().wrapping_add(offset as i32 as u64) as *mut u8;
                    field.copy_from_nonoverlapping(bits.to_le_bytes().as_ptr(), bytes as usize);
                }
            }
        }
        self.exit.frames.nth(count - 1);
        Ok(())
    }

    fn objects(&self) -> impl Iterator<Item = (*mut u64, VirtualFrame<'a>)> {
        self.exit.frames.clone().map_while(|frame| {
            let own = frame.locals.clone().next().filter(|_| frame.resume == Resume::Rebuild)??;
            let Location::Stack(offset) = own.location else { return None };
            Some((self.frame.word(offset), frame))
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
            unsafe { visit(&mut *place) }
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
