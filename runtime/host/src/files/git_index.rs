//! The paths in git's index. Git itself is not run, because a repository's config can name programs.

use std::io::Read;
use std::path::Path;

const MAX_INDEX_BYTES: u64 = 256 << 20;
/// The times, ids, mode and size at the start of an entry.
const STAT_BYTES: usize = 40;
const EXTENDED_FLAG: u16 = 0x4000;
const NAME_LENGTH_MASK: u16 = 0xfff;

/// The tracked paths, in the order of their bytes.
#[derive(Default)]
pub struct TrackedPaths(Vec<Box<[u8]>>);

impl TrackedPaths {
    /// An index that can't be read tracks nothing.
    pub fn read(index: &Path) -> Self {
        let mut bytes = Vec::new();
        if index.is_file() {
            _ = std::fs::File::open(index).and_then(|file| file.take(MAX_INDEX_BYTES).read_to_end(&mut bytes));
        }
        // The index does not say whether its hashes are SHA-1 or SHA-256.
        Self([20, 32].into_iter().find_map(|hash_bytes| parse(&bytes, hash_bytes)).unwrap_or_default())
    }

    /// Whether `path`, or anything beneath it, is tracked.
    pub fn covers(&self, path: &[u8]) -> bool {
        let first_from = |start: &[u8]| self.0.get(self.0.partition_point(|other| **other < *start));
        let folder = [path, b"/"].concat();
        first_from(path).is_some_and(|found| **found == *path)
            || first_from(&folder).is_some_and(|found| found.starts_with(&folder))
    }
}

/// Reads versions 2 to 4 of the format in gitformat-index(5).
fn parse(index: &[u8], hash_bytes: usize) -> Option<Vec<Box<[u8]>>> {
    let (header, mut rest) = index.strip_prefix(b"DIRC")?.split_first_chunk::<8>()?;
    let [version, count] = [0, 1].map(|field| u32::from_be_bytes(header.as_chunks().0[field]));
    let (mut paths, mut path, mut total) = (Vec::new(), Vec::new(), 0);
    for _ in 0..count {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + hash_bytes..)?.first_chunk()?);
        let mut start = STAT_BYTES + hash_bytes + if flags & EXTENDED_FLAG == 0 { 2 } else { 4 };
        // Version 4 stores how much of the previous path to drop, and what follows the rest of it.
        let dropped = if version == 4 { varint(rest, &mut start)? } else { path.len() };
        let end = start + memchr::memchr(0, rest.get(start..)?)?;
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend_from_slice(&rest[start..end]);
        total += path.len() as u64;
        if path.len().min(NAME_LENGTH_MASK.into()) != usize::from(flags & NAME_LENGTH_MASK) || total > MAX_INDEX_BYTES {
            return None;
        }
        paths.push(path[..].into());
        rest = rest.get(if version == 4 { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
    }
    Some(paths)
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0usize;
    loop {
        let byte = *bytes.get(*at)?;
        (*at, value) = (*at + 1, value | usize::from(byte & 0x7f));
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn the_indexes_that_git_writes_are_read_and_a_cut_one_is_harmless() {
        let long = format!("a/{}", "x".repeat(200));
        for (format, version) in [("sha1", 3), ("sha1", 4), ("sha256", 3), ("sha256", 4)] {
            let scratch = tempfile::tempdir().unwrap();
            let script = format!(
                "git init -q --object-format={format} && mkdir a && touch a.txt {long} b later && git add a a.txt b && \
                 git add -N later && git update-index --index-version {version}"
            );
            assert!(Command::new("sh").args(["-c", &script]).current_dir(&scratch).status().unwrap().success());
            let index = scratch.path().join(".git/index");
            let tracked = TrackedPaths::read(&index);
            let covered = ["a", &long, "b", "later", "a/x", "c"].map(|path| tracked.covers(path.as_bytes()));
            assert_eq!(covered, [true, true, true, true, false, false], "{format} {version}");

            let bytes = std::fs::read(index).unwrap();
            assert!((0..300).all(|length| parse(&bytes[..length], 20).is_none()));
        }
    }
}
