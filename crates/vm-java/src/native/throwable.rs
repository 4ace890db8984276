//! Stack traces. A throwable holds its trace as a `long[]` of method ids and positions.

use super::NOTHING;
use super::Native::{self, Full};
use crate::error::Result;
use crate::kind::Kind;
use crate::memory::{Ref, peek, poke};
use crate::stack::Registers;
use crate::vm::Vm;

const MAX_DEPTH: usize = 1024;
/// The line number of a native method's frame.
const NATIVE: i32 = -2;

pub fn throwable(name: &str, descriptor: &str) -> Option<Native> {
    Some(match name {
        "fillInStackTrace" if descriptor.starts_with("(I)") => Full(fill_in),
        "initStackTraceElements" => Full(elements),
        // The format depends on modules and class loaders, and there are none.
        "computeFormat" | "getExtendedNPEMessage" => NOTHING,
        _ => return None,
    })
}

fn fill_in(vm: &Vm, args: Registers) -> Result<u64> {
    let (class, trace) = (vm.class_of(args.object(0)), vm.trace(MAX_DEPTH + 16));
    let trace = trace.into_iter().skip_while(|(method, _)| {
        matches!(method.name, "fillInStackTrace" | "<init>") && vm.is_subtype(class, method.class)
    });
    let trace: Vec<_> = trace.take(MAX_DEPTH).collect();
    let array = vm.new_array(vm.load("[J")?, trace.len() as i32)?;
    for (index, &(method, position)) in trace.iter().enumerate() {
        let bits = u64::from(method.id) << 32 | u64::from(position);
        poke(array.element(Kind::Long, index), Kind::Long, bits);
    }
    vm.set(args.object(0), "backtrace", array.0);
    vm.set(args.object(0), "depth", trace.len() as u64);
    Ok(args.get(0))
}

fn elements(vm: &Vm, args: Registers) -> Result<u64> {
    for index in 0..args.object(0).length() {
        let trace = Ref(vm.get(args.object(1), "backtrace"));
        let bits = peek(trace.element(Kind::Long, index), Kind::Long);
        let method = vm.method((bits >> 32) as u32);
        let element = || Ref(peek(args.object(0).element(Kind::Ref, index), Kind::Ref));
        for (field, text) in [
            ("declaringClass", Some(method.class.to_string().as_str())),
            ("methodName", Some(method.name)),
            ("fileName", method.class.file.as_ref().and_then(|file| file.source_file())),
            ("moduleName", method.class.in_jdk.then_some("java.base")),
        ] {
            let string = text.map_or(Ok(Ref::NULL), |text| vm.string(text))?;
            vm.set(element(), field, string.0);
        }
        let line = method.line(bits as u32).map_or(-1, i32::from);
        vm.set(element(), "lineNumber", if method.native.is_some() { NATIVE } else { line } as u64);
    }
    Ok(0)
}
