//! Replacing a file's content: whole or not at all, and keeping all else about the file.

use super::errors::At;
use super::gate::Checked;
use super::place::{Place, open_in, regular};
use super::read::{info, version};
use super::{Error, FileInfo, Precondition};
use cap_std::fs::{Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use parking_lot::Mutex;
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
use std::fs::{File, Permissions};
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, PermissionsExt, fchown};

/// Of two writes in this process that expect the same version, one wins. Paths share these locks by hash.
static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

/// The most that Linux holds in one extended attribute, or in the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

pub fn write(path: &Checked, bytes: &[u8], expect: &Precondition) -> Result<FileInfo, Error> {
    let mut hasher = DefaultHasher::new();
    path.real.hash(&mut hasher);
    let _turn = LOCKS[hasher.finish() as usize % LOCKS.len()].lock();
    match put(path, bytes, expect) {
        Err(error) if error.kind() == ErrorKind::StaleNetworkFileHandle => {
            Err(Error::new("FS_STALE_VERSION", format!("{} has changed since it was read", path.shown)))
        }
        written => written.map(|metadata| info(path, &metadata)).at(path.as_ref()),
    }
}

fn put(path: &Checked, bytes: &[u8], expect: &Precondition) -> io::Result<Metadata> {
    let (place, new_folders) = Place::make(&path.real, 0o777)?;
    let exists = check(&place, expect)?;
    let file = if exists { replace(&place, bytes, expect)? } else { create(&place, bytes, expect)? };
    new_folders.keep();
    Metadata::from_file(&file)
}

/// Says whether the file exists. Another version than the expected one is `StaleNetworkFileHandle`.
fn check(place: &Place, expect: &Precondition) -> io::Result<bool> {
    let current = place.metadata()?.map(regular).transpose()?;
    match (expect, &current) {
        (Precondition::Absent, Some(_)) => Err(ErrorKind::AlreadyExists.into()),
        (Precondition::Version(expected), _) if current.as_ref().map(version).as_ref() != Some(expected) => {
            Err(ErrorKind::StaleNetworkFileHandle.into())
        }
        _ => Ok(current.is_some()),
    }
}

fn create(place: &Place, bytes: &[u8], expect: &Precondition) -> io::Result<File> {
    let (staged, mut file) = Staged::beside(place, 0o666)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    staged.0.rename_to(place, matches!(expect, Precondition::Any))?;
    Ok(file)
}

fn replace(place: &Place, bytes: &[u8], expect: &Precondition) -> io::Result<File> {
    // Opened for writing either way, since a rename would get past the file's own permissions.
    let (old, metadata) = place.open_regular(OpenOptions::new().read(true).write(true))?;
    if metadata.nlink() == 1 {
        match swap(place, &old, &metadata, bytes, expect) {
            // The folder is not ours to change, the owner not ours to give, or the file is a mount point.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
                ) => {}
            swapped => return swapped,
        }
    }
    check(place, expect)?;
    overwrite(&old, metadata.len(), bytes).map(|()| old)
}

/// Readers see the old content or the new, and so does the disk after a crash.
fn swap(place: &Place, old: &File, metadata: &Metadata, bytes: &[u8], expect: &Precondition) -> io::Result<File> {
    let (staged, mut file) = Staged::beside(place, 0o600)?;
    let ours = Metadata::from_file(&file)?;
    if (ours.uid(), ours.gid()) != (metadata.uid(), metadata.gid()) {
        fchown(&file, Some(metadata.uid()), Some(metadata.gid())).map_err(|_| ErrorKind::PermissionDenied)?;
    }
    file.write_all(bytes)?;
    copy_attributes(old, &file);
    file.set_permissions(Permissions::from_mode(metadata.mode()))?;
    file.sync_all()?;
    check(place, expect)?;
    staged.0.rename_to(place, true)?;
    Ok(file)
}

/// Access lists are among them. Those that the system does not let us set, it sets itself.
fn copy_attributes(from: &File, to: &File) {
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

/// For a file that has to stay the same file. What is overwritten is held back, to undo a failure.
fn overwrite(file: &File, old_length: u64, bytes: &[u8]) -> io::Result<()> {
    let mut undo = vec![0; old_length.min(bytes.len() as u64) as usize];
    file.read_exact_at(&mut undo, 0)?;
    let written = file.write_all_at(bytes, 0).and_then(|()| file.sync_data());
    written.and_then(|()| file.set_len(bytes.len() as u64)).inspect_err(|_| {
        _ = file.set_len(old_length);
        _ = file.write_all_at(&undo, 0);
    })
}

/// A file under a name of its own, which is gone once this is dropped.
struct Staged(Place);

impl Staged {
    fn beside(place: &Place, mode: u32) -> io::Result<(Self, File)> {
        let name = format!(".dsh-{:016x}.tmp", RandomState::new().hash_one(())).into();
        let staged = Place { folder: place.folder.try_clone()?, name };
        let file = open_in(&staged.folder, &staged.name, OpenOptions::new().write(true).create_new(true).mode(mode))?;
        Ok((Self(staged), file))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        _ = self.0.folder.remove_file(&self.0.name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::path::Path;

    fn write_at(real: &Path, text: &str, expect: Precondition) -> Result<FileInfo, String> {
        let path = Checked { real: real.into(), shown: real.display().to_string() };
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
        let place = Place::find(&root.join("a")).unwrap();
        fs::write(root.join("a"), "theirs").unwrap();
        assert_eq!(create(&place, b"ours", &Precondition::Absent).unwrap_err().kind(), ErrorKind::AlreadyExists);
        assert_eq!((fs::read(root.join("a")).unwrap(), names(&root)), (b"theirs".into(), vec!["a".into()]));
    }

    #[test]
    fn a_failed_write_takes_back_its_folders() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let too_long = root.join("new/deep").join("x".repeat(300));
        assert_eq!(write_at(&too_long, "", Precondition::Any).unwrap_err(), "FS_IO_ERROR");
        let stale = write_at(&root.join("new/a"), "", Precondition::Version("1".into()));
        assert_eq!(stale.unwrap_err(), "FS_STALE_VERSION");
        assert!(names(&root).is_empty());
    }
}
