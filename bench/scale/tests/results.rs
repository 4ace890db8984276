//! Whatever is done to keep a large function cheap, it computes what its program says.

use inlay_jit::aarch64::Aarch64;
use inlay_jit::front::Parser;
use inlay_jit::inline::DefaultPolicy;
use inlay_jit::ir::Module;
use inlay_jit::ir::interpret::Interpreter;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Builder, Compiler, Function, Limits, Opcode, Symbol};
use inlay_scale::program::{Method, Op, Operand};
use inlay_scale::{builder, bytecode, shapes, wasm};
use inlay_vm_wasm::{Config, Options};

const ARGS: [u32; 4] = [0, 7, 0x1234, 0x7f01];

/// Runs a method directly.
fn evaluate(methods: &[Method], number: u32, arg: u32) -> u32 {
    let method = &methods[number as usize];
    let (targets, mut locals) = (method.targets(), vec![0; method.locals as usize]);
    locals[0] = arg;
    let mut pos = 0;
    loop {
        let op = &method.code[pos as usize];
        let (reads, written) = op.accesses();
        let [x, y] = reads.map(|local| local.map_or(0, |local| locals[local as usize]));
        let (mut result, mut scope) = (0, None);
        match *op {
            Op::Compute(_, op, _, operand) => {
                let y = if let Operand::Constant(y) = operand { y } else { y };
                result = match op {
                    Opcode::Add => x.wrapping_add(y),
                    Opcode::Sub => x.wrapping_sub(y),
                    Opcode::Mul => x.wrapping_mul(y),
                    Opcode::UDiv => x / y,
                    Opcode::URem => x % y,
                    Opcode::And => x & y,
                    Opcode::Xor => x ^ y,
                    Opcode::Rotl => x.rotate_left(y),
                    _ => panic!("no shape has {op}"),
                };
            }
            Op::If(_) if x == 0 => scope = Some(pos),
            Op::Jump(to) => scope = Some(to),
            Op::Branch(_, to) if x != 0 => scope = Some(to),
            Op::Switch(_, ref all) => scope = all.get(x as usize).or(all.last()).copied(),
            Op::Call(_, callee) => result = evaluate(methods, callee, x),
            Op::Return(_) => return x,
            _ => {}
        }
        written.into_iter().for_each(|local| locals[local as usize] = result);
        pos = scope.map_or(pos + 1, |scope| targets[scope as usize]);
    }
}

/// Checks and interprets the functions that `make` gives. Says whether the first has stack slots.
fn check_ir(methods: &[Method], expected: &[u32], mut make: impl FnMut(u32) -> Function) -> bool {
    let (mut module, mut settings) = (Module::default(), inlay_scale::settings(Limits::default()));
    settings.self_check = true;
    for number in 0..methods.len() as u32 {
        let symbol = module.declare(&format!("f{number}")).unwrap();
        module.define(symbol, make(number)).unwrap();
    }
    let first = module.function(Symbol(0)).unwrap();
    Compiler::new(X86_64::default()).compile(first, &settings).unwrap();
    Compiler::new(Aarch64::default()).compile(first, &settings).unwrap();
    let run = |arg: u32| {
        Interpreter::default().run(&module, &mut (), Symbol(0), &[arg.into()]).unwrap()[0] as u32
    };
    assert_eq!(ARGS.map(run), expected);
    !first.slots.is_empty()
}

/// Says whether the builder and the front end both moved variables to memory.
fn check_every_route(methods: &[Method]) -> bool {
    let expected = ARGS.map(|arg| evaluate(methods, 0, arg));
    let run = wasm::run(&wasm::encode(methods), Config::default(), Options::default(), &ARGS);
    assert_eq!(run.unwrap().1, expected);

    let (mut b, mut parser, mut vm) = (Builder::new(), Parser::new(), bytecode::Vm::new(methods));
    let built = check_ir(methods, &expected, |number| {
        builder::write(&mut b, &methods[number as usize]);
        b.finish().unwrap();
        b.take()
    });
    let parsed = check_ir(methods, &expected, |number| {
        let parsed = vm.parse(&mut parser, &DefaultPolicy::default(), number);
        parsed.unwrap().function.try_clone().unwrap()
    });
    built && parsed
}

#[test]
fn each_shape_is_right_when_small() {
    for shape in shapes::ALL {
        let size = if shape.name == "call-tree" { 5 } else { 70 };
        assert!(!check_every_route(&(shape.write)(size)), "{} went to memory", shape.name);
    }
}

#[test]
fn shapes_are_right_with_their_locals_in_memory() {
    for name in
        ["nested-ifs-own-locals", "nested-loops-own-locals", "switch-own-locals", "locals-one-exit"]
    {
        assert!(check_every_route(&(shapes::named(name).unwrap().write)(800)), "{name}");
    }
}

/// Scopes and branches at random, over many locals. Local 1 counts down the trips round all loops.
fn tangle(seed: u64) -> Method {
    const LOCALS: u32 = 400;
    let (mut dice, mut m, mut open) = (fastrand::Rng::with_seed(seed), Method::default(), vec![]);
    m.add(Op::Compute(1, Opcode::Add, 1, Operand::Constant(40)));
    (3..LOCALS).for_each(|to| _ = m.add(Op::Compute(to, Opcode::Add, 0, Operand::Constant(to))));
    for _ in 0..2500 {
        let [to, a, b] = [(); 3].map(|()| dice.u32(3..LOCALS));
        m.add(Op::Compute(to, Opcode::Sub, a, Operand::Local(b)));
        m.add(Op::Compute(2, Opcode::And, to, Operand::Constant(3)));
        match (dice.u32(0..10), dice.choice(open.iter().rev().take(5).copied())) {
            (0..5, _) | (_, None) => {
                open.push(m.add(dice.choice([Op::Block, Op::Loop, Op::If(2)]).unwrap()));
            }
            (5..8, _) => _ = m.add(Op::End(open.pop().unwrap())),
            (_, Some(scope)) if matches!(m.code[scope as usize], Op::Loop) => {
                let has_trips = m.add(Op::If(1));
                m.add(Op::Compute(1, Opcode::Sub, 1, Operand::Constant(1)));
                m.add(Op::Branch(2, scope));
                m.add(Op::End(has_trips));
            }
            (_, Some(scope)) => _ = m.add(Op::Branch(2, scope)),
        }
    }
    open.into_iter().rev().for_each(|scope| _ = m.add(Op::End(scope)));
    for local in 3..LOCALS {
        m.add(Op::Compute(1, Opcode::Mul, 1, Operand::Constant(33)));
        m.add(Op::Compute(1, Opcode::Xor, 1, Operand::Local(local)));
    }
    m.add(Op::Return(1));
    m
}

#[test]
fn random_programs_are_right_with_locals_in_memory() {
    let in_memory = (0..4).filter(|&seed| check_every_route(&[tangle(seed)])).count();
    assert!(in_memory >= 2, "{in_memory}");
}
