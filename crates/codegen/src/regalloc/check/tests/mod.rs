//! The checker accepts what the allocator makes, and refuses it once it is corrupted.

extern crate std;

mod sites;
mod toy;
mod walk;

use std::string::ToString;
use std::sync::LazyLock;

use fastrand::Rng;
use inlay_base::{Error, Id, Limits, Result, Vec};
use inlay_ir::{Block, Body, Function, Symbol, Type, text};

use super::Checker;
use crate::flow::Flow;
use crate::machine::{Kind, MInst, Machine, Packed, Rules, VReg};
use crate::reg::Reg;
use crate::regalloc::{Allocation, Allocator, Edit, Input, Loc, Move};
use crate::select::{Selection, Uses};
use crate::{Settings, Target};
use toy::{Toy, f, r};

/// A function, allocated for the toy target.
struct Case<'a> {
    body: &'a Body,
    flow: Flow,
    m: Machine,
    out: Allocation,
}

static LIMITS: LazyLock<Limits> = LazyLock::new(Limits::default);

fn input<'a>(body: &'a Body, flow: &'a Flow) -> Input<'a> {
    Input {
        body,
        flow,
        registers: Toy::REGISTERS,
        available: Toy::REGISTERS.allocatable,
        limits: &LIMITS,
    }
}

impl<'a> Case<'a> {
    fn new(body: &'a Body) -> Self {
        let (mut uses, mut flow) = (Uses::default(), Flow::default());
        let (mut selection, mut allocator) = (Selection::default(), Allocator::default());
        uses.count_all(body).unwrap();
        flow.estimate(body, |block| uses.calls[block]).unwrap();
        let settings = Settings { pinned: 4, deopt_stub: Some(Symbol(0)), ..Settings::default() };
        selection.select(Toy, body, &mut uses, &settings).unwrap();
        allocator.allocate(input(body, &flow), &mut selection.machine, false).unwrap();
        Self { body, flow, m: selection.machine, out: allocator.tables.out }
    }

    fn check(&self, checker: &mut Checker) -> Result<()> {
        checker.check(input(self.body, &self.flow), &self.m, &self.out)
    }

    /// The first operation that `wanted` accepts.
    fn op(&mut self, wanted: impl Fn(&MInst) -> bool) -> &mut MInst {
        let mut ops = self.m.insts.iter_mut().filter(|inst| matches!(inst.kind, Kind::Op(_)));
        ops.find(|inst| wanted(inst)).expect("the function has such an operation")
    }

    fn first_op(&mut self) -> &mut MInst {
        self.op(|_| true)
    }

    /// The first move within a block that `wanted` accepts.
    fn edit(&mut self, wanted: impl Fn(&Move) -> bool) -> &mut Edit {
        self.out.edits.iter_mut().find(|edit| wanted(&edit.mv)).expect("there is such a move")
    }

    /// Adds a move before the first instruction that `wanted` accepts, in a function of one block.
    fn insert(&mut self, wanted: impl Fn(Kind) -> bool, to: Loc, from: Loc) {
        let before = self.m.insts.iter().position(|inst| wanted(inst.kind)).unwrap() as u32;
        let place = self.out.edits.partition_point(|edit| edit.before <= before);
        self.out
            .edits
            .insert(place, Edit { before, mv: Move { ty: Type::I64, to, from } })
            .unwrap();
        self.out.block_edits[Block::new(0)].end += 1;
    }
}

fn parse(source: &str) -> Function {
    text::parse_function(source, &Default::default()).unwrap()
}

/// Requires that the allocation of `source` passes, and fails for `cause` after `corrupt`.
#[track_caller]
fn refuses(source: &str, cause: &str, corrupt: impl FnOnce(&mut Case<'_>)) {
    let (function, mut checker) = (parse(source), Checker::default());
    let mut case = Case::new(&function);
    assert_eq!(case.check(&mut checker), Ok(()));
    corrupt(&mut case);
    let result = case.check(&mut checker);
    assert!(matches!(result, Err(Error::Internal(found)) if found.contains(cause)), "{result:?}");
    assert!(checker.violation.unwrap().to_string().contains(cause));
}

/// A function that applies `op` to two arguments.
fn binary(op: &str) -> std::string::String {
    std::format!("func (a: i64, b: i64) -> i64 {{\n c = {op} a, b\n return c\n }}")
}

/// More values cross the call than there are registers that survive it.
const SPILLS: &str = "func fast (a: i64, b: i64, c: i64, d: i64, e: i64) -> i64, i64, i64 {
    x: i64, y: i64, z: i64 = call fast @1(e, d, c, b, a)
    s = add a, b
    t = add c, d
    u = add e, z
    v = add s, t
    return v, u, y
}";

