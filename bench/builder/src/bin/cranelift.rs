//! `cranelift ARCH`: measures Cranelift's builder and compiler.

use anyhow::{Context as _, Result, anyhow};
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, Block, InstBuilder, MemFlagsData, Signature, Value};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use inlay_builder_bench::functions::{ARGS, CALLEE, MEMORY, Op, Step};
use inlay_builder_bench::{Engine, measure};

struct Cranelift {
    isa: OwnedTargetIsa,
    context: Context,
    builder: FunctionBuilderContext,
    values: Vec<Value>,
    variables: Vec<Variable>,
    blocks: Vec<Block>,
}

/// Fills in a signature of `params` words and one result.
fn declare(signature: &mut Signature, isa: &OwnedTargetIsa, params: usize) {
    signature.call_conv = isa.default_call_conv();
    signature.params.resize(params, AbiParam::new(I64));
    signature.returns.push(AbiParam::new(I64));
}

impl Engine for Cranelift {
    fn compile(&mut self, steps: &[Step]) -> Result<&[u8]> {
        let Self { isa, context, builder, values, variables, blocks } = self;
        values.clear();
        variables.clear();
        blocks.clear();
        context.clear();
        declare(&mut context.func.signature, isa, ARGS);
        let mut b = FunctionBuilder::new(&mut context.func, builder);
        let entry = b.create_block();
        b.append_block_params_for_function_params(entry);
        b.switch_to_block(entry);
        b.seal_block(entry);
        values.extend(b.block_params(entry));
        let (memory, flags, mut callee) = (values[MEMORY], MemFlagsData::trusted(), None);
        for &step in steps {
            match step {
                Step::Constant { bits } => values.push(b.ins().iconst(I64, bits)),
                Step::Binary { op, x, y } => {
                    let (x, y) = (values[x], values[y]);
                    values.push(match op {
                        Op::Add => b.ins().iadd(x, y),
                        Op::Sub => b.ins().isub(x, y),
                        Op::Mul => b.ins().imul(x, y),
                        Op::Xor => b.ins().bxor(x, y),
                        Op::Rotate => b.ins().rotl(x, y),
                    });
                }
                Step::Load { offset } => values.push(b.ins().load(I64, flags, memory, offset)),
                Step::Store { value, offset } => {
                    b.ins().store(flags, values[value], memory, offset);
                }
                Step::Call { x, y } => {
                    let callee = *callee.get_or_insert_with(|| {
                        let mut signature = Signature::new(isa.default_call_conv());
                        declare(&mut signature, isa, 2);
                        b.import_signature(signature)
                    });
                    let args = [values[x], values[y]];
                    let call = b.ins().call_indirect(callee, values[CALLEE], &args);
                    values.push(b.inst_results(call)[0]);
                }
                Step::NewVariable => variables.push(b.declare_var(I64)),
                Step::Get { variable } => values.push(b.use_var(variables[variable])),
                Step::Set { variable, value } => b.def_var(variables[variable], values[value]),
                Step::NewLabel | Step::NewLoop => blocks.push(b.create_block()),
                Step::Bind { label } => {
                    b.switch_to_block(blocks[label]);
                    b.seal_block(blocks[label]);
                }
                Step::BindLoop { label } => b.switch_to_block(blocks[label]),
                Step::CloseLoop { label } => b.seal_block(blocks[label]),
                Step::Jump { label } => {
                    b.ins().jump(blocks[label], &[]);
                }
                Step::BranchIfLess { x, y, then, otherwise } => {
                    let is_less = b.ins().icmp(IntCC::SignedLessThan, values[x], values[y]);
                    b.ins().brif(is_less, blocks[then], &[], blocks[otherwise], &[]);
                }
                Step::Return { value } => {
                    b.ins().return_(&[values[value]]);
                }
            }
        }
        b.finalize(isa.frontend_config());
        let code = context.compile(&**isa, &mut ControlPlane::default());
        Ok(code.map_err(|error| error.inner)?.code_buffer())
    }
}

fn main() -> Result<()> {
    let arch = std::env::args().nth(1).context("name an architecture")?;
    let target = if arch == std::env::consts::ARCH {
        cranelift_native::builder().map_err(|cause| anyhow!(cause))?
    } else {
        isa::lookup_by_name(&format!("{arch}-unknown-linux-gnu"))?
    };
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", "false")?;
    flags.set("unwind_info", "false")?;
    let mut cranelift = Cranelift {
        isa: target.finish(settings::Flags::new(flags))?,
        context: Context::new(),
        builder: FunctionBuilderContext::new(),
        values: Vec::new(),
        variables: Vec::new(),
        blocks: Vec::new(),
    };
    measure(&mut cranelift, &arch)
}
