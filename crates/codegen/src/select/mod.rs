//! Instruction selection: one backward walk from IR to the machine form.
//!
//! Users are seen before what they use. A value gets a virtual register when a user asks for one, and
//! an instruction whose value got none is skipped. So a target fuses an operand by simply reading it
//! and asking for its operands instead, and dead code costs nothing.

mod exits;
mod fuse;
mod transfer;
mod uses;

use inlay_base::{Error, Id, IdVec, Result, Span, Vec};
use inlay_ir::{Block, Body, Effect, Inst, Opcode, Pin, State, Type, Value};

pub(crate) use uses::Uses;

use crate::abi::Registers;
use crate::machine::{
    Constant, ConstantId, Kind, MBlock, MInst, Machine, Packed, Rules, VReg, VRegData,
};
use crate::reg::Reg;
use crate::{Environment, Settings, Target};

/// What a branch tests, and the operands that the branch itself reads.
#[derive(Clone, Copy, Debug)]
pub struct Test<C> {
    /// The target's condition.
    pub cond: C,
    /// The rules for `src`.
    pub rules: Rules,
    /// The sources.
    pub src: [VReg; 3],
}

impl<C> Test<C> {
    /// A test of the condition flags.
    #[inline]
    pub fn flags(cond: C) -> Self {
        Self { cond, rules: Rules::READS_FLAGS, src: [VReg::NONE; 3] }
    }

    /// A test of a register.
    #[inline]
    pub fn register(cond: C, src: VReg) -> Self {
        Self { cond, rules: Rules::NONE, src: [src, VReg::NONE, VReg::NONE] }
    }
}

/// The comparison behind a condition.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    /// Whether this integer is not zero (true) or is zero (false).
    NonZero(Value, bool),
    /// An `icmp`, `fcmp` or `overflows`.
    Predicate(Inst),
}

/// The output of selection.
pub(crate) struct Selection<T: Target> {
    pub machine: Machine,
    pub ops: Vec<T::Op>,
    pub conds: Vec<T::Cond>,
    vregs: IdVec<Value, VReg>,
    selected_states: IdVec<State, bool>,
}

impl<T: Target> Default for Selection<T> {
    fn default() -> Self {
        Self {
            machine: Machine::default(),
            ops: Vec::new(),
            conds: Vec::new(),
            vregs: IdVec::default(),
            selected_states: IdVec::default(),
        }
    }
}

impl<T: Target> Selection<T> {
    pub fn select(
        &mut self,
        target: T,
        body: &Body,
        uses: &mut Uses,
        settings: &Settings,
    ) -> Result<()> {
        let registers = target.registers();
        self.reset(body, registers)?;
        let (block, root, origin) = Default::default();
        let mut s = Selector {
            body,
            env: target.env(),
            registers,
            out: self,
            uses,
            settings,
            block,
            root,
            origin,
            repeated: false,
            error: None,
        };
        if let Some(crate::StackLimit::Pinned(pin, _)) = settings.stack_limit {
            s.pin(pin);
        }
        for block in body.blocks.ids().rev() {
            s.select_block(&target, block)?;
            if let Some(error) = s.error {
                return Err(error);
            }
        }
        // Each IR instruction's sequence went in backwards, like the instructions themselves.
        let machine = &mut self.machine;
        machine.insts.reverse();
        let len = machine.insts.len() as u32;
        for block in machine.blocks.iter_mut() {
            block.insts = Span { start: len - block.insts.end, end: len - block.insts.start };
        }
        Ok(())
    }

    /// Frees what only selecting needs, and the unused part of the largest tables.
    #[cold]
    pub fn trim(&mut self) {
        crate::compiler::free(&mut self.vregs);
        self.ops.trim();
        self.machine.insts.trim();
        self.machine.vregs.trim();
    }

    fn reset(&mut self, body: &Body, registers: &Registers) -> Result<()> {
        self.ops.clear();
        self.conds.clear();
        self.vregs.reset(body.insts.len(), VReg::NONE)?;
        self.selected_states.reset(body.states.len(), false)?;
        let m = &mut self.machine;
        m.insts.clear();
        m.state_lists
            .reset(if body.states.is_empty() { 0 } else { body.lists.len() }, VReg::NONE)?;
        m.blocks.reset(body.blocks.len(), MBlock::default())?;
        m.edge_args.reset(body.edges.len(), Span::default())?;
        m.lists.clear();
        m.constants.clear();
        m.transfers.clear();
        m.passed.clear();
        (m.outgoing_bytes, m.calls, m.changes_pins) = (0, false, false);
        m.vregs.clear();
        let scratch = [Type::I64, Type::F64].map(|ty| VRegData {
            ty,
            constant: ConstantId::NONE,
            block: Block::NONE,
        });
        m.vregs.extend(scratch)?;
        transfer::measure_incoming(body, registers, m)
    }
}

