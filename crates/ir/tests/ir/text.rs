//! Parsing and printing the text form.

use inlay_base::{Limit, Limits};
use inlay_ir::text::{Literal, parse, parse_function};
use inlay_ir::{Module, Symbol, Type};

use crate::{function, module};

/// Every form that the printer writes. Stored files look like this, so it must always parse.
const EVERY_FORM: &str = "\
version 1

extern @data
extern @log

func fast @all(v0: i32, v1: ref, v2: f32) -> f64, i32 {
    slot0 = slot 0 align 1
    slot1 = slot 4097 align 16
b0:
    v3: i64 = load s32 [v1 + v0 * 8 - 2147483648] alias 65534 trap user239 at 4294967295
    v4: f64 = load [pin3 + -1:i64 + 2147483647] readonly
    store u8 [4096 + @data], -1:i32 trap division_by_zero
    store [slot1], 0xffc00001:f32
    v5: i64 = shl 1, 3:i32
    v6: i32 = icmp ne 0:ref, 8
    v7: i32 = fcmp not_le -inf, v2
    v8: i32 = overflows umul v3, -9223372036854775808
    v9: f64 = select 1:i64, -0.0, 5e-324
    v10: f32 = utof 1:i64
    v11: i64 = get_pinned pin0
    set_pinned pin1, 0
    trap_if v8, stack_overflow at 3
    v12: i64, v13: i64 = call @log(nan:f64, slot0)
    call fast v12()
    call @log:i64(1e21:f32)
    switch v0, b1 weight 4294967295, [b2(v2, 0), =default, b2(0.1, 1) weight 2, =0, b3]
b1 cold:
    trap invalid_conversion at 9
b2(v14: f32, v15: i32):
    branch v15, b2(v10, v15), b4
b3:
    tail_call fast @all(v0, v1, v2)
b4:
    return 1.5, v15 at 7
}

func @nothing() {
b0:
    switch 0, b1, []
b1:
    return at 1
}
";

#[test]
fn every_form_round_trips() {
    assert_eq!(module(EVERY_FORM).to_string(), EVERY_FORM);
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let saved = format!("\u{feff}; note\r\n\r\n{}", EVERY_FORM.trim_end());
    let saved = saved.replace('\n', " ; remark\r\n").replace(", ", ",\r\n\t");
    assert_eq!(module(&saved).to_string(), EVERY_FORM);
    assert_eq!(module(&saved.replace('\n', "")).to_string(), EVERY_FORM);
    assert_eq!(module("").symbols().len(), 0);
}

#[test]
fn a_lone_function_keeps_its_symbols_numbers() {
    let source = "func() -> i64 {\nb0:\n    call @4000000000()\n    return @7\n}\n";
    let function = function(source);
    assert_eq!(function.calls.first().unwrap().callee, Some(Symbol(4_000_000_000)));
    assert_eq!(function.to_string(), source);
}

#[test]
fn names_are_free_and_types_are_inferred() {
    let function = function(
        "func(at: i64, pin0: i64, inf: f32, fast: i64) -> i64 {
            unused: i32 = const 9
            größe = sub 1, at
            load = wrap größe
            slot: f32 = load [pin0-4]
            %x.1 = fadd slot, inf
            call fast(%x.1)
            switch load, cold, [default, =0]
        cold:
            jump default
        default:
            return at
        }",
    );
    let expected = "func(v0: i64, v1: i64, v2: f32, v3: i64) -> i64 {
b0:
    v4: i64 = sub 1, v0
    v5: i32 = wrap v4
    v6: f32 = load [v1 - 4]
    v7: f32 = fadd v6, v2
    call v3(v7)
    switch v5, b1, [b2, =0]
b1:
    jump b2
b2:
    return v0
}
";
    assert_eq!(function.to_string(), expected);
}

