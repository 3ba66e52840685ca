//! The folder that keeps each project's caches between runs, and the copies of settings.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A project's caches are removed when no command has run there for this long.
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Beside each project's folder is a file with this ending. It holds the project's path, and its time is the last use.
const MARKER: &str = "project";

/// The real path of a folder that is hidden from commands.
#[derive(Clone)]
pub(crate) struct Store(pub PathBuf);

impl Store {
    pub fn folder_of(&self, workspace: &Path) -> PathBuf {
        self.0.join(digest(workspace.as_os_str().as_bytes()))
    }

    pub fn settings_folder(&self) -> PathBuf {
        self.0.join("settings")
    }

    /// Makes the project's folder, and records that it is in use.
    pub fn open(&self, workspace: &Path) -> io::Result<()> {
        let folder = self.folder_of(workspace);
        make_folder(&folder)?;
        let is_new = !folder.with_extension(MARKER).exists();
        self.write(&folder.with_extension(MARKER), workspace.as_os_str().as_bytes())?;
        if is_new {
            // No command waits for this. What the end of the run interrupts is finished by a later one.
            let this = self.clone();
            std::thread::spawn(move || this.remove_unused());
        }
        Ok(())
    }

    /// Returns a file that holds `text`. It is named by its content, so runs can share it.
    pub fn copy_of(&self, text: &str) -> io::Result<PathBuf> {
        let file = self.settings_folder().join(digest(text.as_bytes()));
        if !file.exists() {
            make_folder(&self.settings_folder())?;
            self.write(&file, text.as_bytes())?;
        }
        Ok(file)
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(content)?;
        Ok(file.persist(path).map(drop)?)
    }

    fn remove_unused(&self) {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        for marker in entries.filter(|path| path.extension().is_some_and(|ending| ending == MARKER)) {
            let idle = marker.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            let project = fs::read(&marker).map(|path| PathBuf::from(std::ffi::OsString::from_vec(path)));
            if idle > Some(MAX_IDLE) || project.is_ok_and(|project| matches!(project.try_exists(), Ok(false))) {
                crate::remove_temp(&marker.with_extension(""));
                let _ = fs::remove_file(marker);
            }
        }
    }
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// A digest is short, because tools put Unix sockets in their caches, and those paths must fit in about 100 bytes.
fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caches_of_a_project_that_is_gone_or_idle_are_removed() {
        let root = tempfile::tempdir().unwrap();
        let (store, projects) =
            (Store(root.path().join("caches")), ["used", "idle", "gone"].map(|name| root.path().join(name)));
        for project in &projects {
            fs::create_dir(project).and_then(|()| store.open(project)).unwrap();
        }
        let marker = fs::File::open(store.folder_of(&projects[1]).with_extension(MARKER));
        marker.and_then(|marker| marker.set_modified(std::time::UNIX_EPOCH)).unwrap();
        fs::remove_dir(&projects[2]).unwrap();
        store.remove_unused();
        assert_eq!(projects.map(|project| store.folder_of(&project).exists()), [true, false, false]);
    }
}
