//! WASI, against a system that records what it is asked.

use std::cell::RefCell;
use std::rc::Rc;

use inlay_vm_wasm::wasi::{Clock, Errno, Stream, System, Wasi};
use inlay_vm_wasm::{Error, Imports, Val, ValType};

use crate::{Guest, engines};

const END: u64 = 1 << 16;

#[derive(Clone, Default)]
struct Recorder(Rc<RefCell<Vec<String>>>);

impl System for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Errno> {
        buffer[..2].copy_from_slice(b"in");
        Ok(2)
    }

    /// Takes four bytes at most, and refuses any that start with `!`.
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<usize, Errno> {
        if bytes[0] == b'!' {
            return Err(Errno::PIPE);
        }
        let taken = &bytes[..bytes.len().min(4)];
        self.0.borrow_mut().push(format!("{stream:?} {}", taken.escape_ascii()));
        Ok(taken.len())
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        stream == Stream::Error
    }

    fn now(&mut self, clock: Clock) -> Result<u64, Errno> {
        Ok(1000 * (clock as u64 + 1))
    }

    fn resolution(&mut self, _: Clock) -> Result<u64, Errno> {
        Ok(5)
    }

    fn sleep(&mut self, nanoseconds: u64) {
        self.0.borrow_mut().push(format!("sleep {nanoseconds}"));
    }

    fn random(&mut self, buffer: &mut [u8]) -> Result<(), Errno> {
        buffer.fill(9);
        Ok(())
    }
}

/// A guest that exports the WASI functions that it imports, so that tests can call them.
struct Program(Guest, Recorder);

impl Program {
    fn new() -> Self {
        let mut source = String::new();
        for (name, params) in [
            ("args_get", "i32 i32"),
            ("args_sizes_get", "i32 i32"),
            ("environ_sizes_get", "i32 i32"),
            ("clock_res_get", "i32 i32"),
            ("clock_time_get", "i32 i64 i32"),
            ("fd_close", "i32"),
            ("fd_fdstat_get", "i32 i32"),
            ("fd_prestat_get", "i32 i32"),
            ("fd_read", "i32 i32 i32 i32"),
            ("fd_renumber", "i32 i32"),
            ("fd_seek", "i32 i64 i32 i32"),
            ("fd_write", "i32 i32 i32 i32"),
            ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32"),
            ("poll_oneoff", "i32 i32 i32 i32"),
            ("random_get", "i32 i32"),
            ("sock_shutdown", "i32 i32"),
        ] {
            source += &format!(
                r#"(func (export "{name}") (import "wasi_snapshot_preview1" "{name}")
                     (param {params}) (result i32))"#
            );
        }
        source += r#"(func (export "exit") (import "wasi_snapshot_preview1" "proc_exit") (param i32))
            (memory (export "memory") 1)"#;
        let (recorder, mut imports) = (Recorder::default(), Imports::new());
        let mut wasi = Wasi::new(recorder.clone());
        wasi.args = vec![b"name".into(), b"".into(), b"\xff".into()];
        wasi.define(&mut imports);
        Self(Guest::new(&engines()[0], &source, &imports), recorder)
    }

    fn call(&mut self, name: &str, args: &[u64]) -> Errno {
        let func = self.0.store.exported_func(self.0.instance, name).unwrap();
        let types: &[ValType] = &self.0.store.func_type(func).unwrap().params;
        let args: Vec<_> = types.iter().zip(args).map(|(&ty, &n)| Val::from_bits(ty, n)).collect();
        Errno(self.0.call(name, &args).unwrap()[0].bits() as u16)
    }

    fn put(&mut self, address: usize, words: &[u64]) {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.0.memory()[address..][..bytes.len()].copy_from_slice(&bytes);
    }

    fn words<const N: usize>(&mut self, address: usize) -> [u64; N] {
        let (words, _) = self.0.memory()[address..].as_chunks();
        std::array::from_fn(|index| u64::from_le_bytes(words[index]))
    }

    fn log(&self) -> Vec<String> {
        self.1.0.take()
    }
}

const OK: Errno = Errno(0);

/// Two 32-bit fields, such as an address and a length.
fn pair(low: u64, high: u64) -> u64 {
    low | high << 32
}

#[test]
fn arguments_clocks_random_and_exit() {
    let mut p = Program::new();
    assert_eq!((p.call("args_sizes_get", &[0, 4]), p.words(0)), (OK, [pair(3, 8)]));
    assert_eq!((p.call("environ_sizes_get", &[0, 4]), p.words(0)), (OK, [0]));
    assert_eq!((p.call("args_get", &[0, 100]), p.words(0)), (OK, [pair(100, 105), 106]));
    assert_eq!(&p.0.memory()[100..108], b"name\0\0\xff\0");
    assert_eq!((p.call("clock_time_get", &[1, 0, 0]), p.words(0)), (OK, [2000]));
    assert_eq!((p.call("clock_res_get", &[0, 0]), p.words(0)), (OK, [5]));
    assert_eq!(p.call("clock_time_get", &[4, 0, 0]), Errno::INVAL);
    assert_eq!((p.call("random_get", &[1, 2]), p.words(0)), (OK, [0x090905]));
    assert!(matches!(p.0.call("exit", &[Val::I32(3)]), Err(Error::Exit(3))));
}

