//! Generates `include/inlay.h`. After changing the API or one of the IR's enumerations, run
//! `UPDATE_EXPECT=1 cargo test -p inlay-capi`.

#![cfg(target_arch = "x86_64")]

use std::fmt::Display;

use inlay_jit::ir::Shape;
use inlay_jit::{
    Access, CallConv, FloatCond, IntCond, MemoryOrder, Opcode, Overflow, Pass, Reason, Resume, Rmw,
    TrapCode, Type,
};

/// The library's typed indices: each one's name in Rust and in C, and what it is.
const INDICES: [[&str; 3]; 4] = [
    ["Value", "inlay_value", "A value of the function that is being built."],
    ["Label", "inlay_label", "A place that branches can go to."],
    ["Var", "inlay_var", "A mutable variable."],
    ["State", "inlay_state", "A frame state."],
];

/// Likewise, the library's types that C holds by address.
const OBJECTS: [[&str; 3]; 17] = [
    ["Builder", "inlay_builder", "Builds and optimises one function at a time. Reuse it."],
    ["Function", "inlay_function", "A finished function."],
    ["Code", "inlay_code", "The machine code of one function, not yet tied to an address."],
    ["Image", "inlay_image", "Functions that are installed as one, and may call each other."],
    ["Catch", "inlay_catch", "The point that a trap returns to."],
    ["Thread", "inlay_thread", "One thread's compiled frames."],
    ["Deopt", "inlay_deoptimization", "A deoptimisation in progress."],
    ["Counters", "inlay_counters", "The counts and inline caches of one method."],
    ["Profile", "inlay_profile", "A snapshot of counters."],
    ["DispatchTable", "inlay_dispatch_table", "Owns dispatch caches. Threads can share it."],
    ["DispatchCache", "inlay_dispatch_cache", "The class and target that a call last had."],
    ["Parser", "inlay_parser", "Turns bytecode into IR. Reuse it."],
    ["Parse", "inlay_parse", "A method in the middle of being parsed."],
    ["Outline", "inlay_outline", "Collects what a VM says of a method's instructions."],
    ["History", "inlay_history", "Which speculations have failed."],
    ["InlineTable", "inlay_inline_table", "The methods behind each source position."],
    ["Log", "inlay_log", "The inlining decisions of one parse."],
];

fn constants(prefix: &str, items: impl IntoIterator<Item = (impl Display, u8)>) -> String {
    let line = |(name, number): (_, u8)| {
        format!(
            "    INLAY_{prefix}{} = {number},\n",
            format!("{name}").to_uppercase().replace('-', "_")
        )
    };
    format!("\nenum {{\n{}}};\n", items.into_iter().map(line).collect::<String>())
}

fn numbered<T: Display>(prefix: &str, all: &[T]) -> String {
    constants(prefix, all.iter().zip(0..))
}

/// The IR's enumerations, under the names of its text form.
fn enumerations() -> String {
    use Shape::{Convert, FloatBinary, FloatUnary, IntBinary, IntUnary, Shift};
    let computes = |op: &&Opcode| {
        [IntUnary, IntBinary, Shift, FloatUnary, FloatBinary, Convert].contains(&op.shape())
    };
    let traps = (1..).map_while(TrapCode::from_byte).take_while(|code| code.is_assigned());
    let traps = traps.chain(TrapCode::user(0)).map(|code| (code.to_string(), code.to_byte()));
    let is_named = |reason: &Reason| reason.to_string().parse::<u8>().is_err();
    let reasons = (0..=Reason::user(0).0).map(Reason).filter(is_named);
    let resumes = Resume::ALL.iter().filter(|&&resume| resume != Resume::Rebuild);
    let first = |(name, number): (String, u8)| (name.replace("user0", "user"), number);
    [
        "\n/* The IR's enumerations. docs/ir.md gives their meaning. */".into(),
        numbered("", Type::ALL),
        numbered("CONV_", CallConv::ALL),
        constants("OP_", Opcode::ALL.iter().filter(computes).map(|&op| (op, op as u8))),
        numbered("ICMP_", IntCond::ALL),
        numbered("FCMP_", FloatCond::ALL),
        numbered("OVERFLOW_", Overflow::ALL),
        numbered("ACCESS_", Access::ALL),
        numbered("ORDER_", MemoryOrder::ALL),
        numbered("RMW_", Rmw::ALL),
        numbered("PASS_", Pass::ALL),
        constants("RESUME_", resumes.map(|&resume| (resume, resume as u8))),
        constants("TRAP_", traps.map(first)),
        constants("REASON_", reasons.map(|reason| (reason.to_string(), reason.0)).map(first)),
    ]
    .concat()
}

#[test]
fn the_header_is_up_to_date() {
    let root = env!("CARGO_MANIFEST_DIR");
    let mut config = cbindgen::Config::from_file(format!("{root}/cbindgen.toml")).unwrap();
    let indices = INDICES.map(|[_, name, what]| format!("\n// {what}\ntypedef uint32_t {name};\n"));
    let objects =
        OBJECTS.map(|[_, name, what]| format!("\n// {what}\ntypedef struct {name} {name};\n"));
    config.after_includes = Some([indices.concat(), objects.concat(), enumerations()].concat());
    let names = INDICES.iter().chain(&OBJECTS).map(|&[rust, c, _]| (rust.into(), c.into()));
    config.export.rename.extend(names);

    let source = cbindgen::Builder::new().with_src(format!("{root}/src/lib.rs"));
    let mut header = Vec::new();
    source.with_config(config).generate().unwrap().write(&mut header);
    expect_test::expect_file!["../include/inlay.h"].assert_eq(str::from_utf8(&header).unwrap());
}
