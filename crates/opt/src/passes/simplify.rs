//! Copies a function without the objects that stay put, and with selects for short branches.
//!
//! Each field of such an object becomes a variable. Wherever a frame state names the object, it gets a
//! description from which deoptimisation can rebuild it.

use inlay_base::{Id, IdVec, Vec};
use inlay_ir::{Block, IntCond, Opcode, Resume, Slot, State, Type, Value};

use super::escape::{Escape, Field, Object, Set, members, only};
use super::selects::Diamond;
use super::{Graph, Pass};
use crate::builder::{Builder, Step};
use crate::copy::Copier;
use crate::{FrameState, Label, Var};

#[derive(Clone, Copy, Default)]
struct Role {
    /// Whether it is copied as part of an earlier block, if at all.
    is_absorbed: bool,
    /// Whether its branch becomes selects.
    chooses: bool,
}

#[derive(Default)]
pub struct Simplify {
    escape: Escape,
    replaced: Set,
    roles: IdVec<Block, Role>,
    vars: IdVec<Field, Var>,
    slots: IdVec<Object, Slot>,
    described: Vec<Value>,
}

impl Simplify {
    /// Says whether there is anything to do.
    pub fn plan(&mut self, b: &mut Builder, graph: &Graph) -> Step<bool> {
        self.replaced = if b.has_objects() { self.escape.analyse(&b.func, graph)? } else { 0 };
        // Objects may hold each other, so they go together or not at all.
        if self.replaced != 0 && !b.gate.admits(Pass::Objects) {
            self.replaced = 0;
        }
        self.roles.reset(b.func.blocks.len(), Role::default())?;
        for object in members(self.replaced) {
            let [first, last] = self.escape.objects[object].blocks.map(Id::index);
            (**self.roles)[first + 1..=last].iter_mut().for_each(|role| role.is_absorbed = true);
        }
        let mut has_selects = false;
        for block in b.func.blocks.ids() {
            if b.gate.allows(Pass::Selects)
                && let Some(diamond) = Diamond::below(&b.func, block)
                && (self.replaced == 0
                    || self.if_replaced(self.escape.maker(b.func.terminator(block))).is_none())
                && b.gate.admits(Pass::Selects)
            {
                diamond.blocks().for_each(|side| self.roles[side].is_absorbed = true);
                (self.roles[block].chooses, has_selects) = (true, true);
            }
        }
        Ok(has_selects || self.replaced_objects())
    }

    pub fn replaced_objects(&self) -> bool {
        self.replaced != 0
    }

    pub fn copy(&mut self, c: &mut Copier<'_>) -> Step {
        let source = c.source;
        if self.replaced_objects() {
            self.vars.reset(self.escape.fields.len(), Var::NONE)?;
            self.slots.reset(self.escape.objects.len(), Slot::NONE)?;
        }
        for block in source.blocks.ids() {
            if !self.roles[block].is_absorbed {
                c.begin_block(block);
                self.copy_from(c, block)?;
            }
            c.close_loops(block);
        }
        Ok(())
    }

    /// Copies a block, and goes on past each allocation that is dropped to the block where it ends.
    fn copy_from(&mut self, c: &mut Copier<'_>, mut block: Block) -> Step {
        let source = c.source;
        let mut next = source.blocks[block].insts.start as usize;
        while next < source.blocks[block].insts.end as usize {
            let value = Value::new(next);
            next += 1;
            if source.insts[value].op == Opcode::Allocating
                && self.replaced_objects()
                && let Some(object) = self.if_replaced(self.escape.maker(value))
            {
                let data = self.escape.objects[object];
                let dropped = data.blocks[0].index() + 1..=data.blocks[1].index();
                dropped.for_each(|index| c.redirect(Block::new(index), Label::NONE));
                (next, block) = (data.code.end as usize, data.blocks[1]);
                self.begin_object(c, object, Value::new(next - 1));
            } else if self.roles[block].chooses
                && value == source.terminator(block)
                && let Some(diamond) = Diamond::below(source, block)
            {
                for side in diamond.blocks() {
                    let mut values = source.blocks[side].insts.ids();
                    values.next_back();
                    values.try_for_each(|value| self.instruction(c, side, value))?;
                }
                let condition = c.operand(source.insts[value].args[0]);
                diamond.copy(c, condition);
            } else {
                self.instruction(c, block, value)?;
            }
        }
        Ok(())
    }

