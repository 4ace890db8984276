//! Programs as WebAssembly modules.

use inlay_jit::Opcode;
use inlay_jit::ic::Profile;
use inlay_vm_wasm::{Config, Engine, Imports, Module, Options, Result, Store, Val};

use crate::program::{Method, Op, Operand};

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    /// A signed LEB128 number, which also reads as an unsigned one if it is not negative.
    fn number(&mut self, mut number: i32) -> &mut Self {
        while !(-64..64).contains(&number) {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.raw(&[number as u8 & 0x7f])
    }

    fn with(&mut self, opcode: u8, number: u32) -> &mut Self {
        self.raw(&[opcode]).number(number as i32)
    }

    fn sized(&mut self, bytes: &[u8]) -> &mut Self {
        self.number(bytes.len() as i32).raw(bytes)
    }
}

fn arithmetic(op: Opcode) -> u8 {
    match op {
        Opcode::Add => 0x6a,
        Opcode::Sub => 0x6b,
        Opcode::Mul => 0x6c,
        Opcode::UDiv => 0x6e,
        Opcode::URem => 0x70,
        Opcode::And => 0x71,
        Opcode::Xor => 0x73,
        Opcode::Rotl => 0x77,
        _ => panic!("no shape has {op}"),
    }
}

fn body(method: &Method) -> Bytes {
    let mut out = Bytes::default();
    out.with(1, method.locals - 1).raw(&[0x7f]);
    let (mut depths, mut depth) = (vec![0; method.code.len()], 0);
    let mut stays_on_stack = false;
    for (pos, op) in method.code.iter().enumerate() {
        depth += u32::from(matches!(op, Op::Block | Op::Loop | Op::If(_)));
        depths[pos] = depth;
        let relative = |scope: u32| depth - depths[scope as usize];
        let (reads, written) = op.accesses();
        let fetched = reads.into_iter().skip(stays_on_stack.into()).flatten();
        fetched.for_each(|local| _ = out.with(0x20, local));
        match *op {
            Op::Compute(_, op, _, Operand::Local(_)) => out.raw(&[arithmetic(op)]),
            Op::Compute(_, op, _, Operand::Constant(y)) => out.with(0x41, y).raw(&[arithmetic(op)]),
            Op::Block => out.raw(&[0x02, 0x40]),
            Op::Loop => out.raw(&[0x03, 0x40]),
            Op::If(_) => out.raw(&[0x04, 0x40]),
            Op::End(_) => out.raw(&[0x0b]),
            Op::Jump(scope) => out.with(0x0c, relative(scope)),
            Op::Branch(_, scope) => out.with(0x0d, relative(scope)),
            Op::Switch(_, ref scopes) => {
                let table = out.with(0x0e, scopes.len() as u32 - 1);
                scopes.iter().fold(table, |out, &scope| out.number(relative(scope) as i32))
            }
            // `if unreachable end`, and `i32.load drop`.
            Op::Guard(_) => out.raw(&[0x04, 0x40, 0x00, 0x0b]),
            Op::Check(_) => out.raw(&[0x28, 0, 0, 0x1a]),
            Op::Call(_, callee) => out.with(0x10, callee),
            Op::Return(_) => out.raw(&[0x0f]),
        };
        // Otherwise a million operations would pass the largest body that `wasmparser` reads.
        stays_on_stack = matches!(method.code.get(pos + 1), Some(&Op::Compute(to, _, a, Operand::Constant(_))) if to == a && written == Some(a));
        written.into_iter().filter(|_| !stays_on_stack).for_each(|local| _ = out.with(0x21, local));
        depth -= u32::from(matches!(op, Op::End(_)));
    }
    out.raw(&[0x0b]);
    out
}

/// A module with one page of memory, which exports the first method as `main`.
pub fn encode(methods: &[Method]) -> Vec<u8> {
    let [mut module, mut types, mut code] = <[Bytes; 3]>::default();
    types.sized(&vec![0; methods.len()]);
    code.number(methods.len() as i32);
    methods.iter().for_each(|method| _ = code.sized(&body(method).0));
    module.raw(b"\0asm\x01\0\0\0");
    let sections: [(u8, &[u8]); 5] = [
        (1, &[1, 0x60, 1, 0x7f, 1, 0x7f]),
        (3, &types.0),
        (5, &[1, 0, 1]),
        (7, b"\x01\x04main\0\0"),
        (10, &code.0),
    ];
    sections.into_iter().for_each(|(id, section)| _ = module.raw(&[id]).sized(section));
    module.0
}

/// Compiles a module for this machine, and gives it with what `main` makes of each argument.
pub fn run(
    binary: &[u8],
    config: Config,
    options: Options<'_>,
    args: &[u32],
) -> Result<(Module, Vec<u32>)> {
    let engine = Engine::new(config)?;
    let (module, mut store) =
        (Module::with_options(&engine, binary, options)?, Store::new(&engine));
    let instance = store.instantiate(&module, &Imports::new())?;
    let main = store.exported_func(instance, "main")?;
    let call = |&arg: &u32| Ok(store.call(main, &[Val::I32(arg as i32)])?[0].bits() as u32);
    let results = args.iter().map(call).collect::<Result<_>>()?;
    Ok((module, results))
}

/// The profile of enough runs to make each call that they reach hot.
pub fn profile(binary: &[u8], runs: u32) -> Result<Profile> {
    let options = Options { record: true, ..Options::default() };
    let (module, _) = run(binary, Config::default(), options, &Vec::from_iter(0..runs))?;
    Ok(module.profile().expect("there is memory for a profile"))
}
