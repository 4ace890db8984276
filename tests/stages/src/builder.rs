//! Random calls with random arguments. The builder must refuse them, or make a valid function that
//! can be optimised and compiled.
//!
//! A script is a list of calls. It grows by keeping those that were accepted, so the bad ones are
//! tried in the middle of long functions.

use inlay_jit::ir::Id;
use inlay_jit::ir::verify::Verifier;
use inlay_jit::{
    Access, Address, AliasClass, Builder, CallConv, CallOptions, Callee, Error, FloatCond,
    FrameState, Function, IntCond, Label, MemoryOrder, Opcode, Overflow, Passes, Pin, Reason,
    Region, Result, Resume, Rmw, Signature, Slot, State, Symbol, TrapCode, Type, Value, Var, Watch,
};
use inlay_testkit::{Dice, seeded_bytes};

use crate::optimiser::optimiser;
use crate::{Seen, compile, count};

/// More than the choices of any one call.
const CALL_BYTES: usize = 96;
const MOST_CALLS: usize = 250;
const SIGNATURE: Signature = Signature::fast(Type::ALL, &[Type::I32]);

struct Caller<'a> {
    b: &'a mut Builder,
    dice: Dice<'a>,
    values: Vec<Value>,
    unbound: Vec<Label>,
    labels: usize,
    vars: usize,
    states: Vec<State>,
    watches: Vec<Watch>,
}

