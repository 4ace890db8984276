//! Each kind of misuse is an error that names its cause, and the builder recovers from it.

use inlay_base::{Error, Id, Limit, Limits};
use inlay_ir::Type::{F32, F64, I32, I64, Ref};
use inlay_ir::{
    Access, FloatCond, Function, IntCond, Opcode, Overflow, Pin, Signature, Slot, SourcePos,
    Symbol, TrapCode, Value,
};
use inlay_opt::{Address, Builder, Label, Var};

use crate::verify;

/// The arguments of the function in which each misuse happens.
#[derive(Clone, Copy)]
struct Args {
    int: Value,
    long: Value,
    float: Value,
    object: Value,
}

const CALLEE: Symbol = Symbol(1);
const NOTHING: Signature = Signature::c(&[], &[]);

fn begin(b: &mut Builder) -> Args {
    b.begin(Signature::fast(&[I32, I64, F64, Ref], &[I32]));
    Args { int: b.arg(0), long: b.arg(1), float: b.arg(2), object: b.arg(3) }
}

/// A small function with a loop and a variable.
fn sample(b: &mut Builder) -> Function {
    let a = begin(b);
    let (var, head) = (b.var(I32), b.loop_label());
    b.bind(head);
    let old = b.get(var);
    let new = b.add(old, a.int);
    b.set(var, new);
    b.branch_if(new, head);
    b.ret(&[old]);
    verify(b.finish().unwrap());
    b.take()
}

fn error_of(mut b: Builder, work: impl FnOnce(&mut Builder, Args)) -> Error {
    let args = begin(&mut b);
    work(&mut b, args);
    b.ret(&[args.int]);
    let error = b.finish().expect_err("the function was accepted");
    assert!(b.take().blocks.is_empty());
    assert_eq!(sample(&mut b), sample(&mut Builder::new()));
    error
}

#[track_caller]
fn refuses<R>(expected: &str, work: impl FnOnce(&mut Builder, Args) -> R) {
    let error = error_of(Builder::new(), |b, args| drop(work(b, args)));
    assert!(matches!(error, Error::Invalid { .. }), "{error}");
    assert!(error.to_string().contains(expected), "{error}");
}

/// As [`refuses`], and also in code that nothing reaches.
#[track_caller]
fn always_refuses<R>(expected: &str, work: impl Fn(&mut Builder, Args) -> R) {
    refuses(expected, &work);
    refuses(expected, |b, args| {
        b.trap(TrapCode::INTEGER_OVERFLOW);
        work(b, args)
    });
}

#[test]
fn operands_of_the_wrong_type() {
    always_refuses("add: the operands must be integers", |b, a| b.add(a.int, a.long));
    always_refuses("add: the operands must be integers", |b, a| b.add(a.object, a.object));
    always_refuses("udiv: ", |b, a| b.binary_imm(Opcode::UDiv, a.float, 3));
    always_refuses("shl: ", |b, a| b.shl(a.int, a.float));
    always_refuses("fadd: ", |b, a| b.fadd(a.int, a.int));
    always_refuses("clz: ", |b, a| b.clz(a.float));
    always_refuses("fneg: ", |b, a| b.fneg(a.long));
    always_refuses("sub: ", |b, a| b.neg(a.float));
    always_refuses("sext: it does not convert", |b, a| b.sext(a.long));
    always_refuses("bitcast: ", |b, a| b.bitcast(F32, a.long));
    always_refuses("refcast: ", |b, a| b.bitcast(Ref, a.int));
    always_refuses("fabs: ", |b, a| b.ftos_checked(I32, a.int));
    always_refuses("ftou: ", |b, a| b.ftou_checked(F32, a.float));
    always_refuses("icmp: ", |b, a| b.icmp(IntCond::Ult, a.object, a.object));
    always_refuses("fcmp: ", |b, a| b.fcmp(FloatCond::Eq, a.float, a.long));
    always_refuses("overflows: ", |b, a| b.overflows(Overflow::ALL[0], a.int, a.long));
    always_refuses("select: the condition", |b, a| b.select(a.float, a.int, a.int));
    always_refuses("select: the two choices", |b, a| b.select(a.int, a.int, a.long));
    always_refuses("set_pinned: ", |b, a| b.set_pinned(Pin::P0, a.int));
    always_refuses("trap_if: ", |b, a| b.trap_if(a.object, TrapCode::INTEGER_OVERFLOW));
    always_refuses("branch: the condition", |b, a| {
        let label = b.label();
        b.branch_if(a.float, label);
    });
    always_refuses("switch: the index", |b, a| {
        let label = b.label();
        b.switch(a.long, &[], label);
    });
    always_refuses("set: the value's type", |b, a| {
        let var = b.var(I64);
        b.set(var, a.object);
    });
}

