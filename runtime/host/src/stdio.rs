//! Writes to the standard streams. A parent may have made them non-blocking, since it shares them with us.

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::io;
use std::os::fd::AsFd;

/// Writes all of `text` to stdout, however slow its reader is. A closed pipe is not an error.
pub fn print(text: &str) -> io::Result<()> {
    match write_all(io::stdout().lock(), text.as_bytes()) {
        Err(Errno::PIPE) => Ok(()),
        written => Ok(written?),
    }
}

/// Like [`print`], to stderr. A failure has nowhere to be reported.
pub fn print_error(text: &str) {
    _ = write_all(io::stderr().lock(), text.as_bytes());
}

fn write_all(stream: impl AsFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&stream, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN) => _ = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None),
            Err(Errno::INTR) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
