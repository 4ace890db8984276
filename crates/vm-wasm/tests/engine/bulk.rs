//! `memory.copy` and `memory.fill` with constant lengths, against Rust's own.

use inlay_vm_wasm::{Imports, TrapKind, Val};

use crate::{Guest, engines, trap_kind};

const SIZE: usize = 1 << 16;
/// The part of the memory, at its end, that the test works in.
const WINDOW: usize = SIZE - 256;

#[test]
fn every_short_length_acts_as_one_operation() {
    let lengths = 0..=130;
    let mut source = String::from(r#"(memory (export "memory") 1)"#);
    for (op, len) in lengths.clone().flat_map(|len| [("copy", len), ("fill", len)]) {
        source += &format!(
            r#"(func (export "{op}{len}") (param i32 i32)
                 (memory.{op} (local.get 0) (local.get 1) (i32.const {len})))"#
        );
    }
    let before: Vec<_> = (0..SIZE).map(|address| address as u8).collect();
    for engine in engines() {
        let mut guest = Guest::new(&engine, &source, &Imports::new());
        let mut check = |name: String, args: [usize; 2], after: Option<Vec<u8>>| {
            guest.memory().copy_from_slice(&before);
            let result = guest.call(&name, &args.map(|arg| Val::I32(arg as i32)));
            match after {
                Some(_) => assert_eq!(result.unwrap(), []),
                None => assert_eq!(trap_kind(result), TrapKind::MemoryOutOfBounds),
            }
            let after = after.as_ref().unwrap_or(&before);
            assert_eq!(guest.memory()[WINDOW..], after[WINDOW..], "{name} {args:?} {engine:?}");
        };
        for len in lengths.clone() {
            let last = SIZE - len;
            for (to, from) in
                [(last, last - 3), (last - 3, last), (last + 1, 0), (WINDOW, last + 1)]
            {
                let after = (to.max(from) <= last).then(|| {
                    let mut bytes = before.clone();
                    bytes.copy_within(from..from + len, to);
                    bytes
                });
                check(format!("copy{len}"), [to, from], after);
            }
            let filled = [&before[..last], &vec![0xa7; len]].concat();
            check(format!("fill{len}"), [last, 0x1a7], Some(filled));
            check(format!("fill{len}"), [last + 1, 0x1a7], None);
        }
    }
}
