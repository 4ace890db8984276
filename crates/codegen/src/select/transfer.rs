//! Selection for the entry, calls and returns: putting values where a convention wants them.

use inlay_base::{Error, Result, Span};
use inlay_ir::{Body, CallConv, Inst, Opcode, Type, Value};

use super::Selector;
use crate::Target;
use crate::abi::{Assigner, Carriers, Passed, Registers};
use crate::machine::{Kind, Machine, Packed, Rules, Transfer, TransferData, VReg};
use crate::reg::RegSet;

pub(super) fn measure_incoming(
    body: &Body,
    registers: &Registers,
    machine: &mut Machine,
) -> Result<()> {
    let convention = registers.convention(body.conv);
    machine.incoming_arg_bytes = Assigner::area(&convention.args, body.params.iter().copied());
    let result_bytes = Assigner::area(&convention.results, body.results.iter().copied());
    machine.incoming_bytes = machine.incoming_arg_bytes + result_bytes;
    check_results("return", body.conv, result_bytes)
}

/// C returns what finds no register through a pointer, which the IR would have to spell out.
#[inline]
fn check_results(operation: &'static str, conv: CallConv, stack_bytes: u32) -> Result<()> {
    if conv == CallConv::C && stack_bytes > 0 {
        let cause = "the C convention of this environment returns at most one value";
        return Err(Error::Invalid { operation, cause });
    }
    Ok(())
}

/// The integer type that carries a float on a soft-float host.
fn bits_of(ty: Type) -> Type {
    if ty.is_wide() { Type::I64 } else { Type::I32 }
}

