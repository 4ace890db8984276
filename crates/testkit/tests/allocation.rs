//! The parser, verifier and interpreter when each allocation in turn fails.

use inlay_base::Error;
use inlay_ir::Symbol;
use inlay_ir::interpret::{Interpreter, Stop};
use inlay_ir::text::parse;
use inlay_testkit::ration::{Rationed, live_bytes, with_allocations};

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
