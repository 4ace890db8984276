//! Signatures, calls and the ways out of a function.

use inlay_ir::{AliasClass, CallConv, CallData, Inst, Opcode, Signature, Symbol, Type, Value};

use super::Gen;
use super::speculate::HEAP_CLASS;
use crate::contract::{External, MAIN_PARAMS};
use crate::dice::Dice;

/// The cost past which a function makes no more calls.
const MOST_COST: usize = 20_000;

/// What a caller must pass for a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Data,
    Buffer,
    /// How many times the function calls itself, from 0 to 3.
    Depth,
    /// The address of eight writable bytes.
    Pointer,
}

#[derive(Clone)]
pub struct Callee {
    symbol: Symbol,
    conv: CallConv,
    params: Vec<Type>,
    results: Vec<Type>,
    pub roles: Vec<Role>,
    pub is_main: bool,
    /// Whether it may collect and throw.
    pub uses_vm: bool,
    pub cost: usize,
}

impl Callee {
    fn new(symbol: Symbol, signature: Signature<'_>) -> Self {
        let (params, results) = (signature.params.to_vec(), signature.results.to_vec());
        let roles = vec![Role::Data; params.len()];
        let uses_vm = signature.conv == CallConv::Runtime;
        Self {
            symbol,
            conv: signature.conv,
            params,
            results,
            roles,
            is_main: false,
            uses_vm,
            cost: 0,
        }
    }

    pub fn main(dice: &mut Dice, symbol: Symbol, has_vm: bool) -> Self {
        let params = &MAIN_PARAMS[..dice.pick(&[3, 1, 5, 8, 14, 20])];
        let conv = if has_vm { CallConv::Fast } else { CallConv::C };
        let mut main = Self::new(symbol, Signature { conv, params, results: &[Type::I64] });
        (main.roles[0], main.is_main, main.uses_vm) = (Role::Buffer, true, has_vm);
        main
    }

    pub fn random(dice: &mut Dice, symbol: Symbol, earlier: &[Self], has_vm: bool) -> Self {
        use Type::{F64, I64, Ref};
        let (conv, most) = (dice.pick(&[CallConv::Fast, CallConv::C]), dice.pick(&[4, 20, 20]));
        let uses_vm = has_vm && !dice.one_in(4);
        let (conv, params) = (if uses_vm { CallConv::Fast } else { conv }, dice.types(most));
        // A tail call needs a callee with the same results.
        let twin = dice.find(earlier, |other| other.conv == CallConv::Fast);
        let results = match (conv, dice.below(4), twin) {
            (CallConv::Fast, 0 | 1, Some(twin)) => twin.results,
            (CallConv::Fast, 2, _) => dice.types(20),
            (CallConv::Fast, ..) => dice.types(3),
            (_, 0, _) => dice.pick(&[[I64, I64], [F64, F64], [Ref, I64]]).to_vec(),
            _ => dice.types(1),
        };
        let mut callee = Self::new(symbol, Signature { conv, params: &params, results: &results });
        callee.uses_vm = uses_vm;
        for (role, ty, odds) in [(Role::Buffer, I64, 2), (Role::Depth, Type::I32, 4)] {
            if dice.one_in(odds) {
                let position = dice.below(callee.params.len() + 1);
                callee.params.insert(position, ty);
                callee.roles.insert(position, role);
            }
        }
        callee
    }

    pub fn signature(&self) -> Signature<'_> {
        Signature { conv: self.conv, params: &self.params, results: &self.results }
    }

    /// The most activations that one call makes.
    pub fn activations(&self) -> usize {
        if self.roles.contains(&Role::Depth) { 4 } else { 1 }
    }
}

impl Gen<'_, '_> {
    pub fn address_of(&mut self, external: External) -> Value {
        self.symbol_addr(Symbol(external as u32))
    }

    fn symbol_addr(&mut self, symbol: Symbol) -> Value {
        self.emit(Inst::new(Opcode::SymbolAddr, Type::I64, []).with(symbol.0.into()))
    }

