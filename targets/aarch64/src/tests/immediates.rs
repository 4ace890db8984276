//! Which constants each kind of immediate takes.

use inlay_codegen::reg::Reg;
use inlay_ir::Type::{F32, F64, I32, I64};
use yaxpeax_arm::armv8::a64::Operand;

use super::{decode, patterns};
use crate::immediate::{arithmetic, float, logical};
use crate::word::*;

#[test]
fn logical_immediates_are_exactly_the_patterns() {
    for (ty, count) in [(I32, 1302), (I64, 5334)] {
        let patterns = patterns(ty);
        assert_eq!(patterns.len(), count);
        for &value in &patterns {
            let word = AND.sized(ty).immediate(logical(ty, value).unwrap()).d(Reg::int(0));
            assert!(decode(word).to_string().ends_with(&format!("#{value:#x}")), "{value:#x}");
            for near in (0..ty.bits()).map(|bit| value ^ 1 << bit) {
                assert_eq!(logical(ty, near).is_some(), patterns.contains(&near), "{near:#x}");
            }
        }
    }
}

#[test]
fn float_immediates_are_exactly_the_256() {
    for (ty, fraction) in [(F32, 23), (F64, 52)] {
        let mut count = 0;
        // Every sign and exponent, with five bits of fraction.
        for bits in (0..1 << (ty.bits() - fraction + 5)).map(|top: u64| top << (fraction - 5)) {
            assert_eq!(float(ty, bits | 1), None);
            let Some(field) = float(ty, bits) else { continue };
            let value =
                if ty == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
            assert_eq!(
                decode(FMOV_IMM.precision(ty).with(field)).operands[1],
                Operand::ImmediateDouble(value)
            );
            count += 1;
        }
        assert_eq!(count, 256);
    }
}

#[test]
fn arithmetic_immediates_end_at_twelve_bits() {
    assert_eq!([0x1001, 0xff_f001, 1 << 24, 1 << 32, u64::MAX].map(arithmetic), [None; 5]);
}
