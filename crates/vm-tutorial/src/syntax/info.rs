//! A module's inline info: what its compiler knew of each class, against the module's own strings.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::iter::successors;

use inlay_jit::ic::ClassId;
use inlay_jit::inline::info::{ClassFacts, InfoError, InlineInfo, MethodFlags, Order, Selector};
use inlay_jit::inline::{Declared, Standing};

use super::bytes::{Reader, Writer};
use super::link::Tables;
use crate::Program;

/// A method's descriptor is its number of arguments.
pub fn selector(tables: &Tables<'_>, id: u32) -> Selector<String> {
    let (name, args) =
        (&tables.selector_names[id as usize], tables.program.selectors[id as usize].args);
    Selector { name: name.clone(), descriptor: args.to_string() }
}

/// Writes the info of the classes from `first` on. What this module does not override is final, as
/// far as its compiler can know.
pub fn write(
    out: &mut Writer,
    tables: &Tables<'_>,
    first: usize,
    pool: &BTreeMap<String, usize>,
) -> Result<(), InfoError> {
    let program = &tables.program;
    let (mut extended, mut overridden) = (BTreeSet::new(), BTreeSet::new());
    for class in &program.classes[first..] {
        for base in successors(class.base, |&base| program.class(base).base) {
            extended.insert(base);
            overridden.extend(class.methods.keys().map(|&selector| (base, selector)));
        }
    }
    for (id, class) in (0..).map(ClassId).zip(&program.classes).skip(first) {
        let is_literal = class.name.starts_with("fn@");
        if class.is_function && !is_literal {
            continue;
        }
        let is_final = !extended.contains(&id);
        let only = class.methods.keys().next().filter(|_| is_literal);
        let single_abstract = only.map(|&call| selector(tables, call));
        let methods = class.methods.iter().filter_map(|(&name, &method)| {
            let mut flags = program.method(method).flags;
            flags.set(MethodFlags::FINAL, !is_final && !overridden.contains(&(id, name)));
            (!flags.is_empty()).then(|| (selector(tables, name), flags))
        });
        let facts = ClassFacts { is_final, self_type: None, single_abstract };
        let info = InlineInfo::new(facts, methods, Order::Pair)?;
        out.number(id.0);
        out.blob(&info.to_bytes(|text| pool.get(text).copied()?.try_into().ok())?);
    }
    Ok(())
}

/// Reads the rest of a module into its classes and methods, and gives the warnings.
pub fn read(input: &mut Reader<'_>, tables: &mut Tables<'_>) -> Option<Vec<String>> {
    let mut warnings = Vec::new();
    while !input.bytes.is_empty() {
        let (id, bytes) = (ClassId(input.number()?), input.blob()?);
        let class = tables.program.classes.get(id.0 as usize)?;
        let info = match InlineInfo::from_bytes(bytes, |at| input.pool.get(usize::from(at))) {
            Ok((info, None)) => Ok(info),
            Ok((_, Some(warning))) => Err(warning.to_string()),
            Err(error) => Err(error.to_string()),
        };
        let Ok(info) = info.map_err(|cause| warnings.push(format!("{}: {cause}", class.name)))
        else {
            continue;
        };
        for (name, method) in class.methods.clone() {
            let Selector { name, descriptor } = selector(tables, name);
            let method = tables.program.methods.get_mut(method.0 as usize)?;
            method.flags = info.method(&name, &descriptor).unwrap_or_default();
            method.owner = Some(id);
        }
        tables.class(id).is_final = info.class.is_final;
        tables.class(id).is_closure = info.class.single_abstract.is_some();
    }
    Some(warnings)
}

impl Program {
    /// What inline info says of a call on an instance of `class`. A later module may have proved it
    /// wrong, but none can come once the program is linked.
    pub(crate) fn declared(&self, class: ClassId, selector: u32) -> Option<Declared> {
        let method = self.lookup(class, selector)?;
        let is_below =
            |&id: &ClassId| successors(Some(id), |&it| self.class(it).base).any(|it| it == class);
        let mut below = (class.0..self.classes.len() as u32).map(ClassId).filter(is_below);
        let holds = below.all(|id| self.lookup(id, selector) == Some(method));
        Some(Declared {
            method,
            flags: self.method(method).flags,
            class_is_final: self.class(class).is_final,
            static_impl: None,
            standing: if holds { Standing::Sealed } else { Standing::Contradicted },
        })
    }
}
