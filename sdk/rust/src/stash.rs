//! Small values that outlast a run, as JSON files in the row's private folder.

use crate::host::storage::{self, File, OpenMode};
use crate::{Result, uuid};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Returns the default if there is no such file yet.
pub async fn load<T: DeserializeOwned + Default>(name: &str) -> Result<T> {
    match File::open(name.into(), OpenMode::Read).await {
        Ok(file) => Ok(serde_json::from_slice(&file.read(0, file.size()?).await?)?),
        Err(error) if error.is("FS_NOT_FOUND") => Ok(T::default()),
        Err(error) => Err(error),
    }
}

/// Replaces the file atomically.
pub async fn save(name: &str, value: &impl Serialize) -> Result<()> {
    let (bytes, draft) = (serde_json::to_vec(value)?, format!("{name}.{}", uuid()));
    let write = async {
        File::open(draft.clone(), OpenMode::Create).await?.append(bytes).await?;
        storage::rename(draft.clone(), name.into(), true).await
    };
    let written = write.await;
    if written.is_err() {
        _ = storage::remove(draft).await;
    }
    written
}
