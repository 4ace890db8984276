//! The way from compiled code to a method that is still interpreted.

use inlay_base::Error;
use inlay_codegen::{Compiler, Settings};
use inlay_debug::Named;
use inlay_ir::Type::{I32, I64};
use inlay_ir::{CallConv, Function, Pin, Signature, Symbol, Type, Value};
use inlay_opt::{Address, Builder};

use crate::{CodeCache, CodeInfo, CodeMemory, Host, InstallError};

impl<M: CodeMemory> CodeCache<M> {
    /// Installs, for good, a `fast` function that stands in for any interpreted method of this
    /// signature, and returns its address. The settings must pin at least one register.
    ///
    /// It stores the bits of its arguments, zero-extended, in an array of `u64` that lies
    /// `args_offset` bytes into the [`VmContext`](crate::VmContext). It then calls the installed
    /// `helper` with their number, and returns that helper's results, of which there are at most two.
    /// The array is no root, so the helper must copy it before anything can collect.
    pub fn install_adapter(
        &mut self,
        compiler: &mut Compiler<Host>,
        settings: &Settings,
        signature: Signature<'_>,
        helper: Symbol,
        args_offset: usize,
    ) -> Result<usize, InstallError> {
        let mut builder = Builder::with_limits(settings.limits);
        let function = build(&mut builder, signature, helper, args_offset)?;
        let code = compiler.compile(function, settings)?;
        let id = self.add(&Named("inlay_adapter"), code, CodeInfo::default(), false, &mut |_| None);
        Ok(id?.address())
    }
}

fn build<'a>(
    b: &'a mut Builder,
    signature: Signature<'_>,
    helper: Symbol,
    args_offset: usize,
) -> Result<&'a Function, Error> {
    let invalid = |cause| Error::Invalid { operation: "install_adapter", cause };
    if signature.conv != CallConv::Fast {
        return Err(invalid("the signature must use the fast convention"));
    }
    let words = [I64; 2].get(..signature.results.len());
    let words = words.ok_or(invalid("a helper has at most two results"))?;
    b.begin(signature);
    for (index, &ty) in signature.params.iter().enumerate() {
        let offset = i32::try_from(args_offset.saturating_add(8 * index));
        let offset = offset.map_err(|_| invalid("the arguments lie too far into the context"))?;
        let bits = to_bits(b, ty, b.arg(index));
        b.store(bits, Address::pinned(Pin::P0).offset(offset));
    }
    let count = b.i64(signature.params.len() as i64);
    let returned = b.call(helper, Signature::runtime(&[I64], words), &[count]);
    let mut results = [Value::NONE; 2];
    for ((result, bits), &ty) in results.iter_mut().zip(returned.iter()).zip(signature.results) {
        let bits = if ty.is_wide() { bits } else { b.wrap(bits) };
        *result = if ty.is_int() { bits } else { b.bitcast(ty, bits) };
    }
    b.ret(&results[..words.len()]);
    b.finish()
}

/// What to store for the eight bytes that Rust reads as a value's bits.
pub(crate) fn to_bits(b: &mut Builder, ty: Type, value: Value) -> Value {
    let whole = if ty.is_wide() { I64 } else { I32 };
    let bits = if ty.is_float() { b.bitcast(whole, value) } else { value };
    if ty.is_wide() { bits } else { b.zext(bits) }
}
