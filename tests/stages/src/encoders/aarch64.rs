//! The AArch64 encoder against `yaxpeax-arm`.

use inlay_aarch64::samples::Sample;
use inlay_jit::aarch64::{Aarch64, Features};
use inlay_jit::debug::Decoded as _;
use inlay_jit::{Disassemble, Module, Type};
use inlay_testkit::Dice;
use inlay_testkit::check::Failure;

use super::{Decoded, check_tables, in_one_form};
use crate::compile::machines;

pub fn forms(dice: &mut Dice<'_>) {
    let sample = Sample {
        registers: vec![dice.any::<[u8; 4]>().map(|number| number % 31)],
        addends: vec![dice.range(1..=0xfff).into()],
        constants: (0..8).map(|_| dice.bits(Type::I64)).collect(),
        offsets: (0..2).map(|_| dice.bits(Type::I32) as i32).collect(),
    };
    dice.pick(&Sample::CHECKS)(&sample);
}

pub fn functions(module: &Module, variant: u16) -> Result<(), Failure> {
    let machine = machines(variant).1;
    let decode = |bytes: &[u8], offset: u32| {
        let (inst, mut text) = (Aarch64::decode(bytes, offset as usize), String::new());
        let inst = inst.ok_or("the bytes are no instruction")?;
        inst.write(&mut text, None).map_err(|error| error.to_string())?;
        let mnemonic = text.split(' ').next().unwrap_or_default();
        if mnemonic == "cnt" && !machine.target.features.contains(Features::SIMD) {
            return Err(format!("`{text}` needs SIMD"));
        }
        Ok(Decoded {
            size: inst.size() as u32,
            calls: matches!(mnemonic, "bl" | "blr"),
            branches: matches!(mnemonic, "bl" | "b"),
            may_fault: mnemonic == "udf" || text.contains('['),
        })
    };
    in_one_form(module, variant, |module| {
        machine.compile_module(module, |_, code| check_tables(code, decode))
    })
}
