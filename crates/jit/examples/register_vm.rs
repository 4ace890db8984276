//! A whole VM: a register machine with a profiling interpreter and a speculating JIT.
//! `docs/embedding.md` goes through it. Its bytecode is trusted, and its objects are never moved or
//! freed.

use inlay_jit::front::{Bytecode, Call, Outline, Parse, Refusal, Request};
use inlay_jit::ic::{ClassId, Counters, Key, MethodId, Profile, Site, SiteKind};
use inlay_jit::inline::{DefaultPolicy, Location, MethodInfo, Methods};
use inlay_jit::{Type::*, *};
use std::{fmt::Write, mem::offset_of};

// ---- Values: an integer times two, or the address of an `Object` plus one.

type Val = u64;

struct Object {
    class: ClassId,
    fields: [Val; 2],
}

const INT: ClassId = ClassId(0);
const BIG: ClassId = ClassId(1); // An integer past 63 bits. Its first field is a raw `i64`.
const SINGLE: ClassId = ClassId(2); // The rest have the fields [value, next].
const DOUBLE: ClassId = ClassId(3);
const EMPTY: ClassId = ClassId(4);
const HEIR: ClassId = ClassId(5); // Inherits from `SINGLE`.

fn new(class: ClassId, fields: [Val; 2]) -> Val {
    Box::into_raw(Box::new(Object { class, fields })) as Val + 1
}

fn object(v: Val) -> Option<&'static Object> {
    // SAFETY: only `new` makes odd values, and it leaks their objects.
    (v & 1 == 1).then(|| unsafe { &*((v - 1) as *const Object) })
}

fn class(v: Val) -> ClassId {
    object(v).map_or(INT, |o| o.class)
}

fn int(n: i64) -> Val {
    n.checked_mul(2).map_or_else(|| new(BIG, [n as Val, 0]), |small| small as Val)
}

fn number(v: Val) -> i64 {
    object(v).map_or(v as i64 >> 1, |big| big.fields[0] as i64)
}

fn add(a: Val, b: Val) -> Val {
    int(number(a).wrapping_add(number(b)))
}

// ---- Bytecode. A method has three registers, and gets its receiver in the first.

type R = u32;
const REGISTERS: usize = 3;

#[derive(Clone, Copy)]
enum Op {
    Int(R, i32),
    Field(R, usize), // Of the receiver.
    Add(R, R, R),
    Send(R, Selector, R),
    JumpIfZero(R, u32),
    Jump(u32),
    Return(R),
}

#[derive(Clone, Copy)]
enum Selector {
    Weight,
    Next,
}

const TOTAL: MethodId = MethodId(0);
const METHODS: [(&str, &[Op]); 5] = [
    (
        "total",
        &[
            Op::Int(1, 0),
            Op::JumpIfZero(0, 6),
            Op::Send(2, Selector::Weight, 0),
            Op::Add(1, 1, 2),
            Op::Send(0, Selector::Next, 0),
            Op::Jump(1),
            Op::Return(1),
        ],
    ),
    ("Node.next", &[Op::Field(1, 1), Op::Return(1)]),
    ("Single.weight", &[Op::Field(1, 0), Op::Return(1)]),
    ("Double.weight", &[Op::Field(1, 0), Op::Add(1, 1, 1), Op::Return(1)]),
    ("Empty.weight", &[Op::Int(1, 0), Op::Return(1)]),
];

fn code(method: MethodId) -> &'static [Op] {
    METHODS[method.0 as usize].1
}

fn op_at(at: Location) -> Op {
    code(at.method)[at.pos as usize]
}

fn lookup(class: ClassId, selector: Selector) -> Option<MethodId> {
    Some(MethodId(match (class, selector) {
        (SINGLE | DOUBLE | EMPTY | HEIR, Selector::Next) => 1,
        (SINGLE | HEIR, Selector::Weight) => 2,
        (DOUBLE, Selector::Weight) => 3,
        (EMPTY, Selector::Weight) => 4,
        _ => return None,
    }))
}

// ---- The interpreter, which records a profile.

const HOT: u32 = 100;

struct Method {
    counters: Counters,
    calls: u32,
    compiled: Option<CodeId>,
}

impl Method {
    fn new(id: MethodId) -> inlay_jit::Result<Self> {
        let sites = (0..).zip(code(id)).filter_map(|(pos, op)| match op {
            Op::Send(..) => Some(Site::new(pos, SiteKind::Virtual)),
            Op::JumpIfZero(..) => Some(Site::new(pos, SiteKind::Branch)),
            _ => None,
        });
        // The fingerprint is 0 here and in `info`, since these methods never change.
        let counters = Counters::new(id, 0, &sites.collect::<Vec<_>>())?;
        Ok(Self { counters, calls: 0, compiled: None })
    }
}

