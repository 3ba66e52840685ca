//! Finds paths beneath a folder again and again, and lists only the folders that have changed.

use std::collections::{HashMap, VecDeque};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// File times advance in ticks, so a second change this soon after the first may leave them as they are.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// The state of a file or folder, taken before it is read.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// The inode, size and change time. `None` if nothing is there.
    state: Option<(u64, u64, Duration)>,
    is_reliable: bool,
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        let changed = |found: &fs::Metadata| Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32);
        let state = fs::metadata(path).ok().map(|found| (found.ino(), found.len(), changed(&found)));
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { state, is_reliable: state.is_none_or(|(.., changed)| now.abs_diff(changed) > CLOCK_TICK) }
    }

    /// Whether what was read under this stamp still holds under a `later` one.
    pub fn holds_at(&self, later: &Self) -> bool {
        self.is_reliable && self.state == later.state
    }
}

/// What a search does with an entry.
pub enum Choice {
    Take,
    Enter,
    Skip,
}

/// Remembers the choices for each folder, so every search of one index must choose alike.
#[derive(Default)]
pub struct FolderIndex(HashMap<OsString, Listing>);

struct Listing {
    stamp: Stamp,
    taken: Vec<PathBuf>,
    entered: Vec<PathBuf>,
}

impl FolderIndex {
    /// Looks in at most `max_folders`, the nearest first. `choose` is told whether an entry is a folder, which a link
    /// never is.
    pub fn search(&mut self, root: &Path, max_folders: usize, choose: impl Fn(&Path, bool) -> Choice) -> Vec<PathBuf> {
        let (mut found, mut pending, mut room) = (Vec::new(), VecDeque::from([root.to_owned()]), max_folders - 1);
        while let Some(folder) = pending.pop_front() {
            let stamp = Stamp::of(&folder);
            if !self.0.get(folder.as_os_str()).is_some_and(|known| known.stamp.holds_at(&stamp)) {
                self.0.insert(folder.clone().into(), Listing::read(&folder, stamp, &choose));
            }
            let Listing { taken, entered, .. } = &self.0[folder.as_os_str()];
            found.extend(taken.iter().cloned());
            pending.extend(entered.iter().take(room).cloned());
            room = room.saturating_sub(entered.len());
        }
        found
    }

    /// How many folders have ever been listed.
    pub fn folder_count(&self) -> usize {
        self.0.len()
    }
}

impl Listing {
    fn read(folder: &Path, stamp: Stamp, choose: impl Fn(&Path, bool) -> Choice) -> Self {
        let (mut taken, mut entered) = (Vec::new(), Vec::new());
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, is_folder) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
            match choose(&path, is_folder) {
                Choice::Take => taken.push(path),
                Choice::Enter if is_folder => entered.push(path),
                Choice::Enter | Choice::Skip => {}
            }
        }
        taken.sort();
        entered.sort();
        Self { stamp, taken, entered }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_nearest_first_and_notices_changes() {
        let root = tempfile::tempdir().unwrap();
        let make = |name: &str| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, "")).map(|()| path).unwrap()
        };
        let choose = |path: &Path, _| if path.ends_with("x") { Choice::Take } else { Choice::Enter };
        let (mut index, top, deep) = (FolderIndex::default(), make("x"), make("a/b/x"));
        assert_eq!(index.search(root.path(), 2, choose), std::slice::from_ref(&top));
        assert_eq!(index.search(root.path(), 3, choose), [top.clone(), deep.clone()]);
        fs::remove_file(deep).unwrap();
        let new = make("a/x");
        assert_eq!(index.search(root.path(), 3, choose), [top, new]);
    }
}
