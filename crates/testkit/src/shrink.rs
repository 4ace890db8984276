//! Cuts from a failing module what the failure does not need.
//!
//! No cut changes an address or lets a loose NaN show. One that makes the module endless, or calls
//! a function that is gone, fails in the interpreter and so at another stage.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use inlay_base::{Id, Span};
use inlay_ir::{
    Block, Body, Edge, Effect, Inst, Opcode, Symbol, TrapCode, Type, Value, edit, text,
};

use crate::Report;
use crate::check::{Check, expected, map_functions};

/// How long to go on, since each try at a huge or endless module is slow.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
enum Cut {
    /// Make the function an external.
    Function,
    /// Remove an instruction whose results are unused.
    Inst(Value),
    /// Remove an unused parameter.
    Param(Block, Value),
    /// Make this edge the only way out of its block.
    AllBut(Edge),
    /// End the block with a trap.
    After(Block),
}

pub(crate) fn shrink(mut report: Report, check: Check) -> Report {
    if expected(&report.module).is_err() {
        return report;
    }
    let start = Instant::now();
    // Each round may leave more unused.
    loop {
        let functions = report.module.functions();
        let cuts: Vec<_> = functions
            .flat_map(|(s, body)| cuts(body).into_iter().map(move |cut| (s, cut)))
            .collect();
        let (mut groups, mut made, mut best) = (vec![&cuts[..]], Vec::new(), None);
        while let Some(group) = groups.pop().filter(|_| start.elapsed() < PATIENCE) {
            let tried = [&made, group].concat();
            if let Some(smaller) = attempt(&report, &tried, check) {
                (made, best) = (tried, Some(smaller));
            } else if group.len() > 1 {
                groups.extend(group.chunks(group.len().div_ceil(2)));
            }
        }
        match best {
            Some(smaller) if !made.is_empty() => report = smaller,
            _ => return report,
        }
    }
}

fn cuts(body: &Body) -> Vec<Cut> {
    let operands = body.insts.iter().map(|inst| inst.args.iter().chain(body.listed_operands(inst)));
    let states = body.states.iter().flat_map(|state| body.list(state.values));
    let used: HashSet<_> = operands.flatten().chain(states).collect();
    let unused = |value: Value| !used.contains(&value);
    let is_slot = |value| body.insts.lookup(value).is_some_and(|inst| inst.op == Opcode::SlotAddr);
    let removable = |&value: &Value| match body.insts[value] {
        // These may be what initialises a slot or a register.
        Inst { op: Opcode::Store, args, .. } => !is_slot(args[0]),
        Inst { op: Opcode::SetPinned | Opcode::Arg | Opcode::Result, .. } => false,
        Inst { op: Opcode::Call, .. } => body.call_results(value).ids().all(unused),
        Inst { op, .. } => !matches!(op.effect(), Effect::Floating | Effect::Ends) && unused(value),
    };
    let mut cuts: Vec<_> = body.insts.ids().filter(removable).map(Cut::Inst).collect();
    for block in body.blocks.ids() {
        let params = body.block_params(block).iter().filter(|&&param| unused(param));
        cuts.extend(params.map(|&param| Cut::Param(block, param)));
        let edges = body.edges_out(block);
        cuts.extend(edges.clone().filter(|_| edges.len() > 1).map(Cut::AllBut));
        let traps = body.insts[body.terminator(block)].op == Opcode::Trap;
        cuts.extend((!traps).then_some(Cut::After(block)));
    }
    cuts.push(Cut::Function);
    cuts
}

/// Leaves `body` only fit to print: its dead edges and blocks go when it is parsed again.
fn apply(body: &mut Body, cut: Cut) {
    let bare = |op| Inst::new(op, Type::I32, []);
    let end = |body: &mut Body, block: Block, inst, succs| {
        let terminator = body.terminator(block);
        (body.insts[terminator], body.blocks[block].succs) = (inst, succs);
    };
    match cut {
        Cut::Function => {}
        Cut::After(block) => {
            let code = TrapCode::INVALID_CONVERSION.to_byte().into();
            end(body, block, bare(Opcode::Trap).with(code), Span::default());
        }
        Cut::AllBut(edge) => {
            let succs = Span::new(edge.index(), edge.index() + 1);
            end(body, body.edges[edge].from, bare(Opcode::Jump), succs);
        }
        Cut::Param(block, param) => {
            let params = &mut body.lists[body.blocks[block].params.range()];
            params.sort_by_key(|&other| other == param);
            body.blocks[block].params.end -= 1;
        }
        Cut::Inst(value) => {
            let results = (body.insts[value].op == Opcode::Call).then(|| body.call_results(value));
            for value in results.unwrap_or_default().ids().chain([value]) {
                body.insts[value] = bare(Opcode::Nop);
            }
        }
    }
}

/// The report for the module with these cuts, if it still fails at the same stage.
fn attempt(report: &Report, cuts: &[(Symbol, Cut)], check: Check) -> Option<Report> {
    let cut = map_functions(&report.module, |symbol, function| {
        let mut copy = function.try_clone()?;
        let own = cuts.iter().filter(|&&(within, _)| within == symbol);
        own.for_each(|&(_, cut)| apply(edit(&mut copy), cut));
        Ok((!cuts.contains(&(symbol, Cut::Function))).then_some(copy))
    });
    let module = text::parse(&cut.ok()?.to_string(), &Default::default()).ok()?;
    let failure = check(&module, report.variant).err()?;
    let variant = report.variant;
    (failure.stage == report.failure.stage).then_some(Report { module, variant, failure })
}
