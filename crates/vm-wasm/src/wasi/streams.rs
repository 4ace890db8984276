//! The calls on descriptors. The only ones are the standard streams, which act as pipes.

use super::guest::Guest;
use super::{Args, Errno, Stream, Wasi};

const UNKNOWN_FILE: u64 = 0;
const CHARACTER_DEVICE: u64 = 2;

const RIGHT_READ: u64 = 1 << 1;
const RIGHT_WRITE: u64 = 1 << 6;
const RIGHT_FILESTAT: u64 = 1 << 21;
const RIGHT_POLL: u64 = 1 << 27;

impl Wasi {
    fn stream(&self, descriptor: u64) -> Result<Stream, Errno> {
        self.descriptors.get(descriptor as usize).copied().flatten().ok_or(Errno::BADF)
    }

    /// The stream, if it is open for reading, or else for writing.
    pub(super) fn directed(&self, descriptor: u64, reading: bool) -> Result<Stream, Errno> {
        let stream = self.stream(descriptor)?;
        if (stream == Stream::Input) == reading { Ok(stream) } else { Err(Errno::BADF) }
    }

    /// Fails a call that no stream supports.
    pub(super) fn refuse(&self, descriptor: u64, errno: Errno) -> Result<(), Errno> {
        self.stream(descriptor).and(Err(errno))
    }

    pub(super) fn no_folder(&mut self, _: &mut Guest, [fd, ..]: Args) -> Result<(), Errno> {
        self.refuse(fd, Errno::NOTDIR)
    }

    /// The host's own stream stays open.
    pub(super) fn close(&mut self, _: &mut Guest, [fd, ..]: Args) -> Result<(), Errno> {
        self.stream(fd).map(|_| self.descriptors[fd as usize] = None)
    }

    pub(super) fn renumber(&mut self, _: &mut Guest, [from, to, ..]: Args) -> Result<(), Errno> {
        self.stream(from).and(self.stream(to))?;
        self.descriptors[to as usize] = self.descriptors[from as usize].take();
        Ok(())
    }

    pub(super) fn set_flags(&mut self, _: &mut Guest, [fd, flags, ..]: Args) -> Result<(), Errno> {
        self.stream(fd).and(if flags == 0 { Ok(()) } else { Err(Errno::NOTSUP) })
    }

    fn file_type(&self, stream: Stream) -> u64 {
        if self.system.is_terminal(stream) { CHARACTER_DEVICE } else { UNKNOWN_FILE }
    }

    pub(super) fn fdstat(&mut self, guest: &mut Guest, [fd, out, ..]: Args) -> Result<(), Errno> {
        let stream = self.stream(fd)?;
        let direction = if stream == Stream::Input { RIGHT_READ } else { RIGHT_WRITE };
        guest
            .write_words(out, &[self.file_type(stream), direction | RIGHT_FILESTAT | RIGHT_POLL, 0])
    }

    pub(super) fn filestat(&mut self, guest: &mut Guest, [fd, out, ..]: Args) -> Result<(), Errno> {
        // The device, inode, type, link count, size and three times.
        guest.write_words(out, &[0, 0, self.file_type(self.stream(fd)?), 1, 0, 0, 0, 0])
    }

    /// Fills only the first buffer that has room, because reading again could block.
    pub(super) fn read(&mut self, guest: &mut Guest, args: Args) -> Result<(), Errno> {
        let [fd, array, count, out, ..] = args;
        self.directed(fd, true)?;
        check_buffers(guest, args)?;
        for index in 0..count {
            let buffer = guest.buffer(array, index)?;
            if !buffer.is_empty() {
                let len = self.system.read(buffer)?;
                return guest.write_size(out, len);
            }
        }
        guest.write_size(out, 0)
    }

    pub(super) fn write(&mut self, guest: &mut Guest, args: Args) -> Result<(), Errno> {
        let [fd, array, count, out, ..] = args;
        let stream = self.directed(fd, false)?;
        check_buffers(guest, args)?;
        let mut total = 0;
        for index in 0..count {
            let buffer = guest.buffer(array, index)?;
            let len = match buffer.is_empty() {
                true => 0,
                // Once some bytes have gone, an error waits for the next call.
                false => match self.system.write(stream, buffer) {
                    Err(errno) if total == 0 => return Err(errno),
                    result => result.unwrap_or(0),
                },
            };
            total += len;
            if len < buffer.len() {
                break;
            }
        }
        guest.write_size(out, total)
    }
}

/// Checks every pointer of a read or write first, so that a call that fails has moved no data.
fn check_buffers(guest: &mut Guest, [_, array, count, out, ..]: Args) -> Result<(), Errno> {
    let mut total = 0_u32;
    for index in 0..count {
        total = total.checked_add(guest.buffer(array, index)?.len() as u32).ok_or(Errno::INVAL)?;
    }
    guest.bytes(out, 4).map(drop)
}
