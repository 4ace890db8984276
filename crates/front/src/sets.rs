//! Sets of locals that share whatever they have in common.
//!
//! A row of bits for each block would cost blocks times locals. So a set is a tree with words of bits
//! for its leaves, and a changed set has new nodes only on the path to the change. Nearly every method
//! has at most 64 locals, and then a set is just its one leaf.
//!
//! The two functions that recurse go down one level each time, and a tree has at most seven.

use inlay_base::{OutOfMemory, Vec};

/// A leaf's bits, or else the index of a node. Zero is the empty set, and no other set is empty.
pub type Set = u64;

const FAN_BITS: u32 = 3;
const FAN: usize = 1 << FAN_BITS;

/// Which members a combination keeps: its bits stand for those of the first set alone, of the second
/// alone, and of both.
#[derive(Clone, Copy)]
pub enum Keep {
    Either = 0b111,
    Both = 0b100,
    OnlyFirst = 0b001,
    OnlyOne = 0b011,
}

impl Keep {
    /// `word` if the members that `bit` stands for are kept.
    #[inline(always)]
    fn pick(self, bit: u8, word: u64) -> u64 {
        if self as u8 & bit != 0 { word } else { 0 }
    }
}

/// Holds the sets of one method.
#[derive(Default)]
pub struct Sets {
    nodes: Vec<[Set; FAN]>,
    /// How many levels of nodes lie above the leaves.
    height: u32,
    /// The nodes from here on belong to one set each, and can change in place.
    shared: usize,
    /// Recent combinations of nodes: how, of which two, and the result.
    recent: Vec<[u32; 4]>,
    /// The work that has been done and not yet charged for.
    pub steps: usize,
}

impl Sets {
    /// Drops every set. New ones can have the members below `locals`.
    pub fn reset(&mut self, locals: u32) -> Result<(), OutOfMemory> {
        let highest_word = locals.saturating_sub(1) / 64;
        self.height = (u32::BITS - highest_word.leading_zeros()).div_ceil(FAN_BITS);
        self.nodes.reset(self.height.min(1) as usize, [0; FAN])?;
        self.recent.resize(4 * highest_word as usize, [0; 4])?;
        self.rewind(self.nodes.len());
        Ok(())
    }

    /// A point to rewind to.
    pub fn mark(&self) -> usize {
        self.nodes.len()
    }

    /// Drops the sets that were made since `mark`.
    pub fn rewind(&mut self, mark: usize) {
        self.nodes.truncate(mark);
        self.recent.fill([0; 4]);
        (self.shared, self.steps) = (mark, 0);
    }

    /// Allows every set so far to be copied.
    #[inline]
    pub fn share(&mut self) {
        self.shared = self.nodes.len();
    }

    /// Whether each set is just its bits.
    #[inline(always)]
    fn is_flat(&self) -> bool {
        self.height == 0
    }

    /// The bits of the members from `64 * index` on.
    #[inline(always)]
    fn word(&self, set: Set, index: u32) -> u64 {
        if self.is_flat() { set } else { self.leaf(set, index) }
    }

    #[inline(never)]
    fn leaf(&self, mut set: Set, index: u32) -> u64 {
        for level in (0..self.height).rev() {
            set = self.nodes[set as usize][(index >> (level * FAN_BITS)) as usize % FAN];
        }
        set
    }

    #[inline(always)]
    pub fn has(&self, set: Set, local: u32) -> bool {
        self.word(set, local / 64) >> (local % 64) & 1 != 0
    }

    /// Lists the members of a set of so many locals.
    pub fn list(&self, set: Set, locals: u32, members: &mut Vec<u32>) -> Result<(), OutOfMemory> {
        members.clear();
        for index in 0..locals.div_ceil(64) {
            let mut word = self.word(set, index);
            while word != 0 {
                members.push(64 * index + word.trailing_zeros())?;
                word &= word - 1;
            }
        }
        Ok(())
    }

    /// Adds or removes `local`, and says whether it was there. Unless it has been
    /// [shared](Self::share) since it last changed, `set` must be the only copy.
    #[inline]
    pub fn put(&mut self, set: &mut Set, local: u32, is_in: bool) -> Result<bool, OutOfMemory> {
        let was_in = self.has(*set, local);
        if self.is_flat() {
            *set ^= u64::from(was_in != is_in) << (local % 64);
        } else if was_in != is_in {
            *set = self.flip(*set, local, self.height)?;
        }
        Ok(was_in)
    }

