//! A toy stack machine and its interpreter.
//!
//! Every value is an integer, and also an object whose class is its low three bits. A class
//! derives from each one whose bits it has. Every method takes two arguments in locals 1 and 2, and
//! has a little fuel for loops in local 0.

use inlay_jit::ic::{ClassId, Counters, MethodId, Profile, Site, SiteId, SiteKind};
use inlay_jit::inline::{Hint, MethodKind};

pub const LOCALS: usize = 6;
pub const FUEL: i64 = 5;
/// In a table, says that the class lacks the method. A call then throws its receiver.
pub const LACKING: u32 = u32::MAX;
/// How often [`Op::Spend`] succeeds in one run.
const ALLOWANCE: u32 = 6;

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Const(i64),
    Load(u32),
    Store(u32),
    Add,
    Xor,
    /// Makes an object of this class around the top value.
    New(u32),
    /// Gives the top value the bits of this class, so that its own derives from that.
    Derive(u32),
    /// Pushes 0 the first few times in a run, and then 1. This is what ends recursion.
    Spend,
    /// Pops, and branches if that is odd.
    If(u32),
    Goto(u32),
    /// Branches while there is fuel.
    Loop(u32),
    /// Pops, and goes by the low two bits. The last target is the default.
    Switch([u32; 3]),
    Call(u32),
    /// Calls through the table with this number.
    Virtual(usize),
    /// A `Call` or `Virtual` as in register bytecode: from two locals, and into a third.
    Registers(Box<Op>, [u32; 3]),
    /// As `Store`, but compiled code gives the local another type.
    StoreAsFloat(u32),
    Return,
    Throw,
    /// Adds the top value to the trace.
    Trace,
    /// Does nothing. Compiled code speculates that the top value is not a multiple of 8.
    Check,
    /// Does nothing, and cannot be compiled.
    Refuse,
}

impl Op {
    /// The operation, apart from where its operands are.
    pub fn plain(&self) -> &Self {
        if let Self::Registers(call, _) = self { call } else { self }
    }
}

/// How a method takes to trivial inlining. It must compute `a + b` to be transformed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trivial {
    #[default]
    Declines,
    Transforms,
    GivesUpHalfWay,
}

#[derive(Clone, Debug, Default)]
pub struct Method {
    pub code: Vec<Op>,
    /// A range, a target, and whether it catches only odd exceptions.
    pub handlers: Vec<(std::ops::Range<u32>, u32, bool)>,
    pub kind: MethodKind,
    pub hint: Hint,
    pub trivial: Trivial,
    pub trivial_only: bool,
    /// Whether entering it adds its first argument to the trace.
    pub traces_entry: bool,
    /// Whether the VM refuses to outline it.
    pub is_opaque: bool,
}

impl From<Vec<Op>> for Method {
    fn from(code: Vec<Op>) -> Self {
        Self { code, ..Self::default() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub methods: Vec<Method>,
    /// For each class, a method.
    pub tables: Vec<[u32; 8]>,
}

impl Program {
    pub fn counters(&self) -> Vec<Counters> {
        let site = |(pos, op): (u32, &Op)| match op.plain() {
            Op::If(_) | Op::Loop(_) => Some(Site::new(pos, SiteKind::Branch)),
            Op::Switch(_) => Some(Site::switch(pos, 2)),
            Op::Call(_) => Some(Site::new(pos, SiteKind::Call)),
            Op::Virtual(_) => Some(Site::new(pos, SiteKind::Virtual)),
            _ => None,
        };
        let sites = |method: &Method| (0..).zip(&method.code).filter_map(site).collect::<Vec<_>>();
        (0..)
            .zip(&self.methods)
            .map(|(id, method)| Counters::new(MethodId(id), 0, &sites(method)).unwrap())
            .collect()
    }

    /// The profile of running method 0 on each pair of arguments.
    pub fn profile(&self, inputs: impl IntoIterator<Item = [i64; 2]>, per_caller: bool) -> Profile {
        let counters = self.counters();
        let mut machine = Machine { counters: &counters, per_caller, ..Machine::new(self) };
        inputs.into_iter().for_each(|args| _ = machine.call(0, args, counters.first()));
        Profile::from_counters(&counters).unwrap()
    }
}

/// A result, or an exception.
pub type Outcome = Result<i64, i64>;

pub struct Frame {
    pub method: u32,
    pub pos: u32,
    /// A local that compiled code took to be dead has no value.
    pub locals: Vec<Option<i64>>,
    pub stack: Vec<i64>,
}

impl Frame {
    /// Takes the result of the instruction at its position.
    pub fn receive(&mut self, code: &[Op], result: i64) {
        match code[self.pos as usize] {
            Op::Registers(_, [.., local]) => self.locals[local as usize] = Some(result),
            _ => self.stack.push(result),
        }
    }
}

pub struct Machine<'a> {
    pub program: &'a Program,
    pub trace: Vec<i64>,
    pub counters: &'a [Counters],
    per_caller: bool,
    spent: u32,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program) -> Self {
        Self { program, trace: Vec::new(), counters: &[], per_caller: false, spent: 0 }
    }

