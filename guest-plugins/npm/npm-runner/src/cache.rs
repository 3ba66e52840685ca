//! The bytecode of the modules that the plugin loaded as it started, in one file of the row's private folder.
//!
//! The file counts only for the revision that wrote it. So a plugin can leave no code behind for a later one that gets
//! the same row.

use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::prelude::*;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

const FILE: &str = "bytecode";
/// Less than the limit on one message.
const PART_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Cache {
    /// By the hash of a module's name and source.
    modules: RefCell<BTreeMap<u64, Vec<u8>>>,
    is_changed: Cell<bool>,
    pub was_empty: bool,
}

impl State for Cache {}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

async fn read_file() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let part = storage::read_file(FILE.into(), bytes.len() as u64, PART_BYTES as u64).await?;
        bytes.extend(&part);
        if part.len() < PART_BYTES {
            return Ok(bytes);
        }
    }
}

/// The file has a checksum of the rest and the revision, and then each module's key, length and bytecode.
fn parse(bytes: &[u8], revision: &str) -> Option<BTreeMap<u64, Vec<u8>>> {
    fn number(bytes: &[u8]) -> Option<(u64, &[u8])> {
        bytes.split_first_chunk().map(|(first, rest)| (u64::from_le_bytes(*first), rest))
    }
    let (_, mut rest) = number(bytes).filter(|(checksum, rest)| *checksum == hash((revision, rest)))?;
    let mut modules = BTreeMap::new();
    while let Some((key, after)) = number(rest) {
        let (length, after) = number(after)?;
        let (bytecode, after) = after.split_at_checked(length as usize)?;
        modules.insert(key, bytecode.to_vec());
        rest = after;
    }
    Some(modules)
}

impl Cache {
    pub async fn read(revision: &str) -> Self {
        let modules = read_file().await.ok().and_then(|bytes| parse(&bytes, revision));
        Self { was_empty: modules.is_none(), modules: modules.unwrap_or_default().into(), is_changed: false.into() }
    }

    pub fn find(&self, key: u64) -> Option<Vec<u8>> {
        self.modules.borrow().get(&key).cloned()
    }

    pub fn add(&self, key: u64, bytecode: Vec<u8>) {
        self.modules.borrow_mut().insert(key, bytecode);
        self.is_changed.set(true);
    }

    /// Stores what is new, and frees the rest. A failure only makes the next start slower.
    pub async fn write(&self, revision: &str) {
        let modules = self.modules.take();
        if !self.is_changed.get() && !self.was_empty {
            return;
        }
        let entry =
            |(key, code): (u64, Vec<u8>)| [&key.to_le_bytes()[..], &(code.len() as u64).to_le_bytes(), &code].concat();
        let body: Vec<u8> = modules.into_iter().flat_map(entry).collect();
        let staged = format!("{FILE}.{}", dsh_sdk::uuid());
        let written = async {
            let file = File::open(staged.clone(), OpenMode::Create).await?;
            for part in [&hash((revision, &body[..])).to_le_bytes()[..]].into_iter().chain(body.chunks(PART_BYTES)) {
                file.append(part.into()).await?;
            }
            storage::rename(staged.clone(), FILE.into(), true).await
        };
        if written.await.is_err() {
            _ = storage::remove(staged).await;
        }
    }
}
