//! Whether code for a target can run in this program.

use inlay_base::Error;
use inlay_codegen::Indirect;

use crate::{Host, host};

/// Checks that code for `target` can run on this processor, and can call this program and be called
/// by it. The VM's own symbols are those below `own_symbols`, and no thunk may be among them.
///
/// A VM with a safe interface must do this with a target that its users choose.
pub fn check_host(target: &Host, own_symbols: u32) -> Result<(), Error> {
    let (env, native) = (&target.env, Host::default().env);
    let cause = if (env.abi, env.soft_float) != (native.abi, native.soft_float) {
        "its C convention is not this program's"
    } else if !host::may_use(target.features) {
        "it has a feature that this processor lacks"
    } else if matches!(env.indirect, Indirect::Thunk(thunk) if thunk.0 < own_symbols)
        || env.return_thunk.is_some_and(|thunk| thunk.0 < own_symbols)
    {
        "a thunk has one of the VM's own symbols"
    } else {
        return Ok(());
    };
    Err(Error::Invalid { operation: "target", cause })
}
