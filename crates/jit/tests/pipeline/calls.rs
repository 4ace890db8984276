//! The C convention, against Rust's idea of it.
//!
//! Where the IR has an `i32`, the Rust side declares a `u64`. That puts it in the same place, and
//! lets it carry the garbage that C allows in the upper half.

use std::cell::RefCell;
use std::hint::black_box;

use inlay_jit::Type::{self, F32, F64, I32, I64, Ref};
use inlay_jit::{Host, detect_host};

use crate::native::{Native, checked_settings, parse};

const GARBAGE: u64 = 0xdead_beef << 32;

trait Bits {
    fn from_u64(bits: u64) -> Self;
    fn to_u64(self) -> u64;
}

macro_rules! bits {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Bits for $ty {
            fn from_u64(bits: u64) -> Self {
                $from(bits)
            }

            fn to_u64(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

bits! {
    u64: u64::from, u64::from;
    f64: f64::from_bits, f64::to_bits;
    f32: |bits| f32::from_bits(bits as u32), |float: f32| float.to_bits().into();
}

thread_local! {
    static RECEIVED: RefCell<Vec<u64>> = RefCell::default();
}

/// Declares `Mixed`, a function type with more arguments of each class than registers, and a way to
/// make and to receive a call of that type.
macro_rules! mixed {
    ($($name:ident $ir:ident $rust:ty,)*) => {
        const TYPES: &[Type] = &[$($ir),*];
        type Mixed = extern "C" fn($($rust),*) -> u64;

        fn call_mixed(function: Mixed, args: &[u64]) -> u64 {
            let &[$($name),*] = args else { panic!("one for each type") };
            function($(Bits::from_u64($name)),*)
        }

        extern "C" fn receive($($name: $rust),*) -> u64 {
            RECEIVED.set(vec![$($name.to_u64()),*]);
            assert_aligned();
            GARBAGE | 42
        }
    };
}

mixed! {
    a I32 u64, b F64 f64, c I64 u64, d F32 f32, e Ref u64, f F64 f64, g I32 u64, h F32 f32,
    i I64 u64, j F64 f64, k I32 u64, l F64 f64, m I32 u64, n F32 f32, o I64 u64, p F64 f64,
    q I32 u64, r F32 f32, s F32 f32, t Ref u64, u I32 u64, v F64 f64, w I32 u64, x I64 u64,
    y F32 f32,
}

fn assert_aligned() {
    #[repr(align(16))]
    struct Aligned(#[expect(dead_code)] u8);
    assert_eq!(black_box(std::ptr::from_ref(&Aligned(black_box(0))) as usize) % 16, 0);
}

/// Distinct bits for each argument, which fill its whole word.
fn arguments() -> Vec<u64> {
    (1..=TYPES.len() as u64).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
}

fn cut_to_types(words: &[u64]) -> Vec<u64> {
    words.iter().zip(TYPES).map(|(bits, ty)| bits & ty.mask()).collect()
}

fn list(item: impl Fn(usize, Type) -> String, separator: &str) -> String {
    TYPES.iter().enumerate().map(|(n, &ty)| item(n, ty)).collect::<Vec<_>>().join(separator)
}

#[test]
fn rust_calls_with_many_arguments() {
    // Extending an `i32` is no instruction at all, so garbage would show.
    let save = |n, ty| match ty {
        I32 => format!("w{n} = zext a{n}\nstore [@out + {}], w{n}", 8 * n),
        _ => format!("store [@out + {}], a{n}", 8 * n),
    };
    let (params, body) = (list(|n, ty| format!("a{n}: {ty}"), ", "), list(save, "\n"));
    let module = parse(&format!("extern @out\nfunc @f({params}) -> i64 {{\n{body}\nreturn 7\n}}"));
    let mut out = vec![0_u64; TYPES.len()];
    let native = Native::new(&module, &[("out", out.as_mut_ptr().cast_const().cast())]);
    // SAFETY: the types agree, and `out` has a word for each argument.
    assert_eq!(call_mixed(unsafe { native.function("f") }, &arguments()), 7);
    assert_eq!(out, cut_to_types(&arguments()));
}

#[test]
fn rust_is_called_with_many_arguments() {
    let (params, args) =
        (list(|n, ty| format!("a{n}: {ty}"), ", "), list(|n, _| format!("a{n}"), ", "));
    // The second call needs every argument to have survived the first.
    let body = format!("x: i32 = call @receive({args})\ny: i32 = call @receive:i64({args})");
    let rest = "wide = zext x\nsum = zext y\ntotal = add wide, sum\nreturn total";
    for conv in ["c", "fast"] {
        let function = format!("func {conv} @f({params}) -> i64 {{\n{body}\n{rest}\n}}");
        let module = parse(&format!("extern @receive\n{function}"));
        let native = Native::new(&module, &[("receive", receive as Mixed as _)]);
        // SAFETY: the types agree.
        assert_eq!(unsafe { native.call("f", &arguments()) }, Ok(vec![84]));
        assert_eq!(cut_to_types(&RECEIVED.take()), cut_to_types(&arguments()));
    }
}

#[derive(Debug, PartialEq)]
#[repr(C)]
struct Pair<T>(T, T);

extern "C" fn swap<T>(a: T, b: T) -> Pair<T> {
    assert_aligned();
    Pair(b, a)
}

#[test]
fn pairs_of_results_go_both_ways() {
    let relay = |ty, sub| {
        let call = format!("x: {ty}, y: {ty} = call @swap_{ty}(a, b)\nz = {sub} x, y");
        let header = format!("func @{ty}(a: {ty}, b: {ty}) -> {ty}, {ty}");
        format!("extern @swap_{ty}\n{header} {{\n{call}\nreturn z, x\n}}\n")
    };
    let module = parse(&(relay("i64", "sub") + &relay("f64", "fsub")));
    let native =
        Native::new(&module, &[("swap_i64", swap::<i64> as _), ("swap_f64", swap::<f64> as _)]);
    // SAFETY: the types agree.
    let (ints, floats): (extern "C" fn(i64, i64) -> Pair<i64>, extern "C" fn(_, _) -> Pair<f64>) =
        unsafe { (native.function("i64"), native.function("f64")) };
    assert_eq!(ints(3, 1 << 40), Pair((1 << 40) - 3, 1 << 40));
    assert_eq!(floats(0.5_f64, 8.0_f64), Pair(7.5, 8.0));
}

core::cfg_select! {
    target_arch = "x86_64" => {
        const PRESERVED: usize = 6;

        /// Calls `function` with `words` in the preserved registers, and writes those back.
        #[unsafe(naked)]
        unsafe extern "C" fn observe(function: extern "C" fn(), words: *mut [u64; PRESERVED]) {
            core::arch::naked_asm!(
                ".macro exchange",
                ".set at, 0",
                ".irp reg, rbx, rbp, r12, r13, r14, r15",
                "xchg \\reg, [rsi + at]",
                ".set at, at + 8",
                ".endr",
                ".endm",
                "exchange",
                "push rsi",
                "call rdi",
                "pop rsi",
                "exchange",
                "ret",
                ".purgem exchange",
            )
        }
    }
    target_arch = "aarch64" => {
        const PRESERVED: usize = 20;

        /// Calls `function` with `words` in the preserved registers, and writes those back.
        #[unsafe(naked)]
        unsafe extern "C" fn observe(function: extern "C" fn(), words: *mut [u64; PRESERVED]) {
            core::arch::naked_asm!(
                ".macro exchange",
                "mov x2, x1",
                ".irp reg, x18, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, \
                    d8, d9, d10, d11, d12, d13, d14, d15",
                "ldr x3, [x2]",
                "str \\reg, [x2]",
                "str x3, [sp, #-16]!",
                "ldr \\reg, [sp], #16",
                "add x2, x2, #8",
                ".endr",
                ".endm",
                "exchange",
                "stp x1, x30, [sp, #-16]!",
                "blr x0",
                "ldp x1, x30, [sp], #16",
                "exchange",
                "ret",
                ".purgem exchange",
            )
        }
    }
}

/// Lines that keep `count` integers and as many floats alive across `middle`.
fn pressure(count: usize, middle: &str) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let loads = each(&|n| {
        format!("i{n}: i64 = load [@data + {0}]\nf{n}: f64 = load [@data + {0}]\n", 8 * n)
    });
    let stores =
        each(&|n| format!("store [@data + {0}], i{n}\nstore [@data + {0}], f{n}\n", 8 * n));
    format!("{loads}{middle}\n{stores}")
}

#[test]
fn preserved_registers_survive() {
    for (pinned, frame_pointer) in [(0, true), (0, false), (2, true), (4, false)] {
        let pins: String = (0..pinned).map(|pin| format!("set_pinned pin{pin}, 99\n")).collect();
        // Each count saves another set of registers. The pins change in a callee, or here.
        for count in [0, 1, 2, 3, 5, 8, 13, 40] {
            let module = parse(&format!(
                "extern @data
                func @calls() {{\n{}return\n}}
                func @leaf() {{\n{}return\n}}
                func fast @first() {{\n{}tail_call @second()\n}}
                func fast @second() {{\n{}return\n}}",
                pressure(count, "call @first()"),
                pressure(count, &pins),
                pressure(count + 1, "call @second()"),
                pressure(40, &pins),
            ));
            let (mut data, mut settings) = ([0_u64; 41], checked_settings());
            (settings.pinned, settings.frame_pointer) = (pinned, frame_pointer);
            let host = if frame_pointer { Host::default() } else { detect_host() };
            let externals = [("data", data.as_mut_ptr().cast_const().cast())];
            let native = Native::with(&module, &externals, host, &settings);
            for name in ["calls", "leaf"] {
                let before = std::array::from_fn(|n| GARBAGE + n as u64);
                let mut words = before;
                // SAFETY: the function takes nothing, and touches only `data`.
                unsafe { observe(native.function(name), &mut words) };
                assert_eq!(words, before, "@{name} with {count} values and {pinned} pins");
            }
        }
    }
}
