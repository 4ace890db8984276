//! Single instructions, against the text that the decoder gives for them.

use inlay_codegen::reg::Reg;
use inlay_ir::Access;
use inlay_ir::Type::{self, F32, F64, I32, I64};

use super::{Sample, decode, hex};
use crate::immediate::arithmetic;
use crate::word::*;

pub const CONDITIONS: [(Cc, &str); 14] = [
    (Cc::EQ, "eq"),
    (Cc::NE, "ne"),
    (Cc::HS, "hs"),
    (Cc::LO, "lo"),
    (Cc::MI, "mi"),
    (Cc::PL, "pl"),
    (Cc::VS, "vs"),
    (Cc::VC, "vc"),
    (Cc::HI, "hi"),
    (Cc::LS, "ls"),
    (Cc::GE, "ge"),
    (Cc::LT, "lt"),
    (Cc::GT, "gt"),
    (Cc::LE, "le"),
];
const INTS: [(Type, &str); 2] = [(I32, "w"), (I64, "x")];
const FLOATS: [(Type, &str); 2] = [(F32, "s"), (F64, "d")];
const SUMS: [(Word, &str); 4] = [(ADD, "add"), (ADDS, "adds"), (SUB, "sub"), (SUBS, "subs")];
const LOGIC: [(Word, &str, &str); 4] =
    [(AND, "and", "bic"), (ORR, "orr", "orn"), (EOR, "eor", "eon"), (ANDS, "ands", "bics")];
const SHIFTS: [(Shift, &str); 4] =
    [(Shift::Lsl, "lsl"), (Shift::Lsr, "lsr"), (Shift::Asr, "asr"), (Shift::Ror, "ror")];

/// Puts the sample's registers in the fields that `text` names: `D`, `N`, `M` and `A`.
#[track_caller]
fn check(s: &Sample, word: Word, text: &str) {
    for numbers in &s.registers {
        let mut expected = text.to_owned();
        let [d, n, m, a] = [("D", 0), ("N", 1), ("M", 2), ("A", 3)].map(|(field, index)| {
            let number = numbers[index];
            expected = expected.replace(field, &number.to_string());
            if text.contains(field) { Reg::int(number) } else { Reg::NONE }
        });
        assert_eq!(decode(word.d(d).n(n).m(m).a(a)).to_string(), expected);
    }
}

pub fn sums(s: &Sample) {
    for ((ty, r), (word, name)) in INTS.into_iter().flat_map(|int| SUMS.map(|sum| (int, sum))) {
        let (word, start) = (word.sized(ty), format!("{name} {r}D, {r}N"));
        check(s, word, &format!("{start}, {r}M"));
        for &value in &s.addends {
            check(s, word.immediate(arithmetic(value).unwrap()), &format!("{start}, #{value:#x}"));
            let high = word.immediate(arithmetic(value << 12).unwrap());
            check(s, high, &format!("{start}, #{value:#x}, lsl #12"));
        }
        for &(shift, kind) in &SHIFTS[..3] {
            for count in 1..ty.bits() {
                check(s, word.shifted(shift, count), &format!("{start}, {r}M, {kind} #{count}"));
            }
        }
        use Extension::*;
        for extend in [Uxtb, Uxth, Uxtw, Sxtb, Sxth, Sxtw] {
            // The decoder shows `uxtw` as a shift of the 32-bit register.
            let kind = format!("{extend:?}").to_lowercase().replace("uxtw", "lsl");
            for count in 1..=4 {
                check(s, word.extended(extend, count), &format!("{start}, wM, {kind} #{count}"));
            }
        }
    }
    assert_eq!([ADD, SUBS].map(Word::opposite), [SUB, ADDS]);
}

pub fn logic(s: &Sample) {
    for (ty, r) in INTS {
        for (word, name, complemented) in LOGIC {
            for (word, name) in [(word, name), (word.complemented(), complemented)] {
                let text = format!("{name} {r}D, {r}N, {r}M");
                check(s, word.sized(ty), &text);
                for (shift, kind) in SHIFTS {
                    for count in [1, ty.bits() - 1] {
                        check(
                            s,
                            word.sized(ty).shifted(shift, count),
                            &format!("{text}, {kind} #{count}"),
                        );
                    }
                }
            }
            let field = crate::immediate::logical(ty, 0xff0).unwrap();
            check(s, word.sized(ty).immediate(field), &format!("{name} {r}D, {r}N, #0xff0"));
        }
    }
}

