//! The built-in functions that are written in Rust.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use crate::Place;
use crate::program::{BuiltIn, Fault};
use crate::value::{ARRAY, STRING, Value};
use crate::vm::{Outcome, Vm};

impl Vm<'_> {
    /// Runs a built-in function on the arguments that it pops.
    pub fn run_built_in(&mut self, built_in: BuiltIn) -> Outcome<Value> {
        match built_in {
            BuiltIn::Array => {
                let len = self.pop_int()?;
                let len = usize::try_from(len).map_err(|_| self.fail(Fault::OutOfRange))?;
                self.reserve(len)?;
                let array = self.context.heap.allocate(ARRAY, len);
                self.context.heap.slots(array).fill(Value::NIL.0);
                return Ok(array);
            }
            BuiltIn::Len => return self.pop_array().map(|array| Value::int(array.len() as i64)),
            BuiltIn::Collect => self.collect(),
            BuiltIn::Print => {
                let values = self.pop_array()?.to_vec();
                let words: Vec<_> = values.iter().map(|&value| self.show(Value(value))).collect();
                self.print(&words.join(" "))?;
            }
            BuiltIn::PrintTrace => {
                for (name, place) in self.named_trace() {
                    self.print(&format!("  in {name} at {place}"))?;
                }
            }
            BuiltIn::Max => unreachable!("it has bytecode"),
        }
        Ok(Value::NIL)
    }

    fn print(&mut self, line: &str) -> Outcome {
        writeln!(self.output, "{line}").map_err(|_| self.fail(Fault::Output))
    }

    pub fn show(&self, value: Value) -> String {
        let class = self.class_of(value);
        let name = &self.program.class(class).name;
        match value {
            _ if let Some(n) = value.as_int() => n.to_string(),
            _ if class == STRING => self.program.strings[(value.0 >> 32) as usize].clone(),
            Value::NIL | Value::TRUE | Value::FALSE => name.clone(),
            _ => format!("<{name}>"),
        }
    }

    pub fn named_trace(&self) -> Vec<(String, Place)> {
        let calls = self.trace.iter().map(|call| (self.program.method(call.method), call.pos));
        calls.map(|(method, pos)| (method.name.clone(), method.places[pos as usize])).collect()
    }
}
