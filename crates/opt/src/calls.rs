//! Calls, tail calls and returns.

use inlay_base::{Id, Span};
use inlay_ir::{AliasClass, CallConv, CallData, Inst, Opcode, Signature, Symbol, Type, Value};

use crate::Label;
use crate::builder::{Builder, Step};

/// What a call goes to. Both a [`Symbol`] and a [`Value`] convert into it.
#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// A function that is named when the code is installed.
    Direct(Symbol),
    /// The function at the address in an `i64`.
    Indirect(Value),
}

impl From<Symbol> for Callee {
    fn from(symbol: Symbol) -> Self {
        Self::Direct(symbol)
    }
}

impl From<Value> for Callee {
    fn from(address: Value) -> Self {
        Self::Indirect(address)
    }
}

/// What else is known of a call.
#[derive(Clone, Copy, Debug)]
pub struct CallOptions {
    /// Where to go if the callee throws. Without a handler, the exception leaves this function too.
    /// A callee in the C convention cannot throw.
    pub handler: Option<Label>,
    /// The class of memory that the callee may write, if it writes any that this function reads.
    pub writes: Option<AliasClass>,
}

impl Default for CallOptions {
    fn default() -> Self {
        Self { handler: None, writes: Some(AliasClass::ANY) }
    }
}

/// The results of a call. After an error there are none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Values(Span);

impl Values {
    /// Result number `index`. If there is none, using the value is an error.
    #[inline]
    pub fn get(self, index: usize) -> Value {
        self.iter().nth(index).unwrap_or(Value::NONE)
    }

    /// Every result, in order.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        self.0.ids()
    }
}

impl Builder {
    /// Calls a function that has this signature.
    pub fn call(
        &mut self,
        callee: impl Into<Callee>,
        signature: Signature<'_>,
        args: &[Value],
    ) -> Values {
        self.call_with(callee, signature, args, CallOptions::default())
    }

    /// As [`call`](Self::call), with a handler or with a promise about memory.
    pub fn call_with(
        &mut self,
        callee: impl Into<Callee>,
        signature: Signature<'_>,
        args: &[Value],
        options: CallOptions,
    ) -> Values {
        let callee = callee.into();
        self.attempt(Values::default(), |b| b.call_and_continue(callee, signature, args, options))
    }

    /// Returns what the callee returns, without keeping this function's frame. Both functions must
    /// use the `fast` convention and have the same results.
    pub fn tail_call(
        &mut self,
        callee: impl Into<Callee>,
        signature: Signature<'_>,
        args: &[Value],
    ) {
        let callee = callee.into();
        self.attempt((), |b| {
            if (b.func.conv, signature.conv) != (CallConv::Fast, CallConv::Fast) {
                return Err(b.misuse("tail_call", "both functions must use the fast convention"));
            }
            if signature.results != &*b.func.results {
                return Err(b.misuse("tail_call", "the callee's results differ from the caller's"));
            }
            let signature = Signature { results: &[], ..signature };
            b.call_inst(Opcode::TailCall, callee, signature, args)?
                .map_or(Ok(()), |call| b.end_block(call))
        });
    }

    /// Returns `results` to the caller.
    pub fn ret(&mut self, results: &[Value]) {
        self.attempt((), |b| {
            let types = core::mem::take(&mut b.body().results);
            let checked = b.check_list(Opcode::Return, results, &types);
            b.body().results = types;
            checked?;
            if !b.is_reachable() {
                return Ok(());
            }
            let list = b.add_list(results)?;
            b.end_block(Inst::new(Opcode::Return, Type::I32, []).with_span(list))
        });
    }

    fn call_and_continue(
        &mut self,
        callee: Callee,
        signature: Signature<'_>,
        args: &[Value],
        CallOptions { handler, writes }: CallOptions,
    ) -> Step<Values> {
        if handler.is_some() && signature.conv == CallConv::C {
            return Err(self.misuse("try_call", "a callee in the C convention cannot throw"));
        }
        if writes == Some(AliasClass::READ_ONLY) {
            return Err(self.misuse("call", "a callee cannot write read-only memory"));
        }
        let Some(call) = self.call_inst(Opcode::Call, callee, signature, args)? else {
            let start = self.facts.len();
            for &ty in signature.results {
                // These stand in for results that never come. Each must be new, to form a run.
                self.new_constant(Inst::constant(ty, 0), 0)?;
            }
            return Ok(Values(Span::new(start, self.facts.len())));
        };
        self.body().calls[call.call()].writes = writes;
        self.number_call(writes);
        match handler {
            None => self.append(call).map(drop)?,
            Some(handler) => {
                self.end_with_handler(Inst { op: Opcode::TryCall, ..call }, handler)?
            }
        }
        self.append_positions(Opcode::Result, signature.results).map(Values)
    }

    /// Checks a call and, if it can be reached, records its details.
    fn call_inst(
        &mut self,
        op: Opcode,
        callee: Callee,
        signature: Signature<'_>,
        args: &[Value],
    ) -> Step<Option<Inst>> {
        self.require(op.name(), signature.check())?;
        self.check_list(op, args, signature.params)?;
        let (callee, address) = match callee {
            Callee::Direct(symbol) => (Some(symbol), Value::NONE),
            Callee::Indirect(address) => {
                if self.operand(op.name(), address)? != Some(Type::I64) {
                    return Err(self.misuse(op.name(), "the callee's address must be an i64"));
                }
                match &self.func.insts[address] {
                    inst if inst.op == Opcode::SymbolAddr => (Some(inst.symbol()), Value::NONE),
                    _ => (None, address),
                }
            }
        };
        if !self.is_reachable() {
            return Ok(None);
        }
        let (conv, results) = (signature.conv, signature.results.len() as u32);
        let args = self.add_list(args)?;
        let call = self.body().calls.add(CallData {
            callee,
            conv,
            args,
            results,
            writes: Some(AliasClass::ANY),
        })?;
        Ok(Some(Inst::new(op, Type::I32, [address]).with(call.index() as u64)))
    }
}
