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
        sort(self, |a, b| key(a) < key(b));
    }

    #[inline]
    fn order(&mut self)
    where
        T: Ord,
    {
        sort(self, T::lt);
    }
}

#[inline(never)]
fn sort<T>(items: &mut [T], less: impl Fn(&T, &T) -> bool) {
    // Insertion goes on for as long as its cost stays linear.
    let mut swaps = SHORT * SHORT / 2;
    for next in 1..items.len() {
        let mut at = next;
        while at > 0 && less(&items[at], &items[at - 1]) {
            items.swap(at, at - 1);
            at -= 1;
        }
        match (swaps + SHORT / 4).checked_sub(next - at) {
            Some(left) => swaps = left,
            None => return heapsort(items, less),
        }
    }
}

#[inline]
fn heapsort<T>(items: &mut [T], less: impl Fn(&T, &T) -> bool) {
    let len = items.len();
    // The first steps build the heap, and each of the others takes its greatest item.
    for step in (0..len + len / 2).rev() {
        let (mut node, end) = if step < len { (0, step) } else { (step - len, len) };
        if step < len {
            items.swap(0, step);
        }
        let heap = &mut items[..end];
        while let Some(left) = heap.get(2 * node + 1) {
            let is_right = heap.get(2 * node + 2).is_some_and(|right| less(left, right));
            let child = 2 * node + 1 + usize::from(is_right);
            if !less(&heap[node], &heap[child]) {
                break;
            }
            heap.swap(node, child);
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