#[test]
fn streams_report_what_they_moved() {
    let mut p = Program::new();
    p.0.memory()[100..107].copy_from_slice(b"abcdef!");
    p.put(0, &[pair(100, 2), pair(0, 0), pair(100, 6), pair(100, 1), pair(106, 1)]);
    assert_eq!((p.call("fd_write", &[1, 0, 4, 64]), p.words(64)), (OK, [6]));
    assert_eq!((p.call("fd_write", &[2, 24, 2, 64]), p.words(64)), (OK, [1]));
    assert_eq!(p.call("fd_write", &[1, 32, 1, 64]), Errno::PIPE);
    assert_eq!(p.log(), ["Output ab", "Output abcd", "Error a"]);
    assert_eq!((p.call("fd_read", &[0, 8, 3, 64]), p.words(64)), (OK, [2]));
    assert_eq!(&p.0.memory()[100..104], b"incd");

    assert_eq!(p.call("fd_write", &[0, 0, 1, 64]), Errno::BADF);
    assert_eq!(p.call("fd_read", &[1, 0, 1, 64]), Errno::BADF);
    assert_eq!((p.call("fd_fdstat_get", &[1, 64]), p.words(64)), (OK, [0, 0x820_0040, 0]));
    assert_eq!(p.call("fd_renumber", &[2, 1]), OK);
    assert_eq!((p.call("fd_fdstat_get", &[1, 64]), p.words(64)), (OK, [2]));
    assert_eq!(p.call("fd_close", &[2]), Errno::BADF);
    assert_eq!(p.call("fd_close", &[1]), OK);
    assert_eq!(p.call("fd_write", &[1, 0, 1, 64]), Errno::BADF);
}

#[test]
fn there_are_no_files_or_sockets() {
    let mut p = Program::new();
    assert_eq!(p.call("fd_prestat_get", &[3, 0]), Errno::BADF);
    assert_eq!(p.call("path_open", &[3; 9]), Errno::BADF);
    assert_eq!(p.call("path_open", &[0; 9]), Errno::NOTDIR);
    assert_eq!(p.call("fd_seek", &[1, 0, 0, 0]), Errno::SPIPE);
    assert_eq!(p.call("sock_shutdown", &[1, 0]), Errno::NOTSOCK);
}

#[test]
fn a_pointer_out_of_the_memory_is_an_error_and_moves_no_data() {
    let mut p = Program::new();
    let top = u64::from(u32::MAX);
    p.put(0, &[pair(100, 1), pair(END, 1), pair(top, top)]);
    for (name, args) in [
        ("fd_write", &[1, 0, 2, 64][..]),
        ("fd_write", &[1, 0, 1, END - 3]),
        ("fd_write", &[1, 16, 1, 64]),
        ("fd_write", &[1, 24, top, 64]),
        ("fd_read", &[0, top, 1, 64]),
        ("args_get", &[200, END - 7]),
        ("args_sizes_get", &[200, top]),
        ("clock_time_get", &[0, 0, END - 7]),
        ("fd_fdstat_get", &[0, END - 23]),
        ("poll_oneoff", &[0, 0, top, 64]),
        ("random_get", &[1, top]),
    ] {
        assert_eq!(p.call(name, args), Errno::FAULT, "{name} {args:?}");
    }
    assert_eq!(p.log(), [""; 0]);
}

#[test]
fn polling_waits_for_the_first_subscription() {
    let mut p = Program::new();
    let relative = [11, 0, 0, 700, 0, 0];
    let absolute = [22, 0, 1, 2300, 0, 1];
    let (writable, closed) = ([33, 2, 1, 0, 0, 0], [44, 1, 9, 0, 0, 0]);
    p.put(0, &[relative, absolute, writable, closed].concat());
    assert_eq!((p.call("poll_oneoff", &[0, 400, 2, 300]), p.words(300)), (OK, [1]));
    assert_eq!(p.words(400), [22, 0, 0, 0]);
    assert_eq!((p.call("poll_oneoff", &[0, 400, 4, 300]), p.words(300)), (OK, [2]));
    assert_eq!(p.words(400), [33, 2 << 16, 0, 0, 44, 1 << 16 | 8, 0, 0]);
    assert_eq!(p.log(), ["sleep 300", "sleep 0"]);
    assert_eq!(p.call("poll_oneoff", &[0, 400, 0, 300]), Errno::INVAL);
}
