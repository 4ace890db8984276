//! Random modules have the shapes on which code generators are known to go wrong. The shapes that need
//! a front end or a C caller are counted in `seeded.rs`.

use inlay_jit::Opcode::*;
use inlay_jit::ir::{Block, Id, Inst, Module};
use inlay_jit::{AliasClass, Function, Opcode, Type, Value};
use inlay_stages::compile::both_forms;
use inlay_testkit::contract::BUFFER_BYTES;
use inlay_testkit::seeded_module;

/// Whether an instruction is, or ends, the shape.
type Shape = fn(&Function, Value, &Inst) -> bool;

fn operand(f: &Function, inst: &Inst, index: usize) -> Inst {
    f.insts.lookup(inst.args[index]).copied().unwrap_or(Inst::new(Nop, Type::I32, []))
}

fn accesses(inst: &Inst) -> bool {
    matches!(inst.op, Load | Store)
}

fn between(f: &Function, first: Value, last: Value) -> &[Inst] {
    f.insts.get(first.index() + 1..last.index()).unwrap_or_default()
}

fn before(f: &Function, value: Value, count: usize) -> &[Inst] {
    between(f, Value::new(value.index().saturating_sub(count)), value)
}

fn block_of(f: &Function, value: Value) -> Option<Block> {
    f.blocks.ids().find(|&block| f.blocks[block].insts.range().contains(&value.index()))
}

fn collects(f: &Function, inst: &Inst) -> bool {
    let is_call = matches!(inst.op, Call | TryCall);
    is_call && f.calls[inst.call()].conv == inlay_jit::CallConv::Runtime
}

const SHAPES: &[(&str, Shape)] = &[
    ("an index that wraps in 32 bits", |f, _, inst| {
        let index = operand(f, inst, 1);
        let is_large = f.constant(index.args[1]).is_some_and(|bits| bits >= 1 << 30);
        accesses(inst) && index.op == Add && index.ty == Type::I32 && is_large
    }),
    ("an offset near the largest", |_, _, inst| {
        accesses(inst) && inst.mem().offset > i32::MAX - 64
    }),
    ("a slot at an odd offset beyond 4 KiB", |f, _, inst| {
        accesses(inst) && operand(f, inst, 0).op == SlotAddr && inst.mem().offset == 4097
    }),
    ("a float at the end of a page, for a bitwise operation", |f, _, inst| {
        let load = operand(f, inst, 0);
        let ends_page = || load.mem().offset + load.ty.bytes() as i32 == BUFFER_BYTES as i32;
        inst.op == FNeg && load.op == Load && ends_page()
    }),
    ("a narrow sum that is widened", |f, _, inst| inst.op == Zext && operand(f, inst, 0).op == Add),
    ("a compare between an overflow test and its branch", |f, value, inst| {
        let has_compare = || between(f, inst.args[0], value).iter().any(|it| it.op == ICmp);
        inst.op == Branch && operand(f, inst, 0).op == Overflows && has_compare()
    }),
    ("forty values that go round a loop", |f, value, inst| {
        let ends = |block| {
            f.edges_out(block).any(|edge| {
                let head = f.edges[edge].to;
                head <= block && f.block_params(head).len() >= 40
            })
        };
        matches!(inst.op, Jump | Branch) && block_of(f, value).is_some_and(ends)
    }),
    ("an operation of several instructions, after thirty loads", |f, value, inst| {
        let recent = before(f, value, 60);
        let is_long = matches!(inst.op, SDiv | SRem | FMin | FMax | FCopysign);
        is_long && recent.iter().filter(|it| it.op == Load).count() >= 30
    }),
    ("a store with no class between two accesses that have one", |f, value, inst| {
        let is_twin =
            |it: &Inst| accesses(it) && it.args[..2] == inst.args[..2] && it.imm == inst.imm;
        let recent = before(f, value, 12);
        let mut since = recent.iter().skip_while(|it| !is_twin(it));
        let has_class = || ![AliasClass::ANY, AliasClass::READ_ONLY].contains(&inst.mem().alias);
        inst.op == Load
            && has_class()
            && since.any(|it| it.op == Store && it.mem().alias == AliasClass::ANY)
    }),
    ("a reference that a loop uses before it collects", |f, value, inst| {
        let Some(latch) = block_of(f, value).filter(|_| inst.op == Branch) else { return false };
        f.edges_out(latch).map(|edge| f.edges[edge].to).filter(|&head| head <= latch).any(|head| {
            let first = Value::new(f.blocks[head].insts.start as usize);
            let is_outer =
                |&arg: &Value| arg < first && f.ty(arg) == Type::Ref && f.constant(arg).is_none();
            let body = between(f, first, value).iter();
            body.skip_while(|it| !it.args.iter().any(is_outer)).any(|it| collects(f, it))
        })
    }),
    ("a merged reference, with a collection before and after", |f, value, inst| {
        let is_between = before(f, value, 20).iter().any(|it| collects(f, it))
            && f.insts.iter().skip(value.index()).take(20).any(|it| collects(f, it));
        inst.op == Param && inst.ty == Type::Ref && is_between
    }),
    ("a value that only the state of a guard on floats has", |f, _, inst| {
        let is_operand = |value| f.insts.iter().any(|it| it.args.contains(value));
        let values = || f.list(f.states[inst.state().unwrap()].values).iter();
        inst.op == DeoptIf
            && operand(f, inst, 0).op == FCmp
            && values().any(|value| !is_operand(value))
    }),
    ("a watch after a call", |f, value, inst| {
        let recent = before(f, value, 8);
        inst.op == Watch && recent.iter().any(|it| collects(f, it))
    }),
];

#[test]
fn modules_have_every_shape() {
    let mut missing = SHAPES.to_vec();
    for module in (0..300).map(|seed| seeded_module(seed, 100)) {
        for (_, f) in module.functions() {
            missing.retain(|(_, is)| !f.insts.ids().any(|value| is(f, value, &f.insts[value])));
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("no module has {:?}", Vec::from_iter(missing.iter().map(|shape| shape.0)));
}

#[test]
fn huge_chains_and_towers_compile_on_a_small_stack() {
    let has = |module: &Module, op: Opcode| {
        module.functions().any(|(_, f)| f.insts.iter().filter(|it| it.op == op).count() >= 100_000)
    };
    let mut wanted = vec![Rotl, Branch];
    for module in (0..40).map(|seed| seeded_module(seed, 2000)) {
        let Some(index) = wanted.iter().position(|&op| has(&module, op)) else { continue };
        let thread = std::thread::Builder::new().stack_size(128 << 10);
        assert_eq!(thread.spawn(move || both_forms(&module, 0)).unwrap().join().unwrap(), Ok(()));
        wanted.remove(index);
        if wanted.is_empty() {
            return;
        }
    }
    panic!("no module has 100,000 of {wanted:?}");
}
