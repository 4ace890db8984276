//! The checker refuses frame states, stack maps and handler edges that are wrong.

use inlay_base::{Id, Span};
use inlay_ir::{Block, Edge, Type};

use super::toy::r;
use super::{Case, WRONG_REGISTER, WRONG_WORD, refuses};
use crate::machine::{Kind, VReg};
use crate::reg::Reg;
use crate::regalloc::{Found, Loc, Move};

/// The first thing that a site records and `wanted` accepts.
fn found<'c>(case: &'c mut Case<'_>, wanted: impl Fn(&Found) -> bool) -> &'c mut Found {
    case.out.found.iter_mut().find(|found| wanted(found)).expect("a site records such a value")
}

fn in_register(found: &Found) -> bool {
    found.reg != Reg::NONE
}

#[test]
fn an_exit_must_find_each_value() {
    let source = "func fast (a: i64, b: i64, c: i64) -> i64 {
        call fast @1()
        d = clz a
        s = state 1 2 execute [b, _, 7:i32] [d]
        deopt_if c, s, user0
        return c
    }";
    refuses(source, WRONG_REGISTER, |case| found(case, in_register).reg = r(3));
    refuses(source, "does not hold", |case| case.edit(super::is_store).mv.from = Loc::Reg(r(3)));
    refuses(source, "no place", |case| found(case, |found| found.in_slot).in_slot = false);
    refuses(source, "other values", |case| case.out.found.swap(0, 3));
    refuses(source, "other values", |case| case.out.sites.clear());
}

/// Three references find registers that survive the call, and one does not.
const REFERENCES: &str = "func fast (a: ref, b: ref, c: ref, d: ref) -> i32 {
    call fast @1()
    x = icmp eq a, b
    y = icmp eq c, d
    z = add x, y
    return z
}";

#[test]
fn a_reference_that_a_stack_map_misses_is_stale() {
    refuses(REFERENCES, WRONG_REGISTER, |case| found(case, in_register).reg = Reg::NONE);
    refuses(REFERENCES, "does not hold", |case| found(case, |found| found.in_slot).in_slot = false);
    refuses(REFERENCES, "does not hold", |case| case.out.sites.clear());
}

#[test]
fn a_stack_map_lists_only_current_references_and_each_place_once() {
    refuses(REFERENCES, WRONG_REGISTER, |case| found(case, in_register).reg = r(0));
    refuses(REFERENCES, "twice", |case| case.out.found[1] = case.out.found[0]);
    refuses(REFERENCES, "not a reference", |case| case.out.found[0].vreg = VReg::new(0));
    refuses(REFERENCES, WRONG_WORD, |case| {
        let (vreg, spilled) =
            (found(case, in_register).vreg, found(case, |found| found.in_slot).vreg);
        case.out.group_of[vreg] = case.out.group_of[spilled];
        found(case, in_register).in_slot = true;
    });
}

#[test]
fn a_slot_that_is_read_later_must_be_listed_beside_the_register() {
    let source = "func fast (p: i64) -> ref {
        a: ref = load [p]
        call runtime @1()
        return a
    }";
    refuses(source, "does not hold", |case| {
        // Keep a copy in a slot from before the first safepoint, and take it back after the last.
        let Found { vreg, reg, .. } = case.out.found[0];
        case.out.slots = 1;
        case.out.slot_of.reset(vreg.index() + 1, 0).unwrap();
        case.insert(|kind| matches!(kind, Kind::Call(_)), Loc::Spill(vreg), Loc::Reg(reg));
        case.insert(|kind| matches!(kind, Kind::Return(_)), Loc::Reg(r(0)), Loc::Spill(vreg));
        case.out.edits.iter_mut().for_each(|edit| edit.mv.ty = Type::Ref);
    });
}

#[test]
fn a_handler_sees_only_what_the_call_preserves_and_results_come_first() {
    let source = "func fast (a: i64, b: i64) -> i64 {
        x: i64 = try_call runtime @1(a), next, done(b)
    next:
        jump done(x)
    done(y: i64):
        return y
    }";
    let (returned, thrown) = (Edge::new(0), Edge::new(1));
    let add_move = |case: &mut Case<'_>, edge, to, from| {
        let start = case.out.moves.len();
        case.out
            .moves
            .push(Move { ty: Type::I64, to: Loc::Reg(to), from: Loc::Reg(from) })
            .unwrap();
        case.out.edge_moves[edge] = Span::new(start, start + 1);
    };
    refuses(source, WRONG_REGISTER, |case| case.out.edge_moves[thrown] = Span::default());
    refuses(source, "between a call and its results", |case| add_move(case, returned, r(2), r(1)));
    refuses(source, "out of order", |case| {
        let before = case.m.blocks[Block::new(1)].insts.start;
        let mv = Move { ty: Type::I64, to: Loc::Reg(r(0)), from: Loc::Reg(r(1)) };
        case.out.edits.push(crate::regalloc::Edit { before, mv }).unwrap();
        case.out.block_edits[Block::new(1)] =
            Span::new(case.out.edits.len() - 1, case.out.edits.len());
    });
}

#[test]
fn a_constant_outlives_a_safepoint_though_a_parameter_started_at_it() {
    let source = "func fast (n: i32) -> ref {
        jump head(2:ref, n)
    head(r: ref, i: i32):
        call runtime @1()
        same = icmp eq r, 2:ref
        next = select same, r, 2:ref
        j = sub i, 1
        branch j, head(next, j), done
    done:
        return next
    }";
    let function = super::parse(source);
    assert_eq!(Case::new(&function).check(&mut super::Checker::default()), Ok(()));
}