const WRONG_REGISTER: &str = "a register does not hold";
const WRONG_WORD: &str = "the stack does not hold";

fn is_store(mv: &Move) -> bool {
    matches!(mv.to, Loc::Spill(_))
}

#[test]
fn operands_must_be_in_usable_registers() {
    let sub = &binary("sub");
    refuses(sub, WRONG_REGISTER, |case| case.first_op().src_regs.swap(0, 1));
    refuses(sub, WRONG_REGISTER, |case| {
        case.first_op().dst_reg = r(5);
        case.out.written |= r(5);
    });
    refuses(sub, "not listed", |case| case.first_op().dst_reg = r(5));
    refuses(sub, "not available", |case| case.first_op().dst_reg = r(8));
    refuses(sub, "not available", |case| case.first_op().dst_reg = Reg::NONE);
    refuses(sub, "wrong class", |case| case.first_op().dst_reg = f(0));
    refuses(sub, "absent operand", |case| case.first_op().src_regs[2] = r(3));
    refuses(sub, "needs a register", |case| case.first_op().src_regs[0] = Reg::NONE);
    refuses(sub, "outside its area", |case| case.first_op().src_regs[1] = Reg::NONE);
    refuses(sub, "defined twice", |case| case.first_op().dst = case.first_op().src[0]);
}

#[test]
fn a_result_shares_only_where_the_rules_allow() {
    for (op, place) in [("sub", 1), ("urem", 0), ("urem", 1)] {
        refuses(&binary(op), "a result shares", |case| {
            case.first_op().dst_reg = case.first_op().src_regs[place];
        });
    }
    refuses(&binary("add"), "a result shares", |case| {
        let inst = case.first_op();
        (inst.rules, inst.dst_reg) = (inst.rules - Rules::EITHER, inst.src_regs[1]);
    });
    let twice = "func (a: i64) -> i64 {\n c = sub a, a\n return c\n }";
    refuses(twice, "a result shares", |case| {
        let inst = case.first_op();
        assert_eq!(inst.src_regs[..2], [inst.dst_reg; 2]);
        inst.rules = Rules::EARLY;
    });
}

#[test]
fn scratch_and_fixed_registers_are_avoided_and_then_lost() {
    let count = "func (a: i64, b: i64) -> i64 {\n c = popcnt a\n d = add c, b\n return d\n }";
    refuses(count, "is shared", |case| case.first_op().src_regs[2] = case.first_op().src_regs[0]);
    refuses(count, "is shared", |case| case.first_op().dst_reg = case.first_op().src_regs[2]);
    refuses(count, "wrong class", |case| case.first_op().src_regs[2] = f(2));
    refuses(count, "not listed", |case| case.first_op().src_regs[2] = r(6));
    refuses(count, WRONG_REGISTER, |case| case.first_op().src_regs[2] = r(1));

    let overwritten = "its instruction overwrites";
    refuses(&binary("sub"), overwritten, |case| {
        let inst = case.first_op();
        inst.rules = Rules::fixed(0);
        inst.src.swap(0, 1);
        inst.src_regs.swap(0, 1);
    });
    refuses(&binary("shl"), overwritten, |case| {
        (case.first_op().rules, case.first_op().dst_reg) = (Rules::fixed(1), r(1));
    });
    let three =
        "func (a: i64, b: i64, c: i64) -> i64 {\n d = sub a, b\n e = add d, c\n return e\n }";
    refuses(three, WRONG_REGISTER, |case| case.first_op().rules = Rules::fixed(0));
}

#[test]
fn spills_must_reach_their_reloads() {
    refuses(SPILLS, "does not hold", |case| case.out.slot_of.fill(0));
    refuses(SPILLS, "outside its area", |case| case.out.slots -= 1);
    refuses(SPILLS, "does not hold", |case| case.edit(is_store).mv.ty = Type::I32);
    refuses(SPILLS, "wrong class", |case| case.edit(is_store).mv.ty = Type::F64);
    refuses(SPILLS, "not constant", |case| {
        case.edit(is_store).mv.from = Loc::Constant(VReg::new(2))
    });
    refuses(SPILLS, "needs a register", |case| {
        let inst = case.op(|inst| inst.src_regs[..2].contains(&Reg::NONE));
        inst.rules -= Rules::SLOT0 | Rules::SLOT1;
    });
}

