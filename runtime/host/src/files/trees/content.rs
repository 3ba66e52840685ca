//! Reads or replaces one entry of any kind, and follows no link on the way.

use super::{Content, Error, Found, PERMISSION_BITS, stamp};
use crate::files::FileKind;
use crate::files::checker::CheckedPath;
use crate::files::errors::{WithPath, from_io};
use crate::files::open::{EntryRef, open_folder, open_in, require_regular};
use crate::files::read::kind;
use crate::files::staging::{FolderLock, StagedFile, publish_link};
use crate::files::write::copy_attributes;
use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, Metadata, MetadataExt, OpenOptions};
use rustix::io::Errno;
use std::fs::Permissions;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::PathBuf;

/// Keeps the last folder open, since a folder's files tend to be read one after another.
#[derive(Default)]
pub struct Reader(Option<(PathBuf, Dir)>);

impl Reader {
    pub fn read(&mut self, path: &CheckedPath, max_bytes: u64) -> Result<Option<Found>, Error> {
        match self.read_entry(path, max_bytes) {
            Err(error) if means_absent(&error) => Ok(None),
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                Err(Error::new("TOO_LARGE", format!("{} has more than {max_bytes} bytes", path.display_path)))
            }
            read => read.map(Some).at(path.as_ref()),
        }
    }

    fn read_entry(&mut self, path: &CheckedPath, max_bytes: u64) -> io::Result<Found> {
        let (parent, name) = path.real.parent().zip(path.real.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let folder = match self.0.take().filter(|(last, _)| last.as_os_str() == parent.as_os_str()) {
            Some(open) => &self.0.insert(open).1,
            None => &self.0.insert((parent.into(), open_folder(parent)?)).1,
        };
        let (mut metadata, mut bytes) = (folder.symlink_metadata(name)?, Vec::new());
        if metadata.is_symlink() {
            bytes = rustix::fs::readlinkat(folder, name, bytes)?.into_bytes();
        } else if metadata.is_file() {
            let file = open_in(folder, name, OpenOptions::new().read(true))?;
            metadata = require_regular(Metadata::from_file(&file)?)?;
            if metadata.len() <= max_bytes {
                bytes.reserve(metadata.len() as usize + 1);
                file.take(max_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
            }
            if metadata.len().max(bytes.len() as u64) > max_bytes {
                return Err(ErrorKind::FileTooLarge.into());
            }
        }
        let content = Content { kind: kind(metadata.file_type()), mode: metadata.mode() & PERMISSION_BITS, bytes };
        Ok(Found { content, stamp: stamp(&metadata) })
    }
}

/// Nothing is at a path if a file or a link stands where it needs a folder.
fn means_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || Errno::from_io_error(error) == Some(Errno::LOOP)
}

pub fn put(path: &CheckedPath, content: Option<&Content>, expect: Option<u64>) -> Result<(), Error> {
    let put = || {
        let (entry, new_folders) = EntryRef::create_parents(&path.real, 0o777)?;
        replace(&entry, content, expect)?;
        if content.is_some() {
            new_folders.keep();
        }
        io::Result::Ok(())
    };
    put().map_err(|error| match error.kind() {
        ErrorKind::StaleNetworkFileHandle => {
            Error::new("FS_STALE_VERSION", format!("{} has changed since it was read", path.display_path))
        }
        _ => from_io(&error, path.as_ref()),
    })
}

/// What is at the entry now. If that is not as expected, it fails with `StaleNetworkFileHandle`.
fn expected(entry: &EntryRef, expect: Option<u64>) -> io::Result<Option<Metadata>> {
    let current = entry.metadata()?;
    let found = current.as_ref().filter(|current| !current.is_dir()).map(stamp);
    if found == expect { Ok(current) } else { Err(ErrorKind::StaleNetworkFileHandle.into()) }
}

