//! What is remembered, in the row's private folder. Each permission is a file of its own that is put in place by one
//! rename, so runs that share a home need no lock and lose nothing.

use dsh_sdk::approval::{Permission, Remembered};
use dsh_sdk::host::storage;
use dsh_sdk::prelude::*;
use dsh_sdk::{stash, warn};
use sha2::{Digest, Sha256};
use std::cell::RefCell;
use std::collections::BTreeSet;

const FOLDER: &str = "permissions";
const SUFFIX: &str = ".json";
const HASH_BYTES: usize = 6;

#[derive(Default, Serialize, Deserialize)]
pub struct Entry {
    pub kind: String,
    pub subject: String,
    pub project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

impl Entry {
    fn id(&self) -> String {
        hash(&[&self.kind, &self.subject, &self.project, self.session.as_deref().unwrap_or_default()])
    }

    /// The name starts with the session, so that reading one's entries opens none of the others'.
    fn path(&self) -> String {
        format!("{}/{}{}{SUFFIX}", folder_of(&self.project), prefix(self.session.as_deref()), self.id())
    }

    pub fn permission(&self) -> Permission {
        Permission { kind: self.kind.clone(), subject: self.subject.clone() }
    }
}

impl From<Entry> for Remembered {
    fn from(entry: Entry) -> Self {
        let (id, permission) = (entry.id(), entry.permission());
        Self { id, permission, project: entry.project, session: entry.session, extra: None }
    }
}

pub async fn add(entry: &Entry) -> Result<()> {
    stash::save(&entry.path(), entry).await
}

pub async fn remove(id: &str) -> Result<()> {
    match all().await?.into_iter().find(|entry| entry.id() == id) {
        Some(entry) => storage::remove(entry.path()).await,
        None => Ok(()),
    }
}

/// The entries for the whole of `project`, and for these sessions of it.
pub async fn of(project: &str, sessions: &[String]) -> Result<Vec<Entry>> {
    let prefixes = Vec::from_iter(sessions.iter().map(|id| prefix(Some(id))).chain([prefix(None)]));
    let mut entries = read(&folder_of(project), |name| prefixes.iter().any(|prefix| name.starts_with(prefix))).await?;
    entries.retain(|entry| entry.project == project && entry.session.as_ref().is_none_or(|id| sessions.contains(id)));
    Ok(entries)
}

pub async fn all() -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for project in storage::list_dir(FOLDER.into()).await?.iter().filter(|entry| !entry.name.starts_with('.')) {
        entries.extend(read(&format!("{FOLDER}/{}", project.name), |_| true).await?);
    }
    Ok(entries)
}

async fn read(folder: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Entry>> {
    thread_local!(static WARNED: RefCell<BTreeSet<String>> = RefCell::default());
    let mut entries = Vec::new();
    for file in storage::list_dir(folder.into()).await? {
        if !file.name.ends_with(SUFFIX) || !is_wanted(&file.name) {
            continue;
        }
        let path = format!("{folder}/{}", file.name);
        match stash::load::<Entry>(&path).await {
            // Another run may have removed the file, and a file under another name could not be removed by its id.
            Ok(entry) => entries.extend((entry.path() == path).then_some(entry)),
            Err(error) if WARNED.with_borrow_mut(|warned| warned.insert(path.clone())) => {
                warn!(
                    "a remembered permission is ignored; remove {path} from this row's folder in <home>/data: {error}"
                );
            }
            Err(_) => {}
        }
    }
    Ok(entries)
}

fn folder_of(project: &str) -> String {
    format!("{FOLDER}/{}", hash(&[project]))
}

fn prefix(session: Option<&str>) -> String {
    session.map_or("project-".into(), |id| format!("session-{}-", hash(&[id])))
}

fn hash(parts: &[&str]) -> String {
    let add = |hasher: Sha256, part: &&str| hasher.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.iter().fold(Sha256::new(), add).finalize()[..HASH_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}
