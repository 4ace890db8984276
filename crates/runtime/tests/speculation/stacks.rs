//! Random stacks, through which a collection moves references and an exception is thrown.
//!
//! Each frame holds values of every type across its call, some of them its arguments, and writes
//! them out when it goes on. A collection adds a constant to each root, so a place that is missed,
//! visited twice or wrongly taken for a reference shows in the output.

use fastrand::Rng;
use inlay_ic::{Key, MethodId};
use inlay_inline::{
    Binding, CallSite, DefaultPolicy, Inliner, Location, MethodInfo, Methods, Target,
};
use inlay_ir::Type::{I64, Ref};
use inlay_ir::{Reason, Resume, Signature, SourcePos, Type, Value};
use inlay_opt::{Address, Builder, CallOptions};
use inlay_runtime::{CodeId, CodeInfo, Thrown};
use inlay_testkit::ration::with_allocations;

use crate::rig::*;

const MOVE: u64 = 1 << 40;
const MAX_VALUES: usize = 40;

/// How a frame reaches the next.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Link {
    Call,
    /// Through a function with this many arguments, which makes a tail call.
    Tail(usize),
    /// Through a helper that enters compiled code again.
    Helper,
    /// It deoptimises, and that helper enters compiled code again.
    Deopt,
}

#[derive(Clone, Debug)]
struct Layer {
    types: Vec<Type>,
    params: usize,
    link: Link,
    catches: bool,
}

fn initial(layer: usize, index: usize) -> u64 {
    (1 + layer * MAX_VALUES + index) as u64
}

/// The memory that frames read their values from and write them to.
struct Tables {
    input: Vec<u64>,
    output: Vec<u64>,
}

fn cell(b: &mut Builder, table: &[u64], layer: usize, index: usize) -> Address {
    Address::new(b.i64(table.as_ptr() as i64)).offset(8 * (layer * MAX_VALUES + index) as i32)
}

impl Tables {
    fn load(&self, b: &mut Builder, layer: usize, types: &[Type], from: usize) -> Vec<Value> {
        let load = |index| {
            let address = cell(b, &self.input, layer, index);
            b.load(types[index], address)
        };
        (from..types.len()).map(load).collect()
    }
}

impl Layer {
    fn signature(&self) -> Signature<'_> {
        Signature::fast(&self.types[..self.params], &[I64])
    }
}

fn random_layers(rng: &mut Rng) -> Vec<Layer> {
    let count = rng.usize(1..8);
    let mut from_rust = true;
    let layer = |number| {
        let len = [0, 2, 6, 12, MAX_VALUES][rng.usize(..5)];
        let types = (0..len).map(|_| if rng.bool() { Ref } else { Type::ALL[rng.usize(..5)] });
        let mut types: Vec<_> = types.collect();
        let mut params = rng.usize(..=len);
        if from_rust {
            types.splice(..len.min(1), [I64]);
            params = 1;
        }
        let links =
            [Link::Helper, Link::Deopt, Link::Call, Link::Call, Link::Tail(rng.usize(..24))];
        let link = links[rng.usize(..if number + 1 == count { 2 } else { 5 })];
        from_rust = matches!(link, Link::Helper | Link::Deopt);
        Layer { types, params, link, catches: link != Link::Deopt && rng.u8(..4) == 0 }
    };
    (0..count).map(layer).collect()
}