#[test]
fn calls_read_their_places_and_destroy_the_rest() {
    let (call, entry) = (|k| matches!(k, Kind::Call(_)), |k| matches!(k, Kind::Entry(_)));
    let (arg, result) =
        (|k| matches!(k, Kind::ReadArg(Packed(8))), |k| matches!(k, Kind::ReadResult(_)));
    let (leave, junk) = (|k| matches!(k, Kind::Return(_)), Loc::Reg(r(3)));
    refuses(SPILLS, WRONG_REGISTER, |case| case.insert(call, Loc::Reg(r(0)), Loc::Reg(r(1))));
    refuses(SPILLS, WRONG_WORD, |case| case.insert(call, Loc::Outgoing(0), Loc::Outgoing(8)));
    refuses(SPILLS, WRONG_WORD, |case| case.insert(arg, Loc::Incoming(8), junk));
    refuses(SPILLS, WRONG_WORD, |case| case.insert(result, Loc::Outgoing(16), junk));
    refuses(SPILLS, WRONG_WORD, |case| case.insert(leave, Loc::Incoming(16), Loc::Reg(r(0))));
    refuses(SPILLS, "outside its area", |case| case.insert(call, Loc::Outgoing(32), junk));

    let across = "func (a: i64) -> i64 {\n call @1()\n b = clz a\n return b\n }";
    refuses(across, "out of order", |case| case.insert(entry, junk, junk));
    refuses(across, "not listed", |case| case.out.written -= f(3));
    refuses(across, WRONG_REGISTER, |case| case.first_op().src_regs[0] = r(0));
}

#[test]
fn a_parameter_is_not_mistaken_for_its_last_value() {
    // Both parameters start out equal, so only the second trip can tell them apart.
    let source = "func (n: i64) -> i64 {
        jump head(n, n)
    head(a: i64, b: i64):
        c = urem a, b
        branch c, head(b, c), done
    done:
        return c
    }";
    refuses(source, WRONG_REGISTER, |case| {
        let inst = case.first_op();
        inst.src_regs[0] = inst.src_regs[1];
    });
    refuses(source, "does not hold", |case| {
        let head = Block::new(1);
        case.out.edge_moves[case.body.edges_in(head)[1]] = Default::default();
    });
}

/// Changes one move or operand, keeping classes as they are.
fn corrupt(case: &mut Case<'_>, rng: &mut Rng) {
    let (pick, kind) = (rng.usize(..), rng.u8(..5));
    let mut other = |reg: Reg| if reg.is_float() { f(rng.u8(..5)) } else { r(rng.u8(..7)) };
    let Allocation { edits, moves, slot_of, slots, written, .. } = &mut case.out;
    *written = Toy::REGISTERS.allocatable;
    let mut all = Vec::new();
    all.extend(edits.iter_mut().map(|edit| &mut edit.mv).chain(moves.iter_mut())).unwrap();
    let count = all.len().max(1);
    match (kind, all.get_mut(pick % count).map(|mv| &mut **mv)) {
        (0, Some(mv)) => mv.from = mv.to,
        (1, Some(Move { to: Loc::Reg(reg), .. } | Move { from: Loc::Reg(reg), .. })) => {
            *reg = other(*reg);
        }
        (2, Some(&mut Move { to: Loc::Spill(group), .. })) => {
            slot_of[group] = (slot_of[group] + 1) % *slots;
        }
        _ => {
            let count = case.m.insts.len();
            let inst = &mut case.m.insts[pick % count];
            let reg = if kind == 3 { &mut inst.dst_reg } else { &mut inst.src_regs[0] };
            *reg = reg.some().map_or(Reg::NONE, other);
        }
    }
}

#[test]
fn random_functions_pass_and_no_harmful_corruption_does() {
    let (mut checker, mut rng) = (Checker::default(), Rng::with_seed(1));
    let (mut refused, mut harmless) = (0, 0);
    for seed in 500..650 {
        for (_, function) in inlay_testkit::seeded_module(seed, 50).functions() {
            // The toy target has too few registers for the results of these.
            if function.results.len() > 2 && !function.states.is_empty() {
                continue;
            }
            let case = Case::new(function);
            if case.check(&mut checker).is_err() {
                panic!("seed {seed}: {}\n{function:#}", checker.violation.unwrap());
            }
            assert!(walk::reads_are_right(&case, &mut rng));
            for _ in 0..8 {
                let mut case = Case::new(function);
                corrupt(&mut case, &mut rng);
                if case.check(&mut checker).is_err() {
                    refused += 1;
                } else {
                    harmless += 1;
                    assert!((0..4).all(|_| walk::reads_are_right(&case, &mut rng)), "seed {seed}");
                }
            }
        }
    }
    assert!(refused > 500 && harmless > 100, "{refused} refused, {harmless} harmless");
}
