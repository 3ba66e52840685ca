//! Keeps the store within its size limit, by dropping the oldest records and mirrors.

use crate::{Config, disk, record, span, workspace};
use dsh_sdk::host::{storage, storage_survey};
use dsh_sdk::prelude::*;

/// What the smallest file takes on a disk.
const BLOCK_BYTES: u64 = 4096;
/// Every turn lists the records, so their number has a limit too.
const MAX_RECORDS: usize = 10_000;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Mirror(String),
    Record(String),
}

/// The caller must hold no workspace's lock. The newest record and the mirror of `in_use` stay in any case.
pub async fn run(in_use: &str) -> Result<()> {
    let names = storage::list_dir(disk::path(record::FOLDER)).await?.into_iter().map(|entry| entry.name);
    let records =
        names.filter_map(|name| record::parse_name(&name).map(|(time, size)| (time, size, Item::Record(name))));
    let mut items = Vec::from_iter(records);
    let mut record_count = items.len();
    items.extend(mirrors().await?);
    items.sort_unstable();
    let on_disk = |size: u64| size.next_multiple_of(BLOCK_BYTES);
    let mut total: u64 = items.iter().map(|(_, size, _)| on_disk(*size)).sum();
    let in_use = disk::key(in_use);
    for (_, size, item) in items {
        if total <= Config::get().max_store_bytes() && record_count <= MAX_RECORDS {
            break;
        }
        let is_dropped = match item {
            Item::Record(name) if record_count > 1 => {
                record_count -= 1;
                storage::remove(record::path(&name)).await.map(|()| true)?
            }
            Item::Mirror(key) if key != in_use => match workspace::try_lock(&key).await? {
                Some(_lock) => span::remove_idle_mirror(&key).await?,
                None => false,
            },
            _ => false,
        };
        total -= if is_dropped { on_disk(size) } else { 0 };
    }
    Ok(())
}

/// Each mirror, with the time of its last use and its size.
async fn mirrors() -> Result<Vec<(u64, u64, Item)>> {
    let folder = disk::path(workspace::FOLDER);
    let keys = Vec::from_iter(storage::list_dir(folder.clone()).await?.into_iter().map(|entry| entry.name));
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let listings = storage_survey::list_dirs(folder.clone(), keys.clone()).await?;
    let (mut owners, mut paths) = (Vec::new(), Vec::new());
    for (owner, listing) in listings.into_iter().enumerate() {
        for entry in listing.unwrap_or_default() {
            owners.push(owner);
            paths.push(format!("{}/{}", keys[owner], entry.name));
        }
    }
    let mut mirrors = Vec::from_iter(keys.into_iter().map(|key| (0, 0, Item::Mirror(key))));
    for (owner, head) in owners.into_iter().zip(storage_survey::heads(folder, paths, 0).await?) {
        if let Ok(Some(head)) = head {
            let (time, size, _) = &mut mirrors[owner];
            (*time, *size) = (head.modified_ms.max(*time), *size + head.size);
        }
    }
    Ok(mirrors)
}
