//! A program's tables, and the methods that the VM writes itself: accessors and dispatchers.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use inlay_jit::IntCond;
use inlay_jit::ic::{ClassId, MethodId};
use inlay_jit::inline::MethodKind;

use crate::Program;
use crate::program::{BuiltIn, Class, Fault, MAX_ARGS, Method, Op, Selector};
use crate::value::{ARRAY, BUILT_IN_CLASSES, STRING, Value};

const BUILT_INS: [(&str, BuiltIn, usize); 6] = [
    ("array", BuiltIn::Array, 1),
    ("collect", BuiltIn::Collect, 0),
    ("len", BuiltIn::Len, 1),
    ("max", BuiltIn::Max, 2),
    ("print", BuiltIn::Print, 1),
    ("print_trace", BuiltIn::PrintTrace, 0),
];

const MAX: [Op; 7] = [
    Op::Local(0),
    Op::Local(1),
    Op::JumpUnless(Some(IntCond::Sgt), 5),
    Op::Local(0),
    Op::Return,
    Op::Local(1),
    Op::Return,
];

#[derive(Default)]
pub struct Tables<'s> {
    pub program: Program,
    pub class_ids: BTreeMap<&'s str, ClassId>,
    /// The fields of each declared class, starting with those that it inherits.
    pub fields: BTreeMap<ClassId, Vec<&'s str>>,
    strings: BTreeMap<String, u32>,
    selector_ids: BTreeMap<(String, usize), u32>,
    /// The getter of the field `x` is named `.x`, and its setter `.x=`.
    pub selector_names: Vec<String>,
}

impl Tables<'_> {
    pub fn new() -> Self {
        let mut tables = Self::default();
        Fault::MESSAGES.iter().for_each(|message| _ = tables.string(message));
        BUILT_IN_CLASSES.iter().for_each(|&name| _ = tables.add_class(name.into()));
        for (name, built_in, args) in BUILT_INS {
            let code = if built_in == BuiltIn::Max { MAX.into() } else { Vec::new() };
            let id = tables.generate(name.into(), MethodKind::Intrinsic, args, code);
            tables.program.methods[id.0 as usize].built_in = Some(built_in);
        }
        tables.program.missing = tables.selector("missing", 3);
        tables
    }

    pub fn built_in(&self, name: &str) -> Option<MethodId> {
        BUILT_INS.iter().position(|it| it.0 == name).map(|index| MethodId(index as u32))
    }

    /// Equal strings are one value.
    pub fn string(&mut self, text: &str) -> Value {
        let strings = &mut self.program.strings;
        let number = self.strings.entry(text.into()).or_insert_with(|| {
            strings.push(text.into());
            strings.len() as u32 - 1
        });
        Value::atom(STRING, *number)
    }

    pub fn selector(&mut self, name: &str, args: usize) -> u32 {
        let new = self.selector_names.len() as u32;
        let id = *self.selector_ids.entry((name.into(), args)).or_insert(new);
        if id == new {
            let error = self.string(&match name.strip_prefix('.') {
                Some(field) => format!("no field `{}`", field.trim_end_matches('=')),
                None if name == "call" => format!("not a function of {} argument(s)", args - 1),
                None => format!("no method `{name}` of {} argument(s)", args - 1),
            });
            self.program.selectors.push(Selector { args, dispatcher: None, error });
            self.selector_names.push(name.into());
        }
        id
    }

    pub fn setter(&mut self, getter: u32) -> Option<u32> {
        let field = self.selector_names[getter as usize].strip_prefix('.')?;
        Some(self.selector(&format!(".{field}="), 2))
    }

    pub fn add_class(&mut self, name: String) -> ClassId {
        self.program.classes.push(Class { name, ..Class::default() });
        ClassId(self.program.classes.len() as u32 - 1)
    }

    pub fn class(&mut self, id: ClassId) -> &mut Class {
        &mut self.program.classes[id.0 as usize]
    }

    pub fn method(&mut self, method: Method) -> MethodId {
        self.program.methods.push(method);
        MethodId(self.program.methods.len() as u32 - 1)
    }

    fn generate(&mut self, name: String, kind: MethodKind, args: usize, code: Vec<Op>) -> MethodId {
        self.method(Method { name, kind, args, locals: args, code, ..Method::default() })
    }

    /// Completes the program, now that every selector is known.
    pub fn link(mut self) -> Program {
        let fields = core::mem::take(&mut self.fields);
        for (&class, names) in &fields {
            let inherited = self.class(class).base.map_or(0, |base| fields[&base].len());
            for (slot, name) in (0..).zip(names).skip(inherited) {
                self.link_field(class, slot, name);
            }
        }
        let missing = self.program.missing;
        if self.program.classes.iter().any(|class| class.methods.contains_key(&missing)) {
            (0..self.selector_names.len()).for_each(|selector| self.link_missing(selector));
        }
        self.program.methods.iter_mut().for_each(|method| method.fingerprint = method.hash_code());
        self.program
    }

    /// Gives a class the methods that get, set and call one of its own fields.
    fn link_field(&mut self, class: ClassId, slot: u32, field: &str) {
        let mut add = |name: String, args, code: &dyn Fn(&mut Self) -> Vec<Op>| {
            let Some(&selector) = self.selector_ids.get(&(name.clone(), args)) else { return };
            let (kind, name) = match name.starts_with('.') {
                true => (MethodKind::Normal, name),
                false => (MethodKind::Dispatcher, format!(".{name} dispatcher")),
            };
            let (name, code) = (format!("{}{name}", self.class(class).name), code(self));
            let method = self.generate(name, kind, args, code);
            self.class(class).methods.entry(selector).or_insert(method);
        };
        let (this, get) = (Op::Local(0), Op::Field(slot));
        let set = [this, Op::Local(1), Op::SetField(slot), Op::Const(Value::NIL), Op::Return];
        add(format!(".{field}"), 1, &|_| [this, get, Op::Return].into());
        add(format!(".{field}="), 2, &|_| set.into());
        for args in 1..=MAX_ARGS {
            add(field.into(), args, &|tables| {
                let call = [Op::Send(tables.selector("call", args)), Op::Return];
                [this, get].into_iter().chain((1..args as u32).map(Op::Local)).chain(call).collect()
            });
        }
    }

    /// Writes `this.missing(name, [arguments])` for one selector.
    fn link_missing(&mut self, selector: usize) {
        let name = self.selector_names[selector].clone();
        let args = self.program.selectors[selector].args;
        let mut code = Vec::from([Op::Local(0), Op::Const(self.string(&name))]);
        code.extend((1..args as u32).map(Op::Local));
        code.extend([Op::New(ARRAY, args as u32 - 1), Op::Send(self.program.missing), Op::Return]);
        let name = format!("missing {name} dispatcher");
        let method = self.generate(name, MethodKind::Dispatcher, args, code);
        self.program.selectors[selector].dispatcher = Some(method);
    }
}
