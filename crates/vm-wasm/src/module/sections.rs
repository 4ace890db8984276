//! Reads and validates a module's sections, and sets its function bodies aside.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, Encoding, ExternalKind, FunctionBody, Operator,
    Parser, Payload, TypeRef, ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

use super::info::{GlobalInfo, Import, Init, Mode, ModuleInfo, Segment, TypeInfo};
use super::layout::Layout;
use crate::{Error, FuncType, GlobalType, Result, SizeRange, TableType, ValType};

/// WebAssembly 2.0 without SIMD, plus tail calls.
pub const FEATURES: WasmFeatures =
    WasmFeatures::WASM2.difference(WasmFeatures::SIMD).union(WasmFeatures::TAIL_CALL);

/// The function bodies, which are not yet validated.
#[derive(Default)]
pub struct Bodies<'a> {
    pub bodies: Vec<FunctionBody<'a>>,
    /// What the validator knows of the module, if there are any bodies.
    pub resources: Option<ValidatorResources>,
}

impl Bodies<'_> {
    pub fn bytes(&self) -> usize {
        self.bodies.iter().map(|body| body.as_bytes().len()).sum()
    }
}

#[inline(never)]
pub fn read(binary: &[u8]) -> Result<(Box<ModuleInfo>, Bodies<'_>)> {
    if u32::try_from(binary.len()).is_err() {
        return Err(Error::Resources("the module is larger than 4 GiB".into()));
    }
    let (mut info, mut code) = (Box::<ModuleInfo>::default(), Bodies::default());
    let mut validator = Box::new(Validator::new_with_features(FEATURES));
    let mut parser = Parser::new(0);
    parser.set_features(FEATURES);
    for payload in parser.parse_all(binary) {
        let payload = payload?;
        if let Payload::Version { encoding: Encoding::Component, .. } = payload {
            return Err(Error::Unsupported { feature: "component model".into(), offset: 4 });
        }
        if let ValidPayload::Func(function, body) = validator.payload(&payload)? {
            code.resources.get_or_insert(function.resources);
            info.body_offsets.push(body.range().start as u32);
            code.bodies.push(body);
        }
        section(&mut info, payload)?;
    }
    let imports = info.imported_functions as usize;
    info.layout = Layout::new(info.globals.len(), info.tables.len(), imports, info.types.len());
    info.fixed_table = info.private_table();
    Ok((info, code))
}

/// Records a section that has passed validation.
#[inline(never)]
fn section(info: &mut ModuleInfo, payload: Payload<'_>) -> wasmparser::Result<()> {
    match payload {
        Payload::TypeSection(types) => {
            let mut first = BTreeMap::new();
            for (index, ty) in (0..).zip(types.into_iter_err_on_gc_types()) {
                let ty = ty?;
                let list = [ty.params(), ty.results()].map(|l| l.iter().map(|&t| ValType::of(t)));
                let [params, results] = list;
                let ty = FuncType::new(params, results);
                let ir = ty.params.iter().chain(&ty.results).map(|ty| ty.ir()).collect();
                let canonical = *first.entry(ty.clone()).or_insert(index);
                info.types.push(TypeInfo { ty, ir, canonical });
            }
        }
        Payload::ImportSection(imports) => {
            for entry in imports.into_imports() {
                import(info, entry?);
            }
        }
        Payload::FunctionSection(functions) => {
            for ty in functions {
                info.functions.push(ty?);
            }
        }
        Payload::TableSection(tables) => {
            for table in tables {
                info.tables.push(table_type(table?.ty));
            }
        }
        Payload::MemorySection(memories) => {
            for memory in memories {
                info.memory = Some(memory.map(|memory| size(memory.initial, memory.maximum))?);
            }
        }
        Payload::GlobalSection(globals) => {
            for global in globals {
                let global = global?;
                let init = Some(constant(&global.init_expr)?);
                info.globals.push(GlobalInfo { ty: global_type(global.ty), init });
            }
        }
        Payload::ExportSection(exports) => {
            for export in exports {
                let export = export?;
                info.exports.insert(export.name.into(), (export.kind, export.index));
            }
        }
        Payload::StartSection { func, .. } => info.start = Some(func),
        Payload::ElementSection(segments) => {
            for segment in segments {
                info.elements.push(element_segment(segment?)?);
            }
        }
        Payload::DataSection(segments) => {
            for segment in segments {
                let segment = segment?;
                let mode = match &segment.kind {
                    DataKind::Passive => Mode::Passive,
                    DataKind::Active { offset_expr, .. } => Mode::Active(0, constant(offset_expr)?),
                };
                let offset = segment.range.start as u32;
                info.data.push(Segment { mode, items: segment.data.into(), offset });
            }
        }
        Payload::CustomSection(custom) if custom.name() == "name" => {
            info.names = custom.data().into();
        }
        _ => {}
    }
    Ok(())
}

