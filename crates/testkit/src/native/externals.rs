//! The Rust side of the contract: the externals, and the call to `@main`.

use std::convert::identity;

use crate::contract::{self, External, digest};

/// A type that is passed in one register or stack word.
trait Word {
    fn bits(self) -> u64;
}

macro_rules! words {
    ($($ty:ty: $bits:expr,)*) => {
        $(impl Word for $ty {
            fn bits(self) -> u64 {
                $bits(self).into()
            }
        })*
    };
}

words! { u32: identity, u64: identity, f32: f32::to_bits, f64: f64::to_bits, }

/// Declares the two functions that have the parameters of [`contract::MAIN_PARAMS`]. Each is given
/// as its name, its type, and the 64-bit type that travels in the same place.
macro_rules! with_main_params {
    ($($name:ident: $ty:ident in $wide:ident),*) => {
        extern "C" fn mix($($name: $ty),*) -> u64 {
            digest(&[$($name.bits()),*])[0]
        }

        /// Calls `@main`, which ignores the arguments that it has no parameters for.
        ///
        /// # Safety
        /// `address` must be that of a `@main` that keeps the contract.
        pub unsafe fn call_main(address: usize, [$($name),*]: [u64; 20]) -> u64 {
            // SAFETY: the caller vouches for the address.
            let main: extern "C" fn($($wide),*) -> u64 = unsafe { std::mem::transmute(address) };
            main($($wide::from_ne_bytes($name.to_ne_bytes())),*)
        }
    };
}

with_main_params! {
    a: u64 in u64, b: u32 in u64, c: f64 in f64, d: u64 in u64, e: f32 in f64,
    f: u32 in u64, g: f64 in f64, h: u64 in u64, i: f32 in f64, j: u32 in u64,
    k: f64 in f64, l: u64 in u64, m: f32 in f64, n: u32 in u64, o: f64 in f64,
    p: f32 in f64, q: u32 in u64, r: f64 in f64, s: f32 in f64, t: u64 in u64
}

#[repr(C)]
struct Pair<T>(T, T);

extern "C" fn words(a: u32, b: f64) -> Pair<u64> {
    let [first, second] = digest(&[a.bits(), b.bits()]);
    Pair(first, second)
}

extern "C" fn floats(a: f32, b: u64) -> Pair<f64> {
    let [first, second] = digest(&[a.bits(), b.bits()]).map(f64::from_bits);
    Pair(first, second)
}

extern "C" fn poke(bytes: &mut [u8; 8], n: u64) {
    contract::poke(bytes, n);
}

/// The address of an external, if it is a `c` function.
pub fn function(external: External) -> Option<usize> {
    let function = match external {
        External::Mix => mix as *const (),
        External::Words => words as *const (),
        External::Floats => floats as *const (),
        External::Poke => poke as *const (),
        _ => return None,
    };
    Some(function as usize)
}
