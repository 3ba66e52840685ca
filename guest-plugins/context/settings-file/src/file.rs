//! Reads and writes `settings.yaml`. The lock file is the one that the reference implementation uses, so that the two
//! programs can share a home.

use crate::{Object, invalid};
use dsh_sdk::host::storage::{self, OpenMode};
use dsh_sdk::host::{operator, yaml};
use dsh_sdk::prelude::*;
use dsh_sdk::task;
use std::time::Duration;

const MAX_BYTES: usize = 1 << 20;
const LOCK_PAUSE: Duration = Duration::from_millis(20);
const LOCK_ATTEMPTS: u32 = 100;

pub struct File(String);

impl File {
    pub fn in_folder(folder: &str) -> Self {
        Self(format!("{folder}/settings.yaml"))
    }

    /// Returns the file's text, which is empty if there is no file.
    pub async fn read(&self) -> Result<String> {
        let bytes = match storage::File::open(self.0.clone(), OpenMode::Read).await {
            Err(error) if error.is("FS_NOT_FOUND") => Vec::new(),
            file => file?.read(0, MAX_BYTES as u64 + 1).await?,
        };
        if bytes.len() > MAX_BYTES {
            return Err(invalid(format!("{} is larger than the limit of 1 MiB", self.0)));
        }
        String::from_utf8(bytes).map_err(|_| invalid(format!("{} is not valid text; save it as UTF-8", self.0)))
    }

    pub fn parse(&self, text: &str) -> Result<Object> {
        let json = yaml::parse(text, &self.0).map_err(|error| invalid(error.message))?;
        let document = serde_json::from_str::<Option<Object>>(&json);
        Ok(document.map_err(|_| invalid(format!("{} must be a map of sections", self.0)))?.unwrap_or_default())
    }

    /// Reads, edits and replaces the file under its lock, and returns its new content. The edit is to `namespace`.
    pub async fn change(&self, namespace: &str, edit: impl AsyncFnOnce(&mut Object) -> Result<()>) -> Result<Object> {
        let lock = self.lock().await?;
        let changed = async {
            let text = self.read().await?;
            let mut document = self.parse(&text)?;
            edit(&mut document).await?;
            let edited = yaml::set(&text, &self.0, &[], &serde_json::to_string(&document)?);
            let edited = edited.map_err(|error| invalid(error.message))?;
            // A later read must give the same revision, and the file may spell a number or order keys differently.
            let document = self.parse(&edited)?;
            let is_in_use = operator::inspect_configuration().sections.iter().any(|it| it.namespace == namespace);
            if is_in_use { self.apply_and_replace(edited).await } else { self.replace(edited).await }.map(|()| document)
        };
        let changed = changed.await;
        storage::remove(lock).await.and(changed)
    }

    /// Only starting the rows with a text shows that dsh can start with it, so that comes before the write.
    async fn apply_and_replace(&self, text: String) -> Result<()> {
        operator::apply_settings(Some(text.clone())).await.map_err(|error| invalid(error.message))?;
        let replaced = self.replace(text).await;
        // The rows go back if the write failed, and catch up if a reload read the old file meanwhile.
        replaced.and(operator::apply_settings(None).await)
    }

    async fn lock(&self) -> Result<String> {
        let lock = format!("{}.lock", self.0);
        for _ in 0..LOCK_ATTEMPTS {
            match storage::File::open(lock.clone(), OpenMode::Create).await {
                Err(error) if error.is("FS_ALREADY_EXISTS") => task::sleep(LOCK_PAUSE).await,
                created => return created.map(|_| lock),
            }
        }
        Err(Error::new(
            "SETTINGS_LOCKED",
            format!("another program is writing the settings; if none is, remove {lock}"),
        ))
    }

    async fn replace(&self, text: String) -> Result<()> {
        let temp_path = format!("{}.new", self.0);
        storage::remove(temp_path.clone()).await?;
        let file = storage::File::open(temp_path.clone(), OpenMode::Create).await?;
        file.append(text.into_bytes()).await?;
        file.sync().await?;
        storage::rename(temp_path, self.0.clone(), true).await
    }
}
