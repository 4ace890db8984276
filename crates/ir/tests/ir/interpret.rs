//! The reference interpreter.

use inlay_ir::interpret::{Host, HostCall, Interpreter, Stop};
use inlay_ir::{SourcePos, Symbol, TrapCode};

/// Runs the first function of `source`.
fn run_with(interpreter: &mut Interpreter, source: &str, args: &[u64]) -> Result<Vec<u64>, Stop> {
    interpreter.run(&crate::module(source), &mut Doubler, Symbol(0), args).map(<[u64]>::to_vec)
}

fn run(source: &str, args: &[u64]) -> Result<Vec<u64>, Stop> {
    run_with(&mut Interpreter::default(), source, args)
}

fn trap(code: TrapCode, pos: u32) -> Result<Vec<u64>, Stop> {
    Err(Stop::Trap { code, function: Symbol(0), pos: SourcePos(pos) })
}

/// Its functions double the byte that their argument points to, and return all ones.
struct Doubler;

impl Host for Doubler {
    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        call.machine.slot_bytes(call.args[0], 1).ok_or(Stop::Host)?[0] *= 2;
        call.machine.pins[0] = 9;
        call.results.fill(u64::MAX);
        Ok(())
    }
}

fn countdown(call: &str) -> String {
    format!(
        "func fast @f(n: i32) {{
            s = slot 1000
            branch n, more, done
        more:
            m = sub n, 1
            {call}
        done:
            return
        }}"
    )
}

#[test]
fn calls_overflow_the_stack_and_tail_calls_do_not() {
    let (nested, tail) = (countdown("call @f(m)\n return"), countdown("tail_call @f(m)"));
    let mut interpreter = Interpreter::default();
    interpreter.max_depth = 10;
    assert_eq!(run_with(&mut interpreter, &nested, &[10]), trap(TrapCode::STACK_OVERFLOW, 0));
    assert_eq!(run_with(&mut interpreter, &nested, &[9]), Ok(vec![]));
    (interpreter.max_depth, interpreter.max_stack_bytes) = (1, 2000);
    assert_eq!(run_with(&mut interpreter, &tail, &[10_000]), Ok(vec![]));
    interpreter.max_depth = 10;
    assert_eq!(run_with(&mut interpreter, &nested, &[2]), trap(TrapCode::STACK_OVERFLOW, 0));
}

#[test]
fn fuel_ends_an_endless_loop() {
    let mut interpreter = Interpreter::default();
    interpreter.fuel = Some(1000);
    let endless = "func @f() {\n jump b\nb:\n jump b\n}";
    assert_eq!(run_with(&mut interpreter, endless, &[]), Err(Stop::OutOfFuel));
}

#[test]
fn edges_read_every_argument_before_writing_any() {
    let source = "func fast @f(a: i32, b: i32) -> i32, i32 {
        jump swap(a, b, 1)
    swap(x: i32, y: i32, again: i32):
        branch again, swap(y, x, 0), done
    done:
        return x, y
    }";
    assert_eq!(run(source, &[1, 2 | 7 << 32]), Ok(vec![2, 1]));
}

#[test]
fn only_c_functions_restore_pins() {
    let source = "func fast @f() -> i64, i64 {
        set_pinned pin2, 1
        call @keeps()
        a = get_pinned pin2
        call @sets()
        b = get_pinned pin2
        return a, b
    }
    func @keeps() {
        call @sets()
        return
    }
    func fast @sets() {
        set_pinned pin2, 5
        return
    }";
    assert_eq!(run(source, &[]), Ok(vec![1, 5]));
}

#[test]
fn a_bad_access_is_an_error_or_its_trap() {
    let load = |suffix| {
        format!("func @f(i: i64) {{\ns = slot 8\nt = slot 8\nx: i32 = load {suffix}\nreturn\n}}")
    };
    assert_eq!(run(&load("[s + i]"), &[4]), Ok(vec![]));
    assert!(matches!(run(&load("[s + i]"), &[5]), Err(Stop::BadAccess(_))));
    assert!(matches!(run(&load("[t + i]"), &[u64::MAX]), Err(Stop::BadAccess(_))));
    assert_eq!(run(&load("[i - 4]"), &[20]), Err(Stop::BadAccess(16)));
    assert_eq!(run(&load("[i] trap user1 at 6"), &[0]), trap(TrapCode::user(1).unwrap(), 6));
}

#[test]
fn externals_reach_slots_and_tail_calls_return_their_results() {
    let source = "func fast @f() -> i32, i64, i32 {
        s = slot 1
        store u8 [s], 21:i32
        ones: i32 = call @double(s)
        pin = get_pinned pin0
        call @relay(s)
        x: i32 = load u8 [s]
        return ones, pin, x
    }
    func fast @relay(p: i64) {
        tail_call @double:i64(p)
    }
    extern @double";
    assert_eq!(run(source, &[]), Ok(vec![0xffff_ffff, 0, 84]));
    let lone = Interpreter::default().run(&crate::module(source), &mut (), Symbol(0), &[]).err();
    assert_eq!(lone, Some(Stop::Undefined(Symbol(2))));
}

#[test]
fn bad_calls_are_errors() {
    let source = "func @f(n: i64) {\n p = add @f, n\n call p(1:i32)\n return\n}";
    assert_eq!(run(source, &[0]), Err(Stop::BadSignature(Symbol(0))));
    assert!(matches!(run(source, &[1]), Err(Stop::BadCallee(_))));
    assert_eq!(run(source, &[]), Err(Stop::BadSignature(Symbol(0))));
}
