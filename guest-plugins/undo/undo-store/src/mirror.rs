//! The copy of a workspace as it was last seen. Only files whose stamp has changed are read again.
//!
//! Its folder has the `index`, one pack, and a locked file for each span that is running.

use crate::Config;
use crate::change::{Gap, Node, Path};
use crate::compare::{self, Seen, TimedChange, latest_moment};
use crate::disk::{self, DAMAGED};
use crate::pack::Pack;
use crate::workspace::Workspace;
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::storage::{self, OpenMode};
use dsh_sdk::host::trees::{Entry, Unlisted};
use dsh_sdk::prelude::*;
use dsh_sdk::{now, uuid, warn};
use std::collections::BTreeMap;

const INDEX: &str = "index";
const PACK_PREFIX: &str = "pack-";
/// A pack is rewritten when more than half of it, and more than this, is no longer used.
const MIN_UNUSED_BYTES: u64 = 64 << 10;

#[derive(Default, Serialize, Deserialize)]
pub struct Index {
    pack: String,
    seen_at: u64,
    pub entries: Vec<Seen>,
    pub open_spans: Vec<OpenSpan>,
}

/// What has changed since a span began, whoever changed it.
#[derive(Serialize, Deserialize)]
pub struct OpenSpan {
    pub id: String,
    pub session: String,
    /// A span of another session was open at the same time.
    pub is_shared: bool,
    pub changes: BTreeMap<Path, TimedChange>,
}

pub struct Mirror<'a> {
    pub workspace: &'a Workspace,
    pub index: Index,
    pub pack: Pack,
    /// The size of the pack that the stored index describes.
    saved_size: u64,
}

/// A file or a link that has to be read.
struct Unread {
    index: usize,
    size: u64,
    /// It has changed since the last look, so it is more likely to matter than one that was left out before.
    is_new: bool,
}

impl<'a> Mirror<'a> {
    pub async fn open(workspace: &'a Workspace) -> Result<Self> {
        let (index, pack) = match Self::load(workspace).await {
            Ok(Some(loaded)) => loaded,
            Err(error) if !error.is(DAMAGED) => return Err(error),
            missing => {
                missing.err().iter().for_each(|error| warn!("{error}, so the workspace is copied again"));
                let index = Index { pack: new_pack_name(), ..Index::default() };
                let pack = Pack::create(workspace.stored(&index.pack)).await?;
                (index, pack)
            }
        };
        Ok(Self { workspace, index, saved_size: pack.size(), pack })
    }

    async fn load(workspace: &Workspace) -> Result<Option<(Index, Pack)>> {
        let path = workspace.stored(INDEX);
        let Some(bytes) = disk::read(&path).await? else { return Ok(None) };
        let index: Index = disk::decode(&path, &bytes)?;
        let path = workspace.stored(&index.pack);
        let file = disk::open(&path, OpenMode::Append).await?.ok_or_else(|| disk::damaged(&path))?;
        let pack = Pack::new(path, file)?;
        let mut contents = index.entries.iter().filter_map(|entry| entry.node.content());
        if contents.any(|stored| stored.offset + stored.length > pack.size()) {
            return Err(disk::damaged(&pack.path));
        }
        Ok(Some((index, pack)))
    }

    /// Looks at the workspace, and adds what has changed to every open span.
    pub async fn refresh(&mut self) -> Result<()> {
        let seen_at = now();
        let (mut entries, unread) = self.reuse_unchanged(self.workspace.scan().await?);
        if let Err(error) = self.read(&mut entries, unread).await {
            // On a full disk, a part of a copy would only keep the session's log from being written.
            _ = self.pack.file.truncate(self.saved_size).await;
            return Err(error);
        }
        let Index { entries: old, open_spans, seen_at: since, .. } = &mut self.index;
        if !open_spans.is_empty() {
            let changes = compare::changes(old, &entries, *since);
            open_spans.iter_mut().for_each(|span| changes.iter().cloned().for_each(|timed| span.add(timed)));
        }
        (*old, *since) = (entries, seen_at);
        Ok(())
    }

    /// Returns the entries, in which a file that is not known counts as too large, and those that fit and must be read.
    fn reuse_unchanged(&mut self, scanned: Vec<Entry>) -> (Vec<Seen>, Vec<usize>) {
        let (mut entries, mut unread, mut kept_bytes) = (Vec::with_capacity(scanned.len()), Vec::new(), 0);
        let mut old_entries = self.index.entries.iter().peekable();
        for entry in scanned {
            // Only content that has left its place is likely to turn up again, as after a rename or a `touch`.
            while let Some(gone) = old_entries.next_if(|old| old.path < entry.path) {
                self.pack.remember(&gone.node);
            }
            let replaced = old_entries.next_if(|old| old.path == entry.path);
            let old = replaced.filter(|old| old.stamp == entry.stamp);
            // A change in the same tick as the last look may have left the stamp as it was.
            let is_settled = latest_moment(entry.changed_ms) < self.index.seen_at;
            let node = match (without_content(&entry), old.filter(|old| old.node.content().is_some())) {
                (Some(node), _) => node,
                (None, Some(old)) if is_settled => {
                    kept_bytes += entry.size;
                    old.node
                }
                (None, stored) => {
                    replaced.iter().for_each(|old| self.pack.remember(&old.node));
                    let is_new = stored.is_some() || old.is_none() && !self.index.entries.is_empty();
                    unread.push(Unread { index: entries.len(), size: entry.size, is_new });
                    Node::Unknown { gap: Gap::TooLarge, stamp: entry.stamp }
                }
            };
            let Entry { path, stamp, inode, changed_ms, created_ms, .. } = entry;
            entries.push(Seen { path, node, stamp, inode, changed_ms, created_ms });
        }
        old_entries.for_each(|gone| self.pack.remember(&gone.node));
        let config = Config::get();
        unread.retain(|file| file.size <= config.max_file_bytes());
        (entries, fitting(unread, kept_bytes, config.max_store_bytes() / 4))
    }

