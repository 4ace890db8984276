//! The running process as the world behind WASI.

use core::time::Duration;
use std::io::IsTerminal;
use std::os::fd::BorrowedFd;

use rustix::io::{self, retry_on_intr};
use rustix::stdio;
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

use super::{Clock, Errno, Stream, System};

/// This process's standard streams, without buffering, and its clocks and random source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Process;

impl System for Process {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Errno> {
        retry_on_intr(|| io::read(stdio::stdin(), &mut *buffer)).map_err(errno)
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> Result<usize, Errno> {
        retry_on_intr(|| io::write(descriptor(stream), bytes)).map_err(errno)
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        descriptor(stream).is_terminal()
    }

    fn now(&mut self, clock: Clock) -> Result<u64, Errno> {
        nanoseconds(clock_gettime(clock_id(clock)))
    }

    fn resolution(&mut self, clock: Clock) -> Result<u64, Errno> {
        nanoseconds(clock_getres(clock_id(clock)))
    }

    fn sleep(&mut self, nanoseconds: u64) {
        match nanoseconds {
            0 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_nanos(nanoseconds)),
        }
    }

    fn random(&mut self, buffer: &mut [u8]) -> Result<(), Errno> {
        getrandom::fill(buffer).or(Err(Errno::IO))
    }
}

fn descriptor(stream: Stream) -> BorrowedFd<'static> {
    match stream {
        Stream::Input => stdio::stdin(),
        Stream::Output => stdio::stdout(),
        Stream::Error => stdio::stderr(),
    }
}

fn clock_id(clock: Clock) -> ClockId {
    match clock {
        Clock::Realtime => ClockId::Realtime,
        Clock::Monotonic => ClockId::Monotonic,
        Clock::Process => ClockId::ProcessCPUTime,
        Clock::Thread => ClockId::ThreadCPUTime,
    }
}

fn nanoseconds(time: Timespec) -> Result<u64, Errno> {
    Duration::try_from(time).ok().and_then(|d| d.as_nanos().try_into().ok()).ok_or(Errno::INVAL)
}

fn errno(error: io::Errno) -> Errno {
    match error {
        io::Errno::AGAIN => Errno::AGAIN,
        io::Errno::BADF => Errno::BADF,
        io::Errno::ISDIR => Errno::ISDIR,
        io::Errno::NOSPC => Errno::NOSPC,
        io::Errno::PIPE => Errno::PIPE,
        _ => Errno::IO,
    }
}