    fn if_replaced(&self, object: Object) -> Option<Object> {
        (self.replaced & only(object) != 0).then_some(object)
    }

    /// The replaced object that `value` is.
    fn object(&self, value: Value) -> Option<Object> {
        self.if_replaced(*self.escape.names.lookup(value)?)
    }

    fn begin_object(&mut self, c: &mut Copier<'_>, object: Object, name: Value) {
        for field in self.escape.fields_of(object) {
            let ty = self.escape.fields[field].ty;
            let zero = c.b.constant(ty, 0);
            self.vars[field] = c.b.var(ty);
            c.b.set(self.vars[field], zero);
        }
        let stand_in = self.stand_in(c.b, object);
        c.define(name, stand_in);
    }

    /// What frame states call an object. Only one that they can name needs a slot.
    fn stand_in(&mut self, b: &mut Builder, object: Object) -> Value {
        if self.escape.described & only(object) == 0 {
            return Value::NONE;
        }
        if self.slots[object] == Slot::NONE {
            self.slots[object] = b.slot(8, 8);
        }
        b.slot_constant(Type::Ref, self.slots[object])
    }

    #[inline]
    fn instruction(&mut self, c: &mut Copier<'_>, block: Block, value: Value) -> Step {
        let inst = &c.source.insts[value];
        if !self.replaced_objects() {
            return c.instruction(block, value);
        }
        let [a, b, stored] = inst.args;
        let (first, second, third) = (self.object(a), self.object(b), self.object(stored));
        let field = first.and_then(|object| self.escape.field(object, inst));
        match (inst.op, field, inst.state()) {
            (Opcode::Store, Some(field), _) if third.is_none() => {
                let stored = c.operand(stored);
                c.b.set(self.vars[field], stored);
            }
            (Opcode::Store, Some(_), _) => {}
            (Opcode::Load, Some(field), _) => {
                let loaded = match self.object(value) {
                    Some(held) => self.stand_in(c.b, held),
                    None => {
                        let stored = c.b.get(self.vars[field]);
                        c.b.extend(stored, inst.mem().access)
                    }
                };
                c.define(value, loaded);
            }
            (Opcode::ICmp, ..) if first.or(second).is_some() => {
                let holds = (first == second) == (inst.int_cond() == IntCond::Eq);
                let constant = c.b.i32(holds.into());
                c.define(value, constant);
            }
            (_, _, Some(state)) if self.named_in(state) != 0 => {
                let copy = c.with_operands(inst);
                let state = self.state(c, state, value, copy.args[0])?;
                c.b.set_pos(c.source.positions[value]);
                c.b.exit(copy.with_exit(state, inst.reason()));
            }
            _ => c.instruction(block, value)?,
        }
        Ok(())
    }

    fn named_in(&self, state: State) -> Set {
        self.escape.in_states[state].unwrap_or(0) & self.replaced
    }

    /// The copy of a frame state at `exit`, with each object that it needs in front.
    fn state(
        &mut self,
        c: &mut Copier<'_>,
        state: State,
        exit: Value,
        condition: Value,
    ) -> Step<State> {
        let (mut waiting, frames) = (self.named_in(state), c.state(state)?);
        let (mut copy, mut seen) = (c.b.with_known_condition(frames, condition), waiting);
        while let Some(object) = members(waiting).next() {
            waiting &= !only(object);
            self.described.clear();
            let mut next = self.escape.fields_of(object).next();
            while let Some(id) = next {
                let field = self.escape.fields[id];
                let value = match self.if_replaced(field.held).filter(|_| field.store < exit) {
                    Some(held) => {
                        (waiting, seen) = (waiting | only(held) & !seen, seen | only(held));
                        self.stand_in(c.b, held)
                    }
                    None => c.b.get(self.vars[id]),
                };
                if c.b.constant_of(value) != Some(0) {
                    self.described.extend([
                        c.b.i32(field.offset),
                        c.b.i32(field.bytes as i32),
                        value,
                    ])?;
                }
                next = field.next.some();
            }
            let name = Value::new(self.escape.objects[object].code.end as usize - 1);
            let (kind, locals) = (c.source.insts[name].imm, &[self.stand_in(c.b, object)]);
            copy = c.b.frame_state(FrameState {
                parent: Some(copy),
                method: kind as u32,
                pos: (kind >> 32) as u32,
                resume: Resume::Rebuild,
                locals,
                stack: &self.described,
            });
        }
        Ok(copy)
    }
}
