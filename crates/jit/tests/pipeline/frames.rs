//! Large frames, the stack limit, tail calls, and accesses at the edge of a mapping.

use std::cell::Cell;
use std::fmt::Write;

use inlay_jit::ir::interpret::Interpreter;
use inlay_jit::{
    Compiler, Host, Pin, STACK_SLACK, StackLimit, TrapCode, Type, detect_host, stack_pointer,
};
use inlay_testkit::check::optimized;
use inlay_testkit::pages::Pages;

use crate::native::{Native, checked_settings, compile, parse};

/// `count` items, with `#` replaced by the position of each.
fn repeat(count: usize, item: &str) -> String {
    (0..count).map(|n| item.replace('#', &n.to_string())).collect::<Vec<_>>().join(", ")
}

#[test]
fn arguments_survive_the_probes_of_a_large_frame() {
    let (params, values) = (repeat(14, "i#: i64, f#: f64"), repeat(14, "i#, f#"));
    let types = repeat(14, "i64, f64");
    let (args, mut no_limit) = ((100..128).collect::<Vec<u64>>(), 0_u64);
    for size in [3000, 4096, 4097, 3 * 4096, 40_000, 70_000, 600_000] {
        let last = size - 1;
        let module = parse(&format!(
            "extern @limit
            func fast @relay({params}) -> {types} {{
                s = slot {size}
                store u8 [s], i0
                store u8 [s + {last}], i1
                {} = call @echo({values})
                first: i64 = load u8 [s]
                second: i64 = load u8 [s + {last}]
                return first, g0, second, {}
            }}
            func fast @echo({params}) -> {types} {{
                s = slot {size}
                store u8 [s], 0:i32
                return {values}
            }}",
            repeat(14, "j#, g#"),
            repeat(14, "j#, g#").trim_start_matches("j0, g0, j1, "),
        ));
        for limit in [None, module.lookup("limit").map(StackLimit::Symbol)] {
            let mut settings = checked_settings();
            settings.stack_limit = limit;
            let externals = [("limit", (&raw mut no_limit).cast_const().cast())];
            let native = Native::with(&module, &externals, detect_host(), &settings);
            // SAFETY: it touches only its slots, and the thread has room for them.
            assert_eq!(unsafe { native.call("relay", &args) }.unwrap(), args, "{size} bytes");
        }
    }
}

#[test]
fn recursion_stops_at_the_stack_limit() {
    const ROOM: u64 = 300_000;
    for size in [0, 200, 600, 5000, 100_000, 400_000] {
        // The context holds the limit, the number of frames, and the lowest of their slots.
        let module = parse(&format!(
            "extern @context
            func fast @main() {{
                set_pinned pin1, @context
                tail_call @down()
            }}
            func fast @down() {{
                s = slot {size}
                depth: i64 = load [pin1 + 8]
                deeper = add depth, 1
                store [pin1 + 8], deeper
                store [pin1 + 16], s
                call @down()
                return
            }}"
        ));
        let symbol = module.lookup("context").unwrap();
        for kind in [StackLimit::Symbol(symbol), StackLimit::Pinned(Pin::P1, 0)] {
            let (limit, mut settings) = (stack_pointer() as u64 - ROOM, checked_settings());
            let down = module.function(module.lookup("down").unwrap()).unwrap();
            settings.stack_limit = Some(kind);
            let mut compiler = Compiler::new(detect_host());
            let frame = compile(&mut compiler, down, &settings, |code| u64::from(code.frame_bytes));

            let mut context = [limit, 0, u64::MAX];
            let externals = [("context", context.as_mut_ptr().cast_const().cast())];
            let native = Native::with(&module, &externals, detect_host(), &settings);
            // SAFETY: it touches only the context, and the thread has more stack than `ROOM`.
            assert_eq!(unsafe { native.call("main", &[]) }, Err(TrapCode::STACK_OVERFLOW));
            let [_, depth, lowest] = context;
            assert!(lowest >= limit, "{size} bytes: {} too low", limit - lowest);
            // It may not give up while there is room, apart from what this test uses.
            assert!((depth + 1) * frame + u64::from(STACK_SLACK) + 4096 > ROOM, "{size}: {depth}");
        }
    }
}