impl Caller<'_> {
    /// As a rule one of the latest of `count` ids, and now and then any.
    fn id<I: Id>(&mut self, count: usize) -> I {
        I::new(match self.dice.below(30) {
            0 => u32::MAX as usize,
            1 => self.dice.below(2 * count + 2),
            _ => count.saturating_sub(1 + self.dice.below(count.clamp(1, 6))),
        })
    }

    fn value(&mut self) -> Value {
        match self.dice.below(8) {
            0 => Value::new(self.dice.below(self.values.len() + 20)),
            1 | 2 => self.b.arg(self.dice.below(Type::ALL.len() + 1)),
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
            (self.value(), if self.dice.one_in(2) { self.value() } else { Value::NONE });
        let address =
            if self.dice.one_in(2) { Address::new(base) } else { Address::pinned(Pin::P1) };
        let address = address
            .index(index, self.dice.pick(&[0, 0, 1, 3, 4, 255]))
            .offset(self.dice.pick(&[0, 0, 8, i32::MIN, i32::MAX]))
            .alias(self.dice.pick(&[AliasClass::ANY, AliasClass(1), AliasClass::READ_ONLY]));
        if self.dice.one_in(2) { address.trap(TrapCode::INTEGER_OVERFLOW) } else { address }
    }

    fn compute(&mut self) -> Value {
        let (op, ty, access) =
            (self.dice.pick(Opcode::ALL), self.dice.pick(Type::ALL), self.dice.pick(Access::ALL));
        let (int_cond, float_cond) = (self.dice.pick(IntCond::ALL), self.dice.pick(FloatCond::ALL));
        let bits = self.dice.pick(&[0, 0, 1, -1, 7, 32, i64::MIN, i64::from(i32::MAX)]);
        let (overflow, address) = (self.dice.pick(Overflow::ALL), self.address());
        let ([x, y, z], slot) = ([(); 3].map(|()| self.value()), self.id::<Slot>(1));
        let (order, rmw) = (self.dice.pick(MemoryOrder::ALL), self.dice.pick(Rmw::ALL));
        let b = &mut *self.b;
        match self.dice.below(26) {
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
            17 => b.ftou_checked(ty, x),
            18 => b.atomic_load(ty, access, address, order),
            19 => b.atomic_rmw(rmw, x, access, address, order),
            20 => b.atomic_cas(x, y, access, address, order),
            21 => b.confine(x, y, z),
            22 => b.spend_fuel(address, bits as u32),
            23 => b.neg(x),
            24 => b.not(x),
            _ => b.get_pinned(Pin::P0),
        }
    }

    fn call(&mut self) {
        let args: Vec<_> = (0..self.dice.below(3)).map(|_| self.value()).collect();
        let params: Vec<_> = args.iter().map(|&v| self.b.type_of(v).unwrap_or(Type::I32)).collect();
        let results: Vec<_> = (0..self.dice.below(3)).map(|_| self.dice.pick(Type::ALL)).collect();
        let conv = self.dice.pick(CallConv::ALL);
        let signature = Signature { conv, params: &params, results: &results };
        let callees = [Callee::Direct(Symbol(3)), self.value().into()];
        let callee = self.dice.pick(&callees);
        match self.dice.below(4) {
            0 => self.b.tail_call(callee, signature, &args),
            1 => {
                let handler = self.dice.one_in(2).then(|| self.label());
                let writes =
                    self.dice.pick(&[None, Some(AliasClass(1)), Some(AliasClass::READ_ONLY)]);
                let options = CallOptions { handler, writes };
                self.values.extend(self.b.call_with(callee, signature, &args, options).iter());
            }
            _ => self.values.extend(self.b.call(callee, signature, &args).iter()),
        }
    }

    fn state(&mut self) -> State {
        let index = self.id::<State>(self.states.len());
        self.states.get(index.index()).copied().unwrap_or(index)
    }

    fn speculate(&mut self) {
        let (x, state) = (self.value(), self.state());
        let reason = self.dice.pick(&[Reason::user(0), Reason::PREDICATE, Reason::INVALIDATED]);
        match self.dice.below(12) {
            0 => self.b.deopt(state, reason),
            1 | 2 => self.b.deopt_if(x, state, reason),
            3 => self.watches.push(self.b.watch(state)),
            4 => self.b.anchor(state, reason),
            5 => self.b.unwatch(self.dice.find(&self.watches, |_| true).unwrap_or_default()),
            6 => self.b.allocating(),
            7 => self
                .values
                .push(self.dice.pick(&[Builder::allocated, Builder::boxed])(self.b, x, 7)),
            _ => {
                let values: Vec<_> = (0..self.dice.below(5)).map(|_| self.value()).collect();
                let (locals, stack) = values.split_at(self.dice.below(values.len() + 1));
                let (parent, resume) =
                    (self.dice.one_in(3).then_some(state), self.dice.pick(Resume::ALL));
                let frame = FrameState { parent, method: 1, pos: 2, resume, locals, stack };
                self.states.push(self.b.frame_state(frame));
            }
        }
    }

    fn store(&mut self, value: Value, address: Address) {
        let (access, order) = (self.dice.pick(Access::ALL), self.dice.pick(MemoryOrder::ALL));
        let [least, reach] = [(); 2].map(|()| self.dice.pick(&[8, 0, 1 << 32, 1 << 61, u64::MAX]));
        match self.dice.below(8) {
            0 => self.b.store_narrow(value, access, address),
            1 => self.b.atomic_store(value, access, address, order),
            2 => self.b.fence(order),
            3 | 4 => {
                let size = self.dice.one_in(2).then_some(address);
                self.b.check_bounds(
                    value,
                    reach,
                    Region { least, size, code: TrapCode::INTEGER_OVERFLOW },
                );
            }
            _ => self.b.store(value, address),
        }
    }

    fn new_label(&mut self) {
        let make =
            [Builder::label, Builder::label, Builder::loop_label, Builder::irreducible_label];
        let label = self.dice.pick(&make)(self.b);
        self.unbound.push(label);
        self.labels += 1;
    }

    fn step(&mut self) {
        let (x, var, address) = (self.value(), self.id::<Var>(self.vars), self.address());
        let ([first, second, third], ty) =
            ([(); 3].map(|()| self.label()), self.dice.pick(Type::ALL));
        if self.dice.one_in(2) && !self.b.is_reachable() && !self.unbound.is_empty() {
            // Otherwise most of the function would be dead code.
            return self.b.bind(self.unbound.remove(self.dice.below(self.unbound.len())));
        }
        match self.dice.below(48) {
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
            16 => self.b.switch(x, &[first, second, first][..self.dice.below(4)], third),
            17 => self.b.switch_weighted(x, &[first], second, &[(third, u32::MAX); 2]),
            18 | 19 => self.b.close_loop(first),
            20 => self.b.set_cold(first),
            21 if self.dice.one_in(2) => self.vars = self.b.var(ty).index() + 1,
            21..=25 => self.b.set(var, x),
            26..=28 => self.values.push(self.b.get(var)),
            29 | 32 => self.store(x, address),
            33..=37 => self.speculate(),
            30 => self.call(),
            31 => match self.dice.below(5) {
                0 => self.b.ret(&[x]),
                1 => self.b.trap(TrapCode::INTEGER_OVERFLOW),
                2 => self.b.trap_if(x, TrapCode::INTEGER_OVERFLOW),
                3 => self.b.set_pinned(Pin::P1, x),
                _ => {
                    _ = self.b.slot(
                        self.dice.any::<u32>() >> self.dice.below(32),
                        self.dice.range(0..=33),
                    )
                }
            },
            _ => {
                let value = self.compute();
                self.values.push(value);
            }
        }
    }
}

