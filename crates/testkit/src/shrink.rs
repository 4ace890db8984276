//! Cuts from a failing module what the failure does not need.
//!
//! All cuts are tried at once, then each half of them, and so on. The module goes through its text
//! form after each try, which drops what can no longer be reached.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use inlay_base::{Id, Span};
use inlay_ir::{
    Block, Body, Edge, Effect, Inst, Module, Opcode, Symbol, TrapCode, Type, Value, edit, text,
};

use crate::check::map_functions;
use crate::generate::append;

/// Which cuts to try.
#[derive(Clone, Copy, PartialEq)]
pub enum Cuts {
    /// Those that keep the [contract](crate::contract), or else make the interpreter stop: none
    /// changes an address or lets a loose NaN show.
    Harmless,
    /// Also replacing a value with zero or with one of its operands, and removing any store.
    Any,
}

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
    /// Make the users of the first value use the second, or zero if that is none.
    Replace(Value, Value),
}

/// The smallest module that `fails`, of those that can be found in that time.
pub fn shrink(
    mut module: Module,
    allowed: Cuts,
    patience: Duration,
    mut fails: impl FnMut(&Module) -> bool,
) -> Module {
    let start = Instant::now();
    // Each round may leave more unused.
    loop {
        let cuts = |(s, body): (_, &inlay_ir::Function)| {
            cuts(body, allowed).into_iter().map(move |cut| (s, cut))
        };
        let cuts: Vec<_> = module.functions().flat_map(cuts).collect();
        let (mut groups, mut made, mut best) = (vec![&cuts[..]], Vec::new(), None);
        while let Some(group) = groups.pop().filter(|_| start.elapsed() < patience) {
            let tried = [&made, group].concat();
            if let Some(smaller) = with_cuts(&module, &tried).filter(&mut fails) {
                (made, best) = (tried, Some(smaller));
            } else if group.len() > 1 {
                groups.extend(group.chunks(group.len().div_ceil(2)));
            }
        }
        match best {
            Some(smaller) if !made.is_empty() => module = smaller,
            _ => return module,
        }
    }
}

fn cuts(body: &Body, allowed: Cuts) -> Vec<Cut> {
    let operands = body.insts.iter().map(|inst| inst.args.iter().chain(body.listed_operands(inst)));
    let states = body.states.iter().flat_map(|state| body.list(state.values));
    let used: HashSet<_> = operands.flatten().chain(states).collect();
    let is_bold = allowed == Cuts::Any;
    let unused = |value: Value| !used.contains(&value);
    let is_slot = |value| body.insts.lookup(value).is_some_and(|inst| inst.op == Opcode::SlotAddr);
    let removable = |&value: &Value| match body.insts[value] {
        // These may be what initialises a slot or a register.
        Inst { op: Opcode::Store, args, .. } => is_bold || !is_slot(args[0]),
        Inst { op: Opcode::SetPinned, .. } => is_bold,
        Inst { op: Opcode::Arg | Opcode::Result, .. } => false,
        Inst { op: Opcode::Call, .. } => body.call_results(value).ids().all(unused),
        Inst { op, .. } => !matches!(op.effect(), Effect::Floating | Effect::Ends) && unused(value),
    };
    let mut cuts: Vec<_> = body.insts.ids().filter(removable).map(Cut::Inst).collect();
    for value in body.insts.ids().filter(|&value| is_bold && !unused(value)) {
        let Inst { op, ty, args, .. } = body.insts[value];
        let alike = args.into_iter().filter(|&arg| arg != Value::NONE && body.ty(arg) == ty);
        let zero = (op != Opcode::Const).then_some(Value::NONE);
        cuts.extend(alike.chain(zero).map(|other| Cut::Replace(value, other)));
    }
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
        Cut::Replace(old, new) => {
            let zero = Inst::constant(body.ty(old), 0);
            let new = new.some().unwrap_or_else(|| append(body, zero));
            // The lists of parameters define values, and do not use them.
            let params: HashSet<_> = body.blocks.iter().flat_map(|it| it.params.range()).collect();
            let listed = body.lists.iter_mut().enumerate().filter(|(at, _)| !params.contains(at));
            let operands = body.insts.iter_mut().flat_map(|inst| &mut inst.args);
            let uses = operands.chain(listed.map(|(_, value)| value));
            uses.filter(|value| **value == old).for_each(|value| *value = new);
        }
        Cut::Inst(value) => {
            let results = (body.insts[value].op == Opcode::Call).then(|| body.call_results(value));
            for value in results.unwrap_or_default().ids().chain([value]) {
                body.insts[value] = bare(Opcode::Nop);
            }
        }
    }
}

/// The module with these cuts, if that is valid.
fn with_cuts(module: &Module, cuts: &[(Symbol, Cut)]) -> Option<Module> {
    let cut = map_functions(module, |symbol, function| {
        let mut copy = function.try_clone()?;
        let own = cuts.iter().filter(|&&(within, _)| within == symbol);
        own.for_each(|&(_, cut)| apply(edit(&mut copy), cut));
        Ok((!cuts.contains(&(symbol, Cut::Function))).then_some(copy))
    });
    text::parse(&cut.ok()?.to_string(), &Default::default()).ok()
}