fn replace(entry: &EntryRef, content: Option<&Content>, expect: Option<u64>) -> io::Result<()> {
    let EntryRef { folder, name } = entry;
    let lock = FolderLock::take(folder);
    let mut current = expected(entry, expect)?;
    // A rename can't put a folder in the place of a file, or the reverse.
    let is_folder = content.map(|content| content.kind == FileKind::Directory);
    if let Some(old) = current.take_if(|old| is_folder != Some(old.is_dir())) {
        if old.is_dir() { folder.remove_dir(name) } else { folder.remove_file(name) }?;
    }
    let Some(Content { kind, mode, bytes }) = content else { return Ok(()) };
    let permissions = Permissions::from_mode(mode & PERMISSION_BITS);
    match kind {
        FileKind::Other => Err(ErrorKind::InvalidInput.into()),
        FileKind::Symlink => publish_link(entry, &lock, bytes, current.is_some()),
        FileKind::Directory => {
            if current.is_none() {
                folder.create_dir_with(name, DirBuilder::new().mode(0o700))?;
            }
            folder.open_dir_nofollow(name)?.open(".")?.into_std().set_permissions(permissions)
        }
        FileKind::File => {
            let mut staged = StagedFile::beside(entry, &lock, 0o600)?;
            staged.file.write_all(bytes)?;
            if let Ok((old, metadata)) = entry.open_regular(OpenOptions::new().read(true)) {
                // Only root can give a file away, and others keep it.
                _ = fchown(&staged.file, Some(metadata.uid()), Some(metadata.gid()));
                copy_attributes(&old, &staged.file);
            }
            staged.file.set_permissions(permissions)?;
            if current.is_some() {
                staged.file.sync_all()?;
                expected(entry, expect)?;
            }
            staged.publish(entry, current.is_some()).map(drop)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::path::Path;

    fn at(root: &Path, path: &str) -> CheckedPath {
        CheckedPath { real: root.canonicalize().unwrap().join(path), display_path: path.into() }
    }

    fn read(path: &CheckedPath) -> Option<Found> {
        Reader::default().read(path, 100).unwrap()
    }

    #[test]
    fn each_kind_takes_the_place_of_each_other() {
        let scratch = tempfile::tempdir().unwrap();
        let path = at(scratch.path(), "a");
        let content = |kind, mode, bytes: &str| Some(Content { kind, mode, bytes: bytes.into() });
        let kinds = [
            None,
            content(FileKind::File, 0o444, "text"),
            content(FileKind::Symlink, 0o777, "/nowhere"),
            content(FileKind::Directory, 0o750, ""),
        ];
        for wanted in kinds.iter().flat_map(|first| kinds.iter().flat_map(move |second| [first, second])) {
            let expect = read(&path).filter(|found| found.content.kind != FileKind::Directory).map(|found| found.stamp);
            put(&path, wanted.as_ref(), expect).unwrap();
            let parts = |content: Content| (content.kind, content.mode & 0o700, content.bytes);
            assert_eq!(read(&path).map(|found| parts(found.content)), wanted.clone().map(parts));
        }
    }

    #[test]
    fn nothing_unexpected_is_replaced_and_no_link_is_followed() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        fs::create_dir(root.join("folder")).unwrap();
        fs::write(root.join("folder/a"), "old").unwrap();
        symlink("folder", root.join("link")).unwrap();
        let (file, through_link) = (at(root, "folder/a"), at(root, "link/a"));
        let old = read(&file).unwrap();
        assert!(read(&through_link).is_none() && put(&through_link, None, Some(old.stamp)).is_err());

        fs::write(&file.real, "newer").unwrap();
        for expect in [None, Some(old.stamp)] {
            assert_eq!(put(&file, Some(&old.content), expect).unwrap_err().code, "FS_STALE_VERSION");
        }
        assert_eq!(put(&at(root, "folder"), None, None).unwrap_err().code, "FS_NOT_EMPTY");
        assert_eq!(fs::read(&file.real).unwrap(), b"newer");
    }
}
