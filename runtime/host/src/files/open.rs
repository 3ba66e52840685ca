//! Opens a path that has been checked.
//!
//! A real path has no symlink in it, so no link is followed on the way. A link that is swapped in after the check
//! fails the call, wherever it leads.

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata, OpenOptions, OpenOptionsExt};
use rustix::fs::{OFlags, RenameFlags};
use rustix::io::Errno;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

/// An open folder and a name in it. The entry need not exist.
pub struct EntryRef {
    pub folder: Dir,
    pub name: OsString,
}

pub fn open_folder(real: &Path) -> io::Result<Dir> {
    match dsh_sandbox::open_directly(real, OFlags::DIRECTORY) {
        Ok(folder) => Ok(folder.into()),
        Err(Errno::NOENT) => Err(Errno::NOENT.into()),
        Err(_) => real.iter().skip(1).try_fold(open_root()?, |folder, name| folder.open_dir_nofollow(name)),
    }
}

fn open_root() -> io::Result<Dir> {
    Dir::open_ambient_dir("/", ambient_authority())
}

fn split(real: &Path) -> (&Path, OsString) {
    (real.parent().unwrap_or(real), real.file_name().unwrap_or(".".as_ref()).into())
}

/// Opens a file in `folder`. This never waits for the other end of a FIFO, and never follows a link.
pub fn open_in(folder: &Dir, name: &OsStr, options: &mut OpenOptions) -> io::Result<File> {
    options.follow(FollowSymlinks::No).custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32);
    Ok(folder.open_with(name, options)?.into_std())
}

/// Flushes the folder's entries to disk.
pub fn sync_folder(folder: &Dir) -> io::Result<()> {
    folder.open(".")?.sync_all()
}

impl EntryRef {
    pub fn find(real: &Path) -> io::Result<Self> {
        let (parent, name) = split(real);
        Ok(Self { folder: open_folder(parent)?, name })
    }

    /// Like `find`, but creates missing parent folders, with `mode` less the umask.
    pub fn create_parents(real: &Path, mode: u32) -> io::Result<(Self, NewFolders)> {
        let (parent, name) = split(real);
        let (mut folder, mut made) = (open_root()?, NewFolders::default());
        for step in parent.iter().skip(1) {
            folder = match folder.open_dir_nofollow(step) {
                Err(missing) if missing.kind() == ErrorKind::NotFound => {
                    match folder.create_dir_with(step, DirBuilder::new().mode(mode)) {
                        Ok(()) => made.0.push(Self { folder: folder.try_clone()?, name: step.into() }),
                        Err(raced) if raced.kind() == ErrorKind::AlreadyExists => {}
                        Err(error) => return Err(error),
                    }
                    folder.open_dir_nofollow(step)?
                }
                opened => opened?,
            };
        }
        Ok((Self { folder, name }, made))
    }

    /// The metadata of the entry itself, even if it is a link.
    pub fn metadata(&self) -> io::Result<Option<Metadata>> {
        match self.folder.symlink_metadata(&self.name) {
            Err(missing) if missing.kind() == ErrorKind::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// Opens an existing regular file. Anything else is not even opened, since opening a device can have effects.
    pub fn open_regular(&self, options: &mut OpenOptions) -> io::Result<(File, Metadata)> {
        require_regular(self.folder.symlink_metadata(&self.name)?)?;
        let file = open_in(&self.folder, &self.name, options)?;
        let metadata = require_regular(Metadata::from_file(&file)?)?;
        Ok((file, metadata))
    }

    /// Renames the entry atomically. Without `replace`, an existing target fails with `AlreadyExists`.
    pub fn rename_to(&self, target: &Self, replace: bool) -> io::Result<()> {
        if replace {
            return self.folder.rename(&self.name, &target.folder, &target.name);
        }
        match rustix::fs::renameat_with(&self.folder, &self.name, &target.folder, &target.name, RenameFlags::NOREPLACE)
        {
            // Network file systems lack the flag, but a new link never replaces a file either.
            Err(Errno::INVAL | Errno::NOTSUP) => {
                self.folder.hard_link(&self.name, &target.folder, &target.name)?;
                self.folder.remove_file(&self.name)
            }
            renamed => Ok(renamed?),
        }
    }
}

/// Fails unless the metadata is that of a regular file. `NotSeekable` stands for anything that is neither a file nor a
/// folder.
pub fn require_regular(metadata: Metadata) -> io::Result<Metadata> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(metadata),
        kind if kind.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(ErrorKind::NotSeekable.into()),
    }
}

/// The folders that one call made, outermost first. Unless they are kept, dropping this removes them again.
#[derive(Default)]
pub struct NewFolders(Vec<EntryRef>);

impl NewFolders {
    /// Keeps the new folders, and returns the folders that gained an entry.
    pub fn keep(mut self) -> Vec<Dir> {
        self.0.drain(..).map(|made| made.folder).collect()
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for made in self.0.iter().rev() {
            // If somebody has put a file in the folder meanwhile, this fails and the folder stays.
            _ = made.folder.remove_dir(&made.name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn a_link_that_appears_after_the_check_is_not_followed() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir(root.join("other")).unwrap();
        fs::write(root.join("other/a"), "text").unwrap();
        symlink("other", root.join("folder")).unwrap();
        symlink("other/a", root.join("file")).unwrap();

        let open = |path| EntryRef::find(&root.join(path))?.open_regular(OpenOptions::new().read(true));
        assert!(open("other/a").is_ok());
        assert!(open("folder/a").is_err() && open("file").is_err());
        assert!(EntryRef::create_parents(&root.join("folder/new/b"), 0o777).is_err());
        assert!(!root.join("other/new").exists());
    }
}