impl Vm {
    fn call(&mut self, method: MethodId, receiver: Val) -> Val {
        let m = &mut self.methods[method.0 as usize];
        if let Some(code) = m.compiled {
            let (entry, mut result) = (self.entry, [0]);
            // SAFETY: the code has the entry's signature, and is installed in this VM's cache.
            unsafe { entry.call(self, code.address(), &[receiver], &mut result) }
                .expect("nothing throws");
            return result[0];
        }
        m.counters.record_entry();
        m.calls += 1;
        if m.calls == HOT {
            self.compile(method).expect("the method compiles");
        }
        self.interpret(Location { method, pos: 0 }, [receiver, 0, 0])
    }

    fn send(&mut self, selector: Selector, receiver: Val) -> Val {
        self.call(lookup(class(receiver), selector).expect("no such method"), receiver)
    }

    fn interpret(&mut self, mut at: Location, mut r: [Val; REGISTERS]) -> Val {
        loop {
            let counters = &self.methods[at.method.0 as usize].counters;
            let site = |kind| counters.find(at.pos, kind).unwrap();
            let mut next = at.pos + 1;
            match op_at(at) {
                Op::Int(to, n) => r[to as usize] = int(n.into()),
                Op::Field(to, i) => r[to as usize] = object(r[0]).unwrap().fields[i],
                Op::Add(to, a, b) => {
                    let (a, b) = (r[a as usize], r[b as usize]);
                    r[to as usize] = add(a, b);
                    if (a | b | r[to as usize]) & 1 == 1 {
                        self.jit.history.forbid(at, NOT_SMALL);
                    }
                }
                Op::Send(to, selector, receiver) => {
                    let receiver = r[receiver as usize];
                    counters.record_key(site(SiteKind::Virtual), class(receiver));
                    r[to as usize] = self.send(selector, receiver);
                }
                Op::JumpIfZero(a, target) => {
                    let taken = r[a as usize] == 0;
                    counters.record_branch(site(SiteKind::Branch), taken);
                    next = if taken { target } else { next };
                }
                Op::Jump(target) => next = target,
                Op::Return(a) => return r[a as usize],
            }
            at.pos = next;
        }
    }
}

// ---- Bytecode to IR.

const METHOD: Signature<'_> = Signature::fast(&[I64], &[I64]);
const HELPER: Signature<'_> = Signature::runtime(&[I64, I64], &[I64]);
const DEOPT: Symbol = Symbol(0);
const ADD: Symbol = Symbol(1);
const SEND: Symbol = Symbol(2);
const NOT_SMALL: Reason = Reason::user(0); // An operand or the sum is no small integer.

/// The address of the part of a tagged `object` at `offset`.
fn part(object: Value, offset: usize) -> Address {
    Address::new(object).offset(offset as i32 - 1)
}

struct Translator;

impl Methods for Translator {
    fn info(&mut self, method: MethodId) -> MethodInfo {
        MethodInfo { size: code(method).len() as u32, ..MethodInfo::default() }
    }

    fn resolve(&mut self, call: Location, key: Option<Key>) -> Option<MethodId> {
        match code(call.method).get(call.pos as usize)? {
            Op::Send(_, selector, _) => lookup(key?.class(), *selector),
            _ => None,
        }
    }
}

impl Bytecode for Translator {
    fn outline(&mut self, method: MethodId, o: &mut Outline) -> Result<(), Refusal> {
        o.locals(REGISTERS as u32);
        for (pos, &op) in (0..).zip(code(method)) {
            let (reads, writes, target): (&[R], _, _) = match op {
                Op::Int(to, _) => (&[], Some(to), None),
                Op::Field(to, _) => (&[0], Some(to), None),
                Op::Add(to, a, b) => (&[a, b], Some(to), None),
                Op::Send(to, _, receiver) => (&[receiver], Some(to), None),
                Op::JumpIfZero(a, target) => (&[a], None, Some(target)),
                Op::Jump(target) => (&[], None, Some(target)),
                Op::Return(a) => (&[a], None, None),
            };
            o.instruction(pos);
            reads.iter().for_each(|&r| o.reads(r));
            writes.into_iter().for_each(|r| o.writes(r));
            target.into_iter().for_each(|pos| o.branches_to(pos));
            if matches!(op, Op::Jump(_) | Op::Return(_)) {
                o.stops();
            }
        }
        Ok(())
    }

