//! Calling conventions, on this machine.
//!
//! A caller in assembly enters a chain of compiled functions with random signatures, and the last of
//! those calls a callee in assembly. Both ends place values as a model of the ABI says, and fill all
//! else with noise. The interpreter says which values they must see.

mod model;
mod probe;

use std::cell::RefCell;
use std::rc::Rc;

use inlay_jit::ir::interpret::{Host, HostCall, Interpreter, Stop};
use inlay_jit::{
    Abi, Address, Builder, CallConv, Callee, CodeSpace, Compiler, Function, Image, Settings,
    Signature, StackLimit, Symbol, SystemMemory, Target, Type, Value, detect_host,
};
use inlay_testkit::Dice;
use inlay_testkit::check::hardened;
use inlay_testkit::contract::digest;

use self::model::Convention;
use self::probe::{ANSWER, State};
use crate::Seen;

/// The stack limit, which nothing reaches.
static LIMIT: u64 = 4096;

#[derive(Clone, Debug)]
struct Shape {
    conv: CallConv,
    params: Vec<Type>,
    results: Vec<Type>,
}

impl Shape {
    fn new(dice: &mut Dice<'_>, conv: CallConv, model: &Convention) -> Self {
        let most = dice.pick(&[4, 12, 30]);
        let (params, mut results) = (dice.types(most), dice.types(most));
        if conv == CallConv::C {
            results.truncate(dice.range(0..=model.most_results()) as usize);
            if results.len() == 2 {
                results = vec![dice.pick(&[Type::I64, Type::F64]); 2];
            }
        }
        Self { conv, params, results }
    }

    fn signature(&self) -> Signature<'_> {
        Signature { conv: self.conv, params: &self.params, results: &self.results }
    }
}

/// A value of each type: mostly from the pool, and now and then a constant.
fn choose(b: &mut Builder, dice: &mut Dice<'_>, pool: &[Value], types: &[Type]) -> Vec<Value> {
    let one = |&ty: &Type| {
        let found = dice.find(pool, |&value| b.type_of(value) == Some(ty));
        found.filter(|_| !dice.one_in(8)).unwrap_or_else(|| b.constant(ty, dice.bits(ty)))
    };
    types.iter().map(one).collect()
}

/// A function that calls the next in the chain, once or twice, with its arguments in another order.
fn link(
    dice: &mut Dice<'_>,
    [own, next]: &[Shape; 2],
    symbol: Symbol,
    seen: &mut Seen,
) -> Function {
    let b = &mut Builder::new();
    b.begin(own.signature());
    let mut pool: Vec<_> = (0..own.params.len()).map(|index| b.arg(index)).collect();
    if let Some(&first) = pool.first().filter(|_| dice.one_in(3)) {
        // The value goes through the far end of a frame that must be probed.
        let size = dice.pick(&[24, 4097, 9000, 70_001]);
        seen.note_if("a probe with every register in use", size > 8192 && pool.len() > 20);
        let slot = b.slot(size, 8);
        let place = Address::new(b.slot_addr(slot)).offset(dice.pick(&[0, size as i32 - 8]));
        b.store(first, place);
        pool.push(b.load(own.params[0], place.alias(inlay_jit::AliasClass(1))));
    }
    let callee = if dice.one_in(3) { Callee::from(b.symbol_addr(symbol)) } else { symbol.into() };
    let may_jump = [own.conv, next.conv] == [CallConv::Fast; 2] && own.results == next.results;
    let jumps = may_jump && !dice.one_in(4);
    for _ in 0..usize::from(!jumps) + usize::from(dice.one_in(4)) {
        let args = choose(b, dice, &pool, &next.params);
        pool.extend(b.call(callee, next.signature(), &args).iter());
    }
    let values = choose(b, dice, &pool, if jumps { &next.params } else { &own.results });
    if jumps {
        b.tail_call(callee, next.signature(), &values)
    } else {
        b.ret(&values)
    }
    seen.note_if("tail calls", jumps);
    b.finish().unwrap();
    b.take()
}

/// The arguments of each call that leaves the chain.
#[derive(Default)]
struct Calls(Vec<Vec<u64>>);

impl Host for Calls {
    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        let results = digest(call.args).into_iter().zip(call.signature.results);
        call.results.iter_mut().zip(results).for_each(|(to, (bits, ty))| *to = bits & ty.mask());
        self.0.push(call.args.to_vec());
        Ok(())
    }
}

fn read(state: &mut State, places: &[model::Place], types: &[Type]) -> Vec<u64> {
    places.iter().zip(types).map(|(&place, ty)| *state.at(place) & ty.mask()).collect()
}