#[test]
fn opcodes_of_the_wrong_shape() {
    let cause = "does not build that kind";
    always_refuses(cause, |b, a| b.unary(Opcode::Add, a.int));
    always_refuses(cause, |b, a| b.binary(Opcode::Store, a.long, a.long));
    always_refuses(cause, |b, a| b.binary_imm(Opcode::FAdd, a.float, 1));
    always_refuses(cause, |b, a| b.convert(Opcode::Clz, I32, a.int));
}

#[test]
fn bad_addresses_and_slots() {
    always_refuses("load: the base", |b, a| b.load(I32, Address::new(a.int)));
    always_refuses("load: the base", |b, _| b.load(I32, Address::new(Value::NONE)));
    always_refuses("the index", |b, a| b.load(I32, Address::new(a.long).index(a.float, 0)));
    always_refuses("the index", |b, a| b.load(I32, Address::new(a.long).index(b.arg(9), 0)));
    always_refuses("the index", |b, a| b.store(a.int, Address::new(a.long).index(Value::NONE, 2)));
    always_refuses("by 3 at most", |b, a| b.load(I32, Address::new(a.long).index(a.int, 4)));
    always_refuses("narrow", |b, a| b.load_narrow(I32, Access::U32, Address::new(a.long)));
    always_refuses("narrow", |b, a| b.store_narrow(a.float, Access::U8, Address::new(a.long)));
    always_refuses("read-only", |b, a| b.store(a.int, Address::new(a.long).read_only()));
    for align in [0, 3, 32] {
        always_refuses("slot: the alignment", |b, _| b.slot(8, align));
    }
}

#[test]
fn calls_and_returns_that_differ_from_their_signature() {
    let takes_long = Signature::c(&[I64], &[I32]);
    always_refuses("call: the number", |b, _| b.call(CALLEE, takes_long, &[]));
    always_refuses("call: a value's type", |b, a| b.call(CALLEE, takes_long, &[a.object]));
    always_refuses("call: the callee's address", |b, a| b.call(a.int, NOTHING, &[]));
    always_refuses("call: the callee's address", |b, _| b.call(Value::NONE, NOTHING, &[]));
    always_refuses("call: ", |b, _| b.call(CALLEE, Signature::c(&[], &[I32, F64]), &[]));
    always_refuses("fast convention", |b, a| b.tail_call(CALLEE, takes_long, &[a.long]));
    always_refuses("results differ", |b, _| b.tail_call(CALLEE, Signature::fast(&[], &[]), &[]));
    always_refuses("return: the number", |b, _| b.ret(&[]));
    always_refuses("return: a value's type", |b, a| b.ret(&[a.long]));
    refuses("begin: ", |b, _| b.begin(Signature::c(&[], &[I64; 3])));
}

