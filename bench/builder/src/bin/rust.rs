//! `rust ARCH`: measures Inlay's builder and compiler.

use anyhow::{Context, Result, bail};
use inlay_builder_bench::functions::{ARGS, CALLEE, MEMORY, Op, Step};
use inlay_builder_bench::{Engine, measure};
use inlay_jit::Type::I64;
use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{
    Address, Builder, Compiler, IntCond, Label, Opcode, Settings, Signature, Target, Value, Var,
    detect_host,
};

struct Inlay<T: Target> {
    builder: Builder,
    compiler: Compiler<T>,
    settings: Settings,
    values: Vec<Value>,
    variables: Vec<Var>,
    labels: Vec<Label>,
}

impl<T: Target> Inlay<T> {
    fn new(target: T) -> Self {
        Self {
            builder: Builder::new(),
            compiler: Compiler::new(target),
            settings: Settings::default(),
            values: Vec::new(),
            variables: Vec::new(),
            labels: Vec::new(),
        }
    }
}

impl<T: Target> Engine for Inlay<T> {
    fn compile(&mut self, steps: &[Step]) -> Result<&[u8]> {
        let Self { builder: b, compiler, settings, values, variables, labels } = self;
        values.clear();
        variables.clear();
        labels.clear();
        b.begin(Signature::c(&[I64; ARGS], &[I64]));
        values.extend((0..ARGS).map(|index| b.arg(index)));
        let memory = Address::new(values[MEMORY]);
        for &step in steps {
            match step {
                Step::Constant { bits } => values.push(b.constant(I64, bits as u64)),
                Step::Binary { op, x, y } => {
                    let opcode = match op {
                        Op::Add => Opcode::Add,
                        Op::Sub => Opcode::Sub,
                        Op::Mul => Opcode::Mul,
                        Op::Xor => Opcode::Xor,
                        Op::Rotate => Opcode::Rotl,
                    };
                    values.push(b.binary(opcode, values[x], values[y]));
                }
                Step::Load { offset } => values.push(b.load(I64, memory.offset(offset))),
                Step::Store { value, offset } => b.store(values[value], memory.offset(offset)),
                Step::Call { x, y } => {
                    let signature = Signature::c(&[I64; 2], &[I64]);
                    values.push(b.call(values[CALLEE], signature, &[values[x], values[y]]).get(0));
                }
                Step::NewVariable => variables.push(b.var(I64)),
                Step::Get { variable } => values.push(b.get(variables[variable])),
                Step::Set { variable, value } => b.set(variables[variable], values[value]),
                Step::NewLabel => labels.push(b.label()),
                Step::NewLoop => labels.push(b.loop_label()),
                Step::Bind { label } | Step::BindLoop { label } => b.bind(labels[label]),
                Step::CloseLoop { label } => b.close_loop(labels[label]),
                Step::Jump { label } => b.jump(labels[label]),
                Step::BranchIfLess { x, y, then, otherwise } => {
                    let is_less = b.icmp(IntCond::Slt, values[x], values[y]);
                    b.branch(is_less, labels[then], labels[otherwise]);
                }
                Step::Return { value } => b.ret(&[values[value]]),
            }
        }
        Ok(&compiler.compile(b.finish()?, settings)?.bytes)
    }
}

fn main() -> Result<()> {
    let arch = std::env::args().nth(1).context("name an architecture")?;
    match &*arch {
        host if host == std::env::consts::ARCH => measure(&mut Inlay::new(detect_host()), host),
        "aarch64" => measure(&mut Inlay::new(Aarch64::default()), &arch),
        "x86_64" => measure(&mut Inlay::new(X86_64::default()), &arch),
        _ => bail!("there is no back end for {arch}"),
    }
}
