//! The parser, verifier, interpreter and passes when each allocation in turn fails, or room runs out.

use inlay_base::{Error, Limits};
use inlay_ir::interpret::{Interpreter, Stop};
use inlay_ir::text::parse;
use inlay_ir::{Function, Module, Symbol};
use inlay_jit::{Builder, Passes};
use inlay_testkit::ration::{Rationed, live_bytes, with_allocations, with_one_failure};

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

#[test]
fn parsing_and_verifying_fail_cleanly() {
    let source = inlay_testkit::seeded_module(3, 40).to_string();
    let before = live_bytes();
    let attempts = (0..).map(|n| with_allocations(n, || parse(&source, &Default::default()).err()));
    let errors = attempts.map_while(|error| error).inspect(|error| {
        assert_eq!(error.cause, Error::OutOfMemory.into());
    });
    assert!(errors.count() > 50);
    assert_eq!(live_bytes(), before);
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
    for allowed in 0.. {
        let mut interpreter = Interpreter::default();
        let mut run = || interpreter.run(&module, &mut (), Symbol(0), &[40]).map(|all| all[0]);
        let first = with_allocations(allowed, &mut run);
        assert_eq!(run(), Ok(40));
        if first != Err(Stop::OutOfMemory) {
            assert!(first == Ok(40) && allowed > 5);
            break;
        }
    }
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
        let expected = optimised(function, Limits::default(), Passes::ALL).unwrap();
        for allowed in 0.. {
            let mut b = Builder::new();
            let (error, has_failed) = with_one_failure(allowed, || b.optimize(function).err());
            assert_eq!(error, has_failed.then_some(Error::OutOfMemory));
            assert_eq!(b.optimize(function).unwrap().to_string(), expected);
            if !has_failed {
                break;
            }
        }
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
