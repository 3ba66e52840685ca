//! Finding files by name.

use super::tree::{MAX_RESULT_BYTES, Tree};
use super::{Error, WalkResult};
use cap_std::fs::MetadataExt;
use ignore::WalkState;
use parking_lot::Mutex;
use std::collections::BinaryHeap;

type Modified = (i64, i64);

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

pub fn walk(tree: Tree, limit: u32) -> Result<WalkResult, Error> {
    let oldest = Mutex::new(OldestFiles::default());
    tree.visit(|| {
        |file| {
            if let Ok(metadata) = file.folder.symlink_metadata(file.name) {
                let path = file.relative.to_string_lossy().into();
                oldest.lock().add((metadata.mtime(), metadata.mtime_nsec()), path, limit as usize);
            }
            WalkState::Continue
        }
    })?;
    let OldestFiles { files, total, .. } = oldest.into_inner();
    let mut files = files.into_vec();
    files.sort_unstable();
    Ok(WalkResult { paths: files.into_iter().map(|(_, path)| path).collect(), total, extra: None })
}
