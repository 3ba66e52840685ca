//! The `/dev` that commands see: harmless devices, and their own terminals and shared memory.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::mount;

pub(super) const DEV: &str = "/dev";
pub(super) const SHARED_MEMORY: &str = "/dev/shm";
pub(super) const HARMLESS: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

const LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

/// Mounts a new `/dev` over the host's, and returns a handle on the host's.
pub(super) fn replace() -> io::Result<OwnedFd> {
    let dev = Path::new(DEV);
    let host = mount::open(dev)?;
    mount::attach(mount::create("tmpfs", &[("mode", "755")])?, &host)?;
    for name in HARMLESS {
        if let Some(device) = mount::if_present(mount::open_at(&host, name.as_ref()))? {
            mount::attach(mount::copy(device)?, mount::mount_point(&dev.join(name), false)?)?;
        }
    }
    for (name, target) in LINKS {
        symlink(target, dev.join(name))?;
    }
    let terminals = mount::create("devpts", &[("mode", "600"), ("ptmxmode", "666")])?;
    mount::attach(terminals, mount::mount_point(&dev.join("pts"), true)?)?;
    mount::attach(mount::create("tmpfs", &[("mode", "1777")])?, mount::mount_point(SHARED_MEMORY.as_ref(), true)?)?;
    // Each call does this again. It is tried here so that a kernel without mount_setattr fails early and gets the
    // fallback.
    mount::relax_tree(mount::open(dev)?, mount::NO_DEVICES)?;
    Ok(host)
}
