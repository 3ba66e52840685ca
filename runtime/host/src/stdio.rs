//! Writes to the standard streams. A parent may have made them non-blocking, since it shares them with us.

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use tokio::sync::Notify;

/// If a plugin takes none of the diverted text, more than this is written after all.
const MAX_DIVERTED_BYTES: usize = 1 << 20;

static DIVERTED: Mutex<Option<String>> = Mutex::new(None);
static WAS_DIVERTED: Notify = Notify::const_new();

/// Writes all of `text` to stdout, however slow its reader is. A closed pipe is not an error.
pub fn print(text: &str) -> io::Result<()> {
    match write_all(io::stdout().lock(), text.as_bytes()) {
        Err(Errno::PIPE) => Ok(()),
        written => Ok(written?),
    }
}

/// Like [`print`], to stderr. A failure has nowhere to be reported.
pub fn print_error(text: &str) {
    if let Some(diverted) = DIVERTED.lock().as_mut().filter(|diverted| diverted.len() < MAX_DIVERTED_BYTES) {
        diverted.push_str(text);
        return WAS_DIVERTED.notify_one();
    }
    _ = write_all(io::stderr().lock(), text.as_bytes());
}

/// Keeps what is meant for stderr from garbling a terminal that a plugin draws on.
pub(crate) fn divert_errors() {
    *DIVERTED.lock() = io::stderr().is_terminal().then(String::new);
}

pub(crate) async fn next_diverted_error() -> String {
    loop {
        if let Some(text) = DIVERTED.lock().as_mut().filter(|text| !text.is_empty()) {
            return std::mem::take(text);
        }
        WAS_DIVERTED.notified().await;
    }
}

/// Ends the diversion, and writes what nobody has taken.
pub(crate) fn release_errors() {
    let left = DIVERTED.lock().take();
    print_error(&left.unwrap_or_default());
}

pub(crate) fn write_all(stream: impl AsFd, mut bytes: &[u8]) -> rustix::io::Result<()> {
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