    pub(super) fn spend(&mut self) -> i64 {
        self.spent += 1;
        (self.spent > ALLOWANCE).into()
    }

    pub fn call(
        &mut self,
        method: u32,
        [a, b]: [i64; 2],
        counters: Option<&'a Counters>,
    ) -> Outcome {
        if method == LACKING {
            return Err(a);
        }
        counters.inspect(|counters| counters.record_entry());
        self.trace.extend(self.program.methods[method as usize].traces_entry.then_some(a));
        let locals = [FUEL, a, b, 0, 0, 0].map(Some).to_vec();
        self.run(Frame { method, pos: 0, locals, stack: Vec::new() }, None, counters)
    }

    /// Runs a frame to its end, after throwing `thrown` in it if that is given.
    pub fn run(
        &mut self,
        mut frame: Frame,
        mut thrown: Option<i64>,
        counters: Option<&'a Counters>,
    ) -> Outcome {
        let method = &self.program.methods[frame.method as usize];
        loop {
            if let Some(exception) = thrown.take() {
                let catches = |(range, _, odd): &&(std::ops::Range<u32>, u32, bool)| {
                    range.contains(&frame.pos) && (!odd || exception & 1 != 0)
                };
                frame.pos = method.handlers.iter().find(catches).ok_or(exception)?.1;
                frame.stack = vec![exception];
            }
            match self.step(&mut frame, &method.code, counters) {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => {}
                Err(exception) => thrown = Some(exception),
            }
        }
    }

    fn step(
        &mut self,
        frame: &mut Frame,
        code: &[Op],
        counters: Option<&'a Counters>,
    ) -> Result<Option<i64>, i64> {
        let Frame { pos, locals, stack, .. } = frame;
        let site =
            |kind| counters.and_then(|counters| Some((counters, counters.find(*pos, kind)?)));
        let branch = |taken: bool, target: u32| {
            site(SiteKind::Branch).inspect(|(counters, site)| counters.record_branch(*site, taken));
            taken.then_some(target)
        };
        if let Op::Registers(_, [a, b, _]) = code[*pos as usize] {
            stack.extend([a, b].map(|arg| locals[arg as usize].expect("a dead local was passed")));
        }
        let mut pop = || stack.pop().unwrap();
        let (mut pushed, mut target) = (None, None);
        match *code[*pos as usize].plain() {
            Op::Const(value) => pushed = Some(value),
            Op::Load(local) => {
                pushed = Some(locals[local as usize].expect("a dead local was read"))
            }
            Op::Store(local) | Op::StoreAsFloat(local) => locals[local as usize] = Some(pop()),
            Op::Add => pushed = Some(pop().wrapping_add(pop())),
            Op::Xor => pushed = Some(pop() ^ pop()),
            Op::New(class) => pushed = Some(pop() << 3 | i64::from(class)),
            Op::Derive(class) => pushed = Some(pop() | i64::from(class)),
            Op::Spend => pushed = Some(self.spend()),
            Op::If(to) => target = branch(pop() & 1 != 0, to),
            Op::Goto(to) => target = Some(to),
            Op::Loop(to) => {
                let fuel = locals[0].expect("the fuel was taken to be dead");
                locals[0] = Some(fuel - 1);
                target = branch(fuel > 0, to);
            }
            Op::Switch(targets) => {
                let case = pop() as u32 & 3;
                site(SiteKind::Switch)
                    .inspect(|(counters, site)| counters.record_switch(*site, case));
                target = Some(targets[case.min(2) as usize]);
            }
            Op::Call(method) => {
                let (second, first, site) = (pop(), pop(), site(SiteKind::Call));
                site.inspect(|(counters, site)| counters.record_call(*site));
                pushed =
                    Some(self.call(method, [first, second], self.counters_for(method, site))?);
            }
            Op::Virtual(table) => {
                let (second, first, site) = (pop(), pop(), site(SiteKind::Virtual));
                let method = self.program.tables[table][first as usize & 7];
                site.inspect(|(counters, site)| {
                    counters.record_key(*site, ClassId(first as u32 & 7))
                });
                pushed =
                    Some(self.call(method, [first, second], self.counters_for(method, site))?);
            }
            Op::Return => return Ok(Some(pop())),
            Op::Throw => return Err(pop()),
            Op::Trace => self.trace.push(*stack.last().unwrap()),
            Op::Check | Op::Refuse | Op::Registers(..) => {}
        }
        pushed.into_iter().for_each(|result| frame.receive(code, result));
        frame.pos = target.unwrap_or(frame.pos + 1);
        Ok(None)
    }

    fn counters_for(
        &self,
        method: u32,
        site: Option<(&'a Counters, SiteId)>,
    ) -> Option<&'a Counters> {
        let shared = self.counters.get(method as usize)?;
        Some(
            site.filter(|_| self.per_caller)
                .map_or(shared, |(caller, site)| caller.split(site, shared).unwrap()),
        )
    }
}
