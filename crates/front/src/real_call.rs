//! Calls that stay calls: to compiled code, to helpers, and through a dispatch cache.

use inlay_ic::DispatchCache;
use inlay_ir::{AliasClass, CallConv, Signature, Value};
use inlay_opt::{CallOptions, Callee, Values};

use crate::{Parse, emit};

impl Parse<'_> {
    /// Calls compiled code or a runtime stub, which may throw, write any memory and invalidate this
    /// code.
    pub fn call_code(
        &mut self,
        callee: impl Into<Callee>,
        signature: Signature<'_>,
        args: &[Value],
    ) -> Values {
        let results = self.call_helper(callee, signature, args, Some(AliasClass::ANY));
        self.may_invalidate();
        results
    }

    /// Calls something that may throw, but that breaks no assumption, such as an allocator's slow
    /// path. It writes only the memory in `writes`.
    pub fn call_helper(
        &mut self,
        callee: impl Into<Callee>,
        signature: Signature<'_>,
        args: &[Value],
        writes: Option<AliasClass>,
    ) -> Values {
        let can_throw = signature.conv != CallConv::C && self.b.is_reachable();
        let handler = can_throw.then(|| self.edge_to_handlers(|frame| &mut frame.raised)).flatten();
        self.b.call_with(callee, signature, args, CallOptions { handler, writes })
    }

    /// The address to call for a receiver of class `class`, through a cache that is held in data.
    /// `miss` writes the cold code that asks the VM for it instead, and the VM then fills the cache.
    pub fn dispatch(
        &mut self,
        cache: &DispatchCache<'_>,
        class: Value,
        miss: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        emit::dispatch(self, |p| p.b, cache, class, miss)
    }
}