/// Installs a layer, which returns one more than its callee does, or 100 if it catches.
fn define(
    rig: &mut Rig,
    tables: &Tables,
    layers: &[Layer],
    number: usize,
    next: Option<CodeId>,
) -> CodeId {
    let layer = &layers[number];
    let next_args =
        |b: &mut Builder| tables.load(b, number + 1, layers[number + 1].signature().params, 0);
    let hop_params = vec![I64; if let Link::Tail(count) = layer.link { count } else { 0 }];
    let hop_signature = Signature::fast(&hop_params, &[I64]);
    let hop = matches!(layer.link, Link::Tail(_)).then(|| {
        rig.define(hop_signature, |b| {
            let args = next_args(b);
            b.tail_call(symbol(next.unwrap()), layers[number + 1].signature(), &args);
        })
    });
    rig.define(layer.signature(), |b| {
        let mut values: Vec<_> = (0..layer.params).map(|index| b.arg(index)).collect();
        values.extend(tables.load(b, number, &layer.types, layer.params));
        let leave = |b: &mut Builder, result| {
            for (index, &value) in values.iter().enumerate() {
                let address = cell(b, &tables.output, number, index);
                b.store(value, address);
            }
            b.ret(&[result]);
        };
        let handler = layer.catches.then(|| b.label());
        let options = CallOptions { handler, ..CallOptions::default() };
        let target = b.i64(next.map_or(0, CodeId::address) as i64);
        let following = b.i64(initial(number + 1, 0) as i64);
        b.set_pos(SourcePos(number as u32));
        let results = match layer.link {
            Link::Call => {
                let args = next_args(b);
                b.call_with(target, layers[number + 1].signature(), &args, options)
            }
            Link::Tail(count) => {
                b.call_with(symbol(hop.unwrap()), hop_signature, &vec![target; count], options)
            }
            Link::Helper => {
                let signature = Signature::runtime(&[I64, I64], &[I64]);
                b.call_with(HELPER, signature, &[target, following], options)
            }
            Link::Deopt => {
                let locals = [&[target, following][..], &values].concat();
                let state = state(b, number as u32, Resume::Execute, &locals);
                return b.deopt(state, Reason::UNREACHED);
            }
        };
        let result = b.binary_imm(inlay_ir::Opcode::Add, results.get(0), 1);
        leave(b, result);
        if let Some(handler) = handler {
            b.bind(handler);
            let caught = b.i64(100);
            leave(b, caught);
        }
    })
}

fn check(rng: &mut Rng) {
    let mut settings = settings();
    (settings.frame_pointer, settings.pinned) = (rng.bool(), rng.u8(1..=4));
    let (mut rig, layers, throws) = (Rig::with(settings), random_layers(rng), rng.bool());
    let input: Vec<_> = (0..layers.len() * MAX_VALUES).map(|index| initial(0, index)).collect();
    let tables = Tables { output: vec![0; input.len()], input };

    let (mut next, mut frames) = (None, Vec::new());
    for (number, layer) in layers.iter().enumerate().rev() {
        let code = define(&mut rig, &tables, &layers, number, next);
        let exits = layers[..number]
            .iter()
            .filter(|layer| matches!(layer.link, Link::Helper | Link::Deopt));
        if layer.link != Link::Deopt {
            frames.push((code, SourcePos(number as u32), 1 + exits.count()));
        }
        next = Some(code);
    }

    // Enters the next layer. Past the last, collects twice and returns or throws.
    let go_on = move |vm: &mut Vm, target: u64, argument: u64| {
        if target != 0 {
            return vm.call(target as usize, argument);
        }
        let found = vm.thread.frames().map(|frame| (frame.code(), frame.pos(), frame.depth()));
        assert_eq!(found.collect::<Vec<_>>(), frames);
        with_allocations(0, || (0..2).for_each(|_| vm.thread.roots(|root| *root += MOVE)));
        if throws { Err(Thrown) } else { Ok(0) }
    };
    let from_helper = go_on.clone();
    rig.vm.on_exit(move |vm, exit| {
        let result = from_helper(vm, exit.arg(0), exit.arg(1))?;
        exit.set_result(0, result);
        Ok(())
    });
    let expected_types: Vec<_> = layers.iter().map(|layer| layer.types.clone()).collect();
    rig.vm.on_deopt(move |vm, deopt| {
        let frame = deopt.frames().next().unwrap();
        let number = frame.location.pos as usize;
        let locals: Vec<_> = frame.locals.map(Option::unwrap).collect();
        let expected =
            expected_types[number].iter().enumerate().map(|(i, &ty)| (ty, initial(number, i)));
        assert!(locals[2..].iter().map(|value| (value.ty, value.bits)).eq(expected));
        let result = go_on(vm, locals[0].bits, locals[1].bits)?;
        Ok(deopt.finish(&[result + 1]))
    });

    let result = rig.vm.call(next.unwrap().address(), initial(0, 0));
    let mut expected = if throws { Err(Thrown) } else { Ok(0) };
    for (number, layer) in layers.iter().enumerate().rev() {
        expected = expected.map(|result| result + 1);
        expected = if layer.catches { expected.or(Ok(100)) } else { expected };
        let writes = expected.is_ok() && layer.link != Link::Deopt;
        for (index, &ty) in layer.types.iter().enumerate() {
            let value = initial(number, index) + if ty == Ref { 2 * MOVE } else { 0 };
            // SAFETY: the element is live. The read is volatile because compiled code wrote it.
            let found =
                unsafe { (&raw const tables.output[number * MAX_VALUES + index]).read_volatile() };
            assert_eq!(found, if writes { value } else { 0 }, "{number}, {index} of {layers:?}");
        }
    }
    assert_eq!(result, expected, "{layers:?}");
}

