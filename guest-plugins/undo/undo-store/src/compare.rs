//! What differs between two looks at a workspace. This module does no I/O.

use crate::change::{Change, Doubt, Gap, Node, Path, ancestors};
use dsh_sdk::prelude::*;
use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};

/// A file's times come from a clock that may be this far behind the one that dsh reads.
const CLOCK_TICK_MS: u64 = 10;

/// The latest moment that a file's time may stand for. Some file systems count only in steps of a second or two.
pub fn latest_moment(file_time: u64) -> u64 {
    file_time.saturating_add(if file_time.is_multiple_of(1000) { 2000 } else { CLOCK_TICK_MS })
}

/// One entry of a workspace. A list of them is in the order of their paths.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    #[serde(with = "serde_bytes")]
    pub path: Path,
    pub node: Node,
    pub stamp: u64,
    pub inode: u64,
    #[serde(skip)]
    pub changed_ms: u64,
    #[serde(skip)]
    pub created_ms: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimedChange {
    pub change: Change,
    /// When the path last changed. For one that was removed, or moved with its folder, it is the time of that folder.
    pub time: u64,
    /// The time is a folder's, and another change may have set it.
    pub is_vague: bool,
}

fn find<'a>(entries: &'a [Seen], path: &[u8]) -> Option<&'a Seen> {
    entries.binary_search_by(|entry| entry.path[..].cmp(path)).ok().map(|index| &entries[index])
}

/// The pairs of entries with the same path. One of a pair may be missing.
fn paired<'a>(old: &'a [Seen], new: &'a [Seen]) -> impl Iterator<Item = (Option<&'a Seen>, Option<&'a Seen>)> {
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    std::iter::from_fn(move || {
        let path = &old.peek().into_iter().chain(new.peek()).copied().min_by_key(|entry| &entry.path)?.path;
        Some((old.next_if(|entry| entry.path == *path), new.next_if(|entry| entry.path == *path)))
    })
}

/// `since` is when `old` was seen.
pub fn changes(old: &[Seen], new: &[Seen], since: u64) -> Vec<TimedChange> {
    let old_inodes = LazyCell::new(|| old.iter().map(|entry| entry.inode).collect::<HashSet<_>>());
    let is_recent = |entry: &&Seen| latest_moment(entry.changed_ms) >= since;
    // A folder's time is also set when it gains an entry, as it does when an editor saves a file.
    let (mut changes, mut arrivals) = (Vec::new(), BTreeSet::new());
    for (was, is) in paired(old, new) {
        let [before, after] = [was, is].map(|entry| entry.map_or(Node::Absent, |entry| entry.node));
        let Some(path) = was.or(is).map(|entry| &entry.path).filter(|path| before != after && !path.is_empty()) else {
            continue;
        };
        // A path in a folder that was not listed is not known to be absent. The folder's own change tells of it.
        let is_in_gap =
            |entries| ancestors(path).filter_map(|path| find(entries, path)).any(|up| up.node.gap().is_some());
        let has_only_come_to_fit =
            before.gap() == Some(Gap::TooLarge) && was.zip(is).is_some_and(|(was, is)| was.stamp == is.stamp);
        if was.is_none() && is_in_gap(old) || is.is_none() && is_in_gap(new) || has_only_come_to_fit {
            continue;
        }
        let is_moved_in = is.is_some_and(|is| {
            is.created_ms.is_some_and(|created| latest_moment(created) < since) && !old_inodes.contains(&is.inode)
        });
        let own = is.filter(is_recent);
        if let Some(own) = own.filter(|own| was.is_none_or(|was| was.inode != own.inode)) {
            arrivals.extend(ancestors(path).next().map(|folder| (folder, own.changed_ms)));
        }
        let timed_by = own.or_else(|| ancestors(path).filter_map(|path| find(new, path)).find(is_recent));
        let change = Change { path: path.clone(), before, after, doubt: is_moved_in.then_some(Doubt::MovedIn) };
        changes.push((change, timed_by));
    }
    let with_time = |(change, timed_by): (Change, Option<&Seen>)| {
        let Some(Seen { path, changed_ms: time, .. }) = timed_by else {
            return TimedChange { change, time: 0, is_vague: true };
        };
        let nearby = (&path[..], time.saturating_sub(CLOCK_TICK_MS))..=(&path[..], time + CLOCK_TICK_MS);
        TimedChange { is_vague: *path != change.path && arrivals.range(nearby).next().is_some(), change, time: *time }
    };
    changes.into_iter().map(with_time).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::test_file as file;

    const FOLDER: Node = Node::Folder { mode: 0o755 };
    const IGNORED: Node = Node::Unknown { gap: Gap::Ignored, stamp: 0 };
    const SINCE: u64 = 501;

    /// Each entry has its inode and its time, at which it was also created.
    fn tree(entries: &[(&str, Node, u64, u64)]) -> Vec<Seen> {
        let seen = |&(path, node, inode, changed_ms): &(&str, Node, u64, u64)| Seen {
            path: path.into(),
            node,
            stamp: changed_ms,
            inode,
            changed_ms,
            created_ms: Some(changed_ms),
        };
        entries.iter().map(seen).collect()
    }

    fn summary(old: &[Seen], new: &[Seen]) -> Vec<String> {
        let line = |TimedChange { change, time, is_vague }| {
            let (path, doubt) = (String::from_utf8(change.path).unwrap(), change.doubt.map(|why| format!(" {why:?}")));
            format!("{path} {time}{}{}", if is_vague { "?" } else { "" }, doubt.unwrap_or_default())
        };
        changes(old, new, SINCE).into_iter().map(line).collect()
    }

    #[test]
    fn a_folder_that_stops_being_ignored_has_no_new_files() {
        let ignored = tree(&[("", FOLDER, 1, 1), ("data", IGNORED, 2, 1)]);
        let listed = tree(&[("", FOLDER, 1, 1), ("data", FOLDER, 2, 1), ("data/a", file("a"), 3, 1)]);
        assert_eq!([summary(&ignored, &listed), summary(&listed, &ignored)], [["data 0?"], ["data 0?"]]);
    }

    #[test]
    fn a_moved_file_has_the_time_of_its_folder_and_is_in_doubt_if_it_came_from_elsewhere() {
        let old = tree(&[("", FOLDER, 1, 1), ("a", file("a"), 2, 1)]);
        let new = tree(&[("", FOLDER, 1, 700), ("b", file("a"), 2, 1), ("c", file("c"), 9, 1)]);
        assert_eq!(summary(&old, &new), ["a 700", "b 700", "c 700 MovedIn"]);
    }

    #[test]
    fn the_time_of_a_removal_is_vague_if_a_new_file_explains_it() {
        let old = tree(&[("", FOLDER, 1, 1), ("a", file("a"), 2, 1)]);
        assert_eq!(summary(&old, &tree(&[("", FOLDER, 1, 700), ("b", file("b"), 3, 700)])), ["a 700?", "b 700"]);
        assert_eq!(summary(&old, &tree(&[("", FOLDER, 1, 700), ("b", file("b"), 3, 600)])), ["a 700", "b 600"]);
    }
}
