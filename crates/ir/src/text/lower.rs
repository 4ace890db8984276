//! Turns a function's syntax into a verified [`Function`]: orders the blocks and links the edges.

use inlay_base::{Error, Id, IdVec, Limit, Limits, Map, OutOfMemory, Span, Vec};

use super::error::{Fault, Located, Parsed, ensure};
use super::resolve::Scope;
use super::syntax::{Header, Section, Syntax};
use crate::cfg::DepthFirst;
use crate::verify::{Verifier, VerifyError};
use crate::{
    Block, BlockData, Body, Edge, EdgeData, Function, Inst, Opcode, SourcePos, State, Type, Value,
    edit,
};

/// The working memory of lowering.
#[derive(Debug, Default)]
pub(super) struct Tables<'a> {
    verifier: Verifier,
    walk: DepthFirst,
    /// The section of each block.
    order: IdVec<Block, Block>,
    /// The block of each section; none if it is unreachable.
    blocks: IdVec<Block, Block>,
    /// The value of each definition that has been lowered.
    pub values: Vec<Value>,
    /// What each written state has become, once it is used.
    pub states: IdVec<State, State>,
    /// The written states that wait for their parents to be lowered.
    pub inner_states: Vec<State>,
    /// The constant for each literal so far.
    pub constants: Map<(Opcode, Type, u64), Value>,
    /// Where each instruction is written.
    places: IdVec<Value, &'a str>,
    /// Where each edge's arguments start in `args`.
    starts: IdVec<Edge, usize>,
    args: Vec<Value>,
}

/// One function on its way.
pub(super) struct Lowering<'l, 'a> {
    pub syntax: &'l Syntax<'a>,
    pub scope: Scope<'l, 'a>,
    pub tables: &'l mut Tables<'a>,
    pub body: &'l mut Body,
    limits: &'l Limits,
}

impl<'a> Tables<'a> {
    pub fn lower(
        &mut self,
        header: &Header<'a>,
        syntax: &Syntax<'a>,
        scope: Scope<'_, 'a>,
        limits: &Limits,
    ) -> Parsed<'a, Function> {
        let mut function = Function::default();
        let body = edit(&mut function);
        self.prepare(header, syntax, body).at(header.at)?;
        Lowering { syntax, scope, tables: self, body, limits }.run(header)?;
        self.verifier.verify(&function).map_err(|error| {
            let at = match error {
                VerifyError::Broken(violation) => violation.value.map(|value| self.places[value]),
                VerifyError::OutOfMemory => None,
            };
            Fault::new(at.unwrap_or(header.at), Error::from(error))
        })?;
        Ok(function)
    }

    fn prepare(&mut self, header: &Header, syntax: &Syntax, body: &mut Body) -> Result<(), Error> {
        body.conv = header.conv;
        body.params.extend_from_slice(&header.params)?;
        body.results.extend_from_slice(&header.results)?;
        body.slots.extend_from_slice(&syntax.slots)?;
        self.values.reset(syntax.defs.len(), Value::NONE)?;
        self.states.reset(syntax.states.len(), State::NONE)?;
        self.inner_states.clear();
        self.constants = Map::default();
        self.places.clear();
        self.starts.clear();
        self.args.clear();
        Ok(self.order_blocks(syntax)?)
    }

    /// Keeps the reachable sections, in the order written if the IR allows it.
    fn order_blocks(&mut self, syntax: &Syntax) -> Result<(), OutOfMemory> {
        let sections = &syntax.sections;
        self.walk.walk(sections.len(), |s| sections[s].targets, |t| syntax.targets[t].to)?;
        self.order.clear();
        self.order.extend(sections.ids().filter(|&section| self.walk.reaches(section)))?;

        // For now, `blocks` has a predecessor of each section that an earlier one leads to.
        self.blocks.reset(sections.len(), Block::NONE)?;
        let mut returned_to = None;
        let in_order = self.order.iter().all(|&section| {
            let entered = (section.index() == 0 || self.blocks[section] != Block::NONE)
                && returned_to.is_none_or(|to| to == section);
            let Section { statements, targets, .. } = sections[section];
            returned_to = (syntax.statements[statements.end as usize - 1].inst.op
                == Opcode::TryCall)
                .then(|| syntax.targets[targets.start as usize].to);
            for target in &syntax.targets[sections[section].targets.range()] {
                self.blocks[target.to] = section;
            }
            entered
        });
        if !in_order {
            self.order.clear();
            self.order.extend(self.walk.postorder().iter().rev().copied())?;
        }
        for block in self.order.ids() {
            self.blocks[self.order[block]] = block;
        }
        Ok(())
    }
}

