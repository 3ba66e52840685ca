//! Tells which folders of a tree gained an entry. The kernel queues each notification before the change returns, so a
//! check that follows a command misses nothing. The `notify` crate delivers them later, from a thread of its own.

use std::ffi::OsString;
use std::path::PathBuf;

pub(super) use system::Notifier;

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has a notifier"))]
pub(super) enum Change {
    Added { folder: PathBuf, name: OsString, is_folder: bool },
    Gone(PathBuf),
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::HashMap;
    use std::ffi::OsStr;
    use std::mem::{self, MaybeUninit};
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Change;

    pub struct Notifier {
        queue: OwnedFd,
        watches: HashMap<i32, PathBuf>,
        max_watches: usize,
        root_inode: Option<u64>,
    }

    impl Notifier {
        /// Takes at most a quarter of the user's watches, since their editor and their build tools need some too.
        pub fn new(folders: usize, root_inode: Option<u64>) -> Option<Self> {
            let limit: usize = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?.trim().parse().ok()?;
            let max_watches = Some(limit / 4).filter(|max| folders <= *max)?;
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            Some(Self { queue, watches: HashMap::new(), max_watches, root_inode })
        }

        /// Fails with `StorageFull` if there are no more watches. A folder that has moved keeps its watch.
        pub fn watch(&mut self, folder: &Path) -> io::Result<()> {
            if self.watches.len() >= self.max_watches {
                return Err(io::ErrorKind::StorageFull.into());
            }
            let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
            self.watches.insert(inotify::add_watch(&self.queue, folder, flags)?, folder.into());
            Ok(())
        }

        /// Returns `None` if some changes are unknown, because the queue overflowed or the root was replaced.
        pub fn changes(&mut self, root_inode: Option<u64>) -> Option<Vec<Change>> {
            let mut buffer = [MaybeUninit::uninit(); 16 << 10];
            let mut events = inotify::Reader::new(&self.queue, &mut buffer);
            let mut is_complete = mem::replace(&mut self.root_inode, root_inode) == root_inode && root_inode.is_some();
            let mut changes = Vec::new();
            loop {
                let event = match events.next() {
                    Ok(event) => event,
                    Err(errno) => return (is_complete && errno == Errno::AGAIN).then_some(changes),
                };
                is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                if event.events().contains(ReadFlags::IGNORED) {
                    changes.extend(self.watches.remove(&event.wd()).map(Change::Gone));
                } else if let Some((folder, name)) = self.watches.get(&event.wd()).zip(event.file_name()) {
                    let (folder, name) = (folder.clone(), OsStr::from_bytes(name.to_bytes()).into());
                    changes.push(Change::Added { folder, name, is_folder: event.events().contains(ReadFlags::ISDIR) });
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::path::Path;

    use super::Change;

    pub enum Notifier {}

    impl Notifier {
        pub fn new(_folders: usize, _root_inode: Option<u64>) -> Option<Self> {
            None
        }

        pub fn watch(&mut self, _folder: &Path) -> io::Result<()> {
            match *self {}
        }

        pub fn changes(&mut self, _root_inode: Option<u64>) -> Option<Vec<Change>> {
            match *self {}
        }
    }
}
