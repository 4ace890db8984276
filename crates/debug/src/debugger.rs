//! The hook through which tools learn of running code.

use core::fmt::Debug;

use crate::{Routine, Sources};

/// A function, and its offset among those that are laid out with it.
pub type Placed<'a> = (u32, Routine<'a>);

/// Is told of code as it comes and goes. A pair tells both, and `None` tells nobody.
///
/// It can say most of code that was compiled with `Settings::positions` and `Settings::unwind`.
pub trait Debugger: Debug + Sync {
    /// These functions, in order of offset from `address`, are about to run.
    fn installed(&self, address: usize, functions: &[Placed<'_>], sources: &dyn Sources);

    /// The code at `address` is about to be freed. It may be code that was never announced.
    fn freed(&self, address: usize);
}

impl<A: Debugger, B: Debugger> Debugger for (A, B) {
    fn installed(&self, address: usize, functions: &[Placed<'_>], sources: &dyn Sources) {
        self.0.installed(address, functions, sources);
        self.1.installed(address, functions, sources);
    }

    fn freed(&self, address: usize) {
        self.0.freed(address);
        self.1.freed(address);
    }
}

impl<D: Debugger> Debugger for Option<D> {
    fn installed(&self, address: usize, functions: &[Placed<'_>], sources: &dyn Sources) {
        self.iter().for_each(|debugger| debugger.installed(address, functions, sources));
    }

    fn freed(&self, address: usize) {
        self.iter().for_each(|debugger| debugger.freed(address));
    }
}