/// Makes the callee note its arguments, and overwrite all that the convention lets it.
fn prepare_callee(model: Convention, shape: Shape, mut rng: fastrand::Rng) -> Rc<RefCell<Calls>> {
    let calls = Rc::<RefCell<Calls>>::default();
    let (noted, (places, words)) = (calls.clone(), model.arguments(&shape.params));
    ANSWER.set(Some(Box::new(move |state, is_aligned| {
        assert!(is_aligned, "the stack is misaligned at a call");
        let (args, before) = (read(state, &places, &shape.params), *state);
        *state = State::random(&mut rng);
        keep_preserved(&model, words, &before, state);
        for (place, bits) in model.results(&shape.results).into_iter().zip(digest(&args)) {
            *state.at(place) = bits;
        }
        noted.borrow_mut().0.push(args);
    })));
    calls
}

/// Copies what a callee with that many words of arguments must preserve.
fn keep_preserved(model: &Convention, words: usize, from: &State, to: &mut State) {
    to.stack[words..].copy_from_slice(&from.stack[words..]);
    let (from, to, kept) = (&from.registers, &mut to.registers, ..model.preserved_words);
    model.preserved_ints.iter().for_each(|&n| to.ints[n] = from.ints[n]);
    model
        .preserved_floats
        .iter()
        .for_each(|&n| to.floats[n][kept].copy_from_slice(&from.floats[n][kept]));
}

/// Checks one chain of calls.
pub fn check(bytes: &[u8], seen: &mut Seen) {
    let dice = &mut Dice::new(bytes);
    let target = if dice.one_in(3) { hardened(detect_host(), dice.any()) } else { detect_host() };
    let (mut env, mut settings) = (*target.env(), Settings::default());
    (env.abi, env.soft_float) = (dice.pick(&[Abi::Standard, Abi::Microsoft]), dice.one_in(4));
    let (model, mut rng) =
        (Convention::of(&env), fastrand::Rng::with_seed(dice.any::<u8>().into()));

    let mut shapes = vec![Shape::new(dice, CallConv::C, &model)];
    for _ in 0..dice.below(4) {
        let conv = dice.pick(&[CallConv::Fast, CallConv::Fast, CallConv::C]);
        let (mut shape, last) = (Shape::new(dice, conv, &model), &shapes[shapes.len() - 1]);
        if conv == CallConv::Fast && dice.one_in(2) {
            shape.results.clone_from(&last.results);
        }
        shapes.push(shape);
    }
    shapes.push(Shape::new(dice, CallConv::C, &model));
    let links = shapes.array_windows().zip(1..);
    let chain: Vec<_> = links.map(|(pair, next)| link(dice, pair, Symbol(next), seen)).collect();
    let [outside, limit] = [0, 1].map(|n| Symbol(chain.len() as u32 + n));
    let context = || chain.iter().fold(format!("{env:?}"), |text, it| format!("{text}\n{it}"));

    (settings.self_check, settings.frame_pointer) = (true, dice.any());
    settings.pinned = dice.below(5) as u8;
    settings.stack_limit = dice.one_in(2).then_some(StackLimit::Symbol(limit));
    let (mut compiler, mut image) = (Compiler::new(target.with_env(env)), Image::new());
    for (number, function) in (0..).zip(&chain) {
        let code = compiler.compile(function, &settings);
        image
            .append(Symbol(number), code.unwrap_or_else(|error| panic!("{error}\n{}", context())))
            .unwrap();
    }
    let callee = probe::callee as *const () as usize;
    let resolve = |symbol| {
        Some(if symbol == outside { callee } else { (&raw const LIMIT).expose_provenance() })
    };
    let mut space = CodeSpace::new(SystemMemory);
    let entry = space.install_image(&mut image, resolve).unwrap().address();
    seen.note_if("a callee beyond 128 MiB", entry.abs_diff(callee) > 128 << 20);

    let (first, mut before) = (&shapes[0], State::random(&mut rng));
    let ((places, words), mut expected) = (model.arguments(&first.params), Calls::default());
    let args = read(&mut before, &places, &first.params);
    let mut interpreter = Interpreter::default();
    let results = interpreter.run(&chain[..], &mut expected, Symbol(0), &args).unwrap();

    let (found, mut after) = (prepare_callee(model, shapes[chain.len()].clone(), rng), before);
    // SAFETY: the chain only moves its arguments about, and calls the callee from within the probe's frame.
    unsafe { probe::call(&mut after, entry) };
    assert_eq!(found.borrow().0, expected.0, "{}", context());
    assert_eq!(
        read(&mut after, &model.results(&first.results), &first.results),
        results,
        "{}",
        context()
    );
    let mut preserved = after;
    keep_preserved(&model, words, &before, &mut preserved);
    assert_eq!(after, preserved, "{}", context());
    seen.note_if("arguments on the stack", words > 4);
}
