//! The optional instruction-set extensions.

bitflags::bitflags! {
    /// The extensions that code may use. The empty set is baseline x86-64, which has SSE2.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Features: u32 {
        /// `popcnt`.
        const POPCNT = 1 << 0;
        /// `lzcnt`.
        const LZCNT = 1 << 1;
        /// `tzcnt`, `andn` and the instructions on the lowest set bit.
        const BMI1 = 1 << 2;
        /// Shifts by any register, `rorx` and `mulx`.
        const BMI2 = 1 << 3;
        /// SSE4.1, which rounds floats.
        const SSE41 = 1 << 4;
        /// Three-operand float instructions.
        const AVX = 1 << 5;
    }
}
