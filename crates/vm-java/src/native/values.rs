//! Boxing, unboxing and widening, for calls whose types are known only when they run.

use crate::class::Class;
use crate::code::conversion;
use crate::error::Result;
use crate::interpret::arithmetic;
use crate::kind::{Kind, PRIMITIVES};
use crate::memory::Ref;
use crate::vm::Vm;

/// The value as one of another kind, if Java allows that. Only boxing allocates.
pub fn convert(vm: &Vm, bits: u64, from: Kind, to: Kind) -> Result<Option<u64>> {
    match (from.primitive(), to.primitive()) {
        _ if from == to => Ok(Some(bits)),
        (Some(from), None) => {
            let descriptor = format!("({})L{};", from.descriptor, from.wrapper);
            vm.call(vm.find_method(from.wrapper, "valueOf", &descriptor)?, &[bits]).map(Some)
        }
        (None, _) => {
            let class = (bits != 0).then(|| vm.class_of(Ref(bits)).name);
            let Some(boxed) = PRIMITIVES.iter().find(|it| Some(it.wrapper) == class) else {
                return Ok(None);
            };
            convert(vm, vm.get(Ref(bits), "value"), boxed.kind, to)
        }
        _ if !from.widens_to(to) => Ok(None),
        _ => conversion(from.ty(), to.ty())
            .map_or(Ok(bits), |op| arithmetic(op, from.ty(), to.ty(), bits, bits))
            .map(Some),
    }
}

/// The same, for a variable of this type.
pub fn convert_to(vm: &Vm, bits: u64, from: Kind, to: &Class) -> Result<Option<u64>> {
    let suits = |&bits: &u64| to.kind != Kind::Ref || bits == 0 || vm.is_instance(Ref(bits), to);
    Ok(convert(vm, bits, from, to.kind)?.filter(suits))
}
