//! Separately compiled modules.
//!
//! A module holds what its source added to the tables. Its numbers count on from the modules that it
//! was compiled against, so it names those by a checksum, and linking only appends.

#![expect(unsafe_code)]

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use inlay_jit::ic::{ClassId, MethodId};
use inlay_jit::inline::Location;

use super::bytes::{Reader, Writer, checksum};
use super::link::Tables;
use super::{Parser, info};
use crate::program::{Class, Method};
use crate::{Error, Place, Program};

/// Its last byte changes whenever the bytecode or the built-in tables do.
const MAGIC: &[u8] = b"\0tutmod1";

/// Takes modules in order, and then the source that comes after them.
pub struct Linker<'s> {
    parser: Parser<'s>,
    /// Each module's top-level code.
    mains: Vec<MethodId>,
    /// The checksum of the last module's code, which covers those before it.
    last: u64,
}

impl Default for Linker<'_> {
    fn default() -> Self {
        Self { parser: Parser::new(), mains: Vec::new(), last: 0 }
    }
}

impl<'s> Linker<'s> {
    /// The program that runs each module's top-level code, and then that of `source`.
    pub fn link(mut self, source: &'s str) -> Result<Program, Error> {
        let main = self.parser.file(source, &self.mains)?;
        Ok(Program { main, globals: self.parser.globals.len(), ..self.parser.tables.link() })
    }

    /// Compiles `source` to a module, with or without its inline info.
    pub fn compile(mut self, source: &'s str, with_info: bool) -> Result<Vec<u8>, Error> {
        let before = sizes(&self.parser);
        let main = self.parser.file(source, &[])?;
        let mut code = Writer::default();
        code.number(self.last);
        code.number(main.0);
        write_tables(&mut code, &self.parser, before);

        let (mut pool, mut unit, mut file) =
            (Vec::from_iter(&code.pool), Writer::default(), Writer::default());
        pool.sort_unstable_by_key(|&(_, index)| index);
        unit.list(pool, |out, (text, _)| out.blob(text.as_bytes()));
        unit.bytes.extend(&code.bytes);
        file.blob(&unit.bytes);
        if with_info {
            let written = info::write(&mut file, &self.parser.tables, before[2], &code.pool);
            written.map_err(|cause| Error::new(Place { line: 1, column: 1 }, cause.to_string()))?;
        }
        Ok([MAGIC, &checksum(&file.bytes).to_le_bytes(), &file.bytes].concat())
    }

    /// Adds a module, and gives a warning for each class whose inline info it had to leave out.
    ///
    /// # Safety
    ///
    /// A checksum finds damage, but nothing verifies bytecode. So a module that passes for one from
    /// [`Self::compile`] must be one, or be trusted as native code is.
    pub unsafe fn add(mut self, module: &'s [u8]) -> Result<(Self, Vec<String>), String> {
        const DAMAGED: &str = "the module is damaged";
        let rest = module.strip_prefix(MAGIC).ok_or("not a tutorial module of this release")?;
        let checked = rest.split_first_chunk().filter(|it| *it.0 == checksum(it.1).to_le_bytes());
        let mut file = Reader { bytes: checked.ok_or(DAMAGED)?.1, pool: Vec::new() };
        let unit = file.blob().ok_or(DAMAGED)?;
        let mut code = Reader { bytes: unit, pool: Vec::new() };
        code.pool = code.list(|it| str::from_utf8(it.blob()?).ok()).ok_or(DAMAGED)?;
        if code.number() != Some(self.last) {
            let count = self.mains.len();
            return Err(format!("it was not compiled against the {count} module(s) before it"));
        }
        self.mains.push(MethodId(code.number().ok_or(DAMAGED)?));
        read_tables(&mut code, &mut self.parser, self.mains.len() - 1).ok_or(DAMAGED)?;
        self.last = checksum(unit);
        file.pool = code.pool;
        let warnings = info::read(&mut file, &mut self.parser.tables).ok_or(DAMAGED)?;
        Ok((self, warnings))
    }
}

