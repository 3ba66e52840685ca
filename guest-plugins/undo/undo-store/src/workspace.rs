//! One workspace: its files, and its place in the store.

use crate::change::{Gap, Loaded, Node, Path};
use crate::{Config, disk};
use dsh_sdk::fs::fs;
use dsh_sdk::host::file_types::FileKind;
use dsh_sdk::host::storage::File;
use dsh_sdk::host::trees::{self, Content, Entry, Found, ScanQuery};
use dsh_sdk::host::{files, secrets};
use dsh_sdk::prelude::*;
use dsh_sdk::{Blob, Confinement, SandboxMode, available, extra, monotonic, task};
use serde_json::{Map, Value};
use std::time::Duration;

pub const FOLDER: &str = "workspaces";
/// Another run may be making its first copy of a large workspace.
const LOCK_WAIT: Duration = Duration::from_secs(120);
const LOCK_PAUSE: Duration = Duration::from_millis(10);
const PATHS_PER_READ: usize = 512;

/// A workspace, and what its session keeps private there.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    pub root: String,
    /// The keys `hidden` and `mask` of the session's confinement.
    privacy: Map<String, Value>,
}

impl Place {
    pub fn new(root: String, confinement: Option<&Confinement>) -> Self {
        let field = |key: &str| Some((key.into(), extra::get_as(&confinement?.extra, key)?));
        Self { root, privacy: ["hidden", "mask"].into_iter().filter_map(field).collect() }
    }
}

/// While it exists, no other run works on this workspace's part of the store.
pub struct Workspace {
    /// It reaches what a sandboxed command would, so undo reads no hidden file and writes only in the workspace.
    cx: Context,
    pub place: Place,
    pub key: String,
    _lock: File,
}

/// Workspaces share 256 locks. A lock's file can't be removed safely, so one for each would pile up.
pub async fn try_lock(key: &str) -> Result<Option<File>> {
    disk::try_lock(&disk::path(&format!("locks/{}", key.get(..2).unwrap_or(key)))).await
}

pub fn folder(key: &str) -> String {
    disk::path(&format!("{FOLDER}/{key}"))
}

impl Workspace {
    pub async fn lock(cx: &Context, place: &Place) -> Result<Self> {
        let (key, began) = (disk::key(&place.root), monotonic());
        let lock = loop {
            match try_lock(&key).await? {
                Some(lock) => break lock,
                None if monotonic() - began < LOCK_WAIT => cx.until_cancelled(task::sleep(LOCK_PAUSE)).await?,
                None => return Err(Error::new("STORAGE_LOCKED", "another run keeps the store locked; end that run")),
            }
        };
        let cx = cx.confine(&Confinement {
            mode: SandboxMode::WorkspaceWrite,
            roots: vec![place.root.clone()],
            temp: None,
            network: false,
            readable: Vec::new(),
            extra: Some(serde_json::to_string(&place.privacy)?),
        })?;
        Ok(Self { cx, place: place.clone(), key, _lock: lock })
    }

    /// The path of one of the mirror's files.
    pub fn stored(&self, name: &str) -> String {
        format!("{}/{name}", folder(&self.key))
    }

    /// Fails unless the agent's tools, under `cx`, find the same folder at this path as the host does.
    pub async fn require_local(&self, cx: &Context) -> Result<()> {
        if !available(fs::NAME) {
            return Ok(());
        }
        let local =
            async || Ok::<_, Error>(files::stat(cx, self.place.root.clone(), true).await?.map(|info| info.version));
        // The folder may change between two looks.
        for _ in 0..3 {
            let (ours, theirs) =
                (local().await?, fs::stat(cx, self.place.root.clone(), true).await?.map(|info| info.version));
            if ours == theirs || local().await? == theirs {
                return Ok(());
            }
        }
        Err(Error::new("NOT_COVERED", "the agent works on the files of another machine"))
    }

