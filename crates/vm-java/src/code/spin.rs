//! `invokedynamic`. The VM knows the bootstrap methods that compilers use, and for each distinct call
//! site makes a class with a static method that does what the site asks.

use inlay_jit::{IntCond, Opcode, Type};
use noak::AccessFlags;
use noak::reader::AttributeContent;
use noak::reader::cpool::{Item, MethodKind};

use super::stack::Assembler;
use super::{Invoke, Op, number};
use crate::class::file::{ClassFile, Symbol, code_units, prototype};
use crate::class::{Class, Definition, Member, Method};
use crate::error::{Damage, Read, Result, unsupported};
use crate::kind::{Kind, PRIMITIVES, class_name, descriptor_of};
use crate::vm::Vm;

const OBJECT: &str = "Ljava/lang/Object;";
const STRING: &str = "Ljava/lang/String;";
const BUILDER: &str = "java/lang/StringBuilder";
/// The flags of `LambdaMetafactory.altMetafactory`.
const SERIALIZABLE: u64 = 1;
const MARKERS: u64 = 2;
const BRIDGES: u64 = 4;

/// A call site, and the class that is being made for it.
struct Site {
    file: &'static ClassFile,
    symbol: Symbol,
    /// The bootstrap method's arguments, as indices of constants.
    arguments: std::vec::IntoIter<u16>,
    class: Definition,
    interfaces: Vec<&'static str>,
    bodies: Vec<Assembler>,
}

impl Vm {
    /// The method that a dynamic call site in `host` calls.
    pub fn spin(
        &self,
        host: &'static Class,
        bootstrap: u16,
        symbol: Symbol,
    ) -> Result<&'static Method> {
        let damaged = |damage: Damage| damage.at(host);
        let file = host.file.as_ref().expect("only class files have dynamic call sites");
        // A stored profile must find the class again, whichever site is linked first.
        let mut name = format!("{}{}{bootstrap}", host.name, crate::stored::LAMBDA);
        let rank = rank(file, bootstrap, symbol);
        name.extend((rank > 0).then(|| format!("${rank}")));
        if let Some(class) = self.loaded(&name).filter(|class| class.is_spun) {
            return Ok(&class.methods()[0]);
        }
        let (bootstrap, arguments) = bootstrap_method(file, bootstrap).map_err(damaged)?;
        let mut class = Definition::new(name.leak(), Some(self.load("java/lang/Object")?));
        class.flags |= AccessFlags::SYNTHETIC;
        class.in_jdk = host.in_jdk;
        let (arguments, interfaces, bodies) = (arguments.into_iter(), Vec::new(), Vec::new());
        let mut site = Site { file, symbol, arguments, class, interfaces, bodies };
        let outcome = match (bootstrap.class, bootstrap.name) {
            ("java/lang/invoke/LambdaMetafactory", _) => site.lambda(),
            ("java/lang/invoke/StringConcatFactory", _) => site.concatenation(),
            ("java/lang/runtime/ObjectMethods", _) => site.record_method(host),
            (class, name) => {
                let class = class.replace('/', ".");
                return Err(unsupported(format_args!("invokedynamic through {class}.{name}")));
            }
        };
        outcome.map_err(damaged)?;
        let interfaces = site.interfaces.iter().map(|name| self.load(name));
        site.class.interfaces = interfaces.collect::<Result<_>>()?;
        let class = self.define(site.class)?;
        self.by_name.borrow_mut().insert(class.name, class);
        for (method, mut asm) in class.methods().iter().zip(site.bodies) {
            // About as long as the same method in a class file.
            asm.body.size = 3 * asm.body.ops.len() as u32;
            method.set_body(asm.body);
        }
        if let Some(instance) = class.fields().iter().find(|field| field.is_static()) {
            self.set_root(instance.offset, self.new_object(class)?);
        }
        Ok(&class.methods()[0])
    }
}

/// Where a call site's constant comes among those that share its bootstrap method.
fn rank(file: &ClassFile, bootstrap: u16, site: Symbol) -> usize {
    let sharing = file.0.pool().iter_indices().filter(|(_, constant)| {
        matches!(constant, Item::InvokeDynamic(it) if it.bootstrap_method_attr == bootstrap)
    });
    let symbols = sharing.filter_map(|(index, _)| file.symbol(index.as_u16()).ok());
    symbols.take_while(|it| (it.name, it.descriptor) != (site.name, site.descriptor)).count()
}

