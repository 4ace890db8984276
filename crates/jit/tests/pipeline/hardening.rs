//! What the mitigations put in the code, and that it still runs.

use inlay_jit::aarch64::Aarch64;
use inlay_jit::x86_64::X86_64;
use inlay_jit::{Indirect, Target, detect_host};

use crate::native::{Native, checked_settings, parse};
use crate::restrictions::{compiled, with};

/// A guest's choice of bytes, in each place that an instruction or a literal could hold them.
const SPRAY: &str = "
func fast @f(p: i64, x: i32, y: f64) -> i64, i32, i64, f64, f32 {
    store [p], 0x90c35958:i32
    a = xor x, 0x10c35958
    b = mul a, 0x10c35958
    c: i64 = load [p + b * 2 + 0x10c35958]
    d = atomic_rmw add relaxed [p + 0x10c35958], c
    same = icmp eq b, 0x10c35958
    e = select same, d, 0x5958c3905958c390
    z = fadd y, 0x10c3595810c35958
    call fast p(p, p, p, p, p, p, p, p, p, p, p, p, 0x10c35958:i32, 0x10c3595810c35958:i64)
    return e, 0x10c35958, 0xffffffff90c35958, z, 0x10c35958
}";

#[test]
fn blinding_hides_every_constant_in_a_way_that_the_seed_decides() {
    fn check<T: Target + Default>(shown: impl Fn(&[u8]) -> usize) {
        let bytes =
            |seed| compiled(with(T::default(), |env| env.blinding = seed), SPRAY).unwrap().bytes;
        assert!(shown(&bytes(None)) >= 10);
        assert_eq!([1, 2, 3].map(|seed| shown(&bytes(Some(seed)))), [0; 3]);
        assert_eq!(bytes(Some(1)), bytes(Some(1)));
        assert_ne!(bytes(Some(1)), bytes(Some(2)));
    }
    let whole = |code: &[u8]| code.windows(2).filter(|&pair| pair == [0x58, 0x59]).count();
    check::<X86_64>(whole);
    check::<Aarch64>(|code| {
        let is_move = |word: u32| word >> 23 & 0x3f == 0x25 && (word >> 5) as u16 == 0x5958;
        let words = code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
        whole(code) + words.filter(|&word| is_move(word)).count()
    });
}

#[test]
fn a_switch_without_a_table_finds_each_case() {
    let case = |index: u64| if index % 11 < 4 { 3 } else { index * index % 7 };
    let cases: Vec<_> = (0..300).map(|index| format!("b{}", case(index))).collect();
    let blocks: String = (0..8).map(|n| format!("b{n}:\n return {n}\n")).collect();
    let module = parse(&format!(
        "func @f(i: i32) -> i32 {{\nswitch i, b7, [{}]\n{blocks}}}",
        cases.join(", ")
    ));
    let module = inlay_testkit::check::optimized(&module).unwrap();
    let target =
        with(detect_host(), |env| (env.indirect, env.confine) = (Indirect::Retpoline, true));
    let native = Native::with(&module, &[], target, &checked_settings());
    for index in (0..310).chain([u32::MAX.into()]) {
        let expected = if index < 300 { case(index) } else { 7 };
        // SAFETY: it touches no memory.
        assert_eq!(unsafe { native.call("f", &[index]) }, Ok(vec![expected]));
    }
}
