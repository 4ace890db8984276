//! WASI preview 1 for command-line programs: arguments, environment, standard streams, clocks,
//! random bytes and exit. Every other call links and fails, so the guest has no files or sockets.

mod guest;
mod poll;
#[cfg(feature = "std")]
mod process;
mod streams;

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;

use self::guest::Guest;
#[cfg(feature = "std")]
pub use self::process::Process;
use crate::{Error, FuncType, Imports, Val, ValType};

/// The first name of every import.
const MODULE: &str = "wasi_snapshot_preview1";

/// One of WASI's error numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub u16);

impl Errno {
    /// The call would block.
    pub const AGAIN: Self = Self(6);
    /// The descriptor is not open, or not for this direction.
    pub const BADF: Self = Self(8);
    /// A pointer leaves the memory.
    pub const FAULT: Self = Self(21);
    /// An argument is invalid.
    pub const INVAL: Self = Self(28);
    /// Reading or writing failed.
    pub const IO: Self = Self(29);
    /// The stream is a directory.
    pub const ISDIR: Self = Self(31);
    /// The device is full.
    pub const NOSPC: Self = Self(51);
    /// The call does not exist.
    pub const NOSYS: Self = Self(52);
    /// The descriptor is not a directory.
    pub const NOTDIR: Self = Self(54);
    /// The descriptor is not a socket.
    pub const NOTSOCK: Self = Self(57);
    /// The descriptor does not support the call.
    pub const NOTSUP: Self = Self(58);
    /// The other end has closed.
    pub const PIPE: Self = Self(64);
    /// The descriptor has no position.
    pub const SPIPE: Self = Self(70);
}

/// A standard stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard input.
    Input,
    /// Standard output.
    Output,
    /// Standard error.
    Error,
}

/// A clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The time since the start of 1970.
    Realtime,
    /// The time since some fixed point.
    Monotonic,
    /// The processor time of the process.
    Process,
    /// The processor time of the thread.
    Thread,
}

impl Clock {
    fn from_id(id: u64) -> Result<Self, Errno> {
        let clocks = [Self::Realtime, Self::Monotonic, Self::Process, Self::Thread];
        clocks.get(id as usize).copied().ok_or(Errno::INVAL)
    }
}

/// The world behind WASI. Times are in nanoseconds.
pub trait System {
    /// Reads from standard input, and returns how many bytes came: none at its end.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Errno>;

    /// Writes to standard output or error, and returns how many bytes went.
    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<usize, Errno>;

    /// Whether a person is at the other end of the stream.
    fn is_terminal(&self, stream: Stream) -> bool;

    /// Reads a clock.
    fn now(&mut self, clock: Clock) -> Result<u64, Errno>;

    /// The smallest step of a clock.
    fn resolution(&mut self, clock: Clock) -> Result<u64, Errno>;

    /// Waits at least this long. Zero gives other threads a turn.
    fn sleep(&mut self, nanoseconds: u64);

    /// Fills `buffer` with bytes that are fit for cryptography.
    fn random(&mut self, buffer: &mut [u8]) -> Result<(), Errno>;
}

/// What one program sees of the world. It starts with no arguments and no environment.
pub struct Wasi {
    /// The arguments, from the program's name on.
    pub args: Vec<Vec<u8>>,
    /// The environment, as `NAME=value`.
    pub env: Vec<Vec<u8>>,
    system: Box<dyn System>,
    /// What each descriptor stands for, until the guest closes it.
    descriptors: [Option<Stream>; 3],
}

