//! AndroidX's wildcards.
//!
//! Matching keeps the set of places that the pattern may have reached, so it never backtracks: its
//! cost is at most the product of the two lengths.

/// The longest pattern.
pub(super) const MAX_BYTES: usize = 1024;

pub(super) fn is_wildcard(byte: u8) -> bool {
    matches!(byte, b'*' | b'?')
}

/// Whether `?` stands for this byte.
fn fits_one(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_<>[]".contains(&byte)
}

/// Whether `*` runs over this byte, or `**` if it is `double`.
fn fits_run(byte: u8, double: bool) -> bool {
    fits_one(byte) || matches!(byte, b'$' | b'-') || double && matches!(byte, b'/' | b';')
}

pub(super) fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let same = pattern.iter().zip(name).take_while(|&(&a, &b)| a == b && !is_wildcard(a)).count();
    let (pattern, name) = (&pattern[same..], &name[same..]);
    if !pattern.first().is_some_and(|&byte| is_wildcard(byte)) {
        return pattern.is_empty() && name.is_empty();
    }
    let mut reached = [false; MAX_BYTES + 1];
    let Some(reached) = reached.get_mut(..=pattern.len()) else { return false };
    let skip_runs = |reached: &mut [bool]| {
        (0..pattern.len()).for_each(|at| reached[at + 1] |= reached[at] && pattern[at] == b'*');
    };
    reached[0] = true;
    for &byte in name {
        skip_runs(reached);
        reached[pattern.len()] = false;
        // Backwards, so that no place moves twice. The first star of `**` does the work of both.
        for (at, &wanted) in pattern.iter().enumerate().rev() {
            if core::mem::take(&mut reached[at]) {
                match wanted {
                    b'*' => reached[at] = fits_run(byte, pattern.get(at + 1) == Some(&b'*')),
                    b'?' => reached[at + 1] |= fits_one(byte),
                    _ => reached[at + 1] |= wanted == byte,
                }
            }
        }
    }
    skip_runs(reached);
    reached[pattern.len()]
}

/// Matches the name, the parameters and the return type apart.
pub(super) fn matches_signature(pattern: &str, signature: &str) -> bool {
    fn parts(signature: &str) -> Option<[&[u8]; 3]> {
        let (name, rest) = signature.split_once('(')?;
        let (params, result) = rest.split_once(')')?;
        Some([name, params, result].map(str::as_bytes))
    }
    let (Some(patterns), Some(names)) = (parts(pattern), parts(signature)) else { return false };
    patterns.into_iter().zip(names).all(|(pattern, name)| matches(pattern, name))
}
