//! The types that a method's locals have at one point.

use inlay_base::OutOfMemory;
use inlay_ir::Type;

use crate::sets::{Keep, Set, Sets};

/// Each type has a number, and zero means that the local is not set. These are the locals that have
/// each bit of that number. Copy them only once they are [shared](Sets::share).
#[derive(Clone, Copy, Default)]
pub struct Types([Set; 3]);

impl Types {
    #[inline]
    pub fn get(&self, sets: &Sets, local: u32) -> Option<Type> {
        let bit = |place: usize| usize::from(sets.has(self.0[place], local)) << place;
        let number = bit(0) | bit(1) | bit(2);
        Type::ALL.get(number.wrapping_sub(1)).copied()
    }

    pub fn set(
        &mut self,
        sets: &mut Sets,
        local: u32,
        ty: Option<Type>,
    ) -> Result<(), OutOfMemory> {
        let number = ty.map_or(0, |ty| ty as usize + 1);
        for (bit, set) in self.0.iter_mut().enumerate() {
            sets.put(set, local, number >> bit & 1 != 0)?;
        }
        Ok(())
    }

    /// Whether each of `locals` has the same type in both.
    pub fn agree(&self, sets: &mut Sets, other: &Self, locals: Set) -> Result<bool, OutOfMemory> {
        for (&own, &other) in self.0.iter().zip(&other.0).filter(|(own, other)| own != other) {
            let different = sets.combine(Keep::OnlyOne, own, other)?;
            if sets.combine(Keep::Both, different, locals)? != 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