#[test]
fn ids_that_are_absent_or_foreign() {
    always_refuses("add: ", |b, a| b.add(a.int, b.arg(4)));
    always_refuses("clz: ", |b, _| {
        let missing = b.call(CALLEE, NOTHING, &[]).get(0);
        b.clz(missing)
    });
    always_refuses("not a value of this function", |b, a| b.add(Value::new(1000), a.int));
    refuses("not a value of this function", |b, a| {
        b.set_pinned(Pin::P0, a.long);
        b.clz(Value::new(4))
    });
    for index in [7, u32::MAX as usize] {
        let (label, foreign) = (Label::new(index), "not one of this function's");
        always_refuses(foreign, |b, _| b.get(Var::new(index)));
        always_refuses(foreign, |b, a| b.set(Var::new(index), a.int));
        always_refuses(foreign, |b, _| b.slot_addr(Slot::new(index)));
        always_refuses(foreign, |b, _| b.jump(label));
        always_refuses(foreign, |b, _| b.bind(label));
        always_refuses(foreign, |b, _| b.set_cold(label));
        always_refuses(foreign, |b, _| b.close_loop(label));
        always_refuses(foreign, |b, a| b.branch_unless(a.int, label));
        always_refuses(foreign, |b, _| {
            let (default, past_the_end) = (b.label(), b.i32(5));
            b.switch(past_the_end, &[label], default);
        });
        always_refuses(foreign, |b, a| {
            let default = b.label();
            b.switch_weighted(a.int, &[], default, &[(label, 1)]);
        });
    }
}

#[test]
fn values_from_one_arm_used_after_the_merge() {
    let uses: [fn(&mut Builder, Value); 5] = [
        |b, value| _ = b.clz(value),
        |b, value| _ = b.load(I32, Address::pinned(Pin::P0).index(value, 0)),
        |b, value| _ = b.call(CALLEE, Signature::c(&[I32], &[]), &[value]),
        |b, value| b.ret(&[value]),
        |b, value| {
            let var = b.var(I32);
            b.set(var, value);
        },
    ];
    for use_it in uses {
        refuses("not defined on every path", |b, a| {
            let join = b.label();
            b.branch_if(a.int, join);
            let value = b.clz(a.int);
            b.bind(join);
            use_it(b, value);
        });
    }
    refuses("not defined on every path", |b, a| {
        let (head, next) = (b.irreducible_label(), b.label());
        b.branch(a.int, head, next);
        b.bind(next);
        let late = b.clz(a.int);
        b.bind(head);
        b.clz(late)
    });
}

/// Each way to go to a label, which carries on afterwards.
const BRANCHES: [fn(&mut Builder, Value, Label); 3] = [
    |b, _, label| b.jump(label),
    |b, condition, label| b.branch_if(condition, label),
    |b, index, label| {
        let next = b.label();
        b.switch(index, &[label], next);
        b.bind(next);
    },
];

#[test]
fn branches_to_labels_that_do_not_accept_them() {
    for go in BRANCHES {
        for jumps_first in [false, true] {
            refuses("needs a loop label", |b, a| {
                let label = b.label();
                jumps_first.then(|| b.jump(label));
                b.bind(label);
                go(b, a.int, label);
            });
        }
        refuses("the loop is closed", |b, a| {
            let head = b.loop_label();
            b.bind(head);
            b.close_loop(head);
            go(b, a.int, head);
        });
        refuses("needs an irreducible label", |b, a| {
            let (head, side) = (b.loop_label(), b.label());
            b.branch_if(a.int, side);
            b.bind(head);
            b.bind(side);
            go(b, a.int, head);
        });
        refuses("nothing had reached", |b, a| {
            let (head, test) = (b.loop_label(), b.label());
            b.jump(test);
            b.bind(head);
            b.bind(test);
            go(b, a.int, head);
        });
        refuses("avoids the point where it was made", |b, a| {
            let join = b.label();
            b.branch_if(a.int, join);
            let head = b.irreducible_label();
            b.bind(join);
            go(b, a.int, head);
        });
        refuses("never bound", |b, a| {
            let label = b.label();
            go(b, a.int, label);
        });
    }
}

#[test]
fn labels_bound_closed_or_weighted_wrongly() {
    always_refuses("already bound", |b, _| {
        let label = b.label();
        b.bind(label);
        b.bind(label);
    });
    always_refuses("already bound", |b, _| {
        let label = b.label();
        b.bind(label);
        b.set_cold(label);
    });
    for (is_loop, is_bound, closes) in [(false, true, 1), (true, false, 1), (true, true, 2)] {
        always_refuses("not an open loop", |b, _| {
            let label = if is_loop { b.loop_label() } else { b.label() };
            is_bound.then(|| b.bind(label));
            (0..closes).for_each(|_| b.close_loop(label));
        });
    }
    refuses("a weight is for a label", |b, a| {
        let [case, default, other] = [(); 3].map(|()| b.label());
        b.jump(other);
        b.bind(other);
        b.switch_weighted(a.int, &[case], default, &[(other, 1)]);
    });
}

