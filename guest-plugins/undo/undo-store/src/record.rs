//! A list of changes with both versions of each file. It refers to nothing else, so it can be deleted on its own.
//!
//! The file is a pack, then the list, and then the list's offset.

use crate::change::{Change, Loaded, Node, Path};
use crate::disk;
use crate::pack::Pack;
use dsh_sdk::host::storage::{self, OpenMode};
use dsh_sdk::prelude::*;
use dsh_sdk::{now, uuid};
use std::collections::BTreeMap;

pub const FOLDER: &str = "records";
const OFFSET_BYTES: u64 = 8;

pub struct Record {
    pub pack: Pack,
    /// In the order of their paths.
    pub changes: Vec<Change>,
}

pub fn path(name: &str) -> String {
    disk::path(&format!("{FOLDER}/{name}"))
}

/// When a record was made, and its size.
pub fn parse_name(name: &str) -> Option<(u64, u64)> {
    let mut numbers = name.split('-').map(|part| part.parse().ok());
    numbers.next()?.zip(numbers.next()?)
}

impl Record {
    /// The result is absent if the record has been dropped.
    pub async fn open(name: &str) -> Result<Option<Self>> {
        let path = path(name);
        let Some(file) = disk::open(&path, OpenMode::Read).await? else { return Ok(None) };
        let end = file.size()?.saturating_sub(OFFSET_BYTES);
        let offset = file.read(end, OFFSET_BYTES).await?.try_into().map(u64::from_le_bytes);
        let offset = offset.ok().filter(|offset| *offset < end).ok_or_else(|| disk::damaged(&path))?;
        let changes = disk::decode(&path, &file.read(offset, end - offset).await?)?;
        Ok(Some(Self { pack: Pack::new(path, file)?, changes }))
    }

    /// Moves a draft into the store, and returns its name.
    pub async fn publish(&mut self) -> Result<String> {
        self.pack.flush().await?;
        let file = &self.pack.file;
        file.append([disk::encode(&self.changes)?, self.pack.size().to_le_bytes().into()].concat()).await?;
        file.sync().await?;
        let name = format!("{}-{}-{}", now(), file.size()?, uuid());
        storage::rename(self.pack.path.clone(), path(&name), false).await.map(|()| name)
    }
}

/// A node in a record.
#[derive(Clone, Copy)]
pub struct Version<'a> {
    pub node: Node,
    pack: &'a Pack,
}

impl Version<'_> {
    pub async fn load(&self) -> Result<Loaded> {
        self.pack.load(&self.node).await
    }
}

/// One change to a path, or several with no other between them.
pub struct Step<'a> {
    pub from: Version<'a>,
    pub to: Version<'a>,
}

pub type Steps<'a> = BTreeMap<&'a Path, Vec<Step<'a>>>;

/// What `records`, oldest first, do to each path. Changes in doubt count only with `force`.
pub fn steps(records: &[Record], force: bool) -> Steps<'_> {
    let mut paths = Steps::new();
    for Record { pack, changes } in records {
        for change in changes.iter().filter(|change| force || change.doubt.is_none()) {
            let steps = paths.entry(&change.path).or_default();
            let joined = steps.pop_if(|last| last.to.node == change.before);
            let from = joined.map_or(Version { node: change.before, pack }, |last| last.from);
            steps
                .extend((from.node != change.after).then_some(Step { from, to: Version { node: change.after, pack } }));
        }
    }
    paths.retain(|_, steps| !steps.is_empty());
    paths
}

/// The steps that take these back.
pub fn reversed(mut paths: Steps<'_>) -> Steps<'_> {
    for steps in paths.values_mut() {
        steps.reverse();
        steps.iter_mut().for_each(|step| std::mem::swap(&mut step.from, &mut step.to));
    }
    paths
}
