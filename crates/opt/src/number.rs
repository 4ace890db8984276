//! Value numbering and load forwarding.
//!
//! One direct-mapped table remembers recent instructions. An entry is only a suggestion, which is
//! compared with the instruction that it names, so the table never needs clearing or growing and a
//! collision only loses an optimisation. An entry left by an earlier function cannot change the
//! result: if it names a match, that match has written the same entry since. So an instruction that
//! could match, and is appended some other way, must go through `hide`.
//!
//! A load can reuse an earlier access if nothing in between may have written its bytes. Calls, loop
//! heads and stores without a class raise a floor that follows the control flow. Stores with a class
//! are judged by their place in the function, whichever path they are on.

use inlay_base::{Id, OutOfMemory, Span, Vec};
use inlay_ir::{Access, AliasClass, Block, Inst, Mem, Opcode, Type, Value};

use crate::Pass;
use crate::builder::{Builder, Step};

const TABLE_BITS: u32 = 12;
/// Alias classes that agree modulo this are treated as one.
const CLASSES: usize = 64;
/// How far back a store looks for one that it overwrites.
const STORE_REACH: usize = 48;

#[derive(Default)]
pub(crate) struct Numbering {
    table: Vec<Value>,
    /// The newest store of each class.
    last_store: Vec<Value>,
    last_store_of_any_class: Value,
    last_call: Value,
    /// The newest `allocating`, until its object is made.
    pub allocation: Value,
    /// Arithmetic before this instruction is computed again, to leave a loop its registers.
    pub floor: Value,
    /// How many checks and marked allocations the function has.
    pub checks: u32,
    pub objects: u32,
    /// The newest run of constants and parameters.
    pub floating: Span,
}

impl Numbering {
    pub fn begin(&mut self) -> Result<(), OutOfMemory> {
        (self.last_store_of_any_class, self.last_call) = (Value::new(0), Value::new(0));
        (self.allocation, self.floor) = (Value::NONE, Value::new(0));
        (self.checks, self.objects, self.floating) = (0, 0, Span::default());
        self.last_store.reset(CLASSES, Value::new(0))?;
        self.table.resize(1 << TABLE_BITS, Value::NONE)
    }

    #[inline(always)]
    pub fn note_floating(&mut self, value: Value) {
        let (run, index) = (&mut self.floating, value.index() as u32);
        *run = Span { start: if run.end == index { run.start } else { index }, end: index + 1 };
    }
}

#[inline(always)]
fn hash(op: Opcode, ty: Type, [a, b, c]: [Value; 3], imm: u64) -> usize {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let operands = a.index() as u64 ^ (b.index() as u64) << 20 ^ (c.index() as u64) << 40;
    let rest = (imm ^ imm >> 29).wrapping_add((op as u64) << 40 | (ty as u64) << 48);
    ((operands.wrapping_mul(ODD).rotate_left(23) ^ rest).wrapping_mul(ODD) >> (64 - TABLE_BITS))
        as usize
}

/// Loads and stores of one address share an entry.
#[inline(always)]
fn hash_address(inst: &Inst) -> usize {
    let [base, index, _] = inst.args;
    hash(Opcode::Load, Type::I32, [base, index, Value::NONE], inst.imm & Mem::ADDRESS_BITS)
}

