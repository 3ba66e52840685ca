//! The last call's view of the file system, which the next call keeps if it would build the same one.
//!
//! A view gets out of date in three ways, and each is checked before every use:
//! - A path that it was built from names another file, or names one where there was none.
//! - One of its mounts has moved, because the mount point or a folder above that was renamed.
//! - Linux has added or removed a mount, as it does when the host mounts a disk or deletes a mount point.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::mount::{self, Place};
use super::view::{self, Assembled};
use crate::wire::Plan;

pub(super) struct KeptView {
    plan: Plan,
    assembled: Assembled,
    root: OwnedFd,
    mount_table: File,
}

impl KeptView {
    /// Keeps the view that the calling thread has just assembled.
    pub fn of_this_thread(plan: &Plan, assembled: Assembled) -> io::Result<Self> {
        let mount_table = File::open("/proc/thread-self/mountinfo")?;
        Ok(Self { plan: plan.clone(), assembled, root: mount::open("/")?, mount_table })
    }

    /// The calling thread must still see the host's files.
    pub fn if_current(mut self, plan: &Plan, host_dev: &OwnedFd) -> Option<Self> {
        // Each call has a port of its own, which makes no difference to its view.
        self.plan.open_ports.clone_from(&plan.open_ports);
        let Assembled { sources, links, mounts } = &self.assembled;
        let is_current = self.plan == *plan
            && sources.are_unchanged(host_dev)
            && *links == view::kept_links()
            && mounts.iter().all(|mount| self.is_in_place(mount))
            && self.has_the_same_mounts();
        is_current.then_some(self)
    }

    fn is_in_place(&self, (path, place): &(PathBuf, Place)) -> bool {
        let relative = path.strip_prefix("/").unwrap_or(Path::new(""));
        mount::open_at(&self.root, relative).and_then(mount::place_of).is_ok_and(|found| found == *place)
    }

    fn has_the_same_mounts(&self) -> bool {
        poll(&mut [PollFd::new(&self.mount_table, PollFlags::PRI)], Some(&Timespec::default())) == Ok(0)
    }
}
