//! Finds the objects that never escape.
//!
//! An object stays put if it is only loaded from and stored to at fixed offsets, compared, named in
//! frame states, or held by another that stays put. One walk in block order sees each use after the
//! allocation, and tracks a set of up to 64 objects as one word.
//!
//! A field can hold such an object only if it is stored once, before everything that reads it. Then a
//! load from it is just another name for that object.

use inlay_base::{Id, IdVec, Span, Vec, id};
use inlay_ir::{Block, Body, Effect, Inst, Opcode, State, Type, Value};

use super::Graph;
use crate::builder::Step;

id! {
    /// A marked allocation.
    pub struct Object = "object";
}

id! {
    /// The bytes of an object that one or more accesses cover exactly.
    pub struct Field = "field";
}

/// A set of objects.
pub type Set = u64;
const MOST_FIELDS: usize = 32;

#[inline]
pub fn only(object: Object) -> Set {
    1_u64.checked_shl(object.index() as u32).unwrap_or(0)
}

pub fn members(mut set: Set) -> impl Iterator<Item = Object> {
    core::iter::from_fn(move || {
        let object = (set != 0).then(|| Object::new(set.trailing_zeros() as usize));
        set &= set.wrapping_sub(1);
        object
    })
}

#[derive(Clone, Copy)]
pub struct ObjectData {
    /// Its code, from the `allocating` to the `allocated`, and the blocks of those two.
    pub code: Span,
    pub blocks: [Block; 2],
    /// The first of its fields, which are linked.
    first: Field,
    /// The objects that its fields hold.
    holds: Set,
}

#[derive(Clone, Copy)]
pub struct FieldData {
    pub offset: i32,
    pub bytes: u32,
    pub ty: Type,
    pub next: Field,
    /// Whether anything has loaded or stored it so far.
    is_used: bool,
    /// The object that its first access stored, with that store and its block.
    pub held: Object,
    pub store: Value,
    stored_in: Block,
}

#[derive(Default)]
pub struct Escape {
    pub objects: IdVec<Object, ObjectData>,
    pub fields: IdVec<Field, FieldData>,
    /// The object that each value is, if it is known to be one.
    pub names: IdVec<Value, Object>,
    /// The objects that each frame state names, its parents included, once it has been seen.
    pub in_states: IdVec<State, Option<Set>>,
    /// The objects that some frame state needs.
    pub described: Set,
    escaped: Set,
    boxes: Set,
    /// The object whose code computes each value. Nothing else may use one.
    makers: IdVec<Value, Object>,
    unseen: Vec<State>,
}

impl Escape {
    /// Gives the objects that stay put.
    pub fn analyse(&mut self, body: &Body, graph: &Graph) -> Step<Set> {
        self.objects.clear();
        self.fields.clear();
        self.names.reset(body.insts.len(), Object::NONE)?;
        self.makers.reset(body.insts.len(), Object::NONE)?;
        self.in_states.reset(body.states.len(), None)?;
        self.unseen.clear();
        (self.escaped, self.described, self.boxes) = (0, 0, 0);
        self.find_objects(body)?;
        let all = self.objects.ids().map(only).fold(0, |all, one| all | one);
        for block in body.blocks.ids() {
            if all == self.escaped {
                return Ok(0);
            }
            for value in body.blocks[block].insts.ids() {
                if body.insts[value].op.effect() != Effect::Floating {
                    self.visit(body, graph, block, value)?;
                }
            }
            for edge in body.edges_out(block) {
                let stays_within = self.makers[body.terminator(block)];
                for &param in body.block_params(body.edges[edge].to) {
                    self.leak(body.edge_arg(edge, param), stays_within);
                }
            }
        }
        (self.escaped, self.described) =
            (self.with_held(self.escaped), self.with_held(self.described));
        Ok(all & !self.escaped)
    }

    /// The object whose code has the instruction `value`.
    pub fn maker(&self, value: Value) -> Object {
        self.makers[value]
    }

    /// The fields of an object.
    pub fn fields_of(&self, object: Object) -> impl Iterator<Item = Field> {
        core::iter::successors(self.objects[object].first.some(), |&it| self.fields[it].next.some())
    }

    /// The field that a load or store of `object` covers.
    pub fn field(&self, object: Object, access: &Inst) -> Option<Field> {
        self.fields_of(object).find(|&field| self.fields[field].offset == access.mem().offset)
    }

    /// `set`, with every object that can be reached from it.
    fn with_held(&self, mut set: Set) -> Set {
        let mut fresh = set;
        while fresh != 0 {
            fresh = members(fresh).fold(0, |held, it| held | self.objects[it].holds) & !set;
            set |= fresh;
        }
        set
    }