impl Builder {
    /// The constant of type `ty` with the low bits of `bits`.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn int(&mut self, ty: Type, bits: u64) -> Step<Value> {
        let inst = Inst::constant(ty, bits);
        self.number_constant(inst, (u64::BITS - inst.imm.leading_zeros()) as u8)
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn number_constant(&mut self, inst: Inst, width: u8) -> Step<Value> {
        let old = self.numbering.table[hash(inst.op, inst.ty, inst.args, inst.imm)];
        let same = |old: &Inst| (old.op, old.ty, old.imm) == (inst.op, inst.ty, inst.imm);
        if self.func.insts.lookup(old).is_some_and(same) {
            return Ok(old);
        }
        self.new_constant(inst, width)
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub(crate) fn new_constant(&mut self, inst: Inst, width: u8) -> Step<Value> {
        let value = self.append_to(Block::new(0), inst, width)?;
        self.numbering.note_floating(value);
        self.numbering.table[hash(inst.op, inst.ty, inst.args, inst.imm)] = value;
        Ok(value)
    }

    /// Reuses an equal instruction that dominates this point, or else appends `inst`.
    #[inline]
    pub(crate) fn number(&mut self, inst: Inst) -> Step<Value> {
        let key = hash(inst.op, inst.ty, inst.args, inst.imm);
        let old = self.numbering.table[key];
        if self.func.insts.lookup(old) == Some(&inst)
            && self.control.dominance.covers(self.facts[old].block)
            && (self.facts[old].block == self.current
                || !self.is_cheap(&inst) && old >= self.numbering.floor)
        {
            return Ok(old);
        }
        let value = self.append_to(self.current, inst, self.width_of(&inst))?;
        self.numbering.table[key] = value;
        Ok(value)
    }

    /// Keeps `value` from being reused, even if an earlier function's entry happens to name it.
    pub(crate) fn hide(&mut self, value: Value) {
        let Inst { op, ty, args, imm } = self.func.insts[value];
        let entry = &mut self.numbering.table[hash(op, ty, args, imm)];
        if *entry == value {
            *entry = Value::NONE;
        }
    }

    /// Whether computing this again costs less than keeping it in a register between blocks.
    fn is_cheap(&self, inst: &Inst) -> bool {
        inst.op == Opcode::Add && self.constant_of(inst.args[1]).is_some()
    }

    /// Appends a `trap_if` or `deopt_if`, unless one on the same condition has already passed.
    pub(crate) fn number_check(&mut self, inst: Inst) -> Step {
        let key = hash(inst.op, inst.ty, inst.args, 0);
        let old = self.numbering.table[key];
        let passed = self
            .func
            .insts
            .lookup(old)
            .is_some_and(|old| old.op == inst.op && old.args == inst.args);
        if !passed || !self.dominates_here(old) {
            self.numbering.table[key] = self.append(inst)?;
            self.numbering.checks += 1;
        }
        Ok(())
    }

    /// Whether an instruction, with or without a value, has run on every path to here.
    pub(crate) fn dominates_here(&self, inst: Value) -> bool {
        let after =
            self.func.blocks.partition_point(|block| block.insts.start as usize <= inst.index());
        self.control.dominance.covers(Block::new(after - 1))
    }

    /// Reuses what an earlier access read or wrote, or else appends the load.
    #[inline]
    pub(crate) fn number_load(&mut self, load: Inst) -> Step<Value> {
        let key = hash_address(&load);
        let old = self.numbering.table[key];
        if let Some(&earlier) = self.func.insts.lookup(old)
            && earlier.has_address_of(&load)
            && let Some(value) = self.forward(old, &earlier, &load)?
        {
            return Ok(value);
        }
        let mem = load.mem();
        let bytes =
            if mem.access.is_signed() { load.ty.bytes() } else { mem.access.bytes(load.ty) };
        let value = self.append_to(self.current, load, bytes as u8 * 8)?;
        self.numbering.table[key] = value;
        Ok(value)
    }

    fn forward(&mut self, old: Value, earlier: &Inst, load: &Inst) -> Step<Option<Value>> {
        let (ty, mem, known) = (load.ty, load.mem(), earlier.mem());
        let floor = self.control.flow[self.current].memory_floor;
        let last_write = match mem.alias {
            AliasClass::READ_ONLY if known.alias == mem.alias => Value::new(0),
            AliasClass::ANY | AliasClass::READ_ONLY => {
                floor.max(self.numbering.last_store_of_any_class)
            }
            AliasClass(class) => floor.max(self.numbering.last_store[usize::from(class) % CLASSES]),
        };
        // A load that may fault must not lean on one that could be dropped.
        let as_safe = mem.trap.is_none() || earlier.must_run();
        if earlier.ty != ty || old < last_write || !as_safe {
            return Ok(None);
        }
        Ok(match earlier.op {
            Opcode::Load if known.access == mem.access => {
                self.control.dominance.covers(self.facts[old].block).then_some(old)
            }
            Opcode::Store
                if known.access.bytes(ty) >= mem.access.bytes(ty) && self.dominates_here(old) =>
            {
                Some(self.extend_low(earlier.args[2], mem.access)?)
            }
            _ => None,
        })
    }

    /// What a load of kind `access` reads where `value` was stored.
    pub(crate) fn extend(&mut self, value: Value, access: Access) -> Value {
        if self.is_reachable() {
            self.attempt(value, |b| b.extend_low(value, access))
        } else {
            value
        }
    }

    fn extend_low(&mut self, value: Value, access: Access) -> Step<Value> {
        let ty = self.facts[value].ty;
        match access {
            Access::Full => Ok(value),
            Access::S8 => self.fold(Inst::new(Opcode::Sext8, ty, [value])),
            Access::S16 => self.fold(Inst::new(Opcode::Sext16, ty, [value])),
            Access::S32 => {
                let low = self.fold(Inst::new(Opcode::Wrap, Type::I32, [value]))?;
                self.fold(Inst::new(Opcode::Sext, ty, [low]))
            }
            Access::U8 | Access::U16 | Access::U32 => {
                self.with_constant(Opcode::And, value, (1 << (8 * access.bytes(ty))) - 1)
            }
        }
    }

    /// Appends a store, and forgets what it may overwrite.
    #[inline]
    pub(crate) fn number_store(&mut self, store: Inst) -> Step<Value> {
        let value = self.append_to(Block::NONE, store, 0)?;
        let old = core::mem::replace(&mut self.numbering.table[hash_address(&store)], value);
        if old < value && value.index() - old.index() <= STORE_REACH {
            self.drop_if_overwritten(old, value);
        }
        self.note_write(value, store.mem().alias);
        Ok(value)
    }

    /// Removes `old`, if it is a store that nothing can see before the store `new` replaces it.
    fn drop_if_overwritten(&mut self, old: Value, new: Value) {
        let (first, last) = (&self.func.insts[old], &self.func.insts[new]);
        let bytes = |store: &Inst| store.mem().access.bytes(store.ty);
        let (Mem { alias, trap, .. }, between) = (first.mem(), old.index() + 1..new.index());
        let can_see = |inst: &Inst| match inst.op {
            Opcode::Load => inst.must_run() || alias.may_overlap(inst.mem().alias),
            Opcode::Store => inst.mem().trap.is_some(),
            _ => inst.must_run() || matches!(inst.op, Opcode::Anchor | Opcode::Allocating),
        };
        let is_dead = first.op == Opcode::Store
            && first.has_address_of(last)
            && trap.is_none()
            && last.mem().trap.is_none()
            && bytes(first) <= bytes(last)
            && old.index() >= self.func.blocks[self.current].insts.start as usize
            && !(**self.func.insts)[between].iter().any(can_see);
        if is_dead && self.gate.admits(Pass::DeadStores) {
            self.body().insts[old] = Inst::new(Opcode::Nop, Type::I32, []);
        }
    }

    /// Keeps later code from reusing what an allocation computed, which would tie it to that.
    pub(crate) fn forget_allocation(&mut self) {
        let first = core::mem::take(&mut self.numbering.allocation);
        for inst in self.func.insts.get(first.index()..).unwrap_or_default() {
            let key = match inst.op {
                Opcode::Load | Opcode::Store => hash_address(inst),
                Opcode::TrapIf | Opcode::DeoptIf => hash(inst.op, inst.ty, inst.args, 0),
                op if op.is_constant() => continue,
                op => hash(op, inst.ty, inst.args, inst.imm),
            };
            self.numbering.table[key] = Value::NONE;
        }
        self.checks.region = None;
    }

    #[inline]
    fn note_write(&mut self, writer: Value, class: AliasClass) {
        self.numbering.last_store_of_any_class = writer;
        match class {
            AliasClass::ANY => self.forget_memory(writer),
            AliasClass(class) => self.numbering.last_store[usize::from(class) % CLASSES] = writer,
        }
    }

    /// Forgets what the call that is appended next may change.
    pub(crate) fn number_call(&mut self, writes: Option<AliasClass>) {
        let call = self.facts.next_id();
        self.numbering.last_call = call;
        if let Some(class) = writes {
            self.note_write(call, class);
        }
    }

    /// Reuses a cast to or from a reference, if no object can have moved since.
    pub(crate) fn number_ref_cast(&mut self, cast: Inst) -> Step<Value> {
        let since = self
            .numbering
            .last_call
            .index()
            .max(self.func.blocks[self.control.enclosing].insts.start as usize);
        let operand = self.func.insts[cast.args[0]];
        if operand.op == Opcode::Const {
            return self.int(cast.ty, operand.imm);
        }
        if operand.op == Opcode::RefCast && cast.args[0].index() >= since {
            return Ok(operand.args[0]);
        }
        let key = hash(cast.op, cast.ty, cast.args, 0);
        let old = self.numbering.table[key];
        if self.func.insts.lookup(old) != Some(&cast)
            || old.index() < since
            || !self.control.dominance.covers(self.facts[old].block)
        {
            self.numbering.table[key] = self.append(cast)?;
        }
        Ok(self.numbering.table[key])
    }

    /// Forgets every access before `writer`.
    #[inline]
    pub(crate) fn forget_memory(&mut self, writer: Value) {
        self.control.flow[self.current].memory_floor = writer;
    }
}