fn sizes(parser: &Parser<'_>) -> [usize; 6] {
    let Program { strings, selectors, classes, methods, loops, .. } = &parser.tables.program;
    [
        strings.len(),
        selectors.len(),
        classes.len(),
        methods.len(),
        loops.len(),
        parser.globals.len(),
    ]
}

/// Writes what the tables have gained since they had the sizes `before`.
fn write_tables(out: &mut Writer, parser: &Parser<'_>, before: [usize; 6]) {
    let [strings, selectors, classes, methods, loops, globals] = before;
    let (tables, program) = (&parser.tables, &parser.tables.program);
    let selector = |out: &mut Writer, id: u32| {
        let selector = info::selector(tables, id);
        out.string(&selector.name);
        out.string(&selector.descriptor);
    };
    out.list(&program.strings[strings..], |out, text| out.string(text));
    out.list(selectors as u32..program.selectors.len() as u32, selector);
    out.list(classes as u32..program.classes.len() as u32, |out, id| {
        let (class, fields) = (program.class(ClassId(id)), tables.fields.get(&ClassId(id)));
        out.string(&class.name);
        out.numbers([class.is_function.into(), class.base.map_or(0, |base| base.0)]);
        out.list(fields.map_or(&[][..], |it| it), |out, field| out.string(field));
        out.list(&class.methods, |out, (&id, method)| {
            selector(out, id);
            out.number(method.0);
        });
    });
    out.list(&program.methods[methods..], |out, method| {
        out.string(&method.name);
        out.numbers([method.args as u32, method.locals as u32]);
        out.list(&method.code, |out, &op| out.op(op));
        out.list(&method.places, |out, place| out.numbers([place.line, place.column]));
        out.list(&method.handlers, |out, (range, to)| out.numbers([range.start, range.end, *to]));
    });
    out.list(&program.loops[loops..], |out, head| out.numbers([head.method.0, head.pos]));
    let mut names = Vec::from_iter(parser.globals.iter().map(|(name, it)| (it.0, name)));
    names.sort_unstable();
    out.list(&names[globals..], |out, (_, name)| out.string(name));
}

fn read_tables<'s>(input: &mut Reader<'s>, parser: &mut Parser<'s>, module: usize) -> Option<()> {
    let tables = &mut parser.tables;
    let selector = |input: &mut Reader<'s>, tables: &mut Tables<'s>| {
        Some(tables.selector(input.string()?, input.string()?.parse().ok()?))
    };
    input.list(|input| Some(tables.string(input.string()?)))?;
    input.list(|input| selector(input, tables))?;
    input.list(|input| {
        let (name, is_function) = (input.string()?, input.number::<u8>()? != 0);
        let base = Some(ClassId(input.number()?)).filter(|base| base.0 != 0);
        let (id, fields) = (tables.add_class(name.into()), input.list(Reader::string)?);
        let methods = input.list(|it| Some((selector(it, tables)?, MethodId(it.number()?))))?;
        let Class { base: own_base, is_function: own_kind, methods: own, .. } = tables.class(id);
        (*own_base, *own_kind, *own) = (base, is_function, methods.into_iter().collect());
        if !is_function {
            tables.class_ids.insert(name, id);
            tables.fields.insert(id, fields);
        }
        Some(())
    })?;
    input.list(|input| {
        Some(tables.method(Method {
            name: input.string()?.into(),
            args: input.number()?,
            locals: input.number()?,
            code: input.list(Reader::op)?,
            places: input.list(|it| Some(Place { line: it.number()?, column: it.number()? }))?,
            handlers: input.list(|it| Some((it.number()?..it.number()?, it.number()?)))?,
            module: Some(module),
            ..Method::default()
        }))
    })?;
    let head =
        |it: &mut Reader<'s>| Some(Location { method: MethodId(it.number()?), pos: it.number()? });
    tables.program.loops.extend(input.list(head)?);
    for name in input.list(Reader::string)? {
        parser.globals.insert(name, (parser.globals.len() as u32, None));
    }
    Some(())
}
