//! A module's functions as the inliner and profiles see them.
//!
//! A method's id is its function's index, and a position is an offset from the start of its body.
//! An indirect call counts the functions that it reaches, wherever they stand in the table.

use alloc::vec::Vec;

use crc::{CRC_64_XZ, Crc};
use inlay_jit::ic::{Counters, Key, MethodId, Site, SiteKind};
use inlay_jit::inline::{Location, MethodInfo, Methods};
use wasmparser::{BinaryReader, FunctionBody, Operator};

use super::info::ModuleInfo;
use crate::{Error, Result};

static FINGERPRINT: Crc<u64> = Crc::<u64>::new(&CRC_64_XZ);

const CALL: u8 = 0x10;
const CALL_INDIRECT: u8 = 0x11;
const RETURN_CALL: u8 = 0x12;
const RETURN_CALL_INDIRECT: u8 = 0x13;

/// Where a function stands in the fixed table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Nowhere,
    At(u32),
    Several,
}

pub struct Functions<'m> {
    module: &'m ModuleInfo,
    bodies: &'m [FunctionBody<'m>],
    /// For each body, once it has been asked for.
    described: Vec<Option<MethodInfo>>,
    places: Vec<Place>,
}

impl<'m> Functions<'m> {
    pub fn new(module: &'m ModuleInfo, bodies: &'m [FunctionBody<'m>]) -> Self {
        let mut places = alloc::vec![Place::Nowhere; module.functions.len()];
        for (index, function) in (0..).zip(module.fixed_table.iter().flatten()) {
            if let Some(place) = function.map(|function| &mut places[function as usize]) {
                *place = if *place == Place::Nowhere { Place::At(index) } else { Place::Several };
            }
        }
        Self { module, bodies, described: alloc::vec![None; bodies.len()], places }
    }

    /// The position of a function among those that have bodies.
    fn defined(&self, function: u32) -> Option<usize> {
        let index = function.checked_sub(self.module.imported_functions)? as usize;
        (index < self.bodies.len()).then_some(index)
    }

    pub fn place(&self, function: u32) -> Place {
        self.places[function as usize]
    }

    /// Whether an indirect call of type `ty` through `table` could reach `function`, and run it.
    pub fn can_reach(&self, ty: u32, table: u32, function: u32) -> bool {
        let wanted = self.module.types.get(ty as usize).map(|ty| ty.canonical);
        self.defined(function).is_some()
            && wanted == Some(self.module.type_of(function).canonical)
            && (self.module.fixed(table).is_none() || self.place(function) != Place::Nowhere)
    }
}

impl Methods for Functions<'_> {
    fn info(&mut self, MethodId(function): MethodId) -> MethodInfo {
        let Some(index) = self.defined(function) else { return MethodInfo::default() };
        *self.described[index].get_or_insert_with(|| {
            let body = &self.bodies[index];
            // Inlining sets every local, and a few bytes can declare thousands.
            let groups = body.get_locals_reader().into_iter().flatten().map_while(Result::ok);
            let params = self.module.type_of(function).ty.params.len() as u32;
            let locals = groups.map(|(count, _)| count).fold(params, u32::saturating_add);
            let size = locals.max(body.as_bytes().len() as u32);
            MethodInfo { size, fingerprint: fingerprint(body), ..MethodInfo::default() }
        })
    }

    fn resolve(&mut self, call: Location, key: Option<Key>) -> Option<MethodId> {
        let body = self.bodies[self.defined(call.method.0)?].as_bytes();
        let mut reader = BinaryReader::new(body.get(call.pos as usize..)?, 0);
        match (reader.read_u8().ok()?, reader.read_var_u32().ok()?, key) {
            (CALL | RETURN_CALL, function, None) => {
                self.defined(function).map(|_| MethodId(function))
            }
            (CALL_INDIRECT | RETURN_CALL_INDIRECT, ty, Some(key)) => {
                self.can_reach(ty, reader.read_var_u32().ok()?, key.0).then_some(key.method())
            }
            _ => None,
        }
    }
}

fn fingerprint(body: &FunctionBody<'_>) -> u64 {
    FINGERPRINT.checksum(body.as_bytes())
}

/// New counters for each body.
pub fn counters(module: &ModuleInfo, bodies: &[FunctionBody<'_>]) -> Result<Vec<Counters>> {
    let counters = |(function, body)| {
        Counters::new(MethodId(function), fingerprint(body), &sites(body))
            .map_err(|cause| Error::Compile { function, cause })
    };
    (module.imported_functions..).zip(bodies).map(counters).collect()
}

/// The sites up to the first malformed instruction, which translation will report.
fn sites(body: &FunctionBody<'_>) -> Vec<Site> {
    let mut sites = Vec::new();
    let Ok(mut reader) = body.get_operators_reader() else { return sites };
    while let Ok((operator, offset)) = reader.read_with_offset() {
        let pos = (offset - body.range().start) as u32;
        sites.push(match operator {
            Operator::If { .. } | Operator::BrIf { .. } => Site::new(pos, SiteKind::Branch),
            Operator::BrTable { targets } => Site::switch(pos, targets.len()),
            Operator::Call { .. } | Operator::ReturnCall { .. } => Site::new(pos, SiteKind::Call),
            Operator::CallIndirect { .. } | Operator::ReturnCallIndirect { .. } => {
                Site::new(pos, SiteKind::Indirect)
            }
            _ => continue,
        });
    }
    sites
}
