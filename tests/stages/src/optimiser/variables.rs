//! Variables in random graphs, against running the graph directly.

use inlay_jit::Type::{I32, I64};
use inlay_jit::{
    Builder, Error, Function, Label, Limits, Opcode, Pin, Result, Signature, Value, Var,
};
use inlay_testkit::Dice;

use super::{optimiser, run};
use crate::{Seen, compile};

const VARS: usize = 6;
/// How many blocks with a backward edge a run may leave.
const FUEL: u64 = 40;
const MIX: u64 = 0x9e37_79b9_7f4a_7c15;

/// Reads are mixed into a trace, which is the function's result. It is kept in a pinned register, so
/// that it adds no variable of its own.
#[derive(Clone, Copy)]
enum Op {
    Constant(usize, u64),
    Copy(usize, usize),
    Sum(usize, usize, usize),
    Observe(usize),
}

#[derive(Default)]
struct Node {
    ops: Vec<Op>,
    /// It returns if there are none.
    targets: Vec<usize>,
    /// The variable that chooses the target. If there is none, the trace does.
    chooser: Option<usize>,
}

fn random_graph(dice: &mut Dice<'_>) -> Vec<Node> {
    let (len, loops, busy) = (2 + dice.below(38), dice.below(4), 1 + dice.below(4));
    let mut graph: Vec<Node> = (0..len).map(|_| Node::default()).collect();
    for at in 1..len {
        graph[at - 1 - dice.below(at.min(3))].targets.push(at);
        if dice.below(10) + 2 * loops >= 10 {
            let reach = if dice.one_in(2) { 4 } else { len };
            graph[at].targets.push(at - dice.below(at.min(reach + 1)));
        }
    }
    for (at, node) in graph.iter_mut().enumerate() {
        if at + 1 < len && dice.below(8) < if node.targets.is_empty() { 7 } else { 2 } {
            node.targets.push(at + 1 + dice.below((len - at - 1).min(5)));
        }
        dice.shuffle(&mut node.targets);
        node.chooser = (dice.below(4) == 0).then(|| dice.below(VARS));
        for _ in 0..dice.below(busy + 1) {
            // The last variables are seldom written, so that most loops leave them alone.
            let to = dice.below(VARS).min(dice.below(VARS));
            node.ops.push(match dice.below(6) {
                0 => Op::Constant(to, dice.below(5) as u64),
                1 => Op::Copy(to, dice.below(VARS)),
                2 => Op::Sum(to, dice.below(VARS), dice.below(VARS)),
                _ => Op::Observe(dice.below(VARS)),
            });
        }
    }
    graph
}

fn expected(graph: &[Node], input: u64) -> u64 {
    let (mut vars, mut trace, mut fuel, mut at) = ([0; VARS], input, FUEL, 0);
    (vars[0], vars[VARS - 1]) = (input, input);
    loop {
        let node = &graph[at];
        for &op in &node.ops {
            match op {
                Op::Constant(to, bits) => vars[to] = bits,
                Op::Copy(to, from) => vars[to] = vars[from],
                Op::Sum(to, a, b) => vars[to] = vars[a].wrapping_add(vars[b]),
                Op::Observe(var) => trace ^= vars[var],
            }
            trace = trace.wrapping_mul(MIX).rotate_left(29);
        }
        fuel -= u64::from(node.targets.iter().any(|&target| target <= at));
        if fuel == 0 || node.targets.is_empty() {
            return trace ^ vars[1];
        }
        let choice = node.chooser.map_or(trace.wrapping_add(fuel), |var| vars[var]);
        at = node.targets[(choice % node.targets.len() as u64) as usize];
    }
}

/// For each node that needs an irreducible label, the node in which to make it: its immediate
/// dominator, or with `early` the entry.
fn irreducible_origins(graph: &[Node], early: bool) -> Vec<Option<usize>> {
    let edges =
        || graph.iter().enumerate().flat_map(|(a, n)| n.targets.iter().map(move |&b| (a, b)));
    let mut dominators = vec![u64::MAX; graph.len()];
    dominators[0] = 1;
    let mut irreducible = vec![false; graph.len()];
    loop {
        let before = dominators.clone();
        for (from, to) in edges() {
            dominators[to] &= dominators[from] | 1 << to;
            irreducible[to] |= to <= from && dominators[from] & 1 << to == 0;
            if early && irreducible[to] {
                dominators[to] = 1 | 1 << to;
            }
        }
        if dominators == before {
            let origin = |at: usize| (dominators[at] & !(1 << at)).ilog2() as usize;
            return (0..graph.len()).map(|at| irreducible[at].then(|| origin(at))).collect();
        }
    }
}

struct Translator<'a> {
    b: &'a mut Builder,
    vars: [Var; VARS],
    labels: Vec<Label>,
    exit: Label,
}

