//! Sets of locals, one a row.

use inlay_base::{OutOfMemory, Vec};

#[derive(Default)]
pub struct BitRows {
    words: Vec<u64>,
    width: usize,
}

impl BitRows {
    /// How many words a table of this size has.
    pub fn words(rows: usize, bits: usize) -> usize {
        rows.saturating_mul(bits.div_ceil(64))
    }

    pub fn reset(&mut self, rows: usize, bits: usize) -> Result<(), OutOfMemory> {
        self.width = bits.div_ceil(64);
        self.words.reset(Self::words(rows, bits), 0)
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.width..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [u64] {
        &mut self.words[row * self.width..][..self.width]
    }

    #[inline]
    pub fn has(&self, row: usize, bit: u32) -> bool {
        self.row(row).get(bit as usize / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
    }

    #[inline]
    pub fn set(&mut self, row: usize, bit: u32, on: bool) {
        let word = &mut self.row_mut(row)[bit as usize / 64];
        *word = *word & !(1 << (bit % 64)) | u64::from(on) << (bit % 64);
    }

    /// Adds `other` to a row, and says whether that changed it.
    #[inline]
    pub fn add(&mut self, row: usize, other: &[u64]) -> bool {
        let words = self.row_mut(row).iter_mut().zip(other);
        words.fold(false, |changed, (word, new)| {
            changed | (core::mem::replace(word, *word | new) != *word)
        })
    }

    /// Adds one row to another.
    pub fn add_row(&mut self, to: usize, from: usize) {
        for word in 0..self.width {
            self.words[to * self.width + word] |= self.words[from * self.width + word];
        }
    }
}

/// The members of the set whose words these are.
#[inline]
pub fn members(words: impl Iterator<Item = u64>) -> impl Iterator<Item = u32> {
    (0..).zip(words).flat_map(|(index, word): (u32, u64)| {
        let rests = core::iter::successors(Some(word), |&rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|&rest| rest != 0).map(move |rest| 64 * index + rest.trailing_zeros())
    })
}
