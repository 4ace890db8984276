//! Which loads are replaced by an earlier access, and which must stay.

use inlay_ir::interpret::Interpreter;
use inlay_ir::{Access, Opcode, Signature, Type, text};
use inlay_opt::{Address, Builder};

use crate::{count, run, verify};

/// Whether the last load goes from a function whose lines are separated by `|`.
#[track_caller]
fn forwards(lines: &str) -> bool {
    let body = lines.replace('|', "\n");
    let source = format!("func (p: i64, q: i64, v: i64) {{\n{body}\nreturn\n}}");
    let input = text::parse_function(&source, &Default::default()).unwrap();
    let mut b = Builder::new();
    let output = b.optimize(&input).unwrap();
    verify(output);
    count(output, Opcode::Load) < count(&input, Opcode::Load)
}

/// The same for a load from `p` with the promises `class`, after a load or store of it and `between`.
#[track_caller]
fn survives(class: &str, between: &str) -> bool {
    let [after_load, after_store] = ["x: i64 = load [p]", "store [p], v"]
        .map(|first| forwards(&format!("{first} {class}|{between}|y: i64 = load [p] {class}")));
    assert_eq!(after_load, after_store);
    after_load
}

#[test]
fn only_a_store_of_another_class_is_passed() {
    assert!(survives("", ""));
    assert!(survives("alias 1", "store [q], v alias 2"));
    assert!(!survives("alias 1", "store [q], v alias 1"));
    assert!(!survives("alias 1", "store [q], v"));
    assert!(!survives("", "store [q], v alias 2"));
    assert!(!survives("alias 1", "store [q], v alias 2|store [q + 8], v|store [q], v alias 2"));
    assert!(!survives("alias 65", "store [q], v alias 65|store [q + 8], v alias 1"));
    assert!(!survives("alias 1", "store u8 [p + 7], v alias 1"));
}

#[test]
fn calls_and_pins_end_what_is_known() {
    assert!(survives("alias 1", "trap_if q, user0"));
    assert!(!survives("alias 1", "call @1()"));
    assert!(!survives("alias 1", "call q()"));
    let pinned =
        |between| forwards(&format!("x: i64 = load [pin0]|{between}|y: i64 = load [pin0]"));
    assert!(pinned(""));
    assert!(!pinned("set_pinned pin0, q"));
    assert!(!forwards("x: i64 = load [pin0]|y: i64 = load [pin1]"));
}

#[test]
fn a_write_on_any_path_counts() {
    let arm = |inst| format!("branch q, arm, join|arm:|{inst}|jump join|join:");
    let after_loop = |inst: &str| format!("jump head|head:|{inst}|branch q, head, out|out:");
    assert!(survives("alias 1", &arm("store [q], v alias 2")));
    for write in ["store [q], v alias 1", "store [q], v", "call @1()"] {
        assert!(!survives("alias 1", &arm(write)));
        assert!(!survives("alias 1", &after_loop(write)));
        // The write comes after the load, but before its next trip.
        let load = "i64 = load [p] alias 1";
        assert!(!forwards(&format!("x: {load}|{}", after_loop(&format!("y: {load}|{write}")))));
    }
    assert!(!forwards(&format!("{}|y: i64 = load [p]", arm("store [p], v"))));
    assert!(!forwards(&format!("{}|y: i64 = load [p]", arm("x: i64 = load [p]"))));
}

#[test]
fn a_read_only_load_passes_everything() {
    let between = "store [q], v|call @1()|jump head|head:|branch q, head, out|out:";
    let both = |a, b| forwards(&format!("x: i64 = load [p] {a}|{between}|y: i64 = load [p] {b}"));
    assert!(both("readonly", "readonly"));
    assert!(!both("", "readonly"));
    assert!(!both("readonly", ""));
}

#[test]
fn the_address_type_and_width_must_agree() {
    assert!(forwards("store [p + q * 4 + 8], v|r = add p, 8|y: i64 = load [r + q * 4]"));
    assert!(!forwards("store [p + q * 4], v|y: i64 = load [p + q * 8]"));
    assert!(!forwards("store [p], v|y: i64 = load [p + 1]"));
    assert!(!forwards("store [p], v|y: f64 = load [p]"));
    assert!(!forwards("store u16 [p], v|y: i64 = load u32 [p]"));
    assert!(!forwards("x: i64 = load u8 [p]|y: i64 = load s8 [p]"));
}

#[test]
fn a_load_that_may_trap_leans_only_on_an_access_that_stays() {
    assert!(forwards("x: i64 = load [p] trap user0|y: i64 = load [p] trap user1"));
    assert!(forwards("x: i64 = load [p] trap user0|y: i64 = load [p]"));
    assert!(forwards("store [p], v|y: i64 = load [p] trap user0"));
    assert!(!forwards("x: i64 = load [p]|y: i64 = load [p] trap user0"));
}

#[test]
fn a_forwarded_value_is_cut_and_extended_as_memory_would() {
    let (mut b, mut interpreter) = (Builder::new(), Interpreter::default());
    for ty in [Type::I32, Type::I64] {
        let accesses = || Access::ALL.iter().copied().filter(move |access| access.suits(ty));
        for (stored, loaded) in accesses().flat_map(|a| accesses().map(move |b| (a, b))) {
            if stored.bytes(ty) < loaded.bytes(ty) {
                continue;
            }
            b.begin(Signature::c(&[ty], &[ty]));
            let slot = b.slot(8, 8);
            let place = Address::new(b.slot_addr(slot));
            b.store_narrow(b.arg(0), stored, place);
            let value = b.load_narrow(ty, loaded, place);
            b.ret(&[value]);
            let function = b.finish().unwrap();
            assert_eq!(count(function, Opcode::Load), 0);
            for bits in [0x0123_4567_89ab_cdef_u64, 0xfedc_ba98_7654_3210] {
                let unused = 64 - 8 * loaded.bytes(ty);
                let top = bits << unused;
                let extended =
                    if loaded.is_signed() { (top as i64 >> unused) as u64 } else { top >> unused };
                assert_eq!(run(&mut interpreter, function, &[bits]), Ok(extended & ty.mask()));
            }
        }
    }
}
