//! The order of the cache maintenance that publishes code.

/// One instruction of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// `dc cvau`.
    Clean(usize),
    /// `ic ivau`.
    Invalidate(usize),
    /// `dsb ish`.
    Complete,
    /// `isb`.
    Refetch,
}

/// Takes the steps that let this core run, at `run`, the `len` bytes stored at `write`. The sizes of
/// the lines come from `cache_type`, the value of `ctr_el0`.
#[inline(always)]
pub fn publish(
    write: usize,
    run: usize,
    len: usize,
    cache_type: usize,
    mut take: impl FnMut(Step),
) {
    lines(write, len, cache_type >> 16).for_each(|line| take(Step::Clean(line)));
    take(Step::Complete);
    lines(run, len, cache_type).for_each(|line| take(Step::Invalidate(line)));
    take(Step::Complete);
    take(Step::Refetch);
}

/// The cache lines that a range touches. The low four bits of `field` are the logarithm of the
/// words in a line.
fn lines(start: usize, len: usize, field: usize) -> impl Iterator<Item = usize> {
    let line = 4 << (field & 15);
    let skew = start % line;
    (0..skew + len).step_by(line).map(move |offset| start - skew + offset)
}

#[cfg(test)]
mod tests {
    use super::Step::*;
    use super::*;

    #[test]
    fn maintenance_covers_every_line_that_is_touched() {
        assert!(lines(0x103c, 8, 4).eq([0x1000, 0x1040]));
        assert!(lines(0x1000, 64, 0xf4).eq([0x1000]));
        assert!(lines(0x1000, 33, 3).eq([0x1000, 0x1020]));
        assert!(lines(usize::MAX - 3, 4, 4).eq([usize::MAX - 63]));
    }

    /// An emulator runs the code whatever the order.
    #[test]
    fn all_data_is_clean_before_any_instruction_is_invalidated() {
        let (data_lines_of_64, instruction_lines_of_32) = (4 << 16, 3);
        let mut steps = Vec::new();
        let cache_type = data_lines_of_64 | instruction_lines_of_32;
        publish(0x1030, 0x9030, 0x38, cache_type, |step| steps.push(step));
        let expected = [
            Clean(0x1000),
            Clean(0x1040),
            Complete,
            Invalidate(0x9020),
            Invalidate(0x9040),
            Invalidate(0x9060),
            Complete,
            Refetch,
        ];
        assert_eq!(steps, expected);
    }
}