fn import(info: &mut ModuleInfo, import: wasmparser::Import<'_>) {
    let (kind, count) = match import.ty {
        TypeRef::Func(ty) | TypeRef::FuncExact(ty) => {
            info.functions.push(ty);
            info.imported_functions += 1;
            (ExternalKind::Func, info.functions.len())
        }
        TypeRef::Table(ty) => {
            info.tables.push(table_type(ty));
            (ExternalKind::Table, info.tables.len())
        }
        TypeRef::Memory(ty) => {
            info.memory = Some(size(ty.initial, ty.maximum));
            (ExternalKind::Memory, 1)
        }
        TypeRef::Global(ty) => {
            info.globals.push(GlobalInfo { ty: global_type(ty), init: None });
            (ExternalKind::Global, info.globals.len())
        }
        TypeRef::Tag(_) => unreachable!("validation refuses exceptions"),
    };
    let (module, name) = (import.module.into(), import.name.into());
    info.imports.push(Import { module, name, kind, index: count as u32 - 1 });
}

fn element_segment(segment: wasmparser::Element<'_>) -> wasmparser::Result<Segment<Init>> {
    let mode = match &segment.kind {
        ElementKind::Passive => Mode::Passive,
        ElementKind::Declared => Mode::Declared,
        ElementKind::Active { table_index, offset_expr } => {
            Mode::Active(table_index.unwrap_or(0), constant(offset_expr)?)
        }
    };
    let items: wasmparser::Result<_> = match segment.items {
        ElementItems::Functions(items) => items.into_iter().map(|f| f.map(Init::Func)).collect(),
        ElementItems::Expressions(_, items) => items.into_iter().map(|e| constant(&e?)).collect(),
    };
    Ok(Segment { mode, items: items?, offset: segment.range.start as u32 })
}

/// A valid constant expression has one instruction.
fn constant(expression: &ConstExpr<'_>) -> wasmparser::Result<Init> {
    Ok(match expression.get_operators_reader().read()? {
        Operator::I32Const { value } => Init::Bits(u64::from(value as u32)),
        Operator::I64Const { value } => Init::Bits(value as u64),
        Operator::F32Const { value } => Init::Bits(value.bits().into()),
        Operator::F64Const { value } => Init::Bits(value.bits()),
        Operator::RefNull { .. } => Init::Bits(0),
        Operator::RefFunc { function_index } => Init::Func(function_index),
        Operator::GlobalGet { global_index } => Init::Global(global_index),
        _ => unreachable!("validation refuses other constant instructions"),
    })
}

fn size(min: u64, max: Option<u64>) -> SizeRange {
    SizeRange { min: min as u32, max: max.map(|max| max as u32) }
}

fn table_type(ty: wasmparser::TableType) -> TableType {
    TableType { element: ValType::of(ty.element_type.into()), size: size(ty.initial, ty.maximum) }
}

fn global_type(ty: wasmparser::GlobalType) -> GlobalType {
    GlobalType { value: ValType::of(ty.content_type), mutable: ty.mutable }
}