fn bootstrap_method(file: &ClassFile, index: u16) -> Read<(Symbol, Vec<u16>)> {
    let Some(AttributeContent::BootstrapMethods(list)) = file.attribute("BootstrapMethods")? else {
        return Err("the class has no bootstrap methods".into());
    };
    let method = list.methods().into_iter().nth(index.into());
    let method = method.ok_or("a bootstrap method is missing")??;
    let arguments = method.arguments().into_iter().map(|index| Ok(index?.as_u16()));
    Ok((handle(file, method.method_ref().as_u16())?.1, arguments.collect::<Read<_>>()?))
}

fn handle(file: &ClassFile, index: u16) -> Read<(&MethodKind, Symbol)> {
    match file.constant(index)? {
        Item::MethodHandle(handle) => Ok((&handle.kind, file.symbol(handle.reference.as_u16())?)),
        _ => Err("a constant is not a method handle".into()),
    }
}

impl Site {
    fn next(&mut self) -> Read<u16> {
        Ok(self.arguments.next().ok_or("a bootstrap method lacks an argument")?)
    }

    /// The next argument, which is a class or a method type.
    fn next_text(&mut self) -> Read<&'static str> {
        match self.file.constant(self.next()?)? {
            Item::Class(class) => self.file.text(class.name),
            Item::MethodType(ty) => self.file.text(ty.descriptor),
            _ => Err("a constant is not a type".into()),
        }
    }

    fn next_string(&mut self) -> Read<Vec<u16>> {
        match self.file.constant(self.next()?)? {
            Item::String(it) => Ok(code_units(self.file.raw_text(it.string)?)),
            _ => Err("a constant is not a string".into()),
        }
    }

    fn next_number(&mut self) -> Read<u64> {
        Ok(number(self.file.constant(self.next()?)?).ok_or("a constant is not a number")?.1)
    }

    /// A count and that many types, if `present`.
    fn next_list(&mut self, present: bool) -> Read<Vec<&'static str>> {
        (0..if present { self.next_number()? } else { 0 }).map(|_| self.next_text()).collect()
    }

    /// Adds a method that returns what `write` leaves on the stack.
    fn method(
        &mut self,
        member: Member,
        write: impl FnOnce(&mut Self, &mut Assembler) -> Read,
    ) -> Read {
        let prototype = prototype(member.descriptor)?;
        let receiver = (!member.flags.contains(AccessFlags::STATIC)).then_some(OBJECT);
        let params = receiver.iter().chain(&prototype.params).map(|it| Kind::of(it).ty());
        let mut asm = Assembler::new(&params.collect::<Vec<_>>())?;
        write(self, &mut asm)?;
        asm.ret(prototype.result.map(|result| Kind::of(result).ty()))?;
        self.class.methods.push(member);
        self.bodies.push(asm);
        Ok(())
    }

    /// Adds the method that the site calls, which must be the first.
    fn entry(&mut self, write: impl FnOnce(&mut Self, &mut Assembler) -> Read) -> Read {
        self.method(Member::new("call", self.symbol.descriptor, AccessFlags::STATIC), write)
    }

    fn field(&mut self, name: String, descriptor: &'static str, flags: AccessFlags) -> Symbol {
        let name = &*name.leak();
        self.class.fields.push(Member::new(name, descriptor, flags | AccessFlags::FINAL));
        Symbol { class: self.class.name, name, descriptor }
    }

    fn lambda(&mut self) -> Read {
        let site = prototype(self.symbol.descriptor)?;
        let interface = site.result.ok_or("a lambda has no type")?;
        let erased = self.next_text()?;
        let (kind, target) = handle(self.file, self.next()?)?;
        let exact = prototype(self.next_text()?)?;
        let flags = if self.arguments.len() > 0 { self.next_number()? } else { 0 };
        self.interfaces = self.next_list(flags & MARKERS != 0)?;
        self.interfaces.insert(0, class_name(interface));
        self.interfaces.extend((flags & SERIALIZABLE != 0).then_some("java/io/Serializable"));
        let bridges = self.next_list(flags & BRIDGES != 0)?;
        self.class.is_closure = true;

        let captures = site.params.iter().enumerate();
        let captures =
            captures.map(|(at, ty)| self.field(format!("arg${at}"), ty, AccessFlags::PRIVATE));
        let captures: Vec<_> = captures.collect();
        self.entry(|site, asm| {
            if captures.is_empty() {
                let instance = site.field("INSTANCE".into(), interface, AccessFlags::STATIC);
                return asm.field(instance, true, false);
            }
            asm.new_object(site.class.name)?;
            captures.iter().zip(0..).try_for_each(|(&field, argument)| {
                asm.duplicate(1, 0)?;
                asm.push(argument)?;
                asm.field(field, false, true)
            })
        })?;

        let mut callee = prototype(target.descriptor)?;
        let owner = &*descriptor_of(target.class).leak();
        let constructs = matches!(kind, MethodKind::NewInvokeSpecial);
        let invoke = match kind {
            MethodKind::InvokeStatic => Invoke::Static,
            MethodKind::InvokeVirtual => Invoke::Virtual,
            MethodKind::InvokeInterface => Invoke::Interface,
            MethodKind::InvokeSpecial | MethodKind::NewInvokeSpecial => Invoke::Special,
            _ => return Err("a lambda's target is a field".into()),
        };
        if constructs {
            callee.result = Some(owner);
        } else if invoke != Invoke::Static {
            callee.params.insert(0, owner);
        }
        for descriptor in [erased].into_iter().chain(bridges) {
            let own = prototype(descriptor)?;
            let count = own.params.len();
            if exact.params.len() != count || callee.params.len() != captures.len() + count {
                return Err("a lambda's types do not agree".into());
            }
            let flags = AccessFlags::PUBLIC | AccessFlags::BRIDGE;
            self.method(Member::new(self.symbol.name, descriptor, flags), |_, asm| {
                if constructs {
                    asm.new_object(target.class)?;
                    asm.duplicate(1, 0)?;
                }
                for &field in &captures {
                    asm.push(0)?;
                    asm.field(field, false, false)?;
                }
                for index in 0..count {
                    asm.push(index as u16 + 1)?;
                    adapt(asm, own.params[index], exact.params[index])?;
                    adapt(asm, exact.params[index], callee.params[captures.len() + index])?;
                }
                asm.call(invoke, target)?;
                callee.result.zip(own.result).map_or(Ok(()), |(from, to)| adapt(asm, from, to))
            })?;
        }
        Ok(())
    }

    fn concatenation(&mut self) -> Read {
        const ARGUMENT: u16 = 1;
        const CONSTANT: u16 = 2;
        let params = prototype(self.symbol.descriptor)?.params;
        let recipe = match self.arguments.len() {
            0 => vec![ARGUMENT; params.len()],
            _ => self.next_string()?,
        };
        let mut params = params.into_iter().zip(0..);
        self.entry(|site, asm| {
            build_string(asm, |asm| {
                for piece in recipe
                    .chunk_by(|a, b| [a, b].iter().all(|it| !matches!(**it, ARGUMENT | CONSTANT)))
                {
                    match piece[0] {
                        ARGUMENT => {
                            let (ty, argument) = params.next().ok_or("a recipe is too long")?;
                            asm.push(argument)?;
                            append(asm, ty)?;
                        }
                        CONSTANT => append_text(asm, site.next_string()?)?,
                        _ => append_text(asm, piece.into())?,
                    }
                }
                Ok(())
            })
        })
    }

    /// A record's `toString`, `hashCode` or `equals`.
    fn record_method(&mut self, record: &'static Class) -> Read {
        let fields = self.arguments.by_ref().skip(2).map(|index| Ok(handle(self.file, index)?.1));
        let fields = fields.collect::<Read<Vec<_>>>()?;
        let get = |asm: &mut Assembler, argument, field| {
            asm.push(argument)?;
            asm.field(field, false, false)
        };
        // Calls the function of this name for the field's type, which has `count` operands.
        let helper = |asm: &mut Assembler, field: Symbol, name, count, result| {
            let (class, ty) = match Kind::of(field.descriptor).primitive() {
                Some(primitive) => (primitive.wrapper, primitive.descriptor),
                None => ("java/util/Objects", OBJECT),
            };
            invoke(asm, Invoke::Static, class, name, format!("({}){result}", ty.repeat(count)))
        };
        let simple_name = self.file.nesting()?.and_then(|nesting| nesting.name);
        let simple_name = simple_name.or(record.name.rsplit('/').next()).unwrap_or_default();
        let text = |asm: &mut _, text: &str| append_text(asm, text.encode_utf16().collect());
        self.entry(|site, asm| match (site.symbol.name, asm.body.types.len()) {
            ("toString", 1) => build_string(asm, |asm| {
                text(asm, &format!("{simple_name}["))?;
                for (index, &field) in fields.iter().enumerate() {
                    text(asm, &format!("{}{}=", if index > 0 { ", " } else { "" }, field.name))?;
                    get(asm, 0, field)?;
                    append(asm, field.descriptor)?;
                }
                text(asm, "]")
            }),
            ("hashCode", 1) => {
                asm.int(0)?;
                fields.iter().try_for_each(|&field| {
                    asm.int(31)?;
                    asm.binary(Opcode::Mul, Type::I32)?;
                    get(asm, 0, field)?;
                    helper(asm, field, "hashCode", 1, "I")?;
                    asm.binary(Opcode::Add, Type::I32)
                })
            }
            ("equals", 2) => {
                asm.push(1)?;
                asm.instance_of(record.name)?;
                asm.branch_zero(IntCond::Eq, Type::I32, 0)?;
                for &field in &fields {
                    get(asm, 0, field)?;
                    get(asm, 1, field)?;
                    let (name, result, differs) = match Kind::of(field.descriptor) {
                        Kind::Ref => ("equals", "Z", IntCond::Eq),
                        _ => ("compare", "I", IntCond::Ne),
                    };
                    helper(asm, field, name, 2, result)?;
                    asm.branch_zero(differs, Type::I32, 0)?;
                }
                asm.int(1)?;
                asm.ret(Some(Type::I32))?;
                let unequal = asm.body.ops.len() as u32;
                for op in &mut asm.body.ops {
                    if let Op::If { target, .. } = op {
                        *target = unequal;
                    }
                }
                asm.int(0)
            }
            _ => Err("a record has no such method".into()),
        })
    }
}

