//! Mounts as file descriptors. A mount is made first and attached later, never through a symlink that a command may
//! have planted.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, StatxFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags};

pub(super) const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
pub(super) const NO_DEVICES: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NODEV;

/// Opens a handle on the file, folder or symlink at `path`. Fails if a symlink lies on the way.
pub(super) fn open_at(base: impl AsFd, path: &Path) -> Result<OwnedFd> {
    fs::openat2(base, path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

pub(super) fn open(path: impl AsRef<Path>) -> Result<OwnedFd> {
    open_at(CWD, path.as_ref())
}

/// Returns `None` for a path that is missing, or that the helper cannot reach, in which case a command cannot either.
pub(super) fn if_present(opened: Result<OwnedFd>) -> Result<Option<OwnedFd>> {
    match opened {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn is_dir(target: impl AsFd) -> Result<bool> {
    Ok(FileType::from_raw_mode(fs::fstat(target)?.st_mode).is_dir())
}

/// A file, and the mount through which it was reached.
#[derive(PartialEq)]
pub(super) struct Place {
    mount: u64,
    inode: u64,
}

pub(super) fn place_of(target: impl AsFd) -> Result<Place> {
    let status = fs::statx(target, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID | StatxFlags::INO)?;
    Ok(Place { mount: status.stx_mnt_id, inode: status.stx_ino })
}

/// Opens `path`. If it is missing, creates an empty folder or file there, along with its parent folders.
pub(super) fn mount_point(path: &Path, folder: bool) -> Result<OwnedFd> {
    match (open(path), path.parent().zip(path.file_name())) {
        (Err(Errno::NOENT), Some((parent, name))) => {
            let parent = mount_point(parent, true)?;
            let made = if folder {
                fs::mkdirat(&parent, name, Mode::RWXU)
            } else {
                fs::mknodat(&parent, name, FileType::RegularFile, Mode::RUSR, 0)
            };
            // Another call may have made it meanwhile.
            made.or_else(|errno| if errno == Errno::EXIST { Ok(()) } else { Err(errno) })?;
            open_at(parent, name.as_ref())
        }
        (opened, _) => opened,
    }
}

/// Makes a detached copy of the tree at `target`, with the mounts beneath it.
pub(super) fn copy(target: impl AsFd) -> Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    mount::open_tree(target, "", flags | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE)
}

/// Makes a new, detached file system.
pub(super) fn create(kind: &str, options: &[(&str, &str)]) -> Result<OwnedFd> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    for &(name, value) in options {
        mount::fsconfig_set_string(&context, name, value)?;
    }
    mount::fsconfig_create(&context)?;
    let attributes = NO_DEVICES | MountAttrFlags::MOUNT_ATTR_NOSUID;
    mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)
}

pub(super) fn attach(tree: impl AsFd, target: impl AsFd) -> Result<()> {
    mount::move_mount(
        tree,
        "",
        target,
        "",
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH,
    )
}

/// Sets attributes on a mount and all beneath it.
pub(super) fn restrict_tree(tree: impl AsFd, attributes: MountAttrFlags) -> io::Result<()> {
    set_attributes(tree, libc::AT_RECURSIVE, attributes, MountAttrFlags::empty())
}

/// Sets attributes on one mount.
pub(super) fn restrict(mount: impl AsFd, attributes: MountAttrFlags) -> io::Result<()> {
    set_attributes(mount, 0, attributes, MountAttrFlags::empty())
}

/// Clears attributes of a mount and all beneath it.
pub(super) fn relax_tree(tree: impl AsFd, attributes: MountAttrFlags) -> io::Result<()> {
    set_attributes(tree, libc::AT_RECURSIVE, MountAttrFlags::empty(), attributes)
}

fn set_attributes(mount: impl AsFd, flags: i32, set: MountAttrFlags, clear: MountAttrFlags) -> io::Result<()> {
    let change =
        libc::mount_attr { attr_set: set.bits().into(), attr_clr: clear.bits().into(), propagation: 0, userns_fd: 0 };
    let (fd, flags) = (mount.as_fd().as_raw_fd(), flags | libc::AT_EMPTY_PATH);
    // SAFETY: the descriptor is open, and the string and the struct, whose size is given, outlive the call.
    match unsafe {
        libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &raw const change, size_of_val(&change))
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