/// A target's view of selection. Methods do not return errors: the core collects them.
pub struct Selector<'a, T: Target> {
    /// The function.
    pub body: &'a Body,
    /// Where it will run.
    pub env: &'a Environment,
    registers: &'static Registers,
    out: &'a mut Selection<T>,
    uses: &'a mut Uses,
    settings: &'a Settings,
    block: Block,
    /// The instruction being selected.
    root: Value,
    origin: Value,
    /// Whether a comparison is being selected that other users will select too.
    repeated: bool,
    error: Option<Error>,
}

impl<'a, T: Target> Selector<'a, T> {
    /// The instruction that yields `value`.
    #[inline(always)]
    pub fn inst(&self, value: Value) -> &'a Inst {
        &self.body.insts[value]
    }

    /// The virtual register of `value`; none for an absent operand.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn reg(&mut self, value: Value) -> VReg {
        match self.out.vregs.lookup(value) {
            Some(&VReg::NONE) => self.first_reg(value),
            Some(&vreg) => vreg,
            None => VReg::NONE,
        }
    }

    #[inline]
    fn first_reg(&mut self, value: Value) -> VReg {
        let inst = self.inst(value);
        let vreg = match inst.op {
            Opcode::Const => self.constant(inst.ty, inst.imm),
            Opcode::SymbolAddr => self.rematerialised(inst.ty, Constant::Symbol(inst.symbol())),
            Opcode::SlotAddr => self.rematerialised(inst.ty, Constant::Slot(inst.slot())),
            _ => self.temp(inst.ty),
        };
        self.out.vregs[value] = vreg;
        vreg
    }

    /// Whether anything reads the value of the instruction being selected.
    pub fn is_used(&self, value: Value) -> bool {
        self.out.vregs[value] != VReg::NONE
    }

    /// A new virtual register, to be defined once.
    #[cfg_attr(not(small), inline)]
    #[cfg_attr(small, inline(never))]
    pub fn temp(&mut self, ty: Type) -> VReg {
        let added = self.out.machine.vregs.add(VRegData {
            ty,
            constant: ConstantId::NONE,
            block: Block::NONE,
        });
        self.note(added).unwrap_or_default()
    }

    /// A virtual register that holds a constant.
    pub fn constant(&mut self, ty: Type, bits: u64) -> VReg {
        self.rematerialised(ty, Constant::Bits(bits & ty.mask()))
    }

    fn rematerialised(&mut self, ty: Type, constant: Constant) -> VReg {
        let m = &mut self.out.machine;
        let added = m
            .constants
            .add(constant)
            .and_then(|constant| m.vregs.add(VRegData { ty, constant, block: Block::NONE }));
        self.note(added).unwrap_or_default()
    }

    /// The register of `pin`.
    #[inline]
    pub fn pin(&mut self, pin: Pin) -> Reg {
        if pin as u8 >= self.settings.pinned {
            let cause = "the settings do not pin this register";
            self.error.get_or_insert(Error::Invalid { operation: pin.name(), cause });
        }
        T::REGISTERS.pin(pin)
    }

    /// Appends an operation. `dst` is [`VReg::NONE`] if it yields nothing.
    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    pub fn emit<const N: usize>(&mut self, op: T::Op, rules: Rules, dst: VReg, src: [VReg; N]) {
        let kind = Kind::Op(Packed(self.out.ops.len() as u32));
        let pushed = self.out.ops.push(op);
        self.note(pushed);
        self.push(kind, rules, dst, src);
    }

    /// Appends an operation that yields a new virtual register of type `ty`.
    #[inline]
    pub fn compute<const N: usize>(
        &mut self,
        op: T::Op,
        rules: Rules,
        ty: Type,
        src: [VReg; N],
    ) -> VReg {
        let dst = self.temp(ty);
        self.emit(op, rules, dst, src);
        dst
    }

    #[inline(always)]
    fn note<V, E: Into<Error>>(&mut self, result: Result<V, E>) -> Option<V> {
        result.map_err(|error| self.error = Some(error.into())).ok()
    }

    #[cfg_attr(not(small), inline(always))]
    #[cfg_attr(small, inline(never))]
    fn push<const N: usize>(&mut self, kind: Kind, rules: Rules, dst: VReg, sources: [VReg; N]) {
        let mut src = [VReg::NONE; 3];
        src[..N].copy_from_slice(&sources);
        self.defines(dst);
        let inst = MInst {
            kind,
            rules,
            dst,
            src,
            origin: self.origin,
            dst_reg: Reg::NONE,
            src_regs: [Reg::NONE; 3],
        };
        let pushed = self.out.machine.insts.push(inst);
        self.note(pushed);
    }

    #[inline(always)]
    fn defines(&mut self, vreg: VReg) {
        if let Some(data) = self.out.machine.vregs.get_mut(vreg.index()) {
            data.block = self.block;
        }
    }

    fn select_block(&mut self, target: &T, block: Block) -> Result<()> {
        self.block = block;
        self.pass_arguments()?;
        let end = self.out.machine.insts.len();
        for value in self.body.blocks[block].insts.ids().rev() {
            let inst = self.inst(value);
            let wanted = self.out.vregs[value] != VReg::NONE || inst.must_run();
            if wanted && inst.op.effect() != Effect::Floating && !self.uses.is_absorbed(value) {
                self.sequence(value, |s| s.select_inst(target, value))?;
            }
        }
        match block.index().checked_sub(1).map(|before| self.body.terminator(Block::new(before))) {
            None => self.sequence(Value::new(0), Self::enter)?,
            Some(call) if self.inst(call).op == Opcode::TryCall => {
                self.sequence(call, |s| s.results_of_try(call))?;
            }
            Some(_) => {}
        }
        let start = self.out.machine.lists.len();
        for &param in self.body.block_params(block) {
            if self.uses.count(param) > 0 {
                let vreg = self.reg(param);
                self.defines(vreg);
                self.out.machine.lists.push(vreg)?;
            }
        }
        let m = &mut self.out.machine;
        m.blocks[block].insts = Span::new(end, m.insts.len());
        m.blocks[block].params = Span::new(start, m.lists.len());
        Ok(())
    }

    #[inline(always)]
    fn sequence(
        &mut self,
        root: Value,
        select: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        (self.root, self.origin, self.repeated) = (root, root, false);
        let start = self.out.machine.insts.len();
        select(self)?;
        let sequence = &mut self.out.machine.insts[start..];
        if sequence.len() > 1 {
            sequence.reverse();
        }
        Ok(())
    }

    fn pass_arguments(&mut self) -> Result<()> {
        for edge in self.body.edges_out(self.block) {
            let start = self.out.machine.lists.len();
            for &param in self.body.block_params(self.body.edges[edge].to) {
                if self.uses.count(param) > 0 {
                    let arg = self.reg(self.body.edge_arg(edge, param));
                    self.out.machine.lists.push(arg)?;
                }
            }
            self.out.machine.edge_args[edge] = Span::new(start, self.out.machine.lists.len());
        }
        Ok(())
    }

    #[inline(always)]
    fn select_inst(&mut self, target: &T, value: Value) -> Result<()> {
        let inst = self.inst(value);
        let operand = inst.args[0];
        match inst.op {
            Opcode::Arg | Opcode::Result => {}
            Opcode::Zext | Opcode::RefCast | Opcode::Allocated | Opcode::Boxed | Opcode::Wrap => {
                let clears = inst.op == Opcode::Wrap && !self.is_narrow(operand);
                let kind = if clears { Kind::Wrap } else { Kind::Copy };
                let (dst, src) = (self.reg(value), self.reg(operand));
                self.push(kind, Rules::REUSE | Rules::SLOT0, dst, [src]);
            }
            Opcode::GetPinned => {
                let (pin, dst) = (self.pin(inst.pin()), self.reg(value));
                self.push(Kind::ReadPinned(pin), Rules::NONE, dst, []);
            }
            Opcode::SetPinned => {
                let (pin, src) = (self.pin(inst.pin()), self.reg(operand));
                self.out.machine.changes_pins = true;
                self.push(Kind::WritePinned(pin), Rules::SLOT0, VReg::NONE, [src]);
            }
            Opcode::TrapIf | Opcode::DeoptIf | Opcode::Branch => {
                let Test { cond, rules, src } = target.select_test(self, operand);
                let index = self.out.conds.len() as u32;
                self.out.conds.push(cond)?;
                self.origin = value;
                let kind = match inst.op {
                    Opcode::Branch => Kind::Branch(Packed(index)),
                    Opcode::TrapIf => Kind::TrapIf(Packed(index), inst.trap_code()),
                    _ => self.prepare_exit(inst).map(|()| Kind::DeoptIf(Packed(index)))?,
                };
                self.push(kind, rules, VReg::NONE, src);
            }
            Opcode::Switch => {
                let (index, [first, second]) = (self.reg(operand), T::SWITCH_SCRATCH);
                self.push(Kind::Switch, Rules::NONE, VReg::NONE, [index, first, second]);
            }
            Opcode::Jump => self.push(Kind::Jump, Rules::NONE, VReg::NONE, []),
            Opcode::Trap => self.push(Kind::Trap(inst.trap_code()), Rules::NONE, VReg::NONE, []),
            Opcode::Call | Opcode::TryCall | Opcode::TailCall => self.call(value)?,
            Opcode::Return => self.leave(inst)?,
            Opcode::Deopt | Opcode::Watch => {
                self.prepare_exit(inst)?;
                let kind = if inst.op == Opcode::Watch { Kind::Watch } else { Kind::Deopt };
                self.push(kind, Rules::NONE, VReg::NONE, []);
            }
            _ => target.select(self, value),
        }
        Ok(())
    }
}