fn invoke(
    asm: &mut Assembler,
    how: Invoke,
    class: &'static str,
    name: &'static str,
    descriptor: String,
) -> Read {
    asm.call(how, Symbol { class, name, descriptor: descriptor.leak() })
}

/// Casts, boxes, unboxes or widens the top of the stack.
fn adapt(asm: &mut Assembler, from: &'static str, to: &'static str) -> Read {
    match (Kind::of(from).primitive(), Kind::of(to).primitive()) {
        (Some(from), Some(to)) => asm.convert(from.kind.ty(), to.kind.ty()),
        (Some(from), None) => {
            let descriptor = format!("({})L{};", from.descriptor, from.wrapper);
            invoke(asm, Invoke::Static, from.wrapper, "valueOf", descriptor)
        }
        (None, Some(to)) => {
            let boxed = PRIMITIVES.iter().find(|it| it.wrapper == class_name(from)).unwrap_or(to);
            asm.cast(boxed.wrapper)?;
            let name = format!("{}Value", boxed.name).leak();
            invoke(asm, Invoke::Virtual, boxed.wrapper, name, format!("(){}", boxed.descriptor))?;
            asm.convert(boxed.kind.ty(), to.kind.ty())
        }
        (None, None) if from == to || to == OBJECT => Ok(()),
        (None, None) => asm.cast(class_name(to)),
    }
}

fn build_string(asm: &mut Assembler, appends: impl FnOnce(&mut Assembler) -> Read) -> Read {
    asm.new_object(BUILDER)?;
    asm.duplicate(1, 0)?;
    invoke(asm, Invoke::Special, BUILDER, "<init>", "()V".into())?;
    appends(asm)?;
    invoke(asm, Invoke::Virtual, BUILDER, "toString", format!("(){STRING}"))
}

fn append(asm: &mut Assembler, ty: &str) -> Read {
    let ty = match Kind::of(ty) {
        Kind::Byte | Kind::Short => "I",
        Kind::Ref if ty != STRING => OBJECT,
        _ => ty,
    };
    invoke(asm, Invoke::Virtual, BUILDER, "append", format!("({ty})L{BUILDER};"))
}

fn append_text(asm: &mut Assembler, units: Vec<u16>) -> Read {
    asm.string(units)?;
    append(asm, STRING)
}
