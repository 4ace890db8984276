//! Where each C convention puts values, from its specification and with none of Inlay's tables.
//!
//! Registers have their numbers in the instruction encoding.

use inlay_jit::{Abi, Environment, Type};

/// The place of an argument or result.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Int(usize),
    Float(usize),
    /// The word with this number, from the stack pointer at the call.
    Stack(usize),
}

#[derive(Clone, Copy)]
pub struct Convention {
    int_args: &'static [usize],
    float_args: usize,
    int_results: [usize; 2],
    /// Whether an argument's position chooses its register, and the stack has room for those too.
    is_positional: bool,
    soft_float: bool,
    pub preserved_ints: &'static [usize],
    pub preserved_floats: &'static [usize],
    /// How many words of such a float register are preserved.
    pub preserved_words: usize,
}

const SYSTEM_V: Convention = Convention {
    int_args: &[7, 6, 2, 1, 8, 9],
    float_args: 8,
    int_results: [0, 2],
    is_positional: false,
    soft_float: false,
    preserved_ints: &[3, 5, 12, 13, 14, 15],
    preserved_floats: &[],
    preserved_words: 2,
};

const MICROSOFT: Convention = Convention {
    int_args: &[1, 2, 8, 9],
    float_args: 4,
    is_positional: true,
    preserved_ints: &[3, 5, 6, 7, 12, 13, 14, 15],
    preserved_floats: &[6, 7, 8, 9, 10, 11, 12, 13, 14, 15],
    ..SYSTEM_V
};

/// `x18` is the platform's, so it counts as preserved.
const AAPCS64: Convention = Convention {
    int_args: &[0, 1, 2, 3, 4, 5, 6, 7],
    int_results: [0, 1],
    preserved_ints: &[18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29],
    preserved_floats: &[8, 9, 10, 11, 12, 13, 14, 15],
    preserved_words: 1,
    ..SYSTEM_V
};

impl Convention {
    /// That of this machine in `env`.
    pub fn of(env: &Environment) -> Self {
        let convention = match env.abi {
            _ if cfg!(target_arch = "aarch64") => AAPCS64,
            Abi::Standard => SYSTEM_V,
            Abi::Microsoft => MICROSOFT,
        };
        Self { soft_float: env.soft_float, ..convention }
    }

    pub fn most_results(&self) -> u32 {
        if self.is_positional { 1 } else { 2 }
    }

    /// The place of each argument, and how many words of the stack the callee may overwrite.
    pub fn arguments(&self, types: &[Type]) -> (Vec<Place>, usize) {
        let (mut ints, mut floats) = (0, 0);
        let mut words = if self.is_positional { self.int_args.len() } else { 0 };
        let place = |(position, ty): (usize, &Type)| {
            let is_float = ty.is_float() && !self.soft_float;
            let used = if is_float { &mut floats } else { &mut ints };
            let index = if self.is_positional { position } else { *used };
            *used += 1;
            let register = match is_float {
                true => (index < self.float_args).then_some(Place::Float(index)),
                false => self.int_args.get(index).copied().map(Place::Int),
            };
            register.unwrap_or_else(|| {
                words += 1;
                Place::Stack(words - 1)
            })
        };
        (types.iter().enumerate().map(place).collect(), words)
    }

    /// The place of each result. Two are of one class.
    pub fn results(&self, types: &[Type]) -> Vec<Place> {
        let place = |(index, ty): (usize, &Type)| match ty.is_float() && !self.soft_float {
            true => Place::Float(index),
            false => Place::Int(self.int_results[index]),
        };
        types.iter().enumerate().map(place).collect()
    }
}