    async fn read(&mut self, entries: &mut [Seen], unread: Vec<usize>) -> Result<()> {
        if unread.is_empty() {
            return Ok(());
        }
        let (paths, mut nodes) = (Vec::from_iter(unread.iter().map(|index| &entries[*index].path)), Vec::new());
        while nodes.len() < paths.len() {
            for (node, _) in self.workspace.read_some(&paths[nodes.len()..]).await? {
                nodes.push(self.pack.add(&node).await?);
            }
        }
        for (index, node) in unread.into_iter().zip(nodes) {
            let entry = &mut entries[index];
            entry.node = node.gap().map_or(node, |gap| Node::Unknown { gap, stamp: entry.stamp });
        }
        self.pack.flush().await
    }

    pub async fn save(&mut self) -> Result<()> {
        let used: u64 = nodes(&mut self.index).filter_map(|node| node.content().map(|stored| stored.length)).sum();
        if self.pack.size() > 2 * used + MIN_UNUSED_BYTES {
            self.repack().await?;
        }
        if self.pack.size() != self.saved_size {
            self.pack.file.sync().await?;
        }
        disk::write(&self.workspace.stored(INDEX), disk::encode(&self.index)?).await?;
        self.saved_size = self.pack.size();
        for entry in storage::list_dir(self.workspace.stored("")).await? {
            if entry.name.starts_with(PACK_PREFIX) && entry.name != self.index.pack {
                storage::remove(self.workspace.stored(&entry.name)).await?;
            }
        }
        Ok(())
    }

    async fn repack(&mut self) -> Result<()> {
        let name = new_pack_name();
        let mut pack = Pack::create(self.workspace.stored(&name)).await?;
        let copy = async {
            for node in nodes(&mut self.index) {
                *node = pack.copy(&self.pack, node).await?;
            }
            pack.flush().await
        };
        if let Err(error) = copy.await {
            _ = storage::remove(pack.path).await;
            return Err(error);
        }
        (self.index.pack, self.pack, self.saved_size) = (name, pack, 0);
        Ok(())
    }
}

impl OpenSpan {
    fn add(&mut self, mut timed: TimedChange) {
        if let Some(TimedChange { change: earlier, .. }) = self.changes.remove(&timed.change.path) {
            timed.change.before = earlier.before;
            timed.change.doubt = earlier.doubt.or(timed.change.doubt);
        }
        if timed.change.before != timed.change.after {
            self.changes.insert(timed.change.path.clone(), timed);
        }
    }
}

fn new_pack_name() -> String {
    format!("{PACK_PREFIX}{}", uuid())
}

/// Every node whose content the pack must keep.
fn nodes(index: &mut Index) -> impl Iterator<Item = &mut Node> {
    let changes = index.open_spans.iter_mut().flat_map(|span| span.changes.values_mut());
    let changed = changes.flat_map(|timed| [&mut timed.change.before, &mut timed.change.after]);
    index.entries.iter_mut().map(|entry| &mut entry.node).chain(changed)
}

/// The node of an entry that needs no reading.
fn without_content(entry: &Entry) -> Option<Node> {
    let (gap, stamp) = match (entry.unlisted, entry.kind) {
        (None, FileKind::File | FileKind::Symlink) => return None,
        (None, FileKind::Directory) => return Some(Node::Folder { mode: entry.mode }),
        (Some(Unlisted::Ignored), _) => (Gap::Ignored, entry.stamp),
        (Some(Unlisted::Unreadable), _) => (Gap::Unreadable, entry.stamp),
        // These change all the time, so only their coming and going is told.
        (Some(Unlisted::VersionControl), _) => (Gap::VersionControl, 0),
        (Some(Unlisted::Excluded), _) => (Gap::Excluded, 0),
        (None, FileKind::Other) => (Gap::Special, 0),
    };
    Some(Node::Unknown { gap, stamp })
}

/// The indexes of the files that fit in `budget`, which is given to the smallest first. Changed files may take twice
/// as much, so that a workspace which has filled its budget still has the agent's edits covered.
fn fitting(mut files: Vec<Unread>, mut used: u64, budget: u64) -> Vec<usize> {
    files.sort_by_key(|file| (!file.is_new, file.size));
    files.retain(|file| {
        let fits = used + file.size <= if file.is_new { 2 * budget } else { budget };
        used += if fits { file.size } else { 0 };
        fits
    });
    let mut indexes = Vec::from_iter(files.iter().map(|file| file.index));
    indexes.sort_unstable();
    indexes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_files_are_left_out_but_a_changed_one_still_fits() {
        let files = |sizes: &[(u64, bool)]| {
            Vec::from_iter(sizes.iter().enumerate().map(|(index, &(size, is_new))| Unread { index, size, is_new }))
        };
        assert_eq!(fitting(files(&[(70, false), (10, false), (40, false)]), 0, 100), [1, 2]);
        assert_eq!(fitting(files(&[(1, false), (60, true), (70, true)]), 100, 100), [1]);
    }
}