impl Translator<'_> {
    fn op(&mut self, op: Op) {
        let (b, vars) = (&mut *self.b, self.vars);
        let mut trace = b.get_pinned(Pin::P0);
        let (to, value) = match op {
            Op::Constant(to, bits) => (Some(to), b.constant(I64, bits)),
            Op::Copy(to, from) => (Some(to), b.get(vars[from])),
            Op::Sum(to, x, y) => {
                let (x, y) = (b.get(vars[x]), b.get(vars[y]));
                (Some(to), b.add(x, y))
            }
            Op::Observe(var) => (None, b.get(vars[var])),
        };
        match to {
            Some(to) => b.set(vars[to], value),
            None => trace = b.xor(trace, value),
        }
        trace = b.binary_imm(Opcode::Mul, trace, MIX as i64);
        trace = b.binary_imm(Opcode::Rotl, trace, 29);
        b.set_pinned(Pin::P0, trace);
    }

    fn leave(&mut self, at: usize, node: &Node) {
        let b = &mut *self.b;
        let mut fuel = b.get_pinned(Pin::P1);
        if node.targets.iter().any(|&target| target <= at) {
            fuel = b.binary_imm(Opcode::Sub, fuel, 1);
            b.set_pinned(Pin::P1, fuel);
            b.branch_unless(fuel, self.exit);
        }
        let choice: Value = match node.chooser {
            Some(var) => b.get(self.vars[var]),
            None => {
                let trace = b.get_pinned(Pin::P0);
                b.add(trace, fuel)
            }
        };
        let index = b.binary_imm(Opcode::URem, choice, node.targets.len().max(1) as i64);
        let targets: Vec<_> = node.targets.iter().map(|&target| self.labels[target]).collect();
        match *targets {
            [] => b.jump(self.exit),
            [only] => b.jump(only),
            [zero, one] => b.branch(index, one, zero),
            [ref cases @ .., default] => {
                let index = b.convert(Opcode::Wrap, I32, index);
                b.switch(index, cases, default);
            }
        }
    }
}

/// Each loop is closed as soon as it can be, or later, or never.
fn build<'a>(b: &'a mut Builder, graph: &[Node], dice: &mut Dice<'_>) -> Result<&'a Function> {
    let (origins, eagerness) = (irreducible_origins(graph, dice.one_in(2)), dice.below(5));
    let last_latch = |head: usize| (head..graph.len()).rfind(|&n| graph[n].targets.contains(&head));
    b.begin(Signature::c(&[I64], &[I64]));
    let vars = [(); VARS].map(|()| b.var(I64));
    let (input, fuel) = (b.arg(0), b.constant(I64, FUEL));
    b.set_pinned(Pin::P0, input);
    b.set_pinned(Pin::P1, fuel);
    b.set(vars[0], input);
    b.set(vars[VARS - 1], input);
    let label = |at| if last_latch(at).is_some() { b.loop_label() } else { b.label() };
    let labels = (0..graph.len()).map(label).collect();
    let mut t = Translator { exit: b.label(), b, vars, labels };

    let mut open = Vec::new();
    for (at, node) in graph.iter().enumerate() {
        let mut close_some = |t: &mut Translator, open: &mut Vec<(usize, usize)>| {
            let done = |&mut (_, latch): &mut _| latch < at && dice.below(4) < eagerness;
            open.extract_if(.., done).for_each(|(head, _)| t.b.close_loop(t.labels[head]));
        };
        close_some(&mut t, &mut open);
        t.b.bind(t.labels[at]);
        open.extend(last_latch(at).map(|latch| (at, latch)));
        for head in (0..graph.len()).filter(|&head| origins[head] == Some(at)) {
            t.labels[head] = t.b.irreducible_label();
        }
        for &op in &node.ops {
            t.op(op);
            close_some(&mut t, &mut open);
        }
        t.leave(at, node);
    }
    let exit = t.exit;
    b.bind(exit);
    let (trace, last) = (b.get_pinned(Pin::P0), b.get(vars[1]));
    let result = b.xor(trace, last);
    b.ret(&[result]);
    b.finish()
}

pub fn check(dice: &mut Dice<'_>, seen: &mut Seen) {
    let (variant, inputs): (_, [u64; 2]) = dice.any();
    let mut limits = Limits::default();
    if dice.one_in(3) {
        // This sends variables to the frame.
        limits.work = dice.range(20..=1000);
    }
    let (graph, mut b, mut copier) =
        (random_graph(dice), Builder::with_limits(limits), optimiser());
    seen.note_if("irreducible", irreducible_origins(&graph, false).iter().any(Option::is_some));
    let built = match build(&mut b, &graph, dice) {
        Err(Error::Limit { .. }) if limits != Limits::default() => return,
        built => built.unwrap(),
    };
    seen.note_if("variables in the frame", !built.slots.is_empty());
    compile::anywhere(built, variant, seen);
    for function in [built, copier.optimize(built).unwrap()] {
        for input in [inputs[0], inputs[1], inputs[0] % 4] {
            assert_eq!(run(function, &[input]), Ok(expected(&graph, input)), "\n{function}");
        }
    }
}
