//! Replaces a file's content completely or not at all, and preserves everything else about the file.

use super::checker::CheckedPath;
use super::errors::WithPath;
use super::open::{EntryRef, require_regular};
use super::read::{info, version};
use super::staging::{FolderLock, StagedFile};
use super::{Error, FileInfo, Precondition};
use cap_std::fs::{Metadata, MetadataExt, OpenOptions};
use parking_lot::Mutex;
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
use std::fs::{File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, PermissionsExt, fchown};

/// These locks ensure that of two writes in this process that expect the same version, only one wins, even where a folder
/// can't be locked. Paths share them by hash.
static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

/// The most that Linux holds in one extended attribute, or in the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

pub fn write(path: &CheckedPath, bytes: &[u8], expect: &Precondition) -> Result<FileInfo, Error> {
    let mut hasher = DefaultHasher::new();
    path.real.hash(&mut hasher);
    let _guard = LOCKS[hasher.finish() as usize % LOCKS.len()].lock();
    match create_or_replace(path, bytes, expect) {
        Err(error) if error.kind() == ErrorKind::StaleNetworkFileHandle => {
            Err(Error::new("FS_STALE_VERSION", format!("{} has changed since it was read", path.display_path)))
        }
        written => written.map(|metadata| info(path, &metadata)).at(path.as_ref()),
    }
}

fn create_or_replace(path: &CheckedPath, bytes: &[u8], expect: &Precondition) -> io::Result<Metadata> {
    let (entry, new_folders) = EntryRef::create_parents(&path.real, 0o777)?;
    let lock = FolderLock::take(&entry.folder);
    let exists = check_precondition(&entry, expect)?;
    let file = if exists { replace(&entry, &lock, bytes, expect)? } else { create(&entry, &lock, bytes, expect)? };
    new_folders.keep();
    Metadata::from_file(&file)
}

/// Checks the precondition, and returns whether the file exists. An unexpected version fails with
/// `StaleNetworkFileHandle`.
fn check_precondition(entry: &EntryRef, expect: &Precondition) -> io::Result<bool> {
    let current = entry.metadata()?.map(require_regular).transpose()?;
    match (expect, &current) {
        (Precondition::Absent, Some(_)) => Err(ErrorKind::AlreadyExists.into()),
        (Precondition::Version(expected), _) if current.as_ref().map(version).as_ref() != Some(expected) => {
            Err(ErrorKind::StaleNetworkFileHandle.into())
        }
        _ => Ok(current.is_some()),
    }
}

fn create(entry: &EntryRef, lock: &FolderLock, bytes: &[u8], expect: &Precondition) -> io::Result<File> {
    let mut staged = StagedFile::beside(entry, lock, 0o666)?;
    staged.file.write_all(bytes)?;
    staged.file.sync_all()?;
    staged.publish(entry, matches!(expect, Precondition::Any))
}

fn replace(entry: &EntryRef, lock: &FolderLock, bytes: &[u8], expect: &Precondition) -> io::Result<File> {
    // The file is opened for writing even if it is then replaced, since a rename would bypass its own permissions.
    let (old, metadata) = entry.open_regular(OpenOptions::new().read(true).write(true))?;
    if metadata.nlink() == 1 {
        match replace_by_rename(entry, lock, &old, &metadata, bytes, expect) {
            // Overwrite in place if the folder can't be changed, the owner can't be set, or the file is a mount point.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
                ) => {}
            swapped => return swapped,
        }
    }
    check_precondition(entry, expect)?;
    overwrite(&old, metadata.len(), bytes).map(|()| old)
}

/// Replaces the file by a rename, so that readers see either the old content or the new, as does the disk after a
/// crash.
fn replace_by_rename(
    entry: &EntryRef,
    lock: &FolderLock,
    old: &File,
    metadata: &Metadata,
    bytes: &[u8],
    expect: &Precondition,
) -> io::Result<File> {
    let staged = StagedFile::beside(entry, lock, 0o600)?;
    let mut file = &staged.file;
    let ours = Metadata::from_file(file)?;
    if (ours.uid(), ours.gid()) != (metadata.uid(), metadata.gid()) {
        fchown(file, Some(metadata.uid()), Some(metadata.gid())).map_err(|_| ErrorKind::PermissionDenied)?;
    }
    file.write_all(bytes)?;
    copy_attributes(old, file);
    file.set_permissions(Permissions::from_mode(metadata.mode()))?;
    file.sync_all()?;
    check_precondition(entry, expect)?;
    staged.publish(entry, true)
}