    /// Lists the allocations whose code has one way in, and no way to its end but through it.
    fn find_objects(&mut self, body: &Body) -> Step {
        let mut begun = None;
        for block in body.blocks.ids() {
            for value in body.blocks[block].insts.ids::<Value>() {
                match body.insts[value].op {
                    Opcode::Allocating => begun = Some((value, block)),
                    Opcode::Allocated | Opcode::Boxed
                        if self.objects.len() < Set::BITS as usize =>
                    {
                        if let Some((first, top)) = begun.take() {
                            let code = Span::new(first.index(), value.index() + 1);
                            self.add_object(body, code, [top, block])?;
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn add_object(&mut self, body: &Body, code: Span, blocks: [Block; 2]) -> Step {
        let inner = Span::new(blocks[0].index() + 1, blocks[1].index() + 1).ids::<Block>();
        let from = |&edge| body.edges[edge].from;
        let mut sources = inner.clone().flat_map(|block| body.edges_in(block)).map(from);
        if !sources.all(|from| (blocks[0]..blocks[1]).contains(&from)) {
            return Ok(());
        }
        let object = self.objects.add(ObjectData { code, blocks, first: Field::NONE, holds: 0 })?;
        let own =
            code.ids().filter(|&value: &Value| body.insts[value].op.effect() != Effect::Floating);
        for value in own.chain(inner.flat_map(|block| body.block_params(block)).copied()) {
            self.makers[value] = object;
        }
        let name = Value::new(code.end as usize - 1);
        self.names[name] = object;
        self.boxes |= if body.insts[name].op == Opcode::Boxed { only(object) } else { 0 };
        Ok(())
    }

    /// Notes a use of `value` by the code of `user`, or by other code if that is none. Gives the object
    /// that it names.
    #[inline]
    fn named(&mut self, value: Value, user: Object) -> Object {
        let Some(&object) = self.names.lookup(value) else { return Object::NONE };
        if object == Object::NONE && self.makers[value] != user {
            self.escaped |= only(self.makers[value]);
        }
        object
    }

    #[inline]
    fn leak(&mut self, value: Value, user: Object) {
        let object = self.named(value, user);
        self.escaped |= only(object);
    }

    fn visit(&mut self, body: &Body, graph: &Graph, block: Block, value: Value) -> Step {
        let (inst, user) = (&body.insts[value], self.makers[value]);
        let [a, b, c] = inst.args;
        let named = [self.named(a, user), self.named(b, user), self.named(c, user)];
        match inst.op {
            Opcode::Load | Opcode::Store if named[0] != Object::NONE && user == Object::NONE => {
                self.access(body, graph, (block, value), named)?
            }
            // A new object differs from every other, whatever that is. A box may not.
            Opcode::ICmp => self.escaped |= (only(named[0]) | only(named[1])) & self.boxes,
            _ => self.escaped |= only(named[0]) | only(named[1]) | only(named[2]),
        }
        body.listed_operands(inst).iter().for_each(|&arg| self.leak(arg, user));
        if let Some(state) = inst.state() {
            let named = self.named_in(body, state)?;
            self.described |= named;
            for object in members(self.with_held(named) & !self.escaped) {
                let unsure = self
                    .fields_of(object)
                    .map(|field| &self.fields[field])
                    .filter(|it| it.held != Object::NONE && !graph.dominates(it.stored_in, block));
                self.escaped |= unsure.fold(0, |set, field| set | only(field.held));
            }
        }
        Ok(())
    }

    fn access(
        &mut self,
        body: &Body,
        graph: &Graph,
        (block, value): (Block, Value),
        [object, _, stored]: [Object; 3],
    ) -> Step {
        let inst = &body.insts[value];
        let Some(id) = self.exact_field(object, inst)? else {
            self.escaped |= only(object) | only(stored);
            return Ok(());
        };
        let field = &mut self.fields[id];
        // In a loop of its own, the store could come before a use that stands earlier.
        let head = graph.loops.all.lookup(graph.loops.of[block]).map(|around| around.head);
        let runs_once = head.is_none_or(|head| head <= self.objects[object].blocks[0]);
        match inst.op {
            Opcode::Store if !field.is_used && runs_once => {
                // A constructor's null changes nothing, so the field can still take an object.
                if body.constant(inst.args[2]) == Some(0) {
                    return Ok(());
                }
                (field.held, field.store, field.stored_in) = (stored, value, block);
                self.objects[object].holds |= only(stored);
            }
            Opcode::Load
                if field.held != Object::NONE && graph.dominates(field.stored_in, block) =>
            {
                self.names[value] = field.held
            }
            _ => self.escaped |= only(field.held) | only(stored),
        }
        field.is_used = true;
        Ok(())
    }

    /// The field that `access` covers, unless it could overlap another.
    fn exact_field(&mut self, object: Object, access: &Inst) -> Step<Option<Field>> {
        let (offset, ty) = (access.mem().offset, access.ty);
        let bytes = access.mem().access.bytes(ty);
        let overlaps = |&field: &Field| {
            let distance = i64::from(self.fields[field].offset) - i64::from(offset);
            (1 - i64::from(self.fields[field].bytes)..i64::from(bytes)).contains(&distance)
        };
        if access.args[1] != Value::NONE {
            return Ok(None);
        }
        if let Some(field) = self.fields_of(object).find(overlaps) {
            let old = &self.fields[field];
            return Ok(((old.offset, old.bytes, old.ty) == (offset, bytes, ty)).then_some(field));
        }
        if self.fields_of(object).count() == MOST_FIELDS {
            return Ok(None);
        }
        let (next, (is_used, held, store, stored_in)) =
            (self.objects[object].first, Default::default());
        let data = FieldData { offset, bytes, ty, next, is_used, held, store, stored_in };
        self.objects[object].first = self.fields.add(data)?;
        Ok(Some(self.objects[object].first))
    }

    fn named_in(&mut self, body: &Body, state: State) -> Step<Set> {
        let mut set = 0;
        for state in body.state_chain(state) {
            match self.in_states[state] {
                Some(known) => {
                    set = known;
                    break;
                }
                None => self.unseen.push(state)?,
            }
        }
        while let Some(state) = self.unseen.pop() {
            for &value in body.list(body.states[state].values) {
                set |= only(self.named(value, Object::NONE));
            }
            self.in_states[state] = Some(set);
        }
        Ok(set)
    }
}
