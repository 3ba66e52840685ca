//! Notices when one of a set of files is made, changed, replaced or removed.

use anyhow::{Context, Result};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

/// How long to wait for more events, since one save or build causes several.
pub(crate) const DEBOUNCE: Duration = Duration::from_millis(100);

pub struct Watcher {
    folders: RecommendedWatcher,
    files: Arc<Mutex<BTreeSet<PathBuf>>>,
    events: watch::Receiver<()>,
    has_pending_change: bool,
}

impl Watcher {
    pub fn new(files: &[PathBuf]) -> Result<Self> {
        let (sender, events) = watch::channel(());
        let watched = Arc::<Mutex<BTreeSet<PathBuf>>>::default();
        let shared_files = watched.clone();
        let on_event = move |event: notify::Result<Event>| {
            let is_watched = |path: &PathBuf| shared_files.lock().iter().any(|file| file.starts_with(path));
            if event
                .is_ok_and(|event| event.need_rescan() || !event.kind.is_access() && event.paths.iter().any(is_watched))
            {
                sender.send_replace(());
            }
        };
        let folders = notify::recommended_watcher(on_event).context("can't watch files")?;
        let mut watcher = Self { folders, files: watched, events, has_pending_change: false };
        watcher.watch(files)?;
        Ok(watcher)
    }

    /// Watches these files too. The watch is on their folders, since editors save by renaming. If a folder does not
    /// exist yet, its nearest existing ancestor is watched.
    pub fn watch(&mut self, files: &[PathBuf]) -> Result<()> {
        let all = {
            let mut all = self.files.lock();
            all.extend(files.iter().cloned().chain(files.iter().filter_map(|file| file.canonicalize().ok())));
            all.clone()
        };
        let folders: BTreeSet<_> =
            all.iter().filter_map(|file| file.ancestors().skip(1).find(|folder| folder.is_dir())).collect();
        folders.into_iter().try_for_each(|folder| {
            self.folders
                .watch(folder, RecursiveMode::NonRecursive)
                .with_context(|| format!("can't watch {}", folder.display()))
        })
    }

    /// Waits for a change, and then until the events stop. No change is lost if the wait is abandoned.
    pub async fn changed(&mut self) -> &mut Self {
        if !self.has_pending_change {
            _ = self.events.changed().await;
            self.has_pending_change = true;
        }
        while let Ok(Ok(())) = tokio::time::timeout(DEBOUNCE, self.events.changed()).await {}
        self.has_pending_change = false;
        self
    }
}