#[test]
fn references_move_and_exceptions_land_through_any_stack() {
    (0..300).for_each(|seed| check(&mut Rng::with_seed(seed)));
}

struct SmallMethods;

impl Methods for SmallMethods {
    fn info(&mut self, _: MethodId) -> MethodInfo {
        MethodInfo { size: 8, ..MethodInfo::default() }
    }

    fn resolve(&mut self, _: Location, _: Option<Key>) -> Option<MethodId> {
        None
    }
}

#[test]
fn a_frame_names_the_methods_that_are_inlined_in_it() {
    let at = |method, pos| Location { method: MethodId(method), pos };
    let (mut inliner, policy) = (Inliner::default(), DefaultPolicy::default());
    inliner.plan(&mut SmallMethods, &policy, None, MethodId(10)).unwrap();
    let mut inlining = inliner.begin(&policy, None).unwrap();
    let innermost =
        [(1, 11), (2, 12)].into_iter().fold(inlay_inline::Entry::ROOT, |caller, (pos, method)| {
            let call =
                CallSite { caller, pos, loop_depth: 0, known_args: false, closure_arg: false };
            let target = Target { method: MethodId(method), binding: Binding::Static, count: None };
            inlining.admit(&mut SmallMethods, call, target).unwrap().unwrap()
        });

    let mut rig = Rig::new();
    rig.settings.positions = true;
    let code = compile(&rig.settings, UNARY, |b| {
        b.set_pos(inliner.table().position(innermost, 3));
        let count = b.call(HELPER, Signature::runtime(&[], &[I64]), &[]).get(0);
        b.ret(&[count]);
    });
    let inner =
        rig.install(&code, CodeInfo { inlined: Some(inliner.table()), ..CodeInfo::default() });
    let outer = rig.assuming(&[], Some(inner.unwrap()));
    rig.vm.on_exit(move |vm, exit| {
        let trace: Vec<Vec<_>> =
            vm.thread.frames().map(|frame| frame.inlined().collect()).collect();
        assert_eq!(trace, [vec![at(12, 3), at(11, 2), at(10, 1)], vec![]]);
        let returns_to = vm.thread.frames().last().unwrap().return_address();
        assert_eq!(vm.cache().code_at(returns_to), Some(outer));
        let call = vm.thread.frames().next().unwrap().return_address() - 1;
        let chains = [call, returns_to, 0].map(|at| Vec::from_iter(vm.cache().inlined_at(at)));
        assert_eq!(chains, [trace[0].clone(), vec![], vec![]]);
        exit.set_result(0, trace.len());
        Ok(())
    });
    assert_eq!(rig.vm.call(outer.address(), 0), Ok(3));
    assert_eq!(rig.vm.thread.frames().count(), 0);
}
