//! Binding a virtual call by inline info.

use inlay_ic::{ClassId, MethodId};

use crate::info::MethodFlags;
use crate::{Assumption, Binding};

/// What inline info says of the method that a virtual call names.
#[derive(Clone, Copy, Debug)]
pub struct Declared {
    /// The method.
    pub method: MethodId,
    /// Its flags.
    pub flags: MethodFlags,
    /// Whether the receiver's class is effectively final.
    pub class_is_final: bool,
    /// With [`MethodFlags::STATIC_IMPL`], that implementation, if it can be called yet.
    pub static_impl: Option<StaticImpl>,
    /// Whether the program agrees.
    pub standing: Standing,
}

/// The static method that holds a trait method's code.
#[derive(Clone, Copy, Debug)]
pub struct StaticImpl {
    /// The method. It takes the same arguments as the call.
    pub method: MethodId,
    /// The class of its first parameter.
    pub self_type: ClassId,
}

/// Whether every receiver really runs the declared code. Info is only its compiler's claim, which a
/// class from another compiler, or a later version of a library, can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It does, and no class can come that does not.
    Sealed,
    /// It does until the VM breaks this assumption, which it must before such a class is used.
    Until(Assumption),
    /// A loaded class runs something else.
    Contradicted,
}

impl Declared {
    /// The target that the info claims for the call, whatever its standing.
    pub fn target(&self) -> Option<(MethodId, Binding)> {
        if !self.class_is_final && !self.flags.contains(MethodFlags::FINAL) {
            None
        } else if self.flags.contains(MethodFlags::STATIC_IMPL) {
            Some((self.static_impl?.method, Binding::Trait))
        } else {
            Some((self.method, Binding::Final))
        }
    }
}