thread_local! {
    /// The lowest and the highest stack pointer that `mark` has seen.
    static EXTENT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

extern "C" fn mark() {
    let ((low, high), here) = (EXTENT.get(), stack_pointer());
    EXTENT.set((low.min(here), high.max(here)));
}

#[test]
fn tail_calls_grow_and_shrink_their_arguments_in_constant_space() {
    const RESULTS: usize = 15;
    // Each function takes this many pairs, and sums them with weights so that their order matters.
    let sizes = [0_usize, 20, 3, 13, 14, 40, 14, 6];
    let (mut source, results) = ("extern @mark\n".to_owned(), repeat(RESULTS, "i64"));
    for (at, &size) in sizes.iter().enumerate() {
        let next = (at + 1) % sizes.len();
        let params: String = (0..size).map(|n| format!(", i{n}: i64, f{n}: f64")).collect();
        writeln!(source, "func fast @f{at}(left: i64, s0: i64{params}) -> {results} {{").unwrap();
        for n in 0..size {
            let mix = format!("b{n} = bitcast f{n}\nx{n} = xor b{n}, i{n}\nm{n} = mul s{n}, 33");
            writeln!(source, "{mix}\ns{} = add m{n}, x{n}", n + 1).unwrap();
        }
        // The new arguments are the old ones reversed, as far as those go.
        let pair = |n: usize| match size.checked_sub(n + 1) {
            Some(old) => format!(", i{old}, f{old}"),
            None => format!(", left, {n}.5"),
        };
        let args: String = (0..sizes[next]).map(pair).collect();
        let callee = if at % 2 == 0 { format!("@f{next}") } else { format!("fast @f{next}:i64") };
        writeln!(
            source,
            "call @mark()\nbranch left, more, done\nmore:\nfewer = sub left, 1
            tail_call {callee}(fewer, s{size}{})\ndone:\nreturn {}, s{size}\n}}",
            if at % 2 == 0 { args } else { args.replace(".5", ".5:f64") },
            repeat(RESULTS - 1, "#"),
        )
        .unwrap();
    }
    let module = parse(&source);
    let native = Native::new(&module, &[("mark", mark as _)]);
    let run = |steps| {
        EXTENT.set((usize::MAX, 0));
        // SAFETY: it touches no memory.
        (unsafe { native.call("f0", &[steps, 1]) }.unwrap(), EXTENT.get())
    };

    let quiet = parse(&source.replace("extern @mark", "func @mark() {\nreturn\n}"));
    let (mut interpreter, entry) = (Interpreter::default(), quiet.lookup("f0").unwrap());
    for steps in 0..20 {
        assert_eq!(run(steps).0, interpreter.run(&quiet, &mut (), entry, &[steps, 1]).unwrap());
    }
    assert_eq!(run(100_000).1, run(20).1);
}

#[test]
fn a_fused_load_touches_only_its_own_bytes() {
    let mut source = String::new();
    let mut add = |ty: Type, width: &str, bytes: u32, work: &str| {
        let load = format!("x: {ty} = load {width} [end + -{bytes}]");
        let name = source.matches("func").count();
        let header = format!("func @f{name}(end: i64, y: {ty}) -> {ty}");
        writeln!(source, "{header} {{\n{load}\n{work}\nreturn r\n}}").unwrap();
    };
    for ty in [Type::F32, Type::F64] {
        let unary = ["fneg", "fabs", "fsqrt", "ffloor"].map(|op| format!("r = {op} x"));
        let binary = ["fcopysign", "fadd", "fmin", "fmax", "fdiv"]
            .map(|op| [format!("r = {op} x, y"), format!("r = {op} y, x")]);
        let others = ["c = fcmp lt y, x\nr = select c, y, 1.0", "r = select 1:i32, x, y"];
        let all = unary.iter().chain(binary.iter().flatten()).map(String::as_str).chain(others);
        all.for_each(|work| add(ty, "", ty.bytes(), work));
    }
    let widths = [("u8", 1), ("s8", 1), ("u16", 2), ("s16", 2), ("u32", 4), ("s32", 4), ("", 8)];
    for (width, bytes) in widths {
        for work in [
            "r = add y, x",
            "r = mul x, 100",
            "r = sext16 x",
            "r = and x, 0xffffffff",
            "r = popcnt x",
            "c = icmp ult x, 5\nr = select c, y, 9",
            "c = and x, 0x100\nr = select c, y, 9",
            "f: f64 = stof x\nr = bitcast f",
            &format!("r = xor x, y\nstore {width} [end + -{bytes}], r"),
        ] {
            add(Type::I64, width, bytes, work);
        }
    }

    let (module, mut pages) = (parse(&source), Pages::new(1));
    let end = pages.bytes().as_mut_ptr_range().end as u64;
    let mut outcomes = Vec::new();
    for module in [&optimized(&module).unwrap(), &module] {
        for host in [Host::default(), detect_host()] {
            let native = Native::with(module, &[], host, &checked_settings());
            let call = |symbol| {
                pages.bytes().fill(0x41);
                // SAFETY: each function touches at most the last eight bytes before `end`.
                unsafe { native.call(module.name(symbol).unwrap(), &[end, 0x4000_0000]) }
            };
            outcomes.push(module.symbols().map(call).collect::<Vec<_>>());
        }
    }
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
}
