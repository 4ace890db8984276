//! The x86-64 encoder against `iced-x86`.

use iced_x86::{CpuidFeature, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind};
use inlay_jit::Type;
use inlay_jit::ir::Module;
use inlay_jit::x86_64::Features;
use inlay_testkit::Dice;
use inlay_testkit::check::Failure;
use inlay_x86_64::samples::Sample;

use super::{Decoded, check_code};
use crate::compile::machines;

pub fn forms(dice: &mut Dice<'_>) {
    // Any but the stack pointer.
    let int = |dice: &mut Dice<'_>| (dice.below(15) as u8 + 5) % 16;
    let number = |dice: &mut Dice<'_>| dice.bits(Type::I32) as i32;
    let sample = Sample {
        ints: vec![int(dice), int(dice), int(dice)],
        floats: dice.any::<[u8; 3]>().map(|number| number % 16).to_vec(),
        immediates: [number(dice), number(dice)].into_iter().filter(|&imm| imm != 0).collect(),
        address: (int(dice), int(dice), dice.below(4) as u8, number(dice)),
        slot: number(dice) as u32 >> 9,
        count: dice.range(2..=31) as u8,
    };
    dice.pick(&Sample::CHECKS)(&sample);
}

pub fn functions(module: &Module, variant: u16) -> Result<(), Failure> {
    let machine = machines(variant).0;
    let decode = |bytes: &[u8], offset: u32| {
        let inst = Decoder::with_ip(64, bytes, offset.into(), DecoderOptions::NONE).decode();
        let has = |feature| needs(feature).is_some_and(|it| machine.target.features.contains(it));
        match inst.cpuid_features().iter().find(|&&feature| !has(feature)) {
            _ if inst.is_invalid() => Err("the bytes are no instruction".to_owned()),
            Some(feature) => Err(format!("`{inst}` needs {feature:?}")),
            None => Ok(facts(&inst)),
        }
    };
    check_code(&machine, module, variant, decode)
}

/// The features that must be on for an instruction to be used, if any will do.
fn needs(feature: CpuidFeature) -> Option<Features> {
    use CpuidFeature::*;
    Some(match feature {
        // A landing pad, and `pause`, do nothing on a processor that does not know them.
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CMOV | SSE | SSE2
        | MULTIBYTENOP | PAUSE | CET_IBT => Features::empty(),
        POPCNT => Features::POPCNT,
        LZCNT => Features::LZCNT,
        BMI1 => Features::BMI1,
        BMI2 => Features::BMI2,
        SSE4_1 => Features::SSE41,
        AVX => Features::AVX,
        _ => return None,
    })
}

fn facts(inst: &Instruction) -> Decoded {
    let has = |kind| inst.op_kinds().any(|found| found == kind);
    let mnemonic = inst.mnemonic();
    Decoded {
        size: inst.len() as u32,
        calls: mnemonic == Mnemonic::Call,
        branches: has(OpKind::NearBranch64),
        may_fault: mnemonic == Mnemonic::Ud2 || has(OpKind::Memory) && mnemonic != Mnemonic::Lea,
    }
}
