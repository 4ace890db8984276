//! Frame states and handlers, in the text form, the verifier and the interpreter.

use inlay_base::Id;
use inlay_ir::interpret::{Host, HostCall, HostDeopt, Interpreter, Stop};
use inlay_ir::verify::Verifier;
use inlay_ir::{
    Block, Body, CallConv, Reason, Resume, State, StateData, Symbol, Value, edit, text,
};

const PRINTED: &str = "\
func fast(v0: i32, v1: ref) -> i32 {
b0:
    state0 = state 1 2 in_call [v1, _] [1.5:f32]
    state1 = state 3 4 execute in state0 [] [v0]
    watch state1
    v2: i32 = try_call runtime @0(v0) writes none, b1, b2(v0) at 9
b1:
    deopt_if v2, state1, user3
    call fast @1() writes 7
    return v2
b2(v3: i32):
    state2 = state 3 5 throw in state0 [v3]
    deopt state2, unreached
}
";

#[test]
fn every_form_round_trips() {
    assert_eq!(crate::function(PRINTED).to_string(), PRINTED);
    assert_eq!(crate::function(PRINTED).try_clone().unwrap(), crate::function(PRINTED));
    for reason in (0..=u8::MAX).map(Reason) {
        assert_eq!(Reason::from_name(&reason.to_string()), Some(reason));
    }
}

#[test]
fn the_block_after_a_try_call_may_be_written_anywhere() {
    let (start, rest) = PRINTED.split_once("b1:").unwrap();
    let (returned, handler) = rest.trim_end_matches("}\n").split_once("b2(").unwrap();
    let swapped = format!("{start}b2({handler}b1:{returned}}}");
    assert_eq!(crate::function(&swapped).to_string(), PRINTED);
}

#[test]
fn inconsistent_text_is_refused_with_its_place() {
    for (from, to, expected) in [
        ("watch state1", "watch state2", "5:11: expected the name of a state from an earlier line"),
        ("watch state1", "watch state0", "5:5: watch: every frame but the innermost"),
        ("2 in_call", "2 execute", "5:5: watch: every frame but the innermost"),
        ("[] [v0]", "[] [v2]", "4:46: this value's definition does not dominate"),
        ("state0 [v3]", "state0 [v2]", "13:5: deopt: a"),
        ("1.5:f32", "1.5", "3:41: this literal needs a type"),
        ("return v2", "return state1", "10:12: a state is not a value"),
        ("user3", "user240", "8:26: expected a reason"),
        ("b2(v0)", "b2(v2)", "6:59: this value's definition does not dominate"),
        ("b1, b2(v0)", "b2(v0), b1", "6:15: try_call: the next block must have no parameters"),
        ("return v2", "jump b1", "6:15: try_call: the first edge must be the only one"),
        ("runtime @0", "c @0", "6:15: try_call: a callee in the C convention cannot throw"),
        ("@0(v0)", "@0(1.0:f64)", "6:15: try_call: a runtime call has at most six"),
        ("@0(v0)", "@0(v0, v0, v0, v0, v0, v0, v0)", "6:15: try_call: a runtime call has at most"),
        ("func fast", "func runtime", "1:1: function: only calls can use the runtime convention"),
    ] {
        let result = text::parse_function(&PRINTED.replace(from, to), &Default::default());
        let message = result.expect_err(expected).to_string();
        assert!(message.starts_with(expected), "{message}, not {expected}");
    }
}

fn state(body: &mut Body, index: usize) -> &mut StateData {
    &mut body.states[State::new(index)]
}

#[test]
fn an_inconsistent_state_is_named() {
    type Damage = fn(&mut Body);
    fn put(body: &mut Body, index: usize, value: Value) {
        let start = state(body, index).values.start;
        body.lists[start as usize] = value;
    }
    fn result(body: &Body) -> Value {
        Value::new(body.terminator(Block::new(0)).index() + 1)
    }
    let cases: &[(Damage, &str)] = &[
        (|b| b.states.truncate(2), "deopt: the immediate is out of range"),
        (|b| state(b, 0).parent = State::new(0), "watch: a frame's parent must have a lower"),
        (|b| state(b, 2).parent = State::new(1), "deopt: every frame but the innermost"),
        (|b| state(b, 2).resume = Resume::InCall, "deopt: every frame but the innermost"),
        (|b| state(b, 0).locals = 4, "watch: a frame has more locals than values"),
        (|b| state(b, 1).values.end = 99, "watch: a span lies outside its table"),
        (|b| put(b, 0, Value::new(99)), "watch: an operand does not exist"),
        (|b| put(b, 0, b.terminator(Block::new(0))), "watch: an operand yields no value"),
        (|b| put(b, 0, result(b)), "watch: an operand's definition does not dominate"),
        (|b| put(b, 2, result(b)), "deopt: an operand's definition does not dominate"),
        (|b| b.conv = CallConv::Runtime, "only calls can use the runtime convention"),
    ];
    for (damage, expected) in cases {
        let mut function = crate::function(PRINTED);
        damage(edit(&mut function));
        let message = Verifier::default().verify(&function).expect_err(expected).to_string();
        assert!(message.contains(expected), "{message}, not {expected}");
    }
}