#[test]
fn blocks_are_reordered_only_if_they_must_be() {
    let kept =
        "func(v0: i32) {\nb0:\n    branch v0, b2, b1\nb1:\n    return\nb2:\n    jump b1\n}\n";
    assert_eq!(function(kept).to_string(), kept);
    let shuffled = "func(x: i32) -> i32 {
        jump first
    last:
        z = add y, k
        return z
    dead:
        k: i32 = const 3
        jump last
    first:
        y = clz x
        jump last
    }";
    let sorted = "func(v0: i32) -> i32 {
b0:
    jump b1
b1:
    v1: i32 = clz v0
    jump b2
b2:
    v2: i32 = add v1, 3
    return v2
}
";
    assert_eq!(function(shuffled).to_string(), sorted);
}

#[test]
fn literals_keep_every_bit() {
    let mut rng = fastrand::Rng::with_seed(0);
    for _ in 0..20_000 {
        let ty = *rng.choice(Type::ALL).unwrap();
        let bits = (rng.u64(..) >> rng.u32(..64)) ^ rng.choice([0, u64::MAX]).unwrap();
        let literal = Literal { ty, bits: bits & ty.mask() };
        assert_eq!(Literal::parse(ty, &literal.to_string()), Ok(literal));
    }
    // Just above a tie, which rounding by way of an f64 would miss.
    assert_eq!(Literal::parse(Type::F32, "16777217.000000001").unwrap().bits, 0x4b80_0001);
    assert_eq!(Literal::parse(Type::I32, "4294967295").unwrap().bits, 0xffff_ffff);
    for text in ["4294967296", "-2147483649", "0x100000000", "--1", "1.0", "", "0x"] {
        assert!(Literal::parse(Type::I32, text).is_err(), "{text}");
    }
    for text in ["1e39", "infinity", "--1", "0x100000000"] {
        assert!(Literal::parse(Type::F32, text).is_err(), "{text}");
    }
}

fn error(source: &str) -> String {
    parse(source, &Limits::default()).expect_err(source).to_string()
}

#[test]
fn errors_in_a_body_give_place_and_cause() {
    let cases = [
        ("x = frob a", "2:5: expected an instruction (at `frob`)"),
        ("x = add a", "2:10: expected `,` (at the end of the line)"),
        ("é = add a, b", "2:12: unknown value (at `b`)"),
        ("a = clz a", "2:1: this name is already defined"),
        ("x = add x, a", "2:9: this value's definition does not dominate"),
        ("x = add 1, 2", "2:9: this literal needs a type"),
        ("x = add a, 1:i64", "2:5: add: the operands must be integers of one type"),
        ("x = add a, 0x1ffffffff", "2:12: the number does not fit its type"),
        ("x = add a:i64, a", "2:9: the value has another type"),
        ("x = stof a", "2:5: the result needs a type"),
        ("x: i33 = clz a", "2:4: expected a type"),
        ("add a, a", "2:1: this instruction needs one name"),
        ("x = const a", "2:11: expected a literal"),
        ("x: i32 = load [0 + 2147483648]", "2:20: expected an offset that fits"),
        ("store [0], a readonly", "2:1: store: a store cannot be read-only"),
        ("trap_if a, user240", "2:12: expected a trap code"),
        ("s = slot 8 align 3", "2:5: the alignment must be"),
        ("jump nowhere\nb:", "2:6: unknown block"),
        ("e:\njump e\nb:", "3:6: no edge may lead to the entry block"),
        ("jump b(a)\nb:", "2:6: the number of arguments differs"),
        ("jump b(a)\nb(x: f32):", "2:8: the argument's type differs"),
        ("x = clz a\nb:", "3:1: the block above must end in a terminator"),
        ("jump b\nb: return", "3:1: a label stands on a line of its own"),
        ("return", "3:1: expected a label"),
        ("return a\nb:", "2:1: the values must match the function's results"),
        ("switch a, b, [=0]\nb:", "2:16: expected `default` or the number of an earlier case"),
        ("branch a, b, c\nb:\nx = clz a\njump c\nc:\ny = ctz x", "7:5: ctz: an operand's def"),
        ("call @missing()", "2:6: unknown symbol"),
        ("call @f()", "2:6: wrong number of arguments"),
        ("call @f(1:i64)", "2:9: the argument's type differs"),
        ("call fast @f(a)", "2:11: the callee has another convention"),
        ("call @g()", "2:6: each result needs one name"),
        ("x: i32 = call @g()", "2:1: the result's type differs"),
        ("tail_call @g()\nb:", "2:11: the callee has other results"),
        ("tail_call @f(a)\nb:", "2:1: tail_call: the caller and the callee must both"),
    ];
    for (body, expected) in cases {
        let callee = "func fast @g() -> f32 {\nreturn 1\n}";
        let message = error(&format!("func @f(a: i32) {{\n{body}\nreturn\n}}\n{callee}"));
        assert!(message.starts_with(expected), "{message}, not {expected}");
    }
}