    /// Writes a call or tail call, direct or not. `depth` is the argument for a [`Role::Depth`].
    fn invoke(&mut self, mut op: Opcode, callee: &Callee, depth: Option<Value>) {
        let address = self.dice.one_in(3).then(|| {
            let address = self.symbol_addr(callee.symbol);
            if self.dice.one_in(4) { address } else { self.hidden(address) }
        });
        let args = callee.params.iter().zip(&callee.roles).map(|(&ty, role)| match role {
            Role::Data if ty == Type::Ref && callee.symbol.0 == External::Mix as u32 => {
                let reference = self.operand(ty);
                self.revealed(reference)
            }
            Role::Data => self.exact_operand(ty),
            Role::Buffer => self.buffer,
            Role::Depth => depth.unwrap_or_else(|| self.masked(ty, 3)),
            Role::Pointer => self.pointer(),
        });
        let args: Vec<_> = args.collect();
        let results = if op == Opcode::Call { &callee.results[..] } else { &[] };
        let call = CallData {
            callee: address.is_none().then_some(callee.symbol),
            conv: callee.conv,
            args: self.writer.list(&args),
            results: results.len() as u32,
            writes: Some(if callee.conv == CallConv::Runtime && self.dice.one_in(2) {
                HEAP_CLASS
            } else {
                AliasClass::ANY
            }),
        };
        self.cost += self.scope.trips * callee.cost;
        // An exception that leaves `@main` ends the run.
        if op == Opcode::Call
            && callee.uses_vm
            && !self.dice.one_in(if self.is_main { 12 } else { 2 })
        {
            op = Opcode::TryCall;
        }
        let inst = Inst::new(op, Type::I32, [address.unwrap_or_default()]);
        let write =
            |g: &mut Self, links| g.scope.pool.extend(g.writer.call(inst, call, results, links));
        if op == Opcode::TryCall { self.with_handler(write) } else { write(self, Vec::new()) }
    }

    fn affordable(&mut self, accept: impl Fn(&Callee) -> bool) -> Option<Callee> {
        let cheap = |callee: &Callee| self.cost + self.scope.trips * callee.cost <= MOST_COST;
        self.dice.find(&self.plan.callees, |callee| {
            cheap(callee) && (self.uses_vm || !callee.uses_vm) && accept(callee)
        })
    }

    pub fn call(&mut self) {
        if let Some(callee) = self.affordable(|_| true) {
            self.invoke(Opcode::Call, &callee, None);
        }
    }

    pub fn call_external(&mut self) {
        let external = self.dice.pick(&External::ALL[..External::Heap as usize]);
        self.call_to(external);
    }

    /// Calls one of the VM's helpers.
    pub fn call_helper(&mut self) {
        use External::{Collect, Invalidate, Make, Raise};
        let helper =
            if self.dice.one_in(7) { Invalidate } else { self.dice.pick(&[Collect, Make, Raise]) };
        if self.uses_vm {
            self.call_to(helper);
        }
    }

    fn call_to(&mut self, external: External) {
        let Some(signature) = external.signature() else { return };
        let mut callee = Callee::new(Symbol(external as u32), signature);
        if external == External::Poke {
            callee.roles[0] = Role::Pointer;
        }
        self.invoke(Opcode::Call, &callee, None);
    }

    /// Ends the block with a return or a tail call.
    pub fn leave(&mut self) {
        let (conv, results) = (self.writer.body.conv, self.writer.body.results.to_vec());
        let twin = |callee: &Callee| callee.conv == conv && callee.results == results;
        match self.affordable(twin) {
            Some(callee) if conv == CallConv::Fast && !self.dice.one_in(4) => {
                self.invoke(Opcode::TailCall, &callee, None);
            }
            _ => {
                let values: Vec<_> = results.iter().map(|&ty| self.exact_operand(ty)).collect();
                let values = self.writer.list(&values);
                let inst = Inst::new(Opcode::Return, Type::I32, []).with_span(values);
                self.writer.end(inst, Vec::new());
            }
        }
    }

    /// Writes the end of the function `me`, which calls itself until `depth` is zero.
    pub fn finish(&mut self, me: &Callee, depth: Option<Value>) {
        // `@main` reaches every function, so that each one runs.
        if me.is_main {
            for callee in self.plan.callees.clone() {
                self.invoke(Opcode::Call, &callee, None);
            }
        }
        self.log_unused(0);
        if let Some(depth) = depth {
            self.exit_if(depth, |g| {
                let (first, less) = (g.scope.pool.len(), g.with_constant(Opcode::Sub, depth, 1));
                if me.conv == CallConv::Fast && !g.dice.one_in(3) {
                    return g.invoke(Opcode::TailCall, me, Some(less));
                }
                g.invoke(Opcode::Call, me, Some(less));
                g.log_unused(first);
                g.leave();
            });
        }
        self.leave();
    }
}