    /// If the workspace holds the user's home, the folders there that other programs write to all the time.
    pub async fn program_folders(&self) -> Result<Vec<String>> {
        let root = files::resolve(&self.cx, self.place.root.clone()).await?;
        let home = files::resolve(&self.cx, "~".into()).await.ok();
        let Some(home) = home.filter(|home| std::path::Path::new(home).starts_with(&root)) else {
            return Ok(Vec::new());
        };
        let mut entries = files::list_dir(&self.cx, home.clone()).await.unwrap_or_default();
        entries.retain(|entry| entry.kind == FileKind::Directory);
        entries.retain(|entry| entry.name.starts_with('.') || ["Library", "snap"].contains(&entry.name.as_str()));
        Ok(entries.into_iter().map(|entry| format!("{home}/{}", entry.name)).collect())
    }

    pub async fn scan(&self) -> Result<Vec<Entry>> {
        if self.place.root == "/" {
            return Err(Error::new(
                "NOT_COVERED",
                "the workspace is the whole file system; work in a project's folder",
            ));
        }
        let (config, mut excluded) = (Config::get(), self.program_folders().await?);
        excluded.push(config.root.clone());
        let query = ScanQuery { root: self.place.root.clone(), excluded, limit: config.max_files, extra: None };
        trees::scan(&self.cx, query).await.map_err(|error| match error.is("TOO_LARGE") {
            true => Error::new("NOT_COVERED", format!("{error}; work in a smaller folder, or raise undo.maxFiles")),
            false => error,
        })
    }

    pub async fn require_existing(&self) -> Result<()> {
        let missing =
            || Error::new("FS_NOT_FOUND", format!("the workspace {} is gone; make that folder", self.place.root));
        files::stat(&self.cx, self.place.root.clone(), true).await?.map(drop).ok_or_else(missing)
    }

    /// Reads the first few of `paths`, and at least one. With each node comes its stamp, if it is a file or a link.
    pub async fn read_some(&self, paths: &[&Path]) -> Result<Vec<(Loaded, Option<u64>)>> {
        let paths = paths.iter().take(PATHS_PER_READ).map(|path| path.to_vec()).collect();
        let results = trees::read(&self.cx, self.place.root.clone(), paths, Config::get().max_file_bytes()).await?;
        let unknown = |gap| (Node::Unknown { gap, stamp: 0 }, None);
        let nodes = results.into_iter().map(|result| match result {
            Ok(None) => (Node::Absent, None),
            Ok(Some(Found { content: Content { kind, mode, bytes }, stamp })) => match kind {
                FileKind::File => (Node::File { mode, content: bytes }, Some(stamp)),
                FileKind::Symlink => (Node::Link { target: bytes }, Some(stamp)),
                FileKind::Directory => (Node::Folder { mode }, None),
                FileKind::Other => unknown(Gap::Special),
            },
            Err(error) => unknown(if error.is("TOO_LARGE") { Gap::TooLarge } else { Gap::Unreadable }),
        });
        Ok(nodes.collect())
    }

    /// Has the secrets of a file's earlier version masked too, although the workspace may no longer hold them.
    pub async fn learn_secrets(&self, path: &Path, node: &Loaded) -> Result<()> {
        let Node::File { content, .. } = node else { return Ok(()) };
        let path = format!("{}/{}", self.place.root, String::from_utf8_lossy(path));
        secrets::find(&self.cx, &Blob::new(content), Some(path)).await.map(drop)
    }

    pub async fn mask_secrets(&self, text: String) -> Result<String> {
        Ok(secrets::mask(&self.cx, vec![text.clone()]).await?.pop().flatten().unwrap_or(text))
    }

    pub async fn put(&self, path: &Path, node: Loaded, expect: Option<u64>) -> Result<()> {
        let content = match node {
            Node::Absent => None,
            Node::Folder { mode } => Some(Content { kind: FileKind::Directory, mode, bytes: Vec::new() }),
            Node::File { mode, content } => Some(Content { kind: FileKind::File, mode, bytes: content }),
            Node::Link { target } => Some(Content { kind: FileKind::Symlink, mode: 0, bytes: target }),
            Node::Unknown { .. } => return Err(Error::new("NOT_COVERED", "its content was not recorded")),
        };
        trees::put(&self.cx, self.place.root.clone(), path.clone(), content, expect).await
    }
}