#[test]
fn errors_in_a_file_give_place_and_cause() {
    let cases = [
        ("version 2\n?", "1:9: this release reads only version 1"),
        ("\u{feff}(module)", "1:1: expected `func` or `extern`"),
        ("\0asm", "1:1: expected `func` or `extern` (at `\\0`)"),
        ("extern @a\r\nextern @a", "2:8: symbol: the name is already taken"),
        ("func @f() {\nreturn\n\nfunc @g() {\nreturn\n}", "1:6: this function has no closing"),
        ("; note\r\rextern @a\r\n\nextern @a", "5:8: symbol: the name is already taken"),
        ("func @f() {\n}", "2:1: a function needs a block"),
        ("func @f() -> i32, i32 {\nreturn 1, 2\n}", "1:6: the C convention returns at most"),
    ];
    for (source, expected) in cases {
        assert!(error(source).starts_with(expected), "{}, not {expected}", error(source));
    }
}

#[test]
fn limits_are_exact() {
    let source =
        "func(a: i32) -> i32 {\ns = slot 9\nx = add a, 1\njump b(x)\nb(y: i32):\nreturn y\n}";
    type Field = fn(&mut Limits) -> &mut u32;
    let fields: [(Limit, Field, u32); 4] = [
        (Limit::Instructions, |limits| &mut limits.instructions, 6),
        (Limit::Operands, |limits| &mut limits.operands, 3),
        (Limit::Blocks, |limits| &mut limits.blocks, 2),
        (Limit::FrameBytes, |limits| &mut limits.frame_bytes, 9),
    ];
    for (limit, field, needed) in fields {
        let mut limits = Limits::default();
        *field(&mut limits) = needed;
        parse_function(source, &limits).unwrap();
        *field(&mut limits) -= 1;
        let cause = inlay_base::Error::Limit { limit, max: needed - 1 };
        assert_eq!(parse_function(source, &limits).unwrap_err().cause, cause.into());
    }
}

#[test]
fn a_module_refuses_names_that_it_could_not_read_back() {
    let mut module = Module::default();
    assert!(module.declare("").is_err() && module.declare("a b").is_err());
    let symbol = module.declare("7.a$b").unwrap();
    assert_eq!(crate::module(&module.to_string()).lookup("7.a$b"), Some(symbol));
}

#[test]
fn damaged_text_is_refused_or_round_trips() {
    let mut rng = fastrand::Rng::with_seed(0);
    let pieces: Vec<_> = EVERY_FORM.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    for _ in 0..10_000 {
        let mut damaged = pieces.clone();
        for _ in 0..rng.u8(1..3) {
            let other = ["", "é", "-", "@", "}", ";", "\n", pieces[rng.usize(..pieces.len())]];
            damaged[rng.usize(..pieces.len())] = other[rng.usize(..16).min(7)];
        }
        let source = damaged.concat();
        match parse(&source, &Limits::default()) {
            Ok(parsed) => assert_eq!(module(&parsed.to_string()).to_string(), parsed.to_string()),
            Err(error) => {
                let line = source.split('\n').nth(error.line - 1).unwrap();
                assert!(error.column <= line.chars().count() + 1, "{error}");
            }
        }
    }
}
