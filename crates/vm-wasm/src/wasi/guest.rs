//! Checked access to the guest's memory.

use alloc::vec::Vec;

use super::Errno;
use crate::store::spans;

/// The guest's memory. Addresses and lengths are 64-bit, so sums of the guest's cannot wrap.
pub struct Guest<'a>(pub &'a mut [u8]);

impl Guest<'_> {
    pub fn bytes(&mut self, address: u64, len: u64) -> Result<&mut [u8], Errno> {
        let [address, len] = [address, len].map(|it| u32::try_from(it).or(Err(Errno::FAULT)));
        let [range] = spans(len?, [(address?, self.0.len())]).ok_or(Errno::FAULT)?;
        Ok(&mut self.0[range])
    }

    /// The little-endian number in `len` bytes, which is at most eight.
    pub fn number(&mut self, address: u64, len: u64) -> Result<u64, Errno> {
        let mut word = [0; 8];
        word[..len as usize].copy_from_slice(self.bytes(address, len)?);
        Ok(u64::from_le_bytes(word))
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Errno> {
        self.bytes(address, bytes.len() as u64)?.copy_from_slice(bytes);
        Ok(())
    }

    /// Writes an address or a size.
    pub fn write_size(&mut self, address: u64, size: usize) -> Result<(), Errno> {
        self.write(address, &u32::try_from(size).or(Err(Errno::FAULT))?.to_le_bytes())
    }

    /// Writes a structure whose fields all start at multiples of eight.
    pub fn write_words(&mut self, address: u64, words: &[u64]) -> Result<(), Errno> {
        let (places, _) = self.bytes(address, words.len() as u64 * 8)?.as_chunks_mut();
        places.iter_mut().zip(words).for_each(|(place, word)| *place = word.to_le_bytes());
        Ok(())
    }

    /// The buffer that entry `index` of an array of `iovec` describes.
    pub fn buffer(&mut self, array: u64, index: u64) -> Result<&mut [u8], Errno> {
        let entry = self.number(array + index * 8, 8)?;
        self.bytes(entry & u64::from(u32::MAX), entry >> 32)
    }

    /// Writes how many strings there are, and how many bytes they take with their terminators.
    pub fn write_sizes(&mut self, strings: &[Vec<u8>], count: u64, size: u64) -> Result<(), Errno> {
        self.write_size(count, strings.len())?;
        self.write_size(size, strings.iter().map(|string| string.len() + 1).sum())
    }

    /// Writes terminated strings from `text` on, and their addresses from `list` on.
    pub fn write_strings(
        &mut self,
        all: &[Vec<u8>],
        list: u64,
        mut text: u64,
    ) -> Result<(), Errno> {
        for (index, string) in (0..).zip(all) {
            self.write_size(list + index * 4, text as usize)?;
            self.write(text, string)?;
            text += string.len() as u64 + 1;
            self.write(text - 1, &[0])?;
        }
        Ok(())
    }
}