#[test]
fn finishing_at_the_wrong_time() {
    let mut b = Builder::new();
    let cause = |b: &mut Builder| b.finish().unwrap_err().to_string();
    assert_eq!(b.i32(1), Value::NONE);
    assert_eq!(cause(&mut b), "finish: no function was begun");
    begin(&mut b);
    assert!(b.take().blocks.is_empty());
    assert_eq!(cause(&mut b), "finish: the last block has no terminator");
    let args = begin(&mut b);
    b.ret(&[args.int]);
    assert!(b.finish().is_ok());
    assert_eq!(b.clz(args.int), Value::NONE);
    verify(&b.take());
    assert_eq!(cause(&mut b), "finish: no function was begun");
    let empty = b.optimize(&Function::default()).unwrap_err();
    assert_eq!(empty.to_string(), "optimize: the function is empty");
    assert_eq!(sample(&mut b), sample(&mut Builder::new()));
}

#[test]
fn the_first_error_and_its_position_are_kept() {
    let mut b = Builder::new();
    let a = begin(&mut b);
    b.set_pos(SourcePos(7));
    b.fneg(a.int);
    b.set_pos(SourcePos(8));
    b.unary(Opcode::Add, a.int);
    assert!(matches!(b.error(), Some(Error::Invalid { operation: "fneg", .. })));
    assert_eq!((b.pos(), b.is_reachable()), (SourcePos(7), false));
}

#[test]
fn functions_past_a_limit() {
    let exceeds = |limit, work: &dyn Fn(&mut Builder, Args)| {
        let mut limits = Limits::default();
        match limit {
            Limit::Instructions => limits.instructions = 40,
            Limit::Blocks => limits.blocks = 40,
            _ => limits.operands = 40,
        }
        assert_eq!(error_of(Builder::with_limits(limits), work), Error::Limit { limit, max: 40 });
    };
    exceeds(Limit::Instructions, &|b, a| _ = (0..40).fold(a.int, |value, _| b.mul(value, value)));
    exceeds(Limit::Instructions, &|b, _| (0..40).for_each(|n| _ = b.i32(n)));
    exceeds(Limit::Blocks, &|b, _| {
        for _ in 0..40 {
            let head = b.loop_label();
            b.bind(head);
        }
    });
    exceeds(Limit::Operands, &|b, a| {
        _ = b.call(CALLEE, Signature::c(&[I32; 41], &[]), &[a.int; 41])
    });
    exceeds(Limit::Operands, &|b, a| {
        let (case, default) = (b.label(), b.label());
        b.switch(a.int, [[case, default]; 21].as_flattened(), default);
    });
    exceeds(Limit::Operands, &|b, a| {
        let (var, join) = (b.var(I32), b.label());
        for n in 0..41 {
            let value = b.i32(n);
            b.set(var, value);
            let is_found = b.icmp(IntCond::Eq, a.int, value);
            b.branch_if(is_found, join);
        }
        b.bind(join);
        b.get(var);
    });
}

#[test]
fn a_foreign_label_is_not_taken_for_the_next_one() {
    let next = |b: &mut Builder| <inlay_opt::Label as Id>::new(b.label().index() + 1);
    let cause = "the label is not one of this function's";
    for branch in [Builder::branch_if, Builder::branch_unless] {
        always_refuses(cause, |b, a| {
            let label = next(b);
            branch(b, a.int, label);
        });
    }
    refuses(cause, |b, _| {
        let options = inlay_opt::CallOptions { handler: Some(next(b)), writes: None };
        b.call_with(CALLEE, Signature::fast(&[], &[]), &[], options)
    });
}
