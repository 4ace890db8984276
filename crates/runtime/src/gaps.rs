//! The free space of one chunk.

use core::ops::Range;

use inlay_base::{OutOfMemory, Vec};

/// Free ranges, in order, of which no two touch.
#[derive(Debug, Default)]
pub(crate) struct Gaps {
    ranges: Vec<Range<usize>>,
    /// No range is longer, so a search can pass over a full chunk at once.
    longest: usize,
}

impl Gaps {
    /// Makes sure that `give` need not allocate while at most `taken` ranges are out.
    pub fn reserve(&mut self, taken: usize) -> Result<(), OutOfMemory> {
        self.ranges.reserve((taken + 1).saturating_sub(self.ranges.len()))
    }

    /// The lowest free range that ends with `len` aligned bytes. It includes the padding before
    /// them, which would otherwise become a gap too small to use.
    pub fn find(&mut self, len: usize, align: usize) -> Option<Range<usize>> {
        if len > self.longest {
            return None;
        }
        let found = self.ranges.iter().find_map(|gap| {
            let end = gap.start.next_multiple_of(align) + len;
            (end <= gap.end).then_some(gap.start..end)
        });
        if found.is_none() {
            self.longest = self.ranges.iter().map(Range::len).max().unwrap_or(0);
        }
        found
    }

    /// Takes the range that `find` has just returned.
    pub fn take(&mut self, range: &Range<usize>) {
        let index = self.ranges.partition_point(|gap| gap.start < range.start);
        self.ranges[index].start = range.end;
        if self.ranges[index].is_empty() {
            self.ranges.remove(index);
        }
    }

    /// Makes a range free, and joins it to its neighbours.
    pub fn give(&mut self, mut range: Range<usize>) -> Result<(), OutOfMemory> {
        let index = self.ranges.partition_point(|gap| gap.end < range.start);
        while self.ranges.get(index).is_some_and(|gap| gap.start <= range.end) {
            let gap = self.ranges.remove(index);
            range = range.start.min(gap.start)..range.end.max(gap.end);
        }
        self.longest = self.longest.max(range.len());
        self.ranges.insert(index, range)
    }
}
