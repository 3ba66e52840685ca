//! Finding files by name.

use super::tree::{MAX_RESULT_BYTES, Tree};
use super::{Error, WalkQuery, WalkResult, options};
use cap_std::fs::MetadataExt;
use ignore::WalkState;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use std::collections::BinaryHeap;

type Modified = (i64, i64);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    folders: bool,
}

#[derive(Default)]
struct OldestFiles {
    /// The newest file is on top, and is dropped first when there are too many.
    files: BinaryHeap<(Modified, String)>,
    bytes: usize,
    total: u64,
}

impl OldestFiles {
    fn add(&mut self, modified: Modified, path: String, limit: usize) {
        self.total += 1;
        self.bytes += path.len();
        self.files.push((modified, path));
        while self.files.len() > limit || self.bytes > MAX_RESULT_BYTES {
            self.bytes -= self.files.pop().map_or(0, |(_, path)| path.len());
        }
    }
}

pub fn walk(tree: Tree, query: &WalkQuery) -> Result<WalkResult, Error> {
    let (oldest, skipped) = (Mutex::new(OldestFiles::default()), tree.skipped.clone());
    let Options { folders } = options(&query.extra)?;
    Tree { skip_ignored: query.skips_ignored, finds_folders: folders, ..tree }.visit(|| {
        |file| {
            if let Ok(metadata) = file.folder.symlink_metadata(file.name) {
                let path = format!("{}{}", file.relative.display(), if file.is_folder { "/" } else { "" });
                oldest.lock().add((metadata.mtime(), metadata.mtime_nsec()), path, query.limit as usize);
            }
            WalkState::Continue
        }
    })?;
    let OldestFiles { files, total, .. } = oldest.into_inner();
    let mut files = files.into_vec();
    files.sort_unstable();
    let extra = Some(json!({"skipped": skipped.to_json()}).to_string());
    Ok(WalkResult { paths: files.into_iter().map(|(_, path)| path).collect(), total, extra })
}