impl<'a> Lowering<'_, 'a> {
    fn run(&mut self, header: &Header<'a>) -> Parsed<'a> {
        let syntax = self.syntax;
        for (position, &ty) in header.params.iter().enumerate() {
            self.define(position, Inst::new(Opcode::Arg, ty, []).with(position as u64))?;
        }
        // A constant may be used anywhere, so all of them come before any use.
        for statement in syntax.statements.iter().filter(|s| s.inst.op.is_constant()) {
            self.named_constant(statement)?;
        }
        for block in self.tables.order.ids() {
            self.block(block, &syntax.sections[self.tables.order[block]])?;
        }
        self.link_params().at(header.at)
    }

    /// Appends an instruction.
    pub fn push(&mut self, inst: Inst, pos: SourcePos, at: &'a str) -> Parsed<'a, Value> {
        self.limits.check(Limit::Instructions, self.body.insts.len() + 1).at(at)?;
        self.tables.places.push(at).and_then(|()| self.body.positions.push(pos)).at(at)?;
        self.body.insts.add(inst).at(at)
    }

    /// Appends the argument, parameter or result that is definition number `def`.
    pub fn define(&mut self, def: usize, inst: Inst) -> Parsed<'a, Value> {
        let value = self.push(inst, SourcePos::default(), self.syntax.defs[def].name)?;
        self.tables.values[def] = value;
        Ok(value)
    }

    fn block(&mut self, block: Block, section: &Section<'a>) -> Parsed<'a> {
        let syntax = self.syntax;
        let start = self.body.blocks.last().map_or(0, |last| last.insts.end as usize);
        let first_param = self.body.lists.len();
        for def in section.params.range() {
            let ty = syntax.defs[def].ty.unwrap_or(Type::I32);
            let param = self.define(def, Inst::new(Opcode::Param, ty, []))?;
            self.body.lists.push(param).at(section.at)?;
        }
        let params = Span::new(first_param, self.body.lists.len());

        let first_edge = self.body.edges.len();
        for index in section.statements.range() {
            // The literals on the edges go before the terminator, which must come last.
            if index + 1 == section.statements.end as usize {
                self.edges(block, section)?;
            }
            self.statement(&syntax.statements[index])?;
        }
        // The results of a `try_call` belong to the next block.
        let results = syntax.statements[section.statements.end as usize - 1].defs.len();
        let data = BlockData {
            insts: Span::new(start, self.body.insts.len() - results),
            params,
            preds: Span::default(),
            succs: Span::new(first_edge, self.body.edges.len()),
            cold: section.cold,
        };
        self.body.blocks.push(data).at(section.at)
    }

    fn edges(&mut self, from: Block, section: &Section<'a>) -> Parsed<'a> {
        let syntax = self.syntax;
        for target in &syntax.targets[section.targets.range()] {
            let (at, params) = (target.label, syntax.sections[target.to].params);
            let cause = "the number of arguments differs from the block's parameters";
            ensure(target.args.len() == params.len(), at, cause)?;
            self.tables.starts.push(self.tables.args.len()).at(at)?;
            for (arg, param) in target.args.ids().zip(&syntax.defs[params.range()]) {
                let cause = "the argument's type differs from the block's parameter";
                let value = self.operand_of_type(arg, param.ty, cause)?;
                self.tables.args.push(value).at(at)?;
            }
            let to = self.tables.blocks[target.to];
            self.body
                .edges
                .push(EdgeData { from, to, position: 0, weight: target.weight })
                .at(at)?;
        }
        Ok(())
    }

    /// Regroups the edges' arguments by parameter.
    fn link_params(&mut self) -> Result<(), Error> {
        let (body, tables) = (&mut *self.body, &*self.tables);
        body.link_preds()?;
        for block in body.blocks.iter() {
            for (position, index) in block.params.range().enumerate() {
                let (param, first) = (body.lists[index], body.lists.len());
                let edges = body.preds[block.preds.range()].iter();
                body.lists
                    .extend(edges.map(|&edge| tables.args[tables.starts[edge] + position]))?;
                body.insts[param] = body.insts[param].with_span(Span::new(first, body.lists.len()));
            }
        }
        self.limits.check(Limit::Operands, body.lists.len() + body.cases.len())
    }
}
