//! The store's files, apart from their content.

use crate::Config;
use dsh_sdk::host::storage::{self, File, OpenMode};
use dsh_sdk::host::zstd::{self, FramesEnd};
use dsh_sdk::prelude::*;
use serde::de::DeserializeOwned;

/// The code for stored data that can't be read back.
pub const DAMAGED: &str = "UNDO_DAMAGED";

pub fn path(relative: &str) -> String {
    format!("{}/{relative}", Config::get().root)
}

/// A file's name for any text.
pub fn key(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].into()
}

pub fn damaged(path: &str) -> Error {
    Error::new(DAMAGED, format!("{path} is damaged"))
}

/// The result is absent if there is no such file.
pub async fn open(path: &str, mode: OpenMode) -> Result<Option<File>> {
    match File::open(path.into(), mode).await {
        Err(error) if error.is("FS_NOT_FOUND") => Ok(None),
        opened => opened.map(Some),
    }
}

/// Makes an empty file, in the place of any that a killed run left.
pub async fn create(path: &str) -> Result<File> {
    storage::remove(path.into()).await?;
    File::open(path.into(), OpenMode::Create).await
}

/// Takes the lock of a file, which is made if it is missing. The result is absent if the lock is held.
pub async fn try_lock(path: &str) -> Result<Option<File>> {
    let locked = match open(path, OpenMode::Append).await {
        Ok(None) => File::open(path.into(), OpenMode::Create).await.map(Some),
        opened => opened,
    };
    match locked {
        Err(error) if error.is("STORAGE_LOCKED") || error.is("FS_ALREADY_EXISTS") => Ok(None),
        locked => locked,
    }
}

/// Checks the frame's checksum too.
pub fn decompress(bytes: &[u8]) -> Option<Vec<u8>> {
    zstd::decompress(bytes, u64::MAX).ok().filter(|frames| frames.end == FramesEnd::Clean).map(|frames| frames.content)
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    zstd::compress(&postcard::to_allocvec(value).map_err(|error| Error::new("INVALID", error.to_string()))?)
}

pub fn decode<T: DeserializeOwned>(path: &str, bytes: &[u8]) -> Result<T> {
    decompress(bytes).and_then(|bytes| postcard::from_bytes(&bytes).ok()).ok_or_else(|| damaged(path))
}

pub async fn read(path: &str) -> Result<Option<Vec<u8>>> {
    let Some(file) = open(path, OpenMode::Read).await? else { return Ok(None) };
    file.read(0, file.size()?).await.map(Some)
}

/// Replaces a file whole and durably. The caller holds the lock that covers it.
pub async fn write(path: &str, bytes: Vec<u8>) -> Result<()> {
    let draft = format!("{path}.new");
    let written = async {
        let file = create(&draft).await?;
        file.append(bytes).await?;
        file.sync().await?;
        storage::rename(draft.clone(), path.into(), true).await
    };
    let written = written.await;
    if written.is_err() {
        _ = storage::remove(draft).await;
    }
    written
}
