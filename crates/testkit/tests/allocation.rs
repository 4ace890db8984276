//! The parser, verifier, interpreter and passes when each allocation in turn fails, or room runs out.

use inlay_base::{Error, Limits};
use inlay_ir::interpret::{Interpreter, Stop};
use inlay_ir::text::{Cause, parse};
use inlay_ir::{Function, Module, Symbol};
use inlay_jit::inline::info::{ClassFacts, InfoError, InlineInfo, MethodFlags, Order, Selector};
use inlay_jit::{Builder, Passes};
use inlay_testkit::ration::{Rationed, digest, live_bytes, sweep};

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

#[test]
fn parsing_and_verifying_fail_cleanly() {
    let source = inlay_testkit::seeded_module(3, 40).to_string();
    let parse =
        |_: &mut ()| Ok(digest(parse(&source, &Default::default()).map_err(|error| error.cause)?)?);
    assert!(sweep(Cause::from(Error::OutOfMemory), || (), parse) > 50);
}

#[test]
fn inline_info_fails_cleanly() {
    const POOL: [&str; 4] = ["()V", "a", "b", "c"];
    let entry = |&name| (Selector { name, descriptor: POOL[0] }, MethodFlags::FINAL);
    let round_trip = |_: &mut ()| {
        let info =
            InlineInfo::new(ClassFacts::default(), POOL[1..].iter().map(entry), Order::Pair)?;
        let bytes = info.to_bytes(|text| Some(POOL.iter().position(|it| it == text)? as u16))?;
        Ok(InlineInfo::from_bytes(&bytes, |index| POOL.get(usize::from(index)).copied())?.0)
    };
    assert!(sweep(InfoError::OutOfMemory, || (), round_trip) >= 5);
}

#[test]
fn the_interpreter_fails_cleanly_and_still_works() {
    let source = "func @depth(n: i64) -> i64 {
        s = slot 64
        branch n, more, done(0)
    more:
        m = sub n, 1
        below = call @depth(m)
        here = add below, 1
        jump done(here)
    done(result: i64):
        return result
    }";
    let module = parse(source, &Default::default()).unwrap();
    let run = |it: &mut Interpreter| it.run(&module, &mut (), Symbol(0), &[40]).map(|all| all[0]);
    assert_eq!(run(&mut Interpreter::default()), Ok(40));
    assert!(sweep(Stop::OutOfMemory, Interpreter::default, run) > 5);
}

/// Functions that give every pass something to do.
fn each_function(mut work: impl FnMut(&Function)) {
    let objects = parse(include_str!("../../../tests/files/passes/objects.ir"), &Limits::default());
    let random = |seed| inlay_testkit::loops::unoptimised(&inlay_testkit::seeded_bytes(seed, 1000));
    let seeds = std::env::var("INLAY_SEEDS").map_or(12, |count| count.parse().unwrap());
    let modules: Vec<_> = (0..seeds).map(random).chain([objects.unwrap()]).collect();
    modules.iter().flat_map(Module::functions).for_each(|(_, function)| work(function));
}

fn optimised(function: &Function, limits: Limits, passes: Passes) -> Result<String, Error> {
    let mut b = Builder::with_limits(limits);
    b.set_passes(passes);
    b.optimize(function).map(Function::to_string)
}

#[test]
fn passes_fail_cleanly() {
    each_function(|function| {
        sweep(Error::OutOfMemory, Builder::new, |b| digest(b.optimize(function)?));
    });
}

#[test]
fn a_pass_that_has_no_room_is_left_out() {
    let mut left_out = 0;
    each_function(|function| {
        let best = optimised(function, Limits::default(), Passes::ALL);
        for kind in 0..3 {
            for most in 1.. {
                let mut limits = Limits::default();
                *[&mut limits.instructions, &mut limits.operands, &mut limits.blocks][kind] = most;
                if optimised(function, limits, Passes::NONE).is_err() {
                    continue;
                }
                let outcome = optimised(function, limits, Passes::ALL);
                assert!(outcome.is_ok(), "{outcome:?}\n{function}");
                if outcome == best {
                    break;
                }
                left_out += 1;
            }
        }
    });
    assert!(left_out > 100, "{left_out}");
}

#[test]
fn a_pass_takes_memory_in_proportion_to_the_function() {
    // Each loop is rotated, and its counter is read inside every loop of a deep nest.
    let taken = |count: usize| {
        let mut text = "func @f(p: i64, n: i32) {\n".to_string();
        for k in 0..count {
            text += &format!(
                "jump h{k}(0)\nh{k}(i{k}: i32):\nc{k} = icmp slt i{k}, n
                branch c{k}, t{k} weight 9, e{k} weight 1
                t{k}:\nj{k} = add i{k}, 1\njump h{k}(j{k})\ne{k}:\n"
            );
        }
        text.extend((0..count).map(|k| format!("jump n{k}\nn{k}:\n")));
        text.extend((0..count).map(|k| format!("store [p + {k}], i{k}\n")));
        text.extend((0..count).rev().map(|k| format!("branch n, n{k}, x{k}\nx{k}:\n")));
        let module = parse(&(text + "return\n}"), &Limits::default()).unwrap();
        let (mut b, before) = (Builder::new(), live_bytes());
        b.optimize(module.functions().next().unwrap().1).unwrap();
        live_bytes().wrapping_sub(before)
    };
    let (small, large) = (taken(400), taken(1600));
    assert!(large < 6 * small, "{small} and {large} bytes");
}