    fn flip(&mut self, set: Set, local: u32, height: u32) -> Result<Set, OutOfMemory> {
        let Some(below) = height.checked_sub(1) else { return Ok(set ^ 1 << (local % 64)) };
        let mut node = self.nodes[set as usize];
        let child = &mut node[((local / 64) >> (below * FAN_BITS)) as usize % FAN];
        *child = self.flip(*child, local, below)?;
        if (set as usize) < self.shared || node == [0; FAN] {
            return self.add(node);
        }
        self.nodes[set as usize] = node;
        Ok(set)
    }

    fn add(&mut self, node: [Set; FAN]) -> Result<Set, OutOfMemory> {
        if node == [0; FAN] {
            return Ok(0);
        }
        self.steps += FAN;
        self.nodes.push(node)?;
        Ok(self.nodes.len() as Set - 1)
    }

    /// Combines two sets. If the result has the members of `a`, it is `a`. All three can be copied.
    #[inline]
    pub fn combine(&mut self, keep: Keep, a: Set, b: Set) -> Result<Set, OutOfMemory> {
        if self.is_flat() {
            return Ok(combine_words(keep, a, b));
        }
        let combined = self.combine_nodes(keep, a, b, self.height);
        self.share();
        combined
    }

    fn combine_nodes(
        &mut self,
        keep: Keep,
        a: Set,
        b: Set,
        height: u32,
    ) -> Result<Set, OutOfMemory> {
        if height == 0 || a == b || a == 0 || b == 0 {
            // An index stands for its node here: it is kept whole, or not at all.
            return Ok(combine_words(keep, a, b));
        }
        let key = (keep as u32, a as u32, b as u32);
        let hash = (a << 32 | b << 3 | keep as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let place = hash as usize % self.recent.len();
        let [how, first, second, result] = self.recent[place];
        if (how, first, second) == key {
            return Ok(result.into());
        }
        self.steps += 1;
        let mut node = [0; FAN];
        for (index, child) in node.iter_mut().enumerate() {
            let (a, b) = (self.nodes[a as usize][index], self.nodes[b as usize][index]);
            *child = self.combine_nodes(keep, a, b, height - 1)?;
        }
        let same = [a, b].into_iter().find(|&set| self.nodes[set as usize] == node);
        let result = same.map_or_else(|| self.add(node), Ok)?;
        self.recent[place] = [key.0, key.1, key.2, result as u32];
        Ok(result)
    }
}

#[inline(always)]
fn combine_words(keep: Keep, a: u64, b: u64) -> u64 {
    keep.pick(0b001, a & !b) | keep.pick(0b010, b & !a) | keep.pick(0b100, a & b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_of_every_height_agree_with_rows_of_flags() {
        let mut seed = 1_u64;
        let mut below = |bound: usize| {
            seed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (seed >> 33) as usize % bound
        };
        const USED: usize = 24;
        for locals in [24, 64, 65, 512, 513, 5000, 40_000] {
            // A few locals, spread over the range, make equal and empty nodes common.
            let local = |index: usize| (index * (locals - 1) / (USED - 1)) as u32;
            let (mut sets, mut all, mut listed) = (Sets::default(), [(0, 0_u64); 6], Vec::new());
            sets.reset(locals as u32).unwrap();
            for _ in 0..3000 {
                let (to, (a, a_flags), (b, b_flags)) = (below(6), all[below(6)], all[below(6)]);
                let ways = [
                    (Keep::Either, a_flags | b_flags),
                    (Keep::Both, a_flags & b_flags),
                    (Keep::OnlyFirst, a_flags & !b_flags),
                    (Keep::OnlyOne, a_flags ^ b_flags),
                ];
                if let Some(&(keep, flags)) = ways.get(below(16)) {
                    all[to] = (sets.combine(keep, a, b).unwrap(), flags);
                    assert_eq!(all[to].0 == a, flags == a_flags);
                } else {
                    let (index, is_in, (set, flags)) = (below(USED), below(2) == 0, &mut all[to]);
                    assert_eq!(sets.put(set, local(index), is_in), Ok(*flags >> index & 1 != 0));
                    *flags = *flags & !(1 << index) | u64::from(is_in) << index;
                }
                let (set, flags) = all[below(6)];
                sets.list(set, locals as u32, &mut listed).unwrap();
                let expected = (0..USED).filter(|index| flags >> index & 1 != 0).map(local);
                assert!(listed.iter().copied().eq(expected) && (set == 0) == (flags == 0));
            }
        }
    }
}