    fn translate(&mut self, p: &mut Parse<'_>, site: Location) -> Result<(), Refusal> {
        match op_at(site) {
            Op::Int(to, n) => {
                let value = p.b.i64(int(n.into()) as i64);
                p.set_local(to, value);
            }
            Op::Field(to, i) => {
                let this = p.local(0);
                let value = p.b.load(I64, part(this, offset_of!(Object, fields) + 8 * i));
                p.set_local(to, value);
            }
            Op::Add(to, a, b) => {
                let (a, b) = (p.local(a), p.local(b));
                let sum = if p.may_speculate(NOT_SMALL) {
                    let tags = p.b.or(a, b);
                    let is_object = p.b.binary_imm(Opcode::And, tags, 1);
                    p.deopt_if(is_object, NOT_SMALL);
                    let (sum, overflowed) = p.b.overflowing(Overflow::SAdd, a, b);
                    p.deopt_if(overflowed, NOT_SMALL);
                    sum
                } else {
                    p.call_helper(ADD, HELPER, &[a, b], None).get(0)
                };
                p.set_local(to, sum);
            }
            Op::Send(to, _, receiver) => {
                let receiver = p.local(receiver);
                p.push(receiver);
                p.invoke_virtual(1);
                p.store_result(to);
            }
            Op::JumpIfZero(a, target) => {
                let a = p.local(a);
                let is_zero = p.b.icmp_imm(IntCond::Eq, a, 0);
                p.goto_if(is_zero, target);
            }
            Op::Jump(target) => p.goto(target),
            Op::Return(a) => {
                let result = p.local(a);
                p.leave(&[result]);
            }
        }
        Ok(())
    }

    fn class_of(&mut self, p: &mut Parse<'_>, _: Location, receiver: Value) -> Value {
        // An integer has no header, so this one stands in for it.
        static INTEGER: Object = Object { class: INT, fields: [0; 2] };
        let integer = p.b.i64(&raw const INTEGER as i64 + 1);
        let is_object = p.b.binary_imm(Opcode::And, receiver, 1);
        let object = p.b.select(is_object, receiver, integer);
        p.b.load(I32, part(object, offset_of!(Object, class)))
    }

    fn call(&mut self, p: &mut Parse<'_>, call: Call<'_>) {
        let Op::Send(_, selector, _) = op_at(call.site) else { unreachable!() };
        let selector = p.b.i64(selector as i64);
        let result = p.call_code(SEND, HELPER, &[selector, call.args[0]]).get(0);
        p.push(result);
    }
}

// ---- The ways back from compiled code.

fn add_helper(_: &mut Vm, exit: &mut Exit) -> Result<(), Thrown> {
    exit.set_result(0, add(exit.arg(0), exit.arg(1)));
    Ok(())
}

fn send_helper(vm: &mut Vm, exit: &mut Exit) -> Result<(), Thrown> {
    let selector = [Selector::Weight, Selector::Next][exit.arg::<u64>(0) as usize];
    exit.set_result(0, vm.send(selector, exit.arg(1)));
    Ok(())
}

fn deoptimise(vm: &mut Vm, deopt: Deopt<'_>) -> Result<Finished, Thrown> {
    let (at, reason) = (deopt.location(), deopt.reason());
    println!("deopt: {reason} in {} at {}", METHODS[at.method.0 as usize].0, at.pos);
    vm.deopts.push((reason, deopt.frames().len()));

    // Throw the code away, and warm up again. The history keeps this guard out of the next version.
    let withdraw = |code| {
        let m = &mut vm.methods[Origin::of(code).method.0 as usize];
        (m.compiled, m.calls) = (None, 0);
    };
    vm.jit.discard(&deopt, withdraw).expect("the code can be patched");

    // Finish each frame, innermost first. A VM that collects must copy them all before it runs any.
    let mut result = 0;
    for frame in deopt.frames().rev() {
        let (mut at, mut r) = (frame.location, [0; REGISTERS]);
        for (register, value) in r.iter_mut().zip(frame.locals) {
            *register = value.map_or(0, |live| live.bits);
        }
        if let (Resume::InCall, Op::Send(to, ..)) = (frame.resume, op_at(at)) {
            r[to as usize] = result;
        }
        at.pos += u32::from(frame.resume != Resume::Execute);
        result = vm.interpret(at, r);
    }
    Ok(deopt.finish(&[result]))
}

