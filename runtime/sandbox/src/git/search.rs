//! Finds the folders of a tree that may hold a repository, without reading the whole tree each time.
//!
//! A small tree is polled, and only a folder whose stamp changed is listed again. A large one gets change notifications
//! where the system has enough of them.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io, mem};

use super::disk::{self, Stamp};
use super::notifier::{Change, Notifier};

/// Polling this many folders takes about as long as a tenth of a command, and spares the run a notifier.
const MAX_POLLED_FOLDERS: usize = 200;

pub(super) struct Search {
    root: PathBuf,
    holes: Vec<PathBuf>,
    /// The stamp that each folder had when it was listed, or `None` if it must be listed again.
    folders: HashMap<OsString, Option<Stamp>>,
    /// The folders that have a `.git` or a `HEAD`. Some may have lost it since.
    candidates: BTreeSet<PathBuf>,
    /// Folders that their modes keep us from watching.
    closed: BTreeSet<PathBuf>,
    notifier: Option<Notifier>,
    has_tried_notifier: bool,
}

impl Search {
    pub fn new(root: PathBuf, holes: Vec<PathBuf>) -> Self {
        let (folders, candidates, closed) = Default::default();
        Self { root, holes, folders, candidates, closed, notifier: None, has_tried_notifier: false }
    }

    pub fn candidates(&mut self) -> &BTreeSet<PathBuf> {
        let inode = self.root.symlink_metadata().ok().map(|metadata| Stamp::of(&metadata).inode);
        match self.notifier.as_mut().and_then(|notifier| notifier.changes(inode)) {
            Some(changes) => self.apply(changes),
            None => self.poll(),
        }
        if self.folders.len() > MAX_POLLED_FOLDERS && !mem::replace(&mut self.has_tried_notifier, true) {
            self.notifier = Notifier::new(self.folders.len(), inode);
            self.poll();
        }
        &self.candidates
    }

    fn apply(&mut self, changes: Vec<Change>) {
        let mut arrived = mem::take(&mut self.closed);
        for change in changes {
            match change {
                Change::Gone(folder) => _ = self.folders.remove(folder.as_os_str()),
                Change::Added { folder, name, is_folder } => {
                    if is_folder && self.is_searched(&folder, &name) {
                        arrived.insert(folder.join(&name));
                    }
                    if is_marker(&name) {
                        self.candidates.insert(folder);
                    }
                }
            }
        }
        self.visit(arrived.into_iter().collect(), true);
    }

    fn poll(&mut self) {
        self.closed.clear();
        self.folders.entry(self.root.clone().into()).or_default();
        self.visit(self.folders.keys().map(Into::into).collect(), false);
    }

    /// Lists these folders if they changed, and the new folders beneath them. With `whole`, all count as new.
    fn visit(&mut self, mut pending: Vec<PathBuf>, whole: bool) {
        let now = SystemTime::now();
        while let Some(folder) = pending.pop() {
            // The watch comes first, so that nothing is added unseen between the two.
            match self.notifier.as_mut().map(|notifier| notifier.watch(&folder)) {
                Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied => {
                    self.closed.insert(folder.clone());
                }
                Some(Err(error)) if error.kind() == io::ErrorKind::StorageFull => self.notifier = None,
                _ => {}
            }
            let stamp = match folder.symlink_metadata() {
                Ok(metadata) if metadata.is_dir() => Stamp::of(&metadata),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    self.folders.insert(folder.into(), None);
                    continue;
                }
                _ => {
                    self.folders.remove(folder.as_os_str());
                    self.candidates.remove(&folder);
                    continue;
                }
            };
            if !whole && self.folders.get(folder.as_os_str()) == Some(&Some(stamp)) {
                continue;
            }
            let listed = list(&folder, |name, is_folder| {
                if is_marker(name) {
                    self.candidates.insert(folder.clone());
                }
                if is_folder && self.is_searched(&folder, name) {
                    let inner = folder.join(name);
                    if whole || !self.folders.contains_key(inner.as_os_str()) {
                        pending.push(inner);
                    }
                }
            });
            self.folders.insert(folder.into(), (listed.is_ok() && is_settled(stamp, now)).then_some(stamp));
        }
    }

    /// Git looks for no repository among another's objects, which fill 256 folders.
    fn is_searched(&self, folder: &Path, name: &OsStr) -> bool {
        let is_hole = |hole: &PathBuf| hole.file_name() == Some(name) && hole.parent() == Some(folder);
        !(name == "objects" && folder.ends_with(".git") || self.holes.iter().any(is_hole))
    }
}

/// Calls `found` with the name of each entry, and with whether it may be a folder.
fn list(folder: &Path, mut found: impl FnMut(&OsStr, bool)) -> io::Result<()> {
    match fs::read_dir(folder) {
        Ok(entries) => {
            for entry in entries {
                let entry = entry?;
                found(&entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            }
        }
        Err(_) => disk::list(folder)?.iter().for_each(|name| found(name, true)),
    }
    Ok(())
}

/// Some file systems ignore case.
fn is_marker(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("HEAD")
}

/// Whether the next change is sure to get another stamp. The clock of files ticks every few milliseconds, and on some
/// file systems every two seconds.
fn is_settled(Stamp { changed: (seconds, nanoseconds), .. }: Stamp, now: SystemTime) -> bool {
    let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
    UNIX_EPOCH + Duration::new(seconds.max(0) as u64, nanoseconds as u32) + tick < now
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repositories_are_found_however_they_arrive() {
        for folders in [0, MAX_POLLED_FOLDERS + 1] {
            let scratch = tempfile::tempdir().unwrap();
            let at = |path: &str| scratch.path().join(path);
            let make = |path: &str| fs::create_dir_all(at(path)).unwrap();
            (0..folders).for_each(|number| make(&format!("root/{number}")));
            ["root/old/deep", "root/hole/.git", "outside/a/b/.git"].into_iter().for_each(make);
            let mut search = Search::new(at("root"), vec![at("root/hole")]);
            assert!(search.candidates().is_empty());
            assert_eq!(search.notifier.is_some(), folders > 0 && cfg!(target_os = "linux"));

            fs::write(at("root/old/deep/HEAD"), "").unwrap();
            make("root/new/deep/.git");
            fs::rename(at("outside"), at("root/moved")).unwrap();
            let expected = ["root/old/deep", "root/new/deep", "root/moved/a/b"].map(at);
            assert_eq!(search.candidates(), &BTreeSet::from(expected));

            fs::rename(at("root/old"), at("root/renamed")).unwrap();
            assert!(search.candidates().contains(&at("root/renamed/deep")));
            make("root/renamed/.git");
            assert!(search.candidates().contains(&at("root/renamed")));

            fs::rename(at("root"), at("aside")).unwrap();
            make("root/again/.git");
            assert!(search.candidates().contains(&at("root/again")));
        }
    }
}
