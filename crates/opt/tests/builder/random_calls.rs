//! Random calls with random arguments. The builder must refuse them or make a valid function.
//!
//! A script is a list of seeds, one for each call. It grows by keeping the calls that were accepted,
//! so the bad ones are tried in the middle of long functions.

use fastrand::Rng;
use inlay_base::{Error, Id, Result};
use inlay_ir::{
    Access, AliasClass, CallConv, FloatCond, Function, IntCond, Opcode, Overflow, Pin, Signature,
    Slot, Symbol, TrapCode, Type, Value,
};
use inlay_opt::{Address, Builder, Callee, Label, Passes, Var};

use crate::verify;

const SIGNATURE: Signature = Signature::fast(Type::ALL, &[Type::I32]);

struct Caller<'a> {
    b: &'a mut Builder,
    rng: Rng,
    values: Vec<Value>,
    unbound: Vec<Label>,
    labels: usize,
    vars: usize,
}

impl Caller<'_> {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// As a rule one of the latest of `count` ids, and now and then any.
    fn id<I: Id>(&mut self, count: usize) -> I {
        I::new(match self.rng.u8(..30) {
            0 => u32::MAX as usize,
            1 => self.rng.usize(..2 * count + 2),
            _ => self.rng.usize(count.saturating_sub(6)..count.max(1)),
        })
    }

    fn value(&mut self) -> Value {
        match self.rng.u8(..8) {
            0 => Value::new(self.rng.usize(..self.values.len() + 20)),
            1 | 2 => self.b.arg(self.rng.usize(..=Type::ALL.len())),
            _ => {
                let index = self.id::<Value>(self.values.len()).index();
                self.values.get(index).copied().unwrap_or_default()
            }
        }
    }

    fn label(&mut self) -> Label {
        self.id(self.labels)
    }

    fn address(&mut self) -> Address {
        let (base, index) =
            (self.value(), if self.rng.bool() { self.value() } else { Value::NONE });
        let address = if self.rng.bool() { Address::new(base) } else { Address::pinned(Pin::P1) };
        let address = address
            .index(index, self.pick(&[0, 0, 1, 3, 4, 255]))
            .offset(self.pick(&[0, 0, 8, i32::MIN, i32::MAX]))
            .alias(self.pick(&[AliasClass::ANY, AliasClass(1), AliasClass::READ_ONLY]));
        if self.rng.bool() { address.trap(TrapCode::INTEGER_OVERFLOW) } else { address }
    }

    fn compute(&mut self) -> Value {
        let (op, ty, access) =
            (self.pick(Opcode::ALL), self.pick(Type::ALL), self.pick(Access::ALL));
        let (int_cond, float_cond) = (self.pick(IntCond::ALL), self.pick(FloatCond::ALL));
        let bits = self.pick(&[0, 0, 1, -1, 7, 32, i64::MIN, i64::from(i32::MAX)]);
        let (overflow, address) = (self.pick(Overflow::ALL), self.address());
        let ([x, y, z], slot) = ([(); 3].map(|()| self.value()), self.id::<Slot>(1));
        let b = &mut *self.b;
        match self.rng.u8(..18) {
            0 => b.unary(op, x),
            1 => b.binary(op, x, y),
            2 => b.binary(op, x, x),
            3 | 4 => b.binary_imm(op, x, bits),
            5 => b.convert(op, ty, x),
            6 => b.bitcast(ty, x),
            7 => b.constant(ty, bits as u64),
            8 => b.icmp_imm(int_cond, x, bits),
            9 => b.fcmp(float_cond, x, y),
            10 => b.select(x, y, z),
            11 => b.exact(overflow, x, y),
            12 => b.ftos_checked(ty, x),
            13 => b.load_narrow(ty, access, address),
            14 => b.load(ty, address),
            15 => b.slot_addr(slot),
            16 => b.symbol_addr(Symbol(bits as u32)),
            _ => b.get_pinned(Pin::P0),
        }
    }

    fn call(&mut self) {
        let args: Vec<_> = (0..self.rng.u8(..3)).map(|_| self.value()).collect();
        let params: Vec<_> = args.iter().map(|&v| self.b.type_of(v).unwrap_or(Type::I32)).collect();
        let results: Vec<_> = (0..self.rng.u8(..3)).map(|_| self.pick(Type::ALL)).collect();
        let conv = self.pick(CallConv::ALL);
        let signature = Signature { conv, params: &params, results: &results };
        let callees = [Callee::Direct(Symbol(3)), self.value().into()];
        let callee = self.pick(&callees);
        match self.rng.u8(..4) {
            0 => self.b.tail_call(callee, signature, &args),
            _ => self.values.extend(self.b.call(callee, signature, &args).iter()),
        }
    }

    fn new_label(&mut self) {
        let make =
            [Builder::label, Builder::label, Builder::loop_label, Builder::irreducible_label];
        let label = self.pick(&make)(self.b);
        self.unbound.push(label);
        self.labels += 1;
    }

    fn step(&mut self) {
        let (x, var, address) = (self.value(), self.id::<Var>(self.vars), self.address());
        let ([first, second, third], ty) = ([(); 3].map(|()| self.label()), self.pick(Type::ALL));
        if self.rng.bool() && !self.b.is_reachable() && !self.unbound.is_empty() {
            // Otherwise most of the function would be dead code.
            return self.b.bind(self.unbound.remove(self.rng.usize(..self.unbound.len())));
        }
        match self.rng.u8(..40) {
            0..=3 => self.new_label(),
            4..=9 => {
                self.b.bind(first);
                self.unbound.retain(|&label| label != first);
            }
            10 => self.b.jump(first),
            11 => self.b.branch_weighted(x, (first, 3), (second, u32::MAX)),
            12..=15 => {
                // This makes a label of its own.
                self.b.branch_if(x, first);
                self.labels += 1;
            }
            16 => self.b.switch(x, &[first, second, first][..self.rng.usize(..4)], third),
            17 => self.b.switch_weighted(x, &[first], second, &[(third, u32::MAX); 2]),
            18 | 19 => self.b.close_loop(first),
            20 => self.b.set_cold(first),
            21 if self.rng.bool() => self.vars = self.b.var(ty).index() + 1,
            21..=25 => self.b.set(var, x),
            26..=28 => self.values.push(self.b.get(var)),
            29 => self.b.store(x, address),
            30 => self.call(),
            31 => match self.rng.u8(..5) {
                0 => self.b.ret(&[x]),
                1 => self.b.trap(TrapCode::INTEGER_OVERFLOW),
                2 => self.b.trap_if(x, TrapCode::INTEGER_OVERFLOW),
                3 => self.b.set_pinned(Pin::P1, x),
                _ => _ = self.b.slot(self.rng.u32(..), self.rng.u32(..9)),
            },
            _ => {
                let value = self.compute();
                self.values.push(value);
            }
        }
    }
}