/// Makes the calls of a script, and gives the labels that are still unbound.
fn start(b: &mut Builder, script: &[Vec<u8>]) -> Vec<Label> {
    b.begin(SIGNATURE);
    let vars = [Type::I32, Type::I64, Type::I32].map(|ty| b.var(ty)).len();
    let (values, unbound, states, watches) = Default::default();
    let dice = Dice::new(&[]);
    let mut caller = Caller { b, dice, values, unbound, labels: 0, vars, states, watches };
    for call in script {
        caller.dice = Dice::new(call);
        caller.step();
    }
    caller.unbound
}

/// Makes the calls of a script, and then ends each path that they left open. Says if there was one.
fn play<'a>(b: &'a mut Builder, script: &[Vec<u8>]) -> Result<(&'a Function, bool)> {
    let unbound = start(b, script);
    let mut is_open = false;
    for label in [None].into_iter().chain(unbound.into_iter().map(Some)) {
        label.into_iter().for_each(|label| b.bind(label));
        is_open |= b.is_reachable();
        let result = b.get(Var::new(0));
        b.ret(&[result]);
    }
    Ok((b.finish()?, is_open))
}

/// Checks the script that `bytes` stand for. Each call takes three, which are its seed.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let (mut b, mut plain, mut script) = (Builder::new(), Builder::new(), Vec::new());
    let mut dice = Dice::new(bytes);
    let (variant, mut verifier) = (dice.any(), Verifier::default());
    for &[x, y, z] in dice.rest().as_chunks().0.iter().take(MOST_CALLS) {
        script.push(seeded_bytes(u32::from_le_bytes([x, y, z, 0]).into(), CALL_BYTES));
        match play(&mut b, &script) {
            Ok((function, is_open)) => {
                verifier.verify(function).unwrap_or_else(|error| panic!("{error}\n{function:#}"));
                script.truncate(script.len() - usize::from(!is_open));
            }
            Err(error) => {
                assert!(matches!(error, Error::Invalid { .. }), "{error}");
                seen.note("refused");
                script.pop();
            }
        }
    }
    let (function, _) = play(&mut b, &script).unwrap();
    assert_eq!(play(&mut Builder::new(), &script), Ok((function, true)));
    compile::anywhere(function, variant, seen);
    optimiser().optimize(function).unwrap_or_else(|error| panic!("{error}\n{function}"));
    // Wherever a script is cut off, what it left open is an error.
    start(&mut plain, &script[..script.len() / 2]);
    if let Ok(function) = plain.finish() {
        verifier.verify(function).unwrap_or_else(|error| panic!("{error}\n{function:#}"));
    }
    // Counted before the passes remove any, to show that the scripts have control flow. Without them
    // values have other numbers, so a script that guesses one may be refused.
    plain.set_passes(Passes::NONE);
    let function = match play(&mut plain, &script) {
        Err(Error::Invalid { .. }) => return,
        played => played.unwrap().0,
    };
    seen.add("blocks", function.blocks.len());
    seen.add("parameters", count(function, Opcode::Param));
    seen.add("guards", count(function, Opcode::DeoptIf));
}
