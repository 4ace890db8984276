//! A hash map whose growth can fail.

use core::hash::Hash;

use rustc_hash::FxBuildHasher;

use crate::OutOfMemory;

const HUGE: usize = 1 << 16;

/// A hash map with no iteration, so that its order can never reach the output.
#[derive(Debug)]
pub struct Map<K, V>(hashbrown::HashMap<K, V, FxBuildHasher>);

impl<K: Eq + Hash, V> Map<K, V> {
    /// The value stored under `key`.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.0.get(key)
    }

    /// The value stored under `key`, to change in place.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.0.get_mut(key)
    }

    /// Makes room for `extra` more entries.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn reserve(&mut self, extra: usize) -> Result<(), OutOfMemory> {
        self.0.try_reserve(extra).map_err(|_| OutOfMemory)
    }

    /// Stores `value` under `key`, and returns the value that it replaces.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn insert(&mut self, key: K, value: V) -> Result<Option<V>, OutOfMemory> {
        self.reserve(1)?;
        Ok(self.0.insert(key, value))
    }

    /// Takes out the value stored under `key`.
    #[cfg_attr(small, inline(never))]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.0.remove(key)
    }

    /// Drops every entry and keeps the capacity, unless that is huge and was hardly used. Clearing
    /// costs as much as the capacity, which every small function after a large one would pay.
    #[cfg_attr(small, inline(never))]
    pub fn clear(&mut self) {
        if self.0.capacity() > HUGE && (1..self.0.capacity() / 256).contains(&self.0.len()) {
            *self = Self::default();
        }
        self.0.clear();
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self(hashbrown::HashMap::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_table_is_kept_only_while_it_is_used() {
        let mut map = Map::default();
        for (entries, is_kept) in [(2 * HUGE, true), (0, true), (HUGE, true), (10, false)] {
            (0..entries).for_each(|key| _ = map.insert(key, ()).unwrap());
            map.clear();
            assert_eq!((map.0.capacity() > HUGE, map.get(&0)), (is_kept, None));
        }
    }
}