/// Makes the calls of a script, and then ends each path that they left open. Says if there was one.
fn play<'a>(b: &'a mut Builder, script: &[u64]) -> Result<(&'a Function, bool)> {
    b.begin(SIGNATURE);
    let vars = [Type::I32, Type::I64, Type::I32].map(|ty| b.var(ty)).len();
    let (values, unbound) = Default::default();
    let mut caller = Caller { b, rng: Rng::with_seed(0), values, unbound, labels: 0, vars };
    for &seed in script {
        caller.rng.seed(seed);
        caller.step();
    }
    let Caller { unbound, .. } = caller;
    let mut is_open = false;
    for label in [None].into_iter().chain(unbound.into_iter().map(Some)) {
        label.into_iter().for_each(|label| b.bind(label));
        is_open |= b.is_reachable();
        let result = b.get(Var::new(0));
        b.ret(&[result]);
    }
    Ok((b.finish()?, is_open))
}

#[test]
fn whatever_is_accepted_is_valid() {
    let (mut b, mut copier) = (Builder::new(), Builder::new());
    let mut plain = Builder::new();
    plain.set_passes(Passes::NONE);
    let (mut refused, mut blocks, mut params) = (0, 0, 0);
    for seed in 0..300 {
        let (mut rng, mut script) = (Rng::with_seed(seed), Vec::new());
        for _ in 0..250 {
            script.push(rng.u64(..));
            match play(&mut b, &script) {
                Ok((function, is_open)) => {
                    verify(function);
                    script.truncate(script.len() - usize::from(!is_open));
                }
                Err(error) => {
                    assert!(matches!(error, Error::Invalid { .. }), "{error}");
                    refused += 1;
                    script.pop();
                }
            }
        }
        let (function, _) = play(&mut b, &script).unwrap();
        assert_eq!(play(&mut Builder::new(), &script), Ok((function, true)), "seed {seed}");
        verify(copier.optimize(function).unwrap_or_else(|error| panic!("{error}\n{function}")));
        // Counted before the passes remove any, to show that the scripts have control flow.
        let (function, _) = play(&mut plain, &script).unwrap();
        blocks += function.blocks.len();
        params += crate::count(function, Opcode::Param);
    }
    assert!(refused > 10_000 && blocks > 3000 && params > 100, "{refused} {blocks} {params}");
}