/// Its functions throw unless their argument is zero. A deoptimisation returns 77, or throws.
#[derive(Default)]
struct Vm {
    invalidated: bool,
    seen: String,
}

impl Host for Vm {
    fn call(&mut self, call: HostCall<'_>) -> Result<(), Stop> {
        call.machine.pins[0] += 1;
        if call.args[0] == 0 { Ok(()) } else { Err(Stop::Throw) }
    }

    fn is_invalidated(&mut self, _: Symbol) -> bool {
        self.invalidated
    }

    fn deopt(&mut self, deopt: HostDeopt<'_>) -> Result<(), Stop> {
        let frames =
            deopt.frames.iter().map(|frame| (frame.method, frame.pos, frame.locals, frame.stack));
        self.seen = format!("{} {:?}", deopt.reason, frames.collect::<Vec<_>>());
        deopt.results[0] = 77 | 1 << 40;
        if deopt.reason == Reason::user(0) { Err(Stop::Throw) } else { Ok(()) }
    }
}

/// Runs `body` in a function that two others call in turn, of which the outer one catches.
fn run(vm: &mut Vm, body: &str, n: u64) -> Result<Vec<u64>, Stop> {
    let module = crate::module(&format!(
        "func fast @outer(n: i32) -> i32, i64 {{
            x = try_call @middle(n), next, done(-1)
        next:
            jump done(x)
        done(y: i32):
            pin = get_pinned pin0
            return y, pin
        }}
        func fast @middle(n: i32) -> i32 {{
            x = call @inner(n)
            y = add x, 100
            return y
        }}
        func fast @inner(n: i32) -> i32 {{
            caller = state 1 2 in_call [_, n]
            s = state 3 4 execute in caller [] [5:i64]
            {body}
            return 0
        }}
        func @leaf(n: i32) {{
            call runtime @helper(n)
            return
        }}
        extern @helper"
    ));
    Interpreter::default().run(&module, vm, Symbol(0), &[n]).map(<[u64]>::to_vec)
}

const CAUGHT: u64 = u32::MAX as u64;

#[test]
fn a_throw_reaches_the_nearest_handler_keeps_pins_and_cannot_leave_c() {
    let vm = &mut Vm::default();
    assert_eq!(run(vm, "call runtime @helper(n)", 0), Ok(vec![100, 1]));
    assert_eq!(run(vm, "call runtime @helper(n)", 1), Ok(vec![CAUGHT, 1]));
    let nearer = "try_call runtime @helper(n), next, caught\ncaught:\nreturn 5\nnext:";
    assert_eq!(run(vm, nearer, 1), Ok(vec![105, 1]));
    assert_eq!(run(vm, "call @helper(n)", 1), Err(Stop::Throw));
    assert_eq!(run(vm, "call @leaf(n)", 1), Err(Stop::Throw));
}

#[test]
fn a_deoptimisation_hands_over_its_frames_and_returns_or_throws() {
    let vm = &mut Vm::default();
    assert_eq!(run(vm, "watch s\ndeopt_if n, s, receiver", 0), Ok(vec![100, 0]));
    assert_eq!(run(vm, "deopt_if n, s, receiver", 9), Ok(vec![177, 0]));
    assert_eq!(
        vm.seen,
        "receiver [(3, 4, [], [Some((I64, 5))]), (1, 2, [None, Some((I32, 9))], [])]"
    );
    assert_eq!(run(vm, "deopt_if n, s, user0", 9), Ok(vec![CAUGHT, 0]));
    vm.invalidated = true;
    assert_eq!(run(vm, "watch s", 0), Ok(vec![177, 0]));
    assert!(vm.seen.starts_with("invalidated"));
}