// ---- The VM, and its compiler.

struct Vm {
    methods: Vec<Method>,
    thread: Thread,
    jit: Jit<SystemMemory>,
    entry: Entry,
    /// For `main` to check: the calls inlined in each version of `total`.
    inlined: Vec<usize>,
    /// Likewise, each deoptimisation's reason and number of frames.
    deopts: Vec<(Reason, usize)>,
}

impl VmContext for Vm {
    fn thread(&mut self) -> &mut Thread {
        &mut self.thread
    }
}

impl Vm {
    fn new() -> Result<Self, JitError> {
        let mut settings = Settings::default();
        (settings.pinned, settings.deopt_stub, settings.self_check) = (1, Some(DEOPT), true);
        let mut jit = Jit::new(Pipeline::new(detect_host(), settings), SystemMemory)?;
        jit.install_helper(ADD, add_helper)?;
        jit.install_helper(SEND, send_helper)?;
        jit.install_deopt_helper(deoptimise)?;
        let methods = (0..METHODS.len() as u32).map(|id| Method::new(MethodId(id)));
        Ok(Self {
            methods: methods.collect::<Result<_>>()?,
            thread: jit.cache.thread()?,
            entry: jit.install_entry(METHOD)?,
            jit,
            inlined: Vec::new(),
            deopts: Vec::new(),
        })
    }

    fn compile(&mut self, method: MethodId) -> Result<(), JitError> {
        let profile = Profile::from_counters(self.methods.iter().map(|m| &m.counters))?;
        let mut request = Request::new(method, METHOD);
        request.profile = Some(&profile);
        let (id, output) = self.jit.compile(&mut Translator, &DefaultPolicy::default(), request)?;
        self.methods[method.0 as usize].compiled = Some(id);

        let name = |m: MethodId, out: &mut dyn Write| out.write_str(METHODS[m.0 as usize].0);
        print!("compiled {}", output.parsed.log.tree(&name));
        if method == TOTAL {
            self.inlined.push(output.parsed.log.inlined());
        }
        Ok(())
    }

    /// Sums a list often enough to compile `total`, and then to run that code.
    fn check(&mut self, title: &str, nodes: &[(ClassId, i64)], expected: i64) {
        println!("\n== {title}");
        let list = nodes.iter().rev().fold(0, |next, &(class, n)| new(class, [int(n), next]));
        for _ in 0..3 * HOT {
            assert_eq!(number(self.call(TOTAL, list)), expected);
        }
        assert!(self.methods[TOTAL.0 as usize].compiled.is_some());
        println!("total = {expected}");

        // SAFETY: no compiled code is running, and `compiled` holds none that is invalid.
        unsafe { self.thread.report() };
        self.jit.cache.reclaim(|_| {});
        assert_eq!(self.jit.cache.unreclaimed(), 0);
    }
}

fn main() -> Result<(), JitError> {
    let mut vm = Vm::new()?;

    vm.check("one class", &[(SINGLE, 1), (SINGLE, 2)], 3);
    assert_eq!(vm.inlined, [2]);
    assert_eq!(vm.deopts, []);

    vm.check("a new class", &[(SINGLE, 1), (DOUBLE, 20)], 41);
    assert_eq!(vm.inlined, [2, 3]);
    assert_eq!(vm.deopts, [(Reason::RECEIVER, 1)]);

    // The first send now has a fallback, but the second has yet to fail.
    vm.check("a third class", &[(SINGLE, 1), (EMPTY, 5)], 1);
    assert_eq!(vm.inlined, [2, 3, 4]);
    assert_eq!(vm.deopts, [(Reason::RECEIVER, 1); 2]);

    // Both sends fall back on the `SEND` helper, and the code stays.
    vm.check("a fourth class", &[(HEIR, 7), (SINGLE, 1)], 8);
    assert_eq!((vm.inlined.len(), vm.deopts.len()), (3, 2));

    // The guard fails in the inlined `Double.weight`, and then in that method's own code. The
    // interpreter has by then met the big integer in `total`, whose next version has no guard there.
    vm.check("an overflow", &[(SINGLE, 1), (DOUBLE, 1 << 61)], (1 << 62) + 1);
    assert_eq!(vm.inlined, [2, 3, 4, 4]);
    assert_eq!(vm.deopts[2..], [(NOT_SMALL, 2), (NOT_SMALL, 1)]);
    Ok(())
}

#[test]
fn it_speculates_deoptimises_and_recompiles() {
    main().unwrap();
}