pub fn other_integer_operations(s: &Sample) {
    for (ty, r) in INTS {
        let binary = [
            (LSLV, "lsl"),
            (LSRV, "lsr"),
            (ASRV, "asr"),
            (RORV, "ror"),
            (UDIV, "udiv"),
            (SDIV, "sdiv"),
            (MADD, "mul"),
        ];
        for (word, name) in binary {
            check(s, word.sized(ty), &format!("{name} {r}D, {r}N, {r}M"));
        }
        check(s, MADD.sized(ty), &format!("madd {r}D, {r}N, {r}M, {r}A"));
        check(s, MADD.sized(ty).subtracting(), &format!("msub {r}D, {r}N, {r}M, {r}A"));
        check(s, CLZ.sized(ty), &format!("clz {r}D, {r}N"));
        check(s, RBIT.sized(ty), &format!("rbit {r}D, {r}N"));
    }
    check(s, REV_W, "rev wD, wN");
    check(s, REV_X, "rev xD, xN");
    check(s, SMULH, "smulh xD, xN, xM");
    check(s, UMULH, "umulh xD, xN, xM");
    for (word, sign) in [(SMADDL, "s"), (UMADDL, "u")] {
        check(s, word, &format!("{sign}mull xD, wN, wM"));
        check(s, word, &format!("{sign}maddl xD, wN, wM, xA"));
        check(s, word.subtracting(), &format!("{sign}msubl xD, wN, wM, xA"));
    }
}

pub fn bit_fields(s: &Sample) {
    for (ty, r) in INTS {
        let bits = ty.bits();
        for at in 1..bits {
            check(s, EXTR.bitfield(ty, 0, at), &format!("extr {r}D, {r}N, {r}M, #{at:#x}"));
            check(s, UBFM.deposit(ty, at, bits - at), &format!("lsl {r}D, {r}N, #{at:#x}"));
            for (word, sign, right) in [(UBFM, "u", "lsr"), (SBFM, "s", "asr")] {
                check(s, word.extract(ty, at, bits - at), &format!("{right} {r}D, {r}N, #{at:#x}"));
                for len in [1, bits - at - 1].into_iter().filter(|len| (1..bits - at).contains(len))
                {
                    let operands = format!("{r}D, {r}N, #{at:#x}, #{len:#x}");
                    check(s, word.extract(ty, at, len), &format!("{sign}bfx {operands}"));
                    check(s, word.deposit(ty, at, len), &format!("{sign}bfiz {operands}"));
                }
            }
        }
        check(s, SBFM.extract(ty, 0, 8), &format!("sxtb {r}D, wN"));
        check(s, SBFM.extract(ty, 0, 16), &format!("sxth {r}D, wN"));
    }
    check(s, SBFM.extract(I64, 0, 32), "sxtw xD, wN");
}

/// Whether a condition holds, as the architecture defines it.
fn holds(name: &str, nzcv: u32) -> bool {
    let [n, z, c, v] = [8, 4, 2, 1].map(|flag| nzcv & flag != 0);
    let place = CONDITIONS.iter().position(|cc| cc.1 == name).unwrap();
    [z, c, n, v, c && !z, n == v, n == v && !z][place / 2] == (place % 2 == 0)
}

pub fn conditional_operations(s: &Sample) {
    for (cc, cond) in CONDITIONS {
        let inverse = CONDITIONS.iter().find(|other| other.0 == cc.inverse()).unwrap().1;
        assert!((0..16).all(|nzcv| holds(cond, nzcv) != holds(inverse, nzcv)));
        let nzcv = CCMP.both(Cc::LT, cc).0 & 15;
        assert!(!holds(cond, nzcv));
        for (ty, r) in INTS {
            for (word, name) in
                [(CSEL, "csel"), (CSINC, "csinc"), (CSINV, "csinv"), (CSNEG, "csneg")]
            {
                check(s, word.sized(ty).when(cc), &format!("{name} {r}D, {r}N, {r}M, {cond}"));
            }
            check(s, CSINC.sized(ty).when(cc), &format!("cset {r}D, {inverse}"));
            check(s, CCMP.sized(ty).both(Cc::LT, cc), &format!("ccmp {r}N, {r}M, #{nzcv:#x}, lt"));
            for (word, name) in [(CCMP_IMM, "ccmp"), (CCMN_IMM, "ccmn")] {
                let word = word.sized(ty).with(31 << 16).both(cc, Cc::EQ);
                check(s, word, &format!("{name} {r}N, #0x1f, #0x0, {cond}"));
            }
        }
        for (ty, r) in FLOATS {
            check(s, FCSEL.precision(ty).when(cc), &format!("fcsel {r}D, {r}N, {r}M, {cond}"));
        }
    }
}