/// Copies the extended attributes, which include access lists. The system itself sets those that it does not let us
/// set.
pub fn copy_attributes(from: &File, to: &File) {
    let (mut names, mut value) = (vec![0; MAX_ATTRIBUTE_BYTES], vec![0; MAX_ATTRIBUTE_BYTES]);
    let length = flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        // As with any write, new content does not inherit a program's capabilities.
        if name != b"security.capability"
            && let Ok(length) = fgetxattr(from, name, &mut value[..])
        {
            _ = fsetxattr(to, name, &value[..length], XattrFlags::empty());
        }
    }
}

/// Overwrites a file that has to keep its inode. The overwritten bytes are saved first, so that a failure can be
/// undone.
fn overwrite(file: &File, old_length: u64, bytes: &[u8]) -> io::Result<()> {
    let mut undo = vec![0; old_length.min(bytes.len() as u64) as usize];
    file.read_exact_at(&mut undo, 0)?;
    let written = file.write_all_at(bytes, 0).and_then(|()| file.sync_data());
    written.and_then(|()| file.set_len(bytes.len() as u64)).inspect_err(|_| {
        _ = file.set_len(old_length);
        _ = file.write_all_at(&undo, 0);
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::path::Path;

    fn write_at(real: &Path, text: &str, expect: Precondition) -> Result<FileInfo, String> {
        let path = CheckedPath { real: real.into(), display_path: real.display().to_string() };
        write(&path, text.as_bytes(), &expect).map_err(|error| error.code)
    }

    fn names(folder: &Path) -> Vec<String> {
        super::super::read::list(folder).unwrap().into_iter().map(|entry| entry.name).collect()
    }

    fn race(file: &Path, expect: impl Fn() -> Precondition + Sync) -> Vec<Result<FileInfo, String>> {
        std::thread::scope(|scope| {
            let expect = &expect;
            let writers: Vec<_> =
                (2..10).map(|n| scope.spawn(move || write_at(file, &"x".repeat(n), expect()))).collect();
            writers.into_iter().map(|writer| writer.join().unwrap()).collect()
        })
    }

    #[test]
    fn one_of_several_guarded_writes_wins() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let file = root.join("a");
        let winner = |results: Vec<Result<FileInfo, String>>, loss: &str| {
            assert_eq!(results.iter().filter(|result| result.as_ref().is_err_and(|code| code == loss)).count(), 7);
            results.into_iter().find_map(Result::ok).unwrap()
        };
        let created = winner(race(&file, || Precondition::Absent), "FS_ALREADY_EXISTS");
        let replaced = winner(race(&file, || Precondition::Version(created.version.clone())), "FS_STALE_VERSION");
        assert_eq!(fs::read(&file).unwrap().len() as u64, replaced.size);
        assert_eq!(names(&root), ["a"]);
    }

    #[test]
    fn a_guarded_create_spares_a_file_that_appears_after_the_check() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let entry = EntryRef::find(&root.join("a")).unwrap();
        fs::write(root.join("a"), "theirs").unwrap();
        assert_eq!(
            create(&entry, &FolderLock::take(&entry.folder), b"ours", &Precondition::Absent).unwrap_err().kind(),
            ErrorKind::AlreadyExists
        );
        assert_eq!((fs::read(root.join("a")).unwrap(), names(&root)), (b"theirs".into(), vec!["a".into()]));
    }

    #[test]
    fn a_write_removes_the_file_that_a_killed_one_left() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::write(root.join(".dsh-write.tmp"), "left").unwrap();
        write_at(&root.join("a"), "", Precondition::Absent).unwrap();
        assert_eq!(names(&root), ["a"]);
    }

    #[test]
    fn a_failed_write_removes_its_new_folders() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let too_long = root.join("new/deep").join("x".repeat(300));
        assert_eq!(write_at(&too_long, "", Precondition::Any).unwrap_err(), "FS_IO_ERROR");
        let stale = write_at(&root.join("new/a"), "", Precondition::Version("1".into()));
        assert_eq!(stale.unwrap_err(), "FS_STALE_VERSION");
        assert!(names(&root).is_empty());
    }
}