impl<T: Target> Selector<'_, T> {
    pub(super) fn enter(&mut self) -> Result<()> {
        let (conv, args) = (self.body.conv, Span::new(0, self.body.params.len()));
        let transfer = self.transfer(Kind::Entry, conv, Span::default())?;
        self.receive(transfer, &self.registers.convention(conv).args, args, |offset| {
            Kind::ReadArg(Packed(offset))
        })
    }

    pub(super) fn leave(&mut self, inst: &Inst) -> Result<()> {
        let conv = self.body.conv;
        let above_args = self.out.machine.incoming_arg_bytes;
        let uses = self.send(
            &self.registers.convention(conv).results,
            self.body.list(inst.span()),
            above_args,
        )?;
        self.transfer(Kind::Return, conv, uses).map(drop)
    }

    pub(super) fn call(&mut self, value: Value) -> Result<()> {
        let (body, inst) = (self.body, self.inst(value));
        let call = body.calls[inst.call()];
        let convention = self.registers.convention(call.conv);
        let (args, results) = (body.list(call.args), body.call_results(value));
        let arg_bytes = self.arg_bytes(inst);
        let result_bytes =
            Assigner::area(&convention.results, results.ids().map(|result| body.ty(result)));
        check_results(inst.op.name(), call.conv, result_bytes)?;

        let mut uses = self.send(&convention.args, args, 0)?;
        if let Some(address) = inst.args[0].some() {
            let address = self.reg(address);
            self.out.machine.passed.push((address, Passed::Reg(self.registers.callee)))?;
            uses.end += 1;
        }
        let (returns, catches) = (inst.op != Opcode::TailCall, inst.op == Opcode::TryCall);
        let is_safepoint = returns && call.conv != CallConv::C && self.settings.safepoints;
        if catches && !is_safepoint {
            let cause = "the settings turn off safepoints, which a throw needs";
            return Err(Error::Invalid { operation: inst.op.name(), cause });
        }
        let clobbers = if call.conv == CallConv::Runtime {
            let first =
                |all: &Carriers, count: usize| RegSet::of(&all.int[..count.min(all.int.len())]);
            let carriers =
                first(&convention.args, args.len()) | first(&convention.results, results.len());
            if catches || call.callee.is_none() {
                carriers | self.registers.callee
            } else {
                carriers
            }
        } else {
            self.registers.allocatable - convention.callee_saved
        };
        let transfer =
            self.transfer(if returns { Kind::Call } else { Kind::TailCall }, call.conv, uses)?;
        let m = &mut self.out.machine;
        m.transfers[transfer] = TransferData {
            callee: call.callee,
            arg_bytes,
            clobbers,
            is_safepoint,
            ..m.transfers[transfer]
        };
        m.outgoing_bytes = m.outgoing_bytes.max(arg_bytes + result_bytes);
        m.calls |= returns;
        m.blocks[self.block].calls += u32::from(returns && call.conv != CallConv::Runtime);
        m.changes_pins |= call.conv != CallConv::C;
        if catches { Ok(()) } else { self.receive_results(transfer, value, arg_bytes) }
    }

    /// Starts the block that the `try_call` returns to.
    pub(super) fn results_of_try(&mut self, call: Value) -> Result<()> {
        let inst = self.inst(call);
        let transfer =
            self.transfer(Kind::Results, self.body.calls[inst.call()].conv, Span::default())?;
        self.receive_results(transfer, call, self.arg_bytes(inst))
    }

    #[inline(always)]
    fn arg_bytes(&self, call: &Inst) -> u32 {
        let (body, call) = (self.body, &self.body.calls[call.call()]);
        let types = body.list(call.args).iter().map(|&arg| body.ty(arg));
        Assigner::area(&self.registers.convention(call.conv).args, types)
    }

    #[inline(always)]
    fn receive_results(&mut self, transfer: Transfer, call: Value, arg_bytes: u32) -> Result<()> {
        let carriers =
            &self.registers.convention(self.out.machine.transfers[transfer].conv).results;
        let read = |offset| Kind::ReadResult(Packed(arg_bytes + offset));
        self.receive(transfer, carriers, self.body.call_results(call), read)
    }

    fn transfer(
        &mut self,
        kind: fn(Packed<Transfer>) -> Kind,
        conv: CallConv,
        uses: Span,
    ) -> Result<Transfer> {
        let data = TransferData {
            uses,
            defs: Span::default(),
            conv,
            callee: None,
            arg_bytes: 0,
            clobbers: RegSet::EMPTY,
            is_safepoint: false,
        };
        let transfer = self.out.machine.transfers.add(data)?;
        self.push(kind(Packed(transfer)), Rules::NONE, VReg::NONE, []);
        Ok(transfer)
    }

    /// Lists where `values` must be. Their area of the stack starts at `base`.
    fn send(&mut self, carriers: &Carriers, values: &[Value], base: u32) -> Result<Span> {
        let start = self.out.machine.passed.len();
        let mut assigner = Assigner::new(carriers);
        for &value in values {
            let ty = self.body.ty(value);
            let place = match assigner.next(ty) {
                Passed::Stack(offset) => Passed::Stack(base + offset),
                reg => reg,
            };
            let mut vreg = self.reg(value);
            if carriers.soft && ty.is_float() && matches!(place, Passed::Reg(_)) {
                let float = core::mem::replace(&mut vreg, self.temp(bits_of(ty)));
                T::select_bitcast(self, bits_of(ty), vreg, float);
            }
            self.out.machine.passed.push((vreg, place))?;
        }
        Ok(Span::new(start, self.out.machine.passed.len()))
    }

    /// Defines those of `values` that are used, right after `transfer`.
    fn receive(
        &mut self,
        transfer: Transfer,
        carriers: &Carriers,
        values: Span,
        read: impl Fn(u32) -> Kind,
    ) -> Result<()> {
        let start = self.out.machine.passed.len();
        let from_c = self.out.machine.transfers[transfer].conv != CallConv::Fast;
        let mut assigner = Assigner::new(carriers);
        for value in values.ids() {
            let ty = self.body.ty(value);
            let (place, vreg) = (assigner.next(ty), self.out.vregs[value]);
            match place {
                _ if vreg == VReg::NONE => {}
                Passed::Stack(offset) => self.push(read(offset), Rules::NONE, vreg, []),
                Passed::Reg(_) => {
                    let mut arrives = vreg;
                    if from_c && ty == Type::I32 {
                        arrives = self.temp(Type::I64);
                        self.push(Kind::Wrap, Rules::REUSE | Rules::SLOT0, vreg, [arrives]);
                    } else if carriers.soft && ty.is_float() {
                        arrives = self.temp(Type::I64);
                        T::select_bitcast(self, ty, vreg, arrives);
                    }
                    self.defines(arrives);
                    self.out.machine.passed.push((arrives, place))?;
                }
            }
        }
        let m = &mut self.out.machine;
        m.transfers[transfer].defs = Span::new(start, m.passed.len());
        Ok(())
    }
}
