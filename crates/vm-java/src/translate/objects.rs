//! Fields, array elements and allocation.

use inlay_jit::Type::{I32, I64, Ref};
use inlay_jit::front::{Facts, Parse};
use inlay_jit::ic::ClassId;
use inlay_jit::{Address, AliasClass, CallOptions, IntCond, Opcode, Signature, Value};
use noak::AccessFlags;

use super::types::facts_of;
use super::{CHECK, Translator, VM_STATE, context, global};
use crate::class::{Class, Field, State};
use crate::jit::Helper;
use crate::kind::{Kind, class_name};
use crate::memory::{ELEMENTS, LENGTH, peek};

/// The elements of each kind of array have an alias class from here, and then each field has one.
const ARRAY_ALIASES: u16 = 2;
const FIELD_ALIASES: u16 = 16;
/// The longest array that is offered for scalar replacement.
const MOST_REPLACED: u64 = 16;

/// Fields that share a class by chance only lose a little speed.
pub fn alias(field: &Field) -> AliasClass {
    let key = field.class.id().wrapping_mul(61).wrapping_add(field.offset);
    AliasClass(FIELD_ALIASES + (key % 60_013) as u16)
}

pub fn elements_alias(kind: Kind) -> AliasClass {
    // `baload` and `bastore` serve arrays of both kinds.
    let kind = if kind == Kind::Boolean { Kind::Byte } else { kind };
    AliasClass(ARRAY_ALIASES + kind as u16)
}

pub fn field(object: Value, field: &Field) -> Address {
    Address::new(object).offset(field.offset as i32).alias(alias(field))
}

impl Translator<'_> {
    /// An index that has been checked, confined against speculation if the target asks for that.
    pub(super) fn confined(&self, p: &mut Parse<'_>, index: Value, length: Value) -> Value {
        if self.0.config.target.env.confine { p.b.confine(index, index, length) } else { index }
    }
}

/// The address of an element of an array that is not null, after the bounds check.
pub fn element(
    vm: &Translator<'_>,
    p: &mut Parse<'_>,
    kind: Kind,
    array: Value,
    index: Value,
) -> Address {
    let length = vm.length(p, array);
    let is_outside = p.b.icmp(IntCond::Uge, index, length);
    p.deopt_if(is_outside, CHECK);
    let index = vm.confined(p, index, length);
    let alias = elements_alias(kind);
    Address::new(array).offset(ELEMENTS as i32).index(index, kind.shift()).alias(alias)
}

pub fn load(p: &mut Parse<'_>, kind: Kind, address: Address) -> Value {
    match kind.narrow() {
        Some(access) => p.b.load_narrow(I32, access, address),
        None => p.b.load(kind.ty(), address),
    }
}

pub fn store(p: &mut Parse<'_>, kind: Kind, value: Value, address: Address) {
    match kind.narrow() {
        Some(access) => p.b.store_narrow(value, access, address),
        None => p.b.store(value, address),
    }
}

/// Calls the Rust function that the context has at `function`. It cannot collect or throw.
pub fn call_leaf(
    p: &mut Parse<'_>,
    function: Address,
    signature: Signature<'_>,
    args: &[Value],
    writes: Option<AliasClass>,
) -> Value {
    let function = p.b.load(I64, function);
    p.b.call_with(function, signature, args, CallOptions { handler: None, writes }).get(0)
}

impl Translator<'_> {
    pub(super) fn length(&self, p: &mut Parse<'_>, array: Value) -> Value {
        match p.facts(array).constant {
            Some(root) => p.b.i32(self.0.root(root as u32).length() as i32),
            None => p.b.load(I32, Address::new(array).offset(LENGTH as i32).read_only()),
        }
    }

    pub(super) fn load_field(&self, p: &mut Parse<'_>, field: &Field, address: Address) -> Value {
        let value = load(p, field.kind, address);
        // A value that was just stored may be known better than by the field's type.
        if field.kind == Kind::Ref
            && let Some(class) = self.0.loaded(class_name(field.descriptor))
            && class.parent.is_some()
            && !class.is_interface()
            && p.facts(value).bound.is_none()
        {
            p.learn(value, facts_of(class));
        }
        value
    }

    pub(super) fn load_static(&self, p: &mut Parse<'_>, field: &Field) -> Value {
        // `System.setOut` and its like change final fields.
        let is_constant = field.flags.contains(AccessFlags::FINAL)
            && field.class.state.get() == State::Initialized
            && field.class.name != "java/lang/System";
        match field.kind {
            _ if !is_constant => {
                self.load_field(p, field, global(field.offset).alias(alias(field)))
            }
            Kind::Ref => self.constant_object(p, field.offset),
            kind => p.b.constant(kind.ty(), peek(self.0.globals.at(field.offset), kind)),
        }
    }
}

