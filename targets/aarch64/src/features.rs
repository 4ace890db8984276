//! The optional parts of the processor.

bitflags::bitflags! {
    /// What code may use. The empty set is Armv8.0-A, with the vector registers for floats alone.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Features: u32 {
        /// Integer operations may borrow vector registers, which makes `popcnt` shorter.
        const SIMD = 1 << 0;
    }
}