pub fn floats(s: &Sample) {
    for (ty, f) in FLOATS {
        let binary = [
            (FADD, "fadd"),
            (FSUB, "fsub"),
            (FMUL, "fmul"),
            (FDIV, "fdiv"),
            (FMIN, "fmin"),
            (FMAX, "fmax"),
        ];
        for (word, name) in binary {
            check(s, word.precision(ty), &format!("{name} {f}D, {f}N, {f}M"));
        }
        let unary = [(FMOV, "fmov"), (FABS, "fabs"), (FNEG, "fneg"), (FSQRT, "fsqrt")];
        let rounding =
            [(FRINTN, "frintn"), (FRINTP, "frintp"), (FRINTM, "frintm"), (FRINTZ, "frintz")];
        for (word, name) in unary.into_iter().chain(rounding) {
            check(s, word.precision(ty), &format!("{name} {f}D, {f}N"));
        }
        check(s, FCMP.precision(ty), &format!("fcmp {f}N, {f}M"));
        check(s, FCMP_ZERO.precision(ty), &format!("fcmp {f}N, #0.0"));
        for (int, r) in INTS {
            let typed = |word: Word| word.sized(int).precision(ty);
            check(s, typed(SCVTF), &format!("scvtf {f}D, {r}N"));
            check(s, typed(UCVTF), &format!("ucvtf {f}D, {r}N"));
            check(s, typed(FCVTZS), &format!("fcvtzs {r}D, {f}N"));
            check(s, typed(FCVTZU), &format!("fcvtzu {r}D, {f}N"));
            if int.bits() == ty.bits() {
                check(s, typed(FMOV_FROM_INT), &format!("fmov {f}D, {r}N"));
                check(s, typed(FMOV_TO_INT), &format!("fmov {r}D, {f}N"));
            }
        }
    }
    check(s, FCVT_TO_D, "fcvt dD, sN");
    check(s, FCVT_TO_S, "fcvt sD, dN");
    check(s, MOVI_ZERO, "movi dD, #0x0");
    check(s, CNT, "cnt vD.8b, vN.8b");
    check(s, ADDV, "addv bD, vN.8b");
    check(s, USHR_31, "ushr vD.2s, vN.2s, #0x1f");
    check(s, USHR_63, "ushr dD, dN, #0x3f");
    check(s, SLI_31, "sli vD.2s, vN.2s, #0x1f");
    check(s, SLI_63, "sli dD, dN, #0x3f");
}

pub fn loads_and_stores(s: &Sample) {
    use Access::*;
    let forms = [
        (I32, U8, "b w", "b w"),
        (I32, S8, "sb w", "b w"),
        (I32, U16, "h w", "h w"),
        (I32, S16, "sh w", "h w"),
        (I64, U8, "b w", "b w"),
        (I64, S8, "sb x", "b w"),
        (I64, U16, "h w", "h w"),
        (I64, S16, "sh x", "h w"),
        (I64, U32, " w", " w"),
        (I64, S32, "sw x", " w"),
        (I32, Full, " w", " w"),
        (I64, Full, " x", " x"),
        (F32, Full, " s", " s"),
        (F64, Full, " d", " d"),
    ];
    for (ty, access, loaded, stored) in forms {
        let size = access.bytes(ty) as i32;
        for (word, verb, rest) in
            [(Word::load(ty, access), "ld", loaded), (Word::store(ty, access), "st", stored)]
        {
            let start = format!("{verb}r{rest}D, [xN");
            check(s, word.offset(0).unwrap(), &format!("{start}]"));
            for offset in [size, 4095 * size] {
                check(s, word.offset(offset).unwrap(), &format!("{start}, #{offset:#x}]"));
            }
            for offset in [-256, -1, 255].into_iter().filter(|&offset| offset < 0 || size > 1) {
                check(
                    s,
                    word.offset(offset).unwrap(),
                    &format!("{verb}ur{rest}D, [xN, #{}]", hex(offset)),
                );
            }
            assert_eq!([-257, 4096 * size, i32::MIN].map(|offset| word.offset(offset)), [None; 3]);
            assert_eq!(word.offset(257).is_some(), size == 1);
            check(s, word.unscaled(-16, Update::Before), &format!("{start}, #-0x10]!"));
            check(s, word.unscaled(160, Update::After), &format!("{start}], #0xa0"));

            for index in s.registers.iter().map(|numbers| Reg::int(numbers[2])) {
                let (number, log) = (index.number(), size.ilog2());
                check(
                    s,
                    word.indexed(index, Extension::Whole, false),
                    &format!("{start}, x{number}]"),
                );
                for (extend, r, kind) in [
                    (Extension::Whole, "x", "lsl"),
                    (Extension::Uxtw, "w", "uxtw"),
                    (Extension::Sxtw, "w", "sxtw"),
                ] {
                    if size > 1 {
                        check(
                            s,
                            word.indexed(index, extend, true),
                            &format!("{start}, {r}{number}, {kind} #{log}]"),
                        );
                    }
                    if r == "w" {
                        let kind = kind.replace("sxtw", "sxtw #0");
                        check(
                            s,
                            word.indexed(index, extend, false),
                            &format!("{start}, w{number}, {kind}]"),
                        );
                    }
                }
            }
        }
    }
}

pub fn pairs(s: &Sample) {
    for (load, name) in [(true, "ldp"), (false, "stp")] {
        for (float, r) in [(false, "x"), (true, "d")] {
            for offset in [-512, -8, 8, 504] {
                let (start, at) = (format!("{name} {r}D, {r}A, [xN"), hex(offset));
                check(
                    s,
                    Word::pair(load, float, offset, Update::Never),
                    &format!("{start}, #{at}]"),
                );
                check(
                    s,
                    Word::pair(load, float, offset, Update::Before),
                    &format!("{start}, #{at}]!"),
                );
                check(
                    s,
                    Word::pair(load, float, offset, Update::After),
                    &format!("{start}], #{at}"),
                );
            }
        }
    }
}

pub fn control(s: &Sample) {
    check(s, BR, "br xN");
    check(s, BLR, "blr xN");
    check(s, RET, "ret");
    check(s, NOP, "nop");
    check(s, UDF, "udf #0x0");
}
