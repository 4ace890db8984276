//! Reads class files, through `noak`.

use noak::reader::cpool::{self, Index, Item};
use noak::reader::{self, AttributeContent};
use noak::{AccessFlags, MStr};

use super::Member;
use crate::error::Read;
use crate::kind::{Prototype, is_field_descriptor};

pub type Attribute = reader::Attribute<'static>;
pub type ClassIndex = Index<cpool::Class<'static>>;
pub type Constant = Item<'static>;

/// What a member reference names.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub class: &'static str,
    pub name: &'static str,
    pub descriptor: &'static str,
}

/// What the `InnerClasses` attribute says of the class itself.
pub struct Nesting {
    pub outer: Option<&'static str>,
    pub name: Option<&'static str>,
    pub flags: AccessFlags,
}

pub struct ClassFile(pub reader::Class<'static>);

pub fn text(text: &'static MStr) -> &'static str {
    text.to_str().unwrap_or_else(|| String::from_utf16_lossy(&code_units(text)).leak())
}

/// Modified UTF-8 encodes each UTF-16 unit by itself, in one to three bytes.
pub fn code_units(text: &MStr) -> Vec<u16> {
    let units = text.as_bytes().chunk_by(|_, next| next & 0xc0 == 0x80).map(|bytes| {
        let first = bytes[0] & if bytes.len() == 1 { 0x7f } else { 0x7f >> bytes.len() };
        bytes[1..].iter().fold(first.into(), |unit, byte| unit << 6 | u16::from(byte & 0x3f))
    });
    units.collect()
}

impl ClassFile {
    pub fn raw_text(&self, index: Index<cpool::Utf8<'static>>) -> Read<&'static MStr> {
        Ok(self.0.pool().get(index)?.content)
    }

    pub fn text(&self, index: Index<cpool::Utf8<'static>>) -> Read<&'static str> {
        self.raw_text(index).map(text)
    }

    pub fn class(&self, index: ClassIndex) -> Read<&'static str> {
        self.text(self.0.pool().get(index)?.name)
    }

    pub fn constant(&self, index: u16) -> Read<&Constant> {
        Ok(self.0.pool().get(Index::<Constant>::new(index)?)?)
    }

    /// The field, method or dynamic call site at `index`. A call site has no class.
    pub fn symbol(&self, index: u16) -> Read<Symbol> {
        let (class, member) = match self.constant(index)? {
            Item::FieldRef(it) => (self.class(it.class)?, it.name_and_type),
            Item::MethodRef(it) => (self.class(it.class)?, it.name_and_type),
            Item::InterfaceMethodRef(it) => (self.class(it.class)?, it.name_and_type),
            Item::InvokeDynamic(it) => ("", it.name_and_type),
            _ => return Err("a constant is not the member that its user needs".into()),
        };
        let member = self.0.pool().get(member)?;
        Ok(Symbol {
            class,
            name: self.text(member.name)?,
            descriptor: self.text(member.descriptor)?,
        })
    }

    pub fn find<E>(
        &self,
        attributes: impl IntoIterator<Item = Result<Attribute, E>>,
        name: &str,
    ) -> Read<Option<Attribute>>
    where
        crate::error::Damage: From<E>,
    {
        for attribute in attributes {
            let attribute = attribute?;
            if self.raw_text(attribute.name())?.as_bytes() == name.as_bytes() {
                return Ok(Some(attribute));
            }
        }
        Ok(None)
    }

    pub fn content(&self, attribute: &Attribute) -> Read<AttributeContent<'static>> {
        Ok(attribute.read_content(self.0.pool())?)
    }

    /// An attribute of the class.
    pub fn attribute(&self, name: &str) -> Read<Option<AttributeContent<'static>>> {
        self.find(self.0.attributes(), name)?.map(|it| self.content(&it)).transpose()
    }

    pub fn source_file(&self) -> Option<&'static str> {
        let AttributeContent::SourceFile(it) = self.attribute("SourceFile").ok()?? else {
            return None;
        };
        self.text(it.source_file()).ok()
    }

    pub fn nesting(&self) -> Read<Option<Nesting>> {
        let Some(AttributeContent::InnerClasses(list)) = self.attribute("InnerClasses")? else {
            return Ok(None);
        };
        let own_name = self.class(self.0.this_class())?;
        for entry in list.classes() {
            let entry = entry?;
            if self.class(entry.inner_class())? == own_name {
                return Ok(Some(Nesting {
                    outer: entry.outer_class().map(|it| self.class(it)).transpose()?,
                    name: entry.inner_name().map(|it| self.text(it)).transpose()?,
                    flags: entry.inner_access_flags(),
                }));
            }
        }
        Ok(None)
    }

    pub fn fields(&self) -> Read<Vec<Member>> {
        let fields = self.0.fields().into_iter().map(|field| {
            let field = field?;
            let (name, descriptor) = (self.text(field.name())?, self.text(field.descriptor())?);
            if !is_field_descriptor(descriptor) {
                return Err("a field has a malformed descriptor".into());
            }
            let attribute = self.find(field.attributes(), "ConstantValue")?;
            Ok(Member { name, descriptor, flags: field.access_flags(), attribute })
        });
        fields.collect()
    }

    pub fn methods(&self) -> Read<Vec<Member>> {
        let methods = self.0.methods().into_iter().map(|method| {
            let method = method?;
            let (name, descriptor) = (self.text(method.name())?, self.text(method.descriptor())?);
            let (flags, attribute) =
                (method.access_flags(), self.find(method.attributes(), "Code")?);
            if attribute.is_some() == flags.intersects(AccessFlags::ABSTRACT | AccessFlags::NATIVE)
            {
                return Err("a method must have code unless it is abstract or native".into());
            }
            Ok(Member { name, descriptor, flags, attribute })
        });
        methods.collect()
    }
}

pub fn prototype(descriptor: &str) -> Read<Prototype<'_>> {
    Ok(Prototype::parse(descriptor).ok_or("a method descriptor is malformed")?)
}