/// A call's arguments, zero-extended.
type Args = [u64; 9];
type Call = fn(&mut Wasi, &mut Guest<'_>, Args) -> Result<(), Errno>;

/// Every call that returns an error number. In the parameters, `i` is an `i32` and `l` an `i64`.
const CALLS: &[(&str, &str, Call)] = &[
    ("args_get", "ii", |w, guest, a| guest.write_strings(&w.args, a[0], a[1])),
    ("args_sizes_get", "ii", |w, guest, a| guest.write_sizes(&w.args, a[0], a[1])),
    ("environ_get", "ii", |w, guest, a| guest.write_strings(&w.env, a[0], a[1])),
    ("environ_sizes_get", "ii", |w, guest, a| guest.write_sizes(&w.env, a[0], a[1])),
    ("clock_res_get", "ii", |w, guest, a| {
        guest.write(a[1], &w.system.resolution(Clock::from_id(a[0])?)?.to_le_bytes())
    }),
    ("clock_time_get", "ili", |w, guest, a| {
        guest.write(a[2], &w.system.now(Clock::from_id(a[0])?)?.to_le_bytes())
    }),
    ("fd_advise", "illi", |w, _, a| w.refuse(a[0], Errno::SPIPE)),
    ("fd_allocate", "ill", |w, _, a| w.refuse(a[0], Errno::SPIPE)),
    ("fd_close", "i", Wasi::close),
    ("fd_datasync", "i", |w, _, a| w.refuse(a[0], Errno::INVAL)),
    ("fd_fdstat_get", "ii", Wasi::fdstat),
    ("fd_fdstat_set_flags", "ii", Wasi::set_flags),
    ("fd_fdstat_set_rights", "ill", |w, _, a| w.refuse(a[0], Errno::NOTSUP)),
    ("fd_filestat_get", "ii", Wasi::filestat),
    ("fd_filestat_set_size", "il", |w, _, a| w.refuse(a[0], Errno::INVAL)),
    ("fd_filestat_set_times", "illi", |w, _, a| w.refuse(a[0], Errno::NOTSUP)),
    ("fd_pread", "iiili", |w, _, a| w.refuse(a[0], Errno::SPIPE)),
    // This answer is how a C library learns that it has seen every open folder.
    ("fd_prestat_get", "ii", |_, _, _| Err(Errno::BADF)),
    ("fd_prestat_dir_name", "iii", |_, _, _| Err(Errno::BADF)),
    ("fd_pwrite", "iiili", |w, _, a| w.refuse(a[0], Errno::SPIPE)),
    ("fd_read", "iiii", Wasi::read),
    ("fd_readdir", "iiili", Wasi::no_folder),
    ("fd_renumber", "ii", Wasi::renumber),
    ("fd_seek", "ilii", |w, _, a| w.refuse(a[0], Errno::SPIPE)),
    ("fd_sync", "i", |w, _, a| w.refuse(a[0], Errno::INVAL)),
    ("fd_tell", "ii", |w, _, a| w.refuse(a[0], Errno::SPIPE)),
    ("fd_write", "iiii", Wasi::write),
    ("path_create_directory", "iii", Wasi::no_folder),
    ("path_filestat_get", "iiiii", Wasi::no_folder),
    ("path_filestat_set_times", "iiiilli", Wasi::no_folder),
    ("path_link", "iiiiiii", Wasi::no_folder),
    ("path_open", "iiiiillii", Wasi::no_folder),
    ("path_readlink", "iiiiii", Wasi::no_folder),
    ("path_remove_directory", "iii", Wasi::no_folder),
    ("path_rename", "iiiiii", Wasi::no_folder),
    ("path_symlink", "iiiii", |w, _, a| w.refuse(a[2], Errno::NOTDIR)),
    ("path_unlink_file", "iii", Wasi::no_folder),
    ("poll_oneoff", "iiii", Wasi::poll),
    ("proc_raise", "i", |_, _, _| Err(Errno::NOSYS)),
    ("random_get", "ii", |w, guest, a| w.system.random(guest.bytes(a[0], a[1])?)),
    ("sched_yield", "", |w, _, _| {
        w.system.sleep(0);
        Ok(())
    }),
    ("sock_accept", "iii", |w, _, a| w.refuse(a[0], Errno::NOTSOCK)),
    ("sock_recv", "iiiiii", |w, _, a| w.refuse(a[0], Errno::NOTSOCK)),
    ("sock_send", "iiiii", |w, _, a| w.refuse(a[0], Errno::NOTSOCK)),
    ("sock_shutdown", "ii", |w, _, a| w.refuse(a[0], Errno::NOTSOCK)),
];

impl Wasi {
    /// A program's view of `system`.
    pub fn new(system: impl System + 'static) -> Self {
        let descriptors = [Stream::Input, Stream::Output, Stream::Error].map(Some);
        Self { args: Vec::new(), env: Vec::new(), system: Box::new(system), descriptors }
    }

    /// Defines every function of preview 1. An exit ends the call with [`Error::Exit`].
    pub fn define(self, imports: &mut Imports) {
        let state = Rc::new(RefCell::new(self));
        for &(name, params, call) in CALLS {
            let params = params.chars().map(|c| if c == 'l' { ValType::I64 } else { ValType::I32 });
            let (ty, state) = (FuncType::new(params, [ValType::I32]), state.clone());
            imports.func(MODULE, name, ty, move |caller, args, results| {
                let args = core::array::from_fn(|index| args.get(index).map_or(0, |a| a.bits()));
                let result = call(&mut state.borrow_mut(), &mut Guest(caller.bytes()), args);
                results[0] = Val::I32(result.err().map_or(0, |errno| errno.0.into()));
                Ok(())
            });
        }
        imports.func(MODULE, "proc_exit", FuncType::new([ValType::I32], []), |_, args, _| {
            Err(Error::Exit(args[0].bits() as u32))
        });
    }
}
