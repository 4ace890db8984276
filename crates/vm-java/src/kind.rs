//! The kinds of value that fields and arrays hold, and the descriptors that name them.

use inlay_jit::{Access, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Ref,
}

/// A primitive type, under its various names.
pub struct Primitive {
    pub kind: Kind,
    pub descriptor: &'static str,
    pub name: &'static str,
    pub wrapper: &'static str,
}

const fn row(kind: Kind, [descriptor, name, wrapper]: [&'static str; 3]) -> Primitive {
    Primitive { kind, descriptor, name, wrapper }
}

pub const PRIMITIVES: [Primitive; 8] = [
    row(Kind::Boolean, ["Z", "boolean", "java/lang/Boolean"]),
    row(Kind::Byte, ["B", "byte", "java/lang/Byte"]),
    row(Kind::Char, ["C", "char", "java/lang/Character"]),
    row(Kind::Short, ["S", "short", "java/lang/Short"]),
    row(Kind::Int, ["I", "int", "java/lang/Integer"]),
    row(Kind::Long, ["J", "long", "java/lang/Long"]),
    row(Kind::Float, ["F", "float", "java/lang/Float"]),
    row(Kind::Double, ["D", "double", "java/lang/Double"]),
];

impl Kind {
    /// The kind of a field descriptor that [`is_field_descriptor`] accepts.
    pub fn of(descriptor: &str) -> Self {
        PRIMITIVES.iter().find(|it| it.descriptor == descriptor).map_or(Self::Ref, |it| it.kind)
    }

    pub fn primitive(self) -> Option<&'static Primitive> {
        PRIMITIVES.get(self as usize)
    }

    /// Whether this primitive converts to that other one with no cast.
    pub fn widens_to(self, to: Self) -> bool {
        let is_signed_number = !matches!(to, Self::Char | Self::Ref);
        let is_refused = self == Self::Boolean || (self, to) == (Self::Char, Self::Short);
        is_signed_number && !is_refused && (self as u8) < to as u8
    }

    /// The type of a register that holds one.
    pub fn ty(self) -> Type {
        match self {
            Self::Long => Type::I64,
            Self::Float => Type::F32,
            Self::Double => Type::F64,
            Self::Ref => Type::Ref,
            _ => Type::I32,
        }
    }

    /// How one is loaded, if it is narrower than its register.
    pub fn narrow(self) -> Option<Access> {
        match self {
            Self::Boolean => Some(Access::U8),
            Self::Byte => Some(Access::S8),
            Self::Char => Some(Access::U16),
            Self::Short => Some(Access::S16),
            _ => None,
        }
    }

    /// The base-2 logarithm of its size.
    pub fn shift(self) -> u8 {
        match self {
            Self::Boolean | Self::Byte => 0,
            Self::Char | Self::Short => 1,
            Self::Int | Self::Float => 2,
            Self::Long | Self::Double | Self::Ref => 3,
        }
    }
}

/// Takes one field descriptor off the front of `text`.
fn split_first(text: &str) -> Option<(&str, &str)> {
    let dimensions = text.bytes().take_while(|&byte| byte == b'[').count();
    let end = match text.as_bytes().get(dimensions)? {
        b'L' => text.find(';').filter(|&end| end > dimensions + 1)?,
        b'Z' | b'B' | b'C' | b'S' | b'I' | b'J' | b'F' | b'D' => dimensions,
        _ => return None,
    };
    (dimensions < 256).then(|| text.split_at(end + 1))
}

pub fn is_field_descriptor(text: &str) -> bool {
    split_first(text).is_some_and(|(_, rest)| rest.is_empty())
}

/// The name by which the type of a field descriptor is loaded.
pub fn class_name(descriptor: &str) -> &str {
    match Kind::of(descriptor).primitive() {
        Some(primitive) => primitive.name,
        None => descriptor.strip_prefix('L').map_or(descriptor, |name| &name[..name.len() - 1]),
    }
}

/// The field descriptor of a class or array that is named as in the constant pool.
pub fn descriptor_of(class: &str) -> String {
    if class.starts_with('[') { class.into() } else { format!("L{class};") }
}

/// A method descriptor, split into field descriptors.
pub struct Prototype<'a> {
    pub params: Vec<&'a str>,
    pub result: Option<&'a str>,
}

impl<'a> Prototype<'a> {
    pub fn parse(descriptor: &'a str) -> Option<Self> {
        let mut rest = descriptor.strip_prefix('(')?;
        let mut params = Vec::new();
        while !rest.starts_with(')') {
            let (first, after) = split_first(rest)?;
            params.push(first);
            rest = after;
        }
        let result = Some(&rest[1..]).filter(|&result| result != "V");
        let is_valid = params.len() < 256 && result.is_none_or(is_field_descriptor);
        is_valid.then_some(Self { params, result })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_split_into_their_types() {
        let prototype = Prototype::parse("(I[[JLa/b);[Lc;)D").unwrap();
        assert_eq!(prototype.params, ["I", "[[J", "La/b);", "[Lc;"]);
        assert_eq!(prototype.result, Some("D"));
        assert_eq!(["I", "[I", "La/B;"].map(class_name), ["int", "[I", "a/B"]);
    }

    #[test]
    fn damaged_descriptors_are_refused() {
        for text in ["", "(", "()", "(V)V", "(L;)V", "(La)V", "([)V", "()II", "(é)V"] {
            assert!(Prototype::parse(text).is_none(), "{text}");
        }
    }
}
