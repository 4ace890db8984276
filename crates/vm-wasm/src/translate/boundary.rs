//! What crosses the boundary of an inlined body: its arguments, and a result that is only tested.
//!
//! Both look at instructions ahead of the reader, which are not yet validated.

use alloc::vec::Vec;

use inlay_jit::{Label, Type, Value, Var};
use wasmparser::{BinaryReader, Operator, OperatorsReader};

use super::{Translator, Validator};
use crate::ValType;

const IF: u8 = 0x04;
const BR_IF: u8 = 0x0d;
const I32_EQZ: u8 = 0x45;

/// The most constant arguments of one call that are carried into the callee's loops.
const MOST_CONSTANTS: usize = 8;

/// The locals of one body.
#[derive(Default)]
pub struct Locals {
    /// The variable of each one that has been used.
    pub vars: Vec<Var>,
    pub used: Vec<u32>,
    /// The parameters that are constant throughout.
    constants: Vec<(u32, Value)>,
}

/// A conditional branch that consumes the result of a call. Rather than merge their results for it,
/// the callees branch on them where they return.
#[derive(Clone, Copy)]
pub struct Test {
    /// Where the result is zero, and where it is not.
    labels: [Label; 2],
    weights: [u32; 2],
    /// Which of those leaves the straight line.
    leaves: usize,
}

impl Translator<'_> {
    /// Takes the arguments of an inlined function, and opens its body, which `reader` is about to read.
    pub(super) fn begin_inlined(&mut self, reader: &BinaryReader<'_>, validator: &Validator<'_>) {
        let signature = self.info.type_of(validator.index()).signature();
        let first = self.stack.len() - signature.params.len();
        // In a loop of the caller, a local would otherwise keep its value from the last time round.
        for index in 0..validator.len_locals() {
            let ty = validator.get_local_type(index).map_or(Type::I32, |ty| ValType::of(ty).ir());
            let argument = self.stack.get(first + index as usize).copied();
            let (var, value) = (self.b.var(ty), argument.unwrap_or_else(|| self.b.constant(ty, 0)));
            self.b.set(var, value);
            self.locals.vars.push(var);
        }
        let constants =
            (0..).zip(self.stack.drain(first..)).filter(|arg| self.b.constant_of(arg.1).is_some());
        self.locals.constants.extend(constants.take(MOST_CONSTANTS));
        keep_unassigned(reader.clone(), &mut self.locals.constants);
        self.begin_body(signature.results);
    }

    /// At the head of a loop, the builder cannot yet know that the loop leaves a variable alone.
    #[inline]
    pub(super) fn restate_constants(&mut self) {
        for &(local, value) in &self.locals.constants {
            self.b.set(self.locals.vars[local as usize], value);
        }
    }

    /// The branch that `reader` is about to read, if it is one.
    pub(super) fn test_ahead(&mut self, mut reader: BinaryReader<'_>) -> Option<Test> {
        let is_negated = reader.clone().read_u8().ok()? == I32_EQZ;
        reader.read_bytes(is_negated.into()).ok()?;
        let position = (reader.original_position() as u32).wrapping_add(self.scope.bias);
        let leaves_if = match reader.read_u8().ok()? {
            BR_IF => true,
            IF => false,
            _ => return None,
        };
        let [holds, fails] = self.branch_weights(position.wrapping_sub(self.scope.base));
        Some(Test {
            labels: [self.b.label(), self.b.label()],
            weights: if is_negated { [holds, fails] } else { [fails, holds] },
            leaves: usize::from(leaves_if != is_negated),
        })
    }

    /// Returns the top of the stack to a call whose result is only tested.
    pub(super) fn return_to_test(&mut self, Test { labels, weights, .. }: Test) {
        let result = self.pop();
        self.b.branch_weighted(result, (labels[1], weights[1]), (labels[0], weights[0]));
    }

    /// Ends such a call on the side that leaves, with a constant result. The branch then folds to a
    /// jump, and resumes on the other side.
    pub(super) fn arrive_at_test(&mut self, Test { labels, leaves, .. }: Test) {
        self.b.bind(labels[leaves]);
        self.stack.push(self.b.constant(Type::I32, leaves as u64));
        (self.resume, self.dead) = (labels[1 - leaves], 0);
    }
}

/// Keeps those of `locals` that no instruction assigns.
fn keep_unassigned(reader: BinaryReader<'_>, locals: &mut Vec<(u32, Value)>) {
    let mut operators = OperatorsReader::new(reader);
    while !locals.is_empty() && !operators.eof() {
        match operators.read() {
            Ok(Operator::LocalSet { local_index } | Operator::LocalTee { local_index }) => {
                locals.retain(|local| local.0 != local_index);
            }
            Ok(_) => {}
            Err(_) => locals.clear(),
        }
    }
}
