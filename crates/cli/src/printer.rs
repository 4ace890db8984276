//! The externals that text IR can call.

use std::fmt::Display;
use std::sync::Mutex;

use inlay_jit::ir::Module;
use inlay_jit::text::Literal;
use inlay_jit::{Symbol, Type};

use crate::failure::{Failure, Outcome};
use crate::output;

/// The first failure to print, which compiled code has no way to receive.
static FAILURE: Mutex<Option<Failure>> = Mutex::new(None);

/// A function that prints its one argument.
#[derive(Clone, Copy)]
pub struct Printer {
    pub name: &'static str,
    pub ty: Type,
    /// The function for the interpreter, which passes bits.
    pub print: fn(u64),
    /// The function for compiled code.
    pub native: *const (),
}

macro_rules! printer {
    ($name:ident($arg:ident: $rust:ty as $ty:ident = $bits:expr) => $print:expr) => {{
        extern "C" fn $name($arg: $rust) {
            $print($bits)
        }
        Printer { name: stringify!($name), ty: Type::$ty, print: $print, native: $name as _ }
    }};
}

impl Printer {
    pub const ALL: [Self; 5] = [
        printer!(print_i32(x: u32 as I32 = x.into()) => |bits| line(Type::I32, bits)),
        printer!(print_i64(x: u64 as I64 = x) => |bits| line(Type::I64, bits)),
        printer!(print_f32(x: f32 as F32 = x.to_bits().into()) => |bits| line(Type::F32, bits)),
        printer!(print_f64(x: f64 as F64 = x.to_bits()) => |bits| line(Type::F64, bits)),
        printer!(print_char(x: u32 as I32 = x.into()) => character),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|printer| printer.name == name)
    }

    /// The printer that `symbol` stands for, unless the module defines it itself.
    pub fn of(module: &Module, symbol: Symbol) -> Option<Self> {
        Self::named(module.name(symbol).filter(|_| module.function(symbol).is_none())?)
    }

    /// Whether everything so far was printed.
    pub fn outcome() -> Outcome {
        FAILURE.lock().ok().and_then(|mut failure| failure.take()).map_or(Ok(()), Err)
    }
}

fn line(ty: Type, bits: u64) {
    write(format_args!("{}\n", Literal { ty, bits }));
}

fn character(code: u64) {
    write(char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER));
}

fn write(text: impl Display) {
    if let (Err(failure), Ok(mut first)) = (output::print(text), FAILURE.lock()) {
        first.get_or_insert(failure);
    }
}