pub fn new_object(p: &mut Parse<'_>, class: &Class) -> Value {
    let (id, size) = (p.b.i32(class.id() as i32), p.b.i64(class.size.into()));
    let object = allocate(p, id, size, None);
    p.learn(object, Facts::exact(ClassId(class.id())));
    object
}

pub fn new_array(p: &mut Parse<'_>, class: &Class, length: Value) -> Value {
    let (id, shift) = (p.b.i32(class.id() as i32), p.b.i32(class.element_kind().shift().into()));
    let array = allocate_array(p, id, shift, length);
    p.learn(array, Facts::exact(ClassId(class.id())));
    array
}

/// An array of the class `id`, whose elements take two to the power `shift` bytes.
pub fn allocate_array(p: &mut Parse<'_>, id: Value, shift: Value, length: Value) -> Value {
    check_length(p, length);
    let wide = p.b.zext(length);
    let bytes = p.b.binary(Opcode::Shl, wide, shift);
    let padded = p.b.binary_imm(Opcode::Add, bytes, i64::from(ELEMENTS) + 7);
    let size = p.b.binary_imm(Opcode::And, padded, !7);
    allocate(p, id, size, Some(length))
}

pub fn new_arrays(p: &mut Parse<'_>, class: &Class, lengths: &[Value]) -> Value {
    lengths.iter().for_each(|&length| check_length(p, length));
    for (index, &length) in lengths.iter().enumerate() {
        p.b.store(length, super::calls::argument(index));
    }
    let args = [p.b.i32(class.id() as i32), p.b.i32(lengths.len() as i32)];
    let arrays = call_allocator(p, Helper::NewArrays, args);
    p.learn(arrays, Facts::exact(ClassId(class.id())));
    arrays
}

fn check_length(p: &mut Parse<'_>, length: Value) {
    let is_negative = p.b.icmp_imm(IntCond::Slt, length, 0);
    p.deopt_if(is_negative, CHECK);
}

fn call_allocator(p: &mut Parse<'_>, helper: Helper, args: [Value; 2]) -> Value {
    let signature = Signature::runtime(&[I32, I32], &[Ref]);
    p.call_helper(helper.symbol(), signature, &args, Some(VM_STATE)).get(0)
}

/// Makes an object of `size` bytes, with its header.
fn allocate(p: &mut Parse<'_>, id: Value, size: Value, length: Option<Value>) -> Value {
    // Only an object whose every part has a fixed place can be replaced by variables.
    let elements = length.map_or(Some(0), |length| p.b.constant_of(length));
    let kind = elements
        .filter(|&count| count <= MOST_REPLACED)
        .and_then(|count| Some(count << 32 | p.b.constant_of(id)?));
    kind.inspect(|_| p.b.allocating());
    let object = bump(p, id, size, length.unwrap_or(id));
    let object = kind.map_or(object, |kind| p.b.allocated(object, kind));
    p.b.store(id, Address::new(object).alias(VM_STATE));
    if let Some(length) = length {
        p.b.store(length, Address::new(object).offset(LENGTH as i32).alias(VM_STATE));
    }
    object
}

/// Takes `size` bytes, which are zero already. Only an array has a use for `length`.
pub fn bump(p: &mut Parse<'_>, id: Value, size: Value, length: Value) -> Value {
    let (object, slow, done) = (p.b.var(Ref), p.b.label(), p.b.label());
    let (top, end) = (p.b.load(I64, context!(top)), p.b.load(I64, context!(end)));
    let new_top = p.b.add(top, size);
    let is_full = p.b.icmp(IntCond::Ugt, new_top, end);
    p.b.set_cold(slow);
    p.b.branch_if(is_full, slow);
    p.b.store(new_top, context!(top));
    let taken = p.b.bitcast(Ref, top);
    p.b.set(object, taken);
    p.b.jump(done);

    p.b.bind(slow);
    let given = call_allocator(p, Helper::New, [id, length]);
    p.b.set(object, given);
    p.b.bind(done);
    p.b.get(object)
}
