//! Opens the pseudo-terminals that a command has made. Landlock could only allow all of `/dev/pts`, with the user's own.

use std::ffi::CStr;

use rustix::fs::{Mode, OFlags};

use super::Policy;
use super::notification::{Notification, Verdict};

/// Libraries open a terminal with these flags, and hardly anything else. So other files cost no round trip.
pub(super) const FLAGS: i32 = libc::O_RDWR | libc::O_NOCTTY;
pub(super) const FLAG_MASK: i32 = libc::O_ACCMODE | libc::O_NOCTTY;
const MAX_PATH_BYTES: usize = 32;

impl Policy {
    pub(super) fn open_terminal(&self, call: &Notification, pointer: u64, flags: i32) -> Verdict {
        let open = || {
            let bytes = call.read(pointer, MAX_PATH_BYTES).ok()?;
            let path = CStr::from_bytes_until_nul(&bytes).ok()?.to_str().ok()?;
            path.strip_prefix("/dev/pts/").filter(|number| self.session.has_terminal(number))?;
            let kept = FLAGS | libc::O_CLOEXEC | flags & libc::O_NONBLOCK;
            rustix::fs::open(path, OFlags::from_bits_retain(kept as u32), Mode::empty()).ok()
        };
        open().map_or(Verdict::Proceed, |file| Verdict::Open { file, close_on_exec: flags & libc::O_CLOEXEC != 0 })
    }
}
