//! The AArch64 encoder against `yaxpeax-arm`.

use inlay_aarch64::samples::Sample;
use inlay_jit::aarch64::{Aarch64, Features};
use inlay_jit::code::{RelocKind, Relocate};
use inlay_jit::debug::Decoded as _;
use inlay_jit::ir::Module;
use inlay_jit::{Disassemble, Type};
use inlay_testkit::Dice;
use inlay_testkit::check::Failure;

use super::{Decoded, check_code};
use crate::compile::machines;

pub fn forms(dice: &mut Dice<'_>) {
    let [d, n, a] = dice.any::<[u8; 3]>().map(|number| number % 31);
    let sample = Sample {
        registers: vec![[d, n, (n + dice.range(1..=30) as u8) % 31, a]],
        addends: vec![dice.range(1..=0xfff).into()],
        constants: (0..8).map(|_| dice.bits(Type::I64)).collect(),
        offsets: (0..2).map(|_| dice.bits(Type::I32) as i32).collect(),
    };
    dice.pick(&Sample::CHECKS)(&sample);
    linked_call(dice.bits(Type::I64) & !3, dice.bits(Type::I64) as i64 >> dice.below(40));
}

fn text(bytes: &[u8], offset: usize) -> Option<String> {
    let mut text = String::new();
    Aarch64::decode(bytes, offset)?.write(&mut text, None).ok().map(|()| text)
}

/// A call is linked exactly if `bl` can reach that far.
fn linked_call(address: u64, distance: i64) {
    const BL: u32 = 0x9400_0000;
    const ORIGIN: i64 = 1 << 28;
    let (mut call, target) = (BL.to_le_bytes(), address.wrapping_add_signed(distance));
    let reaches = distance % 4 == 0 && (-128 << 20..128 << 20).contains(&distance);
    assert_eq!(Aarch64::patch(RelocKind::Call, &mut call, address, target), reaches);
    let to = ORIGIN + if reaches { distance } else { 0 };
    assert_eq!(text(&call, ORIGIN as usize), Some(format!("bl {to:#x}")));
}

pub fn functions(module: &Module, variant: u16) -> Result<(), Failure> {
    let machine = machines(variant).1;
    let decode = |bytes: &[u8], offset: u32| {
        let text = text(bytes, offset as usize).ok_or("the bytes are no instruction")?;
        let mnemonic = text.split(' ').next().unwrap_or_default();
        if mnemonic == "cnt" && !machine.target.features.contains(Features::SIMD) {
            return Err(format!("`{text}` needs SIMD"));
        }
        Ok(Decoded {
            size: 4,
            calls: matches!(mnemonic, "bl" | "blr"),
            branches: matches!(mnemonic, "bl" | "b"),
            may_fault: mnemonic == "udf" || text.contains('['),
        })
    };
    check_code(&machine, module, variant, decode)
}
