//! Sorting in little code and a fixed stack.
//!
//! The standard sort takes 4 KB of code for each type and key, and recurses. The compiler's lists are
//! nearly all short or already in order.

/// Up to this length, insertion is quicker than a heap.
const SHORT: usize = 20;

/// Sorts in O(n log n) time, without allocating. Equal items may change places.
pub trait Sort<T> {
    /// Puts the least key first.
    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K);

    /// Puts the least item first.
    fn order(&mut self)
    where
        T: Ord;
}

impl<T> Sort<T> for [T] {
    #[inline]
    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        Ordered(self, |a: &T, b: &T| key(a) < key(b)).sort();
    }

    #[inline]
    fn order(&mut self)
    where
        T: Ord,
    {
        Ordered(self, T::lt).sort();
    }
}

/// What is sorted, by position.
trait Items {
    fn less(&self, a: usize, b: usize) -> bool;
    fn swap(&mut self, a: usize, b: usize);
}

/// A slice, and whether one of its items goes before another.
struct Ordered<'a, T, F>(&'a mut [T], F);

impl<T, F: Fn(&T, &T) -> bool> Items for Ordered<'_, T, F> {
    #[inline]
    fn less(&self, a: usize, b: usize) -> bool {
        self.0.get(a).zip(self.0.get(b)).is_some_and(|(a, b)| self.1(a, b))
    }

    #[inline]
    fn swap(&mut self, a: usize, b: usize) {
        if let Ok([a, b]) = self.0.get_disjoint_mut([a, b]) {
            core::mem::swap(a, b);
        }
    }
}

impl<T, F: Fn(&T, &T) -> bool> Ordered<'_, T, F> {
    /// A build for size has one copy of the algorithm for all types.
    #[inline]
    fn sort(mut self) {
        let len = self.0.len();
        if cfg!(small) { sort::<dyn Items>(&mut self, len) } else { sort(&mut self, len) }
    }
}

#[inline(never)]
fn sort<I: Items + ?Sized>(items: &mut I, len: usize) {
    // Insertion goes on for as long as its cost stays linear.
    let mut swaps = SHORT * SHORT / 2;
    for next in 1..len {
        let mut at = next;
        while at > 0 && items.less(at, at - 1) {
            items.swap(at, at - 1);
            at -= 1;
        }
        match (swaps + SHORT / 4).checked_sub(next - at) {
            Some(left) => swaps = left,
            None => return heapsort(items, len),
        }
    }
}

#[inline]
fn heapsort<I: Items + ?Sized>(items: &mut I, len: usize) {
    // The first steps build the heap, and each of the others takes its greatest item.
    for step in (0..len + len / 2).rev() {
        let (mut node, end) = if step < len { (0, step) } else { (step - len, len) };
        if step < len {
            items.swap(0, step);
        }
        while 2 * node + 1 < end {
            let left = 2 * node + 1;
            let child = left + usize::from(left + 1 < end && items.less(left, left + 1));
            if !items.less(node, child) {
                break;
            }
            items.swap(node, child);
            node = child;
        }
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;
    use core::cell::Cell;

    use super::Sort;

    #[test]
    fn it_agrees_with_the_standard_sort_within_its_bound_on_comparisons() {
        let shapes: [fn(u64) -> u64; 5] =
            [|n| n, |n| !n, |n| n % 7, |n| n ^ 3, |n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50];
        for (len, shape) in (0..70).chain([5000]).flat_map(|len| shapes.map(|it| (len, it))) {
            let mut items: Vec<_> = (0..len).map(shape).collect();
            let (mut expected, keys) = (items.clone(), Cell::new(0));
            expected.sort_unstable();
            items.order_by_key(|&item| {
                keys.update(|count| count + 1);
                item
            });
            assert_eq!(items, expected);
            assert!(keys.get() / 2 <= 200 + 32 * len, "{} keys for {len} items", keys.get());
        }
    }
}
